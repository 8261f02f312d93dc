#!/usr/bin/env python3
"""Turns the errors on curves left out of the fit (`fit.py --errors`) into the record behind each row's interval and
evidence, src/study/run/trust/record.c."""
from __future__ import annotations

import argparse
import json
import subprocess
from collections import defaultdict
from math import ceil, log
from pathlib import Path

from curves import BANDS, Curve, Row, Simulator, read_curves

ROOT = Path(__file__).resolve().parents[2]
RECORD = ROOT / "src/study/run/trust/record.c"
ALL_GPUS = 2**32 - 1
LARGEST_SMALL_SCALE = {"nvlink": 8, "network": 64}  # GPUs
LEAST_POINTS, LEAST_PUBLISHERS = 20, 3  # with fewer, a group takes the spread of a wider one


def log_error(point: Row) -> float:
    return log(point["measured_us"] / point["left_out_us"])


def spread(points: list[Row]) -> float:
    errors = sorted(abs(log_error(point)) for point in points)
    return errors[ceil(0.8 * len(errors)) - 1]


def is_enough(points: list[Row]) -> bool:
    return len(points) >= LEAST_POINTS and len({point["publisher"] for point in points}) >= LEAST_PUBLISHERS


def spread_rows(points: list[Row]) -> list[str]:
    """From the largest sizes down, and within a band from the narrowest group to the widest. Points that rest
    on a figure that no other publisher measured belong to the widening instead, unless too few would be left."""
    rows = []
    for tier in sorted({point["tier"] for point in points}):
        edge = LARGEST_SMALL_SCALE.get(tier)
        scales = [*([(0, edge), (edge, ALL_GPUS)] if edge else []), (0, ALL_GPUS)]
        for sizes in BANDS.values():
            in_band = [point for point in points if point["tier"] == tier and point["size_bytes"] in sizes]
            supported = [point for point in in_band if not point["unsupported"]]
            in_band = supported if len(supported) >= LEAST_POINTS else in_band
            for collective in [*sorted({point["collective"] for point in in_band}), None]:
                for above, most in scales:
                    group = [point for point in in_band
                             if above < point["gpus"] <= most and collective in (None, point["collective"])]
                    if is_enough(group) or (collective, above, most) == (None, 0, ALL_GPUS):
                        rows.append(f'{{"{tier}", {json.dumps(collective) if collective else "NULL"}, {above}, '
                                    f'{"UINT32_MAX" if most == ALL_GPUS else most}, {sizes.start}, '
                                    f"{spread(group):.3f}}}, /* {len(group)} points */")
    return rows


def case_rows(points: list[Row]) -> list[str]:
    cases = defaultdict(list)
    for point in points:
        cases[tuple(point[key] for key in ("tier", "generation", "build", "transport", "collective"))].append(point)
    return [f'{{{", ".join(map(json.dumps, case))}, " {" ".join(sorted({point["algo"] for point in group}))} ", '
            f'{max(point["gpus"] for point in group)}}},' for case, group in sorted(cases.items())]


def most_nvls_channels(points: list[Row], curves: dict[str, Curve], simulator: Simulator) -> int:
    """In one node. A curve's largest size has the most."""
    sizes: dict[str, int] = defaultdict(int)
    for point in points:
        if (point["algo"], point["tier"]) == ("nvls", "nvlink") and point["gpus"] <= LARGEST_SMALL_SCALE["nvlink"]:
            sizes[point["curve"]] = max(sizes[point["curve"]], point["size_bytes"])
    return max(int(simulator.run(curves[name], [size], [])[0]["channels"]) for name, size in sizes.items())


def write_record(points: list[Row], nvls_channels: int) -> None:
    unsupported = [point for point in points if point["unsupported"]]
    RECORD.write_text("\n".join([
        "/* The measured cases and nvsim's errors on them. tests/bench/intervals.py writes this file. */",
        '#include "study/run/trust/record.h"\n\n#include <stddef.h>\n',
        "const nv_measured_case nv_measured_cases[] = {", *case_rows(points), "{0},\n};\n",
        f"const uint32_t nv_measured_nvls_channels = {nvls_channels};\n",
        "const nv_error_spread nv_error_spreads[] = {", *spread_rows(points), "{0},\n};\n",
        f"const double nv_unmeasured_spread = {spread(unsupported):.3f}; /* {len(unsupported)} points */\n"]))
    subprocess.run(["clang-format", "-i", RECORD], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("errors", type=Path, help="as fit.py --errors writes it")
    parser.add_argument("curves", type=Path, nargs="+", help="the lists of curves that it was given")
    parser.add_argument("--nvsim", type=Path, default=ROOT / "build" / "nvsim")
    args = parser.parse_args()
    points: list[Row] = json.loads(args.errors.read_text(encoding="utf-8"))["points"]
    names, simulator = {point["curve"] for point in points}, Simulator(args.nvsim)
    curves = {curve.name: curve for path in args.curves for curve in read_curves(path) if curve.name in names}
    kinds = {name: simulator.run(curve, [curve.points[0][0]], ["--explain"])[0]["explain"]["machine_kind"]
             for name, curve in curves.items()}
    points = [point | kinds[point["curve"]] for point in points]
    write_record(points, most_nvls_channels(points, curves, simulator))


if __name__ == "__main__":
    main()
