"""The few calls that the rig makes of the LLVM that comes with MIOpen, which can write PTX. llvmlite's cannot."""

import ctypes
import os

_library = ctypes.CDLL(os.environ["RIG_LLVM"])
_Pointer = ctypes.c_void_p
_INTERNAL_LINKAGE = 8
TRIPLE = "nvptx64-nvidia-cuda"


def _call(name, *arguments, gives=_Pointer):
    function = getattr(_library, "LLVM" + name)
    function.restype = gives
    result = function(*arguments)
    return _Pointer(result) if gives is _Pointer else result


def parse(data):
    """The module for bitcode or text."""
    module, message = _Pointer(), ctypes.c_char_p()
    buffer = _call("CreateMemoryBufferWithMemoryRangeCopy", data, ctypes.c_size_t(len(data)), b"kernel")
    outputs = ctypes.byref(module), ctypes.byref(message)
    if _call("ParseIRInContext", _call("ContextCreate"), buffer, *outputs, gives=ctypes.c_int):
        raise ValueError(message.value.decode()[:600])
    return module


def keep_only(module, kernel):
    """Makes every other function internal, so that those which the kernel does not call can be dropped."""
    function = _call("GetFirstFunction", module)
    while function.value:
        defined = not _call("IsDeclaration", function, gives=ctypes.c_int)
        if defined and _call("GetValueName", function, gives=ctypes.c_char_p) != kernel.encode():
            _call("SetLinkage", function, _INTERNAL_LINKAGE)
        function = _call("GetNextFunction", function)


def run_passes(module, names, machine=None):
    """Runs them in place, and gives the module's text."""
    if _call("RunPasses", module, names.encode(), machine, _call("CreatePassBuilderOptions")).value:
        raise ValueError(f"the passes {names} failed")
    return _call("PrintModuleToString", module, gives=ctypes.c_char_p).decode()


def ptx_machine():
    """For Ampere, whose PTX the driver also compiles for every later GPU."""
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
        _call("InitializeNVPTX" + part)
    target = _Pointer()
    _call("GetTargetFromTriple", TRIPLE.encode(), ctypes.byref(target), ctypes.byref(ctypes.c_char_p()))
    return _call("CreateTargetMachine", target, TRIPLE.encode(), b"sm_80", b"+ptx80", 3, 0, 0)


def data_layout(machine):
    layout = _call("CreateTargetDataLayout", machine)
    return _call("CopyStringRepOfTargetData", layout, gives=ctypes.c_char_p).decode()


def assembly(module, machine):
    buffer, message = _Pointer(), ctypes.c_char_p()
    outputs = ctypes.byref(message), ctypes.byref(buffer)
    if _call("TargetMachineEmitToMemoryBuffer", machine, module, 0, *outputs, gives=ctypes.c_int):
        raise ValueError(message.value.decode())
    return ctypes.string_at(_call("GetBufferStart", buffer), _call("GetBufferSize", buffer, gives=ctypes.c_size_t))
