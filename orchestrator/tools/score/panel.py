"""The metrics that outputs are put before. Each prepares the references once, for all systems."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path

from orchestrator.corpora.market.importing.words import SPLIT_WORD
from orchestrator.corpora.rules import find_rule_table
from orchestrator.models.finding import find_model
from orchestrator.study.declaration import metric_name
from orchestrator.study.metrics import misleading_names
from orchestrator.tools.score.costly import Costly
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError, unknown
from trainable.metrics.batched import OneByOne, OutputToScore, Remembering, SplitMetric, Statistics
from trainable.metrics.bleu import Bleu, checked_protocol
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import FACT_METRICS, Matcher
from trainable.metrics.facts.rates import FactRate
from trainable.metrics.own import OwnMetric
from trainable.metrics.paper import FORMULAS, merit, score_of
from trainable.metrics.protocol import Ratio
from trainable.metrics.resampling import Values
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import StandardMetric
from trainable.metrics.terms import Terms, Truth
from trainable.metrics.text import Tokens, tokenise
from trainable.usercode import find_sources, is_reference

TERM_METRICS = ("recall", "precision", "f1", "error_rate")
BUILT_IN = ("bleu", *STANDARD, *TERM_METRICS, *FACT_METRICS)
NO_RECORDS = "needs records. Give --data a corpus of them, or leave it out."


def checked_metrics(asked: Iterable[str] | str, models: Mapping[str, str | None]) -> list[str]:
    """What can be told before any file is read. An item may list several, between commas."""
    listed = re.findall(r"[^,\s]+", asked if isinstance(asked, str) else ",".join(asked))
    names = list(dict.fromkeys(each if is_reference(each) else _key(each) for each in listed))
    for name in names:
        if is_reference(name) and metric_name(name) in (set(BUILT_IN) - STANDARD.keys()):
            raise InputError(f'--metrics: there is a metric "{metric_name(name)}". Rename yours.')
        if name in STANDARD:
            STANDARD[name].require_installed()
    if len(set(map(metric_name, names))) < len(names):
        raise InputError("--metrics: two of them have one name. Rename yours.")
    used = {STANDARD[name].model_option for name in names if name in STANDARD}
    if idle := [option for option, model in models.items() if model and option not in used]:
        flag = f"--{idle[0].replace('_', '-')}"
        raise InputError(f"{flag}: none of --metrics uses that model. Add one, or omit {flag}.")
    return names


def _key(typed: str) -> str:
    """
    >>> [_key(each) for each in ("BLEU", "chrF++", "ROUGE-L")]
    ['bleu', 'chrf', 'rouge_l']
    """
    key = typed.lower().replace("-", "_").removesuffix("++")
    if key == "accuracy":
        raise InputError("--metrics: accuracy needs a model, not its outputs. See `d2tctl report`.")
    if key not in BUILT_IN:
        raise InputError(
            f"--metrics: {unknown('metric', typed, BUILT_IN)} Write your own as module:name."
        )
    return key


def terms_for(rules: str | Path | None, systems: Sequence[PairedTexts]) -> tuple[Terms | None, str]:
    """The given rules or else the corpus's, in the texts' own tokens, and what to say of them."""
    gold = systems[0].gold
    note = ""
    if rules is None:
        if not (gold and gold.rule_table):
            return None, "The term metrics are left out: they need --rules."
        rules = gold.rule_table
        note = f"The term metrics use the corpus's rules: {gold.rule_table}."
    table = find_rule_table(str(rules))
    matcher = gold and gold.matcher
    if table.is_facts and not matcher:
        raise InputError("--rules facts needs a corpus of records. Give one with --data.")
    texts = list(chain.from_iterable(each.every_text for each in systems))
    split = tokenise if systems[0].running_text else _at_spaces
    terms = table.fitted(set(chain.from_iterable(texts)), split).terms(
        matcher or Matcher(Lexicon())
    )
    if gold is None and not any(terms.marks(text, Truth(())) for text in texts):
        raise InputError(
            f"--rules: no sentence has a term of the rule table {rules}. Give a table for these "
            "texts, and write a language without spaces as lists of tokens."
        )
    return terms, note


def _at_spaces(term: str) -> Tokens:
    return tuple(re.findall(SPLIT_WORD, term))


class _FromCounts(SplitMetric):
    """One of the paper's."""

    def __init__(self, name: str, count: Callable[[OutputToScore], Statistics]) -> None:
        self._name = name
        self._count = count
        self.higher_is_better = merit(name, 1) > 0

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        return map(self._count, outputs)

    def score(self, totals: Statistics) -> float | None:
        return score_of(self._name, totals)


