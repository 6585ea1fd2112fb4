"""Each metric against its own program, in several scripts and with any punctuation."""

import shutil
import subprocess
import unicodedata
from importlib.resources import files
from itertools import zip_longest

import pytest
import sacrebleu
from nltk.translate.nist_score import corpus_nist
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from orchestrator import score_file
from tests.multilingual import UNSPACED, WORDS, jumbles, pairs_in
from tests.pretrained import tiny_bert
from tests.support import write_lines
from trainable.metrics.batched import EvaluationSet
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.treebank import treebank_words

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="COCO's tokeniser needs Java")


@pytest.fixture
def scored(tmp_path):
    def score(pairs, *metrics, **options):
        rows = [{"output": output, "references": references} for output, references in pairs]
        return score_file(write_lines(tmp_path / "a.jsonl", rows), metrics=metrics, **options)

    return score


def in_every_language(*count):
    pairs = []
    for language in WORDS:
        pairs += pairs_in(language, *count)
    return pairs


def stanford(texts):
    """As COCO's wrapper gives them. That one writes into its own folder, and joins the texts."""
    jar = files("pycocoevalcap") / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
    command = ["java", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    lines = "".join(f"{text}\nbetween\n" for text in texts)
    done = subprocess.run(
        [*command, "-preserveLines", "-lowerCase"], input=lines.encode(), capture_output=True
    )
    tokenised = []
    for line in done.stdout.decode().splitlines()[::2]:
        tokenised.append(" ".join(word for word in line.split(" ") if word not in PUNCTUATIONS))
    return dict(zip(texts, tokenised, strict=True))


@pytest.fixture(scope="module")
def as_coco():
    texts = []
    for output, references in in_every_language():
        texts += [output, *references]
    tokenised = stanford(texts)

    def arguments(pairs):
        references = {at: list(map(tokenised.get, own)) for at, (_, own) in enumerate(pairs)}
        return references, {at: [tokenised[output]] for at, (output, _) in enumerate(pairs)}

    return arguments


def by_sacrebleu(metric, pairs):
    streams = list(zip_longest(*(references for _, references in pairs)))
    score = metric.corpus_score([output for output, _ in pairs], streams).score
    return pytest.approx(score), str(metric.get_signature())


@needs_java
def test_words_are_split_as_stanfords_tokeniser_splits_them():
    texts = jumbles(4_000)
    assert {text: " ".join(treebank_words(text)) for text in texts} == stanford(texts)


@needs_java
@pytest.mark.parametrize("language", WORDS)
def test_rouge_and_cider_are_cocos(scored, as_coco, language):
    pairs = pairs_in(language)
    scores = scored(pairs, "rouge_l", "cider").scores
    assert scores["rouge_l"] == pytest.approx(100 * Rouge().compute_score(*as_coco(pairs))[0])
    assert scores["cider"] == pytest.approx(Cider().compute_score(*as_coco(pairs))[0])


@needs_java
@pytest.mark.long
def test_meteor_is_cocos(scored, as_coco):
    pairs = in_every_language()
    expected = 100 * Meteor().compute_score(*as_coco(pairs))[0]
    assert scored(pairs, "meteor").scores["meteor"] == pytest.approx(expected)


def test_hindi_texts_that_share_only_letters_do_not_match(scored):
    pairs = [("किताब नदी", ["कुतुब नादान"]), ("सस्ती दुकान", ["सुस्ता दिक्कत"])]
    scores = scored(pairs, "rouge_l", "cider").scores
    assert scores["rouge_l"] == scores["cider"] == 0


@pytest.mark.parametrize("language", WORDS)
def test_bleu_chrf_and_ter_are_sacrebleus_in_its_mode_for_the_script(scored, language):
    pairs = pairs_in(language, 3 if language in UNSPACED else 12)  # TER is slow on characters.
    found = scored(pairs, "chrf", "ter")
    tokenizer = {"chinese": "zh", "japanese": "char", "thai": "char"}.get(language, "13a")
    is_asian = language in ("chinese", "japanese")
    metrics = {
        "bleu": sacrebleu.BLEU(lowercase=tokenizer == "13a", tokenize=tokenizer),
        "chrf": sacrebleu.CHRF(word_order=2),
        "ter": sacrebleu.TER(normalized=is_asian, asian_support=is_asian),
    }
    expected = {name: by_sacrebleu(metric, pairs) for name, metric in metrics.items()}
    if language == "thai":
        spaced = [(" ".join(output), list(map(" ".join, own))) for output, own in pairs]
        score, signature = by_sacrebleu(metrics["ter"], spaced)
        expected["ter"] = score, f"split:char|{signature}"
    assert {name: (found.scores[name], found.signatures[name]) for name in metrics} == expected
    assert found.scores["bleu"] > 20 and found.scores["ter"] < 60


@pytest.mark.parametrize("tokenizer", ["13a", "intl", "zh", "char", "none"])
def test_a_protocol_named_for_one_of_sacrebleus_tokenisers_is_that(scored, tokenizer):
    pairs = in_every_language(3)
    found = scored(pairs, bleu=tokenizer)
    expected = by_sacrebleu(sacrebleu.BLEU(tokenize=tokenizer), pairs)
    assert (found.scores["bleu"], found.bleu_signature) == expected


def test_chinese_that_is_already_split_into_words_keeps_them(scored):
    found = scored(
        [("餐厅 位于 河边 供应 泰国菜 。", ["餐厅 位于 河边 提供 泰国菜 。"])], "rouge_l"
    )
    assert "tok:13a" in found.bleu_signature and not found.warnings


@pytest.mark.parametrize("language", UNSPACED)
def test_a_program_that_cannot_split_a_script_is_named(scored, language):
    (warning,) = scored(pairs_in(language), "chrf", "rouge_l").warnings
    assert warning.startswith("ROUGE-L: the references have no spaces")


@pytest.mark.parametrize("language", ["french", "greek", "hindi", "arabic"])
def test_nist_is_nltks_on_mtevals_words(scored, language):
    def words(text):
        # mteval-v13a lowercases A to Z alone, as bytes do.
        return sacrebleu.BLEU().tokenizer(text.encode().lower().decode()).split()

    pairs = [(output, references[:1]) for output, references in pairs_in(language)]
    references = [[words(own[0])] for _, own in pairs]
    expected = corpus_nist(references, [words(output) for output, _ in pairs])
    assert scored(pairs, "nist").scores["nist"] == pytest.approx(expected)


def test_nist_weighs_a_word_after_0_as_mteval_does(scored):
    # Each word has one bit, and so has "0 a", where "1 a" has none.
    assert scored([("0 a", ["0 a"])], "nist").scores["nist"] == 2
    assert scored([("1 a", ["1 a"])], "nist").scores["nist"] == 1


@pytest.mark.parametrize("language", ["french", "korean", "japanese"])
def test_decomposed_accents_change_no_score(scored, language):
    def decomposed(text):
        return unicodedata.normalize("NFD", text)

    pairs = pairs_in(language)
    metrics = ("chrf", "ter", "nist", "rouge_l", "cider")
    expected = scored(pairs, *metrics).scores
    assert scored([(decomposed(output), own) for output, own in pairs], *metrics).scores == expected
    changed = [(output, list(map(decomposed, own))) for output, own in pairs]
    assert scored(changed, *metrics).scores == expected


def test_bertscore_is_its_authors_packages_and_cuts_a_text_where_that_does(
    scored, tmp_path, monkeypatch
):
    import bert_score

    pairs = in_every_language(2)
    pairs.append(("a long one, " * 60, ["one long cat. " * 60]))
    # A short name, since the package looks for model names such as t5 anywhere in a path.
    tiny_bert(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    outputs, references = map(list, zip(*pairs, strict=True))
    expected = bert_score.score(outputs, references, "model", 2, batch_size=1)[2].mean()
    found = scored(pairs, "bertscore", bertscore_model="model@2")
    assert found.scores["bertscore"] == pytest.approx(100 * float(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("reference", "code"),
    [
        ("The café is near the river.", "en"),
        ("Kavárna je blízko řeky.", "cs"),
        ("Кафе рядом с рекой.", "ru"),
        ("咖啡馆位于河边。", "zh"),
    ],
)
def test_bertscores_default_model_is_its_packages_for_the_language(reference, code):
    from bert_score.utils import lang2model

    model = STANDARD["bertscore"].default_model(EvaluationSet([], [[reference]]))
    assert model.partition("/")[2] == lang2model[code]
