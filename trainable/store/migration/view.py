"""An older store, seen as one of today's. The files that it lacks are in a scratch folder."""

import copy
import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from trainable.errors import InputError
from trainable.store.backends.folder import Folder
from trainable.store.backends.protocol import Backend, Chunks, Item
from trainable.store.listing import THREADS, Listing, place_of, trial_listings
from trainable.store.manifests import CATALOGUE, Catalogue
from trainable.store.migration.trials import convert_trial
from trainable.store.versions import json_bytes


class UpgradedView(Backend):
    def __init__(self, older: Backend) -> None:
        self._older = older
        self._scratch = TemporaryDirectory(prefix="d2tctl-")
        self._new = Folder(Path(self._scratch.name))
        self._added: set[str] = set()
        self._converted: set[str] = set()
        self._guard = threading.Lock()
        self.replaced = {"latest.json", "revisions.json", "leases.lock", "runs.lock"}
        """The keys of the old files whose content the new ones have."""

    @property
    def location(self) -> str:
        return self._older.location

    @property
    def address(self) -> str:
        return self._older.address

    @property
    def identity(self) -> object:
        return self._older.identity

    def get(self, key: str) -> bytes:
        return (self._new if key in self._added else self._older).get(key)

    def put(self, key: str, content: bytes | Chunks | Path) -> bool:
        raise NotImplementedError("A store is migrated before it is written to.")

    def delete(self, keys: Iterable[str]) -> None:
        raise NotImplementedError("A store is migrated before it is written to.")

    def local(self, folder: str, items: Sequence[Item]) -> Path:
        is_new = any(item.key in self._added for item in items)
        return (self._new if is_new else self._older).local(folder, items)

    @contextmanager
    def afresh(self) -> Iterator[Self]:
        with self._older.afresh() as older:
            view = copy.copy(self)
            view._older = older
            yield view

    def convert_everything(self) -> None:
        self.list("trials")
        self.list(CATALOGUE)

    def store_new_files(self) -> None:
        def copy(key: str) -> None:
            self._older.put(key, self._new.root / key)

        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(copy, sorted(self._added)))

    def list(self, folder: str) -> list[Item]:
        items = self._older.list(folder)
        if folder == CATALOGUE:
            self._convert_catalogue()
        with ThreadPoolExecutor(THREADS) as threads:
            for _ in threads.map(self._convert, trial_listings(self._older, items).values()):
                pass  # To raise any error.
        by_key = {item.key: item for item in (*items, *self._new.list(folder))}
        return sorted(item for key, item in by_key.items() if key not in self.replaced)

    def _convert(self, listing: Listing) -> None:
        if listing.folder not in self._converted:
            new, replaced = convert_trial(listing)
            with self._guard:
                for name, content in new.items():
                    self._add(listing.key(name), content)
                self.replaced.update(map(listing.key, replaced))
                self._converted.add(listing.folder)

    def _convert_catalogue(self) -> None:
        order = self._old_json("latest.json", list, "says which run is the latest")
        checksums = self._old_json("revisions.json", dict, "has the manifests' checksums")
        if order is not None or checksums is not None:
            catalogue = Catalogue(order or [], checksums or {})
            self._add(f"{CATALOGUE}/000001.json", json_bytes(catalogue._asdict()))

    def _old_json(self, key: str, kind: type, purpose: str) -> Any:
        try:
            return kind(json.loads(self._older.get(key)))
        except FileNotFoundError:
            return None
        except (TypeError, ValueError) as error:
            place = place_of(self._older, key)
            raise InputError(f"{place}: damaged. Delete it: it only {purpose}.") from error

    def _add(self, key: str, content: bytes | Path) -> None:
        # Written directly, since a scratch file needs neither a draft nor a sync.
        path = self._new.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
        self._added.add(key)
