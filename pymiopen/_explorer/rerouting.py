"""Rewrites a traced workload for `convert` or `enable`, which run some layers in pieces or in the other layout."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count
from pymiopen._explorer.advice.enabling import OnTheirRocm, route_under_enable
from pymiopen._explorer.advice.troubles import huge_workspace, troubles
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._ops.solvers.routes import Route, fast_route


def rerouted(workload: Workload, explore: Callable[[Problem], Listing]) -> tuple[Workload, frozenset[Problem]]:
    """Returns the workload that MIOpen gets after rerouting, and the problems that only pymiopen sends to MIOpen."""
    new = replace(workload, calls=Counter(), names={}, notes=list(workload.notes))
    ours, theirs, changed = set[Problem](), set[Problem](), 0
    for problem, calls in workload.calls.items():
        converted = workload.converted[problem]
        shares = (
            [(converted, True, fast_route(problem, lambda part: OnTheirRocm(explore(part)), None))] if converted else []
        )
        if calls > converted:
            listing = explore(problem)
            is_moved = workload.enabled and (troubles(listing) or huge_workspace(listing))
            route = route_under_enable(listing, explore) if is_moved else None
            shares.append((calls - converted, workload.enabled, route))
        for share, is_ours, route in shares:
            parts = _parts(route) if route else Counter([problem])
            changed += problem not in parts
            (ours if is_ours else theirs).update(parts)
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
    return new, frozenset(ours - theirs)


def _parts(route: Route) -> Counter[Problem]:
    return Counter(piece.problem for piece in route.split.pieces) if route.split else Counter([route.problem])
