"""The norms for which MIOpen compiles a kernel at each new shape. A sweep counts their shapes, and has no times."""

from collections import Counter
from collections.abc import Collection

from pymiopen._explorer.workloads.workload import Workload

INSTANCE_NORM, BATCH_NORM = "instance norm", "batch norm in training"
COMPILES = "MIOpen runs it, and compiles for each new shape, so inputs of changing length stall for about a second each"

Norm = tuple[str, tuple[int, ...]]
"""The kind of a norm, and the shape of its input."""


def goes_to_miopen(axes: int, dtype: str, weight_dtype: str | None, *, has_bias: bool) -> bool:
    """Whether PyTorch for ROCm runs a batch or instance norm through MIOpen, by the rule in its Normalization.cpp."""
    return 3 <= axes <= 5 and dtype != "float64" and weight_dtype == "float32" and has_bias


def count_shapes(found: Workload, norms: Collection[Norm]) -> None:
    """Sets `compiles` and `sizes` in the workload's `left_out` entries, from these distinct norms."""
    for left in found.left_out:
        if by_channels := Counter(shape[1] for what, shape in norms if what == left.what):
            left.compiles, left.sizes = by_channels.total(), max(by_channels.values())


def leave_out_norms(found: Workload, calls: Counter[Norm]) -> None:
    """Adds a `left_out` entry to the workload for each kind of norm, with its numbers of calls and shapes."""
    for (what, _), count in calls.items():
        found.leave_out(what, COMPILES, calls=count)
    count_shapes(found, calls)
