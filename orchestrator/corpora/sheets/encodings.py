"""A text file's bytes as text, with a note if they are not UTF-8."""

import codecs
import re
from itertools import islice
from pathlib import Path

from trainable.errors import InputError

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp932", "euc_jp", "cp1252"]
"""Left to choose among all encodings, the detector misreads most short Western tables."""
SHOWN_CELLS = 3

_CELL_BEYOND_ASCII = re.compile(r'[^,;\t|"\r\n]{0,20}?[^\x00-\x7f][^,;\t|"\r\n]{0,20}')


def decode(path: Path, content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """A file's text, and what to tell the user if it was not UTF-8. Line endings are kept."""
    used = encoding or _detected(path, content)
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(used, "replace").count("\n") + 1
        raise InputError(
            f"{path}, line {line}: the byte {error.object[error.start]:#04x} is not {used}. "
            "Correct that line, or name the file's encoding, such as --encoding cp1252."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding: {used!r} is no encoding of text. Give one such as utf-8, cp1252 or cp932."
        ) from error

    name = codecs.lookup(used).name
    if name in ("ascii", "utf-8", "utf-8-sig"):
        return text, []
    note = f"{path}: read as {name}, not UTF-8, which gives {_sample_cells(text)}."
    if not encoding:
        note += (
            " If that is wrong, give --encoding (in a study, data.encoding): with utf-8, it finds "
            "the line that is not."
        )
    return text, [note]


def _detected(path: Path, content: bytes) -> str:
    import chardet

    # By default it looks at the first 200 kB, and would miss a first accent after them.
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
    if found["encoding"] is None:
        raise InputError(
            f"{path}: it does not look like text. If it is, name its encoding: --encoding utf-8."
        )
    return found["encoding"]


def _sample_cells(text: str) -> str:
    """A few cells beyond ASCII. The first may be one stray byte, which alone looks right."""
    lines = (line for line in text.splitlines() if not line.isascii())
    found = _CELL_BEYOND_ASCII.findall("\n".join(islice(lines, 50)))
    cells = list(dict.fromkeys(map(str.strip, found)))
    return ", ".join(map(repr, cells[:SHOWN_CELLS])) or "only ASCII"
