/* Device memory. Each allocation is mapped as: no access | guard | the bytes | guard | no access.
   Guards can be read, since some of MIOpen's kernels read a little past a tensor and discard the values. */
#include "runtime.h"

#include <search.h>
#include <sys/mman.h>

/* POISON is a NaN in every float format, and -1 as an integer. GUARD differs, so that a stray NaN shows too. */
enum { PAGE = 4096, FENCE = 1 << 20, POISON = 0xff, GUARD = 0x7fc57fc5 };

typedef struct { char *start; size_t bytes; int device; } Block;
static void *blocks;
static size_t used[DEVICE_COUNT];

static int compare(const void *left, const void *right) {
    const Block *a = left, *b = right;
    return a->start + a->bytes < b->start ? -1 : b->start + b->bytes < a->start;
}

static Block *find(const void *pointer) {
    Block **found = tfind(&(Block){(char *)pointer}, &blocks, compare);
    return found ? *found : NULL;
}

static size_t accessible(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE + 2 * PAGE; }

/* Restores both guards, and returns whether they were intact. */
static bool renew_guards(const Block *block) {
    static uint32_t pattern[2 * PAGE / 4];
    if (!pattern[0]) for (size_t i = 0; i < sizeof pattern / 4; i++) pattern[i] = GUARD;
    char *before = block->start - PAGE, *after = block->start + block->bytes;
    size_t tail = accessible(block->bytes) - PAGE - block->bytes;
    if (!memcmp(before, pattern, PAGE) && !memcmp(after, pattern, tail)) return true;
    memcpy(before, pattern, PAGE);
    memcpy(after, pattern, tail);
    return false;
}

hipError_t vd_check_guards(const char *name, const void *pointer) {
    Block *block = find(pointer);
    if (!block || vd_skip_kernels || renew_guards(block)) return hipSuccess;
    return vd_fail(hipErrorIllegalAddress, "%s wrote outside the %zu bytes at %p", name, block->bytes, block->start);
}

hipError_t vd_check_span(const char *name, Span span, int device) {
    Block *block = find(span.start);
    if (!block)
        return vd_fail(hipErrorInvalidDevicePointer, "%s: %p was not allocated by HIP, or was freed", name, span.start);
    if (device != HOST && block->device != HOST && block->device != device)
        return vd_fail(hipErrorInvalidDevicePointer, "%s runs on device %d, but %p is on device %d",
                       name, device, span.start, block->device);
    if (span.bytes > (size_t)(block->start + block->bytes - (char *)span.start))
        return vd_fail(hipErrorInvalidValue, "%s: %zu bytes at %p run past their allocation", name, span.bytes, span.start);
    return hipSuccess;
}

static size_t available(int device) { return vd_setting("PYMIOPEN_VIRTUAL_MEMORY") - used[device]; }

static hipError_t allocate(void **pointer, size_t bytes, int device) {
    *pointer = NULL;
    if (!bytes) return hipSuccess;
    TRY(vd_outside_capture("hipMalloc"));
    if (device != HOST && bytes > available(device)) return vd_fail(hipErrorOutOfMemory, "out of memory");
    char *map = mmap(NULL, accessible(bytes) + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED) return hipErrorOutOfMemory;
    if (mprotect(map + FENCE, accessible(bytes), PROT_READ | PROT_WRITE)) {
        munmap(map, accessible(bytes) + 2 * FENCE);
        return hipErrorOutOfMemory;
    }
    Block *block = malloc(sizeof *block);
    *block = (Block){map + FENCE + PAGE, bytes, device};
    if (!vd_skip_kernels) {
        memset(block->start, POISON, bytes);
        renew_guards(block);
    }
    tsearch(block, &blocks, compare);
    if (device != HOST) used[device] += bytes;
    vd_live.allocations++;
    *pointer = block->start;
    return hipSuccess;
}

static void release(Block *block) {
    tdelete(block, &blocks, compare);
    munmap(block->start - PAGE - FENCE, accessible(block->bytes) + 2 * FENCE);
    if (block->device != HOST) used[block->device] -= block->bytes;
    vd_live.allocations--;
    free(block);
}

