"""Query: asks a worker's MIOpen and the find-dbs about many problems at a time, and caches the answers."""

import contextlib
import itertools
import math
import threading
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import parse_bytes
from pymiopen._core.extras import optional
from pymiopen._core.formats.find_db import Record, all_records, read_records
from pymiopen._explorer.listing.databases import (
    Database,
    Databases,
    GivenDbs,
    fetched_folder,
    find_databases,
    given_dbs,
)
from pymiopen._explorer.listing.estimates import Estimate, Estimator
from pymiopen._explorer.listing.fetching import origin_of
from pymiopen._gpu.native.convolution import OfferedSolution
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.errors import WorkerUnavailableError
from pymiopen._gpu.workers.pool import cores, shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS, Result
from pymiopen._ops.solvers import query_tasks
from pymiopen._ops.solvers.find_modes import DEFAULT, as_find_mode, find_mode_named
from pymiopen._ops.solvers.query_tasks import Installation, WorkspaceSizes
from pymiopen._ops.solvers.releases import CURRENT, Release, as_release, minimum_release, naive_search_of, name_of
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.verdicts import Verdict
from pymiopen._virtual.choosing import Library, as_library
from pymiopen._virtual.targets import current_target
from pymiopen.errors import ArgumentError, Error, LibraryNotFoundError, MIOpenError, WorkerError

MakeVariants = Callable[[Problem], list[Problem]]
"""A function that returns the variants of a problem, such as the same layer in other types."""

BATCH = 1000  # problems in one call of a worker
_LOOK_AHEAD = 500
_MOST_WORKERS = 3
_OFFERS_PER_WORKER, _LISTS_PER_WORKER = 200, 1000  # fewer problems are answered before a new worker has started


@dataclass(frozen=True)
class QueryOptions:
    """The options of one call to the explorer."""

    target: str | None = None
    workspace_limit: int | None = None
    databases: GivenDbs = field(default_factory=GivenDbs)
    asked_rocm: Release | None = None
    library: str | None = None
    find_mode: str | None = None  # None for MIOpen's own setting
    pasted: Mapping[str, Record] = field(default_factory=dict)  # records that came with the problems, by key
    through_pymiopen: frozenset[Problem] = frozenset()  # the problems that a traced model runs through pymiopen

    @classmethod
    def checked(
        cls,
        target: str | None,
        workspace_limit: int | str | None,
        database: Database,
        rocm: str | None = None,
        library: Library = None,
        find_mode: str | None = None,
    ) -> "QueryOptions":
        """Validates the arguments of a public function, and returns them as options."""
        limit = None if workspace_limit is None else parse_bytes("workspace_limit", workspace_limit)
        return cls(
            target,
            limit,
            GivenDbs() if database is None else given_dbs(database),
            None if rocm is None else as_release(rocm),
            as_library(library),
            None if find_mode is None else as_find_mode(find_mode),
        )

    @property
    def rocm(self) -> Release:
        """The release that a target's answers are for."""
        return self.asked_rocm or CURRENT


