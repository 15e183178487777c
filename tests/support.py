"""What the tests share: PyTorch in float64 as the oracle, seeded arrays, and other processes."""

import ctypes
import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import torch
from hypothesis import strategies as st

import pymiopen as mi
from pymiopen._gpu.device import dlpack
from pymiopen._gpu.device.runtime import api, call as hip, device_info
from pymiopen._gpu.native.build import missing_parts
from pymiopen._gpu.native.library import load
from pymiopen._virtual.launch import WITHOUT_ASSEMBLY
from pymiopen._virtual.tools import host_python

ROOT = Path(__file__).parents[1]
FLOATS = ("float32", "float16", "bfloat16")
DIRECTIONS = ("forward", "backward_data", "backward_weights")
# Of the largest expected value. Set here, so that the binding is not judged by its own tolerances.
TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2, "int32": 0, "int8": 0}


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def sample(shape, dtype="float32", last=False, seed=0):
    random = np.random.default_rng([seed, *shape])
    values = random.integers(-128, 128, shape) if dtype == "int8" else random.uniform(-1, 1, shape)
    array = values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    return channels_last(array) if last and len(shape) > 2 else array


def sample_like(spec, seed=0):
    return sample(spec.shape, spec.dtype.name, spec.layout in ("NWC", "NHWC", "NDHWC"), seed)


def wide(array):
    return array.double() if torch.is_tensor(array) else torch.from_numpy(np.array(array, np.float64, order="C"))


def torch_conv(x, w, bias=None, transposed=False, **geometry):
    function = getattr(torch.nn.functional, f"conv{'_transpose' * transposed}{x.ndim - 2}d")
    return function(wide(x), wide(w), None if bias is None else wide(bias).flatten(), **geometry)


def torch_all(x, w, dy, **geometry):
    """y, dx and dw."""
    x, w = wide(x).requires_grad_(), wide(w).requires_grad_()
    y = torch_conv(x, w, **geometry)
    return dict(zip(DIRECTIONS, (y.detach(), *torch.autograd.grad(y, (x, w), wide(dy))), strict=True))


def agree(got, wanted, dtype=None):
    """NaN and infinity must be in the same places."""
    tolerance = TOLERANCE[dtype or str(got.dtype).removeprefix("torch.")]
    got, wanted = wide(got).detach().numpy(), wide(wanted).detach().numpy()
    assert got.shape == wanted.shape
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0.5)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, equal_nan=True)


F = torch.nn.functional
ACTIVATIONS = {
    "identity": ({}, lambda v: v),
    "sigmoid": ({}, torch.sigmoid),
    "tanh": ({"slope": 0.5, "scale": 3.0}, lambda v: 3 * torch.tanh(0.5 * v)),
    "relu": ({}, F.relu),
    "softplus": ({}, F.softplus),
    "abs": ({}, torch.abs),
    "power": ({"shift": 0.5, "scale": 2.0, "exponent": 2.0}, lambda v: (0.5 + 2 * v) ** 2),
    "clipped_relu": ({"max": 0.75}, lambda v: F.hardtanh(v, 0, 0.75)),
    "leaky_relu": ({"slope": 0.125}, lambda v: F.leaky_relu(v, 0.125)),
    "elu": ({"alpha": 1.5}, lambda v: F.elu(v, 1.5)),
    "clamp": ({"min": -0.25, "max": 0.5}, lambda v: v.clamp(-0.25, 0.5)),
    "silu": ({}, F.silu),
    "gelu": ({}, F.gelu),
    "gelu_tanh": ({}, lambda v: F.gelu(v, approximate="tanh")),
    "hardswish": ({}, F.hardswish),
}


@st.composite
def convolutions(draw, dtypes=FLOATS):
    """x, w, and the keywords that PyTorch and pymiopen share."""
    rank, groups = draw(st.integers(1, 3)), draw(st.sampled_from([1, 1, 2, 3]))
    channels, filters = (draw(st.sampled_from([1, 2, 3, 5])) for _ in range(2))

    def per_axis(low, high):
        return draw(st.tuples(*[st.integers(low, high)] * rank))

    taps, dilation, dtype = per_axis(1, 4 if rank < 3 else 3), per_axis(1, 2), draw(st.sampled_from(dtypes))
    kind = draw(st.sampled_from(["numbers", "numbers", "same", "valid"] + ["transposed"] * 2 * (dtype != "int8")))
    geometry = {"groups": groups, "dilation": dilation, "stride": (1,) * rank if kind == "same" else per_axis(1, 3)}
    geometry["padding"] = kind if kind in ("same", "valid") else per_axis(0, 2)
    least = [gap * (tap - 1) + 1 for gap, tap in zip(dilation, taps, strict=True)]
    w_shape = (filters * groups, channels, *taps)
    if kind == "transposed":
        geometry |= {
            "transposed": True,
            "output_padding": tuple(draw(st.integers(0, s - 1)) for s in geometry["stride"]),
        }
        least, w_shape = [2 * pad + 1 for pad in geometry["padding"]], (channels * groups, filters, *taps)
    size = [low + more for low, more in zip(least, per_axis(0, 5), strict=True)]
    last = draw(st.booleans())
    return (
        sample((draw(st.integers(1, 3)), channels * groups, *size), dtype, last),
        sample(w_shape, dtype, last),
        geometry,
    )


