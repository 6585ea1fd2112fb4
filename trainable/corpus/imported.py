"""The folder that `d2tctl data import` writes: a corpus that is prepared already."""

from dataclasses import replace
from pathlib import Path

from trainable.corpus.prepared import Corpus
from trainable.errors import InputError

FILES = {"corpus": "corpus.json"}
"""It has the fingerprint of the arrays beside it, so it changes whenever they do."""


def read(folder: Path) -> Corpus:
    damaged = InputError(f"{folder}: its files are damaged or incomplete. Import it again.")
    try:
        stored = Corpus.load(folder)
        corpus = replace(stored)  # Which is hashed anew.
        is_whole = corpus.fingerprint == stored.fingerprint
    except (InputError, KeyError, TypeError, AttributeError) as error:
        raise damaged from error
    if not is_whole:
        raise damaged
    return corpus
