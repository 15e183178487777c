"""mi.torch.enable() with real races. Whichever candidate wins, results and layouts are PyTorch's."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn

import pymiopen as mi
from pymiopen.torch._enable import enabling
from pymiopen.torch._enable.race import Race
from support import agree

pytestmark = pytest.mark.hardware
STANDINGS = Race.standings


@pytest.fixture(autouse=True)
def no_earlier_race(empty_store):
    enabling._interceptors.cache_clear()
    yield
    enabling._interceptors.cache_clear()


def with_gradients(layer, x):
    x = x.detach().requires_grad_()
    y = layer(x)
    dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(0)).to(torch.bfloat16).to(y)
    return y, *torch.autograd.grad(y, (x, *layer.parameters()), dy)


LAYERS = {
    "dilated": (nn.Conv1d(128, 128, 11, padding=25, dilation=5), (2, 128, 6400)),
    "transposed": (nn.ConvTranspose1d(128, 64, 16, 8, 4), (1, 128, 3200)),
    "depthwise": (nn.Conv1d(256, 256, 31, padding=15, groups=256), (4, 256, 750)),
    "channels-last": (nn.Conv2d(64, 96, 3, 2, 1).to(memory_format=torch.channels_last), (8, 64, 56, 56)),
    "3-D": (nn.Conv3d(32, 32, 3, padding=1), (1, 32, 24, 48, 48)),
    "group norm": (nn.GroupNorm(8, 64), (1, 64, 256, 256)),
    "instance norm": (nn.InstanceNorm3d(8, affine=True), (2, 8, 64, 64, 64)),
    "plain instance norm": (nn.InstanceNorm1d(16), (1, 16, 300_000)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_at_two_sizes_with_one_race(name, dtype):
    layer, shape = LAYERS[name]
    layer, x = copy.deepcopy(layer).to("cuda", dtype), torch.randn(shape, device="cuda").to(dtype)
    wide = copy.deepcopy(layer).double()
    for inputs, new_size in ((x, False), (x[..., 3:].contiguous(), True)):
        with mi.torch.enable() as enabled, mock.patch.object(Race, "standings", autospec=True) as races:
            races.side_effect = STANDINGS
            got = with_gradients(layer, inputs)
        assert (enabled.left, races.called) == ([], not new_size)
        assert [call.args[0].transient_errors for call in races.call_args_list] == [[]] * races.call_count
        assert not [
            why for call in races.call_args_list for why in call.args[0].rejections if why.startswith("pymiopen")
        ]
        for one, other in zip(got, with_gradients(wide, inputs.double()), strict=True):
            agree(one.cpu(), other.cpu())


@pytest.mark.parametrize("switches", [{"enabled": False}, {"enabled": True, "deterministic": True}], ids=str)
def test_it_works_with_miopen_off_and_under_determinism(switches):
    layer, x = nn.Conv3d(32, 32, 3, padding=1).cuda().half(), torch.randn(2, 32, 32, 64, 64, device="cuda").half()
    wanted = with_gradients(copy.deepcopy(layer).double(), x.double())
    with torch.backends.cudnn.flags(**switches), mi.torch.enable() as enabled:
        got, again = with_gradients(layer, x), with_gradients(layer, x)
    assert ["pymiopen's GEMM" in entry.why for entry in enabled.taken] == [True] * 3
    for one, same, other in zip(got, again, wanted, strict=True):
        assert torch.equal(one, same)
        agree(one.cpu(), other.cpu())


def test_a_layer_whose_unfolding_has_no_room():
    layer, x = nn.Conv3d(64, 64, 3, padding=1).cuda().half(), torch.randn(1, 64, 32, 128, 128, device="cuda").half()
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2.7 * x.nbytes
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        with torch.no_grad(), mi.torch.enable() as enabled:
            y = layer(x)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert ["pymiopen's GEMM" in entry.why for entry in enabled.taken] == [True]
    agree(y[..., :4, :4, :4].cpu(), layer.double()(x[..., :5, :5, :5].double())[..., :4, :4, :4].cpu())


def test_our_kernel_is_captured_in_a_graph():
    layer, x = nn.Conv3d(32, 32, 3).cuda().half(), torch.randn(2, 32, 32, 64, 64, device="cuda").half()
    with torch.no_grad(), mi.torch.enable() as enabled:
        wanted, graph = layer(2 * x), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = layer(x)
    x.mul_(2)
    graph.replay()
    assert ([entry.calls for entry in enabled.taken], torch.equal(y, wanted)) == ([2], True)
