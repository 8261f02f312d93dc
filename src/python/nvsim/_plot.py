"""Draws a result's rows with matplotlib, which is imported only then."""
from __future__ import annotations

import fnmatch
import math
import operator
from collections import defaultdict
from importlib import import_module
from typing import Any

from .errors import BadInput

# x, y, and the fields that tell lines apart.
_VIEWS: dict[str, tuple[str | None, str | None, list[str]]] = {
    "run": ("size_bytes", "busbw_gbs", ["collective"]),
    "link": ("ber", "codeword_error_rate", ["fec", "interleave"]),
    "load": ("offered", "latency_mean_ns", ["pattern"]),
    "compare": ("size_bytes", "error_pct", ["collective", "gpus", "log"]),
    "calibrate": ("size_bytes", "error_pct", ["collective", "gpus"]),
    "check": ("point", "change_pct", ["baseline", "curve"]),
    "report": ("result", "peak_busbw_gbs", ["collective"]),
    "share": ("job", "slowdown", []),
}
_LOG_SPAN = 50  # an axis whose values differ by more than this factor is logarithmic


def _sweep_view(document: dict[str, Any], rows: list[dict[str, Any]], x: str | None) -> tuple[str, str, list[str]]:
    """A field that follows from earlier ones, as size_bytes does from a varied size, would cut lines into points."""
    def count(names: list[str]) -> int:
        return len({tuple(map(row.get, names)) for row in rows})

    fields: list[str] = [axis["name"] for axis in document["vary"]] + document["key_fields"]
    names = [x if x and x in fields else fields[0]]
    for name in fields:
        if count([*names, name]) > count(names):
            names.append(name)
    return names[0], document["metric_fields"][0], names[1:]


def _spans_decades(values: list[Any]) -> bool:
    numbers = [value for value in values if isinstance(value, (int, float))]
    return len(numbers) == len(values) and min(numbers) > 0 and max(numbers) > _LOG_SPAN * min(numbers)


def _new_axes() -> Any:
    return import_module("matplotlib.pyplot").subplots(constrained_layout=True)[1]


def _draw_bars(row: dict[str, Any], axes: Any) -> Any:
    """One row has no curve, so its times, or failing those its hours lost, are drawn side by side."""
    for unit, pattern in [("ms", "*_ms"), ("h", "lost_h_*")]:
        if bars := {name: row[name] for name in fnmatch.filter(row, pattern) if isinstance(row[name], (int, float))}:
            axes = axes or _new_axes()
            axes.barh(list(bars), list(bars.values()))
            axes.invert_yaxis()
            axes.set_xlabel(unit)
            return axes
    raise BadInput(f"plot: name x and y among {', '.join(row)}")


def _draw_band(rows: list[dict[str, Any]], x: str, y: str, colour: str, axes: Any) -> None:
    """The 80% interval of a run's times, or of the bandwidths that follow from them."""
    if y in ("time_us", "busbw_gbs", "algbw_gbs") and all(row.get("time_low_us") for row in rows):
        power = 1 if y == "time_us" else -1
        edges = ([row[y] * math.pow(row[edge] / row["time_us"], power) for row in rows]
                 for edge in ("time_low_us", "time_high_us"))
        axes.fill_between([row[x] for row in rows], *edges, color=colour, alpha=0.15, linewidth=0)


def draw(command: str, document: dict[str, Any], rows: list[dict[str, Any]], x: str | None, y: str | None,
         by: list[str] | None, axes: Any) -> Any:
    if not rows:
        raise BadInput(f"plot: {command} gave no rows to draw")
    fields = list(dict.fromkeys(name for row in rows for name in row))
    for name in (x, y, *(by or [])):
        if name is not None and name not in fields:
            raise BadInput(f"plot: there is no field {name!r}; the fields are {', '.join(fields)}")
    usual_x, usual_y, usual_by = _VIEWS.get(command, (None, None, []))
    if "vary" in document:
        usual_x, usual_y, usual_by = _sweep_view(document, rows, x)
    x, y = x or usual_x, y or usual_y
    if x is None and y is None:
        return _draw_bars(rows[0], axes)
    if x is None or y is None:
        raise BadInput(f"plot: name both x and y for a result of {command}")
    drawn = [row for row in rows if row.get(x) is not None and row.get(y) is not None]
    if not drawn:
        raise BadInput(f"plot: no row has both {x} and {y}")
    axes = axes or _new_axes()
    names = [name for name in (usual_by if by is None else by) if name != x and len({r.get(name) for r in drawn}) > 1]
    lines = defaultdict(list)
    for row in drawn:
        lines[", ".join(str(row[n]) if isinstance(row[n], str) else f"{n}={row[n]}" for n in names)].append(row)
    for label, points in lines.items():
        if not isinstance(points[0][x], str):
            points.sort(key=operator.itemgetter(x))
        (line,) = axes.plot([row[x] for row in points], [row[y] for row in points], marker="o", label=label)
        _draw_band(points, x, y, line.get_color(), axes)
    axes.set(xlabel=x, ylabel=y)
    if _spans_decades([row[x] for row in drawn]):
        axes.set_xscale("log")
    if not y.endswith("_gbs") and _spans_decades([row[y] for row in drawn if row[y]] or [0]):
        axes.set_yscale("log")
    if names:
        axes.legend()
    return axes
