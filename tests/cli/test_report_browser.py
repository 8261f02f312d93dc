"""A run's page in headless Chromium. report_probe.js uses it as a reader would and records what it sees."""
import html
import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import NvsimTest, slow

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
HOSTILE = "</title></script><img src=x onerror='window.injected=1'>\"&amp;"


@unittest.skipUnless(CHROMIUM, "needs chromium on PATH")
class BrowserTest(NvsimTest):
    def probe(self, page):
        probe = Path(__file__).with_name("report_probe.js").read_text()
        probed = self.write("probed.html", page.read_text().replace("</body>", f"<script>{probe}</script></body>"))
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        done = subprocess.run(
            [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", *["--no-sandbox"] * as_root,
             f"--user-data-dir={self.folder / 'profile'}", "--window-size=1240,900", "--dump-dom", probed.as_uri()],
            capture_output=True, text=True, timeout=300)
        seen = re.search(r"<output>(.*?)</output>", done.stdout, re.S)
        self.assertTrue(seen, done.stderr)
        return json.loads(html.unescape(seen[1]))

    @slow
    def test_hovering_choosing_and_hostile_names(self):
        machine = self.write("<b>.json", {"extends": "dgx_h100", "name": HOSTILE, "description": HOSTILE})
        page = self.folder / "page.html"
        result = self.json("run", machine, "--collective", "p2p", "--sizes", "1M,256M", "--links", "--html", page)
        small, large = result["results"]
        seen = self.probe(page)

        self.assertEqual(seen["texts"], [HOSTILE] * 3)
        self.assertEqual(seen["strangers"], 0)
        self.assertIn(f"1 MiB: {small['busbw_gbs']:.4g} GB/s", seen["pointTip"])
        self.assertIsNone(seen["headingTip"])
        self.assertEqual(seen["litEdges"], 4)
        for view, row in (seen["beforeClick"], large), (seen["afterClick"], small):
            self.assertEqual(view["totals"], [f"busbw: {row['busbw_gbs']:.4g} GB/s"])
            links = [link for link in row["links"] if (link["from"], link["to"]) == ("gpu0", "nvswitch0")]
            busiest = max(link["utilisation"] for link in links)
            self.assertIn(f"busiest: {100 * busiest:.0f}% of the time", view["edgeTip"])
        self.assertNotEqual(seen["beforeClick"]["edgeColour"], seen["afterClick"]["edgeColour"])
