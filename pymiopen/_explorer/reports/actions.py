"""Advice for a model, most important first: wrong results, then failures, then by the time saved."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pymiopen._core.descriptors.sizes import count, milliseconds, roughly
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, LAYOUTS
from pymiopen._explorer.advice import remedies
from pymiopen._explorer.advice.changing_sizes import MANY_SIZES, changing_sizes
from pymiopen._explorer.advice.enabling import ENABLE
from pymiopen._explorer.advice.findings import SEARCH_AGAIN, Finding
from pymiopen._explorer.listing.outlook import COMPILE_MS
from pymiopen._explorer.reports.display import Block, Paragraph
from pymiopen._explorer.reports.first_run import new_size
from pymiopen._explorer.reports.layer import Layer, largest_workspace, total_of
from pymiopen._explorer.reports.log_sections import and_more
from pymiopen._explorer.reports.summary import best_variant, other_mode_variant, slowest_first
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._ops.solvers import find_modes
from pymiopen._ops.solvers.table import solver_named
from pymiopen._virtual.targets import data_sheet, find_target

_WRONG, _FAILS, _SLOW = range(3)
_URGENCY = (
    dict.fromkeys(("known_wrong", "failed_check", "launch_limit"), _WRONG)
    | dict.fromkeys(("query_failed", "impossible", "mixed_layout", "int8_backward", "no_solver"), _FAILS)
    | dict.fromkeys(("tensor_memory", "workspace_memory", "long_kernel"), _FAILS)
)
# Findings that get no action of their own. Layout, type and find mode are judged for the whole model instead.
_NO_ACTION = ("faster_layout", "faster_dtype", "faster_mode", "fusion", "taken", "tf32", "unpacked")
_LEAST_TYPE_SAVING = 0.1  # the share of the model's time that a change of type must save
_LONG_FIRST_RUN_MS = 10_000
_FAR_SLOWER, _NOISE_MS = 1.5, 0.02


@dataclass(frozen=True)
class Action:
    """One change to a model or to how it is run.

    Args:
        text: what is wrong, and what to do.
        code: the lines to paste, if there are any.
        saves_ms: the milliseconds that it is expected to save over all calls, if that is known.
        urgency: 0 if it avoids a wrong result, 1 if a failure, and 2 if it is about speed or memory.
    """

    text: str
    code: str
    saves_ms: float | None
    urgency: int = _SLOW

    @property
    def gain(self) -> str:
        """The action's benefit in a few words, such as "Saves about 3 ms"."""
        saves = [f"saves about {roughly(self.saves_ms)} ms"] if self.saves_ms and self.saves_ms > 0 else []
        avoids = {_WRONG: ["avoids a wrong result"], _FAILS: ["avoids a failure"]}.get(self.urgency, [])
        return ", and ".join(avoids + saves).capitalize() or "Gain unknown"


def actions_for(workload: Workload, layers: Sequence[Layer]) -> list[Action]:
    model_wide = list(_layout_and_type_actions(layers))
    model_wide_code = {line for action in model_wide for line in action.code.splitlines()}
    found = [
        *(
            action
            for action in _finding_actions(layers)
            if action.urgency != _SLOW or action.code not in model_wide_code
        ),
        *model_wide,
        *_find_mode_actions(layers),
        *_slow_run_actions(workload, layers),
        *_norm_actions(workload, layers),
    ]
    if (changing := new_size(layers)) is None:
        found += _first_run_actions(layers, found)
    found.sort(key=lambda action: -(action.saves_ms or 0))
    if changing:
        saves_ms = changing.search_ms and changing.search_ms * (changing.changing.sizes - 1)
        found.insert(0, Action(f"{changing.cost} {changing.remedies}", ENABLE, saves_ms))
    return sorted(found, key=lambda action: action.urgency)


def action_blocks(actions: Sequence[Action], shown: int | None, heading: str = "What to do") -> Iterator[Block]:
    if not actions:
        yield Paragraph("No change of layout, type, size or find mode is clearly faster.")
        return
    yield Paragraph(heading, "heading")
    for number, action in enumerate(actions[:shown], 1):
        yield Paragraph(f"{number}. {action.gain}. {action.text}")
        if action.code:
            yield Paragraph(action.code, "code")
    yield from and_more(len(actions), shown)


