"""nvsim train with today's models, parallelism and serving, against answers derived by hand."""
import json
from math import comb

from harness import ROOT, NvsimTest, slow

MIB = 1 << 20
JOBS = ROOT / "examples" / "jobs"
TWO_NODES = ["cluster_h100_ib", "--set", "nodes=2"]

# A micro-batch is 2 MiB between layers, and a layer has 24 MiB of weights.
SMALL = {
    "model": {"layers": 4, "hidden": 1024, "heads": 8, "sequence": 1024, "batch": 8},
    "parallel": {"algo": "ring", "proto": "simple"},
    "compute": {"sustained_tflops": 100},
}


class ModelTest(NvsimTest):
    def arguments(self, topology, *args, **sections):
        job = {name: {**SMALL.get(name, {}), **sections.get(name, {})} for name in {*SMALL, *sections}}
        job = {name: {key: value for key, value in keys.items() if value is not None} for name, keys in job.items()}
        return ["train", topology, self.write("job.json", job), *args]

    def step(self, *args, **sections):
        return self.json(*self.arguments(*args, **sections))

    def complaint(self, *args, status=2, **sections):
        return self.nvsim(*self.arguments(*args, **sections), status=status).stderr


class Shapes(ModelTest):
    def count(self, config, *args):
        self.write("config.json", config)
        job = self.write("job.json", {"model": {"config": "config.json", "sequence": 8, "batch": 1},
                                      "placement": {"gpus": 0}})
        step = self.json("train", "dgx_h100", job, *args)
        return step["parameters"], step["active_parameters"]

    def test_shipped_jobs_have_their_published_sizes(self):
        for name, parameters, active in [
            ("llama3_8b", 8_030_261_248, 8_030_261_248),
            ("llama3_70b", 70_553_706_496, 70_553_706_496),
            ("llama3_405b", 405_853_388_800, 405_853_388_800),
            ("mixtral_8x7b", 46_702_792_704, 12_879_925_248),
            ("deepseek_v3", 671_026_404_352, 37_552_282_624),
        ]:
            model = json.loads((JOBS / f"{name}.json").read_text())["model"]
            job = self.write("job.json", {"model": {**model, "batch": 1}, "placement": {"gpus": 0}})
            step = self.json("train", "dgx_h100", job)
            self.assertEqual((step["parameters"], step["active_parameters"]), (parameters, active), name)

    @slow
    def test_the_largest_shipped_jobs_fit_their_machines(self):
        for topology, name, nodes in [("cluster_h100_ib", "llama3_405b", 128), ("cluster_h800_ib", "deepseek_v3", 256)]:
            done = self.nvsim("train", topology, JOBS / f"{name}.json", "--set", f"nodes={nodes}")
            self.assertEqual(done.stderr, "")

    def test_a_config_with_grouped_attention_and_a_tied_embedding(self):
        config = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2,
                  "head_dim": 32, "intermediate_size": 100, "vocab_size": 1000, "tie_word_embeddings": True,
                  "sliding_window": None}
        layer = 64 * (128 + 64 + 64 + 128) + 3 * 64 * 100 + 2 * 64
        self.assertEqual(self.count(config)[0], 2 * layer + 64 + 64_000)
        self.assertEqual(self.count({"text_config": config}, "--set", "job.model.layers=3")[0], 3 * layer + 64 + 64_000)
        self.assertEqual(self.count({**config, "model_type": "gpt_neox"})[0], 2 * (layer - 6400) + 64 + 64_000)

    def test_a_config_with_latent_attention_and_three_kinds_of_block(self):
        config = {"num_hidden_layers": 3, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 4,
                  "q_lora_rank": 24, "kv_lora_rank": 16, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4, "v_head_dim": 10,
                  "first_k_dense_replace": 1, "intermediate_size": 100, "moe_intermediate_size": 20,
                  "n_routed_experts": 8, "n_shared_experts": 2, "num_experts_per_tok": 3, "vocab_size": 10}
        attention = 24 * (64 + 4 * 12) + 64 * (16 + 4) + 16 * 4 * (8 + 10) + 40 * 64 + 24 + 16
        rest = 3 * (attention + 128) + 64 + 2 * 640 + 3 * 64 * 100 + 2 * 8 * 64
        self.assertEqual(self.count(config), (rest + 2 * 10 * 3 * 64 * 20, rest + 2 * 5 * 3 * 64 * 20))

    def test_bad_configs_are_named(self):
        for config, words in [({"hidden_size": 64}, "lacks num_hidden_layers"), ([], "config.json"),
                              ({"num_hidden_layers": -1}, "num_hidden_layers"),
                              ({"decoder_sparse_step": 2}, "decoder_sparse_step: it makes layers differ")]:
            self.write("config.json", config)
            self.assertIn(words, self.complaint("dgx_h100", model={"config": "config.json"}))

    def test_contradictions(self):
        for sections, words in [
            ({"model": {"kv_heads": 3}}, "kv_heads 3 does not divide model.heads 8"),
            ({"model": {"heads": None, "kv_heads": 2}}, "model.heads is missing"),
            ({"model": {"dense_layers": 5}}, "dense_layers 5 is more than model.layers 4"),
            ({"parallel": {"pipeline": 2, "virtual_stages": 3}}, "= 6 is more than model.layers 4 can fill"),
            ({"parallel": {"context": 3}}, "x context 3 = 3 does not divide the 8 GPUs"),
            ({"model": {"hidden": 1 << 20}, "parallel": {"sharding": "full"}}, "above the limit of 1 TiB"),
            ({"placement": {"gpus_per_domain": 9}}, "gpus_per_domain 9 is more than"),
            ({"compute": {"sustained_tflops": 2000}}, "989, the GPU's"),
            ({"serving": {"phase": "decode", "cache_to": 7}}, "only a prefill"),
            ({"serving": {"phase": "prefill", "cache_to": 7}, "placement": {"gpus": "4-7"}}, "that the prefill needs"),
        ]:
            self.assertIn(words, self.complaint("dgx_h100", **sections))


