"""The authors' format: JSON Lines of a headline and the price windows at its time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.corpora.market.features import MODEL_VIEWS, WINDOWS, Scalings
from trainable.corpus.prepared import (
    SPLITS,
    Corpus,
    Floats,
    Sample,
    checked_numbers,
    checked_sentence,
    period,
)
from trainable.errors import InputError
from trainable.files import read_json_lines

FILES = {split: f"alignment-{split}.json" for split in SPLITS}
SIMULATED_ID = "simulated-"
"""Starts every simulated article's id, so that a copy of the files is still known as simulated."""

SCALING_ROWS = 300
SCALING_TOLERANCE = 0.02
"""Real files round their views to two decimals."""

JsonRow = dict[str, Any]


def read(folder: Path) -> Corpus:
    place, first = next(_rows(folder / FILES["train"]))
    indices = _indices(first, place)
    inputs = model_inputs(indices)
    target = _target(indices)
    times: dict[str, list[str]] = {name: [] for name in SPLITS}

    def examples(split: str) -> Iterator[Sample]:
        for place, row in _rows(folder / FILES[split]):
            if len(row) > len(first):
                _refuse_new_indices(row, place, indices)
            times[split].append(str(row.get("t")))
            yield _example(row, place, inputs, target)

    kind = "simulated" if is_simulated(first) else "alignment"
    splits = {name: examples(name) for name in SPLITS}
    corpus = Corpus.of(kind, inputs, splits, has_hours=True)
    training_rows = (row for _, row in _rows(folder / FILES["train"]))
    return replace(corpus, scalings=find_scalings(training_rows, inputs), periods=_periods(times))


def unlabelled(path: Path, inputs: dict[str, int], scalings: Scalings) -> Iterator[Sample]:
    """Inputs for a trained model. A row needs no headline or id, and no view that can be scaled."""
    known = _indices(inputs, "the model")
    for number, (place, row) in enumerate(_rows(path), start=1):
        indices = _indices(row, place)
        if missing := [index for index in known if index not in indices]:
            raise InputError(
                f"{place}: the model reads the index {missing[0]}, but the row has "
                f"{', '.join(indices)}. Name its lists as the model's features.json does."
            )
        for key, (centre, scale) in scalings.items():
            if key not in row:
                source = _source_of(key)
                values = checked_numbers(_value(row, place, source), f'{place}, "{source}"')
                row[key] = ((values - centre) / scale).tolist()
        row = {"article_id": number, **row, "processed_tokens": []}
        yield _example(row, place, inputs, _target(indices))._replace(references=[])


def find_scalings(rows: Iterable[JsonRow], inputs: Iterable[str]) -> Scalings:
    """How each view was scaled. The files do not say, so a line is fitted to its source."""
    sample = list(islice(rows, SCALING_ROWS))
    scalings = {}
    for key in inputs:
        try:
            source, scaled = _source_and_view(sample, key)
        except (KeyError, TypeError, ValueError):
            continue  # Training does not read the sources, so a file may lack them.
        if np.isfinite(source).all() and np.ptp(source) and np.ptp(scaled):
            slope, offset = np.polyfit(source - source.mean(), scaled, 1)
            centre = source.mean() - offset / slope
            if np.abs((source - centre) * slope - scaled).max() < SCALING_TOLERANCE:
                scalings[key] = [float(centre), float(1 / slope)]
    return scalings


def is_simulated(row: JsonRow) -> bool:
    return str(row.get("article_id")).startswith(SIMULATED_ID)


def model_inputs(indices: Collection[str]) -> dict[str, int]:
    """The lists that the model reads, in an order that does not depend on the file's."""
    widths = {}
    for window, index, view in product(WINDOWS, sorted(indices), MODEL_VIEWS):
        widths[f"{index}___{view}_{window}"] = WINDOWS[window]
    return widths


def target_prices(index: str) -> dict[str, int]:
    return {f"{index}___raw_{window}": width for window, width in WINDOWS.items()}


def _periods(times: dict[str, list[str]]) -> dict[str, list[str]]:
    try:
        return {name: period(map(datetime.fromisoformat, times[name])) for name in times}
    except (OverflowError, ValueError):
        return {}  # Training does not read "t", so a file may lack it.


def _indices(keys: Iterable[str], place: str) -> list[str]:
    indices = list(dict.fromkeys(key.rpartition("___")[0] for key in keys if "___" in key))
    if not indices:
        raise InputError(f'{place}: no price lists. Expected keys like "N225___raw_short".')
    return indices


def _refuse_new_indices(row: JsonRow, place: str, known: Collection[str]) -> None:
    if new := set(_indices(row, place)).difference(known):
        raise InputError(
            f"{place}: it has the index {min(new)}, which the first training row lacks. "
            "Give every row the same indices; a list may be empty."
        )


def _target(indices: list[str]) -> str:
    """The index that the headlines are about: the Nikkei, or else the first."""
    for index in indices:
        if index.lstrip(".") == "N225":
            return index
    return indices[0]


def _source_and_view(rows: Iterable[JsonRow], key: str) -> Floats:
    """The values of a scaled view's source, and its own: (2, values)."""
    pairs = []
    for row in rows:
        for source, scaled in zip(row[_source_of(key)], row[key], strict=True):
            pairs.append((float(source), float(scaled)))
    return np.array(pairs).T


def _source_of(key: str) -> str:
    """The key of the view of which this one is a scaled copy."""
    index, _, name = key.rpartition("___")
    view, _, window = name.rpartition("_")
    return f"{index}___{MODEL_VIEWS[view]}_{window}"


def _rows(path: Path) -> Iterator[tuple[str, JsonRow]]:
    rows = read_json_lines(path)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path}: no rows. It needs at least one.")
    yield first
    yield from rows


def _value(row: JsonRow, place: str, key: str) -> Any:
    if key not in row:
        raise InputError(f'{place}: "{key}" is missing. Add it, or remove the line.')
    return row[key]


def _example(row: JsonRow, place: str, inputs: dict[str, int], target: str) -> Sample:
    value = partial(_value, row, place)
    tokens = value("processed_tokens")
    hour = str(value("jst_hour")).removesuffix(".0")
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise InputError(f'{place}: "processed_tokens" must be a list of strings, one per token.')
    if not (hour.isdecimal() and int(hour) < 24):
        raise InputError(f'{place}: "jst_hour" is {hour:.40}. Give a whole hour from 0 to 23.')
    return Sample(
        id=str(value("article_id")),
        features=_padded(value, inputs, place),
        hour=int(hour),
        prices=_padded(value, target_prices(target), place),
        references=[checked_sentence(tokens, place)],
    )


def _padded(value: Callable[[str], Any], widths: dict[str, int], place: str) -> Floats:
    """The named lists end to end, each padded with zeros to its width."""
    padded = np.zeros(sum(widths.values()))
    start = 0
    for key, width in widths.items():
        numbers = checked_numbers(value(key), f'{place}, "{key}"')
        if len(numbers) > width:
            raise InputError(
                f'{place}: "{key}" has {len(numbers)} values. Keep the newest {width}.'
            )
        padded[start : start + len(numbers)] = numbers
        start += width
    return padded
