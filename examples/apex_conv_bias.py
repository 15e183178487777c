"""Apex's ConvBias and ConvBiasReLU through mi.torch.conv, gradients included.

The shapes are those of ROCm/apex issue 309, where channels-first failed for want of a workspace. Without an AMD GPU:

    pymiopen virtual run -- python examples/apex_conv_bias.py
"""

import warnings

import torch

import pymiopen as mi

warnings.simplefilter("ignore", mi.PerformanceWarning)
device = "cuda" if torch.version.hip and torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
x, dy = torch.randn(2, 256, 7, 7).half(), torch.randn(2, 256, 7, 7).half()
w = (torch.randn(256, 256, 3, 3) / 48).half().contiguous(memory_format=torch.channels_last)
bias = torch.randn(1, 256, 1, 1).half()

for memory_format in (torch.channels_last, torch.contiguous_format):
    for activation in (None, "relu"):
        operands = (x.contiguous(memory_format=memory_format), w, bias)
        ours = [each.to(device, copy=True).requires_grad_() for each in operands]
        y = mi.torch.conv(*ours, activation=activation, padding=1, assume_finite=True)  # AMD's fused kernels lose NaN
        y.backward(dy.to(device))

        theirs = [each.double().requires_grad_() for each in operands]
        wanted = torch.nn.functional.conv2d(*theirs[:2], padding=1) + theirs[2]
        # ReLU's slope is taken from y, as an output that is nearly 0 may round to either side of it.
        wanted.backward(dy.double() * (y.cpu() > 0) if activation else dy.double())
        pairs = [
            (y, wanted.relu() if activation else wanted),
            *((a.grad, b.grad) for a, b in zip(ours, theirs, strict=True)),
        ]
        for got, right in pairs:
            torch.testing.assert_close(got.cpu().double(), right, rtol=0, atol=4e-3 * right.abs().max().item())
        name = "ConvBiasReLU" if activation else "ConvBias"
        print(f"OK  {name:12}  x in {memory_format}, on {device}: y and the three gradients are PyTorch's")
