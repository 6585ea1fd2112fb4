"""How a run remembers its trackers, in a manifest that may be shared and so holds no path.

A tracker's folder or database that lies beside the results folder goes by its name. Any other path
is kept in the user's own state folder, and the manifest has only the name of that note.
"""

from contextlib import suppress
from pathlib import Path

from orchestrator.runs.manifest import Placement
from orchestrator.runs.trust import is_trusted, state_folder
from orchestrator.tracking.destinations import Destination
from trainable.drafts import write_json
from trainable.errors import InputError
from trainable.files import content_hash, read_json
from trainable.store import Store
from trainable.store.ids import checked_id

NOTED = "#"
"""In a manifest, KIND#KEY stands for the note with that key."""


def remember(destination: Destination, store: Store) -> str:
    """The text by which the manifest is to remember this tracker."""
    path = destination.path
    if path is None:
        return str(destination)
    if path.parent == store.neighbourhood:
        return str(destination.at(Path(path.name)))
    key = content_hash(str(destination))
    # Without a home to write in the run still trains, and `resume` asks for --log.
    with suppress(OSError):
        write_json(_note(key), str(destination))
    return f"{destination.kind}{NOTED}{key}"


def former_trackers(store: Store, placement: Placement) -> tuple[list[Destination], list[str]]:
    """The trackers that a resumed run goes on with, and warnings about those that it cannot."""
    destinations = []
    warnings = []
    for text in placement.log:
        head = text.partition(":")[0]
        kind, _, key = head.partition(NOTED)
        try:
            given = read_json(_note(key)) if key else text
            destinations.append(Destination.parse(given, store.neighbourhood))
        except InputError:
            warnings.append(
                f"This run logged to {kind}, but the place is not known on this machine. To go on "
                f"logging, give --log {kind}:WHERE."
            )
    if destinations and not is_trusted(store, "log", placement.log):
        flags = " ".join(f"--log {destination}" for destination in destinations)
        copied = (
            f"This run had {flags}, but you have not given that for {store.location}, which may "
            "be a copy. Give it to go on logging."
        )
        return [], [copied, *warnings]
    return destinations, warnings


def _note(key: str) -> Path:
    return state_folder() / "trackers" / f"{checked_id(key)}.json"
