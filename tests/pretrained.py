"""Pretrained models for tests: tiny random ones built from a config, and small real ones."""

import sys
from string import ascii_letters, digits, punctuation

import pytest
import torch

from orchestrator.pretrained import find_model

SMALL_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
T5_SMALL, SMOL_LM = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M"
LABELS = ("neutral", "ENTAILMENT", "contradiction")
WORDS = """Describe: name: food: price: rating: style: serves food is and has a rating so do come
Thai Greek French cheap moderate expensive high average low plain warm Train Valid Test"""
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


def tiny_writer(folder, family, dropout=0.0):
    """A random T5, BART, Llama or GPT-2. Its tokeniser knows ASCII and the restaurants' words."""
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    pieces = [(mark, 0.0) for mark in ("<pad>", "</s>", "<unk>", "<s>")]
    pieces += [(each, -9.0) for each in "▁\n" + ascii_letters + digits + punctuation]
    pieces += [(f"▁{word}", -1.0) for word in WORDS.split()]
    spelling = Tokenizer(models.Unigram(pieces, unk_id=2))
    spelling.pre_tokenizer, spelling.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    marked = {"t5": "$A </s>", "bart": "<s> $A </s>", "llama": "<s> $A", "gpt2": "$A"}[family]
    spelling.post_processor = processors.TemplateProcessing(
        marked, special_tokens=[("</s>", 1), ("<s>", 3)]
    )
    marks = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "bos_token": "<s>"}
    hf.PreTrainedTokenizerFast(tokenizer_object=spelling, **marks).save_pretrained(folder)

    ids = {"vocab_size": len(pieces), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    bart = {f"{side}coder_{key}": size for side in ("en", "de") for key, size in sides.items()}
    llama = {"intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    t5 = {"d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    config = {
        "t5": lambda: hf.T5Config(d_model=32, dropout_rate=dropout, **t5, **ids),
        "bart": lambda: hf.BartConfig(
            d_model=32, dropout=dropout, decoder_start_token_id=1, **bart, **ids
        ),
        "llama": lambda: hf.LlamaConfig(hidden_size=32, **llama, **ids),
        "gpt2": lambda: hf.GPT2Config(n_embd=32, n_layer=1, n_head=2, **no_dropout, **ids),
    }[family]()
    torch.manual_seed(0)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    kind.from_config(config).save_pretrained(folder)
    return folder


def downloaded(name):
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(name, "model.safetensors"):
        pytest.skip(f"{name} has not been downloaded: see docs/development.md")
    return name


def small_nli():
    return downloaded(SMALL_NLI)


if __name__ == "__main__":
    for each in [T5_SMALL, SMOL_LM] if "--slow" in sys.argv else [SMALL_NLI]:
        find_model(each)
