"""Market comments in the authors' format, whether real or simulated."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.corpora.gold import Gold
from orchestrator.corpora.kind import Kind, NoEffect, Unlabelled
from orchestrator.corpora.market import alignment
from orchestrator.corpora.market.display import Display
from orchestrator.corpora.market.importing.words import SPLIT_WORD
from orchestrator.corpora.market.simulator import Simulation
from orchestrator.corpora.rules import find_rule_table
from orchestrator.corpora.settings import SIMULATED, DataSettings
from orchestrator.corpora.shown import Chart, Word
from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.metrics.text import Tokens


class MarketComments(Kind):
    names: ClassVar[tuple[str, ...]] = ("alignment",)
    file_names = alignment.FILES
    may_be_the_papers = True

    def __init__(self, format: InputFormat) -> None:
        super().__init__(format)
        self._display = Display(format.recipe, self.spellings)

    @classmethod
    def read(cls, data: DataSettings) -> Corpus:
        return alignment.read(Path(data.source))

    @classmethod
    def gold_of(cls, corpus: Corpus) -> Gold:
        # A text has numbers where the references have tags.
        return super().gold_of(corpus)._replace(split_output=None)

    def term_tokens(self, term: str) -> Tokens:
        return tuple(re.findall(SPLIT_WORD, term))

    def default_rule_table(self, corpus: Corpus) -> str | None:
        """The paper's table if the comments have its Japanese terms."""
        is_japanese = not corpus.frequent_words(1).isdisjoint(find_rule_table("nikkei").rules)
        return "nikkei" if is_japanese else self.rule_table

    def unlabelled(self, asked: Unlabelled) -> Split:
        path = self.file_of(asked)
        samples = alignment.unlabelled(path, self.format.inputs, self.format.scalings)
        return Split.of(samples, {})

    def words(self, split: Split, index: int, tokens: Tokens) -> list[Word]:
        return self._display.words(tokens, split.prices[index], int(split.hours[index]))

    def charts(self, split: Split, index: int, *, with_controls: bool = True) -> list[Chart]:
        return self._display.charts(split.prices[index], int(split.hours[index]))


class Simulated(MarketComments):
    """Made as it is needed. The files that `data simulate` writes are read as real ones are."""

    names = ("simulated",)
    precedence = -1
    rule_table = "nikkei"
    is_simulated = True
    may_be_the_papers = False

    @classmethod
    def recognises(cls, data: DataSettings) -> bool:
        return data.source == SIMULATED

    @classmethod
    def expected_files(cls) -> str:
        return ""

    @classmethod
    def origin(cls, data: DataSettings) -> object:
        return data.scale, data.seed

    @classmethod
    def read(cls, data: DataSettings) -> Corpus:
        return Simulation(data.scale, data.seed).corpus()

    def simulated_inputs(self, asked: Unlabelled) -> Split:
        settings = self.format.simulation
        if settings is None:
            return super().simulated_inputs(asked)
        asked.notice_unused()
        simulation = Simulation(settings["scale"], int(settings["seed"]))
        return Split.of(simulation.examples(asked.split), {})

    def idle_keys(self, values: Mapping[str, Any]) -> dict[str, NoEffect]:
        idle = super().idle_keys(values)
        if values["data.source"] == SIMULATED:
            del idle["data.scale"]
            del idle["data.seed"]
        return idle
