/* A test double over the real MIOpen, for CK's fused float16 conv + bias + activation, which Debian's builds lack.
   The convolution is the real library's. The rest is done as CK does it, by `a > floor ? ... : floor`, which loses NaN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, #name))
enum { HALF = 0, RELU = 3, CLAMP = 10, NAIVE = 85, NO_SOLVER = 8 };
int miopenGetTensorDescriptor(), miopenGetStream(), miopenConvolutionForwardImmediate(), hipLaunchHostFunc();

const char has_ck[] = "N2ck16tensor_operation";
int half_plans_compiled;

typedef struct { void *plan, *w_desc, *conv; int type, mode; } Plan;
typedef struct { _Float16 *y, *bias; long size, channels, run; float floor, ceiling; } Tail;
static Plan plans[256];
static int count;
static void *w;
static Tail tail;

static Plan *find(void *plan) {
    Plan *found = plans + count - 1;
    while (found->plan != plan) found--;
    return found;
}

int miopenCreateFusionPlan(void **plan, int direction, void *x) {
    int status = REAL(miopenCreateFusionPlan)(plan, direction, x), lengths[5], strides[5];
    plans[count] = (Plan){*plan};
    miopenGetTensorDescriptor(x, &plans[count++].type, lengths, strides);
    return status;
}

int miopenCreateOpConvForward(void *plan, void *op, void *conv, void *w_desc) {
    find(plan)->conv = conv, find(plan)->w_desc = w_desc;
    return REAL(miopenCreateOpConvForward)(plan, op, conv, w_desc);
}

int miopenCreateOpActivationForward(void *plan, void *op, int mode) {
    find(plan)->mode = mode;
    return REAL(miopenCreateOpActivationForward)(plan, op, mode);
}

int miopenCompileFusionPlan(void *handle, void *plan) {
    if (find(plan)->type != HALF) return REAL(miopenCompileFusionPlan)(handle, plan);
    half_plans_compiled++;
    return find(plan)->mode == RELU || find(plan)->mode == CLAMP ? 0 : NO_SOLVER;
}

int miopenSetOpArgsConvForward(void *args, void *op, void *alpha, void *beta, void *filters) {
    return REAL(miopenSetOpArgsConvForward)(args, op, alpha, beta, w = filters);
}

int miopenSetOpArgsBiasForward(void *args, void *op, void *alpha, void *beta, void *bias) {
    return REAL(miopenSetOpArgsBiasForward)(args, op, alpha, beta, tail.bias = bias);
}

int miopenSetOpArgsActivForward(void *args, void *op, void *alpha, void *beta, double floor, double ceiling, double gamma) {
    tail.floor = floor, tail.ceiling = ceiling;
    return REAL(miopenSetOpArgsActivForward)(args, op, alpha, beta, floor, ceiling, gamma);
}

static void finish(Tail *tail) {
    for (long i = 0; i < tail->size; i++) {
        float a = (float)tail->y[i] + (float)tail->bias[i / tail->run % tail->channels];
        tail->y[i] = a > tail->floor ? (a < tail->ceiling ? a : tail->ceiling) : tail->floor;
    }
    free(tail);
}

int miopenExecuteFusionPlan_v2(void *handle, void *plan, void *x_desc, void *x, void *y_desc, void *y, void *args,
                               void *workspace, size_t bytes) {
    Plan *known = find(plan);
    if (known->type != HALF)
        return REAL(miopenExecuteFusionPlan_v2)(handle, plan, x_desc, x, y_desc, y, args, workspace, bytes);
    int type, lengths[4], strides[4];
    void *stream;
    miopenGetTensorDescriptor(y_desc, &type, lengths, strides);
    miopenGetStream(handle, &stream);
    Tail *own = malloc(sizeof *own);
    *own = (Tail){y, tail.bias, (long)lengths[0] * strides[0], lengths[1], strides[1], tail.floor, tail.ceiling};
    if (known->mode == RELU) own->floor = 0, own->ceiling = INFINITY;
    int status = miopenConvolutionForwardImmediate(handle, known->w_desc, w, x_desc, x, known->conv, y_desc, y, NULL,
                                                   (size_t)0, (size_t)NAIVE);
    return status ? status : hipLaunchHostFunc(stream, finish, own);
}
