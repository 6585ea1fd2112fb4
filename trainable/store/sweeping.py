"""What `gc` may remove, and in what order, so that half of a thing never passes for the whole."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from trainable.drafts import is_draft
from trainable.store import leases
from trainable.store.backends.protocol import Backend
from trainable.store.folder import TrialFolder
from trainable.store.ids import checked_id, ids_in
from trainable.store.listing import Listing, Place
from trainable.store.manifests import CATALOGUE
from trainable.store.shelves import Corpora, Models

GRACE_SECONDS = 3_600
"""A file that nothing names is left so long, since its writer may be about to commit it."""


class Removal(NamedTuple):
    place: Place
    size: int
    carry_out: Callable[[], None]


def whole_trial(folder: TrialFolder) -> Removal:
    return _whole(folder.listing, first="commits/")


def whole_model(backend: Backend, fingerprint: str) -> Removal:
    listing = Listing(backend, f"{Models.folder}/{checked_id(fingerprint)}")
    return _whole(listing, first=Models.last_file)


def recorded_file(folder: TrialFolder, name: str) -> Removal:
    """Weights, or a file that was set aside. The record forgets it, and then it is deleted."""
    forget = partial(folder.amend, lambda record: record.without({name}))
    return Removal(folder.listing.place(name), folder.listing.size([name]), forget)


def leftovers_of(folder: TrialFolder) -> list[Removal]:
    """A trial's drafts and, if its record is sound, the files that were never committed."""
    names = set(filter(is_draft, folder.listing.items))
    _, damage = folder.read()
    if damage is None:
        names |= folder.unrecorded(folder.record)
    return _past_grace(folder.listing, names)


def leftovers_outside_trials(backend: Backend) -> list[Removal]:
    """Drafts, and the files of models that were only partly copied or deleted."""
    found = []
    for folder in (Corpora.folder, Models.folder, "runs", CATALOGUE, leases.FOLDER):
        listing = Listing(backend, folder)
        names = set(filter(is_draft, listing.items))
        if folder == Models.folder:
            for fingerprint in ids_in(listing.items):
                if f"{fingerprint}/{Models.last_file}" not in listing.items:
                    names.update(listing.below(fingerprint))
        found += _past_grace(listing, names)
    return found


def _past_grace(listing: Listing, names: Iterable[str]) -> list[Removal]:
    found = []
    for name in sorted(names):
        item = listing.items[name]
        if time.time() - item.modified > GRACE_SECONDS:
            found.append(Removal(listing.place(name), item.size, partial(listing.delete, [name])))
    return found


def _whole(listing: Listing, first: str) -> Removal:
    def carry_out() -> None:
        listing.delete([name for name in listing.items if name.startswith(first)])
        listing.delete(listing.items)

    return Removal(listing.place(), listing.size(listing.items), carry_out)
