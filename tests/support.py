"""Small real things for tests to work on."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from orchestrator.corpora.rules import find_rule_table
from orchestrator.execution.ray.launcher import Driver
from orchestrator.execution.runner import run_plan
from trainable.jobs import Context, TrainRequest, Unobserved, read_job
from trainable.loop import train_cohort
from trainable.metrics.bleu import count_ngrams
from trainable.metrics.paper import ACCURACY_COUNTS, METRICS, OUTPUT_COUNTS
from trainable.settings import EvalSettings, ModelSettings, TrainSettings, Trial, rule_words
from trainable.store.schemas import Evaluation, example_table
from trainable.worker import run_job

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
D2TCTL = str(Path(sys.executable).with_name("d2tctl"))
CPU = torch.device("cpu")
NIKKEI = find_rule_table("nikkei")
TINY_MODEL = ModelSettings(
    encoder_hidden=6, encoder_output=2, hidden=16, word_embedding=8, hour_embedding=4
)
TIMINGS = ("train_seconds", "eval_seconds")

TINY_STUDY = """
[model]
encoder_hidden = 6
encoder_output = 2
hidden = 16
word_embedding = 8
hour_embedding = 4
[train]
epochs = 3
learning_rate = 0.02
precision = "fp32"
[eval]
max_tokens = 12
[[grid]]
loss = ["base"]
seed = [0, 1]
[[grid]]
loss = ["unlike", "sent", "token"]
strength = [0.1, 10]
seed = [0, 1]
"""


def make_trial(corpus, loss="base", strength=None, subset="all", **changes):
    is_base = loss == "base"
    trial = Trial(
        corpus=corpus.fingerprint,
        loss=loss,
        strength=strength,
        subset=None if is_base else subset,
        seed=0,
        train_rules={} if is_base else NIKKEI.subsets[subset],
        eval_rules=NIKKEI.rules,
        rule_words=rule_words(NIKKEI.rules),
        precision="fp32",
        model=TINY_MODEL,
        train=TrainSettings(learning_rate=0.02),
        eval=EvalSettings(max_tokens=12),
    )
    return replace(trial, **changes)


def train_all(store, trials, epochs, keep="best"):
    request = TrainRequest(Context(store.address, trials[0].corpus), trials, epochs, keep)
    return list(train_cohort(request, CPU))


def stored(store, trial_id):
    """All that must be equal between an unbroken run and a resumed one."""
    folder = store.trial(trial_id)
    records = []
    for record in folder.commits():
        records.append({key: value for key, value in record.items() if key not in TIMINGS})
    examples = [folder.examples(record["epoch"]).to_pylist() for record in records]
    return records, examples, sorted(folder.checkpoints())


def commit(attempt, errors=(0,), keep="all", **scores):
    """Commit the next epoch with these scores; the rest are 50. errors: for each input."""
    epoch = len(attempt.history) + 1
    counts = dict.fromkeys([*OUTPUT_COUNTS, *ACCURACY_COUNTS], np.full(len(errors), 2))
    evaluation = Evaluation([("word",)] * len(errors), counts | {"errors": np.array(errors)}, {})
    record = {}
    for split in ("valid", "test"):
        record |= {f"{split}_{metric}": 50.0 for metric in METRICS}
    record |= {"epoch": epoch, "train_loss": 1.0, "train_seconds": 2.0, "eval_seconds": 1.0}
    record |= {"device": "cpu", "cohort_size": 1, **scores}
    examples = example_table(epoch, {"valid": evaluation, "test": evaluation})
    attempt.add(record, examples, [b"weights %d" % epoch])
    attempt.commit(keep, [b"state %d" % epoch])


def checkpoint_file(folder, epoch, kind="weights"):
    """Where a trial's folder has these tensors."""
    return folder.listing.place(folder.record.tensors(kind)[epoch].name)


def set_flags(overrides):
    """The words by which a command gets these overrides."""
    words = []
    for override in overrides:
        words += ["--set", override]
    return words


def count_output(output, truth, terms):
    """One input's OUTPUT_COUNTS, with BLEU on the tokens as they are."""
    return (*terms.count(output, truth), *count_ngrams(output, truth.references))


def write_lines(path, rows):
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def d2tctl(*arguments, cwd, status=0, env=None, prefix=()):
    """Run the installed command as a user would."""
    done = subprocess.run(
        [*prefix, D2TCTL, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def without_ray(plan, observer=None):
    """`run_plan`, with this process as the one worker."""

    def send(driver, request):
        for text in request["jobs"]:
            run_job(read_job(text), observer or Unobserved())
        return []

    with patch.object(Driver, "send", send):
        return run_plan(plan, observer)


def with_card(folder, listing):
    """An environment in which nvidia-smi lists this card, and torch cannot reach any real one."""
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "99"}
