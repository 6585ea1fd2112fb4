"""A run's manifest: all that resuming and reporting need, with no study file and no data."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter

from orchestrator.corpora.kinds import kind_named
from orchestrator.runs.search_settings import Halving, SearchSettings, Space
from trainable.corpus.prepared import Corpus
from trainable.evaluation.rescoring import MetricSpec
from trainable.files import content_hash
from trainable.jobs import Context
from trainable.loss_costs import PROMPT
from trainable.metrics.paper import METRICS, merit
from trainable.settings import (
    GREEDY,
    Beam,
    Decoding,
    Device,
    Keep,
    Patience,
    Precision,
    Trial,
    bounded,
)
from trainable.store import Store
from trainable.usercode import Sources

NOT_FOR_BASE = ("strength", "rules", "train.rule_table", "train.shared_epochs")
"""The axes on which BASE has no value."""
TEST_SET_KEYS = ("data.", "eval.rule_table", "eval.accuracy_sentences")
"""The prefixes of the keys that decide what a trial is scored on, or by."""
TRUST_KEYS = ("address_for", "code_for", "log_for")
"""What earlier releases stored in a placement. Trust is now kept outside the results folder."""


@dataclass(frozen=True)
class Selection:
    """What a study says under [select]."""

    rows: tuple[str, ...] = ("loss", "rules")
    """The axes that a table shows. Every other axis but the seed is tuned."""
    targets: tuple[str, ...] = ("bleu", "accuracy", "recall", "precision", "error_rate")
    min_recall: float = bounded(0.9, ge=0, le=10)
    """The share of BASE's validation recall that an epoch needs, on error rate and precision."""
    metrics: tuple[str, ...] = ()
    """Further metrics to report: standard ones by their keys, and the user's as module:name."""
    max_bleu_drop: float | None = bounded(None, ge=0, le=100)
    """The validation BLEU that a row may lose against BASE, when it is tuned on another metric."""

    def bleu_floor(self, target: str, base_bleu: float | None) -> float | None:
        """The least validation BLEU for a row that is tuned on this target, if there is one."""
        if self.max_bleu_drop is None or base_bleu is None or target == "bleu":
            return None
        return base_bleu - self.max_bleu_drop


@dataclass(frozen=True)
class Placement:
    """Where and how a run trains. None of it is in a trial's id.

    A manifest may be someone else's, so `resume` follows its address and log only with `trust`.
    """

    cohort: int | None = None
    workers_per_gpu: int = 1
    cuda_graphs: bool | None = None
    """With None, graphs are used where a check finds them right and faster."""
    address: str | None = None
    device: Device = "auto"
    workers: int | None = None
    """The most workers at once."""
    log: tuple[str, ...] = ()
    """The trackers, as `tracking` remembers them."""


StoredTrial = Annotated[Trial, PlainValidator(Trial.from_dict), PlainSerializer(Trial.as_dict)]
"""A trial writes itself, since its id is a hash of just that form."""


@dataclass(frozen=True)
class Entry:
    """A trial as one study wants it. Another study may want the same trial for more epochs."""

    id: str
    axes: dict[str, Any]
    """Its value on each of the study's axes, such as loss, strength and seed."""
    epochs: int
    """The epochs that are wanted now."""
    keep: Keep
    trial: StoredTrial
    goal: int | None = None
    """The epochs that it would have without halving, if those are more."""
    stopped: bool = False
    """Whether halving has ended it before its goal."""
    batch: int | None = None
    """The search's batch that proposed it, from 1. A warm start has 0, and a grid's trial none."""
    shared_epochs: int = 0
    """The epochs that it takes from its trunk. BASE does too, though they are not in its id."""
    patience: Patience | None = None

    @property
    def trunk(self) -> "Entry | None":
        """The trial that trains its shared epochs, if it shares any."""
        if not self.shared_epochs:
            return None
        trial = self.trial.trunk(self.shared_epochs)
        axes = {axis: None if axis in NOT_FOR_BASE else value for axis, value in self.axes.items()}
        axes["loss"] = "shared epochs"
        return Entry(trial.id, axes, self.shared_epochs, self.keep, trial)

    @property
    def may_go_on(self) -> bool:
        """Whether the run may want to train on from its last epoch."""
        is_trunk = self.trial.loss == "base" and self.trial.train.shared_epochs > 0
        return is_trunk or self.goal is not None

    @property
    def unselectable(self) -> int:
        """How many of its first epochs were trained with BASE's loss, and not with its own."""
        return 0 if self.trial.loss == "base" else self.shared_epochs

    @property
    def full_epochs(self) -> int:
        return self.goal or self.epochs

    @property
    def configuration(self) -> tuple[Any, ...]:
        """A key that is equal for the trials that differ only in their seed."""
        return tuple(value for axis, value in self.axes.items() if axis != "seed")

    @property
    def label(self) -> str:
        """As in "token strength=10 seed=0"."""
        values = {key: value for key, value in self.axes.items() if value is not None}
        loss = values.pop("loss")
        return " ".join([loss, *(f"{key}={show(value)}" for key, value in values.items())])


