"""Traffic over PCIe, C2C, InfiniBand and Ethernet, against rates derived from the links."""
import csv

from harness import ROOT, NvsimTest, slow

PCIE5_GBS = 32 * 16 / 8 * 128 / 130 * 256 / 292
NDR_GBS = 50 * 4096 / 4122
TWO_NODES = ("--set", "nodes=2")


class Networks(NvsimTest):
    def busbw(self, *args):
        return self.row(*args)["busbw_gbs"]

    def copy(self, topology, source, target, *args):
        return self.busbw(topology, "p2p", "256M", "--from", source, "--to", target, *args)

    @slow
    def test_each_copy_runs_at_its_narrowest_link(self):
        self.assertNear(self.copy("dgx_h100", "memory0", "gpu0"), PCIE5_GBS, 0.01)
        self.assertNear(self.copy("dgx_h100", "nvme0", "gpu0", "--read"), 7, 0.01)
        self.assertNear(self.copy("dgx_h100", "gpu0", "nvme0"), 4, 0.01)
        self.assertNear(self.copy("cluster_h100_ib", "gpu0", "gpu9", *TWO_NODES), NDR_GBS, 0.01)
        self.assertNear(self.copy("cluster_h100_ib", "gpu0", "storage0", *TWO_NODES), NDR_GBS / 2, 0.01)
        self.assertNear(self.copy("cluster_h100_roce", "gpu0", "gpu8", *TWO_NODES), PCIE5_GBS, 0.01)

    def test_a_remote_superchips_memory_is_behind_nvlink(self):
        slow_links = (*TWO_NODES, "--set", "nvlink.lane_gbps=50")
        row = self.row("dgx_gh200", "p2p", "256M", "--from", "gpu0", "--to", "memory9", *slow_links)
        self.assertNear(row["busbw_gbs"], self.copy("dgx_gh200", "gpu0", "gpu9", *slow_links), 0.01)
        self.assertEqual(row["bottleneck"], "nvlink")

    def test_two_gpus_share_their_graces_memory(self):
        def step_ms(*copies):
            job = self.write("job.json", {"operations": [
                {"name": source, "collective": "p2p", "from": source, "to": target, "size": "256 MiB"}
                for source, target in copies]})
            return self.json("train", "gb200_nvl72", job, "--set", "nodes=1",
                             "--set", "memory.lane_gbps=300 GB/s")["step_ms"]
        alone_ms = 2**28 / 300e6
        self.assertNear(step_ms(("memory0", "gpu0"), ("memory1", "gpu2")), alone_ms, 0.02)
        self.assertNear(step_ms(("memory0", "gpu0"), ("gpu1", "memory0")), 2 * alone_ms, 0.02)

    @slow
    def test_without_gpudirect_data_crosses_host_memory_twice(self):
        slow_memory = ("--set", "memory.lane_gbps=6 GB/s", *TWO_NODES)
        for fidelity in ("train", "flow"):
            def copy(target, *args):
                return self.copy("cluster_h100_ib", "gpu0", target, *slow_memory, "--fidelity", fidelity, *args)
            self.assertNear(copy("gpu8"), NDR_GBS, 0.01)
            self.assertNear(copy("gpu8", "--set", "gpudirect.rdma=off"), 6 / 2, 0.01)
            self.assertNear(copy("nvme0", "--set", "gpudirect.rdma=off"), 4, 0.01)
            self.assertNear(copy("nvme0", "--set", "gpudirect.storage=off"), 6 / 2, 0.01)

    def test_oversubscription_halves_traffic_that_all_crosses_the_uplinks(self):
        # Each leaf serves one node, and every GPU sends to one in the other node. The links are HDR, because
        # NCCL's proxy thread would hold a send below NDR's rate even at 1:1, and its messages are made free.
        gpus = ",".join(f"{gpu},{gpu + 8}" for gpu in range(8))
        cluster = ("--gpus", gpus, *TWO_NODES, "--set", "layout=plain", "--set", "radix=16", "--set", "nccl.pxn=off",
                   "--set", "infiniband.generation=hdr", "--set", "nccl.peer_message=0")
        for fidelity in ("train", "flow"):
            full, halved = (self.row("cluster_h100_ib", "sendrecv", "1G", *cluster, "--fidelity", fidelity,
                                     "--set", f"oversubscription={ratio}") for ratio in ("1:1", "2:1"))
            self.assertNear(full["busbw_gbs"], NDR_GBS / 2, 0.01)
            self.assertNear(halved["time_us"], 2 * full["time_us"], 0.01)
            self.assertEqual(halved["bottleneck"], "infiniband")

    @slow
    def test_an_incast_on_ethernet_loses_nothing_and_is_slowed_by_ecn(self):
        # Three senders share the receiver's 100GbE link. PFC alone keeps it full, and rate control nearly so.
        matrix = self.write("incast.csv", "0,0,0,0\n1,0,0,0\n1,0,0,0\n1,0,0,0\n")
        full_us = 4 * 192 * 2**20 / (12.5e3 * 4096 / 4178)
        for fidelity in ("packet", "train"):
            paused, marked = (self.row("cluster_h100_roce", "alltoall", "192M", "--set", "nodes=4", "--matrix", matrix,
                                       "--gpus", "0,8,16,24", "--set", "ethernet.generation=100g",
                                       "--set", f"ethernet.ecn={ecn}", "--fidelity", fidelity) for ecn in ("off", "on"))
            self.assertNear(paused["time_us"], full_us, 0.002)
            self.assertGreater(paused["counters"]["pfc_pauses"], 0)
            self.assertEqual(paused["counters"]["ecn_marks"], 0)
            self.assertGreater(marked["counters"]["ecn_marks"], 0)
            self.assertTrue(1.005 * full_us < marked["time_us"] < 1.1 * full_us, marked["time_us"])

    @slow
    def test_ecmp_collides_where_adaptive_routing_does_not(self):
        # Each leaf has as many uplinks as downlinks, so only an uneven spread can make them the limit.
        def busiest_uplink_share(routing):
            row = self.row("cluster_h100_roce", "alltoall", "256M", "--set", "nodes=4", "--set", "layout=plain",
                           "--set", "radix=8", "--set", f"ethernet.routing={routing}", "--links")
            loads = [link["payload_bytes"] for link in row["links"] if link["to"].startswith("spine")]
            return max(loads) / sum(loads), row["time_us"]
        (sprayed, sprayed_us), (hashed, hashed_us) = map(busiest_uplink_share, ("adaptive", "ecmp"))
        self.assertNear(sprayed, 1 / 16, 0.02)
        self.assertGreater(hashed, 1.1 / 16)
        self.assertGreater(hashed_us, 1.1 * sprayed_us)

    def test_a_bridge_serves_only_its_own_pair(self):
        bridged = ("--set", "bridges=true")
        self.assertGreater(self.copy("pcie_8gpu", "gpu0", "gpu1", *bridged), 4 * PCIE5_GBS)
        self.assertNear(self.copy("pcie_8gpu", "gpu1", "gpu2", *bridged), PCIE5_GBS, 0.01)

    def study(self, name, key):
        self.nvsim("sweep", ROOT / "examples" / "studies" / name, "--output", self.folder / "out")
        with open(self.folder / "out" / "results.csv", newline="") as results:
            return {(row[key], row["collective"]): float(row["busbw_gbs"]) for row in csv.DictReader(results)
                    if row["size_bytes"] == str(2**28)}

    @slow
    def test_the_example_of_256_gpus_three_ways(self):
        busbw = self.study("three_fabrics.json", "topology")
        # 248 of a GPU's 255 peers are in other nodes.
        for name, off_node_gbs in (("cluster_h100_ib", 50), ("superpod_h100_nvlink", 225), ("dgx_gh200", 450)):
            self.assertLess(busbw[name, "alltoall"], off_node_gbs * 255 / 248)
            self.assertGreater(busbw[name, "alltoall"], off_node_gbs * 0.55)

    @slow
    def test_the_example_of_nvlink_against_pcie(self):
        busbw = self.study("nvlink_or_pcie.json", "nvlink.enabled")
        self.assertNear(busbw["false", "p2p"], PCIE5_GBS, 0.01)
        self.assertNear(busbw["false", "all_reduce"], 22, 0.1)
        self.assertGreater(busbw["true", "all_reduce"], 8 * busbw["false", "all_reduce"])
