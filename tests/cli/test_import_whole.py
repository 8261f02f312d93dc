"""nvsim import uses or names all that a file states, and makes clusters that are wired right."""
import json

from harness import slow
from test_import import EXAMPLE, ImportTest, gpu, pci, system, uniform

SWITCH, BRIDGE = ("fffffff:ff:ff.0", 18, "0x068000"), "0x060400"
NIC_GBS = 50 * 4096 / 4178  # 400GbE, less RoCE's headers


def nic(number, speed=400000, gdr=1, name="mlx5_{}"):
    net = f'<nic><net name="{name.format(number)}" speed="{speed}" gdr="{gdr}"/></nic>'
    return pci(f"0000:a{number}:00.0", "0x020000", net)


def h100_host(nic_of=nic, spare=""):
    """Eight GPUs, each under a switch with a NIC."""
    pairs = [pci(f"0000:f{n}:00.0", BRIDGE, gpu(n, SWITCH) + nic_of(n)) for n in range(8)]
    return system("".join(pairs[:4]) + spare, "".join(pairs[4:]))


def two_trays():
    """Grace trays of four GPUs in one NVLink domain, where rank 5 has lost its NVLinks."""
    def module(rank):
        links = "" if rank == 5 else '<nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/>'
        return pci(f"000{rank % 4}:06:00.0", "0x030200", f'<gpu dev="{rank % 4}" rank="{rank}">{links}'
                   '<c2c bw="44712" count="5"/></gpu>', 'device="0x31c2" link_speed="16.0 GT/s PCIe" link_width="1"')
    cpus = [f'<cpu host_hash="0x{c // 2}" numaid="{c % 2}">{module(2 * c)}{module(2 * c + 1)}{nic(c % 2)}</cpu>'
            for c in range(4)]
    return f"<system>{''.join(cpus)}</system>"


def all_sys(beside):
    """Eight H100 whose driver prints SYS even within a socket. NIC n is beside GPU beside[n], or none."""
    rows = [[f"GPU{g}"] + ["X" if g == other else "NV18" for other in range(8)]
            + ["PIX" if near == g else "SYS" for near in beside] + ["0-47" if g < 4 else "48-95"] for g in range(8)]
    rows += [[f"NIC{n}"] + ["PIX" if near == g else "SYS" for g in range(8)]
             + ["X" if n == other else "SYS" for other in range(len(beside))] for n, near in enumerate(beside)]
    return "".join(" ".join(row) + "\n" for row in rows)


class WholeTest(ImportTest):
    def count(self, kind):
        flat = json.loads(self.nvsim("export", self.folder / "out.json", "--to", "json").stdout)
        return sum(device.get("count", 1) for device in flat["devices"] if device["kind"] == kind)

    def by_hand(self, nics):
        return self.write("cluster.json", {
            "extends": "parts/leaf_spine.json", "variables": {"nodes": 2, "nics": nics},
            "set": {"infiniband.generation": "ndr"},
            "devices": [{"include": "out.json", "count": "nodes", "node": "i"}]})

    def ring_gbs(self, topology, *args):
        return self.row(topology, "all_reduce", "1G", "--algo", "ring", *args)["busbw_gbs"]