@dataclass(frozen=True)
class Search:
    """All that proposing needs. The proposals so far are among the manifest's entries."""

    settings: SearchSettings
    space: Space
    templates: list[Entry]
    """A trial for each combination of the choices that need files, such as rules and corpora."""

    @property
    def budget(self) -> int:
        return self.settings.budget or 0


@dataclass(frozen=True)
class CorpusNote:
    """What a run needs, beside the fingerprint, to load and describe a prepared corpus."""

    kind: str
    bleu_signature: str
    lexicon: dict[str, Any] | None = None
    edition: str | None = None


@dataclass(frozen=True)
class Manifest:
    __pydantic_config__ = ConfigDict(extra="forbid")

    name: str
    description: str
    entries: list[Entry]
    selection: Selection
    corpora: dict[str, CorpusNote]
    """The run's corpora, by fingerprint."""
    auto_precision: Precision | None
    """What `precision = "auto"` came to when the run first needed it."""
    glosses: dict[str, str] = field(default_factory=dict)
    same_type: dict[str, list[str]] = field(default_factory=dict)
    """Each term's contrasts of its own polarity. Like the glosses, from the evaluation tables."""
    placement: Placement = Placement()
    environment: dict[str, Any] = field(default_factory=dict)
    """The versions and the hardware that it was started with."""
    search: Search | None = None
    halving: Halving = field(default_factory=Halving)
    continued: list[str] = field(default_factory=list)
    """The ids of the trials that go on although halving has stopped them."""
    epochs_to_come: int = 0
    """The most that later rounds of halving or searching can add to the entries' epochs."""
    output_metrics: Annotated[list[MetricSpec], Field(alias="measures")] = field(
        default_factory=list
    )
    decoding: Decoding = GREEDY
    stop_penalties: tuple[float, ...] = ()
    matcher_version: int = 1
    """The fact matcher's version when the run was declared. It is in a reranked decoding's key."""
    late_metrics: list[MetricSpec] = field(default_factory=list)
    """The costly metrics that are no target. Only the selected checkpoints are scored on them."""
    models: dict[str, str] = field(default_factory=dict)
    """The names of the pretrained models that it trains, by fingerprint."""
    model_commits: dict[str, str] = field(default_factory=dict)
    """For those that came from the Hub, the commit there, by fingerprint."""
    origin: list[str] = field(default_factory=list)
    """Hashes that tell its study's file from others of the same name. See `naming`."""

    @property
    def axes(self) -> list[str]:
        return list(self.entries[0].axes)

    @property
    def trial_ids(self) -> list[str]:
        """Those of its trials, and of the trunks that they share."""
        return [entry.id for entry in (*self.entries, *trunks_of(self.entries))]

    @property
    def row_axes(self) -> tuple[str, ...]:
        """select.rows, and the axes that change the test: tuning one would pick the easiest."""
        declared = [*self.entries, *self.templates]
        axes = list(self.selection.rows)
        for axis in declared[0].axes:
            varies = any(entry.axes[axis] != declared[0].axes[axis] for entry in declared)
            if axis.startswith(TEST_SET_KEYS) and varies and axis not in axes:
                axes.append(axis)
        return tuple(axes)

    @property
    def templates(self) -> list[Entry]:
        return self.search.templates if self.search else []

    @property
    def metric_specs(self) -> list[MetricSpec]:
        return [*self.output_metrics, *self.late_metrics]

    @property
    def metrics(self) -> list[str]:
        return [*METRICS, *(spec.name for spec in self.metric_specs)]

    @property
    def tunable_metrics(self) -> list[str]:
        """The metrics that every epoch is scored on."""
        return [*METRICS, *(spec.name for spec in self.output_metrics)]

    def merit(self, metric: str, value: float) -> float:
        """The score, signed so that more is better."""
        for spec in self.metric_specs:
            if spec.name == metric and not spec.higher_is_better:
                return -value
        return merit(metric, value)

    @property
    def code(self) -> list[dict[str, Sources]]:
        """The user's code that training or scoring would run. What trials share is given once."""
        every = [entry.trial.code for entry in (*self.entries, *self.templates)]
        every += [spec.code for spec in self.metric_specs]
        distinct = []
        for code in every:
            if code and code not in distinct:
                distinct.append(code)
        return distinct

    def corpus(self, store: Store, fingerprint: str) -> Corpus:
        note = self.corpora[fingerprint]
        return store.corpora.load(fingerprint, note.lexicon, note.edition)

    @property
    def decodings(self) -> list[Decoding]:
        """The ways in which selected checkpoints write outputs again. Validation picks one."""
        if self.stop_penalties:
            return [replace(self.decoding, stop_penalty=each) for each in self.stop_penalties]
        return [] if self.decoding == GREEDY else [self.decoding]

    @property
    def decoding_stage(self) -> str:
        return "beam search" if self.decoding.beam > 1 else "decoding"

    def decoding_key(self, decoding: Decoding) -> str:
        """The name of the folder for the outputs of this way of decoding."""
        matcher = None
        if decoding.rerank:
            lexicons = {content_hash(corpus.lexicon) for corpus in self.corpora.values()}
            matcher = [self.matcher_version, sorted(lexicons)]
        return _decoding_key(decoding, matcher)

    @property
    def search_key(self) -> str | None:
        """A key that is equal for the same search, whatever its budget and its batches' size."""
        if self.search is None:
            return None
        settings = replace(self.search.settings, budget=None, batch=1)
        search = replace(self, entries=[], search=replace(self.search, settings=settings))
        targets = [spec.key for spec in self.output_metrics if spec.name in settings.targets]
        stored = search.as_dict()
        return content_hash(
            [stored["search"], stored["halving"], self.selection.min_recall, *targets]
        )

    def corpus_name(self, fingerprint: str) -> str:
        """A corpus's name: the settings that set it apart from the run's others, or its kind."""
        declared = [*self.entries, *self.templates]
        entry = next(each for each in declared if each.trial.corpus == fingerprint)
        parts = []
        for axis, value in entry.axes.items():
            if axis.startswith("data.") and value is not None:
                prefix = "" if axis == "data.source" else f"{axis.removeprefix('data.')}="
                parts.append(prefix + show(value))
        return " ".join(parts) or self.corpora[fingerprint].kind

    @property
    def simulated(self) -> bool:
        return any(kind_named(corpus.kind).is_simulated for corpus in self.corpora.values())

    def context(self, store: Store, fingerprint: str, device: Device = "cpu") -> Context:
        """What the run's jobs on this corpus have in common."""
        note = self.corpora[fingerprint]
        return Context(
            store.address, fingerprint, note.lexicon, note.edition, self.output_metrics, device
        )

    def as_dict(self) -> dict[str, Any]:
        stored: dict[str, Any] = _STORED_FORM.dump_python(self, by_alias=True)
        return stored

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Manifest":
        selection = stored.get("selection")
        # Earlier releases stored a floor that was not given as null.
        if isinstance(selection, dict) and selection.get("min_recall") is None:
            stored = stored | {"selection": selection | {"min_recall": Selection.min_recall}}
        placement = stored.get("placement")
        if isinstance(placement, dict):
            placement = {key: value for key, value in placement.items() if key not in TRUST_KEYS}
            stored = stored | {"placement": placement}
        return _STORED_FORM.validate_python(stored)


_STORED_FORM = TypeAdapter(Manifest)


def _decoding_key(decoding: Decoding, matcher: object) -> str:
    # Later settings count only if used, so that what earlier releases decoded is found.
    always = vars(Beam())
    settings = {key: value for key, value in asdict(decoding).items() if value or key in always}
    return content_hash([settings, matcher])


GREEDY_KEY = _decoding_key(GREEDY, matcher=None)
"""Names the folder in which a pretrained trial's selected epochs have their outputs for test."""


def applies_to(loss: str, axis: str) -> bool:
    """Whether the trials of this loss have a value on this axis."""
    if axis == "model.shots":
        return loss == PROMPT
    if axis in NOT_FOR_BASE:
        return loss not in ("base", PROMPT)
    if axis.startswith(("train.", "model.lora.")) and axis != "train.precision":
        return loss != PROMPT
    return True


def trunks_of(entries: Iterable[Entry]) -> list[Entry]:
    """The trunks that these trials share, each once."""
    trunks = {}
    for entry in entries:
        if trunk := entry.trunk:
            trunks[trunk.id] = trunk
    return list(trunks.values())


def show(value: object) -> str:
    """An axis value as people write it: 10, not 10.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0")
