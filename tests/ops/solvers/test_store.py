"""The store of verdicts and measurements."""

import subprocess
import sys
from pathlib import Path

import pytest

from pymiopen._ops.solvers import store
from pymiopen._ops.solvers.store import Store


def test_it_stays_within_its_bound_and_keeps_the_newest(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_ENTRIES", 50)
    kept = Store(tmp_path / "store")
    for number in range(2000):
        kept.write("topic", str(number), "x" * 5000)
    assert sorted(map(int, Store(kept.path).read("topic"))) == list(range(1950, 2000))
    assert kept.path.stat().st_size < 300_000


def test_processes_that_write_at_once_lose_nothing(tmp_path):
    program = Path(__file__).parent / "programs/write_to_store.py"
    writers = [subprocess.Popen([sys.executable, program, tmp_path / "store", name]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(Store(tmp_path / "store").read("topic")) == 1200


@pytest.mark.parametrize("damage", ["deleted", "overwritten", "cut"])
def test_a_damaged_or_deleted_file_is_started_again(damage, tmp_path):
    kept = Store(tmp_path / "store")
    for number in range(100):
        kept.write("old", str(number), "x" * 500)
    if damage == "deleted":
        kept.path.unlink()
    else:
        kept.path.write_bytes(b"?" * 9000 if damage == "overwritten" else kept.path.read_bytes()[:9000])
        kept = Store(kept.path)
    for name in "abc":
        kept.write("new", name, "right")
    assert kept.read("new") == dict.fromkeys("abc", "right")
    assert "c" in Store(kept.path).read("new")
