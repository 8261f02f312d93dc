#!/usr/bin/env python3
"""Scores nvsim compare: on planted causes, on healthy real logs and curves, and for speed."""
from __future__ import annotations

import argparse
import importlib
import json
import random
import resource
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from curves import read_curves

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
planting = importlib.import_module("planting")


class Bench:
    def __init__(self, nvsim: Path, folder: Path) -> None:
        self.nvsim, self.log = nvsim, folder / "run.log"

    def run(self, *words: object) -> Any:
        done = subprocess.run([str(self.nvsim), *map(str, words), "--format", "json", "-j", "1"],
                              capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"nvsim {' '.join(map(str, words))}\n{done.stderr}")
        return json.loads(done.stdout)

    def compare(self, text: str, machine: list[str], *options: str) -> Any:
        self.log.write_text(text, encoding="utf-8")
        return self.run("compare", machine[0], self.log, *machine[1:], *options)


def planted(bench: Bench, seed: int, every: int, collectives: str) -> bool:
    """A cause whose cost lies within the intervals is called healthy, and counts as missed."""
    rng = random.Random(seed)
    cases = [(kind, machine, options) for kind, machines, options in planting.CAUSES for machine in machines]
    cases = cases[seed % every::every]
    found = first = 0
    for kind, machine, options in cases:
        log = planting.planted_log(bench.run, machine, options, rng, collectives)
        report = bench.compare(log, planting.MACHINES[machine][0])
        leads = [cause["kind"] for cause in report["explanations"]]
        first += leads[:1] == [kind]
        found += kind in leads[:3]
        print(f"{'found ' if kind in leads[:3] else 'MISSED'} {machine:10} {options[:52]:52} {report['verdict']:8}"
              f"{report['slowdown_pct']:+7.0f}%  {' '.join(leads)}", flush=True)
    print(f"among the first three leads: {found} of {len(cases)} (target 90%); first: {first}")
    return found >= 0.9 * len(cases)


def healthy(bench: Bench, seed: int, repeats: int) -> bool:
    rng = random.Random(seed)
    verdicts: Counter[str] = Counter()
    for words, nodes in planting.MACHINES.values():
        results = bench.run("run", *words, "--collective", "all_reduce,alltoall", "--sizes", "64M,256M")["results"]
        for _ in range(repeats):
            log = planting.as_real(results, rng, [f"host{node}" for node in range(nodes)])
            verdicts[bench.compare(log, words, "--no-explanations")["verdict"]] += 1
    print(f"healthy logs with scatter: {dict(verdicts)} (target: at most 5% slow)")
    return verdicts["slow"] <= 0.05 * verdicts.total()


def real(bench: Bench, lists: list[Path], logs: list[str], most_gpus: int) -> bool:
    """Of a curve, only the largest rows are simulated, since they alone can make it slow."""
    verdicts: Counter[str] = Counter()

    def count(name: str, report: Any) -> None:
        verdicts[report["verdict"]] += 1
        if report["verdict"] != "healthy":
            print(f"{report['verdict']:8}{name}: {report['reason'][:150]}", flush=True)

    for curve in (curve for path in lists for curve in read_curves(path)):
        options = dict(zip(curve.traffic[::2], curve.traffic[1::2]))
        collective = options["--collective"]
        ranks = sum(int(part.split("-")[-1]) - int(part.split("-")[0]) + 1 for part in options["--gpus"].split(","))
        if collective == "p2p" or curve.scope == "rough" or ranks > most_gpus:
            continue
        largest = max(size for size, _ in curve.points)
        flags = "".join(f" {flag} {options.pop(flag)}" for flag in ("-R", "-G", "-d", "-n") if flag in options)
        text = f"{collective}_perf{flags}\n# nGpus 1 graph: {int('-G' in flags)}\n" + "".join(
            planting.row(collective, ranks, size, time_us) for size, time_us in curve.points if size > largest / 12)
        words = [word for option in options.items() for word in option]
        count(curve.name, bench.compare(text, curve.machine, *words, "--no-explanations"))
    for words_of_log in logs:
        count(words_of_log, bench.run("compare", *shlex.split(words_of_log), "--no-explanations"))
    print(f"healthy real runs: {dict(verdicts)} (target: at most one in ten slow)")
    return verdicts["slow"] <= 0.1 * verdicts.total()


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def speed(bench: Bench) -> bool:
    machine = ["cluster_h100_ib", "--set", "nodes=10"]
    results = bench.run("run", *machine, "--collective", "all_reduce,all_gather,reduce_scatter,alltoall,broadcast",
                        "-b", "1K", "-e", "4G", "-f", 4, "--fault", "link_slow,on=nic13/infiniband0,rate=0.25")
    log = planting.as_real(results["results"], random.Random(1), [f"host{node}" for node in range(10)])
    before = cpu_seconds()
    report = bench.compare(log, machine)
    seconds = cpu_seconds() - before
    leads = [cause["kind"] for cause in report["explanations"]]
    print(f"five collectives on 80 GPUs, {len(report['results'])} rows: {report['verdict']}, {' '.join(leads)}; "
          f"{seconds:.1f} CPU-seconds (target 30)")
    return seconds <= 30 and "slow_nic" in leads[:3]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvsim", type=Path)
    parser.add_argument("part", choices=("planted", "healthy", "real", "speed"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="planted: take only every Nth case")
    parser.add_argument("--collectives", default="all_reduce,alltoall", help="planted: those in each log")
    parser.add_argument("--repeats", type=int, default=10, help="healthy: logs for each machine")
    parser.add_argument("--curves", type=Path, action="append", default=[], help="real: a list of measured curves")
    parser.add_argument("--log", action="append", default=[], help="real: 'TOPOLOGY LOG [OPTION]...'")
    parser.add_argument("--most-gpus", type=int, default=2**20, help="real: leave out larger curves")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.nvsim, Path(folder))
        met = (planted(bench, args.seed, args.every, args.collectives) if args.part == "planted"
               else healthy(bench, args.seed, args.repeats) if args.part == "healthy"
               else real(bench, args.curves, args.log, args.most_gpus) if args.part == "real" else speed(bench))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
