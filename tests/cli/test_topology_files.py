"""Topology files on disk: how they find each other, how they may be saved, and their schema."""
import json
import shutil
import unittest

from harness import ROOT, NvsimTest, slow

try:
    import jsonschema
except ImportError:
    jsonschema = None

TOPOLOGIES = ROOT / "topologies"


class Files(NvsimTest):
    def expanded(self, topology, *args, **options):
        return json.loads(self.nvsim("export", topology, "--to", "json", *args, **options).stdout)

    def test_paths_are_relative_to_the_file_and_names_to_each_copy(self):
        (self.folder / "parts").mkdir()
        self.write("parts/node.json", {"extends": "dgx_a100", "set": {"gpu1/link0.lanes": 1, "nic*7.latency": "9us"}})
        self.write("parts/pair.json", {"devices": [{"include": "node.json", "count": 2}],
                                       "links": [{"from": "nic0", "to": "nic8"}]})
        machine = self.expanded(self.write("top.json", {"extends": "parts/pair.json"}))
        self.assertEqual([link["from"] for link in machine["links"] if "lanes" in link], ["gpu1", "gpu9"])
        self.assertEqual([(device["name"], device["node"]) for device in machine["devices"] if "latency" in device],
                         [("nic7", 0), ("nic15", 1)])

    def test_a_cycle_is_named(self):
        self.write("a.json", {"extends": "b.json"})
        self.write("b.json", {"devices": [{"include": "./a.json"}]})
        message = self.nvsim("info", "a.json", status=2, cwd=self.folder).stderr
        self.assertIn("b.json:4: devices[0].include: a cycle of included files: a.json -> b.json -> a.json", message)

    def test_includes_that_multiply_are_refused(self):
        def refusal(variables, devices):
            for level in range(12):
                entry = {"include": f"{level + 1}.json", "count": 10, "variables": variables}
                self.write(f"{level}.json", {"variables": {"copy": 0}, "devices": [entry]})
            self.write("12.json", {"variables": {"copy": 0}, "devices": devices})
            return self.nvsim("info", self.folder / "0.json", status=2).stderr
        self.assertIn("more than the limit", refusal({"copy": "i"}, []))
        self.assertIn("more than the limit", refusal({}, [{"kind": "gpu"}]))
        self.assertIn("no GPU", refusal({}, []))  # equal copies are expanded once, so this reaches no limit

    def test_copies_of_shipped_files_work_anywhere_and_prefer_their_neighbours(self):
        shutil.copy(TOPOLOGIES / "cluster_h100_ib.json", self.folder)
        self.assertEqual(self.expanded("cluster_h100_ib.json", cwd=self.folder), self.expanded("cluster_h100_ib"))
        self.write("dgx_h100.json", {"extends": "dgx_h100", "set": {"gpu.model": "h200"}})
        self.assertEqual(self.expanded("cluster_h100_ib.json", cwd=self.folder)["set"]["gpu.model"], "h200")
        self.assertEqual(self.expanded("cluster_h100_ib", cwd=self.folder)["set"]["gpu.model"], "h100")

    def test_encodings_and_line_ends_change_nothing(self):
        text = (TOPOLOGIES / "dgx_h100.json").read_text().replace("\n", "\r\n")
        clean = self.expanded("dgx_h100")
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
            self.assertEqual(self.expanded(self.write("saved.json", text.encode(encoding))), clean)

    @slow
    def test_sorting_keys_leaves_shipped_machines_as_they_are(self):
        (self.folder / "parts").mkdir()
        for path in [*TOPOLOGIES.glob("*.json"), *TOPOLOGIES.glob("parts/*.json")]:
            self.write(path.relative_to(TOPOLOGIES), json.dumps(json.loads(path.read_text()), sort_keys=True))
        for path in self.folder.glob("*.json"):
            self.assertTrue(self.expanded(path) == self.expanded(path.stem), path.name)

    @unittest.skipUnless(jsonschema, "needs python3-jsonschema")
    def test_shipped_files_fit_their_schemas(self):
        def validator(name):
            schema = json.loads((TOPOLOGIES / "schema" / name).read_text())
            jsonschema.Draft202012Validator.check_schema(schema)
            return jsonschema.Draft202012Validator(schema)

        validators = {"nvsim-topology": validator("topology.json"), "nvsim-hardware": validator("hardware.json")}
        paths = [path for path in TOPOLOGIES.rglob("*.json") if path.parent.name != "schema"]
        for path in [*paths, *(ROOT / "examples" / "topologies").glob("*.json")]:
            with self.subTest(path.name):
                content = json.loads(path.read_text(encoding="utf-8"))
                validators[content["format"]].validate(content)
        validators["nvsim-topology"].validate(self.expanded("gh200_quad"))
        self.assertFalse(validators["nvsim-topology"].is_valid({"links": [{"from": "a", "to": "b", "cuont": 2}]}))
