"""The progress line that a long call shows on a terminal or in a notebook."""
from __future__ import annotations

import sys
import time

_QUIET_S = 2.0


class ProgressLine:
    def __init__(self, wanted: bool) -> None:
        self._wanted = wanted and sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._start_s = time.monotonic()
        self._line = ""

    def __call__(self, stage: str, done_share: float) -> None:
        elapsed_s = time.monotonic() - self._start_s
        if self._wanted and elapsed_s > _QUIET_S:
            self._show(f"nvsim: {stage or 'loading'} {done_share:.0%}, {elapsed_s:.0f} s")

    def clear(self) -> None:
        self._show("")

    def _show(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:{len(self._line)}}\r", end="", file=sys.stderr, flush=True)
            self._line = line
