"""nvsim train, against answers derived by hand."""
import csv
import io
import json
import unittest

from harness import ROOT, NvsimTest, slow

try:
    import jsonschema
except ImportError:
    jsonschema = None

MIB = 1 << 20
JOBS = ROOT / "examples" / "jobs"

# A micro-batch is 2 MiB between layers, and a layer has 12 x 1024^2 parameters.
SMALL = {
    "model": {"layers": 4, "hidden": 1024, "sequence": 1024, "batch": 4},
    "parallel": {"algo": "ring", "proto": "simple"},
    "compute": {"sustained_tflops": 100, "peak_tflops": 200},
}


class TrainTest(NvsimTest):
    def arguments(self, topology, *args, model=None, **parallel):
        job = {**SMALL, "model": {**SMALL["model"], **(model or {})}, "parallel": {**SMALL["parallel"], **parallel}}
        return ["train", topology, self.write("job.json", job), *args]

    def step(self, *args, **changes):
        return self.json(*self.arguments(*args, **changes))

    def operations(self, operations, *args, topology="dgx_h100"):
        result = self.json("train", topology, self.write("job.json", {"operations": operations}), *args)
        return result, {row["name"]: row for row in result["operations"]}


class Derived(TrainTest):
    def test_bytes_per_tier(self):
        tiers = self.step("cluster_h100_ib", "--set", "nodes=4", tensor=8, pipeline=2, data=2)["tiers"]
        # Each of 32 GPUs: 2 micro-batches x 2 layers x 4 ring All-Reduces, sending 2 x 7/8 of 2 MiB.
        self.assertEqual(tiers["nvlink"]["bytes"], 32 * 2 * 2 * 4 * 2 * 7 / 8 * 2 * MIB)
        self.assertEqual(tiers["nvlink"]["hop_bytes"], 2 * tiers["nvlink"]["bytes"])
        # Each GPU sends 2 micro-batches to the other stage, and its 2 x 12 x 2 / 8 MiB of gradients to its twin.
        network_bytes = 32 * (2 * 2 + 6) * MIB
        self.assertEqual(tiers["infiniband"]["bytes"], network_bytes)
        self.assertEqual(tiers["pcie"]["bytes"], 2 * network_bytes)

    def test_expert_bytes(self):
        result = self.step("dgx_h100", model={"experts": 8, "experts_per_token": 2, "batch": 8}, data=8, expert=8)
        routed = 4 * 4 * 7 / 8 * 2 * 2 * MIB  # layers x All-to-Alls x the part that leaves, of two copies
        attention_gradients = 2 * 7 / 8 * 4 * 4 * 2 * MIB  # no other GPU holds this one's expert
        self.assertEqual(result["tiers"]["nvlink"]["bytes"], 8 * (routed + attention_gradients))
        self.assertGreater(result["exposed_ms"]["expert"], 0)

    def test_sequence_parallelism_and_a_sharded_optimizer_move_the_same_bytes(self):
        plain = self.step("dgx_h100", tensor=4, data=2)
        split = self.step("dgx_h100", tensor=4, data=2, sequence_parallel=True, shard_optimizer=True)
        self.assertEqual(split["tiers"]["nvlink"]["bytes"], plain["tiers"]["nvlink"]["bytes"])
        self.assertEqual({row["collective"] for row in split["collectives"]}, {"all_gather", "reduce_scatter"})
        self.assertLess(split["memory"]["total_gb"], plain["memory"]["total_gb"])

    def test_bubble_and_mfu_with_nearly_free_communication(self):
        result = self.step("dgx_h100", "--set", "job.compute.sustained_tflops=0.01", model={"layers": 8, "batch": 12},
                           pipeline=8)
        bubble = 7 / (12 + 7)
        compute_ms = 12 * 3 * 1024 * (24 * 1024**2 + 4 * 1024**2) / 0.01e9
        self.assertAlmostEqual(result["bubble_fraction"], bubble, places=5)
        self.assertNear(result["compute_ms"], compute_ms, 1e-9)
        self.assertNear(result["step_ms"], compute_ms / (1 - bubble), 1e-4)
        self.assertAlmostEqual(result["mfu"], 0.01 / 200 * (1 - bubble), places=6)

    def test_parts_add_up_and_in_line_collectives_are_all_exposed(self):
        result = self.step("dgx_h100", tensor=8)
        one_ms = self.row("dgx_h100", "all_reduce", "2M", "--algo", "ring", "--proto", "simple")["time_us"] / 1000
        self.assertNear(result["exposed_ms"]["tensor"], 4 * 4 * 4 * one_ms, 0.02)
        self.assertNear(result["step_ms"], result["compute_ms"] + result["exposed_ms"]["tensor"], 1e-6)
        self.assertNear(result["mfu"], 0.5 * result["compute_ms"] / result["step_ms"], 1e-4)

    def test_recomputation_adds_a_forward_pass(self):
        plain = self.step("dgx_h100", tensor=8)
        again = self.step("dgx_h100", "--set", "job.compute.recompute=true", tensor=8)
        self.assertNear(again["compute_ms"], plain["compute_ms"] * 4 / 3, 1e-5)
        self.assertNear(again["exposed_comm_ms"], plain["exposed_comm_ms"] * 6 / 4, 1e-5)

    def test_overlap_hides_all_but_the_last_buckets(self):
        options = {"model": {"batch": 8}, "data": 8, "bucket_size": "8 MiB"}
        hidden = self.step("dgx_h100", **options)
        shown = self.step("dgx_h100", overlap_gradients=False, **options)
        (buckets,) = shown["collectives"]
        self.assertEqual(buckets["count"], 12)
        self.assertNear(shown["exposed_comm_ms"], 12 * buckets["alone_ms"], 1e-4)
        self.assertNear(hidden["exposed_comm_ms"], buckets["alone_ms"], 1e-4)

    def test_checkpoints_go_at_the_rate_of_the_drives_or_the_storage_network(self):
        options = ["cluster_h100_ib", "--set", "nodes=2", "--set", "job.checkpoint.size=1GiB"]
        local = self.step(*options, "--set", "job.checkpoint.to=nvme", tensor=8, pipeline=2)
        remote = self.step(*options, "--set", "job.checkpoint.to=storage", tensor=8, pipeline=2)
        self.assertNear(local["checkpoint_ms"], 64 * MIB / 4e6, 0.02)
        self.assertEqual(remote["tiers"]["infiniband"]["bytes"] - local["tiers"]["infiniband"]["bytes"], 1024 * MIB)
        self.assertEqual(remote["step_ms"], local["step_ms"])


