"""Which trials are trained with CUDA graphs. Unless the user says, a child process tries them."""

from collections.abc import Callable, Sequence

from orchestrator.execution.machines.child import ChildFailed, in_child
from orchestrator.execution.scheduling import PlannedCohort
from trainable.corpus.prepared import Corpus
from trainable.settings import Trial
from trainable.store import Store

CHECK_SECONDS = 120
MAX_CHECKS = 6
"""A study of many model sizes would spend minutes on them, so the workers check the others."""


class GraphChoices:
    def __init__(self, store: Store, corpus: Callable[[str], Corpus], asked: bool | None) -> None:
        """asked: what the user chose, if anything."""
        self._store = store
        self._corpus = corpus
        self._asked = asked
        self._checked: dict[object, bool] = {}
        self._has_crashed = False

    def of(self, trial: Trial) -> bool | None:
        """Whether to use graphs. None leaves it to the worker, which then checks them itself."""
        if trial.pretrained:
            return False
        if self._asked is not None:
            return self._asked
        # A graph freezes what a user's Python decides, which a few updates may not show.
        if trial.code or self._has_crashed:
            return False
        return self._checked.get(trial.update_kind)

    def check(self, cohorts: Sequence[PlannedCohort]) -> list[str]:
        """Tries graphs on this machine's GPU, for a cohort of each kind. Returns any warnings."""
        one_of_each: dict[object, PlannedCohort] = {}
        for cohort in cohorts:
            if self.of(cohort.trial) is None and len(one_of_each) < MAX_CHECKS:
                one_of_each.setdefault(cohort.trial.update_kind, cohort)
        if not one_of_each:
            return []
        from orchestrator.execution.probe import graph_verdicts

        plain = [self._as_plain(cohort) for cohort in one_of_each.values()]
        results = self._store.address
        try:
            verdicts = in_child(graph_verdicts, plain, results, "cuda", seconds=CHECK_SECONDS)
        except ChildFailed as error:
            self._has_crashed = True
            return [f"CUDA graphs are not used, as their check failed ({error})."]

        warnings = []
        for (kind, cohort), verdict in zip(one_of_each.items(), verdicts, strict=True):
            if verdict is None:
                continue  # It did not fit. Its worker halves it, and checks then.
            self._checked[kind], fault = verdict
            if fault:
                label = cohort.entries[0].label
                warnings.append(f"CUDA graphs are not used for trials like {label}, as {fault}.")
        return warnings

    def _as_plain(self, cohort: PlannedCohort) -> tuple[object, ...]:
        stored = [entry.trial.as_dict() for entry in cohort.entries]
        return stored, self._corpus(cohort.trial.corpus).lexicon
