"""nvsim import. The inputs are written here in the forms of real ones, and a machine is judged by its wiring."""
import json
import unittest

from harness import ROOT, NvsimTest

SAMPLES = ROOT.parent / "shared" / "samples" / "topology"
EXAMPLE = (ROOT / "examples/import/topo.txt").read_text()
CUBE_MESH = [[0, 1, 1, 2, 2, 0, 0, 0], [1, 0, 2, 1, 0, 2, 0, 0], [1, 2, 0, 2, 0, 0, 1, 0], [2, 1, 2, 0, 0, 0, 0, 1],
             [2, 0, 0, 0, 0, 1, 1, 2], [0, 2, 0, 0, 1, 0, 2, 1], [0, 0, 1, 0, 1, 2, 0, 2], [0, 0, 0, 1, 2, 1, 2, 0]]


def matrix(count, cell):
    rows = [[""] + [f"GPU{a}" for a in range(count)]]
    rows += [[f"GPU{a}"] + [" X " if a == b else cell(a, b) for b in range(count)] for a in range(count)]
    return "".join("\t".join(row) + "\n" for row in rows)


def uniform(count, cell):
    return matrix(count, lambda a, b: cell)


def system(*cpus):
    return "<system>" + "".join(f'<cpu numaid="{n}">{cpu}</cpu>' for n, cpu in enumerate(cpus)) + "</system>"


def pci(busid, kind, inside="", extra=""):
    return f'<pci busid="{busid}" class="{kind}" {extra}>{inside}</pci>\n'


def gpu(number, *targets, sm=90, extra=""):
    links = "".join(f'<nvlink target="{target}" count="{count}" tclass="{kind}"/>' for target, count, kind in targets)
    return pci(f"0000:0{number}:00.0", "0x030200", f'<gpu dev="{number}" sm="{sm}">{links}</gpu>', extra)


class ImportTest(NvsimTest):
    def imported(self, content, *options):
        source = content if hasattr(content, "exists") else self.write("topo.txt", content)
        self.said = self.nvsim("import", source, "--output", self.folder / "out.json", *options).stderr
        return json.loads((self.folder / "out.json").read_text())

    def machine(self, content, *options):
        """GPUs, NVSwitches, NVLinks and one GPU's NVLink bandwidth."""
        self.imported(content, *options)
        info = self.json("info", self.folder / "out.json")
        return tuple(info[key] for key in ("gpus", "nvswitches", "nvlinks", "gpu_nvlink_gbs"))

    def refusal(self, content, *options):
        source = content if hasattr(content, "exists") else self.write("topo.txt", content)
        return self.nvsim("import", source, *options, status=2).stderr

    def uplinks(self, content, *options):
        links = self.imported(content, *options)["links"]
        return {link["from"]: link for link in links if "count" not in link and "for" not in link}


