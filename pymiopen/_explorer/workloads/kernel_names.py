"""Infers a convolution's direction and MIOpen solver from the names of its GPU kernels."""

import re
from collections.abc import Sequence
from functools import lru_cache

_DIRECTION_SUFFIXES = {"forward": "Fwd", "backward_data": "Bwd", "backward_weights": "Wrw"}
# The solver of each compute kernel, by a pattern of its name. {} is Fwd, Bwd or Wrw, and {rank} is "3D" or empty.
_SOLVERS = {
    r"naive_conv": "ConvDirectNaiveConv{}",
    r"igemm_\w{3}_gtcx?\d*_nhwc": "ConvAsmImplicitGemmGTCDynamic{}XdlopsNHWC",
    r"igemm_\w{3}_gtc": "ConvAsmImplicitGemmGTCDynamic{}Xdlops",
    r"igemm_v4r1|igemm_bwd_": "ConvAsmImplicitGemmV4R1Dynamic{}",
    r"(_ZN2ck|ck::).*(conv|bwd_weight)": "ConvHipImplicitGemm{rank}Group{}Xdlops",
    r"miopenSp3AsmConvFury": "ConvWinoFuryRxS<2-3>",
    r"miopenSp3AsmConvRage": "ConvWinoRageRxS<2-3>",
    r"miopenSp3AsmConv.*f3x2": "ConvBinWinogradRxSf3x2",
    r"miopenSp3AsmConv.*f2x3": "ConvBinWinogradRxSf2x3{g1}",
    r"miopenSp3AsmConv3x3": "ConvBinWinograd3x3U",
    r"miopenSp3AsmConv": "ConvBinWinogradRxS",
    r"mlir_gen_igemm": "ConvMlirIgemm{}",
    r"gridwise_convolution_implicit_gemm_v4r1": "ConvHipImplicitGemmV4R1{}",
    r"miopenGcnAsmConv1x1U": "ConvAsm1x1U",
    r"MIOpenConvUni": "ConvOclDirectFwd",
    r"MIOpenConv1x1": "ConvOclDirectFwd1x1",
}
# By direction: the GEMM solver that uses im2col, the one that transposes x, and the one that needs neither.
_GEMM = {
    "forward": ("GemmFwdRest", "GemmFwd1x1_0_2", "GemmFwd1x1_0_1"),
    "backward_data": ("GemmBwdRest", "GemmBwd1x1_stride2", "GemmBwd1x1_stride1"),
    "backward_weights": ("GemmWrwUniversal", "GemmWrwUniversal", "GemmWrw1x1_stride1"),
}
_IM2COL = re.compile(r"Im[23]d2Col|Col2Im")
_TRANSPOSE = re.compile(r"batched_transpose|transpose_[NC]{2}HW2|(?i:nchwtonhwc|nhwctonchw)")
_FILL_OR_COPY = re.compile(
    r"SubTensorOp|Memset|Memcpy|fillBuffer|(?i:convertTensor|AddPadding|scalePacked|workspace_kernel)"
)
_DIRECTIONS = {
    "backward_weights": re.compile(r"(?i)_wrw|bwd_weight|wgrad|BwdWrW|Cijk_Alik"),
    "backward_data": re.compile(r"(?i)_bwd|dgrad|Col2Im"),
    "forward": re.compile(r"(?i)_fwd|fprop"),
}


@lru_cache(4096)
def is_pytorch_helper(kernel: str) -> bool:
    """Whether a kernel is one that PyTorch launches around a convolution, to add the bias or copy a tensor."""
    return "at::native" in kernel and not re.search("conv_depthwise|vol2col|im2col|col2im|col2vol", kernel)


@lru_cache(4096)
def is_compute_kernel(kernel: str) -> bool:
    return not any(pattern.search(kernel) for pattern in (_IM2COL, _TRANSPOSE, _FILL_OR_COPY))


@lru_cache(4096)
def direction_of(kernel: str) -> str | None:
    return next((direction for direction, pattern in _DIRECTIONS.items() if pattern.search(kernel[:300])), None)


@lru_cache(4096)
def _solver_template(kernel: str) -> str | None:
    return next((solver for pattern, solver in _SOLVERS.items() if re.search(pattern, kernel[:300])), None)


def is_solver_kernel(kernel: str) -> bool:
    """Whether a kernel's name alone shows an MIOpen convolution. GEMM's names do not, as other layers use them."""
    return _solver_template(kernel) is not None


def takes_channels_first(kernel: str) -> bool:
    return bool(_IM2COL.search(kernel) or _TRANSPOSE.search(kernel))


def solvers_of(kernels: Sequence[str], direction: str, *, is_2d: bool = True, grouped: bool = False) -> list[str]:
    """Returns the solvers that launched one call's kernels; a search has several. An unknown kernel gives its name."""
    found = []
    for kernel in filter(is_compute_kernel, dict.fromkeys(kernels)):
        if template := _solver_template(kernel):
            found.append(
                template.format(_DIRECTION_SUFFIXES[direction], rank="" if is_2d else "3D", g1="" if grouped else "g1")
            )
        elif kernel.startswith("Cijk_"):
            im2col, transposes = (any(word in other for other in kernels) for word in ("Col", "CNHW"))
            found.append(_GEMM[direction][0 if im2col else 1 if transposes else 2])
        else:
            found.append(re.split(r"[<(]", kernel.removeprefix("void "))[0][:80])
    return list(dict.fromkeys(found))


def end_of_data_gradient(kernels: Sequence[str]) -> int:
    """Returns the index at which a backward call's kernels pass from the data gradient to the weight gradient."""
    compute = [at for at, kernel in enumerate(kernels) if is_compute_kernel(kernel)]
    if not compute:
        return len(kernels)
    first = kernels[compute[0]]

    def is_data_gradient(kernel: str) -> bool:
        return direction_of(kernel) == "backward_data" or (
            kernel == first and direction_of(kernel) != "backward_weights"
        )

    count = next((number for number, at in enumerate(compute) if not is_data_gradient(kernels[at])), len(compute))
    if count in (0, len(compute)):  # both gradients use the same kernel
        count = (len(compute) + 1) // 2
    end = compute[count - 1] + 1
    # After the compute kernels come col2im, a cast and, if the inputs were transposed, the result's transpose.
    while end < len(kernels) and re.search("Col2Im|CastTensor", kernels[end]):
        end += 1
    transposed = any(_TRANSPOSE.search(kernel) for kernel in kernels[: compute[0]])
    return end + bool(transposed and end < len(kernels) and _TRANSPOSE.search(kernels[end]))
