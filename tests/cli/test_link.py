"""`nvsim link` against exact arithmetic, and against the simulator where errors can be counted."""
import math
from fractions import Fraction

from harness import NvsimTest, slow


def binomial_tail(n, k, bits, ber):
    """In rational numbers, so that nothing underflows."""
    wrong = 1 - (1 - Fraction(ber)) ** bits
    return float(1 - sum(math.comb(n, i) * wrong**i * (1 - wrong) ** (n - i) for i in range((n - k) // 2 + 1)))


class ErrorBudget(NvsimTest):
    def budget(self, *args):
        (row,) = self.json("link", "dgx_h100", *args)["results"]
        return row

    def test_rs544_at_1e_4(self):
        self.assertNear(self.budget("--fec", "rs(544,514)", "--ber", "1e-4")["codeword_error_rate"], 1.360e-18, 5e-4)

    def test_rates_are_exact_down_to_1e_300(self):
        for code, ber in [((255, 223, 8), "2e-20"), ((255, 223, 8), "5e-3"), ((15, 13, 4), "1e-151")]:
            row = self.budget("--fec", "rs(%d,%d,%d)" % code, "--ber", ber)
            self.assertNear(row["codeword_error_rate"], binomial_tail(*code, ber), 1e-7)
        self.assertLess(row["codeword_error_rate"], 1e-298)

    def test_without_a_code_each_wrong_bit_is_a_retry(self):
        row = self.budget("--fec", "none", "--ber", "1e-15")
        line_bits_per_s = 2 * 100e9 * 544 / 514  # two lanes, whose room for parity now carries data
        self.assertNear(row["retry_interval_s"], 1 / (2 * line_bits_per_s * 1e-15), 1e-6)
        self.assertNear(row["machine_retry_interval_s"], row["retry_interval_s"] / 144, 1e-6)
        self.assertNear(row["worst_ber"], 1 / (144 * 2 * line_bits_per_s * 3600), 1e-6)

    def test_a_clean_link_pays_only_parity_and_never_retries(self):
        row = self.budget("--ber", "0", "--set", "nvlink.delay=100ns")
        self.assertIsNone(row["retry_interval_s"])
        self.assertNear(row["goodput_share"], 514 / 544, 1e-8)
        self.assertNear(row["latency_ns"], 100 + (256 + 40) / 25, 1e-8)

    def test_the_worst_rate_just_meets_its_target(self):
        worst = self.budget("--ber", "0", "--target", "1.360e-18")["worst_ber"]
        self.assertNear(worst, 1e-4, 1e-4)

    def test_bursts_that_never_end_are_independent_errors(self):
        row = self.budget("--ber", "0", "--burst-length", "1e15", "--burst-gap", "1", "--burst-rate", "1e-4")
        self.assertNear(row["codeword_error_rate"], 1.360e-18, 5e-4)

    def test_interleaving_spreads_bursts_and_adds_a_codeword_of_delay(self):
        one, two = self.json("link", "dgx_h100", "--ber", "0", "--burst-length", "100", "--burst-gap", "1e12",
                             "--interleave", "1,2")["results"]
        self.assertLess(two["codeword_error_rate"], one["codeword_error_rate"] / 2)
        self.assertNear(two["latency_ns"] - one["latency_ns"], 5140 / 200, 1e-3)

    @slow
    def test_it_agrees_with_simulated_counts(self):
        for link, run in [("--ber 1.2e-3", "--set nvlink.ber=1.2e-3"),
                          ("--ber 1e-7 --burst-length 100 --burst-gap 3e5", "--fault burst,length=100,gap=3e5")]:
            with self.subTest(link):
                budget = self.budget(*link.split())
                counters = self.row("dgx_h100", "p2p", "128M", "--fidelity", "packet", *run.split())["counters"]
                expected = counters["fec_codewords"] * budget["codeword_error_rate"]
                self.assertGreater(expected, 400)
                self.assertAlmostEqual(counters["fec_uncorrectable"], expected, delta=4 * math.sqrt(expected))

    def test_goodput_is_that_of_a_simulated_copy_over_one_hop(self):
        noisy = ("--set", "nvlink.ber=1e-6")
        (budget,) = self.json("link", "dgx1_p100", "--ber", "1e-6")["results"]
        copy = self.row("dgx1_p100", "p2p", "256M", "--fidelity", "packet", *noisy)
        self.assertNear(copy["busbw_gbs"], budget["goodput_gbs"], 0.02)

    def test_it_works_under_check_and_sweep_and_draws(self):
        self.nvsim("link", "dgx_h100", "--fec", "none,rs(255,223,8)", "--output", "a.json", "--html", "a.html",
                   "--svg", "a.svg", cwd=self.folder)
        self.assertIn("rs(255,223,8)", (self.folder / "a.svg").read_text())
        self.nvsim("check", "a.json", cwd=self.folder)
        table = self.nvsim("sweep", "dgx_h100", "--ber", "1e-4", "--vary", "fec=rs528,rs544", "--output", "s",
                           cwd=self.folder).stdout
        self.assertIn("e-18", table)
        self.assertIn("e-18", (self.folder / "s/results.csv").read_text())

    def test_bad_input_names_its_option(self):
        for line in ["--fec rs999", "--ber 0.6", "--ber x", "--interleave 0", "--target soon", "--target 2",
                     "--burst-gap 5", "--link-kind c2c", "--fec rs(4095,4000,12) --burst-length 9"]:
            with self.subTest(line):
                self.assertIn(line.split()[0] + ":", self.nvsim("link", "dgx_h100", *line.split(), status=2).stderr)
