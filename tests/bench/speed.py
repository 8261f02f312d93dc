#!/usr/bin/env python3
"""Measures nvsim's speed and memory against its targets, and against ns-3 in the same run.

Prints a Markdown table of medians. Needs a Release build, and for ns-3 the packages libns3-dev and libgsl-dev.
"""
import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from measure import Sample, measure

ROOT = Path(__file__).resolve().parents[2]
PACKETS = "--collective alltoall --fidelity packet -j 1"


def cluster(nodes: int, collective: str = "all_reduce") -> str:
    return f"run cluster_h100_ib --collective {collective} --sizes 1G --set nodes={nodes}"


def wall_s(samples: list[Sample]) -> float:
    return median(sample.wall_s for sample in samples)


def memory_mb(samples: list[Sample]) -> float:
    return median(sample.memory_mb for sample in samples)


class Bench:
    """Each case returns what it measured, its target, and whether it was met."""

    def __init__(self, nvsim: Path, ns3: str | None, repeats: int) -> None:
        self.binary = nvsim
        self.ns3_command = ns3
        self.repeats = repeats

    def nvsim(self, arguments: str) -> list[str]:
        return [str(self.binary), *shlex.split(arguments), "--format", "json"]

    def ns3(self, arguments: str) -> list[str]:
        if not self.ns3_command:
            program = self.binary.with_name("ns3_alltoall")
            subprocess.run(["c++", "-O2", "-std=c++17", ROOT / "tests" / "bench" / "ns3_alltoall.cc", "-o", program,
                            "-lns3-core", "-lns3-network", "-lns3-point-to-point"], check=True)
            self.ns3_command = shlex.quote(str(program))
        return shlex.split(f"{self.ns3_command} {arguments}")

    def in_turn(self, *commands: list[str]) -> list[list[Sample]]:
        """Alternates the commands, so that a change in the machine's load touches all alike."""
        rounds = [[measure(command) for command in commands] for _ in range(self.repeats)]
        return [list(samples) for samples in zip(*rounds)]

    def against_ns3(self, ours: str, theirs: str, least: float) -> tuple[str, str, bool]:
        """nvsim is charged for its start-up too, and ns-3 is not."""
        own, peer = self.in_turn(self.nvsim(ours), self.ns3(theirs))
        own_rate = median(json.loads(s.output)["results"][0]["counters"]["packet_hops"] / s.cpu_s for s in own)
        reports = [dict(field.split("=") for field in sample.output.split()) for sample in peer]
        peer_rate = median(int(report["packet_hops"]) / float(report["cpu_s"]) for report in reports)
        return (f"{own_rate / peer_rate:.0f} x ns-3: {own_rate / 1e6:.1f} against {peer_rate / 1e6:.2f} million "
                f"packet-hops a second; {memory_mb(own):.0f} against {memory_mb(peer):.0f} MB",
                f"{least} x", own_rate >= least * peer_rate)

    def within(self, arguments: str, most_s: float, most_mb: float | None = None) -> tuple[str, str, bool]:
        (samples,) = self.in_turn(self.nvsim(arguments))
        return (f"{wall_s(samples):.3g} s, {memory_mb(samples):.0f} MB",
                f"{most_s} s" + (f", {most_mb:,} MB" if most_mb else ""),
                wall_s(samples) <= most_s and not (most_mb and memory_mb(samples) > most_mb))

    def growth(self, before: str, after: str, most_time: float, most_memory: float) -> tuple[str, str, bool]:
        first, second = self.in_turn(self.nvsim(before), self.nvsim(after))
        times, memory = wall_s(second) / wall_s(first), memory_mb(second) / memory_mb(first)
        return (f"{times:.2f} x the time, {memory:.2f} x the memory", f"{most_time:.3g} x, {most_memory:.3g} x",
                times <= most_time and memory <= most_memory)

    def cases(self) -> dict[str, Callable[[], tuple[str, str, bool]]]:
        h100 = "run dgx_h100 -j 1 --sizes"
        a100 = f"run dgx_a100 {PACKETS} --sizes 1G --set nvlink.ber="
        tree_edges, pairs = 159 / 15, 320 * 319 / (32 * 31)
        return {
            "Packets: dgx_h100, alltoall of 1 GiB":
                partial(self.against_ns3, f"run dgx_h100 {PACKETS} --sizes 1G", "--hosts=8 --packets=280000", 40),
            "Packets: dgx_gh200, alltoall of 16 MiB":
                partial(self.against_ns3, f"run dgx_gh200 {PACKETS} --sizes 16M",
                        "--hosts=256 --leaf=16 --packets=1020", 25),
            "Errors: a BER of 1e-12 against none, packets on dgx_a100":
                partial(self.growth, a100 + "0", a100 + "1e-12", 1.05, 1.05),
            "Default sweep: dgx_h100": partial(self.within, "run dgx_h100", 2, 100),
            "Default sweep: dgx_gh200": partial(self.within, "run dgx_gh200", 60, 1000),
            "all_reduce of 1 GiB on 4,096 GPUs": partial(self.within, cluster(512), 30, 2000),
            "all_reduce of 1 GiB on 16,384 GPUs": partial(self.within, cluster(2048), 300, 8000),
            "Ten times the bytes: 80 against 8 GiB on dgx_h100":
                partial(self.growth, f"{h100} 8G", f"{h100} 80G", 2, 1.05),
            "Ten times the GPUs: all_reduce on 1,280 against 128":
                partial(self.growth, cluster(16), cluster(160), tree_edges, tree_edges),
            "Ten times the GPUs: alltoall on 320 against 32":
                partial(self.growth, cluster(4, "alltoall"), cluster(40, "alltoall"), pairs, pairs),
            "Training: a step of the 13B model on 128 GPUs":
                partial(self.within, "train cluster_h100_ib " + shlex.quote(f"{ROOT}/examples/jobs/gpt_13b.json"), 10),
            "Availability: 90 days of 16,384 GPUs":
                partial(self.within, "availability cluster_h100_ib --set nodes=2048 --days 90", 60),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvsim", type=Path, default=ROOT / "build" / "nvsim")
    parser.add_argument("--ns3", metavar="COMMAND", help="another ns-3 program, with the same options and output")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose name matches")
    options = parser.parse_args()
    bench = Bench(options.nvsim.resolve(), options.ns3, max(options.repeats, 1))
    cases = {name: case for name, case in bench.cases().items() if re.search(options.only, name)}
    if not cases:
        parser.error("no case matches")

    print("| Case | Measured | Target | Met |\n|---|---|---|---|")
    all_met = True
    for name, case in cases.items():
        measured, target, met = case()
        print(f"| {name} | {measured} | {target} | {'yes' if met else 'no'} |", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"speed.py: {problem}")
