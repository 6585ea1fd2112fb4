"""Reading a study: its parents, its file, a profile and --set, each laid over the last."""

import os
import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.corpora.rules import PACKAGED_STUDIES, packaged_rule_tables
from orchestrator.corpora.settings import SIMULATED
from orchestrator.runs.search_settings import Dimension
from orchestrator.study import space
from orchestrator.study.declaration import Grid, Layer, Origin, Study, check_whole
from orchestrator.study.schema import (
    AUTO,
    AXIS_KEYS,
    GRID_ONLY,
    OPTIONS,
    SETTING_KEYS,
    checked,
    is_option,
)
from trainable.errors import InputError, unknown
from trainable.files import content_hash, read_toml, refuse_url
from trainable.rules import FACTS

LOCAL = Path("studies")
PATH_KEYS = ("data.source", "train.rule_table", "eval.rule_table", "model.pretrained")
MAX_DEPTH = 20
"""Of tables and lists within each other. No study needs half as many."""
MAX_PARENTS = 100
CONFUSED_SECTIONS = ({"model", "train"}, {"eval", "decode"})
"""Between others a name changes its meaning, as from eval.batch_size to train.batch_size."""


def load_study(
    study: str | Path,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
) -> Study:
    """overrides: as --set takes them, such as "train.epochs=3"."""
    path = find_study(str(study))
    loaded = Study(path, run_name=path.stem)
    _read_file(loaded, path, children=())
    if profile is not None:
        if profile not in loaded.profiles:
            raise InputError(f"{path}: {unknown('profile', profile, loaded.profiles)}")
        _apply(loaded, loaded.profiles[profile])
        loaded.run_name += f"-{profile}"

    layers = [_parse_override(text) for text in overrides]
    if data is not None:
        refuse_url(data)
        source = SIMULATED if data == SIMULATED else os.path.normpath(os.path.expanduser(data))
        layers.append(Layer("--data", Path(), {"data.source": source}))
    changes: dict[str, Any] = {}
    for layer in layers:
        if key := min((layer.values.keys() - GRID_ONLY) & set(loaded.axes), default=None):
            where = "grid." if any(key in grid.axes for grid in loaded.grids) else space.PREFIX
            raise InputError(f"{layer.place}: {key} is an axis here. Use --set {where}{key}=[...].")
        changes |= _apply(loaded, layer)
    if changes:
        loaded.run_name += f"-{content_hash(changes)[:6]}"
    check_whole(loaded)
    return loaded


def _read_file(study: Study, path: Path, children: tuple[Path, ...]) -> None:
    if path.resolve() in children:
        raise InputError(f"{path}: it extends itself through other studies. Remove one `extends`.")
    if len(children) > MAX_PARENTS:
        raise InputError(f"{children[0]}: it extends over {MAX_PARENTS} studies. Merge some.")
    document = read_toml(path)
    _check_depth(document, str(path))
    study.folders.append(path.parent)
    parent = document.pop("extends", None)
    description = document.pop("description", "")
    if parent is not None:
        _read_file(study, find_study(str(parent), path), (*children, path.resolve()))
    study.description = str(description)

    profiles = document.pop("profiles", {})
    if not isinstance(profiles, dict) or not all(isinstance(p, dict) for p in profiles.values()):
        raise InputError(f"{path}: start each profile with a line like [profiles.quick].")
    for name, values in profiles.items():
        layer = Layer(f"{path}, profile {name}", path.parent, _flatten(values))
        # Checked now, so that a mistake does not wait for the day the profile is used.
        for key, value in layer.values.items():
            if key.startswith(space.PREFIX):
                _dimension(key, value, layer)
            elif key.partition(".")[0] != "grid":
                _setting(key, value, layer)
        study.profiles[name] = layer

    if isinstance(document.get("grid"), dict) and not study.grids:
        document["grid"] = [document["grid"]]
    is_packaged = path.parent.resolve() == PACKAGED_STUDIES.resolve()
    _apply(study, Layer(str(path), path.parent, _flatten(document), is_packaged))


