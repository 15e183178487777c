import bz2
import gzip
import io
import lzma

import pytest
from hypothesis import given, strategies as st

import pymiopen as mi
from pymiopen._core.formats.logs import MAX_LINE, Entry, scan
from pymiopen._core.formats.text_files import opened_text

FLAGS = "-n 2 -c 16 -H 14 -W 14 -k 32 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1"
COMMAND = f"MIOpenDriver conv {FLAGS}"
LOGGED = f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/{COMMAND}"
KEY = "16-14-14-3x3-32-14-14-2-1x1-1x1-1x1-0-NCHW-FP32-F"


def keys(text):
    return [problem.db_key for problem in mi.Problem.parse(text)]


@pytest.mark.parametrize(
    "text",
    [
        COMMAND,
        LOGGED,
        f"conv {FLAGS}",
        f"user@host:/opt/rocm# MIOPEN_FIND_MODE=1 ./bin/{COMMAND} 2>&1 | tee log",
        f"${COMMAND} ${{TRACE}} $MORE -V 0 > out.txt",
        f'"{COMMAND}"',
        f"**`{COMMAND}`**",
        f"Try {COMMAND}.",
        f"{COMMAND}   -49.56 (-25.4%) 211.09 => 182.50",
        f"{COMMAND}  # slow, unlike -k 64",
        f"MIOpenDriver.exe conv {FLAGS}",
        f"MIOpenDriver: conv {FLAGS}",
        str(COMMAND.split()),
        f"\ufeff[rank3]: \x1b[32m{LOGGED}\x1b[0m\r\n",
        f" 10%|#   | 1/10 [00:01<00:09]\r 20%|##  | 2/10{LOGGED} 30%|###",
        COMMAND.replace(" -k", " \\\n  -k"),
        COMMAND.replace(" -k", "\n-k"),
        COMMAND.replace("-k ", "-k\n"),
        COMMAND.replace("-m ", "-m\n"),
        COMMAND.replace(" -", "\u00a0\u2013"),
        COMMAND.replace(" ", "\t"),
        COMMAND.replace("-n 2", "-n 7 --batchsize=2"),
        COMMAND.replace("-p 1 -q 1", "--pad_mode same"),
        f"{COMMAND} --in_layout nchw --in_d 1 --conv_stride_d 0 -$ 0 -S -1",
        f"I ran MIOpenDriver like this:\n\n{COMMAND}\nPRNG seed: 12345678\nMIOpenDriver bnorm -n 2 -c 3\n",
        f"MIOpenDriver CBAInfer -F 4 {FLAGS.partition(' -m')[0]} -m 3",
        f"conv -> relu - pool\n{LOGGED}\n--epochs 90",
        FLAGS,
        FLAGS.replace(" -k", "\n-k"),
        f"{COMMAND} --math_type 1",
        f"{COMMAND} -M -1",
        f"{LOGGED}MIOpen(HIP): Warning [Other] -k 9",
        "2x16x14x14x1x3x3x1x32x2x1x1x0x1x1x0x1x1x0x0x1xNCHWxFP32xF=ConvAsm3x3U:0,4,4",
        KEY,
        f"{KEY}=GemmFwdRest:0.1,64,miopenConvolutionFwdAlgoGEMM",
        f"MIOpen(HIP): Info2 [FindRecord] Looking for key {KEY} in file x",
        f"{LOGGED}\nMIOpen(HIP): Info2 [FindRecord] Looking for key {KEY} in file x",
    ],
)
def test_text_as_people_paste_it(text):
    assert keys(text) == [KEY]


