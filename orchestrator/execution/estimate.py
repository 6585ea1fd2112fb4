"""What the trials that are left will take: time, from stored epochs or a probe, and disk."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean, median
from typing import NamedTuple

from orchestrator.execution.machines.child import ChildFailed, in_child
from orchestrator.execution.machines.hardware import Hardware
from orchestrator.execution.retracing import Retrace
from orchestrator.execution.scheduling import PlannedCohort, awaited, finishing_time
from orchestrator.limits import process_bytes
from orchestrator.models.sizes import Size, size_of
from orchestrator.runs.manifest import Entry, Manifest
from orchestrator.runs.trials import TrialStatus
from orchestrator.status.run import RunStatus
from orchestrator.study.checks.memory import least_bytes, parameters_of, require_room, too_large
from trainable.errors import is_out_of_memory
from trainable.settings import Trial
from trainable.store import Store
from trainable.store.retention import Commit

START_SECONDS = 10
"""To start Ray and its workers."""
STORING_SECONDS = 0.02
PARAMETERS_STORED_IN_A_SECOND = 15e6
"""An epoch's commit: a fixed cost, and its checksummed weights and optimizer state."""
MAX_PROBES = 6
MAX_PROBED_BYTES = {"cpu": 1e9, "cuda": 1e10}
"""Of one trial. A larger one's probe would take minutes."""
KEPT_CHECKPOINTS = 8
"""About how many epochs a trial keeps: each metric's best, the front, and the last."""
PASSING_CHECKPOINTS = 9
"""Two epochs to resume from and one being written, each with a state of twice its weights."""
RESUME_BYTES_PER_PARAMETER = 12
"""The last epoch's weights, and Adam's two averages."""
MOST_RESUME_BYTES = 20e9
"""What a run's finished pretrained trials may keep in all, in case more epochs are wanted."""
BYTES_PER_OUTPUT = 12
PROBE_SECONDS = 120
SMALL_MODEL = 5_000_000
"""A pretrained one of more parameters is probed in a child, which gives its memory back."""


class EpochCost(NamedTuple):
    """In seconds, for one trial."""

    training: float
    scoring: float


class Estimate(NamedTuple):
    """In seconds, with every worker at work."""

    training: float
    retracing: float
    beams: float


