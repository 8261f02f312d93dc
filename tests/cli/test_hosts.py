"""The ways through a host: peer-to-peer, host memory, ACS and GPUDirect RDMA.

Measured figures are bus bandwidths in GB/s, from the threads of NVIDIA/nccl and NVIDIA/nccl-tests that each test names.
"""
from harness import NvsimTest, slow

PCIE4_LINE_GBS = 16 * 16 / 8 * 128 / 130
TWO_A100_NODES = ("superpod_a100", "--set", "nodes=2")


class HostTest(NvsimTest):
    def box(self, model, pcie, per_socket, per_switch=0, **settings):
        """Two sockets, with cards on their root ports or `per_switch` to a PCIe switch."""
        gpus = 2 * per_socket
        switches = gpus // per_switch if per_switch else 0
        above = f"pcie_switch{{g // {per_switch}}}" if per_switch else f"cpu{{g // {per_socket}}}"
        return self.write("box.json", {
            "set": {"gpu.model": model, "pcie.generation": pcie, **settings},
            "devices": [{"kind": "gpu", "count": gpus}, {"kind": "cpu", "count": 2},
                        {"kind": "host_memory", "count": 2}, {"kind": "pcie_switch", "count": switches}],
            "links": [{"for": {"g": gpus}, "from": "gpu{g}", "to": above},
                      {"for": {"s": switches}, "from": "pcie_switch{s}", "to": f"cpu{{2 * s // {switches}}}"},
                      {"for": {"c": 2}, "from": "cpu{c}", "to": "memory{c}"}, {"from": "cpu0", "to": "cpu1"}]})

    def busbw(self, topology, *args):
        return self.row(topology, "all_reduce", "1G", *args)["busbw_gbs"]

    def traffic(self, topology, collective, *args):
        """The payload bytes from one device to another, in a run of 1 MiB."""
        links = self.row(topology, collective, "1M", "--links", *args)["links"]
        return {(link["from"], link["to"]): link["payload_bytes"] for link in links if link["payload_bytes"]}

    def uses_memory(self, topology, *args, collective="sendrecv"):
        return any(to.startswith("memory") for _, to in self.traffic(topology, collective, *args))


