"""`nvsim replay`. Expected times are sums of the traces' own durations and of what `run` gives."""
import gzip
import json
import unittest

from harness import ROOT, NvsimTest, slow
from traces import (ALL_GATHER, ALL_REDUCE, COLLECTIVE, COMPUTE, GATHER, RECEIVE, REDUCE_SCATTER, SEND,
                    attribute, chakra, collective, field, kernel, node, profile, span)

MIB = 1 << 20
EXAMPLE = ROOT / "examples" / "traces" / "ddp_profile"


def call(number, kind=ALL_REDUCE, size=MIB, after=(), **attributes):
    return node(number, COLLECTIVE, after, comm_type=kind, comm_size=size, **attributes)


class ReplayTest(NvsimTest):
    def replay(self, *args, machine="dgx_h100"):
        return self.json("replay", machine, *(args or [self.folder]))

    def refusal(self, *args):
        return self.nvsim("replay", "dgx_h100", *(args or [self.folder]), status=2).stderr

    def ranks(self, *nodes_by_rank, **options):
        for rank, nodes in enumerate(nodes_by_rank):
            self.write(f"job.{rank}.et", chakra(nodes, **options))

    def profiles(self, *events_by_rank, rank_count=None):
        for rank, events in enumerate(events_by_rank):
            self.write(f"rank{rank}.json", profile(rank, rank_count or len(events_by_rank), events))

    def assertWarns(self, result, words):
        self.assertIn(words, "\n".join(result["warnings"]))


def times_ms(result):
    return [row["time_ms"] for row in result["collectives"]]


