"""How a plan runs, as text."""

import html
from collections.abc import Mapping, Sequence

from pymiopen._core.descriptors.sizes import exact_bytes
from pymiopen._gpu.runtime.operation import LaunchInfo, Operation


class Explanation(str):
    """Text that says how an operation runs. Its attributes hold the same facts for programs."""

    by_miopen: bool  # False where pymiopen's own kernel runs in place of MIOpen's
    fused: bool
    solver: str | None  # set only for an unfused convolution, as MIOpen names no other solver
    workspace_size: int
    conversions: tuple[str, ...]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def tabulate(operation: Operation, rows: Mapping[str, str]) -> Explanation:
    rows = {"ops": str(operation), **{operand.name: str(operand.spec) for operand in operation.operands}, **rows}
    width = min(max(map(len, rows)), 24)
    return Explanation("\n".join(f"{name:<{width}}  {text}" for name, text in rows.items()))


def explanation(operation: Operation, device: str, info: LaunchInfo, conversions: Sequence[str] | None) -> Explanation:
    rows = {"device": device, "runs as": info.runs_as, **info.notes}
    rows["workspace"] = exact_bytes(info.workspace_size)
    if conversions is not None:
        rows["conversions"] = "; ".join(conversions) or "none"
    result = tabulate(operation, rows)
    result.by_miopen, result.fused, result.solver = info.by_miopen, info.fused, info.solver
    result.workspace_size, result.conversions = info.workspace_size, tuple(conversions or ())
    return result
