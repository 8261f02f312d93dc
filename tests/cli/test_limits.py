"""docs/limits.md lists the limits of src/base/limits.h, and messages name the same values."""
import re

from harness import ROOT, NvsimTest

DEFINED = re.findall(r"#define NV_MAX_(\w+) +(\d+) +/\* (.*) \*/", (ROOT / "src/base/limits.h").read_text())
LIMITS = {name: int(value) for name, value, _ in DEFINED}


class Limits(NvsimTest):
    def test_the_manual_lists_every_limit_and_no_other(self):
        listed = re.findall(r"^\| ([\d,]+) \| (.*) \|$", (ROOT / "docs/limits.md").read_text(), re.M)
        self.assertGreater(len(listed), 20)
        self.assertEqual(sorted(listed), sorted((f"{int(value):,}", what) for _, value, what in DEFINED))

    def test_messages_give_those_values(self):
        cases = {
            "RUN_DAYS": "run dgx_h100 --collective p2p --sizes 1T --set nvlink.lane_gbps=0.001 -n 20",
            "TIME_DAYS": "run dgx_h100 --sizes 8 --fault link_down,at=27d",
            "MESSAGE_TIB": "run dgx_h100 --sizes 2T",
            "ROWS": "run dgx_h100 -b 8 -e 1G -i 8",
            "SWEEP_POINTS": f"sweep dgx_h100 --vary seed=1..200000 --output {self.folder}/sweep",
        }
        for name, line in cases.items():
            with self.subTest(name):
                self.assertRegex(self.nvsim(*line.split(), status=2).stderr, rf"(limit (of|is)|over) {LIMITS[name]}\D")
