"""What stands out in a problem's solutions, in plain words, each with its remedy for a PyTorch user."""

import math
from collections.abc import Iterator, Mapping

from pymiopen.explorer.rendering.display import milliseconds
from pymiopen.explorer.results import Finding
from pymiopen.explorer.solutions import Solutions
from pymiopen.formats.keys import with_dtype
from pymiopen.spec.advice import layout_words
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import INT_MAX, format_bytes
from pymiopen.spec.tensor import CHANNELS_LAST, FLOATS, LAYOUTS

_CLEARLY_FASTER = 1.1
_BENCHMARK = "set torch.backends.cudnn.benchmark = True, so that MIOpen measures its solvers."
_OFFICIAL = "use AMD's own build of MIOpen, which comes with PyTorch's ROCm wheels."


def other_layout(problem: Problem) -> str:
    """For a mixed problem, channels-last: that some tensor has it shows that it was meant."""
    first, last = LAYOUTS[problem.x.ndim]
    return first if problem.layout == last else last


def variants(problem: Problem) -> dict[str, str]:
    """The keys whose records are worth comparing: in each dtype, its own included, and in the other layout."""
    keys = {dtype: with_dtype(problem.db_key, dtype) for dtype in FLOATS if problem.x.dtype.name in FLOATS}
    layout = other_layout(problem)
    return keys | {problem.x.dtype.name: problem.db_key, layout: problem.replace(layout=layout).db_key}


def _to_layout(layout: str) -> str:
    memory_format = {"NWC": "channels_last", "NHWC": "channels_last", "NDHWC": "channels_last_3d"}.get(layout)
    if memory_format is None:
        return "convert both the model and its input with .to(memory_format=torch.contiguous_format)."
    first = "run it as a Conv2d of height 1, " if layout == "NWC" else ""
    return (
        f"{first}convert both the model and its input with .to(memory_format=torch.{memory_format}), and run with "
        "PYTORCH_MIOPEN_SUGGEST_NHWC=1, or PyTorch converts them back."
    )


def findings(solutions: Solutions, best_times: Mapping[str, float]) -> Iterator[Finding]:
    """`best_times` has the fastest recorded time of each of the `variants` that has a record."""
    problem, lacks = solutions.problem, solutions.setup.lacks
    caveat = f" This build has no {lacks}, so this may not hold on AMD's official build." if lacks else ""
    if problem.mixed:
        layouts = ", ".join(f"{role} is {problem.tensor(role).layout}" for role in "xwy")
        text = f"The layout is mixed ({layouts}), and MIOpen needs one layout for all three tensors."
        yield Finding("mixed_layout", text, _to_layout(other_layout(problem)))
    elif problem.impossible:
        text = "The geometry is impossible: the padding leaves no output, and MIOpenDriver rounds its size up to 1."
        yield Finding("impossible", text, "reduce the padding; ConvTranspose refuses this layer.")
    else:
        yield from _choice(solutions, caveat)
    yield from _size(solutions, caveat)
    yield from _records(solutions, best_times)
    if problem.fusion:
        text = f"The command fuses the convolution with {problem.fusion}. These solvers are the convolution's alone."
        yield Finding(
            "fusion", text, "the unfused layers are what runs; mi.FusionPlan says whether MIOpen can fuse them."
        )


def _choice(solutions: Solutions, caveat: str) -> Iterator[Finding]:
    pick, theirs = solutions.pick, solutions.miopen_pick
    try_other = f"try the other layout: {_to_layout(other_layout(solutions.problem))}"
    if solutions.problem.largest_tensor > INT_MAX:
        try_other = "split the input, so that no tensor passes INT_MAX."
    if pick is None:
        yield Finding("no_solver", f"No solver can run this problem.{caveat}", "split the input, or change its dtype.")
    elif pick.solver.naive and not any(each.usable and each is not pick for each in solutions):
        text = f"Only the naive solver is left, which is as a rule much the slowest.{caveat}"
        yield Finding("only_naive", text, try_other)
    elif theirs and theirs.solver.naive and theirs is not pick:
        text = f"With no record to go by, MIOpen puts the naive solver first, though {pick.name} applies.{caveat}"
        yield Finding("naive_first", text, _BENCHMARK)
    for solution in solutions:
        if solution.known_wrong:
            subject = f"{solution.name}, which MIOpen picks," if solution is theirs else solution.name
            text = f"{subject} is {solution.known_wrong}."
            switch = {"GEMM": "GEMM", "ImplicitGEMM": "IMPLICIT_GEMM"}.get(
                solution.algorithm, solution.algorithm.upper()
            )
            yield Finding("known_wrong", text, f"split the input, or run with MIOPEN_DEBUG_CONV_{switch}=0.")
    if theirs and not theirs.in_build:
        text = f"MIOpen picks {theirs.name}, whose kernels this build lacks, and fails. AMD's official build has them."
        yield Finding("pick_missing", text, f"run with MIOPEN_DEBUG_GCN_ASM_KERNELS=0, or {_OFFICIAL}")


