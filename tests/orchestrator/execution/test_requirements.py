import re
import subprocess
import sys
from dataclasses import replace

import pytest

from orchestrator import InputError, plan_study
from orchestrator.execution.machines.inspection import Requirements, fit_nodes
from orchestrator.execution.machines.libraries import installed, lacking
from orchestrator.execution.ray.shipping import copy_code
from orchestrator.execution.requirements import requirements_of
from tests.orchestrator.examples import write_examples


def names(requirements):
    return {re.match(r"[\w-]+", each)[0] for each in requirements}


@pytest.fixture(scope="module")
def manifest(corpus_folder, tmp_path_factory, unprobed):
    folder = write_examples(tmp_path_factory.mktemp("study"), corpus_folder)
    with (folder / "losses.py").open("a") as code:
        code.write("import json, yaml\ntry:\n    import nltk\nexcept ImportError:\n    pass\n")
    overrides = ["grid.loss=[losses:Logistic]"]
    plan = plan_study(folder / "small.toml", overrides=overrides, results=folder / "results")
    return plan.status.manifest


def test_a_node_needs_what_the_users_code_always_imports_and_nothing_that_only_reports(manifest):
    needed = requirements_of(manifest, "/results", ["wandb"])
    assert {"torch", "PyYAML"} <= names(needed.worker)
    assert names(needed.worker).isdisjoint({"nltk", "matplotlib", "wandb", "peft", "obstore"})
    assert {"PyYAML", "matplotlib", "wandb"} <= names(needed.launcher)
    assert lacking(installed(), needed.launcher) is None


def test_a_pretrained_model_and_a_bucket_need_their_extras(manifest):
    needed = requirements_of(replace(manifest, models={"f": "t5"}), "s3://bucket/prefix", [])
    assert {"transformers", "peft", "obstore"} <= names(needed.worker)


def test_one_message_has_every_nodes_faults_and_says_each_once():
    needed = Requirements(worker=["peft", "torch>=2"], launcher=["typer"])
    bare = {"libraries": {"torch": "1.0"}, "fault": "its check failed"}
    answers = [{"name": f"node {name}", **bare} for name in "abc"]
    answers.append({"name": "the head", "libraries": {}, "is_launcher": True})
    with pytest.raises(InputError) as refusal:
        fit_nodes(answers, needed)
    assert str(refusal.value) == (
        "Cannot train on node a, nor on 2 other nodes like it: it lacks peft, torch (it has 1.0). "
        "Run there: pip install peft 'torch>=2' | "
        "Cannot train on the head: it lacks typer. Run there: pip install typer"
    )


def test_the_shipped_copy_knows_its_version_and_its_needs_with_no_library_but_packaging(tmp_path):
    copy = copy_code(tmp_path)
    (copy / "packaging").symlink_to(sys.modules["packaging"].__path__[0])
    code = "import orchestrator.job as job; print(job.metadata('d2tctl')['Version'])"
    bare = [sys.executable, "-S", "-E", "-c", code]
    assert subprocess.check_output(bare, cwd=copy, text=True).strip() == installed()["d2tctl"]
