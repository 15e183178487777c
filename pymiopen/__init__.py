"""Python bindings for AMD's MIOpen. Importing this package loads no ROCm library."""

from typing import TYPE_CHECKING

from pymiopen._lazy import exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pymiopen.errors import ArgumentError as ArgumentError
    from pymiopen.errors import DTypeError as DTypeError
    from pymiopen.errors import Error as Error
    from pymiopen.errors import HipError as HipError
    from pymiopen.errors import LayoutError as LayoutError
    from pymiopen.errors import LibraryNotFoundError as LibraryNotFoundError
    from pymiopen.errors import MIOpenError as MIOpenError
    from pymiopen.errors import MismatchError as MismatchError
    from pymiopen.errors import NoSolverError as NoSolverError
    from pymiopen.errors import OutOfMemoryError as OutOfMemoryError
    from pymiopen.errors import ParseError as ParseError
    from pymiopen.errors import PerformanceWarning as PerformanceWarning
    from pymiopen.errors import SetupError as SetupError
    from pymiopen.errors import ShapeError as ShapeError
    from pymiopen.errors import StateError as StateError
    from pymiopen.errors import UnsupportedFusionError as UnsupportedFusionError
    from pymiopen.errors import WorkerError as WorkerError
    from pymiopen.errors import WorkspaceError as WorkspaceError
    from pymiopen.problem.tensor import TensorSpec as TensorSpec
    from pymiopen.problem.convolution import Problem as Problem
    from pymiopen.device.array import DeviceArray as DeviceArray
    from pymiopen.device.exchange import empty as empty
    from pymiopen.device.exchange import to_device as to_device
    from pymiopen.device.memory import set_allocator as set_allocator
    from pymiopen.device.streams import Stream as Stream
    from pymiopen.device.streams import synchronize as synchronize
    from pymiopen.device.workspace import Workspace as Workspace
    from pymiopen.ops.handle import Handle as Handle
    from pymiopen.ops.convolution import Convolution as Convolution
    from pymiopen.ops.fusion import FusionPlan as FusionPlan
    from pymiopen.ops.functions import clear_cache as clear_cache
    from pymiopen.ops.functions import conv as conv
    from pymiopen.ops.functions import conv_transpose as conv_transpose
    from pymiopen.ops.functions import explain as explain
    from pymiopen.explorer.explore import explore as explore
    from pymiopen.explorer.solutions import Solution as Solution
    from pymiopen.explorer.solutions import Solutions as Solutions
    from pymiopen.explorer.comparison import compare as compare
    from pymiopen.explorer.sweeps import sweep as sweep
    from pymiopen.explorer.report import Report as Report
    from pymiopen.explorer.difference import diff as diff
    from pymiopen import raw as raw
    from pymiopen import reference as reference
    from pymiopen import testing as testing
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            "errors": "ArgumentError DTypeError Error HipError LayoutError LibraryNotFoundError MIOpenError "
            "MismatchError NoSolverError OutOfMemoryError ParseError PerformanceWarning SetupError "
            "ShapeError StateError UnsupportedFusionError WorkerError WorkspaceError",
            "problem.tensor": "TensorSpec",
            "problem.convolution": "Problem",
            "device.array": "DeviceArray",
            "device.exchange": "empty to_device",
            "device.memory": "set_allocator",
            "device.streams": "Stream synchronize",
            "device.workspace": "Workspace",
            "ops.handle": "Handle",
            "ops.convolution": "Convolution",
            "ops.fusion": "FusionPlan",
            "ops.functions": "clear_cache conv conv_transpose explain",
            "explorer.explore": "explore",
            "explorer.solutions": "Solution Solutions",
            "explorer.comparison": "compare",
            "explorer.sweeps": "sweep",
            "explorer.report": "Report",
            "explorer.difference": "diff",
            "raw": "raw",
            "reference": "reference",
            "testing": "testing",
        },
    )

    def __dir__():
        return __all__
