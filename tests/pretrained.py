"""Pretrained models for tests: tiny random ones built from a config, and a small real one."""

import pytest
import torch

from orchestrator.pretrained import find_model

SMALL_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
LABELS = ("neutral", "ENTAILMENT", "contradiction")
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789.,!"


def tiny_bert(folder, labels=LABELS, positions=200, always=None):
    """It spells every word out. always: the label that it gives whatever it reads."""
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{c}" for c in LETTERS)]
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=positions,
        initializer_range=1.0,
        id2label=dict(enumerate(labels)),
    )
    torch.manual_seed(0)
    model = BertForSequenceClassification(config)
    if always:
        model.classifier.bias.data[labels.index(always)] = 1e3
    model.save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(words)}
    BertTokenizer(vocab=vocabulary, model_max_length=positions).save_pretrained(folder)
    return str(folder)


def small_nli():
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(SMALL_NLI, "model.safetensors"):
        pytest.skip(f"{SMALL_NLI} has not been downloaded: see docs/development.md")
    return SMALL_NLI


if __name__ == "__main__":
    find_model(SMALL_NLI)
