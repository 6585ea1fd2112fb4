"""Taking a selected checkpoint out of the store, and writing comments with it. Needs no Ray."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.kind import Unlabelled
from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.market.importing.recipe import ALL, PerFile, PriceFiles
from orchestrator.corpora.settings import SIMULATED
from orchestrator.models.sizes import size_of
from orchestrator.outputs import new_folder
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run
from orchestrator.rows.systems import System, cautions
from orchestrator.runs.trials import Checkpoint
from trainable.corpus.prepared import SPLITS
from trainable.errors import InputError, unknown
from trainable.metrics.paper import Merit
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.text import Tokens
from trainable.settings import GREEDY, MAX_BEAM, Trial
from trainable.store.schemas import RESULTS
from trainable.usercode import require_trust


class ExportedModel(NamedTuple):
    description: str
    same_outputs: int
    """The test inputs for which it writes just what the store has."""
    test_inputs: int
    warnings: list[str]


class Generated(NamedTuple):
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
    trust_code: bool = False,
    results: Path | str = "results",
) -> ExportedModel:
    """Write one checkpoint as a self-contained folder. Default: the best seed on validation."""
    run = Run.load(name, results)
    row = System(loss, target, where).row(Chooser(run))
    checkpoint = _of_seed(row, seed, run.manifest.merit)
    entry = checkpoint.trial.entry
    commit = checkpoint.commit
    description = f"{entry.label}, epoch {commit['epoch']}, tuned on {row.target}"
    stored = run.store.trial(entry.id)
    if commit["epoch"] not in stored.checkpoints():
        remedy = f"Add {row.target} to select.targets, and `d2tctl study run` trains them again."
        if row.target in ("bleu", *run.manifest.selection.targets):
            remedy = f"`d2tctl study resume {run.manifest.name}` trains them again."
        raise InputError(f"{description}: its weights are not in {run.store.root}. {remedy}")
    model = entry.trial.model.kind
    is_ours = run.manifest.placement.code_for in run.store.identities
    if model in entry.trial.code and not (trust_code or is_ours):
        require_trust({model: entry.trial.code[model]}, run.store.root)
    origin = {
        "run": run.manifest.name,
        "complete": run.status.complete,
        "trial_id": entry.id,
        "target": row.target,
        "scores": {column: commit[column] for column in RESULTS.names},
    }
    # Imported only now, so that a mistake does not wait for torch.
    from orchestrator.tools.portable import PortableModel, write_model

    corpus = run.corpus(entry.trial.corpus)
    weights = stored.checked_file("weights", commit)
    decoding = checkpoint.decoding or GREEDY
    with new_folder(Path(out)) as folder:
        write_model(folder, entry.trial, corpus, weights, origin, decoding, _base(run, entry.trial))
        outputs = PortableModel(folder, trust_code=True).generate(corpus.splits["test"], decoding)
    same = sum(a == b for a, b in zip(outputs, run.outputs(checkpoint), strict=True))
    warnings = cautions(run, row)
    if checkpoint.retrace_warning:
        warnings.append(checkpoint.retrace_warning)
    if decoding.rerank and corpus.lexicon:
        warnings.append(
            "Its settings.json lists the values of the training records, which reranking needs. "
            "To share it without them, run the study with decode.rerank = false."
        )
    return ExportedModel(description, same, len(outputs), warnings)


def generate_comments(
    model: Path | str,
    data: Path | str | None = None,
    *,
    split: str = "test",
    beam: int | None = None,
    controls: Mapping[str, str] | None = None,
    trust_code: bool = False,
    prices: Mapping[str, Path | str] | None = None,
    times: Sequence[str | datetime] = (),
    price_column: PerFile = None,
    date_order: PerFile = None,
    decimal: PerFile = None,
    encoding: PerFile = None,
    language: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> list[Generated]:
    """A comment for each input of `data`: a file, or that split of a corpus's folder.

    A model of an imported corpus may be given `prices` instead, and writes one for each time.
    The beam defaults to its study's. `controls` are attributes that every text is to have.
    `language` picks the records of a corpus that has several languages.
    `notice` is told of inputs that the model may describe wrongly, and of how files were read.
    """
    if (data is None) == (not prices) or (times and not prices):
        raise InputError("Give either --data, or --prices NAME=FILE and --time.")
    if split not in SPLITS:
        raise InputError(f"--split: {unknown('split', split, SPLITS)}")
    if beam is not None and not (isinstance(beam, int) and 1 <= beam <= MAX_BEAM):
        raise InputError(f"--beam {beam}: give 1 to {MAX_BEAM}.")
    from orchestrator.tools.portable import PortableModel

    portable = PortableModel(Path(model), trust_code=trust_code)
    kind = kind_of(portable.format)
    known_controls = portable.format.controls
    if strange := sorted(set(controls or ()) - known_controls.keys()):
        raise InputError(f"--control: {unknown('control', strange[0], known_controls)}")
    if prices:
        if language:
            notice("--language has no effect with --prices.")
        times = [times] if isinstance(times, str | datetime) else times
        files = PriceFiles(prices, times, price_column, date_order, decimal, encoding, notice)
        if (inputs := kind.inputs_from_prices(files)) is None:
            raise InputError(f"{model}: its corpus was not imported from price files. Give --data.")
    else:
        if price_column or date_order or decimal:
            notice("--price-column, --date-order and --decimal have no effect without --prices.")
        encoding = _one_encoding(encoding)
        asked = Unlabelled(str(data), split, controls or {}, encoding, notice, language)
        inputs = (
            kind.simulated_inputs(asked) if asked.source == SIMULATED else kind.unlabelled(asked)
        )
    for doubt in portable.doubts(inputs):
        notice(doubt)
    if (beam or 1) > 1 and portable.decoding.samples:
        notice("--beam takes the place of its study's sampling.")
    outputs = portable.generate(
        inputs, replace(portable.decoding, beam=beam or portable.decoding.beam)
    )
    return [
        Generated(name, kind.sentence(inputs, index, tokens), tokens)
        for index, (name, tokens) in enumerate(zip(inputs.ids.tolist(), outputs, strict=True))
    ]


def _base(run: Run, trial: Trial) -> Pretrained | None:
    if (tuning := trial.pretrained) is None:
        return None
    size_of(run.store, tuning)  # It says if the extra or the model's copy is missing.
    return Pretrained(
        run.manifest.models[tuning.model], tuning.model, run.store.model(tuning.model)
    )


def _one_encoding(encoding: PerFile) -> str | None:
    if encoding is None or isinstance(encoding, str):
        return encoding
    if encoding.keys() - {ALL}:
        raise InputError("--encoding: NAME= is for --prices. With --data, give just the encoding.")
    return encoding.get(ALL)


def _of_seed(row: Row, seed: int | None, merit: Merit) -> Checkpoint:
    if seed is None:
        column = f"valid_{row.target}"
        return max(
            row.checkpoints.values(), key=lambda each: merit(row.target, each.commit[column])
        )
    if seed not in row.checkpoints:
        raise InputError(f"--seed: {unknown('seed', seed, map(str, row.checkpoints))}")
    return row.checkpoints[seed]
