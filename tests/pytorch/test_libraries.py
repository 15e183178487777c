"""Other libraries' models, unmodified and small, under `enable` and after `convert`."""

import copy
import sys

import pytest
import torch
from torch import nn

import pymiopen as mi
from networks import hifi_gan
from support import ROOT, in_new_process

pytestmark = pytest.mark.slow


def wan_vae():
    from diffusers import AutoencoderKLWan

    model = AutoencoderKLWan(base_dim=4, z_dim=2, dim_mult=[1, 2, 2, 2], num_res_blocks=1)
    return model, torch.randn(1, 3, 5, 16, 16)


def sd_vae():
    from diffusers import AutoencoderKL

    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    return AutoencoderKL(**blocks, block_out_channels=[8, 16], norm_num_groups=4), torch.randn(1, 3, 16, 16)


def vocoder():
    return hifi_gan(), torch.randn(1, 3, 8)


def timm_network():
    """`make test-slow` installs timm apart, as its torchvision lacks two operators beside PyTorch's CPU build."""
    sys.path.append(str(ROOT / ".venv/timm"))
    for operator in ("nms", "qnms"):
        torch.library.define(f"torchvision::{operator}", "(Tensor boxes, Tensor scores, float threshold) -> Tensor")
    import timm

    return timm.create_model("tf_mobilenetv3_small_minimal_100", num_classes=5), torch.randn(4, 3, 47, 47)


def results(model, x):
    """The output, and all gradients as one vector. Rounding errors grow with depth, so each is judged as a whole."""
    model.zero_grad()
    y = model(x)
    y = getattr(y, "sample", y)
    y.sin().sum().backward()
    return y.double(), torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None]).double()


def check(make):
    torch.manual_seed(0)
    model, x = make()
    wanted, ran = results(copy.deepcopy(model).double(), x.double()), set()
    for name, layer in model.named_modules(prefix=type(model).__name__):
        if isinstance(layer, nn.modules.conv._ConvNd):
            layer.register_forward_hook(lambda *_, name=name: ran.add(name))
    with mi.torch.enable(everything=True) as enabled:
        caught = results(model, x)
    assert ran == {entry.layer for entry in enabled.taken if "forward" in entry.what} != set()
    assert not enabled.left
    with torch.profiler.profile() as profile:
        converted = results(mi.torch.convert(model), x)
    assert not [event.name for event in profile.events() if event.name.startswith("aten::conv")]
    for got, right in zip((*caught, *converted), 2 * wanted, strict=True):
        assert (got - right).norm() < 2e-4 * right.norm()


@pytest.mark.parametrize("make", [wan_vae, sd_vae, vocoder])
def test_every_convolution_is_taken_and_results_and_gradients_are_pytorchs(make, monkeypatch):
    monkeypatch.setenv("MIOPEN_FIND_MODE", "FAST")
    check(make)


def check_timm_network():
    check(timm_network)


@pytest.mark.virtual
def test_a_timm_network_likewise():
    in_new_process(check_timm_network, env={"MIOPEN_FIND_MODE": "FAST"})


@pytest.mark.parametrize("dtype, rocm", [(torch.bfloat16, "7.2"), (torch.float32, None)])
@pytest.mark.virtual
def test_the_wan_vae_at_its_real_size_has_no_layer_left_on_the_naive_solver(dtype, rocm):
    from diffusers import AutoencoderKLWan

    with torch.device("meta"):
        vae, video = nn.Module.to(AutoencoderKLWan(), dtype), torch.empty(1, 3, 9, 480, 832, dtype=dtype)

    def swept():
        return mi.sweep(vae, inputs=video, target="RX9070XT", rocm=rocm)

    before = swept()
    with mi.torch.enable():
        after = swept()
    mi.torch.convert(vae)
    (action,) = [action for action in before.actions if "mi.torch.enable()" in action.code]
    assert any(layer.naive for layer in before.layers) == (rocm == "7.2")  # later, GEMM takes any workspace
    assert not [layer for layer in after.layers if layer.naive]
    assert not [layer for layer in swept().layers if layer.naive and layer.problem.layout != "NHWC"]
    if rocm == "7.2":
        assert after.total().time_ms < before.total().time_ms - action.saves_ms < 1.3 * after.total().time_ms
    else:
        assert after.total().time_ms < 1.05 * before.total().time_ms
    assert after.workspace_size < (2 if rocm else 3) * 2**30 < before.workspace_size  # 3 GiB is twice the tensors
