"""A text file's bytes as text, with a note if they are not UTF-8."""

import codecs
import re
from itertools import islice
from pathlib import Path

from trainable.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
"""Left to choose among all, the detector takes a short Japanese header for Korean."""
_IN_CELL = r'[^,;\t|"\r\n]{0,20}'


def decode(path: Path, content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """A file's text, and what to tell the user if it was not UTF-8. Line endings are kept."""
    import charset_normalizer

    if encoding:
        used = encoding
    else:
        readings = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0)
        best = max(readings, key=lambda each: each.encoding == "utf_8", default=None)
        used = best.encoding if best is not None else "utf-8"
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(used, "replace").count("\n") + 1
        raise InputError(
            f"{path}, line {line}: the byte {content[error.start]:#04x} is not {used}. "
            "Correct that line, or name the file's encoding, such as --encoding cp1252."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding: {used!r} is no encoding of text. Give one such as utf-8, cp1252 or cp932."
        ) from error
    name = codecs.lookup(used).name
    if name.startswith("utf-8"):
        return text, []
    cells = ", ".join(map(repr, _non_ascii_cells(text))) or "only ASCII"
    note = f"{path}: read as {name}, not UTF-8, which gives {cells}."
    if not encoding:
        note += (
            " If that is wrong, give --encoding (in a study, data.encoding): with utf-8, it finds "
            "the line that is not."
        )
    return text, [note]


def _non_ascii_cells(text: str) -> list[str]:
    """Several, since the first may be the one stray byte, which alone looks right."""
    cells = []
    for found in islice(re.finditer(rf"[^\x00-\x7f]{_IN_CELL}", text), 50):
        before = text[max(found.start() - 20, 0) : found.start()]
        cells.append((re.findall(rf"{_IN_CELL}\Z", before)[0] + found[0]).strip())
    return list(dict.fromkeys(cells))[:3]
