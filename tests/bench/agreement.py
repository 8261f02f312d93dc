#!/usr/bin/env python3
"""Lists the rows on shipped machines where --fidelity train is more than 1% from packet."""
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

TWO_NODES = ["--set", "nodes=2"]
MACHINES: dict[str, list[str]] = {
    "dgx1_p100": [], "dgx1_v100": [], "dgx2": [], "dgx_a100": [], "dgx_h100": [], "dgx_b200": [], "gh200_quad": [],
    "pcie_8gpu": [], "gb200_nvl72": ["-g", "16"], "dgx_gh200": TWO_NODES, "superpod_h100_nvlink": TWO_NODES,
    "superpod_a100": TWO_NODES, "cluster_h100_ib": TWO_NODES, "cluster_h100_roce": TWO_NODES,
}
ROWS = ["--collective", "all_reduce,alltoall,all_gather,broadcast,sendrecv", "--sizes", "16M,128M"]


def simulate(nvsim: Path, machine: str, fidelity: str) -> Any:
    command = [str(nvsim), "run", machine, *MACHINES[machine], *ROWS, "--fidelity", fidelity, "--format", "json"]
    return json.loads(subprocess.check_output(command))["results"]


def main(nvsim: Path) -> None:
    errors = []
    for machine in MACHINES:
        for packet, train in zip(simulate(nvsim, machine, "packet"), simulate(nvsim, machine, "train")):
            errors.append(train["time_us"] / packet["time_us"] - 1)
            if abs(errors[-1]) > 0.01:
                print(f"{machine} {packet['collective']} {packet['size_bytes'] >> 20} MiB: {errors[-1]:+.1%}")
    print(f"{sum(abs(error) <= 0.01 for error in errors)} of {len(errors)} rows are within 1%")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "build" / "nvsim")
