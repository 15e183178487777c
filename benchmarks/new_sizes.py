"""What a new size of a measured layer costs, through each interface, beside a warm call of the same size.

    python benchmarks/new_sizes.py          on a GPU, in MIOpen's default mode
    pymiopen virtual run --skip-kernels -- python benchmarks/new_sizes.py --host     the host's part alone

The target is four runs of the layer and 3 ms. Each layer is first run at two sizes, which measures it.
"""

import os
import statistics
import sys
import time
from functools import partial

import torch

import pymiopen as mi

HOST = "--host" in sys.argv
if HOST:  # no kernel runs, so the checks are made and their reports ignored
    from pymiopen._ops.fusion.self_check import FusionAccuracy, FusionCheck
    from pymiopen._ops.solvers.check import SolverCheck

    os.environ.update(MIOPEN_FIND_MODE="DYNAMIC_HYBRID", PYMIOPEN_SKIP_CHECKS="0")
    SolverCheck._fault_in = lambda *_: None
    FusionCheck.verdict = lambda _: FusionAccuracy.WRONG  # only a layer's first size tries to fuse, and it is not timed

# The type, x, the filters and their size, and the geometry. The last axis of x changes.
LAYERS = {
    "ResNet 3x3": ("float16", (64, 128, 28, 40), (128, 3, 3), {"padding": 1}),
    "SD VAE 3x3": ("bfloat16", (1, 128, 1024, 1024), (128, 3, 3), {"padding": 1}),
    "SD VAE 1x1": ("bfloat16", (1, 512, 512, 512), (256, 1, 1), {}),
    "Wan VAE 3x3x3": ("bfloat16", (1, 384, 3, 122, 210), (384, 3, 3, 3), {}),
    "DeepLab, dilated": ("float16", (4, 512, 64, 64), (256, 3, 3), {"padding": 6, "dilation": 6}),
    "HiFi-GAN, dilated": ("float32", (1, 128, 51200), (128, 11), {"padding": 25, "dilation": 5}),
    "Conformer, depthwise": ("float16", (8, 512, 1500), (512, 31), {"padding": 15, "groups": 512}),
    "a small layer": ("float32", (1, 8, 40, 40), (16, 3, 3), {}),
}
STEPS = (3, -7, 11, -2, 9, -5, 6, -9, 13)  # in turn longer and shorter


def plan(x, w, bias, **geometry):
    return partial(mi.Convolution(x, w, workspace=WORKSPACE, **geometry), x, w)


def gradient(direction):
    def prepare(x, w, bias, **geometry):
        conv = mi.Convolution(x, w, workspace=WORKSPACE, **geometry)
        return partial(getattr(conv, direction), mi.empty(conv.y), w if direction == "backward_data" else x)

    return prepare


INTERFACES = {
    "Convolution": plan,
    "its data gradient": gradient("backward_data"),
    "its weight gradient": gradient("backward_weights"),
    "mi.conv": lambda *arrays, **geometry: partial(mi.conv, *arrays, **geometry),
    "mi.torch.conv": lambda *tensors, **geometry: partial(mi.torch.conv, *tensors, **geometry),
}
WORKSPACE = mi.Workspace()


def milliseconds(work):
    mi.synchronize()
    start = time.perf_counter()
    result = work()
    mi.synchronize()
    return (time.perf_counter() - start) * 1e3, result


def new_and_warm(prepare, arrays, geometry):
    def first_call():
        call = prepare(*arrays, **geometry)
        call()
        return call

    new, call = milliseconds(first_call)
    return new, min(milliseconds(call)[0] for _ in range(3))


def array(shape, dtype):
    return (
        mi.empty(mi.TensorSpec(shape, dtype)) if HOST else torch.randn(shape, device="cuda").to(getattr(torch, dtype))
    )


def main():
    print(f"{'Layer':22} {'Through':20} {'Warm':>8} {'New size':>9} {'Worst':>8} {'Target':>8}")
    for name, (dtype, shape, (filters, *taps), geometry) in LAYERS.items():
        w, bias = array((filters, shape[1] // geometry.get("groups", 1), *taps), dtype), array((filters,), dtype)
        for number, (interface, prepare) in enumerate(INTERFACES.items()):
            if HOST and interface == "mi.torch.conv":
                continue
            # Each interface has sizes of its own, or it would find another's verdict.
            sizes = [(shape[0], shape[1], *shape[2:-1], shape[-1] + step + 23 * number) for step in (0, 1, *STEPS)]
            times = [new_and_warm(prepare, (array(size, dtype), w, bias), geometry) for size in sizes][2:]
            new, warm = (statistics.median(column) for column in zip(*times, strict=True))
            verdict = "" if new <= 4 * warm + 3 else "  missed"
            print(f"{name:22} {interface:20} {warm:8.2f} {new:9.2f} {max(times)[0]:8.2f} {4 * warm + 3:8.2f}{verdict}")
        mi.clear_cache()


if __name__ == "__main__":
    main()
