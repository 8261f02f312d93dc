#!/usr/bin/env python3
"""Compares skipping with --skip off in one run: overlapping collectives, a flapping link and frequent errors.

It passes if every time of the cases is within 1%, and eight times the bytes take at most 1.5 times the events.
"""
import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import measure

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
from skip_cases import MACHINES, draw_job  # noqa: E402

FLAPS = "--fault link_flap --set recovery.flap_limit=1000"
# Each with its sizes in GiB. The last two give the growth, and the last is not run without skipping.
CASES = [
    ("two groups", "dgx_h100 --env NCCL_TESTS_SPLIT=MOD2", [1, 8, 64, 512]),
    ("a flapping link", f"dgx_a100 {FLAPS}", [1, 8, 64, 512]),
    ("a flapping link, NVLS", f"dgx_h100 {FLAPS}", [1, 8, 64, 128, 1024]),
    ("a BER of 1e-7", "dgx_a100 --set nvlink.ber=1e-7", [1, 8, 64, 512]),
]
TOLERANCE = 0.01
MOST_GROWTH = 1.5


def simulate(nvsim: str, words: list[str], skip: str) -> tuple[Any, float]:
    """The result, and its CPU seconds."""
    sample = measure([nvsim, *words, "--skip", skip, "--fidelity", "train", "-j", "1", "--format", "json"])
    return json.loads(sample.output), sample.cpu_s


def run_case(nvsim: str, title: str, options: str, sizes_gib: list[int]) -> bool:
    met = True
    events = []
    for size_gib in sizes_gib:
        words = ["run", *options.split(), "--collective", "all_reduce", "--sizes", f"{size_gib}G"]
        result, cpu_s = simulate(nvsim, words, "auto")
        row = result["results"][0]
        events.append(row["counters"]["scheduler_events"])
        line = f"{title:22} {size_gib:4} GiB: {events[-1]:10,} events"
        if size_gib != sizes_gib[-1]:
            result, whole_cpu_s = simulate(nvsim, words, "off")
            whole = result["results"][0]
            error = row["time_us"] / whole["time_us"] - 1
            line += (f"; without skipping {whole['counters']['scheduler_events'] / events[-1]:5.1f} x the events, "
                     f"{whole_cpu_s / cpu_s:4.1f} x the CPU time; time {error:+.2%}")
            met &= abs(error) <= TOLERANCE
        print(line, flush=True)
    return met and events[-1] <= MOST_GROWTH * events[-2]


def compare_jobs(nvsim: str, count: int) -> None:
    errors: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.json"
        for seed in range(count):
            machine, job = draw_job(seed, MACHINES, 8)
            path.write_text(json.dumps(job))
            words = ["train", *machine, str(path), "--exhaustive"]
            (skipped, cpu_s), (whole, whole_cpu_s) = (simulate(nvsim, words, skip) for skip in ("auto", "off"))
            errors.append(max((own["time_ms"] / other["time_ms"] - 1
                               for own, other in zip(skipped["operations"], whole["operations"])), key=abs))
            print(f"job {seed:3} on {machine[0]:16} {whole_cpu_s / cpu_s:4.1f} x as fast; "
                  f"its worst collective {errors[-1]:+.2%}", flush=True)
    print(f"{sum(abs(error) <= TOLERANCE for error in errors)} of {count} jobs within {TOLERANCE:.0%}; "
          f"the worst {max(errors, key=abs):+.2%}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvsim", nargs="?", default=str(ROOT / "build" / "nvsim"))
    parser.add_argument("--jobs", type=int, default=0, metavar="N",
                        help="in place of the cases, report on N seeded jobs of overlapping collectives")
    args = parser.parse_args()
    if args.jobs > 0:
        compare_jobs(args.nvsim, args.jobs)
        return 0
    met = [run_case(args.nvsim, *case) for case in CASES]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
