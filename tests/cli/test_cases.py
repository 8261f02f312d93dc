"""Questions that users of NCCL and of other simulators have asked, with the answers they were given.

Figures are busbw in GB/s. Each test names the public report that it comes from.
"""
from collections import Counter

from harness import NvsimTest, slow


@slow
class CaseTest(NvsimTest):
    def all_reduce(self, topology, *args):
        return self.row(topology, "all_reduce", "8G", *args)["busbw_gbs"]


class OneDomain(CaseTest):
    def test_nvls_reports_more_than_line_rate_with_no_link_above_it(self):
        """nccl-tests 212 and 272"""
        self.assertNear(self.all_reduce("dgx_h100", "--algo", "ring"), 370, 0.02)
        row = self.row("dgx_h100", "all_reduce", "8G", "--links")
        self.assertEqual(row["algo"], "nvls")
        self.assertNear(row["busbw_gbs"], 480, 0.02)
        self.assertLessEqual(max(link["wire_bytes"] for link in row["links"]) / row["time_us"] / 1000, 25)

    def test_nvls_gains_with_each_gpu_and_the_ring_does_not(self):
        """nccl 1455"""
        for gpus, nvls_gbs in ((5, 420), (6, 440), (7, 460), (8, 480)):
            with self.subTest(gpus=gpus):
                self.assertNear(self.all_reduce("dgx_h100", "-g", gpus, "--algo", "nvls"), nvls_gbs, 0.02)
                self.assertNear(self.all_reduce("dgx_h100", "-g", gpus, "--algo", "ring"), 367.5, 0.02)

    def test_an_a100_never_reaches_300(self):
        """nccl-tests 149"""
        self.assertNear(self.all_reduce("dgx_a100"), 230, 0.03)

    def test_four_unequal_switches_are_as_good_as_one(self):
        """SimAI 60"""
        one_switch = self.write("one.json", {
            "devices": [{"kind": "gpu", "count": 8}, {"kind": "nvswitch", "ports": 144}],
            "links": [{"for": {"g": 8}, "from": "gpu{g}", "to": "nvswitch0", "count": 18}]})
        row = self.row("dgx_h100", "all_reduce", "8G", "--algo", "ring", "--links")
        self.assertNear(row["busbw_gbs"], self.all_reduce(one_switch, "--algo", "ring"), 0.005)
        carried = Counter()
        for link in row["links"]:
            carried[link["to"]] += link["payload_bytes"] * (link["from"] == "gpu0")
        for switch, links in enumerate((5, 4, 4, 5)):
            self.assertNear(carried[f"nvswitch{switch}"] / sum(carried.values()), links / 18, 0.005)

    def test_flags_cap_the_forced_protocols(self):
        """nccl 281"""
        ll, ll128, simple = (self.all_reduce("dgx_h100", "--algo", "ring", "--proto", proto)
                             for proto in ("ll", "ll128", "simple"))
        self.assertLess(ll, simple / 2)
        self.assertLess(ll128, simple * 120 / 128)
        self.assertGreater(ll128, 1.5 * ll)

    def test_a_link_or_a_switch_down(self):
        """nccl 2329, SimAI 59"""
        whole = self.row("dgx_h100", "p2p", "4G")["busbw_gbs"]
        for fault, links in (("link_down,on=gpu0/link7", 17), ("switch_down,on=nvswitch1", 14),
                             ("switch_down,on=nvswitch3", 13)):
            with self.subTest(fault):
                self.assertNear(self.row("dgx_h100", "p2p", "4G", "--fault", fault)["busbw_gbs"],
                                whole * links / 18, 0.005)

    def test_errors_slow_a_run_or_fail_it_but_never_hang_it(self):
        """SimAI 184, astra-network-ns3 12"""
        run = "dgx1_v100", "all_reduce", "64M"
        noisy = self.row(*run, "--set", "nvlink.ber=1e-6")
        self.assertEqual(noisy["wrong"], 0)
        self.assertGreater(noisy["time_us"], 1.1 * self.row(*run)["time_us"])
        self.assertEqual(self.row(*run, "--set", "nvlink.ber=0.1", status=3)["status"], "failed")

    def test_gpus_that_share_no_link_are_relayed_at_the_narrower_hop(self):
        """nccl 819. Both ways from 0 to 5 have a hop of one link."""
        relayed = self.row("dgx1_v100", "p2p", "4G", "--gpus", "0,5", "--links")
        self.assertNear(relayed["busbw_gbs"], 25 * 256 / 272, 0.005)
        self.assertIn({link["to"] for link in relayed["links"] if link["from"] == "gpu0"}, ({"gpu1"}, {"gpu4"}))

    def test_a_subset_that_cannot_close_a_ring_falls_back_to_pcie(self):
        """nccl 301 and 179"""
        done = self.nvsim("run", "dgx1_v100", "--collective", "all_reduce", "--sizes", "1M", "--gpus", "0,1,5")
        self.assertIn("falls back to PCIe", done.stderr)
        self.assertLess(self.all_reduce("dgx1_v100", "--gpus", "0,1,5"),
                        self.all_reduce("dgx1_v100", "--gpus", "0,2,3") / 3)

    def test_a_mesh_peaks_only_with_all_its_gpus_and_a_switch_with_any(self):
        """nccl 258"""
        self.assertNear(self.all_reduce("dgx1_v100"), 130, 0.03)
        for gpus in (2, 4, 6):
            self.assertLess(self.all_reduce("dgx1_v100", "-g", gpus), 100)
        for gpus in (2, 4, 8, 16):
            self.assertNear(self.all_reduce("dgx2", "-g", gpus), 121, 0.03)


