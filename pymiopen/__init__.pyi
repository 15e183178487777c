from . import raw as raw, reference as reference, testing as testing, torch as torch
from ._core.descriptors.problem import Problem as Problem
from ._core.descriptors.tensor import TensorSpec as TensorSpec
from ._explorer.advice.findings import Finding as Finding
from ._explorer.comparison import compare as compare, compare_builds as compare_builds
from ._explorer.diagnosis import Diagnosis as Diagnosis, diagnose as diagnose
from ._explorer.explore import Explorations as Explorations, explore as explore
from ._explorer.limits import find_limit as find_limit
from ._explorer.listing.fetching import FetchedDb as FetchedDb, fetch_db as fetch_db
from ._explorer.listing.outlook import FirstCall as FirstCall, Trial as Trial
from ._explorer.reports.across_builds import BuildComparison as BuildComparison, SolverChange as SolverChange
from ._explorer.reports.across_gpus import ModelComparison as ModelComparison
from ._explorer.reports.across_problems import Comparison as Comparison
from ._explorer.reports.actions import Action as Action
from ._explorer.reports.difference import Change as Change, Difference as Difference, diff as diff
from ._explorer.reports.layer import Layer as Layer, Total as Total
from ._explorer.reports.limit import Limit as Limit, Quantity as Quantity
from ._explorer.reports.report import Report as Report
from ._explorer.reports.solutions import Outcomes as Outcomes, Solutions as Solutions
from ._explorer.sweep import sweep as sweep
from ._explorer.tuning.checking import Flaw as Flaw, Inspection as Inspection, check_db as check_db
from ._explorer.tuning.merging import merge_db as merge_db
from ._explorer.workloads.workload import (
    BadLine as BadLine,
    LeftOut as LeftOut,
    Message as Message,
    Profile as Profile,
    Ran as Ran,
)
from ._gpu.device.array import DeviceArray as DeviceArray
from ._gpu.device.exchange import empty as empty, to_device as to_device
from ._gpu.device.pool import empty_cache as empty_cache, set_allocator as set_allocator
from ._gpu.device.streams import Stream as Stream, synchronize as synchronize
from ._gpu.device.workspace import Workspace as Workspace
from ._gpu.runtime.cache import clear_cache as clear_cache
from ._gpu.runtime.explanation import Explanation as Explanation
from ._gpu.runtime.handle import Handle as Handle
from ._ops.activation import (
    Activation as Activation,
    activation as activation,
    activation_backward as activation_backward,
)
from ._ops.batch_norm.operations import TrainingGradients as TrainingGradients, TrainingResult as TrainingResult
from ._ops.batch_norm.plan import BatchNorm as BatchNorm
from ._ops.batch_norm_functions import (
    batch_norm as batch_norm,
    batch_norm_backward as batch_norm_backward,
    batch_norm_training as batch_norm_training,
    batch_norm_training_backward as batch_norm_training_backward,
)
from ._ops.bias import BiasGradient as BiasGradient, bias_backward as bias_backward
from ._ops.conv.plan import Convolution as Convolution
from ._ops.conv_functions import conv as conv, conv_transpose as conv_transpose
from ._ops.explaining import explain as explain
from ._ops.fusion.plan import FusionPlan as FusionPlan
from ._ops.norms.functions import (
    group_norm as group_norm,
    group_norm_backward as group_norm_backward,
    instance_norm as instance_norm,
    instance_norm_backward as instance_norm_backward,
    layer_norm as layer_norm,
    layer_norm_backward as layer_norm_backward,
)
from ._ops.norms.plans import GroupNorm as GroupNorm, LayerNorm as LayerNorm
from ._ops.pooling.functions import (
    avg_pool as avg_pool,
    avg_pool_backward as avg_pool_backward,
    global_avg_pool as global_avg_pool,
    global_max_pool as global_max_pool,
    max_pool as max_pool,
    max_pool_backward as max_pool_backward,
)
from ._ops.pooling.plans import AvgPool as AvgPool, MaxPool as MaxPool
from ._ops.softmax import Softmax as Softmax, softmax as softmax, softmax_backward as softmax_backward
from ._ops.solvers.results import (
    Compilation as Compilation,
    Setup as Setup,
    Timing as Timing,
    Tuning as Tuning,
    Verification as Verification,
)
from ._ops.solvers.solution import Solution as Solution
from ._ops.solvers.time import Neighbour as Neighbour, Time as Time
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

__version__: str
