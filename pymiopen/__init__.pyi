from . import raw as raw, reference as reference, testing as testing, torch as torch
from .advice.findings import Finding as Finding
from .descriptors.problem import Problem as Problem
from .descriptors.tensor import TensorSpec as TensorSpec
from .device.array import DeviceArray as DeviceArray
from .device.exchange import empty as empty, to_device as to_device
from .device.pool import empty_cache as empty_cache, set_allocator as set_allocator
from .device.streams import Stream as Stream, synchronize as synchronize
from .device.workspace import Workspace as Workspace
from .diagnosis import Diagnosis as Diagnosis, diagnose as diagnose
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
    SolverWarning as SolverWarning,
    StateError as StateError,
    TraceError as TraceError,
    UnsupportedFusionError as UnsupportedFusionError,
    WorkerError as WorkerError,
    WorkspaceError as WorkspaceError,
)
from .explorer.builds import compare_builds as compare_builds
from .explorer.comparison import Comparison as Comparison, compare as compare
from .explorer.explore import Explorations as Explorations, explore as explore
from .explorer.limits import find_limit as find_limit
from .explorer.sweep import sweep as sweep
from .ops.activation import (
    Activation as Activation,
    activation as activation,
    activation_backward as activation_backward,
)
from .ops.batch_norm.operations import TrainingGradients as TrainingGradients, TrainingResult as TrainingResult
from .ops.batch_norm.plan import BatchNorm as BatchNorm
from .ops.batch_norm_functions import (
    batch_norm as batch_norm,
    batch_norm_backward as batch_norm_backward,
    batch_norm_training as batch_norm_training,
    batch_norm_training_backward as batch_norm_training_backward,
)
from .ops.bias import BiasGradient as BiasGradient, bias_backward as bias_backward
from .ops.conv.plan import Convolution as Convolution
from .ops.conv_functions import conv as conv, conv_transpose as conv_transpose
from .ops.explaining import explain as explain
from .ops.fusion.plan import FusionPlan as FusionPlan
from .ops.norms.functions import (
    group_norm as group_norm,
    group_norm_backward as group_norm_backward,
    instance_norm as instance_norm,
    instance_norm_backward as instance_norm_backward,
    layer_norm as layer_norm,
    layer_norm_backward as layer_norm_backward,
)
from .ops.norms.plans import GroupNorm as GroupNorm, LayerNorm as LayerNorm
from .ops.pooling.functions import (
    avg_pool as avg_pool,
    avg_pool_backward as avg_pool_backward,
    global_avg_pool as global_avg_pool,
    global_max_pool as global_max_pool,
    max_pool as max_pool,
    max_pool_backward as max_pool_backward,
)
from .ops.pooling.plans import AvgPool as AvgPool, MaxPool as MaxPool
from .ops.softmax import Softmax as Softmax, softmax as softmax, softmax_backward as softmax_backward
from .reports.across_builds import BuildComparison as BuildComparison, SolverChange as SolverChange
from .reports.across_gpus import ModelComparison as ModelComparison
from .reports.actions import Action as Action
from .reports.difference import Change as Change, Difference as Difference, diff as diff
from .reports.layer import Layer as Layer, Total as Total
from .reports.limit import Limit as Limit, Quantity as Quantity
from .reports.report import Report as Report
from .reports.solutions import Outcomes as Outcomes, Solutions as Solutions
from .runtime.cache import clear_cache as clear_cache
from .runtime.explanation import Explanation as Explanation
from .runtime.handle import Handle as Handle
from .solvers.fetching import FetchedDb as FetchedDb, fetch_db as fetch_db
from .solvers.outlook import FirstCall as FirstCall, Trial as Trial
from .solvers.results import (
    Compilation as Compilation,
    Setup as Setup,
    Timing as Timing,
    Tuning as Tuning,
    Verification as Verification,
)
from .solvers.solution import Solution as Solution
from .solvers.time import Neighbour as Neighbour, Time as Time
from .tuning.checking import Flaw as Flaw, Inspection as Inspection, check_db as check_db
from .tuning.merging import merge_db as merge_db
from .workloads.workload import (
    BadLine as BadLine,
    LeftOut as LeftOut,
    Message as Message,
    Profile as Profile,
    Ran as Ran,
)

__version__: str

# What `Solutions.expected` and `Convolution.solution` give.
Expected = Solution
Choice = Solution
