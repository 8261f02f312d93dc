#!/usr/bin/env python3
"""Score nvsim's tuner against what NCCL's own chooses on descriptions of the same machines.

CHOICES is a JSON list. An entry has `topology`, `nodes` (NVLink domains), `gpus_per_node`, `channels`, and in
`from_size`, for each collective, the [size, algorithm, protocol] at which each choice begins.
"""
from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

SIZES = [2**power for power in range(10, 34)]
TARGET_PERCENT = 98
CLUSTER_NODE_GPUS = 8


def plans(program: str, machine: dict[str, Any], collective: str) -> list[list[str]]:
    """For each size: the algorithm, the protocol and the communicator's channels."""
    nodes = machine["nodes"]
    gpus = [node * CLUSTER_NODE_GPUS + gpu for node in range(nodes) for gpu in range(machine["gpus_per_node"])]
    command = [program, machine["topology"], collective, ",".join(map(str, gpus)), ",".join(map(str, SIZES)),
               *([f"nodes={nodes}"] if nodes > 1 else [])]
    return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="bench_plans, which `cmake --build build --target bench_plans` makes")
    parser.add_argument("choices", type=Path, metavar="CHOICES")
    args = parser.parse_args()

    machines = json.loads(args.choices.read_text())
    agreed = total = counts_agreed = 0
    for machine in machines:
        name = f"{machine['topology']} {machine['nodes']} x {machine['gpus_per_node']}"
        for collective, choices in machine["from_size"].items():
            for size, (algo, proto, channels) in zip(SIZES, plans(args.program, machine, collective), strict=True):
                expected = [choice[1:] for choice in choices if choice[0] <= size][-1]
                total += 1
                agreed += expected == [algo, proto]
                if expected != [algo, proto]:
                    print(f"{name}, {collective} of {size}: {algo} {proto}, not {' '.join(expected)}")
        counts_agreed += int(channels) == machine["channels"]
        if int(channels) != machine["channels"]:
            print(f"{name}: {channels} channels, not {machine['channels']}")
    print(f"{agreed} of {total} choices agree ({100 * agreed / total:.1f}%, target {TARGET_PERCENT}), "
          f"and {counts_agreed} of {len(machines)} channel counts")
    return int(100 * agreed < TARGET_PERCENT * total or counts_agreed < len(machines))


if __name__ == "__main__":
    sys.exit(main())
