#!/usr/bin/env python3
"""Sweep All-Reduce over three machines with nvsim, and plot the CSV. Needs nvsim on PATH, and matplotlib.

Usage: plot_sweep.py FOLDER    (writes FOLDER/results.csv and FOLDER/busbw.png)
"""
import csv
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

MACHINES = ["dgx1_v100", "dgx_a100", "dgx_h100"]


def main(folder: Path) -> None:
    subprocess.run(["nvsim", "sweep", "--vary", "topology=" + ",".join(MACHINES), "--collective", "all_reduce",
                    "-b", "4K", "-e", "1G", "-f", "8", "--output", str(folder)], check=True)
    with open(folder / "results.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for machine in MACHINES:
        curve = [row for row in rows if row["topology"] == machine]
        axes.plot([int(row["size_bytes"]) for row in curve], [float(row["busbw_gbs"]) for row in curve],
                  marker="o", label=machine)
    axes.set_xscale("log", base=2)
    axes.set(title="Simulated All-Reduce on 8 GPUs", xlabel="Size (bytes)", ylabel="Bus bandwidth (GB/s)")
    axes.legend()
    figure.savefig(folder / "busbw.png", dpi=150)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
