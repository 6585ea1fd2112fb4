"""No verdict that the evidence does not bear: silence, what cannot be checked, and few seeds."""

import io
import json

import pytest
from matplotlib.figure import Figure
from rich.console import Console

from orchestrator import compare_systems, load_report, plan_resumption, render_report, run_status
from orchestrator.cli.progress import Progress
from orchestrator.execution.estimate import EpochCost
from orchestrator.render.plots.printed import draw
from orchestrator.report.conclusion import conclusion
from orchestrator.report.figures import plots
from tests.orchestrator.scripted import STUDY, scripted_run, term_of, with_scripted_workers
from tests.support import d2tctl

FORMATS = ("text", "md", "latex", "csv", "json")
NO_TERM = "、"


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def report(results, format="json", table="all"):
    text = render_report(load_report(results=results, table=table, paper=True), format)
    return json.loads(text)["tables"] if format == "json" else text


def study(seeds=3):
    """One strength, so that TOKEN is the scripted run's good one."""
    return STUDY.replace("[0.1, 10]", "[10]").replace("[0, 1, 2]", str(list(range(seeds))))


def unlike_is_silent(axes, epoch, index):
    return NO_TERM if axes["loss"] == "unlike" else term_of(axes, epoch, index)


def on_error_rate(rows):
    return {row["loss"]: row for row in rows if row["target"] == "error_rate"}


@pytest.fixture(scope="module")
def with_silence(corpus_folder, tmp_path_factory):
    """Under the paper's own rule, which lets a mute model be chosen."""
    text = "select.min_recall = 0" + study()
    return scripted_run(tmp_path_factory.mktemp("silent"), corpus_folder, text, unlike_is_silent)


def test_a_silent_row_is_shown_but_never_bold_starred_or_better(with_silence):
    tables = report(with_silence)
    for name in ("main", "rules"):
        unlike, token = map(on_error_rate(tables[name]).get, ("unlike", "token"))
        assert unlike["test"]["error_rate"] == 0 and unlike["p_value"] < 0.001
        marks = ("silent", "bold", "significant", "star")
        assert [unlike[mark] for mark in marks] == [True, False, False, False]
        assert [token[mark] for mark in marks] == [False, True, True, True]
    compared = on_error_rate(tables["comparison"])
    assert [compared[loss]["verdict"] for loss in ("unlike", "token")] == ["silent", "better"]
    lines = report(with_silence, "md").splitlines()
    lines = [line for line in lines if line.startswith("| UNLIKE")]
    assert len(lines) >= 11 and not any("*" in line for line in lines)


def test_the_conclusion_passes_over_the_silent_and_ends_the_text(with_silence):
    loaded = load_report(results=with_silence)
    sentences = conclusion(loaded.chooser)
    assert sentences[-1] == (
        "On error rate, TOKEN beats an equally tuned BASE (4.17 against 41.67, Holm p < 0.001). "
        "UNLIKE was not tested: its recall is under 80% of BASE's."
    )
    assert render_report(loaded).endswith("\n".join(["\nConclusion", *sentences, ""]))
    assert render_report(loaded, "md").endswith("under 80% of BASE's.\n")
    assert "Conclusion" not in render_report(loaded, "latex")


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (49, "(40.83 against 41.67, Holm p = 1.000)."),
        (50, "(41.67 against 41.67, Holm p = 1.000)."),
        (59, "(49.17 against 41.67, Holm p = 0.020). TOKEN is significantly worse."),
    ],
)
def test_the_conclusion_claims_no_more_than_the_test_shows(corpus_folder, tmp_path, wrong, said):
    def term(axes, epoch, index):
        return "続落" if index < (50 if axes["loss"] == "base" else wrong) else "続伸"

    text = "select.min_recall = 0" + study().replace('"unlike", ', "")
    sentence = conclusion(
        load_report(results=scripted_run(tmp_path, corpus_folder, text, term)).chooser
    )[-1]
    lead = "On error rate, no loss is shown to beat an equally tuned BASE; the nearest is TOKEN"
    assert sentence == f"{lead} {said}"


def test_the_conclusion_leads_with_a_gain_and_names_its_cost_in_bleu(corpus_folder, tmp_path):
    def right_but_wordy(axes, epoch, index):
        term = term_of(axes, epoch, index)
        return (term, "と", "と") if axes["loss"] == "token" else term

    text = 'select.targets = ["bleu", "error_rate"]' + study().replace('"unlike", ', "")
    results = scripted_run(tmp_path, corpus_folder, text, right_but_wordy)
    first, second = conclusion(load_report(results=results).chooser)
    assert first.startswith("On error rate, TOKEN beats an equally tuned BASE (4.17 against 41.67")
    assert "Holm p < 0.001), but it loses BLEU (" in first
    assert second.startswith("On BLEU, no loss is shown") and second.endswith(
        "significantly worse."
    )


