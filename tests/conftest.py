import itertools
import random
import signal

import pytest
from hypothesis import HealthCheck, settings

from pymiopen._ops.solvers import store
from pymiopen._virtual.targets import current_target
from support import has_ck, in_new_process

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell ignores Ctrl-C for what it starts in the background, and child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def mark_slow_cases(items):
    """The quick cases of a test are drawn by its name, so they are the same in every run."""
    for name, cases in itertools.groupby(items, lambda item: item.originalname):
        cases = [case for case in cases if not case.get_closest_marker("slow")]
        if cases and (marker := cases[0].get_closest_marker("quick_cases")):
            for case in random.Random(name).sample(cases, max(len(cases) - marker.args[0], 0)):
                case.add_marker("slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """On an AMD GPU, leaves out what only the virtual device can show. With neither, every test of MIOpen fails."""
    mark_slow_cases(items)
    for item in items:
        if "default_mode" in item.fixturenames:
            item.add_marker("in_default_mode")
    unfit = ["virtual", "without_ck"] if current_target() is None else ["without_ck"] if has_ck() else []
    left_out = [item for item in items if any(map(item.get_closest_marker, unfit))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def quiet(capfd):
    """Fails a test in which anything is written to stderr."""
    yield
    assert capfd.readouterr().err == ""


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    """Gives this process a store with no verdicts and no measurements."""
    empty = store.Store(tmp_path / "store.sqlite")
    monkeypatch.setattr(store, "shared", lambda: empty)
    return empty


@pytest.fixture
def default_mode(tmp_path):
    """Calls a function in a new process, in MIOpen's default mode. A test's processes share a new user database."""
    (tmp_path / "db").mkdir()

    def call(function, *arguments, **variables):
        variables = {"MIOPEN_USER_DB_PATH": str(tmp_path / "db"), "MIOPEN_FIND_MODE": "DYNAMIC_HYBRID"} | variables
        return in_new_process(function, *arguments, env=variables)

    return call
