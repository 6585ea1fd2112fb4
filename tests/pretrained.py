"""Pretrained models for tests: tiny random ones built from a config, and small real ones."""

import sys
from string import ascii_letters, digits, punctuation

import pytest
import torch

from orchestrator.models.finding import find_model
from tests.families import tiny_config

SMALL_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
T5_SMALL = "google-t5/t5-small"
SMOL_LM = "HuggingFaceTB/SmolLM2-135M"
LABELS = ("neutral", "ENTAILMENT", "contradiction")
WORDS = """Describe: name: food: price: rating: style: serves food is and has a rating so do come
Thai Greek French cheap moderate expensive high average low plain warm Train Valid Test"""
ROLES = ("pad", "eos", "bos")
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789.,!"
CHAT_TEMPLATES = {
    "chatml": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n"
        "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "instructions": (
        "{% for m in messages %}{% if m.role == 'assistant' %} {{ m.content }} {{ eos_token }}"
        "{% else %}{{ bos_token }}[INST] {{ m.content }} [/INST]{% endif %}{% endfor %}"
    ),
    "thinking": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{% if loop.last and m.role == 'assistant' %}<think></think>\n{% endif %}"
        "{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n"
        "{% if enable_thinking is false %}<think></think>\n{% endif %}{% endif %}"
    ),
}
"""In the manner of SmolLM2's, Llama 2's and Qwen3's."""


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


def tiny_chatter(folder):
    """A random Llama with a chat template. Its end of turn is not its end of text."""
    tokenizer = _tiny_tokenizer("llama")
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.chat_template = CHAT_TEMPLATES["chatml"]
    return tiny_writer(folder, "llama", tokenizer=tokenizer)


def tiny_writer(folder, family, dropout=0.0, tokenizer=None):
    """A random model of one of FAMILIES. Its tokeniser knows ASCII and the restaurants' words."""
    import transformers as hf

    from trainable.model_folder import loading

    tokenizer = tokenizer or _tiny_tokenizer(family)
    tokenizer.save_pretrained(folder)
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ROLES}
    with loading():
        config = tiny_config(family, dropout, vocab_size=len(tokenizer), **ids)
        kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
        torch.manual_seed(0)
        kind.from_config(config).save_pretrained(folder)
    return folder


def _tiny_tokenizer(family):
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    pieces = [(each, -9.0) for each in "▁\n" + ascii_letters + digits + punctuation]
    pieces += [(f"▁{word}", -1.0) for word in WORDS.split()]
    if family in ("mbart", "mbart50", "m2m_100"):
        pieces = [(mark, 0.0) for mark in ("<s>", "<pad>", "</s>", "<unk>")] + pieces
        kind = hf.MBartTokenizer if family == "mbart" else hf.MBart50Tokenizer
        return kind(vocab=pieces, src_lang="en_XX", tgt_lang="ru_RU")
    pieces = [(mark, 0.0) for mark in ("<pad>", "</s>", "<unk>", "<s>")] + pieces
    spelling = Tokenizer(models.Unigram(pieces, unk_id=2))
    # As in Llama's, only a text's start gets a space, and not each part between special tokens.
    scheme = "first" if family == "llama" else "always"
    spelling.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    spelling.decoder = decoders.Metaspace()
    marked = "$A </s>" if "t5" in family else "<s> $A"
    marked = {"bart": "<s> $A </s>", "led": "<s> $A </s>", "gpt2": "$A"}.get(family, marked)
    spelling.post_processor = processors.TemplateProcessing(
        marked, special_tokens=[("</s>", 1), ("<s>", 3)]
    )
    marks = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "bos_token": "<s>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=spelling, **marks)


def downloaded(name):
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(name, "model.safetensors"):
        pytest.skip(f"{name} has not been downloaded: see docs/development.md")
    return name


def small_nli():
    return downloaded(SMALL_NLI)


if __name__ == "__main__":
    names = [T5_SMALL, SMOL_LM] if "--slow" in sys.argv else [SMALL_NLI]
    for name in names:
        find_model(name)
