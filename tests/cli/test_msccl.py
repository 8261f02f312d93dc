"""--algo-file: MSCCL algorithms run, the data check proves or refutes them, and bad files name their fault."""
import re
import subprocess
import sys
import unittest

from harness import ROOT, NvsimTest

SAMPLES = sorted((ROOT.parent / "shared" / "samples" / "workloads" / "msccl").glob("*.xml"))


def halving_doubling(gpus, *options):
    script = ROOT / "examples" / "algorithms" / "halving_doubling.py"
    return subprocess.run([sys.executable, script, str(gpus), *options], check=True, capture_output=True,
                          text=True).stdout


def two_ranks(coll, steps, chunks=2, attributes=""):
    """One thread block on each of two GPUs. `steps(rank)` gives (type, source, destination, count), as in "i0"."""
    text = f'<algo coll="{coll}" proto="LL" ngpus="2" nchunksperloop="{chunks}" {attributes}>\n'
    for rank in (0, 1):
        text += f'<gpu id="{rank}"><tb id="0" send="{1 - rank}" recv="{1 - rank}" chan="0">\n'
        for s, (kind, source, destination, count) in enumerate(steps(rank)):
            text += (f'<step s="{s}" type="{kind}" srcbuf="{source[0]}" srcoff="{source[1:]}" '
                     f'dstbuf="{destination[0]}" dstoff="{destination[1:]}" cnt="{count}"/>\n')
        text += "</tb></gpu>\n"
    return text + "</algo>\n"


