"""Whether the three findings of the paper's abstract hold in a run.

Each is first judged by the paper's own criterion, and then tested as `--table comparison` tests.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import combinations
from typing import NamedTuple

from orchestrator.report.layout import Block, Cell, Section, Table
from orchestrator.report.names import axis_text, in_prose
from orchestrator.report.rows import Chooser, Row
from orchestrator.report.tables.comparison import against_base, compare
from orchestrator.report.tables.scores import by_subset

NOT_TESTED = "not tested"


class Finding(NamedTuple):
    verdict: str
    evidence: list[str]


def findings_table(chooser: Chooser) -> Section:
    findings = {
        "Contrastive examples reduce wrong terms without costing BLEU": _fewer_errors(chooser),
        "The best loss depends on the metric": _loss_matters(chooser),
        "Training on same-type rules alone lowers the error rate further": _rules_matter(chooser),
    }
    blocks, records = [], []
    for number, (claim, (verdict, evidence)) in enumerate(findings.items(), start=1):
        lines = [[Cell(verdict * (at == 0)), Cell(text)] for at, text in enumerate(evidence)]
        blocks.append(Block(f"{number}. {claim}", lines))
        records.append(
            {"finding": number, "claim": claim, "verdict": verdict, "evidence": " ".join(evidence)}
        )
    notes = [
        "Within noise: true by the paper's criterion, but not by the bootstrap over seeds too.",
        "A silent row supports no finding.",
    ]
    title, columns = "the paper's findings in this study", ["Verdict", "Evidence"]
    return Section("findings", Table(title, columns, 2, blocks, [], notes, has_prose=True), records)


def _fewer_errors(chooser: Chooser) -> Finding:
    tested = [
        each for each in against_base(chooser, ["error_rate"]) if each.row.p_value is not None
    ]
    if not tested:
        return Finding(NOT_TESTED, ["It needs BASE and another loss."])
    bleu = compare(chooser.run, [("bleu", e.row, e.row.reference or e.other) for e in tested])
    costly = [each.row for each in bleu if each.is_significant and not each.is_ahead]
    starred = [each for each in tested if each.row.star and not each.row.silent]
    sound = [each for each in starred if not any(each.row is row for row in costly)]
    evidence = [
        f"Fewer errors by the sign test, without silence: {_labels(e.row for e in starred)}.",
        f"Significantly lower BLEU than BASE: {_labels(costly)}.",
        "Significantly fewer errors than BASE tuned on error rate: "
        f"{_labels(each.row for each in tested if each.is_gain and not each.row.silent)}.",
    ]
    return Finding(_verdict(bool(sound), any(each.is_gain for each in sound)), evidence)


def _loss_matters(chooser: Chooser) -> Finding:
    blocks, targets = {}, chooser.run.manifest.selection.targets
    for target in targets:
        rows = [row for row in chooser.block(target) if row.mean("test", target) is not None]
        rows = [row for row in rows if row.axes["rules"] == "all" and not row.silent]
        if len({row.axes["loss"] for row in rows}) > 1:
            blocks[target] = sorted(rows, key=partial(_merit, chooser), reverse=True)
    if len(blocks) < 2:
        return Finding(NOT_TESTED, ["It needs two contrastive losses and two targets."])
    family = [
        (target, better, worse)
        for target, rows in blocks.items()
        for better, worse in combinations(rows, 2)
        if better.axes["loss"] != worse.axes["loss"] and better.reference is worse.reference
    ]
    gains = [each for each in compare(chooser.run, family) if each.is_gain]
    best_on = defaultdict(list)
    for target, rows in blocks.items():
        best_on[rows[0].axes["loss"]].append(in_prose(target))
    evidence = [
        f"{axis_text('loss', loss)} is best on {', '.join(on)}." for loss, on in best_on.items()
    ]
    evidence.append(f"{len(gains)} of {len(family)} differences between losses are significant.")
    if left_out := [in_prose(target) for target in targets if target not in blocks]:
        evidence.append(f"Too few rows are neither silent nor empty on {', '.join(left_out)}.")
    leaders = {each.row.axes["loss"] for each in gains if each.row is blocks[each.metric][0]}
    return Finding(_verdict(len(best_on) > 1, len(leaders) > 1), evidence)


def _rules_matter(chooser: Chooser) -> Finding:
    rows = by_subset(chooser.run).block("error_rate")
    family = [
        ("error_rate", row, other)
        for row in rows
        for other in rows
        if (row.axes["rules"], other.axes["rules"]) == ("same_type", "all")
        and row.axes["loss"] == other.axes["loss"]
        and row.reference is other.reference
    ]
    tested = [each for each in compare(chooser.run, family) if each.difference]
    if not tested:
        return Finding(NOT_TESTED, ["It needs the subsets all and same_type, as rule_types has."])
    ahead = [each for each in tested if each.is_ahead and not each.row.silent]
    evidence = [
        f"Lower than with all rules, without silence: {len(ahead)} of {len(tested)} rows.",
        f"Significantly so: {_labels(each.row for each in ahead if each.is_gain)}.",
    ]
    verdict = _verdict(2 * len(ahead) > len(tested), any(each.is_gain for each in ahead))
    return Finding(verdict, evidence)


def _verdict(by_the_paper: bool, beyond_noise: bool) -> str:
    return "does not hold" if not by_the_paper else "holds" if beyond_noise else "within noise"


def _merit(chooser: Chooser, row: Row) -> float:
    return chooser.run.manifest.merit(row.target, row.mean("test", row.target) or 0.0)


def _labels(rows: Iterable[Row]) -> str:
    return ", ".join(row.label for row in rows) or "none"
