"""Whether the three findings of the paper's abstract hold in a run.

Each is first judged by the paper's own criterion, and then tested as `--table comparison` tests.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.report.tables.comparison import Comparison, against_base, compare
from orchestrator.report.tables.scores import by_subset
from orchestrator.selection.names import axis_text, in_prose
from orchestrator.selection.rows import NOT_TESTED, Chooser, Row, few_seeds


class Finding(NamedTuple):
    verdict: str
    evidence: list[str]
    tests: Sequence[Comparison] = ()
    """Those that the verdict rests on."""


def findings_table(chooser: Chooser) -> Section:
    findings = {
        "Contrastive examples reduce wrong terms without costing BLEU": _fewer_errors(chooser),
        "The best loss depends on the metric": _loss_matters(chooser),
        "Training on same-type rules alone lowers the error rate further": _rules_matter(chooser),
    }
    blocks, data_rows = [], []
    for number, (claim, (verdict, evidence, tests)) in enumerate(findings.items(), start=1):
        lines = [[Cell("" if at else verdict), Cell(text)] for at, text in enumerate(evidence)]
        blocks.append(Block(f"{number}. {claim}", lines))
        data_rows.append(
            {
                "finding": number,
                "claim": claim,
                "verdict": verdict,
                "evidence": " ".join(evidence),
                "caution": next(iter(_few_seeds(tests)), None),
            }
        )
    notes = [
        "Within noise: true by the paper's criterion, but not by the bootstrap over seeds too.",
        "A silent row supports no finding.",
    ]
    title, columns = "the paper's findings in this study", ["Verdict", "Evidence"]
    table = Table(title, columns, 2, blocks, [], notes, has_prose=True)
    cautions = _few_seeds([test for finding in findings.values() for test in finding.tests])
    return Section("findings", table, data_rows, cautions=cautions)


def _fewer_errors(chooser: Chooser) -> Finding:
    chooser = chooser.including("error_rate")
    rows = chooser.block("error_rate")
    tested = [
        each
        for each in against_base(chooser, ["error_rate"])
        if each.row.p_value is not None and not each.row.untested
    ]
    if not tested or any(row.is_provisional for row in rows):
        return Finding(NOT_TESTED, _untested(rows) or ["It needs BASE and another loss."])
    bleu = compare(chooser.run, [("bleu", e.row, e.row.reference or e.other) for e in tested])
    costly = [each.row for each in bleu if each.is_significant and not each.is_ahead]
    starred = [each for each in tested if each.row.star]
    sound = [each for each in starred if not any(each.row is row for row in costly)]
    evidence = [
        f"Fewer errors by the sign test, without silence: {_labels(e.row for e in starred)}.",
        f"Significantly lower BLEU than BASE: {_labels(costly)}.",
        "Significantly fewer errors than BASE tuned on error rate: "
        f"{_labels(each.row for each in tested if each.is_gain)}.",
    ]
    if any(each.other.silent for each in tested):
        evidence.append("BASE tuned on error rate is silent, which makes it hard to beat.")
    verdict = _verdict(bool(sound), any(each.is_gain for each in sound))
    return Finding(verdict, [*evidence, *_untested(rows), *_greedy(chooser)], tested)


def _loss_matters(chooser: Chooser) -> Finding:
    blocks, targets = {}, chooser.run.manifest.selection.targets
    every = [row for t in targets for row in chooser.block(t) if row.axes["rules"] == "all"]
    for target in targets:
        rows = [row for row in every if row.target == target and not (row.silent or row.untested)]
        rows = [row for row in rows if row.mean("test", target) is not None]
        if len({row.axes["loss"] for row in rows}) > 1:
            blocks[target] = sorted(rows, key=partial(_merit, chooser), reverse=True)
    if len(blocks) < 2 or any(row.is_provisional for row in every):
        needs = "It needs two targets, each with two contrastive losses that are not silent."
        return Finding(NOT_TESTED, [needs, *_untested(every)])
    family = [
        (target, better, worse)
        for target, rows in blocks.items()
        for better, worse in combinations(rows, 2)
        if better.axes["loss"] != worse.axes["loss"] and better.reference is worse.reference
    ]
    tests = compare(chooser.run, family)
    gains = [each for each in tests if each.is_gain]
    best_on = defaultdict(list)
    for target, rows in blocks.items():
        best_on[rows[0].axes["loss"]].append(in_prose(target))
    evidence = [
        f"{axis_text('loss', loss)} is best on {', '.join(on)}." for loss, on in best_on.items()
    ]
    evidence.append(f"{len(gains)} of {len(family)} differences between losses are significant.")
    if left_out := [in_prose(target) for target in targets if target not in blocks]:
        evidence.append(f"Too few rows are tested and not silent on {', '.join(left_out)}.")
    leaders = {each.row.axes["loss"] for each in gains if each.row is blocks[each.metric][0]}
    return Finding(_verdict(len(best_on) > 1, len(leaders) > 1), evidence + _untested(every), tests)


def _rules_matter(chooser: Chooser) -> Finding:
    chooser = by_subset(chooser.run)
    rows = chooser.block("error_rate")
    family = [
        ("error_rate", row, other)
        for row in rows
        for other in rows
        if (row.axes["rules"], other.axes["rules"]) == ("same_type", "all")
        and row.axes["loss"] == other.axes["loss"]
        and row.reference is other.reference
    ]
    if not family:
        return Finding(NOT_TESTED, ["It needs the subsets all and same_type, as rule_types has."])
    paired = [row for _, *pair in family for row in pair]
    left_out = _untested(paired)
    if silent := [other for _, _, other in family if other.silent]:
        left_out.append(f"Silent, so nothing is measured against it: {_labels(silent)}.")
    tested = [
        each
        for each in compare(chooser.run, family)
        if each.verdict != NOT_TESTED and not (each.other.untested or each.other.silent)
    ]
    if not tested or any(row.is_provisional for row in paired):
        return Finding(NOT_TESTED, left_out or ["No two rows share their seeds and test set."])
    ahead = [each for each in tested if each.is_ahead and not each.row.silent]
    evidence = [
        f"Lower than with all rules, without silence: {len(ahead)} of {len(tested)} rows.",
        f"Significantly so: {_labels(each.row for each in ahead if each.is_gain)}.",
    ]
    verdict = _verdict(2 * len(ahead) > len(tested), any(each.is_gain for each in ahead))
    return Finding(verdict, [*evidence, *left_out, *_greedy(chooser)], tested)


def _untested(rows: Iterable[Row]) -> list[str]:
    by_reason = defaultdict(list)
    for row in rows:
        if row.untested:
            by_reason[row.untested].append(row)
    return [f"{_labels(own)}: {NOT_TESTED}, as {reason}." for reason, own in by_reason.items()]


def _greedy(chooser: Chooser) -> list[str]:
    if not chooser.run.manifest.decodings or chooser.is_decoded:
        return []
    return ["This is on greedy outputs, without the study's beam."]


def _few_seeds(tests: Iterable[Comparison]) -> list[str]:
    return few_seeds(test.paired_seeds for test in tests)


def _verdict(by_the_paper: bool, beyond_noise: bool) -> str:
    return "does not hold" if not by_the_paper else "holds" if beyond_noise else "within noise"


def _merit(chooser: Chooser, row: Row) -> float:
    return chooser.run.manifest.merit(row.target, row.mean("test", row.target) or 0.0)


def _labels(rows: Iterable[Row]) -> str:
    return ", ".join(dict.fromkeys(row.label for row in rows)) or "none"
