import json
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import mine_rules
from orchestrator.corpora.kinds.truce import Truce
from orchestrator.corpora.rules import find_rule_table, read_rule_table
from orchestrator.runs.registry import Runs
from orchestrator.study.reading import load_study
from orchestrator.study.resolve import resolve
from orchestrator.tools.rules.mining import find_candidates
from orchestrator.tools.rules.proposal import Proposal
from tests.support import d2tctl
from trainable.errors import InputError
from trainable.metrics.paper import ACCURACY_COUNTS, METRICS, OUTPUT_COUNTS
from trainable.store import Store
from trainable.store.schemas import Evaluation, example_table

INPUTS = 120
RISES = ("rises", "climbs")
FALLS = ("falls",)


def caption(is_up, random, rises=RISES, falls=FALLS):
    """The verb follows from the input, but which verb for a rise, and the noun, are free."""
    noun = random.choice(["price", "stock"])
    verb = random.choice(rises if is_up else falls)
    return ("the", noun, "now", verb, "here")


def world(seed, per_input=1, slips=0.0, mistakes=0.3, **words):
    """Each input's references, and what a model that is sometimes wrong wrote at three epochs."""
    random = Random(seed)

    def texts(count, wrong):
        groups = []
        for index in range(INPUTS):
            group = []
            for _ in range(count):
                is_wrong = random.random() < wrong
                group.append(caption((index % 2 == 1) != is_wrong, random, **words))
            groups.append(tuple(group))
        return groups

    return texts(per_input, slips), texts(per_input, slips), texts(3, mistakes)


def verdicts(train, valid, outputs):
    candidates = find_candidates(train, valid, list(map(Counter, outputs)))
    return {" ".join(sorted(candidate.words)): candidate.verdict for candidate in candidates}


@pytest.mark.parametrize("seed", range(5))
def test_with_one_reference_only_what_the_input_decides_becomes_a_rule(seed):
    assert verdicts(*world(seed, mistakes=0.1)) == {
        "falls rises": "rule",
        "climbs falls": "rule",
        "climbs rises": "unproven",
        "price stock": "unproven",
    }


@pytest.mark.parametrize("seed", range(5))
def test_references_show_synonyms_though_they_also_slip_on_opposites(seed):
    assert verdicts(*world(seed, per_input=3, slips=0.03)) == {
        "falls rises": "rule",
        "climbs falls": "rule",
        "climbs rises": "synonyms",
        "price stock": "synonyms",
    }


def test_a_model_that_ignores_its_input_proves_nothing():
    assert set(verdicts(*world(0, mistakes=0.5)).values()) == {"unproven"}


def test_a_swap_that_references_make_is_left_out_however_well_base_follows_it():
    train, valid, outputs = world(0, mistakes=0.1, rises=["rises"])
    assert verdicts(train, valid, outputs)["falls rises"] == "rule"
    both = (("it", "rises"), ("so", "on"), ("it", "falls"))
    assert verdicts([*train, both], valid, outputs)["falls rises"] == "synonyms"


def test_the_evidence_counts_each_input_once_in_each_direction():
    valid = [(("it", verb),) for verb in ["falls"] * 3 + ["rises"] * 2]
    wrote = [{"rises": 5}, {"rises": 1, "falls": 1}, {"falls": 1}, {"falls": 9}, {"<unk>": 1}]
    outputs = []
    for counts in wrote:
        outputs.append(Counter({("it", verb): count for verb, count in counts.items()}))
    (found,) = find_candidates(valid, valid, outputs)
    assert (found.words, found.confusions) == (("falls", "rises"), (2, 1))
    assert found.example == (("it", "falls"), ("it", "rises"))
    assert found.base.correlation == pytest.approx(np.corrcoef([1, 1, 1, 0], [0, 0.5, 1, 1])[0, 1])


def test_a_word_that_training_lacks_is_in_no_rule():
    train, valid, outputs = world(0, mistakes=0.1, rises=["<unk>"])
    train = [group for group in train if "<unk>" not in group[0]]
    assert verdicts(train, valid, outputs).keys() == {"price stock"}


@given(st.text(st.sampled_from('"\\\n\r#[]\x00\x7f\u2028 \u3000高😀'), min_size=1, max_size=6))
def test_any_word_stays_text_in_the_table(tmp_path_factory, word):
    train, valid, outputs = world(0, mistakes=0.1, rises=[word])
    candidates = find_candidates(train, valid, list(map(Counter, outputs)))
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text(Proposal(word, 3, INPUTS, candidates, {}, []).text, encoding="utf-8")
    assert read_rule_table(path).subsets == {"all": {word: ("falls",), "falls": (word,)}}


