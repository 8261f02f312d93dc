"""Turns keywords and Python values into options, as the library's own option table describes them."""
from __future__ import annotations

import functools
import json
import keyword
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._library import list_options
from .errors import BadInput
from .result import Result


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


@functools.lru_cache(maxsize=None)
def table_of(command: str) -> dict[str, dict[str, Any]]:
    return {row["name"]: row for row in list_options(command)}


def describe(command: str) -> str:
    """A command's keywords, for its docstring."""
    lines = []
    for name, row in table_of(command).items():
        details = [row.get("help", ""), "one of " + ", ".join(row["choices"]) if "choices" in row else "",
                   f"default {row['default']}" if "default" in row else ""]
        if row["operand"] or "help" in row:
            kind = "by position" if row["operand"] else row["type"]
            lines.append(f"  {python_name(name)} ({kind}): {'; '.join(filter(None, details))}".rstrip(": "))
    return "\n".join(lines)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping, Result))


def _plain(value: Any) -> Any:
    """For what json cannot write: paths, NumPy's numbers, and arrays or ranges."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if _is_list(value):
        return list(value)
    raise BadInput(f"{value!r} cannot be written as JSON")


def _text(value: Any, separator: str = ",") -> str:
    if isinstance(value, Result):
        text = value.folder or value.as_file()
        if not value.folder and not text.startswith(("{", "[")):
            raise BadInput(f"this result of {value.command} is not JSON, so it cannot stand for a file")
        return text
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=_plain)
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    if _is_list(value):
        return separator.join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _file_texts(value: Any, is_repeated: bool) -> list[str]:
    """A dict, or a list that is not a list of files, stands for a file that holds it as JSON."""
    items = list(value) if _is_list(value) else None
    if items is None:
        return [_text(value)]
    if is_repeated and not any(isinstance(item, Mapping) and "kind" in item for item in items):
        return [_text(item) for item in items]
    return [json.dumps(items, default=_plain)]


def _fault_text(fault: Mapping[str, Any]) -> str:
    return ",".join([str(fault.get("kind")), *(f"{key}={_text(v)}" for key, v in fault.items() if key != "kind")])


def _texts(row: Mapping[str, Any], value: Any) -> list[str]:
    is_repeated = row.get("type") == "texts"
    if row.get("input"):
        return _file_texts(value, is_repeated)
    if not is_repeated:
        return [_text(value)]
    if isinstance(value, Mapping) and row["name"] != "fault":
        return [f"{key}={_text(item, ';' if row['name'] == 'vary' else ',')}" for key, item in value.items()]
    return [_fault_text(item) if isinstance(item, Mapping) else _text(item)
            for item in (value if _is_list(value) else [value])]


def name_operands(command: str, operands: tuple[Any, ...], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """All the arguments by their options' names. An operand that repeats takes all that are left."""
    named = {name.removesuffix("_"): value for name, value in keywords.items()}
    rest = list(operands)
    for name, row in table_of(command).items():
        if row["operand"] and rest:
            if name in named:
                raise BadInput(f"{command}: {name} is given both by position and by name")
            repeats = row["type"] == "texts"
            named[name] = [x for item in rest for x in (item if _is_list(item) else [item])] if repeats else rest[0]
            del rest[:len(rest) if repeats else 1]
    if rest:
        raise BadInput(f"{command}: {len(rest)} too many arguments by position")
    return named


def to_options(command: str, named: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """None leaves an option out. An unknown name goes through, for the library to suggest the nearest."""
    for name, value in named.items():
        if value is not None:
            yield from ((name, text) for text in _texts(table_of(command).get(name, {}), value))
