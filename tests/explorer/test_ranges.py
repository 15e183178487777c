"""mi.compare over sizes, and the command line over targets."""

import itertools
import json
import re

import pytest

import pymiopen as mi
from support import ROOT, cli, sample, spec, torch_conv

PROBLEM = mi.Problem(spec(2, 4, 9, 9), spec(6, 4, 3, 3), padding=1, stride=2)


def test_every_combination_has_its_own_shapes():
    found = mi.compare(PROBLEM, batch=iter([1, 32]), channels=8, filters=range(4, 9, 4), size=[7, (14, 28)])
    table = found.to_pandas()
    wanted = list(itertools.product([1, 32], [8], [4, 8], [(7, 7), (14, 28)]))
    assert list(table[["batch", "channels", "filters", "size"]].itertuples(index=False, name=None)) == wanted
    assert found[-1].problem == mi.Problem(spec(32, 8, 14, 28), spec(8, 8, 3, 3), padding=1, stride=2)
    assert "32x8x14x28 * 8x8x3x3" in found._repr_html_()
    assert "2x4x9x9" not in found._repr_html_()


@pytest.mark.parametrize(
    "w, geometry, resized, groups",
    [
        ((8, 1, 3, 3), {"groups": 4}, (24, 1, 3, 3), 12),
        ((6, 2, 2, 2), {"groups": 2, "padding": "same"}, (6, 6, 2, 2), 2),
        ((4, 3, 3, 3), {"groups": 2, "transposed": True, "stride": 2, "output_padding": 1}, (12, 3, 3, 3), 2),
    ],
)
def test_the_kind_of_layer_stays(w, geometry, resized, groups):
    (found,) = mi.compare(mi.Problem(spec(2, 4, 9, 9), spec(*w), **geometry), channels=12)
    assert (found.problem.w.shape, found.problem.groups) == (resized, groups)
    wanted = torch_conv(sample((2, 12, 9, 9)), sample(resized), **geometry | {"groups": groups})
    assert found.problem.y.shape == wanted.shape


@pytest.mark.parametrize(
    "ranges, words",
    [
        ({"batch": []}, "batch has no values"),
        ({"batch": [0]}, "batch"),
        ({"batch": "12"}, "batch"),
        ({"size": [(1, 2, 3)]}, "2 spatial axes"),
        ({"batch": itertools.count(1)}, "10,000 combinations"),
    ],
)
def test_bad_ranges(ranges, words):
    with pytest.raises(mi.Error, match=words):
        mi.compare(PROBLEM, **ranges)


@pytest.mark.virtual
def test_repeating_the_target_compares():
    text = cli("explore", "--target", "MI210", "--target", "Radeon AI PRO R9700", PROBLEM.driver_command).stdout
    rows = [line for line in text.splitlines() if " forward " in line and line.split()[0] in ("MI210", "Radeon")]
    assert len(rows) == 2
    assert "gfx90a" in text
    assert "gfx1201" in text


@pytest.mark.parametrize("name", ["gfx1033", "gfx90c", "gfx941", "MI500", "RX7500XT"])
def test_another_gpu_is_never_suggested_as_a_spelling(name):
    with pytest.raises(mi.ArgumentError, match="is not a known target. Known"):
        mi.explore(PROBLEM, target=name)


@pytest.mark.virtual
def test_the_plot_has_a_line_for_each_layout_over_the_batch():
    layer = "convfp16 -n 24 -c 96 -H 40 -W 40 -k 160 -p 1 -q 1 -F 1"
    found = mi.compare(layer, targets="MI300X", batch=[64, 4, 16], layouts=["NCHW", "NHWC"])
    lines = {line.get_label(): line for line in found.plot().axes[0].lines}
    times = {(each.problem.x.shape[0], each.problem.layout): each.expected.time_ms for each in found}
    for layout in "NCHW", "NHWC":
        assert lines[layout].get_xydata().tolist() == [[batch, times[batch, layout]] for batch in (4, 16, 64)]


@pytest.mark.virtual
def test_releases_are_compared_for_a_problem_and_for_a_model():
    wan = "conv -n 1 -c 96 --in_d 6 -H 482 -W 834 -k 96 --fil_d 3 -y 3 -x 3 --spatial_dim 3 -F 1"
    table = mi.compare(wan, targets=["R9700"], rocm=["7.2", "7.14"])
    assert [solutions.expected.name for solutions in table] == ["ConvDirectNaiveConvFwd", "GemmFwdRest"]
    assert table.to_pandas().rocm.tolist() == ["7.2", "7.14"]
    words = ["compare", "--target", "R9700", "--rocm", "7.2", "--rocm", "7.14"]
    assert re.search(r"R9700 +7\.14 .* GemmFwdRest", cli(*words, *wan.split(), env={"COLUMNS": "200"}).stdout)
    reports = json.loads(cli(*words, "--json", ROOT / "examples/small_model.log").stdout)["reports"]
    assert [report["setup"]["rocm"] for report in reports] == ["7.2", "7.14"]
    assert "R9700 with ROCm 7.14" in str(
        mi.compare(ROOT / "examples/small_model.log", targets="R9700", rocm=["7.2", "7.14"])
    )
    with pytest.raises(mi.ArgumentError, match="one target and release"):
        mi.compare(wan, targets="R9700", rocm=["7.2", "7.14"], libraries=["debian", "unstable"])