class Contention(TrainTest):
    def test_two_collectives_on_the_same_links_each_slow_down(self):
        collective = {"collective": "all_reduce", "size": "64 MiB", "algo": "ring"}
        _, rows = self.operations([{"name": "a", **collective}, {"name": "b", **collective}],
                                  "--set", "nvlink.lane_gbps=10")
        for row in rows.values():
            self.assertNear(row["time_ms"], 2 * row["alone_ms"], 0.06)

    def test_other_links_or_other_times_do_not_interfere(self):
        collective = {"collective": "all_reduce", "size": "64 MiB"}
        result, rows = self.operations([
            {"name": "last", **collective, "after": ["wait", "right"]},
            {"name": "left", "gpus": "0-3", **collective},
            {"name": "right", "gpus": [4, 5, 6, 7], **collective},
            {"name": "wait", "compute": "3 ms", "after": "left"},
        ])
        self.assertEqual(result["live_tasks"], 0)
        self.assertNear(result["step_ms"], rows["left"]["alone_ms"] + 3 + rows["last"]["alone_ms"], 1e-6)
        self.assertEqual(result["compute_ms"], 3)

    @slow
    def test_reusing_times_agrees_with_simulating_everything(self):
        for topology in ("dgx_h100", "dgx1_v100", "pcie_8gpu"):
            with self.subTest(topology):
                options = {"tensor": 2, "pipeline": 2, "data": 2, "bucket_size": "4 MiB", "model": {"sequence": 256}}
                quick = self.step(topology, "--fidelity", "packet", **options)
                full = self.step(topology, "--fidelity", "packet", "--exhaustive", **options)
                self.assertLess(quick["live_tasks"], full["live_tasks"])
                self.assertNear(quick["exposed_comm_ms"], full["exposed_comm_ms"], 0.005)
                for name, tier in full["tiers"].items():
                    self.assertEqual(quick["tiers"][name]["hop_bytes"], tier["hop_bytes"])


