"""Every Python on the rig starts with this. It has pymiopen take CUDA's arrays for HIP's, and PyTorch call MIOpen."""

import importlib
from pathlib import Path

import rig

if rig.is_running():
    from wrapt import when_imported

    @when_imported("pymiopen._gpu.device.dlpack")
    def use_cudas_numbers(dlpack):
        dlpack.ROCM, dlpack.NULL_STREAM = 2, 1

    @when_imported("pymiopen._gpu.device.runtime")
    def take_cuda_for_hip(runtime):
        runtime.is_built_for_hip = lambda library: True

    @when_imported("pymiopen._gpu.kernels.calls")
    def align_wide_accesses(calls):
        calls.INCLUDE_PATH.insert(0, Path(rig.__file__).parent)

    @when_imported("torch")
    def call_miopen(torch):
        importlib.import_module("rig.pytorch").register()
