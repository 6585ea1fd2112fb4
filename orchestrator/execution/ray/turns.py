"""The order in which Tune is given jobs, some of which must wait for others."""

from collections.abc import Sequence
from typing import Any

from ray.tune.search import BasicVariantGenerator


class InTurn(BasicVariantGenerator):
    """Holds the next job back until those that it needs have ended, well or badly.

    A second Tuner for the later ones would start new workers, and only once all were idle.
    """

    def __init__(self, needs: Sequence[Sequence[int]], most_at_once: int | None) -> None:
        super().__init__(max_concurrent=most_at_once or 0)
        self._needs = needs
        self._given: list[str] = []
        self._ended: set[str] = set()

    def next_trial(self) -> Any:
        number = len(self._given)
        needs = self._needs[number] if number < len(self._needs) else ()
        if not all(self._given[earlier] in self._ended for earlier in needs):
            return None
        if trial := super().next_trial():  # type: ignore[no-untyped-call]
            self._given.append(trial.trial_id)
        return trial

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        super().on_trial_complete(trial_id, result, error)
        self._ended.add(trial_id)
