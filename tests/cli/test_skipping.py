"""Skipping while operations overlap, under a flapping link and through errors. `--skip off` is the reference."""
from statistics import mean

from harness import NvsimTest, slow
from skip_cases import NODES, draw_job
from traces import ALL_REDUCE, COLLECTIVE, COMPUTE, chakra, node

GROUPS = ("--env", "NCCL_TESTS_SPLIT=MOD2")
FLAPS = ("--fault", "link_flap", "--set", "recovery.flap_limit=1000")
ERRORS = ("--set", "nvlink.ber=1e-8")
OFF = ("--skip", "off")


class Skipping(NvsimTest):
    def trains(self, machine, collective, size, *args):
        return self.row(machine, collective, size, "--fidelity", "train", *args)

    def assert_job_holds(self, machine, job, share=0.01):
        words = ("train", *machine, self.write("job.json", job), "--exhaustive", "--fidelity", "train")
        for skipped, whole in zip(self.json(*words)["operations"], self.json(*words, *OFF)["operations"]):
            self.assertNear(skipped["time_ms"], whole["time_ms"], share)

    def test_events_do_not_grow_with_the_bytes(self):
        for args in (GROUPS, FLAPS, ERRORS):
            with self.subTest(args):
                small, large = (self.trains("dgx_a100", "all_reduce", size, *args) for size in ("128G", "1T"))
                self.assertLess(large["counters"]["scheduler_events"], 1.5 * small["counters"]["scheduler_events"])
                self.assertNear(large["time_us"], 8 * small["time_us"], 0.03)

    def test_overlapping_collectives_keep_their_times(self):
        for seed in range(2):
            with self.subTest(seed):
                self.assert_job_holds(*draw_job(seed, NODES, 16))

    def test_rings_with_two_steady_states_stay_within_the_gap_between_them(self):
        """Without skipping, these two rings take 5% longer a byte at some sizes than at others."""
        self.assert_job_holds(*draw_job(2, NODES, 16), share=0.05)

    def test_channels_that_go_at_different_speeds_keep_their_times(self):
        self.assert_job_holds(["dgx1_v100"], {"operations": [
            {"name": "gather", "collective": "all_gather", "size": "16G"},
            {"name": "shift", "collective": "sendrecv", "size": "6G"}]})

    @slow
    def test_buffers_that_slowly_empty_are_not_taken_for_a_steady_state(self):
        """Once the All-Reduce has ended, the broadcast's last rank catches up at 6% over the steady rate."""
        self.assert_job_holds(["superpod_a100", "--set", "nodes=2"], {"operations": [
            {"name": "sum", "collective": "all_reduce", "size": "1G"},
            {"name": "spread", "collective": "broadcast", "size": "2G", "gpus": "1,5,6,8"}]})

    def test_a_skip_delays_no_compute_and_no_call_that_awaits_a_rank(self):
        """Ranks 0 and 1 sum 64 GiB. Beside that, rank 2 waits in a small call for rank 3, which computes for 70 ms."""
        def call(size_bytes, group, after=()):
            return node(2, COLLECTIVE, after, comm_type=ALL_REDUCE, comm_size=size_bytes, pg_name=group)
        big, small = call(64 << 30, "big"), call(1 << 20, "small")
        self.write("groups.json", {"big": [0, 1], "small": [2, 3]})
        ranks = [[big], [big], [small], [node(1, COMPUTE, us=70000), call(1 << 20, "small", [1])]]
        for rank, nodes in enumerate(ranks):
            self.write(f"job.{rank}.et", chakra(nodes))
        skipped, whole = (self.json("replay", "dgx_h100", self.folder, *args) for args in ((), OFF))
        self.assertNear(skipped["step_ms"], whole["step_ms"], 0.002)
        self.assertEqual(skipped["by_rank"][3]["compute_ms"], 70)
        self.assertAlmostEqual(skipped["by_rank"][2]["waiting_ms"], 70, delta=0.001)

    def test_groups_keep_their_links_bytes_and_their_data(self):
        skipped, whole = (self.trains("dgx_a100", "all_reduce", "64G", *GROUPS, *args) for args in ((), OFF))
        self.assertNear(skipped["time_us"], whole["time_us"], 0.002)
        self.assertNear(skipped["counters"]["packet_hops"], whole["counters"]["packet_hops"], 0.002)
        self.assertEqual(skipped["wrong"], 0)
        self.assertLess(skipped["counters"]["scheduler_events"], whole["counters"]["scheduler_events"] / 10)

    def test_flaps_cost_the_same_on_average_and_are_all_logged(self):
        skipped, whole = ([self.trains("dgx_h100", "p2p", "256G", *FLAPS, "--events", "--seed", seed, *args)
                           for seed in (1, 2)] for args in ((), OFF))
        self.assertNear(mean(row["time_us"] for row in skipped), mean(row["time_us"] for row in whole), 0.01)
        for rows in zip(skipped, whole):
            downs = [[event["at_us"] for event in row["events"] if event["event"] == "down"] for row in rows]
            self.assertEqual(downs[0][:60], downs[1][:60])

    def test_the_last_flap_stalls_the_job_even_after_many_were_skipped(self):
        """A copy loses the 101 ms until the link is isolated."""
        skipped, whole = (self.trains("dgx_h100", "p2p", "256G", "--fault", "link_flap", "--set",
                                      "recovery.flap_limit=50", *args) for args in ((), OFF))
        self.assertNear(skipped["time_us"], whole["time_us"], 0.01)

    def test_frequent_errors_keep_their_cost_and_their_counters(self):
        skipped, whole = (self.trains("dgx_h100", "p2p", "64G", "--set", "nvlink.ber=1e-3", "--events", *args)
                          for args in ((), OFF))
        self.assertNear(skipped["time_us"], whole["time_us"], 0.01)
        for counter in ("packet_hops", "fec_codewords", "fec_corrected", "fec_uncorrectable", "replays"):
            self.assertNear(skipped["counters"][counter], whole["counters"][counter], 0.02)
        for row in (skipped, whole):
            self.assertEqual([event["event"] for event in row["events"]].count("alarm"), 36)

    def test_skipped_errors_reach_the_retry_limit_as_often_as_they_should(self):
        """With a limit of 2, a link gives up when a resend of 272 bytes fails too. It then stalls the copy for a
        recalibration of 1 to 1.1 ms."""
        words = ("dgx_a100", "p2p", "1T", "--fault", "ber,on=gpu0/link0,rate=2e-7", "--events")
        patient, hasty = self.trains(*words), self.trains(*words, "--set", "nvlink.retry_limit=2")
        give_ups = [event["event"] for event in hasty["events"]].count("recovering")
        expected = hasty["counters"]["replays"] * 272 * 8 * 2e-7
        self.assertAlmostEqual(give_ups, expected, delta=3 * expected ** 0.5)
        self.assertNear(hasty["time_us"] - patient["time_us"], give_ups * 1070, 0.2)
