"""A problem's findings. A remedy is offered only after the changed problem has been explored and found better."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pymiopen._core.descriptors.operand_errors import layout_words
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import format_bytes, roughly
from pymiopen._core.descriptors.tensor import FLOATS, LAYOUTS
from pymiopen._explorer.advice import remedies
from pymiopen._explorer.advice.enabling import ENABLE, route_in_words, route_under_enable, time_of_route
from pymiopen._explorer.advice.remedies import Remedy
from pymiopen._explorer.advice.troubles import CLEARLY_FASTER, beats, huge_workspace, long_kernel, slow_record, troubles
from pymiopen._explorer.listing.listing import Listing
from pymiopen._ops.solvers import find_modes
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.time import TimeSource

QUERY_FAILED = "MIOpen failed when asked about this problem. "
SEARCH_AGAIN = "export MIOPEN_FIND_MODE=NORMAL  # for one run"
_LARGE_WORKSPACE = 256 << 20

Alternatives = dict[tuple[str, str], Solution | None]
"""A layer's expected solution by layout and type; None where the solution is unknown, or known to be wrong."""


@dataclass(frozen=True)
class Finding:
    """Something that stands out in a problem's solutions.

    Args:
        kind: a fixed word to filter by, such as "only_naive" or "faster_layout".
        text: what was found, in plain words.
        remedy: what a PyTorch user can do about it; empty if nothing that was tried helps.
        code: the line to paste for that remedy, if one does it.
        saves_ms: what the remedy is expected to save in each call, if that is known.
    """

    kind: str
    text: str
    remedy: str
    code: str = ""
    saves_ms: float | None = None

    def __str__(self) -> str:
        if not self.remedy:
            return f"{self.text} No other size, layout or type that was tried helps."
        return f"{self.text} In PyTorch: {self.remedy}"


UNPACKED = Finding(
    "unpacked",
    "x or w is not packed, for which MIOpen's fast solvers are wrong. These are the solvers of a packed copy.",
    "nothing is needed, as it makes that copy. So does mi.conv.",
)


def alternatives_of(listing: Listing) -> Alternatives:
    return {
        (str(other.problem.layout), other.problem.x.dtype.name): (
            None if "known_wrong" in troubles(other) else other.expected
        )
        for other in listing.variants(_in_each_layout_and_type)
    }


def _in_each_layout_and_type(problem: Problem) -> list[Problem]:
    dtypes = FLOATS if problem.x.dtype.name in FLOATS else [problem.x.dtype.name]
    return [problem.replace(layout=layout, dtype=dtype) for layout in LAYOUTS[problem.x.ndim] for dtype in dtypes]


def _with_one_change(problem: Problem) -> list[Problem]:
    other_types = (problem.replace(dtype=dtype) for dtype in _other_dtypes(problem))
    return [problem.replace(layout=problem.other_layout), *other_types]


def findings_of(listing: Listing) -> Iterator[Finding]:
    problem = listing.problem
    if listing.failure:
        yield Finding(
            "query_failed", QUERY_FAILED + listing.failure, "expect the same failure; change the layer's shape."
        )
        return
    yield from _unrunnable(listing)
    if slow := slow_record(listing):
        remedy_text = "delete that line from the .ufdb.txt file in your user find-db's folder."
        yield Finding(
            "slow_record", slow, remedy_text, "pymiopen db check", _saving(listing.expected, listing.overridden)
        )
    yield from _stale_record(listing)
    found = troubles(listing)
    yield from _with_remedies(listing, found)
    yield from _faster_with_a_search(listing)
    yield from _failed_checks(listing, reported=found.get("known_wrong", ""))
    if problem.runnable and not found:
        yield from _faster_variants(listing)
        yield from _less_workspace(listing)
        yield from _missing_solver(listing)
    if problem.allow_tf32:
        text = (
            "TF32 is allowed. With no record of its own the times are float32's, and a GPU that has TF32 may be "
            "faster; pymiopen runs and checks it in full float32."
        )
        yield Finding("tf32", text, "nothing is needed.")
    if problem.fusion:
        text = f"The command fuses the convolution with {problem.fusion}. These solvers are the convolution's alone."
        yield Finding("fusion", text, "the unfused layers run; mi.FusionPlan says whether MIOpen can fuse them.")


def _with_remedies(listing: Listing, found: dict[str, str]) -> Iterator[Finding]:
    """Yields a finding for each trouble. Its remedy is mi.torch.enable() if that helps, then a plain PyTorch one."""
    risks = {"long_kernel": long_kernel(listing), "huge_workspace": None if found else huge_workspace(listing)}
    found = found | {kind: text for kind, text in risks.items() if text and not listing.through_pymiopen}
    enabling = _enable_remedy(listing, found) if found and not listing.through_pymiopen else None
    for kind, text in found.items():
        if listing.through_pymiopen and kind in ("known_wrong", "launch_limit"):
            yield Finding("taken", text, "nothing is needed, as pymiopen runs this layer and avoids that.")
            continue
        remedy = next((remedy for remedy in _candidate_remedies(listing, kind) if _helps(listing, kind, remedy)), None)
        if enabling:
            otherwise = f" Without pymiopen: {remedy.text}" if remedy else ""
            yield replace(enabling, kind=kind, text=text, remedy=enabling.remedy + otherwise)
        elif remedy:
            saving = _saving(listing.expected, _listing_after(listing, remedy).expected, remedy.count)
            yield Finding(kind, text, remedy.text, remedy.code, saving)
        else:
            yield Finding(kind, text, "")