class PeerToPeer(HostTest):
    @slow
    def test_nccl_decides_by_card_and_distance(self):
        amd = ("--set", "socket.generation=xgmi")
        for model, gpus, options, through_memory in [
                ("l40s", "0,1", (), False), ("l40s", "0,2", (), True), ("rtx4090", "0,1", (), True),
                ("l40s", "0,4", amd, False), ("l40s", "0,2,4", amd, True), ("rtx4090", "0,4", amd, True),
                ("l40s", "0,2,4", (*amd, "--set", "nccl.version=2.22"), False),
                ("rtx4090", "0,4", ("--set", "gpudirect.p2p=on"), False),
                ("l40s", "0,1", ("--env", "NCCL_P2P_DISABLE=1"), True),
                ("l40s", "0,2", ("--env", "NCCL_P2P_LEVEL=PHB"), False),
                ("l40s", "0,4", ("--env", "NCCL_P2P_LEVEL=3"), True)]:
            with self.subTest(model=model, gpus=gpus, options=options):
                self.assertEqual(self.uses_memory(self.box(model, 4, 4, 2), "--gpus", gpus, *options), through_memory)

    def test_a_copy_is_direct_at_any_distance_if_the_cards_allow(self):
        for model, through_memory in [("l40s", False), ("rtx4090", True)]:
            box = self.box(model, 4, 4, 2)
            self.assertEqual(self.uses_memory(box, "--gpus", "0,7", collective="p2p"), through_memory)

    def test_data_is_written_to_the_receivers_memory_and_read_back(self):
        route = ["gpu0", "cpu0", "cpu1", "memory1", "cpu1", "gpu1"]
        self.assertEqual(self.traffic(self.box("rtx4090", 4, 1), "p2p"), dict.fromkeys(zip(route, route[1:]), 2**20))

    def test_geforce_cards_under_a_switch_share_its_uplink(self):
        # nccl-tests 307: each of four cards sends up it, and receives down it.
        self.assertTrue(0.6 < self.busbw(self.box("rtx4090", 4, 4, 4)) / (PCIE4_LINE_GBS / 4) < 1)
        # nccl 1309: so a pair under one switch has half of it each, and a pair far apart all of it.
        pairs = self.box("rtx4090", 4, 2, 2)
        self.assertLess(self.busbw(pairs, "--gpus", "2,3"), 0.65 * self.busbw(pairs, "--gpus", "0,3"))

    def test_the_root_complex_limits_cards_on_root_ports(self):
        # nccl 1639: 35 on four RTX 5090 and 28 on eight. nccl 1130: four do better on two sockets than on one.
        box = self.box("rtx5090", 5, 4)
        four = self.busbw(box, "--gpus", "0-3")
        self.assertNear(four, 35, 0.25)
        self.assertNear(self.busbw(box), 28, 0.25)
        self.assertGreater(self.busbw(box, "--gpus", "0,1,4,5"), 1.1 * four)
        # Four cards each write and read, so each has an eighth.
        self.assertNear(self.busbw(box, "--gpus", "0-3", "--set", "cpu.root_complex_gbs=80"), 80 / 8, 0.05)

    def test_without_peer_to_peer_nvlink_goes_unused(self):
        row = self.row("dgx_h100", "all_reduce", "1G", "--env", "NCCL_P2P_DISABLE=1")
        self.assertEqual(row["bottleneck"], "socket")
        self.assertNear(row["busbw_gbs"], 22, 0.05)  # NCCL's rate for the link between Sapphire Rapids CPUs

    def test_without_shared_memory_the_network_takes_over(self):
        neither = ("--env", "NCCL_P2P_DISABLE=1", "--env", "NCCL_SHM_DISABLE=1")
        links = self.traffic("cluster_h100_ib", "sendrecv", "--set", "nodes=1", "--gpus", "0,1", *neither)
        self.assertEqual(links["gpu0", "pcie_switch0"], links["nic1", "pcie_switch1"])
        self.assertFalse(any(to.startswith("cpu") for _, to in links))
        self.assertIn("loopback", self.nvsim("run", "dgx_h100", "--sizes", "8", *neither, status=2).stderr)

    def test_a_copy_pays_its_own_start_up(self):
        def time_us(*args):
            return self.row("pcie_8gpu", "p2p", "8K", *args)["time_us"]
        self.assertEqual(time_us("--set", "nccl.launch=50us"), time_us())
        self.assertNear(time_us("--set", "gpu.copy_start=10us") - time_us("--set", "gpu.copy_start=0"), 10, 1e-6)

    def test_each_card_has_its_own_bridge_rate(self):
        # nccl-tests 74: nvidia-smi prints 14.062 GB/s for each link of an A6000.
        pair = self.write("pair.json", {"devices": [{"kind": "gpu", "count": 2}],
                                        "links": [{"from": "gpu0", "to": "gpu1", "count": 2}]})
        for model, link_gbs in [("a6000", 14.06), ("rtx3090", 14.06), ("a5000", 14.06), ("a30", 25), ("rtx2080ti", 25)]:
            info = self.json("info", pair, "--set", f"gpu.model={model}")
            self.assertNear(info["gpu_nvlink_gbs"], 2 * link_gbs, 0.001)