class AcrossNodes(CaseTest):
    def test_a_ring_grows_with_the_nics(self):
        """nccl-tests 119"""
        for generation, nic_gbs in (("edr", 12), ("hdr", 24)):
            for nics in (1, 2, 4, 8):
                with self.subTest(generation=generation, nics=nics):
                    busbw = self.all_reduce("superpod_a100", "--algo", "ring", "--set", "nodes=2",
                                            "--set", f"nics={nics}", "--set", f"infiniband.generation={generation}")
                    self.assertNear(busbw, nics * nic_gbs, 0.05)

    def test_alltoall_is_bound_by_one_gpus_nic(self):
        """nccl-tests 130"""
        for nodes in (2, 4, 8):
            row = self.row("superpod_a100", "alltoall", "4G", "--set", f"nodes={nodes}")
            # A GPU's NIC carries (nodes - 1) / nodes of its data, and busbw counts (gpus - 1) / gpus of it.
            self.assertNear(row["busbw_gbs"], 24 * nodes / (nodes - 1) * (1 - 1 / (8 * nodes)), 0.02)


class Behaviour(CaseTest):
    def test_a_setting_has_its_effect_or_a_warning(self):
        """astra-sim 207, SimAI 208"""
        self.assertNear(self.all_reduce("dgx_a100", "--set", "nvlink.lane_gbps=25"),
                        self.all_reduce("dgx_a100") / 2, 0.03)
        for idle in (("--set", "pcie.generation=3"), ("--fault", "link_down,on=gpu7/link0")):
            done = self.nvsim("run", "dgx_a100", "--collective", "p2p", "--sizes", "1M", *idle)
            self.assertIn("warning", done.stderr)

    def test_sizes_of_zero_below_the_rank_count_and_past_32_bits(self):
        """SimAI 127 and 197"""
        rows = self.json("run", "dgx_h100", "--collective", "all_reduce,all_gather", "--sizes", "0,7,5G,40G")["results"]
        self.assertEqual([row["size_bytes"] for row in rows], [0, 4, 5 << 30, 40 << 30, 0, 0, 5 << 30, 40 << 30])
        self.assertEqual(rows[0]["busbw_gbs"], 0)
        self.assertNear(rows[3]["time_us"], 8 * rows[2]["time_us"], 0.02)

    def test_awkward_groups_finish_or_are_refused_with_the_reason(self):
        """SimAI 139, astra-sim 297 and 371"""
        unequal = "cluster_h100_ib", "--set", "nodes=3", "--gpus", "0-4,8-9,17", "--sizes", "1K,16M"
        rows = self.json("run", *unequal, "--collective", "all_reduce,alltoall,all_gather,broadcast")["results"]
        self.assertEqual({(row["status"], row["wrong"]) for row in rows}, {("ok", 0)})
        self.assertIn("two or more GPUs", self.nvsim("run", *unequal, "--algo", "nvls_tree", status=2).stderr)
        self.assertIn("cannot reduce", self.nvsim("run", "dgx_a100", "--algo", "nvls", status=2).stderr)

    def test_the_same_input_gives_the_same_bytes(self):
        """SimAI 188"""
        run = "run", "dgx_h100", "--sizes", "1K,64M", "--set", "nvlink.ber=3e-4", "--format", "json"
        self.assertEqual(self.nvsim(*run).stdout, self.nvsim(*run).stdout)
        self.assertNotEqual(self.json(*run[:-2], "--seed", 2)["results"], self.json(*run[:-2])["results"])
