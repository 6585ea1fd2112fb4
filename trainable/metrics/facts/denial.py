"""Which of a text's facts it denies.

`negation` turns a value into its opposite, by a lexicon's words. This is about every other value.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from trainable.metrics.facts.reading import Match
from trainable.metrics.text import SENTENCE_ENDS, Tokens

_AUXILIARIES = "is are was were do does did has have had wo ca could would should ai"
NEGATIONS = frozenset(
    ["not", "n't", "no", "non", "never", "neither", "nor", "cannot", "without"]
    + [f"{verb}n't" for verb in _AUXILIARIES.split()]
    + [f"{verb}nt" for verb in _AUXILIARIES.split()]
)
_UNTRUE = "false|untrue|incorrect|wrong|inaccurate|lie|myth|mistake"
_TRUTHS = "true|case|correct|accurate|right|fact"
_EXCLUSIONS = {
    "except": (),
    "excluding": (),
    "instead": ("of",),
    "rather": ("than",),
    "everything": ("but",),
    "anything": ("but",),
}
"""The first word of each wording that leaves a fact out, with the rest of it."""
_DENYING_WORDS = ("none", "nothing", "denied", "deny", "denies")
CUES = NEGATIONS.union(_UNTRUE.split("|"), _DENYING_WORDS, _EXCLUSIONS)
"""A text with none of these words denies nothing."""

_SENTENCE_CUES = (CUES - NEGATIONS).union(_TRUTHS.split("|"), ["evidence", "truth"])
_NOT = r"(?:not|\w*n't|never|no longer)"
_TRUE = rf"(?:\w+ly |at all )?(?:the |a )?(?:{_TRUTHS})"
_IS_FALSE = rf"(?:{_NOT} {_TRUE}|(?:it|is|was|be) (?:\w+ly |a )?(?:{_UNTRUE}))"
_DENIES_WHAT_FOLLOWS = re.compile(
    rf"\b(?:(?:{_IS_FALSE}|no (?:evidence|truth in the claim)|den(?:y|ies|ied))"
    r"(?: to \w+)? (?:that|:)) "
)
_DENIES_WHAT_PRECEDES = re.compile(
    rf"\b(?:(?:this|that|which|it) (?:is |was )?(?:{_NOT} {_TRUE}|{_UNTRUE})"
    r"|(?:none|nothing) of (?:this|that|it|which) is true)(?= [.!]|$)"
)
_CLAUSE_WORDS = (
    "and but yet though although however while whereas because since so if when which who that it "
    "like than except despite"
)
_SCOPE_ENDS = SENTENCE_ENDS.union(",;:()", _CLAUSE_WORDS.split())
_IDIOM_WORDS = (
    "only just merely far too least doubt wonder more less fewer to sure surprisingly matter later "
    "earlier until other you"
)
_NO_DENIAL = frozenset(_IDIOM_WORDS.split())
"""After a negation, each makes an idiom of it: "not only", "not far from"."""
_PRESUPPOSING_WORDS = (
    "leave leaves leaving left quit abandon abandoned forget forgets forgot forgotten stop stops "
    "stopped cease ceased miss missed regret regrets regretted liked love loves loved hate hates "
    "hated enjoy enjoys enjoyed"
)
_PRESUPPOSING = frozenset(_PRESUPPOSING_WORDS.split())
"""Negating one of these verbs leaves its object standing: "she never left Oslo"."""
_COPULAS = frozenset(["is", "are", "was", "were"])
_FILLERS = frozenset(["a", "an", "the", "any", "really", "very", "even", "actually", "be", "been"])
_ADVERBS = _FILLERS.union(["ever", "once", "yet", "since"])
_REACH = 7
_EXCLUSION_REACH = 2
_SUBJECT_REACH = 2
_SHORTEST_LAST_WORD = 3
"""The full stop after a shorter word ends an abbreviation."""


class Denial(NamedTuple):
    match: Match
    wording: str
    """The negation and the word after it, such as "not serve". Empty if that is the fact."""
    subject: Match | None
    """What stands just before the negation, as "Ada" does in "Ada is not the mayor of Bath"."""


def in_denied_sentences(words: Tokens, matches: Sequence[Match]) -> list[Match]:
    """The matches under "it is not true that", or before "which is false"."""
    if _SENTENCE_CUES.isdisjoint(words):
        return []
    text = " ".join(words)
    spans = []
    for found in _DENIES_WHAT_FOLLOWS.finditer(text):
        start = text.count(" ", 0, found.end())
        later_ends = (end for end in _sentence_ends(words, matches) if end >= start)
        spans.append(range(start, next(later_ends, len(words))))
    for found in _DENIES_WHAT_PRECEDES.finditer(text):
        end = text.count(" ", 0, found.start())
        earlier_ends = [each for each in _sentence_ends(words, matches) if each < end - 1]
        spans.append(range(max(earlier_ends, default=0), end))
    return [match for match in matches if any(match.start in span for span in spans)]


def denials(words: Tokens, matches: Sequence[Match], free: Collection[int]) -> Iterator[Denial]:
    """The matches that a negation beside them denies. free: the places outside every phrase."""
    for at in free:
        if words[at] in _EXCLUSIONS:
            for match in _excluded(words, at, matches):
                yield Denial(match, "", None)
        if words[at] not in NEGATIONS or _presupposes(words, at, free):
            continue
        following = words[at + 1] if at + 1 < len(words) else "."
        if following in _NO_DENIAL or (words[at] == "no" and following == "."):
            continue
        subject = _subject(words, at, matches)
        denied = _denied_after(words, at, matches)
        for match in denied:
            yield Denial(match, _wording(words, at, denied[0].start), subject)
        if subject and not (denied or subject.is_negated) and _is_passive(words, at):
            yield Denial(subject, _wording(words, at, len(words)), None)


def _excluded(words: Tokens, cue: int, matches: Sequence[Match]) -> list[Match]:
    """The facts after "except" or "instead of". "Nothing except Thai food" excludes none."""
    rest = _EXCLUSIONS[words[cue]]
    end = cue + 1 + len(rest)
    earlier = takewhile(lambda word: word not in SENTENCE_ENDS, reversed(words[:cue]))
    is_negated = not NEGATIONS.union(_DENYING_WORDS).isdisjoint(earlier)
    if is_negated or words[cue + 1 : end] != rest:
        return []
    return _next_facts(words, end, matches, _EXCLUSION_REACH)


def _presupposes(words: Tokens, negation: int, free: Collection[int]) -> bool:
    for at in range(negation + 1, len(words)):
        if words[at] not in _ADVERBS:
            return at in free and words[at] in _PRESUPPOSING
    return False


def _wording(words: Tokens, negation: int, end: int) -> str:
    cue = "not" if words[negation].endswith(("n't", "nt")) else words[negation]
    between = [word for word in words[negation + 1 : end] if word not in _FILLERS]
    return f"{cue} {between[0]}" if between else ""


def _denied_after(words: Tokens, negation: int, matches: Sequence[Match]) -> list[Match]:
    reach = 0 if words[negation] == "non" else _REACH
    # "Nor is it a pub" has its subject after the negation.
    is_inverted = words[negation] in ("nor", "neither") and "it" in words[negation : negation + 3]
    end = negation + (3 if is_inverted else 1)
    return _next_facts(words, end, matches, reach)


def _next_facts(words: Tokens, start: int, matches: Sequence[Match], reach: int) -> list[Match]:
    """The first fact in the rest of the clause, and any that "or" adds to it."""
    denied: list[Match] = []
    end = start
    for match in matches:
        if match.start < end:
            continue
        between = words[end : match.start]
        is_joined = not denied or "or" in between[:1]
        if len(between) > reach or not is_joined or not _SCOPE_ENDS.isdisjoint(between):
            break
        denied.append(match)
        end = match.end
    # The lexicon has spent the negation on a value that has an opposite.
    return [] if denied and denied[0].is_negated else denied


def _subject(words: Tokens, negation: int, matches: Sequence[Match]) -> Match | None:
    for match in reversed(matches):
        if 0 <= negation - match.end <= _SUBJECT_REACH:
            return match if _SCOPE_ENDS.isdisjoint(words[match.end : negation]) else None
    return None


def _is_passive(words: Tokens, negation: int) -> bool:
    """Whether the clause ends as "Thai food is not served" does."""
    verb = words[negation - 1] if words[negation] == "not" else words[negation].removesuffix("n't")
    participle, after, *_ = (*words[negation + 1 : negation + 3], ".", ".")
    is_end = after in (".", ",", "here", "there")
    return verb in _COPULAS and participle.endswith(("ed", "able")) and is_end


def _sentence_ends(words: Tokens, matches: Sequence[Match]) -> Iterator[int]:
    for at, word in enumerate(words):
        if word in SENTENCE_ENDS and not any(each.start <= at < each.end for each in matches):
            before = words[at - 1]
            if word != "." or len(before) >= _SHORTEST_LAST_WORD or not before.isalpha():
                yield at
