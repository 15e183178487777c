// Every direction of a convolution is   out[row, column] = sum over terms of a[row, term] * b[term, column],
// where rows, columns and terms each run over four axes, and a product with a factor outside its tensor is left out.
// contraction.py says which axes those are. A block works out a ROWS x COLUMNS tile, DEPTH terms at a time.
//
// Defined above: the element types A, B, OUT and RESULT; RANK, the number of spatial axes; POSITION, an integer that
// holds any position along them; the tile's sizes; and A_BY_TERM and B_BY_TERM, true where neighbouring threads should
// read neighbouring terms.

const int THREADS = 256, WINDOW = 128, THREAD_ROWS = 4, THREAD_COLUMNS = ROWS * COLUMNS / THREADS / THREAD_ROWS;
const int ROW_THREADS = ROWS / THREAD_ROWS, COLUMN_THREADS = COLUMNS / THREAD_COLUMNS;
enum { IN_A, IN_B, IN_OUT };

// A move within a tensor: through its memory in bytes, and along its spatial axes.
struct Move { int64 offset, position[3]; };
struct Axis { int64 length; Move step[3]; };
struct Plan { Axis row[4], column[4], term[4]; int64 groups, group_step[3]; Move origin[3]; int64 limit[3][3], terms_per_split, split_step; };

// The offset and position that one row, column or term contributes. The sum of two Sites locates a tensor's element.
struct __attribute__((aligned(RANK == 2 ? 16 : 8))) Site { int64 offset; POSITION position[RANK]; };

__device__ inline int64 count(const Axis (&axes)[4]) { return axes[0].length * axes[1].length * axes[2].length * axes[3].length; }

__device__ inline Site locate(const Axis (&axes)[4], int tensor, int64 index, int64 end, const Move &from = {}) {
    Site site = {from.offset};
    for (int j = 0; j < RANK; j++) site.position[j] = from.position[j];
    if (index >= end) site.position[0] = -((POSITION)1 << (8 * sizeof(POSITION) - 3));  // outside every tensor
#pragma unroll
    for (int i = 3; i >= 0; i--) {
        if (index >= end || axes[i].length == 1) continue;
        const int64 rest = index / axes[i].length, steps = index - rest * axes[i].length;
        index = rest;
        site.offset += steps * axes[i].step[tensor].offset;
        for (int j = 0; j < RANK; j++) site.position[j] += (POSITION)steps * (POSITION)axes[i].step[tensor].position[j];
    }
    return site;
}

template <typename T> __device__ inline T *element(T *tensor, const Site first, const Site second) {
    return (T *)((const char *)tensor + first.offset + second.offset);
}

__device__ inline bool inside(const Site first, const Site second, const int64 (&limit)[3]) {
    bool all = true;
    for (int j = 0; j < RANK; j++) all &= (unsigned POSITION)(first.position[j] + second.position[j]) < (unsigned POSITION)limit[j];
    return all;
}

// This thread's share of a DEPTH x WIDTH tile, on its way from a tensor to shared memory. What lies outside is 0.
template <typename T, int WIDTH, bool BY_TERM> struct Share {
    static const int SIZE = (DEPTH * WIDTH + THREADS - 1) / THREADS;
    T values[SIZE];

    // Threads take the tile's elements line by line. The part of each index that depends on `i` is a constant.
    static const unsigned LINE = BY_TERM ? DEPTH : WIDTH;
    __device__ static int line(int i) { return threadIdx.x % (DEPTH * WIDTH) / LINE + i * THREADS / LINE; }
    __device__ static int place(int i) { return threadIdx.x % LINE + i * THREADS % LINE; }
    __device__ static int term(int i) { return BY_TERM ? place(i) : line(i); }
    __device__ static int across(int i) { return BY_TERM ? line(i) : place(i); }

    __device__ void fetch(const T *tensor, const Site *sites, const Site *terms, const int64 (&limit)[3]) {
#pragma unroll
        for (int i = 0; i < SIZE; i++) {
            const Site first = sites[across(i)], second = terms[term(i)];
            values[i] = inside(first, second, limit) ? *element(tensor, first, second) : T();
        }
    }
    __device__ void put(double (&tile)[DEPTH][WIDTH + 2]) const {
#pragma unroll
        for (int i = 0; i < SIZE; i++) tile[term(i)][across(i)] = widen(values[i]);
    }
};

// The work of one convolution group within one split of the sum.
struct Layer {
    const Plan &plan;
    int64 group, split, first_term, end_term;

    __device__ Layer(const Plan &plan, int64 number)
        : plan(plan), group(number % plan.groups), split(number / plan.groups), first_term(split * plan.terms_per_split),
          end_term(min(first_term + plan.terms_per_split, count(plan.term))) {}

    __device__ Site row(int tensor, int64 index) const { return locate(plan.row, tensor, index, count(plan.row), origin(tensor)); }
    __device__ Site column(int tensor, int64 index) const {
        return locate(plan.column, tensor, index, count(plan.column), tensor == IN_B ? origin(IN_B) : Move{});
    }
    __device__ Site term(int tensor, int64 index) const { return locate(plan.term, tensor, index, end_term); }
    __device__ Move origin(int tensor) const {
        Move move = plan.origin[tensor];
        move.offset += group * plan.group_step[tensor] + (tensor == IN_OUT ? split * plan.split_step : 0);
        return move;
    }
};

// A thread's rows and columns come in adjacent pairs, which shared memory delivers in one read.
__device__ inline int spread(int mine, int threads, int i) { return 2 * (mine + i / 2 * threads) + i % 2; }

