"""What the matcher knows of English words, whatever the corpus."""

from functools import cache, lru_cache
from pathlib import Path

from trainable.metrics.facts.entities import without_accents

_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er", "ers", "est", "ness", "ful", "less", "able")
_PREFIXES = ("un", "non", "re", "over", "under", "multi")
_SHORTEST_STEM = 4
_PEOPLE_ENDINGS = ("an", "ian", "ean", "ese", "nese", "i", "ish")
_SHORTEST_PLACE = 4

_SAME_PLACE = """
united states, united states of america, america, usa, us, u s, u s a, american
united kingdom, great britain, britain, uk, u k, british
soviet union, ussr, soviet
united arab emirates, uae, emirati
netherlands, holland, dutch
afghanistan, afghan | argentina, argentine, argentinian | belgium, belgian | cyprus, cypriot
czech republic, czechia, czech | denmark, danish, dane | england, english | finland, finnish, finn
france, french | germany, german | greece, greek | iceland, icelandic | ireland, irish
kazakhstan, kazakh | laos, laotian | lebanon, lebanese | madagascar, malagasy | monaco, monegasque
myanmar, burma, burmese | new zealand, new zealander | norway, norwegian | peru, peruvian
philippines, filipino, philippine | poland, polish | portugal, portuguese | saudi arabia, saudi
scotland, scottish, scot | serbia, serb, serbian | slovakia, slovak | somalia, somali
spain, spanish, spaniard | sweden, swedish, swede | switzerland, swiss | thailand, thai
turkey, turkish, turk | uzbekistan, uzbek | wales, welsh | honduras, honduran | congo, congolese
"""
"""The names of a country and of its people, where no rule leads from one to the other."""


_ADJECTIVE_ENDINGS = ("ous", "ful", "ive", "ble", "ic", "al", "y", "ish", "ing", "ed", "less", "nt")


@cache
def common_words() -> frozenset[str]:
    lines = Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(" ".join(line for line in lines if not line.startswith("#")).split())


@lru_cache(maxsize=100_000)
def is_common(word: str) -> bool:
    """Whether it is an everyday word, or is made from one.

    >>> [is_common(word) for word in ("destroyed", "unhurriedly", "café", "napoleon")]
    [True, True, True, False]
    """
    word = without_accents(word)
    stems = {word}
    for ending in _ENDINGS:
        if word.endswith(ending):
            stem = word.removesuffix(ending)
            stems.update([stem, f"{stem}e"])
    for prefix in _PREFIXES:
        stems.update([stem.removeprefix(prefix) for stem in stems])
    known = stems & common_words()
    return word in known or any(len(stem) >= _SHORTEST_STEM for stem in known)


def may_be_adjective(word: str) -> bool:
    return word.endswith(_ADJECTIVE_ENDINGS)


def related_words(word: str) -> set[str]:
    """A word's plural and, should it be a place, what its people would be called.

    >>> "italian" in related_words("italy"), "indiana" in related_words("india")
    (True, False)
    """
    if len(word) < _SHORTEST_PLACE or not word.isalpha():
        return set()
    stems = [word, word[:-1]] if word[-1] in "aeioy" else [word]
    related = {word}
    for stem in stems:
        related.update(stem + ending for ending in _PEOPLE_ENDINGS)
    return related | {f"{each}s" for each in related}


@cache
def same_places() -> dict[str, list[str]]:
    """For each name of a country or its people, all of them."""
    same: dict[str, list[str]] = {}
    for group in _SAME_PLACE.strip().replace("\n", " | ").split(" | "):
        names = group.split(", ")
        names += [f"{name}s" for name in names[1:] if name.endswith(("n", "k", "o", "t", "d"))]
        same |= dict.fromkeys(names, names)
    return same
