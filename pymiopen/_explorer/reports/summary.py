"""A model's total time: as expected, as measured, and in other layouts, types and find modes."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pymiopen._core.descriptors.sizes import count, milliseconds, roughly
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, FLOATS, LAYOUTS
from pymiopen._explorer.advice.troubles import CLEARLY_FASTER, is_faster
from pymiopen._explorer.reports import first_run, tables
from pymiopen._explorer.reports.display import Block, Paragraph, Table
from pymiopen._explorer.reports.layer import Layer, total_of
from pymiopen._explorer.workloads.workload import Profile, Workload
from pymiopen._ops.solvers import find_modes
from pymiopen._ops.solvers.solution import Solution

_LEAST_COVERED = 0.8  # the share of the model's time that a comparison must cover


class BoundedTotal(NamedTuple):
    """A total in milliseconds over all calls. Its bounds assume that every estimate errs in the same direction."""

    time: float
    low: float
    high: float

    @classmethod
    def of(cls, parts: list[tuple[Solution, int]]) -> "BoundedTotal":
        rows = [[calls * time for time in (solution.time_ms or 0, *solution.bounds)] for solution, calls in parts]
        return cls(*(sum(row[column] for row in rows) for column in range(3)))

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{milliseconds(float(f'{self.time:.3g}'))} ms"
        return "{} ms ({} to {})".format(*map(roughly, self))


class Variant(NamedTuple):
    """A model's time before and after a change of layout, type or find mode, over the layers that have both times."""

    name: str
    layers: int
    before: BoundedTotal
    after: BoundedTotal
    channels_last: bool = False  # with `dtype`, the result of a change of layout and type
    dtype: str = ""

    @classmethod
    def of(cls, name: str, layers: Sequence[Layer], changed: Callable[[Layer], Solution | None]) -> "Variant":
        pairs = [
            ((before, layer.calls), (after, layer.calls))
            for layer in layers
            if (before := _if_timed(layer.expected)) and (after := _if_timed(changed(layer)))
        ]
        return cls(
            name, len(pairs), BoundedTotal.of([pair[0] for pair in pairs]), BoundedTotal.of([pair[1] for pair in pairs])
        )

    @property
    def speedup(self) -> float:
        return self.before.time / self.after.time

    def is_advisable(self, layers: Sequence[Layer]) -> bool:
        """Whether the change is clearly faster, and the layers compared make up most of the model's time."""
        covers = self.before.time >= _LEAST_COVERED * (total_of(layers).time_ms or math.inf)
        estimated = any(side.low != side.high for side in (self.before, self.after))
        return covers and is_faster(self.after.time, self.before.time, estimated=estimated)


def _if_timed(expected: Solution | None) -> Solution | None:
    return expected if expected and expected.time_ms else None


def _expected_in(layer: Layer, last: bool, dtype: str) -> Solution | None:
    wanted = (LAYOUTS[layer.problem.x.ndim][last], dtype)
    if wanted == (layer.problem.layout, layer.problem.x.dtype.name):
        return layer.expected
    return layer.solutions.alternatives.get(wanted)


def variants(layers: Sequence[Layer]) -> Iterator[Variant]:
    """Yields the model in each other layout and type."""
    own = {(layer.problem.layout in CHANNELS_LAST, layer.problem.x.dtype.name) for layer in layers}
    for last, dtype in itertools.product((False, True), FLOATS):
        name = f"{'channels-last' if last else 'channels-first'} {dtype}"
        variant = Variant.of(name, layers, partial(_expected_in, last=last, dtype=dtype))
        if variant.layers and own != {(last, dtype)}:
            yield variant._replace(channels_last=last, dtype=dtype)


def other_mode_variant(layers: Sequence[Layer]) -> Variant:
    """Returns the model in FAST mode; or, if the report is for FAST or immediate mode, in the default one."""
    mode = find_modes.alternative_mode(layers[0].solutions.setup.find_mode)
    name = "the default find mode" if mode == find_modes.DEFAULT else find_modes.in_words(mode)
    return Variant.of(name, layers, lambda layer: layer.solutions.other_mode.expected)


def variant_blocks(layers: Sequence[Layer]) -> Iterator[Block]:
    rows = [
        [variant.name, str(variant.layers), str(variant.before), str(variant.after), f"{variant.speedup:.1f}x"]
        for variant in (*variants(layers), other_mode_variant(layers))
        if variant.layers
    ]
    if rows:
        yield Paragraph("Other layouts, types and find modes", "heading")
        yield Table(["change to", ">layers compared", ">time before", ">time after", ">speedup"], rows)


