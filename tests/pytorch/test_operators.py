"""mi.torch's functions on CPU tensors, against PyTorch in float64."""

import sys

import pytest
import torch
from hypothesis import given, settings
from torch.utils._python_dispatch import TorchDispatchMode

import pymiopen as mi
from support import ACTIVATIONS, ROOT, F, agree, convolutions, run, torch_conv

LAST = torch.channels_last


def leaf(*shape, dtype=torch.float32, last=False):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))) * 2 - 1
    return values.to(dtype, memory_format=LAST if last else torch.contiguous_format).requires_grad_()


def same_with_gradients(ours, theirs, *leaves):
    wide = [each.detach().double().requires_grad_() for each in leaves]
    y, wanted = ours(*leaves), theirs(*wide)
    agree(y, wanted)
    dy = leaf(*y.shape, dtype=y.dtype).detach()
    for got, right in zip(
        *(torch.autograd.grad(*each) for each in [(y, leaves, dy), (wanted, wide, dy.double())]), strict=True
    ):
        agree(got, right, str(y.dtype).removeprefix("torch."))
    return y


@settings(max_examples=12)
@given(convolutions())
@pytest.mark.slow
def test_any_convolution_and_its_three_gradients(case):
    x, w, geometry = case
    dtype, transposed = getattr(torch, x.dtype.name), geometry.get("transposed")
    x, w = (torch.from_numpy(each.astype("float32")).to(dtype).requires_grad_() for each in (x, w))
    bias = leaf(w.shape[1] * geometry["groups"] if transposed else w.shape[0], dtype=dtype)
    function, keywords = (mi.torch.conv_transpose if transposed else mi.torch.conv), geometry.copy()
    keywords.pop("transposed", None)
    y = same_with_gradients(
        lambda *each: function(*each, **keywords), lambda *each: torch_conv(*each, **geometry), x, w, bias
    )
    assert y.dtype == dtype


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.quick_cases(3)
def test_every_activation_alone_and_after_a_convolution(name):
    parameters, activate = ACTIVATIONS[name]
    same_with_gradients(lambda x: mi.torch.activation(x, name, **parameters), activate, leaf(2, 4, 6, 6))
    same_with_gradients(
        lambda *each: mi.torch.conv(*each, activation=(name, parameters), padding=1),
        lambda *each: activate(torch_conv(*each, padding=1)),
        *(leaf(2, 3, 6, 6), leaf(4, 3, 3, 3), leaf(1, 4, 1, 1)),
    )


def test_the_operator_finds_an_activations_input_again_where_its_result_does_not_tell():
    settings = ((1,), (0,), (1,), False, (0,), 1, False, None, None, None, "leaky_relu", (-0.5,), False)
    x, w = leaf(2, 3, 6, 6), leaf(4, 3, 3, 3)
    mi.torch.conv(x, w)  # registers the operators
    same_with_gradients(
        lambda x, w: torch.ops.pymiopen.conv(x, w, None, *settings),
        lambda x, w: F.leaky_relu(F.conv2d(x, w), -0.5),
        x,
        w,
    )


