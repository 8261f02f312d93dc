"""Seeded jobs of overlapping collectives, for test_skipping.py and tests/bench/skipping.py."""
import random

NODES = ["dgx_a100", "dgx_h100"]
MACHINES = [*NODES, "dgx1_v100", "cluster_h100_ib --set nodes=2", "superpod_a100 --set nodes=2"]
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "sendrecv"]


def draw_job(seed, machines, unit_gib):
    """Returns a machine's words, and a job of two or three collectives of 1 to 4 units, some of which start late."""
    draw = random.Random(seed)
    machine = draw.choice(machines).split()
    gpu_count = 16 if "nodes=2" in machine else 8
    operations = []
    for number in range(draw.choice([2, 2, 3])):
        size = draw.choice([4, gpu_count])
        # NVLink does not join just any four GPUs of a DGX-1.
        gpus = range(size) if machine == ["dgx1_v100"] else sorted(draw.sample(range(gpu_count), size))
        call = {"name": f"call{number}", "collective": draw.choice(COLLECTIVES),
                "size": f"{draw.randint(1, 4) * unit_gib}G", "gpus": ",".join(map(str, gpus))}
        if draw.random() < 0.3:
            operations.append({"name": f"wait{number}", "compute": f"{draw.randint(1, 10) * unit_gib}ms"})
            call["after"] = f"wait{number}"
        operations.append(call)
    return machine, {"operations": operations}
