"""docs/python.md: its examples run, and its tables name what there is."""

import inspect
import io
import re
from contextlib import chdir, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import orchestrator
from tests.docs.manual import blocks, code_spans, first_column, for_each_metric, read, section
from tests.support import without_ray
from trainable import plugins
from trainable.metrics.paper import METRICS

PAGE = read("python.md")
SIGNATURES = first_column(section(PAGE, "Functions"))
TINY = [
    "data.scale=0.01",
    "model.hidden=8",
    "eval.max_tokens=8",
    "train.epochs=1",
    "train.precision=fp32",
    "grid.loss=[base, token]",
    "grid.strength=[1]",
]


def names_in_table(heading):
    return for_each_metric(first_column(section(PAGE, heading)), METRICS)


@pytest.fixture(scope="module")
def session(tmp_path_factory, unprobed):
    """The page's examples, run in order on a tiny study, with this process as the worker."""
    plan_study = orchestrator.plan_study
    records = []

    def plan_tiny(study, *, overrides, **options):
        return plan_study(study, overrides=[*TINY, *overrides], **options)

    def run_watched(plan, observer=None):
        collector = SimpleNamespace(epoch=lambda _, record: records.append(record), notice=print)
        return without_ray(plan, observer or collector)

    variables = {}
    with (
        chdir(tmp_path_factory.mktemp("notebook")),
        patch.multiple(orchestrator, plan_study=plan_tiny, run_plan=run_watched),
        redirect_stdout(io.StringIO()) as printed,
    ):
        for example in blocks(PAGE, "python"):
            exec(example, variables)
        exported = orchestrator.export_run(outputs=True).column_names
    return SimpleNamespace(
        **variables, records=records, exported=exported, printed=printed.getvalue()
    )


def test_the_examples_give_what_the_page_says(session):
    assert session.status.complete
    assert session.tuned.loss.tolist() == ["base", "token"]
    assert len(session.curves) == 2 and session.curves.notna().all()
    assert len(session.written) == session.written.input_id.nunique() == 20
    assert session.scored.scores["bleu"] == pytest.approx(session.tuned.test_bleu.iloc[1])
    assert session.comment.input_id == session.written.input_id.iloc[-1]


def test_the_observer_hears_only_of_new_epochs(session):
    trials = session.status.as_dict()["trials"]
    heard = re.findall(r"^(\w+) epoch 1 BLEU [\d.]+$", session.printed, flags=re.MULTILINE)
    assert len(trials) == 4
    assert sorted(heard) == sorted(trial["trial_id"] for trial in trials if trial["seed"] == 1)


def test_the_keys_of_a_record_are_those_on_the_page(session):
    assert [set(record) for record in session.records] == [names_in_table("Watching a run")] * 2


def test_the_columns_are_those_on_the_page(session):
    axes = {"loss", "strength", "rules"}
    assert set(session.selected.columns) == axes | names_in_table("Selected rows")
    of_prices = names_in_table("Outputs") - {"record"}
    assert set(session.outputs.columns) == {*session.exported, *of_prices}


def test_every_public_name_is_on_the_page():
    functions = {signature.partition("(")[0] for signature in SIGNATURES}
    assert functions | {"D2TError", "InputError"} == set(dir(orchestrator))


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda each: each.partition("(")[0])
def test_a_function_can_be_called_as_the_page_shows(signature):
    name, _, parameters = signature.replace(", ...", "").partition("(")
    stand_ins = {}
    exec(f"def shown({parameters}: ...", stand_ins)
    real = inspect.signature(getattr(orchestrator, name))

    keywords = {}
    for place, shown in enumerate(inspect.signature(stand_ins["shown"]).parameters.values()):
        keywords[shown.name] = None
        if shown.kind is shown.POSITIONAL_OR_KEYWORD:
            assert list(real.parameters)[place] == shown.name
            assert real.parameters[shown.name].kind is shown.kind
        if shown.default is not shown.empty:
            assert real.parameters[shown.name].default == shown.default
    real.bind(**keywords)


def test_every_name_for_plugins_is_on_their_page():
    page = read("plugins.md")
    code = " ".join([*code_spans(page), *blocks(page, "python")])
    assert set(plugins.__all__) - set(re.findall(r"\w+", code)) == set()
