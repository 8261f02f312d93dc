"""Each row says what was measured near it, and its interval widens for whatever was not."""
from harness import NvsimTest, slow


def width(row):
    return row["time_high_us"] / row["time_low_us"]


class Trust(NvsimTest):
    def all_reduce(self, machine, *args, size="256M"):
        return self.row(machine, "all_reduce", size, *args)

    def test_a_fitted_machine_is_measured_and_surer_of_large_messages(self):
        large, small = self.all_reduce("dgx_a100"), self.all_reduce("dgx_a100", size="1K")
        for row in large, small:
            self.assertEqual((row["evidence"], row["assumption"]), ("measured", None))
            self.assertLess(row["time_low_us"], row["time_us"])
            self.assertLess(row["time_us"], row["time_high_us"])
        self.assertLess(width(large), width(small))

    def test_a_rare_replay_is_no_fault(self):
        rare, frequent = (self.all_reduce("dgx_a100", "--set", f"nvlink.ber={ber}", size="1G")
                          for ber in (1e-10, 1e-7))
        self.assertGreater(rare["counters"]["replays"], 0)
        self.assertEqual((rare["evidence"], frequent["evidence"]), ("measured", "predicted"))

    def test_known_ingredients_in_a_new_mix_are_near(self):
        self.assertEqual(self.all_reduce("dgx_a100", "--set", "nvlink.lanes=2")["evidence"], "near")

    @slow
    def test_each_unmeasured_ingredient_is_named_and_widens_the_interval(self):
        two_nodes = ("cluster_h100_ib", "--set", "nodes=2")
        for known, change, name in [(("dgx_a100",), "--set nvlink.generation=6", "the generation ampere, nvlink 6"),
                                    (("dgx_a100",), "--fault link_down", "faults"),
                                    (("dgx_a100",), "--set gpu0/link3.lane_gbps=10", "faults"),
                                    (("dgx_a100",), "--set nccl.ideal=on", "software that costs nothing"),
                                    (("dgx_b200", "--algo", "nvls"), "--set nccl.version=2.26", "NVLS channels"),
                                    (two_nodes, "--set nccl.transport=socket", "the transport socket")]:
            with self.subTest(change):
                row = self.all_reduce(*known, *change.split(), "--explain")
                self.assertEqual(row["evidence"], "predicted")
                self.assertIn(name, row["explain"]["trust"])
                self.assertGreater(width(row), width(self.all_reduce(*known)))
        pat = self.row("cluster_h100_ib", "all_gather", "1M", "--set", "nodes=2", "--gpus", "0,8", "--algo", "pat",
                       "--explain")
        self.assertIn("the algorithm pat", pat["explain"]["trust"])

    def test_background_traffic_was_never_measured(self):
        self.assertEqual(self.all_reduce("dgx_a100", "--background", "uniform", size="1K")["evidence"], "predicted")

    def test_an_assumption_that_decides_a_row_is_named_until_the_user_sets_it(self):
        line = "run vera_rubin_nvl72 -g 8 --collective all_reduce --sizes 8G --algo nvls".split()
        self.assertIn("decided by the assumed nccl.nvls_channel_gbs", self.nvsim(*line).stdout)
        (assumed,) = self.json(*line)["results"]
        (halved,) = self.json(*line, "--set", "nccl.nvls_channel_gbs=10")["results"]
        self.assertEqual((assumed["assumption"], halved["assumption"]), ("nccl.nvls_channel_gbs", None))
        self.assertGreater(halved["time_us"], 2 * assumed["time_us"])

    def test_the_table_and_the_page_show_the_interval(self):
        table = self.nvsim("run", "dgx_a100", "--sizes", "1K,1M", "--html", self.folder / "a.html").stdout
        self.assertRegex(table, r"# evidence measured, 80% interval of time -\d+% to \+\d+%")
        self.assertGreaterEqual((self.folder / "a.html").read_text().count('class="band"'), 4)
