"""Cases for pymiopen's convolution in Triton: on a GPU, or small ones in Triton's interpreter."""

import math
import os
from functools import partial

import numpy as np
import torch

from pymiopen._core.descriptors.lowering import AtenConvCall
from pymiopen.torch._enable import convolution_candidates
from pymiopen.torch._enable.convolution_job import ConvolutionJob, Switches
from soak.convolutions import draw_extreme_problem, draw_problem, draw_tiled_problem, prepared
from soak.data import KINDS, pick
from soak.judging import judge
from support import DIRECTIONS, wide

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
LAST = {3: torch.contiguous_format, 4: torch.channels_last, 5: torch.channels_last_3d}


def job_of(problem, has_bias=False):
    geometry = (problem.stride, problem.padding, problem.dilation, problem.transposed, problem.output_padding)
    call = AtenConvCall(problem.x.shape, problem.w.shape, problem.x.dtype.name, *geometry, problem.groups)
    memory_format = torch.contiguous_format if problem.x.fits(None) else LAST[problem.x.ndim]
    return ConvolutionJob(call, problem.direction, has_bias, memory_format, Switches(False, False, True), 0)


def placed(random, array):
    """Returns the array on the device, in either layout or as a view that is neither packed nor aligned."""
    tensor = wide(array).to(DEVICE, getattr(torch, array.dtype.name)).contiguous()
    how = pick(random, ("first", "first", "last", "last", "view"))
    if how == "view":
        return torch.stack([torch.full_like(tensor, math.nan), tensor], -1)[..., 1]
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if how == "last" and tensor.dim() > 2 else tensor


def suits_the_interpreter(problem):
    """Returns whether Triton's interpreter can run the problem quickly and correctly.

    The interpreter takes about 10 ms for each tap of each tile, and multiplies bfloat16's bits as integers.
    """
    tiles = math.prod(problem.stride) * problem.groups + max(problem.x.size, problem.y.size) // 2000
    return tiles * math.prod(problem.w.shape[2:]) <= 60 and problem.x.dtype != "bfloat16"


def triton_cases(random):
    if not (INTERPRETED or torch.cuda.is_available()):
        return
    while True:
        forward, geometry = pick(random, (draw_problem, draw_problem, draw_tiled_problem, draw_extreme_problem))(random)
        if not any(forward.end_padding) and (not INTERPRETED or suits_the_interpreter(forward)):
            break
    for direction in DIRECTIONS:
        problem, seed = forward.replace(direction=direction), random.integers(1 << 32)
        job = job_of(problem, direction == "forward" and random.random() < 0.5)
        words, tile = pick(random, list(convolution_candidates.triton_tiles(job).items()))
        convolve = convolution_candidates.by_triton(job, tile, pick(random, (2, 48, 304)))

        def run(kind, problem=problem, seed=seed, job=job, convolve=convolve, words=words):
            inputs, expected = prepared(seed, problem, geometry, kind)
            first, second = (placed(random, each) for each in inputs)
            bias = placed(random, random.normal(size=problem.y.shape[1]).astype(problem.x.dtype))
            operands = (first, second, bias if job.has_bias else None) if problem.direction == "forward" else None
            got, again = (convolve(*(operands or (first, second, second))).cpu() for _ in range(2))
            if job.has_bias:
                added = bias.cpu().reshape(-1, *[1] * (problem.x.ndim - 2))
                changes = {"exact": added, "own": added, "size": added.abs()}
                expected |= {name: expected[name] + change for name, change in changes.items()}
            assert got.is_contiguous(memory_format=job.memory_format)
            torch.testing.assert_close(again, got, rtol=0, atol=0, equal_nan=True)
            judge(problem.direction, np.asarray(got.float()).astype(problem.x.dtype), **expected)
            return words

        for kind in [pick(random, KINDS)] if INTERPRETED else KINDS:
            yield f"{problem}; {words}; {kind}", partial(run, kind), False
