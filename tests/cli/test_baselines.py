"""Guards the curves of every shipped machine against drift; of the largest, those of the first and last node.

To accept a change: build/nvsim check tests/baselines/*.json --update
"""
import subprocess

from harness import NVSIM, ROOT, NvsimTest, slow

BASELINES = sorted((ROOT / "tests" / "baselines").glob("*.json"))


class Baselines(NvsimTest):
    def test_every_shipped_machine_has_one(self):
        machines = {path.name for path in (ROOT / "topologies").glob("*.json")}
        self.assertEqual({path.name for path in BASELINES}, machines)

    @slow
    def test_no_curve_has_drifted(self):
        done = subprocess.run([NVSIM, "check", *BASELINES], capture_output=True, text=True, timeout=600)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
