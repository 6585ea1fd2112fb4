"""No verdict that the evidence does not bear: silence, what cannot be checked, and few seeds."""

import io
import json

import pytest
from matplotlib.figure import Figure
from rich.console import Console

from orchestrator import load_report, plan_resumption, render_report, run_status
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
    return scripted_run(tmp_path_factory.mktemp("silent"), corpus_folder, study(), unlike_is_silent)


def test_a_silent_row_is_shown_but_never_bold_starred_or_better(with_silence):
    tables = report(with_silence)
    for name in ("main", "rules"):
        unlike, token = map(on_error_rate(tables[name]).get, ("unlike", "token"))
        assert unlike["test"]["error_rate"] == 0 and unlike["p_value"] < 0.001
        assert (unlike["silent"], unlike["bold"], unlike["star"]) == (True, False, False)
        assert (token["silent"], token["bold"], token["star"]) == (False, True, True)
    compared = on_error_rate(tables["comparison"])
    assert [compared[loss]["verdict"] for loss in ("unlike", "token")] == ["silent", "better"]
    lines = report(with_silence, "md").splitlines()
    lines = [line for line in lines if line.startswith("| UNLIKE")]
    assert len(lines) >= 11 and not any("*" in line for line in lines)


def test_the_conclusion_passes_over_the_silent_and_ends_the_text(with_silence):
    loaded = load_report(results=with_silence)
    sentences = conclusion(loaded.chooser)
    assert sentences[-1] == (
        "On error rate, TOKEN is best: it beats an equally tuned BASE by 37.50 (4.17 against "
        "41.67), which is significant (Holm p < 0.001); UNLIKE is silent."
    )
    assert render_report(loaded).endswith("\n".join(["\nConclusion", *sentences, ""]))
    assert render_report(loaded, "md").endswith("; UNLIKE is silent.\n")
    assert "Conclusion" not in render_report(loaded, "latex")


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (50, "no loss beats an equally tuned BASE: the best, TOKEN, equals its 41.67"),
        (49, "TOKEN is best: it beats an equally tuned BASE by 0.83 (40.83 against 41.67), which "),
        (51, "the best, TOKEN, is 0.83 behind (42.50 against 41.67), which is not significant"),
    ],
)
def test_the_conclusion_claims_no_more_than_the_test_shows(corpus_folder, tmp_path, wrong, said):
    def term(axes, epoch, index):
        return "続落" if index < (50 if axes["loss"] == "base" else wrong) else "続伸"

    results = scripted_run(tmp_path, corpus_folder, study().replace('"unlike", ', ""), term)
    sentence = conclusion(load_report(results=results).chooser)[-1]
    assert said in sentence and "is significant" not in sentence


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
    assert (said[0], said[-1]) == ("not tested", "5.00") and "0.00" not in said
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
        (study(1), stopping("base", 0), "BASE is unfinished"),
        (study(1), stopping("base", 1), "BASE is unfinished"),
        (study(1), stopping("token", 1), "it is unfinished"),
        (study(1).replace("[[grid]]\nseed = [0]\n", ""), fewer_errors, "there is no BASE"),
        (study(1), base_recall(0.0), "BASE has no recall to judge silence by"),
        (study(1), base_recall(None), "BASE has no recall to judge silence by"),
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
    trials = run_status(results=fabricate(study(1), stopping("base", 1))).as_dict()["trials"]
    for trial in trials:
        assert trial["best_valid"]["error_rate"] is None and "error_rate" in trial["not_tested"]
        assert trial["best_valid"]["bleu"] == 50


def test_no_finding_holds_on_rows_whose_base_is_unfinished(corpus_folder, tmp_path):
    def same_type_is_silent(axes, epoch, index):
        return NO_TERM if axes["rules"] == "same_type" else "反発" if index < 40 else "続伸"

    text = study().replace('"unlike", ', "") + 'rules = ["all", "same_type"]'
    results = scripted_run(tmp_path, corpus_folder, text, same_type_is_silent)
    assert report(results)["findings"][2]["verdict"] == "does not hold"
    base = run_status(results=results).trials[0].entry.id
    (results / "trials" / base).rename(tmp_path / "aside")
    assert report(results)["findings"][2]["verdict"] == "not tested"


def test_every_format_warns_of_fewer_than_three_paired_seeds(corpus_folder, tmp_path, scripted):
    results, warning = scripted_run(tmp_path, corpus_folder, study(2)), "Too few paired seeds: 2"
    for table in ("main", "rules", "comparison"):
        loaded = load_report(results=results, table=table)
        assert all(warning in render_report(loaded, format) for format in FORMATS)
    assert warning in render_report(loaded, "html")
    assert warning in json.loads(render_report(loaded, "json"))["warnings"][-1]
    assert warning in report(results)["findings"][0]["caution"]
    assert warning in report(results, "text").partition("findings in this study")[2]
    assert "Too few paired" not in report(scripted, "text") + report(scripted, "csv")
