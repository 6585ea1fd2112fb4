"""A mined table: the verdict on each confused pair, and the file that gives its evidence."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.corpora.rules import UNKNOWN_POLARITY, rule_pairs
from orchestrator.tools.rules.swaps import MIN_CORRELATION, MIN_Z, Agreement
from orchestrator.tools.rules.toml_files import comments, group_text, toml_value
from trainable.metrics.text import Tokens
from trainable.rules import Rules, merge

Verdict = Literal["rule", "synonyms", "unproven"]

LEFT_OUT: dict[Verdict, str] = {
    "synonyms": "Left out as synonyms: references of the same input swap them too, and freely.",
    "unproven": "Left out as unproven: they are mere wording, or BASE has not learnt them.",
}


class ConfusedPair(NamedTuple):
    """Two words that BASE confuses."""

    words: tuple[str, str]
    confusions: tuple[int, int]
    """For each word, the inputs whose reference has it where BASE writes the other."""
    base: Agreement | None
    """How far BASE and the references agree on which of the two to write."""
    reference_swaps: int
    """The inputs whose references differ by this swap."""
    references: Agreement | None
    """How far the references of one input agree on that."""
    example: tuple[Tokens, Tokens]
    """A reference with the first word, and BASE's output with the second."""

    @property
    def verdict(self) -> Verdict:
        # People swap opposites too, by a slip or in describing another part of the input.
        # But they mostly agree on those, and on synonyms they do not.
        if self.references and self.references.is_clear:
            return "rule"
        if self.reference_swaps:
            return "synonyms"
        return "rule" if self.base and self.base.is_clear else "unproven"

    @property
    def evidence(self) -> str:
        parts = ["confused for {} + {} inputs".format(*self.confusions)]
        parts.append(f"BASE agrees at {self.base}" if self.base else "BASE has no r")
        if self.references:
            parts.append(f"references agree at {self.references}")
        if self.reference_swaps:
            parts.append(f"references swap them for {self.reference_swaps}")
        return "; ".join(parts)


@dataclass(frozen=True)
class Proposal:
    run: str
    checkpoints: int
    inputs: int
    candidates: list[ConfusedPair]
    given: Rules
    """The run's own table, which has no part in the proposal."""
    warnings: list[str]

    def having(self, verdict: Verdict) -> list[ConfusedPair]:
        return [candidate for candidate in self.candidates if candidate.verdict == verdict]

    @property
    def rules(self) -> Rules:
        pairs = (candidate.words for candidate in self.having("rule"))
        return merge({a: (b,), b: (a,)} for a, b in pairs)

    def summary(self) -> str:
        mined = set(rule_pairs(self.rules))
        given = set(rule_pairs(self.given))
        left_out = ", ".join(f"{len(self.having(verdict))} as {verdict}" for verdict in LEFT_OUT)
        return (
            f"{len(mined)} rules, two for each pair: {len(mined & given)} of the {len(given)} that "
            f"the run is scored with, and {len(mined - given)} others. Pairs left out: {left_out}."
        )

    @property
    def text(self) -> str:
        """The rule file. Each pair is a group of its own, so that no rule lacks evidence."""
        header = [
            f"Mined by `d2tctl rules mine` from {self.run}: what {self.checkpoints:,} BASE "
            f"checkpoints wrote for {self.inputs:,} validation inputs.",
            *self.warnings,
            "",
            "a / b, confused for 5 + 2 inputs: BASE writes b in place of a for 5, and a for 2.",
            "r is the correlation between a reference's choice of the two and BASE's, or another",
            f"reference's; z is its distance from chance. A rule needs r ≥ {MIN_CORRELATION} and "
            f"z ≥ {MIN_Z:g}.",
            "There is no r where one side always makes the same choice.",
            "",
            "Delete the groups that are wrong. Mining cannot tell which way a term points: for the",
            f"subsets same_type and different_type, move the {UNKNOWN_POLARITY} to up, down or "
            "neutral.",
        ]
        parts = [comments(header)]
        for candidate in self.having("rule"):
            reference, output = map(" ".join, candidate.example)
            evidence = [_line(candidate), f"  Reference: {reference}", f"  BASE:      {output}"]
            parts.append(comments(evidence) + group_text({UNKNOWN_POLARITY: [*candidate.words]}))
        for verdict, heading in LEFT_OUT.items():
            if candidates := self.having(verdict):
                parts.append(comments([heading, *(f"  {_line(each)}" for each in candidates)]))
        return "\n".join(parts)


def _line(candidate: ConfusedPair) -> str:
    return f"{' / '.join(map(toml_value, candidate.words))}: {candidate.evidence}"
