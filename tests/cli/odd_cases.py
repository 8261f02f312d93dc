"""Seeded cases for the differential and metamorphic tests: odd machines, collectives, errors and faults."""
from __future__ import annotations

import json
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

COLLECTIVES = ["all_reduce", "all_reduce", "alltoall", "alltoall", "all_gather", "reduce_scatter", "broadcast",
               "sendrecv", "p2p"]
# Recovery that fits inside a run of a millisecond or less.
QUICK_RECOVERY = ["recovery.detect_time=20us", "recovery.drain_time=2us", "recovery.recalibration_time=5us",
                  "recovery.retrain_time=30us"]
SHIPPED = ["dgx_a100", "dgx_h100", "dgx1_v100", "gh200_quad"]
Links = list[tuple[str, str, int]]


def torus(draw: random.Random) -> tuple[int, int, Links]:
    """Like the other shapes, it returns the GPUs, the switches and the links."""
    x, y = draw.choice([(3, 3), (3, 4), (4, 4), (6, 1), (8, 1)])
    count = draw.randint(1, 2)
    links = [(f"gpu{i}", f"gpu{(i + y) % (x * y)}", count) for i in range(x * y)]
    links += [(f"gpu{i}", f"gpu{i - i % y + (i + 1) % y}", count) for i in range(x * y) if y > 1]
    return x * y, 0, links


def dumbbell(draw: random.Random) -> tuple[int, int, Links]:
    left, right, count = draw.randint(2, 6), draw.randint(2, 6), draw.randint(2, 6)
    links = [(f"gpu{i}", f"nvswitch{int(i >= left)}", count) for i in range(left + right)]
    return left + right, 2, [*links, ("nvswitch0", "nvswitch1", draw.randint(2, 4))]


def tapered_tree(draw: random.Random) -> tuple[int, int, Links]:
    leaves, each, count = draw.randint(2, 4), draw.randint(2, 4), draw.randint(2, 4)
    links = [(f"gpu{i}", f"nvswitch{i // each}", count) for i in range(leaves * each)]
    links += [(f"nvswitch{i}", f"nvswitch{leaves + spine}", draw.randint(1, 3))
              for i in range(leaves) for spine in range(2)]
    return leaves * each, leaves + 2, links


def uneven_star(draw: random.Random) -> tuple[int, int, Links]:
    gpus, switches = draw.randint(3, 10), draw.randint(1, 3)
    return gpus, switches, [(f"gpu{i}", f"nvswitch{k}", draw.randint(2, 5))
                            for i in range(gpus) for k in range(switches)]


def even_star(draw: random.Random) -> tuple[int, int, Links]:
    gpus, switches, count = draw.randint(3, 8), draw.randint(2, 3), draw.randint(1, 3)
    return gpus, switches, [(f"gpu{i}", f"nvswitch{k}", count) for i in range(gpus) for k in range(switches)]


def machine_of(shape: tuple[int, int, Links], generation: int) -> dict[str, Any]:
    gpus, switches, links = shape
    devices = [{"kind": "gpu", "count": gpus}] + [{"kind": "nvswitch", "count": switches}] * (switches > 0)
    return {"set": {"gpu.model": "h100", "nvlink.generation": generation}, "devices": devices,
            "links": [{"from": a, "to": b, "count": count} for a, b, count in links]}


@dataclass
class Case:
    machine: str | dict[str, Any]
    collective: str
    options: list[str] = field(default_factory=list)
    size_bytes: int = 1 << 20

    def run(self, nvsim: str, folder: Path, *more: str) -> tuple[Any, str]:
        """The row, and the warnings."""
        machine = self.machine
        if isinstance(machine, dict):
            (folder / "machine.json").write_text(json.dumps(machine))
            machine = str(folder / "machine.json")
        done = subprocess.run([nvsim, "run", machine, "--collective", self.collective, "--sizes", str(self.size_bytes),
                               *self.options, *more, "--format", "json"], capture_output=True, text=True, timeout=600)
        if done.returncode != 0:
            raise RuntimeError(f"{self}: {done.stderr}")
        return json.loads(done.stdout)["results"][0], done.stderr

    def grow_to(self, packet_hops: float, nvsim: str, folder: Path) -> None:
        """Sets the size at which packets cross about this many links, or more if their flags take room."""
        row, _ = self.run(nvsim, folder, "--fidelity", "train", "--links")
        small_packets = sum(link["payload_bytes"] for link in row["links"]) / 128
        data_share = {"ll": 0.5, "ll128": 120 / 128}.get(row["proto"], 1)
        self.size_bytes = round(self.size_bytes * packet_hops / small_packets / data_share / 4096) * 4096


def settings(*values: str) -> list[str]:
    return [word for value in values for word in ("--set", value)]


def draw_fault(draw: random.Random) -> list[str]:
    """One that every machine here survives."""
    link, at = f"gpu{draw.randint(0, 1)}/link{draw.randint(0, 1)}", f"at={draw.randint(15, 60)}us"
    fault = draw.choice([f"link_down,on={link}", f"link_down,on={link},{at}", f"link_flap,on={link},{at},for=10us",
                         f"lane_down,on={link}", f"ber,on={link},rate=1.5e-3,{at}"])
    return ["--fault", fault, *settings(*QUICK_RECOVERY, "recovery.lane_policy=half", "nvlink.fec=rs544")]


def draw_twist(draw: random.Random, kind: str) -> list[str]:
    if kind == "buffers":
        return settings(f"nvlink.buffer_bytes={draw.choice([2, 4, 8, 16])}K")
    if kind == "slow link":
        return settings(f"gpu{draw.randint(0, 1)}/link0.lane_gbps={draw.choice([2, 5, 10, 25])}")
    if kind == "errors":
        return settings("nvlink.fec=none", f"nvlink.ber={draw.choice([1e-8, 1e-7, 1e-6, 3e-6, 1e-5])}")
    return draw_fault(draw)


def draw_case(seed: int, nvsim: str, folder: Path, scale: float = 1) -> Case:
    """A case that is too large for `auto` to start with packets."""
    draw = random.Random(seed)
    shape = draw.choice([torus, torus, dumbbell, dumbbell, tapered_tree, uneven_star, None])
    case = Case(machine_of(shape(draw), draw.randint(3, 5)) if shape else draw.choice(SHIPPED),
                draw.choice(COLLECTIVES), ["--seed", str(seed)])
    case.grow_to(scale * 2.6e6 * 2 ** draw.random(), nvsim, folder)
    twists = draw.sample(["buffers", "slow link", draw.choice(["errors", "fault"])], draw.choice([0, 1, 1, 1, 2]))
    for kind in twists:
        case.options += draw_twist(draw, kind)
    return case


@dataclass
class Comparison:
    case: Case
    error: float  # of auto's time, as a share of packet's
    fidelity: str  # that auto ended with
    warned: bool


def compare_grains(seed: int, nvsim: str, folder: Path, scale: float = 1) -> Comparison:
    case = draw_case(seed, nvsim, folder, scale)
    auto, warnings = case.run(nvsim, folder)
    packet, _ = case.run(nvsim, folder, "--fidelity", "packet")
    return Comparison(case, auto["time_us"] / packet["time_us"] - 1, auto["fidelity"], "may be off" in warnings)
