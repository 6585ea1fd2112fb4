"""Optuna's part: proposing points, from a study that is built anew from what the store holds.

Ray's `OptunaSearch` would report a trial's last epoch, not its best, and its `Repeater` drops a
failed seed silently. And a reopened Optuna study repeats its first proposal unless it is reseeded.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from random import Random
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from orchestrator.runs.manifest import Search
from orchestrator.runs.search_settings import Dimension, Space
from orchestrator.search.history import Observation
from orchestrator.study.space import Point
from trainable.files import content_hash
from trainable.metrics.paper import Merit

SIGNIFICANT_DIGITS = 3
"""A proposal is rounded to these, so that a table can show just what was trained."""
MOST_RANDOM_STARTS = 10
TRIES = 10
RANDOM_TRIES = 300
"""A space that gives no new point in all these tries is taken to be used up."""

STATES = {
    "done": TrialState.COMPLETE,
    "running": TrialState.RUNNING,
    # The sampler learns to avoid what was pruned, but would pass over what had failed.
    **dict.fromkeys(("stopped", "ineligible", "failed"), TrialState.PRUNED),
}


def proposals(
    search: Search, history: Sequence[Observation], batch: int, merit: Merit
) -> Iterator[Point]:
    """New points, for as long as there are any. They depend on the arguments alone."""
    settings = search.settings
    known = [observation.point for observation in history]
    seed = int(content_hash([settings.sampler_seed, batch])[:8], 16)
    sampler: BaseSampler = RandomSampler(seed)
    if settings.sampler == "tpe":
        sampler = TPESampler(seed=seed, n_startup_trials=min(settings.batch, MOST_RANDOM_STARTS))
    study = _study(search, history, merit)
    if settings.sampler == "tpe" and not history:
        for values in spread(search.space, settings.batch, Random(seed)):
            study.enqueue_trial(values)
    samplers = [*repeat(sampler, TRIES), *repeat(RandomSampler(seed ^ 1), RANDOM_TRIES)]
    while (point := _new_point(search, study, samplers, known)) is not None:
        known.append(point)
        yield point


def _new_point(
    search: Search, study: optuna.Study, samplers: Sequence[BaseSampler], known: Sequence[Point]
) -> Point | None:
    """The first point that is not known yet, asking each sampler once."""
    for sampler in samplers:
        study.sampler = sampler
        with _quietly():
            trial = study.ask()
            point = _suggested(search, trial)
            if point not in known:
                # It stays running, so that the rest of the batch keeps away from it.
                return point
            study.tell(trial, state=TrialState.FAIL)
    return None


def write_history(
    search: Search, history: Sequence[Observation], merit: Merit, name: str, path: Path
) -> None:
    """Write the history as an SQLite file that optuna-dashboard opens."""
    storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
    try:
        study = _study(search, history, merit, name, storage)
        with _quietly():
            study.set_metric_names([f"valid_{target}" for target in search.settings.targets])
    finally:
        storage.remove_session()
        storage.engine.dispose()


def _study(
    search: Search,
    history: Sequence[Observation],
    merit: Merit,
    name: str = "search",
    storage: optuna.storages.BaseStorage | None = None,
) -> optuna.Study:
    directions = [
        StudyDirection.MAXIMIZE if merit(t, 1) > 0 else StudyDirection.MINIMIZE
        for t in search.settings.targets
    ]
    with _quietly():
        study = optuna.create_study(storage=storage, study_name=name, directions=directions)
        study.add_trials(_frozen(search, observation) for observation in history)
    return study


def _frozen(search: Search, seen: Observation) -> FrozenTrial:
    dimensions = {"loss": _losses(search), **search.space[seen.point["loss"]]}
    values = [value for value in seen.values if value is not None]
    # Optuna has no intermediate values for several targets.
    is_ranked = seen.outcome == "stopped" and len(values) == len(seen.values) == 1
    return optuna.trial.create_trial(
        state=STATES[seen.outcome],
        values=values if seen.outcome == "done" else None,
        intermediate_values={seen.epochs: values[0]} if is_ranked else {},
        params={dimensions[key].name: value for key, value in seen.point.items()},
        distributions={each.name: _distribution(each) for each in dimensions.values()},
        user_attrs={
            key: getattr(seen, key)
            for key in ("origin", "outcome", "epochs", "trial_ids", "silent")
        },
    )


def _suggested(search: Search, trial: optuna.Trial) -> Point:
    def value(dimension: Dimension) -> object:
        name, scale, values = dimension
        if scale == "choices":
            return trial.suggest_categorical(name, values)
        low, high = values
        if isinstance(low, int):
            return trial.suggest_int(name, low, high, log=scale == "log")
        found = trial.suggest_float(name, low, high, log=scale == "log")
        # A narrow range far from zero needs more digits to have more than a few values.
        digits = SIGNIFICANT_DIGITS + max(0, int(math.log10(max(high, -low) / (high - low))))
        return min(max(float(f"{found:.{digits}g}"), low), high)

    loss = str(value(_losses(search)))
    return {"loss": loss, **{key: value(each) for key, each in search.space[loss].items()}}


def _losses(search: Search) -> Dimension:
    return Dimension("loss", "choices", list(search.space))


def _distribution(dimension: Dimension) -> BaseDistribution:
    _, scale, values = dimension
    if scale == "choices":
        return CategoricalDistribution(values)
    low, high = values
    if isinstance(low, int):
        return IntDistribution(low, high, log=scale == "log")
    return FloatDistribution(low, high, log=scale == "log")


@contextmanager
def _quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(before)


def spread(space: Space, count: int, random: Random) -> list[dict[str, Any]]:
    """A search's first points. A handful of random draws could leave out a loss, or half a range.

    By the dimensions' names. The losses take turns, and each one's are a Latin hypercube.
    """
    order = random.sample(list(space), len(space))
    points = [{"loss": order[index % len(order)]} for index in range(count)]
    for loss in order:
        own = [point for point in points if point["loss"] == loss]
        for dimension in space[loss].values():
            for point, stratum in zip(own, random.sample(range(len(own)), len(own)), strict=True):
                point[dimension.name] = _quantile(dimension, (stratum + random.random()) / len(own))
    return points


def _quantile(dimension: Dimension, share: float) -> Any:
    _, scale, values = dimension
    if scale == "choices":
        return values[int(share * len(values))]
    low, high = values
    end = high + 1 if isinstance(low, int) else high
    value = low * (end / low) ** share if scale == "log" else low + (end - low) * share
    return min(type(low)(value), high)