class Faults(TrainTest):
    COPIES = [
        {"name": "early", "collective": "p2p", "gpus": "0,1", "size": "256 MiB"},
        {"name": "wait", "compute": "1 s", "after": "early"},
        {"name": "late", "collective": "p2p", "gpus": "0,1", "size": "256 MiB", "after": "wait"},
    ]

    def test_a_fault_slows_what_runs_after_it(self):
        healthy_ms = self.operations(self.COPIES)[1]["early"]["time_ms"]
        _, steady = self.operations(self.COPIES, "--fault", "switch_down,on=nvswitch0")
        _, timed = self.operations(self.COPIES, "--fault", "switch_down,on=nvswitch0,at=300ms")
        self.assertNear(steady["early"]["time_ms"], healthy_ms * 18 / 13, 0.02)
        self.assertEqual(timed["early"]["time_ms"], healthy_ms)
        self.assertNear(timed["late"]["time_ms"], healthy_ms * 18 / 13, 0.02)

    def test_a_link_that_errors_take_down_stalls_the_step_only_once(self):
        healthy_ms = self.operations(self.COPIES)[1]["early"]["time_ms"]
        _, rows = self.operations(self.COPIES, "--fault", "ber,on=gpu0/link0,rate=0.1")
        self.assertGreater(rows["early"]["time_ms"], 3)  # three recalibrations
        self.assertNear(rows["late"]["time_ms"], healthy_ms * 18 / 17, 0.02)

    def test_a_gpu_lost_while_it_computes_ends_the_step(self):
        job = self.write("job.json", {"operations": self.COPIES[:2]})
        for policy in ("fail", "rebuild"):
            done = self.nvsim("train", "dgx_h100", job, "--fault", "gpu_down,on=gpu1,at=300ms",
                              "--set", f"recovery.loss_policy={policy}", status=3)
            self.assertIn("gpu1", done.stderr)
            self.assertNotIn("loss_policy", done.stderr)

    def test_idle_faults_get_warnings(self):
        job = self.write("job.json", {"operations": self.COPIES})
        for fault, words in [("link_down,on=gpu7/link0", "touches nothing"),
                             ("link_down,on=gpu7/link0,at=1ms", "touches nothing"),
                             ("link_down,on=gpu0/link0,at=5s", "after the end")]:
            self.assertIn(words, self.nvsim("train", "dgx_h100", job, "--fault", fault).stderr)


class Advice(TrainTest):
    def test_a_group_that_leaves_the_domain_is_priced(self):
        options = ["cluster_h100_ib", "--set", "nodes=2"]
        done = self.nvsim(*self.arguments(*options, "--set", "job.placement.order=data", tensor=2, data=8,
                                          model={"batch": 8}))
        self.assertRegex(done.stderr, r"tensor-parallel groups of 2 GPUs leave the NVLink domain, which costs \d")
        done = self.nvsim(*self.arguments(*options, data=16, expert=16, model={"batch": 16, "experts": 16}))
        self.assertRegex(done.stderr, r"expert-parallel groups of 16 GPUs leave .* on 8 GPUs of one domain")
        self.assertEqual(self.nvsim(*self.arguments(*options, tensor=8)).stderr, "")

    def test_a_model_too_big_for_memory(self):
        done = self.nvsim(*self.arguments("dgx_h100", model={"hidden": 32768, "sequence": 16}, tensor=8))
        self.assertIn("does not fit in memory: a GPU needs 103.1 GB", done.stderr)  # 4 x 12 x 2^30 x 16 / 8

    def test_ranking(self):
        result = self.step("gh200_quad", "--rank", "--set", "gpu.memory_gb=0.5", model={"layers": 2})
        rows = {(row["tensor"], row["pipeline"], row["data"]): row for row in result["layouts"]}
        self.assertEqual(set(rows), {(1, 1, 4), (1, 2, 2), (2, 1, 2), (2, 2, 1), (4, 1, 1)})
        times = [row["step_ms"] for row in result["layouts"]]
        self.assertEqual(times, sorted(times))
        self.assertEqual(result["step_ms"], times[0])
        self.assertEqual(rows[2, 2, 1]["step_ms"],
                         self.step("gh200_quad", model={"layers": 2}, tensor=2, pipeline=2)["step_ms"])
        tight = self.step("gh200_quad", "--rank", "--set", "gpu.memory_gb=0.4", model={"layers": 2})["layouts"][-1]
        self.assertEqual((tight["data"], tight["status"]), (4, "too_big"))


