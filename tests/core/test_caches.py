"""Every cache on disk has a bound."""

import os
import re

import pytest

from pymiopen._core import caches
from pymiopen._virtual import pruning
from support import ROOT

KIB_64 = os.urandom(1 << 16)


@pytest.mark.parametrize("inside", ["", "a file"], ids=["files", "folders"])
def test_the_least_recently_used_entries_make_room(inside, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(caches.MOST_BYTES, "kernels", 230_000)
    for age, name in enumerate("abc"):
        entry = caches.cache_entry("kernels", name)
        (entry / inside).parent.mkdir(parents=True, exist_ok=True)
        (entry / inside).write_bytes(KIB_64)
        os.utime(entry, (age, age))
    caches.cache_entry("kernels", "a")
    caches.cache_entry("kernels", "d").write_bytes(KIB_64)
    caches.cache_entry("kernels", "e")
    assert sorted(path.name for path in entry.parent.iterdir()) == ["a", "c", "d"]


def test_the_virtual_devices_kernels_go_once_too_many_unless_a_process_uses_them(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_BYTES", 100_000)
    for name, files in {"few": 1, "many": 2, "in use": 2}.items():
        (tmp_path / name).mkdir()
        for number in range(files):
            (tmp_path / name / str(number)).write_bytes(KIB_64)
    pruning.hold(tmp_path / "in use")
    for folder in list(tmp_path.glob("*/")):
        pruning.hold_within_bound(folder)
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["few", "in use"]


def test_the_manual_states_each_bound():
    rows = dict(re.findall(r"^\| `([\w-]+)` \|.*\| (\d+ [MG]iB) \|$", (ROOT / "docs/installing.md").read_text(), re.M))
    for folder, most in caches.MOST_BYTES.items():
        assert rows[folder] == (f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB")
