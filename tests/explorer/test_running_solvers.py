import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import pymiopen as mi
from support import running, spec

pytestmark = pytest.mark.virtual

PROBLEM = mi.Problem(spec(2, 8, 14, 14), spec(8, 4, 3, 3), padding=1, groups=2)


def test_compiling_reports_every_outcome_as_a_row():
    solutions = mi.explore(spec(2, 16, 14, 14), spec(32, 16, 3, 3), padding=1)
    results = solutions.compile(["GemmFwdRest", "ConvAsm3x3U", "ConvOclDirectFwd1x1", "ConvMlirIgemmFwd", 4])
    assert [(each.status, each.ok) for each in results] == [
        ("compiled", True),
        ("failed", False),
        ("compiled", False),  # and does not apply
        ("crashed", False),
        ("failed", False),  # a fusion solver's id, which would crash
    ]
    assert "conv3x3.s" in results[1].message
    assert "SIGSEGV" in results[3].message
    assert not solutions["ConvOclDirectFwd1x1"].applicable
    assert "crashed" in str(results)
    assert "crashed" in str(solutions)
    assert solutions["ConvDirectNaiveConvFwd"].compile(timeout=1e-6).status == "timed out"
    assert solutions["ConvDirectNaiveConvFwd"].compile().seconds > 0


def test_verify_gives_a_verdict_for_every_applicable_solver():
    solutions = mi.explore(PROBLEM)
    verdicts = {each.solver: each for each in solutions.verify()}
    assert list(verdicts) == [each.name for each in solutions]
    assert {name for name, each in verdicts.items() if each.ok} >= {"GemmFwdRest", "ConvDirectNaiveConvFwd"}
    assert 0 < verdicts["GemmFwdRest"].error < 1e-5
    assert {each.verdict for each in verdicts.values()} == {"right", "cannot run here"}


def test_verify_catches_solvers_that_are_wrong_or_crash():
    solutions = mi.explore(spec(2, 16, 14, 14), spec(32, 16, 3, 3), padding=1)
    wrong = solutions["ConvOclDirectFwd1x1"].verify()
    assert wrong.verdict == "wrong"
    assert "virtual device" in wrong.message
    assert "elements differ" in wrong.message
    assert solutions["ConvOclDirectFwd1x1"].verification is wrong
    assert replace(solutions["ConvMlirIgemmFwd"], in_build=True).verify().verdict == "crashed"  # or it is not tried


def test_benchmark_labels_cpu_times_and_spares_the_naive_solver():
    solutions = mi.explore(PROBLEM)
    naive, gemm = solutions["ConvDirectNaiveConvFwd"], solutions["GemmFwdRest"]
    solutions.ranked.sort(key=lambda each: each.naive)
    solutions.miopen_pick = gemm
    assert solutions.benchmark(repeats=4) is solutions
    assert (gemm.time_source, gemm.timing.runs, naive.timing) == ("virtual", 4, None)
    assert gemm.time_ms > 0 <= gemm.timing.spread_ms
    solutions.benchmark([naive, "GemmBwdRest"])
    assert naive.timing.runs == 1
    assert solutions["GemmBwdRest"].time_ms is None
    assert "no guide to a GPU" in str(solutions)
    assert "no guide to a GPU" in solutions.plot().axes[0].get_ylabel()
    assert mi.compare(PROBLEM, benchmark=True).to_pandas().time_source.tolist() == ["virtual"]


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def test_ctrl_c_leaves_no_workers():
    command = [sys.executable, Path(__file__).parent / "programs/verify_until_interrupted.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as caller:
        caller.stdout.readline()
        kept, deadline = set(children(caller.pid)), time.monotonic() + 60  # idle, for any thread's next question
        print(file=caller.stdin, flush=True)
        while not (workers := set(children(caller.pid)) - kept):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        os.kill(caller.pid, signal.SIGINT)
        assert caller.stdout.readline() == "interrupted\n"
        assert not any(map(running, workers))
        assert set(children(caller.pid)) == kept
