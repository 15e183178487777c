"""Retargets one kernel's LLVM IR from the GPU to the host, as a shared library.

The runtime starts this file as a script with a socket for its standard input, and reuses it. A request is a line of
three lengths, then the kernel's name, the library's path and the code object. The answer is any error text and a NUL.

The library exports `kernel`, the struct in runtime/kernel.h. If the kernel cannot run here, the struct says why.
"""

import contextlib
import io
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import llvmlite.binding as llvm
from elftools.elf.elffile import ELFFile

from pymiopen._core.files import atomic_path
from pymiopen._virtual import ir
from pymiopen._virtual.ir import UntranslatableError

_PRELUDE = """
%vd.Item = type { [3 x i32], [3 x i32], ptr, ptr, ptr, ptr }
@vd.item = internal thread_local global ptr null
define internal void @vd.barrier() {
  %item = load ptr, ptr @vd.item
  %slot = getelementptr %vd.Item, ptr %item, i32 0, i32 4
  %pause = load ptr, ptr %slot
  call void %pause(ptr %item)
  store ptr %item, ptr @vd.item
  ret void
}
define internal float @vd.wave_sum(float %value) {
  %item = load ptr, ptr @vd.item
  %slot = getelementptr %vd.Item, ptr %item, i32 0, i32 5
  %pause = load ptr, ptr %slot
  %sum = call float %pause(ptr %item, float %value)
  store ptr %item, ptr @vd.item
  ret float %sum
}
"""

_FIELD = "%i = load ptr, ptr @vd.item; %p = getelementptr %vd.Item, ptr %i, i32 0, i32 {}; %r = load TYPE, ptr %p"
_INTRINSICS = ir.INTRINSICS | {
    **{f"workitem.id.{axis}": _FIELD.format(f"0, i32 {index}") for index, axis in enumerate("xyz")},
    **{f"workgroup.id.{axis}": _FIELD.format(f"1, i32 {index}") for index, axis in enumerate("xyz")},
    "dispatch.ptr": _FIELD.format(2),
    "implicitarg.ptr": _FIELD.format(3),
}


def _optimise(module: Any, machine: Any, *, only_prune: bool) -> None:
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes = llvm.create_new_module_pass_manager() if only_prune else builder.getModulePassManager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)


def _isolate(code_object: bytes, name: str, machine: Any) -> Any:
    section = ELFFile(io.BytesIO(code_object)).get_section_by_name(".llvmbc")
    if section is None:
        raise UntranslatableError("it is assembly or precompiled code, with no LLVM IR")
    if name.startswith(ir.NEED_LOCKSTEP):
        raise UntranslatableError("it shares memory between lanes with no barrier, and needs them to run in lockstep")
    module = llvm.parse_bitcode(section.data())
    for function in module.functions:
        if not function.is_declaration and function.name != name:
            function.linkage = "internal"
    _optimise(module, machine, only_prune=True)
    return module


def _for_host(module: Any) -> str:
    parts = [
        ir.portable(
            str(module),
            # Shared memory. Visible outside, so that the optimiser expects it to change across a barrier.
            (r"^(@\S+) = .*addrspace\(3\) global (.*) (undef|poison)", r"\1 = thread_local global \2 zeroinitializer"),
            (r" syncscope\(\"[^\"]*\"\)", ""),  # work-groups run on different cores
            (r"((?:load|store) (?:volatile )?<.*), align \d+", r"\1, align 1"),  # a GPU's vectors need no alignment
        )
    ]
    for function in module.functions:
        if function.name.startswith("llvm.amdgcn."):
            result, *arguments = (ir.one_address_space(str(kind)) for kind in function.global_value_type.elements)
            parts.append(ir.intrinsic(function.name.removeprefix("llvm.amdgcn."), result, arguments, _INTRINSICS))
    return "\n".join(parts)


def _string(name: str, text: str) -> str:
    data = text.encode() + b"\0"
    return f"@{name} = private constant [{len(data)} x i8] [{', '.join(f'i8 {byte}' for byte in data)}]"


