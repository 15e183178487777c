"""Reads and writes MIOpenDriver commands. Parsing follows the driver, except that typos are refused."""

import re
from typing import NamedTuple

from pymiopen._core.formats.tensors import LAYOUTS_BY_SPATIAL_RANK, Tensor
from pymiopen.errors import ParseError, suggestion


class Command(NamedTuple):
    """The fields of a 2-D or 3-D convolution command. Its geometry has not been validated."""

    x: Tensor
    w: Tensor  # with PyTorch's axes: (K, C / groups, ...), or (C, K / groups, ...) if transposed
    y_layout: str
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    transposed: bool
    output_padding: tuple[int, ...]
    directions: int  # the mask of -F: 1 forward, 2 backward data, 4 backward weights
    fusion: str = ""  # the ops that a fusion command adds; never written
    tf32: bool = False
    y_shape: tuple[int, ...] | None = None  # known only from an API trace


class TrainingNorm(NamedTuple):
    """A batch-norm call in training mode, forward or backward."""

    shape: tuple[int, ...]
    averages: bool  # whether it updates a running mean and variance


GEOMETRY_HINT = "Sizes are -H -W, the filter -y -x, padding -p -q and the stride -u -v."


def _flags(table: str) -> dict[str, tuple[str, str]]:
    """Parses comma-separated rows of "long short default" into {long: (short, default)}."""
    return {long: (short, default) for long, short, default in map(str.split, table.split(","))}


_GEOMETRY = _flags(
    """batchsize n 100, in_channels c 3, out_channels k 32, group_count g 1, spatial_dim _ 2,
    in_d ! 32, in_h H 32, in_w W 32, fil_d @ 3, fil_h y 3, fil_w x 3, pad_d $ 0, pad_h p 0, pad_w q 0,
    conv_stride_d # 1, conv_stride_h u 1, conv_stride_w v 1, dilation_d ^ 1, dilation_h l 1, dilation_w j 1,
    pad_mode z default, in_layout I channels_first, fil_layout f channels_first, out_layout O channels_first"""
)
_UNSUPPORTED = _flags("in_cast_type U -1, wei_cast_type R -1, out_cast_type T -1, tensor_vect Z 0, vector_length L 1")
_RUN_CONTROL = _flags("iter i ?, verify V ?, time t ?, wall w ?, pad_val r ?")
_CONV = {
    **_GEOMETRY,
    **_UNSUPPORTED,
    **_RUN_CONTROL,
    **_flags(
        """forw F 0, mode m conv, trans_output_pad_d % 0, trans_output_pad_h Y 0, trans_output_pad_w X 0,
        solution S ?, search s ?, bias b ?, printconv P ?, verification_cache C ?, gpualloc G ?, dout_data D ?,
        in_data d ?, in_bias a ?, weights e ?, dump_output o ?, init_output_nan N ?, tuning_policy & ?,
        gpubuffer_check ~ ?, math_type M -1"""
    ),
}
_FUSION = {
    **_GEOMETRY,
    **_RUN_CONTROL,
    **_flags(
        """batchsize n 32, in_d ! 1, fusion_mode J 0, activMode m ?, alpha A ?, beta B ?, gamma G ?, bnMode M ?,
        dot_graph D ?, solution S ?"""
    ),
}
_NORM = _flags("batchsize n ?, in_channels c ?, in_d D ?, in_h H ?, in_w W ?, forw F ?, back b ?, save s ?, run r ?")
_FUSION_MODES = (
    "bias + batch_norm + activation",
    "batch_norm + activation",
    "",
    "batch_norm",
    "bias + activation",
    "activation",
    "bias",
)
_SUFFIXES = {"": "float32", "fp16": "float16", "bfp16": "bfloat16", "int8": "int8"}
COMMANDS = [base + suffix for base in ("conv", "CBAInfer", "CAInfer") for suffix in _SUFFIXES]

