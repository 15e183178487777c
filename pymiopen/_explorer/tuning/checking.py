"""mi.check_db: finds damaged, misplaced and slow records in user databases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pymiopen._core.descriptors.sizes import count, milliseconds
from pymiopen._core.formats.find_db import read_records
from pymiopen._core.formats.user_db import FIND_DB, Line, UserDbName, has_virtual_times, read_lines, time_of
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.query import Query, QueryOptions
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.tuning.folders import Paths, as_paths, files_in
from pymiopen._gpu.native.build import user_db_folder
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers.query_tasks import Installation
from pymiopen._ops.solvers.results import Setup
from pymiopen._virtual.targets import TARGETS
from pymiopen.errors import ArgumentError, LibraryNotFoundError, SetupError

_MUCH_SLOWER = 2
_NOISE_MS = 0.02  # how much launch overhead differs between machines
_SHOWN = 30


@dataclass(frozen=True)
class Flaw:
    """Something wrong in a user database.

    Args:
        kind: "damaged", "hidden", "other_gpu", "other_version", "misnamed", "virtual" or "slow".
        file: the file's path.
        line: the line's number; None for the file as a whole.
        text: what is wrong.
    """

    kind: str
    file: str
    line: int | None
    text: str


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    """The result of `mi.check_db` or `mi.merge_db`.

    Args:
        records: the number of sound records, by file: those that were read, or for a merge those that were written.
        flaws: what is wrong; a merge leaves damaged lines out.
        notes: what was compared with what, and what to do.
    """

    records: dict[str, int]
    flaws: list[Flaw]
    notes: list[str]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Table(["file", ">records"], [[name, f"{n:,}"] for name, n in self.records.items()])]
        for kind, number in Counter(flaw.kind for flaw in self.flaws).items():
            flaws = [flaw for flaw in self.flaws if flaw.kind == kind][:_SHOWN]
            first = f", of which the first {_SHOWN}" if number > _SHOWN else ""
            blocks.append(Paragraph(f"{_HEADINGS[kind]}: {number:,}{first}", "heading"))
            blocks += [
                Paragraph(f"{flaw.file}{f':{flaw.line}' if flaw.line else ''}: {flaw.text}", "finding")
                for flaw in flaws
            ]
        if not self.flaws:
            blocks.append(Paragraph("Nothing is wrong.", "verdict"))
        return blocks + [Paragraph(note, "context") for note in self.notes]

    def _in_brief(self) -> str:
        return f"{count(sum(self.records.values()), 'record')}, {count(len(self.flaws), 'flaw')}"


_HEADINGS = {
    "damaged": "Damaged lines",
    "hidden": "Records that MIOpen misses",
    "other_gpu": "Files for another GPU",
    "other_version": "Files for another version of MIOpen",
    "misnamed": "Files that no MIOpen reads",
    "virtual": "Files with virtual times",
    "slow": "Records much slower than AMD's",
}
_REMEDIES = {
    "damaged": "`pymiopen db merge` writes a copy without the damaged lines.",
    "hidden": "`pymiopen db merge` writes a copy in which MIOpen reads these lines.",
    "slow": "A record is used in place of AMD's. Delete a slow one's line, or tune its layer again on an idle GPU.",
}


def damage_flaw(file: Path, line: Line) -> Flaw:
    return Flaw("damaged", str(file), line.number, f"{line.damage}: {line.key[:100]}")


def check_db(paths: Paths | None = None, *, target: str | None = None, database: Database = None) -> Inspection:
    """Finds a user database's damaged lines, its files for another GPU or version, and records much slower than AMD's.

    Args:
        paths: folders or files; by default your own user database.
        target: the GPU that it is meant for; by default the local one or, with none, that which most files name.
        database: the path of a find-db to compare with, in place of the installed one.
    """
    files = files_in(as_paths(user_db_folder() if paths is None else paths))
    records, flaws, notes = {}, list[Flaw](), []
    try:
        query = Query([], QueryOptions.checked(target, None, database), _worker_config(target, files))
        reader, amds = query.installation, query.databases.amds
        notes.append(_compared_with(reader.setup))
    except (LibraryNotFoundError, SetupError) as error:
        if target is not None:
            raise
        reader, amds = None, None
        notes.append(f"Only the lines were checked, as there is no MIOpen to compare with. {error}")
    for file in files:
        try:
            lines = list(read_lines(file))
        except OSError as error:
            raise ArgumentError(f"Cannot read {file}: {error.strerror}.") from None
        sound = [line for line in lines if not line.damage]
        records[str(file)] = len(sound)
        flaws += [damage_flaw(file, line) for line in lines if line.damage]
        flaws += [
            Flaw("hidden", str(file), line.number, f"{line.hidden}: {line.key[:100]}") for line in sound if line.hidden
        ]
        whole = list(_flaws_of_file(file, reader))
        flaws += whole
        if file.name.endswith(FIND_DB) and amds and {flaw.kind for flaw in whole} <= {"other_version", "misnamed"}:
            flaws += _slow_records(file, sound, amds)
    notes += [remedy for kind, remedy in _REMEDIES.items() if any(flaw.kind == kind for flaw in flaws)]
    return Inspection(records, flaws, notes)


def _worker_config(target: str | None, files: Sequence[Path]) -> WorkerConfig:
    """Returns the worker configuration for the target or local GPU; or else for the GPU that most files name."""
    try:
        return config_for(target)
    except LibraryNotFoundError:
        named = Counter(name[:2] for file in files if (name := UserDbName.of(file.name)))
        for gpu, _ in named.most_common():
            for known in TARGETS:
                if (known.arch, known.units) == gpu:
                    return config_for(known.product)
        raise


def _compared_with(setup: Setup) -> str:
    records = f"the records in {setup.database}" if setup.database else "no records of AMD's, as it has none"
    return f"Compared with MIOpen {setup.version} on {setup.arch} with {setup.units} compute units, and {records}."


def _flaws_of_file(file: Path, reader: Installation | None) -> Iterator[Flaw]:
    """Yields the flaws of a file as a whole. `reader` is the MIOpen that is meant to read the file."""
    name, texts = UserDbName.of(file.name), {}
    if has_virtual_times(file):
        texts["virtual"] = "its times are the CPU's, from the virtual device, and no guide to a GPU"
    if name is None:
        texts["misnamed"] = "MIOpen reads only a file named for its GPU and build, like gfx942130.HIP.3_5_1_.ufdb.txt"
    elif reader:
        setup = reader.setup
        # The virtual device's build is not the user's, so only its version counts.
        own = UserDbName.of(reader.user_find_db.name) if reader.user_find_db and not setup.virtual else None
        if (name.arch, name.units) != (setup.arch, setup.units):
            texts["other_gpu"] = (
                f"it is for {name.arch} with {name.units} compute units, not {setup.arch} with {setup.units}"
            )
        elif own and own.build != name.build:
            texts["other_version"] = f"only MIOpen {name.build} reads it, not {own.build}"
        elif name.version != setup.version:
            texts["other_version"] = f"only MIOpen {name.version} reads it, not {setup.version}"
    return (Flaw(kind, str(file), None, text) for kind, text in texts.items())


def _slow_records(file: Path, lines: Sequence[Line], amds: Path) -> Iterator[Flaw]:
    records = read_records(amds, {line.key for line in lines})
    for line in lines:
        theirs = [(time, name) for name, (time, _) in records.get(line.key, {}).items() if time > 0]
        if theirs:
            (time, name), (best, fastest) = min((time_of(v), n) for n, v in line.entries.items()), min(theirs)
            if time > max(_MUCH_SLOWER * best, best + _NOISE_MS):
                yours, amds_best = f"{name} at {milliseconds(time)} ms", f"{fastest} at {milliseconds(best)} ms"
                times = f"{yours}, {time / best:.1f} times AMD's {amds_best}"
                yield Flaw("slow", str(file), line.number, f"{line.key} has {times}")
