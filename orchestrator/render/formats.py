"""Any tables, in any format that is plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.render import data, latex, markdown, text
from orchestrator.render.layout import Section

_LAID_OUT = {"text": text.render, "md": markdown.render, "latex": latex.render}
_AS_DATA = {"csv": data.as_csv, "json": data.as_json}
PROSE = {"text": text.listing, "md": markdown.listing}
"""The formats in which sentences may follow the tables."""
FORMATS = (*_LAID_OUT, *_AS_DATA)


def render(sections: Sequence[Section], format: str, facts: Mapping[str, Any]) -> str:
    if format in _AS_DATA:
        return _AS_DATA[format](sections, facts)
    return "\n".join(_LAID_OUT[format](section.table) for section in sections)
