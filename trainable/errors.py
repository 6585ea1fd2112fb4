"""The errors that a user can act on, and the wording they share."""

import errno
import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from trainable.redaction import without_logins

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
OUT_OF_MEMORY = re.compile(
    "(can't|cannot) allocate memory|out of memory|not enough memory|bad_alloc|_ALLOC_FAILED"
    "|failed to map segment",
    re.IGNORECASE,
)
"""Out of memory, torch raises a plain RuntimeError, and loading a library an ImportError."""
WORD = re.compile(r"[^\W_]+")
LEAST_LIKENESS = 0.65
"""How alike a misspelt word and the right one must be, by difflib's ratio."""


class D2TError(Exception):
    """A failure whose message names the place, the cause and the way out."""

    def __init__(self, message: object = "") -> None:
        # Any message may quote a URL that the user gave.
        super().__init__(without_logins(str(message)))


class InputError(D2TError):
    """A file, setting or argument cannot be used as it is."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    may_say_so = isinstance(error, RuntimeError | ImportError | OSError)
    return may_say_so and OUT_OF_MEMORY.search(str(error)) is not None


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """The text with its control characters spelled out, except for its line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is none of `choices`, and which was probably meant.

    >>> unknown("loss", "tokn", ["base", "token"])
    'unknown loss "tokn". Did you mean "token"? Choices: base, token.'
    >>> unknown("key", "weight_decay", ["decay"])
    'unknown key "weight_decay". Choices: decay.'
    """
    names = list(choices)
    typed = str(name).lower()
    # A key given without its section is nearer than any misspelling.
    nearest = [choice for choice in names if choice.endswith(f".{typed}")]
    spellings = {choice.lower(): choice for choice in names}
    alike = get_close_matches(typed, spellings, n=5)
    nearest += [spellings[choice] for choice in alike if _could_mean(typed, choice)]
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return f'unknown {kind} "{name}".{hint} Choices: {", ".join(names) or "none"}.'


def _could_mean(typed: str, choice: str) -> bool:
    """Whether each typed word spells one of the choice's. "weight_decay" is no slip for "decay"."""
    typed_words = WORD.findall(typed)
    choice_words = WORD.findall(choice)
    typed_joined = "".join(typed_words)
    choice_joined = "".join(choice_words)
    if typed_joined == choice_joined:
        return True
    # A separator may be missing, or too much, beside one other slip.
    has_one_word = len(typed_words) == 1 or len(choice_words) == 1
    is_as_long = abs(len(typed_joined) - len(choice_joined)) <= 1
    if has_one_word and is_as_long and _is_spelling_of(typed_joined, choice_joined):
        return True

    def is_in_choice(word: str) -> bool:
        return any(_is_spelling_of(word, right) for right in choice_words)

    return all(map(is_in_choice, typed_words))


def _is_spelling_of(word: str, right: str) -> bool:
    # A slip seldom changes the first letter, but "decoder" for "encoder" does.
    is_alike = word[:1] == right[:1] and SequenceMatcher(a=word, b=right).ratio() >= LEAST_LIKENESS
    return is_alike or right.startswith(word) or word == right[1:]


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "trial"), counted(1200, "epoch")
    ('1 trial', '1,200 epochs')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
