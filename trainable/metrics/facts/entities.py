"""The names by which a text may call an entity of a triple."""

import re
from functools import lru_cache
from unicodedata import normalize

from trainable.metrics.facts.phrases import expand

# Not the calendar module's, which follow the locale.
MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_LONGEST_CODE = 3
"""A name this short takes no plural: "A" and "HA" are not said by "as" and "has"."""
_ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)")
_BRACKETED = re.compile(r"(?<=\S) \([^()]*\)")
_QUALIFIED = re.compile(r"([^,\d]+), ([^,]+)")
_INITIAL = re.compile(r"\b([A-Z])\.")
_ACCENT = re.compile("[\u0300-\u036f]")
_PUNCTUATION = re.compile(r"[\"()\u2013\u2014]|[.,:](?!\d)")


@lru_cache(maxsize=100_000)
def short_name(entity: str) -> str:
    """The name without the part that tells it from its namesakes, or that gives its unit.

    >>> [short_name(each) for each in ("Abilene, Texas", "Rock (geology)", "Oil, salt, rice")]
    ['Abilene', 'Rock', 'Oil, salt, rice']
    """
    name = _BRACKETED.sub("", entity)
    qualified = _QUALIFIED.fullmatch(name)
    return qualified[1] if qualified else name


def qualifier(entity: str) -> str | None:
    """The "Texas" of "Abilene, Texas"."""
    qualified = _QUALIFIED.fullmatch(_BRACKETED.sub("", entity)) if "," in entity else None
    return qualified[2] if qualified else None


def names_of(entity: str, predicate: str = "", is_two_names: bool = False) -> list[str]:
    """Every spelling of every name that a text may use for the entity.

    is_two_names: whether its qualifier is an entity of the input too.

    >>> names_of("León, Spain")
    ['León, Spain', 'León Spain', 'Leon, Spain', 'Leon Spain', 'León', 'Leon', 'Leóns', 'Leons']
    >>> "Greek" in names_of("Greek language", "official language")
    True
    """
    if date := _ISO_DATE.fullmatch(entity):
        year, month, day = date.groups()
        return [entity, *_date_in_words(year, MONTHS[int(month) - 1], int(day))]
    plain = _BRACKETED.sub("", entity)
    names = [] if is_two_names else [entity, plain]
    short = short_name(entity)
    names += [short, short.removeprefix("The "), _INITIAL.sub(r"\1", short)]
    start, _, last_word = short.rpartition(" ")
    if last_word.isalpha() and len(short) > _LONGEST_CODE:
        names.append(f"{short}s")
    if start and last_word in predicate.split():
        names.append(start)
    spellings = []
    for name in dict.fromkeys(names):
        for spelling in (name, without_accents(name)):
            spellings += [spelling, _without_punctuation(spelling)]
    return list(dict.fromkeys(spellings))


def _date_in_words(year: str, month: str, day: int) -> list[str]:
    ending = _ORDINAL_ENDINGS.get(day, "th")
    days = f"({day}|{day:02}|{day}{ending})"
    months = f"({month}|{month[:3]}|{month[:3]}.)"
    month_first = expand(f"{months} (the |){days}(,|) {year}")
    day_first = expand(f"{days} (of |){months}(,|) {year}")
    return list(dict.fromkeys([*month_first, *day_first]))


def _without_punctuation(name: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", name).split())


def without_accents(name: str) -> str:
    if name.isascii():
        return name
    return normalize("NFC", _ACCENT.sub("", normalize("NFD", name)))
