"""What mi.torch.enable() adds to a call that it leaves alone, and to another operator.

pymiopen virtual run -- python benchmarks/enable_overhead.py

PyTorch for ROCm needs a GPU, so the tensors are a TEST DOUBLE: CPU tensors, for which the kernels are registered as
they would be for the GPU's. They are tiny, so that the host's time is all that counts. MIOpen's batch norm, which the
CPU build lacks, is PyTorch's native one under that name.
"""

import statistics
import time

import torch
from torch.nn import functional

import pymiopen as mi
from pymiopen.torch.catching import enabling

ROUNDS, CALLS = 61, 500


def microseconds(call):
    call()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main():
    torch.set_num_threads(1)
    torch.version.hip, enabling.GPU = "7.0", "CPU"
    aten = torch.library.Library("aten", "IMPL")
    aten.impl("miopen_batch_norm", torch.native_batch_norm, "CPU")
    x, w, one = torch.ones(2, 1, 2, 2), torch.ones(1, 1, 1, 1), torch.ones(1)
    y = functional.conv2d(x, w.requires_grad_())

    def gradients():
        torch.autograd.grad(y, w, x, retain_graph=True)

    calls = {
        "a convolution": lambda: functional.conv2d(x, w),
        "its gradients": gradients,
        "a batch norm in inference": lambda: torch.miopen_batch_norm(x, one, one, one, one, False, 0.1, 1e-5),
        "a batch norm in training": lambda: torch.miopen_batch_norm(x, one, one, one, one, True, 0.1, 1e-5),
        "another operator": lambda: torch.relu(x),
    }
    for name, call in (calls | {"gradients, once one is taken": gradients}).items():
        enabling._catchers(False)[0].takes_gradients = name not in calls
        plain, added = [], []
        for _ in range(ROUNDS):
            plain.append(microseconds(call))
            with mi.torch.enable() as enabled:
                added.append(microseconds(call) - plain[-1])
            assert not enabled.taken and not enabled.left
        print(f"{name:28} {statistics.median(plain):6.2f} us, and {statistics.median(added):+5.2f} us with enable()")
    lengths = iter([torch.ones(1, 32, length) for length in range(100, 101 + CALLS)])
    with mi.torch.enable(), torch.no_grad():
        new_shape = microseconds(lambda: functional.conv1d(next(lengths), torch.ones(32, 32, 7)))
    print(f"{'the first call of a shape':28} {new_shape / 1000:6.2f} ms with enable()")


if __name__ == "__main__":
    main()
