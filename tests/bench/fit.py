#!/usr/bin/env python3
"""Fits every figure that the presets mark "fitted" to measured curves, and finds the errors out of sample.

Each round simulates the curves, finds by finite differences how each point depends on each figure, and solves for
the moves that lower the error most, weighted as the targets are. The same slopes then give, for each publisher,
the fit to all the others, and so the error of each point when its publisher is left out.
"""
from __future__ import annotations

import argparse
import json
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from math import exp, log
from pathlib import Path
from statistics import geometric_mean, mean

from curves import BANDS, TARGETS, Curve, Row, Simulator, band_of, read_curves
from least_error import Equation, best_moves

ROOT = Path(__file__).resolve().parents[2]
NUDGE = 0.15  # in the logarithm of a figure
SMALL_DELAY_US = 0.2  # added to a delay before the logarithm is taken, so that 0 can move
LEAST_SLOPE = 0.003
SAMPLE_EVERY = 4  # of the points with one algorithm and protocol; the others' slopes are interpolated
LEAST_SUPPORT = 0.1  # with less of its evidence left, a figure is no longer fitted, and takes its peers' value
FIGURE = re.compile(r'"(?P<name>\w+)": \{"value": "?(?P<number>[\d.]+)(?P<unit> ?[a-zA-Z]*)"?, '
                    r'"origin": "fitted", "source": (?P<source>"(?:[^"\\]|\\.)*")')
# A figure whose path matches on the left moves only the rows that match on the right. This only saves runs.
REACH = [(r"nccl\.(proxy|flush|net_|peer_message)|bounce", r"network"), (r"ll128_", r"ll128"),
         (r"[._]ll_", r" ll "), (r"simple_", r"^(?!nvls |direct).* simple"), (r"nvls_tree", r"^nvls_tree"),
         (r"nvls_", r"^nvls"), (r"\.tree_", r"^tree"), (r"\.peer_", r"^direct"), (r"\.fence", r"^direct|network"),
         (r"\.(ring_|drift_|copy_overlap|third_access)", r"^ring simple"), (r"copy_start", r"p2p"),
         (r"^(gpu|reliability|recovery)\.", r"^$"), (r"sentinel", r"^one_shot"), (r"barrier|multimem", r"^two_shot"),
         (r"^nvlink\.overhead", r"p2p"), (r"^nvlink", r"nvlink$|^nvls_tree"),
         (r"^(pcie|cpu|socket|memory|c2c)", r"host$"),
         (r"graph_|prologue", r"^(one_shot|two_shot)|-[GR]"), (r"collnet|sharp", r"^collnet"),
         (r"dispatch|unpack", r"^gpu_initiated")]

# Runs across nodes cost the most, so they fit only these. One NVLink domain settles the others.
ACROSS_NODES = r"proxy|net_|fence|peer_message|tree_|simple_channel|ll128_channel|sharp|dispatch|unpack|bounce"


@dataclass
class Figure:
    """One entry of a preset file."""
    file: Path
    span: tuple[int, int]  # of its number
    name: str
    source: str
    unit: str
    whole: bool  # its parameter counts bytes
    shipped: float
    value: float

    @property
    def offset(self) -> float:
        return SMALL_DELAY_US if self.unit == "us" else 0

    def moved(self, move: float) -> float:
        value = max(0.0, (self.value + self.offset) * exp(move) - self.offset)
        return round(value) if self.whole else float(f"{value:.3g}")

    def move_to(self, value: float) -> float:
        return log((value + self.offset) / (self.value + self.offset))

    def bounds(self, limit: float) -> tuple[float, float]:
        is_share = self.name.endswith(("share", "overlap", "access"))
        low = max(-limit, self.move_to(0)) if self.offset else -limit
        return low, min(limit, self.move_to(1)) if is_share else limit


@dataclass
class Point:
    curve: Curve
    size: int
    measured_us: float
    row: Row
    slopes: dict[int, float] = field(default_factory=dict)  # of the logarithm of its time, by figure
    weight: float = 0

    @property
    def kind(self) -> str:
        return f"{self.row['algo']} {self.row['proto']} {' '.join(self.curve.traffic)} {self.curve.tier}"

    def equation(self) -> Equation:
        return Equation(log(self.row["time_us"] / self.measured_us), self.weight, self.slopes)


def find_figures() -> list[Figure]:
    figures = []
    for file in sorted((ROOT / "topologies" / "hardware").glob("*.json")):
        for found in FIGURE.finditer(file.read_text(encoding="utf-8")):
            number = float(found["number"])
            if number > 0 or found["unit"] == "us":
                figures.append(Figure(file, found.span("number"), found["name"], json.loads(found["source"]),
                                      found["unit"], found["name"].endswith("_bytes"), number, number))
    return figures


