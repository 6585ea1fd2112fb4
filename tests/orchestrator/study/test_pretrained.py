"""A pretrained model in a study, from its name to its export."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from orchestrator import (
    InputError,
    collect_garbage,
    export_model,
    export_run,
    generate_comments,
    load_report,
    plan_resumption,
    plan_study,
    remove_run,
    render_report,
    verify_store,
)
from orchestrator.cli.plan_text import describe_plan
from orchestrator.render.quantities import size
from tests.orchestrator.examples import write_examples
from tests.pretrained import tiny_bert, tiny_writer
from tests.restaurants import write_corpus
from tests.support import d2tctl, without_ray
from trainable.pretrained import probes

pytestmark = pytest.mark.usefixtures("unprobed")

STUDY = """
data.source = "data"
model.pretrained = "t5"
eval = { max_tokens = 45, accuracy_sentences = 4 }
select.targets = ["fact_errors"]
[train]
epochs = 2
shared_epochs = 1
epoch_size = 120
batch_size = 12
learning_rate = 0.02
rule_table = "facts"
precision = "fp32"
[[grid]]
loss = ["base", "token"]
strength = [1]
"""


@pytest.fixture
def folder(tmp_path):
    write_corpus(tmp_path / "data")
    tiny_writer(tmp_path / "t5", "t5")
    (tmp_path / "mine.toml").write_text(STUDY)
    return tmp_path


def plan(folder, *overrides):
    options = {"overrides": overrides, "name": "mine", "results": folder / "results"}
    return plan_study(folder / "mine.toml", **options)


def ids(planned):
    return [trial.entry.id for trial in planned.status.trials]


@pytest.mark.long
def test_a_study_runs_on_ray(folder):
    done = d2tctl("study", "run", "mine.toml", "--set", "grid.loss=[base]", cwd=folder)
    assert done.stderr.startswith("Checking the pretrained model")
    assert "Decoding test, 1 of 1: base" in done.stderr
    assert plan(folder).status.trials[0].state == "done"


def test_a_finished_study_needs_no_model_folder_and_keeps_one_checkpoint_a_trial(folder):
    planned = plan(folder, "decode.beam=2", "decode.rerank=true")
    planned_bytes = planned.disk_bytes
    status = without_ray(planned)
    shutil.rmtree(folder / "t5")
    results = folder / "results"
    store = planned.store
    assert status.complete and not plan_resumption(results=results).cohorts
    token = store.trial(status.trials[1].entry.id)
    assert list(token.checkpoints()) == [2] and list(token.checkpoints("state")) == [2]
    sizes = {p.stat().st_ino: p.stat().st_size for p in results.glob("trials/**/*.safetensors")}
    assert sum(sizes.values()) == pytest.approx(planned_bytes, rel=0.3)
    assert not verify_store(results=results).problems and not collect_garbage(results=results)

    rows = json.loads(render_report(load_report(results=results), "json"))["rows"]
    assert [(row["loss"], row["beam"]) for row in rows] == [("base", 2), ("token", 2)]
    assert "TOKEN" in render_report(load_report(table="all", results=results), "html")
    remove_run("mine", results=results)
    assert "a model that no run uses" in {each.reason for each in collect_garbage(results=results)}


@pytest.mark.parametrize(("family", "rank"), [("t5", 0), ("llama", 4)])
def test_an_export_is_loaded_by_transformers_and_peft_and_writes_what_is_stored(
    folder, family, rank
):
    import peft
    import transformers as hf

    base = tiny_writer(folder / "mine", family)
    without_ray(plan(folder, "model.pretrained=mine", f"model.lora.rank={rank}"))
    out = folder / "out"
    results = folder / "results"
    exported = export_model(out=out, results=results)
    assert exported.same_outputs == exported.test_inputs
    stored = export_run(outputs=True, results=results).to_pylist()[-exported.test_inputs :]
    texts = [each.text for each in generate_comments(out, folder / "data")]
    assert texts == [row["output_text"] for row in stored]
    assert all(str(folder) not in path.read_text() for path in out.rglob("*.json"))
    assert len({path.stat().st_mode for path in out.rglob("*.*")}) == 1

    kind = hf.AutoModelForCausalLM if rank else hf.AutoModelForSeq2SeqLM
    models = [kind.from_pretrained(out, use_kernels=False)]
    tokenizer = hf.AutoTokenizer.from_pretrained(out)
    if rank:
        models.append(
            peft.PeftModel.from_pretrained(
                kind.from_pretrained(base, use_kernels=False), out / "adapter"
            )
        )
    row = json.loads((folder / "data/test.jsonl").read_text().splitlines()[0])
    facts = "; ".join(f"{field}: {value}" for field, value in row.items() if field != "text")
    prompt = tokenizer(f"Describe: {facts}" + ("\n" if rank else "")).input_ids
    for model in models:
        (written,) = model.generate(input_ids=torch.tensor([prompt]), max_new_tokens=45)
        text = tokenizer.decode(written[len(prompt) if rank else 0 :], skip_special_tokens=True)
        assert text.split() == texts[0].split()


def test_an_export_says_that_its_output_layer_is_its_own_as_flan_t5s_is(folder):
    base = tiny_writer(folder / "mine", "t5")
    weights = load_file(base / "model.safetensors")
    weights["lm_head.weight"] = weights["shared.weight"].flip(0)
    save_file(weights, base / "model.safetensors")
    config = json.loads((base / "config.json").read_text()) | {"tie_word_embeddings": False}
    config.pop("scale_decoder_outputs", None)
    (base / "config.json").write_text(json.dumps(config))
    without_ray(plan(folder, "model.pretrained=mine"))
    exported = export_model(out=folder / "out", results=folder / "results")
    assert exported.same_outputs == exported.test_inputs
    assert json.loads((folder / "out/config.json").read_text())["tie_word_embeddings"] is False


def test_planning_says_what_it_does_before_it_imports_torch(folder):
    program = (
        "import sys, orchestrator\n"
        "def notice(message): print('torch' in sys.modules, message); sys.exit()\n"
        "orchestrator.plan_study('mine.toml', notice=notice)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
    assert printed == "False Checking the pretrained model and the corpus.\n"


def test_a_probe_leaves_no_frozen_model_in_the_launcher(folder):
    planned = plan(folder, "model.lora.rank=2")
    trial = planned.cohorts[0].trial
    cost = planned.kinds.of(trial).probe([trial], planned.hardware)
    assert cost.training > 0 and cost.scoring > 0
    assert not probes._frozen_networks


def test_a_model_that_cannot_write_is_refused_with_the_kinds_that_can(folder):
    (tiny_writer(folder / "mine", "t5") / "config.json").write_text('{"model_type": "distilbert"}')
    with pytest.raises(InputError, match=r"mine: a distilbert model cannot write .* such as T5"):
        plan(folder, "model.pretrained=mine")


def test_a_trials_id_follows_the_models_content_and_the_texts_case_but_no_name(folder):
    before = ids(plan(folder))
    shutil.copytree(folder / "t5", folder / "copy")
    assert ids(plan(folder, "model.pretrained=copy", "model.hidden=9")) == before
    tiny_writer(folder / "copy", "t5", dropout=0.1)
    assert set(ids(plan(folder, "model.pretrained=copy"))).isdisjoint(before)
    train = folder / "data/train.jsonl"
    train.write_text(train.read_text().replace("serves", "Serves"))
    assert set(ids(plan(folder))).isdisjoint(before)


def test_a_disk_that_holds_the_results_but_not_the_training_is_warned_of(folder, monkeypatch):
    roomy = plan(folder)
    usage = shutil.disk_usage(folder)._replace(free=roomy.disk_bytes + 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    warned = ["may not hold" in "".join(each.warnings) for each in (roomy, plan(folder))]
    assert warned == [False, True]


def test_the_plan_says_how_much_memory_a_worker_takes(folder):
    planned = plan(folder)
    assert f"a worker takes about {size(planned.memory_bytes)} of memory" in describe_plan(planned)
    assert 0 < plan(folder, "model.lora.rank=1").memory_bytes < planned.memory_bytes


def test_what_the_model_cannot_read_is_counted(folder):
    train = folder / "data/train.jsonl"
    train.write_text(train.read_text() + '{"name": "Rīga", "text": "Rīga is there."}\n')
    warnings = "\n".join(plan(folder, "model.max_input_tokens=9", "eval.max_tokens=5").warnings)
    assert (
        "lacks 1 character, such as ī, in 1 of" in warnings and "and 1 of 301 training" in warnings
    )
    assert "inputs lose what comes after 9 tokens. Raise model.max_input_tokens" in warnings
    assert "48 of 48 validation and test references are longer than the 5 tokens" in warnings


def test_a_users_loss_and_a_rule_table_train_on_prices(folder, corpus_folder):
    write_examples(folder, corpus_folder)
    grids = '[[grid]]\nloss = ["losses:Logistic"]\nstrength = [1]\n'
    (folder / "mine.toml").write_text(STUDY.partition("[[grid]]")[0] + grids)
    overrides = [f"data.source='{corpus_folder}'", "train.rule_table=nikkei", "eval.max_tokens=3"]
    overrides += ["select.targets=[bleu]", "train.epoch_size=12", "model.max_input_tokens=40"]
    (trial,) = without_ray(plan(folder, *overrides)).trials
    assert trial.state == "done" and trial.commits[1]["train_loss"] < trial.commits[0]["train_loss"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.pretrained=bert"], "bert: it has no weights for .*Name a model that writes"),
        (["model.pretrained=data"], "needs config.json"),
        (["model.pretrained=a/b/c"], "no such folder"),
        (["model.lora.rank=2", "model.lora.modules=[query]"], 't5: .*linear layer "query".* q, '),
        (["model.lora.rank=2", "model.lora.modules=[layer_norm]"], "Choices: k, o, q, v, wi, wo."),
        (["model.lora.rank=2", "model.lora.modules=[lm_head]"], 'unknown linear layer "lm_head"'),
        (["model.template.prompt=Say it"], r'model.template.prompt cannot be "Say it".*\{input\}'),
        (["model.template.fact={value.__class__}"], "model.template.fact cannot be"),
        (["model.template.fact={value"], "model.template.fact cannot be"),
    ],
)
def test_a_mistake_gets_its_remedy(folder, overrides, message):
    tiny_bert(folder / "bert")
    with pytest.raises(InputError, match=message):
        plan(folder, *overrides)


def test_a_missing_extra_gets_its_remedy(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"pip install '\.\[pretrained\]'"):
        plan(folder)
