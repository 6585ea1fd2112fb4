"""Which rules a study gets, and a study of records that needs no table."""

import json
import re
import shutil

import pytest

from orchestrator import (
    InputError,
    describe_rules,
    export_model,
    export_run,
    generate_comments,
    load_report,
    plan_study,
    render_report,
    score_file,
)
from orchestrator.report.export import write_table
from tests.restaurants import STUDY, write_corpus
from tests.support import d2tctl, without_ray, write_lines
from trainable.rules import JOINT

pytestmark = pytest.mark.usefixtures("unprobed")

GRIDS = """
[decode]
stop_penalty = [0, 4]
[[grid]]
loss = ["base", "unlike", "sent", "token"]
strength = [3]
[select]
targets = ["bleu", "fact_errors"]
"""
WITHOUT_TABLE = STUDY.replace('rule_table = "e2e"\n', "").replace("epochs = 6", "epochs = 2")
DATA = '[data]\nsource = "data"\ncontrols = ["style"]\n'


def plan(folder, *overrides):
    return plan_study(folder / "mine.toml", overrides=overrides, results=folder / "results")


def table(folder, name="main"):
    report = load_report(table=name, results=folder / "results")
    return json.loads(render_report(report, "json"))["rows"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("facts")
    write_corpus(folder / "data")
    study = WITHOUT_TABLE.replace("[model]", '[model]\ndelexicalise = ["name"]')
    (folder / "mine.toml").write_text(DATA + study + GRIDS)
    assert without_ray(plan(folder)).complete
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_records_are_studied_with_contrasts_from_their_facts_by_default(finished):
    trials = [entry.trial for entry in plan(finished).status.manifest.entries]
    assert all(trial.eval_facts and not trial.eval_rules for trial in trials)
    assert [bool(trial.train_facts) for trial in trials] == [False, True, True, True]
    assert plan(finished, "train.rule_table=facts").cohorts == []
    for row in table(finished):
        assert None not in row["test"].values() and row["test"]["recall"] > 30
    assert len(set(export_run(results=finished / "results")["train_loss"].to_pylist())) == 8


@pytest.mark.parametrize(
    ("overrides", "subset"),
    [([], "values"), (["grid.rules=[all]"], "all"), (["train.rule_table=e2e"], "all")],
)
def test_sent_gets_no_omissions_unless_it_is_given_them(finished, overrides, subset):
    entries = plan(finished, *overrides).status.manifest.entries
    subsets = {entry.trial.loss: entry.trial.subset for entry in entries}
    assert subsets == {"base": None, "unlike": "all", "sent": subset, "token": "all"}
    assert [entry.axes["rules"] for entry in entries] == list(subsets.values())


def test_a_search_proposes_sent_without_omissions_too(finished):
    space = ["search.budget=4", "search.space.loss=[sent]", "search.space.strength.log=[1, 9]"]
    entries = plan(finished, *space).status.manifest.entries
    assert {entry.trial.subset for entry in entries if entry.batch} == {"values"}


def test_a_stop_penalty_lengthens_outputs_and_validation_chooses_it(finished):
    curves = table(finished, "penalties")
    assert [row["stop_penalty"] for row in curves] == [0, 4] * 4
    assert curves[0]["valid_bleu"] > curves[1]["valid_bleu"]
    for row in (each for each in table(finished) if each["target"] == "fact_errors"):
        own = [each for each in curves if each["loss"] == row["loss"]]
        best = min(own, key=lambda each: each["valid_fact_errors"])
        assert (row["stop_penalty"], row["test"]["bleu"]) == (
            best["stop_penalty"],
            best["test_bleu"],
        )


def test_a_penalty_of_nothing_changes_no_score_and_none_changes_accuracy(finished):
    chooser = load_report(results=finished / "results").chooser
    for row in chooser.block("bleu"):
        plain, penalised = (way[0] for way in row.decoded)
        greedy = plain.trial.commits[plain.commit["epoch"] - 1]
        assert {column: plain.commit[column] for column in greedy} == greedy
        assert penalised.commit["valid_accuracy"] == greedy["valid_accuracy"]


LENGTH = """
from trainable.plugins import Metric
class Length(Metric):
    def count(self, output, case):
        return len(output), 100
"""


def test_max_bleu_drop_keeps_a_row_from_buying_its_target_with_bleu(copy):
    def tuned(*overrides):
        planned = plan(copy, "select.targets=['long:Length']", *overrides)
        assert planned.cohorts == [] and without_ray(planned).complete
        return table(copy)

    (copy / "long.py").write_text(LENGTH)
    base, *free = tuned()
    assert [row["stop_penalty"] for row in free] == [4, 4, 4]
    assert tuned("select.max_bleu_drop=100") == [base, *free]
    assert [row["stop_penalty"] for row in tuned("select.max_bleu_drop=15")[1:]] == [0, 0, 0]

    base, *rows = tuned("select.max_bleu_drop=15", "select.targets=['fact_errors']")
    too_low = [row["valid"]["bleu"] < base["valid"]["bleu"] - 15 for row in rows]
    chosen = load_report(results=copy / "results").chooser.block("fact_errors")
    assert ["within 15 of BASE's" in str(row.missed_bleu) for row in chosen] == too_low
    assert set(too_low) == {True, False}


def test_an_exported_model_keeps_its_stop_penalty_and_a_new_one_retrains_nothing(copy):
    def words(penalty):
        planned = plan(copy, f"decode.stop_penalty={penalty}", "grid.loss=[base]")
        assert planned.cohorts == [] and without_ray(planned).complete
        exported = export_model(out=copy / str(penalty), results=copy / "results")
        assert exported.same_outputs == exported.test_inputs
        return sum(
            len(each.tokens) for each in generate_comments(copy / str(penalty), copy / "data")
        )

    assert words(5) > words(0)
    with pytest.raises(InputError, match="stop_penalty cannot be"):
        plan(copy, "decode.stop_penalty=[1, -1]")


def test_fact_errors_by_field_and_by_input_add_up_to_the_export_and_to_score(finished, tmp_path):
    outputs = export_run(outputs=True, results=finished / "results").to_pylist()
    own = [row for row in outputs if (row["loss"], row["target"]) == ("token", "fact_errors")]
    fields = [row for row in table(finished, "fields") if row["loss"] == "token"]
    inputs = [row for row in table(finished, "inputs") if row["loss"] == "token"]
    errors = sum(row["fact_errors"] for row in own)
    assert errors == sum(row["fact_errors"] for row in inputs) > 0
    assert errors == pytest.approx(sum(r["fact_errors"] * r["facts"] / 100 for r in fields))
    assert errors == sum(row["errors"] for row in fields)
    listed = [
        row["missing_facts"] + row["unsupported_facts"] + row["repeated_facts"] for row in own
    ]
    assert "".join(listed).count("[") == errors

    whole = export_run(outputs=True, results=finished / "results")
    write_table(whole.take([outputs.index(row) for row in own]), tmp_path / "out.parquet")
    scored = score_file(tmp_path / "out.parquet", data=finished / "data", controls=["style"])
    (row,) = [r for r in table(finished) if (r["loss"], r["target"]) == ("token", "fact_errors")]
    assert scored.scores == pytest.approx({name: row["test"][name] for name in scored.scores})
    assert {name: counts.facts for name, counts in scored.fields.items()} == {
        row["field"]: row["facts"] for row in fields
    }


def test_the_page_lists_each_outputs_fact_errors_and_finds_them(finished, tmp_path, browse):
    report = load_report(table="all", results=finished / "results")
    (tmp_path / "page.html").write_text(render_report(report, "html"), encoding="utf-8")
    page = browse(tmp_path / "page.html")
    assert page.locator("#fields, #inputs, #penalties, #figures-penalties").count() == 4
    page.fill("#search-box", "missing: ")
    cards = page.locator("article").all()
    assert cards and all(
        "missing: " in " ".join(c.locator(".errors").all_inner_texts()) for c in cards
    )
    # Which system omits what depends on the CPU's rounding.
    omitting = page.locator("article .line", has_text="missing: ").first.inner_text()
    system = omitting.split()[0]
    field = re.findall(r"missing: (\w+)", omitting)[0]
    page.fill("#search-box", "")
    page.get_by_label("Kind of error").select_option("missing")
    page.get_by_label("Field").select_option(field)
    page.locator(f"[name^={system}]").select_option("errs")
    listed = page.locator("article .line", has_text=system).locator(".errors").all_inner_texts()
    assert listed and all(f"missing: {field}[" in errors for errors in listed)


def test_a_new_lexicon_makes_new_trials_where_it_makes_the_contrasts(copy):
    (copy / "data" / "facts.toml").write_text("[fields.price]\nchecked = false\n")
    assert sum(len(cohort.entries) for cohort in plan(copy).cohorts) == 4


def test_rules_show_prints_contrasts_of_the_corpuss_own_texts(finished):
    found = describe_rules(data=finished / "data")
    assert found["table"] == "facts" and {"values", "omissions", "food"} < found["subsets"].keys()
    for sample in found["samples"]:
        stops_early = sample["reference"].startswith(sample["contrast"][:-1])
        assert stops_early == (sample["subset"] == "omissions") or sample["subset"] == "food"
    shown = d2tctl("rules", "show", "--data", "data", cwd=finished).stdout
    assert f"Contrast:  {found['samples'][0]['contrast']}" in shown


def test_terms_go_through_the_corpuss_tokeniser_in_any_letter_case(copy):
    (copy / "mine.rules.toml").write_text(
        '[[group]]\nterms = ["A High rating", "a LOW rating", "Cheap", "cheap"]\n'
    )
    planned = plan(copy, "train.rule_table=" + str(copy / "mine.rules.toml"), "train.epochs=1")
    rules = planned.status.manifest.entries[-1].trial.train_rules
    assert rules["cheap"] == tuple(JOINT.join(["a", word, "rating"]) for word in ("high", "low"))
    assert not any("No training sentence" in warning for warning in planned.warnings)
    assert without_ray(planned).complete
    assert "a high rating" in render_report(load_report(table="all", results=copy / "results"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["grid.rules=[fod]"], 'Did you mean "food"'),
        (["train.rule_table=nikkei"], "matches no training sentence"),
    ],
)
def test_a_table_that_would_do_nothing_is_refused(finished, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(finished, *overrides)


def test_facts_need_records(tiny_study, tmp_path):
    with pytest.raises(InputError, match='"facts" needs a corpus of records'):
        plan_study(tiny_study, overrides=["train.rule_table=facts"], results=tmp_path)


def test_where_no_fact_can_be_checked_only_bleu_is_a_target(tmp_path):
    (tmp_path / "data").mkdir()
    for split in ("train", "valid", "test"):
        rows = [{"source": f"Es regnet {split} {n}.", "text": "It rains."} for n in range(5)]
        write_lines(tmp_path / "data" / f"{split}.jsonl", rows)
    (tmp_path / "mine.toml").write_text(f'[data]\nsource = "data"\n{WITHOUT_TABLE}[[grid]]\n')
    planned = plan(tmp_path, "decode.beam=2", "decode.rerank=true")
    assert any("decode.rerank has no effect" in warning for warning in planned.warnings)
    (tmp_path / "out.txt").write_text("It rains.\n" * 5)
    assert "recall" not in score_file(tmp_path / "out.txt", data=tmp_path / "data").scores
    assert planned.status.manifest.selection.targets == ("bleu",)
    assert any("BLEU is the only target" in warning for warning in planned.warnings)
    for target in ("fact_errors", "recall"):
        with pytest.raises(InputError, match=f"the target {target} cannot be computed"):
            plan(tmp_path, f"select.targets=[bleu, {target}]")
    (tmp_path / "mine.toml").write_text(
        '[data]\nsource = "data"\n[[grid]]\nloss = ["token"]\nstrength = [1]\n'
    )
    with pytest.raises(InputError, match="its loss needs contrasts"):
        plan(tmp_path)


def test_generated_texts_keep_their_rows_ids_and_are_scored_by_them(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [
        {
            "id": f"r{n}",
            "triples": [[f"P{n}", "bornIn", f"C{n}"]],
            "text": f"P{n} was born in C{n}.",
        }
        for n in range(6)
    ]
    for split in ("train", "valid", "test"):
        write_lines(tmp_path / "data" / f"{split}.jsonl", rows)
    (tmp_path / "mine.toml").write_text(f'[data]\nsource = "data"\n{WITHOUT_TABLE}[[grid]]\n')
    without_ray(plan(tmp_path))
    export_model(out=tmp_path / "model", target="bleu", results=tmp_path / "results")
    rows[0]["triples"][0][1] = "diedIn"
    notices = []
    new = write_lines(tmp_path / "new.jsonl", rows[::-1])
    written = generate_comments(tmp_path / "model", new, notice=notices.append)
    assert [each.input_id for each in written] == ["r5", "r4", "r3", "r2", "r1", "r0"]
    assert 'The first is "died in"' in notices[-1]
    lines = [
        {"input_id": row["id"], "text": "", "tokens": row["text"].lower()[:-1].split()}
        for row in rows[::-1]
    ]
    scored = score_file(write_lines(tmp_path / "out.jsonl", lines), data=tmp_path / "data")
    assert scored.scores["fact_errors"] == 0
