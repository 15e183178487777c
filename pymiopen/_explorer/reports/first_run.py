"""The time that MIOpen's searches add to a model's first run, and to each new input size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pymiopen._core.descriptors.sizes import count, format_bytes, roughly
from pymiopen._explorer.advice.changing_sizes import ChangingSizes, changing_sizes
from pymiopen._explorer.reports.display import Block, Paragraph
from pymiopen._explorer.reports.layer import Layer, largest_workspace, total_of
from pymiopen._ops.solvers.table import solver_named


class NewSizeCost(NamedTuple):
    """The cost of one new input size, in ms over the layers whose sizes change. A time is None if it is unknown."""

    changing: ChangingSizes
    search_ms: float | None
    run_ms: float | None
    fast_mode_ms: float | None

    @property
    def cost(self) -> str:
        price = f": about {roughly(self.search_ms)} ms for each new size" if self.search_ms else ""
        runs = f", which then runs in {roughly(self.run_ms)} ms" if price and self.run_ms else ""
        return f"{self.changing}, and MIOpen searches each anew{price}{runs}."

    @property
    def remedies(self) -> str:
        fast = f", and a size then runs in about {roughly(self.fast_mode_ms)} ms" if self.fast_mode_ms else ""
        return (
            "mi.torch.enable() measures each layer once, and a new size then starts no search. Without pymiopen: "
            f"MIOPEN_FIND_MODE=FAST makes no search{fast}; or pad the inputs to a few sizes, so that only those are "
            "searched."
        )


def new_size(layers: Sequence[Layer]) -> NewSizeCost | None:
    """Returns the cost of a new size, if the model's sizes keep changing and MIOpen searches them."""
    searched = [layer for layer in layers if layer.solutions.searched and not layer.solutions.through_pymiopen]
    if (changing := changing_sizes(layer.problem for layer in searched)) is None:
        return None
    own = [layer for layer in layers if layer.problem in changing.problems]
    total, fast = total_of(own), total_of(own, _in_fast_mode)
    each = [ms and ms / changing.sizes for ms in (total.search_ms, total.time_ms, fast.time_ms)]
    return NewSizeCost(changing, *each)


def _in_fast_mode(layer: Layer) -> float | None:
    expected = layer.solutions.other_mode.expected
    return expected.time_ms if expected else None


def naive_search_ms(layers: Sequence[Layer]) -> float:
    """Returns the milliseconds that MIOpen's searches spend on running the naive solver."""
    first_calls = filter(None, (layer.solutions.first_call for layer in layers))
    trials = (trial for first_call in first_calls for trial in first_call.trials)
    return sum(runs * (time_ms or 0) for name, runs, time_ms in trials if solver_named(name).naive)


def search_blocks(layers: Sequence[Layer]) -> Iterator[Block]:
    searched = [layer for layer in layers if layer.solutions.searched]
    if not searched:
        return
    search_ms, naive_ms = total_of(layers).search_ms, naive_search_ms(layers)
    text = f"MIOpen searches {len(searched)} of {count(len(layers), 'layer')}"
    text += f", which adds about {roughly(search_ms)} ms to the first run" if search_ms else " in the first run"
    text += f"; {roughly(naive_ms)} ms of that is the naive kernel." if search_ms and naive_ms else "."
    if repeating := [layer for layer in searched if layer.solutions.first_call and layer.solutions.first_call.repeats]:
        again = total_of(repeating).search_ms
        text += f" Every later process searches {len(repeating)} again" + (
            f", for {roughly(again)} ms." if again else "."
        )
    if layers[0].solutions.setup.find_mode == "benchmark":
        text += " Tuning the kernels' parameters comes on top, and can take minutes for a layer."
    if size := largest_workspace(searched):
        text += f" The largest search takes {format_bytes(size)} of workspace."
    yield Paragraph(text)
