"""Taking a selected checkpoint out of the store, and writing comments with it. Needs no Ray."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from orchestrator.report.rows import Chooser, Row
from orchestrator.report.run import Checkpoint, Run
from orchestrator.report.systems import System, cautions
from trainable.corpus.display import Display
from trainable.corpus.importing.inputs import inputs_at
from trainable.corpus.importing.recipe import PerFile, Recipe, spellings
from trainable.corpus.prepared import SPLITS
from trainable.corpus.unlabelled import read_inputs
from trainable.errors import InputError, unknown
from trainable.files import new_folder
from trainable.metrics import Tokens, merit
from trainable.records import RESULTS

MAX_BEAM = 100


class ExportedModel(NamedTuple):
    description: str
    same_outputs: int
    """The test inputs for which it writes, greedily, just what the store has."""
    test_inputs: int
    warnings: list[str]


class Comment(NamedTuple):
    input_id: str
    text: str
    tokens: Tokens


def export_model(
    name: str | None = None,
    *,
    out: Path | str,
    loss: str | None = None,
    target: str | None = None,
    where: Mapping[str, object] | None = None,
    seed: int | None = None,
    results: Path | str = "results",
) -> ExportedModel:
    """Write one checkpoint as a self-contained folder. Default: the best seed on validation."""
    run = Run(name, results)
    row = System(loss, target, where).row(Chooser(run))
    checkpoint = _of_seed(row, seed)
    entry, record = checkpoint.trial.entry, checkpoint.record
    description = f"{entry.label}, epoch {record['epoch']}, tuned on {row.target}"
    stored = run.store.trial(entry.id)
    if record["epoch"] not in stored.checkpoints():
        raise InputError(
            f"{description}: its weights are no longer in {run.store.root}. To train them again, "
            "run the study with --set train.keep=all and another --results."
        )
    origin = {
        "run": run.manifest.name,
        "complete": run.status.complete,
        "trial_id": entry.id,
        "target": row.target,
        "scores": {column: record[column] for column in RESULTS.names},
    }
    # Imported only now, so that a mistake does not wait for torch.
    from trainable.portable import PortableModel, write_model

    corpus = run.corpus(entry.trial.corpus)
    with new_folder(Path(out)) as folder:
        write_model(folder, entry.trial, corpus, stored.tensors("weights", record), origin)
        test = corpus.splits["test"]
        outputs = PortableModel(folder).generate(test.features, test.hours)
    same = sum(a == b for a, b in zip(outputs, run.outputs(checkpoint), strict=True))
    return ExportedModel(description, same, len(outputs), cautions(run, row))


def generate_comments(
    model: Path | str,
    data: Path | str | None = None,
    *,
    split: str = "test",
    beam: int = 1,
    prices: Mapping[str, Path | str] | None = None,
    times: Sequence[str | datetime] = (),
    price_column: PerFile = None,
    date_order: PerFile = None,
    decimal: PerFile = None,
) -> list[Comment]:
    """A comment for each input of `data`: a file, or that split of a corpus's folder.

    A model of an imported corpus may be given `prices` instead, and writes one for each time.
    """
    if (data is None) == (not prices) or (times and not prices):
        raise InputError("Give either --data, or --prices NAME=FILE and --time.")
    if split not in SPLITS:
        raise InputError(f"--split: {unknown('split', split, SPLITS)}")
    if not isinstance(beam, int) or not 1 <= beam <= MAX_BEAM:
        raise InputError(f"--beam {beam}: give 1 to {MAX_BEAM}.")
    from trainable.portable import PortableModel

    writer = PortableModel(Path(model))
    format = writer.format
    if not prices:
        inputs = read_inputs(str(data), split, format)
    elif format.recipe:
        recipe = Recipe.from_dict(format.recipe)
        told = spellings(list(recipe.series), price_column, date_order, decimal)
        times = [times] if isinstance(times, str | datetime) else times
        inputs = inputs_at(prices, times, recipe, format.scalings, told)
    else:
        raise InputError(f"{model}: its corpus was not imported from price files. Give --data.")
    outputs = writer.generate(inputs.features, inputs.hours, beam)
    rows = zip(inputs.ids.tolist(), outputs, inputs.prices, inputs.hours.tolist(), strict=True)
    display = Display(format.kind, format.recipe)
    return [Comment(name, display.sentence(tokens, *at), tokens) for name, tokens, *at in rows]


def _of_seed(row: Row, seed: int | None) -> Checkpoint:
    if seed is None:
        column = f"valid_{row.target}"
        return max(
            row.checkpoints.values(), key=lambda each: merit(row.target, each.record[column])
        )
    if seed not in row.checkpoints:
        raise InputError(f"--seed: {unknown('seed', seed, map(str, row.checkpoints))}")
    return row.checkpoints[seed]
