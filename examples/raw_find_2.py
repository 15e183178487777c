"""MIOpen's Find 2.0 through mi.raw: search once, save the fastest solution, and run it again after loading it.

python raw_find_2.py [FILE]
"""

import sys
import tempfile
from pathlib import Path

import pymiopen as mi
from pymiopen.raw import checked, create, ffi, lib, own

handle = mi.Handle()
x, w = (mi.testing.random(mi.TensorSpec(shape), seed) for seed, shape in enumerate([(2, 8, 14, 14), (16, 8, 3, 3)]))
y = mi.empty(mi.TensorSpec((2, 16, 14, 14)))
tensors = {lib.miopenTensorConvolutionX: x, lib.miopenTensorConvolutionW: w, lib.miopenTensorConvolutionY: y}

convolution = create("ConvolutionDescriptor")
checked.miopenInitConvolutionDescriptor(convolution, lib.miopenConvolution, 1, 1, 1, 1, 1, 1)
problem = create("ConvProblem", convolution, lib.miopenProblemDirectionForward)
for role, array in tensors.items():
    checked.miopenSetProblemTensorDescriptor(problem, role, array.spec)

found, number = ffi.new("miopenSolution_t[1]"), ffi.new("size_t *")
checked.miopenFindSolutions(handle, problem, None, found, number, 1)
fastest, size = own(found[0]), ffi.new("size_t *")
checked.miopenGetSolutionSize(fastest, size)
saved = ffi.new("char[]", size[0])
checked.miopenSaveSolution(fastest, saved)

with tempfile.TemporaryDirectory() as folder:
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "solution.bin")
    path.write_bytes(ffi.buffer(saved))
    data = path.read_bytes()  # as a later run would, on the same GPU and MIOpen

checked.miopenLoadSolution(found, data, len(data))
solution = own(found[0])
checked.miopenGetSolutionWorkspaceSize(solution, size)
workspace = mi.empty(mi.TensorSpec((size[0],), "uint8"))
arguments = [(role, None, array) for role, array in tensors.items()]
checked.miopenRunSolution(handle, solution, len(arguments), arguments, workspace, size[0])
handle.synchronize()

mi.testing.assert_close(y, mi.reference.conv(x, w, padding=1))
print(f"OK  a solution of {len(data):,} bytes was saved, loaded and run")