class Chakra(ReplayTest):
    @slow
    def test_one_large_collective_takes_what_run_gives(self):
        for kind, name, input_bytes in ((ALL_REDUCE, "all_reduce", 1024 * MIB), (ALL_GATHER, "all_gather", 128 * MIB),
                                        (REDUCE_SCATTER, "reduce_scatter", 1024 * MIB), (GATHER, "gather", 128 * MIB)):
            self.ranks(*[[call(0, kind, input_bytes)]] * 8)
            result = self.replay()
            self.assertEqual(result["ranks"], 8)
            self.assertNear(1000 * result["step_ms"], self.row("dgx_h100", name, "1G")["time_us"], 0.05)
            self.assertEqual(result["exposed_comm_ms"], result["step_ms"])

    def test_a_straggler_holds_up_only_its_group(self):
        self.write("groups.json", {"a": [0, 1], "b": [2, 3]})
        self.ranks(*[[node(1, COMPUTE, us=1000), call(2, after=[1], pg_name=group)] for group in "aabb"])
        healthy = self.replay()["by_rank"]
        slowed = self.replay(self.folder, "--fault", "gpu_slow,on=gpu1,rate=0.25")["by_rank"]
        self.assertEqual([row["compute_ms"] for row in slowed], [1, 4, 1, 1])
        self.assertEqual([row["waiting_ms"] for row in slowed], [3, 0, 0, 0])
        self.assertEqual(slowed[2:], healthy[2:])

    def test_a_gpu_that_is_slow_for_a_while_loses_that_share_of_the_time(self):
        self.ranks([node(1, COMPUTE, us=10000)])
        result = self.replay(self.folder, "--fault", "gpu_slow,rate=0.25,at=2ms,for=4ms")
        self.assertEqual((result["step_ms"], result["warnings"]), (13, []))

    def test_sends_do_not_wait_for_their_receives(self):
        self.ranks(*[[node(1, SEND, comm_dst=1 - rank, comm_size=64 * MIB),
                      node(2, RECEIVE, [1], comm_src=1 - rank, comm_size=64 * MIB)] for rank in (0, 1)])
        result = self.replay()
        self.assertEqual(result["tiers"]["nvlink"]["bytes"], 128 * MIB)
        self.assertNear(result["step_ms"], result["collectives"][0]["alone_ms"], 0.02)

    def test_a_receive_meets_the_send_with_its_tag(self):
        sender = [node(1, SEND, comm_dst=1, comm_size=8, comm_tag=5), node(2, COMPUTE, us=1000),
                  node(3, SEND, [2], comm_dst=1, comm_size=8, comm_tag=6)]
        for tag, step_ms in ((5, 2), (6, 3)):
            self.ranks(sender, [node(1, RECEIVE, comm_src=0, comm_size=8, comm_tag=tag), node(2, COMPUTE, [1], us=2000),
                                node(3, RECEIVE, comm_src=0, comm_size=8, comm_tag=11 - tag)])
            self.assertEqual(self.replay()["compute_ms"], step_ms)

    def test_collectives_may_run_in_another_order_than_the_file_has(self):
        self.ranks(*[[call(1, size=MIB, after=[2]), call(2, size=2 * MIB)]] * 2)
        result = self.replay()
        self.assertAlmostEqual(result["step_ms"], sum(times_ms(result)), 5)

    def test_a_stream_runs_one_node_at_a_time_and_a_call_stack_is_no_order(self):
        self.ranks([node(1, COMPUTE, us=1000, tid=7, control=[2]), node(2, COMPUTE, us=1000, tid=7, control=[1, 99]),
                    node(3, COMPUTE, us=1500, tid=8), node(4, COLLECTIVE, us=100, tid=1, is_cpu_op=True)])
        result = self.replay()
        self.assertEqual((result["step_ms"], result["collectives"], result["warnings"]), (2, [], []))

    def test_an_old_file_has_no_header_and_only_control_dependencies(self):
        self.ranks(*[[node(0, COMPUTE, us=1000), call(1, control=[0])]] * 2, header=None)
        result = self.replay()
        self.assertAlmostEqual(result["step_ms"], 1 + times_ms(result)[0], 5)
        self.assertWarns(result, "no header")

    def test_a_generated_trace_counts_elements_and_operations(self):
        header = field(2, attribute("schema", "symbolic_tensor_network"))
        self.ranks(*[[node(1, COMPUTE, num_ops=10 ** 12), call(2, after=[1])]] * 2, header=header)
        result = self.replay(self.folder, "--tflops", "250", "--element-bytes", "4")
        self.assertEqual((result["compute_ms"], result["collectives"][0]["size_bytes"]), (4, 4 * MIB))
        self.assertWarns(self.replay(), "half its peak")
        self.assertWarns(self.replay(), "taken to be of 2 bytes")

    def test_a_header_whose_length_reads_as_a_brace_is_still_chakra(self):
        self.ranks([node(1, COMPUTE, us=1000)], header=field(1, "0" * 9) + field(2, attribute("x", "y" * 104)))
        self.assertEqual((self.folder / "job.0.et").read_bytes()[:2], b"{\n")
        self.assertEqual(self.replay()["step_ms"], 1)

    @slow
    def test_many_sizes_are_rounded(self):
        self.ranks(*[[call(i, size=MIB + 4 * i) for i in range(600)]] * 2)
        self.assertWarns(self.replay(), "rounded by up to 3%")

    def test_what_cannot_run_is_named(self):
        send = node(1, SEND, name="activations", comm_dst=1, comm_size=8)
        idle = [node(1, COMPUTE, us=1)]
        for words, *ranks in (
            ("'activations' (8 bytes to rank 1, tag 0) has no partner on rank 1", [send], idle),
            ("has no partner on rank 0", idle, [call(1)]),
            ("is not the same as its partner, rank 1's 'node1' (all_gather", [call(1)], [call(1, ALL_GATHER)]),
            ("cycle, and can never finish: rank 0's 'node1' waits for rank 0's 'node2', which waits for rank 0's",
             [node(1, COMPUTE, [2]), node(2, COMPUTE, [1])], idle),
            ("rank 0's 'node1' waits for rank 1's 'node1', which waits for rank 1's 'node2'",
             [call(1), call(2, after=[1])], [call(1, after=[2]), call(2)]),
            ("depends on node 9, which is not in the file", [node(1, COMPUTE, [9])], idle),
            ("node 1 'node1': it lacks a known type", [node(1, 12)], idle),
            ("it lacks a known comm_type", [call(1, 14)], idle),
            ("an earlier node has the same id", idle + idle, idle),
            ("the ranks of group 'tp' are unknown", [call(1, pg_name="tp")], idle),
            ("limit of 1 TiB", [call(1, size=1 << 41)], idle),
        ):
            with self.subTest(words):
                self.ranks(*ranks)
                self.assertIn(words, self.refusal())

    def test_an_unknown_node_keeps_its_recorded_time(self):
        self.ranks([node(1, 12, us=500, name="mystery")])
        result = self.replay()
        self.assertEqual(result["exposed_comm_ms"], 0.5)
        self.assertWarns(result, "'mystery'")

    def test_one_file_needs_a_count_of_ranks(self):
        self.ranks([call(1)])
        self.assertIn("give -g N", self.refusal())
        result = self.replay(self.folder, "-g", "4")
        self.assertEqual((result["ranks"], result["collectives"][0]["gpus"]), (4, 4))
        self.assertWarns(result, "the rest (1-3) are taken to be alike")
        self.assertIn("has only 8 GPUs", self.refusal(self.folder, "-g", "16"))


