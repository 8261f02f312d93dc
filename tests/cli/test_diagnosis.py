"""compare's verdict, causes and evidence. The logs are made up here; a figure from a real machine names its thread."""
import json
import random
import shlex

import planting
from harness import NvsimTest, slow
from planting import devices, row

MIB = 2**20
A100 = "NVIDIA A100-SXM4-80GB"
TWO_A100 = ("--set", "nodes=2", "--set", "nics=4")


def rows(ranks, busbws, collective="all_reduce"):
    """From bus bandwidths in GB/s by size in MiB."""
    factor = (2 if collective == "all_reduce" else 1) * (ranks - 1) / ranks
    return "".join(row(collective, ranks, size * MIB, size * MIB * factor / busbw / 1e3)
                   for size, busbw in busbws.items())


def info(*messages, host="a"):
    return "".join(f"{host}:7:8 [0] NCCL INFO {message}\n" for message in messages)


def kinds(report):
    return [cause["kind"] for cause in report["explanations"]]


class DiagnosisTest(NvsimTest):
    def compare(self, topology, text, *options):
        return self.json("compare", topology, self.write("run.log", text), *options)

    def simulated(self, topology, *options, collective="all_reduce", sizes="64M"):
        return self.json("run", topology, "--collective", collective, "--sizes", sizes, *options)["results"]


class RealCases(DiagnosisTest):
    def test_the_log_shows_that_gpudirect_is_off(self):  # nccl-tests 152
        lines = info("Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/1/GDRDMA",
                     "Channel 00/0 : 0[0] -> 8[0] [receive] via NET/IB/0")
        report = self.compare("superpod_a100", devices("ab", 8, A100) + lines + rows(16, {256: 30}), *TWO_A100)
        self.assertEqual((report["verdict"], kinds(report)), ("slow", ["gpudirect_off"]))
        self.assertTrue(report["explanations"][0]["shown_at"].endswith("run.log:18"))

    @slow
    def test_acs_is_a_lead_and_calibrate_is_not(self):  # nccl 949
        lines = info("Channel 00/0 : 0[0] -> 8[0] [receive] via NET/IB/0/GDRDMA")
        log = self.write("run.log", "NCCL_ALGO=Ring\n" + devices("ab", 8, A100) + lines + rows(16, {256: 27}))
        text = self.nvsim("compare", "superpod_a100", log, "--set", "nodes=2", "--set", "nics=2").stdout
        self.assertRegex(text, r"^Verdict: slow\n.*\n\nLikeliest.*\n  - PCIe ACS is on.*\n.*lspci")
        self.assertNotRegex(text, "calibrate|GPUDirect RDMA is off")

    @slow
    def test_a_reference_machine_is_healthy(self):  # nccl-tests 380
        report = self.compare("cluster_h100_ib", devices("ab", 8, "NVIDIA H200") + rows(16, {8192: 320}),
                              *TWO_A100, "--set", "gpu.model=h200")
        self.assertEqual((report["verdict"], report["explanations"], report["warnings"]), ("healthy", [], []))

    @slow
    def test_another_algorithm(self):  # nccl 1244
        log = devices("ab", 8, "NVIDIA H20") + rows(16, {64: 269, 128: 227, 256: 245, 512: 313})
        report = self.compare("cluster_h100_ib", log, "--set", "nodes=2", "--set", "gpu.model=h20")
        self.assertEqual(kinds(report)[0], "other_algorithm")
        self.assertIn("falls by 16% from 64 MiB to 128 MiB", report["findings"][0])

    @slow
    def test_one_nic_of_some_node(self):
        machine = ("--set", "nodes=4")
        for fault, text in (("link_down", "one NIC is dead"), ("link_slow", "one NIC runs at 50%")):
            results = self.simulated("cluster_h100_ib", *machine, "--fault", f"{fault},on=nic13/infiniband0",
                                     sizes="256M")
            report = self.compare("cluster_h100_ib", planting.as_real(results, random.Random(1), "abcd"), *machine)
            leads = "\n".join(cause["explanation"] for cause in report["explanations"])
            self.assertRegex(leads, text + ".*the log cannot say which")

    @slow
    def test_a_gpu_off_nvlink(self):  # datacrunch-research/nccl-eBPF
        report = self.compare("gb200_nvl72", devices("ab", 4, "NVIDIA GB300") + rows(8, {512: 33.4}),
                              "--set", "nodes=2")
        self.assertEqual((report["verdict"], kinds(report)[0]), ("slow", "gpu_off_nvlink"))
        self.assertTrue(report["explanations"][0]["fallback"])


