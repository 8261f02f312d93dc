"""The Python package of the build under test gives the command's numbers, and is a good guest in an interpreter."""
import importlib.util
import json
import pickle
import signal
import subprocess
import sys
import time
import unittest
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from harness import NVSIM, ROOT, NvsimTest

PYTHONPATH = str(Path(NVSIM).parent / "python")
sys.path.insert(0, PYTHONPATH)
nvsim = importlib.import_module("nvsim")

COPY = {"collective": "p2p", "sizes": "256M"}
SMALL = {"collective": "p2p", "sizes": "1M", "jobs": 1}
P100_COPY_GBS = 20 * 16 / 17  # one link, and a header flit for every 16
ENDLESS = {"collective": "p2p", "sizes": "1T", "fidelity": "packet"}


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


def descendants(pid):
    try:
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in (task / "children").read_text().split()]
    except OSError:
        return []
    return children + [later for child in children for later in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except OSError:
        return False


class Package(NvsimTest):
    def test_it_gives_the_commands_numbers_and_text(self):
        result = nvsim.run("dgx_h100", sizes=["1K", "1M"], set={"nvlink.ber": 1e-6}, fault=["link_down,on=gpu0/link3"])
        line = "run dgx_h100 --sizes 1K,1M --set nvlink.ber=1e-06 --fault link_down,on=gpu0/link3".split()
        self.assertEqual(result.document, self.json(*line))
        self.assertEqual(str(result), self.nvsim(*line).stdout)
        self.assertEqual([(row["size_bytes"], row["busbw_gbs"]) for row in result.rows],
                         [(row["size_bytes"], row["busbw_gbs"]) for row in result.document["results"]])
        self.assertIs(type(result.rows[0]["size_bytes"]), int)

    def test_every_command_is_a_function_that_documents_its_options(self):
        self.assertEqual({name for name in nvsim.__all__ if name.islower()} - {"call"},
                         {name + "_" * (name == "import") for name in nvsim.commands.SUMMARIES})
        self.assertIn("from_ (", nvsim.run.__doc__)
        result = nvsim.run("dgx_h100", from_="memory0", to="gpu0", **COPY)
        self.assertEqual(result.document["config"]["from"], "memory0")

    def test_dicts_lists_and_results_stand_for_files(self):
        halved = nvsim.run({"extends": "dgx1_p100", "set": {"nvlink.lanes": 4}}, **COPY)
        self.assertNear(halved.rows[0]["busbw_gbs"], P100_COPY_GBS / 2, 0.02)
        self.assertEqual(nvsim.check(halved).document["status"], "ok")
        down = {"kind": "link_down", "on": "gpu0/link3"}
        expected = self.row("dgx_h100", "p2p", "256M", "--fault", "link_down,on=gpu0/link3")["time_us"]
        for faults in ({"fault": [down]}, {"fault": down}, {"faults": [down]}, {"faults": {"faults": [down]}}):
            self.assertEqual(nvsim.run("dgx_h100", **COPY, **faults).rows[0]["time_us"], expected)
        job = ROOT / "examples/jobs/operations.json"
        self.assertEqual(nvsim.train("dgx_h100", json.loads(job.read_text())).rows[0]["step_ms"],
                         self.json("train", "dgx_h100", job)["step_ms"])
        imported = nvsim.import_(ROOT / "examples/import/topo.txt", gpu="h100")
        self.assertTrue(any("assumed" in note for note in imported.notes))
        self.assertEqual(nvsim.info(imported).rows[0]["gpus"], 8)

    def test_an_input_with_no_file_is_called_inline(self):
        result = nvsim.run("dgx1_p100", **SMALL)
        checked = nvsim.check(result)
        self.assertEqual(checked.rows[0]["baseline"], "inline")
        self.assertNotIn("{", checked.text)
        self.assertEqual([row["result"] for row in nvsim.report(result, result).rows], ["inline 1", "inline 2"])
        for refused in (lambda: nvsim.compare("dgx1_p100", result), lambda: nvsim.replay("dgx1_p100", result),
                        lambda: nvsim.run("dgx1_p100", algo_file=result), lambda: nvsim.check({"a": 1}),
                        lambda: nvsim.check(result, update=True), lambda: nvsim.import_(result),
                        lambda: nvsim.info(nvsim.export("dgx1_p100", to="dot"))):
            self.assertRaisesRegex(nvsim.BadInput, r"^[^{]{1,200}$", refused)

    def test_a_sweeps_result_stands_for_its_folder(self):
        sweep = nvsim.sweep("dgx1_p100", vary={"nvlink.lanes": [4, 8]}, output=self.folder / "sw", **SMALL)
        self.assertEqual(nvsim.check(sweep).document["points"], 2)
        self.assertEqual(nvsim.report(sweep, html=self.folder / "a.html").rows, sweep.rows)

    def test_details_come_with_or_without_being_asked_for(self):
        options = {"fault": "link_down,at=100us,for=10us", **COPY}
        plain = nvsim.run("dgx_h100", **options)
        asked = self.row("dgx_h100", "p2p", "256M", "--fault", options["fault"], "--explain", "--links", "--events")
        self.assertEqual([plain.explain, plain.links, plain.events],
                         [[asked[k]] for k in ("explain", "links", "events")])

    def test_late_details_describe_the_run_that_was_made(self):
        settings, down = {"nvlink.lanes": 4}, "link_down,on=gpu0/link0,at=1us,for=1us"
        asked = nvsim.run("dgx1_p100", set=settings, fault=down, explain=True, events=True, **SMALL)
        late = nvsim.run("dgx1_p100", set=settings, fault=iter([down]), **SMALL | {"sizes": iter(["1M"])})
        settings["nvlink.lanes"] = 2
        self.assertEqual((late.explain, late.events), (asked.explain, asked.events))
        stale = nvsim.run(self.write("mine.json", {"extends": "dgx1_p100"}), **SMALL)
        self.write("mine.json", {"extends": "dgx1_p100", "set": settings})
        with self.assertRaisesRegex(nvsim.BadInput, "has changed; run it again with links=True"):
            stale.links

    def test_failures_carry_the_message_and_warnings_are_pythons(self):
        with self.assertRaisesRegex(nvsim.BadInput, "did you mean 'sizes'"):
            nvsim.run("dgx_h100", sizs="1K")
        with self.assertRaisesRegex(nvsim.Error, "inline:1: extnds"):
            nvsim.Machine({"extnds": "dgx_h100"})
        with self.assertRaisesRegex(nvsim.JobFailed, "gpu0 was lost") as caught:
            nvsim.run("dgx_h100", fault="gpu_down,at=10us", **COPY)
        self.assertEqual(caught.exception.result.rows[0]["status"], "failed")
        with self.assertWarnsRegex(nvsim.SimulationWarning, "touches nothing"):
            nvsim.run("dgx_h100", fault="link_down,on=gpu5/link0", **COPY)

    def test_threads_share_a_kept_machine_that_another_thread_loaded(self):
        path = self.write("mine.json", {"extends": "dgx1_p100"})
        with ThreadPoolExecutor(1) as loader:
            machine = loader.submit(nvsim.Machine, path).result()
        path.unlink()
        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(lambda source: nvsim.run(source, **COPY), [machine, "dgx1_p100"] * 6):
                self.assertNear(result.rows[0]["busbw_gbs"], P100_COPY_GBS, 0.02)

    def test_results_failures_and_machines_cross_between_processes(self):
        machine = nvsim.Machine("dgx1_p100", set={"nvlink.lanes": 4})
        here = nvsim.run(machine, progress=lambda *_: None, **SMALL)
        with ProcessPoolExecutor(1) as pool:
            there = pool.submit(nvsim.run, machine, **SMALL).result()
            failure = pool.submit(nvsim.run, "dgx1_p100", fault="gpu_down,at=10us", **SMALL).exception()
        for copy in there, pickle.loads(pickle.dumps(here)):
            self.assertEqual((copy.rows, copy.text, copy.explain), (here.rows, here.text, here.explain))
        self.assertIsInstance(failure, nvsim.JobFailed)
        self.assertEqual((failure.result.rows[0]["status"], str(failure)), ("failed", failure.result.message))

    def test_progress_is_reported_and_never_goes_back(self):
        shares = []
        nvsim.run("dgx_a100", collective="p2p", sizes=[8, 16, 32, 64], progress=lambda _, share: shares.append(share))
        self.assertEqual((shares, shares[-1]), (sorted(shares), 1))

    def test_an_interrupt_stops_the_workers_and_leaves_the_machine(self):
        script = f"""import nvsim, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with it ignored
machine = nvsim.Machine("dgx_h100")
for source in machine, "dgx_h100":
    try:
        nvsim.run(source, **{ENDLESS})
    except KeyboardInterrupt:
        print(nvsim.info(machine).rows[0]["gpus"], flush=True)
        input()"""
        with subprocess.Popen([sys.executable, "-B", "-c", script], env={"PYTHONPATH": PYTHONPATH}, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
            self.addCleanup(host.kill)
            for _ in range(2):
                while len(workers := descendants(host.pid)[1:]) < 3:  # after the machine's own process
                    self.assertIsNone(host.poll())
                    time.sleep(0.01)
                host.send_signal(signal.SIGINT)
                self.assertEqual(host.stdout.readline(), "8\n")
                deadline = time.monotonic() + 30
                while any(map(is_running, workers)) and time.monotonic() < deadline:
                    time.sleep(0.01)
                self.assertEqual(list(filter(is_running, workers)), [])
                print(file=host.stdin, flush=True)

    def test_a_notebook_gets_text_as_text(self):
        page = nvsim.info({"extends": "dgx_h100", "name": "<b>mine"})._repr_html_()
        self.assertIn("&lt;b&gt;mine", page)
        self.assertIn("<td>1024</td>", nvsim.run("dgx_a100", sizes="1K")._repr_html_())

    @needs("pandas")
    def test_a_sweeps_frame_has_numbers_in_base_units(self):
        frame = nvsim.sweep("dgx_a100", collective="p2p", output=self.folder,
                            vary={"sizes": ["1K", "1M"], "nvlink.delay": ["500ns"]}).to_pandas()
        self.assertEqual((list(frame["sizes"]), list(frame["nvlink.delay"])), ([1024, 2**20], [5e-7] * 2))

    @needs("matplotlib")
    def test_plots_hold_the_rows(self):
        importlib.import_module("matplotlib").use("Agg")
        result = nvsim.run("dgx_a100", sizes=["1K", "1M"])
        self.assertEqual([y for line in result.plot().lines for y in line.get_ydata()],
                         [row["busbw_gbs"] for row in result.rows])
        self.assertEqual(nvsim.link("dgx_h100").plot().get_yscale(), "log")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.assertTrue(nvsim.train("dgx_h100", ROOT / "examples/jobs/operations.json").plot().patches)

    @needs("matplotlib")
    def test_plots_keep_curves_apart_and_refuse_unknown_fields(self):
        importlib.import_module("matplotlib").use("Agg")
        self.addCleanup(importlib.import_module("matplotlib.pyplot").close, "all")
        kinds = {"collective": ["all_reduce", "broadcast"], "jobs": 1, "progress": None}
        result = nvsim.run("dgx_a100", sizes=["1K", "4K"], **kinds)
        sweep = nvsim.sweep("dgx_a100", vary={"sizes": ["1K", "4K"]}, output=self.folder / "sw", **kinds)
        for axes in result.plot(by="collective"), sweep.plot(), sweep.plot(x="size_bytes"):
            self.assertEqual([(line.get_label(), list(line.get_xdata())) for line in axes.lines],
                             [(kind, [1024, 4096]) for kind in kinds["collective"]])
        for keyword in "x", "y", "by":
            self.assertRaisesRegex(nvsim.BadInput, "no field 'size'", result.plot, **{keyword: "size"})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fitted = nvsim.calibrate("dgx_a100", self.write("a.log", result.text), fit="nccl.launch", jobs=1)
        for other, y in (fitted, "error_pct"), (nvsim.check(result), "change_pct"), \
                (nvsim.report(result), "peak_busbw_gbs"):
            self.assertEqual([value for line in other.plot().lines for value in line.get_ydata()],
                             [row[y] for row in other.rows])

    def test_the_example_runs(self):
        done = subprocess.run([sys.executable, "-B", ROOT / "examples/slowest_link.py"], capture_output=True, text=True,
                              env={"PYTHONPATH": PYTHONPATH})
        self.assertIn("keeps 90%", done.stdout, done.stderr)
