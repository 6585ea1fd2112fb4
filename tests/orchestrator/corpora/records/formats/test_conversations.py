"""Corpora of `messages`, and of `prompt` and `completion`."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orchestrator import InputError, export_model, generate_comments, plan_study, show_corpus
from orchestrator.corpora.leakage import giveaway_shares
from orchestrator.corpora.records.reading import read_records
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from tests.orchestrator.running import command
from tests.pretrained import tiny_chatter
from tests.support import without_ray, write_lines
from trainable.model_folder import tokenizer_of

PROMPT = '{"name": "Aromi",\n "food": "Greek"}'
ANSWER = "Aromi:\n- Greek  food"
STUDY = """
data.source = "."
model.pretrained = "model"
eval.max_tokens = 4
train = { epochs = 1, precision = "fp32" }
[[grid]]
loss = ["base"]
seed = [0]
"""


def said(role, content):
    return {"role": role, "content": content}


SYSTEM = said("system", "Be brief.")
ASKED = said("user", PROMPT)
ANSWERED = said("assistant", ANSWER)


def write(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(rows[0])
            for row in rows:
                writer.writerow(c if isinstance(c, str) else json.dumps(c) for c in row.values())
    else:
        write_lines(path, rows)


def corpus_of(folder, rows, test=None, suffix=".jsonl"):
    for split, own in (("train", rows), ("valid", rows), ("test", test or rows)):
        write(folder / f"{split}{suffix}", own)
    return read_records(folder)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"messages": [SYSTEM, ASKED, ANSWERED]},
        {"messages": [SYSTEM, ASKED, ANSWERED], "prompt": PROMPT, "text": "<|user|> and so on"},
        {"prompt": [SYSTEM, ASKED], "completion": [ANSWERED]},
        {"system": "Be brief.", "Prompt": PROMPT, "Completion": f" {ANSWER}\n"},
    ],
)
def test_every_form_gives_the_same_messages_untouched(tmp_path, row, suffix):
    (found,) = corpus_of(tmp_path, [row], suffix=suffix).splits["train"]
    assert found.record == (("system", "Be brief."), ("user", PROMPT))
    assert found.references == [ANSWER]


def test_only_the_very_same_prompt_is_the_same_input(tmp_path):
    prompts = ["Say it", "say it", "Say it"]
    rows = [{"prompt": prompt, "completion": f"No. {at}"} for at, prompt in enumerate(prompts)]
    found = corpus_of(tmp_path, rows).splits["test"]
    assert [each.references for each in found] == [["No. 0", "No. 2"], ["No. 1"]]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_test_split_may_have_prompts_alone(tmp_path, suffix):
    rows = [{"prompt": "Say a, b", "completion": "A and b."}]
    (found,) = corpus_of(tmp_path, rows, [{"prompt": "Say c, d"}], suffix).splits["test"]
    assert (found.record, found.references) == ((("user", "Say c, d"),), [])


def test_a_prompt_beside_a_text_is_still_a_field(tmp_path):
    assert corpus_of(tmp_path, [{"prompt": "a", "text": "b"}]).records("test") == [
        (("prompt", "a"),)
    ]


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([ASKED], "it has no answer"),
        ([SYSTEM, ANSWERED], "it has no prompt"),
        ([ASKED, ASKED, ANSWERED], "must take turns"),
        ([ASKED, SYSTEM, ASKED, ANSWERED], "must take turns"),
        ([said("user", " "), ANSWERED], "a message is empty"),
        ([said("tool", "3"), ANSWERED], 'message 1: unknown role "tool"'),
        ([ASKED, {"role": "assistant"}], 'message 2: it needs a "role" and a "content"'),
        ([said("user", [{"type": "image"}]), ANSWERED], "only text is read"),
        ("Hello", "expected a list like"),
    ],
)
def test_a_faulty_conversation_is_refused_with_its_line(tmp_path, messages, problem):
    with pytest.raises(InputError, match=f"train.jsonl, line 2.*{problem}"):
        corpus_of(tmp_path, [{"messages": [ASKED, ANSWERED]}, {"messages": messages}])


@pytest.mark.parametrize(
    ("prompt", "is_leak"),
    [("name: Zed\nfood: Thai, serves: it", False), ("Say: Zed serves Thai food, it does.", True)],
)
def test_only_a_prompt_that_quotes_its_answer_is_leakage(tmp_path, prompt, is_leak):
    corpus_of(tmp_path, [{"prompt": prompt, "completion": "Zed serves Thai food, it does."}])
    shares = giveaway_shares(read_corpus(DataSettings(str(tmp_path))), "test")
    assert bool(shares) == is_leak


def test_records_and_conversations_are_not_mixed(tmp_path):
    with pytest.raises(InputError, match=r"has records, but train\.jsonl has conversations"):
        corpus_of(tmp_path, [{"messages": [ASKED, ANSWERED]}], [{"name": "a", "text": "b"}])


def test_a_model_reads_a_conversation_as_its_template_writes_it(tmp_path):
    earlier = [SYSTEM, said("user", "Hello"), said("assistant", "Hello!"), ASKED]
    corpus_of(tmp_path, [{"messages": [*earlier, ANSWERED]}])
    model = tiny_chatter(tmp_path / "model")
    (shown,) = show_corpus(tmp_path, model=str(model))["inputs"]
    ids = shown["model"]["reads"]["ids"] + shown["model"]["targets"][0]["ids"]
    whole = tokenizer_of(model).apply_chat_template([*earlier, ANSWERED])["input_ids"]
    assert ids == whole[:-1]  # A line break follows the end of the turn.

    printed = command("data", "show", ".", "--model", "model", cwd=tmp_path).stdout
    assert "    |Be brief.<|im_end|>\n" in printed and "The loss is on" in printed
    plain = show_corpus(tmp_path, model=str(model), overrides=["model.chat=off"])
    assert "<|im_end|>" not in plain["inputs"][0]["model"]["reads"]["text"]


@pytest.mark.long
def test_conversations_are_trained_scored_and_exported(tmp_path, unprobed):
    rows = [{"prompt": f"name: {name}", "completion": f"{name} is cheap."} for name in "abc"]
    corpus_of(tmp_path, rows)
    tiny_chatter(tmp_path / "model")
    (tmp_path / "mine.toml").write_text(STUDY)
    plan = plan_study(tmp_path / "mine.toml", results=tmp_path / "results")
    tuning = plan.status.manifest.entries[0].trial.pretrained
    assert tuning.chat and tuning.template.prompt == "{input}"
    without_ray(plan)
    exported = export_model(out=tmp_path / "out", loss="base", results=tmp_path / "results")
    assert exported.same_outputs == exported.test_inputs == 3
    new = write_lines(tmp_path / "new.jsonl", [{"prompt": "d"}, {"messages": [SYSTEM, ASKED]}])
    assert len(generate_comments(tmp_path / "out", new)) == 2
