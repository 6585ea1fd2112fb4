"""Reading a study: its parents, its file, a profile and --set, each laid over the last."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.corpora.rules import PACKAGED_STUDIES
from orchestrator.corpora.settings import SIMULATED
from orchestrator.study.checks.consistency import check_consistency
from orchestrator.study.declaration import Layer, Study
from orchestrator.study.dimensions import SPACE
from orchestrator.study.layers import apply_layer, check_profile
from orchestrator.study.schema import GRID_ONLY
from orchestrator.study.syntax import check_depth, flatten, parse_override
from trainable.errors import InputError, unknown
from trainable.files import content_hash, read_toml, refuse_url

LOCAL_STUDIES = Path("studies")
MAX_PARENTS = 100


def load_study(
    study: str | Path,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
) -> Study:
    """Reads and checks a study. overrides: as --set takes them, such as "train.epochs=3"."""
    path = find_study(str(study))
    loaded = Study(path, run_name=path.stem)
    _read_file(loaded, path, children=())
    if profile is not None:
        if profile not in loaded.profiles:
            raise InputError(f"{path}: {unknown('profile', profile, loaded.profiles)}")
        apply_layer(loaded, loaded.profiles[profile])
        loaded.run_name += f"-{profile}"

    changes: dict[str, Any] = {}
    for layer in _command_line_layers(overrides, data):
        _refuse_setting_an_axis(loaded, layer)
        changes |= apply_layer(loaded, layer)
    if changes:
        loaded.run_name += f"-{content_hash(changes)[:6]}"
    check_consistency(loaded)
    return loaded


def find_study(study: str, extended_by: Path | None = None) -> Path:
    """The study's file: that path, or else NAME.toml in ./studies or among the packaged ones.

    extended_by: the file that names it in `extends`, whose folder is then tried first.
    """
    refuse_url(study)
    if extended_by:
        candidates = [extended_by.parent / study, extended_by.parent / f"{study}.toml"]
    else:
        candidates = [Path(study)]
    candidates += [LOCAL_STUDIES / f"{study}.toml", PACKAGED_STUDIES / f"{study}.toml"]
    for path in filter(Path.is_file, candidates):
        # A local main_table.toml can extend the packaged one.
        if not (extended_by and path.samefile(extended_by)):
            return path
    place = f"{extended_by}, extends: " if extended_by else ""
    raise InputError(f"{place}{unknown('study', study, study_files())} Or give a file's path.")


def study_files() -> dict[str, Path]:
    """The studies that can be named without a path. One in ./studies hides a packaged one."""
    files = {}
    for folder in (PACKAGED_STUDIES, LOCAL_STUDIES):
        for path in sorted(folder.glob("*.toml")):
            files[path.stem] = path
    return files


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


def _read_file(study: Study, path: Path, children: tuple[Path, ...]) -> None:
    """Lays the file over the study, after its parents. children: the files that extend it."""
    if path.resolve() in children:
        raise InputError(f"{path}: it extends itself through other studies. Remove one `extends`.")
    if len(children) > MAX_PARENTS:
        raise InputError(f"{children[0]}: it extends over {MAX_PARENTS} studies. Merge some.")
    document = read_toml(path)
    check_depth(document, str(path))
    study.folders.append(path.parent)
    if "extends" in document:
        parent = find_study(str(document.pop("extends")), extended_by=path)
        _read_file(study, parent, (*children, path.resolve()))
    study.description = str(document.pop("description", ""))
    study.profiles |= _read_profiles(document.pop("profiles", {}), path)

    # [grid] changes the axes of inherited grids. With none to change, it is meant as [[grid]].
    if isinstance(document.get("grid"), dict) and not study.grids:
        document["grid"] = [document["grid"]]
    is_packaged = path.parent.resolve() == PACKAGED_STUDIES.resolve()
    apply_layer(study, Layer(str(path), path.parent, flatten(document), is_packaged))


def _read_profiles(tables: object, path: Path) -> dict[str, Layer]:
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise InputError(f"{path}: start each profile with a line like [profiles.quick].")
    profiles = {}
    for name, table in tables.items():
        profiles[name] = Layer(f"{path}, profile {name}", path.parent, flatten(table))
        # Checked now, so that a mistake does not wait for the day the profile is used.
        check_profile(profiles[name])
    return profiles


def _command_line_layers(overrides: Sequence[str], data: str | Path | None) -> list[Layer]:
    layers = []
    for text in overrides:
        key, value = parse_override(text)
        layers.append(Layer(f"--set {text}", Path(), {key: value}))
    if data is not None:
        refuse_url(data)
        source = SIMULATED if data == SIMULATED else os.path.normpath(os.path.expanduser(data))
        layers.append(Layer("--data", Path(), {"data.source": source}))
    return layers


def _refuse_setting_an_axis(study: Study, layer: Layer) -> None:
    """An axis wins over a setting of the same key, so the setting would be ignored."""
    for key in layer.values:
        if key in study.axes and key not in GRID_ONLY:
            prefix = "grid." if any(key in grid.axes for grid in study.grids) else SPACE
            raise InputError(
                f"{layer.place}: {key} is an axis here. Use --set {prefix}{key}=[...]."
            )
