"""mi.explore."""

import os
import threading
from collections.abc import Iterable
from typing import Any

from pymiopen._bounded import Bounded
from pymiopen.device.exchange import describe
from pymiopen.errors import ArgumentError, ShapeError
from pymiopen.explorer.display import Block, Displayed, optional
from pymiopen.explorer.sites import Site, find_site, leaving_no_workers
from pymiopen.explorer.solutions import Solutions
from pymiopen.explorer.survey import BATCH, survey
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import parse_bytes
from pymiopen.workers.process import Worker

_GEOMETRY = (
    "stride",
    "padding",
    "dilation",
    "groups",
    "transposed",
    "output_padding",
    "direction",
    "deterministic",
    "y_layout",
)
# A worker stays for the next question, as loading AMD's database takes most of a first answer's time.
_kept: Bounded[object, Worker] = Bounded(3)
_keeping = threading.Lock()


class Explorations(Displayed, list[Solutions]):
    """The Solutions of several problems, in order."""

    def blocks(self) -> list[Block]:
        return [block for solutions in self for block in solutions.blocks()]

    def to_pandas(self) -> Any:
        frames = [
            each.to_pandas().assign(db_key=each.problem.db_key, direction=each.problem.direction) for each in self
        ]
        return optional("pandas", "notebook").concat(frames, ignore_index=True)


def as_problems(what: Any, w: Any = None, **geometry: Any) -> list[Problem]:
    for unknown in geometry.keys() - _GEOMETRY:
        raise ArgumentError(f"{unknown} is not a parameter of a convolution. Those are {', '.join(_GEOMETRY)}.")
    if w is not None:
        problems = [Problem(describe(what, "x"), describe(w, "w"), **geometry)]
    elif geometry:
        raise ArgumentError(f"{', '.join(geometry)} can be given only with the arrays x and w; a problem has its own.")
    elif isinstance(what, str):
        problems = list(dict.fromkeys(Problem.parse(what)))
    elif isinstance(what, Problem):
        problems = [what]
    elif isinstance(what, Iterable) and not hasattr(what, "shape") and not isinstance(what, bytes):
        problems = [problem for each in what for problem in as_problems(each)]
    else:
        raise ArgumentError(
            f"Give a Problem, a list of them, text, or the arrays x and w; not a {type(what).__name__}."
        )
    for problem in problems:
        if not problem.x.size:
            raise ShapeError(
                f"x has shape {problem.x.shape}. With an empty batch nothing runs, so there are no solvers."
            )
    return problems


def explore(
    what: Any, w: Any = None, /, *, target: str | None = None, workspace_limit: int | str | None = None, **geometry: Any
) -> Any:
    """Every solver of a problem, and why. It allocates no tensors, and writes nothing to the user's find-db.

    Takes a Problem; or x, w and Problem's keywords; or text; or a list. One problem gives its Solutions. A list, or
    text with several problems, gives a list of them.
    """
    problems = as_problems(what, w, **geometry)
    limit = None if workspace_limit is None else parse_bytes("workspace_limit", workspace_limit)
    site = find_site(target)
    with leaving_no_workers():
        batches = (problems[start : start + BATCH] for start in range(0, len(problems), BATCH))
        found = Explorations(each for batch in batches for each in survey(site, _worker(site), batch, target, limit))
    return found[0] if len(found) == 1 and (w is not None or isinstance(what, str | Problem)) else found


def _worker(site: Site) -> Worker:
    settings = sorted(entry for entry in os.environ.items() if entry[0].startswith(("MIOPEN_", "HIP_", "ROCR_")))
    key = (os.getpid(), repr(site), *settings)  # MIOpen reads each variable once
    with _keeping:
        return _kept[key] if key in _kept and not _kept[key].closed else _kept.remember(key, site.worker())
