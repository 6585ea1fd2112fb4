"""python -m benchmarks.copying E2E_FOLDER RUN   Do the models of `e2e_models` write unseen names?

Each validation record is given an invented name, none of whose words is in the training split.
"""

import json
import sys
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.measure import print_table
from orchestrator import export_model, generate_comments
from orchestrator.corpora.records.reading import read_records

SYLLABLES = [consonant + vowel for consonant, vowel in product("bdgkvz", "aiou")]


def renamed_records(folder: Path) -> list[dict[str, str]]:
    """The validation records, with invented names of one to three words, as E2E's have."""
    splits = read_records(folder).splits
    random = Random(0)
    seen = " ".join(chain.from_iterable(entry.references for entry in splits["train"])).lower()

    def word() -> str:
        invented = "".join(random.choices(SYLLABLES, k=3))
        return word() if invented in seen else invented.title()

    records = []
    for index, entry in enumerate(splits["valid"]):
        name = " ".join(word() for _ in range(1 + index % 3))
        records.append(dict(entry.record) | {"name": name})
    return records


def lines(folder: str, run: str) -> Iterator[list[object]]:
    records = renamed_records(Path(folder))
    with TemporaryDirectory() as scratch:
        inputs = Path(scratch, "records.jsonl")
        inputs.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        for copy, checklist in product((False, True), repeat=2):
            where = {"model.attention": True, "model.copy": copy, "model.checklist": checklist}
            counts = []
            for seed in range(3):
                model = Path(scratch, f"{copy}-{checklist}-{seed}")
                export_model(run, out=model, loss="base", target="bleu", where=where, seed=seed)
                pairs = zip(records, generate_comments(model, inputs), strict=True)
                counts.append(sum(record["name"] in comment.text for record, comment in pairs))
            yield [copy, checklist, len(records), ", ".join(map(str, counts))]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    columns = ["Copy", "Checklist", "Records", "With the whole name, by seed"]
    print_table(columns, lines(*sys.argv[1:]))