class Profiles(ReplayTest):
    def test_compute_and_gaps_are_kept_and_communication_is_simulated(self):
        def events(arrival_us):
            return ([span("user_annotation", "ProfilerStep#3", 0, 10000)] + kernel(500, arrival_us - 500) +
                    collective(arrival_us, 8000 - arrival_us, "allreduce", 64 * MIB, [0, 1]) + kernel(8002, 1000))
        self.profiles(events(2000), events(3000))
        result = self.replay()
        self.assertEqual((result["compute_ms"], result["recorded_step_ms"]), (5, 10))
        self.assertAlmostEqual(result["step_ms"], 5 + times_ms(result)[0], 5)
        self.assertEqual(result["collectives"][0]["recorded_ms"], 5)

    def test_compute_waits_for_a_collective_only_if_it_did(self):
        start = collective(0, 100, "allreduce", 1024 * MIB, [0, 1]) + kernel(0, 1000)
        for extra, waits in (([], False), ([span("cuda_runtime", "cudaStreamWaitEvent", 40, 1)], True),
                             ([span("cuda_runtime", "cudaStreamSynchronize", 10, 95)], True)):
            self.profiles(*[start + extra + kernel(1000, 500, launch_us=200)] * 2)
            result = self.replay()
            self.assertAlmostEqual(result["step_ms"], times_ms(result)[0] + 0.5 * waits, 5)

    def test_steps_are_averaged_however_late_the_clock(self):
        late = 1.7e15
        steps = [span("user_annotation", f"ProfilerStep#{i}", late + 2000 * i, 2000) for i in range(3)]
        self.profiles(steps + [span("kernel", "gemm", late + 100, 700, 7)])
        result = self.replay()
        self.assertEqual((result["steps"], result["step_ms"], result["total_ms"]), (3, 2, 6))

    def old_events(self, **shapes):
        return ([span("user_annotation", "nccl:all_to_all", 10, 20, **shapes)] +
                kernel(50, 300, 20, launch_us=15, name="ncclKernel_SendRecv"))

    def test_an_older_profile_has_sizes_in_its_annotations(self):
        self.profiles(*[self.old_events(**{"Input Dims": [[1024, 16]], "Input type": ["long int"]})] * 2)
        (row,) = self.replay()["collectives"]
        self.assertEqual((row["collective"], row["size_bytes"]), ("alltoall", 1024 * 16 * 8))
        self.profiles(*[self.old_events()] * 2)
        result = self.replay()
        self.assertEqual(result["exposed_comm_ms"], 0.3)
        self.assertWarns(result, "record_shapes=True")

    def test_an_uneven_alltoall_follows_its_splits(self):
        self.profiles(*[collective(0, 9, "all_to_allv", 64 * MIB, [0, 1], In_split_size="[1, 3]")] * 2)
        self.assertEqual(self.replay()["tiers"]["nvlink"]["bytes"], (48 + 16) * MIB)
        self.profiles(*[collective(0, 9, "all_to_allv", 64 * MIB, [0, 1], In_split_size=split)
                        for split in ("[1, 3]", "[1, 0]")])
        self.assertEqual(self.replay()["tiers"]["nvlink"]["bytes"], (48 + 64) * MIB)

    def test_a_host_trace_gives_splits_and_is_nothing_alone(self):
        inputs = [[1, 2, 0, 8, 4, "cuda:0"], 147, 9, 0, "all_to_allv", [0, 8], [4, 4]]
        host = self.write("host.json", {"pid": 100, "nodes": [{"name": "record_param_comms", "inputs": inputs}]})
        self.assertIn("has no times", self.refusal(host))
        self.profiles(self.old_events(**{"Input Dims": [[16 * MIB]], "Input type": ["float"]}), rank_count=2)
        self.assertEqual(self.replay()["tiers"]["nvlink"]["bytes"], (64 + 32) * MIB)

    def test_a_call_at_the_edge_of_one_profile_keeps_its_time(self):
        calls = [collective(1000 * i, 100 + i, "allreduce", MIB, [0, 1]) for i in range(4)]
        self.profiles(sum(calls, []), sum(calls[1:], []))
        result = self.replay()
        self.assertEqual([(row["count"], row["recorded_ms"]) for row in result["collectives"]], [(3, 0.102)])
        self.assertWarns(result, "partner is in no profile keep their recorded time (1 of them): rank 0's")

    def test_groups_without_a_file_send_too(self):
        self.profiles(collective(0, 9, "_allgather_base", 64 * MIB, [0, 1]), rank_count=8)
        result = self.replay()
        self.assertEqual((result["collectives"][0]["count"], result["tiers"]["nvlink"]["bytes"]), (4, 8 * 64 * MIB))

    def test_a_send_meets_its_receive(self):
        self.profiles(kernel(0, 1000) + collective(1000, 50, "send", MIB, [0, 1], Dst_Rank=1),
                      collective(0, 1050, "recv", MIB, [0, 1], Src_Rank=0) + kernel(1051, 999))
        result = self.replay()
        self.assertAlmostEqual(result["step_ms"], 2 + times_ms(result)[0], 5)

    def test_what_is_not_simulated_is_named(self):
        self.profiles(kernel(0, 10, name="void deep_ep::dispatch") + collective(10, 10, "coalesced", MIB, [0]))
        result = self.replay()
        self.assertEqual(result["exposed_comm_ms"], 0.02)
        self.assertWarns(result, "DeepEP's kernels")
        self.assertWarns(result, "unknown kind")

    def test_profiles_must_be_of_one_job(self):
        self.profiles(kernel(0, 1), rank_count=2)
        self.assertIn("cannot be replayed on 4", self.refusal(self.folder, "-g", "4"))
        for words, other in (("are both of rank 0", profile(0, 2, kernel(0, 1))), ("no GPU kernels", profile(1, 2, [])),
                             ("of a job of 4 ranks", profile(1, 4, kernel(0, 1))), ("formats differ", chakra([]))):
            self.write("second", other)
            self.assertIn(words, self.refusal())


