"""Faults and each layer of recovery, on machines whose answers can be worked out by hand."""
import csv

from harness import NvsimTest, slow

H100 = "dgx_h100"
LINK = "gpu0/link3"
# Short enough to fall inside one 64 MiB copy, which takes about 170 us.
QUICK = ["recovery.detect_time=20us", "recovery.drain_time=2us", "recovery.recalibration_time=5us",
         "recovery.retrain_time=30us", "recovery.lock_jitter=0"]


def options(faults, settings):
    return [word for fault in faults for word in ("--fault", fault)] + \
           [word for setting in settings for word in ("--set", setting)]


class FaultTest(NvsimTest):
    def copy(self, *faults, settings=(), size="64M", machine=H100, extra=(), status=0):
        """The row of a copy from gpu0 to gpu1."""
        return self.row(machine, "p2p", size, "--events", *options(faults, settings), *extra, status=status)

    def share(self, *faults, settings=()):
        """A large copy's bandwidth, against the healthy machine's."""
        return self.copy(*faults, settings=settings, size="1G")["busbw_gbs"] / self.copy(size="1G")["busbw_gbs"]

    def states(self, row, element=LINK):
        skipped = ("absorbed", "not_absorbed", "no_effect", "resent", "fault_ended")
        return [event["event"] for event in row["events"]
                if event["element"] == element and event["event"] not in skipped]

    def event(self, row, name):
        return next(event for event in row["events"] if event["event"] == name)

    def layer(self, row):
        return self.event(row, "absorbed")["layer"]


class SettledFaults(FaultTest):
    @slow
    def test_bandwidth_follows_the_live_links(self):
        for fault, links in [(f"link_down,on={LINK}", 17), ("link_down", 17), ("switch_down,on=nvswitch0", 13),
                             ("switch_down,on=nvswitch1", 14), ("switch_down,on=nvswitch2", 14),
                             ("switch_down,on=nvswitch3", 13), ("link_down,on=gpu0/link1*", 9)]:
            with self.subTest(fault):
                self.assertNear(self.share(fault), links / 18, 0.003)

    def test_the_same_holds_packet_by_packet(self):
        healthy, hurt = (self.copy(*faults, extra=["--fidelity", "packet"]) for faults in ([], ["link_down"]))
        self.assertNear(hurt["busbw_gbs"] / healthy["busbw_gbs"], 17 / 18, 0.005)

    def test_lane_policies(self):
        for policy, links, layer in [("down", 17, "isolation"), ("half", 17.5, "lanes"), ("spare", 18, "lanes")]:
            with self.subTest(policy):
                fault, settings = f"lane_down,on={LINK}/lane1", [f"recovery.lane_policy={policy}"]
                self.assertNear(self.share(fault, settings=settings), links / 18, 0.003)
                self.assertEqual(self.layer(self.copy(fault, settings=settings)), layer)

    def test_a_link_with_too_few_lanes_is_down_under_any_policy(self):
        for policy in ("half", "spare"):
            share = self.share(f"lane_down,on={LINK}/lane0", f"lane_down,on={LINK}/lane1",
                               settings=[f"recovery.lane_policy={policy}"])
            self.assertNear(share, 17 / 18, 0.003)

    def test_half_width_halves_a_pcie_link(self):
        healthy = self.copy(machine="pcie_8gpu")
        halved = self.copy("lane_down,on=gpu0/pcie0/lane5", machine="pcie_8gpu",
                           settings=["recovery.lane_policy=half"])
        self.assertNear(halved["time_us"], 2 * healthy["time_us"], 0.01)

    def test_a_cluster_routes_around_a_dead_spine(self):
        row = self.row("cluster_h100_ib", "p2p", "16M", "--gpus", "0,9", "--events", "--fault", "switch_down,on=spine0",
                       "--fault", "switch_down,on=spine1,at=50us", *options([], QUICK))
        self.assertEqual(row["status"], "ok")


