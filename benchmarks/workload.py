"""What the benchmarks train: the paper's shapes, with a vocabulary of the paper's size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, permutations
from pathlib import Path

import numpy as np
import torch

from orchestrator.corpora.market.simulator import Simulation
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import SPECIAL_WORDS
from trainable.files import read_toml
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort
from trainable.rules import Rules, from_pairs, terms_of
from trainable.settings import (
    EvalSettings,
    ModelSettings,
    Precision,
    TrainSettings,
    Trial,
    rule_words,
)
from trainable.store import Store
from trainable.store.retention import Commit


def packaged_rules(name: str) -> Rules:
    """Each term contrasts with the others in its group. The product's reader needs pydantic."""
    table = read_toml(Path(__file__).parent.parent / "studies" / "rules" / f"{name}.toml")
    pairs: list[tuple[str, str]] = []
    for group in table["group"]:
        pairs += permutations(chain.from_iterable(group.values()), 2)
    return from_pairs(pairs)


WORDS = 2_000
RESPELT_SHARE = 0.1
RULES = packaged_rules("nikkei")
LOSSES: tuple[str, ...] = ("base", "unlike", "token", "sent")

TrialMaker = Callable[[Corpus, str, Precision, float], Trial]
"""Makes a trial from a corpus, a loss, a precision and a strength."""


def paper_corpus(scale: float) -> Corpus:
    """The simulated corpus, with a tenth of its plain tokens respelt as rare words.

    The simulator has under 200 words, which would make the softmax far cheaper than the paper's.
    """
    corpus = Simulation(scale, seed=0).corpus()
    random = np.random.default_rng(0)
    known = corpus.frequent_words(1) | terms_of(RULES)
    rare = [f"rare{number}" for number in range(WORDS - len(SPECIAL_WORDS) - len(known))]
    is_plain = np.array([word not in RULES for word in corpus.words])
    splits = {}
    for name, split in corpus.splits.items():
        tokens = split.tokens.copy()
        plain = np.flatnonzero(is_plain[split.tokens])
        respelt = int(RESPELT_SHARE * len(plain))
        if name == "train":
            # The vocabulary has only the words that occur in training.
            respelt = max(respelt, len(rare))
        places = random.permutation(plain)[:respelt]
        tokens[places] = len(corpus.words) + np.arange(len(places)) % len(rare)
        splits[name] = replace(split, tokens=tokens)
    return replace(corpus, words=[*corpus.words, *rare], splits=splits)


def paper_trial(corpus: Corpus, loss: str, precision: Precision, strength: float = 1.0) -> Trial:
    is_base = loss == "base"
    return Trial(
        corpus=corpus.fingerprint,
        loss=loss,
        strength=None if is_base else strength,
        subset=None if is_base else "all",
        seed=0,
        train_rules={} if is_base else RULES,
        eval_rules=RULES,
        rule_words=rule_words(RULES),
        precision=precision,
        model=ModelSettings(),
        train=TrainSettings(),
        eval=EvalSettings(),
    )


def with_decay(trial: Trial, decay: float) -> Trial:
    return replace(trial, train=replace(trial.train, decay=decay))


def train_in_new_store(
    folder: Path,
    corpus: Corpus,
    trials: list[Trial],
    epochs: int,
    device: torch.device,
    *,
    cuda_graphs: bool = False,
) -> Iterator[tuple[str, Commit]]:
    """The real loop, which trains only as its commits are asked for."""
    store = Store.create(folder)
    store.corpora.add(corpus)
    context = Context(str(store.location), corpus.fingerprint)
    return train_cohort(TrainRequest(context, trials, epochs, cuda_graphs=cuda_graphs), device)
