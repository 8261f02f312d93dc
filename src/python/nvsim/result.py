"""A command's result: its rows, its details, and its views as a frame, a plot and HTML."""
from __future__ import annotations

import html
import json
from importlib import import_module
from typing import Any, Callable, Dict, Iterable

from ._library import Answer
from ._plot import draw
from .errors import BadInput

Row = Dict[str, Any]

_MOST_ROWS_SHOWN = 100


def _is_same_run(first: dict[str, Any], again: dict[str, Any]) -> bool:
    """The rows of `again` may hold more fields."""
    rows, new_rows = first.get("results", []), again.get("results", [])
    return (all(first.get(key) == again.get(key) for key in ("machine", "config")) and len(rows) == len(new_rows)
            and all(row.items() <= new.items() for row, new in zip(rows, new_rows)))


class Result:
    """What a command gave.

    rows      a dict for each line of the command's CSV, whose values are int, float, bool, str or None
    document  the whole JSON result, as dicts and lists
    text      what the command would have printed: a table, or the file of `import_` or `export`
    warnings  and `notes`: what it would have said on standard error
    status    and `message`: its exit status, and the cause if that is not 0
    folder    of a sweep, which is what another command is given in place of the result; otherwise None
    """

    def __init__(self, command: str, answer: Answer, repeat_with: Callable[[str], Result],
                 folder: str | None = None) -> None:
        self.command = command
        self.status, self.message = answer.status, answer.message
        self.rows: list[Row] = answer.rows or []
        self.document: dict[str, Any] = answer.document
        self.text: str = answer.output
        self.warnings: list[str] = answer.warnings
        self.notes: list[str] = answer.notes
        self.folder = folder
        self._repeat_with = repeat_with
        self._details: dict[str, list[Any]] = {}

    @property
    def explain(self) -> list[Any]:
        """For each row of a run, the walk from line rate to bus bandwidth."""
        return self._detail("explain")

    @property
    def links(self) -> list[list[Row]]:
        """For each row of a run, what each link carried."""
        return self._detail("links")

    @property
    def events(self) -> list[list[Row]]:
        """For each row of a run, its faults and changes of state."""
        return self._detail("events")

    def _detail(self, option: str) -> list[Any]:
        """Details cost time and memory, so a run that was not asked for them is repeated, with the same seed."""
        if option not in self._details:
            rows = self.document.get("results", [])
            if not any(option in row for row in rows):
                again = self._repeat_with(option).document
                if not _is_same_run(self.document, again):
                    raise BadInput(f"{option}: repeating the run gave another result, so an input file or the current "
                                   f"folder has changed; run it again with {option}=True")
                rows = again["results"]
            self._details[option] = [row.get(option, []) for row in rows]
        return self._details[option]

    def as_file(self) -> str:
        """The text of the file that the command would save, which is what another command is given."""
        return json.dumps(self.document) if self.document else self.text

    def to_pandas(self) -> Any:
        """The rows as a pandas.DataFrame. A sweep's varied quantities are numbers: bytes, seconds and so on."""
        return import_module("pandas").DataFrame(self._numeric_rows())

    def _numeric_rows(self) -> list[Row]:
        rows = [dict(row) for row in self.rows]
        for name in (axis["name"] for axis in self.document.get("vary", [])):
            if all(row.get(f"{name}_value") is not None for row in rows):
                for row in rows:
                    row[name] = row.pop(f"{name}_value")
        return rows

    def plot(self, x: str | None = None, y: str | None = None, by: str | Iterable[str] | None = None,
             axes: Any = None) -> Any:
        """Draws field `y` against `x` with matplotlib, a line for each value of the fields `by`, and returns the
        Axes. All three have defaults, except for `info`."""
        fields = None if by is None else [by] if isinstance(by, str) else list(by)
        return draw(self.command, self.document, self._numeric_rows(), x, y, fields, axes)

    def __str__(self) -> str:
        return self.text or self.as_file()

    def __repr__(self) -> str:
        return f"<nvsim.Result of {self.command}: {len(self.rows)} row{'s' * (len(self.rows) != 1)}>"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[Any]) -> str:
            shown = (f"{cell:.6g}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in shown) + "</tr>"

        warnings = "".join(f"<p><b>Warning:</b> {html.escape(text)}</p>" for text in self.warnings)
        if len(self.rows) < 2:
            return f"<pre>{html.escape(str(self))}</pre>{warnings}"
        names = list(dict.fromkeys(name for row in self.rows for name, value in row.items() if value))
        body = "".join(line("td", [row.get(name) for name in names]) for row in self.rows[:_MOST_ROWS_SHOWN])
        caption = f"nvsim {self.command}: {min(len(self.rows), _MOST_ROWS_SHOWN)} of {len(self.rows)} rows"
        return f"<table><caption>{caption}</caption>{line('th', names)}{body}</table>{warnings}"
