"""A corpus's validation and test inputs as they are needed to score any system's outputs."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from orchestrator.corpora.shown import Chart
from trainable.metrics.batched import Background
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.text import Record, Tokens

CATEGORY = "category"


class GoldInput(NamedTuple):
    id: str
    """The id that a study gives it, such as test-1."""
    references: tuple[Tokens, ...]
    record: Record = ()
    controls: Record = ()
    row_ids: tuple[str, ...] = ()
    """The ids of its rows in the corpus's own file."""
    labels: Record = ()
    """What its file says of it beside the record, such as its category, to split scores by."""
    written: tuple[str, ...] = ()
    """The references as people wrote them, if they describe a record."""
    prices: Sequence[float] = ()
    charts: Sequence[Chart] = ()


class Copies(NamedTuple):
    """How many of a split's inputs are also in the training split."""

    shared_inputs: int
    inputs: int


def count_copies(identities: Mapping[str, Sequence[Hashable]]) -> dict[str, Copies]:
    """For each split but train. identities: by split, equal for inputs that are the same."""
    trained = set(identities["train"])
    copies = {}
    for name, own in identities.items():
        if name != "train":
            copies[name] = Copies(sum(each in trained for each in own), len(own))
    return copies


class Gold(NamedTuple):
    inputs: dict[str, list[GoldInput]]
    """Each split's inputs, as a study has them."""
    pooled: dict[str, list[GoldInput]]
    """Each split's inputs, with those that differ only in their control attributes merged."""
    split_reference: Callable[[str], Tokens]
    split_output: Callable[[str], Tokens] | None
    """None if an output can only be given as tokens."""
    notes: Sequence[str]
    warnings: Sequence[str] = ()
    fields: Collection[str] = ()
    matcher: Matcher | None = None
    background: Background | None = None
    rule_table: str | None = None
    """The name of the corpus's own rule table."""
    bleu_protocol: str | None = None
    seen_categories: Collection[str] = ()
    """The values that the label or field "category" has in the training split."""
    is_running_text: bool = False
    copies: Mapping[str, Copies] = MappingProxyType({})
    """By split. A run's report finds leakage by itself, so the gold of its corpus has none."""
