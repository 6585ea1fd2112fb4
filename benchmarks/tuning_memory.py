"""python -m benchmarks.tuning_memory DIR   The plan's estimate of a worker's memory, and its peak.

DIR is WebNLG. Each model trains an epoch of BASE on one core, scores validation and stores both.
"""

import argparse
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import print_table
from orchestrator import plan_study
from orchestrator.execution.machines.child import in_child
from orchestrator.render.quantities import size

MODELS = {"google-t5/t5-small": 0, "HuggingFaceTB/SmolLM2-135M-Instruct": 8}
"""Each with LoRA's rank."""
STUDY = """
model = {{ pretrained = "{model}", lora.rank = {rank} }}
train = {{ epochs = 1, epoch_size = {sentences}, batch_size = 16 }}
eval = {{ max_tokens = 64, accuracy_sentences = 16 }}
[[grid]]
loss = ["base"]
"""


def peak_bytes(stored: dict[str, Any], results: str, lexicon: dict[str, Any]) -> int:
    """The most that this process has had in memory, once it has done as a worker does."""
    import ray.tune  # noqa: F401  # A worker has it loaded.
    import torch

    from trainable.jobs import Context, TrainRequest
    from trainable.loop import train_cohort
    from trainable.settings import Trial
    from trainable.training.device import keep_freed_memory, one_fast_thread

    trial = Trial.from_dict(stored)
    request = TrainRequest(Context(results, trial.corpus, lexicon), [trial], 1)
    keep_freed_memory()
    with one_fast_thread():
        list(train_cohort(request, torch.device("cpu")))
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def row_of(model: str, data: str, sentences: int, folder: Path) -> list[str]:
    study = folder / "memory.toml"
    study.write_text(STUDY.format(model=model, rank=MODELS[model], sentences=sentences))
    plan = plan_study(study, data=data, device="cpu", results=folder / "results")
    trial = plan.cohorts[0].trial
    lexicon = plan.kinds.corpus(trial.corpus).lexicon
    peak = in_child(peak_bytes, trial.as_dict(), plan.store.address, lexicon, seconds=1800)
    error = f"{plan.memory_bytes / peak - 1:+.0%}"
    return [model, str(MODELS[model] or "none"), size(plan.memory_bytes), size(peak), error]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DIR")
    parser.add_argument("--sentences", type=int, default=128, help="in the epoch")
    options = parser.parse_args()
    rows = []
    for model in MODELS:
        with TemporaryDirectory() as folder:
            rows.append(row_of(model, options.data, options.sentences, Path(folder)))
    print_table(["Model", "LoRA's rank", "Planned", "Peak", "Error"], rows)


if __name__ == "__main__":
    # Under its own name, so that a child process can import its functions.
    from benchmarks import tuning_memory

    tuning_memory.main()