class Matrix(ImportTest):
    def test_nv_is_a_shared_total_behind_switches(self):
        for name, count, links, expected in [("h100", 8, 18, (8, 4, 144, 450)), ("h200", 8, 18, (8, 4, 144, 450)),
                                             ("b200", 8, 18, (8, 2, 144, 900)), ("a800", 8, 8, (8, 6, 64, 200)),
                                             ("h800", 8, 8, (8, 4, 64, 200)), ("a100", 3, 12, (3, 6, 36, 300)),
                                             ("v100", 16, 6, (16, 12, 96 + 48, 150))]:
            with self.subTest(name):
                self.assertEqual(self.machine(uniform(count, f"NV{links}"), "--gpu", name), expected)

    def test_nv_is_a_dedicated_count_on_a_mesh(self):
        cube = matrix(8, lambda a, b: f"NV{CUBE_MESH[a][b]}" if CUBE_MESH[a][b] else "SYS")
        self.assertEqual(self.machine(cube), (8, 0, 24, 150))
        self.assertIn("The GPUs are v100", self.said)
        self.assertEqual(self.machine(cube.replace("NV2", "NV1")), (8, 0, 16, 80))
        self.assertEqual(self.machine(uniform(4, "NV4")), (4, 0, 24, 300))
        self.assertEqual(self.machine(uniform(4, "NV6"), "--gpu", "gh200"), (4, 0, 36, 450))
        bridged = matrix(4, lambda a, b: "NV12" if a // 2 == b // 2 else "NODE")
        self.assertEqual(self.machine(bridged, "--gpu", "NVIDIA H100 NVL"), (4, 0, 24, 300))

    def test_an_imported_dgx_is_as_fast_as_the_shipped_one(self):
        self.imported(EXAMPLE, "--gpu", "h100")
        self.assertEqual(self.row(self.folder / "out.json", "all_reduce", "16M")["time_us"],
                         self.row("dgx_h100", "all_reduce", "16M")["time_us"])

    def test_a_pcie_box_runs_at_its_pcie_rate(self):
        self.assertEqual(self.machine(uniform(2, "PHB"), "--gpu", "a10")[:3], (2, 0, 0))
        # PCIe 4.0 x16 carries 31.5 GB/s, of which 256 bytes in every 292 are payload.
        self.assertNear(self.row(self.folder / "out.json", "p2p", "256M")["busbw_gbs"], 31.5 * 256 / 292, 0.01)

    def test_a_gpu_with_a_link_down_keeps_its_loss(self):
        self.assertEqual(self.machine(matrix(8, lambda a, b: "NV11" if 5 in (a, b) else "NV12"))[:3], (8, 6, 95))
        self.assertIn("gpu5 shows 11 of the 12", self.said)

    def test_the_pcie_tree(self):
        def cell(a, b):
            return "PIX" if a // 2 == b // 2 else "PXB"
        above = {name: link["to"] for name, link in self.uplinks(matrix(4, cell), "--gpu", "t4").items()}
        self.assertEqual((above["gpu0"], above["gpu2"]), (above["gpu1"], above["gpu3"]))
        self.assertNotEqual(above["gpu0"], above["gpu2"])
        self.assertEqual(above[above["gpu0"]], above[above["gpu2"]])
        self.assertEqual(above[above[above["gpu0"]]], "cpu0")
        links = self.uplinks(EXAMPLE, "--gpu", "h100")
        self.assertEqual([links[f"nic{n}"]["to"] for n in range(4)], [links[f"gpu{2 * n}"]["to"] for n in range(4)])
        self.assertEqual([links[links[f"gpu{n}"]["to"]]["to"] for n in (0, 3, 4, 7)], ["cpu0", "cpu0", "cpu1", "cpu1"])
        self.assertEqual(links["nic2"]["comment"], "mlx5_2")

    def test_however_it_was_pasted(self):
        lines = EXAMPLE.splitlines()
        forms = {"spaces": EXAMPLE.expandtabs(),
                 "no-break spaces": EXAMPLE.expandtabs().replace(" ", "\u00a0"),
                 "colour": EXAMPLE.replace("\tGPU0", "\t\x1b[4mGPU0").replace("NUMA Affinity", "NUMA Affinity\x1b[0m"),
                 "colour without its escape": EXAMPLE.replace("\nGPU", "\n[1mGPU"),
                 "blank lines and indentation": "\n\n    ".join(lines),
                 "quoted": "".join(f"> {line}\n" for line in lines),
                 "glued header": EXAMPLE.replace(lines[1], lines[1].replace("\t", "")),
                 "no header": EXAMPLE.replace(lines[1], ""),
                 "markdown": "".join("| " + line.replace("\t", " | ") + " |\n" for line in lines),
                 "legend and prompt": EXAMPLE + "Legend:\n  X    = Self\n  SYS  = Connection ...\nme@box:~$ ",
                 "after -p2p": uniform(8, "OK") + EXAMPLE,
                 "UTF-16 with CRLF": EXAMPLE.replace("\n", "\r\n").encode("utf-16")}
        clean = self.imported(EXAMPLE, "--gpu", "h100")
        for name, form in forms.items():
            with self.subTest(name):
                self.assertEqual(self.imported(form, "--gpu", "h100"), clean)

    def test_it_asks_only_where_it_cannot_tell(self):
        self.assertRegex(self.refusal(EXAMPLE), "add --gpu with one of h100.*b200")
        self.assertIn("add --gpu with one of a800, h800", self.refusal(uniform(8, "NV8")))
        self.assertIn("--gpu", self.refusal(uniform(2, "SYS")))
        self.assertEqual(self.imported("GPU 0: NVIDIA H200 (UUID: GPU-1)\n" + EXAMPLE)["set"]["gpu.model"], "h200")

    def test_assumptions_are_printed_and_saved(self):
        assumptions = self.imported(EXAMPLE, "--gpu", "h100", "--name", 'my "box"')["comment"][1:]
        self.assertEqual([line.split("assumed: ")[1] for line in self.said.splitlines()[1:]], assumptions)
        self.assertRegex(" ".join(assumptions), "NVSwitches.*PCIe")

    def test_damage_is_named(self):
        whole = uniform(4, "NV4").splitlines(keepends=True)
        for text, message in [("".join(whole[:-1]), "topo.txt:4: the matrix has columns for 4 GPUs and rows for 3"),
                              ("".join(whole[:2] + whole[3:]), "topo.txt:3: GPU2 is row 2"),
                              ("".join(whole)[:-5], "topo.txt:5: row 4 (GPU3) has 3 cells"),
                              ("".join(whole).replace("NV4", "NV2", 1), "must be symmetric"),
                              ("".join(whole).replace("NV4", "NVX", 1), "'NVX' in the row of GPU0"),
                              (uniform(8, "NV18"), "needs 18 NVLinks per GPU, and a100 has 12"),
                              (uniform(9, "NV12"), "knows no such board"), (uniform(200, "SYS"), "the limit"),
                              (" " * 5000000, "over the limit of 4 MiB"), ("", "found neither"),
                              ("hello", "found neither")]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(text, "--gpu", "a100"))
        self.assertIn("unknown GPU 'h1000'", self.refusal(EXAMPLE, "--gpu", "h1000"))

    def test_a_failure_leaves_files_alone(self):
        earlier, source = self.write("out.json", "earlier"), self.write("in.txt", EXAMPLE)
        self.refusal(source, "--output", earlier)
        self.refusal(source, "--gpu", "h100", "--output", source)
        self.assertEqual((earlier.read_text(), source.read_text()), ("earlier", EXAMPLE))


