"""Each family of models against plain transformers, on texts that are longer than its window."""

import numpy as np
import pytest
import torch

from tests.families import FAMILIES, WINDOW
from tests.pretrained import tiny_writer
from tests.support import CPU
from tests.trainable.pretrained.tuning import contrastive, plain_log_probs, plain_loss, plain_total
from trainable.drafts import write_json
from trainable.evaluation.search import greedy
from trainable.files import read_json
from trainable.model_folder import Unfit, tokenizer_of
from trainable.pretrained import probes
from trainable.pretrained.accuracy import wins
from trainable.pretrained.examples import EncodedContrast, EncodedExample
from trainable.pretrained.layouts import LikelihoodRequest, PackedRows, PaddedRows
from trainable.pretrained.step_decoders import UncachedDecoder
from trainable.pretrained.subwords import Subwords
from trainable.training.losses import Objective

STEPS = 2 * WINDOW


class Family:
    """A model whose weights are far from zero, so that every token it looks at counts."""

    def __init__(self, name, setup):
        self.name = name
        self.setup = setup
        self.trainer = setup.trainer(setup.trial("sent", 9.0), parts=2)
        self.network = self.trainer.network
        self.model = self.network.model
        random = torch.manual_seed(0)
        for weight in self.model.parameters():
            weight.data += 0.15 * torch.randn(weight.shape, generator=random)
        self.batch = []
        for example in self.trainer.tuner.batch(list(range(4)), self.objective("token")):
            self.batch.append(
                example._replace(contrasts=[example.contrasts[0], *example.contrasts[-2:]])
            )

    def objective(self, loss):
        return Objective([self.setup.trial(loss, None if loss == "base" else 2.0)], CPU)

    def assert_same_loss_and_gradients(self, found, expected):
        assert found.item() == pytest.approx(expected.item(), rel=1e-4)
        gradient = self._gradient(expected)
        assert (self._gradient(found) - gradient).norm() < 1e-3 * gradient.norm()

    def _gradient(self, loss):
        parts = torch.autograd.grad(loss, list(self.model.parameters()), materialize_grads=True)
        return torch.cat([each.flatten() for each in parts])


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, setup_of):
    return Family(request.param, setup_of(request.param))


def test_bases_loss_and_gradients_are_those_of_a_padded_batch(family):
    assert all(min(len(each.source), len(each.target)) > WINDOW for each in family.batch)
    batch = [each._replace(contrasts=()) for each in family.batch]
    found = sum(family.trainer.tuner.token_losses(batch, family.objective("base")))
    family.assert_same_loss_and_gradients(found, plain_loss(family.model, batch))


@pytest.mark.parametrize("loss", ["unlike", "token"])
def test_a_token_loss_compares_each_first_differing_subword_once(family, loss):
    total = 0
    for example in family.batch:
        every = plain_log_probs(family.model, example)
        total -= every[range(len(example.target)), example.target].sum()
        for place, word in {(contrast.place, contrast.ending[0]) for contrast in example.contrasts}:
            gold = every[place, example.target[place]]
            wrong = every[place, word]
            total += (2 - gold + wrong).relu() if loss == "token" else -2 * (1 - wrong.exp()).log()
    found = sum(family.trainer.tuner.token_losses(family.batch, family.objective(loss)))
    expected = total / sum(len(each.target) for each in family.batch)
    family.assert_same_loss_and_gradients(found, expected)


def test_sent_is_a_hinge_on_whole_sentences(family):
    tuner = family.trainer.tuner
    pairs = [(each, each.contrasts[-1]) for each in family.batch]
    leads = [
        plain_total(family.model, each) - plain_total(family.model, contrastive(each, contrast))
        for each, contrast in pairs
    ]
    expected = (9 - torch.stack(leads)).relu().mean()
    family.assert_same_loss_and_gradients(sum(tuner.sentence_losses(pairs)), expected)


