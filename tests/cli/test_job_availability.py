"""nvsim availability, against renewal theory and reported failure counts."""
import csv
import io
import math

from harness import ROOT, NvsimTest, slow

KINDS = "gpu host software nic nvswitch controller network_switch network_link link lane burst flap".split()
DAY_S = 86400


def only(**mtbfs):
    """Settings that leave just these kinds of fault."""
    settings = ["nvlink.ber=0"] + [f"reliability.{kind}_mtbf={mtbfs.get(kind, 0)}" for kind in KINDS]
    return [word for setting in settings for word in ("--set", setting)]


def renewal_goodput(mtbf, cost, restart, interval):
    return interval / (mtbf * math.exp(restart / mtbf) * math.expm1((interval + cost) / mtbf))


def faults(result):
    return {row["kind"]: row for row in result["faults"]}


class OneRate(NvsimTest):
    def study(self, mtbf, cost, restart, interval, *args):
        return self.json("availability", "dgx_h100", "--job-mtbf", f"{mtbf}s", "--checkpoint-cost", f"{cost}s",
                         "--restart-cost", f"{restart}s", "--checkpoint-interval", interval, *args)

    def test_goodput_matches_renewal_theory(self):
        self.assertAlmostEqual(renewal_goodput(11124, 60, 600, 1116), 0.852, places=3)
        for mtbf, cost, restart, interval, days in [(11124, 60, 600, 1116, 2000), (3600, 300, 1800, 2000, 300),
                                                    (86400, 0, 0, 50000, 5000)]:
            with self.subTest(mtbf):
                result = self.study(mtbf, cost, restart, f"{interval}s", "--days", days)
                expected = renewal_goodput(mtbf, cost, restart, interval)
                self.assertNear(result["goodput"], expected, 0.01)
                self.assertAlmostEqual(result["goodput"], expected, delta=2 * result["goodput_ci95"])
                self.assertNear(result["rollbacks"], days * DAY_S / mtbf, 0.01)
                self.assertNear(sum(result["lost_h"].values()), (1 - result["goodput"]) * days * 24, 1e-4)

    def test_auto_lands_near_daly_and_at_the_top_of_the_simulated_curve(self):
        result = self.study(11124, 60, 600, "auto", "--days", 500)
        self.assertNear(result["checkpoint_interval_s"], 1116, 0.01)
        best = max(result["intervals"], key=lambda row: row["goodput"])
        self.assertEqual(best["interval_s"], result["best_interval_s"])

    @slow
    def test_confidence_intervals_cover_the_truth(self):
        expected = renewal_goodput(11124, 60, 600, 1116)
        results = [self.study(11124, 60, 600, "1116s", "--runs", 10, "--seed", seed) for seed in range(20)]
        covered = sum(abs(result["goodput"] - expected) <= result["goodput_ci95"] for result in results)
        self.assertGreaterEqual(covered, 17)
        self.assertLess(max(result["goodput_ci95"] for result in results), 0.02)
        self.assertEqual(results[3], self.study(11124, 60, 600, "1116s", "--runs", 10, "--seed", 3))


