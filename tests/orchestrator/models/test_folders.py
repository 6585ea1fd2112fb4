"""A model's folder: what is taken from it, and the one message that each of its faults gets."""

import json
import shutil
from string import printable

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from orchestrator import InputError, verify_store
from orchestrator.models.finding import find_model, keep_in
from orchestrator.study.reading import load_study
from orchestrator.study.resolve import resolve
from tests.pretrained import CHAT_TEMPLATES, tiny_bert, tiny_writer
from tests.restaurants import write_corpus
from trainable.files import content_hash, file_checksum
from trainable.store import Store

STUDY = 'data.source = "data"\nmodel.pretrained = "model"\n[[grid]]\nloss = ["base"]\n'
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"


@pytest.fixture
def model(tmp_path):
    write_corpus(tmp_path / "data")
    (tmp_path / "mine.toml").write_text(STUDY)
    return tiny_writer(tmp_path / "model", "llama")


def resolved(model, *overrides):
    study = load_study(model.parent / "mine.toml", overrides=overrides)
    return resolve(study, "mine", Store.create(model.parent / "results"), lambda: "fp32")


def stored_files(model):
    return {path.name for path in model.parent.glob("results/models/*/*")}


def configure(model, name="config.json", **settings):
    path = model / name
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def remove(model, *patterns):
    for pattern in patterns:
        for path in model.glob(pattern):
            path.unlink()


def shard(model):
    loaded = hf.AutoModelForCausalLM.from_pretrained(model, use_kernels=False)
    remove(model, WEIGHTS)
    loaded.save_pretrained(model, max_shard_size="30KB")


def add_tokens(model, tokens, special=False):
    tokenizer = hf.AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(tokens, special_tokens=special)
    tokenizer.save_pretrained(model)


def change_weights(model, changed):
    save_file(load_file(model / WEIGHTS) | changed, model / WEIGHTS)


def no_tokeniser(model):
    remove(model, "tokenizer*")


def no_tokeniser_where_transformers_invents_one(model):
    remove(tiny_writer(model, "t5"), "tokenizer*")


def only_the_tokenisers_settings(model):
    remove(model, "tokenizer.json")


def another_familys_vocabulary(model):
    no_tokeniser_where_transformers_invents_one(model)
    (model / "vocab.txt").write_text("a\nb\n")


def damaged_tokeniser(model):
    (model / "tokenizer.json").write_text('{"added_tokens": [], "model": 3}')


def tokeniser_with_code(model):
    remove(model, "tokenizer.json")
    own = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    configure(model, "tokenizer_config.json", **own)


def tokeniser_larger_than_the_embedding(model):
    add_tokens(model, ["Aromi"])


def quantised(model):
    configure(model, quantization_config={"quant_method": "bitsandbytes", "load_in_4bit": True})


def quantised_without_saying_so(model):
    change_weights(model, {"lm_head.weight": torch.zeros(4, 4, dtype=torch.int8)})


def missing_shard(model):
    shard(model)
    remove(model, "model-00002-*")


def missing_index(model):
    shard(model)
    remove(model, INDEX)


def shard_outside_the_folder(model):
    (model / WEIGHTS).rename(model.parent / WEIGHTS)
    (model / INDEX).write_text(json.dumps({"weight_map": {"a": f"../{WEIGHTS}"}}))


def weights_cut_short(model):
    (model / WEIGHTS).write_bytes((model / WEIGHTS).read_bytes()[:-100])


def lfs_pointer(model):
    (model / WEIGHTS).write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")


def pickled(model):
    (model / WEIGHTS).rename(model / "pytorch_model.bin")


def adapter_alone(model):
    import peft

    base = hf.AutoModelForCausalLM.from_pretrained(model, use_kernels=False)
    remove(model, "*")
    peft.get_peft_model(base, peft.LoraConfig(r=2)).save_pretrained(
        model, save_embedding_layers=False
    )


def folder_of_checkpoints(model):
    shutil.copytree(model, model / "checkpoint-5")
    remove(model, "*.*")


def own_code(model):
    configure(model, model_type="own", auto_map={"AutoConfig": "own.Config"})


def unknown_type(model):
    configure(model, model_type="own")


def config_of_the_wrong_type(model):
    configure(model, hidden_size="wide")


def narrower_config(model):
    configure(model, intermediate_size=16)


def deeper_config(model):
    configure(model, num_hidden_layers=3)


def shallower_config(model):
    configure(model, num_hidden_layers=1)


