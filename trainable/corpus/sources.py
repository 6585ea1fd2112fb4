"""From what a study names as its data to a prepared corpus, prepared only once."""

from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from trainable.corpus import alignment, imported, truce
from trainable.corpus.prepared import Corpus
from trainable.corpus.simulator import Simulation
from trainable.errors import InputError
from trainable.files import content_hash, file_checksum, read_json, write_json
from trainable.settings import bounded

SIMULATED = "simulated"
READERS = (alignment, truce, imported)
PREPARATION_VERSION = 1
"""Raise this with any change to what a reader or the simulator gives."""


@dataclass(frozen=True)
class DataSettings:
    source: str = SIMULATED
    """The simulator, or a folder."""
    scale: float = bounded(1.0, gt=0, le=100)
    """The simulated corpus's size, as a multiple of the paper's."""
    seed: int = bounded(0, ge=0)
    """The simulator's seed."""


def read_corpus(data: DataSettings) -> Corpus:
    if data.source == SIMULATED:
        return Simulation(data.scale, data.seed).corpus()
    folder = Path(data.source)
    corpus: Corpus = _reader(folder).read(folder)
    return corpus


def prepare_corpus(data: DataSettings, cache: Path) -> Corpus:
    """The corpus, mapped from `cache`/<fingerprint>. Its source is parsed only if it is new."""
    origin: object = (data.scale, data.seed)
    if data.source != SIMULATED:
        folder = Path(data.source)
        origin = [file_checksum(folder / name) for name in _reader(folder).FILES.values()]
    pointer = cache / f"source-{content_hash([PREPARATION_VERSION, origin])}.json"
    # Looked for among the folder's own names, since someone else's pointer could lead anywhere.
    if not (pointer.exists() and read_json(pointer) in [path.name for path in cache.iterdir()]):
        corpus = read_corpus(data)
        corpus.save(cache / corpus.fingerprint)
        write_json(pointer, corpus.fingerprint)
    return Corpus.load(cache / read_json(pointer))


def _reader(folder: Path) -> ModuleType:
    if folder.is_file():
        raise InputError(f"{folder}: this is a file. Give the folder that holds the corpus.")
    if not folder.is_dir():
        fetch = "Run `d2tctl data fetch truce`, or give" if folder.name == "truce" else "Give"
        raise InputError(f"{folder}: no such folder. {fetch} the corpus's folder with --data.")
    for reader in READERS:
        missing = [name for name in reader.FILES.values() if not (folder / name).exists()]
        if not missing:
            return reader
        if len(missing) < len(reader.FILES):
            raise InputError(f"{folder}: {missing[0]} is missing. A corpus needs all three splits.")
    expected = ", or ".join(" + ".join(reader.FILES.values()) for reader in READERS)
    raise InputError(f"{folder}: no corpus here. Give a folder with {expected}.")
