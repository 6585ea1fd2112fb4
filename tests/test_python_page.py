"""docs/python.md: its examples run, and its tables name what there is."""

import io
import re
from contextlib import chdir, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import orchestrator
from orchestrator.report.export import FACT_ERRORS
from tests import support
from trainable.metrics.paper import METRICS

PAGE = (support.ROOT / "docs" / "python.md").read_text(encoding="utf-8")
TINY = [
    *("data.scale=0.01", "model.hidden=8", "eval.max_tokens=8", "train.epochs=1"),
    *("train.precision=fp32", "grid.loss=[base, token]", "grid.strength=[1]"),
]


def names_in_table(heading):
    """Those in the first column of the section's table."""
    section = re.split(r"^#+ ", PAGE.partition(f"# {heading}\n")[2], flags=re.MULTILINE)[0]
    cells = re.findall(r"^\| (.*?) \|", section, flags=re.MULTILINE)
    return set(re.findall(r"`(\w+)", " ".join(cells)))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """The page's examples, run in order on a tiny study, with this process as the worker."""
    plan_study, records = orchestrator.plan_study, []

    def plan_tiny(study, *, overrides, **options):
        return plan_study(study, overrides=[*TINY, *overrides], **options)

    def run_watched(plan, observer=None):
        collector = SimpleNamespace(epoch=lambda _, record: records.append(record), notice=print)
        return support.without_ray(plan, observer or collector)

    variables = {}
    with (
        chdir(tmp_path_factory.mktemp("notebook")),
        patch.multiple(orchestrator, plan_study=plan_tiny, run_plan=run_watched),
        redirect_stdout(io.StringIO()) as printed,
    ):
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(example, variables)
    return SimpleNamespace(**variables, records=records, printed=printed.getvalue())


def test_the_examples_give_what_the_page_says(session):
    assert session.status.complete
    assert session.tuned.loss.tolist() == ["base", "token"]
    assert len(session.curves) == 2 and session.curves.notna().all()
    assert len(session.written) == session.written.input_id.nunique() == 20


def test_the_observer_hears_only_of_new_epochs(session):
    trials = session.status.as_dict()["trials"]
    heard = re.findall(r"^(\w+) epoch 1 BLEU [\d.]+$", session.printed, flags=re.MULTILINE)
    assert len(trials) == 4
    assert sorted(heard) == sorted(trial["trial_id"] for trial in trials if trial["seed"] == 1)


def test_the_keys_of_a_record_are_those_on_the_page(session):
    assert [set(record) for record in session.records] == [names_in_table("Watching a run")] * 2


def test_the_columns_are_those_on_the_page(session):
    axes = {"loss", "strength", "rules"}
    documented = names_in_table("Selected rows")
    expanded = {name.replace("METRIC", metric) for name in documented for metric in METRICS}
    assert set(session.selected.columns) == axes | expanded
    of_records = {"record", *FACT_ERRORS.names}
    assert set(session.outputs.columns) == axes | names_in_table("Outputs") - of_records


def test_every_public_name_is_on_the_page():
    assert names_in_table("Functions") | {"D2TError", "InputError"} == set(dir(orchestrator))