class Estimator:
    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store = store
        self._manifest = manifest
        self._corpus = cache(lambda fingerprint: manifest.corpus(store, fingerprint))
        self._counts: dict[object, int] = {}
        self._sharing: dict[object, bool] = {}

    def parameters(self, trial: Trial) -> int:
        """Those that are trained."""
        if trial.pretrained:
            return size_of(self._store, trial.pretrained).trained
        key = trial.corpus, trial.rule_words, trial.model
        if key not in self._counts:
            self._counts[key] = parameters_of(trial, self._corpus(trial.corpus))
        return self._counts[key]

    def keeping_state(self, entries: Sequence[Entry]) -> set[str]:
        """The ids of those of a run's trials that keep their optimizer's state once finished."""
        keeping = {e.id for e in entries if e.may_go_on or not isinstance(e.keep, tuple)}
        tuned = {entry.id: entry.trial for entry in entries if entry.trial.pretrained}
        parameters = sum(map(self.parameters, tuned.values()))
        if parameters * RESUME_BYTES_PER_PARAMETER <= MOST_RESUME_BYTES:
            keeping.update(tuned)
        return keeping

    def worker_bytes(self) -> int:
        """What a worker on a CPU needs for the largest pretrained model, or 0."""
        entries = (*self._manifest.entries, *self._manifest.templates)
        tunings = filter(None, {entry.trial.pretrained for entry in entries})
        return max((size_of(self._store, each).usual_bytes for each in tunings), default=0)

    def require_room(self, trial: Trial, available: int) -> None:
        if tuning := trial.pretrained:
            size_of(self._store, tuning).require_room(
                self._manifest.models[tuning.model], available
            )
        else:
            require_room(trial, self.parameters(trial), self._corpus(trial.corpus), available)

    def can_share(self, trial: Trial) -> bool:
        """A user's code is tried out to see, and refused if it cannot train at all."""
        if trial.pretrained:
            return False
        if not trial.code:
            return True
        key = trial.corpus, trial.precision, *trial.code, *trial.model.options.items()
        if key not in self._sharing:
            from orchestrator.study.checks.tryout import can_share_cohort

            self.require_room(trial, process_bytes())
            self._sharing[key] = can_share_cohort(trial, self._corpus(trial.corpus))
        return self._sharing[key]

    def seconds(
        self,
        cohorts: Sequence[PlannedCohort],
        retraces: Sequence[Retrace],
        status: RunStatus,
        hardware: Hardware,
        *,
        local: bool,
    ) -> Estimate | None:
        """None if nothing is stored, and the workers are elsewhere or a probe is slow or fails.

        Raises InputError if a trial cannot fit into any worker's memory.
        """
        retraced = [PlannedCohort([each.entry], each.epochs) for each in retraces]
        every = [*cohorts, *retraced]
        for cohort in every:
            if hardware.most_bytes:
                self.require_room(cohort.entries[0].trial, hardware.most_bytes)
        known = _stored_costs([*status.trials, *status.trunks], hardware)
        unknown = [each for each in every if _cost_class(each.entries[0].trial) not in known]
        if unknown:
            if not local or (probed := self._probed_costs(unknown, hardware)) is None:
                return None
            known |= probed
        if not known:
            return None

        to_retrace = {t.entry.id: t.to_retrace for t in (*status.trials, *status.trunks)}

        def training_alone(entry: Entry, epochs: int) -> float:
            return known[_cost_class(entry.trial)].training * epochs

        def cost(cohort: PlannedCohort) -> float:
            trial = cohort.entries[0].trial
            storing = STORING_SECONDS + self.parameters(trial) / PARAMETERS_STORED_IN_A_SECOND
            epochs = len(cohort.entries) * cohort.epochs_left
            again = sum(to_retrace.get(entry.id, 0) for entry in cohort.entries)
            new = (sum(known[_cost_class(trial)]) + storing) * epochs
            return new + training_alone(cohort.entries[0], again)

        # A beam carries so many sentences where greedy decoding carries one.
        beam = status.manifest.decoding.beam * fmean(each.scoring for each in known.values())
        return Estimate(
            finishing_time(map(cost, cohorts), hardware.workers, awaited(cohorts)),
            finishing_time([training_alone(r.entry, r.epochs) for r in retraces], hardware.workers),
            finishing_time([beam] * status.most_beams, hardware.workers),
        )

    def disk_bytes(self, cohorts: Sequence[PlannedCohort], retraces: Sequence[Retrace] = ()) -> int:
        total = sum(4 * self.parameters(r.entry.trial) * len(r.checkpoints) for r in retraces)
        keeping = self.keeping_state(self._manifest.entries)
        for entries, left in cohorts:
            trial = entries[0].trial
            keep = entries[0].keep
            # Adam's state is twice the weights.
            kept: float = 2 + (left if keep == "all" else min(left, KEPT_CHECKPOINTS))
            if isinstance(keep, tuple):
                # About every other target is best at an epoch of its own.
                kept = min(left, (1 + len(keep)) / 2)
                if entries[0].may_go_on or entries[0].id in keeping:
                    kept = min(left, kept + 1) + 2
            splits = self._corpus(trial.corpus).splits
            outputs = left * (len(splits["valid"].ids) + len(splits["test"].ids))
            each = round(4 * self.parameters(trial) * kept) + outputs * BYTES_PER_OUTPUT
            total += len(entries) * each
        return total

    def passing_disk_bytes(self, cohorts: Sequence[PlannedCohort], workers: int) -> int:
        """What the trials in training hold beyond that, and give back as they finish."""
        sizes = sorted(len(own) * self.parameters(own[0].trial) for own, _ in cohorts)
        return 4 * PASSING_CHECKPOINTS * sum(sizes[-workers:])

    def _probed_costs(
        self, cohorts: Sequence[PlannedCohort], hardware: Hardware
    ) -> dict[object, EpochCost] | None:
        costs: dict[object, EpochCost] = {}
        probed: list[tuple[Trial, EpochCost]] = []
        for cohort in cohorts:
            first = cohort.entries[0].trial
            if _cost_class(first) in costs:
                continue
            # A pretrained model's probe is slow, so one serves for all its losses.
            if first.pretrained and (alike := [p for p in probed if _sizes(p[0]) == _sizes(first)]):
                like, its = alike[0]
                training = its.training * first.loss_cost.epoch_weight / like.loss_cost.epoch_weight
                costs[_cost_class(first)] = EpochCost(training, its.scoring)
                continue
            if len(probed) < MAX_PROBES:
                if (measured := self._probe(cohort, hardware)) is None:
                    return None
                probed.append((first, measured))
            # A study of many model sizes would spend minutes on probes, so the rest are scaled.
            like, its = min(reversed(probed), key=lambda probe: probe[0].loss != first.loss)
            scale = self.parameters(first) / self.parameters(like)
            costs[_cost_class(first)] = EpochCost(its.training * scale, its.scoring * scale)
        return costs

    def _probe(self, cohort: PlannedCohort, hardware: Hardware) -> EpochCost | None:
        from orchestrator.execution.probe import epoch_seconds

        trials = [entry.trial for entry in cohort.entries]
        if tuning := trials[0].pretrained:
            return self._probe_pretrained(trials[0], size_of(self._store, tuning), hardware)
        corpus = self._corpus(trials[0].corpus)
        parameters = self.parameters(trials[0])
        each = least_bytes(trials[0], parameters, corpus)
        if each > MAX_PROBED_BYTES[hardware.device] or each * len(trials) > hardware.worker_bytes:
            return None
        folder = str(self._store.corpus(trials[0].corpus))
        stored = [trial.as_dict() for trial in trials]
        arguments = stored, folder, hardware.device, corpus.lexicon
        try:
            if hardware.device == "cuda":
                return EpochCost(*in_child(epoch_seconds, *arguments, seconds=PROBE_SECONDS))
            # A CPU keeps no context, and a child would take seconds to import torch again.
            return EpochCost(*epoch_seconds(*arguments))
        except ChildFailed:
            return None  # If the fault lasts, a worker meets it too, and says what it is.
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            if len(trials) == 1:
                raise too_large(trials[0], parameters, "ran out of it") from error
            return None  # A worker halves a cohort that does not fit.

    def _probe_pretrained(self, trial: Trial, size: Size, hardware: Hardware) -> EpochCost | None:
        from orchestrator.execution.probe import pretrained_seconds

        corpus = self._corpus(trial.corpus)
        arguments = trial.as_dict(), str(self._store.root), hardware.device, corpus.lexicon
        if hardware.device == "cpu" and size.parameters < SMALL_MODEL:
            return EpochCost(*pretrained_seconds(*arguments))
        try:
            return EpochCost(*in_child(pretrained_seconds, *arguments, seconds=PROBE_SECONDS))
        except ChildFailed:
            return None


def _stored_costs(trials: Sequence[TrialStatus], hardware: Hardware) -> dict[object, EpochCost]:
    """From the latest epochs that such a device has trained."""
    stored: dict[object, list[Commit]] = defaultdict(list)
    for trial in trials:
        for commit in trial.commits[trial.entry.shared_epochs :][-5:]:
            if (commit["device"] == "cpu") == (hardware.device == "cpu"):
                stored[_cost_class(trial.entry.trial)].append(commit)
    return {
        alike: EpochCost(
            *(median(c[f"{part}_seconds"] for c in commits) for part in ("train", "eval"))
        )
        for alike, commits in stored.items()
    }


def _cost_class(trial: Trial) -> object:
    """Equal for trials whose epochs cost about the same."""
    return _sizes(trial), trial.loss if trial.loss_cost.may_update_twice else None


def _sizes(trial: Trial) -> object:
    """All but the loss that an epoch's cost depends on."""
    sentences = trial.train.batch_size, trial.train.epoch_size, trial.eval.accuracy_sentences
    return trial.corpus, trial.model, trial.pretrained, sentences, trial.precision