# The keys here are those that MIOpenDriver 7.2.4 derives.
@pytest.mark.parametrize(
    "command, wanted",
    [
        (
            "conv -n 2 -F 5",
            ["3-32-32-3x3-32-30-30-2-0x0-1x1-1x1-0-NCHW-FP32-F", "32-30-30-3x3-3-32-32-2-0x0-1x1-1x1-0-NCHW-FP32-W"],
        ),
        ("convint8 -n 2", ["3-32-32-3x3-32-30-30-2-0x0-1x1-1x1-0-NCHW-INT8-F"]),
        (
            "convbfp16 -n 1 -_ 3 -! 5 -I NDHWC -f ndhwc -O NDHWC -F 2",
            ["32-3-30-30-3x3x3-3-5-32-32-1-0x0x0-1x1x1-1x1x1-0-NDHWC-NDHWC-NDHWC-BF16-B"],
        ),
        (
            "conv -m trans -n 1 -c 4 -k 8 -g 2 -u 2 -v 2 -X 1 -F 1",
            ["4-32-32-3x3-8-65-66-1-0x0-2x2-1x1-0-NCHW-FP32-B_g2"],
        ),
        ("conv -m trans -H 4 -W 4 -x 1 -y 1 -p 2 -q 2 -F 1", ["3-4-4-1x1-32-1-1-100-2x2-1x1-1x1-0-NCHW-FP32-B"]),
    ],
)
def test_defaults_masks_and_modes(command, wanted):
    assert keys(f"MIOpenDriver {command}") == wanted


@pytest.mark.parametrize(
    "prefix",
    [
        "MIOpen(HIP)",
        "MIOpen",
        "MIOpen(OpenCL)",
        "node7 1234 MIOpen(HIP)   0.013",
        "MIOpen1200.5 (2026-01-02T03:04:05.678Z)",
    ],
)
def test_under_any_prefix_a_logged_transposed_convolution_counts_its_filters_per_group(prefix):
    log = LOGGED.replace("-m conv -g 1", "-m trans -g 2") + f"\nMIOpen(HIP): Info2 [FindRecord] Looking for key {KEY}"
    (problem,) = mi.Problem.parse(log.replace("MIOpen(HIP)", prefix))
    assert problem.y.shape[1] == 64


def test_tf32_is_float32_with_a_key_of_its_own():
    (problem,) = mi.Problem.parse(f"{COMMAND} -M 0")
    assert (problem.x.dtype, problem.allow_tf32, problem.db_key) == ("float32", True, f"{KEY}_cxTF32")
    for text in (problem.db_key, problem.perf_key, problem.driver_command):
        assert mi.Problem.parse(text) == [mi.Problem.from_dict(problem.to_dict())] == [problem]
    assert keys(f"{COMMAND} -M 0".replace("conv -n", "convfp16 -n")) == [problem.replace(dtype="float16").db_key]
    assert "TF32" not in problem.replace(dtype="float16").db_key


def traced(tag=""):
    lines = [
        "miopenStatus_t miopenConvolutionForward(miopenHandle_t, const void *){",
        "\txDesc = {2, 16, 14, 14}, {3136, 196, 14, 1}, packed, ",
        "\twDesc = {32, 16, 3, 3}, {144, 9, 3, 1}, packed, ",
        "\tconvDesc = conv2d, miopenConvolution, miopenPaddingDefault, {1, 1}, {1, 1}, {1, 1}, ",
        "\tyDesc = {2, 32, 14, 14}, {6272, 196, 14, 1}, packed, ",
        "}",
    ]
    return [f"{tag}MIOpen(HIP): {line}\n" for line in lines]


def test_an_api_trace_whole_or_cut_from_several_ranks_and_beside_commands():
    def mixed(*tags):
        return "".join(line for lines in zip(*map(traced, tags), strict=True) for line in lines)

    assert keys("".join(traced())) == keys("".join(traced()[:-1])) == keys("".join(traced()) + LOGGED) == [KEY]
    assert keys(mixed("[rank0]: ", "[rank1]: ")) == keys(mixed("host 11 ", "host 12 ")) == [KEY] * 2
    for text, words in [
        (mixed("", ""), "lines are mixed"),
        ("".join(traced()[:3]), "cut short"),
        ("".join(traced()).replace("{2, 32, 14", "{2, 32, 15"), "yDesc has shape"),
    ]:
        with pytest.raises(mi.ParseError, match=words):
            keys(text)


