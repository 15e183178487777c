"""The price that the explorer puts on a search, beside PyTorch's real first call. It needs a GPU and an empty find-db.

The solvers' times are measured, so this shows the error of the account of the search, and not that of the forecast.
"""

import statistics
import time

import torch

import pymiopen as mi

# The type, x, w and the dilation.
LAYERS = [
    (torch.float16, (1, 128, 416, 608), (128, 128, 3, 3), 1),
    (torch.bfloat16, (1, 512, 104, 152), (512, 512, 3, 3), 1),
    (torch.float16, (31, 128, 28, 28), (128, 128, 3, 3), 1),
    (torch.float32, (31, 256, 14, 14), (1024, 256, 1, 1), 1),
    (torch.float16, (3, 256, 65, 65), (256, 256, 3, 3), 6),
    (torch.float32, (1, 128, 33333), (128, 128, 11), 5),
    (torch.float32, (1, 256, 4321), (256, 256, 7), 1),
    (torch.float16, (1, 64, 9999), (64, 64, 3), 1),
    (torch.bfloat16, (1, 96, 4, 122, 210), (96, 96, 3, 3, 3), 1),
    (torch.float16, (1, 32, 49, 49, 49), (32, 32, 3, 3, 3), 1),
]


def call_ms(x, w, dilation):
    convolve = (torch.conv1d, torch.conv2d, torch.conv3d)[x.dim() - 3]
    torch.cuda.synchronize()
    start = time.perf_counter()
    convolve(x, w, dilation=dilation)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def main():
    errors = []
    for dtype, x_shape, w_shape, dilation in LAYERS:
        x, w = (torch.randn(shape, dtype=dtype, device="cuda") for shape in (x_shape, w_shape))
        solutions = mi.explore(x, w, dilation=dilation)
        priced = solutions.benchmark(solutions.searched).search_ms
        call_ms(x[:1, ..., :-1].contiguous()[..., :200], w, dilation)  # another size, which loads the kernels
        real = call_ms(x, w, dilation) - call_ms(x, w, dilation)
        errors.append(max(priced / real, real / priced))
        print(f"{solutions.problem!s:90} priced at {priced:8.0f} ms, took {real:8.0f}: {priced / real:.2f}", flush=True)
    print(f"error: median {statistics.median(errors):.2f}x, worst {max(errors):.2f}x")


if __name__ == "__main__":
    main()