def spec(*shape, dtype="float32", layout=None):
    return mi.TensorSpec(shape, dtype, layout)


def host_environment(**changes):
    """The environment of a plain process, off the virtual device."""
    ours = ("PYMIOPEN_", "MIOPEN_", "HIPRTC_", "PYTEST_", "ROCM_", "RIG_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | changes


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert status is None or done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def cli(*arguments, status=0, env=None, **options):
    """The command line, from a plain process."""
    variables = host_environment(**{"COLUMNS": "160", **(env or {})})
    return run(host_python(), "-m", "pymiopen", *arguments, status=status, env=variables, **options)


def python(code, *device, status=0, env=None, assembly=False):
    """Runs code on this same device or, given options for `virtual run`, on another."""
    code = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n{textwrap.dedent(code)}"
    if assembly:
        code = f"import os\nfor name in {list(WITHOUT_ASSEMBLY)}: os.environ.pop(name, None)\n{code}"
    if device:
        return cli("virtual", "run", *device, "--", "python", "-c", code, status=status, env=env)
    return run(sys.executable, "-c", code, status=status, env=os.environ | (env or {}))


always_searching = mock.patch("pymiopen._ops.solvers.measuring.FEWEST_CONTENDERS", 1)
"""A decorator, for GPUs on which GEMM has no rival and so nothing would be searched."""


def in_new_process(function, *arguments, device=(), **options):
    """Calls a function of a test module as `python` runs code. The arguments must be literals."""
    module = ".".join(
        Path(inspect.unwrap(function).__code__.co_filename).relative_to(ROOT / "tests").with_suffix("").parts
    )
    return python(f"from {module} import {function.__name__} as call; call(*{arguments!r})", *device, **options)


class Producer:
    """Another library's device array, with any strides, that works on a stream of its own and recycles its buffers.

    A test double for what CuPy cannot show: a library that pymiopen knows by DLPack alone. As with a caching
    allocator, a buffer that is let go is overwritten at once, with no regard for other streams.
    """

    def __init__(self, array, offset, spec, stream):
        self.array, self.offset, self.spec_, self.stream = array, offset, spec, stream
        self.exports, self.recycled = [], []

    @classmethod
    def of(cls, view, device=0):
        """The upload is left queued."""
        steps = [step // view.itemsize for step in view.strides]
        reach = [(length - 1) * step for length, step in zip(view.shape, steps, strict=True)]
        offset = -sum(each for each in reach if each < 0)
        memory = np.zeros(sum(map(abs, reach)) + 1, view.dtype)
        np.lib.stride_tricks.as_strided(memory[offset:].view(f"u{view.itemsize}"), view.shape, view.strides)[...] = (
            view.view(f"u{view.itemsize}")
        )
        stream = mi.Stream(device)
        array = mi.empty(mi.TensorSpec(memory.shape, view.dtype), stream=stream)
        hip(
            "hipMemcpyAsync",
            array.ptr,
            memory.ctypes.data,
            memory.nbytes,
            api().hipMemcpyKind.hipMemcpyHostToDevice,
            stream.ptr,
        )
        return cls(array, offset, mi.TensorSpec(view.shape, view.dtype, strides=steps), stream)

    def __dlpack_device__(self):
        return dlpack.ROCM, self.array.device

    def __dlpack__(self, *, stream=None, max_version=None):
        assert type(stream) is int
        assert stream == dlpack.NULL_STREAM or stream not in (0, 1, 2)
        self.exports.append(stream)
        if stream != -1:
            event = hip("hipEventCreate")
            hip("hipEventRecord", event, self.stream.ptr)
            hip("hipStreamWaitEvent", stream, event, 0)
            hip("hipEventDestroy", event)
        address = self.array.ptr + self.offset * self.array.dtype.itemsize
        return dlpack.produce(self.spec_, address, self.array.device, self, max_version)

    def __del__(self):
        self.recycled.append(True)
        hip("hipMemsetAsync", self.array.ptr, 0xFF, self.array.nbytes, self.stream.ptr)
        hip("hipStreamSynchronize", self.stream.ptr)


def has_ck():
    """Debian's builds have had no Composable Kernel so far, and may get it."""
    return "ck" not in missing_parts(device_info(0).arch)


def live():
    """What the virtual device has handed out and not got back."""
    counts = (ctypes.c_long * 4).in_dll(ctypes.CDLL(str(load().hip_path)), "vd_live")
    return dict(zip(("allocations", "streams", "events", "modules"), counts, strict=True))


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def logged(flags, direction=1, call="LogCmdConvolution"):
    """A line as MIOpen logs it."""
    return f"MIOpen(HIP): Command [{call}] ./bin/MIOpenDriver {flags} -m conv -g 1 -F {direction} -t 1\n"


def library_double(source, folder, *options):
    """A library for PYMIOPEN_LIBRARY that has the source's functions, and the real MIOpen's for the rest."""
    real, double = ("-Wl,--no-as-needed", load().path, load().hip_path), folder / "libdouble.so"
    run("cc", "-std=gnu11", "-shared", "-fPIC", *options, source, *real, "-o", double)
    return double