@pytest.mark.parametrize(
    "text, words",
    [
        (COMMAND.replace("-k 32", "k 32"), "'k 32' lacks its dash"),
        (COMMAND + " k 64", "'k 64' lacks its dash"),
        (COMMAND.replace("-k 32", "-k32"), "-k32 is not a flag"),
        (COMMAND.replace("-k 32", "--out_chanels 32"), "Did you mean --out_channels"),
        (COMMAND.replace("-k 32", "-k"), "-k has no value"),
        (COMMAND.replace("-k 32", "-k 3 2"), "'2' after -k 3"),
        ("MIOpenDriver conv -n 1,024", "'024' after -n 1"),
        ("MIOpenDriver conv -n 1 ...", "neither a flag"),
        (COMMAND.replace("-k 32", "-k $K"), "placeholder"),
        (COMMAND.replace("-k 32", "-k 3.5"), "not a whole number"),
        (COMMAND.replace("-F 1", "-F 9"), "-F 9 .* at most 7"),
        (COMMAND.replace("-g 1", "-g 0"), "-g 0 .* at least 1"),
        (COMMAND.replace("-g 1", "-g 3"), "-g 3 .* must divide"),
        (COMMAND.replace("-y 3", "-y 33"), "filter spans"),
        (COMMAND.replace("-m conv", "-m transposed"), "conv or trans"),
        (COMMAND + " -I NWHC", "-I NWHC .* NCHW or NHWC"),
        (COMMAND + " -D 64", "--in_d"),
        (COMMAND + " --in_d 64", "--spatial_dim 3"),
        (COMMAND + " -U fp8", "cast types"),
        (COMMAND.replace("conv -n", "convfp61 -n"), "Did you mean convfp16"),
        ("MIOpenDriver CBAInfer -F 2 -n 1", "no convolution"),
        ("MIOpenDriver pool -n 1", "not a convolution"),
        (LOGGED[:-30], "cut short|no value"),
        (KEY.replace("-32-14-14", "-32-15-14"), "impossible geometry"),
        (KEY[:-2], "not a whole find-db key"),
        (f"{COMMAND}\n\n{COMMAND} --nope 1", "Line 3"),
        (COMMAND.encode("utf-16").decode("latin-1"), "UTF-16"),
        ("x" * (MAX_LINE + 1), "longer than the limit"),
        (COMMAND + " -M 2", "-M 2 .* at most 1"),
        (KEY + "_si_1-2", "not packed"),
        ("2x16x7x7x1x3x3x1x32x2x1x1x0x2x2x0x1x1x0x0x1xNCHWxFP32xB=A:1", "size of x cannot be told"),
        ("-n 2 -c 3 -H 8 -W 8 -y 2 -x 2 -m max", "Found no"),
        ("MIOpen Error: No invoker was registered for convolution forward.", "Call Find on the same handle"),
        ("hello", "MIOPEN_ENABLE_LOGGING_CMD"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_typo_is_never_another_problem(text, words):
    with pytest.raises(mi.ParseError, match=words):
        mi.Problem.parse(text)


def test_ranks_that_write_into_each_others_lines():
    text = f"{LOGGED}{LOGGED}\n{LOGGED[:-22]}{LOGGED}\n{'y' * 3 * MAX_LINE}\n{LOGGED}"
    entries = (each for each in scan(io.StringIO(text, newline=""), lambda fields: (fields,)) if type(each) is Entry)
    found = [(entry.line, bool(entry.error)) for entry in entries]
    assert found == [(1, False), (1, False), (2, True), (2, False), (3, True), (4, False)]


@given(
    st.lists(
        st.sampled_from(
            [*COMMAND.split(), *KEY.split("-"), KEY, *traced(), "\n", "-", "\\", "9" * 30, "²", "x", "=", "\0"]
        ),
        max_size=30,
    ),
    st.sampled_from(" -"),
)
def test_any_text_gives_problems_or_our_error(words, glue):
    try:
        assert mi.Problem.parse(glue.join(words))
    except mi.ParseError as error:
        assert str(error)


@pytest.mark.parametrize("module", [bz2, gzip, lzma], ids=lambda module: module.__name__)
def test_every_stream_of_a_compressed_file_counts(module, tmp_path):
    path, stream = tmp_path / "log", module.compress(b"one line\n")
    path.write_bytes(stream * 2)
    with opened_text(path, "log") as text:
        assert text.read() == "one line\n" * 2
    path.write_bytes(stream + b"?" + stream[1:])
    with pytest.raises(mi.ArgumentError, match="cut short or damaged"), opened_text(path, "log") as text:
        text.read()
