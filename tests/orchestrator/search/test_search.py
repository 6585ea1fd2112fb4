"""Searching, in the real round loop. Workers are scripted, except in the last test."""

import json
import math
import shutil
import signal

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import (
    InputError,
    export_run,
    export_search,
    load_report,
    plan_resumption,
    render_report,
    run_status,
)
from orchestrator.search.standings import pareto_front
from orchestrator.study.reading import load_study
from tests.orchestrator.running import all_records, training, wait_until
from tests.orchestrator.search.studies import (
    BASE,
    CHOICES,
    GRID,
    HALVING,
    SEARCH,
    peaked,
    points,
    silent_when_strong,
)
from tests.support import TINY_STUDY, d2tctl, read_lines, write_lines


def test_a_proposal_is_worth_the_mean_of_its_seeds_best_epochs_within_the_budget(lab):
    status, rows = lab.run(SEARCH), lab.table()
    assert status.complete and lab.trained == 144 and len(set(points(status))) == len(rows) == 12
    for row in rows:
        assert row["valid_accuracy"] == pytest.approx(
            peaked(row | {"seed": 0.5}, 5)["valid_accuracy"]
        )
    (best,) = [row for row in rows if row["on_front"]]
    assert best["valid_accuracy"] == max(row["valid_accuracy"] for row in rows)
    chosen = [row for row in lab.table("main") if row["target"] == "accuracy"]
    assert best["strength"] in [row["strength"] for row in chosen]


def test_a_search_killed_after_every_round_makes_the_decisions_of_an_unbroken_one(lab):
    text = SEARCH.replace("150", "50") + HALVING
    unbroken, epochs = lab.run(text), lab.trained
    lab.results, lab.trained = lab.results.with_name("broken"), 0
    status, kills = lab.run(text, rounds=1), 0
    while not status.complete and kills < 20:
        status, kills = lab.finish(plan_resumption(results=lab.results), rounds=1), kills + 1
    assert kills == 5 and lab.trained == epochs
    assert status.manifest.entries == unbroken.manifest.entries


@pytest.mark.long
def test_the_sampler_learns_from_validation_and_never_from_test(lab):
    def proposed(name, scores):
        lab.results = lab.results.with_name(name)
        return points(lab.run(SEARCH, scores=scores))

    def misleading_test(axes, epoch):
        return peaked(axes, epoch) | {"test_accuracy": axes["strength"]}

    plain = proposed("a", peaked)
    assert proposed("b", misleading_test) == plain
    other = proposed("c", lambda axes, epoch: {"valid_accuracy": axes["strength"]})
    assert other[:4] == plain[:4] and other[4:] != plain[4:]
    assert sum(strength for _, strength in other[4:]) > sum(strength for _, strength in plain[4:])


def test_ranges_and_choices_hold_for_the_loss_that_declares_them(lab, tmp_path):
    (tmp_path / "own.toml").write_text('[[group]]\nup = ["高"]\ndown = ["安"]\n')
    space = """
        "model.hidden".linear = [4, 6]
        train.rule_table = ["nikkei", "own.toml"]
        [search.space.token]
        strength.linear = [200, 200.5]
        train.learning_rate = [0.5]
    """
    changes = [
        "search.budget=36",
        "train.epochs=1",
        "search.sampler=random",
        "eval.rule_table=nikkei",
    ]
    status = lab.run(SEARCH.replace('"unlike"', '"base", "unlike"') + space, *changes)
    trials = {loss: [] for loss in ("base", "unlike", "token")}
    for entry in status.manifest.entries:
        trials[entry.trial.loss].append(entry.trial)
        terms = {None: 0, "own.toml": 2, "nikkei": 8}[entry.axes["train.rule_table"]]
        assert len(entry.trial.train_rules) == terms
        assert entry.trial.model.hidden == entry.axes["model.hidden"]
    assert sorted(trial.model.hidden for trial in trials["base"]) == [4, 4, 5, 5, 6, 6]
    assert all(t.strength <= 100 and t.train.learning_rate == 0.001 for t in trials["unlike"])
    assert all(200 <= t.strength <= 200.5 and t.train.learning_rate == 0.5 for t in trials["token"])
    assert len({trial.strength for trial in trials["token"]}) > 3
    assert str(tmp_path) not in json.dumps(status.manifest.as_dict())


