"""A short slice of the soak, and proof that its judge can say no."""

import json
import re

import numpy as np
import pytest
import torch

from pymiopen._virtual.tools import host_python
from soak.judging import judge
from soak.rounds import FAMILIES, run_round
from soak.triton_convolutions import triton_cases
from support import ROOT, host_environment, in_new_process, run


def failures(numbers):
    log = []
    for number in numbers:
        run_round(0, number, lambda **entry: log.append(entry))
    assert any(entry.get("outcome") == "right" for entry in log)
    return [entry for entry in log if entry.get("outcome") == "wrong"]


TRITON = FAMILIES.index(triton_cases)  # the last


@pytest.mark.parametrize("family", range(TRITON), ids=lambda family: FAMILIES[family].__name__)
@pytest.mark.quick_cases(2)
def test_two_rounds_of_each_family(family):
    assert failures([family, family + 4 * len(FAMILIES)]) == []


@pytest.mark.hardware
def test_rounds_of_the_triton_kernel():
    assert failures([TRITON + turn * len(FAMILIES) for turn in range(4)]) == []


def require_no_failure(*numbers):
    wrong = failures(numbers)
    assert not wrong, wrong


@pytest.mark.parametrize("family", [0, 1, 12, 13], ids=lambda family: FAMILIES[family].__name__)
@pytest.mark.slow
def test_the_convolutions_in_the_default_mode(family, default_mode):
    default_mode(require_no_failure, family + 2 * len(FAMILIES), family + 3 * len(FAMILIES))


@pytest.mark.virtual
@pytest.mark.slow
@pytest.mark.parametrize("target, first", [("gfx942", 24), ("gfx1201", 96)])
def test_another_target(target, first):
    in_new_process(require_no_failure, *range(first, first + 7), device=("--target", target))


@pytest.mark.parametrize(
    "got, exact, dtype",
    [
        (65504, np.inf, "float16"),
        (65504, 1e5, "float16"),
        (2048, 2056, "float16"),
        (0, np.nan, "float32"),
        (np.nan, 9, "float32"),
        (19603, 19600, "float32"),
    ],
)
def test_the_judge_refuses_known_faults(got, exact, dtype):
    exact = torch.tensor([exact], dtype=torch.float64)
    judge("y", exact.numpy().astype(dtype), exact, exact.float(), terms=19600)
    with pytest.raises(AssertionError, match="1 of 1 are wrong"):
        judge("y", np.array([got], dtype), exact, exact.float(), terms=19600)


@pytest.mark.virtual
@pytest.mark.slow
def test_a_crash_is_put_down_to_its_case_and_the_soak_goes_on(tmp_path):
    """All rounds but two are marked as finished, and a test double aborts in one of those."""
    journal = tmp_path / "seed-0-batch-0-gfx90a.jsonl"
    journal.write_text(
        "".join(json.dumps({"round": n, "finished": True}) + "\n" for n in range(30) if n not in (8, 19))
    )
    (tmp_path / "sitecustomize.py").write_text("import os, pymiopen\npymiopen.bias_backward = lambda *_: os.abort()\n")
    variables = host_environment(PYTHONPATH=f"{tmp_path}:{ROOT / 'tests'}")
    done = run(host_python(), "-m", "soak", "--journal", tmp_path, "--jobs", 1, "--cases", 1, env=variables, status=1)
    assert "crashed on gfx90a in DYNAMIC_HYBRID, round 8: bias gradient" in done.stdout
    assert re.search(r"1 crashed, [1-9]\d* right", done.stdout)


def test_the_judge_sees_a_lost_tail_beside_large_values():
    x = torch.tensor([-20.0, 30.1], dtype=torch.float64)
    exact, own = (torch.nn.functional.softplus(each) for each in (x, x.float()))
    judge("y", own.numpy(), exact, own, size=exact, by_element=True)
    with pytest.raises(AssertionError, match="1 of 2 are wrong"):
        judge("y", torch.log(1 + x.float().exp()).numpy(), exact, own, size=exact, by_element=True)
