"""The set-up scripts, on pretend systems whose programs only record their calls, and the layer check."""
import shutil
import subprocess
import sys

from harness import ROOT, NvsimTest

LIBRARIES = "libsimgrid-dev libcjson-dev libexpat1-dev libyajl-dev zlib1g-dev check"


class Setup(NvsimTest):
    def run_tests_script(self, *programs, user=0, has_libraries=False):
        """Returns the finished tests/run.sh of a copy in a folder with a space, and what it called."""
        checkout, tools, calls = self.folder / "my nvsim", self.folder / "bin", self.write("calls", "")
        for folder in (tools, checkout / "build", checkout / "tests", checkout / "examples"):
            folder.mkdir(parents=True)
        for script in ("tests/run.sh", "examples/setup.sh"):
            shutil.copy(ROOT / script, checkout / script)
        for name in ("bash", "env", "dirname", "getconf"):
            (tools / name).symlink_to(shutil.which(name))
        bodies = {name: f'echo {name} "$@" >>"{calls}"'
                  for name in ("cc", "c++", "make", "cmake", "ctest", "python3", *programs)}
        bodies.update({"id": f"echo {user}", "pkg-config": f"exit {int(not has_libraries)}"})
        for name, body in bodies.items():
            self.write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
        done = subprocess.run([checkout / "tests/run.sh"], cwd="/", env={"PATH": str(tools)},
                              capture_output=True, text=True)
        return done, calls.read_text()

    def test_root_installs_what_is_missing_then_builds_and_tests(self):
        done, calls = self.run_tests_script("apt-get", "sudo")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(calls, rf"\napt-get install .*recommends {LIBRARIES}\ncmake .*Release.*\ncmake .*\nctest")
        self.assertNotIn("sudo", calls)

    def test_a_user_goes_through_sudo(self):
        _, calls = self.run_tests_script("apt-get", "sudo", user=1000)
        self.assertRegex(calls, rf"sudo .*apt-get install .*{LIBRARIES}")
        self.assertNotRegex(calls, "sudo .*cmake")

    def test_a_user_without_sudo_is_given_the_command(self):
        done, calls = self.run_tests_script("apt-get", user=1000)
        self.assertEqual((done.returncode, calls), (1, ""))
        self.assertIn(f"apt-get install {LIBRARIES}", done.stderr)

    def test_another_system_is_told_the_packages(self):
        done, calls = self.run_tests_script()
        self.assertEqual((done.returncode, calls), (1, ""))
        self.assertIn(LIBRARIES, done.stderr)

    def test_a_complete_system_installs_nothing(self):
        done, calls = self.run_tests_script("apt-get", "sudo", user=1000, has_libraries=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("apt-get", calls)

    def test_every_recipe_names_every_library(self):
        for recipe in ("docs/development.md", "src/python/wheel_backend.py", "examples/ci/github-actions.yml",
                       "examples/ci/gitlab-ci.yml"):
            with self.subTest(recipe):
                self.assertIn(LIBRARIES.removesuffix(" check"), (ROOT / recipe).read_text())


class SourceCheck(NvsimTest):
    def problems(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(name, "/* A job. */\n" + text)
        done = subprocess.run([sys.executable, ROOT / ".ci/check_source.py", "."], cwd=self.folder,
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        return done.stderr.splitlines()

    def test_only_includes_from_later_layers_are_named(self):
        text = '#include "base/a.h"\n#include "sim/a.h"\n#include <simgrid/actor.h>\n'
        lines = self.problems({"base/json/a.c": text, "sim/a.c": text})
        self.assertEqual([line.split(": ")[0] for line in lines], ["base/json/a.c:3", "base/json/a.c:4", "sim/a.c:4"])

    def test_a_type_has_one_definition(self):
        lines = self.problems({"base/a.h": "typedef struct {\n} nv_step;\n", "sim/a.c": "struct nv_step {\n};\n",
                               "sim/b.h": "typedef struct nv_step nv_step;\n"})
        self.assertEqual(lines, ["nv_step is defined in base/a.h and in sim/a.c"])

    def test_a_function_must_be_used(self):
        lines = self.problems({
            "base/a.h": "bool nv_called(void);\nconst char *nv_idle(int a,\n    int b);\n",
            "base/a.c": "/* nv_idle() */\nconst char *nv_idle(int a, int b)\n{\n    nv_called();\n}\n"})
        self.assertEqual(lines, ["base/a.h: nothing uses nv_idle"])

    def test_folders_and_files_are_bounded(self):
        lines = self.problems({f"sim/{n}.c": "" for n in range(31)} | {"base/a.c": "\n" * 600})
        self.assertEqual([line.split(": ")[0] for line in lines], ["base/a.c", "sim"])
