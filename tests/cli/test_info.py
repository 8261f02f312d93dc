"""nvsim info and nvsim export."""
import csv
import io
import random
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from harness import ROOT, NvsimTest, slow

# GPUs, NVSwitch chips, NVLinks, NVLink GB/s per GPU and bisection GB/s, from the published wiring.
MACHINES = {
    "dgx1_p100": (8, 0, 16, 80, 4 * 20),
    "dgx1_v100": (8, 0, 24, 150, 6 * 25),
    "dgx2": (16, 12, 96 + 48, 150, 48 * 25),
    "dgx_a100": (8, 6, 96, 300, 4 * 300),
    "dgx_h100": (8, 4, 144, 450, 4 * 450),
    "gh200_quad": (4, 0, 36, 450, 4 * 150),
    "dgx_b200": (8, 2, 144, 900, 4 * 900),
    "gb200_nvl72": (72, 18, 1296, 900, 36 * 900),
    "vera_rubin_nvl72": (72, 36, 2592, 1800, 36 * 1800),
    "dgx_gh200": (256, 2 * (96 + 36), 2 * 4608, 450, 128 * 450),
    "superpod_h100_nvlink": (256, 128 + 36, 4608 + 32 * 72, 450, 16 * 72 * 25),
    "superpod_a100": (256, 192, 32 * 96, 300, 128 * 25),
    "cluster_h100_ib": (128, 64, 16 * 144, 450, 64 * 50),
    "cluster_h100_roce": (128, 64, 16 * 144, 450, 32 * 100),
    "cluster_b200_ib": (128, 32, 16 * 144, 900, 64 * 50),
    "cluster_h800_ib": (128, 64, 16 * 64, 200, 64 * 50),
    "gb200_racks": (288, 72, 4 * 1296, 900, 0),  # its NICs hang off the CPUs
    "pcie_8gpu": (8, 0, 0, 0, 0),
    "single_switch": (8, 1, 8, 25, 4 * 25),
    "full_mesh": (8, 0, 28, 7 * 25, 4 * 4 * 25),
    "torus": (64, 0, 3 * 64, 6 * 25, 16 * 2 * 25),  # each of 16 rings is cut twice
    # The cut parts four groups from four, and two switches from two in the ninth.
    "dragonfly": (72, 36, 72 + 9 * 6 + 36, 25, (4 * 4 + 2 * 2) * 25),
}

# What a real DGX-1 V100 reports.
DGX1_MATRIX = """
GPU0  X   NV1 NV1 NV2 NV2 SYS SYS SYS PIX PHB SYS SYS
GPU1  NV1 X   NV2 NV1 SYS NV2 SYS SYS PIX PHB SYS SYS
GPU2  NV1 NV2 X   NV2 SYS SYS NV1 SYS PHB PIX SYS SYS
GPU3  NV2 NV1 NV2 X   SYS SYS SYS NV1 PHB PIX SYS SYS
GPU4  NV2 SYS SYS SYS X   NV1 NV1 NV2 SYS SYS PIX PHB
GPU5  SYS NV2 SYS SYS NV1 X   NV2 NV1 SYS SYS PIX PHB
GPU6  SYS SYS NV1 SYS NV1 NV2 X   NV2 SYS SYS PHB PIX
GPU7  SYS SYS SYS NV1 NV2 NV1 NV2 X   SYS SYS PHB PIX
"""


def tier(info, name):
    (found,) = [row for row in info["tiers"] if row["tier"] == name]
    return found


