"""The records model with all its parts, on restaurants that are described by formula."""

from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.workload import packaged_rules, paper_trial
from trainable.corpus.prepared import Corpus, Given, Sample
from trainable.metrics.text import tokenise
from trainable.settings import ModelSettings, Precision, Trial, rule_words

SIZES = {"train": 16_000, "valid": 600, "test": 600}
FEWEST_RECORDS = 20
NAME_WORDS = 2_000
RULES = packaged_rules("e2e")
CLAUSES = {
    "food": ("serves {} food", ["Thai", "Greek", "French", "Indian"]),
    "price": ("has {} prices", ["cheap", "moderate", "expensive"]),
    "rating": ("gets {} ratings from its customers", ["high", "average", "low"]),
    "area": ("lies in the {}", ["city centre", "old town", "harbour"]),
}
ENDINGS = {"plain": ".", "warm": ", so do come!"}
MODEL = ModelSettings(min_word_count=3, attention=True, copy=True, checklist=True)


def record_corpus(scale: float) -> Corpus:
    random = Random(0)
    samples = {}
    for name, size in SIZES.items():
        count = max(FEWEST_RECORDS, round(scale * size))
        samples[name] = [_restaurant(f"{name}-{number}", random) for number in range(count)]
    corpus = Corpus.of("restaurants", {}, samples, has_hours=False)
    return replace(corpus, fields=["name", *CLAUSES], controls={"style": list(ENDINGS)})


def record_trial(corpus: Corpus, loss: str, precision: Precision, strength: float = 1.0) -> Trial:
    return replace(
        paper_trial(corpus, loss, precision, strength),
        train_rules={} if loss == "base" else RULES,
        eval_rules=RULES,
        rule_words=rule_words(RULES),
        model=MODEL,
    )


def _restaurant(label: str, random: Random) -> Sample:
    name = " ".join(f"Name{random.randrange(NAME_WORDS)}" for _ in range(random.randint(1, 3)))
    fields = random.sample(list(CLAUSES), random.randint(2, len(CLAUSES)))
    facts = []
    clauses = []
    for field in fields:
        clause, values = CLAUSES[field]
        value = random.choice(values)
        facts.append((field, value))
        clauses.append(clause.format(value))
    style = random.choice(list(ENDINGS))
    text = tokenise(f"{name} {' and '.join(clauses)}{ENDINGS[style]}")
    given = Given((("name", name), *facts), {"style": style})
    return Sample(label, np.zeros(0), 0, np.zeros(0), [text], given)
