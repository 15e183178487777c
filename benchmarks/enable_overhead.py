"""What mi.torch.enable() adds to a call that it leaves alone, and to another operator.

    pymiopen virtual run -- python benchmarks/enable_overhead.py
    python benchmarks/enable_overhead.py      on a GPU, for convolutions

The tensors are tiny, so that the host's time is all that counts. MIOpen is switched off, so that PyTorch's own choice
wins. On a GPU they are float64, which is always left alone. With no GPU they are a TEST DOUBLE: CPU tensors, for which
the kernels are registered as they would be for the GPU's. MIOpen's batch norm, which the CPU build lacks, is then
PyTorch's native one under that name.
"""

import statistics
import time

import torch
from torch.nn import functional

import pymiopen as mi
from pymiopen._core.torch_private import convolution_with_switches, current_kernel
from pymiopen.torch._enable import enabling

ROUNDS, CALLS = 61, 500
ON_GPU = torch.cuda.is_available()


def microseconds(call):
    call()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main():
    torch.set_num_threads(1)
    torch.backends.cudnn.enabled = False
    if ON_GPU:
        kind = {"device": "cuda", "dtype": torch.float64}
    else:
        torch.version.hip, enabling.GPU, kind = "7.0", "CPU", {}
        aten = torch.library.Library("aten", "IMPL")
        aten.impl("miopen_batch_norm", current_kernel("native_batch_norm", "CPU"), "CPU")
    x, w, one = torch.ones(2, 1, 2, 2, **kind), torch.ones(1, 1, 1, 1, **kind), torch.ones(1)
    y = functional.conv2d(x, w.requires_grad_())

    def gradients():
        torch.autograd.grad(y, w, x, retain_graph=True)

    calls = {
        "a convolution": lambda: functional.conv2d(x, w),
        "its gradients": gradients,
        "a batch norm in inference": lambda: torch.miopen_batch_norm(x, one, one, one, one, False, 0.1, 1e-5),
        "a batch norm in training": lambda: torch.miopen_batch_norm(x, one, one, one, one, True, 0.1, 1e-5),
        "a group norm": lambda: functional.group_norm(x, 1),
        "another operator": lambda: torch.relu(x),
    }
    calls = {name: call for name, call in calls.items() if not (ON_GPU and "norm" in name)}
    for name, call in (calls | {"gradients, once one is taken": gradients}).items():
        convolutions = enabling._interceptors(False)[0]
        convolutions.sees_gradients = convolutions.takes_gradients = name not in calls
        plain, added = [], []
        for _ in range(ROUNDS):
            plain.append(microseconds(call))
            with mi.torch.enable() as enabled:
                added.append(microseconds(call) - plain[-1])
            assert not enabled.taken and (ON_GPU or not enabled.left), enabled
        print(f"{name:28} {statistics.median(plain):6.2f} us, and {statistics.median(added):+5.2f} us with enable()")

    def hand_back(*arguments):
        return convolution_with_switches(*arguments, False, False, False, True)

    plain = statistics.median(microseconds(calls["a convolution"]) for _ in range(ROUNDS))
    idle = torch.library.Library("aten", "IMPL")
    idle.impl("convolution", hand_back, "CUDA" if ON_GPU else "CPU")
    added = statistics.median(microseconds(calls["a convolution"]) for _ in range(ROUNDS)) - plain
    print(f"A Python kernel that only hands the convolution back adds {added:.2f} us")


if __name__ == "__main__":
    main()