def _check_depth(value: object, place: str, depth: int = 0) -> None:
    """TOML's dotted keys nest without limit, which no recursion after this could follow."""
    if depth > MAX_DEPTH:
        raise _too_deep(place)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            _check_depth(inner, place, depth + 1)


def _too_deep(place: str) -> InputError:
    return InputError(
        f"{place}: a value is nested too deeply or has too many digits. Correct or remove it."
    )


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _parse_override(text: str) -> Layer:
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: no value. Write KEY=VALUE, such as train.epochs=3.")
    try:
        value = _parse_value(written)
    except (RecursionError, ValueError) as error:
        raise _too_deep(f"--set {key}") from error
    _check_depth(value, f"--set {key}")
    return Layer(f"--set {text}", Path(), {key.replace('"', ""): value})


def _parse_value(written: str) -> Any:
    if written.startswith("[") and written.endswith("]"):
        # A shell strips the quotes from ["base"] unless the whole argument is quoted too.
        items = [item.strip() for item in written[1:-1].split(",") if item.strip()]
        return _toml_or(written, [_toml_or(item, item) for item in items])
    return _toml_or(written, written)


def _toml_or(text: str, otherwise: object) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return otherwise


def _apply(study: Study, layer: Layer) -> dict[str, Any]:
    """Lay the values over the study. Returns them as they were understood."""
    applied: dict[str, Any] = {}
    earlier_axes = set(study.axes)
    for key, value in layer.values.items():
        if key == "grid":
            applied[key] = study.grids = _grids(value, layer)
        elif key.startswith("grid."):
            axis = key.removeprefix("grid.")
            applied[key] = _axis(axis, value, layer)
            study.grids = _with_axis(study.grids, axis, applied[key], layer.place)
        elif key.startswith(space.PREFIX):
            loss, axis, dimension = _dimension(key, value, layer)
            applied[key] = study.dimensions[loss, axis] = dimension
        else:
            applied[key] = study.settings[key] = _setting(key, value, layer)
            study.origins[key] = Origin(layer.place, layer.is_packaged)
    for key in (study.origins.keys() - applied.keys()) & (set(study.axes) - earlier_axes):
        study.origins[key] = study.origins[key]._replace(is_replaced=True)
    return applied


def _dimension(key: str, value: object, layer: Layer) -> tuple[str | None, str, Dimension]:
    path = key.removeprefix(space.PREFIX)
    return space.read_dimension(path, value, layer.place, partial(_value, layer=layer))


def _setting(key: str, value: object, layer: Layer) -> Any:
    if key in GRID_ONLY:
        raise InputError(
            f"{layer.place}: {key} is an axis. Give it in a [[grid]] or as grid.{key}."
        )
    if key not in SETTING_KEYS and not is_option(key):
        raise InputError(f"{layer.place}: {_unknown_key(key)}")
    return _value(key, value, layer)


def _unknown_key(key: str) -> str:
    """Point to the same name in a kindred section, or else to the nearest in this one."""
    first = key.partition(".")[0]
    last = key.rpartition(".")[2]
    if key in ("model.options", "model.option") or key.startswith("model.option."):
        return f'unknown key "{key}". Give each option a key, as in {OPTIONS}layers = 2.'
    if key == "search.seed":
        return 'unknown key "search.seed". Did you mean "search.seeds" or "search.sampler_seed"?'
    if first == "search" and any(f".{axis}." in f"{key}." for axis in space.SEARCHABLE):
        return f'unknown key "{key}". What is searched goes under [search.space].'
    if last in GRID_ONLY:
        return f'unknown key "{key}". {last} is an axis: give it in a [[grid]] or as grid.{last}.'
    for known in SETTING_KEYS:
        section, _, name = known.partition(".")
        if key == name or (key == f"{first}.{name}" and {first, section} in CONFUSED_SECTIONS):
            return f'unknown key "{key}". Did you mean "{known}"?'
    if related := [known for known in SETTING_KEYS if known.startswith(f"{first}.")]:
        own = f" Your own model's go under {OPTIONS}NAME." if first == "model" else ""
        return unknown("key", key, related) + own
    sections = dict.fromkeys(known.partition(".")[0] for known in SETTING_KEYS)
    return unknown("key", first, [*sections, "grid", "profiles", "description", "extends"])


