"""Checks and times the reference kernel on an NVIDIA GPU, compiled by NVRTC from the very files that hipRTC gets.

Needs CuPy and PyTorch for CUDA, and no ROCm:  PYTHONPATH=. python benchmarks/reference_nvidia.py [--quick]
"""

import itertools
import statistics
import sys
import timeit
from pathlib import Path

import cupy
import numpy as np
import torch

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen.reference.contraction import contraction

# ResNet-50 at batch 64: channels, size, filters, filter size, stride.
LAYERS = [(3, 224, 64, 7, 2), (64, 56, 64, 3, 1), (256, 56, 64, 1, 1), (256, 14, 256, 3, 1), (512, 7, 512, 3, 1)]
PAST_INT_MAX = [(1, 96, 4736, 4736), (1, 96, 512, 512, 88)]
NAIVE = cupy.RawModule(code=Path(__file__).with_name("naive.cu").read_text())


def struct(numbers):
    return np.array([tuple(numbers)], [(f"f{i}", "i8") for i in range(len(numbers))])[0]


def pointers(*tensors):
    return [np.uint64(tensor.data_ptr()) for tensor in tensors]


def empty(spec):
    return torch.empty_strided(spec.shape, spec.strides, dtype=getattr(torch, spec.dtype.name), device="cuda")


def reference(problem, first, second, out):
    """A function that runs our kernel."""
    plan = contraction(problem, *map(TensorSpec.of, (first, second, out)))
    module = cupy.RawModule(code="#include <cuda_fp16.h>\n" + plan.add_splits.source, options=("-std=c++17",))
    kernels = {name: module.get_function(name) for name in ("contract", "redo", "add_splits")}
    a, b = (second, first) if plan.swapped else (first, second)
    launches = [(call, np.int64(call.constants[0]), struct(call.constants[1:])) for call in plan.calls]
    assert kernels["contract"].shared_size_bytes <= 65536

    def run():
        parts = out if plan.splits == 1 else torch.empty(plan.splits * out.numel(), dtype=torch.float64, device="cuda")
        if plan.gaps:
            parts.zero_()
        nan_seen = torch.zeros(1, dtype=torch.int32, device="cuda")
        for call, number, numbers in launches:
            kernels[call.name]((call.blocks,), (256,), (*pointers(a, b, parts, nan_seen), number, numbers))
        if parts is not out:
            sizes = map(np.int64, plan.add_splits.constants)
            kernels["add_splits"]((plan.add_splits.blocks,), (256,), (*pointers(parts, out), *sizes))

    return run


def pytorch(problem, first, second):
    """In float64, casts included."""
    first, second, geometry = first.double(), second.double(), (problem.stride, problem.padding)
    if problem.direction == "forward":
        return torch.nn.functional.conv2d(first, second, None, *geometry).half()
    if problem.direction == "backward_data":
        return torch.nn.grad.conv2d_input(problem.x.shape, second, first, *geometry).half()
    return torch.nn.grad.conv2d_weight(second, problem.w.shape, first, *geometry).half()


def milliseconds(work, repeats):
    """The median GPU time of runs queued back to back, after one to warm up."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(stop) for start, stop in itertools.pairwise(events))


def measure(direction, channels, size, filters, taps, stride, quick):
    x, w = TensorSpec((64, channels, size, size), "float16"), TensorSpec((filters, channels, taps, taps), "float16")
    problem = Problem(x, w, stride=stride, padding=taps // 2, direction=direction)
    first, second = (empty(spec).uniform_(-1, 1) for spec in problem.inputs)
    out, naive_out, on_cpu = empty(problem.output), empty(problem.output), (first.cpu(), second.cpu())
    shape = struct((64, channels, size, filters, taps, problem.y.shape[2], stride, taps // 2))
    naive, grid = NAIVE.get_function(direction), (-(-out.numel() // 256),)
    last = problem.replace(layout="NHWC")
    last_operands = [empty(spec).copy_(tensor) for spec, tensor in zip(last.inputs, (first, second), strict=True)]
    last_out = empty(last.output)
    times = {
        "ours": milliseconds(reference(problem, first, second, out), 9),
        "ours NHWC": milliseconds(reference(last, *last_operands, last_out), 9),
        "naive": milliseconds(lambda: naive(grid, (256,), (*pointers(first, second, naive_out), shape)), 3),
        "cuDNN": milliseconds(lambda: pytorch(problem, first, second), 9),
    }
    if not quick:
        times["CPU"] = 1000 * statistics.median(
            timeit.repeat(lambda: pytorch(problem, *on_cpu), number=1, repeat=4)[1:]
        )
    for result in (out, last_out, naive_out):  # PyTorch's cast rounds twice, so it can be one step off
        torch.testing.assert_close(result, pytorch(problem, first, second), rtol=2**-10, atol=2**-24)
    return times


def check_past_int_max(shape):
    """Every direction, against sums taken by PyTorch in float64 at sampled outputs, the last among them."""
    rank = len(shape) - 2
    problem = Problem(TensorSpec(shape, "float16"), TensorSpec((32, 96, *[3] * rank), "float16"))
    x, w, y = (empty(problem.tensor(role)).uniform_(-1, 1) for role in "xwy")
    random = np.random.default_rng(0)

    def wanted(direction, n, channel, *at):
        if direction == "forward":
            return (x[n, :, *(slice(i, i + 3) for i in at)].double() * w[channel].double()).sum()
        if direction == "backward_weights":
            window = x[0, channel, *(slice(i, i + length) for i, length in zip(at, y.shape[2:], strict=True))]
            return (window.double() * y[0, n].double()).sum()
        reached = [(tap, np.subtract(at, tap)) for tap in np.ndindex(*[3] * rank)]
        inside = [(tap, o) for tap, o in reached if (o >= 0).all() and (o < y.shape[2:]).all()]
        return sum((y[n, :, *o].double() * w[:, channel, *tap].double()).sum() for tap, o in inside)

    for direction, table in DIRECTIONS.items():
        each = problem.replace(direction=direction)
        out = empty(each.output).fill_(float("nan"))
        time_ms = milliseconds(reference(each, *({"x": x, "w": w, "y": y}[role] for role in table.reads), out), 1)
        samples = [(0,) * out.ndim, *random.integers(out.shape, size=(100, out.ndim)).tolist()]
        samples += [(*(n - 1 for n in out.shape[:-1]), out.shape[-1] - back) for back in (1, 2, 3)]
        for index in samples:
            torch.testing.assert_close(out[*index].double(), wanted(direction, *index), rtol=2**-11, atol=2**-24)
        assert not out.isnan().any()
        print(f"{shape} {direction}: {len(samples)} sampled outputs right, none unwritten, {time_ms:.0f} ms")


def main(quick):
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name(), f"and {torch.get_num_threads()} CPU threads; milliseconds")
    for direction in DIRECTIONS:
        rows = [measure(direction, *layer, quick) for layer in LAYERS]
        print(direction)
        for name in rows[0]:
            ratio = statistics.geometric_mean(row[name] / row["ours"] for row in rows)
            print(f"  {name:10}", *(f"{row[name]:8.2f}" for row in rows), f"  {ratio:6.2f}x ours")
    for shape in () if quick else PAST_INT_MAX:
        check_past_int_max(shape)


if __name__ == "__main__":
    main("--quick" in sys.argv)
