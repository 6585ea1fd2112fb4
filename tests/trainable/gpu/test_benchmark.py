"""`python -m benchmarks.gpu` is the first thing to run on a GPU machine, so it must work there."""

import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks import gpu_checks, gpu_pretrained
from benchmarks.record_workload import record_corpus, record_trial
from benchmarks.workload import packaged_rules
from orchestrator.corpora.rules import find_rule_table
from tests.support import CPU, ROOT
from trainable.training.optimizer import StackedAdam

WITHOUT_RAY_OR_PYDANTIC = """
import sys
from dataclasses import replace
from pathlib import Path

sys.modules.update(ray=None, pydantic=None, pydantic_core=None)

import torch

import benchmarks.gpu
from benchmarks import gpu_timings, record_workload, workload
from trainable.settings import EvalSettings

corpus = record_workload.record_corpus(0.001)
model = replace(record_workload.MODEL, hidden=8, word_embedding=4)
trial = record_workload.record_trial(corpus, "token", "fp32")
trial = replace(trial, model=model, eval=EvalSettings(max_tokens=4))
timer = gpu_timings.Timer(torch.device("cpu"), [False], Path(sys.argv[1]))
timer.seconds_of(corpus, [trial], graphs=False)
print(len(workload.paper_corpus(0.01).splits["train"].ids))
"""


def test_it_makes_its_corpora_and_trains_without_ray_or_pydantic(tmp_path):
    command = [sys.executable, "-c", WITHOUT_RAY_OR_PYDANTIC, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (0, "163\n"), done.stderr


@pytest.mark.parametrize("name", ["nikkei", "e2e"])
def test_it_reads_rules_as_the_product_does(name):
    assert packaged_rules(name) == find_rule_table(name).rules


def test_its_check_stops_at_a_device_that_ignores_the_schedule(monkeypatch):
    def small_trial(*arguments):
        trial = record_trial(*arguments)
        model = replace(trial.model, hidden=16, word_embedding=8)
        return replace(trial, model=model, train=replace(trial.train, batch_size=5))

    lines = gpu_checks.lines(record_corpus(0.001), small_trial, CPU, [False, False])
    assert next(lines)[:2] == ["base", "fp32"]
    monkeypatch.setattr(StackedAdam, "set_learning_rate", lambda *_: None)
    with pytest.raises(SystemExit, match="The loss of base in fp32"):
        next(lines)


def test_its_check_of_fine_tuning_runs_on_a_small_model(tmp_path):
    corpus = record_corpus(0.001)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    folder = gpu_pretrained.write_model(tmp_path, corpus, vocab_size=len(corpus.words) + 3, **sizes)
    lines = list(gpu_pretrained.lines(corpus, folder, CPU, timed_batches=1))
    assert len(lines) == 8 and all(line[3] == line[4] for line in lines[::2])
