import os
import shutil
import sys
from pathlib import Path

import pytest

import pymiopen as mi
from pymiopen._core import discovery
from pymiopen._gpu.native import status
from pymiopen._gpu.native.library import load
from pymiopen._virtual.tools import host_python
from support import host_environment, library_double, python, run, spec

PROGRAMS = Path(__file__).with_name("programs")


def first_use(*options, **variables):
    return run(sys.executable, PROGRAMS / "first_use.py", *options, env=os.environ | variables).stdout


def test_importing_and_describing_problems_loads_no_rocm():
    run(sys.executable, PROGRAMS / "describe_a_problem.py")


@pytest.mark.virtual
def test_with_no_library_first_use_says_where_it_looked(tmp_path):
    text = run(host_python(), PROGRAMS / "first_use.py", env=host_environment(ROCM_PATH=str(tmp_path))).stdout
    for words in (f"{tmp_path}/lib/libMIOpen.so.1 (ROCM_PATH)", "/opt/rocm", "pymiopen virtual run --target"):
        assert words in text


@pytest.mark.virtual
@pytest.mark.parametrize("chosen", ["/no/such/libMIOpen.so", "torch", "/lib/x86_64-linux-gnu/libm.so.6"])
def test_an_explicit_library_is_used_or_fails(chosen):
    assert "PYMIOPEN_LIBRARY" in first_use(PYMIOPEN_LIBRARY=chosen).splitlines()[1]


@pytest.mark.virtual
def test_with_no_gpu_first_use_gives_the_command_for_the_virtual_device():
    text = first_use("--no-gpu")
    assert "sees no AMD GPU" in text
    assert "pymiopen virtual run" in text


def test_the_order_of_discovery(monkeypatch, tmp_path):
    load()
    monkeypatch.delenv("PYMIOPEN_LIBRARY", raising=False)
    for variable in ("ROCM_PATH", "ROCM_HOME", "CONDA_PREFIX"):
        monkeypatch.setenv(variable, str(tmp_path))
    reasons = [reason for reason, _ in discovery.candidates() if reason != "rocm_sdk"]
    assert reasons[:6] == [
        "already loaded",
        "beside the loaded HIP runtime",
        "PyTorch",
        "ROCM_PATH",
        "ROCM_HOME",
        "CONDA_PREFIX",
    ]


@pytest.mark.virtual
def test_hip_python_follows_miopen_and_not_another_installation(tmp_path):
    (tmp_path / "lib").mkdir()
    shutil.copy(load().hip_path, tmp_path / "lib/libamdhip64.so")
    assert first_use(ROCM_PATH=str(tmp_path)) == ""
    text = first_use("--second-runtime", load().hip_path, ROCM_PATH=str(tmp_path))
    assert "more than one HIP runtime" in text
    assert str(tmp_path) in text
    assert str(load().hip_path) in text


def test_an_error_carries_miopens_text_and_other_output_goes_on(capfd, monkeypatch):
    descriptor = mi.raw.tensor_descriptor(spec(1, 2, 3, 4))

    class Noisy:
        """Stands for another thread that writes to stderr during the real call."""

        def miopenSetTensorDescriptorV2(self, *arguments):
            os.write(2, b"a progress bar\n")
            return lib.miopenSetTensorDescriptorV2(*arguments)

    lib, hip = mi.raw.lib, status.load().hip
    monkeypatch.setattr(status, "load", lambda: type("Library", (), {"lib": Noisy(), "hip": hip}))
    monkeypatch.setattr(sys, "stderr", None)  # as in a notebook, Python's stream is not the descriptor
    with pytest.raises(mi.MIOpenError) as caught:
        status.explained_call("miopenSetTensorDescriptorV2", descriptor.handle, lib.miopenFloat, 2, [0, 1], [1, 1])
    assert (caught.value.call, caught.value.status) == ("miopenSetTensorDescriptorV2", 3)
    assert "Lengths must be > 0" in caught.value.text
    assert capfd.readouterr().err == "a progress bar\n"


@pytest.mark.parametrize("number", [2**31 - 1, 2**31])
def test_descriptors_take_64_bit_lengths_and_strides(number):
    size = mi.raw.ffi.new("size_t *")
    for tensor, elements in (
        (spec(1, 1, 1, number), number),
        (mi.TensorSpec((2, 1, 1, 1), strides=(number, 1, 1, 1)), number + 1),
    ):
        descriptor = mi.raw.tensor_descriptor(tensor)
        assert mi.raw.lib.miopenGetTensorNumBytes(descriptor.handle, size) == 0
        assert size[0] == 4 * elements


def test_a_stripped_build_with_ck_for_some_gpus(tmp_path):
    """A test double has the text of one of MLIR's errors, and empty files stand for the plugins."""
    (tmp_path / "double.c").write_text('const char *error = " MIIR_INVALID_PARAM";')
    double = library_double(tmp_path / "double.c", tmp_path, "-s")
    for arch in ("gfx1030", "gfx942"):
        (tmp_path / f"libMIOpenCKGroupedConv_{arch}.so").touch()
    (tmp_path / "libMIOpenCKGroupedConv_gfx1151.so").symlink_to("missing")
    code = "from pymiopen._gpu.native.build import *; print(*map(missing_parts, ['gfx942', 'gfx1100', 'gfx1151']))"
    said = python(code, env={"PYMIOPEN_LIBRARY": str(double)}).stdout
    assert said == "('assembly',) ('ck', 'assembly') ('ck', 'assembly')\n"
