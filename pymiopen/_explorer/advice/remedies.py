"""The changes that a PyTorch user can make, each with the problem that it leads to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pymiopen._core.descriptors.pieces import split_for_launch, splits
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX, MOST_WORK_ITEMS
from pymiopen._ops.solvers.table import Solver

_SWITCHES = {
    "ConvOclDirectFwd": "CONV_DIRECT_OCL_FWD",
    "ConvOclDirectFwd1x1": "CONV_DIRECT_OCL_FWD1X1",
    "ConvOclBwdWrW53": "CONV_DIRECT_OCL_WRW53",
    "ConvHipImplicitGemmV4R1Fwd": "CONV_IMPLICIT_GEMM_HIP_FWD_V4R1",
    "ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC": "CONV_IMPLICIT_GEMM_ASM_FWD_GTC_XDLOPS_NHWC",
    "ConvAsmImplicitGemmGTCDynamicBwdXdlopsNHWC": "CONV_IMPLICIT_GEMM_ASM_BWD_GTC_XDLOPS_NHWC",
    "ConvAsmImplicitGemmGTCDynamicWrwXdlopsNHWC": "CONV_IMPLICIT_GEMM_ASM_WRW_GTC_XDLOPS_NHWC",
    "ConvWinoFuryRxS<2-3>": "AMD_WINOGRAD_FURY_RXS_F2X3",
}


@dataclass(frozen=True)
class Remedy:
    """A change that turns a layer into `count` runs of `problem`, with `variables` set and in `find_mode`."""

    text: str
    problem: Problem
    count: int = 1
    variables: Mapping[str, str] = field(default_factory=dict)
    code: str = ""  # the line to paste, if one does it
    find_mode: str | None = None


def layout_text(layout: str) -> str:
    memory_format = {"NWC": "channels_last", "NHWC": "channels_last", "NDHWC": "channels_last_3d"}.get(layout)
    if memory_format is None:
        return "convert both the model and its input with .to(memory_format=torch.contiguous_format)"
    first = "run it as a Conv2d of height 1, " if layout == "NWC" else ""
    return (
        f"{first}convert both the model and its input with .to(memory_format=torch.{memory_format}), and run with "
        "PYTORCH_MIOPEN_SUGGEST_NHWC=1, without which PyTorch converts them back"
    )


def layout_code(layout: str) -> str:
    """Returns the PyTorch lines that select a layout; empty for NWC, as PyTorch has no 1-D channels-last."""
    if layout in ("NHWC", "NDHWC"):
        memory_format = "channels_last" if layout == "NHWC" else "channels_last_3d"
        return (
            'os.environ["PYTORCH_MIOPEN_SUGGEST_NHWC"] = "1"  # before the first convolution\n'
            f"torch.nn.utils.convert_conv{len(layout) - 2}d_weight_memory_format(model, torch.{memory_format})"
        )
    return "" if layout == "NWC" else 'os.environ["PYTORCH_MIOPEN_SUGGEST_NHWC"] = "0"  # before the first convolution'


def dtype_code(dtype: str) -> str:
    if dtype == "float32":
        return 'with torch.autocast("cuda", enabled=False): y = model.float()(x.float())'
    return f'with torch.autocast("cuda", torch.{dtype}): y = model(x)'


def dtype_text(dtype: str) -> str:
    if dtype == "float32":
        return 'run in float32, under torch.autocast("cuda", enabled=False)'
    return f'run under torch.autocast("cuda", torch.{dtype}), if the accuracy allows'


def to_layout(problem: Problem, layout: str) -> Remedy:
    return Remedy(f"{layout_text(layout)}.", problem.replace(layout=layout), code=layout_code(layout))


def to_dtype(problem: Problem, dtype: str) -> Remedy:
    return Remedy(f"{dtype_text(dtype)}.", problem.replace(dtype=dtype), code=dtype_code(dtype))


def in_fast_mode(problem: Problem) -> Remedy:
    text = "run with MIOPEN_FIND_MODE=FAST, which makes no search, or record the layer with `pymiopen sweep --tune`."
    return Remedy(text, problem, code="export MIOPEN_FIND_MODE=FAST", find_mode="FAST")


def with_every_solver(problem: Problem) -> Remedy:
    code = "torch.backends.cudnn.benchmark = True"
    text = f"set {code}, so that the search also takes solvers that are compiled for each size."
    return Remedy(text, problem, code=code, find_mode="benchmark")


def disabling_solver(problem: Problem, solver: Solver) -> Iterator[Remedy]:
    if switch := _SWITCHES.get(solver.name):
        name = f"MIOPEN_DEBUG_{switch}"
        yield Remedy(f"run with {name}=0.", problem, variables={name: "0"}, code=f"export {name}=0")


def in_pieces(problem: Problem, memory: int) -> Iterator[Remedy]:
    """Yields remedies that split the layer, fewest pieces first. `memory` is the GPU's size in bytes."""
    fits = problem.nbytes + problem.y.nbytes <= memory  # torch.cat copies y
    found = list(splits(problem.plain, INT_MAX))
    if problem.naive_work_items > MOST_WORK_ITEMS and (for_launch := split_for_launch(problem.plain)):
        found.append(for_launch)
    for split in found:
        if split.axis and problem.transposed:
            continue  # a transposed layer's slices would have to be summed
        count, piece = split.count, split.part(split.length)
        length, code = piece.x.shape[split.axis], ""
        slices = f"{count:,} overlapping slices along {split.axis_name}" if split.axis else ""
        if not fits:
            along = slices or f"{count:,} pieces of the batch"
            text = (
                f"keep x and y in the host's memory, as the GPU cannot hold them. Run the layer on {along}, each "
                f"{length:,} long, and move each to the GPU and its result back."
            )
        elif slices:
            text = (
                f"run the layer on {slices}, each of one image and {length:,} long, "
                "and join the results with torch.cat."
            )
        else:
            joined = f"torch.cat([layer(piece) for piece in x.split({split.length})])"
            text, code = f"{joined}, which makes {count:,} pieces.", f"y = {joined}"
        yield Remedy(text, piece, count, code=code)
