"""Converts commands of MIOpen's test_conv2d and test_conv3d, which bug reports quote, to MIOpenDriver commands."""

import re

from pymiopen.errors import ParseError

TEST_COMMAND = re.compile(r"\btest_(?:immed_)?conv([23])d(?:_find2)?\s(?=.*--input)")
_NAMES = {"half": "convfp16", "bfloat16": "convbfp16", "int8": "convint8"}
_DIRECTIONS = {"forward": 1, "backward-data": 2, "backward-weights": 4}
_SAME = {"group-count": "group_count", "cmode": "mode", "pmode": "pad_mode"}


def as_driver_command(rank: int, text: str) -> tuple[str, str]:
    """Returns the MIOpenDriver command name and flags that match the test's flags in `text`."""
    given = {name: values.split() for name, values in re.findall(r"--([\w-]+)((?:\s+\w+)*)", text)}
    axes = "dhw"[-rank:]
    lists = {
        "input": ["batchsize", "in_channels", *(f"in_{axis}" for axis in axes)],
        "weights": ["out_channels", "", *(f"fil_{axis}" for axis in axes)],
        "pads_strides_dilations": [f"{name}_{axis}" for name in ("pad", "conv_stride", "dilation") for axis in axes],
    }
    flags = {"spatial_dim": str(rank)}
    for name, meanings in lists.items():
        if len(given.get(name, ())) != len(meanings):
            raise ParseError(f"--{name} of test_conv{rank}d needs {len(meanings)} numbers.")
        flags |= zip(meanings, given[name], strict=True)
    for name in (*_SAME, "in_layout", "fil_layout", "out_layout"):
        flags |= {_SAME.get(name, name): value for value in given.get(name, [])[:1]}
    if flags.get("mode", "conv") not in ("conv", "convolution"):
        raise ParseError(f"--cmode {flags['mode']:.20} of test_conv{rank}d is not read. Give MIOpenDriver's command.")
    flags |= {
        "mode": "conv",
        "forw": str(sum(bit for name, bit in _DIRECTIONS.items() if f"disable-{name}" not in given)),
    }
    command = next((command for flag, command in _NAMES.items() if flag in given), "conv")
    return command, "".join(f" --{name} {value}" for name, value in flags.items() if name)
