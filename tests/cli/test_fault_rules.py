"""The rules for faults that hold in every grain and command."""
from harness import NvsimTest

GRAINS = "packet", "train", "flow"


def verdict_of(row):
    (verdict,) = (event for event in row["events"] if event["event"] in ("absorbed", "not_absorbed", "no_effect"))
    return verdict


class FaultRules(NvsimTest):
    def copies(self, machine, *args):
        return [self.row(machine, "p2p", "32M", "--fidelity", grain, "--events", *args) for grain in GRAINS]

    def test_a_link_that_fails_before_traffic_reaches_it_is_passed_over(self):
        """Once the copy has been launched, it has 17 links of 18."""
        settled = self.row("dgx_h100", "p2p", "32M", "--fault", "link_down")["time_us"]
        for fault in "link_down,at=0", "link_down,on=gpu1/link3,at=10ns":
            for row in self.copies("dgx_h100", "--fault", fault):
                with self.subTest(fault=fault, grain=row["fidelity"]):
                    self.assertNear(row["time_us"], settled, 0.01)
                    self.assertEqual(verdict_of(row)["layer"], "routing")

    def test_traffic_that_is_caught_or_has_no_other_link_waits_for_the_manager(self):
        for fault in "link_down,at=20us", "link_down,on=gpu1/nvswitch0,at=0":
            for row in self.copies("dgx_h100", "--fault", fault):
                with self.subTest(fault=fault, grain=row["fidelity"]):
                    self.assertNear(row["time_us"], 101000, 0.002)
                    self.assertEqual(verdict_of(row)["layer"], "isolation")

    def test_a_switch_that_dies_at_the_start_has_a_layer_and_a_cost(self):
        row = self.row("dgx_h100", "all_reduce", "1G", "--fault", "switch_down,on=nvswitch0,at=0", "--events")
        verdict = verdict_of(row)
        self.assertEqual((verdict["event"], verdict["layer"]), ("absorbed", "routing"))
        self.assertNear(verdict["cost_us"], row["time_us"], 1e-6)

    def test_a_gpu_that_dies_after_its_last_packet_still_fails_the_job(self):
        run = "dgx_h100", "all_reduce", "1M"
        end_us = self.row(*run)["time_us"]
        for before_us in 0.001, 0.5, 2:
            fault = f"gpu_down,on=gpu0,at={end_us - before_us:.3f}us"
            self.assertIn("gpu0 was lost", self.row(*run, "--fault", fault, status=3)["error"])
        self.assertEqual(self.row(*run, "--fault", f"gpu_down,on=gpu0,at={end_us + 0.01:.3f}us")["time_us"], end_us)
        self.assertIn("dead: gpu0", self.row(*run, "--fault", f"gpu_down,at={end_us - 0.01:.3f}us",
                                             "--set", "recovery.isolation=off", status=3)["error"])

    def test_a_cut_is_declared_only_when_no_path_is_left(self):
        """Five GPUs of a DGX-1 close their ring over PCIe. Without that, NVLink relays still join them."""
        fault = "--fault", "link_down,on=gpu4/pcie0"
        done = self.nvsim("run", "dgx1_v100", "-g", 5, "--collective", "all_reduce", "--sizes", "4M", *fault)
        self.assertNotIn("touches nothing", done.stderr)
        row = self.row("dgx1_v100", "all_reduce", "4M", "-g", 5, *fault, "--events")
        self.assertEqual((row["wrong"], verdict_of(row)["event"]), (0, "absorbed"))
        # A neighbour stands in for a GPU that has lost the way to its NIC, or to its host.
        self.row("cluster_h100_ib", "all_reduce", "1M", "--set", "nodes=2", *fault)
        self.row("dgx_h100", "p2p", "1M", "--from", "memory0", "--to", "gpu4", *fault)
        self.assertIn("cut", self.row("pcie_8gpu", "all_reduce", "1M", *fault, status=3)["error"])

    def test_a_fault_that_stalls_a_step_is_not_called_idle(self):
        job = self.write("job.json", {"operations": [
            {"name": "wait", "compute": "2ms"},
            {"name": "reduce", "collective": "all_reduce", "size": "16M", "after": ["wait"]}]})
        done = self.nvsim("train", "dgx_h100", job, "--fault", "link_down,on=gpu0/nvswitch0,at=1ms")
        self.assertEqual(done.stderr, "")
        done = self.nvsim("train", "dgx_h100", job, "--fault", "link_down,on=gpu0/pcie0,at=1ms")
        self.assertIn("touches nothing in use", done.stderr)

    def test_ten_thousand_wildcard_faults_are_run_or_refused_at_once(self):
        faults = [{"kind": "ber", "rate": 1e-9 * (1 + i / 1e4)} for i in range(10000)]
        run = "run", "dgx_h100", "--collective", "all_reduce", "--sizes", "256M", "--faults"
        self.nvsim(*run, self.write("steady.json", faults))
        timed = [{**fault, "at": f"{100 * i}ns"} for i, fault in enumerate(faults)]
        self.assertIn("over the limit", self.nvsim(*run, self.write("timed.json", timed), status=2).stderr)
