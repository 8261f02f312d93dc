"""Folded runs agree with `--fold off`, name real links, and say when they will be slow. NVSIM_SEEDS runs more cases."""
import json
import math
import os
import select
import subprocess
from collections import Counter
from statistics import mean

from fold_cases import CHAINS, TRAFFIC, case
from harness import NVSIM, NvsimTest, slow

SEEDS = int(os.environ.get("NVSIM_SEEDS", 16))
FULL_LEAVES = ("--set", "nodes=8", "--set", "radix=8", "--fidelity", "train")
CLUSTER = (*FULL_LEAVES, "--algo", "nvls_tree")


class Agreement(NvsimTest):
    def rows(self, words, seeds, mode):
        return [self.json("run", *words, "--seed", seed, "--fold", mode)["results"][0] for seed in seeds]

    def check_cases(self, numbers, traffic=TRAFFIC):
        """Returns how many of them were folded."""
        folded = 0
        for number in numbers:
            words, seeds = case(number, traffic)
            with self.subTest(" ".join(words)):
                on = self.rows(words, seeds, "on")
                if not any("simulated_share" in row for row in on):
                    continue
                folded += 1
                off = self.rows(words, seeds, "off")
                self.assertNear(mean(row["time_us"] for row in on), mean(row["time_us"] for row in off), 0.01)
                self.assertNear(on[0]["counters"]["packet_hops"], off[0]["counters"]["packet_hops"], 0.01)
        return folded

    def test_some_cases(self):
        self.assertGreater(self.check_cases([3, 4, 9, 13, 22, 24, 39]), 3)

    def test_pipes_that_meet_on_a_link(self):
        """Rings that take turns on NVLink, and trees that do so on a NIC, fold. Trees whose rails all meet on
        oversubscribed uplinks have no two parts alike."""
        self.assertEqual(self.check_cases([119, 122, 238]), 3)
        self.check_cases([90, 160, 225])

    def test_chains(self):
        for collective, root in ("broadcast", 0), ("reduce", 101):
            words = f"cluster_h100_ib --set nodes=32 --collective {collective} -r {root} --sizes 8M".split()
            with self.subTest(collective):
                (on,), (off,) = (self.rows([*words, "--links"], [1], mode) for mode in ("on", "off"))
                self.assertLess(on["simulated_share"], 0.2)
                self.assertNear(on["time_us"], off["time_us"], 0.01)
                self.assertEqual(*({(link["link"], link["from"]) for link in row["links"]} for row in (on, off)))
                self.assertNear(on["counters"]["packet_hops"], off["counters"]["packet_hops"], 0.01)

    def test_chains_that_collide_or_differ_beside_the_root(self):
        for oddity in ("--set radix=16 --set layout=plain --set oversubscription=2",
                       "--fault link_slow,on=nic0/infiniband0,rate=0.2", "--fault gpu_slow,on=gpu3,rate=0.2"):
            words = f"cluster_h100_ib --set nodes=32 --collective reduce --sizes 32M {oddity}".split()
            with self.subTest(oddity):
                (on,), (off,) = (self.rows(words, [1], mode) for mode in ("on", "off"))
                self.assertNear(on["time_us"], off["time_us"], 0.01)

    @slow
    def test_a_tree_too_large_to_class_by_meetings(self):
        words = "cluster_h100_ib --set nodes=256 --collective all_reduce --algo nvls_tree --sizes 64M".split()
        (on,), (off,) = (self.rows(words, [1], mode) for mode in ("on", "off"))
        self.assertLess(on["simulated_share"], 0.05)
        self.assertNear(on["time_us"], off["time_us"], 0.01)

    def test_groups_whose_ranks_send_to_several_at_once(self):
        words = "cluster_h100_ib --set nodes=4 --env NCCL_TESTS_SPLIT=MOD8 --algo pat --collective all_gather".split()
        (on,), (off,) = (self.rows([*words, "--sizes", "1M"], [1], mode) for mode in ("on", "off"))
        self.assertLess(on["simulated_share"], 0.25)
        self.assertNear(on["time_us"], off["time_us"], 0.01)

    @slow
    def test_seeded_cases(self):
        self.assertGreater(self.check_cases(range(SEEDS)), SEEDS / 2)

    @slow
    def test_seeded_chains(self):
        self.assertGreater(self.check_cases(range(SEEDS), CHAINS), SEEDS / 8)

    @slow
    def test_a_row_with_ecn_marks_runs_whole_or_is_warned_of(self):
        on, off = (self.row("cluster_h100_roce", "all_reduce", "512M", "--fold", mode) for mode in ("auto", "off"))
        self.assertGreater(off["counters"]["ecn_marks"], 0)
        self.assertNear(on["time_us"], off["time_us"], 0.01)
        large = self.nvsim("run", "cluster_h100_roce", "--set", "nodes=128", "--collective", "all_reduce",
                           "--sizes", "1G")
        self.assertIn("ECN slows some senders by chance", large.stderr)

    @slow
    def test_static_uplinks_of_a_full_fat_tree(self):
        on, off = (self.row("superpod_a100", "alltoall", "16M", "--fidelity", "train", "--fold", mode)
                   for mode in ("auto", "off"))
        self.assertEqual(on["simulated_share"], 1 / 32)
        self.assertNear(on["time_us"], off["time_us"], 0.01)


