"""python -m rig.to_ptx OBJECT NAME OUTPUT: one kernel of an AMD code object as PTX. It uses up the file OBJECT."""

import io
import re
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

from pymiopen._virtual import ir
from rig import llvm

# Offsets in the Header of hip.c, which a kernel gets before its arguments.
IMPLICIT, GROUPS, LOCAL, GLOBAL, HEADER_BYTES = 64, 320, 332, 344, 368
MOST_ARGUMENT_BYTES = 2048


def index_along(what, axis):
    """The steps that give a work-item's or a work-group's index along one axis. The launch has only a flat one."""
    register, offset = {"item": ("tid", LOCAL), "group": ("ctaid", GROUPS)}[what]
    steps = ["%h = call ptr @vd.header()", f"%q0 = call i32 @llvm.nvvm.read.ptx.sreg.{register}.x()"]
    for i in range(axis + 1):
        steps += [f"%p{i} = getelementptr i8, ptr %h, i64 {offset + 4 * i}", f"%n{i} = load i32, ptr %p{i}"]
        steps.append(f"%q{i + 1} = udiv i32 %q{i}, %n{i}")
    return "; ".join([*steps, f"%r = urem i32 %q{axis}, %n{axis}"])


BODIES = ir.INTRINSICS | {
    **{f"work{what}.id.{axis}": index_along(what, i) for what in ("item", "group") for i, axis in enumerate("xyz")},
    "dispatch.ptr": "%r = call ptr @vd.header()",
    "implicitarg.ptr": f"%h = call ptr @vd.header(); %r = getelementptr i8, ptr %h, i64 {IMPLICIT}",
    "exp2": "%r = call float @vd.exp2(float %a0)",
    "log": "%r = call float @vd.log2(float %a0)",
}
PRELUDE = Path(__file__).with_name("prelude.ll").read_text()


def type_in(declaration):
    return re.search(
        r"<\d+ x \w+>|%\S+|\b(void|ptr|i\d+|half|bfloat|float|double)\b", ir.one_address_space(declaration)
    )[0]


def isolated(code_object, name):
    section = ELFFile(io.BytesIO(code_object)).get_section_by_name(".llvmbc")
    if section is None or name.startswith(ir.NEED_LOCKSTEP):
        raise ir.UntranslatableError("it is assembly, or needs its lanes to run in lockstep")
    module = llvm.parse(section.data())
    llvm.keep_only(module, name)
    return llvm.run_passes(module, "globaldce")


def for_nvidia(original):
    changes = [
        (
            r"^@(\S+) = .*addrspace\(3\) global (.*) (undef|poison).*",
            r"SHARED\1 = internal SPACE global \2 undef, align 16",
        ),
        (r" (protected|hidden)\b", ""),
        (r' syncscope\("[^"]*"\)', ' syncscope("device")'),
        (r"^declare .*@llvm\.(exp2?|log2?)\.f32.*", ""),
        (r"@llvm\.(exp2?|log2?)\.f32", r"@vd.\1"),
    ]
    if "pymiopen.hip" not in original[:1000]:  # MIOpen's kernels take any address for a vector's, as AMD's GPUs do
        changes += [
            (r"((?:load|store) (?:volatile )?<\d+ x (?:float|i32)>.*), align \d+", r"\1, align 4"),
            (r"((?:load|store) (?:volatile )?<\d+ x (?:half|bfloat|i16)>.*), align \d+", r"\1, align 2"),
        ]
    text = ir.portable(original, *changes)
    for shared in re.findall(r"^(@\S+) = .*addrspace\(3\) global", original, re.MULTILINE):
        cast = f"addrspacecast (ptr addrspace(3) {shared} to ptr)"
        text = re.sub(re.escape(shared) + r"(?![\w.$])", lambda _, cast=cast: cast, text)
    parts = [
        re.sub(r"^SHARED(\S+) = internal SPACE", r"@\1 = internal addrspace(3)", text, flags=re.MULTILINE),
        PRELUDE,
    ]
    for result, name, arguments in re.findall(r"^declare (.*) @llvm\.amdgcn\.([\w.]+)\((.*)", original, re.MULTILINE):
        parts.append(ir.intrinsic(name, type_in(result), list(map(type_in, ir.split_arguments(arguments))), BODIES))
    for what in ("item", "group"):
        for axis in range(3):
            steps = index_along(what, axis).split("; ")
            parts += [f"define internal i32 @vd.{what}{axis}() {{", *steps, "ret i32 %r", "}"]
    return "\n".join(parts)


