"""nvsim sweep: varying, resuming, sharing the work, and the example studies."""
import csv
import importlib.util
import json
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import time
import unittest

from harness import NVSIM, ROOT, NvsimTest, slow

PAIR = {"name": "pair", "set": {"gpu.model": "a100", "nvlink.generation": 3},
        "devices": [{"kind": "gpu", "count": 2}], "links": [{"from": "gpu0", "to": "gpu1", "count": 2}]}
COPY = ("--collective", "p2p", "--sizes", "64K")
WITH_NVSIM = {**os.environ, "PATH": os.path.dirname(NVSIM) + os.pathsep + os.environ["PATH"]}


class SweepTest(NvsimTest):
    def setUp(self):
        super().setUp()
        self.pair = self.write("pair.json", PAIR)
        self.out = self.folder / "out"

    def table(self, name="results.csv"):
        with open(self.out / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def sweep(self, *args, **options):
        return self.nvsim("sweep", *args, "--output", self.out, **options)

    def wait_for_points(self, sweep, count):
        while sweep.poll() is None and len(self.points()) < count:
            time.sleep(0.005)

    def points(self):
        return sorted((self.out / "points").glob("[0-9]*.json"))


class Varying(SweepTest):
    def test_each_point_is_the_run_with_those_values(self):
        self.sweep(self.pair, "--collective", "all_reduce", "--sizes", "64K", "--vary", "nvlink.lane_gbps=10,20",
                   "--vary", "proto=auto,simple")
        rows = self.table()
        self.assertEqual([(row["nvlink.lane_gbps"], row["proto"]) for row in rows],
                         [("10", "auto"), ("10", "simple"), ("20", "auto"), ("20", "simple")])
        for row in rows:
            alone = self.row(self.pair, "all_reduce", "64K", "--proto", row["proto"], "--set",
                             "nvlink.lane_gbps=" + row["nvlink.lane_gbps"])
            self.assertEqual((float(row["time_us"]), row["proto_used"]), (alone["time_us"], alone["proto"]))
        self.nvsim("check", *self.points(), "--tolerance", "0")

    def test_topologies_and_gpu_counts(self):
        self.sweep("--vary", "topology=dgx2,dgx_a100", "--vary", "gpus=2,4", "--collective", "reduce", "--sizes", "1K")
        self.assertEqual([(row["topology"], row["gpus_used"]) for row in self.table()],
                         [("dgx2", "2"), ("dgx2", "4"), ("dgx_a100", "2"), ("dgx_a100", "4")])

    def test_the_summary_has_means_and_intervals_over_seeds(self):
        self.sweep(self.pair, *COPY, "--vary", "seed=1..5", "--vary", "nvlink.ber=0,2e-5")
        clean, noisy = self.table("summary.csv")
        times = [float(row["time_us"]) for row in self.table() if row["nvlink.ber"] == "2e-5"]
        self.assertGreater(len(set(times)), 1)
        self.assertEqual((noisy["seeds"], clean["time_us_ci95"]), ("5", "0"))
        self.assertNear(float(noisy["time_us_mean"]), statistics.mean(times), 1e-7)
        self.assertNear(float(noisy["time_us_ci95"]), 2.7764 * statistics.stdev(times) / 5**0.5, 1e-4)

    def test_a_failed_point_is_recorded_and_the_rest_go_on(self):
        done = self.sweep(self.pair, *COPY, "--vary", "fault=gpu_down,on=gpu1,none", status=3)
        self.assertIn("1 of 2 points failed", done.stderr)
        failed, healthy = self.table()
        self.assertEqual((failed["status"], failed["time_us"], healthy["status"]), ("failed", "", "ok"))
        self.assertIn("gpu1", failed["error"])
        self.assertEqual([row["failed"] for row in self.table("summary.csv")], ["1", "0"])

    def test_every_point_is_validated_before_any_runs(self):
        cases = {"nvlink.ber=0,0.9": "point 1 (nvlink.ber=0.9)", "nvlink.bre=0": "'ber'",
                 "seed=1,x": "point 1", "seed=1,1": "twice", "seed": "NAME=VALUES", "seed=1..200000": "limit"}
        for vary, cause in cases.items():
            self.assertIn(cause, self.sweep(self.pair, *COPY, "--vary", vary, status=2).stderr)
        self.assertIn("point 1 (algo=nvls)", self.sweep(self.pair, "--vary", "algo=auto,nvls", status=2).stderr)
        self.assertIn("nothing is varied", self.sweep(self.pair, status=2).stderr)
        self.assertFalse(self.out.exists())

    def test_a_study_file_is_the_same_as_its_flags(self):
        self.sweep(self.pair, *COPY, "--set", "nvlink.ber=1e-5", "--vary", "seed=1,2")
        expected = self.table()
        shutil.rmtree(self.out)
        study = self.write("study.json", {"topology": "pair.json", "collective": "p2p", "sizes": ["1K"],
                                          "set": {"nvlink.ber": 1e-5}, "vary": {"seed": [1, 2.0]}})
        self.sweep(study, "--sizes", "64K")
        self.assertEqual(self.table(), expected)

    def test_a_bad_study_file_names_its_line(self):
        study = {"format": "nvsim-study", "topology": "pair.json", "vary": {"seed": [1]}}
        for change, cause in (({"szies": 1}, "'sizes'"), ({"version": 2}, "version"), ({"algo": "rnig"}, "'ring'"),
                              ({"vary": {"seed": []}}, "empty"), ({"vary": {"seed": [{}]}}, "vary.seed")):
            message = self.sweep(self.write("study.json", {**study, **change}), status=2).stderr
            self.assertRegex(message, r"study\.json:\d+")
            self.assertIn(cause, message)
        self.assertIn("trailing comma", self.sweep(self.write("study.json", '{"vary": {},}'), status=2).stderr)

    def test_names_are_not_formulas(self):
        self.write("=1+1.json", PAIR)
        self.sweep("--vary", "topology==1+1.json", *COPY, cwd=self.folder)
        self.assertEqual(self.table()[0]["topology"], "'=1+1.json")


class OtherKinds(SweepTest):
    def test_training_steps(self):
        model = {"layers": 2, "hidden": 256, "heads": 4, "vocabulary": 512, "sequence": 128, "batch": 2,
                 "micro_batch": 1}
        job = {"model": model, "parallel": {"tensor": 2}, "compute": {"sustained_tflops": 1, "peak_tflops": 500}}
        args = (self.pair, self.write("job.json", job))
        self.sweep(*args, "--vary", "job.compute.sustained_tflops=2,4")
        slow, fast = (float(row["step_ms"]) for row in self.table())
        alone = self.json("train", *args, "--set", "job.compute.sustained_tflops=4")
        self.assertEqual(fast, alone["step_ms"])
        self.assertGreater(slow, fast)
        self.nvsim("check", self.points()[0], "--tolerance", "0")
        self.nvsim("check", self.points()[0], "--set", "job.compute.sustained_tflops=3", status=1)

    def test_availability(self):
        args = ("dgx_h100", "--days", "20", "--job-mtbf", "3h")
        self.sweep(*args, "--vary", "checkpoint-cost=10s,5min", "--vary", "seed=1,2")
        self.assertEqual(float(self.table()[3]["goodput"]),
                         self.json("availability", *args, "--checkpoint-cost", "5min", "--seed", "2")["goodput"])
        cheap, dear = (float(row["goodput_mean"]) for row in self.table("summary.csv"))
        self.assertGreater(cheap, dear)
        self.nvsim("check", *self.points(), "--tolerance", "0")
        self.assertIn("--sizes", self.sweep(*args, "--vary", "seed=1", "--sizes", "1M", status=2).stderr)


class Resuming(SweepTest):
    def test_only_missing_damaged_and_crashed_points_run_again(self):
        args = (self.pair, *COPY, "--vary", "seed=1..4")
        self.sweep(*args)
        expected = self.table()
        kept, damaged, missing, crashed = self.points()
        inode = kept.stat().st_ino
        damaged.write_text(damaged.read_text()[:100])
        missing.unlink()
        crashed.write_text(crashed.read_text().replace('"exit_status": 0', '"exit_status": 4'))
        self.assertIn("1 of 4 points are done", self.sweep("pair.json", *args[1:], cwd=self.folder).stderr)
        self.assertEqual((self.table(), kept.stat().st_ino), (expected, inode))

    def test_a_full_disk_is_exit_4_and_loses_nothing(self):
        args = ["sweep", self.pair, *COPY, "--vary", "seed=1..40", "--output", self.out]
        done = subprocess.run([NVSIM, *args], capture_output=True, text=True,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
        self.assertEqual(done.returncode, 4, done.stderr)
        self.assertFalse((self.out / "results.csv").exists())
        self.assertIn("40 of 40 points are done", self.nvsim(*args).stderr)

    def test_editing_the_topology_stops_a_running_sweep(self):
        command = [NVSIM, "sweep", self.pair, *COPY, "--vary", "seed=1..5000", "--output", self.out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as sweep:
            self.wait_for_points(sweep, 1)
            self.write("edited.json", {**PAIR, "links": [{"from": "gpu0", "to": "gpu1"}]}).rename(self.pair)
            self.assertIn("changed during the sweep", sweep.communicate()[1])
        self.assertEqual(sweep.returncode, 2)
        times = {json.loads(point.read_text())["results"][0]["time_us"] for point in self.points()}
        self.assertEqual(len(times), 1)

    def test_a_different_study_is_refused(self):
        machine = self.write("machine.json", {"extends": "pair.json"})
        args = (machine, *COPY, "--vary", "seed=1,2")
        self.sweep(*args)
        expected = self.table()
        self.assertIn('"sizes"', self.sweep(*args, "--sizes", "1K", status=2).stderr)
        self.assertIn('"vary"', self.sweep(*args[:-1], "seed=1,3", status=2).stderr)
        self.write("pair.json", {**PAIR, "links": [{"from": "gpu0", "to": "gpu1"}]})
        self.assertIn("topology", self.sweep(*args, status=2).stderr)
        self.assertEqual(self.table(), expected)

        (self.out / "sweep.json").unlink()
        self.assertIn("no sweep left there", self.sweep(*args, status=2).stderr)
        (self.out / "results.csv").unlink()
        self.assertIn("different study", self.sweep(*args, status=2).stderr)


@slow
class TwoHundredPoints(SweepTest):
    """The same results.csv, however the work is divided or interrupted."""

    expected = None

    def setUp(self):
        super().setUp()
        self.args = ["sweep", self.pair, *COPY, "--vary", "nvlink.ber=1e-6..1e-5:1e-6", "--vary", "seed=1..20",
                     "--output", self.out]
        if not TwoHundredPoints.expected:
            self.nvsim(*self.args, "-j", "1")
            self.assertEqual(len(self.table()), 200)
            TwoHundredPoints.expected = (self.out / "results.csv").read_bytes()
            shutil.rmtree(self.out)

    def assert_same_results(self):
        self.assertEqual((self.out / "results.csv").read_bytes(), self.expected)

    def test_two_workers(self):
        self.nvsim(*self.args, "-j", "2")
        self.assert_same_results()

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "needs openmpi-bin")
    def test_under_mpirun(self):
        launcher = ["mpirun.openmpi", "--allow-run-as-root", "--host", "localhost:3", "--bind-to", "none",
                    "--mca", "oob_tcp_if_include", "lo", "-n", "3"]
        done = subprocess.run([*launcher, NVSIM, *self.args], stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              timeout=600)
        self.assertEqual((done.returncode, done.stdout), (0, ""), done.stderr)
        self.assert_same_results()

    def test_interrupted_then_killed_then_rerun(self):
        for stop, points in ((signal.SIGINT, 10), (signal.SIGKILL, 40)):
            with subprocess.Popen([NVSIM, *self.args, "-j", "2"], stderr=subprocess.DEVNULL, start_new_session=True,
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as sweep:
                self.wait_for_points(sweep, points)
                os.killpg(sweep.pid, stop)
            self.assertEqual(sweep.returncode, -stop)
        self.assertFalse((self.out / "results.csv").exists())
        self.assertIn("resuming", self.nvsim(*self.args).stderr)
        self.assert_same_results()


class Examples(SweepTest):
    def busbw(self, collective):
        return [float(row["busbw_gbs"]) for row in self.table() if row["collective"] == collective]

    @slow
    def test_nvlink_generations(self):
        self.sweep(ROOT / "examples" / "studies" / "nvlink_generations.json", "--html", self.out / "report.html")
        busbw = self.busbw("all_reduce")
        self.assertEqual([row["gpus"] for row in self.table()], ["8"] * 6)
        # Each generation has at least 1.5 times the line rate of the one before.
        for older, newer in zip(busbw, busbw[1:]):
            self.assertGreater(newer / older, 1.4)
        self.assertIn("<svg", (self.out / "report.html").read_text(encoding="utf-8"))

    @slow
    def test_the_cost_of_each_lost_switch(self):
        self.sweep(ROOT / "examples" / "studies" / "lost_switch.json")
        copies = self.busbw("p2p")
        for busbw, links in zip(copies, (18, 13, 14, 14, 13, 8), strict=True):
            self.assertNear(busbw / copies[0], links / 18, 0.01)

    def test_the_slurm_job_array(self):
        study = self.write("study.json", {"topology": "pair.json", "collective": "p2p", "sizes": "1K",
                                          "vary": {"seed": "1..5"}})
        for task, points in ((2, 1), (0, 3), (1, 5)):
            self.assertFalse((self.out / "results.csv").exists())
            array = {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_ARRAY_TASK_COUNT": "3"}
            subprocess.run(["bash", ROOT / "examples" / "sweep.sbatch", study, self.out], env={**WITH_NVSIM, **array},
                           check=True, capture_output=True)
            self.assertEqual(len(self.points()), points)
        self.assertEqual([row["seed"] for row in self.table()], list("12345"))

    @slow
    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs python3-matplotlib")
    def test_the_plotting_script(self):
        with_package = {**os.environ, "PYTHONPATH": os.path.join(os.path.dirname(NVSIM), "python")}
        subprocess.run([sys.executable, "-B", ROOT / "examples" / "plot_sweep.py", self.out], env=with_package,
                       check=True, capture_output=True)
        self.assertTrue((self.out / "busbw.png").read_bytes().startswith(b"\x89PNG"))
        self.assertEqual(json.loads((self.out / "sweep.json").read_text())["vary"][0]["name"], "topology")