class IrregularAllToAll(NvsimTest):
    def rows(self, machine, size, *words):
        return [self.row(machine, "alltoall", size, *words, "--fold", mode) for mode in ("on", "off")]

    def test_a_sample_of_the_pairs_gives_the_whole_time(self):
        for words in ("--set nodes=11 --set radix=16", "--set nodes=12 --fault link_down,on=gpu3/link3",
                      "--set nodes=8 --set infiniband.routing=ecmp", "--set nodes=6 --fidelity packet"):
            with self.subTest(words):
                on, off = self.rows("cluster_h100_ib", "4M", "--fidelity", "train", *words.split())
                self.assertLess(on["simulated_share"], 0.5)
                self.assertNear(on["time_us"], off["time_us"], 0.01)
                self.assertNear(on["counters"]["packet_hops"], off["counters"]["packet_hops"], 0.01)

    def test_uplinks_that_are_loaded_unevenly_are_not_averaged(self):
        """A leaf has 9 NICs on 7 uplinks, so static routing gives some uplinks two NICs' traffic."""
        on, off = self.rows("superpod_a100", "16M", "--fidelity", "train", "--set", "nodes=9", "--set", "radix=16",
                            "--set", "layout=plain", "--set", "oversubscription=1.2")
        self.assertNear(on["time_us"], off["time_us"], 0.01)

    def test_ranks_that_send_in_turn_are_sampled(self):
        on, off = self.rows("dgx_gh200", "64K")
        self.assertLess(on["simulated_share"], 0.1)
        self.assertNear(on["time_us"], off["time_us"], 0.01)

    def test_ranks_that_outrun_their_links_are_not_sampled(self):
        for machine, words in (("cluster_h100_ib", "--set nodes=11 --set nics=4"),
                               ("cluster_h100_ib", "--set nodes=11 --algo gpu_initiated"),
                               ("superpod_a100", "--algo gpu_initiated")):
            with self.subTest(words):
                on, off = self.rows(machine, "32M", "--fidelity", "train", *words.split())
                self.assertNear(on["time_us"], off["time_us"], 0.01)

    @slow
    def test_a_congested_job_runs_whole_if_it_is_small_and_is_warned_of_if_not(self):
        def run(nodes, *words):
            return self.nvsim("run", "cluster_h100_ib", "--collective", "alltoall", "--sizes", "2M", "--fidelity",
                              "train", "--set", f"nodes={nodes}", "--format", "json", *words,
                              "--fault", "link_slow,on=nic3/infiniband0,rate=0.1")
        small, large = run(12), run(33)
        self.assertNotIn("simulated_share", small.stdout)
        self.assertEqual(small.stderr, "")
        self.assertIn("simulated_share", large.stdout)
        self.assertRegex(large.stderr, "congested.* may be 25% off; --fold off")
        folded, whole = (json.loads(done.stdout)["results"][0] for done in (large, run(33, "--fold", "off")))
        spreads = [math.log(row["time_high_us"] / row["time_us"]) for row in (folded, whole)]
        self.assertNear(spreads[0], math.hypot(spreads[1], math.log(1.25)), 0.02)


class Output(NvsimTest):
    def links(self, collective, words, mode):
        row = self.row("cluster_h100_ib", collective, "8M", *words, "--fold", mode, "--links")
        self.assertEqual("simulated_share" in row, mode == "on")
        return {(link["link"], link["from"]): link["payload_bytes"] for link in row["links"]}

    def test_every_real_link_has_its_bytes(self):
        part_filled = ("--set", "nodes=11", "--set", "radix=16", "--fidelity", "train")
        for collective, words in ("all_reduce", CLUSTER), ("alltoall", FULL_LEAVES), ("alltoall", part_filled):
            on, off = self.links(collective, words, "on"), self.links(collective, words, "off")
            self.assertEqual(on.keys(), off.keys())
            for link, payload_bytes in off.items():
                self.assertNear(on[link], payload_bytes, 0.01)

    def test_static_routes_load_each_spine_alike_when_the_nics_do_not_go_round_the_uplinks(self):
        """Eight leaves have 9 NICs on 7 uplinks. Had each leaf doubled up on its first two, those spines would carry
        twice the others' bytes; in turn, 72 NICs give each spine 10 or 11."""
        words = "--set nodes=9 --set radix=16 --set layout=plain --set oversubscription=1.2 --set nccl.pxn=off".split()
        spines = Counter()
        for (_, sender), payload_bytes in self.links("alltoall", words, "off").items():
            if sender.startswith("spine"):
                spines[sender] += payload_bytes
        self.assertLess(max(spines.values()), 1.15 * min(spines.values()))

    def test_small_jobs_and_checked_ones_run_whole(self):
        for words in ((), ("--fold", "on", "-c", "1")):
            row = self.row("cluster_h100_ib", "all_reduce", "8M", *CLUSTER, *words)
            self.assertNotIn("simulated_share", row)
            self.assertEqual(row["wrong"], 0)

    def first_remark(self, command):
        """On standard error. The run is then stopped."""
        with subprocess.Popen([NVSIM, *command.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                              text=True) as run:
            said = run.stderr.readline() if select.select([run.stderr], [], [], 120)[0] else ""
            run.kill()
        return said

    @slow
    def test_a_run_that_back_pressure_makes_long_is_announced(self):
        self.assertRegex(self.first_remark("run torus --collective alltoall -j 1 --sizes "
                                           + ",".join(f"{size}M" for size in range(40, 70))),
                         r"will take about \d+ minutes; --fidelity train is quicker, but")

    def test_a_run_that_is_refused_is_not_announced(self):
        self.assertRegex(self.first_remark("run cluster_h100_ib --set nodes=520 --collective alltoall --sizes 1G "
                                           "--fold off"), "connects every pair of GPUs")

    def test_a_long_run_is_announced_before_it_starts(self):
        self.assertRegex(self.first_remark("run dgx_h100 --collective all_reduce --sizes 512G --fidelity packet"),
                         r"will take about \d+ (minutes|hours); --fidelity train")
        self.assertEqual(self.nvsim("run", "dgx_h100", "--sizes", "1G", "--collective", "all_reduce").stderr, "")
