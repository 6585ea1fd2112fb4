"""The corpora and models of a store. Each is a folder of files, named by its fingerprint.

One of its files is put last and deleted first, so a folder is whole if that one is there.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trainable.corpus.prepared import ARRAYS, SHOWN_ARRAYS, Corpus
from trainable.corpus.storage import (
    HEADER,
    BrokenCorpus,
    load_corpus,
    verified_corpus,
    write_corpus_files,
)
from trainable.errors import InputError
from trainable.store.backends.protocol import Backend, Item
from trainable.store.ids import checked_id, ids_in
from trainable.store.leases import exclusively
from trainable.store.listing import Listing, Place, place_of
from trainable.store.versions import json_bytes


class Shelf:
    folder: str
    last_file: str

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def fingerprints(self) -> list[str]:
        """Of those that are whole."""
        names = Listing(self._backend, self.folder).items
        return [each for each in ids_in(names) if f"{each}/{self.last_file}" in names]

    def place(self, fingerprint: str) -> Place:
        return place_of(self._backend, self._key(fingerprint))

    def _key(self, fingerprint: str) -> str:
        return f"{self.folder}/{checked_id(fingerprint)}"

    def _items(self, key: str) -> list[Item]:
        """The files that are directly in this folder, or none if it is not whole."""
        items = Listing(self._backend, key).items
        if self.last_file not in items:
            return []
        return [item for name, item in items.items() if "/" not in name]

    def _add(self, key: str, files: Iterable[Path]) -> None:
        with exclusively(self._backend, key):
            listing = Listing(self._backend, key)
            if self.last_file in listing.items:  # Another run was quicker.
                return
            # What a stopped command left may be of another edition.
            listing.delete([name for name in listing.items if "/" not in name])
            for path in sorted(files, key=lambda path: path.name == self.last_file):
                listing.put(path.name, path)


class Models(Shelf):
    """Copies of pretrained models, so that no worker needs the network or the user's cache."""

    folder = "models"
    last_file = "config.json"

    def has(self, fingerprint: str) -> bool:
        return bool(self._items(self._key(fingerprint)))

    def add(self, fingerprint: str, files: Iterable[Path]) -> None:
        if not self.has(fingerprint):
            self._add(self._key(fingerprint), files)

    def local(self, fingerprint: str) -> Path:
        """A folder on this machine with the model's files."""
        key = self._key(fingerprint)
        if not (items := self._items(key)):
            raise InputError(
                f"{self.place(fingerprint)}: this copy of a pretrained model is gone. "
                "`d2tctl study run` makes another."
            )
        return self._backend.local(key, items)


class Corpora(Shelf):
    folder = "corpora"
    last_file = HEADER

    def has(self, fingerprint: str, edition: str | None = None) -> bool:
        return all(self._items(key) for key in self._keys(fingerprint, edition))

    def add(self, corpus: Corpus) -> str | None:
        """If its fingerprint is here with other ids or prices, this corpus's become an edition.

        Gives that edition's name.
        """
        if not self.has(corpus.fingerprint):
            self._write(self._key(corpus.fingerprint), corpus, ARRAYS)
        edition = corpus.shown_checksum
        if self.load(corpus.fingerprint).shown_checksum == edition:
            return None
        self._write(self._keys(corpus.fingerprint, edition)[-1], corpus, SHOWN_ARRAYS)
        return edition

    def load(
        self,
        fingerprint: str,
        lexicon: dict[str, Any] | None = None,
        edition: str | None = None,
        bleu_protocol: str | None = None,
    ) -> Corpus:
        """The corpus, memory-mapped from a copy on this machine."""
        with self._local(fingerprint, edition) as folder:
            return load_corpus(folder, lexicon, edition, bleu_protocol)

    def verify(self, fingerprint: str, edition: str | None) -> None:
        """Raises InputError unless the corpus still has its stored hashes."""
        with self._local(fingerprint, edition) as folder:
            verified_corpus(folder, edition)

    def source_note(self, source_hash: str) -> Any:
        """What was noted of the files with this hash. None if nothing was, or it is damaged."""
        with suppress(FileNotFoundError, RecursionError, ValueError):
            return json.loads(self._backend.get(self._note_key(source_hash)))
        return None

    def note_source(self, source_hash: str, note: object) -> None:
        self._backend.delete([self._note_key(source_hash)])
        self._backend.put(self._note_key(source_hash), json_bytes(note))

    def _note_key(self, source_hash: str) -> str:
        return f"{self.folder}/source-{checked_id(source_hash)}.json"

    def _keys(self, fingerprint: str, edition: str | None) -> list[str]:
        key = self._key(fingerprint)
        return [key, f"{key}/editions/{checked_id(edition)}"] if edition else [key]

    def _write(self, key: str, corpus: Corpus, columns: Iterable[str]) -> None:
        with TemporaryDirectory() as scratch:
            write_corpus_files(corpus, Path(scratch), columns)
            self._add(key, Path(scratch).iterdir())

    @contextmanager
    def _local(self, fingerprint: str, edition: str | None) -> Iterator[Path]:
        """Yield a local copy. A fault in it is told of the store's own, which the user can mend."""
        items = []
        try:
            for key in self._keys(fingerprint, edition):
                if not (own := self._items(key)):
                    raise BrokenCorpus(key, f"it has no {HEADER}")
                items += own
            yield self._backend.local(self._key(fingerprint), items)
        except BrokenCorpus as error:
            raise BrokenCorpus(self.place(fingerprint), error.cause) from error
