"""mi.torch.enable(everything=True), on CPU tensors. test_races.py has what it takes by default."""

import copy
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d

import pymiopen as mi
from pymiopen.torch._enable import convolution_interceptor, enabling, summary
from support import F, agree

X, W, BIAS = torch.randn(2, 4, 7, 7), torch.randn(6, 4, 3, 3), torch.randn(6)


@pytest.fixture
def enabled():
    with mi.torch.enable(everything=True) as enabled:
        yield enabled
    enabling._interceptors.cache_clear()


def directions(enabled):
    return sorted(entry.what.removeprefix("transposed ").split()[0] for entry in enabled.taken)


def with_gradients(layer, x):
    x = x.detach().requires_grad_()
    y = layer(x)
    return y, *torch.autograd.grad(y.float().sin().sum(), (x, *layer.parameters()))


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(F.pad(x, (2, 0)))


@pytest.mark.parametrize(
    "layer, shape",
    [
        (Causal(3, 4, 3), (2, 3, 9)),
        (nn.utils.parametrizations.weight_norm(nn.ConvTranspose1d(3, 4, 4, 2, 1)), (2, 3, 9)),
        (nn.Conv2d(4, 4, 2, padding="same", groups=2, dilation=(1, 2), bias=False), (4, 6, 6)),
        (nn.Conv2d(4, 6, 3, 2).to(memory_format=torch.channels_last), (2, 4, 7, 7)),
        (nn.Conv3d(2, 3, 2, padding=1, padding_mode="circular"), (1, 2, 3, 4, 5)),
    ],
    ids=["subclass", "weight norm", "no batch", "channels-last", "3-D"],
)
def test_a_convolution_gives_pytorchs_values_and_strides(layer, shape):
    x = torch.randn(shape)
    wanted, plain = with_gradients(copy.deepcopy(layer).double(), x.double()), with_gradients(layer, x)
    with mi.torch.enable(everything=True) as enabled:
        got = with_gradients(layer, x)
    assert directions(enabled) == ["backward_data", "backward_weights", "forward"]
    assert [tensor.stride() for tensor in got] == [tensor.stride() for tensor in plain]
    for pair in zip(got, wanted, strict=True):
        agree(*pair)


@pytest.mark.parametrize(
    "layer", [nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False), nn.InstanceNorm2d(4, affine=True)], ids=str
)
def test_a_norm_in_training_and_in_inference(layer):
    theirs = copy.deepcopy(layer).double()
    for training in (True, False):
        with mi.torch.enable(everything=True) as enabled:
            got = with_gradients(layer.train(training), X)
        assert len(enabled.taken) == 2
        for pair in zip(got, with_gradients(theirs.train(training), X.double()), strict=True):
            agree(*pair)
        torch.testing.assert_close(layer.state_dict(), theirs.state_dict(), check_dtype=False)


def test_taken_names_each_layer_and_counts_its_calls(enabled):
    model = nn.Sequential(nn.Conv2d(4, 4, 1), nn.Sequential(nn.Conv2d(4, 4, 1)))
    model(model(X))
    conv2d(X, W)
    assert [(entry.layer.rpartition("/")[2].partition(":")[0], entry.calls) for entry in enabled.taken] == [
        ("Sequential.0", 2),
        ("Sequential.1.0", 2),
        ("test_enable.py", 1),
    ]
    assert "took 5 calls of 3 layers" in str(enabled)


def test_a_gradient_has_the_name_of_its_layer(enabled):
    """The two layers have the same shapes."""
    with_gradients(nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, 1, 2, 2, bias=False)), X)
    assert sorted(entry.layer for entry in enabled.taken) == ["Sequential.0"] * 3 + ["Sequential.1"] * 3


def test_changing_lengths_do_not_fill_memory_or_lose_a_count(enabled, monkeypatch):
    monkeypatch.setattr(summary, "_MOST_ENTRIES", 1)
    layer = nn.Conv2d(4, 4, 1)
    for x in (X, X[:1], X[0], X):
        layer(x)
    assert [(entry.what == "further shapes", entry.calls) for entry in enabled.taken] == [(False, 2), (True, 2)]


def test_it_ends_with_the_last_block_and_leaves_the_dispatcher_as_it_was():
    before = (
        torch._C._dispatch_dump_table("aten::convolution"),
        torch._C._dispatch_dump_table("aten::native_batch_norm"),
    )
    with mi.torch.enable(everything=True) as outer:
        with pytest.raises(KeyError), mi.torch.enable() as inner:
            conv2d(X, W)
            raise KeyError
        conv2d(X, W, BIAS)
    conv2d(X, W)
    outer.disable()
    assert [sum(entry.calls for entry in enabled.taken) for enabled in (outer, inner)] == [2, 1]
    assert torch._C._dispatch_dump_table("aten::convolution") == before[0]
    assert torch._C._dispatch_dump_table("aten::native_batch_norm") == before[1]


def test_by_default_cpu_tensors_are_not_even_seen():
    def cpu_kernel():
        table = torch._C._dispatch_dump_table("aten::convolution").splitlines()
        return [line for line in table if line.startswith("CPU:")]

    before = cpu_kernel()
    with mi.torch.enable() as enabled:
        assert cpu_kernel() == before != []
    assert str(enabled).startswith("pymiopen took no call: ")
    with pytest.raises(mi.ArgumentError, match="everything"):
        mi.torch.enable("no")


