"""Self-tests with PyTorch: its tensors, mi.torch's operators, and the speed-up from mi.torch.enable()."""

import copy
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.dlpack import from_dlpack

import pymiopen as mi
from pymiopen.cli.selftest.rows import Row, run_case

_TOLERANCE = 0.02  # of a result's norm, in float16


def _block(conv: Callable[..., nn.Module], norm: Callable[[], nn.Module]) -> nn.Module:
    return nn.Sequential(*(layer for _ in range(2) for layer in (norm(), nn.SiLU(), conv())))


# A block of each kind of model, its input at a real and at a small size, and whether it trains.
_MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], tuple[int, ...], bool]] = {
    "an image VAE": (
        partial(_block, partial(nn.Conv2d, 128, 128, 3, padding=1), partial(nn.GroupNorm, 32, 128)),
        (1, 128, 256, 256), (1, 128, 4, 4), False,
    ),
    "a vocoder": (
        partial(_block, partial(nn.Conv1d, 128, 128, 11, padding=25, dilation=5), nn.Identity),
        (1, 128, 25600), (1, 128, 16), False,
    ),
    "a 3-D U-Net in training": (
        partial(_block, partial(nn.Conv3d, 32, 32, 3, padding=1), partial(nn.InstanceNorm3d, 32, affine=True)),
        (1, 32, 32, 32, 32), (1, 32, 3, 3, 3), True,
    ),
}  # fmt: skip


def _require_close(got: Tensor, wanted: Tensor) -> None:
    error = float(torch.dist(got.detach().cpu().float(), wanted.detach()) / torch.linalg.vector_norm(wanted.detach()))
    assert error <= _TOLERANCE, f"It differs from PyTorch's result on the CPU by {error:.2g} of its norm."


def _step(model: nn.Module, x: Tensor, trains: bool) -> list[Tensor]:
    """Runs the model once. Returns y and, in training, the gradients of x and of the last filters."""
    x, filters = x.detach().requires_grad_(trains), [each for each in model.parameters() if each.dim() > 1][-1]
    with torch.set_grad_enabled(trains):
        y = model(x)
    return [y, *(torch.autograd.grad(y, (x, filters), y.detach()) if trains else ())]


def _milliseconds(work: Callable[[], list[Tensor]]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        work()[-1].flatten()[0].item()  # waits for the GPU
        times.append((time.perf_counter() - start) * 1e3)
    return min(times)


def _compare_speed(name: str, device: str, small: bool) -> str:
    make, shape, small_shape, trains = _MODELS[name]
    model, x = make().half().float(), torch.randn(small_shape if small else shape).half()
    step = partial(_step, copy.deepcopy(model).to(device, torch.float16), x.to(device), trains)
    stock = _milliseconds(step)  # first, as the race leaves records that PyTorch would find
    with torch.backends.cudnn.flags(enabled=False):
        off = _milliseconds(step)
    with mi.torch.enable() as enabled:
        ours, results = _milliseconds(step), step()
    for got, wanted in zip(results, _step(model, x.float(), trains), strict=True):
        _require_close(got, wanted)
    times = f"{stock:.3g} ms as it is, {off:.3g} ms with MIOpen off, {ours:.3g} ms under enable()"
    return f"{times}: {min(stock, off) / ours:.2f} times the faster's speed. {enabled}"


def _check_tensors(convolve: Callable[[Tensor, Tensor], Any], device: str) -> str:
    x, w = torch.randn(4, 16, 14, 14), torch.randn(16, 16, 3, 3)
    _require_close(from_dlpack(convolve(x.to(device), w.to(device))), torch.conv2d(x, w))
    return ""


def on(device: str, small: bool) -> list[Row]:
    torch.manual_seed(0)
    functions: dict[str, Any] = {"mi.conv": mi.conv, "mi.torch.conv": mi.torch.conv}
    return [
        *(
            run_case(f"{name} on its tensors", partial(_check_tensors, function, device))
            for name, function in functions.items()
        ),
        *(run_case(f"enable() on a block of {name}", partial(_compare_speed, name, device, small)) for name in _MODELS),
    ]
