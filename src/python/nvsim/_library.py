"""libnvsim through ctypes: its setups, its tasks, and the plain values of a result."""
from __future__ import annotations

import ctypes
import itertools
import json
import os
import weakref
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable

from .errors import BY_STATUS, BadInput

Progress = Callable[[str, float], None]

_WAIT_MS = 100  # how soon a thread other than the one that a signal wakes sees it
_PROTOTYPES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "version": (c_char_p,),
    "setup_empty": (c_void_p,),
    "setup_copy": (c_void_p, c_void_p),
    "setup_free": (None, c_void_p),
    "option": (None, c_void_p, c_char_p, c_char_p),
    "keep": (c_void_p, c_void_p),
    "options": (c_void_p, c_char_p),
    "start": (c_void_p, c_char_p, c_void_p),
    "wait": (c_int, c_void_p, c_int),
    "stage": (c_char_p, c_void_p),
    "progress": (c_double, c_void_p),
    "finish": (c_void_p, c_void_p),
    "cancel": (None, c_void_p),
    "result_free": (None, c_void_p),
    "status_of": (c_int, c_void_p),
    **dict.fromkeys(["error", "json", "rows_json", "output"], (c_char_p, c_void_p)),
    **dict.fromkeys(["warning", "note"], (c_char_p, c_void_p, c_size_t)),
}


def _load() -> ctypes.CDLL:
    """Every way of installing puts the library, or a link to it, beside this file."""
    try:
        library = ctypes.CDLL(str(Path(__file__).with_name("libnvsim.so")))
    except OSError as problem:
        raise ImportError(f"nvsim needs its C library: {problem}. Install the package with pip or CMake, or put "
                          "a build's python/ folder on PYTHONPATH") from None
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(library, f"nvsim_{name}")
        function.restype, function.argtypes = result, arguments
    return library


_c = _load()
VERSION: str = _c.nvsim_version().decode()


@dataclass(frozen=True)
class Answer:
    """All that an nvsim_result held."""

    status: int
    message: str
    document: dict[str, Any]
    rows: list[dict[str, Any]] | None  # None if the call failed with no result
    output: str
    warnings: list[str]
    notes: list[str]

    def raise_failure(self) -> None:
        if self.status:
            raise BY_STATUS[self.status](self.message)


def _take(result: int) -> Answer:
    def texts(function: Any) -> list[str]:
        return list(map(os.fsdecode, itertools.takewhile(bool, (function(result, i) for i in itertools.count()))))

    try:
        return Answer(_c.nvsim_status_of(result), os.fsdecode(_c.nvsim_error(result)),
                      json.loads(os.fsdecode(_c.nvsim_json(result) or b"{}")),
                      json.loads(os.fsdecode(_c.nvsim_rows_json(result) or b"null")),
                      os.fsdecode(_c.nvsim_output(result) or b""), texts(_c.nvsim_warning), texts(_c.nvsim_note))
    finally:
        _c.nvsim_result_free(result)


def list_options(command: str | None) -> list[dict[str, Any]]:
    """The rows of the option table for a command; for None, the commands."""
    answer = _take(_c.nvsim_options(command and command.encode()))
    answer.raise_failure()
    rows: list[dict[str, Any]] = answer.document["results"]
    return rows


class Setup:
    """Options as (name, text) pairs, after those of `base`. It does not change once it is in use."""

    def __init__(self, options: Iterable[tuple[str, str]], base: Setup | None = None) -> None:
        self._handle: int = _c.nvsim_setup_copy(base._handle) if base else _c.nvsim_setup_empty()
        weakref.finalize(self, _c.nvsim_setup_free, self._handle).atexit = False
        own = list(options)
        self.options: list[tuple[str, str]] = base.options + own if base else own
        for name, text in own:
            if "\0" in name + text:
                raise BadInput(f"{name!r}: a zero byte cannot be part of an option")
            _c.nvsim_option(self._handle, name.encode(), os.fsencode(text))

    def __reduce__(self) -> tuple[Any, ...]:
        """A handle means nothing in another process, so a copy has the options and no loaded machine."""
        return Setup, (self.options,)

    def keep(self) -> None:
        _take(_c.nvsim_keep(self._handle)).raise_failure()

    def call(self, command: str, progress: Progress) -> Answer:
        """Any exception, KeyboardInterrupt among them, kills the workers on its way out."""
        task = _c.nvsim_start(command.encode(), self._handle)
        try:
            while not _c.nvsim_wait(task, _WAIT_MS):
                progress(os.fsdecode(_c.nvsim_stage(task)), _c.nvsim_progress(task))
        except BaseException:
            _c.nvsim_cancel(task)
            raise
        return _take(_c.nvsim_finish(task))
