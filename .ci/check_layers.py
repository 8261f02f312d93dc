#!/usr/bin/env python3
"""Checks that each folder of src/ includes only the folders below it. Usage: check_layers.py SRC"""
from __future__ import annotations

import re
import sys
from pathlib import Path

LAYERS = ["base", "hardware", "topology", "fabric", "traffic", "sim", "report", "study", "api", "cli"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def objection(folder: str, header: str) -> str | None:
    """Why a file in `folder` may not include `header`, if it may not."""
    parts = header.split("/")
    if ".." in parts:
        return "name a header from src/, without '..'"
    if parts[0] in LAYERS[LAYERS.index(folder) + 1:]:
        return f"{folder}/ may use only the folders below it, and {parts[0]}/ is above"
    if re.match(r"simgrid|xbt", header) and folder != "sim":
        return "only sim/ includes SimGrid"
    if "json" in header.lower() and folder == "fabric":
        return "the hot path knows no JSON"
    return None


def problems(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*")):
        if path.suffix not in (".c", ".h", ".cpp"):
            continue
        folder = path.parent.relative_to(source).as_posix()
        if folder not in LAYERS:
            found.append(f"{path}: sources belong directly in one of {', '.join(LAYERS)}")
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (include := INCLUDE.match(line)) and (reason := objection(folder, include[1])):
                found.append(f"{path}:{number}: includes {include[1]}: {reason}")
    return found


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