class Nics(HostTest):
    @slow
    def test_rdma_off_costs_what_was_measured(self):
        # nccl-tests 152; nccl 1412 and 1303.
        off = ("--set", "gpudirect.rdma=off")
        self.assertNear(self.busbw(*TWO_A100_NODES, "--set", "nics=4", *off), 30, 0.25)
        self.assertNear(self.busbw(*TWO_A100_NODES, "--set", "nics=4", "--algo", "ring", *off), 30, 0.25)
        self.assertNear(self.busbw("cluster_h100_ib", "--set", "nodes=2", *off), 41, 0.25)
        self.assertNear(self.busbw("cluster_h100_ib", "--set", "nodes=2", "--algo", "nvls_tree", *off), 41, 0.25)

    def test_rdma_off_is_named_as_the_bottleneck_of_large_messages(self):
        def bottleneck(size, rdma):
            return self.row("cluster_h100_ib", "all_reduce", size, "--set", "nodes=2", "--algo", "ring",
                            "--set", f"gpudirect.rdma={rdma}")["bottleneck"]

        self.assertEqual((bottleneck("64M", "off"), bottleneck("1K", "off")), ("rdma_off", "latency"))
        self.assertNotEqual(bottleneck("64M", "on"), "rdma_off")

    def test_ll128_needs_a_nic_beside_the_gpu(self):
        def protocol(*args):
            return self.row("cluster_h100_ib", "all_gather", "4M", "--set", "nodes=2", *args)["proto"]
        self.assertEqual(protocol(), "ll128")
        self.assertNotEqual(protocol("--env", "NCCL_NET_GDR_LEVEL=0"), "ll128")

    def test_acs_halves_what_a_switch_passes(self):
        # nccl 949: 27 against 48. Data to and from the NIC each cross the uplink both ways.
        self.assertNear(self.busbw(*TWO_A100_NODES, "--set", "nics=2"), 48, 0.1)
        self.assertNear(self.busbw(*TWO_A100_NODES, "--set", "nics=2", "--set", "pcie.acs=on"), 27, 0.1)

    def test_acs_on_one_link_concerns_its_device_alone(self):
        links = self.traffic("superpod_a100", "p2p", "--set", "nodes=2", "--gpus", "0,8", "--set", "gpu8/pcie0.acs=on")
        self.assertEqual([ends for ends in sorted(links) if "cpu" in ends[0] + ends[1]],
                         [("cpu2", "pcie_switch4"), ("pcie_switch4", "cpu2")])

    def test_rdma_reaches_as_far_as_nccl_lets_it(self):
        # With four NICs, the odd GPUs reach theirs through the CPU.
        far = ("cluster_h100_ib", "--set", "nodes=2", "--set", "nics=4", "--gpus", "1,9")
        self.assertTrue(self.uses_memory(*far))
        self.assertFalse(self.uses_memory(*far, "--env", "NCCL_NET_GDR_LEVEL=PHB"))
        said = self.nvsim("run", *far, "--env", "NCCL_NET_GDR_LEVEL=near", status=2).stderr
        self.assertIn("unknown distance 'near'", said)

    def nics_used(self, hca, *args):
        links = self.traffic("superpod_a100", "all_gather", "--set", "nodes=2", "--algo", "ring", "--proto", "simple",
                             "--set", "nccl.channels=16", "--env", f"NCCL_IB_HCA={hca}", *args)
        return sorted(int(source[3:]) for source, to in links if source.startswith("nic") and to.startswith("leaf"))

    def test_ib_hca_chooses_the_nics(self):
        self.assertEqual(self.nics_used("mlx5_1:1,mlx5_6"), [1, 6, 9, 14])
        self.assertEqual(self.nics_used("^=mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4"), [5, 6, 7, 13, 14, 15])
        self.assertEqual(self.nics_used("ib", "--set", "nic2.hca=ibp3", "--set", "nic10.hca=ibp3"), [2, 10])

    def test_names_from_another_machine_choose_nothing(self):
        self.assertEqual(self.nics_used("mlx5_0,mlx5_11"), list(range(16)))
        said = self.nvsim("run", *TWO_A100_NODES, "--sizes", "8", "--env", "NCCL_IB_HCA=mlx5_0,mlx5_11").stderr
        self.assertIn("NCCL_IB_HCA changes nothing: no NIC is called mlx5_11", said)
