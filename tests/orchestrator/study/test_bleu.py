"""Which BLEU a corpus gets, in `score` and in a study, and what that does to stored results."""

import json
from itertools import zip_longest

import pytest
import sacrebleu

from orchestrator import (
    InputError,
    compare_systems,
    export_run,
    load_report,
    plan_resumption,
    plan_study,
    render_report,
    score_file,
)
from tests.restaurants import STUDY, write_corpus
from tests.support import without_ray, write_lines
from trainable.metrics.standard import STANDARD, base

pytestmark = pytest.mark.usefixtures("unprobed")

TEXTS = ["Red Kite is a well-known place in St. Ives.", "Tin Cup is a late-night place in Hull."]
TOKENISED = "red kite is a well - known place in st . ives .\n"
TOKENISED += "tin cup is a late - night place in hull .\n"
ONE_TRIAL = '[[grid]]\nloss = ["base"]\n[select]\ntargets = ["bleu"]\n'


def write_webnlg(folder, attributes=""):
    entries = "".join(
        f'<entry eid="Id{at}" {attributes}><modifiedtripleset><mtriple>{text[:8]} | is | place'
        f"</mtriple></modifiedtripleset><lex>{text}</lex></entry>"
        for at, text in enumerate(TEXTS)
    )
    folder.mkdir(exist_ok=True)
    for split in ("train", "dev", "test"):
        (folder / f"{split}.xml").write_text(f"<benchmark><entries>{entries}</entries></benchmark>")
    return folder


def write_rows(folder, rows):
    folder.mkdir()
    for split in ("train", "valid", "test"):
        write_lines(folder / f"{split}.jsonl", rows)
    return folder


def plan(folder, *overrides, study=""):
    (folder / "mine.toml").write_text(f'[data]\nsource = "data"\n{study}{ONE_TRIAL}')
    return plan_study(folder / "mine.toml", overrides=overrides, results=folder / "results")


def trial_and_signature(planned):
    manifest = planned.status.manifest
    (note,) = manifest.corpora.values()
    return manifest.entries[0].trial, note.bleu_signature


def report(folder):
    return json.loads(render_report(load_report(results=folder / "results"), "json"))


@pytest.mark.long
def test_webnlg_2020s_scores_are_the_published_ones(public_data):
    folder = public_data / "webnlg-2020"
    found = score_file(folder / "outputs" / "amazon.txt", data=folder / "en", metrics="chrf")
    assert (round(found.scores["bleu"], 2), round(found.scores["chrf"], 1)) == (53.98, 69.0)
    assert found.bleu_signature.startswith("protocol:webnlg-2020|nrefs:var|case:mixed|")


def test_dart_is_scored_as_its_published_outputs_are_split(tmp_path):
    rows = [
        {"tripleset": [[text[:8], "IS", "place"]], "annotations": [{"text": text}]}
        for text in TEXTS
    ]
    data = write_rows(tmp_path / "data", rows)
    (tmp_path / "a.txt").write_text(TOKENISED)
    assert score_file(tmp_path / "a.txt", data=data).scores["bleu"] == pytest.approx(100)
    assert score_file(tmp_path / "a.txt", data=data, bleu="E2E").scores["bleu"] < 70
    assert trial_and_signature(plan(tmp_path))[0].eval.bleu == "webnlg-2017"


def test_a_trial_with_another_protocol_is_another_trial_on_the_same_stored_corpus(tmp_path):
    write_webnlg(tmp_path / "data")
    old, old_signature = trial_and_signature(plan(tmp_path))
    assert "bleu" not in old.as_dict()["eval"] and "webnlg-2017" in old_signature
    write_webnlg(tmp_path / "data", 'shape="(X (X))"')
    for _ in ("read", "found by its pointer"):
        new, signature = trial_and_signature(plan(tmp_path))
        assert new.corpus == old.corpus and new.id != old.id and "webnlg-2020" in signature
    assert trial_and_signature(plan(tmp_path, "eval.bleu=webnlg-2017")) == (old, old_signature)


def test_a_study_in_chinese_counts_characters(tmp_path):
    write_rows(tmp_path / "data", [{"name": "老码头", "text": "老码头餐厅位于河边。"}])
    trial, signature = trial_and_signature(plan(tmp_path))
    assert trial.eval.bleu == "zh" and "tok:zh" in signature


def test_a_studys_bleu_is_sacrebleus_on_its_exported_texts_and_compare_follows_it(tmp_path):
    write_corpus(tmp_path / "data")
    study = STUDY.replace("epochs = 6", "epochs = 1")
    default, _ = trial_and_signature(plan(tmp_path, study=study))
    assert trial_and_signature(plan(tmp_path, "eval.bleu=e2e", study=study))[0] == default
    assert without_ray(plan(tmp_path, "eval.bleu=char", study=study)).complete

    rows = export_run(outputs=True, results=tmp_path / "results").to_pylist()
    streams = list(zip_longest(*(row["reference_text"].split("\n") for row in rows)))
    bleu = sacrebleu.BLEU(tokenize="char")
    expected = pytest.approx(bleu.corpus_score([r["output_text"] for r in rows], streams).score)
    found = report(tmp_path)
    assert found["rows"][0]["test"]["bleu"] == expected != 0
    assert found["bleu_signature"] == str(bleu.get_signature())
    systems = ["@base", "again=@base"]
    compared = compare_systems(systems, metrics="bleu", results=tmp_path / "results")
    assert compared.facts()["signatures"]["bleu"] == found["bleu_signature"]


def test_a_protocol_that_is_unknown_or_unused_is_refused(tmp_path):
    data = write_webnlg(tmp_path / "data")
    (tmp_path / "a.txt").write_text(TOKENISED)
    with pytest.raises(InputError, match=r'--bleu: unknown BLEU protocol "webnlg".* webnlg-2020'):
        score_file(tmp_path / "a.txt", data=data, bleu="webnlg")
    with pytest.raises(InputError, match="BLEU is none of --metrics"):
        compare_systems([tmp_path / "a.txt"] * 2, data=data, metrics="chrf", bleu="13a")
    with pytest.raises(InputError, match="unknown BLEU protocol"):
        plan(tmp_path, "eval.bleu=14b")


def test_a_resumed_run_scores_anew_a_metric_that_has_changed(tmp_path, monkeypatch):
    write_corpus(tmp_path / "data")
    study = STUDY.replace("epochs = 6", "epochs = 1\nkeep = 'targets'")
    with monkeypatch.context() as earlier:
        earlier.setattr(base, "VERSION", base.VERSION - 1)
        earlier.setattr(STANDARD["rouge_l"], "split", lambda _, text: ("same",))
        earlier.setattr(STANDARD["rouge_l"], "splitting", "tok:earlier")
        assert without_ray(plan(tmp_path, "select.targets=[rouge_l]", study=study)).complete
    stored = report(tmp_path)
    assert stored["rows"][0]["test"]["rouge_l"] == 100
    assert "tok:earlier" in stored["signatures"]["rouge_l"]

    resumed = plan_resumption(results=tmp_path / "results")
    assert resumed.cohorts == [] and without_ray(resumed).complete
    found = report(tmp_path)
    assert found["rows"][0]["test"]["rouge_l"] < 100 and "tok:ptb" in found["signatures"]["rouge_l"]
    planned = plan(tmp_path, "select.targets=[rouge_l]", study=study).status.manifest
    assert planned.entries == resumed.status.manifest.entries