class Errors(FaultTest):
    def test_each_rate_is_absorbed_by_the_layer_that_can(self):
        healthy = self.copy()["time_us"]
        corrected = self.copy(f"ber,on={LINK},rate=1e-4")
        self.assertEqual(self.layer(corrected), "fec")
        self.assertNear(corrected["time_us"], healthy, 0.001)
        resent = self.copy("ber,on=gpu0/link*,rate=1.5e-3")
        self.assertEqual(self.layer(resent), "arq")
        self.assertGreater(resent["time_us"], 1.05 * healthy)
        self.assertGreater(self.event(resent, "absorbed")["cost_us"], 0)
        self.assertEqual(self.layer(self.copy("ber,on=gpu0/link*,rate=1.5e-3", machine="dgx_b200")), "plr")

    def test_without_fec_the_same_errors_cost_replays(self):
        row = self.copy(f"ber,on={LINK},rate=1e-5", settings=["nvlink.fec=none"])
        self.assertEqual(self.layer(row), "arq")

    def test_without_arq_one_error_costs_a_recovery(self):
        row = self.copy(f"ber,on={LINK},rate=1e-3", settings=["nvlink.arq=off", *QUICK])
        self.assertEqual(row["counters"]["replays"], 0)
        self.assertEqual(self.layer(row), "recalibration")

    def test_one_noisy_lane_of_two_gives_half_the_errors(self):
        lane, link = (self.copy(f"ber,on={target},rate=1e-5", settings=["nvlink.ber=0"])["counters"]["fec_corrected"]
                      for target in (f"{LINK}/lane1", LINK))
        self.assertNear(lane / link, 0.5, 0.2)

    def test_a_window_limits_the_errors(self):
        whole, part = (self.copy(f"ber,on=gpu0/link*,rate=1e-5{window}", settings=["nvlink.ber=0"])
                       for window in ("", ",at=50us,for=40us"))
        self.assertNear(part["counters"]["fec_corrected"] / whole["counters"]["fec_corrected"],
                        40 / whole["time_us"], 0.1)

    def test_bursts_defeat_a_code_that_corrects_the_same_errors_spread_out(self):
        bursts = self.copy("burst,on=gpu0/link*,rate=0.1,length=1000,gap=1e6")
        spread = self.copy("ber,on=gpu0/link*,rate=1e-4")
        self.assertGreater(bursts["counters"]["fec_uncorrectable"], 100)
        self.assertEqual(spread["counters"]["fec_uncorrectable"], 0)

    def test_three_recoveries_without_progress_leave_the_link_down(self):
        row = self.copy(f"ber,on={LINK},rate=0.1", settings=["recovery.monitor=off"])
        self.assertEqual(self.states(row), ["ber", *["recovering", "active"] * 3, "down", "isolated"])
        self.assertEqual(row["counters"]["replays"], 4 * 16)
        row = self.copy(f"ber,on={LINK},rate=0.1", settings=["recovery.monitor=off", "recovery.recovery_limit=1"])
        self.assertEqual(self.states(row), ["ber", "recovering", "active", "down", "isolated"])

    @slow
    def test_a_hopeless_rate_ends_with_its_cause(self):
        for machine in (H100, "dgx1_p100", "dgx_gh200"):
            with self.subTest(machine):
                done = self.nvsim("run", machine, "--set", "nvlink.ber=0.1", "--sizes", "1M", status=3)
                self.assertIn("too many errors", done.stderr)

    def test_one_fault_does_not_reshuffle_another(self):
        def errors(*faults):
            row = self.row("dgx1_v100", "sendrecv", "8M", "--gpus", "0-3", "--counters", "--fidelity", "packet",
                           *options(["ber,on=gpu0/gpu1,rate=1e-6", *faults], []))
            return [end["nvidia_smi"] for end in row["link_counters"] if end["link"] == "gpu0/link0"]
        alone = errors()
        self.assertGreater(sum(end["CRC Errors"] for end in alone), 10)
        self.assertEqual(errors("ber,on=gpu2/gpu3,rate=2e-6"), alone)


