"""Limit: where a solver stops, and which of the problem's sizes pass a power of two there."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.tables import command
from pymiopen._ops.solvers.results import Setup

_VERBS = {"applies": "applies", "compiles": "compiles", "right": "is right"}


@dataclass(frozen=True)
class Quantity:
    """One of a problem's sizes, on either side of a limit.

    Args:
        name: what it counts, such as "bytes of x".
        last: its value where the solver still holds.
        next: its value where it does not.
    """

    name: str
    last: int
    next: int

    @property
    def power(self) -> int | None:
        """The exponent of the highest power of two that it reaches or leaves; None if there is none."""
        power = self.next.bit_length() - 1
        return power if 0 < self.last < self.next and self.last <= 1 << power else None


def quantities(last: Problem, next: Problem, workspaces: dict[str, tuple[int, int]]) -> list[Quantity]:
    """Those that grow. Solvers keep them in 32 or 16 bits, or pack them into fewer."""
    before, after = _sizes(last.plain), _sizes(next.plain)
    pairs = {name: (before[name], after[name]) for name in before} | workspaces
    return [Quantity(name, *values) for name, values in pairs.items() if values[0] != values[1]]


def _sizes(plain: Problem) -> dict[str, int]:
    x, y = plain.x, plain.y
    sizes = {"batch": x.shape[0], "channels": x.shape[1], "filters": y.shape[1]}
    sizes |= {
        f"{axis} of x": length for axis, length in zip(("width", "height", "depth"), x.shape[:1:-1], strict=False)
    }
    for role in "xwy":
        tensor = plain.tensor(role)
        sizes |= {f"elements of {role}": tensor.size, f"bytes of {role}": tensor.nbytes}
    for role, tensor in (("x", x), ("y", y)):
        batch, second = sorted(tensor.strides, reverse=True)[:2]
        sizes |= {f"batch stride of {role}": batch, f"batch stride of {role} in bytes": batch * tensor.dtype.itemsize}
        sizes[f"second stride of {role}"] = second
    return sizes | {
        "elements of the im2col buffer": plain.im2col_size,
        "bytes of the im2col buffer": plain.im2col_size * x.dtype.itemsize,
        "launch: positions in y, over the batch": y.shape[0] * math.prod(y.shape[2:]),
        "launch: the naive solver's work-items": plain.naive_work_items,
    }


@dataclass(frozen=True, repr=False)
class Limit(Displayed):
    """What `mi.find_limit` gives. It prints as a table.

    Args:
        solver: the solver's name.
        along: the dimension that was varied.
        check: "applies", "compiles" or "right".
        last: the largest problem before the limit, for which the check holds.
        next: the following one, for which it does not; None if no limit was found.
        failure: what happens to the solver on `next`.
        quantities: the sizes that grow from `last` to `next`.
        searched: which values were tried, and what that leaves open.
        setup: the library and the device that answered.
    """

    solver: str
    along: str
    check: str
    last: Problem
    next: Problem | None
    failure: str
    quantities: list[Quantity]
    searched: str
    setup: Setup

    @property
    def crossings(self) -> list[Quantity]:
        """The quantities that pass a power of two at the limit."""
        return [quantity for quantity in self.quantities if quantity.power is not None]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        data = {name: getattr(self, name) for name in ("solver", "along", "check", "failure", "searched")}
        data |= {"last": self.last.to_dict(), "next": self.next and self.next.to_dict(), "setup": asdict(self.setup)}
        return data | {"quantities": [asdict(quantity) | {"power": quantity.power} for quantity in self.quantities]}

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(f"{self._in_brief()}.", "verdict")]
        if self.next:
            shown = self.crossings or self.quantities
            rows = [
                [each.name, f"{each.last:,}", f"{each.next:,}", "" if each.power is None else f"2^{each.power}"]
                for each in shown
            ]
            blocks += [
                Paragraph(f"Next is {self.next}: {self.failure}"),
                *([] if self.crossings else [Paragraph("Nothing passes a power of two there.")]),
                Table(["quantity", ">last", ">next", "passes"], rows),
                Paragraph(f"last: {command(self.last)}\nnext: {command(self.next)}"),
            ]
        return [*blocks, Paragraph(self.searched), Paragraph(str(self.setup), "context")]

    def _in_brief(self) -> str:
        return (
            f"{self.solver} {_VERBS[self.check]} {'up to' if self.next else 'as far as was searched, to'} {self.last}"
        )
