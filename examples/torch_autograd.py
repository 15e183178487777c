"""Conv + bias + ReLU as a PyTorch autograd.Function. GPU tensors never leave the GPU."""

import functools

import torch

import pymiopen as mi


@functools.lru_cache(maxsize=64)
def convolution(x: mi.TensorSpec, w: mi.TensorSpec, stride: int, padding: int, device: int | None) -> mi.Convolution:
    return mi.Convolution(x, w, stride=stride, padding=padding, handle=mi.Handle(device))


def empty(spec: mi.TensorSpec, like: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(spec.shape, spec.strides, dtype=like.dtype, device=like.device)


def laid_out(tensor: torch.Tensor, spec: mi.TensorSpec) -> torch.Tensor:
    """Plans take one layout, and gradients arrive in any."""
    return tensor if mi.TensorSpec.of(tensor).fits(spec.layout) else empty(spec, tensor).copy_(tensor)


class ConvBiasReLU(torch.autograd.Function):
    """Grad mode is off inside these methods, so pymiopen accepts tensors that require grad."""

    @staticmethod
    def forward(ctx, x, w, bias, stride, padding):
        x_spec = mi.TensorSpec.of(x).like()
        ctx.conv = convolution(x_spec, mi.TensorSpec.of(w).like(layout=x_spec.layout), stride, padding, x.device.index)
        y = mi.conv(x, w, bias, activation="relu", stride=stride, padding=padding, out=empty(ctx.conv.y, x))
        ctx.save_for_backward(x, w, y)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad_output):
        (x, w, y), problem = ctx.saved_tensors, ctx.conv.problem
        masked = laid_out(grad_output.masked_fill(y <= 0, 0), problem.y)
        grad_x = grad_w = grad_bias = None
        if ctx.needs_input_grad[0]:
            grad_x = ctx.conv.backward_data(masked, laid_out(w, problem.w), out=empty(problem.x, x))
        if ctx.needs_input_grad[1]:
            grad_w = ctx.conv.backward_weights(masked, laid_out(x, problem.x), out=empty(problem.w, w))
        if ctx.needs_input_grad[2]:
            grad_bias = masked.sum((0, 2, 3))
        return grad_x, grad_w, grad_bias, None, None


if __name__ == "__main__":
    device = "cuda" if torch.version.hip and torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    for memory_format in (torch.contiguous_format, torch.channels_last):
        x = torch.randn(2, 8, 14, 14).to(memory_format=memory_format)
        leaves = [x, torch.randn(16, 8, 3, 3), torch.randn(16)]
        ours = [leaf.to(device, copy=True).requires_grad_() for leaf in leaves]
        theirs = [leaf.double().requires_grad_() for leaf in leaves]
        ConvBiasReLU.apply(*ours, 2, 1).sin().sum().backward()
        torch.nn.functional.conv2d(*theirs, 2, 1).relu().sin().sum().backward()
        for got, wanted in zip(ours, theirs, strict=True):
            torch.testing.assert_close(got.grad.cpu().double(), wanted.grad, rtol=1e-4, atol=1e-3)
        print(f"OK  {memory_format}: the gradients of x, w and bias match PyTorch's, with tensors on {device}")
