"""What AMD's compiler makes of the kernels: wide loads, no spills, and no float64."""

import ctypes
import io
import re
import struct
from functools import cache

import pytest
import torch
from elftools.elf.elffile import ELFFile
from kernel_cases import OF_IMAGES, OF_ROWS, sample

import pymiopen as mi
from pymiopen._gpu.device.kernels import _code
from pymiopen._gpu.kernels.convolution import add_part, redo

pytestmark = pytest.mark.virtual  # for the compiler of a known release
TARGETS = pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
READ = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_void_p)
PRINT = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)
NOTE = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_void_p)


@cache
def kernels_in(source, target):
    """Each kernel's instructions, by comgr's disassembler, and the bytes of scratch memory that a thread needs."""
    elf, comgr = ELFFile(io.BytesIO(_code(source, target))), ctypes.CDLL("libamd_comgr.so.3")
    symbols, kernels, lines = {each.name: each for each in elf.get_section_by_name(".dynsym").iter_symbols()}, {}, []

    def content(symbol):
        section = elf.get_section(symbol["st_shndx"])
        return section.data()[symbol["st_value"] - section["sh_addr"] :][: symbol["st_size"]]

    def read(start, to, size, _):
        piece = code[start : start + size]
        ctypes.memmove(to, piece, len(piece))
        return len(piece)

    callbacks = READ(read), PRINT(lambda line, _: lines.append(line.decode().split()[0])), NOTE(lambda *_: None)
    info, size = ctypes.c_uint64(), ctypes.c_uint64()
    assert not comgr.amd_comgr_create_disassembly_info(
        f"amdgcn-amd-amdhsa--{target}".encode(), *callbacks, ctypes.byref(info)
    )
    for name in (name for name in symbols if f"{name}.kd" in symbols):
        code, at, lines = content(symbols[name]), 0, []
        while at < len(code):
            assert not comgr.amd_comgr_disassemble_instruction(info, ctypes.c_uint64(at), None, ctypes.byref(size))
            at += size.value
        kernels[name] = " ".join(lines), struct.unpack_from("I", content(symbols[f"{name}.kd"]), 4)[0]
    return kernels


def faults(source, name, target, *, wide):
    instructions, scratch = kernels_in(source, target)[name]
    found = {
        "spills": scratch or "scratch_" in instructions,
        "float64": re.search(r"\bv_\w+_f64", instructions),
        "no wide load": wide and not re.search(r"global_load_(dwordx[24]|b64|b128)", instructions),
        "flat addresses": "flat_" in instructions,
    }
    return [fault for fault, holds in found.items() if holds]


def check(name, dtype, target):
    shapes = [((2, 64, 96, 96), False), ((2, 64, 96, 96), True)] if name in OF_IMAGES else [((300, 768), False)]
    for shape, last in shapes:
        # Windows of a channels-first tensor are read element by element, and a global mean's gradient reads no tensor.
        wide = (last or not re.match("(max|avg) pool", name)) and name != "global avg pool backward"
        case = (OF_IMAGES | OF_ROWS)[name](sample(shape, dtype, last))
        for call in case.calls(1) + case.calls(304):
            twin = call.name if call.name == "with_columns_even" else call.name.replace("even", "ragged")  # it has none
            for kernel in {call.name, twin}:
                assert not faults(call.source, kernel, target, wide=wide and "merge" not in kernel), (kernel, last)


@TARGETS
@pytest.mark.parametrize("name", ["bias + relu", "batch norm training", "layer norm backward", "change of layout"])
@pytest.mark.quick_cases(2)
def test_each_shared_piece(name, target):
    check(name, torch.bfloat16, target)


@pytest.mark.slow
@TARGETS
@pytest.mark.parametrize("name", [*OF_IMAGES, *OF_ROWS])
def test_every_kernel(name, target):
    for dtype in (torch.float16, torch.float32):
        check(name, dtype, target)


@TARGETS
def test_the_kernels_that_follow_a_solver(target):
    for problem in mi.Problem.parse("convfp16 -n 64 -c 64 -H 56 -W 56 -k 64 -F 6"):
        for call in [*redo(problem.plain, 304), add_part(problem.w, first=False)]:
            assert not faults(call.source, call.name, target, wide=call.name in ("in_parts_even", "add_part")), (
                call.name
            )


@TARGETS
def test_planted_faults_are_seen(target):
    source = """
        extern "C" __global__ void poor(float *data, int at) {
            volatile float many[64];
            for (int i = 0; i < 64; i++) many[i] = data[i * 3] * 1.1;
            data[threadIdx.x] = many[at];
        }"""
    assert faults(source, "poor", target, wide=True)[:3] == ["spills", "float64", "no wide load"]
