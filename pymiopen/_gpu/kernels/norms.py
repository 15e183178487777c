"""The kernel calls for batch, group and layer norm. Each kernel's source gives the names of its pointers."""

from dataclasses import replace

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import KernelCall, source
from pymiopen._gpu.kernels.epilogue import activation_fields
from pymiopen._gpu.kernels.tiling import STATE_BYTES, Merging, Passes, ReductionSets

_MOST_ROWS_A_THREAD = 256  # limits the length of a thread's float32 sums


def _defines(parameters: str, activation: Nonlinearity = IDENTITY) -> dict[str, str]:
    return {"PARAMETER": parameters, "ACTIVATION": activation.name.upper()}


def batch_norm_training(
    x: TensorSpec, units: int, epsilon: float, momentum: float, activation: Nonlinearity, *, after_miopen: bool
) -> list[KernelCall]:
    count = x.size // x.shape[1]
    op = {
        "epsilon": epsilon,
        "momentum": momentum,
        "unbiasing": count / (count - 1),
        "after_miopen": after_miopen,
        "activation": activation_fields(activation),
    }
    return Passes(
        "batch_norm.hip", x, ReductionSets.by_channel(x), units, op, _defines("float32", activation)
    ).reduction()


def batch_norm_backward(
    x: TensorSpec, units: int, activation: Nonlinearity, *, frozen_epsilon: float | None = None, after_miopen: bool
) -> list[KernelCall]:
    op = {
        "count": x.size // x.shape[1],
        "epsilon": frozen_epsilon or 0,
        "frozen": frozen_epsilon is not None,
        "after_miopen": after_miopen,
        "activation": activation_fields(activation),
    }
    defines = _defines("float32", activation)
    return Passes("batch_norm_backward.hip", x, ReductionSets.by_channel(x), units, op, defines, inputs=2).reduction()


def spoil_negative_variances(y: TensorSpec, epsilon: float) -> KernelCall:
    """Returns the call that fills each channel of negative variance with NaN, as PyTorch does and MIOpen does not."""
    sizes = {"channels": y.shape[1], "length": y.size // y.shape[1], "run": y.strides[1], "epsilon": epsilon}
    return KernelCall(source("negative_variance.hip", TYPE=y.dtype.name), "spoil", min(y.shape[1], 1 << 16), sizes)


def group_norm(
    x: TensorSpec,
    units: int,
    groups: int,
    parameters: str,
    epsilon: float,
    activation: Nonlinearity,
    *,
    writes: bool = True,
) -> list[KernelCall]:
    """Returns group norm's calls. `parameters` is the type of scale and shift; `writes=False` gives statistics only."""
    op = {"epsilon": epsilon, "activation": activation_fields(activation)}
    passes = Passes("group_norm.hip", x, ReductionSets.by_group(x, groups), units, op, _defines(parameters, activation))
    return passes.reduction(writes=writes)


def group_norm_backward(
    x: TensorSpec, units: int, groups: int, parameters: str, activation: Nonlinearity
) -> list[KernelCall]:
    images, channels = x.shape[:2]
    op = {"count": x.size // images // groups, "channels": channels, "activation": activation_fields(activation)}
    defines = _defines(parameters, activation)
    passes = Passes("group_norm_backward.hip", x, ReductionSets.by_group(x, groups), units, op, defines, inputs=2)
    if groups == channels and (tiling := passes.single_launch()):
        parts, by_channel = {"parts": images * channels * STATE_BYTES}, Merging.of(1, images, channels, 1)
        merge = passes.call("merge", by_channel.blocks, parts, groups=by_channel, channels=by_channel, group_blocks=0)
        return [passes.call("whole", tiling.blocks, parts, tiling=tiling), merge]
    first, tiling = passes.partial_states(whole_sets=False)
    by_group = passes.merging(tiling)
    by_channel = Merging.of(1, by_group.outer * images, channels, 1)
    mergings = {"groups": by_group, "channels": by_channel, "group_blocks": by_group.blocks}
    merge = passes.call("merge", by_group.blocks + by_channel.blocks, {**first.scratch, **passes.results}, **mergings)
    return [first, merge, passes.elementwise()]


def layer_norm(
    x: TensorSpec, units: int, length: int, parameters: str, epsilon: float, *, writes: bool = True
) -> list[KernelCall]:
    rows = ReductionSets(1, x.size // length, length)
    return Passes("layer_norm.hip", x, rows, units, {"epsilon": epsilon}, _defines(parameters)).reduction(writes=writes)


def layer_norm_backward(x: TensorSpec, units: int, length: int, parameters: str) -> list[KernelCall]:
    rows, depth = ReductionSets(1, x.size // length, length), 4 if x.dtype.itemsize == 4 else 3
    passes = Passes(
        "layer_norm_backward.hip", x, rows, units, {"length": length}, _defines(parameters), 2, fixed_depth=depth
    )
    tiling = passes.single_launch()
    if tiling and passes.is_even and tiling.items <= tiling.team_size * depth:
        blocks = min(tiling.blocks, max(2 * units, tiling.blocks // _MOST_ROWS_A_THREAD))
        parts, merging = {"parts": blocks * length * 8}, Merging.of(1, blocks, length, 1)
        merge = passes.call("merge_columns", merging.blocks, parts, merging=merging)
        return [passes.call("with_columns", blocks, parts, tiling=tiling), merge]
    columns = ReductionSets(1, length, rows.count, channels_last=True, whole_batch=True)
    by_columns = replace(passes, file="layer_norm_parameters.hip", sets=columns, fixed_depth=None)
    return [*passes.reduction(), *by_columns.reduction(writes=False)]
