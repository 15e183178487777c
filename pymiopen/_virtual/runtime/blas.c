/* The rocBLAS calls that MIOpen makes, as one blocked, column-major GEMM on the host. */
#include "runtime.h"

#include <immintrin.h>

enum { SUCCESS = 0, NOT_IMPLEMENTED = 2, INVALID_POINTER = 3, INVALID_SIZE = 4, NO_TRANSPOSE = 111 };
enum { F16 = 150, F32 = 151, I8 = 160, I32 = 162, BF16 = 168 };
/* A float holds the sum of DEPTH int8 products exactly, so one float kernel serves every type. */
enum { TILE = 64, DEPTH = 256 };

typedef struct { hipStream_t stream; int atomics; } Handle;
typedef struct { char *data; int type; int64_t row_step, column_step, batch_step; } Matrix;
typedef struct { Work work; Matrix a, b, c, d; int64_t m, n, k, batches; double alpha, beta; } Gemm;

static size_t width(int type) { return type == I8 ? 1 : type == F16 || type == BF16 ? 2 : type == F32 || type == I32 ? 4 : 0; }

static inline char *at(const Matrix *matrix, int64_t batch, int64_t row, int64_t column) {
    return matrix->data + width(matrix->type) * (batch * matrix->batch_step + row * matrix->row_step + column * matrix->column_step);
}

static inline double load(const char *from, int type) {
    switch (type) {
        case F16: return _cvtsh_ss(*(uint16_t *)from);
        case BF16: return (union { uint32_t bits; float value; }){(uint32_t)*(uint16_t *)from << 16}.value;
        case I8: return *(int8_t *)from;
        case I32: return *(int32_t *)from;
        default: return *(float *)from;
    }
}

static void store(char *to, int type, double value) {
    uint32_t bits = (union { float value; uint32_t bits; }){value}.bits;
    switch (type) {
        case F16: *(uint16_t *)to = _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); break;
        case BF16: *(uint16_t *)to = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16; break;
        case I32: *(int32_t *)to = (int64_t)value; break;
        default: *(float *)to = value;
    }
}

static int64_t tiles(int64_t length) { return (length + TILE - 1) / TILE; }
static int at_most(int64_t length, int limit) { return length < limit ? length : limit; }

static void run_tile(void *context, size_t index, int worker) {
    const Gemm *g = context;
    int64_t row = index % tiles(g->m) * TILE, column = index / tiles(g->m) % tiles(g->n) * TILE;
    int64_t batch = index / tiles(g->m) / tiles(g->n);
    int rows = at_most(g->m - row, TILE), columns = at_most(g->n - column, TILE);
    double total[TILE][TILE] = {0};
    float panel[DEPTH][TILE];
    for (int64_t start = 0; start < g->k; start += DEPTH) {
        int depth = at_most(g->k - start, DEPTH);
        for (int l = 0; l < depth; l++)
            for (int i = 0; i < TILE; i++) panel[l][i] = i < rows ? load(at(&g->a, batch, row + i, start + l), g->a.type) : 0;
        for (int j = 0; j < columns; j++) {
            float sum[TILE] = {0};
            for (int l = 0; l < depth; l++) {
                float factor = load(at(&g->b, batch, start + l, column + j), g->b.type);
                for (int i = 0; i < TILE; i++) sum[i] += panel[l][i] * factor;
            }
            for (int i = 0; i < TILE; i++) total[j][i] += sum[i];
        }
    }
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) {
            double kept = g->beta ? g->beta * load(at(&g->c, batch, row + i, column + j), g->c.type) : 0;
            store(at(&g->d, batch, row + i, column + j), g->d.type, g->alpha * total[j][i] + kept);
        }
}

static hipError_t run_gemm(Work *work) {
    Gemm *g = (Gemm *)work;
    return vd_parallel(tiles(g->m) * tiles(g->n) * g->batches, run_tile, g) ? hipSuccess : hipErrorIllegalAddress;
}

static void require(Gemm *g, const Matrix *matrix, int64_t rows, int64_t columns) {
    size_t bytes = at(matrix, g->batches - 1, rows - 1, columns - 1) + width(matrix->type) - matrix->data;
    g->work.spans[g->work.span_count++] = (Span){matrix->data, bytes};
}

