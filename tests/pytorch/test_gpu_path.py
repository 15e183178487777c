"""The way that GPU tensors take, through the test double in pytorch_double.py."""

import pytest
import torch

import pymiopen as mi
from pytorch_double import Gpu, GpuTensor
from support import F, agree, live

pytestmark = pytest.mark.virtual
X, W, BIAS = torch.randn(2, 8, 9, 9).half(), torch.randn(4, 8, 3, 3).half(), torch.randn(4).half()


@pytest.fixture
def gpu(monkeypatch):
    yield Gpu(monkeypatch.setattr)
    mi.synchronize()
    del GpuTensor.gpu


def test_results_and_workspace_are_pytorchs_and_nothing_waits(gpu):
    x, w, bias = map(gpu.upload, (X, W, BIAS))
    options = {"activation": "relu", "solver": "GemmFwdRest"}
    workspace = mi.explain(X, W, BIAS, **options).workspace_size
    mi.torch.conv(x, w, bias, **options)
    x = gpu.upload(2 * X)
    mi.empty_cache()
    before, gpu.sizes = live(), []
    y = mi.torch.conv(x, w, bias, **options)
    assert (type(y), gpu.sizes, live()) == (GpuTensor, [y.nbytes, workspace], before)
    agree(y.clone(), F.conv2d(X.double(), W.double(), BIAS.double()).relu())  # the earlier result is still there
    gpu.wait()
    agree(y.clone(), F.conv2d(2 * X.double(), W.double(), BIAS.double()).relu())


def test_each_call_is_on_the_stream_that_is_current(gpu):
    for factor in (1, 2, 3):
        gpu.switch_stream()
        y = mi.torch.max_pool(mi.torch.conv(gpu.upload(factor * X), gpu.upload(W)), 2)
        gpu.wait()
        agree(y.clone(), F.max_pool2d(F.conv2d(factor * X.double(), W.double()), 2))


def test_other_layouts_and_intermediate_tensors(gpu):
    x, w = X.contiguous(memory_format=torch.channels_last), W[:, :, :2, :2].contiguous()
    y = mi.torch.conv(gpu.upload(x), gpu.upload(w), padding="same")
    gpu.wait()
    assert y.is_contiguous(memory_format=torch.channels_last)
    agree(y.clone(), F.conv2d(x.double(), w.double(), padding="same"))


def test_a_solver_gives_way_when_pytorch_has_no_memory_for_it(gpu):
    x, w = gpu.upload(X[:1]), gpu.upload(W)
    assert mi.explain(X[:1], W).workspace_size > X.nbytes
    gpu.most = X.nbytes
    y = mi.torch.conv(x, w)
    gpu.wait()
    agree(y.clone(), F.conv2d(X[:1].double(), W.double()))
    mi.clear_cache()


def test_tensors_on_two_devices_or_another_makers_gpu(gpu, monkeypatch):
    with pytest.raises(mi.ArgumentError, match="on cuda:0, cpu"):
        mi.torch.conv(gpu.upload(X), W)
    monkeypatch.setattr(torch.version, "hip", None)
    with pytest.raises(mi.ArgumentError, match="nor a GPU under ROCm"):
        mi.torch.global_max_pool(gpu.upload(X))