class Outages(FaultTest):
    def test_a_short_outage_is_held_in_the_replay_buffer(self):
        for kind in ("link_flap", "link_down"):
            row = self.copy(f"{kind},on={LINK},at=50us,for=10us", settings=QUICK)
            self.assertEqual(self.states(row), [kind, "down", "recovering", "active"])
            self.assertEqual(row["counters"]["rerouted_packets"], 0)
            verdict = self.event(row, "absorbed")
            self.assertEqual((verdict["layer"], verdict["cost_us"]), ("recalibration", 10 + 5))

    def test_without_recalibration_the_link_retrains(self):
        row = self.copy(f"link_flap,on={LINK},at=50us,for=10us",
                        settings=[*QUICK, "recovery.recalibration=off", "recovery.detect_time=1s"])
        verdict = self.event(row, "absorbed")
        self.assertEqual((verdict["layer"], verdict["cost_us"]), ("retraining", 10 + 30))

    def test_traffic_caught_on_a_dead_link_waits_for_the_manager(self):
        for fidelity in ("packet", "train"):
            row = self.copy(f"link_down,on={LINK},at=50us", extra=["--fidelity", fidelity])
            self.assertEqual(self.event(row, "rerouted")["at_us"], 50 + 100000 + 1000)
            self.assertGreater(row["counters"]["rerouted_packets"], 0)
            self.assertTrue(101050 < row["time_us"] < 101050 + 180, row["time_us"])

    def test_a_repaired_link_retrains_and_is_taken_back(self):
        fault = f"link_down,on={LINK},at=10us,for=40us"
        row = self.copy(fault, settings=QUICK, size="256M")
        self.assertEqual(self.states(row), ["link_down", "down", "isolated", "training", "active", "readmitted"])
        self.assertNear(self.event(row, "readmitted")["at_us"], 10 + 40 + 30 + 2, 0.01)
        for_good = self.copy(fault, settings=[*QUICK, "recovery.retraining=off"], size="256M")
        self.assertNotIn("readmitted", self.states(for_good))
        # One link of 18 for the rest of the copy.
        self.assertNear(for_good["time_us"] - row["time_us"], (row["time_us"] - 82) / 17, 0.1)

    def test_a_switch_dies_and_comes_back(self):
        row = self.copy("switch_down,on=nvswitch1,at=10us,for=40us", settings=QUICK, size="256M")
        changes = [event["detail"] for event in row["events"] if event["event"] == "rerouted"]
        self.assertEqual(changes, ["links taken out: 32, taken back: 0", "links taken out: 0, taken back: 32"])
        self.assertEqual(self.states(row, "nvswitch1/port0"), ["dead", "isolated", "starting", "forwarding"])

    def test_a_link_narrows_and_widens_again(self):
        row = self.copy(f"lane_down,on={LINK}/lane0,at=10us,for=40us", settings=[*QUICK, "recovery.lane_policy=half"])
        self.assertEqual(self.states(row), ["recovering", "reduced_width", "recovering", "active"])

    def test_a_link_that_keeps_flapping_is_held_down(self):
        row = self.copy(f"link_flap,on={LINK},rate=1e5,outage=1us", size="1G",
                        settings=[*QUICK, "recovery.recalibration_time=1ns", "recovery.flap_limit=3"])
        self.assertEqual(self.states(row), ["link_flap", *["down", "recovering", "active"] * 2, "down", "isolated"])

    def test_without_isolation_a_dead_link_stalls_the_job(self):
        row = self.copy(f"link_down,on={LINK},at=50us", settings=["recovery.isolation=off"], status=3)
        self.assertRegex(row["error"], rf"(?s)stalled.*{LINK} \(no signal\).*wait")


