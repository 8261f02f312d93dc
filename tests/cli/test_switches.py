"""Switch models, routing rules and the study fabrics, against published results and counting."""
import itertools

from harness import ROOT, NvsimTest, slow

HEADER = ("--set", "nvlink.overhead_bytes=16")
LINK_GBS = 25 * 256 / 272  # what a copy gets from one NVLink 4, with that header
BRIEF = ("--warmup", "30us", "--duration", "30us")


def settings(**values):
    """settings(nvlink_routing="dor") is --set nvlink.routing=dor."""
    pairs = (f"{name.replace('_', '.', 1)}={value}" for name, value in values.items())
    return [word for pair in pairs for word in ("--set", pair)]


def ring(k):
    return settings(x=k, y=1, z=1)


class FabricTest(NvsimTest):
    def point(self, topology, rate, *args):
        (row,) = self.json("load", topology, "--rates", rate, *args)["results"]
        return row

    def assertSaturatesAt(self, bound, topology, *args):
        """It carries a little less than `bound`, and under overload delivers about that."""
        below, above = self.json("load", topology, "--rates", f"{0.94 * bound},{min(1.5 * bound, 1)}", *args)["results"]
        self.assertEqual((below["saturated"], above["saturated"]), (False, True))
        self.assertNear(above["accepted"], bound, 0.03)


class Switches(FabricTest):
    def throughput(self, **values):
        return self.point("single_switch", 1, *settings(**values))["accepted"]

    def test_head_of_line_blocking_limits_input_fifos(self):
        """Karol et al. give 0.618 for 8 ports; it is 0.626 if none sends to itself, and 1 for two such ports."""
        self.assertAlmostEqual(self.throughput(nvswitch_queueing="input_fifo"), 0.626, delta=0.004)
        self.assertGreater(self.throughput(nvswitch_queueing="input_fifo", gpus=2), 0.99)

    def test_virtual_output_queues_or_speed_up_lift_it(self):
        self.assertGreater(self.throughput(nvswitch_queueing="voq"), 0.97)
        self.assertGreater(self.throughput(nvswitch_queueing="input_fifo", nvswitch_speedup=2), 0.97)
        self.assertNear(self.throughput(nvswitch_queueing="input_fifo", nvswitch_speedup=1.25), 1.25 * 0.626, 0.02)

    def test_classes_share_a_full_link_by_their_priority(self):
        """Seven GPUs offer 0.15 each to one link, in each of two classes; or 0.05 in the urgent one."""
        for queueing in ("output", "voq"):
            def classes(shares, rate, priority):
                options = settings(nvlink_priority=priority, nvswitch_queueing=queueing)
                return self.point("single_switch", rate, "--pattern", "incast", "--classes", shares, "--warmup",
                                  "400us", "--duration", "100us", *options)["classes"]

            urgent, bulk = classes("0.5,0.5", 0.3, "weighted")
            self.assertNear(urgent["accepted"], 0.8 / 7, 0.01)
            self.assertNear(bulk["accepted"], 0.2 / 7, 0.01)
            urgent, bulk = classes("0.25,0.75", 0.2, "strict")
            self.assertEqual((urgent["saturated"], bulk["saturated"]), (False, True))
            self.assertLess(urgent["latency_p99_ns"], urgent["latency_min_ns"] + 100)

    def test_these_models_are_simulated_by_packets_and_never_folded(self):
        for setting in ("nvswitch.queueing=voq", "nvlink.priority=strict"):
            row = self.row("dgx_h100", "alltoall", "32M", "--set", setting, "--fold", "on")
            self.assertEqual(row["fidelity"], "packet")
            self.assertIn("each packet", self.nvsim("run", "dgx_h100", "--set", setting, "--fidelity", "train",
                                                    status=2).stderr)

    def test_settings_without_effect_say_so(self):
        for setting in ("nvlink.virtual_channels=8", "nvswitch.speedup=2", "nvlink.priority_weight=2"):
            self.assertRegex(self.nvsim("run", "dgx_h100", "--sizes", "1K", "--set", setting).stderr,
                             f"{setting} (changes no time|has no effect)")
        self.assertIn("nvlink.buffer_bytes", self.nvsim("info", "dgx_h100", "--set", "nvswitch.buffer_bytes=1M",
                                                        status=2).stderr)
        self.assertIn("raise nvlink.virtual_channels",
                      self.nvsim("load", "single_switch", "--classes", "0.5,0.25,0.25", status=2).stderr)


