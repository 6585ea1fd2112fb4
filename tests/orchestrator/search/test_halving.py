"""Halving, in the real round loop, with scripted workers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import (
    InputError,
    export_run,
    load_report,
    plan_resumption,
    render_report,
    save_figures,
)
from orchestrator.runs.search_settings import Halving
from tests.orchestrator.search.studies import BASE, GRID, HALVING, SEARCH, silent_when_strong


def test_halving_a_grid_stops_each_rows_weakest_with_all_their_seeds_but_never_base(lab, tmp_path):
    text = 'train.epochs = 6\nselect.targets = ["accuracy"]\n' + BASE + GRID + HALVING
    early = lab.run(text, rounds=1)
    assert not early.complete and "up to 12 in later rounds" in early.summary()
    status = lab.run(text)
    assert status.complete and "6 of 18 trials done, 12 stopped" in status.summary()
    found = {(t.entry.axes["strength"], len(t.commits), t.state) for t in status.trials}
    stopped = {(0.01, 1, "stopped"), (10, 1, "stopped"), (0.1, 3, "stopped")}
    assert found == {(None, 6, "done"), (1, 6, "done"), *stopped}
    assert "UNLIKE, TOKEN: halving stopped 3 of its 4 configurations." in lab.table("main", "text")
    exported = export_run(results=lab.results).to_pylist()
    assert {row["strength"] for row in exported if row["stopped"]} == {0.01, 0.1, 10}

    one = next(t.entry.id for t in status.trials if t.entry.axes["strength"] == 10)
    lab.trained = 0
    lab.finish(plan_resumption(continue_stopped=[one], results=lab.results))
    assert lab.trained == 10 and "8 of 18 trials done" in lab.run(text).summary()
    lab.finish(plan_resumption(continue_stopped=["all"], results=lab.results))
    assert lab.plan(text, "halving.epochs=[]", name="whole").cohorts == []
    with pytest.raises(InputError, match="unknown stopped trial"):
        plan_resumption(continue_stopped=["0123"], results=lab.results)


def test_a_tie_on_one_target_is_settled_by_the_other(lab):
    grid = '[[grid]]\nloss = ["token"]\nstrength = [0.01, 0.1, 1]\nseed = [0]\n'
    text = f'train.epochs = 2\nselect.targets = ["bleu", "accuracy"]\n{grid}[halving]\nepochs = [1]'

    def scores(axes, epoch):
        return {"valid_bleu": 5.0, "valid_accuracy": 60.0 + (axes["strength"] == 0.1)}

    trials = lab.run(text, scores=scores).trials
    assert [t.entry.axes["strength"] for t in trials if t.state == "done"] == [0.1]


@pytest.mark.long
def test_a_row_whose_best_was_stopped_says_so_and_the_figures_are_drawn(lab, tmp_path):
    lab.run(SEARCH + BASE + HALVING, "search.budget=44", "select.targets=[accuracy]")
    assert [row["stopped"] for row in lab.table("main") if row["loss"] == "unlike"] == [True]
    assert "(stopped)" in lab.table("main", "text")
    report = load_report(table="all", results=lab.results)
    assert "the search, on validation" in render_report(report, "md")
    assert tmp_path / "strength-accuracy.png" in save_figures(report, tmp_path)


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=9),
    st.sets(st.integers(1, 12), max_size=3),
    st.integers(2, 4),
    st.randoms(),
)
def test_no_outcome_of_halving_takes_more_than_was_budgeted(goals, rungs, factor, random):
    halving, alive, spent = Halving(tuple(sorted(rungs)), factor), list(goals), 0
    for rung in halving.epochs:
        random.shuffle(alive)
        kept = halving.survivors(len(alive))
        alive, spent = alive[:kept], spent + sum(min(goal, rung) for goal in alive[kept:])
    assert spent + sum(alive) <= halving.most_epochs(goals)
    if len(set(goals)) == 1:
        assert spent + sum(alive) == halving.most_epochs(goals)


@pytest.mark.parametrize("target", ["error_rate", "precision"])
def test_halving_keeps_what_speaks_over_what_is_mute(lab, target):
    def scores(axes, epoch):
        return silent_when_strong(axes, epoch) | {"valid_precision": axes["strength"] or 0.0}

    text = f'train.epochs = 6\nselect.targets = ["{target}"]\n' + BASE + GRID + HALVING
    trials = lab.run(text, scores=scores).trials
    assert {t.entry.axes["strength"] for t in trials if t.state == "done"} == {None, 0.1}


@pytest.mark.long
def test_a_search_that_proposes_base_too_has_a_floor_and_keeps_to_its_budget(lab):
    def scores(axes, epoch):
        values = silent_when_strong(axes, epoch)
        return values | {"valid_recall": values["valid_recall"] * epoch, "valid_bleu": 1.0 * epoch}

    text = SEARCH.replace('"unlike"', '"base"') + '"train.learning_rate".log = [0.001, 0.1]\n'
    status = lab.run(text + HALVING, "search.targets=[error_rate]", scores=scores)
    assert status.complete and lab.trained <= 150
    (best,) = [row for row in lab.table() if row["on_front"]]
    assert best["loss"] == "token" and best["strength"] < 1
