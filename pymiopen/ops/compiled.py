"""A recipe made ready to run, fused or not, and its account of itself."""

import html
from collections.abc import Sequence

from pymiopen.errors import WorkspaceError
from pymiopen.ops.fused import Fused, extra_results
from pymiopen.ops.handle import Handle
from pymiopen.ops.operation import Operation
from pymiopen.ops.recipe import Recipe
from pymiopen.ops.refusal import fuse, refusal
from pymiopen.ops.selection import Choice
from pymiopen.ops.unfused import Unfused
from pymiopen.spec.sizes import exact_bytes
from pymiopen.spec.solvers import Solver


class Explanation(str):
    """Text that says how something runs. Its attributes have the same facts for programs."""

    fused: bool
    solver: str | None  # None when fused, as MIOpen does not name a plan's solver
    workspace_size: int
    conversions: tuple[str, ...]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


class Compiled:
    """`unfused_because`, if given, keeps it from being fused. Without `fallback`, a plan that does not fuse raises."""

    def __init__(
        self,
        handle: Handle,
        recipe: Recipe,
        limit: int | None,
        *,
        fallback: bool,
        converts: bool = False,
        assume_finite: bool = False,
        unfused_because: str | None = None,
        solver: Solver | None = None,
    ) -> None:
        self.recipe, self.handle = recipe, handle
        context, stream = handle._context(bool(recipe.problem and recipe.problem.deterministic)), handle.stream
        with stream.active():
            found = unfused_because or fuse(context, recipe, stream, assume_finite)
            if isinstance(found, Fused) and limit is not None and (size := found.native.workspace_size) > limit:
                found = f"the fused plan needs {exact_bytes(size)} of workspace, over the limit of {exact_bytes(limit)}"
                if not fallback or recipe.training:
                    raise WorkspaceError(
                        f"{recipe}: {found}.\n  Raise it, as in mi.Workspace(limit={size}), or compile with "
                        "fallback=True."
                    )
            if isinstance(found, str) and (not fallback or recipe.training):
                raise refusal(context, recipe, stream, assume_finite, found)
            self.reason = found if isinstance(found, str) else ""
            self.runner = found if isinstance(found, Fused) else Unfused(context, recipe, limit, solver)
        direct = self.runner.selection if isinstance(self.runner, Unfused) and not self.runner.kernel else None
        self.operation = Operation(
            handle, direct or self.runner, recipe.operands, recipe.y, converts=converts, extras=extra_results(recipe)
        )

    def choice(self) -> Choice | None:
        """The convolution's solver, if it runs unfused."""
        if isinstance(self.runner, Fused) or not self.runner.selection or not self.recipe.x.size:
            return None
        self.handle._require_open()
        with self.handle.stream.active():
            return self.runner.selection.settled_choice(self.handle.stream)

    @property
    def workspace_size(self) -> int:
        if isinstance(self.runner, Fused):
            return self.runner.native.workspace_size
        choice = self.choice()
        return choice.workspace_size if choice else 0

    def explain(self, conversions: Sequence[str] | None = None) -> Explanation:
        recipe, choice = self.recipe, self.choice()
        rows = describe_recipe(recipe) | {"device": f"{self.handle.name}, {self.handle.arch}"}
        if isinstance(self.runner, Fused):
            rows |= {"fused": "yes", "runs as": "one MIOpen fusion plan"}
        else:
            ours = [f"one pass of pymiopen's kernel for {recipe.without('conv')}"] * bool(self.runner.kernel)
            rows["fused"] = f"no: {self.reason}"
            rows["runs as"] = (
                ", then ".join([f"{choice.name} (id {choice.id})", *ours] if choice else ours) or "nothing"
            )
            rows |= {f"not {name}": why for name, why in choice.passed_over.items()} if choice else {}
        rows["workspace"] = exact_bytes(self.workspace_size)
        if conversions is not None:
            rows["conversions"] = "; ".join(conversions) or "none"
        result = tabulate(rows)
        result.fused, result.solver = isinstance(self.runner, Fused), choice.name if choice else None
        result.workspace_size, result.conversions = self.workspace_size, tuple(conversions or ())
        return result


def describe_recipe(recipe: Recipe) -> dict[str, str]:
    operands = {name: str(spec) for name, spec in recipe.operands.items()}
    return {"ops": " -> ".join(map(str, recipe.steps)) or "none", **operands, "result": str(recipe.y)}


def tabulate(rows: dict[str, str]) -> Explanation:
    width = min(max(map(len, rows)), 24)
    return Explanation("\n".join(f"{name:<{width}}  {text}" for name, text in rows.items()))
