"""The candidates for a convolution. Each `by_` function returns a kernel whose result has PyTorch's layout."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.interrupts import Lock, uninterrupted
from pymiopen._core.torch_private import convolution_with_switches, cudnn_enabled, set_cudnn_enabled
from pymiopen._gpu.runtime.operation import Operation
from pymiopen._ops.conv.operation import ConvOperation
from pymiopen._ops.fusion.operation import Fusion
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.solvers.routes import workspace_budget
from pymiopen.errors import ShapeError
from pymiopen.torch import _triton_conv as triton_conv
from pymiopen.torch._enable.convolution_job import ConvolutionJob
from pymiopen.torch._enable.decisions import Kernel
from pymiopen.torch._operators.launching import launch
from pymiopen.torch._triton_conv.tiles import Tile

if TYPE_CHECKING:
    from pymiopen.torch._triton_conv.launches import ConvShapes

_switching = Lock()


def _inputs(job: ConvolutionJob, first: Tensor, second: Tensor, third: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the two operands that the job's direction reads."""
    return first, third if job.direction == "backward_data" else second


def _describe(tensors: Sequence[Tensor], problem: Problem) -> Operation:
    if len(tensors) == 2:
        return ConvOperation(problem)
    return Fusion(Recipe.of_conv(problem).then("bias"), "PyTorch does not fuse it")


def by_miopen(job: ConvolutionJob, *, other_layout: bool = False) -> Kernel:
    """Returns a kernel that runs a plan, which chooses MIOpen's solver, checks it and works around its faults."""
    wanted = job.problem
    problem = wanted.replace(layout=wanted.other_layout) if other_layout else wanted
    limit = workspace_budget(problem)

    def run(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        tensors = (first, second, third) if job.has_bias else _inputs(job, first, second, third)
        (result,) = launch(_describe, tensors, (problem,), workspace_limit=limit)
        return result.new_empty_strided(result.shape, wanted.output.strides).copy_(result) if other_layout else result

    return run


def by_pytorch(job: ConvolutionJob, gradients: Kernel | None, *, with_miopen: bool) -> Kernel:
    """Returns PyTorch's kernel with MIOpen switched on or off. `gradients` is its aten::convolution_backward."""
    geometry, at = job.call.geometry, int(job.direction == "backward_weights")

    def forward(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
        y = convolution_with_switches(x, w, bias, *geometry, *job.switches[:2], with_miopen, True)
        return y.contiguous(memory_format=job.memory_format)

    def gradient(dy: Tensor, x: Tensor, w: Tensor) -> Tensor:
        assert gradients
        with _switching, uninterrupted:  # this operator has no argument for the switch, and reads the global one
            was_on = cudnn_enabled()
            set_cudnn_enabled(with_miopen)
            try:
                result: Tensor = gradients(dy, x, w, None, *geometry, [at == 0, at == 1, False])[at]
            finally:
                set_cudnn_enabled(was_on)
        return result.contiguous(memory_format=job.memory_format)

    return forward if job.direction == "forward" else gradient


@cache
def triton_setup() -> tuple[str, str, str]:
    """Returns Triton's name for the GPU, its version and a digest of the kernels. Raises if Triton cannot be used."""
    from pymiopen.torch._triton_conv.variants import gpu_and_version

    sources = b"".join(path.read_bytes() for path in sorted(Path(triton_conv.__file__).parent.glob("*.py")))
    return *gpu_and_version(), hashlib.sha256(sources).hexdigest()


def _for_triton(job: ConvolutionJob) -> "tuple[ConvShapes, str]":
    """Returns the job as an ordinary convolution and a direction. A transposed convolution is a data gradient."""
    from pymiopen.torch._triton_conv.launches import ConvShapes

    c = job.call
    x, y = (job.y, c.x) if c.transposed else (c.x, job.y)
    rest = (c.stride, c.padding, c.dilation, c.groups, getattr(torch, c.dtype), job.channels_last, job.device)
    return ConvShapes(x, c.w, y, *rest), DIRECTIONS[job.direction].transposed if c.transposed else job.direction


def triton_tiles(job: ConvolutionJob) -> dict[str, Tile]:
    """Returns the tiles that are worth timing, by their names in the summary."""
    from pymiopen.torch._triton_conv.launches import tiles_for

    shapes, direction = _for_triton(job)
    tiles = tiles_for(shapes, direction, triton_setup()[0])
    return {"pymiopen's direct kernel" if shapes.is_thin else f"pymiopen's GEMM of {tile}": tile for tile in tiles}


def by_triton(job: ConvolutionJob, tile: Tile, compute_units: int) -> Kernel:
    """Returns pymiopen's Triton kernel for a tile. The kernel takes an optional last argument, `out`."""
    from pymiopen.torch._triton_conv.launches import prepare

    convolve = prepare(*_for_triton(job), tile, compute_units)
    if job.direction == "forward":
        return convolve
    y, swapped = job.y, job.call.transposed and job.direction == "backward_weights"

    def gradient(dy: Tensor, x: Tensor, w: Tensor, out: Tensor | None = None) -> Tensor:
        if dy.shape != y:
            raise ShapeError(f"dy has shape {tuple(dy.shape)}, and not y's, {y}.")
        return convolve(*((x, dy) if swapped else _inputs(job, dy, x, w)), None, out)

    return gradient
