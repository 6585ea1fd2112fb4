"""python -m benchmarks.facts DIR   The fact matcher's figures in benchmarks/results.md.

DIR holds the folders e2e, e2e-outputs, rnnlg-tv, viggo and webnlg. With --sample it prints the
sentences of facts_labels.csv instead, without labels or verdicts, so that they can be labelled
again.
"""

import argparse
import csv
import random
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from benchmarks.measure import print_table
from orchestrator.corpora.kinds.records import gold_inputs
from orchestrator.corpora.records.inputs import Described
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.reading import RecordCorpus, read_records
from orchestrator.tools.score import score_file
from orchestrator.tools.score.outputs import find_outputs, read_output_table
from orchestrator.tools.score.pairing import Pairer
from trainable.corpus.record_text import show
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import FACT_METRICS, Matcher, score_facts
from trainable.metrics.facts.structure import Triple, facts_of, triples_in, triples_record
from trainable.metrics.text import Fact, Record, tokenise, tokenise_written

SYSTEMS = ("tgen", "tnt1", "chen", "sheff2")
SAMPLE_SIZES = {"valid": 60, **dict.fromkeys(SYSTEMS, 15), "test": 30}
PARTS = {"Validation references": ["valid"], "Systems": SYSTEMS, "Flagged references": ["test"]}
LABELS = Path(__file__).with_name("facts_labels.csv")
"""For each sentence of the sample, the fields with each kind of error. Model-labelled."""
KINDS = ("missing", "unsupported", "repeated")
CORPORA = {
    "e2e": ("train", "valid", "test"),
    "rnnlg-tv": ("train", "valid", "test"),
    "viggo": ("train", "valid"),
    "webnlg": ("train", "valid"),
}
"""Each folder, with the splits whose references are scored."""
EDITS = ("added", "dropped", "changed")
VIGGO_FIELDS = ("rating", "has_multiplayer", "esrb")
YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")
PROBES: dict[str, Callable[[str], str]] = {
    "A name added": lambda text: f"{text} It was destroyed by Napoleon.",
    "A name added, in lower case": lambda text: f"{text} It was destroyed by Napoleon.".lower(),
    "Numbers added": lambda text: f"{text} It fell in 1812, killing 4,000 people.",
    "Denied": lambda text: f"It is not true that {text}",
    "Years shifted by 7": lambda text: YEAR.sub(lambda year: str(int(year[0]) + 7), text),
}
"""Ways to make a reference false."""

Sentences = dict[str, dict[int, tuple[Record, str]]]
"""By source, and then by row: from 1, in the order of the inputs."""


def read_outputs(path: Path, corpus: RecordCorpus) -> list[str]:
    """A system's outputs as they are written, in the order of the test records."""
    inputs = gold_inputs(corpus, "test", pooled=True)
    found = find_outputs(read_output_table(path, [len(inputs)]))
    texts = [text if isinstance(text, str) else " ".join(text) for text in found.texts]
    pairer = Pairer(inputs, "test", tokenise)
    outputs = list(map(tokenise, texts))
    pairing = pairer.pair(found.table, found.other_columns, outputs)
    return [texts[row] for row in pairing.rows]


def read_sentences(e2e: RecordCorpus, outputs: Path) -> Sentences:
    found: dict[str, list[tuple[Record, str]]] = {"valid": [], "test": []}
    for split, sentences in found.items():
        for entry in e2e.splits[split]:
            sentences += [(entry.record, text) for text in entry.references]
    records = [entry.record for entry in e2e.splits["test"]]
    for system in SYSTEMS:
        written = read_outputs(outputs / f"{system}.tsv", e2e)
        found[system] = list(zip(records, written, strict=True))
    return {source: dict(enumerate(each, start=1)) for source, each in found.items()}


def print_sample(matcher: Matcher, sentences: Sentences) -> None:
    def is_flagged(record: Record, text: str) -> bool:
        counts = matcher.count(record, tokenise_written(text))
        return bool(counts.unsupported or counts.repeated)

    draws = random.Random(0)
    for source, size in SAMPLE_SIZES.items():
        rows = sentences[source]
        # A plain draw has hardly any of these two kinds of error.
        pool = [row for row in rows if source != "test" or is_flagged(*rows[row])]
        for row in sorted(draws.sample(pool, size)):
            record, text = rows[row]
            print(f"{source},{row}  {show(record)}\n    {text}")


