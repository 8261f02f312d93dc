#!/usr/bin/env python3
"""Times load curves against their targets, and the switch models against the default. Needs a Release build."""
import argparse
import json
import sys
from pathlib import Path

from measure import measure

ROOT = Path(__file__).resolve().parents[2]
CURVES: dict[str, list[str]] = {
    "10 given rates": ["--rates", "0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1"], "the search and 10 rates": []}
TARGETS_S = {"dgx_h100": 5, "gb200_nvl72": 60}
TARGET_MB = 500


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvsim", default=str(ROOT / "build" / "nvsim"))
    load: list[str] = [parser.parse_args().nvsim, "load", "--format", "json", "-j", "1"]
    missed = False
    print("| Curve, on one core | CPU time | Memory | Target |\n|---|---|---|---|")
    for machine, target_s in TARGETS_S.items():
        for name, options in CURVES.items():
            sample = measure([*load, machine, *options])
            met = sample.cpu_s < target_s and sample.memory_mb < TARGET_MB
            missed |= not met or len(json.loads(sample.output)["results"]) != 10
            print(f"| `{machine}`, {name} | {sample.cpu_s:.1f} s | {sample.memory_mb:.0f} MB "
                  f"| {target_s} s, {TARGET_MB} MB{'' if met else ': MISSED'} |")

    point = [*load, "dgx_h100", "--rates", "0.5", "--duration", "200us", "--set"]
    default_s = measure([*point, "nvswitch.queueing=output"]).cpu_s
    print("\n| Model | CPU time against the default |\n|---|---|")
    for setting in ("nvswitch.queueing=input_fifo", "nvswitch.queueing=voq", "nvlink.priority=strict"):
        print(f"| `{setting}` | {measure([*point, setting]).cpu_s / default_s:.1f} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
