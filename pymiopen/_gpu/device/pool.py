"""Allocates device memory from a cache of hipMalloc blocks, or from the user's allocator.

HIP's own stream-ordered pool is not used, as it hands out memory that is still in use
(https://github.com/ROCm/rocm-systems/issues/10943).
"""

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from pymiopen._core.descriptors.sizes import as_int, exact_bytes
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.device.capture import refuse_during_capture
from pymiopen._gpu.device.memory import Lease, Memory, external_memory
from pymiopen._gpu.device.runtime import DeviceGuard, call, free_memory
from pymiopen._gpu.device.streams import Event, Stream, collect, synchronize
from pymiopen._gpu.native.library import load, lock, process
from pymiopen.errors import ArgumentError, OutOfMemoryError

Allocate = Callable[[int, int, int], int]
Free = Callable[[int], object]

_MOST_SLACK = 1.25  # a cached block may be this many times as large as the request
_IDLE_SHARE = 0.25  # the cache is emptied before it grows if its idle blocks exceed this share of the free memory
_HOST_NON_COHERENT = 0x80000000  # hipHostMallocNonCoherent, which lets the GPU cache the memory
_MAX_UNTRACKED = 16  # once this many untracked blocks of one size are idle, a device-wide wait reclaims them


class _Block(Memory):
    """A hipMalloc block of the cache. It is idle whenever `lease()` is None."""

    __slots__ = ("fences", "lease", "on_idle", "size")

    lease: Callable[[], Lease | None]

    def __init__(self, size: int, stream: Stream) -> None:
        super().__init__(int(call("hipMalloc", size)), stream)
        self.size = size
        self.fences: list[Event] | None = None
        self.on_idle = partial(_idle[stream.device, size].__setitem__, self)  # C code, which nothing interrupts

    def leased(self) -> tuple[Memory, Lease]:
        lease = Lease()
        self.fences, self.lease = None, weakref.ref(lease, self.on_idle)
        return self, lease

    def ready_for(self, stream: Stream) -> bool:
        """Whether `stream` can use this idle block without waiting for another."""
        if self.untracked or not self.address:
            return False
        if self.only_stream is stream:
            return True
        if self.fences is None:
            self.fences = [other._fence() for other in self.streams]
        return all(fence.is_done() for fence in self.fences)


_blocks: set[_Block] = set()
_idle: defaultdict[tuple[int, int], dict[_Block, object]] = defaultdict(dict)  # by device and size
_allocator: tuple[Allocate, Free] | None = None


def set_allocator(allocate: Allocate | None, free: Free | None = None) -> None:
    """Takes device memory from another library's allocator.

    For PyTorch: `mi.set_allocator(torch.cuda.caching_allocator_alloc, torch.cuda.caching_allocator_delete)`

    Args:
        allocate: takes `nbytes`, `device` and the stream's address, and returns an address. None restores pymiopen's.
        free: takes an address. It is called by a later call or wait, once no queued work uses the memory.
    """
    global _allocator
    if allocate is None and free is None:
        _allocator = None
    elif callable(allocate) and callable(free):
        _allocator = (allocate, free)
    else:
        raise ArgumentError("set_allocator takes allocate(nbytes, device, stream) and free(address), or None.")


def empty_cache() -> None:
    """Waits for the GPU, and returns pymiopen's idle cached memory to HIP, so that other libraries can use it."""
    if process.library is None:
        return
    load()  # refuses a forked child
    refuse_during_capture("Freeing memory")
    with uninterrupted, lock:
        collect()
        idle = [block for block in _blocks if block.lease() is None]
        for device in {block.writer.device for block in idle}:
            synchronize(device)
        for block in idle:
            _blocks.remove(block)
            _idle[block.writer.device, block.size].pop(block, None)
            address, block.address, block.only_stream = block.address, 0, None
            call("hipFree", address)
            del block.on_idle  # which refers to the block
        for key in _idle.keys() - {(block.writer.device, block.size) for block in _blocks}:
            del _idle[key]


def trim_cache(device: int) -> None:
    """Empties the cache if its idle blocks exceed `_IDLE_SHARE` of the device's free memory."""
    unused = sum(size * len(idle) for (owner, size), idle in _idle.items() if owner == device)
    if unused and unused > _IDLE_SHARE * free_memory(device):
        empty_cache()


def allocate_on_host(nbytes: int, stream: Stream) -> tuple[Memory, Lease]:
    """Allocates pinned host memory that kernels can access. Needs the lock, and the stream's device current."""
    with uninterrupted:
        address = int(call("hipHostMalloc", nbytes, _HOST_NON_COHERENT))
        return external_memory(address, stream, partial(call, "hipHostFree", address))


def allocate(nbytes: int, stream: Stream) -> tuple[Memory, Lease]:
    """Allocates memory that is ready for work on `stream`. Needs the lock, and the stream's device current."""
    idle = _idle.get((stream.device, nbytes))
    if idle and _allocator is None:
        block = idle.popitem()[0]
        if block.only_stream is stream and not block.untracked:
            return block.leased()
        idle[block] = None
    refuse_during_capture("Allocating")
    with uninterrupted:
        try:
            return _allocate(max(nbytes, 1), stream)
        except OutOfMemoryError:
            synchronize(stream.device)  # memory may be waiting behind queued work
            empty_cache()
            return _allocate(max(nbytes, 1), stream)


def _allocate(nbytes: int, stream: Stream) -> tuple[Memory, Lease]:
    try:
        if _allocator is None:
            return (_reused(nbytes, stream) or _new(nbytes, stream)).leased()
        collect()
        take, give_back = _allocator
        if address := take(nbytes, stream.device, stream.ptr):
            address = as_int("The allocator's result", address, 1, 2**64)
            return external_memory(address, stream, partial(give_back, address))
    except Exception as error:
        if not isinstance(error, MemoryError) and "OutOfMemory" not in type(error).__name__:  # such as PyTorch's
            raise
    raise OutOfMemoryError(
        f"Cannot allocate {exact_bytes(nbytes)} on device {stream.device}, "
        f"which has {exact_bytes(free_memory(stream.device))} free."
    )


def _reused(nbytes: int, stream: Stream) -> _Block | None:
    sizes = [size for device, size in _idle if device == stream.device and nbytes <= size <= nbytes * _MOST_SLACK]
    for size in sorted(sizes):
        idle = _idle[stream.device, size]
        blocks = list(idle)
        untracked = [block for block in blocks if block.untracked]
        if len(untracked) >= _MAX_UNTRACKED:
            with DeviceGuard(stream.device):
                call("hipDeviceSynchronize")
            for block in untracked:
                block.untracked = False
        # Try this stream's own blocks first, and then the blocks that have been idle longest.
        for block in [*(kept for kept in blocks if kept.only_stream is stream), *blocks[:_MAX_UNTRACKED]]:
            if block.ready_for(stream):
                del idle[block]
                block.reset_streams(stream)
                return block
    return None


def _new(nbytes: int, stream: Stream) -> _Block:
    trim_cache(stream.device)
    block = _Block(nbytes, stream)
    _blocks.add(block)
    return block
