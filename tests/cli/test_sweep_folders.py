"""A finished sweep as data: its numeric columns, and its folder under `check` and `report`."""
import csv
import re

from harness import NvsimTest, slow


class SweepFolder(NvsimTest):
    def test_the_page_explains_the_rows_that_the_sweep_ran(self):
        options = ("dgx_a100", "--collective", "sendrecv", "--sizes", "1M", "--background", "uniform",
                   "--background-rate", "0.8")
        self.nvsim("sweep", *options, "--vary", "seed=1", "--output", "sw", "--html", "a.html", cwd=self.folder)
        (row,) = self.json("run", *options, "--explain")["results"]
        self.assertIn(row["explain"]["verdict"], (self.folder / "a.html").read_text())

    def sweep(self, *args):
        return self.nvsim("sweep", *args, "--output", "sw", cwd=self.folder).stdout

    def test_varied_quantities_gain_a_column_in_base_units(self):
        self.sweep("dgx1_p100", "--collective", "p2p", "--vary", "sizes=1K", "--vary", "nvlink.electronics_delay=50ns",
                   "--vary", "nvlink.length=3m", "--vary", "nvlink.lane_gbps=16Gb/s", "--vary", "nvlink.fec=none")
        for name in ("results.csv", "summary.csv"):
            (row,) = csv.DictReader((self.folder / "sw" / name).read_text().splitlines())
            self.assertEqual({key: float(value) for key, value in row.items() if key.endswith("_value")},
                             {"sizes_value": 1024, "nvlink.electronics_delay_value": 5e-8, "nvlink.length_value": 3,
                              "nvlink.lane_gbps_value": 2e9})
            self.assertEqual(row["sizes"], "1K")

    def test_the_varied_name_decides_what_a_unit_means(self):
        copy, days = "dgx1_p100 --collective p2p --sizes 1K", "dgx_h100 --days 1 --job-mtbf 3h"
        cases = [(copy, "sizes=1M..4M:x4", [2**20, 2**22]), (copy, "size=1m", [2**20]),
                 (copy, "nvlink.buffer_bytes=1M", [2**20]), (copy, "nvlink.length=50cm..1m:50cm", [0.5, 1]),
                 (copy, "nvlink.lane_gbps=16,8Gb/s", [2e9, 1e9]), (copy, "recovery.retrain_time=0..1m:1m", [0, 60]),
                 (days, "checkpoint-cost=5m,1M", [300, 60]), (days, "restart-cost=1h", [3600]),
                 ("dgx1_p100 --rates 0.01", "size=1K", [1024]),
                 (days, "mfu=40%,0.5", [0.4, 0.5]), ("dgx_h100 --kind link --ber 1e-6 --fec none", "target=5m", [300])]
        for number, (options, varied, expected) in enumerate(cases):
            with self.subTest(varied):
                sweep = self.json("sweep", *options.split(), "--vary", varied, "-j", 1, "--output", number,
                                  cwd=self.folder)
                self.assertEqual([row[varied.split("=")[0] + "_value"] for row in sweep["summary"]], expected)

    def test_check_reruns_every_point_and_report_none(self):
        self.write("mine.json", {"extends": "dgx1_p100"})
        table = self.sweep("mine.json", "--collective", "p2p", "--sizes", "1M", "--vary", "nvlink.ber=0,1e-7,1e-6")
        self.assertEqual(self.json("check", "sw", cwd=self.folder)["points"], 3)
        self.write("mine.json", {"extends": "dgx1_p100", "set": {"nvlink.lanes": 4}})
        self.assertEqual(self.json("check", "sw", cwd=self.folder, status=1)["failed_points"], 3)
        self.assertEqual(self.nvsim("report", "sw", "--html", "a.html", cwd=self.folder).stdout, table)
        self.assertIn("nvlink.ber", (self.folder / "a.html").read_text())
        self.assertEqual(self.nvsim("report", "sw", "--format", "csv", cwd=self.folder).stdout,
                         (self.folder / "sw/results.csv").read_text())

    def test_what_cannot_be_done_with_a_folder_is_refused(self):
        self.sweep("dgx1_p100", "--collective", "p2p", "--sizes", "8", "--vary", "seed=1,2")
        refusals = {"check sw --update": "run the sweep again", "report sw sw": "drawn alone", "check .": "not a sweep",
                    "report sw --plot": "not for a sweep", "report sw --html sw/sweep.json": "also an input"}
        for line, cause in refusals.items():
            self.assertIn(cause, self.nvsim(*line.split(), cwd=self.folder, status=2).stderr)
        (self.folder / "sw/points/000001.json").unlink()
        self.assertIn("lacks 1 of its 2", self.nvsim("report", "sw", cwd=self.folder, status=2).stderr)

    @slow
    def test_a_page_separates_sizes_and_keeps_to_six_curves_a_chart(self):
        self.sweep("dgx1_p100", "--collective", "p2p", "--sizes", "1K,1M", "--vary", "nvlink.lanes=2,4", "--vary",
                   "nvlink.fec=none,rs272,rs528,rs544", "--vary", "nvlink.length=1..4", "--html", "a.html")
        titles = set(re.findall(r">(Bus bandwidth: [^<]*)<", (self.folder / "a.html").read_text()))
        self.assertEqual(titles, {f"Bus bandwidth: p2p at {size}, nvlink.lanes={lanes}"
                                  for size in ("1 KiB", "1 MiB") for lanes in (2, 4)})
