"""What `compare` is given: files of outputs and rows of runs, all for the same inputs."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.comparison.rows import why_unfit
from orchestrator.corpora.gold import Gold
from orchestrator.corpora.kinds import kind_of
from orchestrator.report.texts import texts_of
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.names import in_prose
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run
from orchestrator.rows.systems import System, cautions
from orchestrator.tools.score.texts import PairedTexts, as_outputs
from trainable.contrasts import scored_terms
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError, counted
from trainable.evaluation.counting import trial_bleu
from trainable.files import as_meant
from trainable.metrics.terms import Terms
from trainable.settings import Trial

FORMS = "Give a file, NAME=FILE,FILE for its seeds, or a run's row as RUN@LOSS."
_SEED = re.compile(r"[\W_]*(seed[\W_]*)?\d+$")


class Entrant(NamedTuple):
    name: str
    seeds: list[PairedTexts]
    notes: list[str]
    warnings: list[str]
    files: Sequence[Path] = ()
    row: Row | None = None
    """If it is a row of a run."""

    @property
    def seed_numbers(self) -> tuple[int, ...] | None:
        return tuple(sorted(self.row.checkpoints)) if self.row else None


@dataclass(frozen=True)
class Files:
    name: str
    longer_name: str
    """For when another system has the same."""
    paths: list[Path]

    def entrant(self, read: Callable[[Path], PairedTexts]) -> Entrant:
        seeds = list(map(read, self.paths))
        pairs = zip(seeds, self.paths, strict=True)
        warnings = [doubt for texts, path in pairs for doubt in texts.doubts(path)]
        notes = list(dict.fromkeys(note for texts in seeds for note in texts.notes))
        if len(seeds) > 1:
            notes.insert(0, f"Its seeds are {', '.join(map(str, self.paths))}.")
        return Entrant(self.name, seeds, notes, warnings, self.paths)


@dataclass(frozen=True)
class RunRow:
    name: str
    longer_name: str
    run: Run
    row: Row

    @property
    def gold(self) -> Gold:
        gold = kind_of(self._corpus.format).gold_of(self._corpus)
        return gold._replace(bleu_protocol=trial_bleu(self._trial, self._corpus))

    @property
    def terms(self) -> Terms | None:
        """Those that its study scores by."""
        trial = self._trial
        return scored_terms(trial, self._corpus) if trial.eval_rules or trial.eval_facts else None

    def entrant(self, gold: Gold) -> Entrant:
        run = self.run
        row = self.row
        inputs = gold.inputs["test"]
        seeds = []
        if self._corpus.references("test") != [each.references for each in inputs]:
            raise InputError(
                f"{self.longer_name}: its study's test inputs are not those of the other systems "
                "or of --data. Compare systems of one corpus, and name a study's data.controls "
                "with --control."
            )
        for _, checkpoint in sorted(row.checkpoints.items()):
            tokens = run.outputs(checkpoint)
            texts = (texts_of(run, checkpoint).plain(*each) for each in enumerate(tokens))
            outputs = as_outputs(inputs, tokens, texts)
            seeds.append(PairedTexts(outputs, inputs, gold.is_running_text, [], [], gold=gold))
        chosen = f"{row.label} of {run.manifest.name}, tuned on {in_prose(row.target)}"
        notes = [f"{chosen}, with {counted(len(seeds), 'seed')}."]
        return Entrant(self.name, seeds, notes, cautions(run, row), row=row)

    @property
    def _trial(self) -> Trial:
        return next(iter(self.row.checkpoints.values())).trial.entry.trial

    @property
    def _corpus(self) -> Corpus:
        return self.run.corpus(self._trial.corpus)


def find_systems(given: Sequence[str | Path], results: Path | str) -> list[Files | RunRow]:
    """Each with a name of its own."""
    if isinstance(given, str) or len(given) < 2:
        raise InputError(f"Name two systems or more: the first is the baseline. {FORMS}")
    systems = [_system(str(each), results) for each in given]
    names = Counter(each.name for each in systems)
    systems = [replace(s, name=s.longer_name) if names[s.name] > 1 else s for s in systems]
    seen: Counter[str] = Counter()
    for place, system in enumerate(systems):
        seen[system.name] += 1
        if seen[system.name] > 1:
            systems[place] = replace(system, name=f"{system.name} ({seen[system.name]})")
    return systems


def require_same_inputs(entrants: Sequence[Entrant]) -> None:
    first = entrants[0]
    expected = first.seeds[0].references
    for name, texts in ((each.name, texts) for each in entrants for texts in each.seeds):
        found = texts.references
        if len(found) != len(expected):
            cause = f"it has {len(found):,}, against {len(expected):,}"
        elif found != expected:
            at = next(at for at, each in enumerate(found) if each != expected[at])
            cause = f"the references of its input {at + 1} differ"
        else:
            continue
        raise InputError(
            f"{name} is not on the inputs of {first.name}: {cause}. Give every system the same "
            "inputs, in the same order."
        )


def why_untested(system: Entrant, baseline: Entrant) -> str | None:
    """A run's row is tested only where its own report would, and against an equally tuned BASE."""
    if system.row and (reason := why_unfit(system.row)):
        return reason
    if baseline.row and (reason := why_unfit(baseline.row, baseline.name)):
        return reason
    if not (system.row and baseline.row) or system.row.is_base or not baseline.row.is_base:
        return None
    if system.row.target != baseline.row.target:
        ours = in_prose(system.row.target)
        return f"it is tuned on {ours}, and {baseline.name} on {in_prose(baseline.row.target)}"
    return None


def _system(given: str, results: Path | str) -> Files | RunRow:
    name = None
    source = given
    if not as_meant(given).exists() and (named := re.fullmatch(r"([^=@,/]+)=(.+)", given, re.S)):
        name = named[1]
        source = named[2]
    system: Files | RunRow
    if paths := _paths(source):
        # Seeds are named by what comes before their numbers: mine-1.txt and mine-2.txt are "mine".
        stem = paths[0].stem if len(paths) == 1 else _SEED.sub("", paths[0].stem)
        system = Files(stem or source, source, paths)
    elif "@" in source:
        system = _run_row(source, results)
    else:
        missing = next((each for each in source.split(",") if not _matches(each)), source)
        raise InputError(f"{missing}: no such file. {FORMS}")
    return replace(system, name=name, longer_name=name) if name else system


def _paths(source: str) -> list[Path]:
    """None unless all of them are there."""
    paths = _matches(source)
    listed = [_matches(each) for each in source.split(",")]
    if not paths and all(listed):
        paths = [path for own in listed for path in own]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"{source}: a file is named twice, which is not two seeds. Remove one.")
    return paths


def _matches(pattern: str) -> list[Path]:
    if not pattern:
        return []
    if (path := as_meant(pattern)).exists():
        return [path]
    return list(map(Path, sorted(glob.glob(str(path)), key=_by_number)))  # noqa: PTH207


def _by_number(name: str) -> str:
    """
    >>> sorted(["seed10", "seed2"], key=_by_number)
    ['seed2', 'seed10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _run_row(source: str, results: Path | str) -> RunRow:
    run_name, _, choice = source.partition("@")
    loss, *conditions = map(str.strip, choice.split(","))
    if not all("=" in each for each in conditions):
        raise InputError(f"{source}: write a row as RUN@LOSS,target=METRIC,AXIS=VALUE.")
    where = dict(each.split("=", 1) for each in conditions)
    run = Run.load(run_name or None, results)
    row = System(loss or None, where.pop("target", None), where).row(Chooser(run))
    return RunRow(row.label, source, run, row)
