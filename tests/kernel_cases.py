"""Each of pymiopen's kernels beside the PyTorch that does the same, for the tests and the benchmark on NVIDIA."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import torch
import torch.nn.functional as F

from pymiopen._core.descriptors.activations import IDENTITY, Nonlinearity
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.descriptors.windows import Windows
from pymiopen._gpu.kernels import copying, norms, pooling, reductions
from pymiopen._gpu.kernels.convolution import add_part
from pymiopen._gpu.kernels.epilogue import Epilogue, Stage

EPSILON = 1e-5
ON_CHIP = 64 << 10  # the bytes of a row or group that need not be read twice: the shared memory of an AMD GPU
TOLERANCE = {torch.float32: 1e-5, torch.float16: 2.0**-10, torch.bfloat16: 2.0**-7}


@dataclass
class Case:
    """`function` takes the `inputs`. With `dy`, the case is its gradient for as many as there are `outputs`."""

    calls: Callable  # of the GPU's compute units
    function: Callable
    inputs: dict  # by the kernel's name for each, as are the outputs
    outputs: tuple
    passes: float  # the bytes that must move, over x's
    dy: torch.Tensor | None = None
    others: dict = field(default_factory=dict)  # what only the kernel needs
    reverses_layout: bool = False

    def in_pytorch(self, function=None):
        """A function of no arguments that gives the outputs. For a gradient, the forward pass has been run."""
        function, inputs = function or self.function, [each.detach() for each in self.inputs.values()]
        if self.dy is None:
            return lambda: (function(*inputs),)
        varied = [each.requires_grad_() for each in inputs[: len(self.outputs)]]
        return partial(torch.autograd.grad, function(*inputs), varied, self.dy, retain_graph=True)

    def exact(self):
        inputs = {name: each.double().contiguous() for name, each in self.inputs.items()}
        return replace(
            self, inputs=inputs, dy=None if self.dy is None else self.dy.double().contiguous()
        ).in_pytorch()()

    def pointers(self, exact):
        """The tensor for each of the kernel's pointers, with outputs like `exact` and full of NaN."""
        x, *parameters = self.inputs.values()
        kinds = [x.dtype, *(each.dtype for each in parameters)]
        last = (x.ndim > 2 and not x.is_contiguous()) != self.reverses_layout
        outputs = {
            name: laid_out(torch.full(like.shape, math.nan, dtype=kind, device=x.device), last)
            for name, like, kind in zip(self.outputs, exact, kinds, strict=False)
        }
        return {**self.inputs, **({} if self.dy is None else {"dy": self.dy}), **self.others, **outputs}

    def error(self, tensors, exact):
        """The largest error, over what is allowed: about one rounding of the element, and of a typical one."""
        worst = 0
        for name, wanted in zip(self.outputs, exact, strict=True):
            allowed = TOLERANCE[tensors[name].dtype] * (wanted.abs() + wanted.square().mean().sqrt()) + 1e-7
            worst = max(worst, ((tensors[name] - wanted).abs() / allowed).nan_to_num(math.inf).max().item())
        return worst


def laid_out(tensor, channels_last):
    if not channels_last or tensor.ndim < 3:
        return tensor.contiguous()
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def sample(shape, dtype, channels_last=False, offset=0, device="cpu"):
    """With an `offset`, a view that is not aligned."""
    values = laid_out(torch.randn(shape, dtype=dtype, device=device), channels_last)
    room = torch.empty(values.numel() + offset, dtype=dtype, device=device)
    return room.as_strided(values.shape, values.stride(), offset).copy_(values)


def like(x, shape=None):
    return sample(shape or x.shape, x.dtype, not x.is_contiguous(), x.storage_offset(), x.device)


def parameter(x, length=None, dtype=None):
    return torch.rand(length or x.shape[1], device=x.device).add(0.5).to(dtype or x.dtype)


def spec_of(x):
    return TensorSpec(
        tuple(x.shape), str(x.dtype).removeprefix("torch."), None if x.is_contiguous() else "channels_last"
    )


