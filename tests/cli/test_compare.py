"""nvsim compare and nvsim calibrate, on logs whose truth is known because nvsim wrote them, and on real ones."""
import csv
import io
import json
import re
import shlex
import shutil
import unittest

from harness import ROOT, NvsimTest, slow

SAMPLES = ROOT.parent / "shared" / "samples" / "nccl-tests"
ALL_REDUCE = ("--collective", "all_reduce")


def row(size, time_us, ranks=8):
    algbw = size / time_us / 1e3
    half = f"{time_us:9.2f} {algbw:7.2f} {algbw * 2 * (ranks - 1) / ranks:7.2f}      0"
    return f"{size:12} {size // 4:13}     float     sum      -1 {half} {half}\n"


def devices(*places):
    return "".join(f"#  Rank {rank:2} Group  0 Pid 7 on {host} device {device:2} [0x07] NVIDIA H100 80GB HBM3\n"
                   for rank, (host, device) in enumerate(places))


class LogTest(NvsimTest):
    def log(self, topology, *options, name="run.log"):
        return self.write(name, self.nvsim("run", topology, *options).stdout)


class Compare(LogTest):
    def test_every_collective_matches_its_own_log(self):
        kinds = "all_reduce,alltoall,all_gather,reduce_scatter,broadcast,reduce,sendrecv,p2p".split(",")
        log = self.log("dgx1_v100", "--collective", ",".join(kinds), "--gpus", "4-7", "--sizes", "1M", "-r", 2)
        report = self.json("compare", "dgx1_v100", log, "--tolerance", "0.1%")
        self.assertEqual([(r["collective"], r["gpus"]) for r in report["results"]],
                         [(kind, 2 if kind == "p2p" else 4) for kind in kinds])
        self.assertEqual((report["unread_rows"], report["explanations"], report["warnings"]), (0, [], []))

    def test_error_and_tolerance(self):
        simulated = self.row("dgx_h100", "all_reduce", "1M")["time_us"]
        log = self.write("run.log", row(2**20, simulated * 1.25))
        (result,) = self.json("compare", "dgx_h100", log, "--tolerance", "21%")["results"]
        self.assertEqual((result["size_bytes"], result["gpus"], result["time_us"]), (2**20, 8, simulated))
        self.assertAlmostEqual(result["error_pct"], -20, delta=0.05)
        failed = self.nvsim("compare", "dgx_h100", log, "--tolerance", "19%", "--format", "csv", status=1)
        self.assertRegex(failed.stderr, "all_reduce of 1 MiB .*run.log:1.* at -20.0%")
        self.assertEqual(len(list(csv.DictReader(io.StringIO(failed.stdout)))), 1)

    def test_the_run_is_placed_and_forced_as_logged(self):
        expected = self.row("cluster_h100_ib", "all_reduce", "1M", "--set", "nodes=2", "--gpus", "2,3,14,15",
                            "--algo", "tree", "--proto", "simple")["time_us"]
        places = devices(("a", 2), ("a", 3), ("b", 6), ("b", 7))
        command = "NCCL_ALGO=Tree NCCL_PROTO=Simple mpirun all_reduce_perf\n"
        log = self.write("run.log", command + places + row(2**20, 50, 4))
        (result,) = self.json("compare", "cluster_h100_ib", log, "--set", "nodes=2")["results"]
        self.assertEqual(result["time_us"], expected)
        done = self.nvsim("compare", "dgx_a100", log, "--algo", "ring")
        self.assertRegex(done.stderr, "(?s)2 hosts, which do not match.*ran on NVIDIA H100")
        self.assertIn("all_reduce on 4 GPUs, ring, simple", done.stdout)

    def test_rows_left_out_are_counted(self):
        text = row(2**20, 30) + row(2**21, 40)[:60] + "\n# Avg bus bandwidth : 1\n" + row(2**24, 99, 16) * 2
        log = self.write("run.log", text)
        report = self.json("compare", "dgx_h100", log)
        self.assertEqual((len(report["results"]), report["unread_rows"], report["skipped_rows"]), (1, 1, 2))
        done = self.nvsim("compare", "dgx_h100", log)
        self.assertRegex(done.stderr, "(?s)left out 2 rows.*16 GPUs.*could not read 1 row, on line 2")
        self.assertIn("1 that could not be read", done.stdout)

    def test_options_settle_and_select(self):
        rows = [f"{n << 20} {n << 18} float none 0 {n * 10}.0 104.86 104.86 0\n" for n in (1, 2, 3)]
        log = self.write("rows.txt", "".join(rows))
        self.assertIn("add -g N", self.nvsim("compare", "dgx_h100", log, status=2).stderr)
        (result,) = self.json("compare", "dgx_h100", log, "-g", 3, "-b", "2M", "-e", "2M")["results"]
        self.assertEqual((result["collective"], result["gpus"], result["measured_us"]), ("broadcast", 3, 20))
        self.assertIn("between -b and -e", self.nvsim("compare", "dgx_h100", log, "-g", 3, "-b", "1G", status=2).stderr)
        self.assertIn("no GPU 9", self.nvsim("compare", "dgx_h100", log, "--gpus", "0,9", status=2).stderr)

    def test_the_page_keeps_names_as_text(self):
        log = self.write("<b>.log", row(2**20, 30) + row(2**21, 40))
        self.nvsim("compare", "dgx_h100", log, "--html", self.folder / "page.html")
        page = (self.folder / "page.html").read_text()
        self.assertIn("&lt;b&gt;.log", page)
        self.assertNotIn("<b>.log", page)
        self.assertEqual(page.count("<svg"), 2)


