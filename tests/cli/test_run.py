"""nvsim run: its options, its table and its saved results."""
import csv
import io
import json
import re

from harness import NvsimTest

KIB, MIB = 2**10, 2**20


def table_rows(text):
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


class Sizes(NvsimTest):
    def sizes(self, *args, collective="p2p"):
        return [row["size_bytes"] for row in self.json("run", "dgx_h100", "--collective", collective, *args)["results"]]

    def test_ranges_step_as_in_nccl_tests(self):
        self.assertEqual(self.sizes("-e", "64"), [8, 16, 32, 64])
        self.assertEqual(self.sizes("-b", "1K", "-e", "20K", "-f", "4"), [KIB, 4 * KIB, 16 * KIB])
        self.assertEqual(self.sizes("-b", "0", "-e", "2K", "-i", "1K"), [0, KIB, 2 * KIB])
        self.assertEqual(self.sizes("-b", "0", "-e", "2"), [0, 1, 2])

    def test_listed_sizes_keep_their_order_and_repeats(self):
        self.assertEqual(self.sizes("--sizes", "2K, 8,2 KiB", "--sizes", "5G"), [2 * KIB, 8, 2 * KIB, 5 << 30])

    def test_sizes_round_down_as_in_nccl_tests(self):
        self.assertEqual(self.sizes("--sizes", "0,8,200", collective="alltoall"), [0, 0, 8 * 16])
        self.assertEqual(self.sizes("--sizes", "14", collective="reduce"), [12])
        self.assertEqual(self.sizes("--sizes", "14", "-d", "double", collective="reduce"), [8])


