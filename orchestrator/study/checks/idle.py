"""No setting is ignored silently: a value that no trial would feel gets a warning."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from orchestrator.runs.manifest import Manifest
from orchestrator.study.checks.effects import KeyUse, why_idle
from orchestrator.study.declaration import Grid, Study
from orchestrator.study.schema import DEFAULTS, is_option
from orchestrator.study.trials import TrialMaker


class _GivenKey(NamedTuple):
    """A key as one place of the study gives it: a setting, a grid's axis or a dimension."""

    place: str
    key: str
    values: list[Any]
    grids: list[Grid]
    """The grids whose trials take their value from here."""
    is_packaged: bool = False


def idle_warnings(study: Study, manifest: Manifest, maker: TrialMaker) -> Iterator[str]:
    has_rivals = _has_rivals(manifest)

    def cause_of(given: _GivenKey, value: Any) -> str | None:
        """Why the value has no effect, or None if it has one in any configuration."""
        if not given.grids:
            return "every trial takes its value from elsewhere, or has none"
        grids = [grid.with_axis(given.key, [value]) for grid in given.grids]
        is_varied = len(given.values) > 1
        causes = []
        for _, values in study.configurations(grids):
            use = KeyUse(given.key, values, is_varied, has_rivals, study, maker)
            cause = why_idle(use, is_packaged=given.is_packaged)
            if cause is None:
                return None
            causes.append(cause)
        return "; ".join(dict.fromkeys(causes))

    for given in _given_keys(study):
        changed = [value for value in given.values if not _is_default(given.key, value)]
        idle = {}
        for value in changed:
            if cause := cause_of(given, value):
                idle[value] = cause
        if idle:
            which = "" if len(idle) == len(changed) else f" at {', '.join(map(str, idle))}"
            causes = "; ".join(dict.fromkeys(idle.values()))
            yield f"{given.place}: {given.key} has no effect{which}: {causes}."


def coarse_ranges(study: Study) -> Iterator[str]:
    """Warns of an option that is searched over [0, 1], say: such a range has only whole numbers."""
    for searched, dimension in study.dimensions.items():
        if is_option(searched.key) and dimension.scale != "choices":
            low, high = dimension.values
            if isinstance(low, int) and high - low == 1:
                yield f"{dimension.name} can only be {low} or {high}. For fractions, write {low}.0."


def _is_default(key: str, value: Any) -> bool:
    """A default is never warned of, since writing it is how an inherited value is undone."""
    return bool(value == DEFAULTS.get(key) or (key, value) == ("rules", "all"))


def _given_keys(study: Study) -> Iterator[_GivenKey]:
    searched = _longest_proposals(study)
    for key, origin in study.origins.items():
        grids = [grid for grid in (*study.grids, *searched.values()) if key not in grid.axes]
        is_overridden_on_purpose = origin.is_replaced or (origin.is_packaged and not grids)
        if not is_overridden_on_purpose:
            yield _GivenKey(origin.place, key, [study.settings[key]], grids, origin.is_packaged)
    for grid in study.grids:
        for key, values in grid.axes.items():
            yield _GivenKey(grid.place, key, values, [grid])
    space = study.space
    for (_, key), dimension in study.dimensions.items():
        if key != "loss":
            grids = [searched[loss] for loss in space if dimension in space[loss].values()]
            yield _GivenKey(f"{study.path}, search.space", key, dimension.values, grids)


def _longest_proposals(study: Study) -> dict[str, Grid]:
    """The search's grids by loss, with the most epochs: some keys matter only in a long trial."""
    grids = {}
    for grid in study.template_grids:
        (loss,) = grid.losses
        epochs = study.space[loss].get("train.epochs")
        grids[loss] = grid.with_axis("train.epochs", [max(epochs.values)]) if epochs else grid
    return grids


def _has_rivals(manifest: Manifest) -> bool:
    """Whether any row or batch has two configurations for halving to choose between."""
    if manifest.search and manifest.search.settings.batch > 1:
        return True
    # BASE is halved only when there is nothing else.
    has_others = any(entry.trial.loss != "base" for entry in manifest.entries)
    row_axes = manifest.row_axes
    rows = defaultdict(list)
    for entry in manifest.entries:
        rows[tuple(entry.axes[axis] for axis in row_axes)].append(entry)
    for entries in rows.values():
        is_halved = not has_others or any(entry.trial.loss != "base" for entry in entries)
        if is_halved and len({entry.configuration for entry in entries}) > 1:
            return True
    return False
