"""The baseline's grid of fine-tunings: a Seq2SeqTrainer script for each Tune trial.

`benchmarks.sharing` starts this with the product's own loopback settings.
"""

import json
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune


def fine_tune(config: dict[str, Any]) -> None:
    """Train with the usual loss whatever the trial, since the others could only slow it."""
    import sacrebleu
    import torch
    import transformers

    job = json.loads(Path(config["request"]).read_text())
    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(job["model"])
    rows = {}
    for split, pairs in job["texts"].items():
        rows[split] = [tokenizer(prompt, text_target=text) for prompt, text in pairs]

    def bleu(found: Any) -> dict[str, float]:
        outputs = tokenizer.batch_decode(found.predictions.clip(min=0), skip_special_tokens=True)
        references = tokenizer.batch_decode(found.label_ids.clip(min=0), skip_special_tokens=True)
        return {"bleu": sacrebleu.corpus_bleu(outputs, [references], force=True).score}

    with TemporaryDirectory() as scratch:
        arguments = transformers.Seq2SeqTrainingArguments(
            scratch,
            **job["arguments"],
            lr_scheduler_type="constant",
            max_grad_norm=0,
            use_cpu=True,
            predict_with_generate=True,
            eval_strategy="epoch",
            logging_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=1,
            report_to=[],
            disable_tqdm=True,
        )
        collate = transformers.DataCollatorForSeq2Seq(tokenizer, model)
        splits: Any = rows
        trainer = transformers.Seq2SeqTrainer(
            model, arguments, collate, splits["train"], splits["valid"], compute_metrics=bleu
        )
        trainer.train()
        trainer.predict(splits["test"])  # Once, as d2tctl does for a selected checkpoint.
    losses = [line["loss"] for line in trainer.state.log_history if "loss" in line]
    tune.report({"train_loss": losses[-1]})


def main(request: Path, answer: Path) -> None:
    job = json.loads(request.read_text())
    ray.init(address="local", num_cpus=job["workers"], num_gpus=0, include_dashboard=False)
    results = tune.Tuner(
        fine_tune,
        param_space={"request": str(request)},
        tune_config=tune.TuneConfig(num_samples=job["trials"], reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(answer.parent / "tune"), verbose=0),
    ).fit()
    if results.errors:
        raise results.errors[0]
    reports: list[Any] = [results[index].metrics for index in range(len(results))]
    answer.write_text(json.dumps(fmean(report["train_loss"] for report in reports)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
