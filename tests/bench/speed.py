#!/usr/bin/env python3
"""Measures nvsim's speed and memory against its targets, and against an older build and ns-3 in the same run.

Prints a Markdown table. Needs a Release build, and for ns-3 the packages libns3-dev and libgsl-dev. Times are CPU
seconds, but for the default runs. With --old, targets in seconds are scaled to this computer by that build's All-Reduce
on 4,096 GPUs.
"""
import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from statistics import median

import step_speed
from measure import Sample, measure

ROOT = Path(__file__).resolve().parents[2]
PACKETS = "--collective alltoall --fidelity packet -j 1"
OLD_REFERENCE_S = 23  # the old build's All-Reduce on 4,096 GPUs, on the computer for which the targets were set
Verdict = tuple[str, str, bool]


def cluster(nodes: int, collective: str = "all_reduce") -> str:
    return f"run cluster_h100_ib --collective {collective} --sizes 1G -j 1 --set nodes={nodes}"


def cpu_s(samples: list[Sample]) -> float:
    return median(sample.cpu_s for sample in samples)


def hop_rate(samples: list[Sample]) -> float:
    return float(median(json.loads(s.output)["results"][0]["counters"]["packet_hops"] / s.cpu_s for s in samples))


def memory_mb(samples: list[Sample]) -> float:
    return median(sample.memory_mb for sample in samples)