def is_from_this_gpu(workload: Workload, layers: Sequence[Layer]) -> bool:
    """Whether the workload is a trace from the GPU that the report is about."""
    setup, target = layers[0].solutions.setup, workload.profile and workload.profile.target
    return bool(target) and data_sheet(setup.arch, setup.units, setup.gpu) == find_target(str(target))


def _group_label(layers: Sequence[Layer]) -> str:
    return layers[0].label + (f", and {count(len(layers) - 1, 'other layer')}" if len(layers) > 1 else "")


def _finding_actions(layers: Sequence[Layer]) -> Iterator[Action]:
    """Yields an action for each group of findings that share their code or, if they have no code, their remedy."""
    groups: dict[tuple[str, str], dict[int, tuple[Layer, list[Finding]]]] = {}
    for number, layer in enumerate(slowest_first(layers)):
        for finding in layer.solutions.findings:
            if finding.kind not in _NO_ACTION:
                key = (finding.code, "" if finding.code else finding.remedy or finding.kind)
                groups.setdefault(key, {}).setdefault(number, (layer, []))[1].append(finding)
    for (code, _), members in groups.items():
        affected = [layer for layer, _ in members.values()]
        savings = [
            layer.calls * found[0].saves_ms for layer, found in members.values() if found[0].saves_ms is not None
        ]
        pairs = [(layer, finding) for layer, found in members.values() for finding in found]
        urgent_layer, urgent = min(pairs, key=lambda pair: _URGENCY.get(pair[1].kind, _SLOW))
        if all(finding.kind == "less_workspace" for _, finding in pairs):
            # The type is the whole model's, so it is worth changing only for the model's workspace or time.
            needs_most = largest_workspace(affected) == largest_workspace(layers)
            if not needs_most and sum(savings) < _LEAST_TYPE_SAVING * (total_of(layers).time_ms or math.inf):
                continue
        *earlier, last = next(iter(members.values()))[1]
        text = " ".join([f"{_group_label(affected)}:", *(each.text for each in earlier), str(last)])
        before = total_of(affected).time_ms
        if code == ENABLE and before and len(savings) == len(members):
            after = roughly(before - sum(savings))
            text += f" Over all calls, expect {roughly(before)} ms before and {after} ms or less after."
        if urgent_layer is not pairs[0][0]:
            text += f" It also mends {urgent_layer.label}: {urgent.text}"
        yield Action(text, code, sum(savings) if savings else None, _URGENCY.get(urgent.kind, _SLOW))


def _layout_and_type_actions(layers: Sequence[Layer]) -> Iterator[Action]:
    if (best := best_variant(layers)) is None:
        return
    steps, code = [], []
    if any((layer.problem.layout in CHANNELS_LAST) != best.channels_last for layer in layers):
        layouts = [LAYOUTS[rank][best.channels_last] for rank in sorted({layer.problem.x.ndim for layer in layers})]
        steps.append(remedies.layout_text(layouts[-1]))
        code += [line for layout in layouts for line in remedies.layout_code(layout).splitlines()]
    if any(layer.problem.x.dtype != best.dtype for layer in layers):
        steps.append(remedies.dtype_text(best.dtype))
        code.append(remedies.dtype_code(best.dtype))
    text = (
        f"The best is {best.name}, {best.speedup:.1f} times as fast: {best.after} against "
        f"{best.before}, over the same {count(best.layers, 'layer')}. In PyTorch: {'; and '.join(steps)}."
    )
    yield Action(text, "\n".join(dict.fromkeys(code)), best.before.time - best.after.time)


def _find_mode_actions(layers: Sequence[Layer]) -> Iterator[Action]:
    mode, other = layers[0].solutions.setup.find_mode, other_mode_variant(layers)
    if not other.is_advisable(layers):
        return
    worst = max(layers, key=lambda layer: _saving_in_the_other_mode(layer) or 0)
    own, better = worst.expected, worst.solutions.other_mode.expected
    assert own and better
    text = (
        f"With {other.name} it is {other.speedup:.1f} times as fast: {other.after} against {other.before}, over the "
        f"same {count(other.layers, 'layer')}. {worst.label} gains most, with {better.name} in place of {own.name}."
    )
    if search_ms := sum(layer.solutions.other_mode.search_ms or 0 for layer in layers):
        text += f" Its searches add about {roughly(search_ms)} ms to the first run of each size."
    yield Action(text, find_modes.code_to_switch(mode), other.before.time - other.after.time)