def _entry(text: str, kernel: Any) -> str:
    """Returns IR for the `kernel` struct and the entry point, which unpacks the arguments by natural alignment."""
    fields, loads, values, table, nested = [], [], [], [], []
    signature = text.partition(f"void @{kernel.name}(")[2].partition("\n")[0]
    for index, (argument, declaration) in enumerate(zip(kernel.arguments, ir.split_arguments(signature), strict=True)):
        inline = re.search(r"byref\((.*?)\) ", declaration)
        kind = inline[1] if inline else "ptr" if argument.type.is_pointer else str(argument.type)
        fields.append(kind)
        loads.append(f"%p{index} = getelementptr %vd.Arguments, ptr %arguments, i32 0, i32 {index}")
        if inline:
            values.append(f"ptr byref({kind}) %p{index}")
        else:
            loads.append(f"%v{index} = load {kind}, ptr %p{index}, align 1")
            values.append(f"{kind} %v{index}")
        table.append(f"[3 x i64] [{_offset([index])}, {_size(kind)}, i64 {int(kind == 'ptr')}]")
        nested += [f"[3 x i64] [{_offset([index, *path])}, i64 0, i64 1]" for path in _pointers_within(text, kind)]
    table += nested
    has_barrier = bool(re.search(r"@(gpu\.s\.barrier|vd\.barrier|vd\.wave_sum)", text))
    rows = f"[{len(table)} x [3 x i64]]"
    return "\n".join(
        [
            f"%vd.Arguments = type {{ {', '.join(fields)} }}",
            "define internal void @vd.entry(ptr %arguments, ptr %item) {",
            "store ptr %item, ptr @vd.item",
            *loads,
            f'call void @"{kernel.name}"({", ".join(values)})',
            "ret void\n}",
            f"@kernel = constant {{ ptr, ptr, ptr, i64, i64, i64, {rows} }} {{ ptr @vd.name, ptr null, ptr @vd.entry,",
            f"i64 {int(has_barrier)}, {_size('%vd.Arguments')}, i64 {len(table)}, {rows} [{', '.join(table)}] }}",
        ]
    )


def _pointers_within(text: str, kind: str) -> Iterator[list[int]]:
    """Yields the path of field indices to each pointer in a struct type."""
    found = re.search(rf"^{re.escape(kind)} = type <?{{(.*)}}", text, re.MULTILINE) if kind.startswith("%") else None
    for index, member in enumerate(ir.split_arguments(found[1]) if found else ()):
        if member == "ptr":
            yield [index]
        yield from ([index, *path] for path in _pointers_within(text, member))


def _offset(path: list[int]) -> str:
    indices = "".join(f", i32 {index}" for index in path)
    return f"i64 ptrtoint (ptr getelementptr (%vd.Arguments, ptr null, i32 0{indices}) to i64)"


def _size(kind: str) -> str:
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"


def translate(code_object: bytes, name: str) -> bytes:
    """Returns a host object file for one kernel of a code object."""
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), reloc="pic", codemodel="small"
    )
    try:
        original = _isolate(code_object, name, machine)
        text = _for_host(original)
        text = _PRELUDE + text + "\n" + _entry(text, original.get_function(name))
    except UntranslatableError as reason:
        text = _string("vd.reason", str(reason)) + "\n@kernel = constant [2 x ptr] [ptr @vd.name, ptr @vd.reason]"
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"'
    module = llvm.parse_assembly("\n".join([header, _string("vd.name", name), text]), llvm.create_context())
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = "internal"
    module.verify()
    _optimise(module, machine, only_prune=False)
    return bytes(machine.emit_object(module))


def _checksum(data: bytes) -> bytes:
    """Returns the FNV-1a hash that runtime/modules.c checks."""
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value.to_bytes(8, "little")


def write_library(code_object: bytes, name: str, output: Path) -> None:
    with atomic_path(output) as library, tempfile.NamedTemporaryFile(suffix=".o", dir=output.parent) as translated:
        translated.write(translate(code_object, name))
        translated.flush()
        subprocess.run(["cc", "-shared", "-o", library, translated.name, "-lm"], check=True)
        content = library.read_bytes()
        library.write_bytes(content + _checksum(content))


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Answers the runtime's requests. Each kernel is translated in a fork, which has LLVM loaded and leaks nothing."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the program handles Ctrl-C, and this server exits with it
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    while header := requests.readline():
        name, output, code_object = (requests.read(int(length)) for length in header.split())
        if os.fork() == 0:
            try:
                write_library(code_object, name.decode(), Path(os.fsdecode(output)))
            except OSError as error:
                answers.write(f"{error.strerror}. XDG_CACHE_HOME chooses another place.".encode())
            except Exception as error:
                answers.write(f"{type(error).__name__}: {error}".replace("\0", "").encode())
            os._exit(0)
        os.wait()
        answers.write(b"\0")


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError), io.FileIO(0, "w") as to_runtime:
        serve(sys.stdin.buffer, to_runtime)
