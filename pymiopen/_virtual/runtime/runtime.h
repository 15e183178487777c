/* Declarations shared by the virtual HIP runtime and its rocBLAS. */
#pragma once
#define _GNU_SOURCE
#define __HIP_PLATFORM_AMD__
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hip/hip_runtime_api.h>

enum { HOST = -1, DEVICE_COUNT = 2, MAX_POINTERS = 64, MAX_GROUP_SIZE = 1024, MAX_SHARED_BYTES = 65536 };

/* One lock serves the whole runtime. LOCKED holds it to the end of the enclosing block. */
int vd_lock(void);
void vd_unlock(int *unused);
#define LOCKED __attribute__((cleanup(vd_unlock), unused)) int locked = vd_lock()
#define TRY(call) do { hipError_t status_ = (call); if (status_) return status_; } while (0)

/* device.c */
extern __thread int vd_device;
extern bool vd_skip_kernels;
size_t vd_setting(const char *variable);
/* Returns `status`, and has hipGetErrorString explain it. */
hipError_t vd_fail(hipError_t status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Calls body(context, index, worker) for each index on all cores. Returns false if body touched unmapped memory. */
enum { MAX_WORKERS = 256 };
bool vd_parallel(size_t count, void (*body)(void *, size_t, int), void *context);

/* memory.c */
typedef struct { const void *start; size_t bytes; } Span;
hipError_t vd_check_span(const char *name, Span span, int device);
hipError_t vd_check_guards(const char *name, const void *pointer);

/* streams.c. Work is allocated with malloc, may be the head of a larger struct, and is freed once run. */
typedef struct Work {
    struct Work *next;
    hipError_t (*run)(struct Work *);
    const char *name;
    size_t bytes;
    bool instant; /* bookkeeping, done at once on an idle stream */
    bool any_device; /* a copy may reach the other device's memory */
    int span_count;
    Span spans[MAX_POINTERS];
} Work;
void *vd_work(size_t bytes, const char *name, hipError_t (*run)(Work *));
hipError_t vd_submit(hipStream_t stream, Work *work);
void vd_drain(int device);

/* graphs.c */
bool vd_is_capturing(hipStream_t stream);
void vd_capture(Work *work);
hipError_t vd_outside_capture(const char *name); /* fails, and invalidates the capture, if one is under way */

/* Objects alive now, for leak checks. */
extern struct Live { long allocations, streams, events, modules; } vd_live;
