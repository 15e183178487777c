/* A test double over the real MIOpen, for the workspace of CK's fused solvers, which Debian's builds lack.
   Every call not defined here is the real library's, and so is the arithmetic of a plan.

   GENERATION 72:   the query gives the unfused figure; execution writes x + w + y and does not check the size.
   GENERATION 2026: the query is exact; execution refuses less with status 3. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, #name))
int miopenGetTensorNumBytes(), miopenGetConvolutionNdForwardOutputDim(), miopenGetTensorDescriptor(), hipMemsetAsync();

/* Plans are told apart by address, the newest first. */
static struct Plan { void *plan; size_t need; } plans[256];
static int count;
static void *input;

static struct Plan *find(void *plan) {
    struct Plan *found = plans + count - 1;
    while (found->plan != plan) found--;
    return found;
}

static size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

int miopenCreateFusionPlan(void **plan, int direction, void *x) {
    input = x;
    return REAL(miopenCreateFusionPlan)(plan, direction, x);
}

int miopenCreateOpConvForward(void *plan, void *op, void *conv, void *w) {
    size_t x_bytes, w_bytes, y_bytes;
    int type, rank, lengths[4], strides[4], y[4];
    miopenGetTensorNumBytes(input, &x_bytes);
    miopenGetTensorNumBytes(w, &w_bytes);
    miopenGetTensorDescriptor(input, &type, lengths, strides);
    miopenGetConvolutionNdForwardOutputDim(conv, input, w, &rank, y);
    y_bytes = (size_t)y[0] * y[1] * y[2] * y[3] * (type == 1 ? 4 : 2);
    plans[count++] = (struct Plan){plan, strides[3] == 1 ? padded(x_bytes) + padded(w_bytes) + padded(y_bytes) : 0};
    return REAL(miopenCreateOpConvForward)(plan, op, conv, w);
}

int miopenFusionPlanGetWorkSpaceSize(void *handle, void *plan, size_t *bytes, int algorithm) {
    if (GENERATION == 72) return REAL(miopenFusionPlanGetWorkSpaceSize)(handle, plan, bytes, algorithm);
    *bytes = find(plan)->need;
    return 0;
}

int miopenExecuteFusionPlan_v2(void *handle, void *plan, void *x_desc, void *x, void *y_desc, void *y, void *args,
                               void *workspace, size_t bytes) {
    size_t need = find(plan)->need;
    if (GENERATION == 2026 && bytes < need) {
        fprintf(stderr, "MIOpen Error: too little workspace. Required: %zu Given: %zu\n", need, bytes);
        return 3;
    }
    void *stream;
    REAL(miopenGetStream)(handle, &stream);
    if (hipMemsetAsync(workspace, 0, need, stream)) return 7; /* the virtual device refuses what a GPU would overrun */
    return REAL(miopenExecuteFusionPlan_v2)(handle, plan, x_desc, x, y_desc, y, args, workspace, bytes);
}

int miopenExecuteFusionPlan(void *handle, void *plan, void *x_desc, void *x, void *y_desc, void *y, void *args) {
    return miopenExecuteFusionPlan_v2(handle, plan, x_desc, x, y_desc, y, args, NULL, 0);
}
