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
        before = torch.cuda.memory_allocated()
        y = mi.conv(x, w)
        assert torch.cuda.memory_allocated() >= before + y.nbytes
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