class Bench:
    """Each case returns what it measured, its target, and whether it was met."""

    def __init__(self, nvsim: Path, old: Path | None, ns3: str | None, repeats: int) -> None:
        self.binary = nvsim
        self.old = old
        self.ns3_command = ns3
        self.repeats = repeats

    def nvsim(self, arguments: str) -> list[str]:
        return [str(self.binary), *shlex.split(arguments), "--format", "json"]

    def old_nvsim(self, arguments: str) -> list[str]:
        return [str(self.old), *self.nvsim(arguments)[1:]]

    @cached_property
    def reference(self) -> Sample:
        """Run once, since it is the longest case."""
        return measure(self.old_nvsim(cluster(512)))

    def scaled(self, target_s: float) -> float:
        return target_s * self.reference.cpu_s / OLD_REFERENCE_S if self.old else target_s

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

    def against_ns3(self, ours: str, theirs: str, least: float) -> Verdict:
        """nvsim is charged for its start-up too, and ns-3 is not."""
        own, peer = self.in_turn(self.nvsim(ours), self.ns3(theirs))
        own_rate = hop_rate(own)
        reports = [dict(field.split("=") for field in sample.output.split()) for sample in peer]
        peer_rate = median(int(report["packet_hops"]) / float(report["cpu_s"]) for report in reports)
        return (f"{own_rate / peer_rate:.0f} x ns-3: {own_rate / 1e6:.1f} against {peer_rate / 1e6:.2f} million "
                f"packet-hops a second; {memory_mb(own):.0f} against {memory_mb(peer):.0f} MB",
                f"{least} x", own_rate >= least * peer_rate)

    def within(self, arguments: str, most_s: float, most_mb: float | None = None) -> Verdict:
        (samples,) = self.in_turn(self.nvsim(arguments))
        return (f"{cpu_s(samples):.3g} s, {memory_mb(samples):.0f} MB",
                f"{self.scaled(most_s):.3g} s" + (f", {most_mb:,} MB" if most_mb else ""),
                cpu_s(samples) <= self.scaled(most_s) and not (most_mb and memory_mb(samples) > most_mb))

    def quicker_than_old(self, least: float) -> Verdict:
        (own,) = self.in_turn(self.nvsim(cluster(512)))
        old = self.reference
        return (f"{old.cpu_s / cpu_s(own):.0f} x the old build: {cpu_s(own):.3g} against {old.cpu_s:.3g} s; "
                f"{memory_mb(own):.0f} against {old.memory_mb:.0f} MB", f"{least} x", old.cpu_s >= least * cpu_s(own))

    def packets_against_old(self, arguments: str, least: float) -> Verdict:
        own, old = map(hop_rate, self.in_turn(self.nvsim(arguments + " --fold off"), self.old_nvsim(arguments)))
        return (f"{own / old:.2f} x the old build: {own / 1e6:.1f} against {old / 1e6:.1f} million hops a second",
                f"{least} x", own >= least * old)

    def default_run(self, machine: str) -> Verdict:
        """By the clock, so it needs two idle cores."""
        (samples,) = self.in_turn(self.nvsim(f"run {machine} -j 2"))
        wall_s = median(sample.wall_s for sample in samples)
        return (f"{wall_s:.3g} s, {memory_mb(samples):.0f} MB", f"{self.scaled(8):.3g} s, 200 MB",
                wall_s <= self.scaled(8) and memory_mb(samples) <= 200)

    def training(self, model: dict[str, int], options: str, most_s: float) -> Verdict:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as job:
            json.dump({"model": model, **step_speed.SHARED}, job)
            job.flush()
            return self.within(f"train cluster_h100_ib {shlex.quote(job.name)} -j 1 {options}",
                               most_s, step_speed.MOST_MB)

    def machines(self) -> list[str]:
        table = subprocess.run([self.binary, "info"], capture_output=True, text=True, check=True).stdout
        return re.findall(r"^(\w+) +\d+ +\d+ ", table, re.M)

    def growth(self, before: str, after: str, most_time: float, most_memory: float) -> Verdict:
        first, second = self.in_turn(self.nvsim(before), self.nvsim(after))
        times, memory = cpu_s(second) / cpu_s(first), memory_mb(second) / memory_mb(first)
        return (f"{times:.2f} x the time, {memory:.2f} x the memory", f"{most_time:.3g} x, {most_memory:.3g} x",
                times <= most_time and memory <= most_memory)

    def cases(self) -> dict[str, Callable[[], Verdict]]:
        h100 = "run dgx_h100 -j 1 --sizes"
        a100 = f"run dgx_a100 {PACKETS} --sizes 1G --set nvlink.ber="
        few, many = f"run dgx_h100 {PACKETS} --sizes 1G", f"run dgx_gh200 {PACKETS} --sizes 16M"
        beside_old: dict[str, Callable[[], Verdict]] = {
            "Size: All-Reduce of 1 GiB on 4,096 GPUs, against the old build": partial(self.quicker_than_old, 15),
            "Packets: 256 GPUs, against the old build": partial(self.packets_against_old, many, 1.5),
            "Packets: 8 GPUs, against the old build": partial(self.packets_against_old, few, 1),
        }
        return {
            **(beside_old if self.old else {}),
            "Size: All-Reduce of 1 GiB on 16,384 GPUs": partial(self.within, cluster(2048), 5, 300),
            "Size: All-Reduce of 1 GiB on 131,072 GPUs":
                partial(self.within, cluster(16384) + " --set radix=128", 30, 2000),
            "Size: All-Reduce of 1 GiB on 8,000 GPUs, one NIC's link down":
                partial(self.within, cluster(1000) + " --fault link_down,on=nic4003/infiniband0", 30, 1000),
            "Size: All-to-All of 1 GiB on 4,096 GPUs": partial(self.within, cluster(512, "alltoall"), 20, 1000),
            **{f"Training: {title}": partial(self.training, model, options, most_s)
               for title, most_s, model, options in step_speed.CASES},
            **{f"Default run on two cores: {name}": partial(self.default_run, name) for name in self.machines()},
            "Errors: a BER of 1e-12 against none, packets on dgx_a100":
                partial(self.growth, a100 + "0", a100 + "1e-12", 1.05, 1.05),
            "Ten times the bytes: 80 against 8 GiB on dgx_h100":
                partial(self.growth, f"{h100} 8G", f"{h100} 80G", 2, 1.05),
            "Availability: 90 days of 16,384 GPUs":
                partial(self.within, "availability cluster_h100_ib --set nodes=2048 --days 90", 60),
            "ns-3: packets on 8 GPUs": partial(self.against_ns3, few, "--hosts=8 --packets=280000", 40),
            "ns-3: packets on 256 GPUs":
                partial(self.against_ns3, many + " --fold off", "--hosts=256 --leaf=16 --packets=1020", 25),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvsim", type=Path, default=ROOT / "build" / "nvsim")
    parser.add_argument("--old", type=Path, metavar="NVSIM", help="an older build to compare with, and to scale by")
    parser.add_argument("--ns3", metavar="COMMAND", help="another ns-3 program, with the same options and output")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each case, of which the median counts")
    parser.add_argument("--only", default="^(?!ns-3)", metavar="REGEX",
                        help="run the cases whose name matches (default: all but those of ns-3)")
    options = parser.parse_args()
    bench = Bench(options.nvsim.resolve(), options.old and options.old.resolve(), options.ns3, max(options.repeats, 1))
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