class Stated(WholeTest):
    def test_every_host_of_a_domain_with_its_c2c_links(self):
        self.assertEqual(self.machine(two_trays())[:3], (8, 18, 7 * 18))
        self.assertIn("gpu5 (rank 5) has no NVLink", self.said)
        self.assertIn("Unused: the PCIe link from a GPU to its CPU", self.said)
        machine = self.folder / "out.json"
        self.assertEqual(self.json("info", machine)["nodes"], 2)
        copy = self.row(machine, "p2p", "256M", "--from", "memory0", "--to", "gpu0")
        self.assertNear(copy["busbw_gbs"], 5 * 44.712 * 256 / 272, 0.01)
        self.assertEqual(self.row(machine, "alltoall", "1M")["status"], "ok")

    def test_hosts_that_no_nvlink_joins_are_named(self):
        hosts = "".join(f'<cpu host_hash="{host}">{gpu(0)}</cpu>' for host in (1, 2))
        self.imported(f"<system>{hosts}</system>", "--gpu", "l4")
        self.assertIn("Unused: 1 of the file's 2 hosts", self.said)

    def test_a_nics_speed_and_gdr_hold_in_any_cluster(self):
        self.imported(h100_host(lambda n: nic(n, 200000, gdr=0)))
        self.assertIn("GPUDirect RDMA is off", self.said)
        self.assertLess(self.ring_gbs(self.by_hand(8)), 0.5 * 8 * 25)
        self.assertTrue(0.9 < self.ring_gbs(self.by_hand(8), "--set", "gpudirect.rdma=on") / (8 * 25) < 1)

    def test_one_nic_without_gdr_is_set_apart(self):
        settings = self.imported(h100_host(lambda n: nic(n, gdr=int(n != 3))))["set"]
        self.assertEqual([item for item in settings.items() if "gpudirect" in item[0]], [("nic3.gpudirect", False)])

    def test_what_is_not_used_is_named(self):
        text = system(gpu(0, extra='link_speed="2.5 GT/s PCIe"') + pci("0000:77:00.0", "0x010802") + "<pcilink/>", "")
        self.imported(text + text, "--gpu", "l4")
        for words in ('link_speed="2.5 GT/s PCIe"', "0000:77:00.0", "<pcilink>", "NUMA nodes that have no GPU",
                      "more than one <system>"):
            self.assertIn(words, self.said)
        self.imported(uniform(2, "NV4") + "GPU 0: NVIDIA RTX A6000\n  Link 0: 14.062 GB/s\n")
        self.assertIn("Unused: the rates of single NVLinks", self.said)

    def test_sockets_are_not_numa_nodes(self):
        cpus = "".join(f'<cpu numaid="{numa}" vendor="AuthenticAMD">{gpu(n)}</cpu>'
                       for n, numa in enumerate((3, 1, 7, 5)))
        links = self.uplinks(f"<system>{cpus}</system>", "--gpu", "l4")
        self.assertEqual([links[f"gpu{n}"]["to"] for n in range(4)], ["cpu0", "cpu0", "cpu1", "cpu1"])
        self.assertIn("xgmi", self.said)
        self.imported(all_sys([0, 2, 4, 6, None, None]), "--gpu", "h100")
        self.assertEqual(self.count("cpu"), 2)

    def test_nic_rows_without_columns(self):
        links = self.uplinks(uniform(2, "NV8") + "NIC0 NODE PIX\nNIC1 PIX NODE\n", "--gpu", "h800")
        self.assertEqual([links["nic0"]["to"], links["nic1"]["to"]], [links["gpu1"]["to"], links["gpu0"]["to"]])
        self.assertIn("topo.txt:4: NIC0 has no column", self.refusal(uniform(2, "NV8") + "NIC0 PIX\n", "--gpu", "h800"))

    def test_todays_cards(self):
        for name, model in [("NVIDIA GeForce RTX 5090", "rtx5090"), ("RTX PRO 6000 Blackwell", "rtxpro6000"),
                            ("RTX 6000 Ada", "rtx6000ada"), ("A5000", "a5000"), ("L20", "l20"),
                            ("2080 Ti", "rtx2080ti"), ("GB300", "gb300"), ("NVIDIA RTX A6000", "a40")]:
            self.assertEqual(self.imported(uniform(2, "PHB"), "--gpu", name)["set"]["gpu.model"], model)

    @slow
    def test_gpu_model_takes_every_card(self):
        cards = self.refusal(EXAMPLE, "--gpu", "none").strip().split(": ")[-1].split(", ")
        self.assertGreater(len(cards), 35)
        for card in cards:
            self.nvsim("info", "pcie_8gpu", "--set", f"gpu.model={card}")


class Clusters(WholeTest):
    def test_nodes_takes_the_nics_beside_the_gpus(self):
        self.imported(all_sys([None, 1, 3, 5, 7, None]), "--gpu", "h100", "--nodes", "2", "--network", "400g")
        self.assertIn("Unused, and left out: NIC0, NIC5", self.said)
        self.assertNear(self.ring_gbs(self.folder / "out.json"), 4 * NIC_GBS, 0.05)
        self.assertEqual(self.json("info", self.folder / "out.json", "--set", "nodes=3")["gpus"], 24)

    def test_the_network_follows_the_nics(self):
        for name, speed, network in [("mlx5_{}", 200000, {"infiniband.generation": "hdr"}),
                                     ("rocep{}s0", 400000, {"ethernet.generation": "400g"})]:
            text = h100_host(lambda n: nic(n, speed, name=name), spare=nic(9, 25000, name="eth0"))
            cluster = self.imported(text, "--nodes", "4")
            self.assertEqual((cluster["set"], cluster["variables"]["nics"]), (network, 8))

    def test_nics_lists_them_as_nccl_does(self):
        cluster = self.imported(h100_host(), "--nodes", "2", "--nics", "^mlx5_0,mlx5_1,mlx5_2,mlx5_4:1,mlx5_5,mlx5_6")
        names = [value for key, value in cluster["devices"][0]["include"]["set"].items() if key.endswith(".hca")]
        self.assertEqual(names, ["mlx5_3", "mlx5_7"])
        self.assertIn("no NIC called 'mlx5_8'; it has mlx5_0, mlx5_1", self.refusal(h100_host(), "--nics", "mlx5_8"))

    def test_a_domain_is_copied_whole(self):
        self.imported(two_trays(), "--nodes", "4")
        self.assertEqual((self.count("gpu"), self.count("nvswitch")), (16, 36))
        self.assertIn("a multiple of 2", self.refusal(two_trays(), "--nodes", "3"))

    def test_a_cluster_that_would_be_miswired_is_refused(self):
        self.assertIn("needs a NIC", self.refusal(uniform(2, "PHB"), "--gpu", "l4", "--nodes", "2"))
        self.assertIn("add --nodes", self.refusal(h100_host(), "--network", "ndr"))
        self.imported(all_sys([0, 2, 4, 6, None, None]), "--gpu", "h100")
        self.assertIn("a node has 6 NICs and nics is 4", self.nvsim("info", self.by_hand(4), status=2).stderr)
        self.imported(all_sys([0, 2, 4, 6, None, None]), "--gpu", "h100", "--nics", "^NIC4,NIC5")
        self.assertNear(self.ring_gbs(self.by_hand(4)), 4 * 50, 0.05)
