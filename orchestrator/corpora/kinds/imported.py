"""The folder that `d2tctl data import` writes: a corpus that is prepared already."""

from pathlib import Path
from typing import ClassVar

from orchestrator.corpora.kind import Unlabelled
from orchestrator.corpora.kinds.market import MarketComments
from orchestrator.corpora.market import english
from orchestrator.corpora.market.importing.recipe import PriceFiles, Recipe
from orchestrator.corpora.settings import DataSettings
from trainable.corpus.prepared import Corpus, Split
from trainable.corpus.storage import verified_corpus
from trainable.errors import InputError
from trainable.files import Unreadable
from trainable.metrics.text import Tokens

HEADER = "corpus.json"


class Imported(MarketComments):
    names = ("imported",)
    file_names: ClassVar[dict[str, str]] = {"all": HEADER}
    may_be_the_papers = False

    @classmethod
    def files(cls, folder: Path) -> list[Path]:
        parts = [*folder.glob("*.npy"), *folder.glob("*.written.json")]
        return [folder / HEADER, *sorted(parts)]

    @classmethod
    def read(cls, data: DataSettings) -> Corpus:
        try:
            return verified_corpus(Path(data.source))
        except Unreadable:
            raise
        except InputError as error:
            message = f"{data.source}: its files are damaged or incomplete. Import it again."
            raise InputError(message) from error

    def term_tokens(self, term: str) -> Tokens:
        if self.format.recipe and Recipe.from_dict(self.format.recipe).language == "en":
            return english.term_tokens(term)
        return super().term_tokens(term)

    def unlabelled(self, asked: Unlabelled) -> Split:
        path = self.file_of(asked)
        corpus = self.read(DataSettings(str(path))) if (path / HEADER).exists() else None
        # Another import has other statistics, and views scaled by them would mislead the model.
        if corpus is None or corpus.scalings != self.format.scalings:
            raise InputError(
                f"{path}: this is not the imported corpus that the model was trained on. "
                "For other prices, give --prices NAME=FILE and --time."
            )
        return corpus.splits[asked.split]

    def inputs_from_prices(self, files: PriceFiles) -> Split:
        from orchestrator.corpora.market.importing.inputs import inputs_at

        recipe = Recipe.from_dict(self.format.recipe or {})
        return inputs_at(files, recipe, self.format.scalings)
