"""Seeded random cases for comparing folded runs with `--fold off`: cluster shapes, routings, collectives and faults."""
import random

TRAFFIC = [("all_reduce", "ring"), ("all_reduce", "tree"), ("all_reduce", "auto"), ("all_reduce", "nvls_tree"),
           ("all_gather", "ring"), ("reduce_scatter", "auto"), ("alltoall", "auto"), ("sendrecv", "auto")]
CHAINS = [("broadcast", "auto"), ("reduce", "auto")]
ODDITIES = ["--set nics=4", "--set nccl.pxn=off", "--set gpudirect.rdma=off", "--set pcie.acs=on",
            "--set nccl.ideal=on", "--set nccl.version=2.19", "--env NCCL_TESTS_SPLIT=MOD2",
            "--env NCCL_IB_HCA=mlx5_0,mlx5_2"]


def fault(draw, nodes):
    nic, gpu = f"nic{draw.randrange(4 * nodes)}", f"gpu{draw.randrange(8 * nodes)}"
    return draw.choice([f"link_down,on={nic}/infiniband0", f"link_slow,on={nic}/infiniband0,rate=0.5",
                        f"link_down,on={gpu}/link3", f"lane_down,on={gpu}/link3/lane0",
                        f"link_slow,on={nic}/infiniband0,rate=0.5,at=100us", f"link_down,on={gpu}/link5,at=100us",
                        "link_down,on=spine0/infiniband0", f"gpu_slow,on={gpu},rate=0.5"])


def case(seed, traffic=TRAFFIC):
    """The arguments of `nvsim run`, and the seeds over which to average them."""
    draw = random.Random(seed)
    collective, algo = draw.choice(traffic)
    routing = draw.choice(["adaptive", "adaptive", "static", "ecmp"])
    machine = "cluster_h100_ib" if algo == "nvls_tree" else draw.choice(["cluster_h100_ib", "superpod_a100"])
    nodes = draw.choice([4, 7, 8, 11] if collective == "alltoall" else [4, 6, 8, 11, 12, 16])
    if traffic is CHAINS:  # shorter ones are not folded
        nodes = draw.choice([32, 37, 48])
    settings = {"nodes": nodes, "radix": 16 if nodes > 8 else draw.choice([8, 16]), "infiniband.routing": routing,
                "layout": draw.choice(["rail", "rail", "plain"]), "oversubscription": draw.choice([1, 1, 2])}
    words = [machine, "--collective", collective, "--algo", algo, "--sizes", draw.choice(["4M", "32M", "128M"]),
             "--fidelity", "train"]
    for name, value in settings.items():
        words += ["--set", f"{name}={value}"]
    if draw.random() < 0.4:
        words += ["--fault", fault(draw, nodes)]
    if draw.random() < 0.4:
        words += draw.choice(ODDITIES).split()
    return words, range(1, 5) if routing == "ecmp" else [1]
