"""gpu_slow and link_slow."""
from harness import NvsimTest

GRAINS = ("packet", "train", "flow")


class SlowLinks(NvsimTest):
    def copy_us(self, *args, size="64M"):
        return self.row("dgx_h100", "p2p", size, *args)["time_us"]

    def test_a_copy_goes_at_the_links_rate_in_every_grain(self):
        for grain in GRAINS:
            healthy_us = self.copy_us("--fidelity", grain)
            fixed_us = self.copy_us("--fidelity", grain, size="8")
            slow_us = self.copy_us("--fidelity", grain, "--fault", "link_slow,on=gpu0,rate=25%")
            self.assertNear(slow_us - fixed_us, 4 * (healthy_us - fixed_us), 0.02)

    def test_a_millisecond_at_half_rate_costs_half_a_millisecond(self):
        for grain in ("train", "flow"):
            healthy_us = self.copy_us("--fidelity", grain, size="4G")
            slow_us = self.copy_us("--fidelity", grain, "--fault", "link_slow,on=gpu0,at=5ms,for=1ms", size="4G")
            self.assertNear(slow_us - healthy_us, 500, 0.1)

    def test_the_log_says_that_it_slowed_the_run(self):
        row = self.row("dgx_h100", "p2p", "1M", "--fault", "link_slow", "--events")
        self.assertEqual(row["events"][-1]["event"], "slowed")

    def test_a_rate_that_is_no_share_is_refused(self):
        for fault in ("link_slow,rate=2", "gpu_slow,rate=0", "gpu_slow,rate=150%"):
            self.assertIn("share of the normal", self.nvsim("run", "dgx_h100", "--fault", fault, status=2).stderr)


class SlowGpus(NvsimTest):
    def gather_us(self, size, *args):
        return self.row("dgx_h100", "all_gather", size, "--algo", "ring", "--proto", "simple", *args)["time_us"]

    def test_a_ring_goes_at_the_pace_of_its_slowest_gpu_in_every_grain(self):
        for grain in GRAINS:
            times_us = [self.gather_us("32M", "--fidelity", grain, "--fault", f"gpu_slow,on=gpu3,rate={rate}")
                        for rate in (0.1, 0.05)]
            self.assertNear(times_us[1], 2 * times_us[0], 0.06)

    def test_skipping_does_not_pass_over_a_change(self):
        healthy_us, slow_us = self.gather_us("8G"), self.gather_us("8G", "--fault", "gpu_slow,rate=0.1")
        halfway = f"gpu_slow,rate=0.1,at={healthy_us / 2:.0f}us"
        self.assertNear(self.gather_us("8G", "--fault", halfway), (healthy_us + slow_us) / 2, 0.03)

    def test_folding_sets_the_slow_part_apart(self):
        for fault in ("gpu_slow,on=gpu11,rate=0.05", "link_slow,on=nic11,rate=0.2"):
            folded_us, whole_us, healthy_us = (
                self.row("cluster_h100_ib", "all_gather", "16M", "--algo", "ring", "--set", "nodes=2", "--fidelity",
                         "train", "--fold", *args)["time_us"]
                for args in (("on", "--fault", fault), ("off", "--fault", fault), ("on",)))
            self.assertNear(folded_us, whole_us, 0.02)
            self.assertGreater(whole_us, 1.5 * healthy_us)

    def test_what_it_cannot_slow_is_said(self):
        done = self.nvsim("run", "dgx_h100", "--collective", "p2p", "--sizes", "1M", "--fault", "gpu_slow")
        self.assertIn("changes nothing", done.stderr)
        job = self.write("job.json", {"operations": [{"name": "sum", "collective": "all_reduce", "size": "1M"}]})
        self.assertIn("only its collectives", self.nvsim("train", "dgx_h100", job, "--fault", "gpu_slow").stderr)

    def test_it_needs_a_gpu(self):
        done = self.nvsim("run", "dgx_h100", "--fault", "gpu_slow,on=nvswitch0", status=2)
        self.assertIn("is not a GPU", done.stderr)