class Info(NvsimTest):
    @slow
    def test_every_shipped_machine_has_its_published_figures(self):
        self.assertEqual({row["name"] for row in self.json("info")["machines"]}, set(MACHINES))
        for name, expected in MACHINES.items():
            with self.subTest(name):
                info = self.json("info", name)
                keys = ("gpus", "nvswitches", "nvlinks", "gpu_nvlink_gbs", "bisection_gbs")
                self.assertEqual(tuple(info[key] for key in keys), expected)

    def test_each_view_has_a_page(self):
        for args, cell in [((), "gb200_nvl72"), (("dgx2",), "nvswitch"), (("dgx2", "--parameters"), "nvlink.ber")]:
            self.nvsim("info", *args, "--html", self.folder / "a.html")
            self.assertIn(f"<td>{cell}</td>", (self.folder / "a.html").read_text())

    def test_memory_counts_cpus_only_behind_c2c(self):
        self.assertEqual(self.json("info", "dgx_gh200")["memory_gb"], 256 * (96 + 480))
        self.assertEqual(self.json("info", "dgx_h100")["memory_gb"], 8 * 80)

    def test_tiers_and_hops_of_a_rail_optimised_cluster(self):
        info = self.json("info", "cluster_h100_ib")
        self.assertEqual(tier(info, "infiniband")["node_gbs"], 400)
        self.assertNear(tier(info, "infiniband")["ratio"], 1 / 9, 1e-6)
        self.assertNear(tier(info, "pcie")["gpu_gbs"], 63, 1e-3)
        self.assertEqual([(row["tier"], row["switch_hops"], round(row["pairs_pct"] * 1.27)) for row in info["paths"]],
                         [("nvlink", 1, 7), ("network", 1, 15), ("network", 3, 105)])
        self.assertRegex(self.nvsim("info", "cluster_h100_ib").stdout, r"\ninfiniband +50.0 +400.0 +1/9\n")

    def test_taper_and_cables_of_two_level_nvlink(self):
        for name, uplink_gbs, cables in (("superpod_h100_nvlink", 225, 576), ("dgx_gh200", 450, 1152)):
            info = self.json("info", name)
            self.assertEqual(tier(info, "nvlink_uplinks")["gpu_gbs"], uplink_gbs)
            trunks = [row for row in info["links"] if row["from"] == row["to"] == "nvswitch"]
            self.assertEqual([row["cables"] for row in trunks], [cables])

    @slow
    def test_bisection_follows_the_graph(self):
        def bisection(*args):
            return self.json("info", *args)["bisection_gbs"]
        self.assertEqual(bisection("cluster_h100_ib", "--set", "nodes=64", "--set", "oversubscription=2"), 256 * 50 / 2)
        self.assertEqual(bisection("dgx_h100", "--set", "gpu5/link0.enabled=false"), 1800 - 25)
        self.assertEqual(bisection("dgx_h100", "--set", "nvlink.generation=5"), 3600)
        self.assertEqual(self.json("info", "pcie_8gpu")["bisection_through_cpus_gbs"], 40)
        self.assertEqual(self.json("info", "gb200_racks")["bisection_through_cpus_gbs"], 144 * 50)

    def test_bisection_does_not_depend_on_how_gpus_are_numbered(self):
        order = random.Random(1).sample(range(40), 40)
        links = [{"from": f"gpu{a}", "to": f"gpu{b}"} for a, b in zip(order, order[1:] + order[:1])]
        ring = self.write("ring.json", {"set": {"gpu.model": "h100"}, "devices": [{"kind": "gpu", "count": 40}],
                                        "links": links})
        self.assertEqual(self.json("info", ring)["bisection_gbs"], 2 * 25)

    def test_the_matrix_is_that_of_nvidia_smi(self):
        lines = [line.split() for line in self.nvsim("info", "dgx1_v100").stdout.splitlines()]
        for line in DGX1_MATRIX.strip().splitlines():
            self.assertIn(line.split(), lines)
        self.assertEqual(self.json("info", "dgx_h100")["matrix"][0]["connections"][:8], ["X"] + ["NV18"] * 7)

    def test_one_gpu_alone(self):
        lone = self.write("lone.json", {"devices": [{"kind": "gpu"}]})
        info = self.json("info", lone)
        self.assertEqual((info["gpus"], info["bisection_gbs"], info["rings"], info["paths"]), (1, 0, 0, []))
        self.assertIn("Addressable memory", self.nvsim("info", lone).stdout)

    def test_parameters_show_their_origin(self):
        text = self.nvsim("info", "dgx_h100", "--parameters", "--set", "nvlink.ber=1e-6", "--format", "csv").stdout
        rows = {row["path"]: row for row in csv.DictReader(io.StringIO(text))}
        self.assertEqual((float(rows["nvlink.ber"]["value"]), rows["nvlink.ber"]["origin"]), (1e-6, "set"))
        self.assertEqual((rows["nvlink.lanes"]["value"], rows["nvlink.lanes"]["origin"]), ("2", "published"))
        self.assertIn("needs a machine", self.nvsim("info", "--parameters", status=2).stderr)

    def test_parameters_fit_a_terminal_and_keep_every_word(self):
        table = self.nvsim("info", "dgx1_v100", "--parameters").stdout
        self.assertLessEqual(max(map(len, table.splitlines())), 100)
        rows = self.json("info", "dgx1_v100", "--parameters")["parameters"]
        cells = " ".join(row[key] for row in rows for key in ("path", "value", "origin", "help"))
        self.assertIn(" ".join(cells.split()), " ".join(table.split()))

    def test_a_bisection_that_needs_cpus_says_so(self):
        # One rack of two sends through its 72 NICs of 50 GB/s, each of which hangs off a Grace.
        text = self.nvsim("info", "gb200_racks", "--set", "racks=2").stdout
        self.assertRegex(text, "Bisection +3.6 TB/s through CPUs")

    def test_csv_is_one_row(self):
        (row,) = csv.DictReader(io.StringIO(self.nvsim("info", "dgx2", "--format", "csv").stdout))
        self.assertEqual((row["gpus"], row["bisection_gbs"]), ("16", "1200"))


class Export(NvsimTest):
    def test_expanded_json_is_the_same_machine(self):
        for source in (["dgx1_v100"], ["cluster_h100_roce", "--set", "nodes=2", "--set", "gpu0/link3.lane_gbps=50"]):
            flat = self.folder / "flat.json"
            self.nvsim("export", *source, "--to", "json", "--output", flat)
            self.assertEqual(self.json("info", flat), self.json("info", *source))
            self.assertEqual(self.row(flat, "alltoall", "1M"), self.row(source[0], "alltoall", "1M", *source[1:]))

    @unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
    def test_graphviz_reads_the_graph_and_names_stay_text(self):
        name = 'a" } <b>&amp;\\N\\'
        machine = self.write("odd.json", {"extends": str(ROOT / "topologies" / "dgx_h100.json"), "name": name})
        graph = self.nvsim("export", machine, "--to", "dot").stdout
        plain = subprocess.run(["dot", "-Tplain"], input=graph, capture_output=True, text=True, check=True).stdout
        edges = [set(line.split()[1:3]) for line in plain.splitlines() if line.startswith("edge")]
        self.assertEqual(sum("nvswitch0" in edge for edge in edges), 8)
        self.assertRegex(graph, r'"nvswitch0" -- "gpu0" .*label="5"')
        platform = ElementTree.fromstring(self.nvsim("export", machine, "--to", "simgrid").stdout)
        self.assertEqual(platform.find("zone").get("id"), "nvsim/" + name)

    def test_a_format_is_needed(self):
        self.assertIn("--to simgrid", self.nvsim("export", "dgx2", status=2).stderr)
        self.assertIn("simgrid", self.nvsim("export", "dgx2", "--to", "simgird", status=2).stderr)