def test_a_space_of_a_few_choices_is_tried_once_each_and_then_ends(lab):
    status = lab.run(SEARCH, "search.space.strength=[1,2,3]")
    assert status.complete
    assert sorted(points(status)) == [(loss, s) for loss in ("token", "unlike") for s in (1, 2, 3)]


@pytest.mark.long
def test_a_larger_budget_goes_on_under_any_name_and_a_smaller_one_is_a_beginning(lab):
    text = SEARCH + HALVING
    first = points(lab.run(text, "search.budget=50"))
    assert (len(first), lab.trained) == (8, 44)
    longer = points(lab.run(text, name="longer"))
    assert longer[:8] == first and len(set(longer)) == len(longer) > 20
    assert 150 - 12 < lab.trained <= 150
    spent = lab.trained
    assert points(lab.run(text, "search.budget=30", name="short")) == first[:4]
    assert points(lab.run(text, name="longer")) == longer and lab.trained == spent


def test_a_grids_stored_results_start_the_search_for_nothing_and_are_not_repeated(lab):
    lab.run("train.epochs = 6\n" + GRID.replace("10]", "1000]"), name="grid")
    lab.trained = 0
    cold = points(lab.plan(SEARCH, "search.warm_start=false").status)
    status, rows = lab.run(SEARCH, "search.budget=48"), lab.table()
    assert [row["origin"] for row in rows] == ["warm start"] * 6 + ["batch 1"] * 4
    assert lab.trained == 48 and len(set(points(status))) == 10 and points(status)[6:] != cold


def test_a_grid_beside_the_search_is_trained_first_and_informs_it(lab):
    assert len(lab.plan(SEARCH + GRID).status.trials) == 16
    lab.run(SEARCH + GRID, "search.budget=24")
    assert [row["origin"] for row in lab.table()] == ["grid"] * 8 + ["batch 1"] * 2


def test_min_recall_holds_in_a_proposals_value(lab):
    def silent_early(axes, epoch):
        speaks = axes["loss"] == "base" or (epoch > 2 and axes["strength"] < 5)
        return {"valid_error_rate": float(epoch), "valid_recall": 50.0 if speaks else 40.0}

    lab.run(SEARCH + BASE, "search.targets=[error_rate]", scores=silent_early)
    found = {(row["strength"] < 5, row["outcome"], row["valid_error_rate"]) for row in lab.table()}
    assert found == {(True, "done", 3.0), (False, "ineligible", None)}


@pytest.mark.parametrize("targets", ["[error_rate]", "[error_rate,bleu]"])
def test_a_silent_proposal_is_shown_but_is_neither_best_nor_on_the_front(lab, targets):
    changes = [*CHOICES, f"search.targets={targets}", "select.min_recall=0"]
    lab.run(SEARCH + BASE, *changes, scores=silent_when_strong)
    found = {row["strength"]: (row["silent"], row["on_front"]) for row in lab.table()}
    assert found == {0.25: (False, True), 4: (True, False), 99: (True, False)}
    text = lab.table(format="text")
    assert "8.00^" in text and "2.00!" in text and "0.10!" in text


def test_without_base_no_proposal_is_called_best_on_what_silence_could_win(lab):
    lab.run(SEARCH, *CHOICES, "search.targets=[error_rate]", scores=silent_when_strong)
    assert {row["strength"]: row["silent"] for row in lab.table()} == {
        0.25: None,
        4: None,
        99: True,
    }
    assert "**2.00**" not in lab.table(format="md") and "Bold" not in lab.table(format="md")
    for format in ("text", "md", "latex", "csv"):
        assert "not tested" in lab.table(format=format)


