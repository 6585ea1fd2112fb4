"""python -m benchmarks.gpu   Checks a GPU's results against the CPU's, and times them.

It needs neither Ray nor pydantic, and only the part `pretrained` needs transformers and peft.
With `--device cpu` it tries itself out, without CUDA graphs.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import gpu_checks, gpu_timings
from benchmarks.measure import print_table
from benchmarks.record_workload import record_corpus, record_trial
from benchmarks.workload import paper_corpus, paper_trial
from trainable.training.device import avoid_cudnn_attention, describe

PARTS = ("checks", "paper", "records", "pretrained")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--scale", type=float, default=1.0, help="the corpora's size")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 4, 8], help="baselines")
    parser.add_argument("--parts", choices=PARTS, nargs="+", default=PARTS, help="tables to make")
    options = parser.parse_args()
    device = options.device
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU")
    avoid_cudnn_attention()
    graph_choices = [False, True] if device.type == "cuda" else [False]
    prices = paper_corpus(options.scale)
    records = record_corpus(options.scale)
    print(f"{describe(device)}, torch {torch.__version__}")

    if "checks" in options.parts:
        for title, corpus, make_trial in (
            ("The paper's model", prices, paper_trial),
            ("The records model", records, record_trial),
        ):
            print(f"\n{title}, against the CPU\n")
            lines = gpu_checks.lines(corpus, make_trial, device, graph_choices)
            print_table(gpu_checks.COLUMNS, lines)
    with TemporaryDirectory() as name:
        timer = gpu_timings.Timer(device, graph_choices, Path(name))
        if "paper" in options.parts:
            print("\nThe paper's model, timed\n")
            print_table(gpu_timings.PAPER_COLUMNS, timer.paper_lines(prices, options.processes))
        if "records" in options.parts:
            print("\nThe records model, timed\n")
            print_table(gpu_timings.RECORD_COLUMNS, timer.record_lines(records))
        if "pretrained" in options.parts:
            from benchmarks import gpu_pretrained

            print("\nA pretrained model's trainer, against the CPU and timed\n")
            folder = gpu_pretrained.write_model(Path(name, "t5"), records)
            lines = gpu_pretrained.lines(records, folder, device, max(1, round(50 * options.scale)))
            print_table(gpu_pretrained.COLUMNS, lines)


if __name__ == "__main__":
    main()
