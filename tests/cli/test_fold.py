"""Folded runs agree with `--fold off`, name real links, and say when they will be slow. NVSIM_SEEDS runs more cases."""
import os
import select
import subprocess
from statistics import mean

from fold_cases import case
from harness import NVSIM, NvsimTest, slow

CLUSTER = ("--set", "nodes=8", "--set", "radix=8", "--algo", "nvls_tree", "--fidelity", "train")


class Agreement(NvsimTest):
    def rows(self, words, seeds, mode):
        return [self.json("run", *words, "--seed", seed, "--fold", mode)["results"][0] for seed in seeds]

    def check_cases(self, numbers):
        folded = 0
        for number in numbers:
            words, seeds = case(number)
            with self.subTest(" ".join(words)):
                on = self.rows(words, seeds, "on")
                if not any("simulated_share" in row for row in on):
                    continue
                folded += 1
                off = self.rows(words, seeds, "off")
                self.assertNear(mean(row["time_us"] for row in on), mean(row["time_us"] for row in off), 0.01)
                self.assertNear(on[0]["counters"]["packet_hops"], off[0]["counters"]["packet_hops"], 0.01)
        self.assertGreater(folded, len(numbers) / 2)

    def test_some_cases(self):
        self.check_cases([3, 4, 9, 13, 22, 24, 39])

    def test_groups_whose_ranks_send_to_several_at_once(self):
        words = "cluster_h100_ib --set nodes=4 --env NCCL_TESTS_SPLIT=MOD8 --algo pat --collective all_gather".split()
        (on,), (off,) = (self.rows([*words, "--sizes", "1M"], [1], mode) for mode in ("on", "off"))
        self.assertLess(on["simulated_share"], 0.25)
        self.assertNear(on["time_us"], off["time_us"], 0.01)

    @slow
    def test_seeded_cases(self):
        self.check_cases(range(int(os.environ.get("NVSIM_SEEDS", 16))))

    @slow
    def test_static_uplinks_of_a_full_fat_tree(self):
        on, off = (self.row("superpod_a100", "alltoall", "16M", "--fidelity", "train", "--fold", mode)
                   for mode in ("auto", "off"))
        self.assertEqual(on["simulated_share"], 1 / 32)
        self.assertNear(on["time_us"], off["time_us"], 0.01)


class Output(NvsimTest):
    def links(self, collective, mode):
        words = CLUSTER if collective == "all_reduce" else CLUSTER[:4] + CLUSTER[6:]
        row = self.row("cluster_h100_ib", collective, "8M", *words, "--fold", mode, "--links")
        self.assertEqual("simulated_share" in row, mode == "on")
        return {(link["link"], link["from"]): link["payload_bytes"] for link in row["links"]}

    def test_every_real_link_has_its_bytes(self):
        for collective in ("all_reduce", "alltoall"):
            on, off = self.links(collective, "on"), self.links(collective, "off")
            self.assertEqual(on.keys(), off.keys())
            for link, payload_bytes in off.items():
                self.assertNear(on[link], payload_bytes, 0.01)

    def test_small_jobs_and_checked_ones_run_whole(self):
        for words in ((), ("--fold", "on", "-c", "1")):
            row = self.row("cluster_h100_ib", "all_reduce", "8M", *CLUSTER, *words)
            self.assertNotIn("simulated_share", row)
            self.assertEqual(row["wrong"], 0)

    def test_a_long_run_is_announced_before_it_starts(self):
        words = [NVSIM, *"run dgx_h100 --collective all_reduce --sizes 512G --fidelity packet".split()]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            said = run.stderr.readline() if select.select([run.stderr], [], [], 120)[0] else ""
            run.kill()
        self.assertRegex(said, r"will take about \d+ (minutes|hours); --fidelity train")
        self.assertEqual(self.nvsim("run", "dgx_h100", "--sizes", "1G", "--collective", "all_reduce").stderr, "")