def agreement(matcher: Matcher, sentences: Sentences, sources: Collection[str]) -> Counter[str]:
    """Counts of sentences and, for each kind of error, of the fields labelled, found, and both."""
    with LABELS.open(encoding="utf-8") as file:
        labels = [label for label in csv.DictReader(file) if label["source"] in sources]
    totals: Counter[str] = Counter()
    for label in labels:
        record, text = sentences[label["source"]][int(label["row"])]
        findings = matcher.check(record, tokenise_written(text))
        agrees = True
        for kind in KINDS:
            labelled = set(filter(None, label[kind].split(";")))
            found = {field for field, _ in getattr(findings, kind)}
            totals[f"{kind} labelled"] += len(labelled)
            totals[f"{kind} found"] += len(found)
            totals[f"{kind} both"] += len(labelled & found)
            agrees &= labelled == found
        totals.update(sentences=1, agreed=int(agrees))
    return totals


def human_rates(lexicon: Lexicon, entries: Iterable[Described]) -> list[str]:
    matcher = Matcher(lexicon)
    totals = Counter[str]()
    for entry in entries:
        for text in entry.references:
            totals.update(matcher.count(entry.record, tokenise_written(text))._asdict())
    return [f"{totals['facts']:,}", *(f"{rate:.2f}" for rate in score_facts(totals).values())]


def human_lines(name: str, corpus: RecordCorpus) -> Iterator[list[str]]:
    for split in CORPORA[name]:
        yield [name, split, *human_rates(corpus.lexicon, corpus.splits[split])]
    phrases = corpus.lexicon.phrases_only()
    yield [f"{name}, phrases alone", "valid", *human_rates(phrases, corpus.splits["valid"])]
    train = {entry.record: entry.references for entry in corpus.splits["train"]}
    if not corpus.lexicon.entities:
        learnt = learn_lexicon(Lexicon(), train)
        yield [f"{name}, no lexicon", "valid", *human_rates(learnt, corpus.splits["valid"])]


def editable_facts(matcher: Matcher, record: Record) -> list[Fact]:
    """The facts that can be checked, but for the subjects of triples."""
    pairs = [(triple.predicate, triple.object) for triple in triples_in(record)] or record
    return [fact for fact in matcher.check(record, ()).facts if fact in pairs]


def edited(record: Record, old: Fact | None, new: Fact | None) -> Record:
    """The record without the old fact, and with the new one. A triple keeps its subject."""
    triples = triples_in(record)
    if not triples:
        facts = tuple(fact for fact in record if fact != old)
        return (*facts, new) if new else facts
    removed = [triple for triple in triples if (triple.predicate, triple.object) == old]
    kept = [triple for triple in triples if triple not in removed]
    if new:
        subject = (removed or triples)[0].subject
        kept.append(Triple(subject, *new))
    return triples_record(kept)


