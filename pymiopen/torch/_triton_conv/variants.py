"""Compiles the kernels' few variants, and launches them without the cost of Triton's JIT at every call."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
import triton
from triton.compiler import ASTSource

from pymiopen._core.log import DEBUG, timed
from pymiopen.errors import NoSolverError
from pymiopen.torch._triton_conv.geometry import Source, Strides

Launch = Callable[..., None]
"""Launches a kernel. It takes the grid size, and then the kernel's arguments less its constants."""

SUPPORTED = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx110", "gfx115", "gfx120")
_ELEMENTS = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
_POINTERS = ("x", "filters", "bias", "y", "dy", "dw", "first", "first_packed", "second", "second_packed", "parts")


class KernelVariant(NamedTuple):
    """Names a kernel with its element type and constants. No size is a constant, so a new size compiles nothing."""

    kernel: Any
    dtype: torch.dtype
    constants: tuple[int, ...]
    warps: int
    wide: bool = False  # whether its strides have 64 bits, which only tensors past INT_MAX need
    aligned: bool = True  # whether its tensors, but for the bias, start at multiples of 16 bytes

    def compile(self, target: Any = None) -> Any:
        """Compiles the variant for this GPU or for `target`. Triton keeps the result in its own cache on disk."""
        parameters = self.kernel.params
        signature = {parameter.name: self._type_of(parameter) for parameter in parameters}
        constants = dict(zip(self.kernel.arg_names[-len(self.constants) :], self.constants, strict=True))
        pointers = [each.num for each in parameters if self.aligned and each.name in _POINTERS and each.name != "bias"]
        alignments = {(position,): [["tt.divisibility", 16]] for position in pointers}
        options = {"num_warps": self.warps, "enable_fp_fusion": True}
        return triton.compile(ASTSource(self.kernel, signature, constants, alignments), target, options)

    def _type_of(self, parameter: Any) -> object:
        if parameter.is_constexpr:
            return "constexpr"
        if parameter.name in _POINTERS:
            return "*fp32" if parameter.name == "parts" else f"*{_ELEMENTS[self.dtype]}"
        kind = self.kernel.fn.__annotations__[parameter.name]
        if not issubclass(kind, tuple):
            return "i32"
        return kind(*["i64" if self.wide and kind in (Strides, Source) else "i32"] * len(kind._fields))


def gpu_and_version() -> tuple[str, str]:
    """Returns Triton's name for the GPU, and its version. Raises for a GPU on which the compiler may abort."""
    if triton.knobs.runtime.interpret:
        return "the interpreter", triton.__version__
    arch = str(triton.runtime.driver.active.get_current_target().arch)
    if arch.startswith("gfx") and not arch.startswith(SUPPORTED):
        raise NoSolverError(f"pymiopen's kernels in Triton have not been compiled for {arch}.")
    return arch, triton.__version__


@cache
def launcher(variant: KernelVariant, device: int) -> Launch:
    """Compiles a variant, and returns a function that launches it on PyTorch's current stream of that GPU."""
    constants = variant.constants
    if triton.knobs.runtime.interpret:
        return lambda programs, *arguments: variant.kernel[(programs,)](*arguments, *constants)
    with timed(DEBUG, "Compiling %s %s in Triton", variant.kernel.__name__, constants), torch.cuda.device(device):
        compiled = variant.compile()

    def launch(programs: int, *arguments: object) -> None:
        compiled[programs, 1, 1](*arguments, *constants)

    def launch_there(programs: int, *arguments: object) -> None:
        with torch.cuda.device(device):
            launch(programs, *arguments)

    return launch if torch.cuda.device_count() == 1 else launch_there
