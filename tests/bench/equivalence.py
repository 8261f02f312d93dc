#!/usr/bin/env python3
"""Runs the same commands with two builds and shows where their outputs, files or exit statuses differ.

It checks a change that is meant to alter no result. `actor_wakeups` counts work, not a result, and is left out.
"""
from __future__ import annotations

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DETAILS = "--explain --links --events --counters --format json"
FAULTS = ["ber,rate=1e-4,on=gpu0", "ber,rate=1e-7,to=1e-3,over=40us,on=gpu0/link1", "burst,on=gpu0/link2,gap=1e6",
          "lane_down,at=30us", "link_down", "link_down,at=30us", "link_down,at=20us,for=200us",
          "link_flap,rate=5000", "switch_down,on=nvswitch1", "switch_down,at=30us", "gpu_down,on=gpu3,at=30us"]
COLLECTIVES = "all_reduce all_gather reduce_scatter broadcast reduce alltoall sendrecv p2p".split()
MACHINES = ("dgx1_p100 dgx1_v100 dgx2 dgx_a100 dgx_b200 gh200_quad pcie_8gpu").split()
CLUSTERS = "cluster_h100_ib cluster_h100_roce superpod_a100 gb200_nvl72 vera_rubin_nvl72".split()
SMALL_RUN = "nvsim run dgx_a100 --collective all_reduce --sizes 1K,1M"

# Each is a shell line, run in an empty folder that links to examples/ and topologies/.
CASES = [
    *(f"nvsim run dgx_h100 --collective {name} --sizes 8,1M,256M {DETAILS}" for name in COLLECTIVES),
    *(f"nvsim run {name} --sizes 64K,128M --format json" for name in MACHINES),
    *(f"nvsim run {name} --set nodes=2 --sizes 64K,128M --explain" for name in CLUSTERS),
    *(f"nvsim run dgx_h100 --collective all_reduce --sizes 256K --algo {algo} --proto {proto} --format csv"
      for algo, proto in [("ring", "ll"), ("tree", "ll128"), ("nvls", "simple"), ("direct", "simple")]),
    *(f"nvsim run {machine} --sizes 2M --fidelity {grain} {DETAILS}" for grain in ("packet", "train", "flow")
      for machine in ("dgx1_v100", "cluster_h100_roce --set nodes=2")),
    *(f"nvsim run dgx_h100 --collective p2p --sizes 16M --fidelity {grain} --fault {fault} {DETAILS}"
      for grain in ("packet", "train", "flow") for fault in FAULTS),
    f"nvsim run dgx_h100 --sizes 64M --fault gpu_down,at=50us --set recovery.loss_policy=rebuild {DETAILS}",
    f"nvsim run dgx_h100 --sizes 64M --faults examples/faults/link_lost.json {DETAILS}",
    "nvsim run dgx_a100 --collective alltoall --sizes 1M --skew 0.8 --seed 7 -n 3 --format json",
    "nvsim run cluster_h100_ib --set nodes=4 --set infiniband.routing=ecmp --sizes 256K --format json",
    "nvsim run dgx_a100 --collective all_reduce --sizes 1M --fault link_flap --html r.html --trace t.json --plot",
    "nvsim run dgx_h100 --sizes 1Q", "nvsim run dgx_h100 --algo rnig", "nvsim run dgx_h100 --set nvlink.bre=1",
    "nvsim run dgx_a100 --sizes 1M --algo nvls",
    "nvsim info", "nvsim info dgx1_v100", "nvsim info superpod_h100_nvlink --format json",
    "nvsim info dgx_h100 --parameters",
    *(f"nvsim export dgx2 --to {form}" for form in ("simgrid", "dot", "json")),
    "nvsim import examples/import/topo.txt --gpu h100", "nvsim import examples/import/topo.xml",
    f"{SMALL_RUN} --output a.json && nvsim check a.json --junit j.xml && nvsim check a.json --set nvlink.lane_gbps=5",
    f"{SMALL_RUN} --output a.json && nvsim report a.json --html a.html --svg a.svg --plot",
    "nvsim sweep dgx_a100 --collective p2p --sizes 1M --vary nvlink.ber=0,1e-6 --output s --html s.html",
    "nvsim sweep examples/studies/nvlink_or_pcie.json --sizes 1M --output s",
    f"{SMALL_RUN},64M --fault switch_down > a.log && nvsim compare dgx_a100 a.log --html a.html",
    f"{SMALL_RUN} --set nccl.launch=15us > a.log && nvsim calibrate dgx_a100 a.log --output fitted.json",
    "nvsim train cluster_h100_ib examples/jobs/gpt_13b.json --format json",
    "nvsim train dgx_h100 examples/jobs/operations.json --html a.html",
    "nvsim train dgx_h100 examples/jobs/operations.json --fault switch_down,at=1ms --format csv",
    "nvsim availability dgx_h100 --days 300 --format json",
    "nvsim availability gb200_nvl72 --set nodes=4 --days 2000 --spares 1 --html a.html",
    "nvsim availability dgx_h100 --job-mtbf 3h --checkpoint-cost 60s --restart-cost 10min",
]


def transcript(nvsim: Path, case: str) -> list[str]:
    """All that the line printed and wrote, without the count of actor wake-ups."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as programs:
        Path(programs, "nvsim").symlink_to(nvsim.resolve(strict=True))  # the binary may have another name
        for name in ("examples", "topologies"):
            Path(scratch, name).symlink_to(ROOT / name)
        done = subprocess.run(case, shell=True, cwd=scratch, capture_output=True, text=True,
                              env={"PATH": programs})
        text = f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        for path in sorted(Path(scratch).rglob("*")):
            if path.is_file():
                text += f"== {path.relative_to(scratch)}\n{path.read_text()}"
    lines, column = [], None
    for line in text.splitlines():
        cells = line.split(",")
        if "actor_wakeups" in cells:
            column = cells.index("actor_wakeups"), len(cells)
        if column and len(cells) == column[1]:
            del cells[column[0]]
        lines.append(re.sub(r'("actor_wakeups":\s*)\d+', r"\1", ",".join(cells)))
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="an nvsim binary")
    parser.add_argument("after", type=Path, help="another")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the commands that match")
    args = parser.parse_args()
    cases = [case for case in CASES if re.search(args.only, case)]
    differing = 0
    for case in cases:
        before, after = (transcript(nvsim.resolve(), case) for nvsim in (args.before, args.after))
        if before != after:
            differing += 1
            changes = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:14]
            print(case, *(f"    {line[:160]}" for line in changes), sep="\n", flush=True)
    print(f"{len(cases) - differing} of {len(cases)} commands agree")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
