/* The contract with translate.py, which writes these same structs in LLVM IR. */
#pragma once
#include "runtime.h"

typedef struct Item {
    uint32_t local[3], group[3];
    const void *dispatch, *implicit;
    void (*barrier)(struct Item *);
    float (*wave_sum)(struct Item *, float);
} Item;

typedef struct {
    const char *name, *refusal;
    void (*entry)(const void *arguments, Item *item);
    uint64_t has_barrier, argument_bytes, argument_count;
    struct { uint64_t offset, bytes, is_pointer; } arguments[]; /* then, with 0 bytes, the pointers inside structs */
} Kernel;

typedef struct {
    Work work;
    const Kernel *kernel;
    uint32_t global[3], local[3];
    _Alignas(16) char arguments[];
} Launch;

hipError_t vd_run_kernel(Work *launch);
