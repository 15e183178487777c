"""Converts a problem's solutions to plain data for JSON, and back. msgspec checks every value that is read."""

from collections.abc import Sequence
from typing import Any

import msgspec

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.advice.findings import Alternatives, Finding
from pymiopen._explorer.listing.listing import Listing, OtherMode
from pymiopen._explorer.listing.outlook import FirstCall, Outlook
from pymiopen._explorer.reports.tables import noteworthy
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import solver_named

Data = dict[str, Any]

_TIME = ("name", "time_ms", "time_source", "workspace_size", "known_wrong")
_LISTED = (*_TIME, "id", "algorithm", "in_build", "applicable", "reason", "recorded_ms")
_RESULTS = ("compilation", "verification", "timing")
_EXPECTED = (*_TIME, "time_range", "yours", "carried_from", "corrected_by", "reason")


def _listed_to_dict(solution: Solution) -> Data:
    return {name: getattr(solution, name) for name in (*_LISTED, *_RESULTS)}


def expected_to_dict(solution: Solution | None) -> Data | None:
    if solution is None:
        return None
    nearest = [neighbour._asdict() for neighbour in solution.nearest]
    return {name: getattr(solution, name) for name in _EXPECTED} | {"nearest": nearest}


def to_dict(listing: Listing, findings: Sequence[Finding], alternatives: Alternatives, *, brief: bool) -> Data:
    """Returns the listing as plain data. `brief` leaves out rejected solvers that have no record or result."""
    rejected = filter(noteworthy, list(listing._rejections.values())) if brief else listing.inapplicable
    data = {
        "problem": listing.problem.to_dict(),
        "db_key": listing.problem.db_key,
        "setup": listing.setup,
        "target": listing.target,
        "workspace_limit": listing.workspace_limit,
        "through_pymiopen": listing.through_pymiopen,
        "expected": expected_to_dict(listing.expected),
        "miopen_pick": listing.miopen_pick and listing.miopen_pick.name,
        "pick": listing.pick and listing.pick.name,
        "solutions": [_listed_to_dict(solution) for solution in listing.ranked],
        "rejected": [_listed_to_dict(solution) for solution in sorted(rejected, key=lambda solution: solution.id)],
        "findings": findings,
        "outlook": {
            "prospects": [expected_to_dict(solution) for solution in listing.by_time],
            "passed_over": [expected_to_dict(solution) for solution in listing.outlook.passed_over],
            "overridden": expected_to_dict(listing.overridden),
            "why_no_time": listing.why_no_time,
            "first_call": listing.first_call,
        },
        "other_mode": {
            "expected": expected_to_dict(listing.other_mode.expected),
            "search_ms": listing.other_mode.search_ms,
        },
        "alternatives": [
            {"layout": layout, "dtype": dtype, "expected": expected_to_dict(expected)}
            for (layout, dtype), expected in alternatives.items()
        ],
    }
    return dict(msgspec.to_builtins(data))


def restore(listing: Listing, data: Data) -> None:
    """Sets every attribute that `to_dict` saved on a blank listing, so that it need not query MIOpen."""
    listing.problem, listing.setup = Problem.from_dict(data["problem"]), msgspec.convert(data["setup"], Setup)
    listing.target = msgspec.convert(data["target"], str | None)
    listing.workspace_limit = msgspec.convert(data["workspace_limit"], int | None)
    listing.through_pymiopen = msgspec.convert(data["through_pymiopen"], bool)
    listing.applicable = listing.ranked = [_solution_from_dict(listing, saved) for saved in data["solutions"]]
    rejected = [_solution_from_dict(listing, saved) for saved in data["rejected"]]
    listing._rejections, listing._is_loaded = {solution.id: solution for solution in rejected}, True
    outlook, other = data["outlook"], data["other_mode"]
    listing.outlook = Outlook(
        [expected_from_dict(listing, saved) for saved in outlook["prospects"]],
        [expected_from_dict(listing, saved) for saved in outlook["passed_over"]],
        msgspec.convert(outlook["first_call"], FirstCall | None),
        msgspec.convert(outlook["why_no_time"], str),
    )
    listing.overridden = outlook["overridden"] and expected_from_dict(listing, outlook["overridden"])
    listing.miopen_pick = next((listing[each] for each in listing.ranked if each.name == data["miopen_pick"]), None)
    listing.other_mode = OtherMode(
        other["expected"] and expected_from_dict(listing, other["expected"]),
        msgspec.convert(other["search_ms"], float | None),
    )


def _solution_from_dict(listing: Listing, saved: Data) -> Solution:
    setup = listing.setup
    ours: Data = {"problem": listing.problem, "target": listing.target, "library": setup.library, "results": saved}
    ours["virtual"] = setup.virtual
    ours["listed_time"] = saved | {
        "ms": saved["time_ms"],
        "source": saved["time_source"],
        "range": saved.get("time_range"),
    }
    return msgspec.convert(saved | ours, Solution)


def expected_from_dict(listing: Listing, saved: Data) -> Solution:
    """Rebuilds an expected Solution. Fields that were not saved come from the same solver in the listing."""
    solver = solver_named(saved["name"])
    listed = listing.without_estimate(solver) if solver.id else listing.placeholder(solver, None, "")
    nearest = [(near["db_key"], near["name"], near["time_ms"]) for near in saved["nearest"]]
    rest = {name: getattr(listed, name) for name in _LISTED}
    return _solution_from_dict(listing, rest | saved | {"nearest": nearest})
