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
"""torch raises a plain RuntimeError, and a library that does not fit an ImportError."""
LEAST_LIKENESS = 0.65
"""Of a misspelt word and the right one."""


class D2TError(Exception):
    """A failure whose message names the place, the cause and the way out."""

    def __init__(self, message: object = "") -> None:
        # Any message may quote a URL that the user gave.
        super().__init__(without_logins(str(message)))


class InputError(D2TError):
    """A file, setting or argument cannot be used as it is."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError | ImportError | OSError) and OUT_OF_MEMORY.search(str(error)):
        return True
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """`printable`, keeping the line breaks."""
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
    """Whether each typed word is one of the choice's. With another, it means something else."""
    words, own = (re.findall(r"[^\W_]+", text) for text in (typed, choice))
    if len(words) == 1 or len(own) == 1:
        # A separator may be all that is missing, or too much.
        joined = "".join(words)
        whole = "".join(own)
        if abs(len(joined) - len(whole)) <= 1 and _is_spelling_of(joined, whole):
            return True
    return "".join(words) == "".join(own) or all(
        any(_is_spelling_of(word, each) for each in own) for word in words
    )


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
