"""Measured curves, and nvsim's runs of them, for the benchmarks that score and fit."""
from __future__ import annotations

import hashlib
import json
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

MIB = 2**20
BANDS = {"large": range(64 * MIB, 2**63), "mid": range(MIB, 64 * MIB), "small": range(MIB)}
# The mean error in percent that each scope aims at, by band. Curves of any other scope are never fitted.
TARGETS = {"domain": (2.5, 7, 9), "cluster": (5, 15, 20), "node": (6, 15, 15), "network": (8, 20, 25),
           "host": (12, 20, 25)}

Row = dict[str, Any]


def band_of(size: int) -> str:
    return next(band for band, sizes in BANDS.items() if size in sizes)


@dataclass
class Curve:
    name: str  # MACHINE__COLLECTIVE__GPUS__PUBLISHER[-VARIANT]
    scope: str
    machine: list[str]  # the topology, and the options that change it
    traffic: list[str]
    points: list[tuple[int, float]]  # bytes, and microseconds

    @property
    def publisher(self) -> str:
        return self.name.split("__")[-1].split("-")[0]

    @property
    def tier(self) -> str:
        """The slowest that its traffic crosses."""
        return {"cluster": "network", "network": "network", "host": "host"}.get(self.scope, "nvlink")


def read_curves(path: Path) -> list[Curve]:
    """A topology is a file in machines/ beside the list, or else a shipped machine."""
    curves = []
    for entry in json.loads(path.read_text(encoding="utf-8")):
        file = path.parent / "machines" / f"{entry['topology']}.json"
        machine = [str(file) if file.exists() else entry["topology"]]
        if version := re.match(r"\d+\.\d+(\.\d+)?", entry.get("nccl", "")):
            machine += ["--set", f"nccl.version={version[0]}"]
        for variable in re.findall(r"NCCL_(?!ALGO|PROTO)\w+=\w+", entry.get("env", "")):
            machine += ["--env", variable]
        traffic = ["--collective", entry["collective"], "--gpus", entry["gpus"]]
        words = iter(entry["args"])
        for word in words:
            if word in ("--set", "--env"):
                machine += [word, next(words)]
            else:
                traffic.append(word)
        curves.append(Curve(entry["name"], entry["scope"], machine, traffic,
                            [(size, time_us) for size, time_us in entry["points"]]))
    return curves


@dataclass
class Simulator:
    nvsim: Path
    cache: Path | None = None  # a folder that keeps each answer, for as long as the binary is the same

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.nvsim.read_bytes()).hexdigest()

    def ask(self, arguments: list[str]) -> Any:
        key = hashlib.sha256(json.dumps([self.digest, arguments]).encode()).hexdigest()
        if self.cache and (self.cache / key).exists():
            return json.loads((self.cache / key).read_text(encoding="utf-8"))
        done = subprocess.run([str(self.nvsim), *arguments, "--format", "json"], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"nvsim {' '.join(arguments)}: {done.stderr.strip()}")
        if self.cache:
            self.cache.mkdir(parents=True, exist_ok=True)
            (self.cache / key).write_text(done.stdout, encoding="utf-8")
        return json.loads(done.stdout)

    def run(self, curve: Curve, sizes: list[int], options: list[str]) -> list[Row]:
        rows: list[Row] = self.ask(["run", *curve.machine, *curve.traffic, "--sizes", ",".join(map(str, sizes)),
                                    "-j", "1", *options])["results"]
        return rows

    def parameters(self, curve: Curve) -> list[Row]:
        parameters: list[Row] = self.ask(["info", *curve.machine, "--parameters"])["parameters"]
        return parameters