hipError_t hipMalloc(void **pointer, size_t bytes) { LOCKED; return allocate(pointer, bytes, vd_device); }
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags) { LOCKED; return allocate(pointer, bytes, HOST); }

hipError_t hipHostFree(void *pointer) { return hipFree(pointer); }
hipError_t hipFree(void *pointer) {
    LOCKED;
    Block *block = find(pointer);
    if (!pointer) return hipSuccess;
    TRY(vd_outside_capture(__func__));
    if (!block || block->start != pointer)
        return vd_fail(hipErrorInvalidValue, "%p is not an allocation, or is freed twice", pointer);
    vd_drain(block->device == HOST ? vd_device : block->device);
    release(block);
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total) {
    LOCKED;
    *free_bytes = available(vd_device);
    return hipDeviceTotalMem(total, vd_device);
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *bytes, hipDeviceptr_t pointer) {
    LOCKED;
    Block *block = find(pointer);
    if (!block) return hipErrorNotFound;
    *start = block->start;
    *bytes = block->bytes;
    return hipSuccess;
}

hipError_t hipMemPtrGetInfo(void *pointer, size_t *bytes) {
    void *start;
    *bytes = 0;
    return pointer ? hipMemGetAddressRange(&start, bytes, pointer) : hipSuccess;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer) {
    LOCKED;
    Block *block = find(pointer);
    *attributes = (hipPointerAttribute_t){.type = hipMemoryTypeUnregistered, .device = -2};
    if (block) {
        attributes->type = block->device == HOST ? hipMemoryTypeHost : hipMemoryTypeDevice;
        attributes->device = block->device == HOST ? 0 : block->device;
        attributes->devicePointer = (void *)pointer;
    }
    return hipSuccess;
}

/* A queued memcpy, or a memset if `from` is NULL. */
typedef struct { Work work; void *to; const void *from; size_t bytes; int value; char staged[]; } Copy;

static hipError_t run_copy(Work *work) {
    Copy *copy = (Copy *)work;
    if (copy->from) memmove(copy->to, copy->from, copy->bytes);
    else memset(copy->to, copy->value, copy->bytes);
    return hipSuccess;
}

static hipError_t copy(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream, bool wait) {
    LOCKED;
    if (!bytes) return hipSuccess;
    if (!to || !from) return hipErrorInvalidValue;
    bool to_device = find(to) || kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice;
    bool from_device = find(from) || kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice;
    /* Pageable host memory is read before the call returns, and written before it returns. */
    wait |= !to_device;
    bool stage = !from_device && !wait;
    Copy *task = vd_work(sizeof *task + (stage ? bytes : 0), "hipMemcpy", run_copy);
    task->to = to;
    task->from = stage ? memcpy(task->staged, from, bytes) : from;
    task->bytes = bytes;
    task->work.any_device = true;
    if (to_device) task->work.spans[task->work.span_count++] = (Span){to, bytes};
    if (from_device) task->work.spans[task->work.span_count++] = (Span){from, bytes};
    TRY(vd_submit(stream, &task->work));
    return wait ? hipStreamSynchronize(stream) : hipSuccess;
}

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    return copy(to, from, bytes, kind, NULL, true);
}
hipError_t hipMemcpyWithStream(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    return copy(to, from, bytes, kind, stream, true);
}
hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    return copy(to, from, bytes, kind, stream, false);
}

hipError_t hipMemset(void *to, int value, size_t bytes) { return hipMemsetAsync(to, value, bytes, NULL); }
hipError_t hipMemsetAsync(void *to, int value, size_t bytes, hipStream_t stream) {
    LOCKED;
    if (!bytes || (vd_skip_kernels && bytes > FENCE)) return hipSuccess; /* small fills may clear flags that are read */
    Copy *task = vd_work(sizeof *task, "hipMemset", run_copy);
    task->to = to;
    task->bytes = bytes;
    task->value = value;
    task->work.spans[task->work.span_count++] = (Span){to, bytes};
    return vd_submit(stream, &task->work);
}
