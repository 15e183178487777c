import copy
import csv
import io
from collections import Counter

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import pymiopen as mi
from networks import resnet50, small_resnet
from pymiopen._explorer.workloads.pytorch.trace import trace
from support import F, spec

VARIABLE = "PYTORCH_MIOPEN_SUGGEST_NHWC"


class Calling(nn.Module):
    def __init__(self, forward, **members):
        super().__init__()
        self.function = forward
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *arguments, **keywords):
        return self.function(self, *arguments, **keywords)


def traced(model, inputs=None, training=False, autocast=None):
    return trace(model, spec(2, 4, 8, 8) if inputs is None else inputs, training, autocast)


def summary(found):
    return [(*found.names[problem], problem.direction, calls) for problem, calls in found.calls.items()]


def kinds(found):
    return [f"{problem.x.dtype} {problem.layout}" for problem in found.calls]


@pytest.mark.virtual
def test_resnet50s_training_step_has_amds_records(tmp_path):
    report = mi.sweep(resnet50(), inputs=(spec(256, 3, 224, 224),), training=True, autocast="float16", target="MI300X")
    calls = Counter()
    for layer in report.layers:
        calls[layer.problem.direction] += layer.calls
    assert calls == {"forward": 53, "backward_data": 52, "backward_weights": 53}
    assert len(report.layers) == 68
    assert {layer.expected.time_source for layer in report.layers} == {"database"}
    assert report.layers[0].names == ["conv1"]
    assert report.layers[0].problem.db_key == "3-224-224-7x7-64-112-112-256-3x3-2x2-1x1-0-NCHW-FP16-F"
    report.save(tmp_path / "report.json")
    assert str(mi.Report.load(tmp_path / "report.json")) == str(report)
    assert "layer3.1.conv2 and 4 more" in report.to_html()


def test_a_trace_finds_what_a_real_run_dispatches():
    model, x = small_resnet(), torch.randn(2, 3, 24, 24)
    with torch.profiler.profile(record_shapes=True) as profile:
        model(x)
    real = Counter(tuple(map(tuple, each.input_shapes[:2])) for each in profile.events() if each.name == "aten::conv2d")
    found = Counter()
    for problem, calls in traced(model, x).calls.items():
        found[problem.x.shape, problem.w.shape] += calls
    assert found == real


def test_functional_calls_frozen_weights_and_names():
    def forward(self, x):
        return F.conv_transpose2d(self.body(x), self.loose, stride=2)

    body = nn.Sequential(nn.Conv2d(4, 5, 1).requires_grad_(False), nn.Conv2d(5, 6, 1), nn.Conv2d(6, 7, 1))
    body[2].weight.requires_grad_(False)
    model = Calling(forward, body=body, loose=torch.ones(7, 1, 2, 2, requires_grad=True))
    assert summary(traced(model, training=True)) == [
        *[(name, "forward", 1) for name in ("body.0", "body.1", "body.2", "")],
        ("", "backward_data", 1),
        ("", "backward_weights", 1),
        ("body.2", "backward_data", 1),
        ("body.1", "backward_weights", 1),
    ]
    assert model.loose.grad is None


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_runs_its_layers_twice(reentrant):
    body = nn.Sequential(nn.Conv2d(4, 5, 1), nn.ReLU())
    model = Calling(lambda self, x: checkpoint(self.body, x, use_reentrant=reentrant), body=body)
    assert summary(traced(model, torch.empty(2, 4, 8, 8, requires_grad=True), training=True)) == [
        ("body.0", "forward", 2),
        ("body.0", "backward_data", 1),
        ("body.0", "backward_weights", 1),
    ]


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_it_was(fails):
    def forward(self, x):
        self.latest = y = self.body(x)
        self.history["all"].append(y)
        self.loose += 1
        self.register_buffer("mask", torch.ones(3))
        return y if not fails or y.sum() > 0 else None

    body = nn.Sequential(nn.utils.spectral_norm(nn.Conv2d(4, 4, 1)), nn.BatchNorm2d(4, momentum=None), nn.Dropout())
    model = Calling(forward, body=body, history={"all": []}, loose=torch.zeros(2))
    body[1].eval()
    before, parameters, seed = copy.deepcopy(model.state_dict()), list(model.parameters()), torch.get_rng_state()
    with pytest.raises(mi.TraceError) if fails else torch.no_grad():
        traced(model, training=True)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(new is old and new.grad is None for new, old in zip(model.parameters(), parameters, strict=True))
    assert [each.training for each in body] == [True, False, True]
    assert (hasattr(model, "latest"), model.history, model.loose.tolist()) == (False, {"all": []}, [0, 0])
    assert type(body[0].weight) is torch.Tensor
    assert torch.equal(seed, torch.get_rng_state())
    assert not torch.is_autocast_enabled("cpu")


