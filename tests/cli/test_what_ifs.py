"""A what-if changes what it says, and the run tells of whatever else moved or capped it."""
from harness import NvsimTest


class WhatIfs(NvsimTest):
    def said(self, line):
        return self.nvsim(*line.split()).stderr

    def test_removing_a_code_does_not_clean_the_channel(self):
        bare, coded = (self.row("vera_rubin_nvl72", "p2p", "64M", "--set", "nodes=1", "--set", f"nvlink.fec={fec}")
                       for fec in ("none", "rs546"))
        self.assertEqual(coded["counters"]["crc_errors"], 0)
        self.assertNear(bare["counters"]["crc_errors"], 2 * 8 * 2**26 * (256 + 52) / 256 * 1e-7, 0.35)  # two hops

    def test_a_retry_layer_that_needs_fec_says_so(self):
        line = "run dgx_h100 --collective p2p --sizes 1K --set nvlink.plr=on"
        self.assertIn("nvlink.plr has no effect without FEC", self.said(line + " --set nvlink.fec=none"))
        self.assertEqual(self.said(line), "")

    def test_a_capped_gain_and_an_unchanged_link_count_are_named(self):
        said = self.said("run dgx_h100 --collective all_reduce --sizes 1K,1G --set nvlink.generation=6")
        self.assertIn("all_reduce of 1 GiB is capped by the rate of NCCL's channels", said)
        self.assertIn("have 36, and these keep 18", said)
        self.assertEqual(self.said("run dgx_h100 --collective p2p --sizes 1G --set nvlink.lane_gbps=50"), "")

    def test_defaults_that_a_setting_moves_are_listed(self):
        line = "run dgx_h100 --collective p2p --sizes 8 --set".split()
        self.assertIn("nvlink.ber: 1e-07 to 1e-06", self.json(*line, "nvlink.medium=optics")["also_changed"])
        self.assertIn("also changes nvlink.ber: 1e-07 to 1e-15", self.nvsim(*line, "nvlink.generation=3").stdout)
        self.assertNotIn("also_changed", self.json(*line, "nvlink.ber=1e-9"))

    def test_an_older_link_of_the_same_rate_is_not_faster(self):
        older, newer = (self.row("dgx_h100", "all_reduce", "1G", "--set", f"nvlink.generation={n}") for n in (3, 4))
        self.assertLess(older["busbw_gbs"], newer["busbw_gbs"])