class Components(NvsimTest):
    def cluster(self, *args):
        return self.json("availability", "cluster_h100_ib", "--days", 2000, "--runs", 4, *args)

    @slow
    def test_default_rates_give_llama_3s_interruptions(self):
        result = self.json("availability", "cluster_h100_ib", "--set", "nodes=2048", "--days", 54, "--runs", 4)
        rows = faults(result)
        self.assertNear(result["rollbacks"], 419, 0.07)
        self.assertNear(rows["gpu"]["rollbacks"], 148 + 72, 0.1)
        self.assertNear(rows["network_link"]["rollbacks"] + rows["network_switch"]["rollbacks"], 35, 0.25)
        self.assertNear(sum(result["lost_h"].values()), (1 - result["goodput"]) * 54 * 24, 1e-4)
        self.assertLess(result["goodput_without"]["isolation"], result["goodput"])
        self.assertLess(result["goodput_without"]["fec"], result["goodput"])

    def test_no_faults(self):
        result = self.json("availability", "dgx_a100", *only())
        self.assertEqual((result["goodput"], result["rollbacks"], result["job_mtbf_s"]), (1, 0, None))

    def test_shrinking_waiting_and_spares(self):
        # A node fails every 400 h and takes 24 h to mend, so it is out for 24/424 of the time.
        options = [*only(host="400h"), "--checkpoint-cost", "0", "--restart-cost", "0"]
        self.assertNear(self.cluster(*options)["goodput"], 400 / 424, 0.005)
        self.assertNear(self.cluster(*options, "--shortage", "wait")["goodput"], (400 / 424) ** 16, 0.06)
        self.assertNear(self.cluster(*options, "--spares", 12)["goodput"], 1, 0.001)

    def test_prediction_turns_its_share_of_rollbacks_into_planned_stops(self):
        options = [*only(gpu="3000h"), "--spares", 20, "--set", "reliability.gpu_warning_share=0.6"]
        plain, warned = self.cluster(*options), self.cluster(*options, "--predictive")
        self.assertNear(warned["rollbacks"], 0.4 * plain["rollbacks"], 0.05)
        self.assertNear(warned["lost_h"]["maintenance"], 0.6 * plain["rollbacks"] * 660 / 3600, 0.05)
        self.assertEqual(warned["goodput_without"]["prediction"], plain["goodput"])

    def test_rebuilding_costs_a_pause_instead_of_a_rollback(self):
        result = self.cluster(*only(gpu="3000h"), "--spares", 20, "--set", "recovery.loss_policy=rebuild",
                              "--set", "recovery.rebuild_time=100s")
        self.assertEqual(result["rollbacks"], 0)
        self.assertNear(1 - result["goodput"], 128 / 3000 * 100 / 3600, 0.05)

    @slow
    def test_a_leaf_switch_takes_its_nodes_with_it_and_a_spine_does_not(self):
        row = faults(self.cluster(*only(network_switch="2000h")))["network_switch"]
        self.assertNear(row["rollbacks"], 8 * 24 / 2000 * 2000, 0.1)
        self.assertGreater(row["absorbed"]["isolation"], 0)


class Layers(NvsimTest):
    def node(self, *args):
        return self.json("availability", "dgx_h100", "--days", 1000, "--runs", 4, *args)

    @slow
    def test_flaps_split_at_the_detection_time(self):
        row = faults(self.node(*only(flap="1000h"), "--set", "recovery.detect_time=50ms"))["flap"]
        self.assertNear(row["count"], 144 * 24, 0.03)
        self.assertNear(row["absorbed"]["retraining"], row["count"] / math.e, 0.05)

    @slow
    def test_a_layer_off_in_the_table_is_that_layer_off_by_its_parameter(self):
        options = [*only(link="10000h"), "--checkpoint-interval", "1h"]
        on, off = self.node(*options), self.node(*options, "--set", "recovery.isolation=false")
        self.assertEqual(on["rollbacks"], 0)
        self.assertNear(off["rollbacks"], 144 * 24000 / 10000, 0.1)
        self.assertEqual(on["goodput_without"]["isolation"], off["goodput"])
        self.assertNotIn("isolation", off["goodput_without"])

    @slow
    def test_a_dead_switch_slows_the_step_by_its_share(self):
        # One of four switches is out at a time, and leaves 13 or 14 of 18 slow links.
        result = self.node(*only(nvswitch="200h"), "--set", "reliability.switch_repair=10s",
                           "--set", "nvlink.lane_gbps=10", "--nvlink-share", "50%")
        loss = sum(1 - 1 / (1 + 0.5 * (18 / links - 1)) for links in (13, 14)) / 2
        self.assertNear(result["lost_h"]["degraded_fabric"], faults(result)["nvswitch"]["count"] * loss / 360, 0.04)
        self.assertLess(result["fabric_simulations"], 12)

    @slow
    def test_a_link_that_errors_take_down_costs_its_bandwidth(self):
        result = self.node(*only(), "--set", "gpu0/link0.ber=0.1", "--set", "nvlink.lane_gbps=10",
                           "--nvlink-share", "100%", "--network-share", "0")
        self.assertNear(result["goodput"], 17 / 18, 0.01)

    def test_bit_errors_without_arq_cost_a_recalibration_each(self):
        errors_per_s = 24 * 2 * 8 * 25e9 * 1e-11
        result = self.json("availability", "dgx1_v100", *only(), "--set", "nvlink.ber=1e-11", "--runs", 2)
        self.assertNear(result["goodput_without"]["arq"], math.exp(-errors_per_s * 1e-3), 0.005)


