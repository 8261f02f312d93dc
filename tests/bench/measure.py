"""Runs a command, and measures its time and the peak memory of all its processes together."""
import os
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Sample:
    wall_s: float
    cpu_s: float
    memory_mb: float
    output: str


def tree_memory_kib(pid: int) -> int:
    """The proportional set size, so that pages that workers share count once."""
    try:
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (OSError, IndexError):  # it has just ended
        return 0
    return int(own) + sum(tree_memory_kib(int(child)) for child in children)


def measure(command: list[str]) -> Sample:
    """Memory is the larger of the sampled total and the exact peak of any one process."""
    ended = threading.Event()
    totals_kib = [0]

    def watch(pid: int, start: float) -> None:
        while not ended.wait(max(0.05, (time.monotonic() - start) / 50)):
            totals_kib.append(tree_memory_kib(pid))

    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=output)
        watcher = threading.Thread(target=watch, args=(process.pid, start), daemon=True)
        watcher.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - start
        ended.set()
        watcher.join()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        memory_mb = max(usage.ru_maxrss, *totals_kib) * 1024 / 1e6
        return Sample(wall_s, usage.ru_utime + usage.ru_stime, memory_mb, output.read())