class BadInput(TrainTest):
    def test_impossible_jobs_show_the_arithmetic(self):
        for changes, words in [
            ({"tensor": 2, "pipeline": 3}, "tensor 2 x pipeline 3 = 6 does not divide the 8 GPUs (8 = 1 x 6 + 2)"),
            ({"tensor": 8, "data": 2}, "= 16 GPUs, but there are only 8"),
            ({"pipeline": 8}, "pipeline 8 is more than model.layers 4 can fill"),
            ({"tensor": 8, "model": {"heads": 12}}, "tensor 8 does not divide model.heads 12 (12 = 1 x 8 + 4)"),
            ({}, "data 8 x micro_batch 1 = 8 does not divide model.batch 4"),
            ({"tensor": 4, "expert": 4, "model": {"experts": 8}}, "expert 4 does not divide the data degree 2"),
            ({"model": {"experts_per_token": 2}}, "experts_per_token 2 is more than model.experts 1"),
            ({"tensor": 8, "model": {"batch": 1 << 24}}, "above the limit"),
            ({"tensor": 4, "bucket_size": 1024, "model": {"hidden": 1 << 20}}, "buckets, above the limit"),
            ({"tensor": 8, "model": {"hidden": 1 << 20, "sequence": 1 << 24}}, "limit of 1 TiB"),
            ({"tensor": 0}, "parallel.tensor"),
            ({"tensr": 8}, "did you mean 'tensor'"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.nvsim(*self.arguments("dgx_h100", **changes), status=2).stderr)

    def test_what_the_machine_lacks(self):
        done = self.nvsim(*self.arguments("dgx_a100", tensor=8, algo="nvls"), status=2)
        self.assertIn("tensor traffic", done.stderr)
        done = self.nvsim(*self.arguments("dgx_h100", "--set", "job.checkpoint.to=storage", tensor=8), status=2)
        self.assertIn("no path to a storage server", done.stderr)

    def test_bad_files(self):
        wait = {"compute": "1 ms"}
        for job, words in [
            ({}, '"model" or a list of "operations"'),
            ({**SMALL, "version": 2}, "version 2 of nvsim-job is newer"),
            ({"model": {"layers": 4}}, "model.hidden is missing"),
            ({**SMALL, "placement": {"order": ["data", "data"]}}, "appears twice"),
            ({"operations": []}, "0 operations"),
            ({"operations": [{"name": "a", **wait}] * 2}, "'a' is taken"),
            ({"operations": [{"name": "first", **wait, "after": "frist"}]}, "did you mean 'first'"),
            ({"operations": [{"name": "a", **wait, "after": "b"}, {"name": "b", **wait, "after": "a"}]},
             "'a' after 'b' after 'a'"),
            ({"operations": [{"name": "a"}]}, '"compute" or "collective"'),
            ({"operations": [{"name": "a", "collective": "p2p", "size": 8, "gpus": "0-2"}]}, "exactly two"),
            ({"operations": [{"name": "a", "collective": "reduce", "size": "2 TiB"}]}, "limit of 1 TiB"),
            ({"operations": [{"name": "a", "compute": "20 days"}]}, "13 days"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.nvsim("train", "dgx_h100", self.write("bad.json", job), status=2).stderr)


class Reports(TrainTest):
    @slow
    def test_examples(self):
        for topology, name, parameters, args in [
            ("cluster_h100_ib", "gpt_13b", 13e9, []),
            ("cluster_h100_ib", "gpt_175b", 175e9, ["--set", "nodes=8", "--set", "job.model.batch=16"]),
            ("gb200_nvl72", "moe_nvl72", 224e9, ["--set", "job.parallel.overlap_gradients=false"]),
        ]:
            with self.subTest(name):
                done = self.nvsim("train", topology, JOBS / f"{name}.json", "--format", "json", *args)
                result = json.loads(done.stdout)
                self.assertEqual(done.stderr, "")
                self.assertNear(result["parameters"], parameters, 0.01)
                self.assertNear(result["compute_ms"] + result["bubble_ms"] + sum(result["exposed_ms"].values()),
                                result["step_ms"], 1e-6)
        self.assertIn("dispatch", self.nvsim("train", "dgx_h100", JOBS / "operations.json").stdout)

    @unittest.skipUnless(jsonschema, "needs jsonschema")
    def test_examples_fit_the_schema(self):
        schema = json.loads((ROOT / "topologies" / "schema" / "job.json").read_text())
        for path in JOBS.glob("*.json"):
            jsonschema.validate(json.loads(path.read_text()), schema)
        self.assertRaises(jsonschema.ValidationError, jsonschema.validate, {**SMALL, "paralel": {}}, schema)

    def test_names_stay_text(self):
        job = self.write("job.json", {"name": "=<b>\x1b", "operations": [{"name": "<i>", "compute": "1 ms"}]})
        page = self.folder / "step.html"
        table = self.nvsim("train", "dgx_h100", job, "--html", page).stdout
        (row,) = csv.DictReader(io.StringIO(self.nvsim("train", "dgx_h100", job, "--format", "csv").stdout))
        self.assertNotIn("\x1b", table)
        self.assertIn("&lt;i&gt;", page.read_text())
        self.assertNotIn("=<b>", page.read_text())
        self.assertEqual((row["job_name"][:2], float(row["step_ms"])), ("'=", 1))

    def test_check_and_sweep(self):
        baseline = self.folder / "step.json"
        arguments = self.arguments("dgx_h100", tensor=8)
        self.nvsim(*arguments, "--output", baseline, "--html", self.folder / "step.html")
        self.assertIn("<svg", (self.folder / "step.html").read_text())
        self.nvsim("check", baseline)
        self.nvsim("sweep", *arguments[1:], "--vary", "job.model.layers=2,4", "--output", self.folder / "sweep")
        rows = list(csv.DictReader(io.StringIO((self.folder / "sweep" / "results.csv").read_text())))
        self.assertNear(float(rows[1]["step_ms"]), 2 * float(rows[0]["step_ms"]), 1e-5)
        self.arguments("dgx_h100", tensor=4)
        self.assertIn("step_ms", self.nvsim("check", baseline, status=1).stdout)