def store_run(folder, *, test_seed=1, terms=("rises", "falls"), grid="", epochs=3):
    """A run on captions in TRUCE's format, whose BASE wrote the world's outputs."""
    train, valid, outputs = world(0, per_input=3)
    _, test, test_outputs = world(test_seed, rises=[f"soars{test_seed}"], mistakes=0.1)
    (folder / "data").mkdir(parents=True)
    train = [*train, (("soars1",), ("soars2",))]
    for name, groups in zip(Truce.file_names.values(), (train, valid, test), strict=True):
        entries = {
            index: {"series": list(range(12)), "annotations": list(map(" ".join, group))}
            for index, group in enumerate(groups)
        }
        (folder / "data" / name).write_text(json.dumps(entries))
    (folder / "given.toml").write_text(f"[[group]]\nterms = {list(terms)}")
    (folder / "mine.toml").write_text(
        f'data.source = "data"\ntrain = {{epochs = 3, rule_table = "given.toml"}}\n[[grid]]\n{grid}'
    )
    store = Store.create(folder / "results")
    manifest, _ = resolve(load_study(folder / "mine.toml"), "mine", store, lambda: "fp32")
    Runs(store).save(manifest)
    attempt = store.claim(manifest.entries[0].id, manifest.entries[0].trial)
    counts = dict.fromkeys([*OUTPUT_COUNTS, *ACCURACY_COUNTS], np.zeros(INPUTS, int))
    for epoch in range(1, epochs + 1):
        scored = {}
        record = {}
        for split, written in (("valid", outputs), ("test", test_outputs)):
            scored[split] = Evaluation([each[epoch - 1] for each in written], counts, {})
            record |= {f"{split}_{metric}": 50.0 for metric in METRICS}
        attempt.add(record | {"epoch": epoch}, example_table(epoch, scored), [b"w"])
        attempt.commit("all", [b"s"])
    return store.location


def test_neither_test_nor_the_given_table_changes_what_is_mined(tmp_path):
    one = mine_rules(results=store_run(tmp_path / "one"))
    other = mine_rules(results=store_run(tmp_path / "other", test_seed=2, terms=("now", "here")))
    assert one.text == other.text and "soars" not in one.text
    assert one.rules == {"climbs": ("falls",), "falls": ("climbs", "rises"), "rises": ("falls",)}
    assert "2 of the 2 that the run is scored with, and 2 others" in one.summary()
    assert "0 of the 2 that the run is scored with, and 4 others" in other.summary()


def test_the_command_writes_a_table_with_evidence_and_keeps_the_users_edits(tmp_path):
    store_run(tmp_path, epochs=2)
    out = tmp_path / "mined.toml"
    command = ["rules", "mine", "mine", "--out", "mined.toml"]
    assert "PARTIAL" in d2tctl(*command, cwd=tmp_path).stdout
    text = out.read_text(encoding="utf-8")
    assert find_rule_table(str(out)).rules["falls"] == ("climbs", "rises")
    assert text.count("Reference: the") == text.count("BASE:      the") == 2
    assert '"stock"' in text.partition("Left out as synonyms")[2]

    out.write_text("# Edited.")
    assert "--replace" in d2tctl(*command, cwd=tmp_path, status=2).stderr
    assert out.read_text() == "# Edited."
    mine_rules(out=out, replace=True, results=tmp_path / "results")
    assert out.read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("run", "out", "message"),
    [
        ({"grid": "loss = 'token'\nstrength = 1"}, "a.toml", "no BASE trial"),
        ({"grid": "train.shuffle_inputs = true"}, "a.toml", "no BASE trial"),
        ({"epochs": 0}, "a.toml", "no epoch yet"),
        ({}, "a.json", "End it in .toml"),
    ],
)
def test_what_cannot_be_mined_says_why_and_writes_nothing(tmp_path, run, out, message):
    with pytest.raises(InputError, match=message):
        mine_rules(out=tmp_path / out, results=store_run(tmp_path, **run))
    assert not (tmp_path / out).exists()


def test_base_on_several_corpora_is_refused(tmp_path, corpus_folder):
    results = store_run(
        tmp_path, terms=("rises", "高"), grid=f"data.source = ['data', '{corpus_folder}']"
    )
    with pytest.raises(InputError, match="several corpora"):
        mine_rules(results=results)


def test_the_study_scores_every_table_alike_and_shares_the_quick_profiles_trials(tmp_path):
    store = Store.create(tmp_path)
    quick, mined = (
        resolve(load_study(*study, overrides=["data.scale=0.01"]), "x", store, lambda: "fp32")[0]
        for study in (("main_table", "quick"), ("mined_rules",))
    )
    shared = {entry.id for entry in quick.entries}
    tables = Counter((e.axes["train.rule_table"], e.id in shared) for e in mined.entries)
    assert tables == {(None, True): 3, ("nikkei", True): 45, ("simulated_mined", False): 45}
    assert all(e.trial.eval_rules == find_rule_table("nikkei").rules for e in mined.entries)
    scales = (
        load_study(*s).settings["data.scale"] for s in (("main_table", "quick"), ("mined_rules",))
    )
    assert len(set(scales)) == 1
