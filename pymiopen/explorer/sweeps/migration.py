"""Bringing a saved report's data up to the current format."""

from typing import Any

from pymiopen.explorer.expected import Expected, Outlook, stored

Data = dict[str, Any]
FORMAT_VERSION = 3


def upgraded(report: Data) -> Data:
    if report["format_version"] == 1:
        for layer in report["layers"]:
            both = (layer, layer["other_layout"])
            for solutions in both:
                solutions["outlook"] = _outlook_of_version_1(solutions).to_dict()
            for solutions in both:
                solutions["alternatives"] = list(map(_as_alternative, both))
    if report["format_version"] <= 2:
        report |= {"left_out": [], "notes": [], "messages": []}
        for layer in report["layers"]:
            layer |= {"names": [], "ran": [], "tuning": None}
    return report


def _outlook_of_version_1(solutions: Data) -> Outlook:
    """From the records that it stored. It has no estimates, and none is made now from another find-db."""
    virtual, prospects = solutions["setup"]["virtual"], []
    for each in (*solutions["solutions"], *solutions["rejected"]):
        time = each["time_ms"] if each["time_source"] == "database" else each["recorded_ms"]
        may_run = (virtual or each["in_build"]) if each["applicable"] else virtual and not each["in_build"]
        if time is not None and may_run:
            yours, size = time != each["recorded_ms"], each["workspace_size"] or 0
            prospects.append(
                Expected(each["name"], time, "database", size, yours=yours, known_wrong=each["known_wrong"])
            )
    prospects.sort(key=lambda each: (not each.yours, each.time_ms))
    return Outlook(prospects, why_no_time="" if prospects else "this report is from before there were estimates")


def _as_alternative(solutions: Data) -> Data:
    x, expected = (
        solutions["problem"]["x"],
        Outlook.from_dict(solutions["outlook"]).within(solutions["workspace_limit"]),
    )
    return {"layout": x["layout"], "dtype": x["dtype"], "expected": stored(expected)}
