import pytest

from support import ROOT, cli

pytestmark = pytest.mark.virtual


@pytest.mark.slow
def test_queries_work_on_the_build_in_debian_unstable():
    """That build's path to the kernel compiler is broken, so only tests that compile nothing run on it."""
    files = ("explorer/listing/test_queries.py", "gpu/native/test_library.py")
    done = cli(
        "virtual",
        "run",
        "--suite",
        "unstable",
        "--",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        *(ROOT / "tests" / each for each in files),
        cwd=ROOT,
    )
    assert " passed" in done.stdout
    assert "skipped" not in done.stdout
