import gc
import re

import pytest

import pymiopen as mi
from pymiopen._gpu.native.lifetimes import release_dropped
from pymiopen._gpu.native.objects import alive
from pymiopen.raw import checked, create, ffi, own


def test_every_function_has_its_prototype_as_its_help():
    assert set(dir(checked)) == {
        name for name in dir(mi.raw.lib) if re.match("miopen[A-Z]", name) and callable(getattr(mi.raw.lib, name))
    }
    assert checked.miopenGetTensorNumBytes.__doc__ == (
        "miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensorDesc, size_t *numBytes)"
    )
    assert ffi.string(checked.miopenGetErrorString(3)) == b"miopenStatusBadParm"


def test_a_spec_is_a_descriptor_and_a_failure_has_miopens_text(quiet):
    size = ffi.new("size_t *")
    checked.miopenGetTensorNumBytes(mi.TensorSpec((1, 96, 4736, 4736), "float16"), size)
    assert size[0] == 2 * 96 * 4736**2
    with pytest.raises(mi.MIOpenError, match=r"miopenSet4dTensorDescriptor failed with status 3.*Lengths"):
        checked.miopenSet4dTensorDescriptor(create("TensorDescriptor"), mi.raw.lib.miopenFloat, 1, 0, 1, 1)


def test_objects_free_themselves():
    def counts():
        gc.collect()
        release_dropped()
        return [alive[kind] for kind in ("RNNDescriptor", "Problem", "FindOptions")]

    before, options = counts(), ffi.new("miopenFindOptions_t *")
    checked.miopenCreateFindOptions(options)
    objects = [create("RNNDescriptor"), create("ConvProblem", create("ConvolutionDescriptor"), 0), own(options[0])]
    assert counts() == [number + 1 for number in before]
    del objects
    assert counts() == before


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda: create("RnnDescriptor"), "Did you mean miopenCreateRNNDescriptor"),
        (lambda: create("OpBiasForward"), "no function that frees"),
        (lambda: own(ffi.new("miopenSolution_t *")[0]), "no function that frees"),
        (lambda: own(5), "no function that frees"),
        (lambda: checked.miopenDestroyRNNDescriptor(create("RNNDescriptor")), "twice"),
        (lambda: checked.miopenDestroyTensorDescriptor(mi.TensorSpec((1, 2, 3, 4))), "twice"),
        (lambda: checked.miopenGetTensorNumBytes(create("RNNDescriptor"), None), "miopenTensorDescriptor_t tensorDesc"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(mi.ArgumentError, match=words):
        mistake()
