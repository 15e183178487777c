/* A test double over the real MIOpen, for what Debian's builds cannot show. Every other call is the real library's.

   CRASHES:   the id of a solver that ends the process, as a fault of the GPU does, when it is launched or searched.
   MATH_TYPE: the attribute of later releases, whose default is TF32. A launch with that default fails. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, #name))

static void *pedantic[4096];
static int count;

int miopenSetConvolutionAttribute(void *conv, int attribute, int value) {
    if (!MATH_TYPE || attribute != 3) return REAL(miopenSetConvolutionAttribute)(conv, attribute, value);
    if (value == 1) pedantic[count++] = conv;
    return 0;
}

int miopenConvolutionForwardImmediate(void *handle, void *w_desc, void *w, void *x_desc, void *x, void *conv, void *y_desc,
                                      void *y, void *workspace, size_t bytes, uint64_t solver) {
    int known = count;
    while (known && pedantic[known - 1] != conv) known--;
    if (MATH_TYPE && !known) return 7;
    if (solver == CRASHES) abort();
    return REAL(miopenConvolutionForwardImmediate)(handle, w_desc, w, x_desc, x, conv, y_desc, y, workspace, bytes, solver);
}

int miopenFindSolutions(void *handle, void *problem, void *options, void *found, size_t *number, size_t most) {
    char id[16], *only = getenv("MIOPEN_DEBUG_FIND_ONLY_SOLVER");
    sprintf(id, "%d", CRASHES);
    if (CRASHES && (!only || strstr(only, id))) abort();
    return REAL(miopenFindSolutions)(handle, problem, options, found, number, most);
}
