"""The libraries that a node needs, and those that it has.

A node that lacks nearly everything must be able to import this, and `packaging` comes with Ray.
"""

import shlex
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

LAUNCHER_ONLY = (
    "chardet",
    "jinja2",
    "matplotlib",
    "openpyxl",
    "optuna",
    "plotly",
    "rich",
    "typer",
    "tzdata",
)
"""What d2tctl needs to read data and to report, and no worker imports."""
TUNE_IMPORTS = ("fsspec", "requests")
"""What ray[tune] adds to Ray, beside the libraries that d2tctl names itself."""


def installed() -> dict[str, str]:
    """The version of each library on this machine, by its normalised name."""
    versions: dict[str, str] = {}
    for distribution in distributions():
        # An installation that was interrupted leaves a folder with no name in it.
        metadata = distribution.metadata
        if "Name" in metadata:
            versions.setdefault(canonicalize_name(metadata["Name"]), metadata["Version"])
    return versions


def requirements(extras: Collection[str], *, is_launcher: bool) -> list[str]:
    """What d2tctl needs with these extras, as pip takes it: to launch a run, or only to work."""
    needed = list(TUNE_IMPORTS)
    for requirement in map(Requirement, requires("d2tctl") or ()):
        marker = requirement.marker
        if marker and not any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            continue
        if is_launcher or requirement.name not in LAUNCHER_ONLY:
            requirement.marker = None
            needed.append(str(requirement))
    return sorted(set(needed))


def lacking(versions: Mapping[str, str], needed: Iterable[str]) -> str | None:
    """What a machine with these libraries lacks, and how to install it. None if it has all.

    >>> lacking({"numpy": "1.20", "torch": "2.13.0+cpu"}, ["numpy>=1.26", "peft", "torch>=2.11"])
    "it lacks numpy (it has 1.20), peft. Run there: pip install 'numpy>=1.26' peft"
    """
    names = []
    to_install = []
    for text in needed:
        requirement = Requirement(text)
        found = versions.get(canonicalize_name(requirement.name))
        if found is None or not requirement.specifier.contains(found, prereleases=True):
            names.append(f"{requirement.name} (it has {found})" if found else requirement.name)
            to_install.append(text)
    if not names:
        return None
    return f"it lacks {', '.join(names)}. Run there: pip install {shlex.join(to_install)}"