class Verdicts(DiagnosisTest):
    def test_it_follows_the_interval(self):
        (result,) = self.simulated("dgx1_p100")
        reach = result["time_high_us"] / result["time_us"]
        for power, verdict in ((0.9, "healthy"), (1.2, "unclear"), (2, "slow"), (-5, "unclear")):
            log = row("all_reduce", 8, 64 * MIB, result["time_us"] * reach**power)
            self.assertEqual(self.compare("dgx1_p100", log, "--no-explanations")["verdict"], verdict)

    def test_small_rows_or_other_gpus_leave_it_unclear(self):
        for log in (rows(8, {1: 1}), devices("a", 8, A100) + rows(8, {4: 60})):
            report = self.compare("dgx_h100", log)
            self.assertEqual((report["verdict"], report["explanations"]), ("unclear", []))

    def test_healthy_logs_with_scatter(self):
        """tests/bench/diagnosis.py has more logs and machines."""
        results, rng = self.simulated("dgx_a100"), random.Random(1)
        logs = [self.write(f"{i}.log", planting.as_real(results, rng)) for i in range(20)]
        runs = self.json("compare", "dgx_a100", *logs, "--no-explanations", "--fidelity", "flow")["runs"]
        self.assertLessEqual([run["verdict"] for run in runs].count("slow"), 1)

    def test_unaligned_parts_may_be_slow_on_any_machine(self):
        """nccl-tests has rounded each rank's part to 16 bytes since its commit 29f4114."""
        (result,) = self.simulated("dgx2", "-g", 12, collective="all_gather", sizes="6M")
        for extra_bytes, slowdown, verdict in ((4, 2, "unclear"), (16, 2, "slow"), (4, 4, "slow"), (4, 1, "healthy")):
            log = row("all_gather", 12, 6 * MIB + 12 * extra_bytes, slowdown * result["time_us"])
            report = self.compare("dgx2", "all_gather_perf\n" + log, "--no-explanations")
            self.assertEqual((report["verdict"], "16 bytes" in report["reason"]), (verdict, verdict == "unclear"))

    @slow
    def test_a_failed_test_is_never_healthy(self):
        (result,) = self.simulated("dgx1_p100", sizes="4M")
        good, slow_row = (row("all_reduce", 8, 4 * MIB, factor * result["time_us"]) for factor in (1, 9))
        warn, end = "a:7:8 [0] init.cc:155 NCCL WARN ", "# Avg bus bandwidth : 1\n"
        crash = "a: Test NCCL failure common.cu:303 'unhandled cuda error'"
        for ahead, line, verdict in ((good, warn + "Cuda failure 'uncorrectable NVLink error detected'", "unclear"),
                                     (good, crash, "unclear"), (good + end, crash, "unclear"),
                                     (good.replace(" 0 ", " 512 "), "# Out of bounds values : 2 FAILED", "unclear"),
                                     ("", " ".join(good.replace(" 0 ", " 512 ").split()), "unclear"),
                                     (slow_row, crash, "slow"),
                                     (good, warn + "Cuda failure 'invalid argument'", "healthy"),
                                     ("", good.replace(" 0 ", " 2e-07 "), "healthy")):
            report = self.compare("dgx1_p100", f"{ahead}{line}\n", "--no-explanations")
            self.assertEqual((report["verdict"], f'"{line}"' in report["reason"]), (verdict, verdict != "healthy"))
            self.assertEqual(report["runs"][0]["verdict"], "healthy" if end in ahead else verdict)
        self.assertIn(crash, self.nvsim("compare", "dgx1_p100", self.write("run.log", crash), status=2).stderr)

    def test_a_row_faster_than_a_fallback_allows_rules_it_out(self):
        (sick,) = self.simulated("dgx_a100", "--set", "gpudirect.p2p=off", sizes="16M")
        slow_row = row("all_reduce", 8, 16 * MIB, 4 * sick["time_us"])
        for speedup, listed in ((1, True), (1.6, False)):
            log = row("all_reduce", 8, 4 * MIB, sick["time_us"] / 4 / speedup) + slow_row
            self.assertEqual("p2p_off" in kinds(self.compare("dgx_a100", log)), listed)

    def test_pairs_single_out_a_node(self):
        results = self.simulated("superpod_a100", *TWO_A100, "--gpus", "0,8", sizes="4M")
        logs = [self.write(pair, planting.as_real(results, random.Random(1), pair, 2 if "c" in pair else 1))
                for pair in ("ab", "cd", "bc", "da")]
        for given, suspects in ((logs, ["c"]), (logs[:2], ["c", "d"]), (logs[::3], [])):
            report = self.json("compare", "superpod_a100", *given, *TWO_A100, "--no-explanations")
            self.assertEqual(report["suspect_hosts"], suspects)

    def pairs(self, slow_pairs, fast_pairs, *options, fault=("--fault", "link_slow,on=nic4/infiniband0,rate=0.25")):
        machine = (*TWO_A100, "--fidelity", "flow")
        fast, sick = (self.simulated("superpod_a100", *machine, *change, sizes="64M")[0]["time_us"]
                      for change in ((), fault))
        logs = [self.write(pair, devices(pair, 8) + row("all_reduce", 16, 64 * MIB, time_us))
                for pairs, time_us in ((slow_pairs, sick), (fast_pairs, fast)) for pair in pairs.split()]
        return self.json("compare", "superpod_a100", *logs, *machine, *options)

    def test_hosts_that_are_slow_beside_healthy_ones_need_no_more_runs(self):
        self.assertEqual(self.pairs("ab ad bd ef", "ac", "--no-explanations")["findings"],
                         ["The runs single out the hosts b, d.",
                          "Also suspect: e, f; run each with a healthy host to tell which is slow."])

    @slow
    def test_leads_fit_the_healthy_pairs(self):
        report = self.pairs("ab ad", "ac")
        self.assertEqual(report["explanations"][0]["explanation"], "one NIC runs at 25% of its rate, in b and in d")
        self.assertFalse(any("the network" in cause["explanation"] for cause in report["explanations"]))
        (cause,) = self.pairs("ac", "ab bc", fault=("--set", "infiniband.lane_gbps=12.5"))["explanations"]
        self.assertIn("between the hosts of the worst run carries 50 Gb/s", cause["explanation"])

    @slow
    def test_a_healthy_node_clears_nvlink(self):
        machine, rng = ("--set", "nodes=2"), random.Random(1)
        sick = self.simulated("superpod_a100", *machine, "--set", "nvlink.enabled=false")
        both = self.write("both.log", planting.as_real(sick, rng, "ab"))
        one = self.write("one.log", planting.as_real(self.simulated("dgx_a100"), rng))
        self.assertIn("pcie_fallback", kinds(self.json("compare", "superpod_a100", both, *machine)))
        report = self.json("compare", "superpod_a100", both, one, *machine)
        self.assertFalse({"pcie_fallback", "p2p_off", "gpu_off_nvlink", "links_down"} & set(kinds(report)))
        self.assertIn("clears NVLink", report["findings"][0])

    @slow
    def test_planted_causes(self):
        """tests/bench/diagnosis.py plants them all, on every machine."""
        rng = random.Random(1)
        for kind, machines, options in planting.CAUSES[:3] + planting.CAUSES[9:10]:
            machine = machines[1]
            with self.subTest(options):
                log = planting.planted_log(self.json, machine, options, rng, sizes="64M")
                words = planting.MACHINES[machine][0]
                self.assertIn(kind, kinds(self.compare(words[0], log, *words[1:]))[:3])


