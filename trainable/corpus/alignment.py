"""The authors' format: JSON Lines of a headline and the price windows at its time."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trainable.corpus.features import MODEL_VIEWS, WINDOWS
from trainable.corpus.prepared import (
    SPLITS,
    Corpus,
    Example,
    Floats,
    checked_numbers,
    checked_sentence,
)
from trainable.errors import InputError
from trainable.files import read_json_lines

FILES = {split: f"alignment-{split}.json" for split in SPLITS}
SIMULATED_ID = "simulated-"
"""Starts every simulated article's id, so that a copy of the files is still known as simulated."""

Row = dict[str, Any]


def read(folder: Path) -> Corpus:
    place, first = next(_rows(folder / FILES["train"]))
    indices = list(dict.fromkeys(key.rpartition("___")[0] for key in first if "___" in key))
    if not indices:
        raise InputError(f'{place}: no price lists. Expected keys like "N225___raw_short".')
    inputs = model_inputs(indices)
    target = next((index for index in indices if index.lstrip(".") == "N225"), indices[0])

    def examples(split: str) -> Iterator[Example]:
        for place, row in _rows(folder / FILES[split]):
            yield _example(row, place, inputs, target)

    kind = "simulated" if is_simulated(first) else "alignment"
    return Corpus.build(kind, inputs, {split: examples(split) for split in SPLITS}, has_hours=True)


def is_simulated(row: Row) -> bool:
    return str(row.get("article_id")).startswith(SIMULATED_ID)


def model_inputs(indices: Collection[str]) -> dict[str, int]:
    """The lists that the model reads, in an order that does not depend on the file's."""
    return {
        f"{index}___{view}_{window}": width
        for window, width in WINDOWS.items()
        for index in sorted(indices)
        for view in MODEL_VIEWS
    }


def target_prices(index: str) -> dict[str, int]:
    return {f"{index}___raw_{window}": width for window, width in WINDOWS.items()}


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    rows = read_json_lines(path)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path}: no rows. Each split needs at least one headline.")
    yield first
    yield from rows


def _example(row: Row, place: str, inputs: dict[str, int], target: str) -> Example:
    def value(key: str) -> Any:
        if key not in row:
            raise InputError(f'{place}: "{key}" is missing. Add it, or remove the line.')
        return row[key]

    tokens, hour = value("processed_tokens"), str(value("jst_hour")).removesuffix(".0")
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise InputError(f'{place}: "processed_tokens" must be a list of strings, one per token.')
    if not (hour.isdecimal() and int(hour) < 24):
        raise InputError(f'{place}: "jst_hour" is {hour:.40}. Give a whole hour from 0 to 23.')
    return Example(
        id=str(value("article_id")),
        features=_padded(value, inputs, place),
        hour=int(hour),
        prices=_padded(value, target_prices(target), place),
        references=[checked_sentence(tokens, place)],
    )


def _padded(value: Callable[[str], Any], widths: dict[str, int], place: str) -> Floats:
    """The named lists end to end, each padded with zeros to its width."""
    padded, start = np.zeros(sum(widths.values())), 0
    for key, width in widths.items():
        numbers = checked_numbers(value(key), f'{place}, "{key}"')
        if len(numbers) > width:
            raise InputError(
                f'{place}: "{key}" has {len(numbers)} values. Keep the newest {width}.'
            )
        padded[start : start + len(numbers)] = numbers
        start += width
    return padded