def test_a_star_is_the_comparisons_verdict_in_every_table(corpus_folder, tmp_path):
    def lucky_seed(axes, epoch, index):
        is_good = axes["loss"] == "token" or (axes["loss"], axes["seed"]) == ("unlike", 0)
        return term_of(axes | {"loss": "token" if is_good else "base"}, epoch, index)

    results = scripted_run(tmp_path, corpus_folder, study(), lucky_seed)
    tables = report(results)
    expected = {loss: row["p_holm"] for loss, row in on_error_rate(tables["comparison"]).items()}
    assert expected["token"] < 0.05 < expected["unlike"]
    for name in ("main", "rules"):
        rows = on_error_rate(tables[name])
        assert {loss: row["p_holm"] for loss, row in rows.items()} == expected
        assert [row["significant"] for row in rows.values()] == [False, True]
        text = report(results, "text", name)
        assert "29.17±21.7+†" in text and "4.17±0.0+*†" in text


@pytest.mark.parametrize("seeds", ["[0, 1, 2]", "[3, 4, 5]", "[2, 1, 0, 7]", "[0, 1]"])
def test_report_and_compare_agree(corpus_folder, tmp_path, seeds):
    def noisy(axes, epoch, index):
        if axes["loss"] == "unlike" and index % 2:
            return NO_TERM
        return "続落" if index < axes["seed"] ** 2 else term_of(axes, epoch, index)

    text = 'select = { targets = ["error_rate"], min_recall = 0 }' + study()
    text = text.removesuffix("[0, 1, 2]\n") + seeds
    results = scripted_run(tmp_path, corpus_folder, text, noisy)
    systems = ["mine@base", "mine@unlike", "mine@token"]
    compared = compare_systems(systems, metrics="error_rate", results=results).rows[1:]
    reported = report(results)["comparison"]
    assert (reported[1]["p_holm"] is None) == (seeds == "[0, 1]")
    for ours, theirs in zip(reported, compared, strict=True):
        assert ours["silent"] == theirs["silent"] == (ours["loss"] == "unlike")
        for key in ("difference", "low", "high", "p_value", "p_holm", "significant"):
            assert ours[key] == pytest.approx(theirs[key]["error_rate"])


def test_compare_tests_no_row_against_a_base_that_is_tuned_otherwise(scripted):
    found = compare_systems(["mine@base,target=bleu", "mine@token"], results=scripted)
    assert not any(found.rows[1]["significant"].values())
    assert "TOKEN: not tested, as it is tuned on error rate, and BASE on BLEU." in found.warnings


def test_the_figures_name_the_silent(with_silence):
    legends = {}
    for plot in plots(load_report(results=with_silence).chooser):
        draw(plot, axes := Figure().subplots())
        legends[plot.name] = axes.get_legend_handles_labels()[1]
    assert legends["curves-error_rate"] == ["BASE", "UNLIKE (silent)", "TOKEN"]
    assert legends["error-recall"] == [*legends["curves-error_rate"], "Limit of silence"]
    assert "Silent" in legends["strength-error_rate"]


def test_status_calls_no_silent_epoch_best(with_silence):
    best = {
        t["loss"]: t["best_valid"] for t in run_status(results=with_silence).as_dict()["trials"]
    }
    assert best["unlike"]["error_rate"] is None and best["unlike"]["recall"] == 0
    assert best["token"]["error_rate"] == pytest.approx(500 / 120)
    lines = d2tctl("study", "status", cwd=with_silence.parent).stdout.splitlines()
    assert [line.split()[-2] for line in lines if line.startswith("unlike")] == ["silent"] * 3


def fewer_errors(axes, epoch):
    """Every loss errs less than BASE, and UNLIKE by naming no direction."""
    rate = {"base": 9.0, "token": 5.0, "unlike": 0.0}[axes["loss"]]
    recall = 0.0 if axes["loss"] == "unlike" else 50.0
    scores = {f"{split}_error_rate": rate for split in ("valid", "test")}
    scores |= {f"{split}_recall": recall for split in ("valid", "test")}
    return scores | {"errors": [int(axes["loss"] == "base")] * 20}


