import pytest

import pymiopen as mi
from pymiopen._core.descriptors.activations import KINDS
from pymiopen._gpu.device.runtime import failure
from pymiopen._ops.solvers.table import solver_table
from pymiopen.errors import suggestion

NAMES = [*KINDS, *(solver.name for solver in solver_table().values())]


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("rleu", "relu"),
        ("LeakyReLU", "leaky_relu"),
        ("sigmod", "sigmoid"),
        ("hard-swish", "hardswish"),
        ("GemmFwdRst", "GemmFwdRest"),
        ("ConvDirectNiaveConvBwd", "ConvDirectNaiveConvBwd"),
    ],
)
def test_a_slip_of_the_hand_gets_the_name_that_was_meant(typed, meant):
    assert suggestion(typed, NAMES) == f" Did you mean {meant}?"


OTHERS = (
    "selu celu glu prelu rrelu mish hardmish hardsigmoid hardtanh logsigmoid softsign softmax quick_gelu tanhshrink"
)


@pytest.mark.parametrize("typed", [*OTHERS.split(), "ConvOclDirectBwd", "ConvAsm7x7U", "GemmWrwRest"])
def test_the_name_of_something_else_gets_none(typed):
    assert suggestion(typed, NAMES) == ""


def test_no_activation_is_offered_in_place_of_another():
    assert [name for name in KINDS if suggestion(name, KINDS.keys() - {name})] == []


def test_a_status_that_hip_python_does_not_know_is_a_hip_error():
    error = failure("hipMalloc", 1234)
    assert isinstance(error, mi.HipError)
    assert str(error).startswith("hipMalloc failed with status 1234")
