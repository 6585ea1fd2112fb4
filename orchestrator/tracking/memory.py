"""How a run remembers its trackers, in a manifest that may be shared and so holds no path.

A tracker's folder or database that lies beside the results folder goes by its name. Any other path
is kept in the user's own state folder, and the manifest has only the name of that note.
"""

import os
from contextlib import suppress
from pathlib import Path

from orchestrator.runs.manifest import Placement
from orchestrator.tracking.targets import Target
from trainable.errors import InputError
from trainable.files import content_hash, read_json, write_json
from trainable.store import Store
from trainable.store.folder import checked_id

NOTED = "#"


def remember(target: Target, results: Path) -> str:
    """What the manifest is to hold of this tracker."""
    if target.path is None:
        return str(target)
    if target.path.parent == results.resolve().parent:
        return str(target.at(Path(target.path.name)))
    key = content_hash(str(target))
    # Without a home to write in the run still trains, and `resume` asks for --log.
    with suppress(OSError):
        write_json(_note(key), str(target))
    return f"{target.kind}{NOTED}{key}"


def former_trackers(store: Store, placement: Placement) -> tuple[list[Target], list[str]]:
    """Those to go on with, and warnings about the others."""
    targets = []
    warnings = []
    for text in placement.log:
        kind, is_noted, key = text.partition(":")[0].partition(NOTED)
        try:
            given = read_json(_note(key)) if is_noted else text
            targets.append(Target.parse(given, store.root.resolve().parent))
        except InputError:
            warnings.append(
                f"Where this run's curves went in {kind} is not known here. To go on sending "
                f"them, give --log {kind}:WHERE."
            )
    if targets and placement.log_for not in store.identities:
        flags = " ".join(f"--log {target}" for target in targets)
        copied = f"{store.root} is a copy of the folder that had {flags}. Give that to go on."
        return [], [copied, *warnings]
    return targets, warnings


def _note(key: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "d2tctl", "trackers", f"{checked_id(key)}.json")