class Monitor(FaultTest):
    WORSENING = f"ber,on={LINK},rate=1e-7,to=0.05,over=1ms"

    def test_by_default_it_only_warns(self):
        row = self.copy(self.WORSENING, size="1G")
        self.assertEqual(self.states(row)[:3], ["ber", "alarm", "recovering"])
        self.assertEqual(self.layer(row), "isolation")
        self.assertGreater(row["time_us"], 100000)

    def test_draining_takes_the_link_out_before_it_fails(self):
        row = self.copy(self.WORSENING, size="1G", settings=["recovery.monitor_drain=on", "recovery.drain_time=10us"])
        self.assertEqual(self.states(row), ["ber", "alarm", "down", "isolated"])
        self.assertEqual(self.layer(row), "monitor")
        self.assertLess(row["time_us"], self.copy(size="1G")["time_us"] * 18 / 17)

    def test_a_draining_link_takes_no_new_packets(self):
        """The alarm comes at 10 us, and the drain outlasts the copy. The link sends for those 10 us at 25 GB/s,
        and then at most what it had been given, for which 5 us is ample."""
        for fidelity in ("packet", "train", "flow"):
            row = self.copy(f"ber,on={LINK},rate=1e-4", extra=["--fidelity", fidelity, "--links"],
                            settings=["recovery.monitor_drain=on", "recovery.monitor_interval=10us"])
            self.assertEqual(self.event(row, "draining")["at_us"], 10)
            self.assertNotIn("isolated", self.states(row))
            sent = next(link["wire_bytes"] for link in row["links"] if link["link"] == LINK and link["from"] == "gpu0")
            self.assertLess(sent, 15e-6 * 25e9)

    def test_a_link_that_recovers_while_it_drains_takes_no_new_packets(self):
        """It is silent from 20 us, drains from 40 us and is back at 55 us, long before the copy ends."""
        row = self.copy(f"link_flap,on={LINK},at=20us,for=30us", extra=["--links"],
                        settings=QUICK + ["recovery.drain_time=1ms"])
        self.assertEqual(self.states(row), ["link_flap", "down", "recovering", "active"])
        sent = next(link["wire_bytes"] for link in row["links"] if link["link"] == LINK and link["from"] == "gpu0")
        self.assertLess(sent, 25e-6 * 25e9)

    def test_packets_that_overtake_their_own_drained_link_are_still_accounted_for(self):
        for seed in range(20):
            row = self.row("dgx_h100", "all_reduce", "256K", "--fidelity", "train", "--seed", seed,
                           "--set", "recovery.monitor_drain=on", "--set", "recovery.monitor_interval=2us",
                           "--set", "recovery.drain_time=1us", "--fault", "ber,on=nvswitch3,at=7264ns,rate=2e-3")
            self.assertEqual(row["wrong"], 0)

    def test_it_can_be_switched_off(self):
        self.assertNotIn("alarm", self.states(self.copy(self.WORSENING, size="1G", settings=["recovery.monitor=off"])))

    def test_the_text_gives_one_line_to_the_alarms_of_a_whole_machine(self):
        """A copy crosses the 18 links of each of its two GPUs."""
        words = ("run", "dgx_h100", "--collective", "p2p", "--sizes", "1G", "--set", "nvlink.ber=1e-4", "--events")
        (line,) = [line for line in self.nvsim(*words).stdout.splitlines() if " alarm " in line]
        self.assertRegex(line, "36 links .* BER of 1.0e-04")
        self.assertEqual([event["event"] for event in self.json(*words)["results"][0]["events"]].count("alarm"), 36)

    def test_it_never_drains_a_gpu_dry(self):
        row = self.copy("ber,on=gpu0/link*,rate=1e-4", size="1G",
                        settings=["recovery.monitor_drain=on", "recovery.drain_time=10us"])
        self.assertEqual(sum(event["event"] == "isolated" and "/link" in event["element"]
                             for event in row["events"]), 8)

    def test_counters_have_the_names_of_the_real_tools(self):
        row = self.copy(f"ber,on={LINK},rate=1.2e-3", extra=["--counters"])
        sender, receiver = (end for end in row["link_counters"] if end["link"] == LINK)
        self.assertEqual(sender["device"], "gpu0")
        self.assertGreater(row["counters"]["replays"], 0)
        self.assertEqual(sender["nvidia_smi"]["Replay Errors"], row["counters"]["replays"])
        self.assertEqual(receiver["dcgm"]["DCGM_FI_DEV_NVLINK_CRC_DATA_ERROR_TOTAL"], row["counters"]["crc_errors"])
        self.assertNear(receiver["raw_ber"], 1.2e-3, 0.05)
        # 544 symbols, each wrong with a chance of 1.19%.
        histogram = [receiver["nvidia_smi"][f"FEC Errors - {symbols}"] for symbols in range(16)]
        self.assertEqual(histogram.index(max(histogram)), 6)

    def test_the_log_is_bounded(self):
        row = self.copy("link_flap,on=*/link*,rate=1e5,outage=1us,for=30us", machine="gb200_nvl72", size="256M",
                        settings=["recovery.recalibration_time=1us", "recovery.flap_limit=100"])
        self.assertLess(len(row["events"]), 2002)
        self.assertEqual([event["event"] for event in row["events"][-2:]], ["absorbed", "dropped"])


