"""Users' code, named `module:name` and carried around as source text.

The text is part of a trial, so it is in the trial's id, reaches every worker with the trial's
other settings, and stays as it was when the run began.
"""

import ast
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name, spec_from_loader
from pathlib import Path, PurePosixPath
from typing import Any

from trainable.errors import InputError, unknown
from trainable.files import content_hash, reading

REFERENCE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*")
MAX_CHARACTERS = 200_000
OURS = ("orchestrator", "trainable")

Sources = dict[str, str]
"""Each file's text, by its path below the folder that it is imported from."""

_loaded: dict[str, Any] = {}


def is_reference(name: object) -> bool:
    return isinstance(name, str) and REFERENCE.fullmatch(name) is not None


def find_sources(reference: str, folders: Sequence[Path]) -> Sources:
    """The text of the reference's module, and of the modules beside it that it imports.

    The module is looked for in these folders, and then on sys.path.
    """
    module, _, _ = reference.partition(":")
    root = _root_of(reference, [*folders, *map(Path, sys.path)])
    sources: Sources = {}
    wanted = [module]
    while wanted:
        name = wanted.pop()
        if name != module and _is_on_every_node(name, module, root):
            continue
        package, _, _ = name.rpartition(".")
        if package:
            wanted.append(package)
        path = _file_of(name, root)
        if path is None or path in sources:
            continue
        with reading(root / path):
            sources[path] = (root / path).read_text(encoding="utf-8-sig")
        if sum(map(len, sources.values())) > MAX_CHARACTERS:
            raise InputError(
                f"{reference}: with its imports it is over {MAX_CHARACTERS:,} characters. "
                "Install the bulk as a package on every node, and name a small module."
            )
        with blaming(reference, sources):
            wanted += _imports(sources[path], path)
    return dict(sorted(sources.items()))


def imported_libraries(sources: Sources) -> set[str]:
    """The top-level modules that these files import unconditionally, and that did not travel.

    >>> imported_libraries({"a.py": "import b, einops.layers\\nif False: import c", "b.py": ""})
    {'einops'}
    """
    modules = set()
    for path, source in sources.items():
        for node in ast.parse(source, path).body:
            if isinstance(node, ast.Import):
                modules |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.add(node.module.split(".")[0])
    travelled = {PurePosixPath(path).with_suffix("").parts[0] for path in sources}
    return modules - travelled - set(OURS)


def load(reference: str, sources: Sources) -> Any:
    """Run the module, once in each process, and give what the reference names."""
    module, _, name = reference.partition(":")
    key = content_hash([module, sources])
    if key not in _loaded:
        with blaming(reference, sources), _Importer(sources).in_charge():
            _loaded[key] = import_module(module)
    if not hasattr(_loaded[key], name):
        defined = []
        for other_name, value in vars(_loaded[key]).items():
            if getattr(value, "__module__", "") == module:
                defined.append(other_name)
        raise InputError(f"{reference}: {unknown('name', name, defined)}")
    return getattr(_loaded[key], name)


def instance(reference: str, sources: Sources, *protocols: type) -> Any:
    """The object that the reference names, or an instance of its class. It must fit a protocol."""
    found = load(reference, sources)
    with blaming(reference, sources):
        found = found() if isinstance(found, type) else found
    if not isinstance(found, protocols):
        kind = protocols[0].__name__
        raise InputError(
            f"{reference}: not a {kind.lower()}. Write a class that derives from "
            f"trainable.plugins.{kind}, as docs/plugins.md shows."
        )
    return found


def require_trust(code: dict[str, Sources], place: object) -> None:
    """Stored code may be someone else's. It runs unasked only if the user has the same at hand."""
    for reference, sources in code.items():
        try:
            is_at_hand = find_sources(reference, [Path()]) == sources
        except InputError:
            is_at_hand = False
        if not is_at_hand:
            raise InputError(
                f"{place} holds Python code, {reference}, that this command would run. "
                "If you trust where it came from, add --trust-code."
            )


@contextmanager
def blaming(reference: str, sources: Sources) -> Iterator[None]:
    """Report an error as the user's, with the last line of theirs that it passed through."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        place = reference
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename in sources:
                place = f"{frame.filename}, line {frame.lineno}"
        raise InputError(
            f"{place}: {type(error).__name__}: {error}. Correct {reference}."
        ) from error


def _root_of(reference: str, roots: Sequence[Path]) -> Path:
    """The first of these folders from which the reference's module can be imported."""
    module, _, _ = reference.partition(":")
    for root in roots:
        if _file_of(module, root):
            return root
    raise InputError(
        f"{reference}: no {module.replace('.', '/')}.py. Put it beside the study, in the "
        "working folder, or on PYTHONPATH."
    )


def _is_on_every_node(imported: str, module: str, root: Path) -> bool:
    """Whether a module that the user's `module` imports is a library, which need not travel."""
    package = imported.split(".")[0]
    if package in OURS or package in sys.stdlib_module_names:
        return True
    is_installed = root.name.endswith("-packages")
    return is_installed and package != module.split(".")[0]


def _file_of(module: str, root: Path) -> str | None:
    for path in _paths(module):
        if (root / path).is_file():
            return path
    return None


def _paths(module: str) -> tuple[str, str]:
    """Where a module's text is if it is a package, and if it is not."""
    stem = module.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def _imports(source: str, path: str) -> Iterator[str]:
    """Every name that could be a module that the source imports."""
    package = ".".join(PurePosixPath(path).parent.parts)
    for node in ast.walk(ast.parse(source, path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{parent}.{alias.name}" for alias in node.names)


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports modules from their stored text, and the packages above them."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._modules = set()
        for path in sources:
            parts = PurePosixPath(path).with_suffix("").parts
            for end in range(1, len(parts) + 1):
                self._modules.add(".".join(parts[:end]))

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Hide the imported modules of the same names while the block runs, and restore them."""
        before = {name: sys.modules.pop(name) for name in self._modules & sys.modules.keys()}
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            # It stays as the last resort, for imports inside functions.
            sys.meta_path.remove(self)
            sys.meta_path.append(self)
            sys.modules.update(before)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self._modules else None

    def get_filename(self, name: str) -> str:
        package, module = _paths(name)
        return module if module in self._sources else package

    def get_data(self, path: str) -> bytes:
        return self._sources.get(path, "").encode()
