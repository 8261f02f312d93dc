"""Runs the `sh` blocks of the README and of every page in docs/, and follows every relative link.

With NVSIM_UPDATE_FIGURES set, each tutorial's figure is replaced by the one that its commands draw.
"""
import os
import re
import shutil
import subprocess
import textwrap

from harness import NVSIM, ROOT, NvsimTest, slow

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    return "".join(textwrap.dedent(body) for language, body in blocks if language == "sh")


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The fragments that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ +(.*?) *$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Docs(NvsimTest):
    @slow
    def run_page(self, page):
        """Runs a page's blocks as one script, in a folder that looks like a built checkout."""
        for name in ("topologies", "examples"):
            shutil.copytree(ROOT / name, self.folder / name)
        done = subprocess.run(["bash", "-e", "-x", "-c", commands(page)], cwd=self.folder, timeout=600,
                              env={**os.environ, "PATH": os.path.dirname(NVSIM) + os.pathsep + os.environ["PATH"]},
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        self.assertEqual(done.returncode, 0, f"{page.name}\n{done.stderr[-2000:]}")
        if page.parent.name == "tutorials":
            figure = page.with_suffix(".svg")
            self.assertIn("<svg", (self.folder / figure.name).read_text(encoding="utf-8"))
            if os.environ.get("NVSIM_UPDATE_FIGURES"):
                shutil.copy(self.folder / figure.name, figure)

    @slow
    def test_the_readme_shows_real_output(self):
        text = (ROOT / "README.md").read_text(encoding="utf-8")
        study, shown = re.search(r"\$ nvsim sweep (\S+) --output \S+\n(.*?)```", text, re.DOTALL).groups()
        printed = self.nvsim("sweep", study, "--output", self.folder / "out").stdout
        for old, new in zip(shown.split(), printed.split(), strict=True):
            if old[0].isdigit():
                self.assertNear(float(old), float(new), 0.01)
            else:
                self.assertEqual(old, new)

    def test_the_readme_repeats_the_errors_of_the_manual(self):
        readme, accuracy, training = map(prose, (PAGES[0], ROOT / "docs/accuracy.md", ROOT / "docs/training.md"))
        self.assertEqual(re.findall(r"\| ([\d.]+%)", readme), re.findall(r"\*\*([\d.]+%)\*\*", accuracy))
        (step_error,) = re.findall(r"Each publisher left out of the fit \| ([\d.]+%)", training)
        self.assertIn(f"a mean of {step_error}", readme)

    def test_the_readme_lists_every_page(self):
        text = (ROOT / "README.md").read_text(encoding="utf-8")
        self.assertEqual([page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in text], [])

    def test_relative_links_resolve(self):
        broken = []
        for page in [*PAGES, *ROOT.glob("examples/**/*.md")]:
            for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
                if re.match(r"[a-z]+:", link):
                    continue
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])


# A test per page, so that one can be run alone: python3 -m unittest test_docs -k faults
for runnable in filter(commands, PAGES):
    setattr(Docs, f"test_commands_of_{runnable.parent.name}_{runnable.stem}",
            lambda self, page=runnable: self.run_page(page))
