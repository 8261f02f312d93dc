"""--html, --svg, --plot, --trace and `nvsim report`."""
import json
import re
import xml.etree.ElementTree as ElementTree
from collections import defaultdict

from harness import NvsimTest

SVG = "{http://www.w3.org/2000/svg}"
LOST_LINK = "link_down,on=gpu0/link3,at=50us"


def charts(page, kind):
    return [ElementTree.fromstring(svg) for svg in re.findall(rf'<svg [^>]*class="chart {kind}".*?</svg>', page, re.S)]


def tips(chart, kind):
    return [element.findtext(SVG + "title") for element in chart.iter() if element.get("class") == kind]


def saved(*rows):
    """A result with (size_bytes, time_us) rows."""
    return {"format": "nvsim-result", "version": 1, "config": {"topology": "dgx_h100"}, "results": [
        {"collective": "p2p", "size_bytes": size, "time_us": time, "busbw_gbs": size / time / 1000, "line_gbs": 450}
        for size, time in rows]}


class PageTest(NvsimTest):
    def page(self, *args, status=0):
        self.nvsim("run", *args, "--html", self.folder / "page.html", status=status)
        return (self.folder / "page.html").read_text()

    def test_a_page_is_whole_and_needs_nothing_else(self):
        page = self.page("dgx_h100", "--sizes", "1K,64M")
        for kind, count in ("lines", 2), ("waterfall", 4), ("diagram", 1), ("timeline", 0):
            self.assertEqual(len(charts(page, kind)), count)
        self.assertIn("line rate 450 GB/s", page)
        self.assertNotRegex(page, r"\b(src|href)=|url\(|@import")
        edges = tips(charts(page, "diagram")[0], "edge")
        self.assertEqual(sum(int(re.search(r"(\d+) nvlink links", edge)[1]) for edge in edges), 144)

    def test_the_drawing_of_a_large_machine_is_bounded_and_loses_no_link(self):
        page = self.page("dgx_gh200", "--collective", "p2p", "--gpus", "0,255", "--sizes", "1M")
        edges = tips(charts(page, "diagram")[0], "edge")
        self.assertLess(len(edges), 1500)
        self.assertEqual(sum(int(re.search(r"(\d+) nvlink link", edge)[1]) for edge in edges), 2 * 4608)

    def test_a_fault_shows_in_the_timeline_and_the_drawing(self):
        page = self.page("dgx_h100", "--collective", "p2p", "--sizes", "64M", "--fault", LOST_LINK)
        self.assertIn("gpu0/link3: down at 0.05 ms", "".join(charts(page, "timeline")[0].itertext()))
        (broken,) = (edge for edge in charts(page, "diagram")[0].iter() if edge.get("stroke-dasharray"))
        self.assertIn("gpu0 to nvswitch0", broken.findtext(SVG + "title"))

    def test_a_failed_run_still_has_its_page(self):
        page = self.page("dgx_h100", "--sizes", "1M", "--fault", "gpu_down,on=gpu3,at=1us", status=3)
        self.assertRegex(page, r'class="warning">[^<]*gpu3')

    def test_a_saved_plot_has_the_rows_values(self):
        row = self.row("dgx_h100", "p2p", "1M", "--svg", self.folder / "plot.svg")
        (tip,) = tips(ElementTree.parse(self.folder / "plot.svg").getroot(), "point")
        self.assertIn(f"1 MiB: {row['busbw_gbs']:.4g} GB/s", tip)


