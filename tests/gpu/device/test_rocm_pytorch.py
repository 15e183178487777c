"""With an AMD GPU and PyTorch for ROCm: make test-hardware"""

import pytest
import torch

import pymiopen as mi
from networks import small_resnet
from support import FLOATS, agree, torch_conv

pytestmark = pytest.mark.hardware


def operands(dtype=torch.float32):
    torch.manual_seed(0)
    return torch.randn(8, 32, 28, 28, device="cuda").to(dtype), torch.randn(32, 32, 3, 3, device="cuda").to(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_tensors_go_in_and_out_with_no_copy(dtype, memory_format):
    x, w = (each.contiguous(memory_format=memory_format) for each in operands(getattr(torch, dtype)))
    y = mi.conv(x, w)
    tensor = torch.from_dlpack(y)
    assert (tensor.data_ptr(), mi.to_device(x).ptr) == (y.ptr, x.data_ptr())
    agree(tensor.cpu(), torch_conv(x.cpu(), w.cpu()))


def test_work_follows_the_current_stream_and_survives_the_caching_allocator():
    x, w = operands()
    wanted = torch_conv(2 * x.cpu(), w.cpu())
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        y = mi.conv(2 * x, w, stream=mi.Stream())
        torch.full_like(x, float("nan"))
        agree(torch.from_dlpack(y).cpu(), wanted)


def test_pytorchs_allocator():
    x, w = operands()
    mi.set_allocator(torch.cuda.caching_allocator_alloc, torch.cuda.caching_allocator_delete)
    try:
        y = mi.conv(x, w)
        segments = torch.cuda.memory_snapshot()
        assert any(0 <= y.ptr - each["address"] < each["total_size"] for each in segments)
        agree(y, torch_conv(x.cpu(), w.cpu()))
    finally:
        mi.set_allocator(None)


def test_a_graph_is_captured_and_replayed():
    x, w = operands()
    conv, out, graph = mi.Convolution(x, w, padding=1), torch.empty_like(x), torch.cuda.CUDAGraph()
    for _ in range(2):
        conv(x, w, out=out)
    with torch.cuda.graph(graph):
        conv(x, w, out=out)
    x *= 2
    graph.replay()
    agree(out.cpu(), torch_conv(x.cpu(), w.cpu(), padding=1))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_an_operator_and_its_gradients(dtype, memory_format):
    ours = [each.contiguous(memory_format=memory_format).requires_grad_() for each in operands(getattr(torch, dtype))]
    theirs = [each.detach().cpu().double().requires_grad_() for each in ours]
    y, wanted = mi.torch.conv(*ours), torch_conv(*theirs)
    assert y.is_cuda
    assert y.is_contiguous(memory_format=memory_format)
    agree(y.cpu(), wanted)
    for got, right in zip(torch.autograd.grad(y.sum(), ours), torch.autograd.grad(wanted.sum(), theirs), strict=True):
        agree(got.cpu(), right)


def test_an_operator_follows_the_current_stream_waits_for_nothing_and_holds_no_memory():
    x, w = operands()
    mi.torch.conv(x, w)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        before = torch.cuda.memory_allocated()
        torch.cuda._sleep(10**9)
        y = mi.torch.conv(2 * x, w)
        assert not stream.query()
        assert torch.cuda.memory_allocated() - before < 2 * y.nbytes
        agree(y.cpu(), torch_conv(2 * x.cpu(), w.cpu()))


def test_an_operator_is_captured_and_replayed():
    x, w = operands()
    mi.torch.conv(x, w)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = mi.torch.conv(x, w)
    x *= 2
    graph.replay()
    agree(y.cpu(), torch_conv(x.cpu(), w.cpu()))


def test_a_converted_model_under_autocast_and_compile():
    x, ours, theirs = torch.randn(6, 3, 24, 24), mi.torch.convert(small_resnet().cuda()), small_resnet()
    with torch.autocast("cuda", torch.float16):
        y = torch.compile(ours, fullgraph=True)(x.cuda())
    wanted = theirs(x)
    for each in (y, wanted):
        each.sum().backward()
    agree(y.cpu(), wanted, "bfloat16")
    agree(ours.fc.weight.grad.cpu(), theirs.fc.weight.grad, "bfloat16")
    agree(ours.bn1.running_var.cpu(), theirs.bn1.running_var, "float16")


def _step(model, x):
    model.zero_grad()
    y = model(x)
    y.float().sin().sum().backward()
    return [y, *(parameter.grad for parameter in model.parameters())]


@pytest.mark.parametrize("everything", [False, True])
def test_enable_gives_pytorchs_results(everything):
    layers = (
        torch.nn.Conv1d(8, 16, 3),
        torch.nn.BatchNorm1d(16),
        torch.nn.Tanh(),
        torch.nn.InstanceNorm1d(16, affine=True),
    )
    model, x = torch.nn.Sequential(*layers), torch.randn(4, 8, 333)
    wanted = [tensor.clone() for tensor in _step(model, x)]
    with mi.torch.enable(everything) as enabled:
        got = _step(model.cuda(), x.cuda())
    assert not enabled.left
    assert not everything or {entry.layer for entry in enabled.taken} == {f"Sequential.{at}" for at in (0, 1, 3)}
    torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3, check_device=False)


def test_enable_runs_the_wan_vaes_largest_layer_rightly_in_little_memory():
    x, w = torch.randn(1, 96, 6, 482, 834, device="cuda"), torch.randn(96, 96, 3, 3, 3, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    with mi.torch.enable():
        y = torch.nn.functional.conv3d(x, w)
    assert torch.cuda.max_memory_allocated() < 7 << 30
    wanted = torch.nn.functional.conv3d(x[..., -5:].cpu().double(), w.cpu().double())
    torch.testing.assert_close(y[..., -3:].cpu().double(), wanted, rtol=1e-3, atol=0.1)


@pytest.mark.parametrize("warm", [False, True])
def test_enable_is_right_in_a_graph_capture(warm):
    (x, w), graph = operands(), torch.cuda.CUDAGraph()
    x = x[: 3 + warm]  # a shape that has not been decided
    wanted = torch.nn.functional.conv2d(2 * x, w)
    with mi.torch.enable(everything=True) as enabled:
        if warm:
            torch.nn.functional.conv2d(x, w)
        with torch.cuda.graph(graph):
            y = torch.nn.functional.conv2d(x, w)
    x.mul_(2)
    graph.replay()
    assert sum(entry.calls for entry in enabled.taken) == 2 * warm
    torch.testing.assert_close(y, wanted, rtol=1e-3, atol=1e-3)
