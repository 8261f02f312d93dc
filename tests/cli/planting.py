"""Logs of machines with a planted cause, as a real machine would write them: with scatter, and no word from nvsim."""
import math

# The median gap between two real nodes of one kind, in rows from 64 MiB, from 1 MiB and below. For normal errors
# that is 0.954 standard deviations of one node.
SCATTER = ((64 << 20, 0.008 / 0.954), (1 << 20, 0.038 / 0.954), (0, 0.058 / 0.954))


def row(collective, ranks, size, time_us):
    """A row as nccl-tests prints it. Broadcast and reduce have root 0."""
    rooted = collective in ("broadcast", "reduce", "gather", "scatter")
    whole = collective in ("all_reduce", "broadcast", "reduce", "sendrecv")
    factor = 2 * (ranks - 1) / ranks if collective == "all_reduce" else 1 if whole else (ranks - 1) / ranks
    operation = "sum" if "reduce" in collective or collective == "sendrecv" else "none"
    algbw = size / time_us / 1e3
    half = f"{time_us:9.2f} {algbw:7.2f} {algbw * factor:7.2f}"
    in_place = "N/A" if collective in ("alltoall", "sendrecv") else 0
    return (f"{size:12} {size // 4 // (1 if whole else ranks):13} float {operation:>7} {0 if rooted else -1:7} "
            f"{half} 0 {half} {in_place}\n")


def devices(hosts, per_host, name="", groups=1):
    return "".join(f"#  Rank {rank:2} Group {rank % groups:2} Pid 7 on {hosts[rank // per_host]} "
                   f"device {rank % per_host:2} [0x07] {name}\n" for rank in range(len(hosts) * per_host))


def as_real(results, rng, hosts=("a",), slowdown=1.0):
    """The log of a run's JSON rows. Half the variance is the machine's, and half is each row's own."""
    machine, text, last = rng.gauss(0, 1), "", None
    for result in results:
        collective, ranks, size = result["collective"], result["gpus"], result["size_bytes"]
        if collective != last:
            text += f"# Collective test starting: {collective}_perf\n" + devices(hosts, ranks // len(hosts))
        last = collective
        deviation = next(share for least, share in SCATTER if size >= least)
        factor = slowdown * math.exp(deviation * (machine + rng.gauss(0, 1)) / math.sqrt(2))
        text += row(collective, ranks, size, result["time_us"] * factor)
    return text


# Each machine's options and nodes.
MACHINES = {
    "dgx_h100": (["dgx_h100"], 1),
    "dgx_a100": (["dgx_a100"], 1),
    "dgx_b200": (["dgx_b200"], 1),
    "pcie_8gpu": (["pcie_8gpu"], 1),
    "h100_2": (["cluster_h100_ib", "--set", "nodes=2"], 2),
    "a100_2": (["superpod_a100", "--set", "nodes=2", "--set", "nics=4"], 2),
    "h100_4": (["cluster_h100_ib", "--set", "nodes=4"], 4),
}
NODES = ("dgx_h100", "dgx_a100", "dgx_b200")
CLUSTERS = ("h100_2", "a100_2", "h100_4")
# The kind that should be named, the machines, and the options. What is in braces is drawn at random.
CAUSES = [
    ("gpudirect_off", CLUSTERS, "--set gpudirect.rdma=off"),
    ("acs_on", (*CLUSTERS, "pcie_8gpu"), "--set pcie.acs=on"),
    ("p2p_off", (*NODES[:2], "pcie_8gpu"), "--set gpudirect.p2p=off"),
    ("slow_nic", CLUSTERS, "--fault link_slow,on=nic{nic}/infiniband0,rate={rate}"),
    ("fewer_nics", CLUSTERS, "--fault link_down,on=nic{nic}/infiniband0"),
    ("fewer_nics", CLUSTERS, "--env NCCL_IB_HCA=mlx5_0"),
    ("slow_network", CLUSTERS, "--set infiniband.lane_gbps=25"),
    ("other_algorithm", NODES, "--env NCCL_ALGO=allreduce:Tree"),
    ("other_algorithm", ("dgx_h100", "dgx_a100", "h100_2"), "--env NCCL_PROTO=LL"),
    ("gpu_off_nvlink", NODES, "--set gpu{gpu}/link*.enabled=false"),
    ("pcie_fallback", NODES[:2], "--set nvlink.enabled=false"),
    ("nvls_off", ("dgx_h100", "dgx_b200"), "--set nccl.nvls=off"),
    ("switch_down", NODES, "--fault switch_down,on=nvswitch{switch}"),
    ("links_down", NODES,
     "--fault link_down,on=gpu{gpu}/link{links[0]} --fault link_down,on=gpu{gpu}/link{links[1]}"),
    ("reduced_width", ("pcie_8gpu", "a100_2"), "--set gpu{gpu}/pcie0.lanes=4"),
]


def planted_log(run, machine, options, rng, collectives="all_reduce,alltoall", sizes="16M,64M,256M"):
    """`run` takes the words after `nvsim`, and returns the JSON."""
    words, nodes = MACHINES[machine]
    options = options.format(gpu=rng.randrange(8), nic=rng.randrange(4 * nodes), rate=rng.choice((0.5, 0.25)),
                             switch=rng.randrange(2), links=rng.sample(range(12), 2)).split()
    results = run("run", *words, "--collective", collectives, "--sizes", sizes, *options)["results"]
    return as_real(results, rng, [f"host{node}" for node in range(nodes)])
