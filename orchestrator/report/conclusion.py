"""What a run has shown, in a few sentences for each target. What was shown comes first."""

import re
from collections import defaultdict
from collections.abc import Sequence

from orchestrator.comparison.rows import RowComparison, against_base, bleu_costs
from orchestrator.report.second_verdicts import SecondJudges, scores_in_prose
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.names import in_prose, listed
from orchestrator.runs.trials import SILENCE

MOST_NAMES = 4
SILENT = f"its recall is under {SILENCE:.0%} of BASE's"


def conclusion(chooser: Chooser) -> list[str]:
    """Empty unless the run has BASE and another loss."""
    blocks: dict[str, list[RowComparison]] = defaultdict(list)
    for each in against_base(chooser):
        if each.baseline:
            blocks[each.metric].append(each)
    leaders = {target: _leaders(block) for target, block in blocks.items()}
    gaining = []
    for target, own in leaders.items():
        if target != "bleu":
            gaining += [each.row for each in own if each.verdict.is_ahead]
    costs = bleu_costs(chooser.run, gaining)

    def lacks_a_gain(target: str) -> bool:
        return not any(each.verdict.is_gain for each in blocks[target])

    judges = SecondJudges(chooser)
    targets_of = defaultdict(list)
    for target in sorted(blocks, key=lacks_a_gain):
        sentences = _shown(leaders[target], costs)
        sentences += judges.sentences(leaders[target])
        sentences += _remarks(blocks[target])
        targets_of[" ".join(sentences)].append(in_prose(target))
    return [f"On {listed(targets)}, {finding}" for finding, targets in targets_of.items()]


def _leaders(block: Sequence[RowComparison]) -> list[RowComparison]:
    """Those with a significant gain, largest first, or else the one that comes nearest to one."""
    # Choosing by test scores is fair here, since Holm's correction is for all of them.
    judged = sorted((each for each in block if each.verdict.is_judged), key=_gain, reverse=True)
    return [each for each in judged if each.verdict.is_gain] or judged[:1]


def _shown(leaders: Sequence[RowComparison], costs: Sequence[RowComparison]) -> list[str]:
    if not leaders:
        return ["there is no verdict."]
    best, *others = leaders
    base = "an equally tuned BASE"
    if best.verdict.baseline_is_silent:
        base += " (which is silent)"
    if not best.verdict.is_gain:
        nearest = f"{best.row.label} {_evidence(best, costs)}"
        return [f"no loss is shown to beat {base}; the nearest is {nearest}."]
    sentences = [f"{best.row.label} beats {base} {_evidence(best, costs)}."]
    for other in others:
        sentences.append(f"So does {other.row.label} {_evidence(other, costs)}.")
    return sentences


def _evidence(comparison: RowComparison, costs: Sequence[RowComparison]) -> str:
    """Its scores and p-value, and what it pays in BLEU if that is significant."""
    evidence = scores_in_prose(comparison)
    for cost in costs:
        if cost.row is comparison.row:
            evidence += f", but it loses BLEU {scores_in_prose(cost)}"
    return evidence


def _remarks(block: Sequence[RowComparison]) -> list[str]:
    """On the rows that are significantly worse, and those that could not be judged."""
    remarks = []
    if worse := [each.row.label for each in block if each.verdict.is_loss]:
        remarks.append(f"{_names(worse)} {'is' if len(worse) == 1 else 'are'} significantly worse.")
    labels_of = defaultdict(list)
    for each in block:
        if not each.verdict.is_judged:
            labels_of[each.verdict.withheld or SILENT].append(each.row.label)
    for reason, labels in labels_of.items():
        if len(labels) == 1:
            remarks.append(f"{labels[0]} was not tested: {reason}.")
        else:
            reason = re.sub(r"^its ", "each one's ", re.sub(r"^it ", "each ", reason))
            remarks.append(f"{_names(labels)} were not tested: {reason}.")
    return remarks


def _gain(comparison: RowComparison) -> float:
    difference = comparison.verdict.difference
    gap = abs(difference.mean) if difference else 0.0
    return gap if comparison.verdict.is_ahead else -gap


def _names(labels: Sequence[str]) -> str:
    """
    >>> _names("ABC"), _names("ABCDEF")
    ('A, B and C', 'A, B, C and 3 more')
    """
    if len(labels) > MOST_NAMES:
        return listed([*labels[: MOST_NAMES - 1], f"{len(labels) - MOST_NAMES + 1} more"])
    return listed(labels)