def _enable_remedy(listing: Listing, found: dict[str, str]) -> Finding | None:
    """Returns mi.torch.enable() as the remedy of a blank Finding, with a saving only if MIOpen has a fast route."""
    if "tensor_memory" in found or listing.problem.x.dtype.name not in FLOATS:
        return None
    expected, route = listing.expected, route_under_enable(listing, listing.what_if)
    remedy = "call mi.torch.enable(), which times several ways to run it and keeps the fastest."
    if route and (
        route.split or route.problem != listing.problem or route.solution.name != (expected and expected.name)
    ):
        before, after = expected and expected.time_ms, time_of_route(route, listing)
        remedy += f" One is {route_in_words(route, listing.problem)}"
        remedy += f": about {roughly(after)} ms" if after else ""
        remedy += f", in place of {roughly(before)} ms." if before and after else "."
        return Finding("", "", remedy, ENABLE, before - after if before and after and after < before else None)
    if found.keys() == {"int_max"}:
        return None
    return Finding("", "", f"{remedy} Its own summary gives the gain, which cannot be forecast.", ENABLE)


def _listing_after(listing: Listing, remedy: Remedy) -> Listing:
    return listing.what_if(remedy.problem, remedy.variables, remedy.find_mode)


def _saving(before: Solution | None, after: Solution | None, pieces: int = 1) -> float | None:
    return before.time_ms - pieces * after.time_ms if before and before.time_ms and after and after.time_ms else None


def _other_dtypes(problem: Problem) -> list[str]:
    own = problem.x.dtype.name
    return [dtype for dtype in FLOATS if dtype != own] if own in FLOATS else []


def _failed_checks(listing: Listing, reported: str) -> Iterator[Finding]:
    """Yields a finding for each solver that a plan saw fail on this GPU, except one that the text `reported` names."""
    for solution in listing.ranked:
        result = solution.verification
        if result and result.failed and solution.known_wrong and not reported.startswith(f"{solution.name},"):
            switches = remedies.disabling_solver(listing.problem, solution.solver)
            helpful = (remedy.text for remedy in switches if solution.id not in _listing_after(listing, remedy))
            text = (
                f"{solution.name} is {solution.known_wrong}. pymiopen does not run it, but MIOpen's search may take it."
            )
            yield Finding("failed_check", text, next(helpful, "run the layer through mi.torch, which passes it over."))


def _unrunnable(listing: Listing) -> Iterator[Finding]:
    """Yields a finding if MIOpen cannot run the problem: impossible geometry, mixed layouts or unsupported int8."""
    problem = listing.problem
    if problem.impossible:
        text = "The geometry is impossible: the padding leaves no output, and MIOpenDriver rounds its size up to 1."
        yield Finding("impossible", text, "reduce the padding; ConvTranspose refuses this layer.")
    elif problem.mixed:
        layouts = ", ".join(f"{role} is {problem.tensor(role).layout}" for role in "xwy")
        options = [remedies.to_layout(problem, layout) for layout in reversed(LAYOUTS[problem.x.ndim])]
        best = min(options, key=lambda remedy: len(troubles(_listing_after(listing, remedy))))
        text = f"The layout is mixed ({layouts}), and MIOpen needs one layout for all three tensors."
        yield Finding("mixed_layout", text, best.text)
    elif not problem.runnable:
        text = "MIOpen runs int8 only forward and not transposed. Where it lists a solver, that fails or is wrong."
        works = listing.what_if(problem.replace(dtype="float16")).applicable
        yield Finding("int8_backward", text, "run this direction in float16." if works else "")


def _candidate_remedies(listing: Listing, kind: str) -> Iterator[Remedy]:
    problem = listing.problem
    if kind in ("lost_solver", "long_kernel", "huge_workspace"):
        yield remedies.in_fast_mode(problem)
    yield from remedies.in_pieces(problem, listing.setup.memory)
    if kind == "known_wrong":
        for solution in listing.ranked:
            if solution.known_wrong:
                yield from remedies.disabling_solver(problem, solution.solver)
    if kind in ("only_naive", "no_solver", "known_wrong"):
        yield remedies.to_layout(problem, problem.other_layout)
        yield from (remedies.to_dtype(problem, dtype) for dtype in _other_dtypes(problem))
    if kind == "only_naive":
        yield remedies.with_every_solver(problem)


