import copy
import pickle
import runpy

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import pymiopen as mi
from networks import ResNet, small_resnet
from pymiopen._gpu.runtime import cache
from support import ROOT, F, agree, sample


def ran_pytorchs_layers(step):
    with torch.profiler.profile() as profile:
        step()
    names = {event.name for event in profile.events()}
    return {name for name in names if name.startswith("aten::") and any(map(name.count, ("conv", "_norm", "pool")))}


@pytest.mark.slow
def test_the_pretrained_resnet18_gives_pytorchs_logits():
    model = ResNet((2, 2, 2, 2)).eval()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    x, logits = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0)), []
    with torch.inference_mode():
        assert ran_pytorchs_layers(lambda: logits.append(model(x)))
        mi.torch.convert(model)
        assert not ran_pytorchs_layers(lambda: logits.append(model(x)))
    torch.testing.assert_close(*logits, rtol=0, atol=1e-4)


def test_twenty_steps_follow_pytorchs_losses_gradients_and_statistics():
    theirs, ours = small_resnet().double(), small_resnet()
    optimisers = [torch.optim.SGD(each.parameters(), lr=0.03, momentum=0.9) for each in (ours, theirs)]
    mi.torch.convert(ours)  # after the optimiser was made
    x, labels, history = torch.randn(6, 3, 24, 24), torch.arange(6) % 3, []
    for _ in range(20):
        batch = x + 0.1 * torch.randn_like(x)
        losses = F.cross_entropy(ours(batch), labels), F.cross_entropy(theirs(batch.double()), labels)
        for loss, optimiser in zip(losses, optimisers, strict=True):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        history.append(losses[0].item())
        agree(*losses)
        for got, wanted in zip(ours.parameters(), theirs.parameters(), strict=True):
            agree(got.grad, wanted.grad)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-5, check_dtype=False)
    assert history[-1] < history[0] / 10


@pytest.mark.parametrize(
    "layer, shape",
    [
        (nn.Conv1d(3, 4, 4, padding="same"), (3, 9)),
        (nn.Conv2d(4, 4, 3, padding=(1, 2), padding_mode="reflect", groups=2, dilation=2), (2, 4, 6, 6)),
        (nn.Conv3d(2, 3, 2, padding=1, padding_mode="circular", bias=False), (1, 2, 3, 4, 5)),
        (nn.ConvTranspose2d(3, 2, 3, 2, 1, 1), (2, 3, 4, 4)),
        (nn.BatchNorm1d(3, momentum=None), (5, 3)),
        (nn.BatchNorm1d(3), (0, 3)),
        (nn.BatchNorm2d(3, affine=False), (2, 3, 4, 4)),
        (nn.BatchNorm3d(3, track_running_stats=False), (2, 3, 2, 4, 4)),
        (nn.GroupNorm(2, 4), (2, 4, 3, 3)),
        (nn.InstanceNorm2d(3, affine=True), (3, 4, 4)),
        (nn.LayerNorm((3, 4), bias=False), (2, 3, 4)),
        (nn.MaxPool1d(2, dilation=2), (3, 9)),
        (nn.AvgPool1d(3, 2, 1, count_include_pad=False), (2, 3, 9)),
        (nn.AvgPool3d(2, divisor_override=3, ceil_mode=True), (3, 5, 4, 4)),
        (nn.AdaptiveMaxPool2d((1, 1)), (3, 5, 4)),
    ],
    ids=str,
)
def test_a_layer_in_training_and_in_inference(layer, shape):
    torch.manual_seed(0)
    theirs, ours = copy.deepcopy(layer).double(), pickle.loads(pickle.dumps(mi.torch.convert(layer)))
    assert isinstance(ours, type(theirs))
    assert type(ours) is not type(theirs)
    for training in (True, True, False):
        x = torch.randn(shape, requires_grad=True)
        results = ours.train(training)(x), theirs.train(training)(x.double())
        agree(*results)
        agree(*(torch.autograd.grad(each.sin().sum(), x)[0] for each in results))
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), check_dtype=False)


def test_a_transposed_layer_takes_an_output_size():
    layer, x = nn.ConvTranspose2d(3, 2, 3, 2, 1), torch.randn(2, 3, 4, 4)
    wanted = layer(x, output_size=(8, 7))
    agree(mi.torch.convert(layer)(x, output_size=(8, 7)), wanted)