class Evidence(DiagnosisTest):
    def test_variables_and_the_version_are_simulated(self):
        options = ("--env", "NCCL_ALGO=^NVLS", "--env", "NCCL_MAX_NCHANNELS=2", "--set", "nccl.version=2.21.5")
        (expected,) = self.simulated("dgx_h100", *options, sizes="8M")
        lines = info("NCCL version 2.21.5+cuda12.4", "NCCL_MAX_NCHANNELS set by environment to 2.")
        command = "mpirun -x NCCL_ALGO='^NVLS' -x NCCL_DEBUG=INFO -x NCCL_IB_TC=41 all_reduce_perf\n"
        report = self.compare("dgx_h100", command + lines + row("all_reduce", 8, 8 * MIB, expected["time_us"]))
        self.assertEqual((report["verdict"], report["results"][0]["time_us"]), ("healthy", expected["time_us"]))
        self.assertCountEqual(shlex.split(report["runs"][0]["options"]), options)
        self.assertRegex(report["findings"][0], "longer than NCCL's defaults.*NCCL_MAX_NCHANNELS=2")
        self.assertRegex("".join(report["warnings"]), "unused: NCCL_IB_TC$")

    def test_lines_that_state_a_cause(self):
        for line, text in ((info("Using network Socket"), "TCP sockets"),
                           (info("NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0"), "1 of a node's 4 NICs"),
                           ("export NCCL_NET_GDR_LEVEL=0\n", "GPUDirect RDMA is off")):
            report = self.compare("superpod_a100", line + devices("ab", 8, A100) + rows(16, {16: 18}), *TWO_A100)
            self.assertIn(text, report["explanations"][0]["explanation"])
            self.assertTrue(report["explanations"][0]["shown_at"].endswith("run.log:1"))

    @slow
    def test_a_nic_that_one_host_lacks(self):
        def using(host, numbers):
            return info("NET/IB : Using " + " ".join(f"[{i}]mlx5_{n}:1/IB" for i, n in enumerate(numbers)), host=host)
        (sick,) = self.simulated("superpod_a100", *TWO_A100, "--fault", "link_down,on=nic6/infiniband0", sizes="16M")
        log = devices("ab", 8, A100) + row("all_reduce", 16, 16 * MIB, 1.5 * sick["time_us"])
        causes = self.compare("superpod_a100", using("b", "037") + using("a", "0357") + log, *TWO_A100)["explanations"]
        self.assertRegex(causes[0]["explanation"], "^one NIC is dead.*: mlx5_5 of host b$")
        self.assertEqual(causes[0]["options"], "--fault link_down,on=nic6/infiniband0")
        self.assertTrue(causes[0]["shown_at"].endswith("run.log:1"))
        self.assertNotIn("fewer_nics", [cause["kind"] for cause in causes[1:]])

    def test_a_shown_fallback_that_the_machine_cannot_simulate(self):
        log = "NCCL_P2P_DISABLE=1 all_reduce_perf\n" + devices("ab", 4) + rows(8, {4: 10})
        (cause,) = self.compare("gb200_nvl72", log, "--set", "nodes=2")["explanations"]
        self.assertEqual((cause["kind"], cause["error_pct"]), ("p2p_off", None))

    def test_a_network_that_the_machine_does_not_need(self):
        log = info("Channel 00/0 : 0[0] -> 4[0] [send] via NET/IB/1/GDRDMA") + devices("ab", 4) + rows(8, {4: 10})
        report = self.compare("gb200_nvl72", log, "--set", "nodes=2", "--no-explanations")
        self.assertRegex(report["findings"][0], "run.log:1 shows a connection over the network.*imex")

    def test_counters_become_error_rates(self):
        def reading(crc, uuid="GPU-1"):
            return (f"GPU 2: Tesla V100 (UUID: {uuid})\n\t Link 0: Replay Errors: 0\n\t Link 0: CRC Errors: 0\n\n"
                    f"\t Link 3: Replay Errors: 5\n\t Link 3: CRC Errors: {crc}\n\t Link 4: <inactive>\n")
        # With no FEC, 2,000 more errors in 10 s of 8 lanes at 25 Gb/s are one in 1e9 bits.
        report = self.compare("dgx1_v100", reading(500) + reading(2500) + reading(1, "GPU-9"), "--counted-over", "10s")
        noisy, down = report["link_errors"]
        self.assertEqual((noisy["link"], noisy["errors"], down["options"]),
                         ("gpu2/link3", 2000, "--fault link_down,on=gpu2/link4"))
        self.assertNear(noisy["ber"], 1e-9, 0.05)
        self.assertIn("no such link", report["warnings"][0])

    def link_states(self, lines_of_gpu_3, gpus=8):
        healthy = "".join(f"\t Link {link}: 25.781 GB/s\n" for link in range(6))
        return "".join(f"GPU {gpu}: Tesla V100 (UUID: GPU-{gpu})\n" + (lines_of_gpu_3 if gpu == 3 else "") +
                       (healthy if gpu != 3 or not lines_of_gpu_3 else "") for gpu in range(gpus))

    def sick_v100(self, setting):
        (result,) = self.simulated("dgx2", "-g", 4, "--set", setting, sizes="16M")
        return row("all_reduce", 4, 16 * MIB, result["time_us"])

    def test_a_slow_link_names_its_gpu(self):
        states = self.link_states("".join(f"\t Link {link}: 12.89 GB/s\n" for link in range(6)))
        report = self.compare("dgx2", states + self.sick_v100("gpu3/link*.lanes=4"))
        (cause,) = report["explanations"]
        self.assertRegex(cause["explanation"], "of one GPU are slow.* GPU 3, link 0, at 50%")
        self.assertTrue(cause["shown_at"].endswith("run.log:23"))
        self.assertEqual([link["options"] for link in report["link_errors"]],
                         [f"--fault link_slow,on=gpu3/link{link},rate=0.5" for link in range(6)])
        self.assertEqual(len(self.compare("dgx2", self.link_states("").replace("25.781", "12.5"))["link_errors"]), 48)

    @slow
    def test_links_that_are_all_shown_well_are_no_leads(self):
        log, guesses = self.sick_v100("gpu3/link*.lanes=4"), {"links_down", "switch_down", "reduced_width"}
        for gpus, listed in ((3, True), (4, False)):
            self.assertEqual(bool(guesses & set(kinds(self.compare("dgx2", self.link_states("", gpus) + log)))), listed)

    def test_a_gpu_with_all_links_inactive(self):
        states = self.link_states("NVML: Unable to retrieve NVLink information as all links are inActive\n")
        report = self.compare("dgx2", states + self.sick_v100("gpu3/link*.enabled=false"))
        (cause,) = report["explanations"]
        self.assertEqual((cause["kind"], cause["options"]), ("gpu_off_nvlink", "--set 'gpu3/link*.enabled=false'"))
        self.assertIn("GPU 3", cause["explanation"])
        self.assertIn("Of 48 NVLinks read, 6 are down", report["findings"][0])


