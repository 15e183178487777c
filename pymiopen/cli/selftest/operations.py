"""Self-tests of fusion plans, pymiopen's own kernels, and streams and graphs."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pymiopen as mi
from pymiopen._core.descriptors.tensor import FLOATS
from pymiopen._gpu.device.runtime import api, call
from pymiopen._gpu.device.typing import HostArray
from pymiopen.cli.selftest.cases import FIRST, LAST
from pymiopen.cli.selftest.rows import Row, run_case

_EPSILON = 1e-5


def _random(dtype: str, layout: str, *shapes: tuple[int, ...]) -> list[mi.DeviceArray]:
    specs = (mi.TensorSpec(shape, dtype, layout if len(shape) > 2 else None) for shape in shapes)
    return [mi.testing.random(spec, seed) for seed, spec in enumerate(specs)]


def fusion() -> list[Row]:
    """Tests conv + bias (+ relu) on apex's layer, whose fused convolution failed channels-first without workspace."""

    def planned(dtype: str, layout: str, relu: bool) -> str:
        x, w, bias = _random(dtype, layout, (2, 256, 7, 7), (256, 256, 3, 3), (256,))
        plan = mi.FusionPlan(x).conv(w, padding=1).bias()
        plan = (plan.activation("relu") if relu else plan).compile(fallback=True, assume_finite=True)
        judge(plan(x, w, bias), x, w, bias, relu)
        assert plan.workspace.peak >= plan.workspace_size, "It ran with less workspace than it asked for."
        return f"{'fused' if plan.fused else 'unfused'}, with {plan.workspace_size:,} bytes of workspace"

    def mixed(relu: bool) -> str:
        x, bias = _random("float16", FIRST, (2, 256, 7, 7), (256,))
        (w,) = _random("float16", LAST, (256, 256, 3, 3))
        judge(mi.conv(x, w, bias, activation="relu" if relu else None, padding=1, assume_finite=True), x, w, bias, relu)
        try:
            mi.FusionPlan(x).conv(w, padding=1).bias().compile()
        except mi.LayoutError:
            return "mi.conv converts it, and a plan refuses it"
        raise AssertionError("A plan took mixed layouts.")

    def judge(y: Any, x: Any, w: Any, bias: Any, relu: bool) -> None:
        wanted = mi.reference.conv(x, w, padding=1, then=[mi.reference.bias(bias), *[mi.reference.relu()] * relu])
        problem = mi.Problem(x, w.spec.like(layout=x.layout), padding=1)
        mi.testing.assert_close(y, wanted, problem=problem, algorithm="Winograd")  # a fused kernel may be Winograd

    rows, formats = [], list(itertools.product(FLOATS, (FIRST, LAST)))
    for relu in (False, True):
        name = "conv + bias" + " + relu" * relu
        rows += [run_case(f"{name}, {' '.join(each)}", partial(planned, *each, relu)) for each in formats]
        rows.append(run_case(f"{name}, x channels-first and w channels-last", partial(mixed, relu)))
    return rows


def _normalised(x: HostArray, *axes: int) -> HostArray:
    return np.asarray((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + _EPSILON))


def _windows(x: HostArray) -> HostArray:
    return x.reshape(*x.shape[:2], x.shape[2] // 2, 2, -1, 2)


def _softmax(x: HostArray) -> HostArray:
    return np.asarray(np.exp(x) / np.exp(x).sum(1, keepdims=True))


def _in_training(x: Any) -> Any:
    return mi.batch_norm_training(x, np.ones(x.shape[1], "f"), np.zeros(x.shape[1], "f")).y


# Each function, and its formula in NumPy.
_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[HostArray], Any]]] = {
    "batch norm in training": (_in_training, lambda x: _normalised(x, 0, 2, 3)),
    "group norm": (lambda x: mi.group_norm(x, 4), lambda x: _normalised(x.reshape(len(x), 4, -1), 2).reshape(x.shape)),
    "instance norm": (lambda x: mi.instance_norm(x), lambda x: _normalised(x, 2, 3)),
    "layer norm": (lambda x: mi.layer_norm(x, x.shape[-1]), lambda x: _normalised(x, 3)),
    "softmax": (lambda x: mi.softmax(x), _softmax),
    "softmax's gradient": (lambda x: mi.softmax_backward(x, x), lambda x: x * (x - (x * x).sum(1, keepdims=True))),
    "SiLU": (lambda x: mi.activation(x, "silu"), lambda x: x / (1 + np.exp(-x))),
    "max pooling": (lambda x: mi.max_pool(x, 2), lambda x: _windows(x).max((3, 5))),
    "average pooling": (lambda x: mi.avg_pool(x, 2), lambda x: _windows(x).mean((3, 5))),
    "the bias gradient": (lambda x: mi.bias_backward(x), lambda x: x.sum((0, 2, 3))),
    "a change of layout": (lambda x: mi.to_device(x, "NCHW" if x.layout == "NHWC" else "NHWC"), lambda x: x),
}


def own_kernels(dtype: str, small: bool) -> list[Row]:
    def run(name: str, layout: str) -> str:
        (x,) = _random(dtype, layout, (2, 8, 6, 10) if small else (8, 64, 56, 58))
        function, formula = _FUNCTIONS[name]
        mi.testing.assert_close(function(x).numpy(), formula(x.numpy().astype(np.float64)))
        return ""

    return [
        run_case(f"{name}, {dtype} {layout}", partial(run, name, layout))
        for name in _FUNCTIONS
        for layout in (FIRST, LAST)
    ]


def streams_and_graphs() -> list[Row]:
    x, w = _random("float32", FIRST, (4, 16, 28, 28), (16, 16, 3, 3))
    conv, problem = mi.Convolution(x, w, padding=1), mi.Problem(x, w, padding=1)

    def across_streams() -> str:
        first, second = mi.Stream(), mi.Stream()
        y = conv(x, w, stream=first)
        z = conv(y, w, stream=second)
        mi.testing.assert_close(y, mi.reference.run(problem, x, w), problem=problem, algorithm="Winograd")
        mi.testing.assert_close(z, mi.reference.run(problem, y, w), problem=problem, algorithm="Winograd")
        return ""

    def replayed() -> str:
        stream, y = mi.Stream(), mi.empty(problem.y)
        conv(x, w, out=y, stream=stream)
        mi.synchronize()
        call("hipStreamBeginCapture", stream.ptr, api().hipStreamCaptureMode.hipStreamCaptureModeGlobal)
        try:
            conv(x, w, out=y, stream=stream)
        finally:
            graph = call("hipStreamEndCapture", stream.ptr)
        mi.activation(x, "relu", out=x)  # so that only a replay gives the right y
        mi.synchronize()
        executable, *_ = call("hipGraphInstantiate", graph, 0)
        call("hipGraphLaunch", executable, stream.ptr)
        mi.synchronize()
        mi.testing.assert_close(y, mi.reference.run(problem, x, w), problem=problem, algorithm="Winograd")
        return ""

    return [run_case("one stream's result, read on another", across_streams), run_case("a graph, replayed", replayed)]
