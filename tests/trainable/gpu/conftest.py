from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.corpora.rules import find_rule_table
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from tests.restaurants import write_corpus
from tests.support import TINY_MODEL, make_trial
from trainable.settings import ModelSettings, rule_words
from trainable.usercode import find_sources

RECORDS_MODEL = ModelSettings(
    hidden=16, word_embedding=8, min_word_count=5, attention=True, copy=True, checklist=True
)
USERS_MODEL = "gru_model:GRU"


class Setup:
    """A corpus, and what its trials have in common."""

    def __init__(self, corpus, **shared):
        self.corpus = corpus
        self._shared = shared

    def trials(self, *losses, **changes):
        """losses: each a name and a strength."""
        trials = [make_trial(self.corpus, *loss, **self._shared | changes) for loss in losses]
        return [replace(t, train_rules=t.eval_rules) if t.train_rules else t for t in trials]


@pytest.fixture(scope="session")
def paper(corpus):
    return Setup(corpus)


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("records"))
    corpus = read_corpus(DataSettings(str(folder), controls=("style", "length")))
    rules = find_rule_table("e2e").rules
    return Setup(corpus, model=RECORDS_MODEL, eval_rules=rules, rule_words=rule_words(rules))


@pytest.fixture(scope="session")
def users(corpus):
    code = {USERS_MODEL: find_sources(USERS_MODEL, [Path(__file__).parent])}
    return Setup(corpus, model=replace(TINY_MODEL, kind=USERS_MODEL), code=code)


@pytest.fixture(scope="session", params=["paper", "records", "users"])
def each_model(request):
    return request.getfixturevalue(request.param)
