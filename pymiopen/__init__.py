"""Python bindings for AMD's MIOpen. Importing this package loads no ROCm library."""

from typing import TYPE_CHECKING

from pymiopen._lazy import exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pymiopen import raw as raw, reference as reference, testing as testing
    from pymiopen.device.array import DeviceArray as DeviceArray
    from pymiopen.device.exchange import empty as empty, to_device as to_device
    from pymiopen.device.memory import set_allocator as set_allocator
    from pymiopen.device.streams import Stream as Stream, synchronize as synchronize
    from pymiopen.device.workspace import Workspace as Workspace
    from pymiopen.errors import (
        ArgumentError as ArgumentError,
        DTypeError as DTypeError,
        Error as Error,
        HipError as HipError,
        LayoutError as LayoutError,
        LibraryNotFoundError as LibraryNotFoundError,
        MIOpenError as MIOpenError,
        MismatchError as MismatchError,
        NoSolverError as NoSolverError,
        OutOfMemoryError as OutOfMemoryError,
        ParseError as ParseError,
        PerformanceWarning as PerformanceWarning,
        SetupError as SetupError,
        ShapeError as ShapeError,
        StateError as StateError,
        UnsupportedFusionError as UnsupportedFusionError,
        WorkerError as WorkerError,
        WorkspaceError as WorkspaceError,
    )
    from pymiopen.explorer.comparison import compare as compare
    from pymiopen.explorer.explore import explore as explore
    from pymiopen.explorer.solutions import Solution as Solution, Solutions as Solutions
    from pymiopen.explorer.sweeps.difference import diff as diff
    from pymiopen.explorer.sweeps.report import Report as Report
    from pymiopen.explorer.sweeps.sweep import sweep as sweep
    from pymiopen.ops.convolution import Convolution as Convolution
    from pymiopen.ops.functions import (
        clear_cache as clear_cache,
        conv as conv,
        conv_transpose as conv_transpose,
        explain as explain,
    )
    from pymiopen.ops.fusion import FusionPlan as FusionPlan
    from pymiopen.ops.handle import Handle as Handle
    from pymiopen.spec.problem import Problem as Problem
    from pymiopen.spec.tensor import TensorSpec as TensorSpec
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            "errors": "ArgumentError DTypeError Error HipError LayoutError LibraryNotFoundError MIOpenError "
            "MismatchError NoSolverError OutOfMemoryError ParseError PerformanceWarning SetupError "
            "ShapeError StateError UnsupportedFusionError WorkerError WorkspaceError",
            "spec.tensor": "TensorSpec",
            "spec.problem": "Problem",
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
            "explorer.sweeps.sweep": "sweep",
            "explorer.sweeps.report": "Report",
            "explorer.sweeps.difference": "diff",
            "raw": "raw",
            "reference": "reference",
            "testing": "testing",
        },
    )

    def __dir__():
        return __all__