def test_a_plain_call_stays_in_force_in_every_thread():
    with ThreadPoolExecutor(3) as threads:
        threads.submit(conv2d, X, W).result()
        mi.torch.enable(everything=True)
        gc.collect()
        (enabled,) = enabling.in_force
        results = list(threads.map(lambda factor: conv2d(factor * X, W), range(6)))
    enabled.disable()
    assert sum(entry.calls for entry in enabled.taken) == 6
    for factor, y in enumerate(results):
        agree(y, conv2d(factor * X.double(), W.double()))


def test_it_may_end_while_another_thread_convolves():
    done, wanted = threading.Event(), conv2d(X.double(), W.double())

    def convolve():
        while not done.is_set():
            assert torch.equal(conv2d(X.double(), W.double()), wanted)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(convolve)
        for _ in range(200):
            mi.torch.enable(everything=True).disable()
        done.set()
        running.result()


def test_autocast_decides_the_type(enabled):
    w = W.clone().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        y = conv2d(X, w, BIAS)
    y.sum().backward()
    assert (y.dtype, w.grad.dtype) == (torch.bfloat16, torch.float32)
    assert all("bfloat16" in entry.what for entry in enabled.taken)
    assert len(enabled.taken) == 2
    agree(y, conv2d(*(tensor.bfloat16().double() for tensor in (X, W, BIAS))))


def penalty(x, w):
    x, w = x.clone().requires_grad_(), w.clone().requires_grad_()
    (dx,) = torch.autograd.grad(conv2d(x, w).sin().sum(), x, create_graph=True)
    return torch.autograd.grad(dx.square().sum(), w)[0]


@pytest.mark.parametrize(
    "transformed",
    [
        penalty,
        lambda x, w: torch.func.jvp(conv2d, (x, w), (x, w))[1],
        lambda x, w: torch.func.vmap(torch.func.grad(lambda w, x: conv2d(x, w).square().sum()), (None, 0))(w, x),
        lambda x, w: torch.ops.aten.conv2d(x, w),
    ],
    ids=["second derivative", "forward mode", "vmap and grad", "aten"],
)
def test_what_lies_above_the_kernels_works(enabled, transformed):
    got = transformed(X, W)
    assert enabled.taken
    torch.testing.assert_close(got.double(), transformed(X.double(), W.double()), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda model: torch.compile(model, fullgraph=True, backend="aot_eager"),
        lambda model: torch.export.export(model, (X,)).module(),
        torch.jit.script,
        torch.fx.symbolic_trace,
        pytest.param(lambda model: torch.compile(model, fullgraph=True), marks=pytest.mark.slow),
    ],
    ids=["compile", "export", "script", "fx", "inductor"],
)
def test_a_graph_has_pytorchs_operators_and_is_caught_when_it_runs(enabled, prepare):
    model = nn.Sequential(nn.Conv2d(4, 6, 3), nn.Tanh(), nn.Conv2d(6, 2, 2))
    prepared = prepare(model)
    assert not enabled.taken
    y = prepared(X)
    assert sum(entry.calls for entry in enabled.taken) == 2
    agree(y, copy.deepcopy(model).double()(X.double()))


def test_the_compiler_does_not_trace_the_kernel_where_it_runs_eagerly(enabled):
    graphs = []

    @torch.compiler.disable(recursive=False)
    def eager(x):
        return conv2d(x, W)

    y = torch.compile(lambda x: eager(x) + 1, backend=lambda graph, _: graphs.append(graph) or graph)(X)
    assert (len(graphs), len(enabled.taken)) == (1, 1)
    agree(y, conv2d(X.double(), W.double()) + 1)


@pytest.mark.parametrize("dtype", [torch.float64, torch.int8, torch.int64])
def test_other_types_are_pytorchs(enabled, dtype):
    x, w = (2 * X).to(dtype), (2 * W).to(dtype)
    y = conv2d(x, w)
    enabled.disable()
    torch.testing.assert_close(y, conv2d(x, w), rtol=0, atol=0)
    assert not enabled.taken


def test_what_pymiopen_cannot_run_is_pytorchs(enabled):
    x, w, geometry = torch.randn(1, 2, 5), torch.randn(2, 3, 3), {"dilation": 2, "output_padding": 1}
    agree(F.conv_transpose1d(x, w, **geometry), F.conv_transpose1d(x.double(), w.double(), **geometry))
    assert {entry.why for entry in enabled.left} == {"output_padding (1,) must be smaller than the stride (1,)."}


@pytest.mark.parametrize(
    "arguments", [(X, W[:, :3]), (X, W.half()), (X, W, BIAS[:5]), (X, W, None, 0), (X, W, None, 1, -1)]
)
def test_bad_input_gets_pytorchs_own_error_and_spoils_no_later_call(enabled, arguments):
    with pytest.raises(RuntimeError) as error:
        conv2d(*arguments)
    assert not isinstance(error.value, mi.Error)
    conv2d(X, W, BIAS)
    assert len(enabled.taken) == 1


def test_with_everything_a_missing_miopen_is_an_error(enabled, monkeypatch):
    def missing(*_):
        raise mi.LibraryNotFoundError("planted")

    enabling._interceptors(True)[0].states.clear()
    monkeypatch.setattr(convolution_interceptor, "by_miopen", missing)
    with pytest.raises(mi.LibraryNotFoundError, match="planted"):
        conv2d(X, W)
