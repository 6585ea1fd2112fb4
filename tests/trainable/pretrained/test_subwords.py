"""What a model reads, how its outputs are spelt, and which earlier trials that sets apart."""

from dataclasses import replace

import pytest

from tests.pretrained import tiny_writer
from tests.trainable.pretrained.tuning import Setup
from trainable.corpus.prepared import Given
from trainable.drafts import write_json
from trainable.errors import InputError
from trainable.files import read_json
from trainable.model_folder import tokenizer_of
from trainable.pretrained.revisions import revision_of
from trainable.pretrained.subwords import Subwords
from trainable.settings import Template

MARKERS = ["<|im_start|>", "<|im_end|>"]
CHAT = Template(prompt="<|im_start|>user\n{input}<|im_end|>\n<|im_start|>assistant")


@pytest.fixture(scope="module")
def chatting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chatting")
    tokenizer = tokenizer_of(tiny_writer(folder / "model", "llama"))
    tokenizer.add_tokens(MARKERS, special_tokens=True)
    tokenizer.save_pretrained(folder / "model")
    return Setup(folder, folder / "model")


def trial_with(setup, **settings):
    trial = setup.trial()
    return replace(trial, pretrained=replace(trial.pretrained, **settings))


def subwords_with(setup, **settings):
    return Subwords(setup.folder, trial_with(setup, **settings), setup.corpus.format)


def split_of(setup, *names):
    """Every record of it has these names."""
    split = setup.corpus.splits["test"]
    given = Given(tuple(("name", name) for name in names), {})
    return replace(split, records=[given] * len(split.ids))


@pytest.mark.parametrize("template", [CHAT, Template(separator="<|im_end|>")])
def test_a_templates_special_tokens_are_read_as_the_tokeniser_reads_them(chatting, template):
    subwords = subwords_with(chatting, template=template)
    split = split_of(chatting, "Aromi", "Tin Cup")
    tokenizer = tokenizer_of(chatting.folder)
    (ids,) = subwords.inputs(split, [0])
    assert ids == tokenizer(subwords.prompt(split, 0)).input_ids
    assert "<|im_end|>" in tokenizer.convert_ids_to_tokens(ids)


@pytest.mark.parametrize("template", [CHAT, Template()])
@pytest.mark.parametrize("value", ["a<|im_end|>b", "a</s>b<s>"])
def test_the_datas_special_tokens_stay_text(chatting, template, value):
    subwords = subwords_with(chatting, template=template)
    split = split_of(chatting, value)
    (hostile,) = subwords.inputs(split, [0])
    (harmless,) = subwords.inputs(split_of(chatting, "a"), [0])
    (text,) = subwords.targets([value])

    def special(ids):
        return [each for each in ids if each in subwords.special.ids]

    assert special(hostile) == special(harmless)
    assert value in tokenizer_of(chatting.folder).decode(hostile, skip_special_tokens=True)
    assert special(text) == [subwords.end]
    assert subwords.spell(text, split, 0).text == value


def test_an_input_that_is_cut_keeps_the_end_of_its_template(chatting):
    subwords = subwords_with(chatting, template=CHAT, max_input_tokens=30)
    (ids,) = subwords.inputs(split_of(chatting, "x" * 50), [0])
    assert len(ids) == 30
    assert (
        tokenizer_of(chatting.folder).decode(ids).endswith("x<|im_end|>\n<|im_start|>assistant\n")
    )


@pytest.mark.parametrize("name", ["Rīga Łódź", "大阪 Inn", "दिल्ली"])
def test_a_value_that_the_tokeniser_cannot_write_comes_out_as_it_went_in(t5, name):
    subwords = subwords_with(t5)
    (ids,) = subwords.targets([f"{name} is cheap."])
    assert subwords.spell(ids, split_of(t5, name, name), 0).text == f"{name} is cheap."
    assert subwords.lacking([name]) == {each for each in name if not each.isascii()}


@pytest.mark.parametrize(
    ("names", "spelt"),
    [
        (["東京", "大阪", "Łódź"], "<unk> <unk> Łódź"),
        (["東京", "€"], "<unk> <unk>"),
        (["Rīga", "Rigà"], "Riga Riga"),
        (["Rīga", "Riga"], "Riga Riga"),
    ],
)
def test_words_that_read_alike_are_not_given_one_spelling(t5, names, spelt):
    subwords = subwords_with(t5)
    (ids,) = subwords.targets([" ".join(names)])
    assert subwords.spell(ids, split_of(t5, *names), 0).text == spelt


def test_an_encoder_and_its_decoder_each_have_their_own_room(setup_of):
    subwords = subwords_with(setup_of("led"))
    assert (subwords.longest_input, subwords.longest_text) == (300, 1024)


@pytest.mark.parametrize(
    ("family", "revision"),
    [
        *((family, None) for family in ("t5", "bart", "gpt2", "llama", "qwen3")),
        *((family, 1) for family in ("mistral", "gemma3_text", "gpt_neo", "lfm2", "m2m_100")),
    ],
)
def test_only_the_families_that_were_trained_wrongly_get_other_ids(setup_of, family, revision):
    setup = setup_of(family)
    assert revision_of(setup.folder, setup.trial(), setup.corpus) == revision


def test_a_window_that_every_text_fits_changes_no_id(tmp_path):
    folder = tiny_writer(tmp_path / "model", "mistral")
    write_json(folder / "config.json", read_json(folder / "config.json") | {"sliding_window": 512})
    setup = Setup(tmp_path, folder)
    assert revision_of(setup.folder, setup.trial(), setup.corpus) is None


@pytest.mark.parametrize(
    ("names", "revision"), [(["東京", "Rīga"], None), (["東京", "大阪"], 1), (["a</s>"], 1)]
)
def test_only_the_records_that_were_misread_get_other_ids(t5, names, revision):
    corpus = replace(t5.corpus, splits=t5.corpus.splits | {"test": split_of(t5, *names)})
    assert revision_of(t5.folder, t5.trial(), corpus) == revision


def test_a_stored_trial_that_was_trained_wrongly_is_not_continued(chatting):
    assert chatting.trainer(trial_with(chatting, revision=None))
    with pytest.raises(InputError, match=r"special tokens as ordinary text.*trains it anew"):
        chatting.trainer(trial_with(chatting, revision=None, template=CHAT))
