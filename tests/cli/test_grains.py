"""Every grain gives one answer: `auto` against `packet`, and relations that any grain must keep."""
import random

from harness import NVSIM, NvsimTest, slow
from odd_cases import COLLECTIVES, QUICK_RECOVERY, Case, compare_grains, even_star, machine_of, settings

DUMBBELL = machine_of((12, 2, [*((f"gpu{i}", f"nvswitch{int(i >= 5)}", 4) for i in range(12)),
                               ("nvswitch0", "nvswitch1", 1)]), 4)
# Each GPU of a 4 x 4 x 4 torus has a link to the next along each axis.
TORUS = machine_of((64, 0, [(f"gpu{i}", f"gpu{i - i % (4 * step) + (i + step) % (4 * step)}", 1)
                            for i in range(64) for step in (1, 4, 16)]), 5)

UPLINK_DOWN = ("--set", "radix=16", "--set", "layout=plain", "--set", "infiniband.routing=adaptive",
               "--fault", "link_down,on=spine0/infiniband0")


class AutoAgainstPacket(NvsimTest):
    def assertAgrees(self, *run):
        self.assertNear(self.row(*run)["time_us"], self.row(*run, "--fidelity", "packet")["time_us"], 0.03)

    def test_the_doubt_from_a_slow_link_claims_no_direction(self):
        run = self.nvsim("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "256M",
                         "--set", "gpu0/link3.lane_gbps=0.1")
        self.assertRegex(run.stderr, r"off by up to about \d+%, because trains smooth over a link much slower")

    @slow
    def test_full_buffers_steer_traffic_round_a_spine_that_lacks_a_link(self):
        self.assertAgrees("cluster_h100_ib", "alltoall", "8M", "--set", "nodes=8", *UPLINK_DOWN)

    @slow
    def test_trains_load_a_narrow_bundle_no_more_than_its_share(self):
        packets_us = 1383  # by --fidelity packet
        row = self.row("cluster_h100_ib", "all_reduce", "128M", "--algo", "nvls_tree", "--set", "nodes=40",
                       *UPLINK_DOWN, "--fidelity", "train")
        self.assertNear(row["time_us"], packets_us, 0.03)

    @slow
    def test_back_pressure_in_a_torus(self):
        self.assertAgrees(self.write("torus.json", TORUS), "alltoall", "6M")

    @slow
    def test_severe_back_pressure_is_settled_by_trains_in_real_buffers(self):
        packets_us = 3305  # by --fidelity packet, which takes 140 million events
        row = self.row("torus", "alltoall", "64M")
        self.assertNear(row["time_us"], packets_us, 0.03)
        self.assertNotIn("grain_doubt", row)
        self.assertLess(row["counters"]["scheduler_events"], 2.5e7)

    @slow
    def test_a_long_run_in_grave_doubt_is_abandoned_for_a_cheaper_and_better_one(self):
        """Usual trains are too fast here, so the longer time is the nearer."""
        auto, usual = (self.row("dragonfly", "alltoall", "2G", "--fidelity", grain) for grain in ("auto", "train"))
        self.assertLess(auto["counters"]["scheduler_events"], usual["counters"]["scheduler_events"])
        self.assertGreater(auto["time_us"], 1.2 * usual["time_us"])
        self.assertGreater(auto["grain_doubt"], 0.1)

    @slow
    def test_relays_that_stretched_buffers_make_too_slow(self):
        packets_us = 36793  # by --fidelity packet; a trial gives 40,283
        self.assertNear(self.row("dgx1_p100", "alltoall", "1G")["time_us"], packets_us, 0.03)

    @slow
    def test_packets_on_a_machine_that_outgrows_the_cache(self):
        """Its 256 GPUs use enough ports for hops to be foreseen and credit returns deferred, which the audit checks."""
        self.assertAgrees("dgx_gh200", "alltoall", "2M", "--fold", "off")

    @slow
    def test_the_doubt_covers_the_error_where_finer_trains_cost_too_much(self):
        packets_us = 20819  # by --fidelity packet, which takes a minute
        row = self.row("dragonfly", "alltoall", "128M")
        self.assertNear(row["time_us"], packets_us, row["grain_doubt"])

    @slow
    def test_back_pressure_in_a_dumbbell(self):
        self.assertAgrees(self.write("dumbbell.json", DUMBBELL), "sendrecv", "32M")

    @slow
    def test_relays_that_are_too_large_for_packets(self):
        """From 256 MiB the time is in proportion to the size, which usual trains miss by a tenth."""
        packets = self.row("dgx1_v100", "alltoall", "256M", "--fidelity", "packet")
        row = self.row("dgx1_v100", "alltoall", "4G")
        self.assertEqual(row["fidelity"], "train")
        self.assertNear(row["busbw_gbs"], packets["busbw_gbs"], 0.03)

    def test_a_jobs_collectives_go_finer_too(self):
        job = self.write("job.json", {"operations": [{"name": "copy", "collective": "p2p", "size": "2G",
                                                      "from": "gpu0", "to": "gpu1"}]})
        self.assertIn("may be off", self.nvsim("train", "dgx_a100", job, "--set", "nvlink.ber=1e-5").stderr)

    @slow
    def test_one_very_slow_link(self):
        self.assertAgrees("dgx_h100", "all_reduce", "16M", "--set", "gpu0/link3.lane_gbps=1")

    @slow
    def test_frequent_errors_make_no_step_where_auto_first_tries_trains(self):
        small, large = self.json("run", "dgx_a100", "--collective", "p2p", "--sizes", "64M,128M",
                                 "--set", "nvlink.ber=1e-5")["results"]
        self.assertNear(large["busbw_gbs"], small["busbw_gbs"], 0.02)

    def test_a_row_that_cannot_be_settled_states_a_doubt_that_covers_its_error(self):
        run = "run", "dgx_a100", "--collective", "p2p", "--set", "nvlink.ber=1e-5", "--sizes"
        self.assertRegex(self.nvsim(*run, "2G").stderr, r"p2p of 2 GiB: .* about \d+%.*frequent errors")
        self.assertEqual(self.nvsim(*run, "2G", "--fidelity", "train").stderr, "")
        packets, trains = self.json(*run, "32M,2G")["results"]
        self.assertNotIn("grain_doubt", packets)
        self.assertLess(trains["busbw_gbs"] / packets["busbw_gbs"] - 1, trains["grain_doubt"])

    def test_healthy_switched_machines_need_no_second_pass(self):
        for run in ("dgx_h100",), ("cluster_h100_ib", "--set", "nodes=2", "--collective", "all_reduce"):
            auto, trains = (self.json("run", *run, "--sizes", "8G", "--fidelity", grain)["results"]
                            for grain in ("auto", "train"))
            self.assertEqual(auto, trains)

    @slow
    def test_odd_machines(self):
        """tests/bench/differential.py runs 300."""
        cases = [compare_grains(seed, NVSIM, self.folder) for seed in range(24)]
        self.assertLessEqual(sum(abs(case.error) > 0.03 for case in cases), 1)
        self.assertEqual([case for case in cases if abs(case.error) > 0.05 and not case.warned], [])


