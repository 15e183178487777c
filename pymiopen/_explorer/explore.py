"""mi.explore, and `explore_all`, through which every part of the explorer turns problems into Solutions."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count
from pymiopen._core.extras import optional
from pymiopen._explorer.advice.findings import UNPACKED
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.query import BATCH, Query, QueryOptions
from pymiopen._explorer.reports.display import Block, Displayed
from pymiopen._explorer.reports.solutions import Solutions
from pymiopen._explorer.workloads.logs import read_logs
from pymiopen._explorer.workloads.problems import Geometry, as_problems, records_among
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.device.exchange import describe
from pymiopen._gpu.device.typing import ArrayOrSpec
from pymiopen._gpu.workers.pool import in_parallel
from pymiopen._gpu.workers.targets import config_for
from pymiopen._virtual.choosing import Library
from pymiopen.errors import SetupError

if TYPE_CHECKING:
    from pandas import DataFrame


class Explorations(Displayed, list[Solutions]):
    """The Solutions of several problems, in order."""

    def blocks(self) -> list[Block]:
        return [block for solutions in self for block in solutions.blocks()]

    def to_pandas(self) -> "DataFrame":
        """Returns a DataFrame with a row for each solver of each problem, with its `db_key` and `direction`."""
        frames = [
            solutions.to_pandas().assign(db_key=solutions.problem.db_key, direction=solutions.problem.direction)
            for solutions in self
        ]
        return optional("pandas", "notebook").concat(frames, ignore_index=True)

    def _in_brief(self) -> str:
        return f"the Solutions of {count(len(self), 'problem')}"


class _Options(TypedDict, total=False):
    """The keywords that every form of `explore` takes."""

    target: str | None
    workspace_limit: int | str | None
    database: Database
    rocm: str | None
    library: Library
    find_mode: str | None


class _OptionsAndGeometry(_Options, Geometry):
    """The keywords that `explore` takes with the arrays x and w."""


@overload
def explore(what: Problem, /, **options: Unpack[_Options]) -> Solutions: ...
@overload
def explore(what: str, /, **options: Unpack[_Options]) -> Solutions | Explorations: ...  # type: ignore[overload-overlap]
@overload
def explore(what: Iterable[Problem | str] | Workload, /, **options: Unpack[_Options]) -> Explorations: ...
@overload
def explore(what: ArrayOrSpec, w: ArrayOrSpec, /, **options: Unpack[_OptionsAndGeometry]) -> Solutions: ...
def explore(
    what: object,
    w: ArrayOrSpec | None = None,
    /,
    *,
    target: str | None = None,
    workspace_limit: int | str | None = None,
    database: Database = None,
    rocm: str | None = None,
    library: Library = None,
    find_mode: str | None = None,
    **geometry: Unpack[Geometry],
) -> Solutions | Explorations:
    """Lists every solver of a convolution, says which will run and how fast, and why the others will not.

    It allocates no tensors, and writes nothing to the user's find-db.

    Args:
        what: a Problem; text with MIOpenDriver commands or find-db keys; a list of those; or the array x.
        w: the filters, if `what` is x. Either may be a TensorSpec.
        target: an architecture ("gfx942") or a product ("MI300X"); by default the local GPU. Any other GPU is explored
            on the virtual device.
        workspace_limit: the most workspace that a solver may use, in bytes or as text such as "1 GiB"; by default no
            limit.
        database: a find-db, plain or compressed, to read in place of the installed one; or ROCm's or PyTorch's folder.
            A user find-db counts as your own measurements.
        rocm: for a target, the release to answer for, such as "7.2"; by default the current one.
        library: the MIOpen to ask: the path of a libMIOpen, of its folder or of a ROCm; "torch" for PyTorch's; or for
            a target "debian" or a Debian suite such as "unstable". By default PYMIOPEN_LIBRARY, or else the usual one.
        find_mode: how PyTorch has MIOpen choose: "DYNAMIC_HYBRID", "HYBRID", "NORMAL" or "FAST", as MIOPEN_FIND_MODE
            has them; "immediate"; or "benchmark", for torch.backends.cudnn.benchmark. By default a log's, or
            MIOpen's own.
        geometry: with x and w only, the keywords of Problem that follow.
        stride: the step between outputs: one number, or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between the filter's taps: one number, or one for each spatial axis.
        groups: the number of groups that the channels are split into.
        transposed: whether it is a transposed convolution, whose w is (C, K / groups, ...).
        output_padding: what a transposed convolution adds to the end of each spatial axis of y.
        direction: "forward", "backward_data" or "backward_weights".
        deterministic: whether to admit only solvers whose result is the same on every run.
        y_layout: the layout of y; by default that of x and w.

    Returns:
        For one problem, its Solutions. For a list, or text with several problems, Explorations: a list of those.

    Raises:
        ParseError: if the text has a mistake.
        LibraryNotFoundError: if there is no GPU, and no target is named.

    Examples:
        >>> command = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"
        >>> solutions = mi.explore(command, target="MI300X")
        >>> solutions.expected.time_source
        'database'
        >>> solutions["GemmBwdRest"].reason
        'wrong direction'
    """
    if isinstance(what, Iterator):
        what = list(what)
    problems = as_problems(what, w, **geometry)
    options = with_input_settings(
        QueryOptions.checked(target, workspace_limit, database, rocm, library, find_mode), what
    )
    found = Explorations(explore_all(problems, options))
    if w is not None and not all(describe(array, "").layouts for array in (what, w)):
        found[0].findings.insert(0, UNPACKED)
    return found[0] if len(found) == 1 and (w is not None or isinstance(what, str | Problem)) else found


def with_input_settings(options: QueryOptions, what: object) -> QueryOptions:
    """Returns `options` with the input's find-db records, and with its logged find mode unless one is set."""
    given = what if isinstance(what, list | tuple) else [what]
    logs = [text for text in given if isinstance(text, str) and "MIOPEN_FIND_MODE = " in text]
    logged = what.find_mode if isinstance(what, Workload) else read_logs(logs).find_mode if logs else None
    return replace(options, pasted=records_among(what), find_mode=options.find_mode or logged)


def explore_all(
    problems: Sequence[Problem], options: QueryOptions, executor: Executor | None = None
) -> list[Solutions]:
    """Returns the Solutions of each problem. With an executor, this machine needs no MIOpen."""
    if executor is None:
        return Solutions.of(problems, Query(problems, options, config_for(options.target, options.library)))
    found: dict[Problem, Solutions] = {}
    batches = [problems[start : start + BATCH] for start in range(0, len(problems), BATCH)]

    def keep(batch: Sequence[Problem], solutions: list[Solutions]) -> None:
        found.update(zip(batch, solutions, strict=True))

    in_parallel(partial(explore_all, options=options), batches, 1, "Exploring", keep, executor)
    setups = {replace(solutions.setup, library="") for solutions in found.values()}
    if len(setups) > 1:
        described = "\n\n".join(map(str, setups))
        raise SetupError(f"The executor's machines differ, and a report describes one:\n{described}")
    return [found[problem] for problem in problems]
