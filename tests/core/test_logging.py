"""The "pymiopen" logger."""

import logging
import re

import pytest

import pymiopen as mi
from support import always_searching, python, sample


@always_searching
def a_logged_convolution():
    logging.basicConfig(level=logging.DEBUG, format="%(levelname)s %(message)s")
    x, w = sample((2, 5, 9, 9)), sample((3, 5, 3, 3))
    mi.conv(x, w)
    mi.softmax(x)
    logging.getLogger().info("warm")
    mi.conv(x, w)
    mi.softmax(x)


@pytest.mark.virtual
@pytest.mark.slow
def test_each_decision_has_its_reason_and_time_and_a_warm_call_has_none(default_mode, tmp_path):
    cold, warm = default_mode(a_logged_convolution, MIOPEN_CUSTOM_CACHE_DIR=str(tmp_path)).stderr.split("INFO warm\n")
    for line in (
        r"INFO Loading MIOpen: \S+ from \S+libMIOpen.*found by",
        r"INFO Starting a worker for \w+, in case MIOpen crashes: process \d+",
        r"INFO Searching for forward .*, as no record has its fastest solver: \w+ \S+ ms",
        r"DEBUG Compiling \w+ for forward float32",
        r"INFO Choosing a solver for forward .*: \w+, by the times of a search",
        r"DEBUG Checking \w+, which has no verdict for .*: right",
    ):
        assert re.search(rf"^{line}.* \(\d+\.\d ms\)$", cold, re.MULTILINE), line
    assert re.search(r"INFO \S+ kernel runs softmax", cold)
    assert warm == ""


def test_it_is_silent_until_it_is_asked_for():
    code = "import logging, numpy as np, pymiopen as mi; logging.basicConfig(); mi.conv(*np.ones((2, 3, 3, 3, 3), 'f'))"
    assert "pymiopen:" not in python(code).stderr
