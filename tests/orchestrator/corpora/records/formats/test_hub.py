"""Exports of Hugging Face datasets and of GEM: their folders and their columns."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orchestrator.corpora.records.formats import folders
from orchestrator.corpora.records.reading import corpus_files, read_records
from tests.orchestrator.corpora.records.files import corpus, gold, inputs
from trainable.errors import InputError

SPLITS = ("train", "validation", "test")
TEXTS = ["Ada is of Bath.", "Bath has Ada."]
PAIRS = "name[Ada], town[Bath]"
TRIPLE = "(Ada | home town | Bath)"
LISTED = [["Ada", "HOME_TOWN", "Bath"]]


def parquet(folder, rows, name, splits=SPLITS):
    for split in splits:
        path = folder / name.format(split)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), path)
    return folder


def gem(**columns):
    """A row for each text, as in GEM's training splits."""
    return [
        {"gem_id": f"a-{at}", "gem_parent_id": f"a-{at}", **columns}
        | {"target": text, "references": []}
        for at, text in enumerate(TEXTS)
    ]


EXPORTS = {
    "fields": (gem(name="Ada", town="Bath"), PAIRS),
    "references": ([{"mr": PAIRS, "target": TEXTS[0], "references": TEXTS}], PAIRS),
    "gem e2e": (gem(meaning_representation=PAIRS), PAIRS),
    "gem viggo": (gem(meaning_representation=f"inform({PAIRS})"), f"act[inform], {PAIRS}"),
    "gem web_nlg": (gem(input=["Ada | homeTown | Bath"], category="A", webnlg_id="a/1"), TRIPLE),
    "gem dart": (gem(dart_id=0, tripleset=LISTED, target_sources=["wiki"]), TRIPLE),
    "e2e": ([{"meaning_representation": PAIRS, "human_reference": t} for t in TEXTS], PAIRS),
    "dart": ([{"tripleset": LISTED, "annotations": {"source": ["a", "a"], "text": TEXTS}}], TRIPLE),
    "web_nlg": (
        [
            {
                "modified_triple_sets": {"mtriple_set": [["Ada | homeTown | Bath"]]},
                "lex": {"text": TEXTS},
            }
        ],
        TRIPLE,
    ),
    "typed": ([{"n": [1, 2], "x": 3.0, "ok": True, "text": TEXTS}], "n[1], n[2], x[3], ok[true]"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_the_same_as_json_lines_and_as_parquet(tmp_path, name):
    rows, shown = EXPORTS[name]
    assert inputs(corpus(tmp_path / "lines", rows, splits=SPLITS)) == [(shown, TEXTS)]
    assert inputs(parquet(tmp_path / "typed", rows, "{}.parquet")) == [(shown, TEXTS)]


def test_gems_entries_stay_apart_and_keep_their_ids_and_labels(tmp_path):
    rows = [row | {"webnlg_id": row["gem_id"]} for row in EXPORTS["gem web_nlg"][0]]
    found = gold(corpus(tmp_path, rows, splits=[*SPLITS, "challenge_test_numbers"]))
    assert [each.row_ids for each in found.inputs["test"]] == [("a-0",), ("a-1",)]
    assert dict(found.inputs["test"][0].labels)["category"] == "A"


@pytest.mark.parametrize(
    "names",
    [
        ["{}-00000-of-00002.parquet", "{}-00001-of-00002.parquet"],
        ["data/{}-00000-of-00002-9a3f.parquet", "data/{}-00001-of-00002-77c0.parquet"],
        ["e2e_nlg-{}-00000-of-00002.parquet", "e2e_nlg-{}-00001-of-00002.parquet"],
        ["{}/0000.parquet", "{}/0001.parquet"],
    ],
)
def test_shards_are_read_in_order(tmp_path, names):
    for name, row in zip(names, gem(mr=PAIRS), strict=True):
        parquet(tmp_path, [row], name)
    assert inputs(tmp_path) == [(PAIRS, TEXTS)]


def test_tables_are_still_the_corpus_beside_their_copies_in_parquet(tmp_path):
    parquet(corpus(tmp_path, gem(mr=PAIRS)), gem(mr=PAIRS), "{}.parquet")
    assert {path.suffix for path in corpus_files(tmp_path)} == {".jsonl"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["val.tsv", "test.tsv"], "train.tsv is missing"),
        (["dart-v1.1.1-full-dev.json"], "dart-v1.1.1-full-train.json is missing"),
        (["test-fixed.csv"], "train-fixed.no-ol.csv is missing"),
        (["train/1/a.xml", "dev/1/a.xml"], "test/ is missing"),
        (["train.parquet", "val.parquet", "test-00000-of-00002.parquet"], "not the shards"),
        (["train.parquet", "val.parquet", "dev.parquet", "test.parquet"], "both the valid split"),
        (["train/a.xml", "train/b.xml", "dev/a.xml", "test/a.xml"], "train split has over 3 bytes"),
    ],
)
def test_a_folder_that_is_not_whole_says_why(tmp_path, monkeypatch, names, message):
    monkeypatch.setattr(folders, "MAX_SPLIT_BYTES", 3)
    with pytest.raises(InputError, match=message):
        read_records(corpus(tmp_path, "ab", "{}", names))