class Xml(ImportTest):
    def test_the_example(self):
        source = ROOT / "examples/import/topo.xml"
        self.assertEqual(self.machine(source), (2, 0, 12, 300))
        nic = self.uplinks(source)["nic0"]
        self.assertEqual((nic["to"], nic["generation"], nic["lanes"]), ("cpu0", 3, 8))
        pasted = "$ cat topo.xml\n" + source.read_text() + "me@box:~$ "
        declared = ('<?xml version="1.0" encoding="UTF-16"?>\n' + source.read_text()).encode("utf-16")
        for form in (pasted, declared):
            self.assertEqual(self.imported(form), self.imported(source))

    def test_switches_are_the_files_own(self):
        targets = [(f"0000:c{s}:00.0", count, "0x068000") for s, count in enumerate((4, 5, 5, 4))]
        text = system("".join(gpu(n, *targets) for n in range(4)))
        self.assertEqual(self.machine(text), (4, 4, 72, 450))
        self.assertEqual([link["count"] for link in self.imported(text)["links"] if "count" in link], [4, 5, 5, 4])

    def test_what_a_virtual_machine_hides(self):
        one_switch = system("".join(gpu(n, ("fffffff:ffff:ff", 18, "0x068000")) for n in range(8)))
        self.assertEqual(self.machine(one_switch), (8, 4, 144, 450))
        to_itself = system("".join(gpu(n, (f"0000:0{n}:00.0", 12, "0x030200"), sm=80) for n in range(4)))
        self.assertEqual(self.machine(to_itself), (4, 0, 24, 300))
        self.assertIn("bridged in pairs", self.said)

    def test_a_vendors_tree_needs_the_gpu(self):
        tree = system(*["".join(pci(f"000{4 * c + n}:00:00.0", "0x030200") for n in range(4)) for c in range(2)])
        self.assertIn("add --gpu", self.refusal(tree))
        self.assertEqual(self.machine(tree, "--gpu", "v100"), (8, 0, 24, 150))
        self.assertIn("wired as in dgx1_v100", self.said)
        self.assertEqual(self.machine(tree, "--gpu", "a100_pcie")[:3], (8, 0, 0))
        self.assertIn("no device is marked as a GPU", self.refusal(system('<pci busid="1"/>'), "--gpu", "a10"))

    def test_a_chain_of_bridges_is_its_narrowest_link(self):
        chain = pci("a", "0x060400", gpu(1, extra='link_width="16"'), 'link_width="4"')
        links = self.uplinks(system(chain + gpu(0)), "--gpu", "l4")
        self.assertEqual((links["gpu1"]["to"], links["gpu1"]["lanes"]), ("cpu0", 4))
        self.assertNotIn("lanes", links["gpu0"])

    def test_entities_are_never_read(self):
        secret = self.write("secret", gpu(0))
        for entity in (f'SYSTEM "{secret}"', '"text"'):
            text = f"<!DOCTYPE system [<!ENTITY e {entity}>]>" + system("&e;")
            self.assertIn("topo.txt:1: a DOCTYPE", self.refusal(text))

    def test_damage_is_named(self):
        for text, message in [("\n" + system(gpu(0))[:-4], "topo.txt:3: not well-formed XML"),
                              ("<graphs/>", "the root is <graphs>"),
                              (system("<pci>" * 40 + "</pci>" * 40), "nested more than"),
                              (system("<pci/>" * 600), "more than 512 devices"),
                              (system(gpu(0, ("x", "many", "0x068000"))), "topo.txt:1: count"),
                              (system(gpu(0, ("x", 19, "0x068000"))), "19 NVLinks, and h100 has 18")]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(text, "--gpu", "h100"))


