// Softmax over rows of `length` elements, `run` apart. A row is given to one thread or, if WIDE, to a whole block.
struct Rows { int64 count, length, run; };

template <bool WIDE> struct Team {
    __device__ static int64 first_row() { return WIDE ? blockIdx.x : blockIdx.x * 256LL + threadIdx.x; }
    __device__ static int64 row_step() { return WIDE ? gridDim.x : gridDim.x * 256LL; }
    __device__ static double sum(double value) { return WIDE ? block_sum(value) : value; }
    __device__ static float largest(float value) {
        return WIDE ? over_block(value, [](double a, double b) { return a > b ? a : b; }) : value;
    }
};

#define FOR_EACH_ROW(row) for (int64 row = Team<WIDE>::first_row(); row < rows.count; row += Team<WIDE>::row_step())
#define FOR_EACH_IN_ROW(i)                                                                                  \
    for (int64 i = start + (WIDE ? threadIdx.x : 0) * rows.run; i < start + rows.length * rows.run; \
         i += (WIDE ? 256 : 1) * rows.run)

__device__ int64 start_of(Rows rows, int64 row) {
    int64 within = take(row, rows.run);
    return row * rows.length * rows.run + within;
}

template <bool WIDE> __device__ void forward(const Element *x, Element *y, Rows rows, bool logarithm) {
    FOR_EACH_ROW(row) {
        int64 start = start_of(rows, row);
        float largest = -__builtin_inff();
        FOR_EACH_IN_ROW(i) largest = fmaxf(largest, load(x[i]));
        largest = Team<WIDE>::largest(largest);
        double sum = 0;
        FOR_EACH_IN_ROW(i) sum += expf(load(x[i]) - largest);
        sum = Team<WIDE>::sum(sum);
        float total = logarithm ? log1pf(sum - 1) : sum;
        FOR_EACH_IN_ROW(i) y[i] = rounded(logarithm ? load(x[i]) - largest - total : expf(load(x[i]) - largest) / total);
    }
}

template <bool WIDE> __device__ void backward(const Element *dy, const Element *y, Element *dx, Rows rows, bool logarithm) {
    FOR_EACH_ROW(row) {
        int64 start = start_of(rows, row);
        double sum = 0;
        FOR_EACH_IN_ROW(i) sum += (double)load(dy[i]) * (logarithm ? 1 : load(y[i]));
        sum = Team<WIDE>::sum(sum);
        FOR_EACH_IN_ROW(i)
            dx[i] = rounded(logarithm ? load(dy[i]) - expf(load(y[i])) * sum : load(y[i]) * (load(dy[i]) - sum));
    }
}

KERNEL forward_narrow(const Element *x, Element *y, Rows rows, int logarithm) { forward<false>(x, y, rows, logarithm); }
KERNEL forward_wide(const Element *x, Element *y, Rows rows, int logarithm) { forward<true>(x, y, rows, logarithm); }
KERNEL backward_narrow(const Element *dy, const Element *y, Element *dx, Rows rows, int logarithm) {
    backward<false>(dy, y, dx, rows, logarithm);
}
KERNEL backward_wide(const Element *dy, const Element *y, Element *dx, Rows rows, int logarithm) {
    backward<true>(dy, y, dx, rows, logarithm);
}
