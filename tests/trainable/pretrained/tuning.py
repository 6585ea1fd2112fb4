"""A pretrained model with the restaurants' corpus, and what plain transformers makes of it."""

from dataclasses import replace
from functools import cached_property

import torch
from torch.nn.utils.rnn import pad_sequence

from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.models.finding import find_model, keep_in
from tests.restaurants import write_corpus
from tests.support import CPU, make_trial
from trainable.settings import EvalSettings, FineTuning, Lora, TrainSettings, facts_key
from trainable.store import Store
from trainable.trainers.pretrained import PretrainedTrainer

LORA = Lora(rank=4, alpha=8.0)


class Setup:
    def __init__(self, folder, model):
        self._model = find_model(str(model))
        self.folder = self._model.folder
        self.corpus = read_corpus(DataSettings(str(write_corpus(folder / "data"))))

    def trial(self, loss="base", strength=None, lora=None, **train):
        facts = facts_key(self.corpus.lexicon)
        return replace(
            make_trial(self.corpus, loss, strength),
            train_rules={},
            eval_rules={},
            rule_words=(),
            train_facts=None if loss == "base" else facts,
            eval_facts=facts,
            train=replace(TrainSettings(0.01, batch_size=12, epoch_size=24), **train),
            eval=EvalSettings(max_tokens=40),
            pretrained=FineTuning(self._model.fingerprint, "texts", lora or Lora(), revision=1),
        )

    def trainer(self, trial=None, device=CPU, parts=1):
        return PretrainedTrainer(trial or self.trial(), self.corpus, device, self.folder, parts)

    @cached_property
    @torch.enable_grad()
    def trained(self):
        """Far enough that its texts end, at different lengths."""
        trainer = self.trainer(self.trial(epoch_size=480))
        trainer.train_epoch(1)
        trainer.network.model.eval()
        return trainer

    def store(self, path):
        store = Store.create(path)
        store.corpora.add(self.corpus)
        keep_in(store, self._model)
        return store


def plain_loss(model, batch):
    """That of transformers on a padded batch."""
    if model.config.is_encoder_decoder:
        inputs = [each.source for each in batch]
        labels = [each.target for each in batch]
    else:
        inputs = [each.source + each.target for each in batch]
        labels = [[-100] * len(each.source) + each.target for each in batch]
    mask = (_padded(inputs, -1) >= 0).long()
    arguments = {"attention_mask": mask, "labels": _padded(labels, -100)}
    return model(input_ids=_padded(inputs, 0), **arguments).loss


def _padded(rows, value):
    return pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=value)


def plain_log_probs(model, example):
    """(tokens, words), for one sentence by itself."""
    source = torch.tensor([example.source])
    target = torch.tensor([example.target])
    if model.config.is_encoder_decoder:
        return model(input_ids=source, labels=target).logits[0].log_softmax(1)
    logits = model(input_ids=torch.cat([source, target], 1)).logits
    return logits[0, source.shape[1] - 1 : -1].log_softmax(1)


def plain_total(model, example):
    return plain_log_probs(model, example)[range(len(example.target)), example.target].sum()


def contrastive(example, contrast):
    """The example, with the contrastive sentence as its target."""
    return example._replace(target=example.target_of(contrast), contrasts=())
