from itertools import pairwise, product

import numpy as np
import pytest
import torch

from tests.support import TINY_MODEL
from trainable.corpus.vocabulary import END, START
from trainable.decode import advance, beam_search, greedy
from trainable.models.model import EncoderDecoder, Inputs

WORDS, LENGTH, ROWS = 5, 3, 12


@pytest.fixture(params=range(3))
def started(request):
    random = torch.Generator().manual_seed(request.param)
    model = EncoderDecoder([4], WORDS, TINY_MODEL, random, has_hours=True).requires_grad_(False)
    for weight in model.parameters():
        weight *= 4
    return model, model.start(Inputs(torch.randn(ROWS, 4, generator=random), torch.arange(ROWS)))


def log_probs(model, state, sentence):
    """Of this sentence for every row. One of full length is cut off, and has no END."""
    tokens, rows, total = [START, *sentence, END][: LENGTH + 1], np.arange(ROWS), 0
    for token, following in pairwise(tokens):
        state = advance(model, state, rows, np.full(ROWS, token))
        total += model.logits(state.hidden)[:ROWS].log_softmax(1)[:, following]
    return total


def test_a_beam_of_one_is_greedy(started):
    assert beam_search(*started, 8, width=1) == greedy(*started, 8)


def test_a_beam_wide_enough_finds_the_likeliest_sentence(started):
    words = [word for word in range(WORDS) if word != END]
    every = [list(each) for size in range(LENGTH + 1) for each in product(words, repeat=size)]
    best = torch.stack([log_probs(*started, sentence) for sentence in every]).argmax(0)
    assert beam_search(*started, LENGTH, width=100) == [every[index] for index in best]