class Routing(FabricTest):
    """A GPU of a ring has two links, so a share of one link's rate is half that share of its line rate."""

    def test_tornado_fills_one_direction_of_a_ring(self):
        for k, routing in ((8, "adaptive"), (12, "dor")):
            self.assertSaturatesAt(1 / (k / 2 - 1) / 2, "torus", *ring(k), "--pattern", "tornado",
                                   *settings(nvlink_routing=routing))

    @slow
    def test_valiant_gives_every_permutation_half_of_the_uniform_capacity(self):
        for k, pattern in ((8, "tornado"), (16, "permutation")):
            self.assertSaturatesAt(4 / k / 2, "torus", *ring(k), "--pattern", pattern,
                                   *settings(nvlink_routing="valiant"))

    def test_ugal_is_minimal_until_that_is_full(self):
        options = (*ring(8), "--pattern", "tornado", *BRIEF)
        ugal = settings(nvlink_routing="ugal")
        self.assertNear(self.point("torus", 0.05, *options, *ugal)["latency_mean_ns"],
                        self.point("torus", 0.05, *options)["latency_mean_ns"], 0.002)
        self.assertFalse(self.point("torus", 0.22, *options, *ugal)["saturated"])
        self.assertFalse(self.point("torus", 0.45, *ring(8), "--pattern", "neighbour", *BRIEF, *ugal)["saturated"])

    @slow
    def test_detours_rescue_a_dragonfly(self):
        """Each group's 8 GPUs send to the next group, which one global link leads to."""
        rows = [",".join(str(int(to == (gpu + 8) % 72)) for to in range(72)) for gpu in range(72)]
        options = ("--matrix", self.write("next_group.csv", "\n".join(rows)), *BRIEF)
        self.assertTrue(self.point("dragonfly", 0.33, *options)["saturated"])
        for routing in ("valiant", "ugal"):
            self.assertFalse(self.point("dragonfly", 0.33, *options, *settings(nvlink_routing=routing))["saturated"])

    @slow
    def test_an_8_by_8_torus_saturates_as_in_booksim(self):
        """BookSim2 carries 0.96 flits a cycle and accepts at most 0.983 (docs/switches.md); a 64th stays home."""
        self.assertSaturatesAt(0.983 * 63 / 64 / 4, "torus", *settings(x=8, y=8, z=1, nvlink_routing="dor"))

    @slow
    def test_no_rule_deadlocks_in_small_buffers_or_round_a_dead_link(self):
        """Each run ends by delivering all that it sent, and checking that every credit is back."""
        fabrics = (("torus", "dor", "gpu5/link1"), ("torus", "adaptive", "gpu5/link1"), ("torus", "hash", "gpu5/link1"),
                   ("torus", "valiant", "gpu5/link1"), ("full_mesh", "ugal", "gpu5/link1"),
                   ("dragonfly", "valiant", "nvswitch0/nvswitch1"), ("dragonfly", "ugal", "nvswitch0/nvswitch1"))
        for (topology, routing, link), queueing in zip(fabrics, itertools.cycle(("input_fifo", "voq"))):
            options = settings(nvlink_routing=routing, nvlink_buffer_bytes=600)
            options += settings(nvswitch_queueing=queueing) if topology == "dragonfly" else []
            row = self.point(topology, 1, *options, "--warmup", "2us", "--duration", "20us",
                             "--fault", f"link_down,on={link},at=8us")
            self.assertGreater(row["accepted"], 0, (topology, routing))

    def test_a_copy_takes_every_equal_path_unless_software_relays_it(self):
        """gpu21 is one step away in each of three dimensions."""
        def copy(*options):
            return self.row("torus", "p2p", "64M", "--gpus", "0,21", *HEADER, *options)["busbw_gbs"]

        for fidelity in ("train", "flow"):
            self.assertNear(copy("--fidelity", fidelity), 3 * LINK_GBS, 0.02)
        self.assertNear(copy("--set", "nvlink.routing=hash"), 3 * LINK_GBS, 0.02)
        self.assertNear(copy("--set", "nvlink.routing=dor"), LINK_GBS, 0.02)
        self.assertNear(copy("--set", "gpu.forwards=false"), LINK_GBS, 0.02)

    def test_under_striping_a_slow_link_sets_the_pace(self):
        slow_link = (*HEADER, "--set", "gpu0/link3.lane_gbps=10")
        for fidelity in ("packet", "train", "flow"):
            row = self.row("dgx_h100", "p2p", "64M", *slow_link, "--set", "nvlink.routing=hash", "--fidelity", fidelity)
            self.assertNear(row["busbw_gbs"], 18 * LINK_GBS / 10, 0.02)
        self.assertNear(self.row("dgx_h100", "all_reduce", "1G", "--set", "nvlink.routing=hash")["busbw_gbs"],
                        self.row("dgx_h100", "all_reduce", "1G")["busbw_gbs"], 0.01)
        for options in (slow_link, ("--set", "nvlink.routing=static")):
            self.assertIn("nvlink.routing=hash", self.nvsim("run", "dgx_h100", "--sizes", "1M", *options).stderr)

    def test_ecmp_tells_connections_apart_wherever_in_a_leg_it_starts(self):
        """Eight GPUs send to one, over eight trunks. Hashed by destination alone, they would share one."""
        machine = self.write("trunks.json", {
            "set": {"gpu.model": "h100", "trunk.routing": "ecmp"},
            "devices": [{"kind": "gpu", "count": 9}, {"kind": "nvswitch", "count": 2}],
            "links": [{"for": {"g": 8}, "from": "gpu{g}", "to": "nvswitch0"},
                      {"from": "gpu8", "to": "nvswitch1", "count": 8},
                      {"from": "nvswitch0", "to": "nvswitch1", "count": 8, "group": "trunk"}]})
        row = self.point(machine, 1, "--pattern", "incast", "--hot-gpu", "8", *BRIEF)
        self.assertGreater(row["accepted"], 2.5 / 8)

    def test_a_rule_that_does_not_fit_is_refused(self):
        crossed = self.write("crossed.json", {"extends": "torus", "links": [{"from": "gpu1", "to": "gpu6"}]})
        for topology, routing, cause in (("dgx_h100", "dor", "ring, mesh or torus"), (crossed, "dor", "gpu1 to gpu6"),
                                         ("single_switch", "valiant", "detour"), ("dgx_h100", "ugal", "detour")):
            for command in ("load", "run"):
                self.assertIn(cause, self.nvsim(command, topology, *settings(nvlink_routing=routing), status=2).stderr)


class Fabrics(NvsimTest):
    def test_the_study_fabrics_have_the_links_of_their_definitions(self):
        for topology, options, gpus, links in (
                ("torus", [], 64, 3 * 64), ("torus", settings(x=5, y=2, z=1), 10, 10 + 5), ("full_mesh", [], 8, 28),
                ("single_switch", settings(gpus=100), 100, 100), ("dragonfly", [], 72, 72 + 9 * 6 + 36)):
            machine = self.json("info", topology, *options)
            self.assertEqual((machine["gpus"], machine["nvlinks"]), (gpus, links))

    @slow
    def test_576_gpus_are_one_domain_at_full_bisection(self):
        machine = self.json("info", ROOT / "examples" / "topologies" / "nvl576.json")
        self.assertEqual((machine["largest_domain_gpus"], machine["bisection_gbs"]), (576, 288 * 900))
