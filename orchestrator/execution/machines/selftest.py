"""A few updates of a small model on made-up data, on the CPU and on each GPU."""

import math

import numpy as np
import torch

from trainable.corpus.prepared import SPLITS, Corpus, Sample
from trainable.rules import Rules
from trainable.settings import (
    EvalSettings,
    ModelSettings,
    Precision,
    TrainSettings,
    Trial,
    rule_words,
)
from trainable.trainers import trainer_for
from trainable.training.device import has_native_bf16, one_fast_thread

TOLERANCES: dict[Precision, float] = {"fp32": 0.002, "bf16": 0.03}
"""How far a device's loss may be from the CPU's in fp32, as a share of that."""
RULES: Rules = {"down": ("up",), "up": ("down",)}
CPU = torch.device("cpu")


def device_faults(names: list[str]) -> dict[str, str | None]:
    """What goes wrong on the CPU and on each of these devices. None where nothing does."""
    corpus = _corpus()
    with one_fast_thread():
        expected = _losses(corpus, CPU, "fp32")
        faults = {"cpu": None if all(map(math.isfinite, expected)) else "a loss is not finite"}
        for name in names:
            try:
                faults[name] = _difference(corpus, torch.device(name), expected)
            except (AssertionError, RuntimeError) as error:  # A CPU build raises the first.
                faults[name] = str(error).splitlines()[0]
    return faults


def _difference(corpus: Corpus, device: torch.device, expected: list[float]) -> str | None:
    """How the device's losses differ from the expected ones, if they do."""
    for precision, share in TOLERANCES.items():
        if precision == "bf16" and not has_native_bf16(device):
            continue
        for found, wanted in zip(_losses(corpus, device, precision), expected, strict=True):
            if not math.isclose(found, wanted, rel_tol=share):
                return f"in {precision} it gives a loss of {found:.4f}, and the CPU {wanted:.4f}"
    return None


def _losses(corpus: Corpus, device: torch.device, precision: Precision) -> list[float]:
    """The losses of a cohort's first two epochs. Decoding and scoring only have to work."""
    model = ModelSettings(encoder_hidden=16, encoder_output=4, hidden=32, word_embedding=8)
    trials = [
        Trial(
            corpus=corpus.fingerprint,
            loss=loss,
            strength=1.0,
            subset="all",
            seed=0,
            train_rules=RULES,
            eval_rules=RULES,
            rule_words=rule_words(RULES),
            precision=precision,
            model=model,
            train=TrainSettings(learning_rate=0.01, batch_size=8),
            eval=EvalSettings(max_tokens=6),
        )
        for loss in ("unlike", "token")
    ]
    trainer = trainer_for(trials, corpus, device)
    losses = [*trainer.train_epoch(1), *trainer.train_epoch(2)]
    trainer.evaluate([0])
    return [loss for loss in losses if loss is not None]


def _corpus() -> Corpus:
    samples = []
    for numbers in np.random.default_rng(0).normal(size=(32, 4)):
        sentence = ("it", "goes", "up" if numbers[0] > 0 else "down")
        samples.append(Sample("", numbers, 0, numbers, [sentence]))
    return Corpus.of("", {"": 4}, dict.fromkeys(SPLITS, samples), has_hours=False)
