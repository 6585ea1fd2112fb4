"""Reading a study's [search.space], and turning its points into trials and back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

from orchestrator.runs.manifest import NOT_FOR_BASE, Entry, Search
from orchestrator.runs.search_settings import Dimension, Space
from orchestrator.study.schema import AUTO, AUTOMATIC, AXIS_KEYS, OPTIONS, is_option
from trainable.errors import InputError, unknown
from trainable.settings import BUILT_IN, EvalSettings, ModelSettings, TrainSettings

PREFIX = "search.space."
SEARCHABLE = tuple(key for key in AXIS_KEYS if key != "seed")
PLAIN_KEYS = (
    {
        "strength",
        "train.epochs",
        *(f"model.{field.name}" for field in fields(ModelSettings)),
        *(f"train.{field.name}" for field in fields(TrainSettings)),
        *(f"eval.{field.name}" for field in fields(EvalSettings)),
    }
    - {
        f"model.{name}"
        for name in ("kind", "delexicalise", "attention", "copy", "checklist", "options")
    }
    - {"train.shared_epochs"}
)
"""These go into a trial as they are. The others need files or checks, so a manifest has a template
for each combination of them."""
_OPTION = re.compile(re.escape(OPTIONS) + "[^.]*$")

Point = dict[str, Any]
"""A value for the loss and for each of that loss's dimensions."""


def is_plain(key: str) -> bool:
    return key in PLAIN_KEYS or is_option(key)


def read_dimension(
    path: str, written: object, place: str, check: Callable[[str, object], Any]
) -> tuple[str | None, str, Dimension]:
    """path: [LOSS.]KEY[.log|.linear]. Returns the loss that it is for, if any, and the key."""
    name, _, scale = path.rpartition(".")
    if scale not in ("log", "linear"):
        name = path
        scale = "choices"
    known = (*SEARCHABLE, *_OPTION.findall(name))
    key = max((each for each in known if f".{name}".endswith(f".{each}")), key=len, default=None)
    if key is None:
        advice = "A range is written KEY.log = [LOW, HIGH] or KEY.linear = [LOW, HIGH]."
        if name.endswith("seed"):
            advice = "Each proposal is trained with all of search.seeds."
        raise InputError(f"{place}, search.space: {unknown('setting', name, SEARCHABLE)} {advice}")
    loss = check("loss", name.removesuffix(f".{key}")) if name != key else None
    place = f"{place}, {PREFIX}{path}"
    if loss and (key == "loss" or (loss == "base" and key in NOT_FOR_BASE)):
        raise InputError(f"{place}: {loss} has no {key} to search. Remove it.")
    listed = written if isinstance(written, list) else [written]
    values = [check(key, value) for value in listed]
    if key in AUTOMATIC and AUTO in values:
        raise InputError(
            f'{place}: "{AUTO}" cannot be searched. Give the value that it stands for.'
        )
    name = f"{loss}.{key}" if loss else key
    if scale == "choices":
        if not values:
            raise InputError(f"{place}: no choices. Give it a value, or remove it.")
        return loss, key, Dimension(name, "choices", list(dict.fromkeys(values)))
    if not is_plain(key) or any(type(value) not in (int, float) for value in values):
        raise InputError(f"{place}: {key} can have no range. List its choices: {key} = [...].")
    if len(values) != 2 or values[0] >= values[1] or (scale == "log" and values[0] <= 0):
        above = "0 < " if scale == "log" else ""
        raise InputError(f"{place}: give [LOW, HIGH], with {above}LOW < HIGH.")
    if any(isinstance(value, float) for value in values):
        values = list(map(float, values))
    return loss, key, Dimension(name, "log" if scale == "log" else "linear", values)


def by_loss(declared: dict[tuple[str | None, str], Dimension], place: str) -> Space:
    """Each loss's dimensions: those for every loss, with its own laid over them."""
    losses = declared[None, "loss"].values if (None, "loss") in declared else ["base"]
    if stray := [loss for loss, _ in declared if loss not in (None, *losses)]:
        raise InputError(f'{place}: "{stray[0]}" has ranges, but search.space.loss lacks it.')
    space: Space = {}
    for loss in losses:
        own = {
            key: dimension
            for wanted in (None, loss)
            for (owner, key), dimension in declared.items()
            if owner == wanted and key != "loss" and not (loss == "base" and key in NOT_FOR_BASE)
        }
        if loss != "base" and "strength" not in own:
            raise InputError(
                f"{place}: {loss} needs a strength. Add one to [search.space], such as "
                "strength.log = [0.01, 100]."
            )
        space[loss] = own
    if not any(space.values()) and len(space) == 1:
        raise InputError(f"{place}: nothing to search. Add a loss or a setting to [search.space].")
    return space


def entries_at(search: Search, point: Point, batch: int) -> list[Entry]:
    """One for each of the search's seeds."""
    fixed = {key: value for key, value in point.items() if not is_plain(key)}
    entry = next(each for each in search.templates if fixed.items() <= each.axes.items())
    for key in filter(is_plain, point):
        entry = _with_value(entry, key, point[key])
    trials = [replace(entry.trial, seed=seed) for seed in search.settings.seeds]
    return [
        replace(entry, id=t.id, axes=entry.axes | point | {"seed": t.seed}, trial=t, batch=batch)
        for t in trials
    ]


def point_of(search: Search, entry: Entry) -> Point | None:
    """Where in the space a trial of any study lies, if it does."""
    for point in _possible_points(search, entry):
        twin = entries_at(search, point, 0)[0].trial
        if replace(twin, seed=entry.trial.seed) == entry.trial:
            return point
    return None


def _possible_points(search: Search, entry: Entry) -> Iterator[Point]:
    loss = entry.trial.loss
    dimensions = search.space.get(loss, {})
    for template in (each for each in search.templates if each.trial.loss == loss):
        point = {
            key: _value(entry, key) if is_plain(key) else template.axes[key] for key in dimensions
        }
        if all(dimensions[key].holds(value) for key, value in point.items()):
            yield {"loss": loss, **point}


def _value(entry: Entry, key: str) -> Any:
    if key == "train.epochs":
        return entry.full_epochs
    if is_option(key):
        return entry.trial.model.options.get(key.removeprefix(OPTIONS), entry.axes.get(key))
    section, _, name = key.rpartition(".")
    return getattr(getattr(entry.trial, section) if section else entry.trial, name)


def _with_value(entry: Entry, key: str, value: Any) -> Entry:
    if key == "train.epochs":
        return replace(entry, epochs=value)
    if is_option(key):
        if entry.trial.model.kind == BUILT_IN:
            return entry
        options = entry.trial.model.options | {key.removeprefix(OPTIONS): value}
        key = "model.options"
        value = options
    section, _, name = key.rpartition(".")
    if section:
        name, value = section, replace(getattr(entry.trial, section), **{name: value})
    return replace(entry, trial=replace(entry.trial, **{name: value}))
