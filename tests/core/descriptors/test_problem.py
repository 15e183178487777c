import json

import pytest
from hypothesis import given

import pymiopen as mi
from pymiopen._ops.solvers.known_faults import FAULTS, known_wrong
from pymiopen._ops.solvers.table import find_solver
from support import convolutions, spec, torch_conv


@given(convolutions())
def test_y_is_as_in_pytorch_and_a_problem_survives_json(case):
    x, w, geometry = case
    problem = mi.Problem(x, w, **geometry)
    assert problem.y.shape == torch_conv(x, w, **geometry).shape
    assert mi.Problem.from_dict(json.loads(json.dumps(problem.to_dict()))) == problem
    assert eval(repr(problem), {"Problem": mi.Problem, "TensorSpec": mi.TensorSpec}) == problem


@pytest.mark.parametrize(
    "x, w, keywords, words",
    [
        ((1, 4, 2, 2), (4, 4, 7, 7), {}, "filter spans"),
        ((1, 4, 8, 8), (4, 3, 3, 3), {}, "channels"),
        ((1, 4, 8, 8), (5, 2, 3, 3), {"groups": 2}, "must divide"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"groups": 0}, "groups must be at least 1"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"groups": -1}, "groups must be at least 1"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"stride": 0}, "stride must be at least 1"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"dilation": (1, 0)}, "dilation must be at least 1"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"padding": -1}, "padding must be at least 0"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"padding": 2**31}, "padding must be at most"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"stride": (1, 1, 1)}, "or 2 for this 2-D"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"padding": "same", "stride": 2}, "stride 1"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"output_padding": 1, "stride": 2}, "transposed convolutions only"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"transposed": True, "output_padding": 1}, "smaller than the stride"),
        ((1, 4, 8, 8), (4, 4, 3, 3), {"transposed": True, "output_padding": -1}, "at least 0"),
        ((1, 4, 4, 4), (4, 4, 1, 1), {"transposed": True, "padding": 2}, "leaves no output"),
        ((1, 4, 0, 8), (4, 4, 1, 1), {}, "only the batch"),
        ((1, 4, 8, 8), (4, 4, 3, 3, 3), {}, "same number of axes"),
    ],
)
def test_geometry_that_miopen_would_accept_or_die_of(x, w, keywords, words):
    with pytest.raises(mi.ShapeError, match=words):
        mi.Problem(spec(*x), spec(*w), **keywords)


def test_an_output_length_past_32_bits_is_exact():
    assert mi.Problem(spec(1, 1, 1, 2**32 + 12), spec(1, 1, 1, 3)).y.shape[3] == 2**32 + 10


def test_a_mixed_layout_is_a_problem():
    problem = mi.Problem(spec(2, 4, 8, 8), spec(4, 4, 3, 3), y_layout="NHWC")
    assert problem.mixed
    assert problem.db_key == "4-8-8-3x3-4-6-6-2-0x0-1x1-1x1-0-NCHW-NCHW-NHWC-FP32-F"
    assert mi.Problem.parse(problem.db_key) == mi.Problem.parse(problem.driver_command) == [problem]


@pytest.mark.parametrize(
    "solver, at_the_limit", [(107, 2**31 - 1), (108, 2**31 - 1), (110, 2**29 - 1), (137, 2**29 - 1), (91, 2**32 - 1)]
)
def test_known_wrong_starts_just_past_its_limit(solver, at_the_limit):
    verdicts = [
        known_wrong(find_solver(solver), mi.Problem(spec(1, 1, 1, n), spec(1, 1, 1, 1)), "gfx942")
        for n in (at_the_limit, at_the_limit + 1)
    ]
    assert verdicts[0] is None
    assert "github.com/ROCm" in verdicts[1]


def test_ck_is_trusted_where_large_strides_give_it_64_bit_kernels():
    assert known_wrong(find_solver(137), mi.Problem(spec(1, 96, 4736, 4736), spec(32, 96, 3, 3)), "gfx942") is None


def test_every_known_fault_names_solvers_of_the_table():
    assert all(find_solver(name).name == name for fault in FAULTS for name in fault.solvers)