@pytest.mark.filterwarnings("ignore:CUDA is not available")
def test_autocast_around_and_within_the_model():
    def forward(self, x):
        x = self.layers[0](x.cuda() + torch.ones(1, device="cuda") + torch.ones(1).to("cuda:0"))
        with torch.autocast("cuda", enabled=False):
            x = self.layers[1](x.float())
        with torch.autocast("cuda", torch.bfloat16):
            x = self.layers[2](x)
        return self.layers[3](x.float())

    model = Calling(forward, layers=nn.ModuleList(nn.Conv2d(4 + n, 5 + n, 1) for n in range(4)))
    wanted = ["float16 NCHW", "float32 NCHW", "bfloat16 NCHW", "float16 NCHW"]
    assert kinds(traced(model, autocast=torch.float16)) == wanted
    with torch.autocast("cpu", torch.float16):
        assert kinds(traced(model)) == wanted
    with torch.autocast("cpu", enabled=False):
        assert kinds(traced(model, autocast=False)) == ["float32 NCHW", "float32 NCHW", "bfloat16 NCHW", "float32 NCHW"]
    if not torch.cuda.is_available():
        with torch.autocast("cuda"), pytest.raises(mi.ArgumentError, match="autocast=torch.float16"):
            traced(model)


@pytest.mark.parametrize(
    "setting, converted, layouts, noted",
    [
        (None, False, ["NCHW", "NCHW"], False),
        ("1", False, ["NCHW", "NHWC"], False),
        (None, True, ["NHWC", "NHWC"], True),
        ("1", True, ["NHWC", "NHWC"], False),
        ("0", True, ["NCHW", "NCHW"], False),
    ],
)
def test_channels_last_reaches_miopen_only_with_pytorchs_variable(setting, converted, layouts, noted, monkeypatch):
    def forward(self, x):  # as in ConvNeXt, a permutation leaves the second layer's input channels-last
        return self.second(self.first(x).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2))

    monkeypatch.setenv(VARIABLE, setting) if setting else monkeypatch.delenv(VARIABLE, raising=False)
    model = Calling(forward, first=nn.Conv2d(4, 5, 3), second=nn.Conv2d(5, 6, 3))
    found = traced(model.to(memory_format=torch.channels_last) if converted else model)
    assert [problem.layout for problem in found.calls] == layouts
    assert [VARIABLE in note for note in found.notes] == [True] * noted


