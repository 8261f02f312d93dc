"""Runs the nvsim binary named by $NVSIM, for the command-line tests."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NVSIM = os.path.abspath(os.environ.get("NVSIM", ROOT / "build" / "nvsim"))

# For a test whose code others also run, and which would take most of CI's time under the sanitizers.
slow = unittest.skipIf(os.environ.get("NVSIM_QUICK"), "NVSIM_QUICK is set")


class NvsimTest(unittest.TestCase):
    """A test with a scratch folder, `self.folder`."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, content):
        """Saves text, bytes or a JSON value in the scratch folder and returns its path."""
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content, indent=1)
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def nvsim(self, *args, status=0, cwd=ROOT):
        """Runs nvsim, checks its exit status and returns the finished process."""
        done = subprocess.run([NVSIM, *map(str, args)], cwd=cwd, capture_output=True, text=True, timeout=600)
        self.assertEqual(done.returncode, status, f"nvsim {' '.join(map(str, args))}\n{done.stderr}")
        return done

    def json(self, *args, **options):
        return json.loads(self.nvsim(*args, "--format", "json", **options).stdout)

    def row(self, topology, collective, size, *args, **options):
        """The one row of a run of one size."""
        (row,) = self.json("run", topology, "--collective", collective, "--sizes", size, *args, **options)["results"]
        return row

    def assertNear(self, value, expected, share):
        self.assertAlmostEqual(value, expected, delta=abs(expected) * share)
