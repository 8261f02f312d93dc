#!/usr/bin/env python3
"""Compares --fidelity auto with packet on seeded odd machines, at sizes where auto starts with trains.

It passes if 95% of the cases are within 3%, and none is more than 5% off without a warning.
"""
import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
from odd_cases import Comparison, compare_grains  # noqa: E402


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvsim", nargs="?", default=str(ROOT / "build" / "nvsim"))
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="of the sizes; from about 10, auto has no packets")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    options = parser.parse_args()

    def compare(seed: int) -> Comparison:
        with tempfile.TemporaryDirectory() as folder:
            found = compare_grains(seed, options.nvsim, Path(folder), options.scale)
        if abs(found.error) > 0.03 or found.warned:
            print(f"seed {seed}: {found.error:+.1%}{', with a warning' * found.warned}", flush=True)
        return found

    with ThreadPoolExecutor(options.jobs) as pool:
        cases = list(pool.map(compare, range(options.first_seed, options.first_seed + options.cases)))
    close = sum(abs(case.error) <= 0.03 for case in cases)
    silent = sum(abs(case.error) > 0.05 and not case.warned for case in cases)
    worst = max((case.error for case in cases), key=abs)
    print(f"{close} of {len(cases)} are within 3%, and the worst is {worst:+.1%}; "
          f"{silent} are over 5% off without a warning; {sum(case.warned for case in cases)} have one; "
          f"{sum(case.fidelity == 'packet' for case in cases)} ended as packets")
    return int(close < 0.95 * len(cases) or silent > 0)


if __name__ == "__main__":
    sys.exit(main())
