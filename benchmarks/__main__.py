"""python -m benchmarks [PART]...   benchmarks/README.md says what each part measures."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path

import torch

from benchmarks import agreement, buckets, compute, host, reading, scale, studies

PARTS = {
    "epoch": compute.epoch,
    "scoring": compute.scoring,
    "host": host.host,
    "study": studies.quick_study,
    "overhead": studies.overhead,
    "scale": scale.scale,
    "reading": reading.reading,
    "bucket": buckets.quick_study,
    "bucket-reading": buckets.reading,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure d2tctl against a plain baseline.")
    parts_help = f"{', '.join(PARTS)}, which are the default, or agreement"
    parser.add_argument("parts", nargs="*", metavar="PART", help=parts_help)
    options = parser.add_argument_group("agreement")
    data = os.environ.get("D2TCTL_TEST_DATA", "data")
    options.add_argument("--data", type=Path, default=data, help="it holds webnlg-2020")
    options.add_argument("--metrics", default="", metavar="M,...", help="default all")
    options.add_argument("--nli-model", default=agreement.SMALL_NLI)
    given = parser.parse_args()
    agree = partial(agreement.agreement, given.data, given.metrics, given.nli_model)
    known = PARTS | {"agreement": agree}
    parts = given.parts or list(PARTS)
    if unknown := set(parts) - known.keys():
        parser.error(f"unknown part {unknown.pop()}")
    print(f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.__version__}")
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        known[part]()


if __name__ == "__main__":
    main()
