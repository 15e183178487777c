"""Makes a Handle, and prints the error if MIOpen or a GPU cannot be found."""

import argparse
import ctypes
import os

parser = argparse.ArgumentParser()
parser.add_argument("--no-gpu", action="store_true", help="hide the virtual GPU")
parser.add_argument("--second-runtime", help="call hip-python first, and then load this HIP runtime too")
options = parser.parse_args()
if options.no_gpu:
    del os.environ["PYMIOPEN_VIRTUAL_ARCH"]
if options.second_runtime:
    from rocm.bindings import hip

    hip.hipGetDeviceCount()
    ctypes.CDLL(options.second_runtime)

import pymiopen as mi  # noqa: E402

try:
    mi.Handle()
except mi.LibraryNotFoundError as error:
    print(error)
