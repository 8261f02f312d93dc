"""Working out one of each kind of node changes no result."""
from harness import NvsimTest, slow

NODES = 72  # fewer would be classed so finely that a faulted tree ran whole
CLUSTER = ("cluster_h100_ib", "--set", f"nodes={NODES}", "--set", "radix=16", "--collective", "all_reduce",
           "--sizes", "256K", "--fidelity", "train", "--fold", "on", "--links")
# A GPU's memory plays no part in a collective, but makes its node unlike every other.
UNLIKE = [word for node in range(NODES) for word in ("--set", f"gpu{8 * node}.memory_gb={100 + node}")]


class LikeNodes(NvsimTest):
    @slow
    def test_a_folded_row_is_that_of_nodes_that_are_all_different(self):
        for words in ["--algo nvls_tree", "--algo tree --fault link_down,on=gpu0/link3",
                      "--algo tree --fault link_slow,on=gpu17/pcie0,rate=0.5",
                      "--algo nvls_tree --fault link_down,on=gpu9/link2,at=50us",
                      "--algo tree --set nvlink.routing=static", "--algo tree --set infiniband.routing=ecmp"]:
            with self.subTest(words):
                like, unlike = (self.json("run", *CLUSTER, *words.split(), *more)["results"] for more in ([], UNLIKE))
                self.assertIn("simulated_share", like[0])
                self.assertEqual(like, unlike)

    def test_ecmp_draws_the_same_paths_to_switch_groups_as_ever(self):
        """A baseline against drift: users' stored curves depend on these draws."""
        for machine, algo, time_us in [("cluster_h100_roce", "nvls_tree", 1373.56),
                                       ("superpod_h100_nvlink", "nvls", 1225.16)]:
            row = self.row(machine, "all_reduce", "16M", "--set", "nodes=2", "--set", "nvlink.routing=ecmp",
                           "--algo", algo)
            self.assertNear(row["time_us"], time_us, 0.001)