@torch.no_grad()
def test_accuracy_is_that_of_scoring_each_contrast_whole(family):
    examples = []
    expected = []
    for example in family.batch:
        gold = plain_total(family.model, example)
        for contrast in example.contrasts:
            other = contrastive(example, contrast)
            back = EncodedContrast(contrast.place, tuple(example.target[contrast.place :]))
            examples += [example._replace(contrasts=[contrast]), other._replace(contrasts=[back])]
            wrong = plain_total(family.model, other)
            expected += [gold > wrong, wrong > gold]
    assert wins(family.network, examples, family.trainer.subwords.end) == expected


@torch.no_grad()
def test_greedy_outputs_are_those_of_generate(family):
    end = family.trainer.subwords.end
    sources = [each.source for each in family.batch]
    assert len(set(map(len, sources))) > 1
    expected = []
    for source in sources:
        options = {"max_new_tokens": STEPS, "do_sample": False, "forced_eos_token_id": None}
        mask = torch.ones(1, len(source), dtype=torch.long)
        (ids,) = family.model.generate(torch.tensor([source]), attention_mask=mask, **options)
        written = ids[1 if family.network.has_encoder else len(source) :].tolist()
        expected.append([token for token in written if token != end])
    assert greedy(family.network.step_decoder(sources, end), STEPS) == expected


@torch.no_grad()
def test_each_step_of_decoding_has_the_logits_of_the_whole_text(family):
    """A random model's likeliest token may be the same whatever it has read."""
    steps = min(len(each.target) for each in family.batch)
    decoder = family.network.step_decoder([each.source for each in family.batch], 0)
    found = [decoder.start()]
    for step in range(steps - 1):
        tokens = np.array([each.target[step] for each in family.batch])
        found.append(decoder.step(np.arange(len(tokens)), tokens))
    expected = torch.stack([plain_log_probs(family.model, each)[:steps] for each in family.batch])
    torch.testing.assert_close(torch.stack(found, 1).log_softmax(2), expected, atol=1e-3, rtol=0)
    has_no_cache = family.name == "openai-gpt"
    assert isinstance(decoder, UncachedDecoder) == has_no_cache


def test_an_encoder_decoders_texts_are_the_tokenisers_labels(setup_of):
    for name in ("t5", "bart", "mbart", "mbart50"):
        setup = setup_of(name)
        tokenizer = tokenizer_of(setup.folder)
        (found,) = Subwords(setup.folder, setup.trial(), setup.corpus.format).targets(["so do"])
        assert found == tokenizer(text_target="so do").input_ids
        assert ("ru_RU" in tokenizer.convert_ids_to_tokens(found)) == name.startswith("mbart")


@torch.no_grad()
@pytest.mark.parametrize("name", sorted(probes.PACKING_FAMILIES))
def test_sentences_are_packed_while_each_fits_the_window(setup_of, name):
    family = Family(name, setup_of(name))
    short = [EncodedExample(each.source[-3:], each.target[: WINDOW - 3]) for each in family.batch]
    requests = [LikelihoodRequest(each.source, [each.target] * 2) for each in short]
    assert isinstance(family.network.layout_for(requests), PackedRows)
    expected = torch.cat([plain_log_probs(family.model, each).repeat(2, 1) for each in short])
    found = family.network.logits(requests).log_softmax(1)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    longer = [*requests, LikelihoodRequest([5], [[6] * WINDOW])]
    has_window = bool(getattr(family.model.config, "sliding_window", None))
    assert isinstance(family.network.layout_for(longer), PaddedRows) == has_window


def test_a_model_that_sees_later_tokens_is_refused(tmp_path):
    folder = tiny_writer(tmp_path, "gemma3_text")
    config = read_json(folder / "config.json")
    write_json(folder / "config.json", config | {"use_bidirectional_attention": True})
    with pytest.raises(Unfit, match="does not predict each token from just"):
        probes.require_fit(folder)