class Bytes(ModelTest):
    def test_fsdp_gathers_twice_and_scatters_once_for_each_micro_batch(self):
        step = self.step("dgx_a100", model={"batch": 16}, parallel={"sharding": "full"})
        self.assertEqual(step["tiers"]["nvlink"]["bytes"], 8 * 2 * 3 * 7 / 8 * 4 * 24 * MIB)
        self.assertNear(step["memory"]["weights_gb"], (4 / 8 + 2) * 24 * MIB / 1e9, 0.01)

    def test_context_groups_pass_keys_and_values_and_share_gradients(self):
        step = self.step("dgx_a100", model={"kv_heads": 2, "batch": 1}, parallel={"context": 8})
        keys_and_values, layer = 2 * 2 * MIB / 4, 21 * MIB
        self.assertEqual(step["tiers"]["nvlink"]["bytes"], 8 * 4 * 7 / 8 * (3 * keys_and_values + 2 * layer))

    def test_an_interleaved_pipeline_sends_at_every_chunk(self):
        step = self.step(*TWO_NODES, model={"layers": 6}, placement={"gpus": "0,8"},
                         parallel={"pipeline": 2, "virtual_stages": 3}, compute={"sustained_tflops": 0.01})
        self.assertEqual(step["tiers"]["infiniband"]["bytes"], 8 * 2 * 5 * 2 * MIB)
        self.assertAlmostEqual(step["bubble_fraction"], 1 / (3 * 8 + 1), places=6)

    def test_a_tied_embedding_is_summed_between_the_ends(self):
        sent = [self.step("dgx_h100", model={"vocabulary": 512, "tied_embeddings": tied}, placement={"gpus": "0,1"},
                          parallel={"pipeline": 2})["tiers"]["nvlink"]["bytes"] for tied in (False, True)]
        self.assertEqual(sent[1] - sent[0], 2 * MIB)

    def test_a_token_crosses_the_network_once_for_each_node(self):
        job = {"model": {"layers": 1, "batch": 16, "experts": 32, "experts_per_token": 4, "sequence": 8192},
               "serving": {"phase": "prefill"}}
        each = self.step(*TWO_NODES, parallel={"expert": 16}, **job)["tiers"]
        once = self.step(*TWO_NODES, parallel={"expert": 16, "dispatch": "node"}, **job)["tiers"]
        both_ways = 16 * 2 * 16 * MIB
        self.assertEqual(each["infiniband"]["bytes"], both_ways * 4 / 2)
        self.assertNear(once["infiniband"]["bytes"], both_ways * (1 - comb(16, 4) / comb(32, 4)), 1e-4)
        self.assertNear(once["nvlink"]["bytes"], both_ways * 14 * (1 - comb(30, 4) / comb(32, 4)), 1e-4)

    def test_part_of_each_rack(self):
        step = self.step("gb200_racks", "--set", "racks=2", model={"batch": 2}, placement={"gpus_per_domain": 8},
                         parallel={"tensor": 8})
        self.assertEqual(step["gpus"], 16)
        self.assertEqual(step["tiers"]["infiniband"]["bytes"], 16 * 4 * 24 * MIB / 8)


