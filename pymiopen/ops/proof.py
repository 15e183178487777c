"""The one-time check of a fused plan against the unfused path.

MIOpen compiles plans that it then computes wrongly, and does not say which solver it took.
"""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from pymiopen.device.array import DeviceArray, HostArray
from pymiopen.device.exchange import placed
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace
from pymiopen.errors import MIOpenError
from pymiopen.ops.fused import Fused
from pymiopen.ops.operation import Runner
from pymiopen.ops.recipe import Recipe
from pymiopen.ops.unfused import Unfused
from pymiopen.spec.problem import Problem

EXACT, FINITE_ONLY, WRONG = "exact", "right for finite values only", "wrong"
_TOLERANCE = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}  # of the largest value
_SMALL = 1 << 16


def verdict(fused: Fused, recipe: Recipe, encoded: Recipe, stream: Stream) -> str:
    """How `fused`, made from `encoded`, compares with what `recipe` means."""
    if not _shape_matters(recipe) and max(recipe.x.size, recipe.y.size) > _SMALL:
        with contextlib.suppress(MIOpenError):  # then no smaller plan stands for this one
            small = _smaller(encoded)
            fused, recipe, encoded = Fused(fused.context, small), _smaller(recipe), small
    verdicts = fused.context.verdicts
    return verdicts.get((recipe, encoded)) or verdicts.remember((recipe, encoded), _compare(fused, recipe, stream))


def _shape_matters(recipe: Recipe) -> bool:
    """Whether some solver is known to get such plans wrong. Another size might get another solver."""
    grouped = recipe.problem is not None and recipe.problem.groups > 1
    return grouped or (recipe.step("batch_norm") is not None and recipe.x.layout != "NCHW")


def _smaller(recipe: Recipe) -> Recipe:
    x, problem = recipe.x, recipe.problem
    spans = (
        [gap * taps for gap, taps in zip(problem.dilation, problem.w.shape[2:], strict=True)] if problem else [1] * 3
    )
    x = x.like(
        (min(x.shape[0], 2), x.shape[1], *(min(n, span + 4) for n, span in zip(x.shape[2:], spans, strict=False)))
    )
    if not problem:
        return Recipe(x, recipe.steps)
    data = problem.to_dict()
    data["x"]["shape"] = x.shape
    return recipe.with_problem(Problem.from_dict(data))


def _cases(recipe: Recipe) -> Iterator[tuple[str, dict[str, HostArray]]]:
    """Operands, each with the verdict if the two paths disagree on them."""
    random = np.random.default_rng(0)
    data: dict[str, HostArray] = {
        name: random.uniform(-2, 2, spec.shape).astype(np.float32) for name, spec in recipe.operands.items()
    }
    if "w" in data:
        data["w"] /= math.sqrt(data["w"][0].size)
    if "variance" in data:
        data["variance"] = np.abs(data["variance"]) + 0.5
    yield WRONG, data
    bounds = (
        [abs(value) for value in recipe.activation.values if 1 < abs(value) < math.inf] if recipe.activation else []
    )
    if bounds:
        yield WRONG, data | {"x": data["x"] * min(max(bounds), 1000)}
    carrier = next(name for name in ("shift", "bias", "x") if name in data)
    if carrier == "x" and "w" in data:
        data["w"] = np.abs(data["w"]) + 0.01  # so that infinities of one sign meet
    for value in (math.nan, math.inf, -math.inf):
        yield FINITE_ONLY, data | {carrier: np.full_like(data[carrier], value)}


def _compare(fused: Fused, recipe: Recipe, stream: Stream) -> str:
    unfused, workspace = Unfused(fused.context, recipe, None), Workspace()
    if unfused.selection:
        unfused.selection.quiet = True

    def result(runner: Runner, arrays: list[DeviceArray]) -> HostArray:
        out = DeviceArray._empty(recipe.y, stream)
        out._fill(0x7B, stream)  # a large number in every type, so that an unwritten element shows
        runner.launch(arrays, out, stream, workspace)
        return out.numpy().astype(np.float32)

    for otherwise, data in _cases(recipe):
        arrays = [placed(data[name], spec, stream) for name, spec in recipe.operands.items()]
        if (problem := recipe.problem) and problem.groups > 1:
            # A solver that ignores groups reads this far past w.
            room = DeviceArray._empty(problem.w.like((problem.w.size * problem.groups,)), stream)
            room._fill(0, stream)
            arrays[1], w = room._view(problem.w), arrays[1]
            arrays[1]._copy_from(w, stream)
        got, wanted = result(fused, arrays), result(unfused, arrays)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3)
        if not np.allclose(got, wanted, rtol=0, atol=_TOLERANCE[recipe.y.dtype.name] * scale, equal_nan=True):
            return otherwise
    return EXACT
