import itertools

import numpy as np
import pytest
import torch

import pymiopen as mi
from support import ACTIVATIONS, FLOATS, agree, in_new_process, sample, sample_like, spec, torch_conv, wide

X, W, BIAS = sample((2, 4, 7, 7)), sample((6, 4, 3, 3)), sample((6,))
# conv, then any of these, in MIOpen's order; and the same without the convolution.
SEQUENCES = [
    ops
    for kept in itertools.product((True, False), repeat=5)
    if (ops := tuple(itertools.compress(("conv", "add", "bias", "batch_norm", "relu"), kept)))
]


def build(x, ops, **geometry):
    plan = mi.FusionPlan(x)
    for op in ops:
        if op == "conv":
            channels = x.shape[1] // geometry.get("groups", 1)
            plan.conv(
                x.like((4 if geometry.get("transposed") else 6, channels, *[3] * (x.ndim - 2))), padding=1, **geometry
            )
        elif op in ACTIVATIONS:
            plan.activation(op, **ACTIVATIONS[op][0])
        else:
            getattr(plan, op)(*{"add": [0.5], "batch_norm": [0.01]}.get(op, []))
    return plan


def check(plan, ops, changes=None, **geometry):
    given = {name: sample_like(each, seed) for seed, (name, each) in enumerate(plan.operands.items())} | (changes or {})
    if "variance" in given:
        given["variance"] += 1.5
    value = wide(given["x"])
    for op in ops:
        if op == "conv":
            value = torch_conv(value, given["w"], padding=1, **geometry)
        elif op == "add":
            value = value + 0.5 * wide(given["z"])
        elif op == "bias":
            value = value + wide(given["bias"]).reshape(-1, *[1] * (value.ndim - 2))
        elif op == "batch_norm":
            value = torch.nn.functional.batch_norm(
                value, *(wide(given[n]) for n in ("mean", "variance", "scale", "shift")), eps=0.01
            )
        else:
            value = ACTIVATIONS[op][1](value)
    got = plan(*map(mi.to_device, given.values()))
    assert got.spec == plan.y
    agree(got, value)


def fused_sequences(dtype, layout):
    """Checks every sequence, and returns those that ran natively."""
    x, fused = spec(2, 4, *[5] * (len(layout) - 2), dtype=dtype, layout=layout), []
    for ops in SEQUENCES:
        with build(x, ops).compile(fallback=True) as plan:
            check(plan, ops)
            fused += [" ".join(ops)] * plan.fused
    return sorted(fused)


def known_to_fuse(dtype, layout):
    """On Debian's build, for gfx90a and gfx1030."""
    if layout != "NCHW" or dtype == "bfloat16":
        return set()
    with_conv = {" ".join(ops) for ops in SEQUENCES if ops[0] == "conv" and "add" not in ops}
    return {"batch_norm relu", *(with_conv if dtype == "float32" else ())}


@pytest.mark.virtual
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCDHW", "NDHWC"])
@pytest.mark.slow
def test_every_sequence_agrees_and_the_native_set_does_not_shrink(dtype, layout):
    assert set(fused_sequences(dtype, layout)) >= known_to_fuse(dtype, layout)


def check_the_native_set():
    for dtype in "float32", "float16":
        assert set(fused_sequences(dtype, "NCHW")) >= known_to_fuse(dtype, "NCHW")


@pytest.mark.virtual
@pytest.mark.slow
def test_the_same_on_gfx1030():
    in_new_process(check_the_native_set, device=("--target", "gfx1030"))


@pytest.mark.parametrize(
    "ops", [("conv", "batch_norm", "add", "relu"), ("conv", "bias", "relu"), ("batch_norm", "relu")]
)
def test_one_dimension_and_other_orders(ops):
    check(build(spec(2, 4, 9), ops).compile(fallback=True), ops)


NOT_IN_MIOPEN = ("silu", "gelu", "gelu_tanh", "hardswish")
SPECIAL = np.array([np.nan, np.inf, -np.inf, 100, -100, 0], np.float32)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.quick_cases(1)
def test_each_activation_with_nan_and_infinity(name, request):
    for dtype in FLOATS:
        x = np.resize(np.concatenate([SPECIAL, np.linspace(-3, 3, 18)]), (1, 2, 3, 4)).astype(
            mi.TensorSpec((), dtype).dtype
        )
        got = build(x, [name]).compile(fallback=True)(x).astype(np.float64)
        np.testing.assert_allclose(
            got, ACTIVATIONS[name][1](wide(x)), rtol=1e-5 if dtype == "float32" else 8e-3, atol=1e-7
        )
    ops = ("conv", "bias", name)
    plan = build(spec(*X.shape), ops).compile(fallback=True)
    check(plan, ops)
    check(plan, ops, {"bias": SPECIAL})


