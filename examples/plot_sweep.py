#!/usr/bin/env python3
"""Sweep All-Reduce over three machines with the nvsim package, and plot the curves. Needs matplotlib.

Usage: plot_sweep.py FOLDER    (writes FOLDER/results.csv and FOLDER/busbw.png)
"""
import sys
from pathlib import Path

import nvsim


def main(folder: Path) -> None:
    result = nvsim.sweep(vary={"topology": ["dgx1_v100", "dgx_a100", "dgx_h100"]}, collective="all_reduce",
                         minbytes="4K", maxbytes="1G", stepfactor=8, output=folder)
    axes = result.plot(x="size_bytes", y="busbw_gbs", by=["topology"])
    axes.set(title="Simulated All-Reduce on 8 GPUs", xlabel="Size (bytes)", ylabel="Bus bandwidth (GB/s)")
    axes.figure.savefig(folder / "busbw.png", dpi=150)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
