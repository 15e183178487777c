from functools import partial

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.array import DeviceArray
from pymiopen.reference.tolerance import tolerance
from simulations import winograd
from support import FLOATS, Producer, sample, spec, torch_conv

R, assert_close = mi.reference, mi.testing.assert_close
both_places = pytest.mark.parametrize("place", [np.asarray, mi.to_device], ids=["numpy", "device"])


def test_random_is_seeded_uniform_and_the_same_in_both_layouts():
    first, last, other = (
        mi.testing.random(spec(4, 8, 32, 32, layout=layout), seed).numpy()
        for layout, seed in (("NCHW", 1), ("NHWC", 1), ("NCHW", 2))
    )
    np.testing.assert_array_equal(first, last)
    assert abs(np.corrcoef([first.ravel()[1:], first.ravel()[:-1], other.ravel()[1:]]) - np.eye(3)).max() < 0.02
    np.testing.assert_allclose(np.histogram(first, 8, (-1, 1))[0], first.size / 8, rtol=0.06)
    assert set(mi.testing.random(spec(5000, dtype="int8")).numpy().tolist()) == set(range(-128, 128))


@both_places
@pytest.mark.parametrize("dtype", [*FLOATS, "int8"])
def test_a_single_wrong_element_is_found(place, dtype):
    wanted = sample((3, 5, 40, 41), dtype)
    got = sample((3, 5, 40, 41), dtype, last=True)
    assert_close(place(got), place(wanted))
    got[2, 1, 39, 7] += 1 if dtype == "int8" else {"float32": 1e-3, "float16": 0.01, "bfloat16": 0.06}[dtype]
    with pytest.raises(AssertionError, match=r"1 of 24,600 elements differ. The worst is at \(2, 1, 39, 7\): got"):
        assert_close(place(got), place(wanted))


@both_places
def test_nan_never_passes_and_equal_infinities_do(place):
    values = np.array([1, np.inf, -np.inf, 2], np.float32)
    assert_close(place(values), values)
    nan = np.array([1, np.inf, -np.inf, np.nan], np.float32)
    for got, wanted in ((nan, nan), (nan, values), (values, nan), (np.abs(values), values), (np.ones(4, "f"), values)):
        with pytest.raises(mi.MismatchError):
            assert_close(place(got), place(wanted), rtol=1e30, atol=1e30)


def test_given_tolerances_and_bad_arguments():
    got, wanted = np.array([1.5], np.float32), np.array([1], np.float32)
    assert_close(got, wanted, rtol=0.25, atol=0.25)
    for options, error in (
        ({"rtol": 0.2, "atol": 0.25}, mi.MismatchError),
        ({"atol": -1}, mi.ArgumentError),
        ({"problem": "x"}, mi.ArgumentError),
    ):
        with pytest.raises(error):
            assert_close(got, wanted, **options)
    with pytest.raises(mi.ShapeError):
        assert_close(got, np.ones(2, np.float32))


def test_only_a_summary_leaves_the_device(monkeypatch):
    x, download, sizes = mi.testing.random(spec(8, 8, 128, 128)), DeviceArray.numpy, []
    monkeypatch.setattr(DeviceArray, "numpy", lambda array: sizes.append(array.nbytes) or download(array))
    assert_close(x, x)
    assert 0 < max(sizes) <= 32768


