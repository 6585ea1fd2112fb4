"""docs/settings.md has the keys and the defaults of the schema."""

import re
import tomllib

from orchestrator.study.schema import DEFAULTS
from tests.support import ROOT

PAGE = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
OPEN_KEYS = "model.options.*"


def documented():
    """The key and the default of each row. A default is TOML in backticks, or the word none."""
    for table in re.findall(r"(?m)^\| Key \| Default \| Meaning \|\n.*\n((?:\|.*\n)+)", PAGE):
        for row in table.splitlines():
            key, default = (cell.replace(r"\|", "|") for cell in row[2:].split(" | ")[:2])
            if key != f"`{OPEN_KEYS}`":
                yield key.strip("`"), parsed(default)


def parsed(default):
    if default == "none":
        return None
    value = tomllib.loads(f"value = {default.strip('`')}")["value"]
    return tuple(value) if isinstance(value, list) else value


def test_the_page_has_each_key_once_and_no_other():
    assert sorted(key for key, _ in documented()) == sorted(DEFAULTS)


def test_the_page_has_the_real_defaults():
    # By repr, since 1 == 1.0 == True.
    shown = {key: repr(value) for key, value in documented() if key in DEFAULTS}
    assert shown == {key: repr(value) for key, value in DEFAULTS.items()}
