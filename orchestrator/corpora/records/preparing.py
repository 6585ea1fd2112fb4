"""Records as a prepared corpus, and as inputs for a trained model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from orchestrator.corpora.records.inputs import Described
from orchestrator.corpora.records.reading import RecordCorpus
from orchestrator.corpora.records.rows import name_key
from orchestrator.corpora.settings import DataSettings
from trainable.corpus.prepared import SPLITS, Corpus, Given, InputFormat, Sample, Split
from trainable.corpus.records import RECORDS
from trainable.corpus.spelling import learn_spellings
from trainable.errors import InputError, unknown
from trainable.metrics.obedience import LENGTH, LENGTHS, LengthBuckets
from trainable.metrics.text import tokenise

MAX_CONTROL_VALUES = 100
NOTHING = np.zeros(0)

_Input = tuple[Given, list[str]]
"""With its texts."""


def prepare_records(found: RecordCorpus, data: DataSettings) -> Corpus:
    folder = data.source
    controls = data.controls
    named = {field for own in found.splits.values() for each in own for field, _ in each.record}
    if LENGTH in controls and LENGTH in map(name_key, named):
        raise InputError(
            f'{folder}: it has a column "{LENGTH}", but that control is counted from the texts. '
            "Rename the column, and list the new name in data.controls if it is one."
        )
    train = found.splits["train"]
    if data.scale < 1:
        drawn = Random(data.seed).sample(range(len(train)), max(1, round(data.scale * len(train))))
        train = [train[index] for index in sorted(drawn)]
    splits = {
        name: list(_by_columns(each)) for name, each in (found.splits | {"train": train}).items()
    }
    if LENGTH in controls:
        splits = {name: _with_length(own, name == "train") for name, own in splits.items()}
    every = [given for own in splits.values() for given, _ in own]
    values = {name: sorted({given.controls[name] for given in every}) for name in controls}
    if crowded := [name for name in controls if len(values[name]) > MAX_CONTROL_VALUES]:
        raise InputError(
            f'{folder}: the control "{crowded[0]}" has {len(values[crowded[0]]):,} values; the '
            f"limit is {MAX_CONTROL_VALUES}. Group them into a few classes."
        )
    examples = {name: list(_examples(splits[name], f"{name}-")) for name in SPLITS}
    return replace(
        Corpus.build(found.name, RECORDS, {}, examples, has_hours=False),
        fields=list(dict.fromkeys(field for given in every for field, _ in given.record)),
        controls=values | ({LENGTH: list(LENGTHS)} if LENGTH in controls else {}),
        spellings=learn_spellings(examples["train"]),
        bleu_protocol=found.bleu_protocol,
        lexicon=found.lexicon.to_json(),
        notes=found.notes,
    )


def control_columns(controls: Iterable[str]) -> list[str]:
    return [name for name in controls if name != LENGTH]


def as_inputs(
    givens: Mapping[str, Given], path: Path, format: InputFormat, asked: Mapping[str, str]
) -> Split:
    """For a model of this format. givens: by id. asked: controls that hold for them all."""
    fields = format.fields
    controls = format.controls
    for name in asked.keys() & controls.keys():
        _value(asked[name], name, controls[name], "--control")
    inputs = []
    for number, (input_id, (record, own)) in enumerate(givens.items(), start=1):
        place = f"{path}, record {number}"
        if strange := [field for field, _ in record if field not in fields]:
            raise InputError(f"{place}: {unknown('field', strange[0], fields)}")
        wanted = (
            {LENGTH: "medium"} | {name: value for name, value in own.items() if value} | dict(asked)
        )
        chosen = {
            name: _value(wanted.get(name, ""), name, controls[name], place) for name in controls
        }
        inputs.append(Sample(input_id, NOTHING, 0, NOTHING, [], Given(record, chosen)))
    return Split.of(inputs, {})


def _value(wanted: str, name: str, values: Sequence[str], place: str) -> str:
    for value in (wanted, *values):
        if value in values and value.casefold() == wanted.casefold():
            return value
    if wanted:
        raise InputError(f"{place}: {unknown(name, wanted, filter(None, values))}")
    raise InputError(f"{place}: it has no {name}. Add that column, or use --control {name}=VALUE.")


def _by_columns(entries: Sequence[Described]) -> Iterator[_Input]:
    """A record that was written in two styles is two inputs."""
    for record, references, columns in entries:
        groups = defaultdict(list)
        for text, own in zip(references, columns, strict=True):
            groups[tuple(own.items())].append(text)
        yield from ((Given(record, dict(own)), texts) for own, texts in groups.items())


def _with_length(inputs: Sequence[_Input], is_training: bool) -> list[_Input]:
    """In training a text has its own length. Elsewhere the lengths are asked for in turn, since
    a reference's would tell the model something of what it is scored against.
    """
    bucket = LengthBuckets(
        (given.record, tokenise(text)) for given, texts in inputs for text in texts
    )
    found = []
    for index, ((record, controls), texts) in enumerate(inputs):
        groups = defaultdict(list)
        for text in texts:
            size = bucket(record, tokenise(text)) if is_training else LENGTHS[index % 3]
            groups[size].append(text)
        found += [(Given(record, controls | {LENGTH: size}), own) for size, own in groups.items()]
    return found


def _examples(inputs: Sequence[_Input], prefix: str) -> Iterator[Sample]:
    for number, (given, texts) in enumerate(inputs, start=1):
        yield Sample(
            f"{prefix}{number}", NOTHING, 0, NOTHING, list(map(tokenise, texts)), given, texts
        )
