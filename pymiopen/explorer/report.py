"""Report: a model's layers and their solutions, and the files that it is saved as."""

import csv
import io
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pymiopen.errors import ArgumentError, Error, ParseError
from pymiopen.explorer import summary, tables
from pymiopen.explorer.comparison import summary as flat_summary
from pymiopen.explorer.display import Block, Displayed, optional
from pymiopen.explorer.logs import BadLine
from pymiopen.explorer.records import Setup
from pymiopen.explorer.solutions import Solution, Solutions
from pymiopen.spec.problem import Problem

FORMAT, FORMAT_VERSION = "pymiopen sweep", 1


@dataclass(frozen=True)
class Layer:
    """A distinct problem of the model. `other` is the same problem in the other layout."""

    solutions: Solutions
    calls: int
    other: Solutions

    @property
    def problem(self) -> Problem:
        return self.solutions.problem

    @property
    def pick(self) -> Solution | None:
        return self.solutions.pick

    @property
    def naive(self) -> bool:
        return self.pick is not None and self.pick.solver.naive

    @property
    def failure(self) -> str:
        """What went wrong when the pick was compiled or verified."""
        pick = self.pick
        if pick and pick.compilation and not pick.compilation.ok:
            return f"compiling {pick.compilation.status}: {pick.compilation.message}"
        if pick and pick.verification and pick.verification.failed:
            return f"{pick.verification.verdict}: {pick.verification.message}"
        return ""


class Total(NamedTuple):
    """Milliseconds over all calls of the layers that have a time, and the number of layers that have none."""

    time_ms: float
    untimed: int


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    sources: list[str]
    layers: list[Layer]
    bad_lines: list[BadLine]  # the first 100
    bad_count: int

    @property
    def setup(self) -> Setup:
        return self.layers[0].solutions.setup

    @property
    def workspace_size(self) -> int:
        """The one workspace that serves every layer's pick."""
        return max((layer.pick.workspace_size or 0 for layer in self.layers if layer.pick), default=0)

    def time_of(self, solution: Solution | None) -> float | None:
        """A time that means something on a GPU: measured there, or recorded."""
        return (
            None
            if solution is None
            else solution.recorded_ms
            if solution.time_source == "virtual"
            else solution.time_ms
        )

    def total(self, time: Callable[[Layer], float | None] | None = None) -> Total:
        """By default, of each layer's pick."""
        times = [(time(layer) if time else self.time_of(layer.pick), layer.calls) for layer in self.layers]
        return Total(
            sum(each * calls for each, calls in times if each is not None), sum(each is None for each, _ in times)
        )

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for layer in self.layers:
            other, results = flat_summary(layer.other), tables.flat(layer.pick) if layer.pick else {}
            row = {"problem": str(layer.problem), "calls": layer.calls, **flat_summary(layer.solutions)}
            row |= {name: results.get(name) for name in ("spread_ms", "compiled", "verdict", "error")}
            row |= {
                f"other_{name}": other[name]
                for name in ("layout", "solver", "time_ms", "time_source", "best_recorded_ms")
            }
            rows.append(
                row
                | {
                    "findings": " ".join(each.kind for each in layer.solutions.findings),
                    "command": tables.command(layer.problem),
                }
            )
        return rows

    def to_pandas(self) -> Any:
        return optional("pandas", "notebook").DataFrame(self.rows())

    def to_csv(self) -> str:
        rows, text = self.rows(), io.StringIO()
        writer = csv.DictWriter(text, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def to_html(self) -> str:
        """One page that needs no other file."""
        return summary.page(self)

    def to_json(self) -> str:
        total = self.total()
        layers = [
            {"calls": each.calls, **each.solutions.to_dict(brief=True), "other_layout": each.other.to_dict(brief=True)}
            for each in self.layers
        ]
        data = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "sources": self.sources,
            "setup": asdict(self.setup),
            "totals": {
                "time_ms": total.time_ms,
                "layers_without_time": total.untimed,
                "workspace_size": self.workspace_size,
            },
            "bad_count": self.bad_count,
            "bad_lines": [asdict(each) for each in self.bad_lines],
            "layers": layers,
        }
        return json.dumps(data, indent=1) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, CSV or HTML, by the file's ending."""
        writer = {".json": self.to_json, ".csv": self.to_csv, ".html": self.to_html}.get(Path(path).suffix.lower())
        if writer is None:
            raise ArgumentError(f"{path} must end in .json, .csv or .html.")
        write(Path(path), writer())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Reads a report saved as JSON."""
        try:
            data = json.loads(Path(path).read_bytes())
            if data["format"] != FORMAT:
                raise ValueError(f"its format is {data['format']!r:.60}")
            newer = data["format_version"] > FORMAT_VERSION
            if not newer:
                layers = [
                    Layer(Solutions.from_dict(each), each["calls"], Solutions.from_dict(each["other_layout"]))
                    for each in data["layers"]
                ]
                report = cls(
                    data["sources"], layers, [BadLine(**each) for each in data["bad_lines"]], data["bad_count"]
                )
                report.blocks()  # so that a damaged value shows now
                return report
        except OSError as error:
            raise ArgumentError(f"Cannot read {path}: {error.strerror}.") from None
        except (Error, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ParseError(
                f"{path} is not a report from `pymiopen sweep --json` ({type(error).__name__}: {error})."
            ) from None
        raise ParseError(
            f"{path} has format version {data['format_version']}. Upgrade pymiopen, which reads up to {FORMAT_VERSION}."
        )

    def plot(self, axes: Any = None) -> Any:
        """A matplotlib figure of the model's time against its workspace limit."""
        return summary.plot(self, axes)

    def blocks(self) -> list[Block]:
        return summary.blocks(self)


def write(path: Path, text: str) -> None:
    """Replaces a file in one step, so that a failure leaves the old one whole."""
    target = path.resolve()
    draft = target if target.exists() and not target.is_file() else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        if draft != target:
            draft.replace(target)
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None
