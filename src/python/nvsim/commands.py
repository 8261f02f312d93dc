"""Calls a command by its name, on a machine that is loaded for the call or on one that is kept."""
from __future__ import annotations

import functools
import os
import warnings
from typing import Any, Mapping, Protocol, Union

from ._library import Progress, Setup, list_options
from ._options import describe, name_operands, python_name, table_of, to_options
from ._progress import ProgressLine
from .errors import BY_STATUS, SimulationWarning
from .result import Result

Source = Union[str, "os.PathLike[str]", Mapping[str, Any], Result]

SUMMARIES: dict[str, str] = {row["name"]: row["help"] for row in list_options(None)}


class Machine:
    """A machine that is loaded once and kept, to stand as the first argument of any number of calls.

    A call that adds to `set` or `env` loads a machine of its own. Threads may share one. It is freed with its last
    reference, or that of a result made on it.
    """

    def __init__(self, topology: Source, *, set: Mapping[str, Any] | None = None,
                 env: Mapping[str, Any] | None = None) -> None:
        self._setup = Setup(to_options("run", {"topology": topology, "set": set, "env": env}))
        self._setup.keep()

    def __setstate__(self, state: dict[str, Setup]) -> None:
        self._setup = Setup(state["_setup"].options)
        self._setup.keep()


class Command(Protocol):
    def __call__(self, *operands: Any, progress: Progress | bool | None = True, **options: Any) -> Result: ...


def _execute(command: str, options: list[tuple[str, str]], kept: Setup | None, progress: Progress | bool) -> Result:
    """Returns whatever result there is, and leaves its failure to the caller."""
    table, names = table_of(command), {name for name, _ in options}
    outputs = {name for name, row in table.items() if row["type"] == "output"}
    wants_table = "format" in table and "format" not in names and "output" not in names & outputs
    line = ProgressLine(progress is True)
    report: Progress = line
    if not isinstance(progress, bool):
        report = progress
    try:
        answer = Setup(options + [("format", "table")] * wants_table, kept).call(command, report)
    finally:
        line.clear()
    if answer.rows is None:
        answer.raise_failure()
    # Only texts are kept: the caller's own objects may change, run out, or refuse to be pickled.
    quiet = [(name, text) for name, text in options if name.replace("-", "_") not in outputs | {"format"}]
    folder = os.path.abspath(dict(options)["output"]) if command == "sweep" else None
    return Result(command, answer, functools.partial(_repeat, command, quiet, kept, progress is True), folder)


def _repeat(command: str, options: list[tuple[str, str]], kept: Setup | None, progress: bool, detail: str) -> Result:
    return _execute(command, [*options, (detail, "true")], kept, progress)


def call(command: str, *operands: Any, progress: Progress | bool | None = True, **options: Any) -> Result:
    """Runs any command by its name."""
    return _call(command, operands, progress, options)


def _call(command: str, operands: tuple[Any, ...], progress: Progress | bool | None,
          options: dict[str, Any]) -> Result:
    named = name_operands(command, operands, options)
    kept = named.pop("topology")._setup if isinstance(named.get("topology"), Machine) else None
    result = _execute(command, list(to_options(command, named)), kept, True if progress is None else progress)
    for text in result.warnings:
        warnings.warn(text, SimulationWarning, stacklevel=3)
    if result.status:
        failure = BY_STATUS[result.status](result.message)
        failure.result = result
        raise failure
    return result


def function_of(command: str) -> Command:
    def function(*operands: Any, progress: Progress | bool | None = True, **options: Any) -> Result:
        return _call(command, operands, progress, options)

    function.__name__ = function.__qualname__ = python_name(command)
    function.__module__ = "nvsim"
    summary = SUMMARIES[command]
    function.__doc__ = (f"{summary[0].upper()}{summary[1:]}.\n\nAs `nvsim {command}`, with these arguments:\n"
                        f"{describe(command)}\n  progress: False for none, or a function of (stage, share done)")
    return function
