"""python -m benchmarks.comparing DIR   `compare` against the usual libraries, on 21 E2E systems.

DIR holds the folders e2e and e2e-outputs. The usual way scores each system once, and resamples
nothing. Its references are read and split once, and it is not charged for starting Python.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice, zip_longest
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from nltk.translate.nist_score import corpus_nist
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from benchmarks.facts import SYSTEMS, read_outputs
from benchmarks.measure import D2TCTL, Usage, gigabytes, print_table, require_close, usage_of
from orchestrator.corpora.records.reading import read_records
from trainable.metrics.standard.treebank import treebank_words
from trainable.metrics.text import tokenise

COUNT = 21
METRICS = ("bleu", "chrf", "nist", "rouge_l", "cider")
Scorer = Callable[[list[str]], float]


def variants(real: Sequence[list[str]]) -> list[list[str]]:
    """The real systems, and copies with two words of each output swapped.

    So hardly an output is in two systems, where `compare` would count it only once.
    """
    random = Random(0)

    def swapped(text: str) -> str:
        words = text.split()
        one, other = random.sample(range(len(words)), 2)
        first_word = words[one]
        words[one] = words[other]
        words[other] = first_word
        return " ".join(words)

    systems = list(real)
    for outputs in islice(cycle(real), COUNT - len(real)):
        systems.append([swapped(text) for text in outputs])
    return systems


def for_coco(text: str) -> str:
    return " ".join(treebank_words(text))


def usual_scorers(references: Sequence[Sequence[str]]) -> dict[str, Scorer]:
    streams = list(zip_longest(*references))
    tokens = [list(map(tokenise, own)) for own in references]
    coco_references = {at: list(map(for_coco, own)) for at, own in enumerate(references)}

    def coco(metric: Rouge | Cider, scale: int, outputs: list[str]) -> float:
        coco_outputs = {at: [for_coco(output)] for at, output in enumerate(outputs)}
        score, _ = metric.compute_score(coco_references, coco_outputs)
        return float(scale * score)

    return {
        "bleu": lambda outputs: BLEU(lowercase=True).corpus_score(outputs, streams).score,
        "chrf": lambda outputs: CHRF(word_order=2).corpus_score(outputs, streams).score,
        "nist": lambda outputs: float(corpus_nist(tokens, list(map(tokenise, outputs)))),
        "rouge_l": partial(coco, Rouge(), 100),
        "cider": partial(coco, Cider(), 1),
    }


def run_compare(systems: Sequence[list[str]], corpus: Path) -> tuple[Usage, list[dict[str, Any]]]:
    """What the command used, and the rows of its JSON."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / f"system{number}.txt" for number in range(len(systems))]
        for path, outputs in zip(files, systems, strict=True):
            path.write_text("".join(f"{text}\n" for text in outputs))
        options = ["--data", corpus, "--metrics", ",".join(METRICS), "--out", "out.json"]
        usage = usage_of([D2TCTL, "compare", *files, *options], folder)
        return usage, json.loads((folder / "out.json").read_text())["rows"]


def main(data: Path) -> None:
    e2e = read_records(data / "e2e")
    real = [read_outputs(data / "e2e-outputs" / f"{name}.tsv", e2e) for name in SYSTEMS]
    systems = variants(real)
    ours, rows = run_compare(systems, data / "e2e")

    seconds = {}
    for metric, score in usual_scorers([each.references for each in e2e.splits["test"]]).items():
        started = time.perf_counter()
        scores = list(map(score, systems))
        seconds[metric] = time.perf_counter() - started
        # With several references, NLTK's NIST is not the published one.
        if metric != "nist":
            for row, expected in zip(rows, scores, strict=True):
                require_close(f"{row['system']}, {metric}", row["scores"][metric], expected, 1e-6)
    usual = sum(seconds.values())
    parts = ", ".join(f"{metric} {own:.0f} s" for metric, own in seconds.items())
    memory = gigabytes(ours.largest_process_bytes)
    print_table(
        ["Code", "Time", "Ratio", "Notes"],
        [
            ["The usual libraries", f"{usual:.0f} s", "", parts],
            ["d2tctl compare", f"{ours.seconds:.1f} s", f"{usual / ours.seconds:.1f}×", memory],
        ],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
