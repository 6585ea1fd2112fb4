"""d2tctl's own files, which Ray carries to the nodes of a user's cluster."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).parents[3]
PACKAGES = ("orchestrator", "trainable", "studies")


def copy_code(folder: Path) -> Path:
    """Fill a new folder, to be a runtime environment's working_dir.

    Ray puts that first on the import path, so the copy hides any d2tctl that a node has. Being a
    copy, it also stays as it is while its owner edits the source.
    """
    # An editor's lock is a link to nowhere whose name starts with a dot.
    litter = shutil.ignore_patterns("__pycache__", ".*")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=litter)
    # With its metadata, a node also finds the copy's version and requirements.
    ours = distribution("d2tctl")
    metadata = folder / f"d2tctl-{ours.version}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(ours.read_text("METADATA") or "", encoding="utf-8")
    return folder
