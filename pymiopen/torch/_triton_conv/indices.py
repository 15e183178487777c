"""Index arithmetic that the Triton kernels share."""

import triton
import triton.language as tl

from pymiopen.torch._triton_conv.geometry import Axis

OUTSIDE = tl.constexpr(-(1 << 30))  # a position that no step of a filter brings back into the source


@triton.jit
def quotient(flat: tl.tensor, multiplier: tl.tensor, shift: tl.tensor) -> tl.tensor:
    """Divides a number below 2^31 by a multiplication, which is several times as quick."""
    bits = flat.to(tl.uint32, bitcast=True)
    high = tl.umulhi(bits, multiplier.to(tl.uint32, bitcast=True))
    return ((high + bits) >> shift.to(tl.uint32, bitcast=True)).to(tl.int32, bitcast=True)


@triton.jit
def locate(row: tl.tensor, d: Axis, h: Axis, w: Axis) -> tuple:
    """The image of an output row, and its place along each axis within its phase."""
    line = quotient(row, w.multiplier, w.shift)
    plane = quotient(line, h.multiplier, h.shift)
    image = quotient(plane, d.multiplier, d.shift)
    return image, plane - image * d.rows, line - plane * h.rows, row - line * w.rows


@triton.jit
def within(position: tl.tensor, length: tl.tensor) -> tl.tensor:
    """0 <= position < length, in one comparison."""
    return position.to(tl.uint32, bitcast=True) < length.to(tl.uint32, bitcast=True)


@triton.jit
def taps_of_phase(axis: Axis, phase: tl.tensor) -> tuple:
    """The first tap that a phase meets, how many it meets, and where in the source its first output reads that tap."""
    first, count, start = 0, axis.taps, -axis.padding
    if axis.spread > 1:  # which spares most layers these divisions, as long as a small tile's whole sum
        common = axis.spread // axis.tap_step
        distance = (axis.padding % axis.spread + 2 * axis.spread - phase) % axis.spread
        first = distance // common * axis.inverse % axis.tap_step
        count = tl.where(distance % common == 0, (axis.taps - first + axis.tap_step - 1) // axis.tap_step, 0)
        start = (phase - axis.padding + first * axis.dilation) // axis.spread
    return first, count, start


@triton.jit
def split_phases(program: tl.tensor, d: Axis, h: Axis, w: Axis) -> tuple:
    """Takes a phase of each axis from a program's number, and gives the rest of it first."""
    phase_d, phase_h, phase_w = 0, 0, 0
    if d.spread * h.spread * w.spread > 1:
        past_w = program // w.spread
        past_h = past_w // h.spread
        phase_d, phase_h, phase_w = past_h % d.spread, past_w % h.spread, program % w.spread
        program = past_h // d.spread
    return program, phase_d, phase_h, phase_w


@triton.jit
def _flat(block: tl.tensor) -> tl.tensor:
    return tl.reshape(block, (block.numel,))


@triton.jit
def load_coalesced(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """A load whose neighbouring threads go along the last axis. Triton's releases differ in which axis they take if
    they cannot see which is contiguous, so it is made flat.
    """
    flat = tl.load(_flat(pointers), _flat(tl.broadcast_to(mask, pointers.shape)), 0.0)
    return tl.reshape(flat, pointers.shape)


@triton.jit
def store_coalesced(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    """The same for a store."""
    tl.store(_flat(pointers), _flat(values), _flat(mask))
