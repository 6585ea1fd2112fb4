"""The hashes that name trials, corpora, models, metrics and ways of decoding."""

import re
from collections.abc import Iterable

from trainable.errors import InputError

ID = re.compile("[0-9a-f]{16}")


def checked_id(name: str) -> str:
    # Names come from manifests, which may be someone else's, and must not lead elsewhere.
    if not ID.fullmatch(name):
        raise InputError(f"A manifest names {name!r}, which is no id. Run the study again.")
    return name


def ids_in(names: Iterable[str], folder: str = "") -> list[str]:
    """The ids that name subfolders of this folder, from the names of its files.

    >>> ids_in(["m/0123456789abcdef/1.json", "m/notes/a.txt", "m/0123456789abcdef/2.json"], "m/")
    ['0123456789abcdef']
    """
    found = set()
    for name in names:
        subfolder, slash, _ = name.removeprefix(folder).partition("/")
        if name.startswith(folder) and slash and ID.fullmatch(subfolder):
            found.add(subfolder)
    return sorted(found)