class Losses(FaultTest):
    def reduce(self, *faults, settings=(), status=0):
        return self.row(H100, "all_reduce", "64M", "--events", *options(faults, settings), status=status)

    def test_a_lost_gpu_is_named_and_finished_rows_are_kept(self):
        done = self.nvsim("run", H100, "--collective", "all_reduce", "--sizes", "8,256M",
                          "--fault", "gpu_down,on=gpu3,at=200us", status=3)
        self.assertIn("gpu3 was lost", done.stderr)
        self.assertRegex(done.stdout, r"(?m)^ +8 ")
        self.assertIn("gpu3 was lost before the start", self.reduce("gpu_down,on=gpu3", status=3)["error"])

    def test_a_cut_is_named(self):
        for when in ("", ",at=20us"):
            self.assertIn("dead: nvswitch0", self.reduce(f"switch_down,on=nvswitch*{when}", status=3)["error"])
            self.assertIn("gpu5", self.reduce(f"link_down,on=gpu5/link*{when}", status=3)["error"])

    def test_the_job_is_rebuilt_on_the_survivors(self):
        seven = self.row(H100, "all_reduce", "64M", "--gpus", "0-2,4-7")["time_us"]
        rebuild = ["recovery.loss_policy=rebuild", "recovery.rebuild_time=1s"]
        for fault in ("gpu_down,on=gpu3", "link_down,on=gpu3/link*"):
            with self.subTest(fault):
                settled = self.reduce(fault, settings=rebuild)
                self.assertEqual((settled["gpus"], settled["wrong"]), (7, 0))
                self.assertNear(settled["time_us"], seven, 0.01)
                midway = self.reduce(f"{fault},at=20us", settings=rebuild)
                self.assertNear(midway["time_us"] - (20 + 101000 + 1000000), seven, 0.01)
                self.assertEqual(self.layer(midway), "rebuild")

    def test_a_copy_cannot_be_rebuilt_without_its_source(self):
        row = self.copy("gpu_down,on=gpu0,at=5us", settings=["recovery.loss_policy=rebuild"], status=3)
        self.assertIn("gpu0", row["error"])


class Input(FaultTest):
    def warnings(self, *args):
        return self.nvsim("run", H100, "--collective", "p2p", "--sizes", "64M,1K", *args).stderr

    def test_what_changes_nothing_gets_a_warning(self):
        for fault in ("link_down,on=gpu5/link3", "gpu_down,on=gpu7", "ber,on=gpu0/pcie0", "lane_down,on=gpu2,at=1us"):
            self.assertIn(f"fault '{fault}' touches nothing in use", self.warnings("--fault", fault))
        self.assertIn("comes after the end", self.warnings("--fault", "link_down,at=1s"))
        self.assertIn("pcie.lanes", self.warnings("--set", "pcie.lanes=8"))

    def test_what_matters_in_any_row_gets_none(self):
        for fault in ("link_down", "switch_down", "link_down,at=100us", "ber,rate=1e-9"):
            self.assertEqual(self.warnings("--fault", fault), "")

    def test_halving_the_bottleneck_doubles_the_time(self):
        slow = self.copy(settings=["nvlink.lane_gbps=50"], size="1G")
        self.assertNear(slow["time_us"], 2 * self.copy(size="1G")["time_us"], 0.005)

    def test_bad_faults_are_refused(self):
        for fault, message in [
            ("link_dwon", "did you mean 'link_down'"), ("on=gpu0", "begins with its kind"), (",", "kind of fault"),
            ("ber,rate=0.6", "from 0 to 0.5"), ("ber,rate=-1", "impossible"), ("ber,rate=nan", "rate"),
            ("ber,rate=0,5", "decimal point"), ("ber,rate=1e-6,rate=1e-5", "twice"), ("ber,rate=", "no value"),
            ("ber,rte=1e-6", "did you mean 'rate'"), ("link_down,rate=1", "its fields are on, at, for"),
            ("link_down,at=5", "unit"), ("link_down,for=0", "longer than 0"), ("ber,over=1ms", "needs 'to'"),
            ("ber,rate=0,to=0.1", "above 0"), ("burst,gap=0", "bits"), ("link_flap,rate=0", "flaps a second"),
            ("link_down,on=gpu8/link0", "gpu8"), ("link_down,on=gpu0/link18", "link18"),
            ("lane_down,on=gpu0/link0/lane2", "lane2"), ("link_down,on=gpu0/link0/lane0", "use lane_down"),
            ("switch_down,on=gpu0", "not a switch"), ("gpu_down,on=gpu0/link0", "whole device"),
        ]:
            with self.subTest(fault):
                self.assertIn(message, self.nvsim("run", H100, "--fault", fault, status=2).stderr)
        self.assertIn("burst", self.nvsim("run", H100, "--fault", "burst", "--fidelity", "flow", status=2).stderr)

    def test_a_file_is_the_same_as_its_specs(self):
        faults = [{"kind": "ber", "rate": 1e-3, "on": "gpu0"}, {"kind": "link_down", "on": LINK, "at": "20 us"}]
        run = ("run", H100, "--collective", "p2p", "--sizes", "16M")
        expected = self.json(*run, "--fault", "ber,on=gpu0,rate=0.001", "--fault", f"link_down,on={LINK},at=20 us")
        for content in (faults, {"format": "nvsim-faults", "version": 1, "faults": faults}):
            self.assertEqual(self.json(*run, "--faults", self.write("faults.json", content)), expected)

    def test_a_bad_file_is_refused_with_its_line(self):
        for content, message in [
            ('[\n{"kind": "ber",\n"rate": 2}]', r"faults.json:2: .*0\.5"), ('[\n{"on": "gpu0"}]', ":2: .*kind"),
            ('[{"kind": "ber",\n"onn": "gpu0"}]', ":2: .*did you mean 'on'"), ('{"kind": "ber"}', "put it inside"),
            ('[{"kind": "ber", "on": "gpu0,rate=0.5"}]', "comma"), ('[{"kind": "ber", "on": []}]', "on"),
            ('{"format": "nvsim-faults", "version": 2, "faults": []}', "version"), ("[3]", "object"),
        ]:
            with self.subTest(content):
                done = self.nvsim("run", H100, "--faults", self.write("faults.json", content), status=2)
                self.assertRegex(done.stderr, message)


