"""nvsim, a simulator of GPU interconnects.

    result = nvsim.run("dgx_h100", sizes=["1M", "1G"], set={"nvlink.ber": 1e-6}, fault=["link_down,on=gpu0/link3"])
    result.rows[0]["busbw_gbs"]; result.to_pandas(); result.plot()

Each command is a function, and each long option a keyword: hyphens become underscores, and Python's own words gain
one (`import_`, `from_`). A machine, a job or a list of faults can be a path, a dict or list, or another result.
"""
from ._library import VERSION
from .commands import Machine, call, function_of
from .errors import BadInput, Error, JobFailed, OutOfTolerance, SimulationWarning, SystemFailure
from .result import Result, Row

__version__ = VERSION
__all__ = ["BadInput", "Error", "JobFailed", "Machine", "OutOfTolerance", "Result", "Row", "SimulationWarning",
           "SystemFailure", "availability", "calibrate", "call", "check", "compare", "export", "import_", "info",
           "link", "load", "replay", "report", "run", "share", "sweep", "train"]

availability = function_of("availability")
calibrate = function_of("calibrate")
check = function_of("check")
compare = function_of("compare")
export = function_of("export")
import_ = function_of("import")
info = function_of("info")
link = function_of("link")
load = function_of("load")
replay = function_of("replay")
report = function_of("report")
run = function_of("run")
share = function_of("share")
sweep = function_of("sweep")
train = function_of("train")
