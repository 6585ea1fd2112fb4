"""From what a study names as its data to a prepared corpus, prepared only once."""

from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.corpora.kinds import kind_for, kind_of
from orchestrator.corpora.rules import NO_TABLE, RuleTable, find_rule_table
from orchestrator.corpora.settings import DataSettings
from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import add_corpus, load_corpus
from trainable.errors import InputError
from trainable.files import content_hash, entries, read_json, write_json

PREPARATION_VERSION = 3
"""Raise this with any change to what a reader or the simulator gives."""


def read_corpus(data: DataSettings) -> Corpus:
    return kind_for(data).read(data)


def fitted_table(name: str | None, corpus: Corpus) -> RuleTable:
    """That rule table, in the corpus's own tokens."""
    table = NO_TABLE if name is None else find_rule_table(name)
    return table.fitted(set(corpus.words), kind_of(corpus.format).term_tokens)


def prepare_corpus(data: DataSettings, cache: Path) -> Corpus:
    """The corpus, mapped from `cache`/<fingerprint>. Its source is parsed only if it is new."""
    kind = kind_for(data)
    origin = kind.origin(data)
    pointer = cache / f"source-{content_hash([PREPARATION_VERSION, origin])}.json"
    if origin is None or not (prepared := _prepared_before(pointer)):
        corpus = kind.read(data)
        edition = add_corpus(corpus, cache)
        prepared = _Prepared(corpus.fingerprint, edition, corpus.lexicon, corpus.notes)
        if origin is not None:
            write_json(pointer, prepared._asdict())
    corpus = load_corpus(cache / prepared.fingerprint, prepared.lexicon, prepared.edition)
    corpus.notes.extend(prepared.notes)
    return corpus


class _Prepared(NamedTuple):
    """What some source files came to."""

    fingerprint: str
    edition: str | None
    lexicon: dict[str, Any] | None
    notes: list[str]


def _prepared_before(pointer: Path) -> _Prepared | None:
    """A pointer only saves time, so one that cannot be followed is made again."""
    try:
        prepared = _Prepared(**read_json(pointer))
    except (InputError, TypeError):
        return None
    # Looked for among the folder's own names, since someone else's pointer could lead anywhere.
    if prepared.fingerprint not in [path.name for path in entries(pointer.parent)]:
        return None
    editions = entries(pointer.parent / prepared.fingerprint / "editions")
    return prepared if prepared.edition in [None, *(path.name for path in editions)] else None
