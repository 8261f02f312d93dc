"""--explain, --links and each row's bottleneck, on real simulations."""
from harness import NvsimTest, slow


def steps_of(row):
    return {step["cause"]: step for step in row["explain"]["steps"]}


class ExplainTest(NvsimTest):
    def explained(self, topology, collective, size, *args):
        row = self.row(topology, collective, size, "--explain", *args)
        self.assertAddsUp(row)
        return row

    def assertAddsUp(self, row):
        steps = row["explain"]["steps"]
        self.assertAlmostEqual(sum(step["change_gbs"] for step in steps), steps[-1]["leaves_gbs"], delta=1e-9)
        self.assertAlmostEqual(steps[-1]["leaves_gbs"], row["busbw_gbs"], delta=1e-4)
        self.assertAlmostEqual(sum(step["time_us"] for step in steps), row["time_us"], delta=1e-3)
        self.assertAlmostEqual(steps[0]["change_gbs"], row["line_gbs"], delta=1e-4)

    def test_every_collective_adds_up(self):
        collectives = "all_reduce,alltoall,all_gather,reduce_scatter,broadcast,reduce,sendrecv,p2p"
        for topology in "dgx_h100", "dgx1_v100":
            result = self.json("run", topology, "--collective", collectives, "--sizes", "1K,1M", "--explain")
            for row in result["results"]:
                with self.subTest(topology=topology, collective=row["collective"], size=row["size_bytes"]):
                    self.assertAddsUp(row)

    def test_it_adds_up_across_nodes_and_over_skipped_loops(self):
        result = self.json("run", "cluster_h100_ib", "--set", "nodes=2", "--fidelity", "train", "--explain",
                           "--collective", "all_reduce,broadcast,alltoall", "--sizes", "64K,4M,16G")
        for row in result["results"]:
            with self.subTest(collective=row["collective"], size=row["size_bytes"]):
                self.assertAddsUp(row)
                self.assertLess(steps_of(row)["pipeline"]["time_us"], 0.1 * row["time_us"])

    @slow
    def test_a_planted_cause_moves_its_own_step(self):
        """The step must take nine tenths of the time that the change adds."""
        ring = "--algo", "ring", "--proto", "simple"
        for cause, run, plant in (
            ("headers", ("dgx_h100", "p2p", "16M"), ("--set", "nvlink.overhead_bytes=200")),
            ("topology", ("dgx1_v100", "p2p", "16M", "--from", "gpu0", "--to", "gpu3"), ("--to", "gpu1")),
            ("channels", ("dgx_h100", "broadcast", "1M", *ring), ("--set", "nccl.simple_channel_gbs=1")),
            ("latency", ("dgx_h100", "all_reduce", "1K", *ring), ("--set", "nvlink.delay=2us")),
            ("latency", ("dgx_h100", "all_reduce", "1K"), ("--set", "nccl.launch=50us")),
            ("contention", ("dgx_h100", "p2p", "16M"), ("--set", "nvlink.buffer_bytes=1K")),
            ("replays", ("dgx1_v100", "p2p", "16M"), ("--set", "nvlink.ber=3e-6")),
            ("outages", ("dgx_h100", "p2p", "16M"), ("--fault", "link_down,at=20us")),
        ):
            with self.subTest(cause=cause, plant=plant):
                before, after = self.explained(*run), self.explained(*run, *plant)
                added_us = after["time_us"] - before["time_us"]
                self.assertGreater(added_us, 0.2 * before["time_us"])
                self.assertNear(steps_of(after)[cause]["time_us"] - steps_of(before)[cause]["time_us"], added_us, 0.1)

    def test_hops_in_series_are_the_pipelines(self):
        """A broadcast of one chunk crosses slow links seven times in turn, so each link idles for six of them."""
        row = self.explained("dgx1_p100", "broadcast", "64K", "--algo", "ring", "--proto", "simple",
                             "--set", "nvlink.lane_gbps=0.01")
        self.assertNear(steps_of(row)["pipeline"]["time_us"], row["time_us"] * 6 / 7, 0.01)

    def test_a_copy_loses_only_its_headers(self):
        row = self.explained("dgx1_p100", "p2p", "1G")
        steps = steps_of(row)
        self.assertEqual((row["line_gbs"], row["bottleneck"]), (80, "nvlink"))
        self.assertNear(steps["topology"]["leaves_gbs"], 20, 1e-6)  # one of four links leads to gpu1
        self.assertNear(steps["headers"]["leaves_gbs"], row["busbw_gbs"], 0.01)

    def test_nvls_beats_line_rate_with_no_link_above_it(self):
        row = self.explained("dgx_h100", "all_reduce", "4G", "--algo", "nvls", "--links")
        self.assertGreater(row["busbw_gbs"], 450)
        # busbw counts 2 x 7/8 of the buffer, where a GPU moves 1 + 1/8 of it.
        self.assertNear(steps_of(row)["algorithm"]["leaves_gbs"], 450 * 1.75 / 1.125, 0.001)
        self.assertEqual(len(row["links"]), 2 * 144)
        self.assertLessEqual(max(link["wire_gbs"] for link in row["links"]), 25)

    def test_ll_spends_half_on_flags(self):
        steps = steps_of(self.explained("dgx_h100", "all_reduce", "16M", "--algo", "ring", "--proto", "ll"))
        self.assertNear(steps["protocol"]["leaves_gbs"], 225, 0.001)

    def test_a_small_message_is_bound_by_latency(self):
        self.assertEqual(self.row("dgx_h100", "all_reduce", "8")["bottleneck"], "latency")

    def test_a_lost_link_is_an_outage_at_either_end(self):
        for gpu in "gpu0", "gpu1":
            row = self.explained("dgx_h100", "p2p", "1G", "--fault", f"link_down,on={gpu}/link3")
            self.assertNear(steps_of(row)["outages"]["time_us"], row["time_us"] / 18, 0.05)

    def test_replays_take_what_errors_cost(self):
        clean = self.row("dgx_h100", "p2p", "64M", "--set", "nvlink.fec=none", "--set", "nvlink.ber=0")
        noisy = self.explained("dgx_h100", "p2p", "64M", "--set", "nvlink.fec=none", "--set", "nvlink.ber=3e-6")
        self.assertEqual(noisy["bottleneck"], "replays")
        self.assertNear(steps_of(noisy)["replays"]["time_us"], noisy["time_us"] - clean["time_us"], 0.25)

    @slow
    def test_the_limiting_tier_is_named(self):
        for tier, topology, collective, *args in (
            ("pcie", "dgx_h100", "p2p", "--from", "memory0", "--to", "gpu0"),
            ("c2c", "gh200_quad", "p2p", "--from", "memory0", "--to", "gpu0", "--set", "c2c.lane_gbps=1"),
            ("infiniband", "cluster_h100_ib", "alltoall", "--set", "nodes=2"),
            ("ethernet", "cluster_h100_roce", "p2p", "--gpus", "0,8", "--set", "ethernet.lane_gbps=10"),
        ):
            with self.subTest(tier):
                self.assertEqual(self.explained(topology, collective, "256M", *args)["bottleneck"], tier)

    def test_a_slow_proxy_is_charged_to_the_channels(self):
        row = self.explained("cluster_h100_ib", "sendrecv", "256M", "--set", "nodes=2", "--gpus", "0,8",
                             "--set", "nccl.proxy_chunk=10us")
        self.assertEqual(row["bottleneck"], "channels")
        self.assertNear(steps_of(row)["channels"]["leaves_gbs"], 128 * 1024 / 10e3, 0.01)

    def test_messages_that_queue_for_a_proxy_are_not_contention(self):
        """Without Grace's cost for each message, the same traffic on the same links is twice as fast."""
        args = "gb200_racks", "all_reduce", "4G", "--algo", "nvls_tree", "--set", "nccl.version=2.27"
        row = self.explained(*args)
        self.assertGreater(row["time_us"], 2 * self.row(*args, "--set", "nccl.proxy_c2c=0")["time_us"])
        self.assertEqual(row["bottleneck"], "channels")
        self.assertLess(steps_of(row)["contention"]["time_us"], 0.05 * row["time_us"])

    def test_an_outage_takes_what_it_cost_and_leaves_the_launch(self):
        args = "dgx_h100", "p2p", "256M"
        clean = self.explained(*args)
        hit = self.explained(*args, "--fault", "link_flap,on=gpu0/link3,at=200us,for=300us")
        self.assertEqual(hit["bottleneck"], "outages")
        self.assertNear(steps_of(hit)["outages"]["time_us"], hit["time_us"] - clean["time_us"], 0.02)
        # The launch, and a flight or two more as the copy starts up again.
        self.assertAlmostEqual(steps_of(hit)["latency"]["time_us"], steps_of(clean)["latency"]["time_us"], delta=1)

    def test_a_link_that_the_rings_avoid_is_mentioned(self):
        row = self.explained("dgx1_v100", "all_reduce", "64M", "--fault", "link_down,on=gpu0/link0")
        self.assertIn("avoid 1 lost link;", steps_of(row)["outages"]["note"])

    def test_the_text_adds_up_and_hides_from_parsers(self):
        command = "run", "dgx_h100", "--collective", "all_reduce", "--sizes", "1G"
        plain = self.nvsim(*command).stdout.splitlines()
        explained = self.nvsim(*command, "--explain").stdout.splitlines()
        self.assertEqual([line for line in plain if line[:1] != "#"], [line for line in explained if line[:1] != "#"])
        first = next(i for i, line in enumerate(explained) if line.startswith("#   line rate"))
        *changes, busbw = (float(line[14:25]) for line in explained[first:first + 12])
        self.assertTrue(explained[first + 11].startswith("#   busbw"))
        self.assertAlmostEqual(sum(changes), busbw)

    def test_rows_that_move_nothing_have_no_walk(self):
        for args in ("0",), ("1M", "-g", "1"):
            self.assertEqual(self.row("dgx_h100", "all_reduce", *args, "--explain")["explain"]["steps"], [])
