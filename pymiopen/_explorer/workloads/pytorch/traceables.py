"""Gives one interface to everything traceable: a module, one of its methods, an ExportedProgram or any callable."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from pymiopen._core.torch_private import tree_leaves
from pymiopen.errors import ArgumentError


@dataclass
class Traceable:
    name: str
    function: Callable[..., Any]
    inputs: object
    model: nn.Module | None  # None for a function, whose modules are discovered as it calls them
    exported: bool = False
    names: dict[nn.Module, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, inputs: object) -> "Traceable":
        if isinstance(given, torch.export.ExportedProgram):
            module, (arguments, keywords) = given.module(), given.example_inputs or ((), {})
            if inputs is None and (arguments or keywords):
                inputs = (*arguments, *keywords.values())
            elif isinstance(inputs, dict):
                inputs = tuple(
                    inputs[name] for name in dict.fromkeys([*_parameters(given), *keywords]) if name in inputs
                )
            traceable = cls("ExportedProgram", module, inputs, module, exported=True)
        elif isinstance(given, nn.Module):
            traceable = cls(type(given).__name__, given, inputs, given)
        elif isinstance(owner := getattr(given, "__self__", None), nn.Module):
            traceable = cls(f"{type(owner).__name__}.{given.__name__}", given, inputs, owner)
        else:
            traceable = cls(getattr(given, "__qualname__", type(given).__name__), given, inputs, None)
        if traceable.inputs is None:
            raise ArgumentError("A model needs inputs=, as in mi.sweep(model, inputs=(torch.empty(8, 3, 224, 224),)).")
        if traceable.model is not None:
            traceable.names = {module: name for name, module in traceable.model.named_modules()}
        return traceable

    def call(self, inputs: object, module_stack: list[str]) -> object:
        """Calls the model. An exported graph has no modules, so each node's module is pushed on `module_stack`."""
        if self.exported:
            return _ModuleTrackingInterpreter(self.model, module_stack).run(
                *tree_leaves(inputs), enable_io_processing=False
            )
        if isinstance(inputs, dict):
            return self.function(**inputs)
        return self.function(*inputs) if isinstance(inputs, tuple | list) else self.function(inputs)


def _parameters(program: torch.export.ExportedProgram) -> list[str]:
    return [name for name in program.graph_signature.user_inputs if isinstance(name, str)]


class _ModuleTrackingInterpreter(torch.fx.Interpreter):
    def __init__(self, module: Any, module_stack: list[str]) -> None:
        super().__init__(module)
        self.extra_traceback, self._module_stack = False, module_stack

    def run_node(self, node: torch.fx.Node) -> Any:
        paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        self._module_stack.append(paths[-1] if paths else "")
        try:
            return super().run_node(node)
        finally:
            self._module_stack.pop()
