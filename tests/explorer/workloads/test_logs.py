"""What a log shows besides its convolutions: the find mode, and norms that compile for each shape."""

import pytest

from pymiopen._explorer.workloads.logs import read_logs

CONV = "MIOpenDriver conv -n 1 -c 2 -H 5 -W 5 -k 2 -y 3 -x 3 -F 1 -t 1"
RUN, FIND = (f"MIOpen(HIP): Command [LogCmd{call}] ./bin/{CONV}" for call in ("Convolution", "FindConvolution"))
IMMEDIATE = "MIOpen(HIP): Info [ConvolutionForwardImmediate] solver_id = GemmFwdRest, workspace = 0"


def setting(mode, variable="MIOPEN_FIND_MODE"):
    return f"MIOpen(HIP): Info [] {variable} = {mode}"


def traced_call(function, **arguments):
    lines = [f"miopenStatus_t {function}(miopenHandle_t){{", *(f"\t{k} = {v}" for k, v in arguments.items()), "}"]
    return "".join(f"MIOpen(HIP): {line}\n" for line in lines)


@pytest.mark.parametrize(
    "lines, mode",
    [
        ([FIND, RUN], None),
        ([setting("DYNAMIC_HYBRID(5)"), setting("FAST(2)", "MIOPEN_FIND_MODE_FUSION"), FIND, RUN], "DYNAMIC_HYBRID"),
        ([setting("NORMAL(1)"), RUN], "NORMAL"),
        ([setting("DYNAMIC_HYBRID(5)"), RUN + " -S 85"], "immediate"),
        ([RUN, IMMEDIATE], "immediate"),
        ([traced_call("miopenConvolutionForwardImmediate")], "immediate"),
        ([CONV + " -S 85"], None),
        ([setting("FAST(2)"), FIND + " -S 0", RUN + " -S 85"], "FAST"),
        (["MIOpen(HIP): Info [FindConvFwdAlgorithm] requestAlgoCount = 1", IMMEDIATE], None),
    ],
)
def test_the_find_mode(lines, mode):
    found = read_logs("\n".join(lines) + "\n")
    assert (found.find_mode, found.notes) == (mode, [])


@pytest.mark.parametrize(
    "modes, mode, note",
    [
        (["FAST(2)", None, "FAST(2)"], "FAST", ""),
        (["FAST(2)", "HYBRID(3)"], None, "FAST and HYBRID"),
        (["TRUST_VERIFY(6)"], None, "MIOPEN_FIND_MODE=TRUST_VERIFY"),
    ],
)
def test_find_modes_that_differ_or_are_unknown(modes, mode, note):
    found = read_logs([f"{setting(each) if each else ''}\n{RUN}\n" for each in modes])
    assert (found.find_mode, len(found.notes), note in "".join(found.notes)) == (mode, bool(note), True)


def norms_of(logs):
    return {left.what: (left.calls, left.compiles, left.sizes) for left in read_logs(logs).left_out}


def test_norms_in_training_are_counted_by_shape_over_all_logs():
    def norm(batch, channels, length, rest):
        flags = f"-n {batch} -c {channels} -H {length} -W 1 -m 1 {rest} --layout NCHW"
        return f"MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm {flags}\n"

    voice = [norm(1, 128, length, "--forw 1 -b 0 -r 1") * 2 for length in range(100, 120)]
    steps = ("--forw 1 -b 0 -s 1 -r 1", "--forw 0 -b 1 -r 1", "--forw 2 -b 0")
    training = "".join(norm(1, channels, 7, step) for channels in (8, 16, 32) for step in steps)
    assert norms_of([*voice, training]) == {
        "instance norm": (40, 20, 20),
        "batch norm in training": (6, 3, 1),
        "bnorm": (3, 0, 0),
    }


def test_norms_in_an_api_trace():
    calls = (
        traced_call(f"miopenBatchNormalization{step}", xDesc=f"{{2, 8, {n}, 1}}, {{{8 * n}, {n}, 1, 1}}, packed,")
        for n in (5, 6)
        for step in ("ForwardTraining", "Backward")
    )
    assert norms_of("".join(calls)) == {"batch norm in training": (4, 2, 2)}
