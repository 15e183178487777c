"""Index arithmetic that the Triton kernels share."""

import triton
import triton.language as tl

from pymiopen.torch._triton_conv.geometry import Axis

OUTSIDE = tl.constexpr(-(1 << 30))  # a position that no step of a filter brings back into the source


@triton.jit
def quotient(flat: tl.tensor, multiplier: tl.tensor, shift: tl.tensor) -> tl.tensor:
    """Divides a number below 2^31 with a multiply and a shift, which is several times as fast as a division."""
    bits = flat.to(tl.uint32, bitcast=True)
    high = tl.umulhi(bits, multiplier.to(tl.uint32, bitcast=True))
    return ((high + bits) >> shift.to(tl.uint32, bitcast=True)).to(tl.int32, bitcast=True)


@triton.jit
def locate(row: tl.tensor, d: Axis, h: Axis, w: Axis) -> tuple:
    """Returns the image of an output row, and its position along each axis within its phase."""
    line = quotient(row, w.multiplier, w.shift)
    plane = quotient(line, h.multiplier, h.shift)
    image = quotient(plane, d.multiplier, d.shift)
    return image, plane - image * d.rows, line - plane * h.rows, row - line * w.rows


@triton.jit
def within(position: tl.tensor, length: tl.tensor) -> tl.tensor:
    """Returns 0 <= position < length, with one unsigned comparison."""
    return position.to(tl.uint32, bitcast=True) < length.to(tl.uint32, bitcast=True)


@triton.jit
def taps_of_phase(axis: Axis, phase: tl.tensor) -> tuple:
    """Returns a phase's first tap, its number of taps, and the source position that its first output reads first."""
    first, count, start = 0, axis.taps, -axis.padding
    if axis.spread > 1:  # most layers skip these divisions, which take as long as a small tile's whole sum
        common = axis.spread // axis.tap_step
        distance = (axis.padding % axis.spread + 2 * axis.spread - phase) % axis.spread
        first = distance // common * axis.inverse % axis.tap_step
        count = tl.where(distance % common == 0, (axis.taps - first + axis.tap_step - 1) // axis.tap_step, 0)
        start = (phase - axis.padding + first * axis.dilation) // axis.spread
    return first, count, start


@triton.jit
def split_phases(program: tl.tensor, d: Axis, h: Axis, w: Axis) -> tuple:
    """Splits a program's id into the remaining id and a phase for each axis."""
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
    """Loads a block with neighbouring threads along its last axis.

    The block is flattened, as Triton's releases pick different axes when they cannot see which is contiguous.
    """
    flat = tl.load(_flat(pointers), _flat(tl.broadcast_to(mask, pointers.shape)), 0.0)
    return tl.reshape(flat, pointers.shape)


@triton.jit
def store_coalesced(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    """Stores a block with neighbouring threads along its last axis, as `load_coalesced` loads one."""
    tl.store(_flat(pointers), _flat(values), _flat(mask))
