import re
import shutil
from itertools import product

import pytest

from orchestrator.corpora.records.lexicon import read_lexicon
from orchestrator.corpora.rules import PACKAGED_STUDIES, read_rule_table
from orchestrator.study.reading import load_study
from orchestrator.study.schema import DEFAULTS
from trainable.errors import InputError

BASE = '[[grid]]\nloss = ["base"]\n'
TOKEN = '[[grid]]\nloss = ["token"]\nstrength = [10]\n'


def points(study, *keys):
    found = []
    for _, values in study.configurations(study.grids):
        found.append(tuple(values[key] for key in keys))
    return found


def ids(manifest):
    return [entry.id for entry in manifest.entries]


def test_main_table_is_the_papers_protocol():
    study = load_study("main_table")
    bases = product(["base"], [None], [0, 1, 2])
    others = product(["unlike", "sent", "token"], [0.01, 0.1, 1, 10, 100], [0, 1, 2])
    assert set(points(study, "loss", "strength", "seed")) == {*bases, *others}
    keys = ("epochs", "batch_size", "learning_rate", "shuffle_inputs")
    assert set(points(study, *(f"train.{key}" for key in keys))) == {(100, 50, 0.001, False)}


@pytest.mark.parametrize("profile", [None, "quick"])
def test_rule_types_holds_all_of_the_main_tables_trials(profile):
    keys = [key for key in DEFAULTS if not key.startswith("select.")]
    main = points(load_study("main_table", profile), *keys)
    types = points(load_study("rule_types", profile), *keys)
    assert (len(main), len(types)) == (48, 138)
    assert all(values in types for values in main)


def test_set_replaces_an_axis_where_it_is_and_narrows_losses():
    overrides = ["grid.seed=[7]", "grid.strength=3", "grid.loss=[base, token]", "train.epochs=2"]
    study = load_study("main_table", "quick", overrides)
    assert points(study, "loss", "strength", "seed", "train.epochs") == [
        ("base", None, 7, 2),
        ("token", 3.0, 7, 2),
    ]


def test_a_run_is_named_after_what_was_changed(tmp_path):
    def name(*overrides, **options):
        return load_study("main_table", overrides=overrides, **options).run_name

    assert (name(), name(profile="quick")) == ("main_table", "main_table-quick")
    assert name("train.epochs=3", "model.dropout=0") == name(
        "model.dropout=0.0", "train.epochs = 3"
    )
    assert len({name(), name("train.epochs=3"), name("train.epochs=4"), name(data=tmp_path)}) == 4


def test_a_local_study_hides_and_can_extend_the_packaged_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies" / "main_table.toml").write_text(
        'extends = "main_table"\ntrain.epochs = 7'
    )
    assert points(load_study("main_table"), "train.epochs") == [(7,)] * 48


def test_a_path_in_a_study_is_looked_for_beside_it(tmp_path):
    (tmp_path / "own.toml").touch()
    (tmp_path / "mine.toml").write_text(f'train.rule_table = "own.toml"\n{BASE}')
    assert load_study(tmp_path / "mine.toml").settings["train.rule_table"] == str(
        tmp_path / "own.toml"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + '[[grid]]\nloss = ["tokn"]', 'grid 2: unknown loss "tokn". Did you mean "token"?'),
        ("[train]\nepoch = 3\n" + BASE, 'Did you mean "train.epochs"?'),
        ("[model]\nepochs = 3\n" + BASE, 'Did you mean "train.epochs"?'),
        ("[trian]\nx = 3\n" + BASE, 'Did you mean "train"?'),
        ("[profiles.p]\nmodel.hiden = 3\n" + BASE, "profile p: unknown key"),
        ("[[grid]]\nseeds = [1]", 'grid 1: unknown axis "seeds". Did you mean "seed"?'),
        ("[[grid]]\nseed = []", "grid 1: the axis seed is empty"),
        ("[[grid]]\nseed = [0.5]", "seed cannot be 0.5"),
        ("[[grid]]\nseed = [true]", "seed cannot be True"),
        ("[[grid]]\nstrength = [nan]", "strength cannot be nan"),
        ('[[grid]]\nloss = ["sent"]', "grid 1: its loss needs a strength"),
        (TOKEN + 'rules = ["same"]', 'grid 1: in nikkei, unknown rule subset "same"'),
        ("seed = 1\n" + BASE, "seed is an axis"),
        ("train.epochs = 0\n" + BASE, "greater than or equal to 1"),
        ('train.rule_table = "nikei"\n' + BASE, 'Did you mean "nikkei"?'),
        ('train.rule_table = "e2e"\n' + BASE, "the rule table e2e matches no training sentence"),
        ('select.targets = ["blue"]\n' + BASE, 'select.targets: unknown metric "blue"'),
        ('select.rows = ["seed"]\n' + BASE, 'select.rows: unknown axis "seed"'),
        ('extends = "nothing"', 'extends: unknown study "nothing"'),
        ("", "no trials"),
        ("[[grid]\n", "line 1"),
        (f"[[grid]]\nseed = {[*range(400)]}\nstrength = {[*range(400)]}", "the limit is 100,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_place(declare, text, message):
    with pytest.raises(InputError, match=r"mine\.toml") as refusal:
        declare(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epochs", "Write KEY=VALUE"),
        ("epochs=3", 'Did you mean "train.epochs"?'),
        ("train.epochs=many", "valid integer"),
        ("model.hidden=8", "Use --set grid.model.hidden"),
        ('grid.loss=["sent"]', 'no grid has the loss "sent"'),
    ],
)
def test_a_mistaken_override_is_named(declare, override, message):
    with pytest.raises(InputError, match="--set") as refusal:
        declare(BASE + "model.hidden = [4, 6]", override)
    assert message in str(refusal.value)


