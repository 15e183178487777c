"""With an AMD GPU and PyTorch for ROCm: make test-hardware"""

import pytest
import torch

import pymiopen as mi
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
