"""The algorithms beyond rings and trees, against what their bytes allow; and nccl-tests' own command lines."""
from harness import NvsimTest, slow

NIC_GBS = 50


def figures(table):
    return [line.split() for line in table.splitlines() if not line.startswith("#")]


class Algorithms(NvsimTest):
    @slow
    def test_direct_ties_with_a_ring_because_both_send_the_same_bytes(self):
        for collective in ("all_reduce", "all_gather", "reduce_scatter"):
            with self.subTest(collective):
                ring, direct = (self.row("dgx_a100", collective, "1G", "--algo", algo) for algo in ("ring", "direct"))
                self.assertNear(direct["busbw_gbs"], ring["busbw_gbs"], 0.07)

    def test_auto_takes_collnet_only_if_it_is_enabled_and_the_switches_reduce(self):
        def algo(machine, *options):
            return self.row(machine, "all_reduce", "64M", "-g", 32, "--set", "nccl.nvls=off", *options)["algo"]
        self.assertIn("collnet", algo("cluster_h100_ib", "--env", "NCCL_COLLNET_ENABLE=1"))
        self.assertNotIn("collnet", algo("cluster_h100_ib"))
        self.assertNotIn("collnet", algo("cluster_h100_roce", "--env", "NCCL_COLLNET_ENABLE=1"))

    @slow
    def test_with_collnet_each_nic_carries_each_byte_once(self):
        """With switches that keep up, 8 NICs move nearly 8 x 50 GB/s of the size. A ring gets half of that."""
        for algo in ("collnet_chain", "collnet_direct"):
            with self.subTest(algo):
                row = self.row("cluster_b200_ib", "all_reduce", "2G", "--set", "nodes=3", "--algo", algo,
                               "--set", "nccl.sharp_share=1", "--set", "nccl.simple_channel_gbs=100")
                self.assertTrue(0.85 < row["algbw_gbs"] / (8 * NIC_GBS) < 1, row["algbw_gbs"])

    def test_collnet_reduces_over_two_levels_of_switches_in_every_grain(self):
        rows = [self.row("cluster_h100_ib", "all_reduce", "2M", "--set", "nodes=5", "--set", "radix=8", "--algo",
                         "collnet_direct", "--fidelity", grain) for grain in ("packet", "flow")]
        self.assertEqual([row["wrong"] for row in rows], [0, 0])
        self.assertNear(rows[1]["time_us"], rows[0]["time_us"], 0.1)

    def test_symmetric_buffers_choose_one_shot_and_then_two_shot(self):
        def algos(*options):
            result = self.json("run", "dgx_b200", "--collective", "all_reduce", "--sizes", "4K,1M", "-R", 2, *options)
            return [row["algo"] for row in result["results"]]
        self.assertEqual(algos(), ["one_shot", "two_shot"])
        self.assertNotIn("one_shot", algos("-d", "int32") + algos("--set", "nccl.version=2.26"))

    def test_a_graph_shortens_only_the_launch(self):
        settings = ["--set", "nccl.launch=9us", "--set", "nccl.graph_launch=2us", "--set", "nccl.prologue=3us"]
        plain, graph = (self.row("dgx_h100", "all_reduce", "4K", "-G", count, *settings) for count in (0, 1))
        self.assertAlmostEqual(plain["time_us"] - graph["time_us"], 9 - (2 + 3), delta=0.02)

    def test_gpu_initiated_fills_the_nic_with_the_parts_for_other_nodes(self):
        row = self.row("cluster_h800_ib", "alltoall", "1G", "--set", "nodes=2", "--algo", "gpu_initiated")
        self.assertTrue(0.93 < row["algbw_gbs"] / 2 / NIC_GBS < 1, row["algbw_gbs"])

    def test_the_patterns_move_their_bytes_and_count_them_as_nccl_tests_does(self):
        """All but the root's part crosses once in gather and scatter, and n times in a hypercube. An uneven
        alltoallv keeps nothing for itself."""
        def run(collective, *options):
            row = self.row("dgx_h100", collective, "8M", "-g", 4, "--fidelity", "packet", *options)
            return row["counters"]["packet_hops"], row["busbw_gbs"] / row["algbw_gbs"]
        whole = run("sendrecv")[0] / 4
        for options, sizes, factor in [(["gather"], 3 / 4, 3 / 4), (["scatter", "-r", 2], 3 / 4, 3 / 4),
                                       (["hypercube"], 3, 1), (["alltoallv"], 4, 3 / 4),
                                       (["alltoallv", "--env", "NCCL_TESTS_ALLTOALLV_SPREAD=0"], 3, 3 / 4)]:
            with self.subTest(options):
                hops, found = run(*options)
                self.assertNear(hops, sizes * whole, 0.002)
                self.assertNear(found, factor, 0.002)


