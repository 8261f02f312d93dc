#!/usr/bin/env python3
"""Times 200 small runs on a machine that Python keeps, against 200 commands. Usage: kept_machine.py [BUILD]"""
import importlib
import subprocess
import sys
import time
from pathlib import Path

RUNS = 200

build = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
sys.path.insert(0, str(build / "python"))
nvsim = importlib.import_module("nvsim")
sizes = [str(1024 * (1 + run % 16)) for run in range(RUNS)]

start_s = time.monotonic()
machine = nvsim.Machine("dgx_h100")
kept = [nvsim.run(machine, collective="all_reduce", sizes=size).text for size in sizes]
middle_s = time.monotonic()
commands = [subprocess.check_output([build / "nvsim", "run", "dgx_h100", "--collective", "all_reduce", "--sizes", size],
                                    text=True) for size in sizes]
kept_s, commands_s = middle_s - start_s, time.monotonic() - middle_s
print(f"{RUNS} runs: {kept_s:.2f} s on a kept machine, {commands_s:.2f} s as commands: {kept_s / commands_s:.2f} x")
sys.exit(None if kept == commands else "The outputs differ.")
