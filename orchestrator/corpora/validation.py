"""Checking a user's TOML or JSON with pydantic, and saying what is wrong in our own words."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    model_validator,
)

from trainable.errors import InputError, unknown


class FileSection(BaseModel):
    """A table with known keys."""

    model_config = ConfigDict(strict=True)
    key_noun: ClassVar[str] = "key"

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            raise ValueError("expected a table, with lines of key = value.")
        if strange := [key for key in table if key not in cls.model_fields]:
            raise ValueError(unknown(cls.key_noun, strange[0], cls.model_fields))
        return table


def expecting(advice: str) -> WrapValidator:
    """What to say of a value of the wrong type. Our own checks within it keep their messages."""

    def validate(value: object, check: Callable[[object], object]) -> object:
        try:
            return check(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == "value_error":
                raise
            raise ValueError(advice) from error

    return WrapValidator(validate)


def validated(shape: Any, document: object, path: Path) -> Any:
    try:
        return TypeAdapter(shape).validate_python(document, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}{_place(first['loc'])}: {cause}") from error


def _place(steps: Sequence[str | int]) -> str:
    """
    >>> _place(["group", 0, "up"]), _place(["fields", "food", "forms"])
    (', group 1, up', ', fields.food.forms')
    """
    place = ""
    separator = ", "
    for step in steps:
        if isinstance(step, int):
            place = f"{place} {step + 1}"
            separator = ", "
        else:
            place = f"{place}{separator}{step}"
            separator = "."
    return place
