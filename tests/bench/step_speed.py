#!/usr/bin/env python3
"""Times a step on 16,384 GPUs and a ranking on 1,024, on one core, beside another build if one is given."""
import argparse
import json
import tempfile
from pathlib import Path

from measure import measure

# Both jobs keep to what release 1.0.0 reads.
SHARED = {"parallel": {"sequence_parallel": True, "shard_optimizer": True},
          "compute": {"sustained_tflops": 500, "peak_tflops": 989}}
CASES = [
    ("128 layers of 16,384 at tensor 8 x pipeline 16 x data 128", 20,
     {"layers": 128, "hidden": 16384, "heads": 128, "sequence": 4096, "batch": 2048, "vocabulary": 128000},
     "--set nodes=2048 --set job.parallel.tensor=8 --set job.parallel.pipeline=16"),
    ("ranking a 70B model's layouts on 1,024 GPUs", 60,
     {"layers": 80, "hidden": 8192, "heads": 64, "sequence": 4096, "batch": 2048, "vocabulary": 128000},
     "--set nodes=128 --rank"),
]
MOST_MB = 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvsim")
    parser.add_argument("--beside", metavar="NVSIM", help="the other build; release 1.0.0 takes many minutes")
    args = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job.json"
        for title, most_s, model, options in CASES:
            job.write_text(json.dumps({"model": model, **SHARED}))
            words = ["train", "cluster_h100_ib", str(job), "-j", "1", *options.split()]
            own = measure([args.nvsim, *words])
            ratio = f"; {measure([args.beside, *words]).cpu_s / own.cpu_s:.0f} times as fast" if args.beside else ""
            print(f"{title}: {own.cpu_s:.1f} CPU-s (at most {most_s}), "
                  f"{own.memory_mb:.0f} MB (at most {MOST_MB}){ratio}")
            met &= own.cpu_s <= most_s and own.memory_mb <= MOST_MB
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
