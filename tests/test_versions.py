"""The ranges of pyproject.toml against the versions that are tested."""

import tomllib

from packaging.requirements import Requirement
from packaging.version import Version

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def versions(requirements, operator):
    found = {}
    for requirement in map(Requirement, requirements):
        for specifier in requirement.specifier:
            if specifier.operator == operator:
                found[requirement.name] = Version(specifier.version)
    return found


def test_the_oldest_constraints_are_the_lower_bounds():
    declared = list(PROJECT["dependencies"])
    for extra in PROJECT["optional-dependencies"].values():
        declared += extra
    lines = (ROOT / "constraints-oldest.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert versions(pins, "==") == versions(declared, ">=")
