"""Shared epochs, patience and lean retention, from the plan to the store."""

import json

import pytest
from rich.console import Console

from orchestrator import (
    InputError,
    collect_garbage,
    export_run,
    load_report,
    plan_study,
    render_report,
    run_status,
    verify_store,
)
from orchestrator.cli.progress import Progress
from orchestrator.execution.scheduling import awaited
from orchestrator.runs.registry import Runs
from orchestrator.search.rounds import most_spent
from tests.orchestrator.running import flags
from tests.orchestrator.scripted import with_scripted_workers
from tests.support import checkpoint_file, d2tctl, stored, train_all, without_ray
from trainable.jobs import Unobserved
from trainable.store import Store

pytestmark = pytest.mark.usefixtures("unprobed")
SHARED = ["train.shared_epochs=2", "grid.seed=[0]"]


class Counting(Unobserved):
    def __init__(self):
        self.epochs = []

    def epoch(self, trial_id, commit):
        self.epochs.append(commit["epoch"])


@pytest.fixture
def plan(tiny_study, tmp_path):
    def planned(*overrides, results="results", **options):
        results = tmp_path / results
        return plan_study(tiny_study, overrides=overrides, results=results, cohort=1, **options)

    return planned


def is_sound(store):
    found = verify_store(results=store.location)
    return not (found.problems or found.notes or collect_garbage(results=store.location))


def test_shared_epochs_are_trained_and_stored_once_and_a_branch_equals_a_trial_alone(
    plan, new_store
):
    planned = plan(*SHARED, "train.keep=all")
    observer = Counting()
    assert sum(len(each.entries) * each.epochs_left for each in planned.cohorts) == 2 + 7
    status = without_ray(planned, observer)
    store = planned.store
    assert status.complete and observer.epochs == [1, 2] + [3] * 7
    alone = new_store("alone")
    for trial in status.trials:
        train_all(alone, [trial.entry.trial], 3)
        assert stored(store, trial.entry.id)[:2] == stored(alone, trial.entry.id)[:2]
    files = [checkpoint_file(store.trial(trial.entry.id), 2) for trial in status.trials]
    assert len({path.stat().st_ino for path in files}) == 1
    assert len({trial.commits[2]["weights_sha256"] for trial in status.trials}) == 7
    assert is_sound(store)
    # BASE is the trial that it would be without sharing.
    assert not plan("grid.seed=[0]", "grid.loss=[base]").cohorts


def test_a_later_branch_needs_no_trunk_trained_and_a_lost_trunk_only_costs_time(plan, new_store):
    store = plan(*SHARED).store
    (trunk,) = without_ray(plan(*SHARED, "grid.loss=[base]")).trunks
    observer = Counting()
    without_ray(plan(*SHARED, "grid.loss=[token]", "grid.strength=[1]"), observer)
    checkpoint_file(store.trial(trunk.entry.id), 2, "state").write_bytes(b"spoiled")
    assert without_ray(plan(*SHARED, "grid.loss=[sent]", "grid.strength=[1]"), observer).complete
    assert observer.epochs == [3, 1, 2, 3]


def test_a_trunks_file_is_hashed_once_for_all_its_branches_until_it_changes(plan, hashed):
    assert without_ray(plan(*SHARED, "grid.loss=[token]")).complete
    (state,) = (path for path in hashed if path.parent.name == "state")
    state.write_bytes(state.read_bytes()[::-1])
    observer = Counting()
    without_ray(plan(*SHARED, "grid.loss=[token]", "grid.strength=[7]"), observer)
    assert observer.epochs == [1, 2, 3]


def test_a_contrastive_row_is_chosen_among_its_own_epochs_and_base_among_all(plan):
    planned = plan(*SHARED, "select.targets=[bleu]")
    with_scripted_workers(planned, lambda axes, epoch: {"valid_bleu": 50.0 - epoch})
    report = render_report(load_report(results=planned.store.location), "json")
    chosen = {row["loss"]: row["epochs"]["0"] for row in json.loads(report)["rows"]}
    assert chosen == {"base": 1, "unlike": 3, "sent": 3, "token": 3}


@pytest.mark.long
def test_on_ray_a_branch_waits_for_its_trunk_and_the_command_says_what_is_shared(
    tiny_study, tmp_path
):
    done = d2tctl("study", "run", tiny_study, *flags(SHARED), cwd=tmp_path)
    results = tmp_path / "results"
    assert "7 trials, 9 epochs (2 of them shared)" in done.stderr
    assert "7 of 7 trials done" in done.stderr and is_sound(Store(results))
    # One that had trained them itself would have taken its own time.
    trials = run_status(results=results).trials
    assert len({trial.commits[1]["eval_seconds"] for trial in trials}) == 1


def test_branches_need_only_their_own_seeds_trunk_and_come_in_that_order(plan):
    cohorts = plan("train.shared_epochs=2").cohorts
    seeds = [cohort.entries[0].trial.seed for cohort in cohorts]
    assert seeds == [0, 1] + [0] * 7 + [1] * 7
    assert awaited(cohorts) == [[], []] + [[0]] * 7 + [[1]] * 7


def test_a_trunks_stored_epochs_count_as_done_for_its_branches(plan):
    planned = plan(*SHARED)
    Runs(planned.store).save(planned.status.manifest)
    train_all(planned.store, [planned.status.trunks[0].entry.trial], 2)
    assert "14 of 21 epochs" in run_status(results=planned.store.location).summary()


