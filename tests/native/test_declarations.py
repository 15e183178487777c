"""The C compiler checks cdefs/ against the miopen.h of each Debian build."""

import re

import pytest

import pymiopen as mi
from pymiopen.virtual.install import install
from support import ROOT, run

pytestmark = pytest.mark.virtual

AFTER_7_2 = {"miopenMathType_t", "miopenMathDefault", "miopenMathPedantic", "MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE"}
TUNING = {f"miopenTuningPolicy{end}" for end in ("_t", "None", "DbUpdate", "Search", "SearchDbUpdate", "DbClean")}
AFTER_6_4 = {
    *AFTER_7_2,
    *TUNING,
    "miopenSetTuningPolicy",
    "miopenGetTuningPolicy",
    "miopenExecuteFusionPlan_v2",
    "miopenActivationCLAMP",
    "miopenConvolutionFindModeTrustVerify",
    "miopenConvolutionFindModeTrustVerifyFull",
    "miopenFloat8_fnuz",
    "miopenBFloat8_fnuz",
}
DECLARATIONS = re.sub(
    r"/\*.*?\*/", "", "".join(path.read_text() for path in sorted(ROOT.glob("cdefs/*.h"))), flags=re.S
)


def assertions(declarations):
    """C that compiles only if the header agrees, by the name that each line is about."""
    ffi = mi.raw.ffi
    for match in re.finditer(r"^(?:miopenStatus_t |const char \*)(\w+)\([^;]*;", declarations, re.M):
        yield match[1], match[0]  # a second declaration must match the first
    for match in re.finditer(r"^typedef [^{;]*?\*(miopen\w+)[;)][^\n]*", declarations, re.M):
        yield match[1], match[0]
    for name, value in re.findall(r"(\w+) = (\w+)", declarations):
        yield name, f'_Static_assert({name} == {value}, "{name}");'
    for name in re.findall(r"^} (\w+);", declarations, re.M):
        yield name, f'_Static_assert(sizeof({name}) == {ffi.sizeof(name)}, "{name}");'
        for field, place in ffi.typeof(name).fields if ffi.typeof(name).kind == "struct" else ():
            same_type = f"__builtin_types_compatible_p(typeof((({name} *)0)->{field}), {place.type.cname})"
            yield name, f'_Static_assert(offsetof({name}, {field}) == {place.offset} && {same_type}, "{field}");'


def compile_against(build, declarations, folder):
    header = (build.prefix / "include/miopen/miopen.h").read_text()
    checks = list(assertions(declarations))
    newer = {
        name for name, _ in checks if not re.search(rf"\b({name}|DECLARE_OBJECT\({name.removesuffix('_t')})\b", header)
    }
    source = folder / "check.c"
    # The header has two slips into C++: default arguments, and a struct used without its keyword.
    header = re.sub(r"^MIOPEN_EXPORT[^;]*;", lambda call: re.sub(r"=[^,)]*", "", call[0]), header, flags=re.M)
    (folder / "miopen.h").write_text(f"typedef struct miopenTensorArgument_t miopenTensorArgument_t;\n{header}")
    source.write_text(
        '#include <stdbool.h>\n#include "miopen.h"\n' + "\n".join(line for name, line in checks if name not in newer)
    )
    options = ("-fsyntax-only", "-DMIOPEN_BETA_API", "-D__HIP_PLATFORM_AMD__", f"-I{build.prefix}/include")
    return newer, run("cc", *options, source, status=None)


@pytest.mark.parametrize("suite", ["experimental", "unstable"])
def test_every_declaration_matches_the_header(suite, tmp_path):
    build = install(suite)
    newer, done = compile_against(build, DECLARATIONS, tmp_path)
    assert done.returncode == 0, done.stderr
    assert newer <= (AFTER_6_4 if build.version.startswith("6.") else AFTER_7_2)


def test_every_function_and_constant_is_checked():
    assert set(dir(mi.raw.lib)) <= {name for name, _ in assertions(DECLARATIONS)}


@pytest.mark.parametrize(
    "right, wrong", [("const size_t *lengths", "const int *lengths"), ("BFloat16 = 5", "BFloat16 = 4")]
)
def test_a_planted_mistake_is_caught(right, wrong, tmp_path):
    _, done = compile_against(install("experimental"), DECLARATIONS.replace(right, wrong), tmp_path)
    assert done.returncode
