"""The cache of costly metrics saves time, and can cost nothing else."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator import score_file
from orchestrator.tools.score import costly
from tests.support import write_lines


@pytest.fixture
def ter(tmp_path):
    def score(output="a b c x"):
        said = []
        path = write_lines(tmp_path / "a.jsonl", [{"output": output, "reference": "a b c d"}])
        return score_file(path, metrics="ter", notice=said.append).scores["ter"], " ".join(said)

    return score


def run(statement):
    with closing(sqlite3.connect(costly.cache_file())) as database, database:
        database.execute(statement)


def test_a_score_is_kept_until_its_metric_changes(ter, monkeypatch):
    assert [ter(), ter()] == [(25, "TER: 1 to score."), (25, "")]
    monkeypatch.setattr(costly, "VERSION", costly.VERSION + 1)
    assert ter() == (25, "TER: 1 to score.")


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_cache_costs_no_score(ter, start):
    ter()
    content = costly.cache_file().read_bytes()
    costly.cache_file().write_bytes(content[:start] + b"x" * 4096 + content[start + 4096 :])
    score, said = ter()
    assert score == 25 and said.count("not kept") == 1


def test_a_garbled_entry_costs_no_score(ter):
    ter()
    run("UPDATE counted SET statistics = '[1,'")
    assert ter()[0] == 25


def test_a_cache_that_takes_no_more_costs_no_score(ter):
    ter()
    run("CREATE TRIGGER t BEFORE INSERT ON counted BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    score, said = ter("a b x x")
    assert score == 50 and "disk is full. Scores are not kept" in said
