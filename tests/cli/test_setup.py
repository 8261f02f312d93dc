"""The set-up scripts, on pretend systems whose programs only record their calls, and the layer check."""
import shutil
import subprocess
import sys

from harness import ROOT, NvsimTest

LIBRARIES = "libsimgrid-dev libcjson-dev libexpat1-dev check"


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


class Layers(NvsimTest):
    def test_only_includes_from_above_are_named(self):
        for folder in ("base", "sim"):
            (self.folder / folder).mkdir()
            self.write(f"{folder}/a.c", '#include "base/a.h"\n#include "sim/a.h"\n#include <simgrid/actor.h>\n')
        done = subprocess.run([sys.executable, ROOT / ".ci/check_layers.py", "."], cwd=self.folder,
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertEqual([line.split(": ")[0] for line in done.stderr.splitlines()], ["base/a.c:2", "base/a.c:3"])
