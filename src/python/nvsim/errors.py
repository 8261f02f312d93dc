"""The exceptions, one for each of the command's exit statuses, and the warning category."""
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .result import Result


class Error(Exception):
    """A failure, with nvsim's own message. `result` holds what was finished, if anything was."""

    status = 0
    result: Result | None = None


class OutOfTolerance(Error):
    """`check` or `compare` found a difference beyond its tolerance."""

    status = 1


class BadInput(Error, ValueError):
    """An option or a file is wrong. The message names the place and the cause."""

    status = 2


class JobFailed(Error):
    """The simulated job could not finish, as when a GPU is lost or the fabric is cut."""

    status = 3


class SystemFailure(Error):
    """A file could not be written, memory ran out, or nvsim itself is at fault."""

    status = 4


class SimulationWarning(UserWarning):
    """What the command would print as a warning, such as a fault that touches nothing in use."""


BY_STATUS = {kind.status: kind for kind in (OutOfTolerance, BadInput, JobFailed, SystemFailure)}
