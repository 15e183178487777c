"""Generates the checks for DeviceArrays that match a plan exactly. Every step must be safe under Ctrl-C."""

from collections.abc import Callable, Sequence
from functools import partial

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray, array_key, on_device
from pymiopen._gpu.device.pool import allocate
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.runtime.operation import Access, Operation
from pymiopen._gpu.runtime.unrolling import FunctionBuilder

AsPlanned = Callable[[Sequence[object], Stream], Sequence[DeviceArray] | None]
"""Readies the arrays on the stream and allocates each result that is None. Returns None if any array is off plan."""


def fast_path(operation: Operation, device: int) -> AsPlanned:
    code, operands = FunctionBuilder("as_planned", "arrays", "stream"), operation.operands
    arrays = ", ".join(f"array_{index}" for index in range(len(operands)))
    code.add(f"{arrays} = arrays")
    for index, operand in enumerate(operands):
        array, keys = f"array_{index}", frozenset(array_key(form, device) for form in operand.forms)
        differs = f"type({array}) is not {code.name(DeviceArray)} or {array}._key not in {code.name(keys)}"
        if operand.access is Access.WRITE:
            new = code.name(partial(_new, on_device(operand.spec, operand.spec.layout)))
            code.add(f"if {array} is None: {array} = {new}(stream); arrays = {arrays}", f"elif {differs}: return None")
        else:
            code.add(f"if {differs}: return None")
        code.add(f"memory_{index} = {array}._memory")
    for index, operand in enumerate(operands):
        memory, written = f"memory_{index}", operand.access is not Access.READ
        # These arrays are whole blocks, so two overlap only if they are the same. Element-wise operations allow that.
        others = [
            other
            for other, another in enumerate(operands)
            if (another.access is Access.READ or other < index) and another.spec.nbytes == operand.spec.nbytes
        ]
        if written and others and not operation.elementwise:
            code.add(f"if {' or '.join(f'{memory} is memory_{other}' for other in others)}: return None")
        code.add(f"if {memory}.only_stream is not stream: {memory}.{'write' if written else 'read'}(stream)")
    code.add("return arrays")
    return code.function()


def _new(spec: TensorSpec, stream: Stream) -> DeviceArray:
    """Like `new_array`, but faster, for a spec that `on_device` has already converted."""
    memory, lease = allocate(spec.nbytes, stream)
    return DeviceArray(spec, stream.device, memory.address, memory, lease)
