"""What every command shares: help, option forms, output files and exit statuses."""
import json
import os
import pty
import re
import resource
import stat
import subprocess

from harness import NVSIM, NvsimTest, slow

QUICK = ["run", "dgx_h100", "--collective", "p2p", "--sizes", "1K"]


class Usage(NvsimTest):
    def refused(self, *args):
        done = self.nvsim(*args, status=2)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        return done.stderr

    def test_version(self):
        self.assertRegex(self.nvsim("--version").stdout, r"^nvsim \d+\.\d+\.\d+\n$")

    @slow
    def test_every_command_has_help_with_examples_that_use_its_own_options(self):
        listing = self.nvsim("--help").stdout.split("Commands:")[1].split("Examples:")[0]
        commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
        self.assertLessEqual({"run", "check", "sweep"}, set(commands))
        for command in commands:
            text = self.nvsim(command, "--help").stdout
            self.assertEqual(text, self.nvsim("help", command).stdout)
            options, examples = text.split("Examples:")
            for example in re.findall(rf"nvsim {command} [^|\n]*", examples):
                for option in re.findall(r" (--[\w-]+)", example):
                    self.assertIn(option, options, example)

    def test_slips_get_the_nearest_name(self):
        self.assertIn("'run'", self.refused("rnu"))
        self.assertIn("nvsim run dgx_h100", self.refused("dgx_h100"))
        self.assertIn("'--collective'", self.refused("run", "dgx_h100", "--colective", "p2p"))
        self.assertIn("'--explain'", self.refused("run", "dgx_h100", "-explain"))
        self.assertIn("'all_reduce'", self.refused("run", "dgx_h100", "--collective", "all_redcue"))
        self.assertIn("'json'", self.refused(*QUICK, "--format", "jsno"))

    def test_missing_and_extra_words(self):
        self.assertIn("--help", self.refused())
        self.assertIn("TOPOLOGY", self.refused("run"))
        self.assertIn("'extra'", self.refused("run", "dgx_h100", "extra"))
        self.assertIn("--output needs a value", self.refused("run", "dgx_h100", "--output", "--explain"))
        self.assertIn("takes no value", self.refused("run", "dgx_h100", "--explain=yes"))

    def test_values_may_be_attached(self):
        apart = self.nvsim("run", "dgx_h100", "--collective", "reduce", "-g", "2", "-b", "1K", "-e", "2K")
        attached = self.nvsim("run", "--collective=reduce", "-g2", "-b1K", "--maxbytes=2K", "--", "dgx_h100")
        self.assertEqual(apart.stdout, attached.stdout)

    def test_control_characters_do_not_reach_the_terminal(self):
        self.assertNotIn("\x1b", self.refused("run", "dgx_h100", "--algo", "\x1b[2J"))


class Output(NvsimTest):
    def test_the_name_implies_the_format_unless_one_is_given(self):
        for name, extra, start in (("a.json", [], "{"), ("a.CSV", [], "collective,"), ("a.txt", [], "#"),
                                   ("b.json", ["--format", "table"], "#")):
            self.assertEqual(self.nvsim(*QUICK, "--output", self.folder / name, *extra).stdout, "")
            self.assertTrue((self.folder / name).read_text().startswith(start), name)

    def test_a_failed_write_leaves_the_earlier_file_whole(self):
        path = self.write("result.json", "earlier")
        done = subprocess.run([NVSIM, *QUICK, "--output", path], capture_output=True, text=True,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)))
        self.assertEqual(done.returncode, 4)
        self.assertIn(f"cannot write {path}", done.stderr)
        self.assertEqual(path.read_text(), "earlier")
        self.assertEqual(os.listdir(self.folder), ["result.json"])

    def test_a_path_that_cannot_be_written_fails_before_simulating(self):
        for path in (self.folder / "absent" / "page.html", self.folder):
            done = self.nvsim(*QUICK, "--html", path, status=4)
            self.assertEqual(done.stdout, "")
            self.assertIn(str(path), done.stderr)

    def test_outputs_replace_neither_inputs_nor_each_other(self):
        machine = self.write("machine.json", {"extends": "dgx_h100"})
        self.nvsim("run", machine, *QUICK[2:], "--output", machine, status=2)
        self.assertIn("extends", machine.read_text())
        self.nvsim(*QUICK, "--html", self.folder / "x", "--trace", self.folder / "x", status=2)

    def test_links_and_permissions_survive(self):
        target = self.write("target.json", "earlier")
        target.chmod(0o640)
        link = self.folder / "link.json"
        link.symlink_to("target.json")
        self.nvsim(*QUICK, "--output", link)
        self.assertTrue(link.is_symlink())
        self.assertEqual(json.loads(target.read_text())["format"], "nvsim-result")
        self.assertEqual(stat.S_IMODE(target.stat().st_mode), 0o640)

    def test_a_pipe_is_written_in_place(self):
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.nvsim(*QUICK, "--format", "csv", "--output", pipe)
        self.assertTrue(os.read(reader, 4096).startswith(b"collective,"))
        self.assertTrue(pipe.is_fifo())

    def test_an_open_descriptor_keeps_what_it_had(self):
        path = self.write("log", "earlier\n")
        with open(path, "a") as log:
            subprocess.run([NVSIM, *QUICK, "--format", "csv", "--output", "/dev/fd/1"], stdout=log, check=True)
        self.assertTrue(path.read_text().startswith("earlier\ncollective,"))

    def test_a_full_disk_on_stdout_is_exit_4(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run([NVSIM, *QUICK], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 4)
        self.assertIn("No space left", done.stderr)

    def test_a_closed_stdout_is_exit_4(self):
        done = subprocess.run([NVSIM, *QUICK], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
        self.assertEqual(done.returncode, 4)

    def test_a_closed_pipe_ends_the_run_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([NVSIM, "run", "dgx_h100"], stdout=writer, stderr=subprocess.PIPE, text=True)
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr), (4, ""))

    def test_a_terminal_gets_a_progress_bar(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        command = [NVSIM, "sweep", *QUICK[1:], "--vary", "seed=1..50000", "-j1", "--output", self.folder]
        with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as sweep:
            os.close(terminal)
            shown = b""
            try:
                while b" left" not in shown:
                    shown += os.read(screen, 4096)
            finally:
                sweep.kill()
        self.assertRegex(shown.decode(), r"\[[#-]+\] +\d+% +\d+ (s|min|h)")
