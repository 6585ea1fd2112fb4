"""The standard metrics against other implementations of them."""

import shutil
import subprocess
from importlib.resources import files
from itertools import zip_longest

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.nist_score import corpus_nist
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from safetensors.numpy import load_file, save_file

from orchestrator.models.finding import find_model
from tests.pretrained import small_nli, tiny_bert
from trainable.errors import InputError
from trainable.metrics.batched import EvaluationSet, MemoisedMetric, OutputToScore
from trainable.metrics.protocol import Case
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import DEFAULT_MODELS, Pretrained
from trainable.metrics.text import tokenise

WORDS = st.sampled_from(["a", "b", "cat", "Cat", "dog", "runs"])
TEXTS = st.lists(WORDS, min_size=1, max_size=9).map(" ".join)
CORPORA = st.lists(
    st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=2, max_size=5
)
PUNCTUATED = st.text("ab ,.(\"'-。é\u3000", max_size=12)
PUNCTUATED_CORPORA = st.lists(
    st.tuples(PUNCTUATED, st.lists(PUNCTUATED.filter(str.strip), min_size=1, max_size=3)),
    min_size=1,
    max_size=4,
)
PAIRS = [
    ("The cat sat on the mat.", ["A cat sat on the rug.", "The cats are sitting on a mat."]),
    ("It is a cheap pub.", ["It is a cheap pub."]),
    ("Dogs bark loudly, at night.", ["At night the hounds barked.", "Quiet.", "Dogs are loud."]),
]
RECORD = (("name", "Aromi"), ("food", "Italian"), ("area", "riverside"), ("familyFriendly", "no"))


def prepared(name, pairs, model=None, record=()):
    cases = [Case(tuple(map(tokenise, own)), np.zeros(0), record, {}) for _, own in pairs]
    metric = STANDARD[name](
        EvaluationSet(cases, [own for _, own in pairs]), model and find_model(model)
    )
    outputs = [OutputToScore(at, tokenise(text), text) for at, (text, _) in enumerate(pairs)]
    return metric, MemoisedMetric(metric).statistics(outputs)


def score(name, pairs, model=None):
    metric, statistics = prepared(name, pairs, model)
    return metric.score(statistics.sum(axis=1).tolist())


def as_coco(pairs):
    references = {at: list(map(str.lower, own)) for at, (_, own) in enumerate(pairs)}
    return references, {at: [text.lower()] for at, (text, _) in enumerate(pairs)}


@given(CORPORA | PUNCTUATED_CORPORA)
def test_chrf_and_ter_are_sacrebleus_with_any_number_of_references(pairs):
    outputs = [text for text, _ in pairs]
    references = list(zip_longest(*(own for _, own in pairs)))
    for name, theirs in (("chrf", sacrebleu.CHRF(word_order=2)), ("ter", sacrebleu.TER())):
        assert score(name, pairs) == pytest.approx(theirs.corpus_score(outputs, references).score)
        assert prepared(name, pairs)[0].signature == str(theirs.get_signature())


@given(CORPORA)
def test_rouge_and_cider_are_cocos(pairs):
    assert score("rouge_l", pairs) == pytest.approx(100 * Rouge().compute_score(*as_coco(pairs))[0])
    assert score("cider", pairs) == pytest.approx(Cider().compute_score(*as_coco(pairs))[0])


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5))
def test_nist_is_nltks_with_one_reference(texts):
    # With several, NLTK takes each order's best reference, where mteval pools them.
    pairs = [(output, [reference]) for output, reference in texts] + [("a b a b a", ["a b cat"])]
    references = [[tokenise(own[0])] for _, own in pairs]
    expected = corpus_nist(references, [tokenise(text) for text, _ in pairs])
    assert score("nist", pairs) == pytest.approx(expected)