def test_every_table_opens_when_no_proposal_has_used_a_corpus(lab, corpus_folder, tmp_path):
    other = shutil.copytree(corpus_folder, tmp_path / "other") / "alignment-train.json"
    write_lines(other, read_lines(other)[:-1])
    sources = f'data.source = ["{corpus_folder}", "{other.parent}"]\n'
    status = lab.run(SEARCH + sources, "search.budget=12")
    assert len({entry.trial.corpus for entry in status.manifest.entries}) == 1
    report = load_report(table="all", paper=True, results=lab.results)
    for format in ("text", "md", "latex", "csv", "html"):
        assert render_report(report, format)
    assert len({row["corpus"] for row in lab.table("data")}) == 2
    assert export_run(results=lab.results, outputs=True).num_rows


def test_a_proposal_with_a_failed_seed_has_no_value_until_it_is_retried(lab):
    def flaky(axes, epoch):
        fails = (axes["loss"], axes["seed"], epoch) == ("token", 1, 6)
        return None if fails else peaked(axes, epoch)

    assert not lab.run(SEARCH, scores=flaky).complete
    failed = [row for row in lab.table() if row["loss"] == "token"]
    assert {(row["outcome"], row["valid_accuracy"]) for row in failed} == {("failed", None)}
    assert "a seed is missing" in lab.table(format="text")
    assert lab.finish(plan_resumption(retry_failed=True, results=lab.results)).complete
    assert {row["outcome"] for row in lab.table()} == {"done"}


def test_several_targets_give_the_front_that_optuna_finds_in_the_exported_history(lab, tmp_path):
    def trade_off(axes, epoch):
        return peaked(axes, epoch) | {"valid_error_rate": axes["strength"]}

    lab.run(SEARCH, "search.targets=[accuracy,error_rate]", scores=trade_off)
    front = sorted(row["strength"] for row in lab.table() if row["on_front"])
    assert export_search(out=tmp_path / "a?b.db", results=lab.results) == 12
    path = (tmp_path / "a?b.db").rename(tmp_path / "history.db")
    study = optuna.load_study(study_name="mine", storage=f"sqlite:///{path}")
    assert 1 < len(front) < 12
    assert sorted(trial.params["strength"] for trial in study.best_trials) == front
    assert b"test_" not in path.read_bytes()


def test_optuna_dashboard_serves_the_exported_history(lab, tmp_path):
    from wsgiref.util import setup_testing_defaults

    from optuna_dashboard import wsgi

    lab.run(SEARCH + HALVING, "search.budget=44")
    export_search(out=tmp_path / "history.db", results=lab.results)
    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    answer = b"".join(wsgi(f"sqlite:///{tmp_path}/history.db")(request, lambda *_: None))
    states = [trial["state"] for trial in json.loads(answer)["trials"]]
    assert sorted(states) == ["Complete"] * 2 + ["Pruned"] * 6


def test_a_running_proposal_shows_the_epochs_that_it_has(lab):
    lab.run(SEARCH, rounds=0)
    assert {(row["outcome"], row["epochs"]) for row in lab.table()} == {("running", 0)}


@pytest.mark.long
def test_the_page_of_a_search_lists_its_proposals_and_draws_their_strengths(lab, tmp_path, browse):
    lab.run(SEARCH + BASE + HALVING, "select.targets=[accuracy]")
    (tmp_path / "page.html").write_text(lab.table("all", "html"), encoding="utf-8")
    page, proposals = browse(tmp_path / "page.html"), lab.table()
    page.click("nav >> text=Search")
    assert page.locator("#search:target tbody tr").count() == len(proposals)
    plot = page.locator("#plot-strength-accuracy")
    plot.scroll_into_view_if_needed()
    plot.locator(".legend").wait_for()
    drawn = plot.evaluate("plot => plot.data.find(trace => trace.name == 'TOKEN').x")
    assert drawn == pytest.approx(sorted(r["strength"] for r in proposals if r["loss"] == "token"))
    assert page.locator("article").count() == 1


