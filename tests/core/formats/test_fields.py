from pymiopen._core.formats.commands import read_command, write_command
from pymiopen._core.formats.find_db import read_records, write_record
from pymiopen._core.formats.keys import read_key, write_key

KEY = "32-7-7-3x3-16-14-14-2-1x1-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-B_g2"


def test_a_backward_key_gives_its_tensors_in_their_forward_roles():
    key = read_key(KEY)
    assert (key.x, key.w.shape, key.y.shape) == (((2, 16, 14, 14), "float16", "NHWC"), (32, 8, 3, 3), (2, 32, 7, 7))
    assert write_key(key) == KEY


def test_a_command_gives_its_fields_and_is_written_from_them():
    command = read_command("convbfp16", "-n 2 -c 4 -k 6 -g 2 -m trans -u 2 -Y 1 -f channels_last -F 5")
    assert (command.w, command.output_padding, command.directions) == (((4, 3, 3, 3), "bfloat16", "NHWC"), (1, 0), 5)
    assert read_command(*write_command(command).split(maxsplit=2)[1:]) == command


def test_a_record_is_read_as_written(tmp_path):
    record = {"GemmBwdRest": (0.25, 1024), "ConvOclBwdWrW2<1>": (1e-05, 0)}
    lines = (
        write_record(key, record, dict.fromkeys(record, "miopenConvolutionBwdDataAlgoGEMM")) for key in ("another", KEY)
    )
    (tmp_path / "db").write_text("".join(lines))
    assert read_records(tmp_path / "db", [KEY, "missing"]) == {KEY: record}
