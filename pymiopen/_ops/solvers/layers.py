"""Stores measurements by layer. A layer is a convolution without its batch and spatial sizes.

Audio and images come in ever new sizes, and a search takes hundreds of runs. So a result holds for all sizes near the
one at which it was measured.
"""

import contextlib
import os
from collections.abc import Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import msgspec

from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.native.build import user_db_folder
from pymiopen._ops.solvers import store

Result = TypeVar("Result")

REACH = 8  # a result holds for sizes with up to this many times the multiply-adds, or as many times fewer
_LEAST_WORK = 1 << 22  # multiply-adds. Smaller problems count as this size, as launch overhead sets their time


class Measured(NamedTuple, Generic[Result]):
    """A result, and the shape of x for which it was measured."""

    shape: tuple[int, ...]
    result: Result


@cache
def _switches() -> list[tuple[str, str]]:
    """Returns the MIOPEN_DEBUG_* variables, which can switch solvers off. MIOpen too reads them only once."""
    return sorted(entry for entry in os.environ.items() if entry[0].startswith("MIOPEN_DEBUG_"))


class LayerResults(Generic[Result]):
    """A layer's stored results of one `kind`, by size. `facts` are the layer and all else that they depend on.

    A size is x's shape and its work in multiply-adds. The results are keyed by the folder of the user's find-db, so a
    new folder starts with none.
    """

    def __init__(self, kind: type[Result], device: int, *facts: object) -> None:
        self._kind, self._known = kind, list[tuple[int, Measured[Result]]]()
        self._topic = store.digest(kind.__name__, store.identity(device), _switches(), user_db_folder(), facts)

    def nearest(self, shape: tuple[int, ...], work: int) -> Measured[Result] | None:
        """Returns the result for this size, or else for the nearest within REACH. Reads the store only on a miss."""
        if found := self._nearest_known(shape, work):
            return found
        self._known = list(self._stored())
        return self._nearest_known(shape, work)

    def _stored(self) -> Iterator[tuple[int, Measured[Result]]]:
        for text in store.shared().read(self._topic).values():
            with contextlib.suppress(msgspec.MsgspecError):
                shape, work, result = msgspec.json.decode(text, type=tuple[tuple[int, ...], int, msgspec.Raw])
                yield work, Measured(shape, msgspec.json.decode(result, type=self._kind))

    def _nearest_known(self, shape: tuple[int, ...], work: int) -> Measured[Result] | None:
        found = []
        for its_work, measured in self._known:
            less, more = sorted((max(its_work, _LEAST_WORK), max(work, _LEAST_WORK)))
            if more <= REACH * less:
                found.append((measured.shape != shape, more / less, measured))
        return min(found, key=lambda entry: entry[:2])[2] if found else None

    def keep(self, shape: tuple[int, ...], work: int, result: Result, *, lasting: bool = True) -> None:
        """Stores the result for this size; or, if it is not `lasting`, keeps it for this process alone."""
        text = msgspec.json.encode((shape, work, result)).decode()
        (store.shared().write if lasting else store.shared().remember)(self._topic, str(shape), text)
        self._known = []


def layer_of(problem: Problem) -> tuple[object, ...]:
    plain = problem.plain
    types = (plain.x.dtype.name, plain.y.dtype.name, plain.layout, plain.direction, plain.deterministic)
    return (*types, plain.w.shape, plain.stride, plain.padding, plain.dilation, plain.groups)


def size_of(problem: Problem) -> tuple[tuple[int, ...], int]:
    return problem.plain.x.shape, problem.plain.multiply_adds