def _size(solutions: Solutions, caveat: str) -> Iterator[Finding]:
    problem, memory = solutions.problem, solutions.setup.memory
    role = max("xwy", key=lambda each: problem.tensor(each).size)
    largest = problem.tensor(role)
    if largest.size > INT_MAX:
        stride = f", and its batch stride is {largest.strides[0]:,}" if largest.strides[0] > INT_MAX else ""
        text = f"{role} has {largest.size:,} elements{stride}: past INT_MAX, where most solvers refuse."
        split, remedy = _split(problem)
        yield Finding("int_max", f"{text} {split}{caveat}", remedy)
    tensors = sum(problem.tensor(each).nbytes for each in "xwy")
    smaller = "use a smaller batch or split the image, and join the results with torch.cat."
    if tensors > memory:
        text = f"x, w and y take {format_bytes(tensors)}, more than the GPU's memory of {format_bytes(memory)}."
        yield Finding("tensor_memory", text, smaller)
    needs = {each.name: each.workspace_size for each in solutions.ranked if each.workspace_size}
    unfolds = math.prod(problem.w.shape[2:]) > 1 and not any(each.algorithm == "GEMM" for each in solutions.ranked)
    if unfolds and problem.layout not in (None, *CHANNELS_LAST):
        needs["GEMM, which MIOpen does not offer here,"] = problem.im2col_size * problem.x.dtype.itemsize
    for name, size in needs.items():
        if size > memory or size > memory - tensors > 0:
            if size > memory:
                room = f"the GPU's memory ({format_bytes(memory)})"
            else:
                room = f"what the GPU's memory leaves beside the tensors ({format_bytes(memory - tensors)})"
            text = f"{name} needs {format_bytes(size)} of workspace, which exceeds {room}."
            yield Finding("workspace_memory", text, smaller)


def _split(problem: Problem) -> tuple[str, str]:
    """The fewest pieces with no tensor past INT_MAX."""
    plain = problem.plain
    per_image = max(plain.x.strides[0], plain.y.strides[0])
    if problem.w.size > INT_MAX:
        return "Only splitting the filters avoids that.", "split the layer's output channels over several layers."
    if per_image <= INT_MAX:
        batch = INT_MAX // per_image
        text = f"A batch split into {-(-problem.x.shape[0] // batch)} pieces of at most {batch:,} avoids that."
        return text, f"torch.cat([layer(piece) for piece in x.split({batch})])."
    axis = max(range(2, plain.x.ndim), key=lambda each: plain.y.shape[each])
    step, extent = plain.stride[axis - 2], plain.dilation[axis - 2] * (plain.w.shape[axis] - 1) + 1
    x_rows, y_rows = (INT_MAX // (spec.strides[0] // spec.shape[axis]) for spec in (plain.x, plain.y))
    rows = min(y_rows, (x_rows - extent) // step + 1)
    remedy = "run the layer on overlapping slices of one image at a time, and join the results with torch.cat."
    if rows < 1:
        return "Only a split along more than one spatial axis avoids that.", remedy
    pieces, name = -(-plain.y.shape[axis] // rows), "DHW"[axis - plain.x.ndim]
    overlap = f", overlapping by {extent - step}," if extent > step else ""
    return f"A spatial split of each image into {pieces} pieces along {name}{overlap} avoids that.", remedy


def _records(solutions: Solutions, best_times: Mapping[str, float]) -> Iterator[Finding]:
    problem, pick = solutions.problem, solutions.pick
    own = best_times.get(problem.x.dtype.name)
    if own is None:
        return
    if pick and (pick.recorded_ms is None or pick.recorded_ms > _CLEARLY_FASTER * own):
        best = solutions.best_recorded
        if best and not best.in_build:
            against = f"; {pick.name} takes {milliseconds(pick.recorded_ms)} ms" if pick.recorded_ms else ""
            text = (
                f"AMD's record has {best.name} at {milliseconds(best.recorded_ms)} ms, but this build lacks "
                f"it{against}."
            )
            yield Finding("missing_solver", text, _OFFICIAL)
    for variant, time in best_times.items():
        if time * _CLEARLY_FASTER < own:
            times = (
                f"has a faster record: {milliseconds(time)} ms against {milliseconds(own)} ms, both on AMD's "
                "official build."
            )
            if variant not in FLOATS:
                yield Finding(
                    "faster_layout", f"The other layout, {layout_words(variant)}, {times}", _to_layout(variant)
                )
            elif time == min(each for other, each in best_times.items() if other in FLOATS):
                remedy = f'run the layer under torch.autocast("cuda", torch.{variant}), if its accuracy allows.'
                if variant == "float32":
                    remedy = 'run the layer in float32, under torch.autocast("cuda", enabled=False).'
                yield Finding("faster_dtype", f"{variant} {times}", remedy)
