"""A test split that has no references: read, decoded, and scored on what needs none."""

import json

import pyarrow.parquet as pq
import pytest

from orchestrator import InputError, plan_study
from orchestrator.corpora.records.reading import read_records
from tests.orchestrator.running import command
from tests.pretrained import tiny_writer
from tests.restaurants import write_corpus
from tests.support import read_lines, without_ray, write_lines

STUDY = """
data.source = "data"
eval.max_tokens = 12
select = { targets = ["bleu", "fact_errors"], metrics = ["chrf", "own:Words", "own:Overlap"] }
train = { epochs = 1, epoch_size = 40, precision = "fp32", rule_table = "facts" }
[[grid]]
loss = ["base", "token"]
strength = [1]
seed = [0, 1, 2]
"""
OWN = """
from trainable.plugins import Metric

class Words(Metric):
    needs_references = False

    def count(self, output, case):
        return len(output), 100

class Overlap(Metric):
    def count(self, output, case):
        return len(set(output) & set(case.references[0])), len(case.references[0])
"""


def read_with_test(folder, test):
    for split in ("train", "valid"):
        (folder / f"{split}.csv").write_text("name,food,text\nAromi,Greek,Aromi is Greek.\n")
    (folder / "test.csv").write_text(test)
    return read_records(folder)


@pytest.mark.parametrize(
    "test", ["name,food\nA,Thai\nA,Thai\n", "name,food,text\nA,Thai,\nA,Thai,\n"]
)
def test_each_row_is_an_input(tmp_path, test):
    corpus = read_with_test(tmp_path, test)
    assert corpus.records("test") == [(("name", "A"), ("food", "Thai"))] * 2
    assert any("it has no references" in note for note in corpus.notes)


@pytest.mark.parametrize(
    "test", ["name,food,sentence\nA,Thai,A is Thai.\n", "name,food,text\nA,Thai,A is.\nB,Thai,\n"]
)
def test_texts_that_are_misnamed_or_partly_missing_are_refused(tmp_path, test):
    with pytest.raises(InputError, match='"text"'):
        read_with_test(tmp_path, test)


@pytest.mark.parametrize("pretrained", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_study_writes_its_outputs_and_the_metrics_that_need_none(tmp_path, unprobed, pretrained):
    data = write_corpus(tmp_path / "data")
    rows = read_lines(data / "test.jsonl")
    for row in rows:
        del row["text"]
    write_lines(data / "test.jsonl", rows)
    (tmp_path / "mine.toml").write_text(STUDY)
    (tmp_path / "own.py").write_text(OWN)
    overrides = ["model.hidden=16"]
    if pretrained:
        overrides = [f"model.pretrained={tiny_writer(tmp_path / 'model', 'llama')}"]
    plan = plan_study(tmp_path / "mine.toml", overrides=overrides, results=tmp_path / "results")
    without_ray(plan)

    def run(*arguments):
        return command(*arguments, cwd=tmp_path).stdout

    printed = run("report", "--format", "json")
    assert "NaN" not in printed
    base = json.loads(printed)["rows"][0]
    scored = {metric for metric, score in base["test"].items() if score is not None}
    assert {"fact_errors", "recall", "words"} <= scored
    assert scored.isdisjoint({"bleu", "accuracy", "chrf", "overlap"})
    assert None not in [base["valid"][metric] for metric in ("bleu", "chrf", "overlap")]
    tables = " ".join(run("report", "--table", "all").split())
    assert "The test split has no references" in tables and "PARTIAL" not in tables
    run("report", "--out", "page.html")

    run("study", "export", "--outputs", "--out", "outputs.parquet")
    outputs = pq.read_table(tmp_path / "outputs.parquet").to_pylist()
    assert [each["input_id"] for each in outputs[:24]] == [f"test-{n}" for n in range(1, 25)]
    (tmp_path / "system.txt").write_text("".join(f"{row['name']} is good.\n" for row in rows))
    scores = json.loads(run("score", "system.txt", "--data", "data", "--json"))
    assert scores["bleu"] is None and scores["fact_errors"] > 0
    run("data", "audit", "data")
    run("data", "stats", "data")
    run("data", "show", "data", "--split", "test")
