"""`nvsim share`."""
import json

from harness import ROOT, NvsimTest

EXAMPLE = ROOT / "examples" / "traces" / "ddp_profile"
MODEL = {"model": {"layers": 2, "hidden": 1024, "sequence": 512, "batch": 4}, "compute": {"sustained_tflops": 400}}


class Share(NvsimTest):
    def copy(self, name, source, destination, size="1G"):
        operation = {"name": "copy", "collective": "p2p", "from": source, "to": destination, "size": size}
        return self.write(f"{name}.json", {"name": name, "operations": [operation]})

    def share(self, *args):
        return self.json("share", "dgx_h100", *args)

    def test_two_copies_into_one_gpu_each_take_twice_as_long(self):
        jobs = self.copy("a", "gpu0", "gpu2"), self.copy("b", "gpu1", "gpu2")
        for grain in ("train", "flow"):
            result = self.share(*jobs, "--fidelity", grain)
            for row in result["results"]:
                self.assertNear(row["alone_ms"], self.json("train", "dgx_h100", jobs[0])["step_ms"], 0.01)
                self.assertNear(row["slowdown"], 2, 0.03)
            self.assertEqual(result["shared_link_count"], 18)
            self.assertEqual({(link["to"], link["jobs"]) for link in result["shared_links"]}, {("gpu2", "1, 2")})

    def test_a_short_job_repeats_while_a_long_one_runs(self):
        jobs = self.copy("long", "gpu0", "gpu2"), self.copy("short", "gpu1", "gpu2", "256M")
        long, short = self.share(*jobs)["results"]
        self.assertEqual((long["repeats"], short["repeats"]), (1, 4))
        self.assertNear(long["slowdown"], 2, 0.05)
        once = self.share(*jobs, "--repeats", "1")
        self.assertNear(once["results"][0]["slowdown"], 1.25, 0.03)
        self.assertIn("raise --repeats", once["warnings"][-1])

    def test_a_model_and_a_trace_on_their_own_links_lose_nothing(self):
        result = self.share(self.write("model.json", MODEL), EXAMPLE)
        self.assertEqual([row["gpus"] for row in result["results"]], ["0-3", "4-5"])
        for row in result["results"]:
            self.assertNear(row["slowdown"], 1, 0.002)
        self.assertEqual(result["shared_links"], [])
        self.assertEqual(result["results"][1]["alone_ms"], self.json("replay", "dgx_h100", EXAMPLE)["step_ms"])

    def test_settings_change_every_model_or_the_one_that_they_number(self):
        model = self.write("model.json", MODEL)
        deeper = self.write("deeper.json", {**MODEL, "model": {**MODEL["model"], "layers": 4}})

        def times(*args):
            return [row["alone_ms"] for row in self.share(*args)["results"]]

        self.assertEqual(times(model, model, "--set", "job.model.layers=4"), times(deeper, deeper))
        self.assertEqual(times(model, model, "--set", "job.2.model.layers=4"), times(model, deeper))
        placed = self.share(model, model, "--set", "job.2.placement.gpus=0-3")["results"]
        self.assertEqual([row["gpus"] for row in placed], ["4-7", "0-3"])
        for setting in ("job.2.model.layers=4", "job.3.model.layers=4"):
            done = self.nvsim("share", "dgx_h100", model, EXAMPLE, "--set", setting, status=2)
            self.assertIn(f"--set {setting}: that is not the number of a job file", done.stderr)

    def test_a_job_may_be_inline_and_variables_of_nccl_tests_are_said_to_do_nothing(self):
        result = self.share(json.dumps(MODEL), self.write("model.json", MODEL), "--env", "NCCL_TESTS_SPLIT=MOD 2")
        self.assertEqual(*(row["alone_ms"] for row in result["results"]))
        self.assertIn("NCCL_TESTS_SPLIT belongs to nccl-tests, and has no effect on share", result["warnings"])

    def test_a_model_takes_more_than_its_share_if_it_needs_more(self):
        model = self.write("model.json", {**MODEL, "model": {**MODEL["model"], "batch": 6}, "parallel": {"data": 6}})
        self.assertEqual([row["gpus"] for row in self.share(model, EXAMPLE)["results"]], ["0-5", "6-7"])

    def test_a_slow_gpu_slows_only_its_job(self):
        places = "--place", "0,1", "--place", "6,7"
        first, second = self.share(EXAMPLE, EXAMPLE, *places, "--fault", "gpu_slow,on=gpu7")["results"]
        self.assertEqual(first["step_ms"], self.json("replay", "dgx_h100", EXAMPLE)["step_ms"])
        self.assertGreater(second["step_ms"], 2 * 8.8)  # rank 1's compute, at half rate

    def test_mistakes(self):
        copy = self.copy("a", "gpu0", "gpu2")
        for words, *args in (("takes from 2", EXAMPLE), ("give one for each", EXAMPLE, EXAMPLE, "--place", "0,1"),
                             ("names its own GPUs", copy, EXAMPLE, "--place", "0,1", "--place", "auto"),
                             ("cannot be replayed on 3", copy, EXAMPLE, "--place", "auto", "--place", "3-5"),
                             ("no GPUs are left", *[EXAMPLE] * 5),
                             ("did you mean 'model'", EXAMPLE, self.write("typo.json", {"modle": {}}))):
            self.assertIn(words, self.nvsim("share", "dgx_h100", *args, status=2).stderr)

    def test_sweep_check_and_reports(self):
        jobs = self.copy("<a>", "gpu0", "gpu2", "64M"), self.copy("b", "gpu1", "gpu2", "64M")
        saved, page, trace = (self.folder / name for name in ("saved.json", "page.html", "trace.json"))
        self.nvsim("share", "dgx_h100", *jobs, "--output", saved, "--html", page, "--trace", trace)
        self.nvsim("check", saved)
        self.assertIn("1: &lt;a&gt;", page.read_text())
        names = [event["name"] for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
        self.assertEqual(sorted(names), ["slowed by sharing links"] * 2 + ["step"] * 2)
        self.nvsim("sweep", "dgx_h100", "--workloads", jobs[0], "--workloads", jobs[1], "--vary",
                   "nvlink.generation=3,4", "--output", self.folder / "sweep", "--html", page)
        self.assertEqual((self.folder / "sweep" / "results.csv").read_text().count("2: b"), 2)