class Refusals(NvsimTest):
    def test_each_names_its_cause(self):
        cases = {
            "-b 2M -e 1M": "above the last", "-f 1": "never grow", "-i 0": "never grow",
            "-i 1": "limit of 10000 rows", "--sizes 2T": "limit of 1 TiB", "--sizes 1M -b 8": "cannot be used",
            "--sizes 1M,,2M": "empty", "--sizes -1": "--sizes", "-g 9": "8 GPUs", "-g 0": "--ngpus",
            "-g 0-3": "--gpus a list", "--gpus 8": "-g a count", "--gpus 1,1": "--gpus", "-g 2 --gpus 0,1": "cannot be",
            "--collective p2p,p2p": "twice", "--collective p2p -g 1": "two ends", "--read": "--collective p2p",
            "--collective p2p --from gpu1 --to gpu1": "both gpu1", "--collective p2p --to nvswitch0": "holds no data",
            "--collective p2p --to gpu88": "'gpu88'", "--collective reduce --skew 1": "--collective alltoall",
            "--collective reduce -r 8": "no rank 8", "-o out.json": "--output",
            "-o prod --algo nvls": "cannot reduce", "-w x": "warmup", "-t 2 --gpus 0,1": "-g",
            "-R 3": "register", "-c maybe": "--check",
            "--seed 1e300": "--seed", "--plot --format json": "--svg", "--events --format csv": "--format json",
            "--fault link_down,on=gpu9": "gpu9",
        }
        for options, cause in cases.items():
            with self.subTest(options):
                done = self.nvsim("run", "dgx_h100", *options.split(), status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(cause, done.stderr)

    def test_a_later_collective_is_refused_before_the_first_runs(self):
        done = self.nvsim("run", "dgx_h100", "--collective", "all_reduce,all_gather", "--algo", "tree", status=2)
        self.assertEqual(done.stdout, "")


class Formats(NvsimTest):
    ARGS = ("run", "dgx_h100", "-g", "4", "--collective", "all_reduce,all_gather,broadcast", "--sizes", "4K,256K",
            "-r", "2", "-d", "half", "-c", "1")

    def test_the_table_is_nccl_tests_own_and_agrees_with_json(self):
        text = self.nvsim(*self.ARGS).stdout
        rows = self.json(*self.ARGS)["results"]
        shape = {"all_reduce": (1, "sum", "-1", 1.5), "all_gather": (4, "none", "-1", 0.75),
                 "broadcast": (1, "none", "2", 1)}
        self.assertEqual(len(table_rows(text)), 6)
        for fields, row in zip(table_rows(text), rows):
            parts, operation, root, bus_factor = shape[row["collective"]]
            figures = [f"{row[key]:.2f}" for key in ("time_us", "algbw_gbs", "busbw_gbs")] + ["0"]
            self.assertEqual(fields, [str(row["size_bytes"]), str(row["size_bytes"] // 2 // parts), "half", operation,
                                      root, *figures, *figures])
            self.assertNear(row["algbw_gbs"], row["size_bytes"] / row["time_us"] / 1e3, 1e-7)
            self.assertNear(row["busbw_gbs"], row["algbw_gbs"] * bus_factor, 1e-7)
            self.assertIn(f"# algo {row['algo']}, proto {row['proto']}, fidelity {row['fidelity']}", text)
        self.assertEqual(len(re.findall(r"^#  Rank +\d", text, re.MULTILINE)), 3 * 4)
        self.assertEqual(text.count("# Out of bounds values : 0 OK"), 3)
        average = float(re.search(r"# Avg bus bandwidth +: (\S+)", text)[1])
        self.assertNear(average, (rows[0]["busbw_gbs"] + rows[1]["busbw_gbs"]) / 2, 1e-5)

    def test_every_extra_report_keeps_the_table_readable(self):
        args = ("run", "dgx_h100", "--collective", "p2p", "--sizes", "64K,1M", "--fault", "link_down,on=gpu0/link0")
        detailed = self.nvsim(*args, "--explain", "--links", "--events", "--counters", "--plot").stdout
        self.assertEqual(table_rows(detailed), table_rows(self.nvsim(*args).stdout))
        row = self.json(*args, "--explain", "--links", "--events", "--counters")["results"][0]
        self.assertTrue(all(row[key] for key in ("explain", "links", "events", "link_counters")))

    def test_csv_is_the_json_made_flat(self):
        lines = list(csv.DictReader(io.StringIO(self.nvsim(*self.ARGS, "--format", "csv").stdout)))
        rows = [{**row.pop("counters"), **row} for row in self.json(*self.ARGS)["results"]]
        self.assertEqual(lines, [{key: "" if value is None else str(value) for key, value in row.items()}
                                 for row in rows])

    def test_the_data_check_can_be_turned_off(self):
        self.assertEqual(table_rows(self.nvsim(*self.ARGS, "-c", "0").stdout)[0][8], "N/A")

    def test_output_does_not_depend_on_the_workers(self):
        args = (*self.ARGS, "--set", "nvlink.ber=1e-3", "--format", "json")
        self.assertEqual(self.nvsim(*args, "-j1").stdout, self.nvsim(*args, "-j3").stdout)

    def test_a_lost_gpu_is_exit_3_with_the_finished_rows_kept(self):
        args = ("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "1K,64M,128M", "--fault",
                "gpu_down,on=gpu3,at=100us")
        done = self.nvsim(*args, status=3)
        self.assertIn("gpu3", done.stderr)
        self.assertEqual([fields[0] for fields in table_rows(done.stdout)], ["1024"])
        self.nvsim(*args, "--output", self.folder / "result.json", status=3)
        kept, failed = json.loads((self.folder / "result.json").read_text())["results"]
        self.assertEqual((kept["status"], failed["status"], failed["busbw_gbs"]), ("ok", "failed", None))
        self.assertIn("gpu3", failed["error"])


class Traffic(NvsimTest):
    def test_iterations_really_run(self):
        once, thrice = (self.row("dgx_h100", "all_reduce", "64K", "-n", count) for count in (1, 3))
        self.assertEqual(thrice["counters"]["packet_hops"], 3 * once["counters"]["packet_hops"])
        self.assertNear(thrice["time_us"], once["time_us"], 0.02)

    def test_a_forced_algorithm_leaves_alltoall_alone(self):
        rows = self.json("run", "dgx_h100", "--sizes", "4K", "--algo", "tree")["results"]
        self.assertEqual([row["algo"] for row in rows], ["tree", "direct"])

    def test_a_setting_that_touches_nothing_in_use_gets_a_warning(self):
        args = ("run", "dgx_h100", "--collective", "p2p", "--sizes", "1K,2K", "--set", "pcie.lanes=4")
        self.assertEqual(self.nvsim(*args).stderr.count("pcie.lanes"), 1)
        self.assertEqual(self.nvsim(*args, "--from", "memory0").stderr, "")

    def test_a_rebuild_reports_the_survivors_unless_the_root_is_lost(self):
        args = ("-g4", "--fault", "gpu_down,on=gpu1,at=5us", "--set", "recovery.loss_policy=rebuild")
        row = self.row("dgx_h100", "broadcast", "1M", *args, "-r3")
        self.assertEqual((row["gpus"], row["wrong"]), (3, 0))
        self.assertIn("gpu1", self.row("dgx_h100", "broadcast", "1M", *args, "-r1", status=3)["error"])

    def test_a_copy_from_the_host_is_bound_by_pcie(self):
        for extra in ([], ["--read"]):
            row = self.row("dgx_h100", "p2p", "64M", "--from", "cpu0", *extra)
            self.assertEqual(row["bottleneck"], "pcie")
            self.assertNear(row["busbw_gbs"], 63 * 256 / 280, 0.1)

    def test_a_matrix_reads_alike_in_every_form(self):
        weights = [[0, 3, 1], [1, 0, 1], [0.5, 3, 0]]
        forms = {"a.json": weights, "b.json": {"format": "nvsim-matrix", "version": 1, "weights": weights},
                 "c.csv": "\ufeff0,3,1\r\n1,0,1\r\n0.5,3,0\r\n,,", "d.txt": "# tokens\n0 3 1\n\n1\t0\t1\n0.5;3;0"}
        times = {self.row("dgx_h100", "alltoall", "1M", "-g3", "--matrix", self.write(name, form))["time_us"]
                 for name, form in forms.items()}
        self.assertEqual(len(times), 1)
        self.assertGreater(times.pop(), self.row("dgx_h100", "alltoall", "1M", "-g3")["time_us"])

    def test_a_bad_matrix_names_its_line(self):
        for text, cause in (("1,1\n1\n", "m.csv:2"), ("1,1\n", "1 rows"), ("1,-1\n1,1", "m.csv:1"),
                            ("0 0\n0 0", "every weight"), ("1;0,5\n1;1", "0,5"), ("1,,1\n1,1", "empty")):
            done = self.nvsim("run", "dgx_h100", "-g2", "--matrix", self.write("m.csv", text), status=2)
            self.assertIn(cause, done.stderr)

    def test_skew_crowds_the_first_rank(self):
        # Rank 0 receives 1 / H(8) of what each of seven others sends, where even parts would give it 1 / 8.
        harmonic = sum(1 / rank for rank in range(1, 9))
        even, skewed = (self.row("dgx_h100", "alltoall", 256 * MIB, "--skew", skew)["time_us"] for skew in (0, 1))
        self.assertNear(skewed / even, 8 / harmonic, 0.2)
