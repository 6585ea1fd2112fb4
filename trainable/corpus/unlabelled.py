"""Reading inputs for a trained model to describe. They need no sentences."""

from pathlib import Path
from typing import NamedTuple, Self

from trainable.corpus import alignment, truce
from trainable.corpus.features import Scalings
from trainable.corpus.prepared import Corpus, Split
from trainable.corpus.simulator import Simulation
from trainable.corpus.sources import SIMULATED
from trainable.errors import InputError


class InputFormat(NamedTuple):
    """What a model must remember of its corpus."""

    kind: str
    inputs: dict[str, int]
    has_hours: bool
    scalings: Scalings
    simulation: dict[str, float] | None

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(*(getattr(corpus, name) for name in cls._fields))


def read_inputs(source: str, split: str, format: InputFormat) -> Split:
    """source: a file, a corpus's folder, or the simulator as the model's own study set it."""
    if source == SIMULATED:
        if format.simulation is None:
            raise InputError("This model was not trained on the simulator. Give --data a path.")
        scale, seed = format.simulation["scale"], int(format.simulation["seed"])
        return Split.of(Simulation(scale, seed).examples(split), {})
    reader, path = truce if format.kind == "truce" else alignment, Path(source)
    if path.is_dir():
        path /= reader.FILES[split]
        if not path.exists():
            raise InputError(
                f"{source}: no {path.name}. Give data of the kind that the model knows."
            )
    if reader is truce:
        return Split.of(truce.examples(path, labelled=False), {})
    return Split.of(alignment.unlabelled(path, format.inputs, format.scalings), {})
