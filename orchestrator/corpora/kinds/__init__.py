"""The kinds of corpus. To add one, add a module here with a subclass of `Kind`."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from orchestrator.corpora.kind import Kind
from orchestrator.corpora.settings import DataSettings
from trainable.corpus.prepared import InputFormat
from trainable.errors import InputError
from trainable.files import refuse_url


def kind_for(data: DataSettings) -> type[Kind]:
    """The one that reads this source."""
    refuse_url(data.source)
    for kind in _kinds():
        if kind.recognises(data):
            return kind
    # The kinds that are asked last take the most general layouts, which most users have.
    usual, *others = filter(None, (kind.expected_files() for kind in reversed(_kinds())))
    raise InputError(
        f"{data.source}: no corpus here. Give a folder with {usual}. "
        f"These are known too: {'; '.join(others)}. "
        "For any other layout, a study can name a data.reader."
    )


def kind_named(name: str) -> type[Kind]:
    """name: as a prepared corpus has it."""
    for kind in _kinds():
        if name in kind.names:
            return kind
    raise InputError(f'A corpus is of the kind "{name}", which is unknown. Upgrade d2tctl.')


def kind_of(format: InputFormat) -> Kind:
    return kind_named(format.kind)(format)


def source_files(folder: Path) -> list[Path]:
    """Those of its files that any kind would read."""
    return [path for kind in _kinds() for path in kind.files(folder)]


@cache
def _kinds() -> list[type[Kind]]:
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    found = [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Kind)
        and value.__module__ == module.__name__
    ]
    return sorted(found, key=lambda kind: kind.precedence)
