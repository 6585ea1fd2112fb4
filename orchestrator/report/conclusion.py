"""What a run has shown, in a sentence for each target."""

from collections.abc import Sequence

from orchestrator.report.tables.comparison import Comparison, against_base
from orchestrator.selection.names import in_prose, p_text, score_text
from orchestrator.selection.rows import NOT_TESTED, Chooser, few_seeds


def conclusion(chooser: Chooser) -> list[str]:
    """Empty unless the run has BASE and another loss."""
    targets = chooser.run.manifest.selection.targets
    every = against_base(chooser, targets)
    sentences = [
        f"On {in_prose(target)}, {_finding(own)}."
        for target in targets
        if (own := [each for each in every if each.metric == target])
    ]
    return sentences + few_seeds(each.paired_seeds for each in every if _is_judged(each))


def _finding(comparisons: Sequence[Comparison]) -> str:
    silent = [each.row.label for each in comparisons if each.verdict == "silent"]
    untested = [each for each in comparisons if each.verdict == NOT_TESTED]
    remarks = [f"{_are(silent)} silent"] if silent else []
    for reason in dict.fromkeys(each.row.untested for each in untested):
        labels = [each.row.label for each in untested if each.row.untested == reason]
        why = reason or "no score, or none in common with BASE"
        remarks.append(f"{_are(labels)} {NOT_TESTED} ({why.removeprefix('it is ')})")
    judged = list(filter(_is_judged, comparisons))
    if not judged:
        return f"there is no verdict: {'; '.join(remarks)}"
    # Choosing by test scores is fair here, since Holm's correction is for all of them.
    best = max(judged, key=_gain)
    also = [each.row.label for each in judged if each.is_gain and each is not best]
    if also:
        too = " too" if best.is_gain else ""
        remarks.insert(0, f"{_are(also)} significantly better{too}")
    return "; ".join([_standing(best), *remarks])


def _standing(best: Comparison) -> str:
    ours, theirs = (
        score_text(best.metric, side.mean("test", best.metric)) for side in (best.row, best.other)
    )
    gap, label = score_text(best.metric, abs(_gain(best))), best.row.label
    base = "an equally tuned BASE" + (", which is silent," if best.other.silent else "")
    verdict = "significant" if best.is_significant else "not significant"
    p_value = f"= {p_text(best.corrected_p)}".replace("= <", "< ")
    test = f"which is {verdict} (Holm p {p_value})"
    if best.is_ahead:
        return f"{label} is best: it beats {base} by {gap} ({ours} against {theirs}), {test}"
    if float(gap) == 0:
        return f"no loss beats {base.removesuffix(',')}: the best, {label}, equals its {theirs}"
    behind = f"the best, {label}, is {gap} behind ({ours} against {theirs}), {test}"
    return f"no loss beats {base.removesuffix(',')}: {behind}"


def _is_judged(comparison: Comparison) -> bool:
    return comparison.verdict not in ("silent", NOT_TESTED)


def _gain(comparison: Comparison) -> float:
    gap = abs(comparison.difference.mean) if comparison.difference else 0.0
    return gap if comparison.is_ahead else -gap


def _are(labels: Sequence[str]) -> str:
    """
    >>> _are("A"), _are("ABC"), _are("ABCDEF")
    ('A is', 'A, B and C are', 'A, B, C and 3 more are')
    """
    *first, last = labels if len(labels) <= 4 else [*labels[:3], f"{len(labels) - 3} more"]
    return f"{', '.join(first)} and {last} are" if first else f"{last} is"