def write_figures(figures: list[Figure]) -> None:
    for figure in reversed(figures):
        text = figure.file.read_text(encoding="utf-8")
        if figure.value != figure.shipped:
            figure.file.write_text(f"{text[:figure.span[0]]}{figure.value:g}{text[figure.span[1]:]}", encoding="utf-8")


def sampled(points: list[Point]) -> list[Point]:
    return [point for i, point in enumerate(points) if i % SAMPLE_EVERY == 0 or i == len(points) - 1]


def interpolated(slopes: dict[int, float], size: int) -> float:
    below, above = max(known for known in slopes if known <= size), min(known for known in slopes if known >= size)
    share = log(size / below) / log(above / below) if above > below else 0
    return (1 - share) * slopes[below] + share * slopes[above]


@dataclass
class Fit:
    simulator: Simulator
    figures: list[Figure]
    free: str  # a pattern: the paths that may move
    fidelity: str

    def figures_of(self, curve: Curve) -> dict[str, int]:
        """By the path of each fitted parameter of its machine, the figure behind it."""
        known = {(figure.name, figure.source): i for i, figure in enumerate(self.figures)}
        keys = {row["path"]: (row["path"].split(".")[-1], row["source"]) for row in self.simulator.parameters(curve)}
        return {path: known[key] for path, key in keys.items() if key in known}

    def settings(self, paths: dict[str, int], nudged: str = "") -> list[str]:
        values = {path: self.figures[i].moved(NUDGE * (path == nudged)) for path, i in paths.items()}
        return [word for path, i in paths.items() if values[path] != self.figures[i].shipped
                for word in ("--set", f"{path}={values[path]:g}{self.figures[i].unit}")]

    def simulate(self, curve: Curve) -> list[Point]:
        rows = self.simulator.run(curve, [size for size, _ in curve.points],
                                  ["--fidelity", self.fidelity, *self.settings(self.figures_of(curve))])
        return [Point(curve, size, time_us, row) for (size, time_us), row in zip(curve.points, rows, strict=True)]

    def differentiate(self, points: list[Point]) -> None:
        """Finds the slopes of one curve's points. Differences are taken in whichever grain is quickest."""
        curve, paths = points[0].curve, self.figures_of(points[0].curve)
        grain = "train" if curve.tier == "network" else "flow"
        kinds = [[point for point in points if point.kind == kind] for kind in sorted({p.kind for p in points})]

        def times(groups: list[list[Point]], nudged: str) -> dict[int, float]:
            sizes = [point.size for group in groups for point in sampled(group)]
            rows = self.simulator.run(curve, sizes, ["--fidelity", grain, *self.settings(paths, nudged)])
            return {size: row["time_us"] for size, row in zip(sizes, rows)}

        before = times(kinds, "")
        for path, index in paths.items():
            figure = self.figures[index]
            reach = next((rows for names, rows in REACH if re.search(names, path)), "")
            touched = [group for group in kinds if re.search(reach, group[0].kind)]
            move = figure.move_to(figure.moved(NUDGE))
            if curve.tier == "network" and not re.search(ACROSS_NODES, path):
                continue
            if not touched or not re.search(self.free, path) or not 0 < move <= figure.bounds(1)[1]:
                continue
            slopes = {size: log(time_us / before[size]) / move for size, time_us in times(touched, path).items()}
            for point in (point for group in touched for point in group):
                if abs(slope := interpolated(slopes, point.size)) >= LEAST_SLOPE:
                    point.slopes[index] = slope


def weigh(points: list[Point]) -> None:
    """As the score does: alike within a curve's band, alike among the curves, and by the band's target."""
    counts = Counter((point.curve.scope, band_of(point.size), point.curve.name) for point in points)
    curve_counts = Counter(key[:2] for key in counts)
    for point in points:
        scope, band = point.curve.scope, band_of(point.size)
        target = TARGETS[scope][list(BANDS).index(band)] / 100
        point.weight = 1 / (target * counts[scope, band, point.curve.name] * curve_counts[scope, band])


def print_scores(title: str, points: list[Point], ratios: list[float]) -> None:
    """`ratios` are simulated over measured times."""
    errors: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for point, ratio in zip(points, ratios):
        errors[point.curve.scope, band_of(point.size)][point.curve.name].append(100 * abs(ratio - 1))
    cells = {key: f"{mean(mean(one) for one in curves.values()):.1f}" for key, curves in errors.items()}
    print(f"{title}:", "; ".join(f"{scope} " + " / ".join(cells.get((scope, band), "-") for band in BANDS)
                                 for scope in TARGETS if any(key[0] == scope for key in cells)), flush=True)


def evidence(points: list[Point], count: int) -> list[float]:
    totals = [0.0] * count
    for point in points:
        for index, slope in point.slopes.items():
            totals[index] += point.weight * abs(slope)
    return totals


