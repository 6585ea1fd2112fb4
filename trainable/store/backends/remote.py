"""What the backends share whose objects are not on this machine: reading through the cache."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from trainable.drafts import drafting
from trainable.store.backends.cache import Cache, FreshCopies
from trainable.store.backends.protocol import Backend, Chunks, Item


class Remote(Backend):
    cache = Cache()

    @property
    @abstractmethod
    def origin(self) -> object:
        """A JSON value that tells this store from others in the cache. It takes no request."""

    @abstractmethod
    def download(self, item: Item) -> Chunks:
        """The object in pieces of a few megabytes. FileNotFoundError if that version has gone."""

    def local(self, folder: str, items: Sequence[Item]) -> Path:
        return self.cache.local(self.origin, folder, items, self.download)

    @contextmanager
    def afresh(self) -> Iterator[Self]:
        with drafting(self.cache.folder() / "afresh", folder=True) as scratch:
            fresh = copy.copy(self)
            fresh.cache = FreshCopies(scratch)
            yield fresh