class Usage(NvsimTest):
    @slow
    def test_a_job_gives_the_mfu_and_the_checkpoint_cost(self):
        job = ROOT / "examples" / "jobs" / "gpt_13b.json"
        options = ["--set", "nodes=2", "--set", "job.parallel.data=1", "--set", "job.checkpoint.to=nvme"]
        step = self.json("train", "cluster_h100_ib", job, *options)
        result = self.json("availability", "cluster_h100_ib", "--job", job, *options, "--runs", 50, "--days", 365)
        self.assertNear(result["effective_mfu"], step["mfu"] * result["goodput"], 1e-5)
        self.assertNear(result["checkpoint_cost_s"], step["checkpoint_ms"] / 1000, 1e-3)
        self.assertNear(result["nvlink_share"], step["exposed_ms"]["tensor"] / step["step_ms"], 0.02)
        self.assertEqual(result["lost_h"]["fewer_gpus"], 0)  # one replica cannot shrink

    def test_refusals(self):
        for args, words in [
            (["--days", "0"], "--days"),
            (["--job-mtbf", "0"], "out of range"),
            (["--job-mtbf", "3"], "unit"),
            (["--job-mtbf", "1s", "--days", "1000"], "above the limit"),
            (["--job-mtbf", "3h", "--spares", "2"], "no effect with --job-mtbf"),
            (["--nvlink-share", "80%", "--network-share", "30%"], "more than the whole step"),
            (["--set", "job.model.layers=2"], "no job to change"),
            (["--job", ROOT / "examples" / "jobs" / "operations.json"], "lists its operations"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.nvsim("availability", "dgx_h100", *args, status=2).stderr)

    def test_reports_check_and_sweep(self):
        baseline, page = self.folder / "month.json", self.folder / "month.html"
        options = ["pcie_8gpu", "--set", "reliability.gpu_mtbf=500h", "--restart-cost", "20min"]
        self.nvsim("availability", *options, "--output", baseline, "--html", page)
        self.assertIn("Recovery layers", page.read_text())
        self.assertRegex(self.nvsim("availability", *options).stdout, r"Goodput +0\.\d{4} \+/- 0\.\d{4}")
        (row,) = csv.DictReader(io.StringIO(self.nvsim("availability", *options, "--format", "csv").stdout))
        self.assertEqual(row["goodput"], row["goodput_without_isolation"])  # the machine has no switch
        self.nvsim("check", baseline)
        baseline.write_text(baseline.read_text().replace("500h", "200h"))
        self.assertIn("goodput", self.nvsim("check", baseline, status=1).stdout)

        self.nvsim("sweep", "dgx_h100", "--job-mtbf", "3h", "--days", 300, "--vary", "checkpoint_interval=5min,2h",
                   "--output", self.folder / "sweep")
        rows = csv.DictReader(io.StringIO((self.folder / "sweep" / "results.csv").read_text()))
        for row, interval in zip(rows, (300, 7200)):
            self.assertNear(float(row["goodput"]), renewal_goodput(10800, 60, 600, interval), 0.01)
