#!/usr/bin/env python3
"""Checks the shape of src/: its layers, the size of its folders and files, that a type has one meaning, and that
every function is used, in src/ or in the tests/ beside it. The compiler finds unused static functions.

Usage: check_source.py SRC
"""
from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterator

LAYERS = ["base", "hardware", "topology", "simgrid", "network", "collective", "workload", "sim", "report", "study",
          "api", "cli"]
MOST_FILES = 30
MOST_LINES = 550
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
# At file scope: "struct NAME {", "} NAME;", and "typedef ... NAME;" for anything but a forward declaration.
DEFINITION = re.compile(r"^(?:typedef )?(?:struct|union|enum) (nv_\w+) \{|^\} (nv_\w+);"
                        r"|^typedef (?!struct |union |enum )[^;(]*?\b(nv_\w+);|^typedef [^;(]*\(\*(nv_\w+)\)", re.M)
# At file scope: a function's declaration or definition.
FUNCTION = re.compile(r"^(?!typedef)\w[^;(){}=#]*?\b(nv_\w+)\(", re.M)
COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/', re.S)  # strings are matched so as to be passed over


def objection(folder: str, header: str, is_system: bool) -> str | None:
    """Why a file in `folder` may not include `header`, if it may not."""
    layer, parts = folder.split("/")[0], header.split("/")
    if ".." in parts:
        return "name a header from src/, without '..'"
    if is_system and re.match(r"simgrid|xbt", header):
        return None if layer == "simgrid" else "only simgrid/ includes SimGrid"
    if not is_system and parts[0] in LAYERS[LAYERS.index(layer) + 1:]:
        return f"{layer}/ may use only the layers before it, and {parts[0]}/ comes after"
    if folder.startswith("network/packet") and re.search(r"json|^simgrid/", header.lower()):
        return "the hot path knows no JSON and no SimGrid"
    return None


def file_problems(path: Path, folder: str, lines: list[str]) -> Iterator[str]:
    if folder.split("/")[0] not in LAYERS:
        yield f"{path}: sources belong under one of {', '.join(LAYERS)}"
        return
    if len(lines) > MOST_LINES:
        yield f"{path}: {len(lines)} lines; split it by job"
    if not lines or not lines[0].startswith("/*"):
        yield f"{path}:1: open the file with a comment that states its job"
    for number, line in enumerate(lines, 1):
        if (include := INCLUDE.match(line)) and (reason := objection(folder, include[2], include[1] == "<")):
            yield f"{path}:{number}: includes {include[2]}: {reason}"


def code_in(folder: Path) -> Iterator[tuple[Path, str]]:
    """Each C or C++ file under `folder`, without its comments."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".c", ".h", ".cpp"):
            yield path, COMMENT.sub(r"\1", path.read_text(encoding="utf-8"))


def unused_functions(source: Path) -> Iterator[str]:
    declared_in, used = {}, set()
    for path, code in code_in(source):
        declared_in.update(dict.fromkeys(FUNCTION.findall(code), path))
        used.update(re.findall(r"\bnv_\w+", FUNCTION.sub("", code)))
    for _, code in code_in(source / "../tests"):
        used.update(re.findall(r"\bnv_\w+", code))
    return (f"{path}: nothing uses {name}" for name, path in declared_in.items() if name not in used)


def problems(source: Path) -> Iterator[str]:
    files = sorted(path for path in source.rglob("*") if path.is_file())
    defined_in = defaultdict(set)
    for path in files:
        if path.suffix in (".c", ".h", ".cpp"):
            text = path.read_text(encoding="utf-8")
            yield from file_problems(path, path.parent.relative_to(source).as_posix(), text.splitlines())
            for names in DEFINITION.findall(text):
                defined_in["".join(names)].add(str(path))
    for name, places in defined_in.items():
        if len(places) > 1:
            yield f"{name} is defined in {' and in '.join(sorted(places))}"
    yield from unused_functions(source)
    for folder, count in Counter(path.parent for path in files).items():
        if count > MOST_FILES:
            yield f"{folder}: {count} files; make a sub-folder"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
