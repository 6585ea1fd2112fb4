"""Which trials an earlier release got wrong. Those alone have a revision, and so other ids."""

import re
from pathlib import Path

from trainable.corpus.prepared import SPLITS, Corpus
from trainable.errors import InputError
from trainable.pretrained.examples import Examples
from trainable.pretrained.subwords import Subwords
from trainable.settings import Trial
from trainable.store.schemas import SCORED_SPLITS

REVISION = 1
WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
"""What configs call the number of tokens that a layer looks back on."""
SAMPLE = 100
TEXTS_IN_A_ROW = 4
"""Up to so many texts followed their input, and GPT-Neo measures its window along the row."""


def revision_of(folder: Path, trial: Trial, corpus: Corpus) -> int | None:
    return REVISION if _earlier_fault(folder, trial, corpus) else None


def require_revision(folder: Path, trial: Trial, corpus: Corpus) -> None:
    """Refuses a stored trial whose epochs so far are not what this release would have made."""
    assert trial.pretrained is not None
    if trial.pretrained.revision is None and (fault := _earlier_fault(folder, trial, corpus)):
        raise InputError(
            f"Trial {trial.id} is from an earlier d2tctl, which {fault}. "
            "`d2tctl study run` on its study trains it anew."
        )


def _earlier_fault(folder: Path, trial: Trial, corpus: Corpus) -> str | None:
    subwords = Subwords(folder, trial, corpus.format)
    config = subwords.config.get_text_config(decoder=True)
    if subwords.has_markers:
        return "read the template's special tokens as ordinary text"
    texts = [text for name in SPLITS for text in Examples(corpus, name, subwords).texts]
    if subwords.has_encoder and _tells_texts_from_inputs(subwords, texts[:SAMPLE]):
        return "read the texts as if they were in the inputs' language"
    layers = getattr(config, "layer_types", None) or getattr(config, "block_types", ())
    if not all(each.endswith("attention") and each != "linear_attention" for each in layers):
        return "let sentences run into each other in the layers that have no attention"
    if _has_names_that_read_alike(subwords, corpus):
        return "gave one spelling to names that the tokeniser reads alike"
    assert trial.pretrained is not None
    has_closing = not trial.pretrained.template.prompt.endswith("{input}")
    if has_closing and subwords.longest_of(corpus) > subwords.longest_input:
        return "cut the end of the template off long inputs"
    if subwords.special.is_read_into(texts + _prompts(subwords, corpus)):
        return "read special tokens into the data"
    if windows := [getattr(config, name) for name in WINDOWS if getattr(config, name, None)]:
        longest_text = max(map(len, subwords.targets(texts)))
        # A twin may be somewhat longer than its reference, which one more text allows for.
        in_a_row = TEXTS_IN_A_ROW if config.model_type == "gpt_neo" else 1
        if subwords.longest_of(corpus) + (in_a_row + 1) * longest_text > min(windows):
            return "trained the model without its sliding window"
    return None


def _tells_texts_from_inputs(subwords: Subwords, texts: list[str]) -> bool:
    special = subwords.special
    if special.marks(of_target=True) != subwords.input_marks:
        return True
    return special.encode_plain(texts, as_target=True) != special.encode_plain(texts)


def _has_names_that_read_alike(subwords: Subwords, corpus: Corpus) -> bool:
    """A name with combining marks counts, since it was taken for several."""
    for name in SCORED_SPLITS:
        split = corpus.splits[name]
        for at in range(len(split.ids)):
            for words in subwords.misread(split, at).values():
                pieces = re.findall(r"\w+|\S", " ".join(words))
                if len(pieces) > 1 and any(piece[0].isalnum() for piece in pieces):
                    return True
    return False


def _prompts(subwords: Subwords, corpus: Corpus) -> list[str]:
    prompts = []
    for split in corpus.splits.values():
        prompts += [subwords.prompt(split, at) for at in range(len(split.ids))]
    return prompts
