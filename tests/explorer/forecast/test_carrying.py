"""Carrying a prediction to another GPU, against a few times that were measured on real ones."""

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._core.formats.keys import read_key
from pymiopen._explorer.forecast.algorithms import Algorithm
from pymiopen._explorer.forecast.carrying import scaled_to_gpu
from pymiopen._explorer.forecast.model import Prediction
from pymiopen._explorer.forecast.shapes import Shapes
from pymiopen._virtual.targets import TARGETS, find_target

IMAGE = "-n 1 -c 256 -H 512 -W 512 -k 256 -y 3 -x 3 -p 1 -q 1"
VIDEO = "conv -n 1 -c 96 --in_d 6 -H 482 -W 834 --fil_d 3 -y 3 -x 3 --spatial_dim 3 -F 1"
NARROW = "conv -n 1 -c 24 -k 24 -y 3 -x 3 -p 1 -q 1 -F 4"
LAST = "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"


def carry(command, wanted, recorded="MI300X", ms=1.0):
    """Returns a prediction of `ms` for every algorithm and direction of a command, scaled to the GPU `wanted`."""
    shapes = Shapes.of(read_key(problem.db_key) for problem in mi.Problem.parse(f"MIOpenDriver {command}"))
    times = np.full((len(shapes), len(Algorithm)), ms)
    prediction = Prediction(times, np.full_like(times, 0.2), np.empty(0), np.empty(0, int))
    return scaled_to_gpu(prediction, shapes, find_target(recorded), find_target(wanted))


@pytest.mark.parametrize(
    ("gpu", "command", "algorithm", "ms"),
    [
        # Issue 5191 of ROCm/legacy-rocm-build on GitHub.
        ("RX 7900 XTX", f"convfp16 {IMAGE} -F 1", Algorithm.MATRIX_WINOGRAD, 2.5),
        ("RX 7900 XTX", f"convbfp16 {IMAGE} -F 1", Algorithm.GEMM, 6.5),
        # instructed-glacier-model/igm-benchmark-GPU on GitHub.
        ("RX 7900 XTX", f"{NARROW} -H 512 -W 512", Algorithm.WINOGRAD, 6.8),
        ("RX 7900 XTX", f"{NARROW} -H 1505 -W 2255", Algorithm.GEMM, 130),
        # boxwrench/lingbot-world-V2-halo on GitHub.
        ("R9700", f"{VIDEO} -k 96", Algorithm.GEMM, 171),
        ("R9700", f"{VIDEO} -k 96", Algorithm.NAIVE, 5032),
        ("R9700", f"{VIDEO} -k 3", Algorithm.NAIVE, 3147),
    ],
)
def test_a_radeons_narrow_range_holds_the_real_time(gpu, command, algorithm, ms):
    times, spreads, *_ = carry(command, gpu)
    assert abs(np.log(times[0, algorithm] / ms)) < spreads[0, algorithm] < np.log(1.5)


@pytest.mark.parametrize(
    "command",
    [
        f"convint8 {IMAGE} -F 1",
        f"convfp16 {IMAGE} -g 256 {LAST}",
        f"convbfp16 {IMAGE} -u 3 -v 2 -l 2 -j 2",
        "conv -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1",
    ],
)
def test_every_algorithm_has_a_time_on_every_new_radeon_and_the_unmeasured_have_wider_ranges(command):
    for gpu in (target for target in TARGETS if target.arch.startswith(("gfx11", "gfx12"))):
        times, spreads, *_ = carry(command, gpu.product, ms=np.nan)
        assert ((times > 0.005) & (times < 1e5)).all()
        assert (spreads[:, Algorithm.IMPLICIT_GEMM] > np.log(1.5)).all()


def test_the_records_of_a_like_radeon_come_before_the_model():
    command = f"convfp16 {IMAGE}"
    assert carry(command, "RX 7900 XT", "RX 7900 XTX", ms=100).times == pytest.approx(119, rel=0.02)
    lacking = carry(command, "RX 7900 XT", "RX 7900 XTX", ms=np.nan)
    assert lacking.times == pytest.approx(carry(command, "RX 7900 XT").times)


def test_the_mi355x_gains_least_on_the_mi300x_in_weight_gradients_of_16_bits():
    def weights_over_forward(command, gpu):
        forward, _, weights = carry(f"{command} {IMAGE} {LAST}", gpu).times[:, Algorithm.IMPLICIT_GEMM]
        return weights / forward

    assert weights_over_forward("convbfp16", "MI355X") > 1.5
    assert weights_over_forward("conv", "MI355X") == weights_over_forward("convbfp16", "MI300A") == 1