@pytest.mark.virtual
@pytest.mark.slow
def test_which_activations_fuse(quiet):
    def fusing(**options):
        return {
            name
            for name in ACTIVATIONS
            if build(spec(*X.shape), ("conv", "bias", name)).compile(fallback=True, **options).fused
        }

    assert fusing() == set(ACTIVATIONS) - {"power", "softplus", "elu", "clamp", "clipped_relu", *NOT_IN_MIOPEN}
    assert fusing(assume_finite=True) == set(ACTIVATIONS) - {"power", "softplus", "elu", "clamp", *NOT_IN_MIOPEN}
    ops = ("conv", "bias", "clipped_relu")
    check(build(spec(*X.shape), ops).compile(assume_finite=True), ops)


@pytest.mark.virtual
@pytest.mark.parametrize(
    "x, ops, geometry, error, words",
    [
        *(
            pytest.param(*case, marks=pytest.mark.without_ck)
            for case in [
                (spec(2, 4, 7, 7, layout="NHWC"), "conv bias relu", {}, mi.LayoutError, "fuses channels-first"),
                (
                    spec(2, 4, 7, 7, dtype="float16"),
                    "conv bias relu",
                    {},
                    mi.UnsupportedFusionError,
                    "would fuse in float32",
                ),
                (
                    spec(2, 4, 7, 7, dtype="float16", layout="NHWC"),
                    "conv bias",
                    {},
                    mi.UnsupportedFusionError,
                    "in float32 and NCHW",
                ),
            ]
        ),
        (spec(2, 4, 7, 7), "conv add bias relu", {}, mi.UnsupportedFusionError, r"without .add\(\)"),
        (spec(2, 4, 7, 7), "conv bias clamp", {}, mi.UnsupportedFusionError, "lacks the kernel.*status 7"),
        (spec(2, 4, 7, 7), "conv bias clipped_relu", {}, mi.UnsupportedFusionError, "assume_finite=True"),
        (spec(2, 4, 7, 7), "bias relu", {}, mi.UnsupportedFusionError, "no fused solver"),
        # MIOpen compiles each of these, and computes it wrongly.
        (spec(2, 4, 7, 7), "conv bias power", {}, mi.UnsupportedFusionError, "base is not positive"),
        (spec(2, 4, 7, 7), "conv bias relu", {"groups": 2}, mi.UnsupportedFusionError, "ignores groups"),
        (spec(2, 4, 7, 7), "conv bias relu", {"transposed": True}, mi.UnsupportedFusionError, "transposed"),
        (spec(2, 4, 7, 7, layout="NHWC"), "batch_norm relu", {}, mi.LayoutError, "wrong for channels-last and 3-D"),
        (spec(2, 4, 3, 7, 7), "batch_norm relu", {}, mi.UnsupportedFusionError, "wrong for channels-last and 3-D"),
    ],
)
def test_a_refusal_explains_itself_and_fallback_is_right(x, ops, geometry, error, words, quiet):
    plan = build(x, ops.split(), **geometry)
    with pytest.raises(error, match=words):
        plan.compile()
    assert not plan.compile(fallback=True).fused
    check(plan, ops.split(), **geometry)


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_axes_of_length_one_in_every_position(rank, layout):
    """Their strides tie, and MIOpen's plans crash where the tie hides the layout."""
    for lengths in itertools.product((1, 3), repeat=rank + 1):
        plan = build(spec(2, *lengths, layout=layout), ["conv", "bias"])
        check(plan.compile(fallback=True), ["conv", "bias"])


def compile_1x1_plans():
    x, w = spec(2, 32, 14, 14), spec(32, 32, 1, 1)
    plan = mi.FusionPlan(x).conv(w).bias()
    try:
        plan.compile()
    except mi.UnsupportedFusionError as error:
        print(error)
    print(plan.compile(fallback=True).fused)
    alone = mi.FusionPlan(x).conv(w)  # crashes MIOpen
    print(alone.compile(fallback=True).fused)


@pytest.mark.virtual
def test_a_missing_assembly_kernel_is_named():
    done = in_new_process(compile_1x1_plans, assembly=True)
    assert "lacks the kernel" in done.stdout
    assert "conv1x1u_bias_activ.s" in done.stdout
    assert done.stdout.endswith("False\nFalse\n")
    assert done.stderr == ""


@pytest.mark.virtual
def test_plans_on_one_handle_keep_their_own_operands_and_parameters():
    plans = {
        slope: mi.FusionPlan(X).conv(W).bias().activation("leaky_relu", slope=slope).compile() for slope in (0.1, 0.5)
    }
    for seed, (slope, plan) in enumerate([*plans.items()] * 2):
        w, bias = sample(W.shape, seed=seed), sample((1, 6, 1, 1), seed=seed)
        agree(plan(X, w, bias), torch.nn.functional.leaky_relu(torch_conv(X, w, bias), slope))


