"""Wrappers around a solver's launch: for uneven padding, rocBLAS's workspace, and a convolution in pieces."""

from collections.abc import Mapping, Sequence

from pymiopen._core.descriptors.pieces import Piece, Split
from pymiopen._core.descriptors.problem import Problem
from pymiopen._gpu.device.array import DeviceArray, box_of, copy_into, memset, view_of
from pymiopen._gpu.device.capture import is_capturing
from pymiopen._gpu.device.kernels import launch as launch_kernel
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.convolution import add_part
from pymiopen._gpu.native.convolution import plain_roles
from pymiopen._gpu.runtime.binding import Pointers
from pymiopen._gpu.runtime.handle import NativeHandle
from pymiopen._gpu.runtime.operation import Launch


def padded_unevenly(problem: Problem, solve: Launch) -> Launch:
    """Wraps a launch to run on a copy of x that holds the extra padding, as MIOpen pads only symmetrically."""
    if not any(problem.end_padding):
        return solve
    at = plain_roles(problem).index("x")
    larger = problem.x.like((*problem.x.shape[:2], *problem.plain.x.shape[2 - problem.x.ndim :]))

    def launch(arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        x, padded = arrays[at], workspace._copy("padded x", larger, stream)
        inside = box_of(padded, problem.x_start, x.shape)
        if at < 2:
            memset(padded, 0, stream)
            copy_into(inside, x, stream)
        solve([padded if index == at else array for index, array in enumerate(arrays)], stream, workspace)
        if at == 2:
            copy_into(x, inside, stream)

    return launch


def redo_pointers(problem: Problem, device: int) -> Pointers:
    """Returns the operand positions for the kernels that recompute a gradient's overflowed elements."""
    dy = plain_roles(problem).index("y")
    a = dy if problem.plain.direction == "backward_weights" else 1 - dy
    return Pointers(device, {"a": a, "b": 1 - a, "result": 2})


def one_stream_at_a_time(context: NativeHandle, solve: Launch) -> Launch:
    """Wraps a launch to wait for the previous stream, as a MIOpen handle's streams share one rocBLAS workspace."""

    def launch(arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        if is_capturing(stream.ptr):  # whoever replays the graph orders it
            return solve(arrays, stream, workspace)
        if context.rocblas_stream is not stream:
            if context.rocblas_stream is not None:
                stream.wait_for(context.rocblas_stream)
            context.rocblas_stream = stream
        solve(arrays, stream, workspace)
        return stream._mark_if_borrowed()

    return launch


class PiecewiseLaunch:
    """A launch that runs a problem piece by piece. `solve` has the launch for each distinct piece's problem."""

    def __init__(self, problem: Problem, split: Split, solve: Mapping[Problem, Launch]) -> None:
        self._split, self._roles, self._piece_roles = split, plain_roles(problem), plain_roles(split.whole)
        self._work = [(piece, solve[piece.problem]) for piece in split.pieces]
        w = split.whole.w
        self._sums = w.like(dtype="float32")
        self._start_sum, self._add = add_part(w, first=True), add_part(w, first=False)
        self._purpose = f"pieces of {split.length} along {split.axis}: "  # a piece may be in pieces itself

    def __call__(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        whole = self._split.whole
        tensors = {role: view_of(array, whole.tensor(role)) for role, array in zip(self._roles, arrays, strict=True)}
        if self._split.axis and whole.direction == "backward_data":
            memset(tensors["x"], 0, stream)  # for the rows that no window reaches
        for number, (piece, solve) in enumerate(self._work):
            parts = {role: self._part(role, tensors[role], piece, stream, workspace) for role in "xwy"}
            solve([parts[role] for role in self._piece_roles], stream, workspace)
            written = self._piece_roles[2]
            if written == "w":
                total = workspace._copy(self._purpose + "total", self._sums, stream)
                out = tensors["w"].ptr if number == len(self._work) - 1 else 0
                add = self._add if number else self._start_sum
                launch_kernel(add, stream, part=parts["w"].ptr, total=total.ptr, out=out)
            elif self._split.axis:
                rows = piece.x_rows_owned if written == "x" else None
                in_whole, in_part = self._overlap(written, tensors[written], parts[written], piece, rows)
                copy_into(in_whole, in_part, stream)

    def _part(self, role: str, whole: DeviceArray, piece: Piece, stream: Stream, workspace: Workspace) -> DeviceArray:
        spec, written = piece.problem.tensor(role), role == self._piece_roles[2]
        if role == "w" and not written:
            return whole
        if role != "w" and not self._split.axis:
            return view_of(whole, spec, piece.image * whole.strides[0])
        part = workspace._copy(self._purpose + role, spec, stream)
        if not written:
            in_whole, in_part = self._overlap(role, whole, part, piece, None)
            if in_part.size < part.size:
                memset(part, 0, stream)
            copy_into(in_part, in_whole, stream)
        return part

    def _overlap(
        self, role: str, whole: DeviceArray, part: DeviceArray, piece: Piece, rows: range | None
    ) -> tuple[DeviceArray, DeviceArray]:
        """Returns views, in the whole tensor and in the piece's copy, of the rows that both have within `rows`."""
        axis, offset = self._split.axis, piece.x_row if role == "x" else piece.y_row
        start, stop = max(offset, 0), min(offset + part.shape[axis], whole.shape[axis])
        if rows is not None:
            start, stop = max(start, rows.start), min(stop, rows.stop)
        shape = (*part.shape[:axis], max(stop - start, 0), *part.shape[axis + 1 :])
        in_whole, in_part = [piece.image] + [0] * (whole.ndim - 1), [0] * whole.ndim
        in_whole[axis], in_part[axis] = start, start - offset
        return box_of(whole, in_whole, shape), box_of(part, in_part, shape)
