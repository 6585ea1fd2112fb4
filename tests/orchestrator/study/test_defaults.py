"""The defaults that follow the model and the corpus."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import InputError, export_run, plan_study
from orchestrator.study.defaults import fine_tuning_rate, input_limits
from orchestrator.study.reading import load_study
from orchestrator.study.resolve import resolve
from orchestrator.study.summary import model_summaries
from tests.pretrained import tiny_writer
from tests.support import without_ray
from trainable.pretrained.subwords import Subwords
from trainable.store import Store

pytestmark = pytest.mark.usefixtures("unprobed")

STUDY = 'data.source = "data"\nselect.targets = ["bleu"]\n'
BASE = '[[grid]]\nloss = ["base"]\n'


def words(count):
    return " ".join(f"w{number}" for number in range(count))


def write_data(folder, text="It is so.", note="a", **texts):
    """texts: another reference for this or that split."""
    (folder / "data").mkdir(exist_ok=True)
    for split in ("train", "valid", "test"):
        rows = [
            {"name": f"{split}{number}", "note": note, "text": texts.get(split, text)}
            for number in range(4)
        ]
        (folder / f"data/{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def resolved(folder, *overrides, grids=BASE):
    (folder / "mine.toml").write_text(STUDY + grids)
    study = load_study(folder / "mine.toml", overrides=overrides)
    return resolve(study, "mine", Store.create(folder / "results"), lambda: "fp32")


def trial_of(folder, *overrides):
    (entry,) = resolved(folder, *overrides)[0].entries
    return entry.trial


def cuts(warnings):
    return [each for each in warnings if "are cut" in each or "lose what" in each]


def test_long_references_are_written_whole(tmp_path):
    write_data(tmp_path, words(140))
    (tmp_path / "mine.toml").write_text(STUDY + BASE)
    overrides = ["model.hidden=32", "model.word_embedding=32", "model.dropout=0", "train.epochs=1"]
    overrides += ["train.epoch_size=60", "train.batch_size=1", "train.learning_rate=0.02"]
    overrides += ["train.precision=fp32"]
    planned = plan_study(tmp_path / "mine.toml", overrides=overrides, results=tmp_path / "results")
    without_ray(planned)
    outputs = export_run(outputs=True, results=tmp_path / "results").to_pylist()
    assert {row["output_text"].lower() for row in outputs} == {words(140)}
    assert not cuts(planned.warnings)


@pytest.mark.parametrize(
    ("split", "length", "limit"),
    [("train", 128, 128), ("train", 129, 161), ("valid", 200, 250), ("test", 200, 128)],
)
def test_the_output_limit_follows_every_reference_but_the_test_splits(
    tmp_path, split, length, limit
):
    write_data(tmp_path, **{split: words(length)})
    manifest, warnings = resolved(tmp_path)
    assert manifest.entries[0].trial == trial_of(tmp_path, f"eval.max_tokens={limit}")
    assert bool(cuts(warnings)) == (split == "test")
    assert len(list(model_summaries(manifest))) == (limit > 128)


def test_a_limit_that_is_given_holds_and_what_it_cuts_is_counted(tmp_path):
    write_data(tmp_path, valid=words(30))
    manifest, warnings = resolved(tmp_path, "eval.max_tokens=29")
    assert manifest.entries[0].trial.eval.max_tokens == 29
    (warning,) = cuts(warnings)
    assert warning.startswith("4 of 8 validation and test references are longer than the 29")
    assert not cuts(resolved(tmp_path, "eval.max_tokens=30")[1])
    assert trial_of(tmp_path, "eval.max_tokens=29", "eval.max_tokens=auto").eval.max_tokens == 128


def test_a_pretrained_models_output_limit_is_in_its_own_tokens(tmp_path):
    write_data(tmp_path, "x" * 199)  # One word, which is spelt out after a mark for its start.
    model = f"model.pretrained='{tiny_writer(tmp_path / 't5', 't5')}'"
    assert trial_of(tmp_path).eval.max_tokens == 128
    assert trial_of(tmp_path, model).eval.max_tokens == 250


def test_each_model_of_a_grid_gets_its_own_defaults_and_the_plan_names_them(tmp_path):
    write_data(tmp_path)
    tiny_writer(tmp_path / "t5", "t5")
    tiny_writer(tmp_path / "gpt2", "gpt2")
    grids = BASE + BASE + 'model.pretrained = ["t5", "gpt2"]\nmodel.lora.rank = [0, 2]\n'
    manifest, _ = resolved(tmp_path, grids=grids)
    assert [entry.keep for entry in manifest.entries] == ["best", *[("bleu",)] * 4]
    assert [line.partition(", outputs")[0] for line in model_summaries(manifest)] == [
        "built-in: epochs 100, batch size 50, learning rate 0.001",
        "t5: epochs 5, batch size 8, learning rate 0.0003",
        "t5 with LoRA: epochs 5, batch size 8, learning rate 0.001",
        "gpt2: epochs 5, batch size 8, learning rate 5e-05",
        "gpt2 with LoRA: epochs 5, batch size 8, learning rate 0.0002",
    ]


def test_a_large_model_is_fine_tuned_more_gently():
    small, large = (fine_tuning_rate("llama", size, has_adapter=False) for size in (1e8, 8e9))
    assert large < small


def test_what_is_given_wins_even_if_it_is_the_built_in_models_default(tmp_path):
    write_data(tmp_path)
    model = f"model.pretrained='{tiny_writer(tmp_path / 't5', 't5')}'"
    given = ["train.epochs=100", "train.batch_size=50", "train.learning_rate=0.001"]
    (entry,) = resolved(tmp_path, model, *given, "train.keep=best")[0].entries
    train = entry.trial.train
    assert (entry.epochs, train.batch_size, train.learning_rate) == (100, 50, 0.001)
    assert entry.keep == "best"
    with pytest.raises(InputError, match=r"raise train\.epochs from 5"):
        resolved(tmp_path, model, "train.shared_epochs=5")


def test_an_axis_shows_what_auto_came_to_and_a_search_refuses_it(tmp_path):
    write_data(tmp_path)
    model = f"model.pretrained='{tiny_writer(tmp_path / 't5', 't5')}'"
    manifest, _ = resolved(tmp_path, model, "grid.train.learning_rate=[auto, 0.01, 0.0003]")
    assert [entry.axes["train.learning_rate"] for entry in manifest.entries] == [0.0003, 0.01]
    with pytest.raises(InputError, match='"auto" cannot be searched'):
        resolved(tmp_path, "search.space.train.learning_rate=[auto, 0.01]")


@pytest.mark.parametrize(
    ("family", "input_letters", "text_letters"),
    [("t5", 1500, 9), ("bart", 900, 600), ("gpt2", 800, 100), ("gpt2", 50, 800)],
)
def test_nothing_is_cut_while_the_model_has_room(tmp_path, family, input_letters, text_letters):
    write_data(tmp_path, "x" * text_letters, note="y" * input_letters)
    model = tiny_writer(tmp_path / family, family)
    manifest, warnings = resolved(tmp_path, f"model.pretrained='{model}'")
    trial = manifest.entries[0].trial
    corpus = manifest.corpus(Store(tmp_path / "results"), trial.corpus)
    subwords = Subwords(model, trial, corpus.format)
    for split in corpus.splits.values():
        assert subwords.inputs(split, [0]) == subwords.inputs(split, [0], cut=False)
    assert len(subwords.targets(["x" * text_letters])[0]) > text_letters + 1
    assert trial.eval.max_tokens > text_letters
    assert not cuts(warnings)


def test_an_input_beyond_the_models_room_is_counted(tmp_path):
    write_data(tmp_path, note="y" * 1100)
    model = f"model.pretrained='{tiny_writer(tmp_path / 'bart', 'bart')}'"
    assert cuts(resolved(tmp_path, model)[1]) == [
        "bart: 12 of 12 inputs lose what comes after 1,024 tokens. The model can read no more."
    ]


def test_a_pretrained_trial_that_nothing_cuts_has_the_settings_that_made_its_id(tmp_path):
    write_data(tmp_path, note="y" * 400)
    trial = trial_of(tmp_path, f"model.pretrained='{tiny_writer(tmp_path / 'gpt2', 'gpt2')}'")
    stored = trial.as_dict()
    assert stored["eval"] == {"max_tokens": 128}
    assert list(stored["pretrained"]) == ["model", "texts", "lora", "template", "max_input_tokens"]
    assert stored["pretrained"]["max_input_tokens"] == 512
    assert replace(trial, pretrained=replace(trial.pretrained, input_positions=9)).id != trial.id


@given(st.integers(1, 3000), st.integers(1, 3000), st.sampled_from([64, 512, 1024, 2048, 4096]))
def test_a_decoders_positions_are_divided_anew_only_if_that_saves_something(
    longest_input, longest_text, positions
):
    limit, share = input_limits(None, longest_input, longest_text, positions, has_encoder=False)
    read = min(limit, share or positions // 2)
    assert 0 < read < positions
    if longest_input + longest_text <= positions:
        assert longest_input <= read <= positions - longest_text
    if longest_input <= min(512, positions // 2) <= positions - longest_text:
        assert (limit, share) == (512, None)