def test_the_fallback_makes_no_extra_tensor():
    operands = [mi.to_device(each, "NHWC" if each.ndim == 4 else None) for each in (X, W, BIAS, sample((2, 6, 5, 5)))]
    plan = mi.FusionPlan(operands[0]).conv(operands[1]).bias().add().activation("relu").compile(fallback=True)
    out = plan(*operands)
    mi.set_allocator(lambda *_: pytest.fail("allocated"), lambda _: None)
    try:
        assert plan(*operands, out=out) is out
    finally:
        mi.set_allocator(None)


@pytest.mark.parametrize(
    "misuse, error, words",
    [
        (lambda plan: plan.compile(), mi.ArgumentError, "no ops"),
        (lambda plan: plan.bias().conv(W), mi.ArgumentError, "must be the first"),
        (lambda plan: plan.conv(W).conv(W), mi.ArgumentError, "once"),
        (lambda plan: plan.conv(W).activation("relu").bias(), mi.ArgumentError, "must be the last"),
        (lambda plan: plan.batch_norm_training().bias(), mi.ArgumentError, "Only .activation"),
        (lambda plan: plan.conv(sample((6, 3, 3, 3))), mi.ShapeError, "channels"),
        (lambda plan: plan.conv(W.astype(np.float16)), mi.DTypeError, "w is float16"),
        (lambda plan: plan.conv(sample(W.shape, last=True)), mi.LayoutError, "one layout"),
        (lambda plan: plan.conv(W).bias(BIAS[:4]), mi.ShapeError, "per channel"),
        (lambda plan: plan.activation("mish"), mi.ArgumentError, "not an activation"),
        (lambda plan: plan.activation("relu", alpha=2), mi.ArgumentError, "no parameter alpha"),
        (lambda plan: plan.activation("clamp", min=1, max=0), mi.ArgumentError, "below its lower bound"),
        (lambda plan: plan.activation("elu", alpha=float("nan")), mi.ArgumentError, "finite"),
        (lambda plan: plan.batch_norm(epsilon=-1), mi.ArgumentError, "at least 0"),
        (lambda plan: plan.conv(W)(X, W), mi.StateError, "not compiled"),
        (lambda plan: plan.conv(W).compile(fallback=True).bias(), mi.StateError, "already compiled"),
        (lambda plan: plan.conv(W).compile(fallback=True).compile(), mi.StateError, "already compiled"),
        (lambda _: mi.FusionPlan(X[:, :, ::2]), mi.LayoutError, "packed"),
        (lambda _: mi.FusionPlan(X.astype(np.float64)).bias(), mi.DTypeError, "astype"),
        (
            lambda _: (
                mi.FusionPlan(X.astype(np.float16))
                .batch_norm()
                .compile(fallback=True)(X.astype(np.float16), *[sample((4,), "float16")] * 4)
            ),
            mi.DTypeError,
            "scale is float16",
        ),
    ],
)
def test_misuse_while_building(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse(mi.FusionPlan(X))


@pytest.mark.parametrize("place", [np.asarray, mi.to_device])
@pytest.mark.parametrize(
    "operands, error",
    [
        ((X, W), mi.ArgumentError),
        ((X, W, BIAS, BIAS), mi.ArgumentError),
        ((X, W, None), mi.DTypeError),
        ((X, W, BIAS[:5]), mi.ShapeError),
        ((X, W, sample((2, 6, 1, 1))), mi.ShapeError),
        ((X, W, sample((1, 6, 5, 5))), mi.ShapeError),
        ((X, W, BIAS.astype(np.float16)), mi.DTypeError),
        ((X[:1], W, BIAS), mi.ShapeError),
        ((W, X, BIAS), mi.ShapeError),
        ((sample(X.shape, last=True), W, BIAS), mi.LayoutError),
    ],
)
def test_misuse_while_calling(place, operands, error):
    plan = mi.FusionPlan(X).conv(W).bias().compile(fallback=True)
    with pytest.raises(error):
        plan(*(each if each is None else place(each) for each in operands))
    agree(plan(X, W, BIAS), torch_conv(X, W, BIAS))


def test_the_output_may_not_be_any_operand():
    x, w, z = map(mi.to_device, (X, sample((4, 4, 3, 3)), X))
    plan = mi.FusionPlan(x).conv(w, padding=1).add().compile(fallback=True)
    for name, out in (("x", x), ("z", z)):
        with pytest.raises(mi.ArgumentError, match=f"out overlaps {name}"):
            plan(x, w, z, out=out)


@pytest.mark.virtual
def test_explain_and_the_notebook_form():
    plan = mi.FusionPlan(X).conv(W, padding=1).bias().activation("leaky_relu", slope=0.1)
    assert "not compiled" in plan.explain()
    text = plan.compile().explain()
    for fact in ("conv(padding 1) -> bias -> leaky_relu(slope=0.1)", "2x6x7x7 float32 NCHW", "one MIOpen fusion plan"):
        assert fact in text
    assert f"{plan.workspace_size:,} bytes" in text
    assert "-&gt; bias" in plan._repr_html_()
