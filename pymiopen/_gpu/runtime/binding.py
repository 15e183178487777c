"""Generates a launch function from a list of MIOpen calls and pymiopen kernels."""

import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.kernels import Kernel, kernel_of
from pymiopen._gpu.device.runtime import api, failure
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.calls import BLOCK, KernelCall
from pymiopen._gpu.native.calls import SCRATCH, ArrayAt, Call
from pymiopen._gpu.native.library import NULL, load
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.operation import Launch
from pymiopen._gpu.runtime.unrolling import FunctionBuilder
from pymiopen.errors import MIOpenError


class Pointers(NamedTuple):
    """The GPU for pymiopen's kernels, and the array position of each pointer parameter. Others are scratch or null."""

    device: int
    positions: Mapping[str, int]


def bind(
    *calls: Call | KernelCall,
    pointers: Pointers | None = None,
    workspace_size: int = 0,
    copies: Mapping[str, TensorSpec] | None = None,
) -> Launch:
    """Returns a Launch that makes the calls in order, with each placeholder replaced by its array's pointer.

    `copies` gives the intermediate tensors by purpose. Their positions follow the operands'.
    """
    code = FunctionBuilder("launch", "arrays", "stream", "workspace")
    for purpose, spec in (copies or {}).items():
        code.add(f"arrays = (*arrays, workspace._copy({code.name(purpose)}, {code.name(spec)}, stream))")
    scratch = f"workspace._take({code.name(workspace_size)}, stream)" if workspace_size else code.name(NULL)
    scratch_sizes: dict[str, int] = {}
    for call in calls:
        for name, nbytes in call.scratch.items() if isinstance(call, KernelCall) else ():
            scratch_sizes[name] = max(scratch_sizes.get(name, 0), nbytes)
    for name, nbytes in scratch_sizes.items():
        code.add(f"{name} = workspace._scratch({name!r}, {code.name(nbytes)}, stream)")
    for call in calls:
        if isinstance(call, KernelCall):
            assert pointers
            _add_kernel(code, call, kernel_of(call, pointers.device), pointers.positions)
        else:
            _add_call(code, call, scratch)
    return code.function()


def _add_call(code: FunctionBuilder, call: Call, scratch: str) -> None:
    arguments = []
    for argument in call.arguments:
        if isinstance(argument, ArrayAt):
            arguments.append(f"arrays[{argument.position}]._pointer")
        elif argument is SCRATCH:
            arguments.append(scratch)
        else:
            arguments.append(code.name(argument.handle if isinstance(argument, Owned) else argument))
    function = code.name(getattr(load().lib, call.name), call.name)
    fail = code.name(partial(_failure, call), "failure")  # also keeps the call's C objects alive
    code.add(f"if status := {function}({', '.join(arguments)}): raise {fail}(status)")


def _add_kernel(code: FunctionBuilder, call: KernelCall, kernel: Kernel, at: Mapping[str, int]) -> None:
    def address(pointer: str) -> str:
        if pointer in call.scratch:
            return pointer
        return f"arrays[{at[pointer]}]._start" if pointer in at else "0"

    pointers = call.declaration.pointers
    packed, addresses = kernel.packed(*[0] * len(pointers), *call.constants), ", ".join(map(address, pointers))
    fill = code.name(struct.Struct(f"@{len(pointers)}P").pack_into)
    launch = code.name(load().hip.hipModuleLaunchKernel, "hipModuleLaunchKernel")
    grid = f"{code.name(kernel.function, call.name)}, {code.name(call.blocks)}, 1, 1, {BLOCK}, 1, 1, 0"
    code.add(
        f"{fill}({code.name(packed.view)}, 0, {addresses})",
        f"if status := {launch}({grid}, stream.ptr, 0, {code.name(packed)}.extra):",
        f"    raise {code.name(failure)}('hipModuleLaunchKernel', status)",
    )


def chain_launches(first: Launch, second: Launch) -> Launch:
    def launch(arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        first(arrays, stream, workspace)
        second(arrays, stream, workspace)

    return launch


def _failure(call: Call, status: int) -> MIOpenError:
    api().hipGetLastError()  # clears the sticky error, which PyTorch would raise later
    return MIOpenError(call.name, status)