class Overlap(ModelTest):
    def test_slow_compute_hides_what_runs_beside_it(self):
        for kind, flag, model, parallel in [
            ("tensor", "overlap_tensor", {"batch": 1}, {"tensor": 8, "sequence_parallel": True}),
            ("expert", "overlap_expert", {"experts": 8}, {"expert": 8}),
        ]:
            steps = [self.step("dgx_h100", model=model, parallel={**parallel, flag: on},
                               compute={"sustained_tflops": 1}) for on in (False, True)]
            self.assertGreater(steps[0]["exposed_ms"][kind], 0)
            self.assertEqual(steps[1]["exposed_ms"][kind], 0)
            self.assertEqual(steps[0]["tiers"]["nvlink"]["bytes"], steps[1]["tiers"]["nvlink"]["bytes"])

    def test_fsdp_shows_each_pass_its_first_gather_and_the_last_scatter(self):
        step = self.step("dgx_h100", parallel={"sharding": "full"}, compute={"sustained_tflops": 1})
        alone_ms = {row["collective"]: row["alone_ms"] for row in step["collectives"]}
        self.assertNear(step["exposed_comm_ms"], 2 * alone_ms["all_gather"] + alone_ms["reduce_scatter"], 1e-3)

    def test_selective_recomputation_repeats_attention(self):
        none, selective, full = (self.step("dgx_h100", compute={"recompute": kind})
                                 for kind in (False, "selective", True))
        self.assertNear(selective["compute_ms"] - none["compute_ms"], 4 * 4 * 1024**3 / 100e9, 1e-4)
        kept = [step["memory"]["activations_gb"] for step in (full, selective, none)]
        self.assertEqual(kept, sorted(set(kept)))

    @slow
    def test_like_pieces_agree_with_simulating_each(self):
        for fault in ([], ["--fault", "switch_down,on=nvswitch13"]):
            quick, full = (self.step("cluster_h100_ib", "--set", "nodes=4", "--fold", fold, *fault, model={"batch": 2},
                                     parallel={"tensor": 8, "pipeline": 2}) for fold in ("auto", "off"))
            self.assertNear(quick["exposed_comm_ms"], full["exposed_comm_ms"], 0.005)
            for name, tier in full["tiers"].items():
                self.assertEqual(quick["tiers"][name]["hop_bytes"], tier["hop_bytes"])
                self.assertNear(quick["tiers"][name]["peak_utilisation"], tier["peak_utilisation"], 0.02)

    @slow
    def test_a_fault_on_one_of_several_like_nodes_is_not_called_idle(self):
        for switch in (0, 15):
            self.assertEqual(self.complaint("cluster_h100_ib", "--set", "nodes=4", "--fault",
                                            f"switch_down,on=nvswitch{switch}", status=0, parallel={"tensor": 8}), "")

    @slow
    def test_estimated_overlaps_are_near_simulated_ones(self):
        job = {"model": {"hidden": 4096, "sequence": 4096, "batch": 4}, "compute": {"sustained_tflops": 900},
               "parallel": {"tensor": 4, "sharding": "full", "sequence_parallel": True}}
        quick, full = (self.step("dgx_h100", *more, **job) for more in ([], ["--exhaustive"]))
        self.assertGreater(quick["estimated_tasks"], 0)
        self.assertNear(quick["exposed_comm_ms"], full["exposed_comm_ms"], 0.1)


