"""Laying one file's, profile's or --set's values over a study, each checked against its key."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.corpora.rules import packaged_rule_tables
from orchestrator.corpora.settings import SIMULATED
from orchestrator.runs.search_settings import Dimension
from orchestrator.study.declaration import Grid, Layer, Origin, Study
from orchestrator.study.dimensions import SEARCHABLE, SPACE, DimensionKey, read_dimension
from orchestrator.study.schema import (
    AUTO,
    AUTOMATIC,
    AXIS_KEYS,
    GRID_ONLY,
    OPTIONS,
    PATH_KEYS,
    SETTING_KEYS,
    checked,
    is_option,
)
from orchestrator.study.syntax import flatten
from trainable.errors import InputError, unknown
from trainable.files import refuse_url
from trainable.rules import FACTS

CONFUSED_SECTIONS = ({"model", "train"}, {"eval", "decode"})
"""A key in the wrong one of these is the same setting. eval.batch_size is not train.batch_size."""


def apply_layer(study: Study, layer: Layer) -> dict[str, Any]:
    """Changes the study. Returns the layer's values as they were understood."""
    applied: dict[str, Any] = {}
    earlier_axes = set(study.axes)
    for key, value in layer.values.items():
        if key == "grid":
            study.grids = _grids(value, layer)
            applied[key] = study.grids
        elif key.startswith("grid."):
            axis = key.removeprefix("grid.")
            applied[key] = _axis(axis, value, layer)
            study.grids = _with_axis(study.grids, axis, applied[key], layer.place)
        elif key.startswith(SPACE):
            searched, dimension = _dimension(key, value, layer)
            study.dimensions[searched] = dimension
            applied[key] = dimension
        else:
            applied[key] = _setting(key, value, layer)
            study.settings[key] = applied[key]
            study.origins[key] = Origin(layer.place, layer.is_packaged)

    for key in set(study.axes) - earlier_axes:
        if key in study.origins and key not in applied:
            study.origins[key] = study.origins[key]._replace(is_replaced=True)
    return applied


def check_profile(profile: Layer) -> None:
    """Raises InputError for a wrong key or value. Its grids are checked once it is applied."""
    for key, value in profile.values.items():
        if key.startswith(SPACE):
            _dimension(key, value, profile)
        elif key.partition(".")[0] != "grid":
            _setting(key, value, profile)


def _dimension(key: str, value: object, layer: Layer) -> tuple[DimensionKey, Dimension]:
    return read_dimension(key.removeprefix(SPACE), value, layer.place, partial(_value, layer=layer))


def _setting(key: str, value: object, layer: Layer) -> Any:
    if key in GRID_ONLY:
        raise InputError(
            f"{layer.place}: {key} is an axis. Give it in a [[grid]] or as grid.{key}."
        )
    if key not in SETTING_KEYS and not is_option(key):
        raise InputError(f"{layer.place}: {_unknown_key(key)}")
    return _value(key, value, layer)


def _value(key: str, value: object, layer: Layer) -> Any:
    """The value in its key's type. A path that exists is made absolute."""
    value = checked(key, value, layer.place)
    if key not in PATH_KEYS or _is_built_in(key, value):
        return value
    refuse_url(value)
    for path in (layer.folder / os.path.expanduser(value), Path(value)):
        if path.exists():
            return str(path.resolve())
    return value


def _is_built_in(key: str, name: str) -> bool:
    """Whether the value of a key that takes paths is one of d2tctl's own names."""
    if key in AUTOMATIC and name == AUTO:
        return True
    if key == "data.source":
        return name == SIMULATED
    return name == FACTS or name in packaged_rule_tables()


def _grids(tables: object, layer: Layer) -> list[Grid]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{layer.place}: start each grid with the line [[grid]].")
    grids = []
    for number, table in enumerate(tables, start=1):
        within = layer._replace(place=f"{layer.place}, grid {number}")
        axes = {key: _axis(key, values, within) for key, values in flatten(table).items()}
        grids.append(Grid(within.place, axes))
    return grids


def _axis(key: str, written: object, layer: Layer) -> list[Any]:
    """The axis's values, checked and each listed once."""
    if key not in AXIS_KEYS and not is_option(key):
        raise InputError(f"{layer.place}: {unknown('axis', key, AXIS_KEYS)}")
    listed = written if isinstance(written, list) else [written]
    if not listed:
        raise InputError(f"{layer.place}: the axis {key} is empty. Give it a value, or remove it.")
    distinct = {}
    for each in listed:
        value = _value(key, each, layer)
        distinct[isinstance(value, bool), value] = value  # To Python, true equals 1.
    return list(distinct.values())


def _with_axis(grids: list[Grid], key: str, values: list[Any], place: str) -> list[Grid]:
    """The grids with this axis replaced where they have it. If none has, it is added to all."""
    if key == "loss":
        return _with_only_losses(grids, values, place)
    is_new = not any(key in grid.axes for grid in grids)
    return [grid.with_axis(key, values) if is_new or key in grid.axes else grid for grid in grids]


def _with_only_losses(grids: list[Grid], losses: list[str], place: str) -> list[Grid]:
    """Losses are taken out of grids and never added, since each has strengths of its own."""
    narrowed = []
    for grid in grids:
        kept = [loss for loss in grid.losses if loss in losses]
        if kept:
            narrowed.append(grid.with_axis("loss", kept))
    for loss in losses:
        if not any(loss in grid.losses for grid in narrowed):
            raise InputError(f'{place}: no grid has the loss "{loss}". Add it to the study file.')
    return narrowed


def _unknown_key(key: str) -> str:
    """The message for a key that does not exist, with what was probably meant."""
    if advice := _advice_on_misplaced(key):
        return f'unknown key "{key}". {advice}'
    section = key.partition(".")[0]
    in_section = [known for known in SETTING_KEYS if known.startswith(f"{section}.")]
    if section == "model":
        return f"{unknown('key', key, in_section)} Your own model's go under {OPTIONS}NAME."
    if in_section:
        return unknown("key", key, in_section)
    sections = dict.fromkeys(known.partition(".")[0] for known in SETTING_KEYS)
    return unknown("key", section, [*sections, "grid", "profiles", "description", "extends"])


def _advice_on_misplaced(key: str) -> str | None:
    """Where a setting belongs, if the key is a real one in the wrong place."""
    section = key.partition(".")[0]
    name = key.rpartition(".")[2]
    if key in ("model.options", "model.option") or key.startswith("model.option."):
        return f"Give each option a key, as in {OPTIONS}layers = 2."
    if key == "search.seed":
        return 'Did you mean "search.seeds" or "search.sampler_seed"?'
    if section == "search" and any(f".{axis}." in f"{key}." for axis in SEARCHABLE):
        return "What is searched goes under [search.space]."
    if name in GRID_ONLY:
        return f"{name} is an axis: give it in a [[grid]] or as grid.{name}."
    for known in SETTING_KEYS:
        known_section, _, known_name = known.partition(".")
        is_confused = {section, known_section} in CONFUSED_SECTIONS
        if key == known_name or (is_confused and key == f"{section}.{known_name}"):
            return f'Did you mean "{known}"?'
    return None