def _value(key: str, value: object, layer: Layer) -> Any:
    value = checked(key, value, layer.place)
    built_in = [SIMULATED] if key == "data.source" else [*packaged_rule_tables(), FACTS]
    if key not in PATH_KEYS or value in built_in or (key, value) == ("train.rule_table", AUTO):
        return value
    refuse_url(value)
    for path in (layer.folder / os.path.expanduser(value), Path(value)):
        if path.exists():
            return str(path.resolve())
    return value


def _grids(tables: object, layer: Layer) -> list[Grid]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{layer.place}: start each grid with the line [[grid]].")
    grids = []
    for number, table in enumerate(tables, start=1):
        within = layer._replace(place=f"{layer.place}, grid {number}")
        axes = {key: _axis(key, values, within) for key, values in _flatten(table).items()}
        grids.append(Grid(within.place, axes))
    return grids


def _axis(key: str, values: object, layer: Layer) -> list[Any]:
    if key not in AXIS_KEYS and not is_option(key):
        raise InputError(f"{layer.place}: {unknown('axis', key, AXIS_KEYS)}")
    if values == []:
        raise InputError(f"{layer.place}: the axis {key} is empty. Give it a value, or remove it.")
    listed = values if isinstance(values, list) else [values]
    checked_values = (_value(key, value, layer) for value in listed)
    # To Python, true is 1.
    return list({(isinstance(each, bool), each): each for each in checked_values}.values())


def _with_axis(grids: list[Grid], key: str, values: list[Any], place: str) -> list[Grid]:
    """Replace an axis where grids have it, or else add it to all. Losses are only narrowed."""
    if key != "loss":
        is_new = not any(key in grid.axes for grid in grids)
        return [
            grid._replace(axes=grid.axes | {key: values}) if is_new or key in grid.axes else grid
            for grid in grids
        ]
    narrowed = []
    for grid in grids:
        if losses := [loss for loss in grid.axes.get("loss", ["base"]) if loss in values]:
            narrowed.append(grid._replace(axes=grid.axes | {"loss": losses}))
    for loss in values:
        if not any(loss in grid.axes["loss"] for grid in narrowed):
            raise InputError(f'{place}: no grid has the loss "{loss}". Add it to the study file.')
    return narrowed


def study_files() -> dict[str, Path]:
    """The studies that a name can mean. One in ./studies hides a packaged one."""
    return {
        path.stem: path
        for folder in (PACKAGED_STUDIES, LOCAL)
        for path in sorted(folder.glob("*.toml"))
    }


def find_study(study: str, extended_by: Path | None = None) -> Path:
    """A path, else ./studies/NAME.toml, else a packaged study. A parent may lie by its child."""
    refuse_url(study)
    folder = extended_by.parent if extended_by else Path()
    beside = [folder / f"{study}.toml"] if extended_by else []
    for path in (
        folder / study,
        *beside,
        LOCAL / f"{study}.toml",
        PACKAGED_STUDIES / f"{study}.toml",
    ):
        # A local main_table.toml can extend the packaged one.
        if path.is_file() and not (extended_by and path.samefile(extended_by)):
            return path
    place = f"{extended_by}, extends: " if extended_by else ""
    raise InputError(f"{place}{unknown('study', study, study_files())} Or give a file's path.")


def studies_at_hand() -> list[tuple[str, str, str]]:
    """Each study's name, profiles and description. A broken one has its fault as description."""
    found = []
    for name, path in study_files().items():
        try:
            study = load_study(path)
            found.append((name, ", ".join(study.profiles), study.description))
        except InputError as error:
            found.append((name, "", str(error)))
    return found
