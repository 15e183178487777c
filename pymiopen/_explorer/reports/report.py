"""Report: a model's layers and their solutions, and the files that it is saved as."""

import csv
import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec

from pymiopen._core.descriptors.sizes import count
from pymiopen._core.extras import optional
from pymiopen._core.formats.sharing import without_home
from pymiopen._explorer.reports import sections, tables
from pymiopen._explorer.reports.actions import Action, actions_for
from pymiopen._explorer.reports.display import Block, Displayed
from pymiopen._explorer.reports.files import write_output
from pymiopen._explorer.reports.layer import Layer, Total, largest_workspace, total_of
from pymiopen._explorer.reports.migration import FORMAT_VERSION, upgraded
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._explorer.reports.stored import Data
from pymiopen._explorer.reports.summary import missing_calls
from pymiopen._explorer.workloads.workload import BadLine, LeftOut, Message, Profile, Ran, Workload
from pymiopen._ops.solvers.results import Setup, Tuning
from pymiopen.errors import ArgumentError, Error, ParseError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

Loaded = TypeVar("Loaded")
FORMAT = "pymiopen sweep"
KINDS = {"json": "JSON report", "csv": "CSV report", "html": "HTML report"}
_OTHER_LAYOUT_COLUMNS = ("layout", "expected", "expected_ms", "solver", "time_ms", "time_source", "best_recorded_ms")
# The workload's attributes that are saved, with their types.
_SAVED: dict[str, Any] = {
    "sources": list[str],
    "bad_count": int,
    "bad_lines": list[BadLine],
    "left_out": list[LeftOut],
    "notes": list[str],
    "messages": list[Message],
    "profile": Profile | None,
    "other_multiply_adds": int | None,
}