def along_channels(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def activation(name, backward, x):
    calls = partial(Epilogue(spec_of(x), activation=Nonlinearity(name)).calls, backward=backward)
    return Case(calls, getattr(F, name), {"source": x}, ("target",), 2 + backward, like(x) if backward else None)


def bias_relu(x):
    calls = Epilogue(spec_of(x), (Stage.BIAS,), Nonlinearity("relu")).calls
    inputs = {"source": x, "bias": parameter(x)}
    return Case(calls, lambda x, bias: (x + along_channels(bias, x)).relu_(), inputs, ("target",), 2)


def bias_add_relu(x):
    calls = Epilogue(spec_of(x), (Stage.BIAS, Stage.ADD), Nonlinearity("relu")).calls
    inputs = {"source": x, "bias": parameter(x), "z": like(x)}
    return Case(calls, lambda x, bias, z: (x + along_channels(bias, x)).add_(z).relu_(), inputs, ("target",), 3)


def batch_norm_relu(x):
    def function(x, scale, shift, mean, variance):
        return F.batch_norm(x, mean, variance, scale, shift).relu_()

    calls = Epilogue(spec_of(x), (Stage.NORMALISE,), Nonlinearity("relu"), epsilon=EPSILON).calls
    vectors = {name: parameter(x, dtype=torch.float32) for name in ("scale", "shift", "mean", "spread")}
    return Case(calls, function, {"source": x, **vectors}, ("target",), 2)


def reads(x, sets):
    return 1 if x.nbytes / sets <= ON_CHIP else 2


def statistics(x, sets):
    """As the forward pass keeps them."""
    variance, mean = torch.var_mean(x.double().reshape(sets, -1), 1, correction=0)
    return {"statistics": torch.stack([mean, mean - mean.float(), (variance + EPSILON).rsqrt()], 1).float()}


def batch_norm_training(backward, x):
    def function(x, scale, shift):
        return F.batch_norm(x, None, None, scale, shift, training=True)

    inputs = {"x": x, **{name: parameter(x, dtype=torch.float32) for name in ("scale", "shift")}}
    variance, mean = torch.var_mean(x.double(), [0, *range(2, x.ndim)], correction=0)
    saved, count = (mean.float(), (variance + EPSILON).rsqrt().float()), 2
    if backward:
        calls = partial(norms.batch_norm_backward, spec_of(x), activation=IDENTITY, after_miopen=False)
        outputs, others = ("grad_input", "grad_scale", "grad_shift"), dict(zip(("mean", "spread"), saved, strict=True))
        return Case(calls, function, inputs, outputs, 2 * count + 1, like(x), others)
    settings = {"epsilon": EPSILON, "momentum": 0, "activation": IDENTITY, "after_miopen": False}
    others = dict(zip(("saved_mean", "saved_inverse_deviation"), saved, strict=True))
    return Case(
        partial(norms.batch_norm_training, spec_of(x), **settings), function, inputs, ("y",), count + 1, None, others
    )


def group_norm(per_channel, backward, x):
    """With SiLU, as in a U-Net; or instance norm."""
    groups = x.shape[1] if per_channel else math.gcd(x.shape[1], 32)

    def function(x, scale, shift):
        return (
            F.instance_norm(x, weight=scale, bias=shift)
            if per_channel
            else F.silu(F.group_norm(x, groups, scale, shift))
        )

    spec, after = spec_of(x), IDENTITY if per_channel else Nonlinearity("silu")
    settings = {"groups": groups, "parameters": spec.dtype.name, "activation": after}
    inputs, count = {"x": x, "scale": parameter(x), "shift": parameter(x)}, reads(x, len(x) * groups)
    if backward:
        outputs = ("grad_input", "grad_scale", "grad_shift")
        return Case(
            partial(norms.group_norm_backward, spec, **settings),
            function,
            inputs,
            outputs,
            2 * count + 1,
            like(x),
            statistics(x, len(x) * groups),
        )
    return Case(partial(norms.group_norm, spec, epsilon=EPSILON, **settings), function, inputs, ("y",), count + 1)


def layer_norm(backward, x):
    def function(x, scale, shift):
        return F.layer_norm(x, x.shape[-1:], scale, shift)

    spec, length = spec_of(x), x.shape[-1]
    settings = {"length": length, "parameters": spec.dtype.name}
    inputs = {"x": x, "scale": parameter(x, length), "shift": parameter(x, length)}
    count = reads(x, x.numel() // length)
    if backward:
        outputs = ("grad_input", "grad_scale", "grad_shift")
        return Case(
            partial(norms.layer_norm_backward, spec, **settings),
            function,
            inputs,
            outputs,
            2 * count + 1,
            like(x),
            statistics(x, x.numel() // length),
        )
    return Case(partial(norms.layer_norm, spec, epsilon=EPSILON, **settings), function, inputs, ("y",), count + 1)


def softmax(axis, log, backward, x):
    function, count = (
        partial(torch.log_softmax if log else torch.softmax, dim=axis),
        reads(x, x.numel() // x.shape[axis]),
    )
    calls = partial(reductions.softmax, spec_of(x), axis=axis % x.ndim, log=log, backward=backward)
    if not backward:
        return Case(calls, function, {"x": x}, ("y",), count + 1)
    return FromResult(calls, function, {"x": x}, ("dx",), 2 * count + 1, like(x), {"y": like(x).copy_(function(x))})


class FromResult(Case):
    """Softmax's gradient, which is taken from the rounded y."""

    def exact(self):
        log = self.function.func is torch.log_softmax
        backward = torch._log_softmax_backward_data if log else torch._softmax_backward_data
        return (backward(self.dy.double(), self.others["y"].double(), self.function.keywords["dim"], torch.float64),)


def bias_gradient(x):
    axes = [0, *range(2, x.ndim)]
    return Case(partial(reductions.channel_sums, spec_of(x)), lambda x: x.sum(axes), {"x": x}, ("y",), 1)


def pool(maximum, geometry, backward, x):
    """With no geometry it is global, which PyTorch does by a reduction."""
    windows, kind = Windows.over(spec_of(x), *(geometry or (None, None, 0)), 1, False), "max" if maximum else "avg"
    if geometry:
        function = partial(lambda pool, x: pool(x, *geometry), getattr(F, f"{kind}_pool{x.ndim - 2}d"))
    else:
        function = partial(getattr(F, f"adaptive_{kind}_pool{x.ndim - 2}d"), output_size=1)
    settings = {} if maximum else {"count_padding": True, "divisor": None}
    calls = partial(getattr(pooling, f"{kind}_pool"), windows, backward=backward, **settings)
    passes = 1 + windows.y.size / x.numel() + (maximum and backward)
    if not backward:
        return Case(calls, function, {"x": x}, ("y",), passes)
    return Case(calls, function, {"x": x}, ("dx",), passes, like(x, windows.y.shape))


def change_layout(x):
    last, spec = x.is_contiguous(), spec_of(x)
    call = copying.copy(spec, spec.like(layout="channels_last" if last else "channels_first"))
    return Case(lambda _: [call], lambda x: laid_out(x, last), {"source": x}, ("target",), 2, reverses_layout=True)


def pack_a_view(x):
    view = x[:, : max(x.shape[1] - 1, 1)]
    given = TensorSpec(tuple(view.shape), spec_of(x).dtype, strides=view.stride())
    call = copying.copy(given, TensorSpec(given.shape, given.dtype))
    return Case(lambda _: [call], lambda x: x[:, : view.shape[1]].clone(), {"source": x}, ("target",), 2)


def add_last_part(x):
    call, inputs = add_part(spec_of(x), first=False), {"part": x, "total": torch.randn_like(x, dtype=torch.float32)}
    return Case(lambda _: [call], lambda x, total: (x + total).to(x.dtype), inputs, ("out",), 2 + 4 / x.element_size())


def both_ways(name, build, *settings):
    return {name: partial(build, *settings, False), f"{name} backward": partial(build, *settings, True)}


OF_IMAGES = {
    **both_ways("relu", activation, "relu"),
    **both_ways("silu", activation, "silu"),
    "bias + relu": bias_relu,
    "bias + add + relu": bias_add_relu,
    "batch norm + relu": batch_norm_relu,
    **both_ways("batch norm training", batch_norm_training),
    **both_ways("group norm + silu", group_norm, False),
    **both_ways("instance norm", group_norm, True),
    "bias gradient": bias_gradient,
    **both_ways("max pool 3/2", pool, True, (3, 2, 1)),
    **both_ways("avg pool 2/2", pool, False, (2, 2, 0)),
    **both_ways("global max pool", pool, True, None),
    **both_ways("global avg pool", pool, False, None),
    **both_ways("softmax of channels", softmax, 1, False),
    "change of layout": change_layout,
}
OF_ROWS = {
    **both_ways("gelu", activation, "gelu"),
    **both_ways("layer norm", layer_norm),
    **both_ways("softmax", softmax, -1, False),
    **both_ways("log softmax", softmax, -1, True),
    "packing a view": pack_a_view,
    "adding a part": add_last_part,
}
