"""One checkpoint has one score, however its outputs leave the store."""

import json
from datetime import datetime
from itertools import pairwise
from random import Random

import pyarrow.compute as pc
import pytest

from orchestrator import (
    InputError,
    export_model,
    export_run,
    generate_comments,
    import_corpus,
    plan_study,
    score_file,
)
from orchestrator.corpora.kinds import truce
from orchestrator.corpora.kinds.truce import Truce
from orchestrator.corpora.market.simulator import Simulation
from orchestrator.report.export import write_table
from tests.orchestrator.corpora.market.importing.files import (
    comment_file,
    price_file,
    walk,
    weekdays,
)
from tests.support import d2tctl, without_ray, write_lines

pytestmark = pytest.mark.usefixtures("unprobed")

RULES = {"records": "e2e", "market": "nikkei", "imported": "truce", "truce": "truce"}
CONTROLS = ("style", "length")
STUDY = """
[data]
source = "data"
{data}
[model]
hidden = 24
word_embedding = 12
{model}
[train]
epochs = 8
batch_size = 10
learning_rate = 0.03
precision = "fp32"
rule_table = "{rules}"
[eval]
max_tokens = 16
[[grid]]
loss = ["base"]
seed = [0, 1]
"""


def write_records(folder):
    """Its texts have words too rare to learn, and its test records often lack a landmark."""
    random = Random(0)
    for split, size in (("train", 120), ("valid", 8), ("test", 8)):
        records = []
        for number in range(size):
            record = {"name": f"{split}{number}x", "price": random.choice(["cheap", "expensive"])}
            if split == "train" or number % 2:
                record["nearBy"] = f"Inn{number}x"
            records.append(record)
        rows = []
        for style, ending in (("plain", "."), ("warm", ", so do come!")):
            for record in records:
                rare_word = f"w{random.random():.9f}w".replace("0.", "")
                place = record.get("nearBy", "us")
                text = f"{record['name']} is {record['price']} and {rare_word} near {place}{ending}"
                rows.append(record | {"style": style, "text": text})
        write_lines(folder / f"{split}.jsonl", rows)


def write_truce(folder):
    random = Random(0)
    for split, name in Truce.file_names.items():
        entries = {}
        for number in range(80 if split == "train" else 10):
            step, term = random.choice([(1, "Rises"), (-1, "Declines")])
            captions = [
                f"{term} w{random.randrange(10**9)} at the {end}." for end in ("end", "top")
            ]
            series = [step * at + random.random() for at in range(truce.POINTS)]
            entries[f"{split}_{number}"] = {"series": series, "annotations": captions}
        (folder / name).write_text(json.dumps(entries))


def write_imported(folder):
    prices = walk(weekdays(count=120))
    comments = [
        (
            datetime(day.year, day.month, day.day, 16),
            f"The index {'rises' if prices[day] > prices[before] else 'declines'} to "
            f"{int(prices[day]):,} at the close",
        )
        for before, day in pairwise(prices)
    ]
    files = {"N225": price_file(folder.parent, prices)}, comment_file(folder.parent, comments)
    import_corpus(*files, out=folder, timezone="Asia/Tokyo")


WRITERS = {
    "records": write_records,
    "market": lambda folder: Simulation(scale=0.01, seed=0).write(folder),
    "imported": write_imported,
    "truce": write_truce,
}


class Finished:
    def __init__(self, kind, folder):
        self.kind = kind
        self.folder = folder
        results = folder / "results"
        (folder / "data").mkdir()
        WRITERS[kind](folder / "data")
        if kind == "records":
            data = f"controls = {list(CONTROLS)}"
            model = 'delexicalise = ["name", "nearBy"]'
        else:
            data = ""
            model = "encoder_hidden = 6\nencoder_output = 2"
        if kind in ("records", "truce"):
            model += "\nmin_word_count = 3"
        (folder / "mine.toml").write_text(STUDY.format(data=data, model=model, rules=RULES[kind]))
        assert without_ray(plan_study(folder / "mine.toml", results=results)).complete
        self.everything = export_run(outputs=True, results=results)
        self.outputs = self.everything.filter(pc.field("seed") == 0)
        (epoch,) = set(self.outputs["epoch"].to_pylist())
        epochs = export_run(results=results)
        (self.record,) = epochs.filter(
            (pc.field("seed") == 0) & (pc.field("epoch") == epoch)
        ).to_pylist()
        export_model(out=folder / "model", loss="base", target="bleu", seed=0, results=results)

    def exported(self, name, table=None):
        write_table(self.outputs if table is None else table, self.folder / name)
        return self.folder / name

    def generated(self, name):
        d2tctl("generate", "model", "--data", "data", "--out", name, cwd=self.folder)
        return self.folder / name

    def score(self, path, **changes):
        controls = CONTROLS if self.kind == "records" else ()
        options = {"data": self.folder / "data", "controls": controls} | changes
        return score_file(path, RULES[self.kind], **options).scores

    def assert_same_scores(self, path, **changes):
        scores = self.score(path, **changes)
        assert scores == pytest.approx({name: self.record[f"test_{name}"] for name in scores})
        assert scores["bleu"] > 0 and scores["recall"] is not None
        return scores


@pytest.fixture(scope="module", params=list(RULES))
def study(request, tmp_path_factory):
    return Finished(request.param, tmp_path_factory.mktemp(request.param))


def test_the_outputs_have_what_text_would_lose(study):
    tokens = " ".join(map(" ".join, study.outputs["output"].to_pylist()))
    marks = {"records": ["<unk>", "<nearBy>"], "truce": ["<unk>"]}.get(study.kind, ["<yen val="])
    assert all(mark in tokens for mark in marks)


def test_a_parquet_export_has_the_studys_scores(study):
    path = study.exported("a.parquet")
    assert ("fact_errors" in study.assert_same_scores(path)) == (study.kind == "records")
    study.assert_same_scores(path, data=None, controls=())
    backwards = study.outputs.take(list(range(len(study.outputs)))[::-1])
    study.assert_same_scores(study.exported("b.parquet", backwards))


def test_generated_json_lines_have_the_studys_scores(study):
    study.assert_same_scores(study.generated("a.jsonl"))


def test_text_has_the_studys_scores_unless_its_numbers_were_filled_in(study):
    lines = study.folder / "a.txt"
    comments = generate_comments(study.folder / "model", study.folder / "data")
    lines.write_text("".join(f"{each.text}\n" for each in comments), encoding="utf-8")
    for path in (study.exported("a.csv"), lines):
        if study.kind in ("records", "truce"):
            study.assert_same_scores(path)
        else:
            with pytest.raises(InputError, match=r"scored as tokens.*\.parquet"):
                study.score(path)


@pytest.mark.parametrize("name", ["all.parquet", "all.csv"])
def test_an_export_of_several_checkpoints_is_refused(study, name):
    with pytest.raises(InputError, match=r'2 checkpoints.*one "trial_id" and "epoch"'):
        study.score(study.exported(name, study.everything))


@pytest.mark.parametrize("study", ["records"], indirect=True)
@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_an_export_is_not_paired_with_other_inputs_of_the_same_ids(study, name):
    with pytest.raises(InputError, match=r"row 3: its references are not .* with --control"):
        study.score(study.exported(name), controls=())
