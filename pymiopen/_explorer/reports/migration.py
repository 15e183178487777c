"""Upgrades the data of a saved report to the current format version."""

from pymiopen._explorer.reports.stored import Data

FORMAT_VERSION = 6


def upgraded(report: Data) -> Data:
    if report["format_version"] == 1:
        for layer in report["layers"]:
            both = (layer, layer["other_layout"])
            for solutions in both:
                solutions["outlook"] = _outlook_of_version_1(solutions)
            for solutions in both:
                solutions["alternatives"] = list(map(_as_alternative, both))
    if report["format_version"] <= 2:
        report |= {"left_out": [], "notes": [], "messages": []}
        for layer in report["layers"]:
            layer |= {"names": [], "ran": [], "tuning": None}
    if report["format_version"] <= 3:  # these versions answered a target for Debian's own ROCm release
        for layer in report["layers"]:
            for solutions in (layer, layer["other_layout"]):
                solutions["setup"] |= {"rocm": "7.2" if solutions["setup"]["virtual"] else "", "database_origin": ""}
    if report["format_version"] <= 4:
        report |= {"profile": None, "other_multiply_adds": None}
        for layer in report["layers"]:
            layer["measured_ms"] = None
    if report["format_version"] <= 5:  # these versions store no searches, so search times stay unknown
        for layer in report["layers"]:
            for solutions in (layer, layer["other_layout"]):
                solutions["outlook"] |= {"passed_over": [], "first_call": None}
                solutions["other_mode"] = {"expected": None, "search_ms": None}
                solutions["through_pymiopen"] = False
    return report


def _outlook_of_version_1(solutions: Data) -> Data:
    """Builds a version 1 report's outlook from its stored records. It adds no estimate, as the find-db may differ."""
    virtual, prospects = solutions["setup"]["virtual"], []
    for saved in (*solutions["solutions"], *solutions["rejected"]):
        time = saved["time_ms"] if saved["time_source"] == "database" else saved["recorded_ms"]
        may_run = (virtual or saved["in_build"]) if saved["applicable"] else virtual and not saved["in_build"]
        if time is not None and may_run:
            prospects.append(
                {
                    "name": saved["name"],
                    "time_ms": time,
                    "time_source": "database",
                    "workspace_size": saved["workspace_size"] or 0,
                    "nearest": [],
                    "yours": time != saved["recorded_ms"],
                    "known_wrong": saved["known_wrong"],
                }
            )
    prospects.sort(key=lambda prospect: (not prospect["yours"], prospect["time_ms"]))
    why_no_time = "" if prospects else "this report is from before there were estimates"
    return {"prospects": prospects, "overridden": None, "why_no_time": why_no_time}


def _as_alternative(solutions: Data) -> Data:
    x, limit, prospects = solutions["problem"]["x"], solutions["workspace_limit"], solutions["outlook"]["prospects"]
    fitting = (prospect for prospect in prospects if limit is None or prospect["workspace_size"] <= limit)
    return {"layout": x["layout"], "dtype": x["dtype"], "expected": next(fitting, None)}
