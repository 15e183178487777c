"""Limit: the size at which a solver stops working, and the problem's quantities that pass a power of two there."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.tables import driver_command
from pymiopen._ops.solvers.results import Setup

_VERBS = {"applies": "applies", "compiles": "compiles", "right": "is right"}


@dataclass(frozen=True)
class Quantity:
    """One of a problem's sizes, on either side of a limit.

    Args:
        name: what it counts, such as "bytes of x".
        last: its value in the last problem that passes the check.
        next: its value in the first problem that fails the check.
    """

    name: str
    last: int
    next: int

    @property
    def power(self) -> int | None:
        """The exponent of the highest power of two from `last` to `next`, inclusive; None if there is none."""
        power = self.next.bit_length() - 1
        return power if 0 < self.last < self.next and self.last <= 1 << power else None


def quantities(last: Problem, next: Problem, workspaces: dict[str, tuple[int, int]]) -> list[Quantity]:
    """Returns the sizes that differ between two problems. Solvers keep such sizes in 32 bits, 16 bits or fewer."""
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
    """The result of `mi.find_limit`. It prints as a table.

    Args:
        solver: the solver's name.
        along: the dimension that was varied.
        check: "applies", "compiles" or "right".
        last: the largest problem before the limit, for which the check holds.
        next: the following problem, for which the check fails; None if no limit was found.
        failure: what happens to the solver on `next`.
        quantities: the sizes that grow from `last` to `next`.
        searched: which values were tried, and what that leaves open.
        setup: the library and the device that the results come from.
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
        """Returns the limit as plain data for JSON."""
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
                Paragraph(f"last: {driver_command(self.last)}\nnext: {driver_command(self.next)}"),
            ]
        return [*blocks, Paragraph(self.searched), Paragraph(str(self.setup), "context")]

    def _in_brief(self) -> str:
        return (
            f"{self.solver} {_VERBS[self.check]} {'up to' if self.next else 'as far as was searched, to'} {self.last}"
        )
