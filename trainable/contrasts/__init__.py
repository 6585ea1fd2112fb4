"""The contrastive sentences of a trial: by its rule table (section 2.1), or from each record."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from random import Random

from trainable.contrasts.facts import VALUES, Contrast, FactContrasts, fact_contrasts
from trainable.contrasts.table import table_contrasts, table_edits
from trainable.contrasts.twins import Twins
from trainable.corpus.prepared import Corpus
from trainable.corpus.records import matcher_of
from trainable.corpus.vocabulary import Edit, Encoded, Vocabulary
from trainable.errors import InputError
from trainable.metrics.terms import FactTerms, TableTerms, Terms
from trainable.rules import terms_of
from trainable.settings import Trial, facts_key


def training_twins(
    trials: Sequence[Trial], corpus: Corpus, vocabulary: Vocabulary, train: Encoded
) -> Twins:
    """Those of a cohort's trials together."""
    drawn = []
    if key := next((trial.train_facts for trial in trials if trial.train_facts), None):
        drawn = list(_fact_edits(key, corpus, "train", train, trials[0].seed))

    def edits(trial: Trial) -> list[Edit]:
        if trial.train_facts:
            return [edit for edit, subsets in drawn if trial.subset in subsets]
        return table_edits(trial.train_rules, trial.rule_words, vocabulary, train.sentences)

    distinct = {repr(trial.contrasts): trial for trial in trials}
    twins = Twins.of(train.sentences, list(map(edits, distinct.values())))
    return twins.for_users([list(distinct).index(repr(trial.contrasts)) for trial in trials])


def contest_twins(
    trial: Trial, corpus: Corpus, name: str, vocabulary: Vocabulary, split: Encoded
) -> Twins:
    """What accuracy holds a split's references against, whatever the trial's seed.

    A text that stops too soon is no rival here: being shorter, it would nearly always win.
    """
    if trial.eval_facts:
        drawn = _fact_edits(trial.eval_facts, corpus, name, split, seed=0)
        edits = [edit for edit, subsets in drawn if VALUES in subsets]
    else:
        rules = trial.eval_rules
        edits = table_edits(rules, terms_of(rules), vocabulary, split.sentences)
    starts = split.sentences.starts
    entered = _entered(trial, len(split.sentences.starts))
    owners = (starts.searchsorted([edit.start for edit in edits]) - 1).tolist()
    kept = [edit for edit, sentence in zip(edits, owners, strict=True) if sentence in entered]
    return Twins.of(split.sentences, [kept])


def training_contrasts(trial: Trial, corpus: Corpus) -> Callable[[int], list[Contrast]]:
    """By sentence, in the corpus's own tokens. They are drawn only as they are asked for."""
    if not trial.train_facts:
        return table_contrasts(trial.train_rules, trial.rule_words, corpus, "train")
    facts = _facts(trial.train_facts, corpus)
    return lambda sentence: [
        each for each in facts.of(sentence, trial.seed) if trial.subset in each.subsets
    ]


def contest_contrasts(trial: Trial, corpus: Corpus, name: str) -> Iterator[Contrast]:
    """Those of `contest_twins`, in the corpus's own tokens."""
    entered = _entered(trial, len(corpus.splits[name].owners))
    if trial.eval_facts:
        drawn = _facts(trial.eval_facts, corpus).draw(name, seed=0)
        return (each for each in drawn if VALUES in each.subsets and each.sentence in entered)
    of = table_contrasts(trial.eval_rules, terms_of(trial.eval_rules), corpus, name)
    return chain.from_iterable(map(of, sorted(entered)))


def _entered(trial: Trial, sentences: int) -> set[int]:
    return set(Random(0).sample(range(sentences), sentences)[: trial.eval.accuracy_sentences])


def scored_terms(trial: Trial, corpus: Corpus) -> Terms:
    if trial.eval_facts:
        return FactTerms(matcher_of(corpus.lexicon))
    return TableTerms(trial.eval_rules)


def _fact_edits(
    key: str, corpus: Corpus, name: str, split: Encoded, seed: int
) -> Iterator[tuple[Edit, frozenset[str]]]:
    for each in _facts(key, corpus).draw(name, seed):
        yield split.edit(each.sentence, each.start, each.end, each.words), each.subsets


def _facts(key: str, corpus: Corpus) -> FactContrasts:
    if key != facts_key(corpus.lexicon):
        raise InputError(
            "These trials were declared with another lexicon, or by a release that finds facts "
            "otherwise. Start the study again with `d2tctl study run`."
        )
    return fact_contrasts(corpus)
