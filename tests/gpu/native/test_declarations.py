"""The C compiler checks cdefs/ against the miopen.h of each Debian build."""

import re
import runpy

import pytest

import pymiopen as mi
from pymiopen._virtual.install import install
from support import ROOT, run

pytestmark = pytest.mark.virtual

GENERATOR = runpy.run_path(str(ROOT / "cdefs/generate.py"))
AFTER_7_2 = {"miopenMathType_t", "miopenMathDefault", "miopenMathPedantic", "MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE"}
DECLARATIONS = re.sub(
    r"/\*.*?\*/", "", "".join((ROOT / "cdefs" / name).read_text() for name in ("miopen.h", "newer.h")), flags=re.S
)


def assertions(declarations):
    """Yields each declared name with a line of C that compiles only if the header agrees."""
    ffi, lib = mi.raw.ffi, mi.raw.lib
    for match in re.finditer(r"^(?:miopenStatus_t |const char \*)(\w+)\([^;]*;", declarations, re.M):
        yield match[1], match[0]  # a second declaration must match the first
    for match in re.finditer(r"^typedef [^{;]*?\*(miopen\w+)[;)][^\n]*", declarations, re.M):
        yield match[1], match[0]
    for body in re.findall(r"enum\s*{([^}]*)}", declarations):
        for name, _, written in (entry.strip().partition(" = ") for entry in body.split(",")):
            yield name, f'_Static_assert({name} == {getattr(lib, name)} && {name} == ({written or name}), "{name}");'
    for name in re.findall(r"^(?:} |struct )(\w+)", declarations, re.M):
        yield name, f'_Static_assert(sizeof({name}) == {ffi.sizeof(name)}, "{name}");'
        for field, place in ffi.typeof(name).fields if ffi.typeof(name).kind == "struct" else ():
            same_type = f"__builtin_types_compatible_p(typeof((({name} *)0)->{field}), {place.type.cname})"
            yield name, f'_Static_assert(offsetof({name}, {field}) == {place.offset} && {same_type}, "{field}");'


def compile_against(build, declarations, folder):
    header = (build.prefix / "include/miopen/miopen.h").read_text()
    checks = list(assertions(declarations))
    newer = {
        name
        for name, _ in checks
        if not re.search(rf"\b({name}|MIOPEN_DECLARE_OBJECT\({name.removesuffix('_t')})\b", header)
    }
    source = folder / "check.c"
    (folder / "miopen.h").write_text(GENERATOR["as_c"](header))
    source.write_text(
        '#include <stdbool.h>\n#include "miopen.h"\n' + "\n".join(line for name, line in checks if name not in newer)
    )
    options = ("-fsyntax-only", "-DMIOPEN_BETA_API", "-D__HIP_PLATFORM_AMD__", f"-I{build.prefix}/include")
    return newer, run("cc", *options, source, status=None)


@pytest.mark.parametrize("suite", [None, pytest.param("unstable", marks=pytest.mark.slow)])
def test_every_declaration_matches_the_header(suite, tmp_path):
    build = install(suite)
    newer, done = compile_against(build, DECLARATIONS, tmp_path)
    assert done.returncode == 0, done.stderr
    assert newer <= AFTER_7_2 or (build.version.startswith("6.") and len(newer) < 25)


def test_the_declarations_are_what_the_script_writes_and_have_every_function():
    prefix = install().prefix
    assert GENERATOR["declarations"](prefix) == (ROOT / "cdefs/miopen.h").read_text()
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/miopen/miopen.h").read_text(), flags=re.S)
    functions = re.findall(r"MIOPEN_EXPORT[^(;]*?(\w+)\s*\(", header)
    assert len(functions) >= 266
    assert all(callable(getattr(mi.raw.lib, name)) for name in functions)


def test_every_function_and_constant_is_checked():
    assert set(dir(mi.raw.lib)) <= {name for name, _ in assertions(DECLARATIONS)}


@pytest.mark.parametrize(
    "right, wrong", [("const size_t *dimsA", "const int *dimsA"), ("BFloat16 = 5", "BFloat16 = 4")]
)
@pytest.mark.quick_cases(1)
def test_a_planted_mistake_is_caught(right, wrong, tmp_path):
    _, done = compile_against(install(), DECLARATIONS.replace(right, wrong), tmp_path)
    assert done.returncode