def most_threads(original, name):
    group = re.search(rf"@{re.escape(name)}\(.*\) [^#]*#(\d+)", original)[1]
    size = re.search(rf'^attributes #{group} .*"amdgpu-flat-work-group-size"="\d+,(\d+)"', original, re.MULTILINE)
    return int(size[1]) if size else 1024


def entry(text, name, threads):
    """The kernel that is launched. It unpacks the arguments, and leaves out work-items past a partial group's end."""
    kinds, loads, values = [], [], []
    for i, declaration in enumerate(ir.split_arguments(text.partition(f"void @{name}(")[2].partition("\n")[0])):
        inline = re.search(r"byref\((.*?)\) ", declaration)
        kinds.append(kind := inline[1] if inline else type_in(declaration))
        loads.append(f"%p{i} = getelementptr %vd.Arguments, ptr %arguments, i32 0, i32 {i}")
        loads += [] if inline else [f"%v{i} = load {kind}, ptr %p{i}"]
        values.append(f"ptr byref({kind}) %p{i}" if inline else f"{kind} %v{i}")
    inside = ["%in0 = and i1 true, true"]
    for a in range(3):
        inside += [f"%item{a} = call i32 @vd.item{a}()", f"%group{a} = call i32 @vd.group{a}()"]
        for size, offset in (("local", LOCAL), ("global", GLOBAL)):
            inside.append(f"%{size}.at{a} = getelementptr i8, ptr %vd.h, i64 {offset + 4 * a}")
            inside.append(f"%{size}{a} = load i32, ptr %{size}.at{a}")
        inside += [f"%first{a} = mul i32 %group{a}, %local{a}", f"%index{a} = add i32 %first{a}, %item{a}"]
        inside += [f"%below{a} = icmp ult i32 %index{a}, %global{a}", f"%in{a + 1} = and i1 %in{a}, %below{a}"]
    header, arguments = (f"ptr byval([{size} x i8]) align 16" for size in (HEADER_BYTES, MOST_ARGUMENT_BYTES))
    return "\n".join(
        [
            f"%vd.Arguments = type {{ {', '.join(kinds)} }}",
            f'define ptx_kernel void @rig_main({header} %vd.h, {arguments} %arguments) "nvvm.maxntid"="{threads}" {{',
            *inside,
            "br i1 %in3, label %work, label %end\nwork:",
            *loads,
            f"call void @{name}({', '.join(values)})",
            "br label %end\nend:\nret void\n}",
        ]
    )


def with_narrow_stores_mended(ptx):
    """Asked to store the low byte of a register that holds a float, NVIDIA's assembler converts the float's value."""
    mended = rb"\t{ .reg .b32 low; prmt.b32 low, \2, 0, 0x4410; \1 low; }"
    return re.sub(rb"\t(st\S*\.b(?:8|16)\s+\[.*\],) (%r\d+);", mended, ptx)


def translate(code_object, name):
    original, machine = isolated(code_object, name), llvm.ptx_machine()
    text = for_nvidia(original)
    # Everything is inlined into the entry, as only that can name the header.
    linkage = r"(?:internal |dso_local |linkonce_odr |weak_odr |weak )*"
    definition = rf"^define {linkage}(.*\)) (?:\w*unnamed_addr )?(?:align \d+ )?(?:!\S+ !\d+ )*\{{$"
    text = re.sub(definition, r"define internal \1 alwaysinline convergent {", text, flags=re.MULTILINE)
    target = f'target datalayout = "{llvm.data_layout(machine)}"\ntarget triple = "{llvm.TRIPLE}"'
    whole = "\n".join([target, text, entry(text, name, most_threads(original, name))])
    inlined = llvm.run_passes(llvm.parse(whole.encode()), "always-inline,globaldce")
    module = llvm.parse(re.sub(r"call .*ptr @vd\.header\(\).*", "getelementptr i8, ptr %vd.h, i64 0", inlined).encode())
    llvm.run_passes(module, "default<O3>", machine)
    return with_narrow_stores_mended(llvm.assembly(module, machine))


def main(source, name, output):
    try:
        Path(source).write_bytes(translate(Path(source).read_bytes(), name))
        Path(source).replace(output)
    except ir.UntranslatableError as reason:
        Path(source).unlink()
        sys.exit(f"MIOpen Error: the rig cannot run {name}: {reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
