"""Cases for convolutions, by default and by each solver's name, and for the plans that fuse them."""

import contextlib
from functools import cache, partial
from unittest import mock

import numpy as np
import torch

import pymiopen as mi
import rig
from pymiopen._ops.solvers import routes
from pymiopen._virtual.targets import current_target
from soak import data
from soak.data import KINDS, pick
from soak.judging import channel_size, expectations, judge
from support import ACTIVATIONS, DIRECTIONS, FLOATS, wide

MOST_WORK, MOST_TILED_WORK = 6_000_000, 40_000_000  # multiply-adds


def by_axis(random, options, rank):
    return [pick(random, options) for _ in range(rank)] if random.random() < 0.35 else [pick(random, options)] * rank


def draw_tiled_problem(random):
    """Draws a problem whose batch, channels and filters are the multiples that implicit-GEMM solvers need."""
    while True:
        taps, groups = by_axis(random, (1, 1, 2, 3, 3, 5), 2), pick(random, (1, 1, 1, 2))
        shape = (
            pick(random, (8, 16, 32)),
            groups * pick(random, (8, 16, 32, 64)),
            *by_axis(random, (2, 4, 7, 8, 14, 47), 2),
        )
        x = mi.TensorSpec(shape, pick(random, FLOATS))
        geometry = {"groups": groups, "stride": by_axis(random, (1, 1, 2, 3), 2)}
        geometry["padding"] = pick(random, (0, [each // 2 for each in taps]))
        with contextlib.suppress(mi.ShapeError):
            problem = mi.Problem(
                x, x.like((groups * pick(random, (16, 32, 64, 128)), shape[1] // groups, *taps)), **geometry
            )
            if problem.multiply_adds <= MOST_TILED_WORK and problem.largest_tensor <= 400_000:
                return problem, geometry


def draw_problem(random, *, fusable=False):
    while True:
        x = data.image(random, 100_000, (2,) if fusable else (1, 2, 2, 2, 2, 2, 3))
        rank, channels = x.ndim - 2, x.shape[1]
        groups = pick(random, (1, 1, 1, 1, 2, 3, channels))
        size = pick(random, (3, 3, 5, 7) if fusable else (1, 1, 2, 3, 3, 3, 4, 5, 7, 11))
        taps = [size if fusable or random.random() < 0.85 else pick(random, (1, 3, 7)) for _ in range(rank)]
        geometry = {
            "groups": groups,
            "stride": by_axis(random, (1, 1, 1, 2, 2, 3), rank),
            "dilation": by_axis(random, (1,) * 7 + (2,), rank),
        }
        geometry["padding"] = pick(random, (0, 1, [each // 2 for each in taps], [each // 2 for each in taps], "same"))
        filters = groups * pick(random, (1, 2) if groups > 3 else data.CHANNELS[:-2])
        x = x.like((x.shape[0], channels * (groups if channels % groups else 1), *x.shape[2:]))
        w_shape = (filters, x.shape[1] // groups, *taps)
        if fusable:
            x = x.like(dtype="float32", layout="channels_first")
        elif random.random() < 0.15:
            geometry |= {"transposed": True, "output_padding": random.integers(geometry["stride"]).tolist()}
            w_shape = (x.shape[1], filters // groups, *taps)
        with contextlib.suppress(mi.ShapeError):
            problem = mi.Problem(x, x.like(w_shape), **geometry)
            if problem.multiply_adds <= MOST_WORK and problem.largest_tensor <= 400_000:
                return problem, geometry


def draw_extreme_problem(random):
    """Draws a problem with a filter or dilation as large as the image, a stride up to 64, or a very long 1-D input."""
    while True:
        kind, groups = pick(random, ("filter", "dilation", "stride", "long")), pick(random, (1, 1, 1, 2, 4))
        rank = 1 if kind == "long" else pick(random, (1, 2, 2, 2, 3))
        size = by_axis(random, [(18, 64, 500, 2049), (3, 8, 14, 18, 33, 64), (3, 5, 8, 12)][rank - 1], rank)
        taps, stride, dilation = by_axis(random, (1, 2, 3, 3, 5), rank), [1] * rank, [1] * rank
        if kind == "filter":
            taps = [max(length - pick(random, (0, 1, 3, 7, 10, length)), 1) for length in size]
        elif kind == "dilation":
            dilation = [max(int(length * pick(random, (0.25, 0.5, 1, 3.5))), 1) for length in size]
        elif kind == "stride":
            stride = by_axis(random, (4, 7, 8, 14, 16, 32, 64)[: 7 if rank < 3 else 3], rank)
            taps = [pick(random, (1, 3, step, step, 2 * step)) for step in stride]
            size = [step * pick(random, (1, 2, 3, 7)) + pick(random, (0, 0, 1, step - 1)) for step in stride]
        else:
            size, taps = [pick(random, (8192, 16384, 16390, 51200, 100_003))], [pick(random, (1, 3, 7, 11, 16))]
            stride, dilation = [pick(random, (1, 1, 1, 2, 8))], [pick(random, (1, 1, 3, 5, 512))]
        reaching = [gap * (count - 1) // 2 for gap, count in zip(dilation, taps, strict=True)]
        geometry = {"groups": groups, "stride": stride, "dilation": dilation, "padding": pick(random, (0, reaching))}
        channels, filters = (groups * pick(random, (1, 2, 3, 4, 4, 8)) for _ in range(2))
        layout = pick(random, ("channels_first", "channels_first", "channels_first", "channels_last"))
        x = mi.TensorSpec((pick(random, (1, 1, 2, 3)), channels, *size), pick(random, FLOATS), layout)
        w_shape = (filters, channels // groups, *taps)
        if random.random() < 0.15:
            geometry["transposed"], w_shape = True, (channels, filters // groups, *taps)
        with contextlib.suppress(mi.ShapeError):
            problem = mi.Problem(x, x.like(w_shape), **geometry)
            if max(problem.multiply_adds, problem.im2col_size) <= MOST_WORK and problem.largest_tensor <= 400_000:
                return problem, geometry


def convolve(x, w, transposed=False, **geometry):
    return getattr(torch.nn.functional, f"conv{'_transpose' if transposed else ''}{x.ndim - 2}d")(x, w, **geometry)


def in_direction(problem, geometry, first, second):
    if problem.direction == "forward":
        return convolve(first, second, **geometry)
    result = first.new_zeros(problem.output.shape, requires_grad=True)
    operands = (result, second) if problem.direction == "backward_data" else (second, result)
    return torch.autograd.grad(convolve(*operands, **geometry), result, first)[0]


def prepared(seed, problem, geometry, kind):
    """Returns the problem's two inputs, and the keyword arguments for `judge`."""
    random = np.random.default_rng(seed)
    # An infinity times the padding's zero has no agreed value, so x is the one with those for the weights' gradient.
    unkind = 1 if problem.direction == "backward_weights" and not problem.transposed else 0
    inputs = [
        (data.make if at == unkind else data.partner)(random, spec, kind) for at, spec in enumerate(problem.inputs)
    ]
    exact, own = expectations(lambda _, *tensors: in_direction(problem, geometry, *tensors), *inputs)
    squares = (torch.nan_to_num(wide(each), 0, 0, 0).square() for each in inputs)
    size = in_direction(problem, geometry, *squares).sqrt() + channel_size(exact)
    return inputs, {"exact": exact, "own": own, "size": size, "terms": problem.sum_length}


def runs_here(solution):
    """Returns whether to try a solver. Xdlops and FFT compile slowly, and run on neither virtual device nor rig."""
    untranslatable = "Xdlops" in solution.name or solution.name == "fft"
    return solution.in_build and not (untranslatable and (current_target() or rig.is_running()))


def extreme_convolution_cases(random):
    return convolution_cases(random, draw_extreme_problem)


def new_size_cases(random):
    """Yields cases for one layer at a series of sizes, since the default find mode measures only the first size."""
    layer, geometry = pick(random, (draw_problem, draw_problem, draw_extreme_problem))(random)
    for _ in range(8):
        shape = [max(int(length * random.uniform(0.3, 1.1)), 1) for length in layer.x.shape]
        try:
            resized = layer.replace(x_shape=(shape[0], layer.x.shape[1], *shape[2:]))
        except mi.ShapeError:
            continue
        for direction in () if resized.impossible else DIRECTIONS:
            problem, seed = resized.replace(direction=direction), random.integers(1 << 32)
            yield from cases_of(problem, cache(partial(prepared, seed, problem, geometry)), None)


def tiled_convolution_cases(random):
    return convolution_cases(random, draw_tiled_problem)


def convolution_cases(random, draw=draw_problem):
    forward, geometry = draw(random)
    for direction in DIRECTIONS:
        problem, seed = forward.replace(direction=direction), random.integers(1 << 32)
        case_data = cache(partial(prepared, seed, problem, geometry))
        for solver in (None, *(each.name for each in mi.explore(problem) if runs_here(each))):
            yield from cases_of(problem, case_data, solver)


def cases_of(problem, case_data, solver):
    """Yields a case for each kind of data, all on one plan."""
    plan = mi.Convolution(problem, solver=solver)

    def run(kind):
        inputs, expected = case_data(kind)
        judge(problem.direction, getattr(plan, problem.direction)(*inputs), **expected)
        return plan.solution(problem.direction).name

    for kind in KINDS:
        yield f"{problem}; {solver or 'default'}; {kind}", partial(run, kind), solver is not None


def split_cases(random):
    """Yields cases that run in pieces: the size limit is lowered, and every solver counts as fast below the limit."""
    forward, geometry = draw_problem(random)
    most = max(forward.largest_nbytes // pick(random, (2, 3, 7)), forward.w.nbytes)
    for direction in DIRECTIONS:
        problem, seed = forward.replace(direction=direction), random.integers(1 << 32)
        plan = mi.Convolution(problem)
        with mock.patch.multiple(
            routes, MOST_BYTES=most, fast_solution=lambda ranking, _: ranking.problem.largest_nbytes <= most
        ):
            split = plan.solution(direction).split

        def run(kind, plan=plan, problem=problem, seed=seed):
            inputs, expected = prepared(seed, problem, geometry, kind)
            judge(problem.direction, getattr(plan, problem.direction)(*inputs), **expected)
            return "in pieces"

        for kind in KINDS if split else ():
            yield f"{problem}; in {split}; {kind}", partial(run, kind), False


def int8_cases(random):
    problem, geometry = draw_problem(random)
    if problem.transposed:
        return
    problem = problem.replace(dtype="int8")

    def run(solver, low):
        x, w = (data.cast(random.integers(low, 128, spec.shape), spec) for spec in problem.inputs)
        plan = mi.Convolution(problem, solver=solver)
        np.testing.assert_array_equal(plan(x, w), convolve(wide(x), wide(w), **geometry))
        return plan.solution().name

    for solver in (None, *(each.name for each in mi.explore(problem) if runs_here(each))):
        for low in (-128, 127):
            yield f"{problem}; {solver or 'default'}; from {low}", partial(run, solver, low), solver is not None


def fusion_cases(random):
    problem, geometry = draw_problem(random, fusable=random.random() < 0.6)
    ops = [
        op
        for op, share in (("conv", 0.75), ("add", 0.1), ("bias", 0.6), ("batch_norm", 0.4))
        if random.random() < share
    ]
    ops = ops if "conv" in ops else [*(op for op in ops if op == "add"), "batch_norm"]
    name = pick(random, (None, "relu", "relu", *ACTIVATIONS))
    settings, activate, _ = data.activation(random, name or "identity")

    @cache
    def compiled(assume_finite):
        plan = mi.FusionPlan(problem.x)
        for op in ops:
            plan.conv(problem.w, **geometry) if op == "conv" else getattr(plan, op)()
        if name:
            plan.activation(name, **settings)
        return plan.compile(fallback=True, assume_finite=assume_finite)

    def formula(names, rounded, *tensors):
        """Returns the value before the activation, and the magnitude of the terms that were summed for it."""
        given = dict(zip(names, tensors, strict=True))
        value = given["x"]
        size = torch.nan_to_num(value, 0, 0, 0).abs()
        if "conv" in ops:
            value = rounded(convolve(value, given["w"], **geometry))
            size = convolve(size.square(), given["w"].square(), **geometry).sqrt() + channel_size(value)
        wide_as = (-1, *[1] * (value.ndim - 2))
        if "add" in ops:
            value, size = value + given["z"], size + given["z"].abs()
        if "bias" in ops:
            value, size = value + given["bias"].reshape(wide_as), size + given["bias"].abs().reshape(wide_as)
        if "batch_norm" in ops:
            statistics = [given[each] for each in ("mean", "variance", "scale", "shift")]
            value, size = torch.nn.functional.batch_norm(value, *statistics), 2.2 * (size + 1.5) + 1.5
        return value, size

    def run(kind, assume_finite):
        plan = compiled(assume_finite)
        given = {
            each: (data.make if each == "x" else data.partner)(random, spec, kind)
            for each, spec in plan.operands.items()
        }
        if "variance" in given:
            given["variance"] = np.abs(given["variance"])
        (exact, size), (own, _) = expectations(partial(formula, list(given)), *given.values())
        # An error before the activation comes through by its slope, which is at most 1.5 for all but the square.
        size = size * (4 * (size + exact.abs()) + 2 if name == "power" else 1.5)
        if name in ("sigmoid", "tanh", "clamp", "clipped_relu"):
            size = torch.where(exact.abs() > 100 + size / 16, 1.0, size)
        terms = problem.sum_length if "conv" in ops else 1
        judge("y", plan(*given.values()), activate(exact), activate(own), size=size, terms=terms)
        return "fused" if plan.fused else "unfused"

    described = f"{' + '.join([*ops, name or 'no activation'])} {settings}; {problem if 'conv' in ops else problem.x}"
    for kind in KINDS:
        yield f"{described}; {kind}", partial(run, kind, False), False
    if name in ("relu", "clipped_relu", "clamp"):
        for kind in data.FINITE_KINDS:
            yield f"{described}; {kind}; assume_finite", partial(run, kind, True), False
