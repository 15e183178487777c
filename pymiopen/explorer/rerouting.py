"""A traced model's layers after `convert` or under `enable`, when some run in pieces or in the other layout."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from pymiopen.advice.enabling import OnTheirRocm, takeover_of
from pymiopen.descriptors.problem import Problem
from pymiopen.reports.display import count
from pymiopen.solvers.listing import Listing
from pymiopen.solvers.routes import Route, fast_route
from pymiopen.workloads.workload import Workload


def rerouted(workload: Workload, explore: Callable[[Problem], Listing]) -> tuple[Workload, frozenset[Problem]]:
    """The workload that MIOpen then gets, and those of its problems that only pymiopen gives it."""
    new = replace(workload, calls=Counter(), names={}, notes=list(workload.notes))
    ours, theirs, changed = set[Problem](), set[Problem](), 0
    for problem, calls in workload.calls.items():
        converted = workload.converted[problem]
        shares = (
            [(converted, True, fast_route(problem, lambda part: OnTheirRocm(explore(part)), None))] if converted else []
        )
        if calls > converted:
            better = takeover_of(explore(problem), explore) if workload.enabled else None
            shares.append((calls - converted, better is not None, better.route if better else None))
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
    return new, frozenset(ours - theirs)


def _parts(route: Route) -> Counter[Problem]:
    return Counter(piece.problem for piece in route.split.pieces) if route.split else Counter([route.problem])