class Panel:
    """A metric is known by its name, which for a user's is its class's, in lower case."""

    def __init__(
        self,
        texts: PairedTexts,
        metrics: Collection[str],
        terms: Terms | None,
        models: Mapping[str, str | None],
        notice: Callable[[str], None],
        bleu: str | None = None,
    ) -> None:
        """metrics: checked ones. texts: any one of the systems'. bleu: a protocol, as typed."""
        if bleu is not None and "bleu" not in metrics:
            raise InputError("--bleu: BLEU is none of --metrics. Add bleu, or omit --bleu.")
        self._bleu = None if bleu is None else checked_protocol(bleu, "--bleu")
        self._texts = texts
        self._inputs = texts.evaluation_set()
        self._terms = terms
        self._models = models
        self._find = cache(find_model)
        self._matcher = texts.gold and texts.gold.matcher
        self._notice = notice
        self._count_terms = cache(self._term_counts)
        self._count_facts = cache(self._matcher.count) if self._matcher else None
        self._standard: list[StandardMetric] = []
        self._misnamed = list(misleading_names(metrics))
        self.signatures: dict[str, str] = {}
        self._metrics = {metric_name(name): Remembering(self._prepare(name)) for name in metrics}

    @property
    def names(self) -> list[str]:
        return list(self._metrics)

    @property
    def doubts(self) -> list[str]:
        return [*self._misnamed, *(doubt for each in self._standard for doubt in each.doubts())]

    def metric(self, name: str) -> SplitMetric:
        return self._metrics[name].metric

    def statistics(self, name: str, outputs: Sequence[OutputToScore]) -> Values:
        """Returns (statistics, outputs)."""
        return self._metrics[name].statistics(outputs)

    def _prepare(self, name: str) -> SplitMetric:
        if is_reference(name):
            return OneByOne(OwnMetric({name: find_sources(name, [Path()])}), self._inputs)
        if name in STANDARD:
            return self._prepare_standard(name)
        if name in FACT_METRICS:
            if self._count_facts is None:
                raise InputError(f"--metrics: {name} {NO_RECORDS}")
            return OneByOne(Ratio(FactRate(name, self._count_facts)), self._inputs)
        if name in TERM_METRICS:
            if self._terms is None:
                raise InputError(
                    f"--metrics: {name} needs a table of terms. Give one with --rules."
                )
            needed = attrgetter(*FORMULAS[name][0])
            return _FromCounts(name, lambda output: needed(self._count_terms(output)))
        published = self._texts.gold.bleu_protocol if self._texts.gold else None
        bleu = Bleu(self._inputs, self._bleu or published, running_text=self._texts.running_text)
        self.signatures[name] = bleu.signature
        return _FromCounts(name, bleu.count)

    def _prepare_standard(self, name: str) -> SplitMetric:
        kind = STANDARD[name]
        if kind.needs_records and self._matcher is None:
            raise InputError(f"--metrics: {name} {NO_RECORDS}")
        model = None
        if kind.model_option:
            model = self._find(self._models[kind.model_option] or kind.default_model(self._inputs))
        metric = kind(self._inputs, model)
        self.signatures[name] = metric.signature
        self._standard.append(metric)
        return Costly(metric, self._notice) if kind.is_costly else metric

    def _term_counts(self, output: OutputToScore) -> Statistics:
        assert self._terms is not None
        case = self._inputs.cases[output.place]
        return self._terms.count(output.tokens, Truth(case.references, case.record))
