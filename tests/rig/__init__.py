"""The rig: Debian's real MIOpen, and pymiopen above it, on an NVIDIA GPU. docs/architecture.md says how to run it.

hip.c, blas.c           HIP over CUDA's driver, and rocBLAS over cuBLAS. int8 products are done on the host.
to_ptx.py               Turns each kernel's LLVM IR into PTX, at its first launch. It works around NVIDIA's assembler,
                        which spoils the low byte of a float that is stored byte by byte. Matrix instructions and sums
                        over a wave, which gfx9's batch norm has, do not translate.
stock.py, pytorch.py    Send PyTorch's convolutions and batch norms to MIOpen as PyTorch for ROCm does: the workspace
                        query, Find for each new shape, and then the run.
site/sitecustomize.py   Sets the package's three seams: DLPack's numbers, `is_built_for_hip`, and `INCLUDE_PATH`, for
                        aligned wide loads. plugin.py keeps them in force under pytest.
"""

import os


def is_running():
    """Whether this process is on the rig. One that it has started off the rig, or on the virtual device, is not."""
    return {"RIG_ARCH", "PYMIOPEN_LIBRARY"} <= set(os.environ) and "PYMIOPEN_VIRTUAL_TARGET" not in os.environ