def test_one_axis_and_uneven_padding_are_lowered_as_by_pytorch(monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")
    found = traced(nn.Conv1d(4, 6, 4, padding="same"), torch.empty(2, 10, 4).transpose(1, 2))
    assert [problem.db_key for problem in found.calls] == ["4-1-11-1x4-6-1-10-2-0x1-1x1-1x1-0-NCHW-FP32-F"]


def test_a_batch_past_int_max_elements_runs_in_pytorchs_pieces():
    x = torch.empty(130, 16, 1024, 1024, device="meta", requires_grad=True)
    found = traced(nn.Conv2d(16, 16, 1), x, training=True)
    assert [(problem.x.shape[0], calls) for problem, calls in found.calls.items()] == [
        *[(16, 8), (2, 1)],
        *[(8, 16), (2, 1)],
        *[(32, 4), (2, 1)],
    ]


@pytest.mark.virtual
def test_what_never_reaches_miopen_is_named_and_names_stay_text():
    layers = {"=cmd<b>": nn.Conv2d(4, 4, 1), "atrous": nn.Conv2d(4, 4, 3, dilation=2, groups=4)}
    model = nn.Sequential()
    for name, layer in layers.items():
        model.add_module(name, layer)
    report = mi.sweep(model, inputs=torch.empty(2, 4, 8, 8), target="gfx1100")
    assert [(each.names, each.calls) for each in report.left_out] == [(["atrous"], 1)]
    assert "PyTorch's own kernel runs dilation with groups" in str(report)
    assert "<b>" not in report.to_html()
    assert next(csv.DictReader(io.StringIO(report.to_csv())))["names"] == "'=cmd<b>"
    with pytest.raises(mi.ArgumentError, match="no convolution that reaches MIOpen(.|\n)*float64"):
        traced(model.double(), spec(2, 4, 8, 8, dtype="float64"))


def test_a_converted_model_has_the_same_layers():
    inputs = spec(2, 3, 24, 24)
    before, after = traced(small_resnet(), inputs, True), traced(mi.torch.convert(small_resnet()), inputs, True)
    assert (after.calls, after.names) == (before.calls, before.names)


@pytest.mark.parametrize(
    "model, inputs, error, words",
    [
        (nn.Sequential(Calling(lambda _, x: x[x > 0])), None, mi.TraceError, r"in 0 \(Calling\).*values"),
        (Calling(lambda _, x: x.numpy()), None, mi.TraceError, "values"),
        (nn.Sequential(nn.ReLU(), nn.Conv2d(3, 4, 1)), None, mi.TraceError, r"in 1 \(Conv2d\).*channel"),
        (nn.Conv2d(4, 4, 1), spec(2, 4, 8, 8, dtype="float16"), mi.TraceError, "Half.*float"),
        (nn.Conv2d(4, 4, 1), {"pixels": spec(2, 4, 8, 8)}, mi.TraceError, "pixels"),
        (nn.LazyConv2d(4, 1), None, mi.ArgumentError, "weight is lazy"),
        (nn.ReLU(), None, mi.ArgumentError, "no convolution"),
    ],
)
def test_a_model_that_cannot_be_traced(model, inputs, error, words):
    with pytest.raises(error, match=words):
        traced(model, inputs)


@pytest.mark.virtual
def test_a_list_of_problems():
    first, second = (mi.Problem(spec(2, 4, 8, 8), spec(4, 4, taps, taps)) for taps in (1, 3))
    report = mi.sweep([first, second, first], target="gfx1100")
    assert [(layer.problem, layer.calls, layer.names) for layer in report.layers] == [(first, 2, []), (second, 1, [])]
    with pytest.raises(mi.ArgumentError, match="for a torch.nn.Module"):
        mi.sweep([first], training=True)
    with pytest.raises(mi.ArgumentError, match="needs inputs="):
        mi.sweep(nn.ReLU())


@pytest.mark.slow
def test_models_of_transformers_in_training():
    import transformers as hub

    def layers(kind, config, **inputs):
        with torch.device("meta"):
            model = kind(config)
        found = traced(model, inputs, training=True)
        forward = {name for problem, names in found.names.items() for name in names if problem.direction == "forward"}
        assert forward == {name for name, each in model.named_modules() if isinstance(each, nn.Conv1d | nn.Conv2d)}
        return found

    pixels = spec(8, 3, 224, 224)
    assert set(kinds(layers(hub.ConvNextModel, hub.ConvNextConfig(), pixel_values=pixels))) == {"float32 NCHW"}
    assert layers(hub.MobileNetV2Model, hub.MobileNetV2Config(), pixel_values=pixels).calls.total() == 52 * 3 - 1
    speech = {"input_features": spec(1, 80, 3000), "decoder_input_ids": torch.zeros(1, 4, dtype=torch.long)}
    whisper = layers(hub.WhisperModel, hub.WhisperConfig.from_pretrained("openai/whisper-tiny"), **speech)
    assert next(iter(whisper.calls)).db_key == "80-1-3000-1x3-384-1-3000-1-0x1-1x1-1x1-0-NCHW-FP32-F"


def test_a_report_says_when_miopen_will_not_search():
    model, x = torch.nn.Conv2d(4, 4, 3), torch.empty(2, 4, 8, 8)
    assert mi.sweep(model, inputs=x, target="gfx1100").notes == []
    with torch.backends.miopen.flags(immediate=True):
        assert "will not search" in mi.sweep(model, inputs=x, target="gfx1100").notes[0]
