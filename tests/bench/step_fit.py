#!/usr/bin/env python3
"""Fits the two GPU efficiencies that set a step's compute time to real training runs, and scores the result.

    tests/bench/step_fit.py build/nvsim RUNS.json [--write]

RUNS.json is a list of runs, each with `name`, `series`, `source`, `topology`, `args`, `job` and the measured `step_ms`.
Each is simulated once. Its time at other efficiencies is then taken to change by as much as its compute and bubble do,
which is exact unless more or less communication gets hidden; so after --write, rebuild and run this again.
"""
import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from math import log
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

PRESETS = Path(__file__).resolve().parents[2] / "topologies/hardware/devices.json"
PARTS = {"matrix_efficiency": "matrices", "activation_efficiency": "activations"}
Efficiencies = dict[str, float]


@dataclass
class Run:
    series: str
    publisher: str
    measured_ms: float
    simulated_ms: float
    exposed_ms: float
    ideal_ms: Efficiencies  # what each part adds to the step at an efficiency of 1
    other_ms: float

    def ratio(self, efficiencies: Efficiencies) -> float:
        return (self.other_ms + sum(self.ideal_ms[name] / efficiencies[name] for name in PARTS)) / self.measured_ms


def simulate(nvsim: str, run: dict[str, Any], shipped: Efficiencies) -> Run:
    settings = [word for name, value in shipped.items() for word in ("--set", f"gpu.{name}={value}")]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as job:
        json.dump(run["job"], job)
        job.flush()
        command = [nvsim, "train", run["topology"], job.name, "--format", "json", "-j", "1", *run["args"], *settings]
        step = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    stretch = 1 + step["bubble_ms"] / step["compute_ms"]
    parts_ms = {name: step["compute_parts_ms"][part] * stretch for name, part in PARTS.items()}
    print(f"{run['name']:34} {100 * (step['step_ms'] / run['step_ms'] - 1):+6.1f}%", flush=True)
    return Run(run["series"], run["source"].split(",")[0], run["step_ms"], step["step_ms"], step["exposed_comm_ms"],
               {name: parts_ms[name] * shipped[name] for name in PARTS}, step["step_ms"] - sum(parts_ms.values()))


def errors(runs: list[Run], ratios: list[float]) -> tuple[float, float]:
    """Mean absolute errors: as they are, and after dividing out the mean ratio of each series of several runs."""
    series: dict[str, list[float]] = {}
    for run, ratio in zip(runs, ratios):
        series.setdefault(run.series, []).append(ratio)
    within = [abs(ratio / geometric_mean(group) - 1) for group in series.values() if len(group) > 1 for ratio in group]
    return mean(abs(ratio - 1) for ratio in ratios), mean(within or [0])


def fit(runs: list[Run], ratio: Callable[[Run, Efficiencies], float] = Run.ratio) -> Efficiencies:
    """A pattern search from a fixed start. Each series counts alike, however many runs it has."""
    weights = [1 / sum(other.series == run.series for other in runs) for run in runs]

    def loss(efficiencies: Efficiencies) -> float:
        return sum(weight * log(ratio(run, efficiencies)) ** 2 for run, weight in zip(runs, weights))

    best, factor = dict.fromkeys(PARTS, 0.5), 1.3
    while factor > 1.0005:
        trials = [{**best, name: min(best[name] * change, 1)} for name in PARTS for change in (factor, 1 / factor)]
        nearest = min(trials, key=loss)
        best, factor = (nearest, factor) if loss(nearest) < loss(best) else (best, factor ** 0.5)
    return best


def left_out(runs: list[Run], key: Callable[[Run], str]) -> list[float]:
    fits = {group: fit([run for run in runs if key(run) != group]) for group in set(map(key, runs))}
    return [run.ratio(fits[key(run)]) for run in runs]


def without_communication(run: Run, efficiencies: Efficiencies) -> float:
    return run.ratio(efficiencies) - run.exposed_ms / run.measured_ms


def write(fitted: Efficiencies, count: int) -> None:
    text = PRESETS.read_text()
    for name, value in fitted.items():
        entry = {"value": round(value, 3), "origin": "fitted", "source": f"{count} training runs on A100 and H100"}
        text = re.sub(rf'("{name}": )\{{.*\}}', rf"\g<1>{json.dumps(entry)}", text)
    PRESETS.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nvsim")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--write", action="store_true", help="put the fit in the GPU presets")
    args = parser.parse_args()

    defaults = json.loads(PRESETS.read_text())["groups"]["gpu"]["presets"]["default"]
    shipped = {name: defaults[name]["value"] for name in PARTS}
    runs = [simulate(args.nvsim, run, shipped) for run in json.loads(args.runs.read_text())]
    fitted, silent = fit(runs), fit(runs, without_communication)
    print("", *(f"{name:24} shipped {shipped[name]:.3f}, fitted {fitted[name]:.3f}" for name in PARTS), sep="\n")
    print(f"\n{'':42} blind  in series")
    for title, ratios in {
        "as shipped": [run.simulated_ms / run.measured_ms for run in runs],
        "as fitted now": [run.ratio(fitted) for run in runs],
        "each series left out of the fit": left_out(runs, lambda run: run.series),
        "each publisher left out of the fit": left_out(runs, lambda run: run.publisher),
        "ignoring communication": [without_communication(run, shipped) for run in runs],
        "ignoring communication, and fitted again": [without_communication(run, silent) for run in runs],
    }.items():
        print(f"{title:42}", *(f"{100 * error:4.1f}%" for error in errors(runs, ratios)), sep=" ")
    if args.write:
        write(fitted, len(runs))


if __name__ == "__main__":
    main()