def best_variant(layers: Sequence[Layer]) -> Variant | None:
    """Returns the layout and type to advise: the fastest, unless it is not clearly faster than a smaller change.

    Keeping the layout is a smaller change, and so is keeping the type. In training, bfloat16 needs no loss scaling.
    PyTorch has no channels-last for a 1-D model.
    """
    is_1d = all(math.prod(layer.problem.x.shape[2:-1]) == 1 and layer.problem.x.shape[-1] > 1 for layer in layers)
    possible = (variant for variant in variants(layers) if not (is_1d and variant.channels_last))
    advisable = [variant for variant in possible if variant.is_advisable(layers)]
    lasts = {layer.problem.layout in CHANNELS_LAST for layer in layers}
    dtypes = {layer.problem.x.dtype.name for layer in layers}
    trains = any(layer.problem.direction != "forward" for layer in layers)

    def score(variant: Variant) -> float:
        needs_scaling = trains and variant.dtype == "float16" and "float16" not in dtypes
        changes = (lasts != {variant.channels_last}) + (dtypes != {variant.dtype}) + 2 * needs_scaling
        return variant.speedup / CLEARLY_FASTER**changes

    return max(advisable, key=score, default=None)


def slowest_first(layers: Sequence[Layer]) -> list[Layer]:
    """Sorts layers by expected time, slowest first; or by multiply-adds, if the model has no total time."""
    timed = total_of(layers).time_ms is not None
    return sorted(
        layers, key=lambda layer: (-((timed and layer.time_ms) or 0), -layer.calls * layer.problem.multiply_adds)
    )


def missing_calls(workload: Workload) -> int:
    """Returns the number of convolution calls that could not be read. A model with any has no total time."""
    return sum(left.calls for left in workload.left_out if left.missing)


def _why_no_total(workload: Workload, layers: Sequence[Layer]) -> str:
    if missing := missing_calls(workload):
        reason = next(left.reason for left in workload.left_out if left.missing)
        return f"{count(missing, 'convolution')} could not be read; of the first, {reason.rstrip('.')}"
    lacking = [layer for layer in layers if layer.can_run and layer.time_ms is None]
    if not lacking:
        return "MIOpen can run no layer"
    why = lacking[0].solutions.why_no_time or "no solver is known to fit the workspace limit"
    return f"{len(lacking)} of {count(len(layers), 'layer')} have no time, as {why.rstrip('.')}"


def expected_total(workload: Workload, layers: Sequence[Layer]) -> BoundedTotal | None:
    timed = [(expected, layer.calls) for layer in layers if (expected := _if_timed(layer.expected))]
    return None if total_of(layers).time_ms is None or missing_calls(workload) else BoundedTotal.of(timed)


def sources_of_time(layers: Sequence[Layer]) -> str:
    """Returns each source's share of the expected time, such as "70% AMD's records, 30% estimated"."""
    times = defaultdict[str, float](float)
    for layer in layers:
        if layer.expected and layer.time_ms:
            times[layer.expected.basis.replace("record", "records")] += layer.time_ms
    return ", ".join(f"{time / sum(times.values()):.0%} {basis}" for basis, time in times.items())


def report_estimate_notes(layers: Sequence[Layer]) -> list[str]:
    """Returns sentences on the source of a report's estimates. All have one source, so the first estimate is used."""
    estimate = next((layer.expected for layer in layers if layer.expected and layer.expected.time_range), None)
    return tables.estimate_notes(estimate, layers[0].solutions.setup) if estimate else []


def headline_blocks(workload: Workload, layers: Sequence[Layer]) -> Iterator[Block]:
    setup, total = layers[0].solutions.setup, expected_total(workload, layers)
    if new_size := first_run.new_size(layers):
        yield Paragraph(new_size.cost, "verdict")
    yield from _trace_headline(workload.profile)
    if total is None:
        text = f"There is no total for {tables.gpu_and_release(setup)}: {_why_no_total(workload, layers)}."
        ranked = " Layers are ranked by their arithmetic." if total_of(layers).time_ms is None else ""
        yield Paragraph(text + ranked, "verdict")
    else:
        yield Paragraph(f"On {tables.gpu_and_release(setup)}, expect these convolutions to take {total}.", "verdict")
        after = ", after MIOpen's search" if any(layer.solutions.searched for layer in layers) else ""
        sentences = [f"That is over all calls{after}: {sources_of_time(layers)}."]
        if untimed := total_of(layers).untimed:
            sentences.append(f"{untimed} of {count(len(layers), 'layer')} cannot run, and are left out.")
        if workload.left_out or workload.bad_count:
            sentences.append("What else was left out is listed at the end.")
        sentences += report_estimate_notes(layers)
        yield Paragraph(" ".join(sentences))
        yield from first_run.search_blocks(layers)
    if workload.other_multiply_adds is not None and not missing_calls(workload):
        own = sum(layer.calls * layer.problem.multiply_adds for layer in layers)
        share = own / (own + workload.other_multiply_adds)
        rest = (
            " The rest is in matrix products and attention, for which there is no time here." if share < 0.995 else ""
        )
        yield Paragraph(f"They are {share:.0%} of the model's multiply-adds.{rest}")


def _trace_headline(profile: Profile | None) -> Iterator[Block]:
    if profile and profile.time_ms:
        own = sum(profile.time_by_solver.values())
        yield Paragraph(
            f"In the trace, on the {profile.gpu or 'GPU'}, the convolutions took {milliseconds(own)} ms: "
            f"{own / profile.time_ms:.0%} of all GPU time.",
            "verdict",
        )
