"""Users' losses, metrics and models. The three that work are those of docs/plugins.md."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from orchestrator import (
    InputError,
    collect_garbage,
    export_model,
    export_run,
    generate_comments,
    load_report,
    plan_resumption,
    plan_study,
    render_report,
    run_plan,
    run_status,
)
from orchestrator.runs.registry import Runs
from tests.orchestrator.examples import EXAMPLES, write_examples
from tests.support import CPU, make_trial, stored, train_all, without_ray
from trainable.trainers.tensor_files import read_tensors
from trainable.training.cohort import Cohort
from trainable.usercode import find_sources, load

pytestmark = pytest.mark.usefixtures("unprobed")


@pytest.fixture
def folder(prepared_folder, tmp_path):
    return write_examples(tmp_path, prepared_folder)


@pytest.fixture(scope="module")
def finished(corpus_folder, tmp_path_factory):
    folder = write_examples(tmp_path_factory.mktemp("plugins"), corpus_folder)
    without_ray(plan_study(folder / "small.toml", results=folder / "results"))
    return folder


def plan(folder, *overrides, name="small"):
    return plan_study(
        folder / "small.toml", overrides=overrides, name=name, results=folder / "results"
    )


def rows(folder, table="main"):
    report = load_report(table=table, results=folder / "results")
    return json.loads(render_report(report, "json"))["rows"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def trial_with(corpus, folder, *loss, kind="built-in"):
    trial = make_trial(corpus, *loss)
    code = {name: find_sources(name, [folder]) for name in (trial.loss, kind) if ":" in name}
    return replace(trial, model=replace(trial.model, kind=kind), code=code)


def test_the_examples_are_short_and_give_a_table_with_the_metric_as_column_and_target(finished):
    assert all(text.count("\n") < 40 for text in EXAMPLES.values())
    text = render_report(load_report(table="all", results=finished / "results"))
    assert "Tuned on repetition" in text and "losses:Logistic" in text and "gru:GRU" in text
    epochs = export_run(results=finished / "results").to_pylist()
    outputs = export_run(outputs=True, results=finished / "results").to_pylist()
    for row in (row for row in rows(finished) if row["target"] == "repetition"):
        own = [
            e for e in epochs if (e["loss"], e["model.kind"]) == (row["loss"], row["model.kind"])
        ]
        assert row["valid"]["repetition"] == min(e["valid_repetition"] for e in own)
        key = ("repetition", row["seeds"]["0"]["trial_id"])
        said = [o["output"] for o in outputs if (o["target"], o["trial_id"]) == key]
        repeated = sum(len(words) - len(set(words)) for words in said) / sum(map(len, said))
        assert row["test"]["repetition"] == pytest.approx(100 * repeated)


@pytest.mark.long
def test_a_metric_that_is_added_or_edited_is_scored_without_training(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    before = [row["test"]["repetition"] for row in rows(folder)]
    edit(folder / "metrics.py", "), len(output)", "), 2 * len(output)")
    with (folder / "metrics.py").open("a") as file:
        file.write("class Half(Metric):\n    def count(self, output, case): return 1, 2\n")
    again = plan(folder, "select.metrics=[metrics:Half]")
    assert again.cohorts == [] and run_plan(again).complete
    assert [2 * row["test"]["repetition"] for row in rows(folder)] == pytest.approx(before)
    assert {row["test"]["half"] for row in rows(folder)} == {50}


def test_the_weights_of_a_metrics_best_epoch_are_kept(folder):
    body = "return sum(map(len, output)) % {}, 1"
    metrics = [
        f"class M{n}(Metric):\n    def count(self, output, case): {body.format(n)}\n"
        for n in range(2, 9)
    ]
    (folder / "many.py").write_text("from trainable.plugins import Metric\n" + "".join(metrics))
    names = ",".join(f"many:M{n}" for n in range(2, 9))
    changes = ["grid.loss=[base]", "grid.model.kind=[built-in]", "train.epochs=12"]
    without_ray(plan(folder, *changes, f"select.metrics=[{names}]"))
    collect_garbage(remove=True, results=folder / "results")
    epochs = export_run(results=folder / "results").to_pylist()
    assert not all(row["checkpoint"] for row in epochs)
    for n in range(2, 9):
        assert max(epochs, key=lambda row: row[f"valid_m{n}"])["checkpoint"]


def test_a_loss_or_a_models_text_and_its_imports_are_in_the_id(folder):
    def ids():
        planned = plan(folder)
        Runs(planned.store).save(planned.status.manifest)
        return {entry.id for entry in planned.status.manifest.entries}, planned.warnings

    (folder / "parts").mkdir()
    (folder / "parts" / "scale.py").write_text("FACTOR = 1\n")
    edit(
        folder / "losses.py",
        "        return strength",
        "        from parts.scale import FACTOR\n        return FACTOR * strength",
    )
    first, _ = ids()
    (folder / "losses.py").write_bytes((folder / "losses.py").read_bytes().replace(b"\n", b"\r\n"))
    assert ids()[0] == first
    edit(folder / "parts" / "scale.py", "1", "2")
    second, warnings = ids()
    assert len(first & second) == 2 and "The code of losses:Logistic has changed" in warnings[-1]
    edit(folder / "gru.py", "torch.tanh", "torch.relu")
    assert len(second & ids()[0]) == 3


def test_two_versions_of_a_module_and_the_users_own_import_do_not_mix():
    def value(number):
        sources = {"own/__init__.py": "from .json import N", "own/json.py": f"N = {number}"}
        return load("own:N", sources)

    assert [value(1), value(2), value(1)] == [1, 2, 1]
    assert load("json:N", {"json.py": "N = 3"}) == 3 and __import__("json") is json


@pytest.mark.parametrize(("loss", "level"), [("token", "token"), ("sent", "sentence")])
def test_a_users_copy_of_a_built_in_loss_trains_just_as_that_does(corpus, folder, loss, level):
    edit(
        folder / "losses.py",
        "strength * softplus(contrast - gold)",
        "(strength - gold + contrast).relu()",
    )
    edit(folder / "losses.py", "    def penalty", f"    level = {level!r}\n\n    def penalty")
    ours = [make_trial(corpus, loss, s) for s in (0.5, 5.0)]
    theirs = [trial_with(corpus, folder, "losses:Logistic", s) for s in (0.5, 5.0)]
    expected = Cohort(ours, corpus, CPU).train_epoch(1)
    assert Cohort(theirs, corpus, CPU).train_epoch(1) == pytest.approx(expected, rel=1e-5)


def test_a_users_model_with_dropout_resumes_exactly_and_is_the_same_in_a_cohort(
    corpus, folder, new_store
):
    trials = [
        trial_with(corpus, folder, *loss, kind="gru:GRU") for loss in (["base"], ["token", 5.0])
    ]
    whole, resumed, together = map(new_store, ("whole", "resumed", "together"))
    train_all(whole, trials[1:], 2)
    for epochs in (1, 2):
        train_all(resumed, trials[1:], epochs)
    assert stored(resumed, trials[1].id)[:2] == stored(whole, trials[1].id)[:2]
    train_all(together, trials, 2)
    losses = [store.trial(trials[1].id).commits()[-1]["train_loss"] for store in (whole, together)]
    assert losses[0] == pytest.approx(losses[1], rel=0.002)


def test_a_model_that_vmap_cannot_batch_trains_alone_and_may_tie_its_weights(folder):
    changes = [
        "grid.model.kind=[gru:GRU]",
        "grid.loss=[losses:Logistic]",
        "model.word_embedding=16",
    ]

    def cohorts():
        planned = plan_study(
            folder / "small.toml", overrides=changes, cohort=2, results=folder / "results"
        )
        return planned, [len(job.entries) for job in planned.cohorts]

    assert cohorts()[1] == [2]
    edit(
        folder / "gru.py",
        "self.output(state.hidden)",
        "self.output(state.hidden) + 0 * state.hidden.sum().item()",
    )
    edit(
        folder / "gru.py",
        "\n    def start",
        "        self.output.weight = self.words.weight\n\n    def start",
    )
    planned, sizes = cohorts()
    assert sizes == [1, 1] and without_ray(planned).complete
    exported = export_model(out=folder / "model", results=folder / "results")
    assert exported.same_outputs == exported.test_inputs


def test_code_in_a_copied_folder_runs_only_if_it_is_trusted(finished, tmp_path, monkeypatch):
    results = shutil.copytree(finished / "results", tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    system = {"out": "model", "where": {"model.kind": "gru:GRU"}}
    with monkeypatch.context() as patch:
        patch.setattr("trainable.usercode.load", None)
        assert run_status().complete and "Repetition" in render_report(load_report(table="all"))
        for command in (plan_resumption, lambda: export_model(**system)):
            with pytest.raises(InputError, match="--trust-code"):
                command()
    assert plan_resumption(results=finished / "results").cohorts == []
    assert plan_resumption(trust_code=True, results=results).cohorts == []
    exported = export_model(**system, trust_code=True)
    assert exported.same_outputs == exported.test_inputs
    corpus = re.findall('source = "(.*)"', (finished / "small.toml").read_text())[0]
    with pytest.raises(InputError, match=r"gru:GRU.*--trust-code"):
        generate_comments("model", corpus)
    comments = generate_comments("model", corpus, trust_code=True)
    shutil.copy(finished / "gru.py", tmp_path)
    assert generate_comments("model", corpus) == comments


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("plugins.toml", "losses:", "loses:", r"no loses\.py. Put it beside the study"),
        ("plugins.toml", ":Logistic", ":logistik", 'Did you mean "Logistic"'),
        ("plugins.toml", "losses:", "losses.", "Or name your own as module:name"),
        ("plugins.toml", "metrics:Repetition", "metrics:Bleu", 'there is a metric "bleu"'),
        ("losses.py", "(Loss)", "", "not a loss. Write a class that derives from"),
        ("losses.py", "softplus(contrast", "soft(contrast", r"losses.py, line 11: NameError"),
        ("losses.py", "- gold)", "- gold).mean()", "a value for each entry"),
        ("losses.py", "def penalty", "def penality", "Override surprise or penalty"),
        ("losses.py", "(Loss):", "(Loss)", r"SyntaxError.*line 7"),
        ("metrics.py", "from trainable", "from trainabel", "metrics.py, line 1: ModuleNotFound"),
        ("metrics.py", "), len(output)", ")", r"two finite numbers"),
        ("gru.py", "hidden, shape.words", "hidden, shape.words + 1", "a column for each of"),
        ("gru.py", "nn.Dropout(settings.dropout)", "nn.BatchNorm1d(16)", "changes its buffer"),
        ("gru.py", "def step", "def stop", "needs a step"),
    ],
)
def test_a_fault_in_the_users_code_is_named_before_anything_trains(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=message):
        plan(folder)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("size", [1, 2])
def test_a_frozen_parameter_stays_as_it_was_across_a_resume(
    corpus, folder, new_store, precision, size
):
    (folder / "frozen.py").write_text(
        "from trainable.models.paper import EncoderDecoder\n"
        "class Frozen(EncoderDecoder):\n"
        "    def __init__(self, shape, settings):\n"
        "        super().__init__(shape, settings)\n"
        "        self.encoder.requires_grad_(False)\n"
        "        self.words.requires_grad = False\n"
    )
    trials = [
        replace(trial_with(corpus, folder, *loss, kind="frozen:Frozen"), precision=precision)
        for loss in (["base"], ["token", 5.0])[:size]
    ]
    first = Cohort(trials, corpus, CPU).optimizer.weights(0)
    store = new_store()
    for epochs in (1, 2):
        train_all(store, trials, epochs)
    for own in (store.trial(trial.id) for trial in trials):
        last = read_tensors(own.checked_file("weights", own.commits()[1]))
        unchanged = {name for name in first if last[name].equal(first[name])}
        assert unchanged == {"words", *(name for name in first if name.startswith("encoder."))}


def test_a_wholly_frozen_model_is_scored_as_it_stands(corpus, folder):
    edit(
        folder / "gru.py", "\n    def start", "        self.requires_grad_(False)\n\n    def start"
    )
    cohort = Cohort([trial_with(corpus, folder, kind="gru:GRU")], corpus, CPU)
    first = {name: weight.clone() for name, weight in cohort.optimizer.weights(0).items()}
    cohort.train_epoch(1)
    assert all(weight.equal(first[name]) for name, weight in cohort.optimizer.weights(0).items())
