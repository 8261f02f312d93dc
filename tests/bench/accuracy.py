#!/usr/bin/env python3
"""Simulates measured nccl-tests curves, prints the error by machine and band, and plots some of them.

CURVES is a JSON list of {"topology", "collective", "gpus", "args", "scope", "points"}, where a point is
[size in bytes, time in us] and the scope is "domain" or "cluster". The plot needs matplotlib.
"""
import argparse
import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BANDS = {"From 64 MiB": range(2**26, 2**63), "1 to 64 MiB": range(2**20, 2**26), "Under 1 MiB": range(2**20)}
SCOPES = {"domain": "**One NVLink domain**", "cluster": "**Across InfiniBand**"}
PLOT_COLUMNS = 4
COLOURS = {"all_reduce": "C0", "alltoall": "C1", "all_gather": "C2", "reduce_scatter": "C3", "broadcast": "C4"}


@dataclass
class Curve:
    topology: str
    scope: str
    measured_us: list[float]
    rows: list[dict[str, Any]]

    def error_pct(self, band: range) -> float | None:
        errors = [abs(row["time_us"] / real_us - 1) for row, real_us in zip(self.rows, self.measured_us)
                  if row["size_bytes"] in band]
        return 100 * mean(errors) if errors else None


def simulate(nvsim: Path, curve: dict[str, Any]) -> Curve:
    sizes, times_us = zip(*curve["points"])
    output = subprocess.check_output([nvsim, "run", curve["topology"], "--collective", curve["collective"],
                                      "--gpus", curve["gpus"], "--sizes", ",".join(map(str, sizes)),
                                      "--format", "json", *curve["args"]])
    return Curve(curve["topology"], curve["scope"], list(times_us), json.loads(output)["results"])


def print_row(name: str, curves: list[Curve]) -> None:
    by_band = [[error for curve in curves if (error := curve.error_pct(band)) is not None] for band in BANDS.values()]
    cells = [f"{mean(errors):.1f}%" if errors else "" for errors in by_band]
    print(f"| {name} | {len(curves)} |", " | ".join(cells), "|")


def print_table(curves: list[Curve]) -> None:
    print("| Machine | Curves |", " | ".join(BANDS), "|\n|---|---|---|---|---|")
    for scope, title in SCOPES.items():
        inside = [curve for curve in curves if curve.scope == scope]
        for topology in sorted({curve.topology for curve in inside}):
            print_row(f"`{topology}`", [curve for curve in inside if curve.topology == topology])
        print_row(title, inside)


def plot(curves: list[Curve], path: Path) -> None:
    """For each machine and collective, the longest curve among those with the most GPUs."""
    from matplotlib.figure import Figure

    chosen = {(curve.topology, curve.rows[0]["collective"]): curve
              for curve in sorted(curves, key=lambda curve: (curve.rows[0]["gpus"], len(curve.rows)))
              if len(curve.rows) > 8 and curve.rows[0]["collective"] in COLOURS}
    topologies = sorted({topology for topology, _ in chosen})
    rows = math.ceil(len(topologies) / PLOT_COLUMNS)
    figure = Figure(figsize=(3.4 * PLOT_COLUMNS, 3 * rows), layout="constrained")
    figure.suptitle("Bus bandwidth (GB/s) against size (bytes): measured (dots) and simulated (lines)")
    for place, topology in enumerate(topologies, 1):
        axes = figure.add_subplot(rows, PLOT_COLUMNS, place, title=topology)
        for (machine, collective), curve in sorted(chosen.items()):
            if machine == topology:
                sizes = [row["size_bytes"] for row in curve.rows]
                axes.plot(sizes, [row["busbw_gbs"] for row in curve.rows], color=COLOURS[collective],
                          label=f"{collective}, {curve.rows[0]['gpus']} GPUs")
                measured_gbs = [row["busbw_gbs"] * row["time_us"] / real_us
                                for row, real_us in zip(curve.rows, curve.measured_us)]
                axes.plot(sizes, measured_gbs, ".", color=COLOURS[collective])
        axes.set_xscale("log", base=2)
        axes.set_ylim(bottom=0)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, metavar="CURVES")
    parser.add_argument("--nvsim", type=Path, default=ROOT / "build" / "nvsim")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    options = parser.parse_args()
    curves = [simulate(options.nvsim, curve) for curve in json.loads(options.curves.read_text(encoding="utf-8"))]
    print_table(curves)
    if options.plot:
        plot(curves, options.plot)


if __name__ == "__main__":
    main()
