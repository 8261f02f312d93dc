#!/usr/bin/env python3
"""Times `nvsim replay` on a 500 MB profile and on a million operations over 64 ranks.

Usage: tests/bench/replay.py build/nvsim [SCRATCH_FOLDER]

Each must take under 60 s of CPU time, and the profile under 1 GB. The profile holds only kernels and their
launches, so it has several times the operations of a real one of its size.
"""
import json
import sys
import tempfile
from pathlib import Path

from measure import measure

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
import traces  # noqa: E402

PROFILE_BYTES = 500e6
RANKS, NODES_OF_A_RANK = 64, 15625
LIMIT_S, LIMIT_MB = 60, 1000


def write_profile(folder: Path) -> list[str]:
    """Rank 0 of 8. Beside every 50 kernels is an All-Reduce, of one of 20 sizes."""
    launch = ('{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":100,"tid":100,"ts":%.3f,"dur":4.5,'
              '"args":{"External id":%d,"cbid":211,"correlation":%d}},\n')
    kernel = ('{"ph":"X","cat":"kernel","name":"%s","pid":0,"tid":%d,"ts":%.3f,"dur":%d,"args":{"queued":0,"device":0,'
              '"context":1,"correlation":%d,"registers per thread":96,"shared memory":0,"blocks per SM":2.5,'
              '"warps per SM":20,"grid":[256,1,1],"block":[256,1,1],"est. achieved occupancy %%":31%s}},\n')
    call = (',"Collective name":"allreduce","In msg nelems":%d,"dtype":"Float","Group size":8,'
            '"Process Group Name":"0","Process Group Ranks":"[0, 1, 2, 3, 4, 5, 6, 7]"')
    with open(folder / "profile.json", "w") as file:
        written = file.write('{"distributedInfo":{"rank":0,"world_size":8},"traceEvents":[\n')
        count = 0
        while written < PROFILE_BYTES:
            count += 1
            start_us = 4e12 + 22 * count
            what = (("ncclDevKernel_AllReduce", 20, start_us, 400, count, call % ((1 + count // 50 % 20) << 18))
                    if count % 50 == 0 else (f"gemm_{count % 300}", 7, start_us, 20, count, ""))
            written += file.write(launch % (start_us - 900, count, count) + kernel % what)
        file.write("{}]}")
    return ["dgx_h100", str(folder / "profile.json")]


def write_chakra(folder: Path) -> list[str]:
    """Compute alternates with All-Reduces in each node. Now and then one between the nodes runs beside those."""
    (folder / "chakra").mkdir()
    groups = {f"tensor{i}": list(range(8 * i, 8 * i + 8)) for i in range(8)}
    groups.update({f"data{i}": list(range(i, RANKS, 8)) for i in range(8)})
    (folder / "chakra" / "groups.json").write_text(json.dumps(groups))
    for rank in range(RANKS):
        nodes, last = [traces.node(0, traces.COMPUTE, us=1)], 0
        for i in range(1, NODES_OF_A_RANK):
            beside = i % 50 == 0
            if i % 2:
                nodes.append(traces.node(i, traces.COMPUTE, [last], us=100 + (i * 7 + rank * 13) % 40))
            else:
                nodes.append(traces.node(i, traces.COLLECTIVE, [last], comm_type=traces.ALL_REDUCE,
                                         comm_size=(25 if beside else 1 + i % 16) << 20,
                                         pg_name=f"data{rank % 8}" if beside else f"tensor{rank // 8}"))
            last = last if beside else i
        (folder / "chakra" / f"job.{rank}.et").write_bytes(traces.chakra(nodes))
    return ["cluster_h100_ib", str(folder / "chakra"), "--set", "nodes=8"]


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    missed = False
    print(f"{'case':22} {'operations':>10} {'CPU (s)':>8} {'wall (s)':>8} {'MB':>6} {'of the limit':>12}")
    for name, write in (("500 MB profile", write_profile), ("64 ranks of Chakra", write_chakra)):
        with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else None) as scratch:
            sample = measure([sys.argv[1], "replay", *write(Path(scratch)), "-j", "1", "--format", "json"])
        share = max(sample.cpu_s / LIMIT_S, sample.memory_mb / LIMIT_MB if write is write_profile else 0)
        print(f"{name:22} {json.loads(sample.output)['operations']:10,} {sample.cpu_s:8.1f} {sample.wall_s:8.1f} "
              f"{sample.memory_mb:6.0f} {share:12.2f}", flush=True)
        missed |= share > 1
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
