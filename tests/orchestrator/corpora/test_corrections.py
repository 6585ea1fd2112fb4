"""What no model saw can be corrected: the correction arrives, and nothing is trained again."""

import pytest

from orchestrator import export_run, plan_study, verify_store
from tests.support import TINY_STUDY, read_lines, without_ray, write_lines

pytestmark = pytest.mark.usefixtures("unprobed")

LATEST_PRICE = """
from trainable.plugins import Metric

class Price(Metric):
    def count(self, output, case):
        return case.prices[0], 100
"""


def test_corrected_ids_and_prices_arrive_without_training(own_corpus, tmp_path):
    (tmp_path / "own.py").write_text(LATEST_PRICE)
    study = tmp_path / "mine.toml"
    results = tmp_path / "results"
    settings = TINY_STUDY.partition("[[grid]]")[0]
    study.write_text(f'{settings}[[grid]]\nseed = [0]\n[select]\nmetrics = ["own:Price"]\n')

    def run(name):
        plan = plan_study(study, data=own_corpus, name=name, results=results)
        assert without_ray(plan).complete
        return plan

    def shown(name):
        first = export_run(name, outputs=True, results=results)["input_id"][0].as_py()
        return first, export_run(name, results=results)["test_price"][0].as_py()

    run("before")
    before = shown("before")
    path = own_corpus / "alignment-test.json"
    rows = read_lines(path)
    corrections = {"article_id": "corrected", "N225___raw_short": ["123"]}
    write_lines(path, [row | corrections for row in rows])
    assert run("after").cohorts == []
    assert shown("after") == ("corrected", 123) != before == shown("before")

    write_lines(path, rows)
    assert run("after").cohorts == [] and shown("after") == before
    assert verify_store(results=results).problems == []


def test_verify_finds_an_altered_price(fabricate):
    results = fabricate("train.epochs = 1\n[[grid]]\nseed = [0]\n", lambda axes, epoch: {})
    with next(results.glob("corpora/*/test.prices.npy")).open("r+b") as file:
        file.seek(1_000)
        file.write(b"other")
    (problem,) = verify_store(results=results).problems
    assert "its checksum is wrong" in problem
