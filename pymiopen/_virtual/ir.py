"""Rewrites a kernel's LLVM IR, as text, to remove everything that is specific to AMD GPUs."""

import re
from collections.abc import Mapping, Sequence

# Kernels that share memory between lanes with no barrier.
NEED_LOCKSTEP = ("MIOpenConvFFT", "MIOpenCvBwdWrW_16x16")


class UntranslatableError(Exception):
    pass


_FREXP = "%pair = call {A0, i32} @llvm.frexp.SUFFIX.i32(A0 %a0); %r = extractvalue {A0, i32} %pair, "

# A buffer resource is an i128 here: its address, then its size. Out of range, loads give 0 and stores do nothing.
_BUFFER = (
    "%spare = alloca VALUE; store VALUE zeroinitializer, ptr %spare; %high = lshr i128 %a{0}, 64; "
    "%size = trunc i128 %high to i32; %inside = icmp ult i32 %a{1}, %size; %low = trunc i128 %a{0} to i64; "
    "%base = inttoptr i64 %low to ptr; %sum = add i32 %a{1}, %a{2}; %offset = zext i32 %sum to i64; "
    "%real = getelementptr i8, ptr %base, i64 %offset; %p = select i1 %inside, ptr %real, ptr %spare; "
)

# Bodies of llvm.amdgcn.* intrinsics, by name without type suffixes. Arguments are %a0, %a1, ...; the result is %r.
INTRINSICS = {
    "s.barrier": "call void @vd.barrier()",
    "s.barrier.wait": "call void @vd.barrier()",
    "s.barrier.signal": "",
    "s.waitcnt": "",
    "sched.barrier": "",
    "readfirstlane": "%r = bitcast TYPE %a0 to TYPE",  # kernels apply it to values that all lanes share
    "is.shared": "%r = and i1 false, false",
    "is.private": "%r = and i1 false, false",
    "make.buffer.rsrc": "%low = ptrtoint ptr %a0 to i128; %size = zext A2 %a2 to i128; %high = shl i128 %size, 64; "
    "%r = or i128 %low, %high",
    "raw.ptr.buffer.load": _BUFFER.format(0, 1, 2).replace("VALUE", "TYPE") + "%r = load TYPE, ptr %p, align 1",
    "raw.ptr.buffer.store": _BUFFER.format(1, 2, 3).replace("VALUE", "A0") + "store A0 %a0, ptr %p, align 1",
    "rcp": "%r = fdiv TYPE 1.0, %a0",
    "rsq": "%s = call TYPE @llvm.sqrt.SUFFIX(TYPE %a0); %r = fdiv TYPE 1.0, %s",
    "sqrt": "%r = call TYPE @llvm.sqrt.SUFFIX(TYPE %a0)",
    "exp2": "%r = call TYPE @llvm.exp2.SUFFIX(TYPE %a0)",
    "log": "%r = call TYPE @llvm.log2.SUFFIX(TYPE %a0)",
    "frexp.mant": _FREXP + "0",
    "frexp.exp": _FREXP + "1",
}


def split_arguments(arguments: str) -> list[str]:
    """Splits an argument list at its top-level commas, and stops at its closing bracket."""
    parts, depth = [""], 0
    for character in arguments:
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _translate_assembly(call: re.Match[str]) -> str:
    """Returns IR that replaces the inline assembly in MIOpen's kernels: barriers, wave sums and multiply-adds."""
    result, kind, code, arguments = call.groups()
    lines = [line.split() for line in re.split(r"\\0A|\\09", code.replace(",", " ")) if line.strip()]
    steps = {line[0] for line in lines} - {"s_nop"}
    if not result and all(step.startswith(("s_wait", "s_barrier")) for step in steps):
        return "call void @vd.barrier()" if any("barrier" in step for step in steps) else ""
    values = split_arguments(arguments)
    if steps == {"v_add_f32"} and "row_shr:1" in code and "row_bcast:31" in code:
        outputs = [f"call float @vd.wave_sum({value})" for value in values]
    elif steps in ({"v_mac_f32"}, {"v_fmac_f32"}) and [line[1] for line in lines] == [
        f"${i}" for i in range(len(lines))
    ]:
        # Operands are numbered outputs first; the outputs' old values are the last arguments.
        count = len(lines)
        factors = (", ".join(values[int(word[1:]) - count] for word in line[2:]) for line in lines)
        outputs = [
            f"call float @llvm.fma.f32({pair}, {old})" for pair, old in zip(factors, values[-count:], strict=True)
        ]
    else:
        raise UntranslatableError(f"it has inline GPU assembly ({', '.join(sorted(steps))})")
    if len(outputs) == 1:
        return f"{result} = {outputs[0]}"
    text, so_far, stem = [], "poison", "%vd." + result[1:]
    for index, output in enumerate(outputs):
        text.append(f"{stem}.out{index} = {output}")
        text.append(f"{stem}.{index} = insertvalue {kind} {so_far}, float {stem}.out{index}, {index}")
        so_far = f"{stem}.{index}"
    return "\n".join([*text, f"{result} = select i1 true, {kind} {so_far}, {kind} {so_far}"])


def one_address_space(text: str) -> str:
    text = re.sub(r"ptr addrspace\(8\)( (readonly|writeonly|captures\(none\)))*", "i128", text)
    return re.sub(r",? addrspace\(\d+\)", "", text)


def intrinsic(name: str, result: str, arguments: Sequence[str], bodies: Mapping[str, str]) -> str:
    """Returns the definition of @gpu.NAME, which replaces llvm.amdgcn.NAME for these types."""
    body = bodies.get(re.sub(r"(\.(v\d+)?[fip]\d+)+$", "", name))
    if body is None:
        raise UntranslatableError(f"it uses the GPU instruction {name}")
    types = {f"A{index}": kind for index, kind in enumerate(arguments)}
    for word, text in {"TYPE": result, "SUFFIX": name.split(".")[-1], **types}.items():
        body = body.replace(word, text)
    parameters = ", ".join(f"{kind} %a{index}" for index, kind in enumerate(arguments))
    end = "ret void" if result == "void" else f"ret {result} %r"
    return "\n".join([f"define internal {result} @gpu.{name}({parameters}) {{", *body.split("; "), end, "}"])


def portable(text: str, *own_changes: tuple[str, str]) -> str:
    """Returns the module with one address space, no inline assembly, and @gpu.* and @vd.* for GPU instructions.

    `own_changes` are (pattern, replacement) pairs, which are applied before the address spaces are removed.
    """
    if re.search(r"= external .*addrspace\(3\)", text):
        raise UntranslatableError("it uses dynamic shared memory")
    if "inttoptr i32" in text:
        raise UntranslatableError("it relies on 32-bit pointers")
    preamble = r"source_filename|target |attributes #|[@!]llvm\.|\$|!opencl\.|module asm|declare .*@llvm\.amdgcn\."
    for pattern, replacement in (
        (rf"^({preamble}).*", ""),
        *own_changes,
        (r" amdgpu_kernel| #\d+|,? comdat(\(\S+\))?", ""),
        (r" (noalias|inreg)\b|, !(noalias\.addrspace|amdgpu[\w.]+) !\d+|\btail ", " "),
        (r"\baddrspacecast\b", "bitcast"),
        (r"@llvm\.amdgcn\.", "@gpu."),
        (r"^\s*fence .*", ""),  # a barrier orders memory by itself
    ):
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    assembly = r'(?:(%\S+) = +)?call (?:contract )?(.+?) asm [a-z ]*"([^"]*)", "[^"]*"\((.*)\).*'
    return re.sub(assembly, _translate_assembly, one_address_space(text))