def test_saying_nothing_gets_the_worst_score():
    silence = [("", own[:1]) for _, own in PAIRS]
    names = ("chrf", "nist", "rouge_l", "cider", "ter")
    assert [score(name, silence) for name in names] == [0, 0, 0, 0, 100]


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
@pytest.mark.long
def test_meteor_from_summed_counts_is_the_java_programs_own_score(tmp_path):
    pairs = [(text, own[:1]) for text, own in PAIRS] + [("", ["No answer."])]
    metric, statistics = prepared("meteor", pairs)
    for name, texts in (("out", [t for t, _ in pairs]), ("ref", [own[0] for _, own in pairs])):
        lines = (" ".join(metric.words(OutputToScore(0, (), text))) + "\n" for text in texts)
        (tmp_path / name).write_text("".join(lines))
    jar = files("pycocoevalcap") / "meteor" / "meteor-1.5.jar"
    command = ["java", "-Xmx2G", "-jar", str(jar), "out", "ref", "-l", "en", "-norm", "-q"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert metric.score(statistics.sum(axis=1)) == pytest.approx(100 * float(printed.stdout))


def test_bertscore_is_its_authors_packages(tmp_path):
    import bert_score

    # Short names, since the package looks for model names such as t5 anywhere in a path.
    model = tiny_bert(tmp_path / "model")
    texts, references = zip(*PAIRS, strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        theirs = bert_score.score(list(texts), list(references), "model", 2, batch_size=1)[2]
    metric, ours = prepared("bertscore", PAIRS, f"{model}@2")
    assert ours[0] == pytest.approx(theirs.numpy(), abs=1e-5)
    assert "layer:2" in metric.signature and ours[0][1] == pytest.approx(1)
    assert score("bertscore", PAIRS, model) != pytest.approx(100 * ours[0].mean())
    assert score("bertscore", [("", ["Some text."])], model) == 0
    with pytest.raises(InputError, match="This has 3"):
        score("bertscore", PAIRS, f"{model}@4")


def test_inference_finds_a_dropped_a_swapped_and_an_added_fact():
    texts = [
        "Aromi serves Italian food in the riverside area. It is not family friendly.",
        "Aromi is in the riverside area. It is not family friendly.",
        "Aromi serves Italian food in the riverside area. It is family friendly.",
        "Aromi serves Italian food in the riverside area and has won three awards.",
        "",
    ]
    pairs = [(text, ["any"]) for text in texts]
    omitted = prepared("nli_omitted", pairs, small_nli(), RECORD)[1]
    unsupported = prepared("nli_unsupported", pairs, small_nli(), RECORD)[1]
    assert omitted.tolist() == [[0, 1, 1, 1, 3], [3] * 5]
    assert unsupported.tolist() == [[0, 0, 1, 1, 0], [1] * 5]


@pytest.mark.parametrize(("label", "expected"), [("ENTAILMENT", 0), ("neutral", 100)])
def test_the_class_of_entailment_is_found_by_its_name(tmp_path, label, expected):
    model = tiny_bert(tmp_path, always=label)
    for name in ("nli_omitted", "nli_unsupported"):
        metric, statistics = prepared(name, PAIRS, model, RECORD)
        assert metric.score(statistics.sum(axis=1)) == expected


def test_a_model_without_that_class_is_refused_and_a_cut_text_is_counted(tmp_path):
    with pytest.raises(InputError, match='none of its labels is "entailment"'):
        prepared("nli_omitted", PAIRS, tiny_bert(tmp_path / "a", ("good", "bad")), RECORD)
    pairs = [("A short one.", ["any"]), ("A long one, " * 30, ["any"])]
    metric, _ = prepared("nli_unsupported", pairs, tiny_bert(tmp_path / "b"), RECORD)
    assert metric.warnings() == [
        "NLI unsupported: its model reads 200 tokens, which cut off 1 text."
    ]


def test_a_model_whose_files_lack_weights_is_refused(tmp_path):
    model = tiny_bert(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    kept = {name: tensor for name, tensor in weights.items() if "pooler" not in name}
    save_file(kept, tmp_path / "model.safetensors", {"format": "pt"})
    assert score("bertscore", PAIRS, model) > 0
    with pytest.raises(InputError, match=r"lack 2 weights, such as bert\.pooler"):
        prepared("nli_omitted", PAIRS, model, RECORD)


@pytest.mark.parametrize(
    ("reference", "model", "is_warned"),
    [
        ("Кафе рядом с рекой.", DEFAULT_MODELS["nli_model"], True),
        ("Кафе рядом с рекой.", "a/multilingual-one", False),
        ("The café is near the river.", DEFAULT_MODELS["nli_model"], False),
    ],
)
def test_the_english_inference_model_warns_of_another_language(reference, model, is_warned):
    metric = STANDARD["nli_omitted"](EvaluationSet([], [[reference]]), Pretrained(model, "", None))
    assert ["is for English" in each for each in metric.warnings()] == ([True] if is_warned else [])