class NcclTests(NvsimTest):
    ONE_ROW = ("run", "dgx_h100", "--collective", "all_gather", "-b", "1M", "-e", "1M")

    def test_flags_that_cannot_matter_change_nothing_and_say_so(self):
        flags = "-w 5 -t 1 -m 1 -z 0 -N 1 -a 1 -G 0 -R 0 -p 0 -T 60 -o sum -r 0 -f 2 -i 1M".split()
        done = self.nvsim(*self.ONE_ROW, *flags)
        self.assertEqual(done.stdout, self.nvsim(*self.ONE_ROW).stdout)
        self.assertEqual(done.stderr, "nvsim: warning: accepted, with no effect on this run: "
                                      "-w, -m, -N, -a, -z, -p, -T, -o, -r, -i\n")

    def test_flags_that_would_matter_have_a_warning_each(self):
        for flags, message in [("-m 4", "-m has no effect here"), ("-R 1", "-R 1 has no effect here"),
                               ("-J out.json", "--output"), ("-d all", "only float"), ("-g 1", "mpirun"),
                               ("-R 2 --algo ring", "-R 2 has no effect")]:
            with self.subTest(flags):
                self.assertIn(message, self.nvsim(*self.ONE_ROW, *flags.split(), cwd=self.folder).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_threads_multiply_the_gpus(self):
        self.assertEqual(self.row("dgx_h100", "all_reduce", "1K", "-t", 2, "-g", 3)["gpus"], 6)

    def test_sizes_round_to_whole_elements(self):
        for datatype, sizes in {"half": [2, 1002], "f8e4m3": [3, 1003], "float": [0, 1000]}.items():
            result = self.json("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "3,1003", "-d", datatype)
            self.assertEqual([row["size_bytes"] for row in result["results"]], sizes)

    def test_auto_does_without_switches_that_cannot_take_the_operation(self):
        self.assertEqual(self.row("dgx_h100", "all_reduce", "256M")["algo"], "nvls")
        self.assertEqual(self.row("dgx_h100", "all_reduce", "256M", "-o", "prod")["algo"], "ring")

    def test_columns(self):
        table = self.nvsim("run", "dgx_h100", "--collective", "sendrecv,alltoall,gather", "--sizes", "1K").stdout
        self.assertEqual([(row[1], row[3], row[4], row[8], row[12]) for row in figures(table)],
                         [("256", "sum", "-1", "0", "N/A"), ("32", "none", "-1", "0", "N/A"),
                          ("32", "none", "0", "0", "0")])


class Split(NvsimTest):
    def split(self, variable, *options, size="16M"):
        return self.row("cluster_h100_ib", "all_reduce", size, "--set", "nodes=2", "--env", variable, *options)

    @slow
    def test_groups_that_share_nothing_take_the_time_of_one(self):
        for variable, gpus in [("NCCL_TESTS_SPLIT=MOD 8", "0,8"), ("NCCL_TESTS_SPLIT=and 0b111", "0,8"),
                               ("NCCL_TESTS_SPLIT_MASK=7", "0,8"), ("NCCL_TESTS_SPLIT=/8", "0-7"),
                               ("NCCL_TESTS_SPLIT=OR 0x7", "0-7")]:
            with self.subTest(variable):
                row = self.split(variable, size="1M")
                alone = self.row("cluster_h100_ib", "all_reduce", "1M", "--set", "nodes=2", "--gpus", gpus)
                self.assertEqual((row["gpus"], row["algo"], row["wrong"]), (alone["gpus"], alone["algo"], 0))
                self.assertNear(row["time_us"], alone["time_us"], 0.02)

    def test_two_groups_on_one_nic_share_its_rate(self):
        row = self.split("NCCL_TESTS_SPLIT=MOD 8", "--set", "nics=4", size="256M")
        self.assertTrue(0.85 < row["busbw_gbs"] / (NIC_GBS / 2) < 1, row["busbw_gbs"])

    def test_a_row_is_the_mean_of_its_groups_and_explains_the_slowest(self):
        def row(*options):
            return self.row("dgx_h100", "all_reduce", "64M", "--algo", "ring", "--explain", *options)

        slow = ("--fault", "link_slow,on=gpu0/link*,rate=0.5")
        sick, healthy = row("--gpus", "0-3", *slow), row("--gpus", "4-7")
        for iterations in (1, 3):
            both = row("--env", "NCCL_TESTS_SPLIT=DIV 4", "-n", iterations, *slow)
            self.assertNear(both["time_us"], (sick["time_us"] + healthy["time_us"]) / 2, 0.02)
            self.assertNear(sum(step["time_us"] for step in both["explain"]["steps"]), sick["time_us"], 0.02)
            self.assertEqual(both["bottleneck"], sick["bottleneck"])
        self.assertEqual(row("--env", "NCCL_TESTS_SPLIT=DIV 4")["bottleneck"], healthy["bottleneck"])

    def test_background_traffic_slows_the_groups(self):
        split = ("dgx_h100", "all_reduce", "1M", "--env", "NCCL_TESTS_SPLIT=MOD 2", "--fidelity", "packet")
        self.assertGreater(self.row(*split, "--background", "uniform", "--background-rate", 0.8)["time_us"],
                           1.05 * self.row(*split)["time_us"])

    def test_the_table_lists_each_ranks_group(self):
        table = self.nvsim("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "1K", "--env",
                           "NCCL_TESTS_SPLIT=MOD 2").stdout
        self.assertEqual([line.split()[4] for line in table.splitlines() if " Group " in line], list("01010101"))

    def test_bad_splits(self):
        for value, message in [("MOD 0", "above 0"), ("XOR 1", "AND, OR, MOD or DIV"), ("MOD 3", "of 3 and of 2")]:
            with self.subTest(value):
                done = self.nvsim("run", "dgx_h100", "--env", f"NCCL_TESTS_SPLIT={value}", status=2)
                self.assertIn(message, done.stderr)