class Savable(Displayed):
    """A mixin that gives a report its DataFrame, its CSV text and `save`."""

    rows: Callable[[], list[dict[str, object]]]
    to_json: Callable[[], str]
    to_html: Callable[[], str]

    def to_pandas(self) -> "DataFrame":
        """Returns `rows` as a DataFrame, with a row for each layer on each GPU."""
        return optional("pandas", "notebook").DataFrame(self.rows())

    def to_csv(self) -> str:
        """Returns `rows` as CSV text, with a row for each layer on each GPU."""
        text, rows = io.StringIO(), self.rows()
        writer = csv.DictWriter(text, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {name: _escape_formula(str(row[name])) for name in ("names", "ran")} for row in rows)
        return without_home(text.getvalue())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the report to a file, atomically.

        Args:
            path: the file, whose ending chooses the format: .json, .csv or .html. An existing file is replaced only
                if it is such a report.
        """
        ending = Path(path).suffix.lower().lstrip(".")
        if ending not in KINDS:
            raise ArgumentError(f"{path} must end in .json, .csv or .html.")
        write(self, ending, Path(path))


@dataclass(repr=False, kw_only=True)
class Report(Savable, Workload):
    """A workload with the solutions of each of its problems, as `mi.sweep` returns it. It prints as tables.

    Attributes:
        layers: the distinct problems, in the order of their first calls.
        calls, names, ran, measured_ms: each layer's attribute of the same name, by problem.
        records, arch, find_mode: the find-db lines, architecture and find mode that the logs show. They are not saved.
        sources: the names of the logs, or of the model's class.
        bad_lines: the first 100 lines that could not be read.
        bad_count: the number of all such lines.
        left_out: the calls that have no layer here, such as convolutions that never reach MIOpen.
        notes: the assumptions behind the figures.
        messages: each kind of warning or error in the logs, the worst first.
        profile: for a profiler's trace, its GPU and that GPU's times.
        other_multiply_adds: for a model, the multiply-adds of its matrix products and attention.
        converted, enabled: how much of a model ran through pymiopen, as in its Workload. They are not saved.
    """

    layers: list[Layer]

    @property
    def setup(self) -> Setup:
        """The library, device and database that the results come from."""
        return self.layers[0].solutions.setup

    @property
    def workspace_size(self) -> int:
        """The largest workspace that PyTorch allocates, for a search or for a solver. It serves every layer."""
        return largest_workspace(self.layers)

    @property
    def actions(self) -> list[Action]:
        """The advised changes: first those that avoid a wrong result or a failure, and then by the time saved."""
        return actions_for(self, self.layers)

    def total(self, time: Callable[[Layer], float | None] | None = None) -> Total:
        """Returns the model's time over all calls, the time of its searches, and the number of layers with no time.

        Args:
            time: a function that returns a layer's milliseconds for one call, or None; by default the expected time.
        """
        total = total_of(self.layers, time)
        return Total(None, total.untimed) if missing_calls(self) else total

    def rows(self) -> list[dict[str, object]]:
        """Returns a flat dict for each layer: the rows of `to_csv` and `to_pandas`."""
        rows = []
        for layer in self.layers:
            other, results = tables.problem_row(layer.other), tables.solution_row(layer.pick) if layer.pick else {}
            row = {"problem": str(layer.problem), "calls": layer.calls, **tables.problem_row(layer.solutions)}
            row |= {name: results.get(name) for name in ("spread_ms", "compiled", "verdict", "error")}
            row |= {f"other_{name}": other[name] for name in _OTHER_LAYOUT_COLUMNS}
            row |= {
                "findings": " ".join(finding.kind for finding in layer.solutions.findings),
                "command": tables.driver_command(layer.problem),
                "names": " ".join(layer.names),
                "ran": " ".join(ran.name for ran in layer.ran),
                "ran_ms": max((ran.time_ms for ran in layer.ran if ran.time_ms is not None), default=None),
                "tuned": layer.tuning and layer.tuning.solver,
                "tuned_ms": layer.tuning and layer.tuning.time_ms,
                "measured_ms": layer.measured_ms,
                "search_ms": layer.solutions.search_ms,
                "allocated_workspace_size": layer.solutions.workspace_size,
            }
            rows.append(row)
        return rows

    def to_html(self) -> str:
        """Returns the report as a self-contained HTML page."""
        return without_home(sections.page(self, self.layers))

    def to_json(self) -> str:
        """Returns the whole report as JSON text, which `Report.load` reads from a file."""
        total = self.total()
        data = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "setup": self.setup,
            "totals": {
                "time_ms": total.time_ms,
                "search_ms": total.search_ms,
                "layers_without_time": total.untimed,
                "workspace_size": self.workspace_size,
            },
            **{name: getattr(self, name) for name in _SAVED},
            "layers": list(map(_layer_to_dict, self.layers)),
        }
        return without_home(json.dumps(msgspec.to_builtins(data), indent=1)) + "\n"

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Report":
        """Reads a report saved as JSON, by this release or an earlier one.

        Args:
            path: the file.

        Raises:
            ParseError: if the file is no such report, or is from a later release.
        """
        return load_json(Path(path), report_from_dict)

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """Returns a matplotlib figure of the model's time against its workspace limit.

        Args:
            axes: the matplotlib axes to draw on; by default those of a new figure.
        """
        return sections.plot(self.layers, axes)

    def blocks(self) -> list[Block]:
        return sections.blocks(self, self.layers)

    def _in_brief(self) -> str:
        return f"{count(len(self.layers), 'layer')} of {', '.join(self.sources):.100} on {self.setup.gpu}"


def _escape_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would otherwise evaluate as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def write(report: Savable, ending: str, path: Path) -> None:
    render = {"json": report.to_json, "csv": report.to_csv, "html": report.to_html}[ending]
    write_output(path, KINDS[ending], render().encode())


def _layer_to_dict(layer: Layer) -> Data:
    return {
        "calls": layer.calls,
        "names": layer.names,
        "ran": layer.ran,
        "tuning": layer.tuning,
        "measured_ms": layer.measured_ms,
        **layer.solutions.to_dict(brief=True),
        "other_layout": layer.other.to_dict(brief=True),
    }


def load_json(path: Path, restore: Callable[[Data], Loaded]) -> Loaded:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise ValueError(f"its format is {data['format']!r:.60}")
        if data["format_version"] <= FORMAT_VERSION:
            return restore(data)
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror}.") from None
    except (
        Error,
        msgspec.MsgspecError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ParseError(
            f"{path} is not a report from `pymiopen sweep --json` ({type(error).__name__}: {error})."
        ) from None
    raise ParseError(
        f"{path} has format version {data['format_version']}. Upgrade pymiopen, which reads up to {FORMAT_VERSION}."
    )


def report_from_dict(data: Data) -> Report:
    if "reports" in data:
        raise ValueError("it has several GPUs' reports, which ModelComparison.load reads")
    data = upgraded(data)
    report = Report(layers=[], **{name: msgspec.convert(data[name], kind) for name, kind in _SAVED.items()})
    for saved in msgspec.convert(data["layers"], Annotated[list[Data], msgspec.Meta(min_length=1)]):
        layer = Layer(
            Solutions.from_dict(saved),
            msgspec.convert(saved["calls"], Annotated[int, msgspec.Meta(ge=1)]),
            Solutions.from_dict(saved["other_layout"]),
            msgspec.convert(saved["names"], list[str]),
            msgspec.convert(saved["ran"], list[Ran]),
            msgspec.convert(saved["tuning"], Tuning | None),
            msgspec.convert(saved["measured_ms"], float | None),
        )
        report.layers.append(layer)
        report.calls[layer.problem], report.names[layer.problem] = layer.calls, layer.names
        report.ran[layer.problem] = layer.ran
        if layer.measured_ms is not None:
            report.measured_ms[layer.problem] = layer.measured_ms
    return report