def test_studies_that_extend_each_other_are_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "b"')
    (tmp_path / "b.toml").write_text('extends = "a"')
    with pytest.raises(InputError, match="extends itself"):
        load_study(tmp_path / "a.toml")


def test_an_id_ignores_spelling_epochs_retention_selection_and_paths(declare, tmp_path):
    copy = shutil.copy(PACKAGED_STUDIES / "rules" / "nikkei.toml", tmp_path / "copy.toml")
    same = ["grid.strength=[10.0]", "train.epochs=5", "train.keep=all", "select.min_recall=0.5"]
    same += ["model.hidden=256", "train.precision=fp32", f"train.rule_table={copy}"]
    assert ids(declare(BASE + TOKEN, *same)) == ids(declare(BASE + TOKEN))


def test_an_id_changes_with_whatever_changes_results(declare):
    changes = ["grid.seed=1", "grid.strength=1", "grid.rules=same_type", "model.dropout=0.1"]
    changes += ["train.precision=bf16", "train.batch_size=7", "eval.max_tokens=9"]
    found = {*ids(declare(TOKEN)), *(ids(declare(TOKEN, change))[0] for change in changes)}
    assert len(found) == len(changes) + 1


def test_base_has_no_strength_subset_or_training_table(declare, tmp_path):
    (tmp_path / "few.toml").write_text('[[group]]\nup = ["高"]\ndown = ["安"]', encoding="utf-8")
    text = (
        'eval.rule_table = "nikkei"\n' + BASE + 'strength = [1, 2]\nrules = ["all", "same_type"]\n'
    )
    manifest = declare(text + 'train.rule_table = ["nikkei", "few.toml"]')
    assert ids(manifest) == ids(declare(BASE))
    assert manifest.entries[0].label == "base seed=0"


@pytest.mark.parametrize(
    ("key", "suggestion"),
    [
        *[(f"train.{name}", None) for name in ("margin_decay", "warmup_epochs", "seed")],
        *[(f"model.{name}", None) for name in ("decoder_hidden", "hidden_layers", "scale")],
        *[(f"eval.{name}", None) for name in ("batch_size", "min_tokens")],
        ("select.min_precision", None),
        ("grid.train.margin_decay", None),
        ("search.space.train.margin_decay", None),
        ("train.decy", "train.decay"),
        ("train.learningrate", "train.learning_rate"),
        ("train.batch", "train.batch_size"),
        ("train.dropout", "model.dropout"),
        ("decode.max_tokens", "eval.max_tokens"),
    ],
)
def test_a_misspelling_gets_a_suggestion_and_another_meaning_none(key, suggestion):
    with pytest.raises(InputError, match="unknown") as refusal:
        load_study("main_table", overrides=[f"{key}=1"])
    found = re.search('Did you mean "(.*?)"', str(refusal.value))
    assert (found and found[1]) == suggestion


DEEP_KEY = ".".join("a" * 1_500)
DEEP_VALUES = [f"{{{DEEP_KEY} = 1}}", "[" * 100 + "]" * 100, "[" * 5_000 + "]" * 5_000, "9" * 5_000]


@pytest.mark.parametrize("value", DEEP_VALUES, ids=len)
@pytest.mark.parametrize("key", ["train.epochs", "grid.seed", "description", "profiles.p.x"])
def test_a_value_that_is_nested_too_deeply_is_refused(declare, key, value):
    with pytest.raises(InputError, match=r"mine\.toml: a value is nested too deeply"):
        declare(f"{key} = {value}")
    with pytest.raises(InputError, match=f"--set {key}: a value is nested too deeply"):
        declare(BASE, f"{key}={value}")


@pytest.mark.parametrize("value", DEEP_VALUES, ids=len)
@pytest.mark.parametrize(
    ("read", "start"),
    [
        *[(read_rule_table, start) for start in ("group", "[[group]]\nup", "glosses.a")],
        *[(read_lexicon, start) for start in ("fields.a.same", "fields.a.phrases.b", "synonyms.a")],
    ],
)
def test_so_is_one_in_a_rule_table_or_a_lexicon(tmp_path, read, start, value):
    (tmp_path / "deep.toml").write_text(f"{start} = {value}")
    with pytest.raises(InputError, match=r"deep\.toml"):
        read(tmp_path / "deep.toml")