class Repeatability(FaultTest):
    def rows(self, sizes, *args):
        return self.json("run", H100, "--collective", "alltoall", "--sizes", sizes, "--events", "--fault",
                         "ber,on=gpu*/link*,rate=1.3e-3", "--fault", "link_flap,at=3us,rate=1e5,outage=1us",
                         *options([], QUICK), *args)["results"]

    @slow
    def test_a_row_depends_on_its_seed_and_not_on_its_company(self):
        rows = self.rows("4M,1M,4M", "-j", "1")
        self.assertEqual(rows[0], rows[2])
        self.assertEqual(self.rows("4M,1M,4M", "-j", "3"), rows)
        self.assertEqual(self.rows("1M"), rows[1:2])
        self.assertNotEqual(self.rows("4M", "--seed", "2")[0]["time_us"], rows[0]["time_us"])

    def test_only_links_that_faults_name_add_to_the_bring_up(self):
        def wakeups(*faults, machine=H100, settings=()):
            return self.copy(*faults, size="8", machine=machine, settings=settings)["counters"]["actor_wakeups"]
        self.assertEqual(wakeups(machine="cluster_h100_ib", settings=["nodes=2"]),
                         wakeups(machine="cluster_h100_ib", settings=["nodes=16"]))
        # Each of the 18 has two lanes, a link and a port to wake.
        self.assertGreaterEqual(wakeups("ber,on=gpu0/link*,rate=0") - wakeups(), 18 * (2 + 1 + 1))


class Examples(FaultTest):
    def test_a_link_lost_mid_collective(self):
        row = self.row(H100, "all_reduce", "1G", "--events", "--faults", "examples/faults/link_lost.json")
        self.assertEqual([event["layer"] for event in row["events"] if event["event"] == "absorbed"],
                         ["recalibration", "isolation"])
        self.assertEqual(row["wrong"], 0)

    @slow
    def test_stronger_codes_hold_their_bandwidth_longer(self):
        self.nvsim("sweep", "examples/studies/ber_against_fec.json", "--output", self.folder / "ber")
        with open(self.folder / "ber" / "results.csv", newline="") as file:
            gbs = {(row["nvlink.fec"], float(row["nvlink.ber"])): float(row["busbw_gbs"])
                   for row in csv.DictReader(file)}
        edges = [min(ber for (other, ber), value in gbs.items() if other == code and value < 0.9 * gbs[code, 1e-8])
                 for code in ("none", "rs528", "rs272", "rs544", "rs546")]
        self.assertEqual(edges, [1e-6, 5e-4, 1e-3, 1.5e-3, 1.5e-3], "docs/faults.md quotes these")
        self.assertEqual(gbs["rs544", 3e-4], gbs["rs544", 1e-8])
        self.assertGreater(gbs["rs528", 1e-8], gbs["rs544", 1e-8])
