"""The names by which a text may call an entity of a triple."""

import re
from collections.abc import Collection
from unicodedata import normalize

from trainable.metrics.facts.phrases import expand

# Not the calendar module's, which follow the locale.
_MONTHS = (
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


def short_name(entity: str) -> str:
    """The name without the part that tells it from its namesakes, or that gives its unit.

    >>> [short_name(each) for each in ("Abilene, Texas", "Rock (geology)", "Oil, salt, rice")]
    ['Abilene', 'Rock', 'Oil, salt, rice']
    """
    name = _BRACKETED.sub("", entity)
    qualified = _QUALIFIED.fullmatch(name)
    return qualified[1] if qualified else name


def names_of(entity: str, predicate: str = "", others: Collection[str] = ()) -> list[str]:
    """Every spelling of every name that a text may use for the entity.

    others: the input's entities. Beside "Texas", "Abilene, Texas" is two names, not one.

    >>> names_of("León, Spain")
    ['León, Spain', 'León Spain', 'Leon, Spain', 'Leon Spain', 'León', 'Leon', 'Leóns', 'Leons']
    >>> "Greek" in names_of("Greek language", "official language")
    True
    """
    if date := _ISO_DATE.fullmatch(entity):
        year, month, day = date.groups()
        return [entity, *_date_in_words(year, _MONTHS[int(month) - 1], int(day))]
    plain = _BRACKETED.sub("", entity)
    qualified = _QUALIFIED.fullmatch(plain)
    names = [] if qualified and qualified[2] in others else [entity, plain]
    short = short_name(entity)
    names += [short, short.removeprefix("The "), _INITIAL.sub(r"\1", short)]
    start, _, last_word = short.rpartition(" ")
    if last_word.isalpha() and len(short) > _LONGEST_CODE:
        names.append(f"{short}s")
    if start and last_word in predicate.split():
        names.append(start)
    spellings = []
    for name in dict.fromkeys(names):
        for spelling in (name, _without_accents(name)):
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


def _without_accents(name: str) -> str:
    return normalize("NFC", _ACCENT.sub("", normalize("NFD", name)))