class Msccl(NvsimTest):
    def run_text(self, text, *args, machine="dgx_h100", size="1M"):
        return self.json("run", machine, "--algo-file", self.write("a.xml", text), "--sizes", size, *args)["results"][0]

    def refusal(self, text, *args, size="1M"):
        return self.nvsim("run", "dgx_h100", "--algo-file", self.write("a.xml", text), "--sizes", size, *args,
                          status=2).stderr

    def test_halving_doubling_is_right_for_every_power_of_two(self):
        for gpus in (1, 2, 4, 8, 16, 32):
            with self.subTest(gpus):
                row = self.run_text(halving_doubling(gpus), "--set", "nodes=4", machine="cluster_h100_ib", size="99K")
                self.assertEqual((row["collective"], row["gpus"], row["algo"], row["proto"], row["wrong"]),
                                 ("all_reduce", gpus, "msccl", "simple", 0))

    def test_it_sends_the_bytes_of_a_ring_at_the_rate_of_its_channels(self):
        """A thread block sends a slice in the time that its peer adds the last, so a rank's 2(n - 1)/n of the size
        leave no faster than one channel sends, and no slower than if sending and adding took turns."""
        row = self.run_text(halving_doubling(8), "--set", "nccl.simple_channel_gbs=5", size="1G")
        self.assertTrue(2.5 < row["busbw_gbs"] < 5, row["busbw_gbs"])
        self.assertNear(self.run_text(halving_doubling(8, "--channels", "4"), "--set", "nccl.simple_channel_gbs=5",
                                      size="1G")["busbw_gbs"], 4 * row["busbw_gbs"], 0.03)

    def test_the_manuals_ring_costs_what_the_built_in_one_does(self):
        text = re.search(r"```xml\n(.*?)```", (ROOT / "docs" / "msccl.md").read_text(), re.DOTALL)[1]
        ring = self.row("dgx_h100", "all_reduce", "1K", "-g", 2, "--algo", "ring", "--proto", "ll")
        self.assertNear(self.run_text(text, "--proto", "ll", size="1K")["time_us"], ring["time_us"], 0.02)

    def test_the_other_collectives_in_and_out_of_place(self):
        files = {
            "all_gather": two_ranks("allgather", lambda r: [
                ("cpy", "i0", f"o{r}", 1), ("s", "i0", "o0", 1), ("r", "i0", f"o{1 - r}", 1)],
                attributes='inplace="1" outofplace="1"'),
            "reduce_scatter": two_ranks("reduce_scatter", lambda r: [
                ("s", f"i{1 - r}", "o0", 1), ("rrc", f"i{r}", "o0", 1)], attributes='inplace="1" outofplace="1"'),
            "alltoall": two_ranks("alltoall", lambda r: [
                ("s", f"i{1 - r}", "o0", 1), ("cpy", f"i{r}", f"o{r}", 1), ("r", "i0", f"o{1 - r}", 1)]),
        }
        for collective, text in files.items():
            with self.subTest(collective):
                row = self.run_text(text)
                self.assertEqual((row["collective"], row["size_bytes"], row["wrong"]), (collective, 2**20, 0))
                self.assertIn("fails the data check", self.refusal(text.replace('srcoff="1"', 'srcoff="0"')
                                                                   .replace('dstoff="1"', 'dstoff="0"')))

    def test_a_reduction_turned_into_a_copy_names_the_rank_and_chunk(self):
        text = halving_doubling(4).replace('type="rrc"', 'type="r"', 1)
        self.assertRegex(self.refusal(text), r"rank 0, output chunk 0: .* all 4 ranks, but gpu 0 tb 3 step 0 "
                                             r"\(line \d+\) leaves 3 contributions")
        self.assertIsNone(self.run_text(text, "-c", 0)["wrong"])

    def test_a_missing_dependency_is_a_race(self):
        text = halving_doubling(4).replace('depid="1" deps="0"', 'depid="-1" deps="-1"', 1)
        self.assertRegex(self.refusal(text), r"rank 0, input chunk 1: gpu 0 tb \d step 0 .* and gpu 0 tb \d .* race")

    def test_a_deadlock_names_the_steps_that_wait(self):
        text = two_ranks("allreduce", lambda r: [("rrc", "i0", "o0", 2), ("s", "i0", "o0", 2)])
        for check in (0, 1):
            self.assertIn("deadlock: gpu 0 tb 0 step 0 (line 3) waits for data from gpu 1 tb 0 step 0 (line 7), "
                          "which waits for data from gpu 0", self.refusal(text, "-c", check))

    def test_full_buffers_deadlock_only_at_large_sizes(self):
        """LL buffers 8 messages of 32 KiB, and each rank sends the whole size before it receives."""
        text = two_ranks("allreduce", lambda r: [("s", "i0", "o0", 16), ("rrc", "i0", "o0", 16)], chunks=16)
        self.assertEqual(self.run_text(text, size="256K")["wrong"], 0)
        self.assertRegex(self.refusal(text, size="4K,257K"), "at 257 KiB: .*waits for buffer space at gpu 1")

    def test_rotated_channels_use_every_link_of_a_hypercube(self):
        """A 2 x 2 x 2 torus is a cube. Plain channels take its dimensions in turn, and rotated ones all three."""
        def time_us(*options):
            file = self.write("a.xml", halving_doubling(8, "--channels", "6", *options))
            cube = ("--set", "x=2", "--set", "y=2", "--set", "z=2", "--set", "nccl.ideal=on")
            return self.json("run", "torus", *cube, "--algo-file", file, "--sizes", "24M")["results"][0]["time_us"]

        self.assertNear(time_us() / time_us("--rotate"), 3, 0.1)

    def test_bad_files_name_the_line_and_the_cause(self):
        good = halving_doubling(2)
        for old, new, message in [
            ("</algo>", "", r":\d+: not well-formed"),
            ("<algo ", "<!DOCTYPE a [<!ENTITY b 'c'>]><algo ", ":1: .*DOCTYPE"),
            ("<algo ", "<system ", ":1: expected MSCCL's <algo>"),
            ('coll="allreduce"', 'coll="custom"', ":1: coll: "),
            (' proto="Simple"', "", ':1: the attribute "proto" is missing'),
            ('ngpus="2"', 'ngpus="3"', 'no <gpu id="2">'),
            ('nchunksperloop="2"', 'nchunksperloop="8000000"', ":1: .*limit"),
            ('<gpu id="1"', '<gpu id="0"', ":12: gpu 0 is described twice"),
            ('<tb id="1"', '<tb id="7"', ":7: id is 7 where 1 is next"),
            ('send="1"', 'send="0"', ":3: gpu 0 is its own peer"),
            ('send="1"', 'send="-1"', ":4: type s sends"),
            ('type="s"', 'type="send"', ":4: type: "),
            ('cnt="1"', 'cnt="2"', ":4: srcoff 1 and cnt 2 run past the end of buffer i"),
            ('type="s"', 'type="nop"', r":\d+: gpu 0 has no send on channel 0"),
            ('depid="1"', 'depid="5"', ":5: depid: gpu 0 has no tb 5"),
            ('deps="0"', 'deps="9"', ":5: deps: gpu 0 tb 1 has no step 9"),
            ('hasdep="1"', 'hasdep="0"', None),
        ]:
            with self.subTest(new or old):
                text = good.replace(old, new, 1 if message else -1)
                self.assertRegex(self.refusal(text), message or ':5: .*line 8, which has hasdep="0"')

    def test_options_may_not_contradict_the_file(self):
        text = halving_doubling(4)
        for options, message in [("-g 8", "for 4 GPUs, not 8"), ("--collective alltoall", "for all_reduce alone"),
                                 ("--algo ring", "--algo-file")]:
            with self.subTest(options):
                self.assertIn(message, self.refusal(text, *options.split()))
        self.assertIn("--algo-file", self.nvsim("run", "dgx_h100", "--algo", "msccl", status=2).stderr)

    def test_a_result_can_be_checked_again(self):
        result = self.folder / "result.json"
        self.nvsim("run", "dgx_h100", "--algo-file", self.write("a.xml", halving_doubling(4)), "--gpus", "4-7",
                   "--sizes", "64K", "--output", result)
        self.nvsim("check", result)

    @unittest.skipUnless(SAMPLES, "no real MSCCL files beside the checkout")
    def test_real_files_pass_until_a_reduction_becomes_a_copy(self):
        for sample in SAMPLES:
            with self.subTest(sample.name):
                text = sample.read_text()
                self.assertEqual(self.run_text(text, size="36K")["wrong"], 0)
                for reduction, copy in (('type="rrc"', 'type="r"'), ('type="re"', 'type="cpy"')):
                    if reduction in text:
                        self.assertRegex(self.refusal(text.replace(reduction, copy, 1)), r"rank \d, output chunk \d")