class Explanations(LogTest):
    def explain(self, topology, *planted, common=(), run=ALL_REDUCE):
        log = self.log(topology, *common, *run, "--sizes", "32M", *planted)
        found = self.json("compare", topology, log, *common)["explanations"]
        if found:
            mend = shlex.split(found[0]["options"])
            self.nvsim("compare", topology, log, *common, *mend, "--tolerance", "4%", "--no-explanations")
        return found

    @slow
    def test_a_planted_dead_switch_comes_first(self):
        best = self.explain("dgx_h100", "--fault", "switch_down,on=nvswitch2", run=())[0]
        self.assertEqual(best["kind"], "switch_down")
        self.assertIn("4 links", best["explanation"])

    @slow
    def test_other_planted_causes_are_listed(self):
        ring = (*ALL_REDUCE, "--algo", "ring")
        for kind, topology, planted, options in [
                ("links_down", "dgx_h100", ("--fault", "link_down,on=gpu1/link1*"), {"run": (*ring, "-g", 2)}),
                ("reduced_width", "dgx1_p100", ("--set", "nvlink.lanes=4"), {}),
                ("nvls_off", "dgx_h100", ("--set", "nccl.nvls=false"), {"run": (*ALL_REDUCE, "--sizes", "256M")}),
                ("pcie_fallback", "dgx1_p100", ("--set", "nvlink.enabled=false"), {}),
                ("fewer_nics", "cluster_h100_ib", ("--set", "nics=2"),
                 {"common": ("--set", "nodes=2", "--fidelity", "flow"), "run": ring})]:
            with self.subTest(kind):
                self.assertIn(kind, [cause["kind"] for cause in self.explain(topology, *planted, **options)])

    def test_nothing_is_blamed_for_what_nothing_explains(self):
        self.assertEqual(self.explain("dgx1_p100", "--set", "nccl.launch=1s"), [])
        self.assertEqual(self.explain("dgx1_p100", "--set", "nvlink.lane_gbps=30"), [])


