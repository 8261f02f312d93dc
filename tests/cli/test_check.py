"""nvsim check: baselines, drift, JUnit and --update."""
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

from harness import NVSIM, ROOT, NvsimTest, slow


class Check(NvsimTest):
    def setUp(self):
        super().setUp()
        self.machine = self.write("machine.json", {"extends": "dgx_h100"})
        self.baseline = self.folder / "baseline.json"

    def save(self, *options):
        self.nvsim("run", self.machine, *(options or ("--collective", "p2p", "--sizes", "1K,4K")), "--output",
                   self.baseline)
        return json.loads(self.baseline.read_text())

    def verdicts(self, document, *options, status=1):
        self.write("baseline.json", document)
        return [point["verdict"] for point in self.json("check", self.baseline, *options, status=status)["results"]]

    @slow
    def test_slowing_one_link_of_a_shipped_machine_fails_and_names_the_curve(self):
        shutil.copytree(ROOT / "topologies", self.folder / "topologies")
        self.machine = self.folder / "topologies" / "dgx1_v100.json"
        self.save("--collective", "all_reduce", "--sizes", "8,256M")
        self.assertIn("PASS", self.nvsim("check", self.baseline).stdout)

        machine = json.loads(self.machine.read_text())
        machine.setdefault("set", {})["gpu0/link0.lane_gbps"] = 10
        self.machine.write_text(json.dumps(machine))
        report = self.nvsim("check", self.baseline, "--junit", self.folder / "junit.xml",
                            "--html", self.folder / "a.html", status=1).stdout
        self.assertRegex((self.folder / "a.html").read_text(), "<td>8 GPUs, 256 MiB</td>.*<td>drifted</td>")
        self.assertRegex(report, r"all_reduce +8 GPUs, 256 MiB +busbw_gbs .* -\d+\.\d+ +beyond tolerance")
        suite = ElementTree.parse(self.folder / "junit.xml").find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("2", "1"))
        self.assertEqual([case.get("name") for case in suite if len(case)], ["all_reduce, 8 GPUs, 256 MiB"])

        self.assertIn("UPDATED", self.nvsim("check", self.baseline, "--update").stdout)
        self.nvsim("check", self.baseline, "--tolerance", "0")

    def test_every_option_is_recorded(self):
        matrix = self.write("matrix.csv", "1,2,3\n1,1,1\n3,2,1\n")
        faults = self.write("faults.json", [{"kind": "link_down", "on": "gpu5/link1"}])
        self.save("--collective", "alltoall,reduce,p2p", "--sizes", "8,8,64K", "--gpus", "5,0-1", "--algo", "ring",
                  "--proto", "ll", "-r1", "-n2", "-d", "double", "-o", "max", "--matrix", matrix, "--faults", faults,
                  "--from", "memory0", "--read", "--set", "nvlink.ber=1e-3", "--seed", "9007199254740991",
                  "--fidelity", "packet", "-c0")
        saved = self.baseline.read_bytes()
        faults.unlink()
        self.nvsim("check", self.baseline, "--update")
        self.assertEqual(self.baseline.read_bytes(), saved)

    def test_a_baseline_moves_with_its_topology(self):
        (self.folder / "old" / "results").mkdir(parents=True)
        self.machine = self.machine.rename(self.folder / "old" / "machine.json")
        self.baseline = self.folder / "old" / "results" / "baseline.json"
        self.assertEqual(self.save()["config"]["topology"], "../machine.json")
        (self.folder / "old").rename(self.folder / "new")
        self.nvsim("check", self.folder / "new" / "results" / "baseline.json", cwd="/")

    def test_redirected_output_is_a_baseline_too(self):
        result = self.json("run", "topologies/dgx_h100.json", "--collective", "p2p", "--sizes", "1K")
        self.assertEqual(self.verdicts(result, status=0), ["same"])

    def test_drift_fails_either_way_in_any_metric(self):
        saved = json.dumps(self.save())
        for metric, factor, options, verdict in (("busbw_gbs", 1.03, [], "drifted"), ("time_us", 0.97, [], "drifted"),
                                                 ("algbw_gbs", 0.99, [], "moved"),
                                                 ("time_us", 1.03, ["--tolerance", "5%"], "moved")):
            document = json.loads(saved)
            document["results"][1][metric] *= factor
            self.assertEqual(self.verdicts(document, *options, status=int(verdict == "drifted")), ["same", verdict])

    def test_a_nan_fails(self):
        document = self.save()
        for value in (float("nan"), float("-inf"), None, "NaN"):
            document["results"][0]["time_us"] = value
            self.assertEqual(self.verdicts(document), ["not_a_number", "same"])

    def test_a_point_missing_from_either_side_fails(self):
        document = self.save()
        self.assertEqual(self.verdicts({**document, "results": document["results"][1:]}), ["same", "new"])
        document["config"]["sizes"].pop()
        self.assertEqual(self.verdicts(document), ["same", "missing"])

    def test_a_job_that_no_longer_finishes_fails_and_is_not_accepted(self):
        document = self.save()
        document["config"]["fault"] = ["gpu_down,on=gpu1"]
        self.assertEqual(self.verdicts(document), ["failed", "missing"])
        self.assertIn("gpu1", self.nvsim("check", self.baseline, "--update", status=3).stderr)
        self.assertEqual(json.loads(self.baseline.read_text()), document)

    def test_set_asks_what_a_change_would_do(self):
        self.assertEqual(self.verdicts(self.save("--collective", "p2p", "--sizes", "4M"), "--set",
                                       "nvlink.lane_gbps=50"), ["drifted"])

    def test_bad_baselines_are_exit_2(self):
        saved = self.save()
        for change, cause in (({"version": 2}, "version"), ({"format": "nvsim-compare"}, "cannot be checked"),
                              ({"results": 1}, "results"), ({"config": {**saved["config"], "sede": 1}}, "'seed'"),
                              ({"config": {**saved["config"], "algo": "rnig"}}, r"baseline\.json:\d+: config\.algo"),
                              ({"config": {**saved["config"], "topology": "gone.json"}}, "gone.json")):
            self.write("baseline.json", {**saved, **change})
            self.assertRegex(self.nvsim("check", self.baseline, status=2).stderr, cause)
        self.assertIn("not a saved result", self.nvsim("check", self.machine, status=2).stderr)

    def test_a_traces_folder_and_a_models_config_are_found_from_the_result(self):
        shutil.copytree(ROOT / "examples" / "traces" / "ddp_profile", self.folder / "profile")
        self.write("config.json", {"num_hidden_layers": 2, "hidden_size": 1024})
        self.write("job.json", {"model": {"sequence": 512, "batch": 8}})
        for name in ("saved", "dgx_h100"):
            (self.folder / name).mkdir()
        for line in ["replay dgx_h100 profile/ --output saved/replay.json",
                     "train dgx_h100 job.json --set job.model.config=config.json --output saved/train.json",
                     "share dgx_h100 job.json profile --set job.1.model.config=config.json --output saved/share.json",
                     "sweep dgx_h100 --traces profile --vary nvlink.lanes=1,2 --output saved/sweep"]:
            self.nvsim(*line.split(), cwd=self.folder)
        self.nvsim("check", "replay.json", "train.json", "share.json", "sweep", cwd=self.folder / "saved")

    def test_a_sweep_is_not_resumed_with_another_models_config(self):
        self.write("job.json", {"model": {"config": "config.json", "sequence": 512, "batch": 8}})
        for layers, status in [(2, 0), (2, 0), (3, 2)]:
            self.write("config.json", {"num_hidden_layers": layers, "hidden_size": 1024})
            self.nvsim(*"sweep dgx_h100 job.json --vary nvlink.lanes=1,2 --output s".split(), cwd=self.folder,
                       status=status)

    def test_a_sweep_may_vary_env_itself(self):
        self.nvsim("sweep", "dgx_h100", "--collective", "all_reduce", "--sizes", "1K", "--output", self.folder / "s",
                   "--vary", "env=NCCL_NVLS_ENABLE=0,NCCL_P2P_DISABLE=1")
        self.assertEqual(self.json("check", self.folder / "s")["points"], 2)

    def test_names_stay_text_in_junit(self):
        self.baseline = self.folder / "<a b='&'>.json"
        self.save()
        self.nvsim("check", self.baseline, "--junit", self.folder / "junit.xml")
        self.assertEqual(ElementTree.parse(self.folder / "junit.xml").find("testsuite").get("name"), str(self.baseline))

    def test_the_example_ci_jobs_check_and_write_junit(self):
        for name in ("baselines", "build"):
            (self.folder / name).mkdir()
        (self.folder / "build" / "nvsim").symlink_to(NVSIM)
        self.baseline = self.folder / "baselines" / "copy.json"
        self.save()
        for job in ("github-actions.yml", "gitlab-ci.yml"):
            text = (ROOT / "examples" / "ci" / job).read_text()
            subprocess.run(["bash", "-ec", re.search(r"build/nvsim .*", text)[0]], cwd=self.folder, check=True,
                           capture_output=True)
            report = self.folder / re.search(r"(?:path|junit): (\S+)", text)[1]
            self.assertEqual(ElementTree.parse(report).getroot().get("tests"), "2")
            report.unlink()