def test_the_live_line_and_table_call_no_silent_epoch_best(fabricate, monkeypatch, capsys):
    monkeypatch.setattr("orchestrator.cli.progress.LINE_SECONDS", 0)
    monkeypatch.setattr(
        "orchestrator.execution.estimate.Estimator._probe", lambda *_: EpochCost(1.0, 0.0)
    )
    plan = plan_resumption(results=fabricate(study(1), lambda *_: None))
    console = Console(file=io.StringIO(), width=120)
    with_scripted_workers(plan, fewer_errors, observer=(progress := Progress(plan, console)))
    said = [line.partition("Error rate ")[2] for line in capsys.readouterr().err.splitlines()]
    assert (said[0], said[-1]) == ("", "5.00") and "0.00" not in said
    console.print(progress)
    last = {line.split()[0]: line.split()[-1] for line in console.file.getvalue().splitlines()}
    assert [last[loss] for loss in ("BASE", "UNLIKE", "TOKEN")] == ["9.00", "silent", "5.00"]


def stopping(loss, after):
    def scores(axes, epoch):
        return None if axes["loss"] == loss and epoch > after else fewer_errors(axes, epoch)

    return scores


def base_recall(recall):
    def scores(axes, epoch):
        own = {"test_recall": recall} if axes["loss"] == "base" else {}
        return fewer_errors(axes, epoch) | own

    return scores


@pytest.mark.parametrize(
    ("text", "scores", "reason"),
    [
        (study(), stopping("base", 0), "BASE is unfinished"),
        (study(), stopping("base", 1), "BASE is unfinished"),
        (study(), stopping("token", 1), "it is unfinished"),
        (study().replace("[[grid]]\nseed = [0, 1, 2]\n", ""), fewer_errors, "there is no BASE"),
        (study(), base_recall(0.0), "BASE has no recall to judge silence by"),
        (study(), base_recall(None), "BASE has no recall to judge silence by"),
    ],
    ids=["no epoch", "half of BASE", "half of the row", "no BASE", "recall 0", "recall null"],
)
def test_what_cannot_be_checked_is_not_tested(fabricate, text, scores, reason):
    results = fabricate(text + 'rules = ["all", "same_type"]', scores)
    tables = report(results)
    for name in ("main", "rules"):
        row = on_error_rate(tables[name])["token"]
        assert row["test"]["error_rate"] == 5 and not (row["bold"] or row["star"])
        assert row["verdict_withheld"] == f"not tested: {reason}"
    compared = [row for row in tables["comparison"] if row["target"] == "error_rate"]
    assert {row["verdict"] for row in compared if row["loss"] == "token"} <= {"not tested"}
    assert [finding["verdict"] for finding in tables["findings"]] == ["not tested"] * 3
    assert f"not tested, as {reason}" in report(results, "text", "main").partition("findings")[0]


def test_status_has_no_best_error_rate_until_base_has_finished(fabricate):
    trials = run_status(results=fabricate(study(), stopping("base", 1))).as_dict()["trials"]
    for trial in trials:
        assert trial["best_valid"]["error_rate"] is None and "error_rate" in trial["not_tested"]
        assert trial["best_valid"]["bleu"] == 50


def test_no_finding_holds_on_rows_whose_base_is_unfinished(corpus_folder, tmp_path):
    def same_type_is_silent(axes, epoch, index):
        return NO_TERM if axes["rules"] == "same_type" else "反発" if index < 40 else "続伸"

    text = "select.min_recall = 0" + study().replace('"unlike", ', "")
    text += 'rules = ["all", "same_type"]'
    results = scripted_run(tmp_path, corpus_folder, text, same_type_is_silent)
    assert report(results)["findings"][2]["verdict"] == "does not hold"
    base = run_status(results=results).trials[0].entry.id
    (results / "trials" / base).rename(tmp_path / "aside")
    assert report(results)["findings"][2]["verdict"] == "not tested"


def test_with_fewer_than_three_seeds_nothing_is_tested_or_marked(corpus_folder, tmp_path, scripted):
    results = scripted_run(tmp_path, corpus_folder, study(2))
    reason = "has 2 seeds, and a test needs three"
    for table in ("main", "rules", "comparison"):
        loaded = load_report(results=results, table=table, paper=True)
        assert all(reason in render_report(loaded, format) for format in FORMATS)
        for block in loaded.sections[0].table.blocks:
            assert not any(cell.bold or cell.marks for line in block.lines for cell in line)
    tables = report(results)
    assert {(row["verdict"], row["p_value"]) for row in tables["comparison"]} == {
        ("not tested", None)
    }
    assert {finding["verdict"] for finding in tables["findings"]} == {"not tested"}
    assert conclusion(loaded.chooser) == [
        "On BLEU, accuracy, recall, precision and error rate, there is no verdict. "
        f"UNLIKE and TOKEN were not tested: each {reason}."
    ]
    assert "a test needs" not in report(scripted, "text") + report(scripted, "csv")
