"""A run's results as DataFrames."""

import csv
import io

import pandas as pd
import pytest

from orchestrator import export_run, load_report, plan_study, render_report
from tests import restaurants
from tests.orchestrator.scripted import AWKWARD, INPUTS, sentence
from tests.support import d2tctl, read_lines, without_ray

pytestmark = pytest.mark.usefixtures("unprobed")

TWO_SIZES = """
train.epochs = 2
select.targets = ["bleu"]
[[grid]]
loss = ["base", "token"]
strength = [1]
"model.hidden" = [8, 16]
"""


@pytest.fixture(scope="module")
def report(scripted):
    return load_report(results=scripted)


def test_the_epochs_are_the_exported_ones_in_plain_types(report, scripted):
    epochs, exported = report.epochs(), export_run(results=scripted)
    assert list(epochs.columns) == exported.column_names and len(epochs) == 15 * 2
    assert epochs.test_error_rate.tolist() == exported["test_error_rate"].to_pylist()
    assert epochs[["seed", "epoch", "strength"]].dtypes.tolist() == ["int64", "int64", "float64"]
    assert epochs.strength.isna().tolist() == (epochs.loss == "base").tolist()


def test_the_selected_rows_are_the_main_table_as_numbers(report):
    selected = report.selected()
    printed = list(csv.DictReader(io.StringIO(render_report(report, "csv"))))
    assert sorted(selected.columns) == sorted(printed[0])
    assert selected.test_bleu.tolist() == [float(row["test_bleu"]) for row in printed]

    token = selected.set_index(["target", "loss"]).loc["error_rate", "token"]
    assert (token.strength, token.seeds, token.epochs) == (10, (0, 1, 2), (2, 2, 2))
    assert token.test_error_rate == pytest.approx(100 * 5 / INPUTS)
    assert token.test_error_rate_sd == 0
    assert selected[selected.star].loss.tolist() == ["token"]
    assert selected.complete.all() and selected.simulated.all()


def test_the_frames_do_not_depend_on_the_table_shown(report, scripted):
    other = load_report(results=scripted, table="data", paper=True)
    pd.testing.assert_frame_equal(other.selected(), report.selected())


def test_an_output_comes_with_its_prices_and_references(report, scripted):
    outputs, exported = report.outputs(), export_run(results=scripted, outputs=True)
    added = [name for name in outputs.columns if name not in exported.column_names]
    assert added == ["prices", "previous_close", "closes"]
    assert outputs.output_text.tolist() == exported["output_text"].to_pylist()

    first = outputs.iloc[0]
    assert (first.loss, first.input_id) == ("base", "simulated-<i>0")
    assert first.prices == (19990, 20100, 20147.8)
    assert (first.previous_close, first.closes) == (20000, (19900, 20000))
    assert (first.output, first.references) == (sentence("反発"), (sentence("続伸"),))
    assert first.reference_text == f"{AWKWARD}、続伸、147円で始まる"
    assert len(outputs.drop_duplicates(["prices", "output"])) == 4


def test_an_output_comes_with_its_own_record(tmp_path):
    corpus, study = restaurants.write_corpus(tmp_path / "data"), tmp_path / "mine.toml"
    study.write_text(f"{restaurants.STUDY}[[grid]]\nseed = [0, 1]\n")
    without_ray(
        plan_study(study, data=corpus, overrides=["train.epochs=1"], results=tmp_path / "r")
    )
    report = load_report(results=tmp_path / "r")

    outputs, rows = report.outputs(), read_lines(corpus / "test.jsonl") * 2
    assert not {"prices", "previous_close", "closes"} & set(outputs.columns)
    for output, row in zip(outputs.itertuples(), rows, strict=True):
        assert output.record.startswith(f"name[{row['name']}], food[{row['food']}]")
        assert output.reference_text.startswith(row["name"])
    assert report.selected().test_fact_errors.notna().all()


def test_an_empty_row_leaves_every_column_its_type(fabricate):
    results = fabricate(TWO_SIZES, lambda axes, epoch: {} if axes["loss"] == "base" else None)
    selected = load_report(results=results).selected()
    assert selected["model.hidden"].dtype == "Int64"
    assert selected["model.hidden"].isna().tolist() == [False, True]
    assert selected.seeds.tolist() == [(0,), ()]
    assert selected[["p_value", "test_bleu_sd"]].dtypes.tolist() == ["float64", "float64"]
    assert "unfinished" in selected.verdict_withheld[1] and not selected.complete.any()


def test_a_run_with_no_epoch_has_empty_frames(fabricate):
    report = load_report(results=fabricate(TWO_SIZES, lambda axes, epoch: None))
    epochs, outputs = report.epochs(), report.outputs()
    assert epochs.empty and epochs.valid_bleu.dtype == "float64"
    assert outputs.empty and "output_text" in outputs


@pytest.mark.parametrize("command", ["--help", "study status", "report", "report --format html"])
def test_light_commands_do_not_import_pandas(scripted, command):
    done = d2tctl(*command.split(), cwd=scripted.parent, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not {"pandas", "torch", "ray"} & imported
