"""Rewrites a traced workload for `convert` or `enable`, which run some layers in pieces or in the other layout."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count
from pymiopen._explorer.advice.enabling import ExpectedRanking, route_under_enable
from pymiopen._explorer.advice.troubles import huge_workspace, troubles
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._ops.solvers.routes import Route, fast_route


def rerouted(workload: Workload, explore: Callable[[Problem], Listing]) -> tuple[Workload, frozenset[Problem]]:
    """Returns the workload that MIOpen gets after rerouting, and the problems that only pymiopen sends to MIOpen."""
    new = replace(workload, calls=Counter(), names={}, notes=list(workload.notes))
    via_pymiopen, via_pytorch, changed = set[Problem](), set[Problem](), 0
    for problem, calls in workload.calls.items():
        converted = workload.converted[problem]
        shares: list[tuple[int, bool, Route | None]] = []  # calls, whether pymiopen runs them, and by which route
        if converted:
            shares.append((converted, True, fast_route(problem, lambda part: ExpectedRanking(explore(part)), None)))
        if calls > converted:
            listing = explore(problem)
            is_moved = workload.enabled and (troubles(listing) or huge_workspace(listing))
            route = route_under_enable(listing, explore) if is_moved else None
            shares.append((calls - converted, workload.enabled, route))
        for share, is_via_pymiopen, route in shares:
            parts = _parts(route) if route else Counter([problem])
            changed += problem not in parts
            (via_pymiopen if is_via_pymiopen else via_pytorch).update(parts)
            for part, number in parts.items():
                new.calls[part] += share * number
                new.names[part] = list(dict.fromkeys([*new.names.get(part, []), *workload.names[problem]]))
    if changed:
        new.notes.append(
            f"pymiopen runs {count(changed, 'layer')} in pieces or in the other layout. The report has what MIOpen "
            "then gets, and its times leave out the copies."
        )
    if workload.enabled:
        new.notes.append(
            "mi.torch.enable() is in force. These are the times of MIOpen's best, which it keeps only where nothing "
            "else is faster."
        )
    return new, frozenset(via_pymiopen - via_pytorch)


def _parts(route: Route) -> Counter[Problem]:
    return Counter(piece.problem for piece in route.split.pieces) if route.split else Counter([route.problem])
