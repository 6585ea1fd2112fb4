"""model.options, with the model of docs/plugins.md."""

import pytest

from orchestrator import InputError, export_run, load_report, plan_resumption, plan_study
from tests.orchestrator.examples import write_examples
from tests.support import TINY_STUDY, without_ray
from trainable.trainers.tensor_files import read_tensors

pytestmark = pytest.mark.usefixtures("unprobed")

LAYERS = "model.options.layers"


@pytest.fixture
def plan(prepared_folder, tmp_path):
    write_examples(tmp_path, prepared_folder)
    settings = TINY_STUDY.partition("[[grid]]")[0]

    def planned(*overrides, more=""):
        (tmp_path / "mine.toml").write_text(f'extends = "deep"\n{settings}{more}')
        options = {"data": prepared_folder, "name": "mine", "results": tmp_path / "results"}
        return plan_study(tmp_path / "mine.toml", overrides=overrides, **options)

    return planned


def entries(plan):
    return plan.status.manifest.entries


def test_an_option_is_an_axis_that_reaches_the_model_and_the_table(plan):
    planned = plan()
    assert not any("options" in warning for warning in planned.warnings)
    assert without_ray(planned).complete
    results = planned.store.location
    epochs = export_run(results=results).to_pylist()
    last = {row[LAYERS]: read_tensors(results / row["checkpoint"]) for row in epochs[2::3]}
    assert len(last[2]) == len(last[1]) + 2
    assert load_report(results=results).selected()[LAYERS].tolist() == [1, 2]
    assert entries(plan_resumption(results=results)) == entries(planned)


def test_the_built_in_model_is_trained_once_and_keeps_its_id(plan):
    both = entries(plan("grid.model.kind=[built-in,deep:DeepGRU]"))
    assert [entry.axes[LAYERS] for entry in both if entry.trial.code] == [1, 2]
    (built_in,) = [entry for entry in both if not entry.trial.code]
    assert built_in.axes[LAYERS] is None and "options" not in built_in.trial.as_dict()["model"]
    assert f"{LAYERS} has no effect: the built-in" in " ".join(plan("model.kind=built-in").warnings)


def test_an_option_that_the_models_code_never_names_is_warned_of(plan, tmp_path):
    assert "model.options.layer has no effect" in " ".join(plan("model.options.layer=3").warnings)
    source = (tmp_path / "deep.py").read_text()
    (tmp_path / "deep.py").write_text(source.replace("settings.options", "{**settings.options}"))
    assert not any("options" in warning for warning in plan("model.options.layer=3").warnings)


def test_a_model_that_pops_its_options_leaves_the_trials_alone(plan, tmp_path):
    source = (tmp_path / "deep.py").read_text()
    (tmp_path / "deep.py").write_text(source.replace("options.get", "options.pop"))
    assert [entry.trial.model.options["layers"] for entry in entries(plan())] == [1, 2]


def test_a_search_proposes_options(plan):
    search = f"[search]\nbudget = 9\nbatch = 3\n[search.space]\n{LAYERS}.linear = [3, 9]\n"
    proposals = [entry for entry in entries(plan(more=search)) if entry.batch]
    assert len({entry.id for entry in proposals}) == 3
    for entry in proposals:
        assert entry.trial.model.options == {"layers": entry.axes[LAYERS]}
        assert entry.axes[LAYERS] in range(3, 10)
    assert "can only be 3 or 4" in " ".join(plan(more=search.replace("3, 9", "3, 4")).warnings)


@pytest.mark.parametrize(
    "override, message",
    [
        (f"grid.{LAYERS}=[1,auto]", "must be all numbers"),
        (f"grid.{LAYERS}=[1,true]", "must be all numbers"),
        ("model.options.wide=False", 'would be the text "False"'),
        ("model.options.rate=.5", "a number like 0.5"),
        ("model.options.rate=nan", "a finite number"),
        ("model.options.sizes=[1,2]", r"Several values go in a \[\[grid"),
        ("model.options.a.b=1", "cannot be an option"),
        ("model.options=1", "Give each option a key"),
        ("model.layers=2", "model.options.NAME"),
    ],
)
def test_an_option_that_cannot_be_is_refused(plan, override, message):
    with pytest.raises(InputError, match=message):
        plan(override)