class Forms(DiagnosisTest):
    def read(self, topology, text, *options):
        return self.compare(topology, text, *options, "--no-explanations")

    def test_bare_rank_tags(self):  # nccl 1453
        text = "".join("[0] " + row("all_reduce", 24, size, 50).replace(" -1", " -1[0]").replace(" 0 ", " 0[0] ")
                       for size in (1 << 17, 1 << 18, 1 << 19))
        self.assertEqual(len(self.read("cluster_h100_roce", text, "--set", "nodes=3", "-g", 24)["results"]), 3)

    def test_a_wrong_count_column(self):
        text = "alltoall_perf\n" + row("alltoall", 4, MIB, 20).replace(str(MIB // 16), str(MIB // 4))
        done = self.nvsim("compare", "dgx_h100", self.write("run.log", text), status=2)
        self.assertRegex(done.stderr, "the count column is wrong.* 4 ranks.* 65536 elements")

    def test_other_gpus_are_flagged_and_only_they(self):
        for name, model, flagged in (("NVIDIA GeForce RTX 4090", "rtx4090", False), ("NVIDIA RTX A6000", "a40", False),
                                     ("NVIDIA A100 80GB PCIe", "a10", True), ("Tesla K80", "t4", True)):
            report = self.read("pcie_8gpu", devices("a", 2, name) + row("all_reduce", 2, 4096, 9),
                               "--set", f"gpu.model={model}")
            self.assertEqual(any("it ran on" in warning for warning in report["warnings"]), flagged, name)

    def test_other_programs_lose_no_rows(self):
        others = " 65536 5000 0.00 92.51 0.176\n1024 3.45\n1 2 3\n| 0 34 61 700 |\n2031 jobs queued\n"
        report = self.read("dgx_h100", row("all_reduce", 8, 4096, 9) + others + row("all_reduce", 8, 8192, 9))
        self.assertEqual((len(report["results"]), report["unread_rows"]), (2, 0))

    def test_split_groups(self):
        machine = ("--set", "nodes=2")
        (expected,) = self.simulated("cluster_h100_ib", *machine, "--env", "NCCL_TESTS_SPLIT=MOD 8", sizes="1M")
        for head in (devices("ab", 8, groups=8), 'NCCL_TESTS_SPLIT="AND 0x7" all_reduce_perf\n'):
            (result,) = self.read("cluster_h100_ib", head + row("all_reduce", 2, MIB, 50), *machine)["results"]
            self.assertEqual((result["gpus"], result["time_us"]), (2, expected["time_us"]))

    def test_the_other_collectives(self):
        names = ["gather", "scatter", "hypercube", "alltoallv"]
        table = self.nvsim("run", "dgx_a100", "--collective", ",".join(names), "--sizes", "256K").stdout
        report = self.read("dgx_a100", table, "--tolerance", "0.1%")
        self.assertEqual([result["collective"] for result in report["results"]], names)

    def test_json(self):
        half = {"time": 40.0, "alg_bw": 26.2144, "bus_bw": 13.1072, "nwrong": 0.0}
        text = json.dumps({
            "version": 1, "args": ["./alltoall_perf", "-J", "x.json"], "nccl_version": 22705,
            "env": ["TOKEN=NCCL_SECRET=1", "NCCL_MAX_NCHANNELS=4"],
            "config": {"ngpus": 1, "graph": 0, "devices": [
                {"rank": rank, "group": 0, "hostname": "a", "device": 3 * rank, "device_info": A100}
                for rank in (0, 1)]},
            "results": [{"size": MIB, "count": MIB // 8, "type": "float", "redop": "none", "root": "    -1",
                         "out_of_place": half, "in_place": {**half, "nwrong": None}}]}, indent=1)
        report = self.read("dgx_a100", text)
        (result,) = report["results"]
        self.assertEqual((result["collective"], result["gpus"], result["measured_us"]), ("alltoall", 2, 40))
        self.assertIn('"size"', text.splitlines()[result["line"]])
        self.assertEqual(report["runs"][0]["options"], "--env NCCL_MAX_NCHANNELS=4 --set nccl.version=2.27.5")
        self.assertEqual(report["warnings"], [])
        fenced = f"My run:\n\n```json\n{text}\n```\nWhat is wrong?\n"
        self.assertEqual(self.read("dgx_a100", fenced)["results"], [{**result, "line": result["line"] + 3}])
        self.nvsim("compare", "dgx_a100", self.write("two.md", 2 * fenced), status=2)
        self.assertIn("behind other text", self.nvsim("compare", "dgx_a100", self.write("x", "// mine\n" + text),
                                                      status=2).stderr)


class Draining(NvsimTest):
    NO_FAULTS = [word for part in "gpu host software nic network_link network_switch nvswitch controller link lane "
                 "burst flap".split() for word in ("--set", f"reliability.{part}_mtbf=0")]

    def study(self, topology, fault, *options):
        return self.json("availability", topology, "--fault", fault, *self.NO_FAULTS, "--runs", 2, *options)

    def test_a_slow_gpu_against_a_spare_or_a_day_of_repair(self):
        # A step is all compute, so at 90% it loses a tenth. A stop is 660 s, and without a spare a day more.
        sick = ("dgx1_p100", "gpu_slow,on=gpu3,rate=0.9", "--days", 5, "--nvlink-share", "0%", "--network-share", "0%")
        spare, none = self.study(*sick, "--spares", 1), self.study(*sick)
        self.assertNear(spare["goodput"], 0.9, 0.001)
        self.assertNear(spare["drain"]["goodput"], 1 - 660 / (5 * 86400), 0.0005)
        self.assertNear(none["drain"]["break_even_days"], 10, 0.02)
        self.assertEqual((spare["drain"]["advice"], none["drain"]["advice"]), ("drain", "carry_on"))

    def test_a_slow_nic_holds_up_the_network_share(self):
        report = self.study("superpod_a100", "link_slow,on=nic9/infiniband0,rate=0.25", "--set", "nodes=2")
        self.assertNear(report["drain"]["sick_speed"], 1 / (1 + 0.05 * 3), 0.01)
        self.assertEqual(report["drain"]["nodes"], 1)

    def test_a_job_is_simulated_with_the_sick_part(self):
        job = self.write("job.json", json.dumps({
            "model": {"layers": 2, "hidden": 1024, "heads": 8, "sequence": 1024, "vocabulary": 1024, "batch": 256},
            "parallel": {"data": 8}}))
        step_ms = [self.json("train", "dgx_a100", job, *fault)["step_ms"]
                   for fault in ((), ("--fault", "gpu_slow,on=gpu3,rate=0.5"))]
        report = self.study("dgx_a100", "gpu_slow,on=gpu3,rate=0.5", "--job", job)
        self.assertGreater(step_ms[1], 1.5 * step_ms[0])
        self.assertNear(report["drain"]["sick_speed"], step_ms[0] / step_ms[1], 0.001)

    def test_a_dead_gpu_cannot_carry_on_and_times_are_refused(self):
        report = self.study("dgx1_p100", "gpu_down")
        self.assertEqual((report["goodput"], report["drain"]["advice"]), (0, "drain"))
        self.assertIn("already sick", self.nvsim("availability", "dgx2", "--fault", "link_down,at=1s", status=2).stderr)


class SlowLinks(NvsimTest):
    def test_the_slow_one_is_named_among_hundreds(self):
        run = ("cluster_h100_ib", "all_reduce", "16M", "--set", "nodes=2", "--algo", "ring", "--explain")
        for change in (("--fault", "link_slow,on=nic13/infiniband0"), ("--set", "nic13/infiniband0.lane_gbps=50")):
            self.assertIn("nic13/infiniband0 is slow: 25 GB/s, where similar links have 50",
                          self.row(*run, *change)["explain"]["verdict"])
        quarter = self.row(*run, "--fault", "link_slow,on=nic13/infiniband0,rate=0.25")["explain"]["verdict"]
        self.assertIn("12.5 GB/s, where similar links have 50", quarter)  # though the storage NICs have 25
        self.assertNotIn("is slow", self.row(*run)["explain"]["verdict"])

    def test_it_is_named_though_routing_spares_it(self):
        result = self.row("gb200_nvl72", "all_reduce", "256M", "--set", "gpu41/link7.lane_gbps=50", "--explain")
        self.assertNotIn("gpu41/link7", [link["link"] for link in result["explain"]["busiest_links"]])
        self.assertIn("gpu41/link7 is slow: 12.5 GB/s, where similar links have 50", result["explain"]["verdict"])
