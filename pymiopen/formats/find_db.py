"""The records of a find-db file."""

import re
from collections.abc import Collection
from pathlib import Path

Record = dict[str, tuple[float, int]]
"""A solver's milliseconds and workspace bytes, by its name."""


def read_records(database: Path, keys: Collection[str]) -> dict[str, Record]:
    """The records that a find-db file has for these keys, in one pass over it."""
    wanted, records = {key.encode() for key in keys}, {}
    with database.open("rb") as lines:
        for line in lines:
            if line[: line.find(b"=")] in wanted:
                key, _, text = line.decode(errors="replace").partition("=")
                entries = re.findall(r"([^;:]+):(\d+\.?\d*(?:e[-+]?\d+)?),(\d+),", text)
                records[key] = {name: (float(time), int(size)) for name, time, size in entries}
    return records


def write_record(key: str, record: Record, algorithm: str) -> str:
    """One line of a find-db file. `algorithm` is MIOpen's name, such as miopenConvolutionFwdAlgoDirect."""
    entries = (f"{name}:{time},{size},{algorithm}" for name, (time, size) in record.items())
    return f"{key}={';'.join(entries)}\n"