def without(publisher: str, points: list[Point], figures: list[Figure], limit: float) -> tuple[list[float], set[int]]:
    """The moves that fit the other publishers, and the figures that those say next to nothing about. Such a figure
    takes the mean of its namesakes in other presets, as it would for a generation that nobody had measured."""
    others = [point for point in points if point.curve.publisher != publisher]
    whole, left = evidence(points, len(figures)), evidence(others, len(figures))
    unsupported = {i for i in range(len(figures)) if left[i] < LEAST_SUPPORT * whole[i]}
    bounds = [figure.bounds(limit) for figure in figures]
    for i in unsupported:
        figure = figures[i]
        peers = [peer.value + peer.offset for peer in figures if peer.name == figure.name and peer is not figure]
        move = figure.move_to(geometric_mean(peers) - figure.offset) if peers else 0
        bounds[i] = (min(max(move, bounds[i][0]), bounds[i][1]),) * 2
    return best_moves([point.equation() for point in others], bounds), unsupported


def write_left_out_errors(path: Path, points: list[Point], figures: list[Figure], limit: float) -> None:
    fits = {name: without(name, points, figures, limit) for name in {point.curve.publisher for point in points}}
    rows: list[Row] = [
        {"curve": point.curve.name, "publisher": point.curve.publisher, "scope": point.curve.scope,
         "machine": point.curve.machine, "size_bytes": point.size, "measured_us": point.measured_us,
         **{key: point.row[key] for key in ("collective", "gpus", "algo", "proto")},
         "tier": point.curve.tier,
         "fitted_us": point.row["time_us"],
         "left_out_us": round(point.measured_us * exp(point.equation().after(fits[point.curve.publisher][0])), 3),
         "unsupported": sorted(figures[i].name for i in fits[point.curve.publisher][1]
                               if abs(point.slopes.get(i, 0)) > 0.1)} for point in points]
    print_scores("each publisher left out", points, [row["left_out_us"] / row["measured_us"] for row in rows])
    path.write_text(json.dumps({"format": "nvsim-left-out", "version": 1, "points": rows}, indent=1) + "\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("curves", type=Path, nargs="+", metavar="CURVES", help="JSON lists of measured curves")
    parser.add_argument("--nvsim", type=Path, default=ROOT / "build" / "nvsim", help="built from these presets")
    parser.add_argument("--only", default="", metavar="REGEX", help="use only the curves whose name matches")
    parser.add_argument("--free", default="", metavar="REGEX", help="move only the parameters whose path matches")
    parser.add_argument("--leave-out", metavar="PUBLISHER", help="score this publisher, but fit to the others")
    parser.add_argument("--rounds", type=int, default=1, help="of simulating and solving (default: %(default)s)")
    parser.add_argument("--limit", type=float, default=1.5, help="the largest factor a round (default: %(default)s)")
    parser.add_argument("--fidelity", default="auto", help="of the scored runs; `train` is far quicker")
    parser.add_argument("--errors", type=Path, metavar="FILE", help="write each point's left-out error, as JSON")
    parser.add_argument("--write", action="store_true", help="put the new values in topologies/hardware/")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep every simulation here")
    parser.add_argument("--jobs", "-j", type=int, default=2)
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    curves = [curve for path in args.curves for curve in read_curves(path)
              if curve.scope in TARGETS and re.search(args.only, curve.name)]
    if not curves or args.leave_out not in {None, *(curve.publisher for curve in curves)}:
        sys.exit("no curve matches --only, or none is by the publisher of --leave-out")
    fit = Fit(Simulator(args.nvsim, args.cache), find_figures(), args.free, args.fidelity)
    for number in range(1, args.rounds + 1):
        with ThreadPoolExecutor(args.jobs) as pool:
            by_curve = list(pool.map(fit.simulate, curves))
            points = [point for curve_points in by_curve for point in curve_points]
            weigh(points)
            print_scores(f"before round {number}", points, [exp(point.equation().error) for point in points])
            list(pool.map(fit.differentiate, by_curve))
        if args.errors and number == args.rounds:
            write_left_out_errors(args.errors, points, fit.figures, log(args.limit))
        moves, _ = without(args.leave_out, points, fit.figures, log(args.limit))
        print_scores("expected after it", points, [exp(point.equation().after(moves)) for point in points])
        if left := [point for point in points if point.curve.publisher == args.leave_out]:
            print_scores(f"of {args.leave_out}", left, [exp(point.equation().after(moves)) for point in left])
        for figure, move in zip(fit.figures, moves):
            figure.value = figure.moved(move) if move else figure.value
    for figure in fit.figures:
        if figure.value != figure.shipped:
            print(f"{figure.name}: {figure.shipped:g} -> {figure.value:g}{figure.unit}  ({figure.source[:60]})")
    if args.write:
        write_figures(fit.figures)
    return 0


if __name__ == "__main__":
    sys.exit(main())
