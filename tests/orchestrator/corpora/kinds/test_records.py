"""Studies of records, from a user's files to tables, pages and generated text."""

import json
import re
import shutil

import openpyxl
import pytest

from orchestrator import (
    InputError,
    audit_corpus,
    export_humaneval,
    export_model,
    export_run,
    generate_comments,
    init_study,
    load_report,
    plan_resumption,
    plan_study,
    render_report,
    score_file,
    verify_store,
)
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.report.texts import texts_of
from orchestrator.study.reading import load_study
from tests.restaurants import STUDY, write_corpus
from tests.support import d2tctl, read_lines, without_ray, write_lines

pytestmark = pytest.mark.usefixtures("unprobed")

GRIDS = """
[[grid]]
"model.copy" = [false, true]
"model.controls" = ["none"]
[[grid]]
"model.copy" = [true]
"model.checklist" = [true]
"model.controls" = ["tokens", "embeddings"]
[[grid]]
"model.delexicalise" = [["name"]]
loss = ["base", "token"]
strength = [3]
[select]
rows = ["loss", "model.copy", "model.controls", "model.delexicalise"]
targets = ["fact_errors"]
"""
COPYING = {"loss": "base", "where": {"model.copy": True, "model.controls": "embeddings"}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    write_corpus(folder / "data")
    (folder / "mine.toml").write_text(
        f'[data]\nsource = "data"\ncontrols = ["style"]\n{STUDY}{GRIDS}'
    )
    assert without_ray(plan(folder)).complete
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def plan(folder, *overrides):
    return plan_study(folder / "mine.toml", overrides=overrides, results=folder / "results")


def rows(folder):
    return json.loads(render_report(load_report(results=folder / "results"), "json"))["rows"]


def base_scores(folder):
    """By copy, controls and delexicalise."""
    keys = ("model.copy", "model.controls", "model.delexicalise")
    scores = {}
    for row in rows(folder):
        if row["loss"] == "base":
            scores[tuple(row[key] for key in keys)] = row["test"]
    return scores


def test_names_never_seen_in_training_are_written_by_copying_or_by_placeholders(finished):
    scores = base_scores(finished)
    assert scores[False, "none", "none"]["missing"] >= 25  # Every name, of up to four facts.
    assert scores[True, "none", "none"]["missing"] < 5
    assert scores[False, "embeddings", "name"]["missing"] < 5


def test_a_control_is_obeyed_as_tokens_or_embeddings_and_by_chance_without(finished):
    scores = base_scores(finished)
    assert scores[True, "tokens", "none"]["obedience"] > 90
    assert scores[True, "embeddings", "none"]["obedience"] > 90
    assert scores[True, "none", "none"]["obedience"] < 75


def test_an_exported_model_describes_new_records_in_the_style_asked_for(finished, tmp_path):
    exported = export_model(out=tmp_path / "model", results=finished / "results", **COPYING)
    assert exported.same_outputs == exported.test_inputs == 24
    (tmp_path / "new.csv").write_text(
        "Food;Name;Style;Price\nThai;Zanzibar;warm;cheap\nGreek;Quux;plain;moderate\n"
    )
    texts = [each.text for each in generate_comments(tmp_path / "model", tmp_path / "new.csv")]
    assert texts == [
        "Zanzibar serves Thai food and is cheap, so do come!",
        "Quux serves Greek food and is moderate.",
    ]
    command = ["generate", "model", "--data", "new.csv", "--control", "style=Plain", "--beam", "3"]
    assert (
        d2tctl(*command, cwd=tmp_path).stdout.splitlines()[0]
        == "Zanzibar serves Thai food and is cheap."
    )
    for text, controls, message in (
        ("food\nThai\n", {}, "it has no style.*--control style=VALUE"),
        ("food\nThai\n", {"style": "worm"}, 'Did you mean "warm"'),
        ("food\nThai\n", {"stile": "warm"}, 'Did you mean "style"'),
        ("food,prise\nThai,low\n", {"style": "warm"}, 'Did you mean "price"'),
    ):
        (tmp_path / "new.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            generate_comments(tmp_path / "model", tmp_path / "new.csv", controls=controls)


@pytest.mark.parametrize(
    "copies, delexicalised, is_told",
    [(False, "none", True), (True, "none", False), (False, "name", False)],
)
def test_generate_names_a_value_that_its_model_cannot_write(
    finished, tmp_path, copies, delexicalised, is_told
):
    controls = "embeddings" if delexicalised == "name" else "none"
    where = {"model.copy": copies, "model.controls": controls, "model.delexicalise": delexicalised}
    export_model(out=tmp_path / "model", loss="base", where=where, results=finished / "results")
    (tmp_path / "new.csv").write_text("name,food,style\nTrain1x,Thai,warm\nZanzibar,Thai,warm\n")
    done = d2tctl("generate", "model", "--data", "new.csv", cwd=tmp_path)
    assert bool(re.search(r"1 of 2 inputs .* name\[Zanzibar\]\. ", done.stderr)) == is_told
    assert ("Zanzibar" in done.stdout) != is_told


def test_a_beam_decodes_only_selected_checkpoints_and_the_tables_show_its_outputs(copy):
    changes = ["grid.train.epochs=[1]", "grid.loss=[base]", "select.targets=[bleu]"]
    without_ray(plan(copy, *changes))
    greedy = rows(copy)
    epochs = export_run(results=copy / "results")
    planned = plan(copy, *changes, "decode.beam=8", "decode.rerank=true")
    assert planned.cohorts == [] and without_ray(planned).complete
    beamed = rows(copy)
    files = list((copy / "results").glob("trials/*/decoded/*/epochs/*"))
    assert len(files) == len(beamed) == 5 and export_run(results=copy / "results") == epochs
    assert [row["epochs"] for row in beamed] == [row["epochs"] for row in greedy]
    assert sum(r["test"]["fact_errors"] for r in beamed) < sum(
        r["test"]["fact_errors"] for r in greedy
    )

    exported = export_model(out=copy / "model", results=copy / "results", **COPYING)
    assert exported.same_outputs == 24
    comments = generate_comments(copy / "model", copy / "data")
    write_lines(copy / "outputs.jsonl", [{"output": each.text} for each in comments])
    scored = score_file(
        copy / "outputs.jsonl", "e2e", data=copy / "data", controls=["style"]
    ).scores
    assert {m: beamed[3]["test"][m] for m in scored} == pytest.approx(scored)

    files[0].write_bytes(b"cut short")
    assert sum("greedy: its beam search has not been run" in r["warnings"] for r in rows(copy)) == 1
    assert [row["test"] for row in rows(copy)] == [row["test"] for row in greedy]
    without_ray(plan_resumption(results=copy / "results"))
    assert rows(copy) == beamed and verify_store(results=copy / "results").problems == []


def test_the_table_by_rule_subset_does_not_mix_beams_with_greedy_outputs(copy):
    without_ray(plan(copy, "decode.beam=2", "select.targets=[bleu]"))
    text = render_report(load_report(table="rules", results=copy / "results"))
    assert "These are greedy outputs" in text and "not been run" not in text


def test_a_new_lexicon_scores_the_outputs_again_and_retrains_nothing(copy):
    (copy / "data" / "facts.toml").write_text("[fields.name]\nchecked = false\n")
    planned = plan(copy)
    assert planned.cohorts == [] and without_ray(planned).complete
    assert base_scores(copy)[False, "none", "none"]["missing"] < 10


def test_tables_pages_and_sheets_show_the_record(finished, tmp_path, browse):
    results = finished / "results"
    report = load_report(table="all", results=results)
    assert "Fact errors" in render_report(report) and "case:lc" in render_report(report)
    (tmp_path / "page.html").write_text(render_report(report, "html"), encoding="utf-8")
    name = read_lines(finished / "data" / "test.jsonl")[0]["name"]
    card = browse(tmp_path / "page.html").locator("article").first.inner_text()
    assert f"name[{name}], food[" in card and f"{name} serves" in card
    texts = texts_of(report.chooser.run, *list(report.chooser.bases[0].checkpoints.values())[:1])
    food = texts.record(0).split("food[")[1].partition("]")[0].lower()
    other = "thai" if food != "thai" else "greek"
    spans = texts.marked(0, (food, "food", "and", food, "or", other, "food"))
    assert [span.text.split()[0].lower() for span in spans if span.is_wrong] == [food, other]
    export_humaneval(out=tmp_path / "judging", results=results)
    sheet = openpyxl.load_workbook(tmp_path / "judging" / "judge" / "sheet.xlsx").worksheets[0]
    assert sheet["B1"].value == "record" and sheet["B2"].value.startswith("name[Test")
    assert "style[" in card and "style[" not in sheet["B2"].value
    assert "previous close" not in render_report(report, "html").partition("<script")[0]
    assert "describes the record" in browse(tmp_path / "judging" / "judge" / "page.html").content()


def test_lengths_are_a_texts_own_in_training_and_asked_for_in_turn_elsewhere(finished):
    corpus = read_corpus(DataSettings(str(finished / "data"), controls=("length", "style")))
    assert [g.controls["length"] for g in corpus.splits["test"].records[:4]] == [
        "short",
        "medium",
        "long",
        "short",
    ]
    lengths = {}
    for given, texts in zip(
        corpus.splits["train"].records, corpus.references("train"), strict=True
    ):
        if len(given.record) == 4:
            lengths.setdefault(given.controls["length"], []).extend(map(len, texts))
    assert max(lengths.pop("short")) < min(min(others) for others in lengths.values())


@pytest.mark.long
def test_a_corpus_of_records_is_audited_and_gets_a_study_that_runs(copy):
    audit = audit_corpus(copy / "data")
    assert audit["warnings"] == [] and audit["rule_table"] == "facts"
    commonest, nearest = (each["valid"]["bleu"] for each in audit["baselines"].values())
    assert nearest > 70 > commonest
    starter = init_study(copy / "new", copy / "data")
    assert without_ray(
        plan_study(starter.study, profile="quick", results=copy / "results")
    ).complete
    shutil.copy(copy / "data" / "train.jsonl", copy / "data" / "test.jsonl")
    warnings = "\n".join(plan(copy, "data.controls=[style,length]").warnings)
    assert re.search(r"Leakage: (\d+) of \1 test inputs are also in train", warnings)


def test_doubtful_records_are_named_and_a_column_may_not_hide_the_length_control(copy):
    row = {"name": "A", "food": "NA", "kids": True, "length": "3 m", "text": "A is 3 m high."}
    for split in ("train", "valid", "test"):
        write_lines(copy / "data" / f"{split}.jsonl", [row | {"style": split, split: "A"}])
    found = audit_corpus(copy / "data")["record_warnings"]
    expected = ["learn them: valid.", "learn them: test.", "food[NA]", "do not check food, kids,"]
    assert len(found) == 4 and all(map(str.__contains__, found, expected))
    (copy / "outputs.txt").write_text("A.")
    *doubts, distrust = score_file(copy / "outputs.txt", "e2e", data=copy / "data").warnings
    assert doubts == found and "cannot be trusted" in distrust
    assert found[0] in plan(copy).warnings
    with pytest.raises(InputError, match="Rename the column"):
        plan(copy, "data.controls=[length]")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("grid.model.delexicalise=[nam]", 'Did you mean "name"'),
        ("model.attention=false", "works through attention"),
        ("data.controls=[stile]", 'Did you mean "style"'),
        ("data.controls=[]", "there are no controls"),
        ("decode.rerank=true", "Add beam = 10"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(finished, override, message):
    with pytest.raises(InputError, match=message):
        plan(finished, override)


@pytest.mark.parametrize(
    "overrides",
    [["model.copy=true"], ["select.targets=[missing]"], ["decode.beam=2", "decode.rerank=true"]],
)
def test_what_is_for_records_is_refused_on_numbers(tiny_study, tmp_path, overrides):
    with pytest.raises(InputError, match="needs a corpus of records"):
        plan_study(tiny_study, overrides=overrides, results=tmp_path)


@pytest.mark.long
def test_tv_trains_and_the_packaged_studies_load(public_data, tmp_path):
    assert load_study("e2e_models", "quick").decoding.beam == 1
    small = ["grid.loss=[base]", "grid.seed=[0]", "train.epochs=1", "data.scale=0.05"]
    small += ["model.hidden=16", "model.delexicalise=[name,family]", "eval.max_tokens=5"]
    small += ["decode.beam=1", "decode.rerank=false", "decode.length_penalty=0"]
    planned = plan_study("e2e", overrides=small, data=public_data / "rnnlg-tv", results=tmp_path)
    (trial,) = without_ray(planned).trials
    assert 50 < trial.commits[0]["valid_missing"] <= 100
