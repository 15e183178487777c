"""ModelComparison: one model's reports for several GPUs, shown as one."""

import json
import os
from pathlib import Path

from pymiopen._core.descriptors.sizes import count, format_bytes, milliseconds, roughly
from pymiopen._core.formats.sharing import without_home
from pymiopen._explorer.reports import tables
from pymiopen._explorer.reports.actions import action_blocks
from pymiopen._explorer.reports.display import Bars, Block, Paragraph, Table, render_html
from pymiopen._explorer.reports.log_sections import and_more, left_out_blocks
from pymiopen._explorer.reports.migration import FORMAT_VERSION
from pymiopen._explorer.reports.report import FORMAT, Report, Savable, load_json, report_from_dict
from pymiopen._explorer.reports.sections import layer_cells
from pymiopen._explorer.reports.summary import expected_total, report_estimate_notes, slowest_first, sources_of_time

_SHOWN, _ACTIONS_SHOWN = 10, 3


class ModelComparison(Savable, list[Report]):
    """A model's Report for each GPU, as `mi.compare` returns them. They print and are saved as one report."""

    def _label(self, report: Report) -> str:
        """Returns a report's GPU, with its ROCm release if the reports are for different releases."""
        several = len({each.setup.rocm for each in self}) > 1 and report.setup.rocm
        return report.setup.gpu + (f" with ROCm {report.setup.rocm}" if several else "")

    def rows(self) -> list[dict[str, object]]:
        """Returns a flat dict for each layer on each GPU: the rows of `to_csv` and `to_pandas`."""
        return [row | {"target": self._label(report)} for report in self for row in report.rows()]

    def to_json(self) -> str:
        """Returns every GPU's whole report as JSON text, which `ModelComparison.load` reads from a file."""
        reports = [json.loads(report.to_json()) for report in self]
        return json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, "reports": reports}, indent=1) + "\n"

    def to_html(self) -> str:
        """Returns the comparison as a self-contained HTML page."""
        details = [(self._label(report), report.blocks()[1:]) for report in self]
        page = render_html(
            "page.html",
            sources=self[0].sources,
            blocks=self._blocks(None),
            heading="Each GPU's report",
            details=details,
        )
        return without_home(page)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "ModelComparison":
        """Reads a ModelComparison that was saved as JSON.

        Args:
            path: the file.
        """
        return load_json(Path(path), lambda data: ModelComparison(map(report_from_dict, data["reports"])))

    def blocks(self) -> list[Block]:
        return self._blocks(_SHOWN)

    def _blocks(self, shown: int | None) -> list[Block]:
        first = self[0]
        gpus = count(len({report.setup.gpu for report in self}), "GPU")
        title = f"{', '.join(first.sources)}: {count(len(first.layers), 'distinct layer')} on {gpus}"
        blocks = [Paragraph(title, "title"), *self._totals()]
        for report in self:
            if actions := report.actions:
                blocks += action_blocks(actions, _ACTIONS_SHOWN, f"What to do on the {self._label(report)}")
        blocks += [
            Paragraph("Layers: expected ms per call on each GPU", "heading"),
            self._layer_table(shown),
            *and_more(len(first.layers), shown),
        ]
        return [*blocks, *left_out_blocks(first.left_out, shown), *(Paragraph(note, "finding") for note in first.notes)]

    def _totals(self) -> list[Block]:
        totals, rows, notes = [expected_total(report, report.layers) for report in self], [], []
        slowest, bars = max((total.time for total in totals if total), default=1), []
        for report, total in zip(self, totals, strict=True):
            row = {
                "GPU": tables.gpu_and_release(report.setup),
                ">total time": str(total or "no total"),
                ">search ms": roughly(search_ms) if (search_ms := report.total().search_ms) else "",
                "time source": sources_of_time(report.layers) if total else "",
                ">workspace": format_bytes(report.workspace_size),
                ">naive layers": str(sum(layer.naive for layer in report.layers) or ""),
            }
            rows.append(row)
            if total:
                bars.append((self._label(report), total.time / slowest, f"{roughly(total.time)} ms"))
            if sentences := report_estimate_notes(report.layers):
                notes.append(Paragraph(f"{self._label(report)}: {' '.join(sentences)}", "context"))
        return [Bars(bars), Table.from_dicts(rows), *notes]

    def _layer_table(self, shown: int | None) -> Table:
        by_problem = [{layer.problem: layer for layer in report.layers} for report in self]
        rows = []
        for layer in slowest_first(self[0].layers)[:shown]:
            problem = layer.problem
            row = [*layer_cells(layer).values(), problem.direction, f"{layer.calls:,}", milliseconds(layer.measured_ms)]
            rows.append(
                row + [tables.time_text(each[problem].expected) + " naive" * each[problem].naive for each in by_problem]
            )
        gpus = (f">{self._label(report)}" for report in self)
        return Table(
            ["name", "shape", "type", "direction", ">calls", ">measured ms", *gpus],
            rows,
            filters=True,
            optional=("type", ">calls"),
        )

    def _in_brief(self) -> str:
        return f"{', '.join(self[0].sources):.100} on {', '.join(self._label(report) for report in self)}"
