"""Parses the calls that MIOPEN_ENABLE_LOGGING=1 logs: a signature, a line for each argument, and a closing brace."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.formats.commands import Command, TrainingNorm
from pymiopen._core.formats.log_lines import LogLine
from pymiopen._core.formats.tensors import LAYOUTS_BY_SPATIAL_RANK, Tensor
from pymiopen.errors import ParseError

_OPENING = re.compile(r"\b(miopen\w+)\(.*\{$")
_ARGUMENT = re.compile(r"([\w.]+) = (.*)")
_CONVOLUTION = re.compile(r"miopen(?:Find)?Convolution(Forward|BackwardData|BackwardWeights)(?!Bias)(\w*)")
_OTHER_WORK = re.compile(r"miopen(?!Get|Set|Init|Create|Find|Fusion)(\w*(?:Forward|Backward)(?!\w*Size)\w*|OpTensor)")
_TRAINING_NORM = re.compile(r"miopenBatchNorm\w*(?:ForwardTraining|Backward)\w*")
_MASKS = {"Forward": 1, "BackwardData": 2, "BackwardWeights": 4}
_TYPES = {"0": "float16", "1": "float32", "3": "int8", "5": "bfloat16"}  # miopenDataType_t
_BRACED = re.compile(r"\{([\d, ]*)\}")


@dataclass
class TracedCall:
    function: str
    line: int
    arguments: dict[str, str] = field(default_factory=dict)
    interleaved: bool = False  # whether another call's lines are mixed into this call's

    @property
    def is_convolution(self) -> bool:
        return bool(_CONVOLUTION.fullmatch(self.function))

    @property
    def runs(self) -> bool:
        """Whether the call computes a result, as opposed to querying or searching."""
        match = _CONVOLUTION.fullmatch(self.function)
        if match:
            return match[2] in ("", "Immediate")
        return bool(_OTHER_WORK.fullmatch(self.function))

    @property
    def training_norm(self) -> TrainingNorm | None:
        """The fields of a batch-norm training or backward call; None for other calls, or if x's shape is missing."""
        shape = _numbers(self.arguments.get("xDesc", "").partition("}")[0])
        if self.interleaved or len(shape) < 4 or not _TRAINING_NORM.fullmatch(self.function):
            return None
        return TrainingNorm(shape, self.arguments.get("resultRunningMean", "0").strip() not in ("0", "nullptr"))


class TraceReader:
    """Assembles API calls from log lines, separately for each process or thread.

    MIOpen logs a descriptor without its dtype, so the dtype is taken from an earlier call that set the same shape.
    """

    def __init__(self) -> None:
        self._open: BoundedCache[str, TracedCall] = BoundedCache(4096)  # by writer
        self._types: BoundedCache[tuple[int, ...], str] = BoundedCache(4096)  # by shape

    def read(self, logged: LogLine) -> TracedCall | None:
        """Consumes one log line, and returns the call that the line completes, if any."""
        call = self._open.get(logged.writer)
        if opening := _OPENING.search(logged.text):
            self._open.remember(logged.writer, TracedCall(opening[1], logged.line, interleaved=call is not None))
        elif call and (argument := _ARGUMENT.match(logged.text)) and len(call.arguments) < 100:
            call.interleaved |= argument[1] in call.arguments
            call.arguments[argument[1]] = argument[2]
        elif call and logged.text == "}":
            self._note_type(self._open.pop(logged.writer))
            return call
        return None

    def unfinished(self) -> list[TracedCall]:
        """Returns the calls that lack their closing brace, as pasted logs often do."""
        return list(self._open.values())

    def _note_type(self, call: TracedCall) -> None:
        given = call.arguments
        if "dataType" in given and not call.interleaved:
            lengths = given.get("dim.values") or given.get("lens.values") or " ".join(given.get(n, "") for n in "nchw")
            self._types.remember(_numbers(lengths), given["dataType"].strip())

    def command(self, call: TracedCall) -> tuple[Command, bool]:
        """Returns a convolution call's fields, and whether its dtype is known. An unknown dtype becomes float32."""
        match = _CONVOLUTION.fullmatch(call.function)
        assert match
        if call.interleaved:
            raise ParseError("Two calls' lines are mixed here. MIOPEN_ENABLE_LOGGING_MPMT=1 tells threads apart.")
        x, w, y = (_descriptor(call.arguments, role) for role in "xwy")
        number = self._types.get(w[0]) or self._types.get(x[0])
        if number is not None and number not in _TYPES:
            raise ParseError(f"The tensors have miopenDataType_t {number:.20}, which pymiopen does not cover.")
        dtype, geometry = _TYPES[number or "1"], _argument(call.arguments, "convDesc")
        lists = list(map(_numbers, _BRACED.findall(geometry)))
        if len(lists) < 3:
            raise ParseError(f"convDesc = {geometry:.80} lacks its padding, stride or dilation.")
        groups = re.search(r"\}, (\d{1,9}),", geometry)
        command = Command(
            x=Tensor(x[0], dtype, x[1]),
            w=Tensor(w[0], dtype, w[1]),
            y_layout=y[1],
            padding=lists[0],
            stride=lists[1],
            dilation=lists[2],
            groups=int(groups[1]) if groups else 1,
            transposed="miopenTranspose" in geometry,
            output_padding=lists[3] if len(lists) > 3 else (0,),
            directions=_MASKS[match[1]],
            y_shape=y[0],
        )
        return command, number is not None


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,19}", text)))


def _argument(arguments: Mapping[str, str], name: str) -> str:
    """Returns a logged argument by its name, or by its gradient's name, such as dxDesc for xDesc."""
    if text := arguments.get(name) or arguments.get(f"d{name}"):
        return text
    raise ParseError(f"This call is cut short: it has no {name}.")


def _descriptor(arguments: Mapping[str, str], role: str) -> tuple[tuple[int, ...], str]:
    """Returns the shape and layout of a logged tensor descriptor. Older MIOpen releases log no strides."""
    text = _argument(arguments, f"{role}Desc")
    shape, *rest = list(map(_numbers, _BRACED.findall(text))) or [_numbers(text)]
    if len(shape) - 2 not in LAYOUTS_BY_SPATIAL_RANK or (rest and (len(rest[0]) != len(shape) or "packed" not in text)):
        raise ParseError(f"{role}Desc = {text:.80} is not a packed tensor of 4 or 5 axes.")
    last = bool(rest) and rest[0][1] < rest[0][-1]
    return shape, LAYOUTS_BY_SPATIAL_RANK[len(shape) - 2][last]
