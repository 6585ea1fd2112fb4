"""A study as it is declared, and the checks that need the whole of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.runs.manifest import Selection
from orchestrator.runs.search_settings import Dimension, Halving, SearchSettings, Space
from orchestrator.study import space
from orchestrator.study.defaults import with_training_defaults
from orchestrator.study.schema import DEFAULTS, GRID_ONLY, checked, is_option, section
from trainable.errors import InputError, unknown
from trainable.metrics.facts.matcher import FACT_METRICS
from trainable.metrics.paper import METRICS
from trainable.metrics.standard import STANDARD
from trainable.settings import Beam, Decoding, Sampling
from trainable.usercode import is_reference

MAX_TRIALS = 100_000
RECORD_METRICS = (*FACT_METRICS, "obedience")


class Grid(NamedTuple):
    place: str
    axes: dict[str, list[Any]]


class Layer(NamedTuple):
    """Settings by dotted key, as one source gives them."""

    place: str
    folder: Path
    """Where its relative paths are looked for first."""
    values: dict[str, Any]
    is_packaged: bool = False
    """Whether it is the top level of a packaged study, which the user did not write or pick."""


class Origin(NamedTuple):
    """Where a setting got its value."""

    place: str
    is_packaged: bool
    is_replaced: bool = False
    """Whether a later layer made it an axis, and so meant to override it."""


@dataclass
class Study:
    path: Path
    run_name: str
    description: str = ""
    settings: dict[str, Any] = field(default_factory=lambda: dict(DEFAULTS))
    grids: list[Grid] = field(default_factory=list)
    profiles: dict[str, Layer] = field(default_factory=dict)
    dimensions: dict[tuple[str | None, str], Dimension] = field(default_factory=dict)
    """Of [search.space], by the loss that each is for, if any, and by key."""
    folders: list[Path] = field(default_factory=list)
    """Its file's and then its parents', where the user's code is looked for first."""
    origins: dict[str, Origin] = field(default_factory=dict)

    @property
    def axes(self) -> list[str]:
        in_grids = (key for grid in self.grids for key in grid.axes)
        return list(dict.fromkeys([*GRID_ONLY, *in_grids, *(key for _, key in self.dimensions)]))

    @property
    def selection(self) -> Selection:
        """A target that is standard or a module:name is one of the metrics too, under its name."""
        given: Selection = section("select.", Selection, self.settings)
        targets = (*given.targets, *self.settings["search.targets"])
        own = {metric_name(each) for each in given.metrics if is_reference(each)}
        more = [each for each in targets if is_reference(each) or each in STANDARD.keys() - own]
        metrics = tuple(dict.fromkeys([*given.metrics, *more]))
        return replace(given, targets=tuple(map(metric_name, given.targets)), metrics=metrics)

    @property
    def decoding(self) -> Decoding:
        beam, sampling = (section("decode.", kind, self.settings) for kind in (Beam, Sampling))
        return Decoding(**vars(beam), **vars(sampling))

    @property
    def stop_penalties(self) -> tuple[float, ...]:
        given = sorted(set(self.settings["decode.stop_penalty"]))
        return tuple(given) if any(given) else ()

    @property
    def halving(self) -> Halving:
        halving: Halving = section("halving.", Halving, self.settings)
        return halving

    @property
    def search(self) -> SearchSettings:
        given: SearchSettings = section("search.", SearchSettings, self.settings)
        seeds = given.seeds or [seed for grid in self.grids for seed in grid.axes.get("seed", [0])]
        targets = tuple(map(metric_name, given.targets)) or self.selection.targets
        return replace(given, seeds=tuple(dict.fromkeys(seeds or [0])), targets=targets)

    @property
    def space(self) -> Space:
        return space.by_loss(self.dimensions, str(self.path)) if self.dimensions else {}

    @property
    def template_grids(self) -> list[Grid]:
        """The search's choices that need files, with one value of each other dimension."""
        grids = []
        for loss, dimensions in self.space.items():
            axes = {
                key: dimension.values[: 1 if space.is_plain(key) else None]
                for key, dimension in dimensions.items()
            }
            grids.append(Grid(f"{self.path}, search.space", {"loss": [loss], **axes}))
        return grids

    def configurations(self, grids: Sequence[Grid]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Every point of these grids with all its settings, and the place that declares it."""
        for place, axes in grids:
            for point in product(*axes.values()):
                values = self.settings | dict(zip(axes, point, strict=True))
                yield place, with_training_defaults(values)


def check_whole(study: Study) -> None:
    if study.dimensions or study.search.budget:
        _check_search(study)
    elif not study.grids:
        raise InputError(f'{study.path}: no trials. Add a [[grid]], such as loss = ["base"].')
    for place, axes in study.grids:
        if "strength" not in axes and set(axes.get("loss", [])) - {"base"}:
            raise InputError(
                f"{place}: its loss needs a strength. Add one, such as strength = [1]."
            )
    grids = (*study.grids, *study.template_grids)
    trials = sum(math.prod(map(len, grid.axes.values())) for grid in grids)
    if trials > MAX_TRIALS:
        raise InputError(
            f"{study.path}: {trials:,} trials; the limit is {MAX_TRIALS:,}. Shorten an axis."
        )
    for key in filter(is_option, study.axes):
        _check_option(study, key)
    rungs = study.halving.epochs
    if list(rungs) != sorted(set(rungs)) or min(rungs, default=1) < 1:
        raise InputError(f"{study.path}, halving.epochs: give rising epochs, such as [2, 6].")
    _check_shared_epochs(study)
    decoding = study.decoding
    if decoding.beam > 1 and decoding.samples:
        raise InputError(f"{study.path}, [decode]: a beam draws no samples. Remove one of them.")
    if decoding.beam == 1 and (decoding.rerank or decoding.length_penalty):
        raise InputError(
            f"{study.path}, [decode]: there is one sentence to choose from. Add beam = 10."
        )
    metrics = [*METRICS, *RECORD_METRICS]
    for reference in study.selection.metrics:
        place = f"{study.path}, select.metrics"
        if reference in metrics:
            raise InputError(f'{place}: "{reference}" is scored without being named. Remove it.')
        if not is_reference(reference) and reference not in STANDARD:
            raise InputError(
                f"{place}: {unknown('metric', reference, STANDARD)} "
                "Write your own as module:name, without .py."
            )
        if metric_name(reference) in metrics:
            raise InputError(
                f'{place}: there is a metric "{metric_name(reference)}". Rename yours.'
            )
        metrics.append(metric_name(reference))
    metrics += [name for name in STANDARD if name not in metrics]
    row_axes = [axis for axis in study.axes if axis != "seed"]
    for key, kind, given, choices in (
        ("select.rows", "axis", study.selection.rows, row_axes),
        ("select.targets", "metric", study.selection.targets, metrics),
        ("search.targets", "metric", study.search.targets, metrics),
    ):
        place = f"{study.path}, {key}"
        if not given or len(set(given)) < len(given):
            raise InputError(f"{place}: name at least one {kind}, and each only once.")
        for name in given:
            if name not in choices:
                raise InputError(f"{place}: {unknown(kind, name, choices)}")


def _searched_grids(study: Study) -> Iterator[Grid]:
    """For each loss of the search, a grid of its choices and of the ends of its ranges."""
    for dimensions in study.space.values():
        axes = {key: dimension.values for key, dimension in dimensions.items()}
        yield Grid(f"{study.path}, search.space", axes)


def _epochs_in(study: Study, axes: dict[str, list[Any]]) -> list[int]:
    """The lengths of a grid's trials, whose default depends on the model."""
    deciding = {key: axes[key] for key in axes if key in ("train.epochs", "model.pretrained")}
    return [values["train.epochs"] for _, values in study.configurations([Grid("", deciding)])]


def _check_shared_epochs(study: Study) -> None:
    for place, axes in (*study.grids, *_searched_grids(study)):
        shared = max(axes.get("train.shared_epochs", [study.settings["train.shared_epochs"]]))
        epochs = min(_epochs_in(study, axes))
        if shared >= epochs:
            raise InputError(
                f"{place}: with train.shared_epochs = {shared}, no epoch is left for a trial's own "
                f"loss. Lower it, or raise train.epochs from {epochs}."
            )
        if shared >= min(study.halving.epochs, default=math.inf):
            raise InputError(
                f"{place}: halving cannot tell trials apart within their {shared} shared epochs. "
                "Start halving.epochs later."
            )


def _check_option(study: Study, key: str) -> None:
    values = [value for grid in study.grids for value in grid.axes.get(key, ())]
    for (_, searched), dimension in study.dimensions.items():
        if searched == key:
            values += dimension.values
    if key in study.settings:
        values.append(study.settings[key])
    if len({float if type(value) is int else type(value) for value in values}) > 1:
        raise InputError(
            f"{study.path}: the values of {key} must be all numbers, all texts, or true and false, "
            "since they make one column of a table."
        )


def _check_search(study: Study) -> None:
    search = study.search
    place = f"{study.path}, [search]"
    if not study.dimensions:
        raise InputError(
            f'{place}: nothing to search. Add [search.space], with lines like loss = ["token"] '
            "and strength.log = [0.01, 100]."
        )
    for seed in search.seeds:
        checked("seed", seed, f"{study.path}, search.seeds")
    longest = max(max(_epochs_in(study, grid.axes)) for grid in _searched_grids(study))
    least = len(search.seeds) * longest
    if (search.budget or 0) < least:
        raise InputError(
            f"{place}: give a budget of {least:,} or more. It counts epochs, and one proposal "
            f"takes up to that many over its {len(search.seeds)} seeds."
        )


def metric_name(reference: str) -> str:
    """
    >>> metric_name("mine:Brevity"), metric_name("bleu")
    ('brevity', 'bleu')
    """
    return reference.partition(":")[2].lower() or reference