class Query:
    """The answers for one call's problems. Offers, estimates and variants are slow, so they load lazily in batches."""

    def __init__(self, problems: Sequence[Problem], options: QueryOptions, config: WorkerConfig) -> None:
        self.problems, self.options, self.config = list(dict.fromkeys(problems)), options, config
        self.system_records: dict[Problem, Record] = {}
        self.borrowed_records: dict[Problem, Record] = {}  # a sibling GPU's records, where MIOpen uses those
        self.user_records: dict[Problem, Record] = {}
        self.applicable: dict[Problem, WorkspaceSizes | None] = {}  # None if MIOpen would not say
        self.failed_checks: dict[Problem, dict[int, Verdict]] = {}
        self.failures: dict[Problem, str] = {}  # how MIOpen failed when it was asked
        self._yours: dict[str, Record] = {}  # by key
        self._offers: dict[Problem, list[OfferedSolution] | None] = {}
        self._estimates: dict[Problem, Estimate] = {}
        self._variants: dict[MakeVariants, dict[Problem, list[Problem]]] = {}
        self.listings: dict[Problem, Any] = {}  # the Listing of each variant
        self._by_variables: dict[str, Query] = {}
        self._on_virtual_device = current_target() is not None

    @property
    def release(self) -> Release | None:
        """The ROCm release of a target; for a real GPU, the oldest release that its MIOpen's version can be from."""
        return self.options.rocm if self.config.virtual else minimum_release(self.setup.version)

    @cached_property
    def _installation_and_databases(self) -> tuple[Installation, Databases]:
        config = self.config
        if self.options.asked_rocm and not config.virtual:
            raise ArgumentError(
                "rocm= is for a GPU that is not in this machine. For one that is, its own ROCm answers."
            )
        found = shared_worker(config).call(QUERY_SECONDS, query_tasks.installation, config.package, config.virtual)
        # A real MIOpen reads its installed find-dbs. For a target, fetched ones stand for the newest release.
        installed = [found.system_db] if found.system_db else []
        folders = [fetched_folder(), *installed] if config.virtual else [*installed, fetched_folder()]
        user_db = None if self._on_virtual_device else config.user_db
        setup, rocm = found.setup, self.options.rocm
        takes_nearest = config.virtual and rocm >= (10, 1)
        databases = find_databases(
            setup.arch, setup.units, self.options.databases, folders, user_db, takes_nearest=takes_nearest
        )
        own_mode = None if config.virtual else find_mode_named(config.inherited.get("MIOPEN_FIND_MODE", ""))
        setup = replace(setup, find_mode=self.options.find_mode or own_mode or DEFAULT)
        if config.virtual:
            setup, found = replace(setup, rocm=name_of(rocm)), found._replace(naive_search=naive_search_of(rocm))
        if databases.amds:
            setup = replace(setup, database=databases.amds.name, database_origin=origin_of(databases.amds))
        return found._replace(setup=setup), databases

    @property
    def installation(self) -> Installation:
        return self._installation_and_databases[0]

    @property
    def setup(self) -> Setup:
        return self.installation.setup

    @property
    def databases(self) -> Databases:
        return self._installation_and_databases[1]

    @cached_property
    def estimator(self) -> Estimator | str:
        """The Estimator, corrected by the user's records of this GPU from any MIOpen; or the reason for none."""
        measured: dict[str, Record] = {}
        for path in self.databases.yours:
            with contextlib.suppress(OSError):
                measured |= {key: record for key, record in all_records(path) if record}
        return Estimator.best_for(self.setup, self.databases.trainable, measured | dict(self.options.pasted))

    @cached_property
    def _your_files(self) -> list[Path]:
        """The user's find-dbs to read, where later files win. A real MIOpen reads only its own version's file."""
        own, config = self.installation.user_find_db, self.config
        return [path for path in self.databases.yours if config.virtual or path == own or path.parent != config.user_db]

    def with_variables(self, variables: Mapping[str, str]) -> "Query":
        """Returns a Query with the same options, whose MIOpen has these environment variables set."""
        if not variables:
            return self
        return self._by_variables.setdefault(
            repr(variables), Query([], self.options, self.config.with_variables(**variables))
        )

    def add(self, problems: Iterable[Problem]) -> None:
        """Reads the records of the problems that are new, and asks MIOpen which solvers apply to them."""
        new = [problem for problem in dict.fromkeys(problems) if problem not in self.applicable]
        self._read_records(new)
        for problem, answer in self._ask_several(query_tasks.applicable, new, _LISTS_PER_WORKER).items():
            self.applicable[problem], self.failed_checks[problem] = answer or (None, {})

    def _read_records(self, problems: Iterable[Problem]) -> None:
        system_find_db, user_find_db = self.databases.amds, self.installation.user_find_db
        new = [problem for problem in problems if problem not in self.system_records]
        if not new:
            return
        keys = {problem.db_key for problem in new} | {problem.plain.db_key for problem in new if problem.allow_tf32}
        paths = (system_find_db, self.databases.borrowed, user_find_db)
        system, borrowed, user = (read_records(path, keys) if path else {} for path in paths)
        for path in self._your_files:
            self._yours |= user if path == user_find_db else read_records(path, keys)
        for problem in new:
            record = system.get(problem.db_key, {})
            if problem.allow_tf32 and not record:  # MIOpen then takes float32's
                record = system.get(problem.plain.db_key, {})
            self.user_records[problem], self.system_records[problem] = user.get(problem.db_key, {}), record
            self.borrowed_records[problem] = borrowed.get(problem.db_key, {})

    def workspace_sizes(self, problem: Problem) -> WorkspaceSizes:
        """Returns each applicable solver's workspace size; or each offered solver's, if MIOpen cannot list them."""
        sizes = self.applicable[problem]
        return {offer.id: offer.workspace_size for offer in self.offers(problem)} if sizes is None else sizes

    def your_record(self, problem: Problem) -> Record:
        """Returns the record that came with the input, or else the one that the user measured on this kind of GPU."""
        return self.options.pasted.get(problem.db_key) or self._yours.get(problem.db_key, {})

    def least_time(self, problem: Problem) -> float:
        """Returns the least time in the problem's records or estimates. It needs no answer from MIOpen."""
        amds = self.system_records[problem]
        times = [time for time, _ in (*self.your_record(problem).values(), *amds.values())]
        if not amds and problem.runnable and isinstance(self.estimator, Estimator):
            times += [time for time in self.estimate(problem).times if not math.isnan(time)]
        return min(times, default=math.inf)

    def offers(self, problem: Problem) -> list[OfferedSolution]:
        """Returns the solvers that MIOpen's GetSolution offers for a problem that has been added."""
        if problem not in self._offers and problem not in self.failures:
            batch = self._next_batch(self._offers.keys() | self.failures.keys(), problem)
            self._offers |= self._ask_several(query_tasks.offered, batch, _OFFERS_PER_WORKER)
        return self._offers.get(problem) or []

    def variants(self, problem: Problem, vary: MakeVariants, *, faster_only: bool) -> list[Problem]:
        """Returns `vary(problem)`, with all records read. It adds every variant, or only those that may be faster."""
        known = self._variants.setdefault(vary, {})
        if problem not in known:
            variants = {own: vary(own) for own in self._next_batch(known, problem)}
            self._read_records(itertools.chain(*variants.values()))
            self.add(
                variant
                for own in variants
                for variant in variants[own]
                if not faster_only or self.least_time(variant) < self.least_time(own)
            )
            known |= variants
        return known[problem]

    def _next_batch(self, known: Container[Problem], first: Problem) -> list[Problem]:
        """Returns a batch to prefetch: `first` and the call's problems after it, except those in `known`."""
        if first not in self.problems:
            return [first]
        later = self.problems[self.problems.index(first) :]
        return [problem for problem in later[:_LOOK_AHEAD] if problem not in known]

    def estimate(self, problem: Problem) -> Estimate:
        """Returns the forecast for a problem that has been added. There must be an `estimator`."""
        assert isinstance(self.estimator, Estimator)
        if problem not in self._estimates:
            unrecorded = [other for other, record in list(self.system_records.items()) if not record]
            batch = [problem, *(other for other in unrecorded if other.runnable and other not in self._estimates)]
            self._estimates |= zip(batch, self.estimator.estimate_all(batch), strict=True)
        return self._estimates[problem]

    def _ask_several(
        self, task: Callable[[Sequence[Problem]], list[Result]], problems: Sequence[Problem], per_worker: int
    ) -> dict[Problem, Result | None]:
        """Splits the problems among several workers. An unused variable, PYMIOPEN_WORKER, makes each one distinct."""
        width = min(cores(), _MOST_WORKERS, len(problems) // per_worker)
        if width < 2:
            return self._ask(task, problems, self.config)
        with ThreadPoolExecutor(width - 1) as threads:
            others = [
                threads.submit(
                    self._ask, task, problems[at::width], self.config.with_variables(PYMIOPEN_WORKER=str(at))
                )
                for at in range(1, width)
            ]
            answers = self._ask(task, problems[::width], self.config)
        for other in others:
            answers |= other.result()
        return answers

    def _ask(
        self, task: Callable[[Sequence[Problem]], list[Result]], problems: Sequence[Problem], config: WorkerConfig
    ) -> dict[Problem, Result | None]:
        """Runs `task` in the worker. A problem that crashes MIOpen is found by halving the batch, and gets None."""
        if not problems:
            return {}
        if len(problems) <= BATCH:
            worker = shared_worker(config)
            try:
                return dict(zip(problems, worker.call(QUERY_SECONDS, task, problems), strict=True))
            except (WorkerError, MIOpenError) as error:
                if isinstance(error, WorkerUnavailableError) and len(problems) == 1:
                    raise
                worker.call(QUERY_SECONDS, task, [])  # raises if nothing works at all
                if len(problems) == 1:
                    self.failures[problems[0]] = str(error)
                    return {problems[0]: None}
        half = len(problems) // 2
        return self._ask(task, problems[:half], config) | self._ask(task, problems[half:], config)


def start_worker(config: WorkerConfig) -> None:
    """Has the worker load MIOpen and AMD's find-db in the background, and meanwhile imports what the forecast needs.

    Call it when findings will be needed. A failure to start is raised by the next query.
    """

    def start() -> None:
        with contextlib.suppress(Error, ValueError):  # ValueError: Python exits meanwhile and closes the pipes
            shared_worker(config).call(QUERY_SECONDS, query_tasks.installation, "", False)

    threading.Thread(target=start, daemon=True).start()
    with contextlib.suppress(LibraryNotFoundError):
        optional("lightgbm", "forecast"), optional("scipy.spatial", "forecast")