@pytest.mark.parametrize("algorithm", [None, "Direct", "Winograd", "ImplicitGEMM"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_zeros_or_a_dropped_tap_fail_even_for_the_longest_sum(dtype, algorithm):
    problem = mi.Problem(
        spec(4096, 3, 4736, 4736, dtype=dtype), spec(8, 3, 7, 7, dtype=dtype), direction="backward_weights"
    )
    wanted = (np.random.default_rng(0).standard_normal(problem.w.shape) * 1000).astype(problem.w.dtype)
    dropped = wanted.copy()
    dropped[:, :, 6, 6] = 0
    for got in (np.zeros_like(wanted), dropped):
        with pytest.raises(mi.MismatchError):
            assert_close(got, wanted, problem=problem, algorithm=algorithm)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_dropped_tap_fails_forward(dtype):
    x, w = sample((1, 512, 9, 9), dtype), sample((4, 512, 7, 7), dtype)
    dropped = w.copy()
    dropped[:, :, 0, 0] = 0
    with pytest.raises(mi.MismatchError):
        assert_close(R.conv(x, dropped), R.conv(x, w), problem=mi.Problem(x, w))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.quick_cases(1)
def test_miopens_longest_real_sums_pass(dtype):
    problem = mi.Problem(spec(256, 4, 12, 12, dtype=dtype), spec(8, 4, 3, 3, dtype=dtype), direction="backward_weights")
    dy, x = (mi.testing.random(each, seed) for seed, each in enumerate(problem.inputs))
    got = mi.Convolution(problem.x, problem.w, solver={"backward_weights": "GemmWrwUniversal"}).backward_weights(dy, x)
    assert_close(got, R.conv_backward_weights(dy, x, w_shape=problem.w.shape), problem=problem, algorithm="GEMM")


@pytest.mark.virtual
@pytest.mark.parametrize("layout, right", [("NCHW", True), ("NHWC", False)])
def test_it_catches_miopens_channels_last_bias_add(layout, right):
    x, w, bias = mi.to_device(sample((2, 3, 6, 6)), layout), sample((4, 3, 3, 3)), mi.to_device(sample((1, 4, 1, 1)))
    y, scalars, handle = mi.conv(x, w), mi.raw.ffi.new("float[]", [1, 0]), mi.Handle()
    bias_desc, y_desc = mi.raw.tensor_descriptor(bias.spec), mi.raw.tensor_descriptor(y.spec)
    add = mi.raw.lib.miopenConvolutionForwardBias
    assert (
        add(
            handle.raw,
            scalars,
            bias_desc.handle,
            mi.raw.pointer(bias.ptr),
            scalars + 1,
            y_desc.handle,
            mi.raw.pointer(y.ptr),
        )
        == 0
    )
    assert passes(y, R.conv(x, w, then=[R.bias(bias)])) == right


@pytest.mark.virtual
@pytest.mark.parametrize("solver, right", [(85, True), (91, False)])
def test_it_catches_gemm_on_a_sliced_input(solver, right):
    sliced, w = sample((2, 3, 8, 8))[:, :, :6, :6], mi.to_device(sample((4, 3, 3, 3)))
    x, conv, handle = Producer.of(sliced), mi.Convolution(spec(2, 3, 6, 6), w), mi.Handle()
    x.stream.synchronize()
    y, workspace = mi.empty(conv.y), mi.empty(spec(1 << 16, dtype="uint8"))
    x_desc, w_desc, y_desc = (mi.raw.tensor_descriptor(each) for each in (x.spec_, w.spec, y.spec))
    x_ptr, w_ptr, y_ptr, scratch = (mi.raw.pointer(each.ptr) for each in (x.array, w, y, workspace))
    run = mi.raw.lib.miopenConvolutionForwardImmediate
    assert (
        run(
            handle.raw,
            w_desc.handle,
            w_ptr,
            x_desc.handle,
            x_ptr,
            conv.raw,
            y_desc.handle,
            y_ptr,
            scratch,
            1 << 16,
            solver,
        )
        == 0
    )
    assert passes(y, R.conv(x, w)) == passes(y, torch_conv(sliced, w.numpy())) == right


def passes(got, wanted):
    try:
        assert_close(got, wanted)
    except mi.MismatchError:
        return False
    return True


@pytest.mark.parametrize("dtype, batch, stalled", [("bfloat16", 300, 256), ("float16", 2100, 2048)])
def test_a_sum_that_stalls_fails(dtype, batch, stalled):
    problem = mi.Problem(spec(batch, 4, 1, 1, dtype=dtype), spec(4, 4, 1, 1, dtype=dtype), direction="backward_weights")
    got, wanted = (np.full(problem.w.shape, value, problem.w.dtype) for value in (stalled, batch))
    for algorithm in ("GEMM", "Direct", None):
        with pytest.raises(mi.MismatchError):
            assert_close(got, wanted, problem=problem, algorithm=algorithm)


def cut_to_bfloat16(array):
    return (array.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)


@pytest.mark.virtual
def test_the_mi200s_float16_gradients_pass_there_and_only_there():
    """A simulation: the virtual device has no matrix units, whose factors MIOpen cuts to bfloat16 on gfx90a."""
    problem = mi.Problem(spec(8, 64, 28, 28, dtype="float16"), spec(64, 64, 3, 3, dtype="float16"))
    dy, w = sample(problem.y.shape, "float16"), sample(problem.w.shape, "float16")
    backward = partial(R.conv_backward_data, x_shape=problem.x.shape, dtype="float16")
    got, wanted = mi.to_device(backward(cut_to_bfloat16(dy), cut_to_bfloat16(w))), backward(dy, w)
    problem = problem.replace(direction="backward_data")
    for algorithm in (None, "GEMM", "ImplicitGEMM"):
        assert_close(got, wanted, problem=problem, algorithm=algorithm)
    with pytest.raises(mi.MismatchError):
        assert_close(got, wanted, problem=problem, algorithm="Direct")
    limits = [tolerance(got.dtype, 1, problem, "GEMM", arch).atol for arch in ("gfx942", "gfx90a")]
    assert limits[0] * 4 < limits[1]


def test_winograd_that_accumulates_in_float16_passes_and_a_dropped_tap_does_not():
    """A simulation, as the assembly kernels do not run here."""
    x, w = sample((1, 512, 18, 18), "float16"), sample((16, 512, 3, 3), "float16")
    options = {"problem": mi.Problem(x, w), "algorithm": "Winograd"}
    assert_close(winograd(x, w, 2, np.float16), wanted := R.conv(x, w), **options)
    w[:, :, 0, 0] = 0
    with pytest.raises(mi.MismatchError):
        assert_close(winograd(x, w, 2, np.float16), wanted, **options)
