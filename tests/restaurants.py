"""A small corpus of records, written by formula. No name is in two splits."""

from random import Random

from tests.support import write_lines

SIZES = {"train": 300, "valid": 24, "test": 24}
STUDY = """
[model]
hidden = 32
word_embedding = 16
dropout = 0.0
min_word_count = 5
[train]
epochs = 6
batch_size = 20
learning_rate = 0.03
decay = 0.75
rule_table = "e2e"
precision = "fp32"
[eval]
max_tokens = 25
"""


def write_corpus(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(0)
    for split, size in SIZES.items():
        write_lines(folder / f"{split}.jsonl", [_row(split, random) for _ in range(size)])
    return folder


def _row(split, random):
    # Training's names are common enough to be known words, as E2E's are.
    row = {"name": f"{split.title()}{random.randrange(12 if split == 'train' else 10**6)}x"}
    clauses = []
    for field, values, clause in (
        ("food", ["Thai", "Greek", "French"], "serves {} food"),
        ("price", ["cheap", "moderate", "expensive"], "is {}"),
        ("rating", ["high", "average", "low"], "has a {} rating"),
    ):
        if field == "food" or random.random() < 0.7:
            row[field] = random.choice(values)
            clauses.append(clause.format(row[field]))
    row["style"] = random.choice(["plain", "warm"])
    ending = ", so do come!" if row["style"] == "warm" else "."
    return row | {"text": f"{row['name']} {' and '.join(clauses)}{ending}"}
