"""docs/development.md lists the packages' parts, in the order in which they may import."""

import tomllib

import pytest

from tests.docs.manual import first_column, read, section
from tests.support import ROOT


def layers_of(package):
    """The layer of each of its parts, from the lowest up. The linter holds the code to these."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    contracts = project["tool"]["importlinter"]["contracts"]
    (contract,) = [each for each in contracts if each.get("containers") == [package]]
    layers = {}
    for height, names in enumerate(reversed(contract["layers"])):
        layers |= dict.fromkeys(names.split(" | "), height)
    return layers


@pytest.mark.parametrize("package", ["trainable", "orchestrator"])
def test_the_layout_has_every_part_in_the_order_of_the_layers(package):
    layout = section(read("development.md"), "Layout")
    _, table, *_ = layout.partition(f"\n`{package}/`")[2].split("\n\n")
    listed = [name.removesuffix("/") for name in first_column(table + "\n")]
    layers = layers_of(package)
    assert sorted(listed) == sorted(layers)
    assert listed == sorted(listed, key=layers.get)