class Aicb(ReplayTest):
    def workload(self, header, *rows):
        return self.write("workload.txt", "\n".join([f"HYBRID_TRANSFORMER {header}", str(len(rows)), *rows]))

    def test_only_the_weight_gradient_runs_beside_what_follows(self):
        self.workload("model_parallel_NPU_group: 2 all_gpus: 4", "first -1 1000000 NONE 0 9000000 NONE 0 1 NONE 0 1",
                      f"last -1 1 ALLGATHER {MIB} 1 NONE 0 2000000 ALLREDUCE {64 * MIB} 1")
        result = self.replay()
        gather = next(row for row in result["collectives"] if row["collective"] == "all_gather")
        self.assertEqual((gather["size_bytes"], gather["count"], result["compute_ms"]), (MIB, 2, 12))
        self.assertAlmostEqual(result["exposed_comm_ms"], gather["time_ms"], 5)

    def test_each_column_and_suffix_has_its_group(self):
        self.workload("model_parallel_NPU_group: 2 ep: 3 pp: 2 ga: 5 all_gpus: 48 pp_comm 4096",
                      "a -1 1 ALLREDUCE 8 1 ALLTOALL_EP 1 1 BROADCAST 8 1", "b -1 1 NONE 0 1 NONE 0 1 REDUCE_DP_EP 0 1")
        result = self.replay(self.folder, "--set", "nodes=6", machine="cluster_h100_ib")
        self.assertEqual({row["collective"]: (row["gpus"], row["count"]) for row in result["collectives"]},
                         {"all_reduce": (2, 24), "alltoall": (3, 16), "broadcast": (12, 4), "reduce": (4, 12),
                          "sendrecv": (2, 2 * 5 * 24)})
        self.assertWarns(result, "bubble: 20% more")

    def test_mistakes_are_placed(self):
        good = "a -1 1 ALLREDUCE 8 1 NONE 0 1 NONE 0 1"
        for words, header, row in (("give -g N", "", good), (":3: the row has 11 fields", "all_gpus: 8", good[:-2]),
                                   (":3: unknown collective 'ALLRED'", "", good.replace("ALLREDUCE", "ALLRED")),
                                   (":3: a size is '1,024'", "", good.replace(" 8 ", " 1,024 ")),
                                   (":1: ep is 0", "ep: 0", good), ("not a multiple", "ep: 3 all_gpus: 8", good)):
            self.assertIn(words, self.refusal(self.workload(header, row)))