def edit_rates(corpus: RecordCorpus, only_field: str | None = None) -> list[str]:
    """How often the matcher finds the fact by which a record was made to differ from its text.

    Each validation reference gets one seeded edit of each kind, with the training split's facts.
    """
    matcher = Matcher(corpus.lexicon)
    draws = random.Random(0)

    def editable(record: Record) -> list[Fact]:
        facts = editable_facts(matcher, record)
        return [(field, value) for field, value in facts if only_field in (None, field)]

    values: dict[str, dict[str, None]] = {}
    for entry in corpus.splits["train"]:
        for field, value in editable(entry.record):
            values.setdefault(field, {})[value] = None

    def strange_fact(fields: Sequence[str], record: Record) -> Fact | None:
        """A fact of one of these fields, which the record does not have."""
        field = draws.choice(fields) if fields else ""
        others = [value for value in values.get(field, ()) if (field, value) not in record]
        return (field, draws.choice(others)) if others else None

    tried = Counter[str]()
    found = Counter[str]()
    for entry in corpus.splits["valid"]:
        record = entry.record
        own = editable(record)
        facts = facts_of(record)
        absent = [field for field in values if field not in dict(facts)]
        for tokens in map(tokenise_written, entry.references):
            old = draws.choice(own) if own else None
            if new := strange_fact(absent, facts):
                tried["added"] += 1
                found["added"] += new in matcher.check(edited(record, None, new), tokens).missing
            if old and (rest := edited(record, old, None)):
                before = matcher.count(record, tokens).unsupported
                tried["dropped"] += 1
                found["dropped"] += matcher.count(rest, tokens).unsupported > before
            if old and (new := strange_fact([old[0]], facts)):
                tried["changed"] += 1
                found["changed"] += new in matcher.check(edited(record, old, new), tokens).missing
    return [f"{100 * found[edit] / tried[edit]:.1f} of {tried[edit]:,}" for edit in EDITS]


def probe_rates(corpus: RecordCorpus) -> dict[str, float]:
    """For each probe, the percent of the validation references it changes that get more errors."""
    matcher = Matcher(corpus.lexicon)
    tried = Counter[str]()
    found = Counter[str]()
    for record, references, _ in corpus.splits["valid"]:
        for text in references:
            before = matcher.count(record, tokenise_written(text)).errors
            for name, probe in PROBES.items():
                if probe(text) != text:
                    tried[name] += 1
                    after = matcher.count(record, tokenise_written(probe(text))).errors
                    found[name] += after > before
    return {name: 100 * found[name] / count for name, count in tried.items()}


def probe_line(name: str, corpus: RecordCorpus) -> list[str]:
    rates = probe_rates(corpus)
    return [name, *(f"{rates[probe]:.1f}" if probe in rates else "-" for probe in PROBES)]


def agreement_lines(matcher: Matcher, sentences: Sentences) -> Iterator[list[str]]:
    for name, sources in PARTS.items():
        totals = agreement(matcher, sentences, sources)
        line = [name, f"{totals['agreed']} of {totals['sentences']}"]
        for kind in KINDS:
            counts = [str(totals[f"{kind} {by}"]) for by in ("labelled", "found", "both")]
            line.append(" / ".join(counts))
        yield line


def system_lines(folder: Path) -> Iterator[list[str]]:
    for system in SYSTEMS:
        result = score_file(folder / "e2e-outputs" / f"{system}.tsv", "e2e", data=folder / "e2e")
        yield [system, *(f"{result.scores[metric]:.2f}" for metric in ("bleu", *FACT_METRICS))]


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the fact matcher.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--sample", action="store_true", help="Print the sentences to label.")
    arguments = parser.parse_args()
    e2e = read_records(arguments.folder / "e2e")
    matcher = Matcher(e2e.lexicon)
    sentences = read_sentences(e2e, arguments.folder / "e2e-outputs")
    if arguments.sample:
        print_sample(matcher, sentences)
        return
    corpora = {}
    for name in CORPORA:
        corpora[name] = e2e if name == "e2e" else read_records(arguments.folder / name)
    lines = chain.from_iterable(human_lines(name, corpus) for name, corpus in corpora.items())
    print_table(["Corpus", "Split", "Facts", *FACT_METRICS], lines)
    print("\nPercent of the edits to a record that are found\n")
    edits = [[name, *edit_rates(corpus)] for name, corpus in corpora.items()]
    edits += [[f"viggo, {field}", *edit_rates(corpora["viggo"], field)] for field in VIGGO_FIELDS]
    print_table(["Corpus", *EDITS], edits)
    print("\nPercent of the falsified references that get more errors\n")
    print_table(["Corpus", *PROBES], [probe_line(*each) for each in corpora.items()])
    print("\nFields labelled / found by the matcher / both\n")
    print_table(["Sample", "Same verdict", *KINDS], agreement_lines(matcher, sentences))
    print()
    print_table(["System", "bleu", *FACT_METRICS], system_lines(arguments.folder))


if __name__ == "__main__":
    main()
