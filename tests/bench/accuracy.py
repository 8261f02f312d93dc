#!/usr/bin/env python3
"""Prints the errors that `fit.py --errors` found, by kind of machine, and plots some of the curves with matplotlib."""
import argparse
import json
from collections import defaultdict
from math import ceil
from pathlib import Path
from statistics import mean

from curves import BANDS, Row, band_of

SCOPES = {"domain": "One NVLink domain", "node": "The same, with forced algorithms and small kernels",
          "cluster": "InfiniBand, to 80 GPUs", "network": "Other networks and scales, to 1,440 GPUs",
          "host": "PCIe machines and host copies"}
PLOT_COLUMNS, MOST_PLOTS = 4, 12


def error_pct(curves: list[list[Row]], band: str, key: str) -> float:
    """The mean over a curve's sizes in the band, and then over the curves."""
    errors = [[abs(point[key] / point["measured_us"] - 1) for point in curve if band_of(point["size_bytes"]) == band]
              for curve in curves]
    return 100 * float(mean(mean(inside) for inside in errors if inside))


def print_table(curves: list[list[Row]]) -> None:
    print("| Machine | Curves | From 64 MiB | 1 to 64 MiB | Under 1 MiB |\n|---|---|---|---|---|")
    for scope, title in SCOPES.items():
        inside = [curve for curve in curves if curve[0]["scope"] == scope]
        cells = [f"**{error_pct(inside, band, 'left_out_us'):.1f}%** ({error_pct(inside, band, 'fitted_us'):.1f}%)"
                 for band in BANDS]
        print(f"| {title} | {len(inside)} | {' | '.join(cells)} |")
    print("\nThe worst from 64 MiB, left out:")
    large = [curve for curve in curves if band_of(curve[-1]["size_bytes"]) == "large"]
    for error, name in sorted(((error_pct([c], "large", "left_out_us"), c[0]["curve"]) for c in large))[:-7:-1]:
        print(f"{error:5.1f}%  {name}")


def plot(curves: list[list[Row]], path: Path) -> None:
    """For each machine, the All-Reduce with the most GPUs among the curves of more than eight sizes."""
    from matplotlib.figure import Figure

    by_machine = {curve[0]["curve"].split("__")[0]: curve for curve in sorted(curves, key=lambda c: int(c[0]["gpus"]))
                  if len(curve) > 8 and curve[0]["collective"] == "all_reduce" and curve[0]["scope"] != "node"}
    chosen = sorted(by_machine.items(), key=lambda item: int(item[1][0]["gpus"]))[-MOST_PLOTS:]
    rows = ceil(len(chosen) / PLOT_COLUMNS)
    figure = Figure(figsize=(3.2 * PLOT_COLUMNS, 2.5 * rows), layout="constrained")
    figure.suptitle("All-Reduce time (us) against size (bytes): measured (dots), and simulated with the curve's "
                    "publisher left out of the fit (lines)")
    for place, (machine, curve) in enumerate(chosen, 1):
        axes = figure.add_subplot(rows, PLOT_COLUMNS, place, title=f"{machine}, {curve[0]['gpus']} GPUs")
        for key, style in (("left_out_us", "C0-"), ("measured_us", "k.")):
            axes.loglog([point["size_bytes"] for point in curve], [point[key] for point in curve], style)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("errors", type=Path, help="as fit.py --errors writes it")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    options = parser.parse_args()
    curves = defaultdict(list)
    for point in json.loads(options.errors.read_text(encoding="utf-8"))["points"]:
        curves[point["curve"]].append(point)
    print_table(list(curves.values()))
    if options.plot:
        plot(list(curves.values()), options.plot)


if __name__ == "__main__":
    main()