def test_a_search_pays_for_shared_epochs_once(plan):
    space = ["search.space.loss=[token]", "search.space.strength.log=[0.1, 9]", "search.budget=5"]
    status = without_ray(plan(*SHARED, "grid.loss=[base]", *space, "search.batch=3"))
    assert status.complete and len(status.trials) == 1 + 5 and most_spent(status.manifest) == 5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.shared_epochs=3"], "no epoch is left"),
        ([*SHARED, "halving.epochs=[2]"], "halving cannot tell"),
        (["decode.beam=2", "decode.top_p=0.9"], "a beam draws no samples"),
    ],
)
def test_what_cannot_work_is_refused(plan, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(*overrides)


@pytest.mark.parametrize("target", ["accuracy", "chrf"])
def test_patience_ends_a_trial_after_its_best_epoch_and_more_of_it_trains_on(plan, target):
    common = ["grid.loss=[base]", "train.epochs=40", f"select.targets=[{target}]"]
    common.append("train.learning_rate=0.1")
    for patience in (1, 2):
        planned = plan(*common, f"train.patience={patience}")
        progress = Progress(planned, Console(quiet=True))
        status = without_ray(planned, progress)
        for trial in status.trials:
            scores = [commit[f"valid_{target}"] for commit in trial.commits]
            assert trial.state == "done" and len(scores) == scores.index(max(scores)) + 1 + patience
            assert len(planned.store.trial(trial.entry.id).commits()) == len(scores)
        assert progress.line().startswith("2/2 trials") and is_sound(planned.store)
        assert not plan(*common, f"train.patience={patience}").cohorts


@pytest.mark.parametrize("sharing", ["train.shared_epochs=4", "grid.train.shared_epochs=[0,4]"])
def test_patience_starts_after_the_shared_epochs_for_base_as_for_its_rivals(plan, sharing):
    common = ["grid.loss=[base,token]", "grid.strength=[10]", "grid.seed=[0]", sharing]
    flat = ["train.epochs=9", "train.patience=1", "train.learning_rate=1e-9"]
    planned = plan(*common, *flat, "select.targets=[bleu]")
    status = without_ray(planned)
    base, *_, token = status.trials
    assert status.complete and len(base.commits) == len(token.commits) == 4 + 2
    assert is_sound(planned.store)


@pytest.mark.parametrize(
    ("settings", "shared"),
    [
        (["search.space.train.learning_rate.log=[0.01, 0.1]", "train.epochs=9"], 4),
        (["search.space.train.epochs=[3, 9]", "grid.train.epochs=[9]"], 2),
    ],
)
def test_a_proposed_base_shares_as_many_epochs_as_its_rivals_if_it_is_long_enough(
    plan, settings, shared
):
    grid = ["grid.loss=[token]", "grid.train.shared_epochs=[4]", "grid.seed=[0]"]
    search = ["search.space.loss=[base]", "search.budget=9"]
    planned = plan(*grid, *search, *settings, "train.patience=1")
    proposed = [entry for entry in planned.status.manifest.entries if entry.batch]
    assert {entry.shared_epochs for entry in proposed} == {shared}


def test_the_export_marks_the_epochs_that_a_contrastive_trial_took_from_base(plan):
    planned = plan(*SHARED, "grid.loss=[base,token]", "grid.strength=[10]")
    with_scripted_workers(planned, lambda *_: {})
    table = export_run(results=planned.store.location)
    assert table["loss"].to_pylist() == ["base"] * 3 + ["token"] * 3
    assert table["shared"].to_pylist() == [False] * 3 + [True, True, False]


def test_keeping_targets_leaves_only_their_weights_and_more_epochs_are_retraced(plan):
    common = ["grid.loss=[token]", "grid.strength=[10]", "grid.seed=[0]", "train.keep=targets"]
    common.append("select.targets=[recall]")
    planned = plan(*common, "train.epochs=5")
    (trial,) = without_ray(planned).trials
    store = planned.store
    best = {
        max(trial.commits, key=lambda c: (c[column], -c["epoch"]))["epoch"]
        for column in ("valid_bleu", "valid_recall")
    }
    folder = store.trial(trial.entry.id)
    assert set(folder.checkpoints()) == best and not folder.checkpoints("state") and is_sound(store)
    without_ray(plan(*common, "train.epochs=6"))
    unbroken = plan(*common, "train.epochs=6", results="other")
    without_ray(unbroken)
    assert stored(store, trial.entry.id)[:2] == stored(unbroken.store, trial.entry.id)[:2]
    checkpoint_file(folder, min(best)).unlink()
    assert "it is missing" in verify_store(results=store.location).problems[0]


def test_sampled_outputs_differ_from_greedy_ones_and_repeat(plan):
    common = ["grid.loss=[base]", "grid.seed=[0]", "select.targets=[bleu]"]

    def bleu(*overrides, results):
        planned = plan(*common, *overrides, results=results)
        without_ray(planned)
        assert run_status(results=planned.store.location).complete
        return render_report(load_report(results=planned.store.location), "csv")

    sampled = bleu("decode.temperature=1", results="a")
    assert sampled == bleu("decode.temperature=1", results="b") != bleu(results="a")