static int submit(Handle *handle, Gemm gemm) {
    if (!width(gemm.a.type) || !width(gemm.b.type) || width(gemm.d.type) < 2) return NOT_IMPLEMENTED;
    if (gemm.m < 0 || gemm.n < 0 || gemm.k < 0 || gemm.batches < 0) return INVALID_SIZE;
    if (vd_skip_kernels || !gemm.m || !gemm.n || !gemm.batches) return SUCCESS;
    Gemm *g = vd_work(sizeof *g, "GEMM", run_gemm);
    gemm.work = g->work;
    *g = gemm;
    if (g->k) require(g, &g->a, g->m, g->k), require(g, &g->b, g->k, g->n);
    if (g->beta) require(g, &g->c, g->m, g->n);
    require(g, &g->d, g->m, g->n);
    return vd_submit(handle->stream, &g->work) ? INVALID_POINTER : SUCCESS;
}

static Matrix matrix(const void *data, int type, int operation, int leading, int64_t batch_step) {
    bool plain = operation == NO_TRANSPOSE;
    return (Matrix){(char *)data, type, plain ? 1 : leading, plain ? leading : 1, batch_step};
}

int rocblas_gemm_strided_batched_ex(Handle *handle, int op_a, int op_b, int m, int n, int k, const void *alpha,
                                    const void *a, int type_a, int lda, int64_t step_a,
                                    const void *b, int type_b, int ldb, int64_t step_b, const void *beta,
                                    const void *c, int type_c, int ldc, int64_t step_c,
                                    void *d, int type_d, int ldd, int64_t step_d, int batches, int compute_type) {
    if (lda < (op_a == NO_TRANSPOSE ? m : k) || ldb < (op_b == NO_TRANSPOSE ? k : n) || ldc < m || ldd < m)
        return INVALID_SIZE;
    return submit(handle, (Gemm){
        .a = matrix(a, type_a, op_a, lda, step_a), .b = matrix(b, type_b, op_b, ldb, step_b),
        .c = matrix(c, type_c, NO_TRANSPOSE, ldc, step_c), .d = matrix(d, type_d, NO_TRANSPOSE, ldd, step_d),
        .m = m, .n = n, .k = k, .batches = batches, .alpha = load(alpha, compute_type), .beta = load(beta, compute_type)});
}

int rocblas_gemm_ex(Handle *handle, int op_a, int op_b, int m, int n, int k, const void *alpha,
                    const void *a, int type_a, int lda, const void *b, int type_b, int ldb, const void *beta,
                    const void *c, int type_c, int ldc, void *d, int type_d, int ldd, int compute_type) {
    return rocblas_gemm_strided_batched_ex(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0,
                                           beta, c, type_c, ldc, 0, d, type_d, ldd, 0, 1, compute_type);
}

int rocblas_sgemv(Handle *handle, int operation, int m, int n, const float *alpha, const float *a, int lda,
                  const float *x, int x_step, const float *beta, float *y, int y_step) {
    Matrix result = {(char *)y, F32, y_step};
    bool plain = operation == NO_TRANSPOSE;
    return submit(handle, (Gemm){
        .a = matrix(a, F32, operation, lda, 0), .b = {(char *)x, F32, x_step}, .c = result, .d = result,
        .m = plain ? m : n, .n = 1, .k = plain ? n : m, .batches = 1, .alpha = *alpha, .beta = *beta});
}

int rocblas_create_handle(Handle **handle) { *handle = calloc(1, sizeof(Handle)); return SUCCESS; }
int rocblas_destroy_handle(Handle *handle) { free(handle); return SUCCESS; }
int rocblas_set_stream(Handle *handle, hipStream_t stream) { handle->stream = stream; return SUCCESS; }
int rocblas_get_atomics_mode(Handle *handle, int *mode) { *mode = handle->atomics; return SUCCESS; }
int rocblas_set_atomics_mode(Handle *handle, int mode) { handle->atomics = mode; return SUCCESS; }