_PUNCTUATION = re.compile("[\"'`*,\\[\\]\u2018\u2019\u201c\u201d\u200b]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_SHELL = re.compile(r"(?<!-)(?:\s\d?>|[>|;<&])|\s#\s")
_FLAG = re.compile(r"--?([^\d\s.-][^=]*)(?:=(.*))?")


class NoConvolutionError(ParseError):
    """The command is valid, but has no convolution."""


class _ParsedFlags:
    """The flags of one command, by their long names."""

    def __init__(self, text: str, table: dict[str, tuple[str, str]]) -> None:
        self.table = table
        self.given: dict[str, tuple[str, str]] = {}
        names = {short: long for long, (short, _) in table.items()} | {long: long for long in table}
        if table is _FUSION:
            names["F"] = "fusion_mode"  # its short flag until mid-2025
        words = _SHELL.split(_PUNCTUATION.sub(" ", _DASHES.sub("-", text)))[0].split()
        words = [word for word in reversed(words) if word != "\\"]
        last = ""
        while words:
            word = words.pop()
            if word.startswith("$"):  # a shell variable, taken as empty
                continue
            match = _FLAG.fullmatch(word)
            if not match:
                self._refuse_unless_noise(word, words[::-1], names, last)
                break
            if match[1] not in names:
                hint = suggestion(f"--{match[1]}", [f"--{long}" for long in table])
                raise ParseError(f"{word:.40} is not a flag of this command.{hint}")
            if match[2] is None and (not words or _FLAG.fullmatch(words[-1])):
                raise ParseError(f"{word} has no value.")
            last = names[match[1]]
            self.given[last] = (word.partition("=")[0], words.pop() if match[2] is None else match[2])

    def _refuse_unless_noise(self, word: str, rest: list[str], names: dict[str, str], last: str) -> None:
        """Raises if a stray word may belong to the command. Trailing text, such as a timing, is allowed."""
        if word in names and rest:
            raise ParseError(f"'{word} {rest[0]:.20}' lacks its dash: write {'-' * min(len(word), 2)}{word}.")
        more_flags = any((flag := _FLAG.fullmatch(later)) and flag[1] in names for later in rest)
        split_number = word.isdecimal() and last in _GEOMETRY
        if more_flags or split_number or word in ("...", "\u2026") or not self.given:
            place = f" after {' '.join(self.given[last])}" if last else ""
            raise ParseError(f"{word!r:.40}{place} is neither a flag nor a flag's value.")

    def shown(self, name: str) -> str:
        flag, value = self.given.get(name, ("", self.text(name)))
        if not flag:
            return f"--{name} {value}"
        return f"{flag} {value:.40} (--{name})" if len(flag) == 2 else f"{flag} {value:.40}"

    def text(self, name: str) -> str:
        return self.given[name][1].rstrip(".)") if name in self.given else self.table[name][1]

    def number(self, name: str, low: int, high: int = 2**63 - 1) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,19}", self.text(name)):
            message = f"{self.shown(name)} is not a whole number."
            if "$" in self.text(name) or "{" in self.text(name):
                message += " It looks like a placeholder: fill it in."
            raise ParseError(message)
        number = int(self.text(name))
        if not low <= number <= high:
            raise ParseError(f"{self.shown(name)} must be {f'at least {low}' if number < low else f'at most {high}'}.")
        return number

    def choice(self, name: str, *options: str) -> str:
        if self.text(name).lower() not in options:
            raise ParseError(f"{self.shown(name)} must be {' or '.join(options)}.")
        return self.text(name).lower()

    def layout(self, name: str, rank: int) -> str:
        first, last = LAYOUTS_BY_SPATIAL_RANK[rank]
        known = {first: first, last: last, "CHANNELS_FIRST": first, "CHANNELS_LAST": last}
        given = self.text(name).upper().replace("-", "_")
        if given not in known:
            raise ParseError(f"{self.shown(name)} must be {first} or {last} in {rank}-D.")
        return known[given]