@unittest.skipUnless(SAMPLES.is_dir(), "the real samples are not beside this checkout")
class RealSamples(ImportTest):
    # The GPU where the file needs it, then GPUs, NVSwitches and NVLinks, then NICs.
    MACHINES = {"dgx1_v100_spaces.txt": (None, (8, 0, 24), 4), "v100_cubemesh_1nic.txt": (None, (8, 0, 24), 1),
                "v100_markdown_blank_lines.txt": (None, (8, 0, 24), 0), "pcie_2gpu.txt": ("t4", (2, 0, 0), 0),
                "a100_8gpu_many_nics.txt": (None, (8, 6, 96), 17), "pcie_4xa10.txt": ("a10", (4, 0, 0), 2),
                "a800_8gpu.txt": ("a800", (8, 6, 64), 4), "pcie_v100_nics.txt": ("v100", (2, 0, 0), 4),
                "h100_8gpu_12nics.txt": ("h100", (8, 4, 144), 12), "h100_1gpu_ansi.txt": ("h100", (1, 0, 0), 0),
                "a100_8gpu_simai.xml": (None, (8, 6, 96), 5), "a100_2gpu_simai.xml": (None, (2, 6, 24), 2),
                "a100_pcie_pairs_azure_ncv4.xml": (None, (4, 0, 24), 1), "azure_ndv2-topo.xml": ("v100", (8, 0, 24), 1),
                "azure_ndv4-topo.xml": ("a100", (8, 6, 96), 8), "azure_ndv5-topo.xml": ("h100", (8, 4, 144), 8)}

    def test_each_gives_its_machine_and_runs(self):
        for name, (card, counts, nics) in self.MACHINES.items():
            with self.subTest(name):
                if card:
                    self.assertIn("add --gpu", self.refusal(SAMPLES / name))
                self.assertEqual(self.machine(SAMPLES / name, *(["--gpu", card] if card else []))[:3], counts)
                devices = json.loads((self.folder / "out.json").read_text())["devices"]
                self.assertEqual(sum(device["count"] for device in devices if device["kind"] == "nic"), nics)
                self.assertEqual(self.row(self.folder / "out.json", "all_reduce", "64K")["status"], "ok")

    def test_a_tree_with_no_classes_is_refused(self):
        self.assertIn("no device is marked as a GPU", self.refusal(SAMPLES / "aws_g5.48xl-topo.xml", "--gpu", "a10g"))
