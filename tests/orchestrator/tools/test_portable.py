"""What an exported folder holds, and that a model of any kind writes from it."""

import pytest

from orchestrator import InputError, export_model, generate_comments, plan_study
from tests.pretrained import tiny_writer
from tests.restaurants import write_corpus
from tests.support import read_lines, without_ray, write_lines
from trainable.drafts import write_json
from trainable.files import read_json

pytestmark = pytest.mark.usefixtures("unprobed")

STUDY = """
data.source = "data"
eval = { max_tokens = 8, accuracy_sentences = 2 }
select.targets = ["bleu"]
train = { epochs = 1, epoch_size = 12, batch_size = 12, precision = "fp32" }
[[grid]]
loss = ["base"]
seed = [0]
"""
PRIVATE = {"name": "Zelda Privatsky", "food": "Thai", "text": "Zelda Privatsky serves Thai food."}


def exported(folder, *overrides):
    """The export is in folder/out."""
    data = write_corpus(folder / "data")
    for split, rows in (("train", 30), ("valid", 3), ("test", 3)):
        kept = read_lines(data / f"{split}.jsonl")[:rows]
        write_lines(data / f"{split}.jsonl", [*kept, PRIVATE] if split == "train" else kept)
    (folder / "mine.toml").write_text(STUDY)
    without_ray(plan_study(folder / "mine.toml", overrides=overrides, results=folder / "results"))
    found = export_model(out=folder / "out", loss="base", results=folder / "results")
    assert found.same_outputs == found.test_inputs == 3
    return found


def files_with(text, folder):
    files = filter(lambda path: path.is_file(), (folder / "out").rglob("*"))
    return {path.name for path in files if text.lower().encode() in path.read_bytes().lower()}


@pytest.mark.parametrize("family", ["mbart", "longt5", "led", "t5gemma", "bloom", "mamba"])
def test_a_model_that_needs_padded_batches_is_trained_and_exported(tmp_path, family):
    import transformers as hf

    tiny_writer(tmp_path / "model", family)
    exported(tmp_path, "model.pretrained=model")
    out = tmp_path / "out"
    (comment,) = generate_comments(out, write_lines(tmp_path / "new.jsonl", [{"food": "Thai"}]))

    has_encoder = family not in ("bloom", "mamba")
    kind = hf.AutoModelForSeq2SeqLM if has_encoder else hf.AutoModelForCausalLM
    tokenizer = hf.AutoTokenizer.from_pretrained(out)
    prompt = tokenizer("Describe: food: Thai" + ("" if has_encoder else "\n"), return_tensors="pt")
    (written,) = kind.from_pretrained(out, use_kernels=False).generate(**prompt)
    own = written[1 if has_encoder else prompt.input_ids.shape[1] :]
    assert tokenizer.decode(own, skip_special_tokens=True).split() == comment.text.split()


def test_a_pretrained_export_has_no_training_value_path_or_setting_of_an_lstm(tmp_path):
    model = tiny_writer(tmp_path / "model", "t5")
    for name, key in (("config", "_name_or_path"), ("tokenizer_config", "special_tokens_map_file")):
        path = model / f"{name}.json"
        write_json(path, read_json(path) | {key: str(tmp_path / "elsewhere")})
    exported(tmp_path, f"model.pretrained='{model}'", "model.lora.rank=2")
    assert not files_with("privatsky", tmp_path) and not files_with(str(tmp_path), tmp_path)
    assert list(read_json(tmp_path / "out/settings.json")["trial"]["model"]) == ["controls"]


@pytest.mark.parametrize(
    ("overrides", "holders"),
    [
        ([], {"vocabulary.json", "features.json"}),
        (["model.min_word_count=3"], set()),
        (["model.delexicalise=[name]"], set()),
        (["model.delexicalise=[name]", "decode.beam=2", "decode.rerank=true"], {"settings.json"}),
    ],
)
def test_a_built_in_models_export_has_only_the_words_that_it_needs(tmp_path, overrides, holders):
    found = exported(tmp_path, "model.hidden=8", *overrides)
    assert files_with("privatsky", tmp_path) == holders
    is_warned = "values of the training records" in "".join(found.warnings)
    assert is_warned == ("settings.json" in holders)


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_an_export_reads_longer_inputs_than_its_corpus_had(tmp_path, family):
    tiny_writer(tmp_path / "model", family)
    exported(tmp_path, "model.pretrained=model")
    notices = []
    long = write_lines(tmp_path / "new.jsonl", [{"name": "x" * 700}])
    generate_comments(tmp_path / "out", long, notice=notices.append)
    assert not any("lose what comes after" in each for each in notices)


def test_an_earlier_export_whose_chat_format_was_read_as_text_is_refused(tmp_path):
    tiny_writer(tmp_path / "model", "llama")
    exported(tmp_path, "model.pretrained=model", "model.template.prompt='{input}</s>'")
    settings = read_json(tmp_path / "out/settings.json")
    del settings["trial"]["pretrained"]["revision"]
    write_json(tmp_path / "out/settings.json", settings)
    with pytest.raises(InputError, match="out: an earlier d2tctl trained it"):
        generate_comments(tmp_path / "out", tmp_path / "data")