class ReportTest(NvsimTest):
    def setUp(self):
        super().setUp()
        self.slow = self.write("slow.json", saved((2 ** 20, 10), (1024, 8), (2 ** 30, 8000)))
        self.fast = self.write("fast.json", saved((1024, 4), (2 ** 25, 100), (2 ** 30, 2500)))

    def test_speedup_is_against_the_first_at_shared_sizes(self):
        self.nvsim("report", self.slow, self.fast, "--svg", self.folder / "gain.svg", "--chart", "speedup")
        points = tips(ElementTree.parse(self.folder / "gain.svg").getroot(), "point")
        self.assertEqual([tip.splitlines()[0] for tip in points], ["fast p2p, 1 KiB: 2", "fast p2p, 1 GiB: 3.2"])

    def test_an_overlay_has_every_point_under_its_label(self):
        self.nvsim("report", self.slow, self.fast, "--label", "a<b", "--label", "c", "--html", self.folder / "2.html")
        bandwidth = charts((self.folder / "2.html").read_text(), "lines")[0]
        self.assertEqual([tip.split()[0] for tip in tips(bandwidth, "point")], ["a<b"] * 3 + ["c"] * 3)

    def test_the_summary_has_each_curves_extremes(self):
        (curve,) = self.json("report", self.slow)["curves"]
        self.assertEqual((curve["least_time_us"], curve["peak_busbw_gbs"]), (8, 2 ** 30 / 8e6))

    def test_a_saved_explanation_is_drawn(self):
        self.nvsim("run", "dgx_h100", "--sizes", "1K", "--explain", "--output", self.folder / "run.json")
        self.nvsim("report", self.folder / "run.json", self.slow, "--html", self.folder / "both.html")
        self.assertEqual(len(charts((self.folder / "both.html").read_text(), "waterfall")), 2)

    def test_the_terminal_plot_places_points_and_the_ceiling(self):
        lines = self.nvsim("report", self.slow, "--plot").stdout.splitlines()
        grid = [line.split("|")[1] for line in lines if "|" in line][::-1]
        # 0.1, 105 and 134 GB/s of 450 over 15 lines, at the left, middle and right of 61 columns.
        marks = [(y, line.index("*")) for y, line in enumerate(grid) if "*" in line]
        self.assertEqual(marks, [(0, 0), (3, 30), (4, 60)])
        self.assertEqual(grid[15], "." * 61)

    def test_bad_input_is_refused_with_its_place(self):
        broken = saved((8, 1))
        broken["results"][0]["time_us"] = "soon"
        for args, message in (
            ([self.write("broken.json", broken)], r"broken.json:\d+: results\[0\].time_us"),
            ([self.write("empty.json", saved())], "no rows"),
            ([self.write("newer.json", {**saved((8, 1)), "version": 2})], "version"),
            ([self.write("other.json", {**saved((8, 1)), "format": "nvsim-train"})], "results of 'nvsim run'"),
            ([self.slow, self.fast, "--label", "one"], "1 given for 2 files"),
            ([self.slow, "--chart", "latency"], "add --svg"),
            ([self.slow, "--html", self.slow], "also an input"),
        ):
            with self.subTest(message):
                self.assertRegex(self.nvsim("report", *args, status=2).stderr, message)


class TraceTest(NvsimTest):
    def trace(self, *args):
        """The trace, its events by process and thread name, and stderr."""
        done = self.nvsim("run", *args, "--trace", self.folder / "trace.json")
        trace = json.loads((self.folder / "trace.json").read_text())
        names, tracks = {}, defaultdict(list)
        for event in trace["traceEvents"]:
            if event["ph"] == "M":
                names[event["pid" if event["name"] == "process_name" else "tid"]] = event["args"]["name"]
            else:
                tracks[names[event["pid"]], names[event["tid"]]].append(event)
        return trace, tracks, done.stderr

    def test_ranks_links_and_rows_have_tracks_without_overlaps(self):
        trace, tracks, _ = self.trace("dgx_h100", "--collective", "all_reduce", "--sizes", "64K,1M")
        self.assertEqual({process for process, _ in tracks}, {"collectives", "links", *(f"gpu{i}" for i in range(8))})
        self.assertEqual(trace["otherData"]["cut_rows"], 0)
        row = self.row("dgx_h100", "all_reduce", "1M")
        self.assertAlmostEqual(tracks["collectives", "rows"][1]["dur"], row["time_us"], delta=0.002)
        for events in tracks.values():
            slices = sorted((event["ts"], event["dur"]) for event in events if event["ph"] == "X")
            for (start, length), (later, _) in zip(slices, slices[1:]):
                self.assertLessEqual(start + length, later + 1e-6)

    def test_a_change_of_state_is_at_its_time(self):
        _, tracks, _ = self.trace("dgx_h100", "--collective", "p2p", "--sizes", "64M", "--fault", LOST_LINK)
        self.assertTrue(any(event["ph"] == "X" and event["ts"] == 50 for event in tracks["actors", "gpu0/link3"]))

    def test_a_long_trace_is_cut_and_says_so(self):
        trace, tracks, stderr = self.trace("dgx2", "--collective", "alltoall", "--sizes", "1M", "--iters", "1000")
        self.assertEqual(trace["otherData"]["cut_rows"], 1)
        steps = sum(len(events) for (process, _), events in tracks.items() if process.startswith("gpu"))
        self.assertEqual(steps, 150000)
        self.assertIn(("collectives", "cuts"), tracks)
        self.assertIn("trace was cut", stderr)
