from . import raw as raw, reference as reference, testing as testing
from .device.array import DeviceArray as DeviceArray
from .device.exchange import empty as empty, to_device as to_device
from .device.memory import set_allocator as set_allocator
from .device.streams import Stream as Stream, synchronize as synchronize
from .device.workspace import Workspace as Workspace
from .errors import (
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
from .explorer.comparison import Comparison as Comparison, compare as compare
from .explorer.explore import Explorations as Explorations, explore as explore
from .explorer.results import (
    Compilation as Compilation,
    Finding as Finding,
    Setup as Setup,
    Timing as Timing,
    Verification as Verification,
)
from .explorer.solution import Solution as Solution
from .explorer.solutions import Outcomes as Outcomes, Solutions as Solutions
from .explorer.sweeps.call_counts import BadLine as BadLine
from .explorer.sweeps.difference import Change as Change, Difference as Difference, diff as diff
from .explorer.sweeps.model import Layer as Layer, Total as Total
from .explorer.sweeps.report import Report as Report
from .explorer.sweeps.sweep import sweep as sweep
from .ops.convolution import Convolution as Convolution
from .ops.functions import (
    clear_cache as clear_cache,
    conv as conv,
    conv_transpose as conv_transpose,
    explain as explain,
)
from .ops.fusion import FusionPlan as FusionPlan
from .ops.handle import Handle as Handle
from .spec.problem import Problem as Problem
from .spec.tensor import TensorSpec as TensorSpec

__version__: str