def _saving_in_the_other_mode(layer: Layer) -> float | None:
    other = layer.solutions.other_mode.expected
    return layer.time_ms - layer.calls * other.time_ms if layer.time_ms and other and other.time_ms else None


def _first_run_actions(layers: Sequence[Layer], others: Sequence[Action]) -> Iterator[Action]:
    """Advises `mi.torch.enable` if searches make the first run long. `saves_ms` is None: later runs gain nothing."""
    search_ms = total_of(layers).search_ms or 0
    if search_ms < _LONG_FIRST_RUN_MS or any(layer.solutions.through_pymiopen for layer in layers):
        return
    if any(action.code == ENABLE for action in others):
        return
    text = (
        f"MIOpen's searches add about {roughly(search_ms)} ms to the first run, and to that of each new size. "
        "mi.torch.enable() times no hopeless naive kernel, and measures each layer at one size only."
    )
    if (fast := other_mode_variant(layers)).layers == len(layers):
        text += f" {fast.name} makes no search, and then runs at {fast.speedup:.1f} times the speed."
    yield Action(text, ENABLE, None)


def _norm_actions(workload: Workload, layers: Sequence[Layer]) -> Iterator[Action]:
    """Yields an action for each norm that MIOpen compiles per shape; for batch norm, only if sizes are seen to vary."""
    if workload.enabled:
        return
    layers_change = changing_sizes(layer.problem for layer in layers) is not None
    for left in workload.left_out:
        changes = left.sizes >= MANY_SIZES or layers_change
        if left.compiles and (changes or left.what == "instance norm"):
            seen = f"It has {left.compiles:,} shapes here" if changes else "If its length changes, every new one stalls"
            text = (
                f"MIOpen compiles {left.what} for each shape, which takes about a second. {seen}. "
                "mi.torch.enable() runs it with a kernel that serves every shape. MIOPEN_FIND_MODE=FAST does not "
                "help; switching MIOpen off does."
            )
            yield Action(text, ENABLE, (left.compiles - 1) * COMPILE_MS if changes else None)


def _slow_run_actions(workload: Workload, layers: Sequence[Layer]) -> Iterator[Action]:
    """Yields actions for layers that ran far slower than expected, in a trace from the GPU that the report is about."""
    if not is_from_this_gpu(workload, layers):
        return
    slow: dict[bool, list[tuple[float, Layer]]] = {}
    for layer in layers:
        expected, measured = layer.expected, layer.measured_ms
        if expected and expected.time_ms and measured and measured > _FAR_SLOWER * expected.bounds[1] + _NOISE_MS:
            same = all(solver_named(ran.name).id == expected.id for ran in layer.ran)
            slow.setdefault(same, []).append((layer.calls * (measured - expected.time_ms), layer))
    for same, found in slow.items():
        worst, *others = (layer for _, layer in sorted(found, key=lambda pair: -pair[0]))
        assert worst.expected
        text = (
            f"{_group_label([worst, *others])}: it took {milliseconds(worst.measured_ms)} ms with {worst.ran[0].name}"
        )
        if same:
            text += (
                f", which should take {worst.expected.time_text}. Its kernel parameters were not tuned, or other work "
                "shared the GPU. Tune on that GPU while it is idle."
            )
            tune = f"pymiopen sweep {shlex.quote(workload.sources[0])} --tune --exhaustive --db tuned"
            code = f"{tune}\nexport MIOPEN_USER_DB_PATH=$PWD/tuned"
        else:
            text += (
                f", where {worst.expected.name} should take {worst.expected.time_text}. MIOpen did not search, "
                "lacked the workspace, or is older. Have it search once, with torch.backends.cudnn.benchmark = True."
            )
            code = SEARCH_AGAIN
        yield Action(text, code, sum(saving for saving, _ in found))