def bias_that_the_config_lacks(model):
    change_weights(model, {"model.layers.0.self_attn.q_proj.bias": torch.ones(32)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (no_tokeniser, "its tokeniser is missing"),
        (no_tokeniser_where_transformers_invents_one, "its tokeniser is missing"),
        (only_the_tokenisers_settings, "its tokeniser is missing"),
        (another_familys_vocabulary, "its tokeniser is missing"),
        (damaged_tokeniser, "its tokeniser cannot be read from tokenizer.json"),
        (tokeniser_with_code, "its tokeniser needs code of its own"),
        (tokeniser_larger_than_the_embedding, r"its tokeniser has \d+ tokens, .* embeds only"),
        (quantised, "it is quantised"),
        (quantised_without_saying_so, "it is quantised"),
        (missing_shard, r"it lacks 1 of the \d files of weights .* model-00002-"),
        (missing_index, f"its weights are in shards, but {INDEX} is missing"),
        (shard_outside_the_folder, "it lacks 1 of the 1 files"),
        (weights_cut_short, "model.safetensors is cut short"),
        (lfs_pointer, "model.safetensors is only Git's pointer"),
        (pickled, "it has no weights .* Pickled"),
        (adapter_alone, "it holds an adapter"),
        (folder_of_checkpoints, "it needs config.json.* checkpoint-5 has one"),
        (own_code, "it needs code of its own"),
        (unknown_type, 'transformers .* no model of the type "own"'),
        (config_of_the_wrong_type, "its config.json is not valid .*hidden_size"),
        (narrower_config, r"its weights do not fit .* \[32, 32\], and should have \[32, 16\]"),
        (deeper_config, r"it has no weights for model\.layers\.2\."),
        (shallower_config, r"its weights do not fit .* no place for .* model\.layers\.1\."),
        (bias_that_the_config_lacks, "its weights do not fit .* no place for 1 tensor"),
    ],
)
def test_a_faulty_folder_is_refused_with_its_fault_before_anything_is_stored(model, spoil, message):
    spoil(model)
    with pytest.raises(InputError, match=f"model: {message}"):
        resolved(model)
    assert not stored_files(model)
    assert not Store(model.parent / "results").corpora.fingerprints()


def test_a_model_is_not_copied_for_a_study_that_is_refused(model):
    with pytest.raises(InputError, match="unknown linear layer"):
        resolved(model, "model.lora.rank=2", "model.lora.modules=[query]")
    assert not stored_files(model)


def test_a_metrics_model_needs_its_tokeniser_too(tmp_path):
    tiny_bert(tmp_path)
    remove(tmp_path, "tokenizer*", "vocab*")
    with pytest.raises(InputError, match="its tokeniser is missing"):
        find_model(str(tmp_path))


def test_a_special_token_without_an_embedding_is_refused_only_if_the_template_has_it(model):
    add_tokens(model, ["<image>"], special=True)
    resolved(model)
    with pytest.raises(InputError, match="no embedding for <image>"):
        resolved(model, "model.template.prompt=<image> {input}")


def test_another_tasks_head_is_left_out(model):
    change_weights(model, {"score.weight": torch.ones(2, 32)})
    assert resolved(model)[0].models


def test_a_tokeniser_of_bytes_needs_no_vocabulary(model):
    remove(model, "*")
    config = hf.T5Config(vocab_size=384, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    config.decoder_start_token_id = 0
    hf.T5ForConditionalGeneration(config).save_pretrained(model)
    hf.ByT5Tokenizer().save_pretrained(model)
    assert resolved(model)[0].models


def test_a_sentencepiece_file_is_enough(model):
    import sentencepiece

    remove(tiny_writer(model, "t5"), "tokenizer*")
    with (model / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([printable]),
            model_writer=file,
            model_type="unigram",
            vocab_size=100,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
        )
    warnings = resolved(model)[1]
    assert "spiece.model" in stored_files(model)
    assert not any("tokeniser" in warning for warning in warnings)


@pytest.mark.parametrize("is_sharded", [False, True])
def test_what_only_lies_beside_a_model_is_neither_stored_nor_part_of_an_id(model, is_sharded):
    if is_sharded:
        shard(model)
    clean = {path.name: file_checksum(path) for path in model.iterdir()}
    for name in ("hf_token.txt", "trainer_state.json", "notes.model", "model.fp16.safetensors"):
        (model / name).write_text("private")
    manifest, _ = resolved(model)
    assert list(manifest.models) == [content_hash(clean)]
    assert stored_files(model) == set(clean)
    assert not verify_store(results=model.parent / "results").problems


def test_a_copy_that_an_earlier_release_made_of_a_whole_folder_is_not_damaged(model):
    store = Store.create(model.parent / "results")
    found = find_model(str(model))
    keep_in(store, found)
    copy = store.models.place(found.fingerprint)
    (copy / "trainer_state.json").write_text("{}")
    copy.rename(
        store.models.place(content_hash({p.name: file_checksum(p) for p in copy.iterdir()}))
    )
    assert not verify_store(results=store.location).problems


def test_a_chat_template_is_stored_and_changes_only_the_ids_of_trials_that_use_it(model):
    def ids(*overrides):
        manifest, warnings = resolved(model, *overrides)
        return manifest.trial_ids, " ".join(warnings)

    plain, _ = ids()
    turned_off, warnings = ids("model.chat=off")
    assert turned_off == plain and "has no chat template" in warnings

    configure(model, "tokenizer_config.json", chat_template=CHAT_TEMPLATES["instructions"])
    assert ids()[0] != ids("model.chat=off")[0]
    (model / "chat_template.jinja").write_text(CHAT_TEMPLATES["chatml"])
    ids()
    assert "chat_template.jinja" in stored_files(model)