def read_command(name: str, text: str, *, logged: bool = False) -> Command:
    """Parses a command such as "convfp16" with the flags in `text`. `logged` says that MIOpen's log is the source."""
    if name not in COMMANDS:
        raise ParseError(f"{name:.40} is not a convolution command that pymiopen covers.{suggestion(name, COMMANDS)}")
    fused = "Infer" in name
    dtype = _SUFFIXES[re.sub("^(conv|CB?AInfer)", "", name)]
    values = _ParsedFlags(text, _FUSION if fused else _CONV)
    fusion = _FUSION_MODES[values.number("fusion_mode", 0, 6)] if fused else ""
    if fused and not fusion:
        raise NoConvolutionError(f"{values.shown('fusion_mode')} is batch norm + activation, which has no convolution.")
    if logged and ("dilation_w" if fused else "forw") not in values.given:
        raise ParseError(f"This logged command is cut short: MIOpen always writes {'-j' if fused else '-F'}.")
    rank = _rank(values)
    for flag, (_, default) in _UNSUPPORTED.items():
        if flag in values.given and values.text(flag) != default:
            raise ParseError(f"{values.shown(flag)}: pymiopen does not cover cast types or vectorised layouts.")

    def per_axis(prefix: str, low: int) -> tuple[int, ...]:
        return tuple(values.number(f"{prefix}_{axis}", low) for axis in "dhw"[-rank:])

    transposed = not fused and values.choice("mode", "conv", "trans") == "trans"
    batch, channels, filters, groups = (values.number(flag, 1) for flag in list(_GEOMETRY)[:4])
    if logged and transposed:
        filters *= groups  # the log has w's second length here, which is per group
    if channels % groups or filters % groups:
        raise ParseError(
            f"{values.shown('group_count')} must divide {values.shown('in_channels')} and "
            f"{values.shown('out_channels')}."
        )
    size, taps, padding = per_axis("in", 1), per_axis("fil", 1), per_axis("pad", 0)
    stride, dilation = per_axis("conv_stride", 1), per_axis("dilation", 1)
    pad_mode = values.choice("pad_mode", "default", "same", "valid")
    if pad_mode != "default" and not transposed and (max(dilation) == 1 or max(taps) == 1):
        total = [max(tap - (length % step or step), 0) for length, tap, step in zip(size, taps, stride, strict=True)]
        padding = tuple(both // 2 if pad_mode == "same" else 0 for both in total)
    mask = 1 if fused else values.number("forw", 0, 7) or (1 if dtype == "int8" else 7)

    w_shape = (channels, filters // groups) if transposed else (filters, channels // groups)
    layouts = [values.layout(f"{tensor}_layout", rank) for tensor in ("in", "fil", "out")]
    return Command(
        x=Tensor((batch, channels, *size), dtype, layouts[0]),
        w=Tensor((*w_shape, *taps), dtype, layouts[1]),
        y_layout=layouts[2],
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        transposed=transposed,
        output_padding=per_axis("trans_output_pad", 0) if transposed else (0,) * rank,
        directions=mask,
        fusion=fusion,
        tf32=not fused and values.number("math_type", -1, 1) == 0 and dtype == "float32",  # 0 is miopenMathDefault
    )


def read_training_norm(name: str, text: str) -> TrainingNorm | None:
    """Returns the fields of a bnorm command in training or backward, and None for any other or a damaged one."""
    flags = dict(re.findall(r"(?<!\S)--?([A-Za-z_]+)[ =]+(\d{1,19})\b", text)) if name.startswith("bnorm") else {}
    values = {short: flags.get(short) or flags.get(long) for long, (short, _) in _NORM.items()}
    if "1" not in (values["F"], values["b"]) or not all(values[axis] for axis in "ncHW"):
        return None
    shape = tuple(length for axis in "ncDHW" if (length := int(values[axis] or 0)) or axis != "D")
    return TrainingNorm(shape, averages=values["s"] == values["r"] == "1")


def _rank(values: _ParsedFlags) -> int:
    if values.given.get("dout_data", ("", ""))[1].isdecimal():
        raise ParseError(
            f"{values.shown('dout_data')} names a data file. Depth is --in_d and --fil_d, with --spatial_dim 3."
        )
    for flag in ("in_d", "fil_d"):
        if flag in values.given and "spatial_dim" not in values.given and values.number(flag, 0) > 1:
            raise ParseError(f"{values.shown(flag)} is ignored in 2-D. Add --spatial_dim 3, or remove it.")
    return values.number("spatial_dim", 2, 3)


def write_command(command: Command) -> str:
    x, w = command.x, command.w
    rank = len(x.shape) - 2
    flags: dict[str, object] = {"batchsize": x.shape[0], "in_channels": x.shape[1]}

    def per_axis(prefix: str, numbers: tuple[int, ...]) -> None:
        flags.update(zip((f"{prefix}_{axis}" for axis in "dhw"[-rank:]), numbers, strict=True))

    per_axis("in", x.shape[2:])
    flags["out_channels"] = w.shape[1] * command.groups if command.transposed else w.shape[0]
    per_axis("fil", w.shape[2:])
    per_axis("pad", command.padding)
    per_axis("conv_stride", command.stride)
    per_axis("dilation", command.dilation)
    if any(command.output_padding):
        per_axis("trans_output_pad", command.output_padding)
    if rank == 3:
        flags["spatial_dim"] = 3
    for flag, layout in (("in_layout", x.layout), ("fil_layout", w.layout), ("out_layout", command.y_layout)):
        if layout != LAYOUTS_BY_SPATIAL_RANK[rank][0]:
            flags[flag] = layout
    flags |= {"mode": "trans" if command.transposed else "conv", "group_count": command.groups}
    flags["forw"] = command.directions
    if command.tf32:
        flags["math_type"] = 0
    suffix = next(suffix for suffix, dtype in _SUFFIXES.items() if dtype == x.dtype)
    # Short flags such as -$ and -# mean something to the shell.
    spelt = {
        long: f"-{short}" if short.isalpha() and "layout" not in long else f"--{long}"
        for long, (short, _) in _CONV.items()
    }
    return f"MIOpenDriver conv{suffix} " + " ".join(f"{spelt[flag]} {value}" for flag, value in flags.items())
