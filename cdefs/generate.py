"""Writes miopen.h, beside this file, from an installation's header: declarations only, in the C that cffi reads.

python cdefs/generate.py [PREFIX]    by default the virtual device's installation
"""

import re
import subprocess
import sys
from pathlib import Path

from pycparser import CParser, c_ast
from pycparser.c_generator import CGenerator

HEADING = (
    "/* Written by generate.py from MIOpen's public header (MIT licence, Advanced Micro Devices). Do not edit. */\n"
)
# Types that cffi knows and the parser must be told of.
BUILT_IN = ("bool", "size_t", "int32_t", "uint32_t", "int64_t", "uint64_t")
MACROS = ("MIOPEN_BETA_API=1", "MIOPEN_BACKEND_HIP=1", "MIOPEN_EXPORT=", "hipStream_t=struct ihipStream_t *")


def as_c(header: str) -> str:
    """The header has two slips into C++: default arguments, and a struct used without its keyword."""
    header = re.sub(r"^MIOPEN_EXPORT[^;]*;", lambda call: re.sub(r"=[^,)]*", "", call[0]), header, flags=re.M)
    return f"typedef struct miopenTensorArgument_t miopenTensorArgument_t;\n{header}"


def declarations(prefix: Path) -> str:
    header = as_c((prefix / "include/miopen/miopen.h").read_text())
    header = re.sub(r"^#\s*(include|pragma).*", "", header, flags=re.M)
    command = ["cc", "-E", "-P", *(f"-D{macro}" for macro in MACROS), "-"]
    source = subprocess.run(command, input=header, capture_output=True, text=True, check=True).stdout
    known = "".join(f"typedef int {name};" for name in BUILT_IN)
    nodes = CParser().parse(known + source).ext[len(BUILT_IN) :]
    # An opaque object is an empty struct there, and an undefined one for cffi.
    kept = [node for node in nodes if not (isinstance(node.type, c_ast.Struct) and not node.type.decls)]
    return HEADING + "".join(f"{CGenerator().visit(node)};\n" for node in kept)


def main() -> None:
    from pymiopen._virtual.install import install

    prefix = Path(sys.argv[1]) if sys.argv[1:] else install().prefix
    Path(__file__).with_name("miopen.h").write_text(declarations(prefix))


if __name__ == "__main__":
    main()
