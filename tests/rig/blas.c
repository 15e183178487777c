/* The rocBLAS calls that MIOpen makes, by cuBLAS. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void rig_ready(void);
typedef struct { void *cublas; int atomics; void *stream; } Handle;
static void *entry(const char *name) {
    static void *library;
    if (!library) library = dlopen(getenv("RIG_CUBLAS"), RTLD_NOW);
    if (!library) fprintf(stderr, "%s\n", dlerror()), abort();
    return dlsym(library, name);
}
#define BLAS(name, ...) ({ static int (*found_)(); rig_ready(); if (!found_) found_ = entry(#name); found_(__VA_ARGS__); })
static long type(int t) { return t == 150 ? 2 : t == 151 ? 0 : t == 160 ? 3 : t == 162 ? 10 : 14; }
static long op(int o) { return o != 111; }

static void *ready(Handle *h) {
    if (!h->cublas) BLAS(cublasCreate_v2, &h->cublas), BLAS(cublasSetMathMode, h->cublas, 16); /* no half-precision sums */
    BLAS(cublasSetStream_v2, h->cublas, h->stream);
    return h->cublas;
}
int rocblas_create_handle(Handle **h) { *h = calloc(1, sizeof(Handle)); return 0; }
int rocblas_destroy_handle(Handle *h) { return 0; }
int rocblas_set_stream(Handle *h, void *stream) { h->stream = stream; return 0; }
int rocblas_get_atomics_mode(Handle *h, int *mode) { *mode = h->atomics; return 0; }
int rocblas_set_atomics_mode(Handle *h, int mode) { h->atomics = mode; return 0; }

int hipMemcpyWithStream(void *to, const void *from, size_t bytes, int kind, void *stream);

static void *on_host(Handle *h, const void *matrix, size_t bytes) {
    void *copy = malloc(bytes);
    hipMemcpyWithStream(copy, matrix, bytes, 2, h->stream);
    return copy;
}

/* cuBLAS multiplies int8 only in one arrangement, and at multiples of four. So the host does it. */
static int int8_gemm(Handle *h, int turn_a, int turn_b, size_t m, size_t n, size_t k, int alpha, const int8_t *a, size_t lda,
                     const int8_t *b, size_t ldb, int beta, int32_t *c, size_t ldc) {
    size_t c_bytes = 4 * ((n - 1) * ldc + m);
    int8_t *left = on_host(h, a, turn_a ? (m - 1) * lda + k : (k - 1) * lda + m);
    int8_t *right = on_host(h, b, turn_b ? (k - 1) * ldb + n : (n - 1) * ldb + k);
    int32_t *sums = on_host(h, c, c_bytes);
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < m; i++) {
            int32_t sum = 0;
            for (size_t l = 0; l < k; l++) sum += left[turn_a ? i * lda + l : l * lda + i] * right[turn_b ? l * ldb + j : j * ldb + l];
            sums[j * ldc + i] = alpha * sum + beta * sums[j * ldc + i];
        }
    int status = hipMemcpyWithStream(c, sums, c_bytes, 1, h->stream);
    free(left), free(right), free(sums);
    return status ? 6 : 0;
}

int rocblas_gemm_strided_batched_ex(Handle *h, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, int type_a,
        int lda, int64_t step_a, const void *b, int type_b, int ldb, int64_t step_b, const void *beta, const void *c, int type_c, int ldc,
        int64_t step_c, void *d, int type_d, int ldd, int64_t step_d, int batches, int compute) {
    if (c != d) return 2;
    if (type_a == 160) {
        int status = 0;
        for (int i = 0; i < batches && !status; i++)
            status = int8_gemm(h, op(op_a), op(op_b), m, n, k, *(const int *)alpha, (const int8_t *)a + i * step_a, lda,
                               (const int8_t *)b + i * step_b, ldb, *(const int *)beta, (int32_t *)d + i * step_d, ldd);
        return status;
    }
    int status = BLAS(cublasGemmStridedBatchedEx, ready(h), op(op_a), op(op_b), (long)m, (long)n, (long)k, alpha, a, type(type_a), (long)lda,
        step_a, b, type(type_b), (long)ldb, step_b, beta, d, type(type_d), (long)ldd, step_d, (long)batches,
        compute == 150 ? 64L : compute == 151 ? 68L : 72L, -1L);
    if (status) fprintf(stderr, "cuBLAS: %d\n", status);
    return status ? 6 : 0;
}
int rocblas_gemm_ex(Handle *h, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, int type_a, int lda,
        const void *b, int type_b, int ldb, const void *beta, const void *c, int type_c, int ldc, void *d, int type_d, int ldd, int compute) {
    return rocblas_gemm_strided_batched_ex(h, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0,
                                           d, type_d, ldd, 0, 1, compute);
}
int rocblas_sgemv(Handle *h, int o, int m, int n, const float *alpha, const float *a, int lda, const float *x, int x_step,
                  const float *beta, float *y, int y_step) {
    return BLAS(cublasSgemv_v2, ready(h), op(o), (long)m, (long)n, alpha, a, (long)lda, x, (long)x_step, beta, y, (long)y_step) ? 6 : 0;
}
