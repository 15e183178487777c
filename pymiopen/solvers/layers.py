"""What has been measured for a layer: a convolution less its batch and spatial sizes.

Audio and images come in ever new sizes, and a search takes hundreds of runs. So a result holds for all sizes near the
one at which it was measured.
"""

import contextlib
import math
import os
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import msgspec

from pymiopen.descriptors.problem import Problem
from pymiopen.native.build import user_db_folder
from pymiopen.solvers import store

Result = TypeVar("Result")

REACH = 8  # a result holds for sizes with up to this many times the multiply-adds, or as many times fewer
_LEAST_WORK = 1 << 22  # multiply-adds. Anything smaller takes as long, which is the time of its launches


class Measured(NamedTuple, Generic[Result]):
    """A result, and the shape of x for which it was measured."""

    shape: tuple[int, ...]
    result: Result


@cache
def _switches() -> list[tuple[str, str]]:
    """The variables by which MIOpen, which reads them once, may have been left with fewer solvers."""
    return sorted(entry for entry in os.environ.items() if entry[0].startswith("MIOPEN_DEBUG_"))


class LayerResults(Generic[Result]):
    """The stored results of one `kind` for the layer of a problem. `facts` are all else that they depend on.

    They belong with the user's find-db, so a new folder for that starts afresh.
    """

    def __init__(self, kind: type[Result], problem: Problem, device: int, *facts: object) -> None:
        self._kind, self._plain = kind, problem.plain
        plain = self._plain
        types = (plain.x.dtype.name, plain.y.dtype.name, plain.layout, plain.direction, plain.deterministic)
        geometry = (plain.w.shape, plain.stride, plain.padding, plain.dilation, plain.groups)
        setting = (store.identity(device), _switches(), user_db_folder())
        self._topic = store.digest(kind.__name__, setting, types, geometry, facts)

    def nearest(self) -> Measured[Result] | None:
        """The result for this size, or else for the nearest one within reach."""
        found, work = [], max(self._plain.multiply_adds, _LEAST_WORK)
        for text in store.shared().read(self._topic).values():
            with contextlib.suppress(msgspec.MsgspecError):
                shape, its_work, result = msgspec.json.decode(text, type=tuple[tuple[int, ...], int, msgspec.Raw])
                distance = abs(math.log(max(its_work, _LEAST_WORK) / work))
                if distance <= math.log(REACH):
                    measured = Measured(shape, msgspec.json.decode(result, type=self._kind))
                    found.append((shape != self._plain.x.shape, distance, measured))
        return min(found, key=lambda entry: entry[:2])[2] if found else None

    def keep(self, result: Result, *, lasting: bool = True) -> None:
        """Stores the result for this size; or, if it is not `lasting`, keeps it for this process alone."""
        text = msgspec.json.encode((self._plain.x.shape, self._plain.multiply_adds, result)).decode()
        (store.shared().write if lasting else store.shared().remember)(self._topic, str(self._plain.x.shape), text)
