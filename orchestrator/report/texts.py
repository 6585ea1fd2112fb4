"""A corpus's test inputs and sentences, made readable."""

from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.shown import Chart, as_written
from orchestrator.render.layout import Span
from orchestrator.report.marking import as_spans, errors_by_kind, fact_text, faults_in, with_faults
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run, Unavailable
from orchestrator.rows.systems import System
from orchestrator.runs.trials import Checkpoint
from trainable.corpus.prepared import Corpus
from trainable.corpus.records import matcher_of
from trainable.metrics.facts.matcher import Findings
from trainable.metrics.terms import FactTerms, TableTerms, Terms
from trainable.metrics.text import Tokens


class Texts:
    """A test split's sentences and their errors. An input is named by its place in the split."""

    def __init__(self, corpus: Corpus, terms: Terms, glosses: dict[str, str]) -> None:
        self._split = corpus.splits["test"]
        self._terms = terms
        self._glosses = glosses
        self._kind = kind_of(corpus.format)
        self._matcher = matcher_of(corpus.lexicon)
        self._truths = corpus.truths("test")
        self._written = corpus.written("test")
        self.references = [truth.references for truth in self._truths]
        self.ids: list[str] = self._split.ids.tolist()
        self.has_records = bool(self._split.records)
        self.are_terms_facts = isinstance(terms, FactTerms)

    def plain(self, index: int, tokens: Tokens) -> str:
        return self._kind.sentence(self._split, index, tokens)

    def record(self, index: int, *, with_controls: bool = True) -> str:
        """The input as text. It is empty for an input of numbers."""
        return self._kind.record(self._split, index, with_controls=with_controls)

    def plain_references(self, index: int) -> str:
        spelt = (self.plain(index, each) for each in self.references[index])
        return "\n".join(self._written[index] or spelt)

    def marked_references(self, index: int) -> list[tuple[Span, ...]]:
        """The references as they were written, with their terms marked and glossed."""
        marked = []
        for tokens, text in zip_longest(self.references[index], self._written[index]):
            if text:
                words = as_written(tokens, text)
            else:
                words = self._kind.words(self._split, index, tokens)
            marks = self._terms.marks(tokens, self._truths[index]._replace(references=()))
            marks = [mark._replace(is_wrong=False) for mark in marks]
            marked.append(as_spans(words, marks, self._glosses))
        return marked

    def marked(self, index: int, output: Tokens) -> tuple[Span, ...]:
        """An output with its terms glossed, and its wrong terms and facts marked."""
        truth = self._truths[index]
        terms = self._terms.marks(output, truth)
        if self.are_terms_facts:
            # Which facts are wrong is for the whole matcher to say, and not for its phrases.
            terms = [term for term in terms if not term.is_wrong]
        faults = faults_in(self._matcher, truth.record, output) if self.has_records else []
        words = self._kind.words(self._split, index, output)
        return as_spans(words, with_faults(terms, faults), self._glosses)

    def terms(self, index: int, tokens: Tokens) -> set[str]:
        truth = self._truths[index]._replace(references=())
        return {mark.term for mark in self._terms.marks(tokens, truth)}

    def confusions(self, index: int, output: Tokens) -> list[tuple[str, str]]:
        return self._terms.confusions(output, self._truths[index])

    def faults(self, index: int, output: Tokens) -> int:
        return self._terms.faults(output, self._truths[index])

    def findings(self, index: int, output: Tokens) -> Findings:
        return self._matcher.check(self._truths[index].record, output)

    def charts(self, index: int, *, with_controls: bool = True) -> list[Chart]:
        return self._kind.charts(self._split, index, with_controls=with_controls)


def error_count(found: Findings) -> int:
    return sum(len(facts) for facts in errors_by_kind(found).values())


def fact_errors(found: Findings) -> dict[str, str]:
    """An output's fact errors as text, for each kind that it has.

    >>> fact_errors(Findings((), (("food", "Thai"),), (), ()))
    {'missing': 'food[Thai]'}
    """
    listed = {}
    for kind, facts in errors_by_kind(found).items():
        if facts:
            listed[kind] = ", ".join(map(fact_text, facts))
    return listed


def texts_of(run: Run, checkpoint: Checkpoint) -> Texts:
    trial = checkpoint.trial.entry.trial
    return _texts(run, trial.corpus, tuple(trial.eval_rules.items()), bool(trial.eval_facts))


@lru_cache(maxsize=8)
def _texts(
    run: Run, fingerprint: str, rules: tuple[tuple[str, tuple[str, ...]], ...], of_facts: bool
) -> Texts:
    corpus = run.corpus(fingerprint)
    terms = FactTerms(matcher_of(corpus.lexicon)) if of_facts else TableTerms(dict(rules))
    return Texts(corpus, terms, run.manifest.glosses)


class Duel(NamedTuple):
    """BASE's and one system's test outputs, with one seed."""

    base: Row
    system: Row
    seed: int
    texts: Texts
    outputs: list[tuple[Tokens, Tokens]]
    """BASE's and the system's, for each input."""

    def disagreements(self) -> tuple[list[int], list[int]]:
        """The inputs where each has a term that the other lacks, and those where only one has."""
        two_sided = []
        one_sided = []
        for index, (base_output, system_output) in enumerate(self.outputs):
            theirs = self.texts.terms(index, base_output)
            ours = self.texts.terms(index, system_output)
            if theirs - ours and ours - theirs:
                two_sided.append(index)
            elif theirs != ours:
                one_sided.append(index)
        return two_sided, one_sided


def duel_of(system: System, chooser: Chooser) -> Duel:
    """The system beside its BASE, with the first seed that both have."""
    run = chooser.run
    row = system.row(chooser)
    base = row.reference
    seeds = row.shared_seeds(base) if base else []
    if row.is_base or base is None or not seeds:
        raise Unavailable(f"{run.manifest.name}: this needs BASE and a --loss other than base.")
    theirs = base.checkpoints[seeds[0]]
    ours = row.checkpoint_of(seeds[0])
    outputs = list(zip(run.outputs(theirs), run.outputs(ours), strict=True))
    return Duel(base, row, seeds[0], texts_of(run, ours), outputs)