class Files(ReplayTest):
    TEXT = "MICRO\n1\na -1 1000000 NONE 0 1 NONE 0 1 NONE 0 1"

    def contents(self):
        return [chakra([node(1, COMPUTE, us=1000)]), json.dumps(profile(0, 1, kernel(0, 1000))).encode(),
                self.TEXT.encode()]

    def test_content_tells_the_format_gzipped_or_not(self):
        others = [self.TEXT.replace("\n", "\r\n").encode("utf-16"), b"\xef\xbb\xbf" + self.contents()[1],
                  json.dumps(kernel(0, 1000)).encode()]
        for content in self.contents() + others:
            for packed in (content, gzip.compress(content)):
                self.assertEqual(self.replay(self.write("trace", packed), "-g", "1")["step_ms"], 1)

    def test_a_file_that_is_cut_short_is_refused(self):
        for content in self.contents()[:2]:
            for cut in (content[:-2], gzip.compress(content)[:-6]):
                self.assertIn("cut short", self.refusal(self.write("trace", cut)))

    @slow
    def test_bad_json_is_placed_and_bounded(self):
        for words, text in (("trace:2: not valid JSON", '{"traceEvents":\n[}'), ("limit of 64 levels", "[" * 100),
                            ("limit of 32 MiB", '["' + "x" * 33 * MIB)):
            self.assertIn(words, self.refusal(self.write("trace", gzip.compress(text.encode(), 1))))

    def test_other_files_are_passed_over_in_a_folder_only(self):
        self.ranks([node(1, COMPUTE, us=1000)])
        notes = self.write("notes.txt", "recorded on Monday")
        self.assertWarns(self.replay(), "notes.txt is passed over")
        self.assertIn("is not a Chakra trace", self.refusal(notes))
        self.assertIn("is also an input", self.refusal(self.folder, "--output", self.folder / "job.0.et"))