@pytest.mark.slow
def test_a_model_in_half_precision_and_under_autocast_and_compile():
    x = torch.randn(6, 3, 24, 24)
    wanted = small_resnet()(x)
    halved = mi.torch.convert(small_resnet().bfloat16())
    agree(halved(x.bfloat16()), wanted)
    assert halved.bn1.running_mean.any()
    model = mi.torch.convert(small_resnet())
    with torch.autocast("cpu", torch.bfloat16):
        y = torch.compile(model, fullgraph=True, backend="aot_eager")(x)
    y.sum().backward()
    agree(y, wanted)
    agree(model.bn1.running_mean, halved.bn1.running_mean, "bfloat16")
    assert model.conv1.weight.grad.dtype == torch.float32


class Causal(nn.Conv1d):
    def forward(self, x, extra=2):
        return super().forward(F.pad(x, (extra, 0)))


class Functional(nn.ConvTranspose1d):
    """As ComfyUI's layers do, it prepares the weights and calls PyTorch's function itself."""

    def forward(self, x):
        return F.conv_transpose1d(
            x, 2 * self.weight, self.bias, self.stride, self.padding, 0, self.groups, self.dilation
        )


class NormOverChannels(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.mT).mT


def test_subclasses_and_parametrised_layers_keep_their_own_work():
    weight_norm = nn.utils.parametrizations.weight_norm
    model = nn.Sequential(Causal(3, 4, 3), Functional(4, 4, 2, 2), NormOverChannels(4), weight_norm(nn.Conv1d(4, 2, 1)))
    theirs, x, results = copy.deepcopy(model).double(), torch.randn(2, 3, 9), []
    assert not mi.torch.unsupported(mi.torch.convert(model))
    assert not ran_pytorchs_layers(lambda: results.append(model(x))) - {
        "aten::_weight_norm",
        "aten::_weight_norm_interface",
    }
    assert "aten::convolution" in ran_pytorchs_layers(lambda: results.append(theirs(x.double())))
    agree(*results)
    agree(
        *(torch.autograd.grad(y.sin().sum(), net[0].weight)[0] for y, net in zip(results, (model, theirs), strict=True))
    )
    assert model[0](x, extra=0).shape == (2, 4, 7)
    agree(copy.deepcopy(model)(x), results[1])
    agree(torch.compile(model, fullgraph=True, backend="aot_eager")(x), results[1])
    nn.utils.parametrize.remove_parametrizations(model[3], "weight")
    assert type(model[3]).__name__ == "MIOpenConv1d"
    assert not ran_pytorchs_layers(lambda: agree(copy.deepcopy(model)(x), results[1]))


@pytest.mark.parametrize("prepare", ["compile", "export"])
def test_a_graph_of_a_converted_model_has_pymiopens_operators(prepare):
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4)
    model = mi.torch.convert(nn.Sequential(*layers, nn.LayerNorm(3), nn.AvgPool2d(1), nn.AdaptiveMaxPool2d(1)).eval())
    x = torch.randn(2, 2, 8, 8)
    if prepare == "compile":
        prepared = torch.compile(model, fullgraph=True, backend="eager")
    else:
        prepared = torch.export.export(model, (x,)).module()
    agree(prepared(x), model(x))
    assert not ran_pytorchs_layers(lambda: prepared(x))


def test_an_evaluation_and_a_training_pass_before_one_backward():
    """PyTorch's CPU kernel would take the first pass's gradient by the statistics that the second has left."""
    ours, x = mi.torch.convert(nn.BatchNorm1d(3)), torch.randn(5, 3, requires_grad=True)
    separate = nn.BatchNorm1d(3).double().eval(), nn.BatchNorm1d(3).double()
    losses = (
        (ours.eval()(x) * ours.train()(3 * x)).sin().sum(),
        (separate[0](x.double()) * separate[1](3 * x.double())).sin().sum(),
    )
    agree(*(torch.autograd.grad(loss, x)[0] for loss in losses))


@pytest.mark.parametrize(
    "limit, attempt",
    [
        ("torch.func", lambda model, x: torch.func.grad(lambda x: model(x).sum())(x)),
        ("torch.func", lambda model, x: torch.func.vmap(model)(x)),
        ("torch.jit.script", lambda model, x: torch.jit.script(model)),
        ("torch.fx.symbolic_trace", lambda model, x: torch.fx.symbolic_trace(model)),
    ],
)
def test_what_cannot_work_names_the_limit(limit, attempt):
    model = mi.torch.convert(nn.Sequential(nn.Conv2d(2, 3, 3)))
    with pytest.raises(mi.ArgumentError, match=f"{limit} cannot work on a model that mi.torch.convert"):
        attempt(model, torch.randn(1, 2, 4, 4))


