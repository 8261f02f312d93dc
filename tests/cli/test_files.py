"""No output replaces an input or another output, and a crash is reported with its own cause."""
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import NVSIM, NvsimTest

RUN = "run dgx_a100 --collective p2p --sizes 8"
SWEEP = "sweep --collective p2p --sizes 8"


class Outputs(NvsimTest):
    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def assertRefused(self, line, cause):
        before = self.contents()
        self.assertIn(cause, self.nvsim(*line.split(), cwd=self.folder, status=2).stderr)
        self.assertEqual(self.contents(), before)

    def test_a_file_that_was_read_is_kept_however_it_was_reached(self):
        self.write("faults.json", [{"kind": "link_down"}])
        self.write("base.json", {"extends": "dgx_a100"})
        self.write("mine.json", {"extends": "base.json"})
        self.write("study.json", {"format": "nvsim-study", "topology": "mine.json", "vary": {"seed": [1]}})
        (self.folder / "link.json").symlink_to("base.json")
        (self.folder / "sw").mkdir()
        self.write("sw/summary.csv", "0,1\n1,0\n")
        self.nvsim(*"run mine.json --sizes 8 --faults faults.json --output saved.json".split(), cwd=self.folder)
        for line in [f"{RUN} --faults faults.json --output faults.json",
                     "run mine.json --sizes 8 --html base.json",
                     "run mine.json --sizes 8 --trace link.json",
                     "export mine.json --to json --output ./base.json",
                     "info mine.json --output base.json",
                     "check saved.json --junit base.json",
                     "check saved.json --update --output mine.json",
                     f"{SWEEP} --vary topology=dgx_a100,mine.json --output new --html base.json",
                     f"{SWEEP} study.json --output new --svg mine.json",
                     "sweep dgx_a100 --collective alltoall -g 2 --sizes 8 --matrix sw/summary.csv --vary seed=1 "
                     "--output sw"]:
            with self.subTest(line):
                self.assertRefused(line, "is also an input")

    def test_outputs_do_not_share_a_file_even_before_it_exists(self):
        (self.folder / "here").symlink_to(".")
        (self.folder / "dangling").symlink_to("x")
        for line in [*(f"{RUN} --html x --trace {name}" for name in ("./x", "here/x", "dangling", self.folder / "x")),
                     *(f"{SWEEP} dgx_a100 --vary seed=1 --output sw --html {name}"
                       for name in ("sw/results.csv", "sw/../sw/sweep.json", "sw/points/000000.json", "sw"))]:
            with self.subTest(line):
                self.assertRefused(line, "give each a file of its own")

    def test_an_output_does_not_replace_redirected_standard_output(self):
        with open(self.folder / "x", "w") as file:
            done = subprocess.run([NVSIM, *RUN.split(), "--html", file.name], stdout=file, stderr=subprocess.PIPE)
        self.assertEqual(done.returncode, 2)

    def test_devices_and_a_sweeps_folder_can_be_shared(self):
        self.nvsim(*f"{RUN} --html /dev/null --trace /dev/null".split())
        self.nvsim(*f"{SWEEP} dgx_a100 --vary seed=1 --output a/sw --html a/sw/page.html".split(), cwd=self.folder)
        self.assertIn("<svg", (self.folder / "a/sw/page.html").read_text())


class Crashes(NvsimTest):
    def test_a_killed_worker_is_named_as_the_cause(self):
        line = "sweep cluster_h100_ib --set nodes=2 --collective alltoall --sizes 64G --fidelity packet --vary seed=1"
        sweep = subprocess.Popen([NVSIM, *line.split(), "--output", self.folder], stdout=subprocess.DEVNULL,
                                 stderr=subprocess.PIPE, text=True)
        self.addCleanup(sweep.kill)
        children = Path(f"/proc/{sweep.pid}/task/{sweep.pid}/children")
        while sweep.poll() is None and not (workers := children.read_text().split()):
            time.sleep(0.01)
        os.kill(int(workers[0]), signal.SIGKILL)
        self.assertIn("a worker process ended early (Killed)", sweep.communicate()[1])
        self.assertEqual(sweep.returncode, 4)
