"""Files that an earlier release stored still open. Each folder of tests/releases/ was written by its release."""
import json
import shutil

from harness import ROOT, NvsimTest, slow

RESULTS = ["run.json", "train.json", "availability.json"]


def fields(value, path=""):
    """The path of every member of a JSON value."""
    if isinstance(value, list):
        return {name for item in value for name in fields(item, path + "[]")}
    if isinstance(value, dict):
        return {name for key, item in value.items() for name in {f"{path}.{key}"} | fields(item, f"{path}.{key}")}
    return set()


class Release1(NvsimTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "tests/releases/1.0.0", self.folder, dirs_exist_ok=True)

    def stored(self, name):
        return json.loads((self.folder / name).read_text())

    def test_machines_keep_their_gpus(self):
        for name, gpus in [("imported.json", 2), ("exported.json", 8), ("calibrated.json", 8)]:
            with self.subTest(name):
                self.assertEqual(self.row(name, "all_reduce", "1M", cwd=self.folder)["gpus"], gpus)

    @slow
    def test_results_repeat_and_lose_no_field(self):
        before = {name: fields(self.stored(name)) for name in RESULTS}
        self.nvsim("check", *RESULTS, "--tolerance", "50%", cwd=self.folder)
        # This is a small copy, which that release charged a collective's launch: over half of its time.
        self.nvsim("check", "sweep", "--tolerance", "150%", cwd=self.folder)
        self.nvsim("check", *RESULTS, "--update", cwd=self.folder)
        for name in RESULTS:
            self.assertEqual(before[name] - fields(self.stored(name)), set(), name)

    def test_a_result_is_drawn(self):
        for name in ("run.json", "sweep"):
            self.nvsim("report", name, "--html", "page.html", cwd=self.folder)
            self.assertIn("<svg", (self.folder / "page.html").read_text())

    def test_a_study_runs(self):
        self.nvsim("sweep", "study.json", "--sizes", "1M", "--output", "out", cwd=self.folder)
        self.assertTrue((self.folder / "out/results.csv").exists())

    def test_a_sweep_resumes_without_repeating_its_points(self):
        kept = self.stored("sweep/points/000000.json")
        (self.folder / "sweep/points/000001.json").unlink()
        study = "--collective p2p --sizes 1M --vary nvlink.ber=0,1e-6 --output sweep".split()
        self.nvsim("sweep", "dgx_h100", *study, cwd=self.folder, status=2)
        self.assertIn("nvsim 1.0.0 began sweep", self.nvsim("sweep", "dgx_a100", *study, cwd=self.folder).stderr)
        self.assertEqual(self.stored("sweep/points/000000.json"), kept)
        self.assertEqual(len((self.folder / "sweep/results.csv").read_text().splitlines()), 3)
