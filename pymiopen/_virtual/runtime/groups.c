/* Running a launch: a work-group at a time on each core, its work-items in a loop or, with barriers, as fibers. */
#include "kernel.h"

#include <sys/mman.h>

enum { WAVE = 64, STACK = (256 << 10) + 320 }; /* an odd size spreads the stacks over the cache */
enum State { AT_BARRIER, IN_WAVE_SUM, DONE };

/* The fields that kernels read, at their offsets in HSA's dispatch packet and in version 5 implicit arguments. */
typedef struct { uint16_t header, dimensions, local[3], reserved; uint32_t global[3]; char rest[40]; } Dispatch;
typedef struct {
    uint32_t full_groups[3];
    uint16_t local[3], remainder[3];
    char reserved[40];
    uint16_t dimensions;
    char rest[190];
} Implicit;

typedef struct { const Launch *launch; size_t groups[3]; Dispatch dispatch; Implicit implicit; } Grid;
typedef struct { Item item; const Launch *launch; void *stack, **scheduler; enum State state; float value; } Fiber;

/* Switches stacks without swapcontext's system call. The resumed context gets `fiber` as its first argument. */
void vd_switch(Fiber *fiber, void **save, void *resume) __attribute__((visibility("hidden")));
__asm__(".text\n.globl vd_switch\n.hidden vd_switch\nvd_switch:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rsi); mov %rdx, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "pop %rax; jmp *%rax\n");

static void pause_fiber(Fiber *fiber, enum State state) {
    fiber->state = state;
    vd_switch(fiber, &fiber->stack, *fiber->scheduler);
}

static void barrier(Item *item) { pause_fiber((Fiber *)item, AT_BARRIER); }

/* The inclusive prefix sum over a wave, which gfx9 kernels write in assembly. advance_wave does the adding. */
static float wave_sum(Item *item, float value) {
    Fiber *fiber = (Fiber *)item;
    fiber->value = value;
    pause_fiber(fiber, IN_WAVE_SUM);
    return fiber->value;
}

static void fiber_main(Fiber *fiber) {
    fiber->launch->kernel->entry(fiber->launch->arguments, &fiber->item);
    pause_fiber(fiber, DONE);
}

/* Runs each lane of a wave to its next barrier or its end. Returns true if any lane has not ended.
   High lanes go first: a tree reduction that counts on lockstep, and so omits its barriers, then comes out right. */
static bool advance_wave(Fiber *lanes, int count) {
    for (enum State waiting = AT_BARRIER;; waiting = IN_WAVE_SUM) {
        bool summing = false, alive = false;
        float sum = 0;
        for (int i = count - 1; i >= 0; i--)
            if (lanes[i].state == waiting) vd_switch(&lanes[i], lanes[i].scheduler, lanes[i].stack);
        for (Fiber *lane = lanes; lane < lanes + count; lane++) {
            if (lane->state == IN_WAVE_SUM) summing = true, lane->value = sum += lane->value;
            alive |= lane->state != DONE;
        }
        if (!summing) return alive;
    }
}

static void run_fibers(Fiber *fibers, int count, int worker) {
    static char *stacks[MAX_WORKERS];
    if (!stacks[worker])
        stacks[worker] = mmap(NULL, (size_t)STACK * MAX_GROUP_SIZE, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    void *scheduler;
    for (int i = 0; i < count; i++) {
        void **top = (void **)(stacks[worker] + (size_t)STACK * (i + 1));
        top[-2] = fiber_main; /* above it a return address never used, below it six registers */
        fibers[i].stack = top - 8;
        fibers[i].scheduler = &scheduler;
    }
    for (bool alive = true; alive;) {
        alive = false;
        for (int first = 0; first < count; first += WAVE)
            alive |= advance_wave(fibers + first, count - first < WAVE ? count - first : WAVE);
    }
}

static void run_group(void *context, size_t index, int worker) {
    const Grid *grid = context;
    const Launch *launch = grid->launch;
    Item item = {.dispatch = &grid->dispatch, .implicit = &grid->implicit, .barrier = barrier, .wave_sum = wave_sum};
    uint32_t size[3];
    for (int axis = 0; axis < 3; index /= grid->groups[axis++]) {
        item.group[axis] = index % grid->groups[axis];
        bool full = item.group[axis] < grid->implicit.full_groups[axis];
        size[axis] = full ? launch->local[axis] : grid->implicit.remainder[axis];
    }
    Fiber fibers[MAX_GROUP_SIZE];
    int count = 0;
    for (item.local[2] = 0; item.local[2] < size[2]; item.local[2]++)
        for (item.local[1] = 0; item.local[1] < size[1]; item.local[1]++)
            for (item.local[0] = 0; item.local[0] < size[0]; item.local[0]++)
                if (launch->kernel->has_barrier) fibers[count++] = (Fiber){item, launch};
                else launch->kernel->entry(launch->arguments, &item);
    if (count) run_fibers(fibers, count, worker);
}

hipError_t vd_run_kernel(Work *work) {
    const Launch *launch = (Launch *)work;
    Grid grid = {launch, .dispatch.dimensions = 3, .implicit.dimensions = 3};
    for (int axis = 0; axis < 3; axis++) {
        uint32_t global = launch->global[axis], local = launch->local[axis];
        grid.dispatch.global[axis] = global;
        grid.dispatch.local[axis] = grid.implicit.local[axis] = local;
        grid.implicit.full_groups[axis] = global / local;
        grid.implicit.remainder[axis] = global % local;
        grid.groups[axis] = global / local + (global % local != 0);
    }
    if (vd_parallel(grid.groups[0] * grid.groups[1] * grid.groups[2], run_group, &grid)) return hipSuccess;
    return vd_fail(hipErrorIllegalAddress, "%s touched memory outside its allocations", work->name);
}
