"""`nvsim load`, and the same traffic behind `nvsim run`, against queueing theory and counting."""
import csv
import io

from harness import NvsimTest, slow

HEADER = ("--set", "nvlink.overhead_bytes=16")
PACKET_NS = 272 / 25  # 256 bytes and that header, on one NVLink 4
BRIEF = ("--warmup", "5us", "--duration", "20us")


class LoadTest(NvsimTest):
    def points(self, topology, rates, *args):
        return self.json("load", topology, "--rates", rates, *HEADER, *args)["results"]

    def point(self, topology, rate, *args):
        (row,) = self.points(topology, rate, *args)
        return row


class Theory(LoadTest):
    def test_an_output_queue_waits_as_karol_hluchyj_and_morgan_found(self):
        """With slotted arrivals from n inputs, the mean wait is (n - 1) / n times that of M/D/1."""
        for row in self.points("single_switch", "0.5,0.8", "--arrivals", "bernoulli"):
            load = row["offered"]
            wait_ns = 6 / 7 * load / (2 * (1 - load)) * PACKET_NS
            self.assertNear(row["latency_mean_ns"] - row["latency_min_ns"], wait_ns, 0.05)

    def test_time_at_the_source_counts_and_follows_m_d_1(self):
        row = self.point("full_mesh", 0.7, "--set", "gpus=2")
        self.assertNear(row["latency_mean_ns"] - row["latency_min_ns"], 0.7 / 0.6 * PACKET_NS, 0.05)
        self.assertLess(row["latency_ci95_ns"], 1)

    @slow
    def test_steady_arrivals_never_wait_and_bursts_wait_longest(self):
        steady = self.point("single_switch", 1, "--pattern", "permutation", "--arrivals", "steady", *BRIEF)
        self.assertFalse(steady["saturated"])
        self.assertLess(steady["latency_max_ns"] - steady["latency_min_ns"], 1)
        poisson, bursty = (self.point("single_switch", 0.5, "--arrivals", kind) for kind in ("poisson", "bursty"))
        self.assertNear(bursty["accepted"], 0.5, 0.03)
        self.assertGreater(*(row["latency_mean_ns"] - row["latency_min_ns"] for row in (bursty, poisson)))

    @slow
    def test_patterns_saturate_where_their_busiest_link_does(self):
        for options, bound in ((["incast"], 1 / 7), (["hotspot", "--hot-share", "0.5"], 1 / (7 * 0.5 + 0.5))):
            below, above = self.points("single_switch", f"{0.95 * bound},{1.05 * bound}", "--pattern", *options)
            self.assertEqual((below["saturated"], above["saturated"]), (False, True), options)
            self.assertNear(below["accepted"], 0.95 * bound, 0.01)

    def test_an_incast_fills_the_buffers_of_every_input(self):
        row = self.point("single_switch", 1, "--pattern", "incast", "--set", "nvlink.buffer_bytes=256K")
        self.assertNear(row["queue_max_bytes"], 7 * 256 * 1024, 0.02)

    def test_permutations_use_one_link_of_a_full_mesh(self):
        for pattern in ("permutation", "transpose", "bit_reverse", "tornado", "neighbour"):
            row = self.point("full_mesh", 0.2, "--set", "gpus=16", "--pattern", pattern, *BRIEF)
            self.assertTrue(row["saturated"])
            self.assertNear(row["accepted"], 1 / 15, 0.01)
            self.assertNear(row["fairness"], 1, 0.001)

    def test_a_matrix_scales_to_its_busiest_sender(self):
        """gpu0 and gpu1 send 1 and 0.5 of the load to gpu2, whose link is full at a load of 2 / 3."""
        matrix = self.write("weights.csv", "0,0,4\n0,9,2\n0,0,0\n")
        below, above = self.points("single_switch", "0.64,0.7", "--set", "gpus=3", "--matrix", matrix)
        self.assertEqual((below["saturated"], above["saturated"]), (False, True))
        self.assertNear(above["accepted"], 2 / 3, 0.005)

    def test_large_messages_take_their_time_on_the_wire(self):
        row = self.point("single_switch", 0.01, "--size", "1M", "--duration", "100ms")
        self.assertEqual(row["fidelity"], "train")
        self.assertNear(row["latency_p50_ns"], 4096 * PACKET_NS + 850, 0.01)