class Calibrate(LogTest):
    def calibrate(self, topology, *arguments):
        report = self.json("calibrate", topology, *arguments, "--output", self.folder / "fitted.json")
        return report, json.loads((self.folder / "fitted.json").read_text())

    @slow
    def test_it_recovers_planted_parameters_and_moves_no_other(self):
        planted = ("--set", "nccl.launch=15us", "--set", "nvlink.sm_overhead_bytes=50")
        sizes = ("-g", 4, "-b", 256, "-e", "64M", "-f", 4)
        logs = [self.log("dgx1_p100", "--collective", kind, *planted, *sizes, name=kind)
                for kind in ("all_reduce", "alltoall")]
        report, fitted = self.calibrate("dgx1_p100", *logs, "--html", self.folder / "page.html")
        self.assertRegex((self.folder / "page.html").read_text(), r"(?s)nccl\.launch.*alltoall on 4 GPUs")
        self.assertEqual(sorted(fitted["set"]), ["nccl.launch", "nvlink.sm_overhead_bytes"])
        self.assertNear(float(fitted["set"]["nccl.launch"].removesuffix(" us")), 15, 0.01)
        self.assertNear(fitted["set"]["nvlink.sm_overhead_bytes"], 50, 0.01)
        held_out = report["errors"][1]
        self.assertEqual((held_out["sizes"], held_out["rows"]), ("not fitted", 10))
        self.assertGreater(held_out["before_pct"], 10)
        self.assertLess(held_out["after_pct"], 0.2)
        self.nvsim("compare", self.folder / "fitted.json", *logs, "--tolerance", "0.5%")

    def test_named_parameters_and_an_original_in_another_folder(self):
        (self.folder / "machines").mkdir()
        original = shutil.copy(ROOT / "topologies/dgx1_p100.json", self.folder / "machines/mine.json")
        common = ("--set", "nvlink.overhead_bytes=32")
        log = self.log(original, "--collective", "p2p", "--sizes", "1M,4M,16M", *common, "--set", "nvlink.lane_gbps=14")
        _, fitted = self.calibrate(original, log, *common, "--fit", "nvlink.lane_gbps")
        self.assertEqual((fitted["extends"], fitted["set"]["nvlink.overhead_bytes"]), ("machines/mine.json", 32))
        self.assertNear(fitted["set"]["nvlink.lane_gbps"], 14, 0.002)
        self.nvsim("compare", self.folder / "fitted.json", log, "--tolerance", "0.2%")
        for name, message in (("nccl.lanch", "launch"), ("nvlink.lanes", "not a time, a rate or a plain number")):
            self.assertIn(message, self.nvsim("calibrate", original, log, "--fit", name, status=2).stderr)

    def test_it_stops_at_a_bound_and_says_so(self):
        log = self.log("dgx1_p100", *ALL_REDUCE, "--sizes", "1K,2K,4K", "--set", "nccl.launch=5ms")
        done = self.nvsim("calibrate", "dgx1_p100", log, "--fit", "nccl.launch")
        self.assertIn("nccl.launch stopped at its bound of 200 us", done.stderr)

    def test_it_warns_of_a_sick_machine(self):
        for lane_gbps, is_sick in ((10, True), (19.5, False)):
            log = self.log("dgx1_p100", "--collective", "p2p", "--sizes", "16M",
                           "--set", f"nvlink.lane_gbps={lane_gbps}")
            done = self.nvsim("calibrate", "dgx1_p100", log, "--fit", "nvlink.lane_gbps")
            self.assertEqual("may hide a fault" in done.stderr, is_sick)

    def test_a_machine_that_fits_is_left_alone(self):
        _, fitted = self.calibrate("dgx1_p100", self.log("dgx1_p100", "--sizes", "1K,1M"))
        self.assertEqual(fitted["set"], {})


@unittest.skipUnless(SAMPLES.is_dir(), "the real samples are not beside this checkout")
class RealSamples(LogTest):
    """tests/unit/test_study_nccl_log.c reads the rows of every sample; these go all the way."""

    def test_rows_cut_by_messages(self):
        report = self.json("compare", "dgx_h100", SAMPLES / "h100_info_splits_rows.log", "-e", "512M",
                           "--no-explanations", "--tolerance", "15%")
        self.assertEqual([(r["gpus"], r["algo"], r["measured_us"]) for r in report["results"]],
                         [(6, "nvls", 1112.43), (6, "nvls", 2164.02)])

    def test_five_old_tables_with_empty_rows(self):
        done = self.nvsim("compare", "dgx2", SAMPLES / "dgx2_old_five_tables.log", "-e", "100")
        self.assertEqual(len(re.findall(r"(?m)^\w+ on 12 GPUs", done.stdout)), 5)
        self.assertRegex(done.stderr, "(?s)found wrong values.*one thread launched 12 GPUs")

    def test_a_single_rank_is_named(self):
        done = self.nvsim("compare", "dgx1_v100", SAMPLES / "v100_single_rank_zero_busbw.log", status=2)
        self.assertRegex(done.stderr, "one rank.*MPI=1")
