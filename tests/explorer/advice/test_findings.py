"""Each remedy, once followed, must make its finding go."""

import re

import pytest

import pymiopen as mi
from support import spec

pytestmark = pytest.mark.virtual

LAST = " -I NHWC -f NHWC -O NHWC"


def findings(command, target, rocm=None):
    return {finding.kind: finding for finding in mi.explore(command, target=target, rocm=rocm).findings}


@pytest.mark.without_ck
def test_what_only_debians_build_lacks_gives_no_advice():
    solutions = mi.explore("convfp16 -n 128 -c 512 -H 28 -W 28 -k 128 -y 1 -x 1 -F 1" + LAST, target="gfx942")
    assert (solutions.expected.time_ms, solutions.pick.naive, solutions.findings) == (0.0342388, True, [])
    assert str(solutions).count("not AMD's own build") == 1


def test_a_video_is_split_along_its_depth_in_either_layout():
    video = "convfp16 -n 1 -c 96 -H 482 -W 834 -k 96 --fil_d 3 -y 3 -x 3 --spatial_dim 3 -F 1 --in_d "
    assert (
        "4 overlapping slices along D, each of one image and 3 long"
        in findings(video + "6", "gfx1100", "7.2")["only_naive"].remedy
    )
    assert mi.explore(video + "3", target="gfx1100", rocm="7.2").expected.name == "GemmFwdRest"
    last = findings(video + "6 -I NDHWC -f NDHWC -O NDHWC", "gfx1100", "7.2")["only_naive"]
    assert "GemmFwdRest, channels-first (NCDHW) and in 4 pieces along D" in last.remedy
    assert "Without pymiopen" not in last.remedy  # as the other layout alone is as slow


@pytest.mark.parametrize("batch", [240, 140])
def test_the_pieces_advised_are_free_of_the_fault(batch):
    layer = f"convfp16 -c 1024 -H 162 -W 92 -k 1024 -p 1 -q 1 -F 4{LAST} -n "
    assert "x.split(70)" in findings(f"{layer}{batch}", "gfx942")["known_wrong"].remedy
    assert findings(f"{layer}70", "gfx942") == {}
    assert "known_wrong" in findings(f"{layer}71", "gfx942")


def test_a_fault_that_no_split_cures_is_switched_off(monkeypatch):
    grouped = "convfp16 -n 1 -c 32 -H 14 -W 28 -k 32 -p 1 -q 1 -g 2 -F 1"
    assert "known_wrong" not in findings(grouped, "gfx1201")  # as 7.13 has mended it
    remedy = findings(grouped, "gfx1201", "7.2")["known_wrong"].remedy
    monkeypatch.setenv(*re.search(r"(MIOPEN_\w+)=(\d)", remedy).groups())
    assert findings(grouped, "gfx1201", "7.2") == {}


def test_a_launch_past_the_gpus_limit():
    patches = "convbfp16 -c 3 --in_d 2 -H 14 -W 14 -k 1280 --fil_d 2 -y 14 -x 14 -u 14 -v 14 --spatial_dim 3 -F 1 -n "
    piece = int(re.search(r"split\((\d+)\)", findings(patches + "458752", "gfx942")["launch_limit"].remedy)[1])
    assert piece * 1280 * 256 < 2**32 <= (piece + 1) * 1280 * 256
    assert "launch_limit" not in findings(f"{patches}{piece}", "gfx942")


def test_layout_advice_needs_a_clear_gain_and_never_circles():
    layer = "convfp16 -n 24 -c 96 -H 40 -W 40 -k 160 -p 1 -q 1 -F 1"
    found = mi.compare(layer, targets="MI300X", batch=[1, 24, 256], size=[7, 40], layouts=["NCHW", "NHWC"])
    advised = 0
    for pair in zip(found[::2], found[1::2], strict=True):
        for own, other in pair, pair[::-1]:
            if advice := [each for each in own.findings if each.kind == "faster_layout"]:
                advised += 1
                assert 1.1 * other.expected.time_ms < own.expected.time_ms
                assert "faster_layout" not in {each.kind for each in other.findings}
                assert ("PYTORCH_MIOPEN_SUGGEST_NHWC=1" in advice[0].remedy) == (other.problem.layout == "NHWC")
    assert 0 < advised <= len(found) / 2


def test_slices_are_not_joined_on_a_gpu_that_cannot_hold_them():
    x, w = mi.TensorSpec((1, 96, 1024, 1024, 1024), "float16"), mi.TensorSpec((32, 96, 3, 3, 3), "float16")
    remedies = {finding.kind: finding.remedy for finding in mi.explore(x, w, target="MI300X").findings}
    assert "in the host's memory" in remedies["tensor_memory"]
    assert not any("torch.cat" in remedy for remedy in remedies.values())


@pytest.mark.parametrize("rocm", ["7.2", None])
def test_float16_is_advised_where_it_gets_winograd_and_needs_little_workspace(rocm):
    layer = " -n 1 -c 256 -H 1024 -W 1024 -k 256 -p 1 -q 1 -F 1"
    found = findings("convbfp16" + layer, "RX7900XTX", rocm)
    assert "torch.float16" in found["faster_dtype"].remedy
    better = mi.explore("convfp16" + layer, target="RX7900XTX", rocm=rocm)
    assert better.expected.name == "ConvWinoFuryRxS<2-3>"
    assert better.expected.workspace_size < 1 << 20


def test_enable_is_the_action_with_the_time_before_and_after():
    layer = mi.Problem(spec(1, 96, 6, 482, 834, dtype="bfloat16"), spec(96, 96, 3, 3, 3, dtype="bfloat16"))
    options = {"target": "RX9070XT", "rocm": "7.2"}
    (action,) = [action for action in mi.sweep([layer] * 3, **options).actions if "enable" in action.code]
    whole, piece = (
        mi.explore(problem, **options).expected for problem in (layer, layer.replace(x_shape=(1, 96, 3, 482, 834)))
    )
    assert action.code == "import pymiopen as mi; mi.torch.enable()"
    assert "in 4 pieces along D" in action.text
    assert " ms before and " in action.text
    assert 4 * piece.time_ms < whole.time_ms - action.saves_ms / 3 < 4 * piece.time_ms + 10  # with the copies


def test_a_huge_workspace_that_fits_is_found_too():
    layer = mi.Problem(spec(1, 96, 3, 482, 834), spec(96, 96, 3, 3, 3))
    (finding,) = [finding for finding in mi.explore(layer, target="RX9070XT").findings if "workspace" in finding.kind]
    assert "enable" in finding.code
    assert (finding.kind, finding.text) == ("huge_workspace", "GemmFwdRest would take 3.9 GiB of workspace.")
