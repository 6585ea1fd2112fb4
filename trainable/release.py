"""Which d2tctl trained a run. Two checkouts of one version may differ, so its source counts."""

from functools import cache
from pathlib import Path

from trainable.files import content_hash, file_checksum

PACKAGES = ("orchestrator", "trainable")


@cache
def source_hash(root: Path = Path(__file__).parent.parent) -> str:
    """A hash of every module's text. It is the same for a wheel and for its checkout."""
    checksums = {}
    for package in PACKAGES:
        for path in (root / package).rglob("*.py"):
            name = path.relative_to(root)
            # An editor's backups and locks cannot be imported.
            if all(map(str.isidentifier, name.with_suffix("").parts)):
                checksums[name.as_posix()] = file_checksum(path)
    return content_hash(checksums)
