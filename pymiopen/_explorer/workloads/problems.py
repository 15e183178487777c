"""Reads problems that are given directly: as Problems, as text, or as the arrays x and w."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

from pymiopen._core.descriptors.geometry import Padding, PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record, records_in
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.device.exchange import describe
from pymiopen._gpu.device.typing import ArrayOrSpec
from pymiopen.errors import ArgumentError, ShapeError


class Geometry(TypedDict, total=False):
    """The keywords of Problem that go with the arrays x and w."""

    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    transposed: bool
    output_padding: PerAxis
    direction: str
    deterministic: bool
    y_layout: str | None


def as_problems(what: object, w: ArrayOrSpec | None = None, **geometry: Unpack[Geometry]) -> list[Problem]:
    for unknown in geometry.keys() - Geometry.__annotations__:
        known = ", ".join(Geometry.__annotations__)
        raise ArgumentError(f"{unknown} is not a parameter of a convolution. Those are {known}.")
    if w is not None:
        x, filters = (spec if spec.layouts else spec.like() for spec in (describe(what, "x"), describe(w, "w")))
        problems = [Problem(x, filters, _to_explore=True, **geometry)]
    elif geometry:
        raise ArgumentError(f"{', '.join(geometry)} can be given only with the arrays x and w; a problem has its own.")
    elif isinstance(what, str):
        problems = list(dict.fromkeys(Problem.parse(what)))
    elif isinstance(what, Problem):
        problems = [what]
    elif isinstance(what, Workload):
        problems = list(what.calls)
    elif isinstance(what, Iterable) and not hasattr(what, "shape") and not isinstance(what, bytes):
        problems = [problem for item in what for problem in as_problems(item)]
    else:
        raise ArgumentError(
            f"Give a Problem, a list of them, text, or the arrays x and w; not a {type(what).__name__}."
        )
    for problem in problems:
        if not problem.x.size:
            raise ShapeError(
                f"x has shape {problem.x.shape}. With an empty batch nothing runs, so there are no solvers."
            )
    return problems


def records_among(what: object) -> dict[str, Record]:
    """Returns the find-db records that were given along with the problems, by key."""
    if isinstance(what, Workload):
        return what.records
    given = what if isinstance(what, list | tuple) else [what]
    return records_in("\n".join(item for item in given if isinstance(item, str)))