def test_what_is_left_alone_is_listed():
    class FrozenBatchNorm2d(nn.Module):
        pass

    layers = {
        "plain": nn.Conv2d(1, 1, 1),
        "wide": nn.Conv2d(1, 1, 1).double(),
        "indices": nn.MaxPool2d(2, return_indices=True),
        "seven": nn.AdaptiveAvgPool2d(7),
        "power": nn.LPPool2d(2, 2),
        "synchronised": nn.SyncBatchNorm(1),
        "padded": nn.ConvTranspose1d(1, 1, 3, dilation=2, output_padding=1),
        "lazy": nn.LazyConv2d(1, 1),
        "tracking": nn.InstanceNorm1d(1, track_running_stats=True),
        "rms": nn.RMSNorm(1),
        "own": FrozenBatchNorm2d(),
        "dense": nn.Linear(1, 1),
    }
    kinds, model = {name: type(layer) for name, layer in layers.items()}, nn.ModuleDict(layers)
    before = mi.torch.unsupported(model)
    assert mi.torch.unsupported(mi.torch.convert(model)) == before
    assert list(before) == list(layers)[1:-1]
    assert [name for name, layer in model.items() if type(layer) is not kinds[name]] == ["plain"]


def test_a_solver_is_pinned_by_name():
    mi.clear_cache()
    solvers = {"conv1": {"backward_weights": 87}, "layer1.0.conv2": "ConvDirectNaiveConvFwd"}
    mi.torch.convert(small_resnet(), solvers=solvers)(torch.randn(6, 3, 24, 24)).sum().backward()
    pinned = {plan.explain().solver for plan in cache._plans.values() if getattr(plan.operation, "solver", None)}
    assert pinned == {"ConvDirectNaiveConvFwd", "ConvDirectNaiveConvWrw"}


@pytest.mark.parametrize(
    "solvers, words",
    [
        ({"conv_1": 85}, "Did you mean conv1"),
        ({"bn1": 85}, "no convolution"),
        ({"conv1": "Gem"}, "not a convolution solver"),
    ],
)
def test_a_bad_pin_changes_nothing(solvers, words):
    model = small_resnet()
    with pytest.raises(mi.Error, match=words):
        mi.torch.convert(model, solvers=solvers)
    assert type(model.conv1) is nn.Conv2d


@pytest.mark.parametrize("name", ["converted-model.pt", "converted-model-0.4.pt"])
def test_a_model_that_a_release_converted_and_saved_whole_still_runs(name):
    saved = torch.load(ROOT / "tests/pytorch" / name, weights_only=False)
    plain = nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect"),
        nn.BatchNorm2d(3),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(3, 2, 2, 2),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(1),
    )
    plain.load_state_dict(saved.state_dict())
    x = torch.from_numpy(sample((2, 2, 8, 8)))
    assert (type(saved[0]).__name__, saved[0].solvers) == ("MIOpenConv2d", {"forward": "GemmFwdRest"})
    agree(saved(x), plain(x))


def test_a_pytorch_that_lacks_a_private_api_is_named(monkeypatch):
    monkeypatch.delattr(torch._prims_common, "suggest_memory_format")
    with pytest.raises(mi.LibraryNotFoundError, match=r"PyTorch \S+ lacks a private API.*suggest_memory_format"):
        runpy.run_path(ROOT / "pymiopen/_core/torch_private.py")


@pytest.mark.virtual
def test_a_sweep_shows_what_miopen_gets_after_convert_and_under_enable():
    model = nn.Sequential(nn.Conv3d(96, 96, 3, device="meta"), nn.Conv3d(96, 8, 1, device="meta"))

    def swept():
        report = mi.sweep(model, inputs=mi.TensorSpec((1, 96, 6, 482, 834)), target="RX9070XT", rocm="7.2")
        return [(layer.names, layer.calls, layer.naive) for layer in report.layers], len(report.notes)

    assert swept() == ([(["0"], 1, True), (["1"], 1, False)], 0)
    with mi.torch.enable():
        assert swept() == ([(["0"], 8, False), (["1"], 1, False)], 2)
    mi.torch.convert(model)
    assert swept() == ([(["0"], 8, False), (["1"], 1, False)], 1)


@pytest.mark.virtual
def test_a_sweep_gives_no_action_for_a_wrong_solver_that_pymiopen_avoids():
    layer, x = nn.Conv2d(32, 64, 3, padding=1).half(), mi.TensorSpec((8, 32, 24, 24), "float16")

    def avoids_a_wrong_result():
        report = mi.sweep(layer, inputs=x, target="gfx1030", find_mode="HYBRID")  # which searches that solver
        return [action.code for action in report.actions if action.urgency == 0]

    assert avoids_a_wrong_result() == ["import pymiopen as mi; mi.torch.enable()"]
    with mi.torch.enable():
        assert not avoids_a_wrong_result()
