"""Writing the TOML files that users go on to edit, with any corpus's words safely quoted."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from orchestrator.outputs import writing_output
from trainable.errors import InputError, printable


def toml_value(value: str | list[str]) -> str:
    r"""
    >>> print(toml_value(['<yen val="Δ"/>', "a\n"]))
    ["<yen val=\"Δ\"/>", "a\n"]
    """
    # A JSON string is a TOML string, except that TOML forbids a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def comments(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}".rstrip(" ") + "\n" for line in lines)


def group_text(group: Mapping[str, list[str]]) -> str:
    """A rule table's group, from its terms by polarity."""
    return "[[group]]\n" + "".join(f"{key} = {toml_value(group[key])}\n" for key in group)


def refuse_to_replace(path: Path, way_out: str) -> None:
    if path.is_file():
        raise InputError(f"{path}: already there, and it may hold your edits. {way_out}")


def write_text(path: Path, text: str) -> None:
    with writing_output(path) as draft:
        draft.write_text(text, encoding="utf-8")
