"""python -m benchmarks [PART]...   benchmarks/README.md says what each part measures."""

import argparse
import platform

import torch

from benchmarks import buckets, compute, host, reading, scale, studies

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
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"unknown part {unknown.pop()}")
    print(f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.__version__}")
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        PARTS[part]()


if __name__ == "__main__":
    main()
