"""Exporting a model that was really trained, and writing with it."""

import json
import re
import shutil

import pytest

from orchestrator import (
    InputError,
    export_model,
    export_run,
    generate_comments,
    load_report,
    plan_study,
    render_report,
)
from orchestrator.runs.registry import Runs
from tests.support import TINY_STUDY, d2tctl, read_lines, train_all, write_lines

pytestmark = pytest.mark.usefixtures("unprobed")

OVERRIDES = ["data.scale=0.01", "grid.loss=[base,token]", "grid.strength=[10]", "train.epochs=15"]


def trained(folder, study, overrides, **options):
    plan = plan_study(study, overrides=overrides, results=folder / "results", **options)
    Runs(plan.store).save(plan.status.manifest)
    for job in plan.cohorts:
        train_all(plan.store, [entry.trial for entry in job.entries], job.epochs_left)
    return plan.store.location


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "tiny.toml").write_text(TINY_STUDY)
    return trained(folder, folder / "tiny.toml", OVERRIDES)


@pytest.fixture(scope="module")
def model(results):
    options = ["--loss", "token", "--target", "bleu", "--seed", 1, "--out", "model"]
    said = d2tctl("model", "export", *options, cwd=results.parent).stderr
    assert "equal the stored ones on 20 of 20 inputs" in said
    return results.parent / "model"


def test_an_exported_model_writes_the_stored_outputs_alone_and_without_ray(
    results, model, corpus_folder, tmp_path
):
    rows = export_run(outputs=True, results=results).to_pylist()
    stored = [r for r in rows if (r["target"], r["loss"], r["seed"]) == ("bleu", "token", 1)]
    shutil.copytree(model, tmp_path / "model")
    command = ["generate", "model", "--data", corpus_folder, "--json"]
    done = d2tctl(*command, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert not re.search(r"\| +ray$", done.stderr, re.MULTILINE)
    found = [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]
    assert found == [(r["input_id"], r["output_text"], r["output"]) for r in stored]
    assert len({text for _, text, _ in found}) > 1 and "<yen" not in "".join(f[1] for f in found)
    assert [comment.text for comment in generate_comments(model, "simulated")] == [
        f[1] for f in found
    ]


def test_new_prices_need_no_headline_and_are_scaled_as_the_training_ones_were(
    model, corpus_folder, tmp_path
):
    rows = read_lines(corpus_folder / "alignment-test.json")
    scalings = json.loads((model / "features.json").read_text())["scalings"]
    centre, scale = scalings["DJI___standardized_long"]
    raw, scaled = (float(rows[-1][f"DJI___{view}_long"][0]) for view in ("raw", "standardized"))
    assert len(scalings) == 40 and (raw - centre) / scale == pytest.approx(scaled, abs=1e-3)

    needed = [key for key in rows[0] if re.search("___raw|___moving|hour", key)]
    bare = [{key: row[key] for key in needed} for row in rows]
    comments = generate_comments(model, write_lines(tmp_path / "new.jsonl", bare))
    assert [c.text for c in comments] == [c.text for c in generate_comments(model, corpus_folder)]
    assert comments[2].input_id == "3"
    assert len(generate_comments(model, tmp_path / "new.jsonl", beam=4)) == 20


def test_the_default_is_the_seed_that_is_best_on_validation(results, tmp_path):
    export_model(out=tmp_path / "m", target="bleu", results=results)
    rows = json.loads(render_report(load_report(results=results), "json"))["rows"]
    best = max(rows[1]["seeds"].values(), key=lambda seed: seed["valid"]["bleu"])
    origin = json.loads((tmp_path / "m" / "settings.json").read_text())["origin"]
    assert origin["trial_id"] == best["trial_id"]


def test_what_cannot_be_exported_or_read_is_named(results, model, tmp_path):
    copy = shutil.copytree(results, tmp_path / "results")
    for path in copy.glob("trials/*/weights/*"):
        path.unlink()
    for options, message in [
        ({"loss": "sent"}, 'unknown loss "sent"'),
        ({"target": "blue"}, 'Did you mean "bleu"'),
        ({"where": {"rules": "same_type"}}, "Choices: all"),
        ({"where": {"strength": 10}}, 'unknown row axis "strength"'),
        ({"seed": 7}, "Choices: 0, 1"),
        ({"results": copy}, "weights are not in .* trains them again"),
    ]:
        with pytest.raises(InputError, match=message):
            export_model(out=tmp_path / "m", **{"results": results} | options)
    assert not (tmp_path / "m").exists()
    with pytest.raises(
        InputError, match="line 1: the model reads the index DJI, but the row has X"
    ):
        generate_comments(model, write_lines(tmp_path / "a", [{"jst_hour": 9, "X___raw_long": []}]))
    (shutil.copytree(model, tmp_path / "cut") / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged or incomplete"):
        generate_comments(tmp_path / "cut", "simulated")


def test_a_truce_model_describes_a_bare_series(public_data, tmp_path):
    overrides = ["grid.loss=[base]", "grid.seed=[0]", "train.epochs=1", "train.precision=fp32"]
    results = trained(tmp_path, "truce", overrides, data=public_data / "truce")
    assert export_model(out=tmp_path / "m", target="bleu", results=results)[1:3] == (190, 190)
    (tmp_path / "new.json").write_text(json.dumps({"mine": {"series": list(range(12))}}))
    (comment,) = generate_comments(tmp_path / "m", tmp_path / "new.json", beam=3)
    assert comment.input_id == "mine" and comment.text == " ".join(comment.tokens) != ""