def test_the_front_keeps_trade_offs_and_ties_and_drops_what_is_beaten_or_unscored():
    values = [(20, 9), (22, 11), (19, 10), (20, 10), (22, 11), (21, 11), (30, None), (5, 1)]
    assert pareto_front(values, ["bleu", "error_rate"]) == [0, 1, 4, 7]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_front_is_the_staircase_that_a_sweep_finds(values):
    steps, fewest = set(), math.inf
    for bleu, errors in sorted(values, key=lambda point: (-point[0], point[1])):
        if errors < fewest:
            steps.add((bleu, errors))
            fewest = errors
    expected = [index for index, point in enumerate(values) if point in steps]
    assert pareto_front(values, ["bleu", "error_rate"]) == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("search.budget=11", "give a budget of 12 or more"),
        ("search.space.strength.log=[0,1]", "0 < LOW < HIGH"),
        ("search.space.strength.linear=[2,1]", "LOW < HIGH"),
        ("search.space.strenght.log=[1,2]", 'Did you mean "strength"'),
        ("search.space.sent.strength=[1]", '"sent" has ranges, but search.space.loss lacks it'),
        ("search.space.data.scale.log=[1,2]", "can have no range"),
        ("search.space.model.dropout.linear=[0,2]", "model.dropout cannot be 2"),
        ("search.space.seed=[1,2]", "search.seeds"),
        ("search.strength.log=[1,2]", r"goes under \[search.space\]"),
        ("search.targets=[blue]", 'Did you mean "bleu"'),
        ("search.seeds=[-1]", "seed cannot be -1"),
        ("halving.epochs=[3,2]", "rising epochs"),
    ],
)
def test_a_faulty_search_is_refused_with_the_way_out(lab, override, message):
    with pytest.raises(InputError, match=message):
        lab.plan(SEARCH, override)


@pytest.mark.parametrize(
    ("profile", "grid"),
    [(None, ["main_table"]), ("quick", ["main_table", "quick"]), ("truce", ["truce"])],
)
def test_the_packaged_search_has_its_grids_settings_and_a_third_of_its_epochs(profile, grid):
    search, whole = load_study("search", profile), load_study(*grid)
    for key, value in whole.settings.items():
        assert search.settings[key] == value or key.startswith(("search", "select", "halving"))
    epochs = whole.settings["train.epochs"]
    assert search.search.budget + 3 * epochs == 48 * epochs / 3 and not whole.halving.epochs


@pytest.mark.long
def test_a_search_killed_under_ray_resumes_with_every_proposal_once(corpus_folder, tmp_path):
    search = SEARCH.partition("train.epochs = 6")[2].replace("150", "24") + HALVING
    text = TINY_STUDY.partition("[[grid]]")[0] + search
    (tmp_path / "mine.toml").write_text(f'[data]\nsource = "{corpus_folder}"\n{text}')
    with training(tmp_path, "run", "mine.toml", epochs=9) as run:
        wait_until(
            lambda: any(
                t.state == "stopped" for t in run_status(results=tmp_path / "results").trials
            )
        )
        run.send_signal(signal.SIGKILL)
    before = run_status(results=tmp_path / "results")
    rows_before = all_records(tmp_path)
    assert not before.complete
    done = d2tctl("study", "resume", cwd=tmp_path)
    after = run_status(results=tmp_path / "results")
    assert "The search proposes 2 configurations." in done.stderr
    assert after.complete and points(after)[:4] == points(before) and len(set(points(after))) == 6
    assert sum(len(trial.commits) for trial in after.trials) == 24
    rows_after = all_records(tmp_path)
    assert all(rows_after[trial][: len(rows)] == rows for trial, rows in rows_before.items())
