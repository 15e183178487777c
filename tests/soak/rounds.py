"""A round is one drawn operation, with every direction, solver and kind of data. Its number and the seed decide it."""

import json
import sys
import warnings

import numpy as np
import torch

import pymiopen as mi
from soak import convolutions, group_norms, layers, norms, triton_convolutions

FAMILIES = (
    convolutions.convolution_cases,
    convolutions.fusion_cases,
    norms.training_plan_cases,
    norms.batch_norm_cases,
    layers.pooling_cases,
    layers.activation_cases,
    layers.softmax_cases,
    convolutions.tiled_convolution_cases,
    layers.bias_cases,
    convolutions.int8_cases,
    convolutions.split_cases,
    group_norms.group_norm_cases,
    convolutions.extreme_convolution_cases,
    convolutions.new_size_cases,
    triton_convolutions.triton_cases,
)


CRASHES_IN_A_WORKER = "it was being compiled"


def is_refusal(error):
    """Returns whether the error means that the solver cannot run here.

    A solver that fails its check does not count: either the check is wrong, or the list of known faults lacks it.
    """
    text = str(error)
    unusable = isinstance(error, mi.NoSolverError) and (
        "for this problem on the" not in text or CRASHES_IN_A_WORKER in text
    )
    cannot_launch = ("virtual device: cannot run", "the rig cannot run", "MIOpenIm2d2Col.cpp: HIPRTC_ERROR_COMPILATION")
    return unusable or any(words in text for words in cannot_launch)


def run_round(seed, number, log):
    """Logs each case before it runs, and then its outcome: right, refused or wrong."""
    family = FAMILIES[number % len(FAMILIES)]
    log(round=number, case=f"drawing {family.__name__}")
    for name, run, may_refuse in family(np.random.default_rng([seed, number])):
        log(round=number, case=name)
        mi.empty_cache()  # so that no case finds an earlier one's answer in its memory
        try:
            with warnings.catch_warnings(action="ignore"):
                warnings.filterwarnings("error", f"(?!.*{CRASHES_IN_A_WORKER})", mi.SolverWarning)
                outcome, detail = "right", run()
        except (AssertionError, mi.Error, mi.SolverWarning) as error:
            outcome, detail = (
                "refused" if may_refuse and is_refusal(error) else "wrong",
                f"{type(error).__name__}: {error}",
            )
        log(round=number, case=name, family=family.__name__, outcome=outcome, detail=detail)


def main(journal, seed, *numbers):
    torch.set_num_threads(1)
    with open(journal, "a") as file:  # noqa: PTH123

        def log(**entry):
            print(json.dumps(entry), file=file, flush=True)

        for number in map(int, numbers):
            run_round(int(seed), number, log)
            log(round=number, finished=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
