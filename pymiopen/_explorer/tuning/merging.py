"""mi.merge_db: joins user databases, keeping each solver's best time."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pymiopen._core.descriptors.sizes import count
from pymiopen._core.files import atomic_path
from pymiopen._core.formats.keys import read_key
from pymiopen._core.formats.perf_keys import write_perf_key
from pymiopen._core.formats.user_db import (
    FIND_DB,
    VIRTUAL_MARK,
    Line,
    has_virtual_times,
    read_lines,
    time_of,
    write_line,
)
from pymiopen._explorer.tuning import folders
from pymiopen._explorer.tuning.checking import Flaw, Inspection, damage_flaw
from pymiopen._explorer.tuning.folders import Paths
from pymiopen.errors import ArgumentError, ParseError


class _MergedDatabases:
    def __init__(self, files: Iterable[Path]) -> None:
        self._perf_db_stems = {_stem(file) for file in files if not file.name.endswith(FIND_DB)}
        self.files: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)  # by file name, key, solver
        self._timed_in: dict[tuple[str, str, str], Path] = {}  # the best time's folder, by stem, perf-db key and solver

    def add_find_db_line(self, file: Path, line: Line) -> None:
        record = self.files[file.name].setdefault(line.key, {})
        better = {
            solver: entry
            for solver, entry in line.entries.items()
            if solver not in record or time_of(entry) < time_of(record[solver])
        }
        record |= better
        if better and _stem(file) in self._perf_db_stems:
            with contextlib.suppress(ParseError):
                stem, key = _stem(file), write_perf_key(read_key(line.key))
                self._timed_in |= {(stem, key, solver): file.parent for solver in better}
        self.files[file.name][line.key] = dict(sorted(record.items(), key=lambda entry: time_of(entry[1])))

    def add_perf_db_line(self, file: Path, line: Line) -> None:
        """Adds a perf-db line, preferring parameters from the folder with the best time. Add all find-dbs first."""
        record = self.files[file.name].setdefault(line.key, {})
        for solver, entry in line.entries.items():
            if solver not in record or self._timed_in.get((_stem(file), line.key, solver)) == file.parent:
                record[solver] = entry


def _stem(file: Path) -> str:
    return file.name.rsplit(".", 2)[0]


def merge_db(paths: Paths, output: str | os.PathLike[str]) -> Inspection:
    """Joins user databases into a new folder, and changes none of them.

    Files of the same name become one. Each solver keeps its best time for a problem, and the parameters tuned with it.

    Args:
        paths: folders, which are searched to any depth, or files.
        output: a folder that does not exist or is empty.
    """
    given, (folder,) = folders.as_paths(paths), folders.as_paths([output])
    files = folders.files_in(given)
    virtual = list(filter(has_virtual_times, files))
    if 0 < len(virtual) < len(files):
        raise ArgumentError(f"{virtual[0]} has virtual times, the CPU's, which cannot be merged with a GPU's.")
    try:
        _require_new(folder, given)
        folders.require_same_kind_of_times(folder, virtual=bool(virtual))
        merged, flaws = _MergedDatabases(files), list[Flaw]()
        for file in sorted(files, key=lambda file: not file.name.endswith(FIND_DB)):
            add = merged.add_find_db_line if file.name.endswith(FIND_DB) else merged.add_perf_db_line
            for line in read_lines(file):
                if line.damage:
                    flaws.append(damage_flaw(file, line))
                else:
                    add(file, line)
        texts = {name: "".join(map(write_line, records, records.values())) for name, records in merged.files.items()}
        _write(folder, texts | ({VIRTUAL_MARK: folders.VIRTUAL_WARNING} if virtual else {}))
    except OSError as error:
        raise ArgumentError(f"Cannot merge into {folder}: {error}.") from None
    notes = [f"Merged {count(len(files), 'file')} into {folder}. To use it: MIOPEN_USER_DB_PATH={folder.absolute()}"]
    notes += ["The damaged lines were left out."] if flaws else []
    notes += [folders.VIRTUAL_WARNING.strip()] if virtual else []
    notes += [
        f"{sqlite} is a SQLite file, and was not merged." for path in given for sqlite in sorted(path.rglob("*.udb"))
    ]
    return Inspection({str(folder / name): len(records) for name, records in merged.files.items()}, flaws, notes)


def _require_new(folder: Path, inputs: Iterable[Path]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ArgumentError(f"{folder} exists and is not an empty folder. A merge writes only a new one.")
    for path in inputs:
        if folder.resolve().is_relative_to(path.resolve()):
            raise ArgumentError(f"{folder} is within {path}, which is an input. Name a folder outside it.")


def _write(folder: Path, texts: dict[str, str]) -> None:
    """Writes the files into a new folder, which appears whole or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(folder) as draft:
        draft.mkdir()
        for name, text in texts.items():
            (draft / name).write_text(text)
