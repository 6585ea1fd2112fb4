"""data.reader, with the reader of docs/plugins.md and one of numbers."""

import pytest

from orchestrator import InputError, export_model, generate_comments, load_report, plan_study
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from tests import restaurants
from tests.orchestrator.examples import EXAMPLES
from tests.support import read_lines, without_ray, write_lines
from trainable.corpus.record_text import show

pytestmark = pytest.mark.usefixtures("unprobed")

SMALL = ["model.hidden=16", "model.word_embedding=8", "train.epochs=2", "eval.max_tokens=12"]
SLOPES = """
from random import Random
from trainable.plugins import Example, Reader

class Slopes(Reader):
    def read(self, source, split):
        random = Random(split)
        for _ in range(200 if split == "train" else 10):
            slope = random.choice([-1, 1]) * random.uniform(0.5, 1)
            yield Example([f"It {'rises' if slope > 0 else 'declines'}."], numbers=[0, slope])
"""


def as_line(row):
    return " | ".join(f"{key}={value}" for key, value in row.items())


@pytest.fixture
def folder(tmp_path):
    for name in ("parallel.py", "parallel.toml"):
        (tmp_path / name).write_text(EXAMPLES[name])
    (tmp_path / "slopes.py").write_text(SLOPES)
    (tmp_path / "restaurants").mkdir()
    for path in restaurants.write_corpus(tmp_path / "table").iterdir():
        rows = read_lines(path)
        texts = [row.pop("text") for row in rows]
        records = list(map(as_line, rows))
        for suffix, lines in (("src", records), ("tgt", texts)):
            (tmp_path / "restaurants" / f"{path.stem}.{suffix}").write_text("\n".join(lines))
    return tmp_path


def plan(folder, *overrides):
    overrides = [*SMALL, *overrides]
    return plan_study(folder / "parallel.toml", overrides=overrides, results=folder / "results")


def ids(plan):
    return [entry.id for entry in plan.status.manifest.entries]


def test_a_readers_records_reach_a_table_and_are_the_trials_of_the_same_table(folder):
    planned = plan(folder, "data.controls=[style]")
    assert without_ray(planned).complete
    report = load_report(results=folder / "results")
    assert report.selected().test_fact_errors[:2].notna().all()
    assert report.outputs().record[0].startswith("name[Test")
    study = folder / "parallel.toml"
    study.write_text(
        study.read_text().replace('"restaurants", reader = "parallel:Parallel"', '"table"')
    )
    assert ids(plan(folder, "data.controls=[style]")) == ids(planned)


def test_trials_follow_what_it_gives_and_not_its_code(folder):
    before = ids(plan(folder))
    (folder / "parallel.py").write_text(EXAMPLES["parallel.py"] + "# A comment.\n")
    assert ids(plan(folder)) == before
    texts = folder / "restaurants" / "train.tgt"
    texts.write_text(texts.read_text().replace("serves", "offers"))
    assert set(ids(plan(folder))).isdisjoint(before)


def test_a_readers_numbers_are_learnt_and_an_exported_model_reads_new_ones(folder):
    changes = ["data.reader=slopes:Slopes", "train.rule_table=truce", "train.learning_rate=0.02"]
    sizes = ["model.encoder_hidden=8", "model.encoder_output=4", "train.batch_size=5"]
    assert without_ray(plan(folder, *changes, *sizes)).complete
    assert len(load_report(results=folder / "results").outputs().prices[0]) == 2
    export_model(out=folder / "model", target="recall", results=folder / "results")
    new = write_lines(folder / "new.jsonl", [{"numbers": [0, 0.9]}, {"numbers": [0, -0.9]}])
    texts = [each.text for each in generate_comments(folder / "model", new)]
    assert texts == ["it rises.", "it declines."]
    with pytest.raises(InputError, match="line 1: 3 numbers"):
        generate_comments(folder / "model", write_lines(new, [{"numbers": [1, 2, 3]}]))


@pytest.mark.parametrize(
    "body, message",
    [
        ("yield 1 / 0", "faulty.py, line 4: ZeroDivisionError"),
        ("return []", 'no example for the split "train"'),
        ("yield ('a', {'b': 1})", "train example 1: expected a trainable.plugins.Example"),
        ("yield Example('a text', {'b': 1})", "Give a list"),
        ("yield Example(['a'], 'b=1')", "Give a dict"),
        ("yield Example(['a'])", "give every example a record"),
        ("yield Example(['a'], {'b': 1}, [1])", "give every example a record"),
        ("yield Example(['a'], {'text': 1})", '"text" cannot name a field'),
        ("yield Example(['a'], {'b': 1, 'mr': 'c[d]'})", '"mr" cannot name a field'),
        ("yield Example('it rose at the end'.split(), numbers=[1])", "one text's tokens"),
        ("yield Example(['a'], numbers=[1] * len(split))", "test example 1: 4 numbers"),
        ("yield Example(['a'], numbers=[float('nan')])", "NaN"),
    ],
)
def test_a_fault_in_a_reader_is_named(folder, body, message):
    start = "from trainable.plugins import Example, Reader\nclass Own(Reader):\n"
    (folder / "faulty.py").write_text(f"{start}  def read(self, source, split):\n    {body}\n")
    with pytest.raises(InputError, match=message):
        plan(folder, "data.reader=faulty:Own")


def test_values_of_numpy_and_pandas_are_read_as_people_write_them(folder):
    record = "dict(a=np.int64(3), b=pd.NA, c=np.nan, d=pd.Timestamp('2024-05-01').date(), e=(1, 2))"
    (folder / "frames.py").write_text(
        "import numpy as np, pandas as pd\nfrom trainable.plugins import Example, Reader\n"
        "class Own(Reader):\n  def read(self, source, split):\n"
        f"    yield Example(['a b'], {record}.items())\n"
    )
    corpus = read_corpus(DataSettings(str(folder), reader="frames:Own", code_folders=(folder,)))
    expected = (("a", "3"), ("d", "2024-05-01"), ("e", "1"), ("e", "2"))
    assert corpus.splits["test"].records[0].record == expected


@pytest.mark.parametrize(
    "record, shown",
    [
        ("[('Ada', 'bornIn', 'Bath')]", "(Ada | born in | Bath)"),
        ("{'triples': ['Ada | bornIn | Bath']}", "(Ada | born in | Bath)"),
        ("{'a': {'b': {'c': 1}}, 'd': [{'e': 2}]}", "a.b.c[1], d{e[2]}"),
    ],
)
def test_a_readers_record_may_be_triples_or_nested(folder, record, shown):
    start = "from trainable.plugins import Example, Reader\nclass Own(Reader):\n"
    body = f"  def read(self, source, split):\n    yield Example(['a b'], {record})\n"
    (folder / "deep.py").write_text(start + body)
    corpus = read_corpus(DataSettings(str(folder), reader="deep:Own", code_folders=(folder,)))
    assert show(corpus.splits["test"].records[0].record) == shown


def test_a_reader_needs_a_source(folder):
    with pytest.raises(InputError, match="no such file or folder for parallel:Parallel"):
        plan(folder, "data.source=simulated")