class Relations(NvsimTest):
    """On equal links under adaptive routing, with the algorithm fixed."""

    def draw(self, seed):
        draw = random.Random(seed)
        case = Case(machine_of(even_star(draw), draw.randint(3, 4)), draw.choice(COLLECTIVES),
                    size_bytes=1 << draw.choice([18, 21, 27]))
        if case.collective not in ("alltoall", "sendrecv", "p2p"):
            case.options = ["--algo", "ring", "--proto", "simple"]
        return draw, case

    def time_us(self, case, *more):
        return case.run(NVSIM, self.folder, *more)[0]["time_us"]

    @slow
    def test_more_bandwidth_is_not_slower(self):
        for seed in range(10):
            draw, case = self.draw(seed)
            slow_gbps = draw.choice([20, 25, 40, 50])
            times = [self.time_us(case, "--set", f"nvlink.lane_gbps={gbps}")
                     for gbps in (slow_gbps, slow_gbps * draw.choice([1.1, 1.5, 2]))]
            self.assertLess(times[1], 1.01 * times[0], case)

    @slow
    def test_a_fault_is_not_faster_and_has_a_verdict_if_it_moves_the_time(self):
        moved = 0
        for seed in range(14):
            draw, case = self.draw(seed)
            healthy_us = self.time_us(case)
            link = f"on=gpu{draw.randint(0, 2)}/link{draw.randint(0, 1)}"
            fault = draw.choice([f"link_down,{link}", f"lane_down,{link}", f"link_flap,{link},for=9us", "switch_down",
                                 f"ber,{link},rate=1e-6"])
            fault += draw.choice(["", ",at=0", f",at={draw.uniform(0, healthy_us):.3f}us"])
            row, warnings = case.run(NVSIM, self.folder, "--fault", fault, "--events",
                                     *settings(*QUICK_RECOVERY * draw.randint(0, 1)))
            with self.subTest(seed=seed, fault=fault):
                self.assertGreater(row["time_us"], 0.99 * healthy_us)
                if row["time_us"] > 1.01 * healthy_us:
                    moved += 1
                    self.assertIn("absorbed", [event["event"] for event in row["events"]])
                    self.assertNotIn("changes nothing", warnings)
        self.assertGreaterEqual(moved, 5)

    @slow
    def test_no_curve_steps_where_the_grain_changes(self):
        """Between the last size in packets and the first in trains, the time grows as it does in packets alone."""
        for seed in range(4):
            _, case = self.draw(seed)
            case.size_bytes = 1 << 21
            while case.run(NVSIM, self.folder)[0]["fidelity"] == "packet":
                case.size_bytes *= 2
            self.assertNear(self.time_us(case), self.time_us(case, "--fidelity", "packet"), 0.02)

    @slow
    def test_a_later_operation_changes_no_earlier_one(self):
        first = {"name": "first", "collective": "alltoall", "size": "16M", "gpus": "0-15", "kind": "expert"}
        later = {"name": "later", "collective": "all_reduce", "gpus": "16-31", "kind": "data", "after": "first"}

        def first_ms(*operations):
            step = self.json("train", "cluster_h100_ib", self.write("job.json", {"operations": operations}),
                             "--set", "nodes=4", "--exhaustive")
            return step["operations"][0]["time_ms"]
        alone_ms = first_ms(first)
        self.assertEqual(first_ms(first, {**later, "size": "256G"}), alone_ms)
        # Nor does one that starts on other GPUs while it runs, though that stops it from skipping.
        pause = {"name": "pause", "compute": "100us"}
        self.assertNear(first_ms(first, pause, {**later, "size": "256G", "after": "pause"}), alone_ms, 0.002)