extern "C" __global__ void __launch_bounds__(THREADS, 2)
contract(const A *__restrict__ a, const B *__restrict__ b, OUT *__restrict__ out, int *nan_seen, int64 first_block, const Plan plan) {
    __shared__ Site rows[ROWS], columns[COLUMNS], terms[2][WINDOW];
    __shared__ __attribute__((aligned(16))) double a_tile[DEPTH][ROWS + 2], b_tile[DEPTH][COLUMNS + 2];

    const int64 column_tiles = (count(plan.column) + COLUMNS - 1) / COLUMNS, row_tiles = (count(plan.row) + ROWS - 1) / ROWS;
    const int64 block = first_block + blockIdx.x;
    const int64 first_column = block % column_tiles * COLUMNS, first_row = block / column_tiles % row_tiles * ROWS;
    const Layer layer(plan, block / column_tiles / row_tiles);

    // Division is slow, so sites are worked out once, by all threads together, and shared.
    auto locate_tile = [&](int for_rows, int for_columns) {
        for (int i = threadIdx.x; i < ROWS; i += THREADS) rows[i] = layer.row(for_rows, first_row + i);
        const int from_the_end = THREADS - 1 - threadIdx.x;
        if (from_the_end < COLUMNS) columns[from_the_end] = layer.column(for_columns, first_column + from_the_end);
    };
    Share<A, ROWS, A_BY_TERM> from_a;
    Share<B, COLUMNS, B_BY_TERM> from_b;
    auto fetch = [&](int done) {
        const int at = done % WINDOW, i = threadIdx.x % WINDOW;
        if (at == 0) {
            if (threadIdx.x < WINDOW) terms[IN_A][i] = layer.term(IN_A, layer.first_term + done + i);
            else terms[IN_B][i] = layer.term(IN_B, layer.first_term + done + i);
            __syncthreads();
        }
        from_a.fetch(a, rows, terms[IN_A] + at, plan.limit[IN_A]);
        from_b.fetch(b, columns, terms[IN_B] + at, plan.limit[IN_B]);
    };

    // Neighbouring threads share rows, and next neighbours columns, which halves the reads of shared memory.
    const int my_row = threadIdx.x / 2 % ROW_THREADS, my_column = threadIdx.x / (2 * ROW_THREADS) * 2 + threadIdx.x % 2;
    const int length = layer.end_term - layer.first_term;  // a split has at most 2^30 terms
    double sum[THREAD_ROWS][THREAD_COLUMNS] = {};
    locate_tile(IN_A, IN_B);
    fetch(0);
    for (int done = 0; done < length; done += DEPTH) {
        from_a.put(a_tile);
        from_b.put(b_tile);
        __syncthreads();
        if (done + DEPTH < length) fetch(done + DEPTH);  // the loads overlap the arithmetic
#pragma unroll
        for (int term = 0; term < DEPTH; term++)
#pragma unroll
            for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
                for (int j = 0; j < THREAD_COLUMNS; j++)
                    sum[i][j] += a_tile[term][spread(my_row, ROW_THREADS, i)] * b_tile[term][spread(my_column, COLUMN_THREADS, j)];
        __syncthreads();
    }

    locate_tile(IN_OUT, IN_OUT);
    __syncthreads();
    bool nan = false;
#pragma unroll
    for (int j = 0; j < THREAD_COLUMNS; j++)
#pragma unroll
        for (int i = 0; i < THREAD_ROWS; i++) {
            const Site row = rows[spread(my_row, ROW_THREADS, i)], column = columns[spread(my_column, COLUMN_THREADS, j)];
            if (inside(row, column, plan.limit[IN_OUT])) store(element(out, row, column), sum[i][j]);
            nan |= sum[i][j] != sum[i][j];
        }
    if (nan) *nan_seen = 1;
}

// A tile's zero padding times an infinity gives a false NaN. So after any NaN, this recomputes every sum without tiles.
extern "C" __global__ void __launch_bounds__(THREADS)
redo(const A *a, const B *b, OUT *out, const int *nan_seen, int64 layers, const Plan plan) {
    const int64 rows = count(plan.row), columns = count(plan.column), total = *nan_seen ? layers * rows * columns : 0;
    for (int64 i = blockIdx.x * (int64)THREADS + threadIdx.x; i < total; i += gridDim.x * (int64)THREADS) {
        const Layer layer(plan, i / rows / columns);
        const int64 row = i % rows, column = i / rows % columns;
        const Site row_a = layer.row(IN_A, row), column_b = layer.column(IN_B, column);
        const Site row_out = layer.row(IN_OUT, row), column_out = layer.column(IN_OUT, column);
        if (!inside(row_out, column_out, plan.limit[IN_OUT])) continue;
        double sum = 0;
        for (int64 term = layer.first_term; term < layer.end_term && sum == sum; term++) {
            const Site term_a = layer.term(IN_A, term), term_b = layer.term(IN_B, term);
            if (inside(row_a, term_a, plan.limit[IN_A]) && inside(column_b, term_b, plan.limit[IN_B]))
                sum += widen(*element(a, row_a, term_a)) * widen(*element(b, column_b, term_b));
        }
        store(element(out, row_out, column_out), sum);
    }
}

// A long sum with few outputs is split over blocks. The parts are added in order, so every run gives the same result.
extern "C" __global__ void __launch_bounds__(THREADS) add_splits(const double *parts, RESULT *out, int64 size, int64 splits) {
    for (int64 i = blockIdx.x * (int64)THREADS + threadIdx.x; i < size; i += gridDim.x * (int64)THREADS) {
        double sum = 0;
        for (int64 split = 0; split < splits; split++) sum += parts[split * size + i];
        store(out + i, sum);
    }
}
