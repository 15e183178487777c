"""The kinds of plan that MIOpen cannot fuse, or that one of its fused solvers is known to get wrong."""

import math

from pymiopen._core.descriptors.sizes import INT_MAX, round_up
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, FLOATS, TensorSpec
from pymiopen._gpu.native.build import missing_parts
from pymiopen._gpu.native.fusion import find_db_switch
from pymiopen._ops.activation import activation_faults
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.fusion.self_check import FusionAccuracy
from pymiopen._ops.primitive import Fault
from pymiopen._ops.solvers.measuring import may_measure

_LOSES_NAN = "CK's fused kernel would turn a NaN into a number"


def fusion_faults(recipe: Recipe, arch: str) -> list[Fault]:
    x, problem, activation = recipe.x, recipe.problem, recipe.activation
    faults = [
        Fault(not x.size, "the batch is empty"),
        Fault("add" in recipe.ops, "MIOpen's fusion plans have no residual add"),
        Fault(x.dtype.name not in FLOATS, f"MIOpen fuses no {x.dtype} plan"),
        Fault(max(x.size, recipe.y.size) > INT_MAX, "MIOpen's fused kernels index with 32 bits, too few at this size"),
        Fault(
            (recipe.trains or "batch_norm" in recipe.ops)
            and not (x.ndim in (3, 4) and x.fits(None) and recipe.y.fits(None)),
            "MIOpen's fused batch norm is wrong for channels-last and 3-D tensors",
        ),
    ]
    if problem is None:
        may_crash = "this MIOpen may crash on a plan with no convolution, which cannot be prevented"
        faults.append(Fault(find_db_switch() is None, may_crash))
    else:
        faults += [
            Fault(problem.transposed, "MIOpen's fused solvers compute a transposed convolution wrongly"),
            Fault(problem.groups > 1, "MIOpen's fused OpenCL solver ignores groups"),
            Fault(problem.deterministic, "MIOpen's fused solvers do not honour deterministic mode"),
            Fault(any(problem.end_padding), "MIOpen cannot pad unevenly"),
            Fault(_layout_is_misread(x), "MIOpen crashes on a channels-last x of one channel and width 1"),
            Fault(_only_ck_takes(x) and _ck_loses_nan(recipe, arch), _LOSES_NAN, only_if_not_finite=True),
        ]
    if recipe.trains:
        faults += _training_faults(recipe, arch)
    if activation:
        faults += activation_faults(activation, backward=recipe.is_backward)
        loses_nan = activation.name == "clipped_relu" and not recipe.trains
        faults.append(Fault(loses_nan, FusionAccuracy.FINITE_ONLY.value, only_if_not_finite=True))
    return faults


def reasons_not_to_try(recipe: Recipe, arch: str) -> list[Fault]:
    """Lists the cases in which mi.conv() skips a fusion that a FusionPlan would still try."""
    x = recipe.x
    return [
        Fault(x.dtype == "float16" and _ck_loses_nan(recipe, arch), _LOSES_NAN, only_if_not_finite=True),
        Fault(
            x.dtype == "float32" and not _only_ck_takes(x) and not may_measure(),
            "MIOpen's fused kernel may be several times slower, and MIOPEN_FIND_MODE says to measure nothing",
        ),
    ]


def _only_ck_takes(x: TensorSpec) -> bool:
    return not x.fits(None) or x.ndim == 5 or x.dtype == "bfloat16"


def _ck_loses_nan(recipe: Recipe, arch: str) -> bool:
    """Whether CK would turn NaN into a number: its ReLU and clamps compute `a > floor ? ... : floor`."""
    name = recipe.activation.name if recipe.activation else "clamp"  # with none, CK is given an unbounded clamp
    return "ck" not in missing_parts(arch) and name in ("relu", "clipped_relu", "clamp")


def _training_faults(recipe: Recipe, arch: str) -> list[Fault]:
    plane = math.prod(recipe.x.shape[2:])
    threads = round_up(plane, 64) if 512 < plane <= 1024 else 1024
    return [
        Fault(recipe.activation is None, "MIOpen's training plans end in an activation, such as identity"),
        Fault(recipe.x.dtype == "bfloat16", "MIOpen has no fused training kernel for bfloat16"),
        Fault(
            plane > 1024 and plane % 4 != 0,
            "MIOpen's fused training kernels read four values at a time, past the end of a plane of this size",
        ),
        Fault(
            not arch.startswith("gfx9") and threads != 1024,
            "on this GPU, MIOpen's fused training kernels lose terms of their sums for a plane of this size",
        ),
    ]


def _layout_is_misread(x: TensorSpec) -> bool:
    """Whether C and W tie when MIOpen sorts x's axes by stride and length, which can give a layout like NHCW."""
    return x.layout in CHANNELS_LAST and x.shape[1] == x.shape[-1] == 1