class Pace(ModelTest):
    def test_larger_matrices_come_nearer_to_the_fitted_share_of_the_peak(self):
        rates = [self.step("dgx_h100", "--set", "gpu.matrix_efficiency=0.5", model={"hidden": hidden, "batch": 64},
                           placement={"gpus": 0}, compute={"sustained_tflops": None})["tflops_per_gpu"]
                 for hidden in (1024, 8192, 1 << 18)]
        self.assertEqual(rates, sorted(rates))
        self.assertNear(rates[-1], 989 / 2, 0.06)

    def test_the_optimizer_streams_its_state_unless_a_rate_is_given(self):
        plain, sharded = (self.step("dgx_h100", parallel={"sharding": sharding}, compute={"sustained_tflops": None})
                          for sharding in ("none", "optimizer"))
        self.assertNear(plain["compute_parts_ms"]["optimizer"], 48 * MIB * 28 / (0.8 * 3350e6), 1e-4)
        self.assertNear(sharded["compute_parts_ms"]["optimizer"], plain["compute_parts_ms"]["optimizer"] / 8, 1e-4)
        self.assertNear(sum(plain["compute_parts_ms"].values()), plain["compute_ms"], 1e-4)
        self.assertEqual(self.step("dgx_h100")["compute_parts_ms"]["optimizer"], 0)

    def test_advice_names_only_what_is_off(self):
        words = self.complaint("dgx_h100", "--set", "gpu.memory_gb=0.01", status=0, compute={"recompute": True},
                               parallel={"sharding": "optimizer"})
        self.assertRegex(words, "split it further, or set parallel.sharding=full\n")

    def test_a_slow_gpu_slows_its_stage(self):
        healthy = self.step("dgx_h100")
        slowed = self.step("dgx_h100", "--fault", "gpu_slow,on=gpu5,rate=0.5")
        self.assertNear(slowed["compute_ms"], 2 * healthy["compute_ms"], 1e-6)


class Serving(ModelTest):
    def test_decoding_reads_the_weights_and_the_cache(self):
        step = self.step("dgx_h100", model={"hidden": 8192, "kv_heads": 2, "sequence": 65536, "batch": 2},
                         parallel={"tensor": 8}, serving={"phase": "decode"}, compute={"sustained_tflops": None})
        weights, cache = 4 * 10.5 * 8192**2 * 2 / 8, 4 * 2 * 65536 * 2 * 1024 * 2
        self.assertNear(step["memory"]["kv_cache_gb"], cache / 1e9, 1e-3)
        self.assertNear(step["compute_ms"], (weights + cache) / (0.8 * 3350e6), 0.01)
        (reduce,) = step["collectives"]
        self.assertEqual((reduce["collective"], reduce["count"], reduce["size_bytes"]), ("all_reduce", 8, 2 * 8192 * 2))
        self.assertNear(step["time_per_token_ms"], step["compute_ms"] + 8 * reduce["alone_ms"], 1e-4)
        self.assertNear(step["fabric_share"], 8 * reduce["alone_ms"] / step["step_ms"], 1e-3)

    def test_a_prefill_sends_its_cache_once_and_layer_by_layer(self):
        step = self.step(*TWO_NODES, model={"kv_heads": 2}, parallel={"tensor": 8},
                         serving={"phase": "prefill", "cache_to": "8-15"})
        self.assertEqual(step["tiers"]["infiniband"]["bytes"], 4 * 8 * MIB)
        self.assertNear(step["exposed_ms"]["kv_cache"], step["collectives"][-1]["alone_ms"], 1e-3)

    def test_sweep_check_page_and_trace(self):
        arguments = self.arguments("dgx_h100", parallel={"tensor": 4, "pipeline": 2}, serving={"phase": "decode"})
        saved, page, trace = (self.folder / name for name in ("step.json", "step.html", "trace.json"))
        self.nvsim(*arguments, "--output", saved, "--html", page, "--trace", trace)
        self.nvsim("check", saved)
        self.assertIn("Time per token", page.read_text())
        step = json.loads(saved.read_text())
        spans = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
        self.assertEqual(len(spans), step["tasks"])
        self.assertNear(max(span["ts"] + span["dur"] for span in spans), 1000 * step["step_ms"], 1e-4)
        self.nvsim("sweep", *arguments[1:], "--vary", "job.serving.phase=prefill,decode",
                   "--output", self.folder / "sweep")
        self.assertIn("time_per_token_ms", (self.folder / "sweep" / "results.csv").read_text())