class Curves(LoadTest):
    def test_the_default_finds_saturation_and_draws_the_curve(self):
        page = self.folder / "load.html"
        result = self.json("load", "single_switch", "--pattern", "incast", "--html", page)
        self.assertNear(result["saturation"], 1 / 7, 0.015)
        rows = result["results"]
        self.assertEqual([row["saturated"] for row in rows], [False] * 9 + [True])
        self.assertEqual(rows, sorted(rows, key=lambda row: row["latency_mean_ns"]))
        for row in rows:
            self.assertEqual(sum(part["messages"] for part in row["histogram"]), row["messages"])
            names = ("min", "p50", "p99", "p999", "max")
            latencies = [row[f"latency_{name}_ns"] for name in names]
            self.assertEqual(latencies, sorted(latencies))
        self.assertEqual(page.read_text().count("<svg"), 4)

    @slow
    def test_formats_agree_and_workers_change_nothing(self):
        options = ("load", "dgx_h100", "--rates", "10%,0.2", "--duration", "3us")
        rows = self.json(*options, "-j", 1)["results"]
        self.assertEqual(rows, self.json(*options, "-j", 2)["results"])
        self.assertNotEqual(rows, self.json(*options, "--seed", 2)["results"])
        lines = list(csv.DictReader(io.StringIO(self.nvsim(*options, "--format", "csv").stdout)))
        self.assertEqual([float(line["accepted"]) for line in lines], [row["accepted"] for row in rows])
        self.assertIn(f"{rows[1]['latency_p99_ns']:.1f}", self.nvsim(*options).stdout)

    def test_check_and_sweep_repeat_it(self):
        baseline = self.folder / "baseline.json"
        self.nvsim("load", "single_switch", "--rates", "0.5", *BRIEF, "--format", "json", "--output", baseline)
        self.nvsim("check", baseline)
        self.nvsim("check", baseline, "--set", "nvswitch.latency=1us", status=1)
        study = self.write("study.json", {
            "kind": "load", "topology": "single_switch", "rates": [0.1, 0.3, 0.8], "duration": "20us",
            "vary": {"nvswitch.queueing": ["output", "input_fifo"]}})
        self.nvsim("sweep", study, "--output", self.folder / "sweep", "--html", self.folder / "sweep.html")
        rows = csv.DictReader(io.StringIO((self.folder / "sweep" / "results.csv").read_text()))
        self.assertEqual([row["saturated"] for row in rows], ["false"] * 5 + ["true"])
        self.assertIn("Offered load", (self.folder / "sweep.html").read_text())

    def test_bad_input_names_its_cause(self):
        for options, cause in (
                (["--pattern", "tornedo"], "tornado"), (["--pattern", "transpose"], "square number"),
                (["--pattern", "bit_reverse", "--set", "gpus=6"], "power of two"),
                (["--pattern", "tornado", "--set", "gpus=2"], "only to itself"), (["--pattern", "matrix"], "file"),
                (["--pattern", "incast", "--hot-gpu", "8"], "no gpu8"), (["--hot-share", "0.5"], "no effect"),
                (["--rates", "0"], "out of range"), (["--rates", "0.5,1.5"], "out of range"),
                (["--rates", "fast"], "fast"), (["--size", "0"], "one byte"), (["--classes", "0.5,0.2"], "add up"),
                (["--fidelity", "flow"], "no queues")):
            self.assertIn(cause, self.nvsim("load", "single_switch", *options, status=2).stderr)


class Faults(LoadTest):
    def test_replays_lengthen_the_tail_and_leave_the_median(self):
        clean = self.point("single_switch", 0.2)
        noisy = self.point("single_switch", 0.2, "--fault", "ber,on=gpu0,rate=1e-3")
        self.assertGreater(noisy["replays"], 0)
        self.assertNear(noisy["latency_p50_ns"], clean["latency_p50_ns"], 0.005)
        self.assertGreater(noisy["latency_max_ns"], clean["latency_max_ns"] + 200)  # a round trip at least

    def test_an_outage_is_waited_for(self):
        row = self.point("dgx_h100", 0.1, "--duration", "10us", "--fault", "link_flap,on=gpu0/link3,at=6us,outage=50us")
        self.assertGreater(row["latency_max_ns"], 50e3)
        self.assertLess(row["latency_p50_ns"], 1e3)

    def test_a_lost_gpu_fails_the_point(self):
        (row,) = self.json("load", "dgx_h100", "--rates", "0.1", "--fault", "gpu_down,on=gpu1,at=5us",
                           status=3)["results"]
        self.assertIn("gpu1", row["error"])


class Background(NvsimTest):
    def copy(self, *options):
        return self.row("single_switch", "p2p", "8M", "--set", "gpus=2", *options)["busbw_gbs"]

    def test_a_background_takes_its_share_of_the_link(self):
        self.assertNear(self.copy("--background", "uniform", "--background-rate", "0.3", "--background-size", "4K"),
                        0.7 * self.copy(), 0.04)

    @slow
    def test_priority_shields_the_collective(self):
        options = ("--background", "uniform", "--background-rate", "0.9", "--background-class", "1", "--set")
        self.assertNear(self.copy(*options, "nvlink.priority=strict"), self.copy(), 0.02)
        self.assertNear(self.copy(*options, "nvlink.priority=weighted"), 0.8 * self.copy(), 0.03)

    def test_its_options_need_it(self):
        self.assertIn("--background", self.nvsim("run", "dgx_h100", "--background-rate", "0.5", status=2).stderr)
        self.assertIn("square", self.nvsim("run", "dgx_h100", "--background", "transpose", status=2).stderr)
