"""NCCL's versions, variables and transports, against its source and against derived rates."""
import os
from unittest import mock

from harness import NvsimTest, slow

NDR_GBS = 50 * 4096 / 4122
TWO_NODES = ("--set", "nodes=2")
ONE_IN_EACH = (*TWO_NODES, "--gpus", "0,8")


def env(*assignments):
    return [word for assignment in assignments for word in ("--env", f"NCCL_{assignment}")]


def nccl(*settings):
    return [word for setting in settings for word in ("--set", f"nccl.{setting}")]


class Nccl(NvsimTest):
    def quick(self, *args):
        return self.row(*args, "--fidelity", "train")

    def choice(self, *args):
        row = self.quick(*args)
        return row["algo"], row["proto"]

    def complaint(self, *args, status=0):
        return self.nvsim("run", "dgx_h100", "--collective", "all_gather", "--sizes", "1K", *args, status=status).stderr


class Variables(Nccl):
    def test_lists_narrow_the_choice(self):
        for text, algo in [("ALGO=", "nvls"), ("ALGO=^NVLS", "ring"), ("ALGO=tree", "tree"), ("ALGO=Tree,NVLS", "nvls"),
                           ("ALGO=Ring;allreduce:tree", "tree"), ("ALGO=allgather:ring", "nvls"),
                           ("ALGO=Tree;AllReduce:^nvls,tree", "ring"), ("NVLS_ENABLE=0", "ring"),
                           ("PROTO=^Simple", "ring")]:
            with self.subTest(text):
                self.assertEqual(self.choice("dgx_h100", "all_reduce", "16M", *env(text))[0], algo)

    def test_an_option_overrides_a_list(self):
        args = (*env("ALGO=Ring", "PROTO=LL128"), "--algo", "tree")
        self.assertEqual(self.choice("dgx_h100", "all_reduce", "1K", *args), ("tree", "ll128"))

    def test_a_list_that_leaves_nothing_fails_from_2_24(self):
        self.assertIn("nothing that can run", self.complaint(*env("ALGO=Tree"), status=2))
        algo, _ = self.choice("dgx_h100", "all_gather", "1K", *env("ALGO=Tree"), *nccl("version=2.23"))
        self.assertEqual(algo, "ring")

    def test_bad_values_name_the_variable(self):
        for text in ["ALGO=Rnig", "ALGO=ring;tree", "ALGO=alltoall:ring", "BUFFSIZE=4M", "MAX_NCHANNELS=0", "ALGO"]:
            self.assertIn(f"--env NCCL_{text}", self.complaint(*env(text), status=2))
        self.assertIn("not a variable of NCCL", self.complaint("--env", "PATH=/bin", status=2))

    def test_one_warning_names_what_is_not_modelled(self):
        (line,) = self.complaint(*env("DEBUG=INFO", "MIN_NCHANNELS=4", "TUNER_PLUGIN=x", "DEBUG=WARN")).splitlines()
        self.assertRegex(line, "not modelled.*: NCCL_TUNER_PLUGIN, NCCL_DEBUG$")

    def test_the_callers_environment_changes_nothing(self):
        with mock.patch.dict(os.environ, NCCL_ALGO="Tree"):
            self.assertIn("--env NCCL_", self.complaint())
            self.assertEqual(self.choice("dgx_h100", "all_reduce", "16M")[0], "nvls")

    def test_few_channels_cap_the_rate(self):
        row = self.quick("dgx_h100", "broadcast", "256M", *env("MAX_NCHANNELS=2"), *nccl("simple_channel_gbs=10"))
        self.assertEqual(row["channels"], 2)
        self.assertNear(row["busbw_gbs"], 2 * 10, 0.02)

    def test_a_result_records_its_variables(self):
        result = self.json("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "1K", *env("ALGO=Tree"))
        self.assertEqual(result["config"]["env"], ["NCCL_ALGO=Tree"])
        self.nvsim("check", self.write("result.json", result))


class Versions(Nccl):
    def test_pat_begins_with_2_23(self):
        args = ("cluster_h100_ib", "all_gather", "64K", "--gpus", ",".join(str(8 * node) for node in range(16)))
        self.assertEqual([self.choice(*args, *nccl(f"version={v}"))[0] for v in ("2.22.3", "2.23.4")], ["ring", "pat"])

    def test_blackwell_skips_ll128_only_in_early_2_29(self):
        args = ("dgx_b200", "all_gather", "16M")
        self.assertEqual([self.choice(*args, *nccl(f"version={v}"))[1] for v in ("2.28.9", "2.29.2", "2.29")],
                         ["ll128", "simple", "ll128"])

    def test_blackwell_has_fewer_nvls_channels_from_2_27(self):
        self.assertEqual([self.quick("dgx_b200", "all_reduce", "16M", *nccl(f"version={v}"))["channels"]
                          for v in ("2.26.2-1", "2.27")], [32, 24])

    def test_other_versions_take_the_nearest(self):
        self.assertIn("the nearest, 2.18,", self.complaint(*nccl("version=2.9.9")))
        self.assertIn("the nearest, 2.30,", self.complaint(*nccl("version=3.0")))
        self.assertIn("not a version", self.complaint(*nccl("version=2.x"), status=2))

    def test_retired_names_warn_and_change_nothing(self):
        machine = self.write("old.json", {"extends": "dgx_h100", "set": {"nccl.tree_share": 0.5}})
        self.assertIn("nccl.tree_share is retired", self.nvsim("run", machine, "--sizes", "1K").stderr)
        args = ("dgx_a100", "all_reduce", "16M", "--algo", "ring", "--proto", "simple")
        self.assertEqual(self.quick(*args, *nccl("tuning_ring_gbs=40"))["time_us"], self.quick(*args)["time_us"])


class Channels(Nccl):
    def test_lost_links_give_the_counts_that_nccls_search_finds(self):
        for links, channels in [("[5,4,4,4]", 28), ("[4,3,3,4]", 24), ("[4,3,3,3]", 20)]:
            machine = self.write("h100.json", f'{{"extends": "dgx_h100", "variables": {{"switch_links": {links}}}}}')
            self.assertEqual(self.quick(machine, "all_gather", "32M")["channels"], channels)

    def test_nvls_gathers_on_at_most_32_gpus(self):
        self.assertEqual([self.choice("gb200_nvl72", "all_gather", "64K", "-g", gpus)[0] for gpus in (32, 36)],
                         ["nvls", "ring"])

    def test_small_sends_have_ll_only_inside_a_node(self):
        self.assertEqual(self.choice("dgx_h100", "sendrecv", "8")[1], "ll")
        self.assertEqual(self.choice("cluster_h100_ib", "sendrecv", "8", *TWO_NODES)[1], "simple")

    def test_no_ll128_where_data_crosses_the_cpu(self):
        args = ("cluster_h100_ib", "all_reduce", "512K", *TWO_NODES)
        self.assertEqual(self.choice(*args)[1], "ll128")
        self.assertNotEqual(self.choice(*args, "--set", "gpudirect.rdma=off")[1], "ll128")

    @slow
    def test_a_tree_has_half_of_each_channel_and_less_with_three_children(self):
        slow = ("all_reduce", "1G", "--algo", "tree", "--proto", "simple",
                *nccl("simple_channel_gbs=8", "tree_branch=0.5", "fence=0"))
        self.assertNear(self.quick("cluster_h100_ib", *slow, *TWO_NODES)["algbw_gbs"], 16 * 8 / 2, 0.05)
        self.assertNear(self.quick("cluster_h100_ib", *slow, "--set", "nodes=4")["algbw_gbs"], 16 * 8 / 2 / 2, 0.05)

    def test_pxn_gathers_a_nodes_messages(self):
        args = ("cluster_h100_ib", "alltoall", "32K", "--set", "nodes=4", *nccl("proxy_chunk=80us"))
        remote_peers = 24
        self.assertNear(self.quick(*args, *env("PXN_DISABLE=1"))["time_us"], remote_peers * 80, 0.05)
        self.assertNear(self.quick(*args)["time_us"], remote_peers * 80 / 8, 0.15)

    def test_only_the_benchmark_hides_a_chains_pipeline(self):
        # One chunk on each of 2 channels takes 512 KiB / 1 GB/s at each of 7 hops, and once more to be stored.
        slow = (*env("MAX_NCHANNELS=2", "PROTO=Simple"), *nccl("simple_channel_gbs=1"))
        hop_us = 2**19 / 1e3
        self.assertNear(self.quick("dgx_h100", "broadcast", "1M", *slow)["time_us"], (2 + 6 / 20) * hop_us, 0.05)
        job = self.write("job.json", {"operations": [{"name": "send", "collective": "broadcast", "size": "1M"}]})
        self.assertNear(1e3 * self.json("train", "dgx_h100", job, *slow)["step_ms"], 8 * hop_us, 0.05)


class Transports(Nccl):
    def test_a_host_thread_caps_the_rate(self):
        row = self.quick("cluster_h100_ib", "all_reduce", "256M", *ONE_IN_EACH, "--algo", "ring",
                         *nccl("transport=socket", "proxy_gbs=2", "proxy_chunk=0"))
        self.assertNear(row["busbw_gbs"], 2, 0.05)

    def test_overhead_takes_its_share_of_the_nic(self):
        row = self.quick("cluster_h100_ib", "all_reduce", "1G", *ONE_IN_EACH, *nccl("ideal=on", "net_overhead=0.25"))
        self.assertNear(row["busbw_gbs"], NDR_GBS / 1.25, 0.02)

    def test_efa_has_only_simple_before_hopper(self):
        self.assertEqual([self.choice(machine, "all_reduce", "1K", *TWO_NODES, *nccl("transport=efa"))[1]
                          for machine in ("superpod_a100", "cluster_h100_ib")], ["simple", "ll"])

    def test_the_ideal_is_the_fabric_alone(self):
        args = ("--algo", "ring", *nccl("ideal=on"), "--set", "nvlink.sm_overhead_bytes=32")
        self.assertNear(self.quick("dgx_h100", "all_reduce", "256M", *args)["busbw_gbs"], 450 * 128 / 160, 0.02)
        self.assertLess(self.quick("dgx_h100", "all_gather", "1K", "-g", 2, *args)["time_us"], 1.5)
        for collective in ("all_gather", "sendrecv"):
            row = self.quick("cluster_h100_ib", collective, "256M", *ONE_IN_EACH, *nccl("ideal=on"))
            self.assertNear(row["busbw_gbs"], NDR_GBS, 0.02)