MEAN, VARIANCE = torch.linspace(-1, 1, 4), torch.linspace(0.5, 2, 4)
LAYERS = {
    "max_pool": (lambda x: mi.torch.max_pool(x, 3, 2, 1, ceil_mode=True), lambda x: F.max_pool2d(x, 3, 2, 1, 1, True)),
    "avg_pool": (lambda x: mi.torch.avg_pool(x, (3, 2), padding=1), lambda x: F.avg_pool2d(x, (3, 2), padding=1)),
    "global_avg_pool": (lambda x: mi.torch.global_avg_pool(x), lambda x: x.mean((2, 3), keepdim=True)),
    "global_max_pool": (lambda x: mi.torch.global_max_pool(x), lambda x: F.adaptive_max_pool2d(x, 1)),
    "softmax": (lambda x: mi.torch.softmax(x, -1, log=True), lambda x: x.log_softmax(-1)),
    "batch_norm": (
        lambda x, scale, shift: mi.torch.batch_norm(x, scale, shift, MEAN, VARIANCE, 1e-3, "relu"),
        lambda x, scale, shift: F.batch_norm(x, MEAN.double(), VARIANCE.double(), scale, shift, eps=1e-3).relu(),
    ),
    "group_norm": (
        lambda x, scale, shift: mi.torch.group_norm(x, 2, scale, shift, activation="silu"),
        lambda x, scale, shift: F.silu(F.group_norm(x, 2, scale, shift)),
    ),
    "instance_norm": (
        lambda x, scale, shift: mi.torch.instance_norm(x, scale, shift, 1e-3),
        lambda x, scale, shift: F.instance_norm(x, weight=scale, bias=shift, eps=1e-3),
    ),
    "batch_norm_training": (
        lambda x, scale, shift: mi.torch.batch_norm_training(x, scale, shift),
        lambda x, scale, shift: F.batch_norm(x, None, None, scale, shift, training=True),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype, last", [(torch.float32, False), (torch.bfloat16, True)])
@pytest.mark.quick_cases(4)
def test_the_other_layers(name, dtype, last):
    parameters = (leaf(4), leaf(1, 4).detach()[0].requires_grad_()) if "norm" in name else ()
    y = same_with_gradients(*LAYERS[name], leaf(2, 4, 6, 6, dtype=dtype, last=last), *parameters)
    assert y.dtype == dtype
    assert y.is_contiguous(memory_format=LAST if last else torch.contiguous_format)


@pytest.mark.parametrize("given", ["", "scale", "shift", "scale shift"])
def test_layer_norm_of_a_permuted_tensor_with_any_of_its_parameters(given):
    def ours(x, *parameters):
        return mi.torch.layer_norm(x.permute(0, 2, 3, 1), (6, 4), **dict(zip(given.split(), parameters, strict=True)))

    def theirs(x, *parameters):
        named = dict(zip(given.split(), parameters, strict=True))
        return F.layer_norm(x.permute(0, 2, 3, 1), (6, 4), named.get("scale"), named.get("shift"))

    same_with_gradients(ours, theirs, leaf(2, 4, 5, 6), *(leaf(6, 4) for _ in given.split()))


def block(x, w, bias):
    y = mi.torch.conv(x, w, bias, activation=("leaky_relu", {"slope": 0.2}), padding="same", solver={"forward": 85})
    y = mi.torch.batch_norm_training(y, bias, bias, MEAN.clone(), VARIANCE.clone())
    y = mi.torch.avg_pool(mi.torch.max_pool(y, 2), 3, 1, 1)
    y = mi.torch.batch_norm(y, bias, bias, MEAN, VARIANCE, activation="silu")
    y = mi.torch.layer_norm(mi.torch.group_norm(y, 2, bias, bias, activation="silu"), (3, 3))
    return mi.torch.softmax(mi.torch.conv_transpose(y, w, stride=2, activation="gelu"))


def block_in_pytorch(x, w, bias):
    y = F.leaky_relu(F.conv2d(x, w, bias, padding="same"), 0.2)
    y = F.avg_pool2d(F.max_pool2d(F.batch_norm(y, None, None, bias, bias, training=True), 2), 3, 1, 1)
    y = F.silu(F.batch_norm(y, MEAN.to(y.dtype), VARIANCE.to(y.dtype), bias, bias))
    y = F.layer_norm(F.silu(F.group_norm(y, 2, bias, bias)), (3, 3))
    return F.gelu(F.conv_transpose2d(y, w, stride=2)).softmax(1)


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.namespace == "pymiopen":
            self.calls.setdefault(operator, []).append(arguments)
        return operator(*arguments, **keywords or {})


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.slow
def test_every_operator_passes_opcheck(last):
    with Operators() as seen:
        block(leaf(2, 3, 6, 6, last=last), leaf(4, 3, 3, 3), leaf(4)).square().sum().backward()
    assert {operator._opname for operator in seen.calls} == set(torch.ops.pymiopen) - {"name"}
    for operator, calls in seen.calls.items():
        differentiable = 0 if "backward" in operator._opname else 3
        arguments = [
            each.detach().requires_grad_(at < differentiable) if torch.is_tensor(each) else each
            for at, each in enumerate(calls[0])
        ]
        torch.library.opcheck(operator, arguments)


@pytest.mark.slow
def test_compiled_as_one_graph_for_every_batch_size():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(block, fullgraph=True, backend=backend)
    for batch in (2, 3, 5):
        same_with_gradients(compiled, block_in_pytorch, leaf(batch, 3, 6, 6), leaf(4, 3, 3, 3), leaf(4))
    assert len(graphs) == 2  # one for the first size, and one for all


def test_the_first_use_may_be_within_a_compiled_function_and_nothing_else_imports_pytorch():
    run(sys.executable, ROOT / "tests/pytorch/programs/first_use_is_compiled.py")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_casts_the_convolution_and_gradients_come_back_in_float32(dtype):
    x, w, bias = leaf(2, 3, 6, 6), leaf(4, 3, 3, 3), leaf(4)
    with torch.autocast("cpu", dtype):
        y, wanted = mi.torch.conv(x, w, bias, activation="relu"), F.conv2d(x, w, bias).relu()
    assert y.dtype == dtype
    agree(y, wanted)
    for got, right in zip(*(torch.autograd.grad(each.sum(), (x, w, bias)) for each in (y, wanted)), strict=True):
        assert got.dtype == torch.float32
        agree(got, right, str(dtype).removeprefix("torch."))


def test_views_single_images_and_empty_batches():
    x, w = leaf(2, 6, 12, 12), leaf(3, 4, 3, 3)
    views = (lambda x: x[:, ::2, 1::2, :6], lambda x: x[0, :3, :6, :6], lambda x: x[:0, :3])
    for view in views:
        ours, theirs = (lambda x, w, f=f, view=view: f(view(x), w.transpose(0, 1)) for f in (mi.torch.conv, F.conv2d))
        same_with_gradients(ours, theirs, x, w)


def test_only_the_gradients_that_are_needed_are_computed():
    with Operators() as seen:
        mi.torch.conv(leaf(2, 3, 6, 6).detach(), leaf(4, 3, 3, 3), leaf(4).detach()).sum().backward()
    assert [(each._opname, [call[-1] for call in calls]) for each, calls in seen.calls.items()][1:] == [
        ("conv_backward", ["backward_weights"])
    ]


def test_pytorchs_switch_for_determinism_is_followed(monkeypatch):
    from pymiopen._gpu.runtime import cache

    mi.clear_cache()
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    mi.torch.conv(leaf(2, 3, 6, 6), leaf(4, 3, 3, 3))
    assert [plan.operation.problem.deterministic for plan in cache._plans.values()] == [True]


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda x, w: mi.torch.conv(x.double(), w.double()), mi.DTypeError, r"x.to\(torch.float32\)"),
        (lambda x, w: mi.torch.conv(x, w.half()), mi.DTypeError, "w is float16"),
        (lambda x, w: mi.torch.conv(x, w[:, :2]), mi.ShapeError, "3 channels"),
        (lambda x, w: mi.torch.conv(x, w, x[0, 0, 0]), mi.ShapeError, "one value per channel"),
        (lambda x, w: mi.torch.conv(x, w, stride=0), mi.ShapeError, "stride"),
        (lambda x, w: mi.torch.conv(x, w, stride=1.5), mi.ShapeError, "stride"),
        (lambda x, w: mi.torch.conv(x, w, padding=()), mi.ShapeError, "padding"),
        (lambda x, w: mi.torch.conv(x, w, padding="full"), mi.ArgumentError, "padding"),
        (lambda x, w: mi.torch.conv(x, w, activation="rleu"), mi.ArgumentError, "not an activation"),
        (lambda x, w: mi.torch.conv(x, w, solver="GemmFwd1x1_0_1"), mi.NoSolverError, "does not apply"),
        (lambda x, w: mi.torch.conv(x.detach().numpy(), w), mi.DTypeError, "takes tensors"),
        (lambda x, w: mi.torch.batch_norm(x, *[w[0, :, 0, 0]] * 4), mi.ArgumentError, "no gradient for the mean"),
        (lambda x, w: torch.func.jvp(mi.torch.conv, (x, w), (x, w)), mi.ArgumentError, "forward-mode"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(leaf(2, 3, 6, 6), leaf(4, 3, 3, 3))


def test_a_second_derivative_is_refused_and_not_taken_for_zero():
    x, w = leaf(2, 3, 6, 6), leaf(4, 3, 3, 3)
    (dx,) = torch.autograd.grad(mi.torch.conv(x, w).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        (dx.square().sum() + w.sum()).backward()


@pytest.mark.parametrize("dtype, bound", [(torch.float16, 0.1), (torch.bfloat16, 0.7), (torch.bfloat16, 257)])
@pytest.mark.quick_cases(1)
def test_no_gradient_passes_a_bound_that_rounds_down(dtype, bound):
    x = torch.tensor([900, bound / 2, bound, -1]).to(dtype).reshape(1, 1, 2, 2).requires_grad_()
    one, zero, activation = torch.ones(1), torch.zeros(1), ("clipped_relu", {"max": bound})
    (wanted,) = torch.autograd.grad(F.hardtanh(x.float(), 0, bound).sum(), x)
    for y in (
        mi.torch.conv(x, torch.ones(1, 1, 1, 1, dtype=dtype), activation=activation),
        mi.torch.batch_norm(x, one, zero, zero, one, 0, activation),
    ):
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], wanted)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("how", ["export", "trace", "compile"])
def test_forward_mode_is_refused_wherever_the_operator_is_called_from(how):
    model, x = mi.torch.convert(torch.nn.Conv2d(4, 4, 3)), leaf(2, 4, 6, 6).detach()
    captured = torch.jit.trace(model, x) if how == "trace" else torch.export.export(model, (x,)).module()

    def derivative(x):
        return torch.func.jvp(captured, (x,), (x,))

    with pytest.raises(Exception, match="no forward-mode derivatives"):
        (torch.compile(derivative, backend="aot_eager") if how == "compile" else derivative)(x)
    agree(captured(x), model(x))


@pytest.mark.parametrize("training", [False, True])
def test_an_empty_batch_gives_the_parameters_gradients_of_zero(training):
    model = torch.nn.Sequential(torch.nn.Conv2d(4, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.MaxPool2d(2))
    mi.torch.convert(model).train(training)(leaf(0, 4, 8, 8)).sum().backward()
    assert [parameter.grad.any().item() for parameter in model.parameters()] == [False] * 4
