"""From TOML's nested tables, and from the text of --set, to values by dotted key."""

import tomllib
from typing import Any

from trainable.errors import InputError

MAX_DEPTH = 20
"""How deeply tables and lists may be nested. No study needs half as much."""


def flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values of nested tables, by dotted key.

    >>> flatten({"model": {"lora": {"rank": 8}}, "seed": [0]})
    {'model.lora.rank': 8, 'seed': [0]}
    """
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def check_depth(value: object, place: str, depth: int = 0) -> None:
    """Refuses a value that is nested too deeply for the recursions that will follow it."""
    if depth > MAX_DEPTH:
        raise _too_deep(place)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            check_depth(inner, place, depth + 1)


def parse_override(text: str) -> tuple[str, Any]:
    """The key and the value of one --set. What is not TOML is taken as text.

    >>> parse_override("grid.loss = [base, token]")
    ('grid.loss', ['base', 'token'])
    """
    key, equals, written = map(str.strip, text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: no value. Write KEY=VALUE, such as train.epochs=3.")
    try:
        value = _parse_value(written)
    except (RecursionError, ValueError) as error:
        raise _too_deep(f"--set {key}") from error
    check_depth(value, f"--set {key}")
    return key.replace('"', ""), value


def _parse_value(written: str) -> Any:
    value = _toml_or_text(written)
    is_list = written.startswith("[") and written.endswith("]")
    if is_list and isinstance(value, str):
        # A shell strips the quotes from ["base"] unless the whole argument is quoted too.
        items = map(str.strip, written[1:-1].split(","))
        return [_toml_or_text(item) for item in items if item]
    return value


def _toml_or_text(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _too_deep(place: str) -> InputError:
    return InputError(
        f"{place}: a value is nested too deeply or has too many digits. Correct or remove it."
    )
