"""The errors that a user can act on, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class D2TError(Exception):
    """A failure whose message names the place, the cause and the way out."""


class InputError(D2TError):
    """A file, setting or argument cannot be used as it is."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is none of `choices`, and which was probably meant.

    >>> unknown("loss", "tokn", ["base", "token"])
    'unknown loss "tokn". Did you mean "token"? Choices: base, token.'
    """
    names = list(choices)
    typed = str(name).lower()
    # A key given without its section is nearer than any misspelling.
    nearest = [choice for choice in names if choice.endswith(f".{typed}")]
    nearest += get_close_matches(typed, names, n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return f'unknown {kind} "{name}".{hint} Choices: {", ".join(names) or "none"}.'