class WithTheRest(ReplayTest):
    def test_a_lost_gpu_fails_the_job(self):
        self.assertIn("gpu1", self.nvsim("replay", "dgx_h100", EXAMPLE, "--fault", "gpu_down,on=gpu1,at=1ms",
                                         status=3).stderr)

    def test_sweep_and_check(self):
        self.nvsim("sweep", "dgx_h100", "--traces", EXAMPLE, "--vary", "nvlink.generation=1,4", "--output",
                   self.folder / "sweep")
        self.assertEqual((self.folder / "sweep" / "results.csv").read_text().count("pytorch_profile"), 2)
        saved = self.folder / "saved.json"
        self.nvsim("replay", "dgx_h100", EXAMPLE, "--output", saved)
        self.nvsim("check", saved)
        self.write("saved.json", {**json.loads(saved.read_text()), "step_ms": 5})
        self.nvsim("check", saved, status=1)

    def test_the_page_and_the_trace(self):
        self.ranks(*[[node(1, COMPUTE, us=us, name="<b>"), call(2, after=[1])] for us in (1000, 3000)])
        page, trace = self.folder / ".page.html", self.folder / ".trace.json"
        self.replay(self.folder, "--html", page, "--trace", trace)
        self.assertIn("rank 1 collectives", page.read_text())
        spans = [(event["name"], event["ts"]) for event in json.loads(trace.read_text())["traceEvents"]
                 if event["ph"] == "X"]
        self.assertEqual(sorted(spans), [("<b>", 0)] * 2 + [("all_reduce", 3000)] * 2 + [("waiting", 1000)])


SAMPLES = ROOT.parent / "shared" / "samples" / "workloads"


@slow
@unittest.skipUnless(SAMPLES.is_dir(), "there are no traces of other projects beside this one")
class OtherToolsFiles(ReplayTest):
    """The counts and bytes are those that an independent reading of each file gives."""

    def check(self, name, calls, *args, machine="dgx_h100", **figures):
        for row in self.replay(SAMPLES / name, *args, machine=machine)["by_rank"][:4]:
            self.assertEqual({kind: (sums["count"], sums["bytes"]) for kind, sums in row["calls"].items()}, calls)
            self.assertEqual({key: row[key] for key in figures}, figures)

    def test_chakra(self):
        self.check("chakra/recorded_resnet_rank0", {"all_reduce": (5, 102228128), "broadcast": (2, 212904)}, "-g", "2",
                   operations=3664, compute_operations=1209, compute_ms=292.828)
        self.check("chakra/stg_dense_8", {"all_gather": (24, 201326592), "all_reduce": (6, 631242752),
                                          "receive": (2, 16777216), "reduce_scatter": (16, 268435456),
                                          "send": (2, 16777216)},
                   "--element-bytes", "1", operations=178, compute_operations=128, flops=6148507828224)
        self.check("chakra/ring_send_recv_8", {"receive": (14, 1835008), "send": (14, 1835008)}, compute_ms=0.049)
        self.check("chakra/all_gather_8", {"all_gather": (1, MIB)}, operations=1)
        self.check("chakra/old_resnet50_64", {"all_reduce": (54, 102011648)}, "--set", "nodes=8",
                   machine="cluster_h100_ib", operations=215, compute_operations=161, compute_ms=1082.45)

    def test_profiles(self):
        self.check("kineto/dlrm_8_v100", {"all_reduce": (3, 2485252), "alltoall": (5, 64448)},
                   SAMPLES / "kineto/dlrm_8_v100_host_traces", machine="dgx1_v100")
        self.check("kineto/resnet_rank0_of_2_a100.json.gz", {"all_reduce": (15, 306684384), "broadcast": (6, 638712)})

    def test_aicb(self):
        self.check("aicb/microAllReduce.txt", {"all_reduce": (2, 83886080)}, compute_ms=1.112)
        self.check("aicb/all_to_all.txt", {"alltoall": (19, 2147479552)}, "-g", "8")
        self.check("aicb/G13B-M1-C02_GPT13B_megatron_tp8_pp1_mbs1_sp_A100.txt",
                   {"all_gather": (81 + 80, 4926341120 + 1677721600), "all_reduce": (9 + 2, 348676112 + 3269591040),
                    "broadcast": (1, 16384), "reduce_scatter": (80 + 80 + 1, 2 * 1677721600 + 6497239040)}, "-g", "8")
        self.check("aicb/L65B-M1-C05_Llama65B_megatron_tp8_pp1_mbs1_A100.txt",
                   {"all_reduce": (29 + 2, 1395154944 + 2381344768), "all_gather": (1, 1),
                    "reduce_scatter": (1, 6236471296)}, "-g", "8")
