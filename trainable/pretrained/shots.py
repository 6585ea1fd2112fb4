"""The training examples that an untrained model reads before each input."""

import json
from pathlib import Path

import numpy as np

from trainable.corpus.conversations import Conversation, Message
from trainable.corpus.prepared import Corpus
from trainable.files import read_json
from trainable.pretrained.examples import Examples
from trainable.pretrained.subwords import Subwords
from trainable.settings import Trial, random_stream

SHOTS_FILE = "shots.json"


def drawn_sentences(corpus: Corpus, count: int, seed: int) -> list[int]:
    """So many training sentences, each of another input.

    A seed's draw of five starts with its draw of three, so more shots only add to fewer.
    """
    owners = corpus.splits["train"].owners
    random = random_stream(seed, 0, "shots")
    sentences = []
    for owner in random.permutation(np.unique(owners))[:count]:
        sentences.append(int(random.choice(np.flatnonzero(owners == owner))))
    return sentences


def with_shots(subwords: Subwords, trial: Trial, corpus: Corpus) -> Subwords:
    """The subwords with which this trial reads: after its shots, if it has any."""
    if not trial.shots:
        return subwords
    train = corpus.splits["train"]
    texts = Examples(corpus, "train", subwords).texts
    shots = []
    for sentence in drawn_sentences(corpus, trial.shots, trial.seed):
        # Without a chat template it is a line break that ends an answer.
        answer = texts[sentence] if subwords.is_chat else " ".join(texts[sentence].split())
        shots += subwords.exchange(train, int(train.owners[sentence]), answer)
    return subwords.after(shots)


def write_shots(folder: Path, shots: Conversation) -> None:
    # Escaped, since UTF-8 cannot hold the fences around a template's special tokens.
    text = json.dumps([message._asdict() for message in shots], indent=2, ensure_ascii=True)
    (folder / SHOTS_FILE).write_text(text)


def read_shots(folder: Path) -> Conversation:
    return [Message(**message) for message in read_json(folder / SHOTS_FILE)]
