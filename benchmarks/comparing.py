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

from nltk.translate.nist_score import corpus_nist
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from benchmarks.facts import SYSTEMS, read_outputs
from benchmarks.measure import D2TCTL, gigabytes, print_table, require_close, usage_of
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
        words[one], words[other] = words[other], words[one]
        return " ".join(words)

    copies = islice(cycle(real), COUNT - len(real))
    return [*real, *(list(map(swapped, outputs)) for outputs in copies)]


def usual_scorers(references: Sequence[Sequence[str]]) -> dict[str, Scorer]:
    streams = list(zip_longest(*references))
    tokens = [list(map(tokenise, own)) for own in references]

    def for_coco(texts: Sequence[Sequence[str]]) -> dict[int, list[str]]:
        return {at: [" ".join(treebank_words(t)) for t in own] for at, own in enumerate(texts)}

    def coco(metric: Rouge | Cider, scale: int, outputs: list[str]) -> float:
        return float(scale * metric.compute_score(words, for_coco([[o] for o in outputs]))[0])

    words = for_coco(references)
    return {
        "bleu": lambda outputs: BLEU(lowercase=True).corpus_score(outputs, streams).score,
        "chrf": lambda outputs: CHRF(word_order=2).corpus_score(outputs, streams).score,
        "nist": lambda outputs: float(corpus_nist(tokens, list(map(tokenise, outputs)))),
        "rouge_l": partial(coco, Rouge(), 100),
        "cider": partial(coco, Cider(), 1),
    }


def main(data: Path) -> None:
    e2e = read_records(data / "e2e")
    systems = variants([read_outputs(data / "e2e-outputs" / f"{s}.tsv", e2e) for s in SYSTEMS])
    with TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / f"system{number}.txt" for number in range(COUNT)]
        for path, outputs in zip(files, systems, strict=True):
            path.write_text("".join(f"{text}\n" for text in outputs))
        options = ["--data", data / "e2e", "--metrics", ",".join(METRICS), "--out", "out.json"]
        ours = usage_of([D2TCTL, "compare", *files, *options], folder)
        rows = json.loads((folder / "out.json").read_text())["rows"]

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
