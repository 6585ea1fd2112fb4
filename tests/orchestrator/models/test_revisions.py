"""NAME@REVISION, against a cache of the Hub that the tests lay out. Nothing is downloaded."""

import shutil

import pytest
from huggingface_hub import constants

from orchestrator import InputError, export_model, plan_study
from orchestrator.models.finding import find_model
from tests.pretrained import CHAT_TEMPLATES, tiny_writer
from tests.restaurants import write_corpus
from tests.support import without_ray
from trainable.files import read_json

OLD = "a" * 40
NEW = "1" * 40
STUDY = """
data.source = "data"
model = { pretrained = "org/tiny@v1.0", lora.rank = 2 }
eval = { max_tokens = 2, accuracy_sentences = 1 }
select.targets = ["bleu"]
train = { epochs = 1, epoch_size = 4, precision = "fp32" }
[[grid]]
loss = ["base"]
seed = [0]
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub/models--org--tiny"
    old = tiny_writer(repository / "snapshots" / OLD, "llama")
    new = shutil.copytree(old, old.with_name(NEW))
    (new / "chat_template.jinja").write_text(CHAT_TEMPLATES["instructions"])
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(NEW)
    (repository / "refs/v1.0").write_text(OLD)


def test_a_name_may_have_a_revision_a_layer_or_both():
    expected = {
        "": (NEW, None),
        "@2": (NEW, 2),
        "@v1.0": (OLD, None),
        "@v1.0@2": (OLD, 2),
        f"@{OLD}": (OLD, None),
        f"@{NEW}": (NEW, None),
    }
    found = {ending: find_model(f"org/tiny{ending}") for ending in expected}
    assert {ending: (each.commit, each.layer) for ending, each in found.items()} == expected
    assert found[""].fingerprint != found["@v1.0"].fingerprint


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("org/tiny@", "give a branch"),
        ("org/tiny@../main", "give a branch"),
        ("org/tiny@v2", "could not be downloaded"),
        ("hub@main", "is a folder, which has no revisions"),
    ],
)
def test_a_revision_that_is_not_there_is_never_replaced_by_another(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        find_model(name, [tmp_path])


@pytest.mark.long
def test_the_manifest_and_an_adapter_record_the_commit(tmp_path, unprobed):
    write_corpus(tmp_path / "data")
    (tmp_path / "mine.toml").write_text(STUDY)
    plan = plan_study(tmp_path / "mine.toml", results=tmp_path / "results")
    manifest = plan.status.manifest
    assert list(manifest.model_commits.values()) == [OLD]
    assert {"transformers", "peft"} <= manifest.environment.keys()

    without_ray(plan)
    export_model(out=tmp_path / "out", loss="base", results=tmp_path / "results")
    adapter = read_json(tmp_path / "out/adapter/adapter_config.json")
    assert (adapter["base_model_name_or_path"], adapter["revision"]) == ("org/tiny", OLD)
