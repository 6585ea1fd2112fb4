"""What a search knows: every configuration of its run that lies in its space, and how it did."""

from typing import Literal, NamedTuple

from orchestrator.runs.manifest import Search
from orchestrator.search.standings import Standings
from orchestrator.selection.grouping import Configuration, first_entry
from orchestrator.study.space import Point, point_of

Outcome = Literal["done", "stopped", "running", "failed", "ineligible"]


class Observation(NamedTuple):
    """All that the sampler is told. It holds no test score."""

    point: Point
    origin: str
    outcome: Outcome
    epochs: int
    values: list[float | None]
    """On validation, for each of the search's targets."""
    trial_ids: list[str]
    silent: bool | None
    """None if there is no finished BASE with a recall to judge by."""


def observations(search: Search, standings: Standings) -> list[Observation]:
    """The search's configurations, in the manifest's order. The standings are the halved run's."""
    found = []
    for configuration in standings.grouping.configurations:
        entry = first_entry(configuration)
        point = point_of(search, entry)
        if point is None:
            continue
        values = [standings.value(configuration, target) for target in search.settings.targets]
        origin = _origin(entry.batch)
        outcome = _outcome(configuration, values, search, standings)
        trial_ids = [trial.entry.id for trial in configuration.values()]
        stored = min(len(trial.commits) for trial in configuration.values())
        epochs = min(entry.epochs, stored) if outcome == "running" else entry.epochs
        silent = standings.is_silent(configuration, search.settings.targets)
        found.append(Observation(point, origin, outcome, epochs, values, trial_ids, silent))
    return found


def _origin(batch: int | None) -> str:
    if batch is None:
        return "grid"
    return f"batch {batch}" if batch else "warm start"


def _outcome(
    configuration: Configuration, values: list[float | None], search: Search, standings: Standings
) -> Outcome:
    entry = first_entry(configuration)
    if not standings.can_judge(configuration, search.settings.targets):
        return "running"
    if any(trial.state == "failed" for trial in configuration.values()):
        return "failed"
    if entry.epochs < entry.full_epochs:
        return "stopped" if entry.stopped else "running"
    return "ineligible" if None in values else "done"