def _helps(listing: Listing, kind: str, remedy: Remedy) -> bool:
    """Whether the remedy removes the trouble `kind`, brings no new trouble, and is faster if speed was the trouble."""
    after = _listing_after(listing, remedy)
    before, left = listing.expected, troubles(after)
    if kind in left or left.keys() - troubles(listing).keys() or {"known_wrong", "no_solver"} & left.keys():
        return False
    if kind in ("long_kernel", "huge_workspace"):
        return not (long_kernel if kind == "long_kernel" else huge_workspace)(after)
    if kind in ("only_naive", "lost_solver"):  # these two troubles are about speed alone
        if after.expected is None or after.expected.naive:
            return False
        if before and before.time_ms and after.expected.time_ms:
            return beats(after.expected, before, remedy.count)
    return True


def _faster_with_a_search(listing: Listing) -> Iterator[Finding]:
    """Yields a finding if FAST or immediate mode passes over a faster solver that the default mode would find."""
    mode, own = listing.setup.find_mode, listing.expected
    if own and mode in find_modes.NEVER_SEARCH and (other := listing.other_mode.expected) and beats(other, own):
        text = (
            f"With {find_modes.in_words(mode)}, MIOpen takes {own.name} untimed, and passes over {other.name}: "
            f"{other.time_text} against {own.time_text}."
        )
        code = find_modes.code_to_switch(mode)
        yield Finding("faster_mode", text, f"have it search, with `{code}`.", code, _saving(own, other))


def _faster_variants(listing: Listing) -> Iterator[Finding]:
    """Yields a finding for the other layout, and one for the fastest other type, where each is clearly faster."""
    problem, own = listing.problem, listing.expected
    if own is None or own.time_ms is None:
        return
    gains: dict[str, list[tuple[float | None, str, str]]] = {"faster_layout": [], "faster_dtype": []}
    for variant in listing.variants(_with_one_change, under_ms=own.time_ms / CLEARLY_FASTER):
        layout, dtype, other = str(variant.problem.layout), variant.problem.x.dtype.name, variant.expected
        if other is None or not beats(other, own) or troubles(variant):
            continue
        faster = f"is faster: {other.time_text} against {own.time_text}."
        if dtype == problem.x.dtype.name:
            text = f"The other layout, {layout_words(layout)}, {faster}"
            gains["faster_layout"].append((other.time_ms, text, f"{remedies.layout_text(layout)}."))
        else:
            gains["faster_dtype"].append((other.time_ms, f"{dtype} {faster}", f"{remedies.dtype_text(dtype)}."))
    yield from (Finding(kind, *min(found)[1:]) for kind, found in gains.items() if found)


def _less_workspace(listing: Listing) -> Iterator[Finding]:
    """Yields a finding if the workspace is large, and the other 16-bit type needs far less and is no slower."""
    own, dtype = listing.expected, {"float16": "bfloat16", "bfloat16": "float16"}.get(listing.problem.x.dtype.name)
    if not (own and dtype and (own.workspace_size or 0) >= _LARGE_WORKSPACE):
        return
    variant = listing.what_if(listing.problem.replace(dtype=dtype))
    other = variant.expected
    if not other or other.naive or troubles(variant) or (other.time_ms or 0) > (own.time_ms or 0):
        return
    if 4 * (other.workspace_size or 0) <= (own.workspace_size or 0):
        ours, theirs = (
            f"{format_bytes(each.workspace_size or 0)} of workspace and {each.time_text}" for each in (own, other)
        )
        text = f"{dtype} gets {other.name}, with {theirs}; against {ours}."
        yield Finding(
            "less_workspace", text, f"{remedies.dtype_text(dtype)}.", remedies.dtype_code(dtype), _saving(own, other)
        )


def _stale_record(listing: Listing) -> Iterator[Finding]:
    """Yields a finding if AMD's record stops MIOpen from searching, and a search would find a much faster solver."""
    stale, faster = listing.expected, listing.outlook.passed_over
    if stale and stale.time_source is TimeSource.DATABASE and faster and not listing.searched:
        text = (
            f"AMD's record has {stale.name} at {stale.time_text}, and is stale: it lacks {faster[0].name}, "
            f"{faster[0].time_text}. An MIOpen that has this record takes it in place of a search."
        )
        remedy = "run once with MIOPEN_FIND_MODE=NORMAL, which searches and keeps the result."
        yield Finding("stale_record", text, remedy, SEARCH_AGAIN, _saving(stale, faster[0]))


def _missing_solver(listing: Listing) -> Iterator[Finding]:
    """Yields a finding if a real GPU's MIOpen was built without a solver that is faster in AMD's record."""
    own, best = listing.expected, None if listing.setup.virtual else listing.best_recorded
    if best and not best.in_build and (own is None or own.bounds[0] > CLEARLY_FASTER * (best.recorded_ms or 0)):
        text = f"AMD's record has {best.name} at {best.recorded_ms:.4g} ms, but your build of MIOpen lacks it."
        yield Finding("missing_solver", text, "use AMD's own build, which comes with PyTorch's ROCm wheels.")
