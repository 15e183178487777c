"""The one cache of plans, through which every function runs."""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any
from weakref import WeakSet

import numpy as np
from cachetools import Cache, LRUCache

from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.device.array import DeviceArray, array_key
from pymiopen._gpu.device.exchange import choose_stream, describe, device_of
from pymiopen._gpu.device.frameworks import framework_of
from pymiopen._gpu.device.pool import empty_cache
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.typing import StreamLike
from pymiopen._gpu.device.workspace import Workspace, as_workspace
from pymiopen._gpu.native.library import lock
from pymiopen._gpu.runtime.explanation import Explanation
from pymiopen._gpu.runtime.handle import Handle, as_handle, default_handles
from pymiopen._gpu.runtime.operation import Operation, Policy
from pymiopen._gpu.runtime.plan import Plan, expand_out
from pymiopen._gpu.runtime.typing import Result
from pymiopen.errors import Error

Describe = Callable[..., Operation]
"""Builds an Operation from the TensorSpecs of a function's arrays, and from its settings as keywords."""

# A plan is keyed by its operation. For calls on device arrays it is also keyed by the raw arguments, which is faster.
_plans: LRUCache[Hashable, Plan] = LRUCache(2048)
_handles: WeakSet[Handle] = WeakSet()  # the handles of the cached plans


class ExplanationWanted:
    """Passed as a function's `out`, this makes the function store its explanation here instead of running."""

    explanation: Explanation


def known_plan(call: Hashable) -> Plan | None:
    with lock:
        try:
            return _plans[call]
        except KeyError:
            return None


def run(
    describe_operation: Describe,
    arrays: Mapping[str, Any],
    out: object,
    stream: StreamLike | None,
    workspace: Workspace | None,
    handle: Handle | None,
    assume_finite: bool,
    **settings: object,
) -> Sequence[Result]:
    """Runs an operation on `arrays`, its named inputs in order. Returns the inputs followed by the results."""
    limit = None if workspace is None else as_workspace(workspace)._limit
    inputs = (*arrays.values(),)
    keys = [array._key if type(array) is DeviceArray else _foreign_key(array) for array in inputs]
    call = plan = None
    if all(keys):
        layout = inputs[0]._spec.layout if type(inputs[0]) is DeviceArray else None
        call = (describe_operation, *keys, layout, limit, handle, assume_finite, *settings.values())
        try:
            plan = known_plan(call)
        except (TypeError, ValueError, RuntimeError):  # a list, a dict or an array among the settings
            call = _hashable(call)
            plan = known_plan(call)
    if plan is None:
        specs = [describe(array, name) for name, array in arrays.items()]
        operation = describe_operation(*specs, **settings)  # before any library is loaded
        for operand, spec in zip(operation.inputs, specs, strict=True):
            operation.require_fit(operand, spec, any_strides=True)
        policy = function_policy(assume_finite, limit)
        chosen = choose_stream([*inputs, out], stream, None if handle is None else as_handle(handle, None).stream)
        plan = plan_for(operation, handle, chosen, policy, call if _is_constant((assume_finite, settings)) else None)
    count = len(plan.operation.results)
    if type(out) is ExplanationWanted:
        out.explanation = _explain(plan, arrays)
        return (*inputs, *expand_out(None, count))
    if workspace is None:
        workspace = plan.handle._workspace
    if count == 1:
        return plan.run((*inputs, out), stream, workspace)
    return plan.run((*inputs, *expand_out(out, count)), stream, workspace)


def _foreign_key(array: object) -> Hashable:
    """Returns the cache key of another library's device array; None for a host array, which implies no device."""
    if (framework := framework_of(type(array))) and (view := framework.view(array)):
        return view._key, view._spec.layout
    with contextlib.suppress(Error):
        if (device := device_of(array)) is not None:
            spec = describe(array, "")
            return array_key(spec, device), spec.layout
    return None


def _is_constant(setting: object) -> bool:
    """Whether a setting is safe in a cache key. A tensor is not: it hashes by identity, and its value may change."""
    if isinstance(setting, dict):
        return all(map(_is_constant, setting.values()))
    if isinstance(setting, tuple | list):
        return all(map(_is_constant, setting))
    if is_dataclass(setting):  # a Solution
        return isinstance(setting, Hashable)
    return isinstance(setting, str | int | float | np.generic | None)


def _hashable(call: tuple[object, ...]) -> tuple[Hashable, ...] | None:
    """Returns the call's key with lists and dicts turned into tuples; None if it still cannot be hashed."""

    def frozen(value: object) -> object:
        if isinstance(value, dict):
            return (dict, *map(frozen, value.items()))
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    result = tuple(map(frozen, call))
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        hash(result)
        return result
    return None


def function_policy(assume_finite: bool, workspace_limit: int | None) -> Policy:
    return Policy(True, as_bool("assume_finite", assume_finite), workspace_limit, fastest=True)


def plan_for(
    operation: Operation, handle: Handle | None, stream: Stream, policy: Policy, call: Hashable = None
) -> Plan:
    """Returns the cached plan for an operation, preparing it if needed. `call` is an extra key for `known_plan`."""
    handle = as_handle(handle, stream.device, stream)
    key = (operation, operation.operands[0].spec.layout, handle, policy)  # equal strides may fit both layouts
    if (plan := known_plan(key)) is None:
        plan = Plan(operation, handle, policy, stream, converts=True)
    with uninterrupted, lock:
        if closed := {used for used in _handles if used._closed}:
            for stale in [kept for kept in _plans if _peek(kept).handle in closed]:
                del _plans[stale]
            _handles.difference_update(closed)
        _handles.add(handle)
        if call is not None:
            _plans[call] = plan
        _plans[key] = plan
    return plan


def _peek(key: Hashable) -> Plan:
    """Returns a cached plan without refreshing its place in the LRU order."""
    return Cache.__getitem__(_plans, key)


def _explain(plan: Plan, arrays: Mapping[str, object]) -> Explanation:
    conversions = []
    for (name, array), operand in zip(arrays.items(), plan.operation.inputs, strict=True):
        given, wanted, steps = describe(array, name), operand.spec, []
        if given.origin != "spec" and device_of(array) is None:
            steps.append("uploaded")
        if not given.fits(wanted.layout):
            steps.append(f"converted from {given.layout} to {wanted.layout}" if given.layout else "packed")
        if steps:
            conversions.append(f"{name} is {' and '.join(steps)}")
    return plan.explain(conversions)


def clear_cache() -> None:
    """Drops the functions' cached plans, frees the workspace that they share, and calls `empty_cache`."""
    with uninterrupted, lock:
        for handle in {*(plan.handle for plan in _plans.values()), *default_handles.values()}:
            handle._workspace.release()
        _plans.clear()
    empty_cache()
