"""pymiopen doctor."""

import os
import platform
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

import pymiopen as mi
from pymiopen.cli.output import AsJson, show, show_json
from pymiopen.errors import suggestion

if TYPE_CHECKING:
    from pymiopen._explorer.reports.display import Table


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def _check_installation() -> Iterator[Check]:
    from pymiopen._core.descriptors.sizes import format_bytes
    from pymiopen._gpu.device.runtime import device_count, device_info, hip_version
    from pymiopen._gpu.native import build
    from pymiopen._gpu.native.library import load
    from pymiopen._ops.solvers.table import PARTS

    library = load()
    yield Check("MIOpen", True, f"{library.version}, {library.path} (found by: {library.found_by})")
    major, minor, _ = hip_version()
    yield Check("HIP runtime", True, f"{major}.{minor}, {library.hip_path}")
    yield Check(
        "hipRTC",
        bool(library.hiprtc_path),
        str(library.hiprtc_path or "not found: no unfused ops, layout changes or reference"),
    )
    for device in range(device_count()):
        info = device_info(device)
        yield Check(
            f"GPU {device}",
            True,
            f"{info.name}, {info.target_id}, {info.units} compute units, {format_bytes(info.memory)}",
        )
    info = device_info(mi.Handle().device)
    lacking = [PARTS[part] for part in build.missing_parts(info.arch)]
    if not library.has("miopenExecuteFusionPlan_v2"):
        lacking.append("miopenExecuteFusionPlan_v2")
    yield Check("build lacks", True, ", ".join(lacking) or "nothing")
    yield Check(
        "system find-db",
        True,
        str(build.system_find_db(info.arch, info.units) or f"none for {info.arch}: MIOpen guesses"),
    )
    yield _check_writable("user find-db", build.user_db_folder(), "MIOPEN_USER_DB_PATH")
    yield _check_writable("kernel cache", build.kernel_cache_folder(), "MIOPEN_CUSTOM_CACHE_DIR")
    known, given = build.known_variables(), sorted(name for name in os.environ if name.upper().startswith("MIOPEN"))
    for name in given:
        if name not in known:
            yield Check(name, False, f"This MIOpen has no such variable.{suggestion(name, known)}")
    yield Check("variables", True, ", ".join(name for name in given if name in known) or "none set")


def _check_writable(name: str, folder: Path, variable: str) -> Check:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
        return Check(name, True, f"{folder}, writable")
    return Check(name, False, f"{folder} is not writable. Set {variable} to a folder that is.")


def _check_convolution() -> Check:
    import numpy as np

    random = np.random.default_rng(0)
    x, w, bias = (random.standard_normal(shape, np.float32) for shape in ((1, 4, 8, 8), (4, 4, 3, 3), (4,)))
    try:
        with warnings.catch_warnings(action="ignore", category=mi.PerformanceWarning):
            wanted = mi.reference.conv(x, w, then=[mi.reference.bias(bias)])
            mi.testing.assert_close(mi.conv(x, w, bias, fuse=False), wanted)
        return Check("convolution", True, f"right, by {mi.explain(x, w, bias, fuse=False).solver}")
    except mi.Error as error:
        return Check("convolution", False, str(error))


def _run_checks(*, convolve: bool) -> list[Check]:
    checks: list[Check] = []
    try:
        checks += _check_installation()
        checks += [_check_convolution()] if convolve else []
    except mi.LibraryNotFoundError as error:
        checks.append(Check("set-up", False, str(error)))
    return checks


def doctor(
    full: Annotated[
        bool, typer.Option("--full", help="Try every solver and each part of pymiopen on this GPU. It takes minutes.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option(help="With --full, save a Markdown report here. It names no user or host.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show which libraries, GPU and databases are in use, and check that a convolution comes out right.

    With --full, the exit status is 1 only if pymiopen itself was wrong or crashed.
    """
    from pymiopen._explorer.reports.display import Table, as_rich

    if output and not full:
        raise mi.ArgumentError("--output is for the report of --full.")
    if output and (output.is_dir() or not os.access(output.absolute().parent, os.W_OK)):
        raise mi.ArgumentError(f"{output} cannot be written.")
    checks = _run_checks(convolve=not full)  # a convolution may write to the user's databases; --full must not
    rows = [[check.name, "ok" if check.ok else "PROBLEM", check.detail] for check in checks]
    table = Table(["check", "state", "detail"], rows, ["" if check.ok else "bad" for check in checks])
    if not as_json:
        show(as_rich([table]))
    data: dict[str, object] = {"checks": [check._asdict() for check in checks]}
    status = 2 if checks[-1].name == "set-up" else int(not all(check.ok for check in checks))
    if full and status < 2:
        data["parts"], status = _self_test(table, output, quietly=as_json)
    if as_json:
        show_json("doctor", **data)
    raise typer.Exit(status)


def _self_test(set_up: "Table", output: Path | None, *, quietly: bool) -> tuple[object, int]:
    from pymiopen._core.files import replace_file
    from pymiopen._explorer.reports.display import as_rich
    from pymiopen._virtual.targets import current_target
    from pymiopen.cli.selftest import report, running

    virtual = current_target() is not None
    sections = running.run(small=virtual)
    if output:
        versions = ["pymiopen", "ok", f"{mi.__version__}, on Python {platform.python_version()}"]
        set_up = replace(set_up, rows=[versions, *set_up.rows], styles=())
        replace_file(output, report.markdown(set_up, sections, virtual=virtual).encode())
    if not quietly:
        show(as_rich([table for table in (report.overview(sections), report.failures(sections)) if table.rows]))
    return {name: list(map(asdict, rows)) for name, rows in sections.items()}, report.exit_status(sections)
