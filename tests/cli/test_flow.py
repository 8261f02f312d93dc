"""--fidelity flow, against the packet scheduler and against derived answers."""
from harness import NvsimTest, slow

FLOW = ("--fidelity", "flow")


class Flow(NvsimTest):
    def assertAgrees(self, topology, collectives, *args, sizes="64M,1G", share=0.05):
        flows, trains = (self.json("run", topology, "--collective", collectives, "--sizes", sizes, *args,
                                   "--fidelity", fidelity)["results"] for fidelity in ("flow", "train"))
        for flow, train in zip(flows, trains):
            with self.subTest(topology=topology, collective=flow["collective"], size=flow["size_bytes"]):
                self.assertEqual(flow["fidelity"], "flow")
                self.assertNear(flow["time_us"], train["time_us"], share)
        return flows[-1], trains[-1]

    @slow
    def test_a_switched_node(self):
        self.assertAgrees("dgx_h100", "all_reduce,alltoall,all_gather,broadcast,p2p")
        self.assertAgrees("dgx_a100", "all_reduce,reduce_scatter,sendrecv")

    def test_a_mesh(self):
        self.assertAgrees("dgx1_v100", "all_reduce,sendrecv")
        self.assertAgrees("dgx1_p100", "all_reduce")
        self.assertAgrees("gh200_quad", "all_reduce,alltoall")

    @slow
    def test_a_cluster(self):
        self.assertAgrees("cluster_h100_ib", "all_reduce,alltoall", "--set", "nodes=2")
        self.assertAgrees("cluster_h100_ib", "all_reduce", "--set", "nodes=4", "--algo", "ring")
        self.assertAgrees("cluster_h100_roce", "all_reduce,alltoall", "--set", "nodes=4", sizes="64M")

    @slow
    def test_only_full_buffers_part_flows_from_packets_in_trees_and_relays(self):
        for run in (("dgx_h100", "all_reduce", "64M", "--algo", "tree"), ("dgx1_p100", "alltoall", "64M")):
            packets = self.row(*run, "--fidelity", "packet", "--set", "nvlink.buffer_bytes=64M")
            self.assertNear(self.row(*run, *FLOW)["time_us"], packets["time_us"], 0.03)

    def test_counters_include_what_was_skipped(self):
        flow, train = self.assertAgrees("dgx_h100", "all_reduce", "--algo", "ring", sizes="8G", share=0.01)
        for counter in ("packet_hops", "fec_codewords", "fec_corrected"):
            self.assertNear(flow["counters"][counter], train["counters"][counter], 0.02)
        larger = self.row("dgx_h100", "all_reduce", "80G", "--algo", "ring", *FLOW)
        self.assertNear(larger["counters"]["packet_hops"], 10 * flow["counters"]["packet_hops"], 1e-6)
        self.assertLess(larger["counters"]["scheduler_events"], 2 * flow["counters"]["scheduler_events"])

    def test_bandwidth_follows_the_live_lanes(self):
        def busbw(*args):
            return self.row("dgx_h100", "p2p", "8G", *FLOW, *args)["busbw_gbs"]
        whole = busbw()
        self.assertNear(busbw("--fault", "link_down,on=gpu1/link3"), whole * 17 / 18, 0.005)
        self.assertNear(busbw("--fault", "switch_down,on=nvswitch0"), whole * 13 / 18, 0.005)
        self.assertNear(busbw("--fault", "lane_down,on=gpu0/link3/lane1", "--set", "recovery.lane_policy=half"),
                        whole * 17.5 / 18, 0.005)

    def test_a_switch_lost_on_the_way(self):
        self.assertAgrees("dgx_h100", "all_reduce,p2p", "--fault", "switch_down,on=nvswitch0,at=500us",
                          "--set", "recovery.detect_time=2ms", sizes="2G")

    def test_a_lost_gpu_fails_the_job_or_is_left_out(self):
        run = ("run", "dgx_h100", "--collective", "all_reduce", "--sizes", "1G", *FLOW,
               "--fault", "gpu_down,on=gpu3,at=100us")
        self.assertIn("gpu3", self.nvsim(*run, status=3).stderr)
        self.assertEqual(self.json(*run, "--set", "recovery.loss_policy=rebuild")["results"][0]["status"], "ok")

    def test_errors_cost_their_mean(self):
        noisy = ("--set", "nvlink.fec=none", "--set", "nvlink.ber=1e-6")
        flow, train = self.assertAgrees("dgx1_v100", "p2p", *noisy, sizes="1G", share=0.02)
        self.assertNear(flow["counters"]["replays"], train["counters"]["replays"], 0.05)
        self.assertGreater(flow["time_us"], 1.1 * self.row("dgx1_v100", "p2p", "1G", *FLOW)["time_us"])

    def test_credits_limit_a_long_link(self):
        flow, _ = self.assertAgrees("gh200_quad", "p2p", "--set", "nvlink.delay=5us",
                                    "--set", "nvlink.buffer_bytes=16K", sizes="256M", share=0.01)
        self.assertLess(flow["busbw_gbs"], 6 * 16384 / 10e3)

    def test_what_flows_cannot_model_is_refused_by_name(self):
        for args, name in ((("--fault", "burst,on=gpu0/link0"), "burst"),
                           (("--set", "nvlink.ber=0.1"), "link recovery")):
            message = self.nvsim("run", "dgx_h100", "--sizes", "64M", *FLOW, *args, status=2).stderr
            self.assertIn(name, message)
            self.assertIn("flow", message)

    def test_ecn_is_never_left_out_in_silence(self):
        run = ("run", "cluster_h100_roce", "--set", "nodes=2", "--sizes", "1M", *FLOW)
        self.assertIn("ECN", self.nvsim(*run).stderr)
        self.assertEqual(self.nvsim(*run, "--set", "ethernet.ecn=off").stderr, "")
        self.assertIn("cannot model ECN", self.nvsim(*run, "--set", "ethernet.ecn_interval=10us", status=2).stderr)

    def test_the_same_input_gives_the_same_bytes(self):
        run = ("run", "cluster_h100_roce", "--set", "nodes=2", "--sizes", "1M,64M", *FLOW, "--format", "json")
        self.assertEqual(self.nvsim(*run, "-j", 1).stdout, self.nvsim(*run, "-j", 2).stdout)
