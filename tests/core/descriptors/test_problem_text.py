"""Problems to keys and commands, and back."""

import pytest
from hypothesis import given, strategies as st

import pymiopen as mi
from support import DIRECTIONS, convolutions, spec


def keys(text):
    return [problem.db_key for problem in mi.Problem.parse(text)]


@given(convolutions(), st.sampled_from(DIRECTIONS))
def test_keys_and_commands_lead_back_to_the_problem(case, direction):
    x, w, geometry = case
    problem = mi.Problem(x, w, direction=direction, **geometry)
    assert keys(problem.db_key) == [problem.db_key]
    if not any(problem.end_padding):
        assert keys(problem.driver_command) == [problem.db_key]


@pytest.mark.parametrize(
    "dtype, taps, keywords, words",
    [
        ("int8", 3, {}, "int8 output"),
        ("float32", 2, {"padding": "same"}, "unevenly"),
        ("float32", 3, {"deterministic": True}, "deterministic"),
    ],
)
def test_what_no_command_expresses(dtype, taps, keywords, words):
    problem = mi.Problem(spec(1, 2, 8, 8, dtype=dtype), spec(2, 2, taps, taps, dtype=dtype), **keywords)
    with pytest.raises(mi.ParseError, match=words):
        _ = problem.driver_command
