// Every direction of a convolution is   out[row, column] = sum over terms of a[row, term] * b[term, column],
// where rows and terms each run over four axes, and `a` counts as 0 outside its three spatial limits.
// contraction.py says which axes those are. A block works out a ROWS x COLUMNS tile, DEPTH terms at a time.
//
// Defined above: the element types A, B, OUT and RESULT; POSITION, an integer that holds any spatial position; the tile's
// sizes; and A_BY_TERM and B_BY_TERM, true where neighbouring threads should read neighbouring terms.

typedef POSITION Position;
const int THREADS = 256, ROW_THREADS = ROWS / THREAD_ROWS, COLUMN_THREADS = THREADS / ROW_THREADS;
const int THREAD_COLUMNS = COLUMNS / COLUMN_THREADS;
const Position NOWHERE = -((Position)1 << (8 * sizeof(Position) - 3));

// One step along an axis moves this far in a, in b, in out, and in a's spatial position.
struct Axis { int64 length, a, b, out, position[3]; };
struct Plan { Axis origin, group, column, row[4], term[4]; int64 limit[3], splits, terms_per_split, split_step; };

// Where a row or a term leads: into a, and into out (a row) or b (a term).
struct Site { int64 a, other; Position position[3]; };

__device__ inline int64 count(const Axis (&axes)[4]) { return axes[0].length * axes[1].length * axes[2].length * axes[3].length; }

__device__ inline Site locate(const Axis (&axes)[4], int64 index, int64 end) {
    Site site = {0, 0, {0, 0, 0}};
    if (index >= end) return {0, 0, {NOWHERE, 0, 0}};
#pragma unroll
    for (int i = 3; i >= 0; i--) {
        int64 rest = i ? index / axes[i].length : 0, step = index - rest * axes[i].length;
        index = rest;
        site.a += step * axes[i].a;
        site.other += step * (axes[i].b + axes[i].out);  // one of the two is 0
        for (int j = 0; j < 3; j++) site.position[j] += (Position)(step * axes[i].position[j]);
    }
    return site;
}

// The i-th element that this thread fetches for a DEPTH x WIDTH tile.
template <int WIDTH, bool BY_TERM> struct Slot {
    int term, across;
    __device__ Slot(int i) {
        int flat = threadIdx.x + i * THREADS;
        term = BY_TERM ? flat % DEPTH : flat / WIDTH;
        across = BY_TERM ? flat / DEPTH : flat % WIDTH;
    }
    __device__ bool exists() const { return DEPTH * WIDTH >= THREADS || threadIdx.x < DEPTH * WIDTH; }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
contract(const A *__restrict__ a, const B *__restrict__ b, OUT *__restrict__ out, int64 first_block, Plan plan) {
    __shared__ Site rows[ROWS], terms[THREADS];
    __shared__ double a_tile[DEPTH][ROWS + 1], b_tile[DEPTH][COLUMNS + 1];

    int64 block = first_block + blockIdx.x;
    const int64 column_tiles = (plan.column.length + COLUMNS - 1) / COLUMNS, row_tiles = (count(plan.row) + ROWS - 1) / ROWS;
    const int64 first_column = block % column_tiles * COLUMNS;
    block /= column_tiles;
    const int64 first_row = block % row_tiles * ROWS;
    block /= row_tiles;
    const int64 group = block % plan.group.length, split = block / plan.group.length;
    const int64 first_term = split * plan.terms_per_split;
    const int64 end_term = min(first_term + plan.terms_per_split, count(plan.term));
    const int columns = (int)min((int64)COLUMNS, plan.column.length - first_column);
    a += plan.origin.a + group * plan.group.a;
    b += plan.origin.b + group * plan.group.b + first_column * plan.column.b;
    out += plan.origin.out + group * plan.group.out + first_column * plan.column.out + split * plan.split_step;

    if (threadIdx.x < ROWS) {
        Site row = locate(plan.row, first_row + threadIdx.x, count(plan.row));
        for (int j = 0; j < 3; j++) row.position[j] += (Position)plan.origin.position[j];
        rows[threadIdx.x] = row;
    }

    const int my_row = threadIdx.x % ROW_THREADS, my_column = threadIdx.x / ROW_THREADS;
    double sum[THREAD_ROWS][THREAD_COLUMNS] = {};
    for (int64 start = first_term; start < end_term; start += DEPTH) {
        // Division is slow, so the threads locate one term each, and those last for several steps.
        const int window = (int)(start - first_term) & (THREADS - 1);
        if (window == 0) terms[threadIdx.x] = locate(plan.term, start + threadIdx.x, end_term);
        __syncthreads();

        const int A_EACH = DEPTH * ROWS / THREADS, B_EACH = (DEPTH * COLUMNS + THREADS - 1) / THREADS;
        A from_a[A_EACH];
        B from_b[B_EACH];
#pragma unroll
        for (int i = 0; i < A_EACH; i++) {
            const Slot<ROWS, A_BY_TERM> slot(i);
            const Site &row = rows[slot.across], &term = terms[window + slot.term];
            bool inside = true;
            for (int j = 0; j < 3; j++)
                inside &= (unsigned POSITION)(row.position[j] + term.position[j]) < (unsigned POSITION)plan.limit[j];
            from_a[i] = inside ? a[row.a + term.a] : A();
        }
#pragma unroll
        for (int i = 0; i < B_EACH; i++) {
            const Slot<COLUMNS, B_BY_TERM> slot(i);
            const bool inside = slot.exists() && slot.across < columns && start + slot.term < end_term;
            from_b[i] = inside ? b[terms[window + slot.term].other + slot.across * plan.column.b] : B();
        }
#pragma unroll
        for (int i = 0; i < A_EACH; i++) {
            const Slot<ROWS, A_BY_TERM> slot(i);
            a_tile[slot.term][slot.across] = widen(from_a[i]);
        }
#pragma unroll
        for (int i = 0; i < B_EACH; i++) {
            const Slot<COLUMNS, B_BY_TERM> slot(i);
            if (slot.exists()) b_tile[slot.term][slot.across] = widen(from_b[i]);
        }
        __syncthreads();

#pragma unroll
        for (int term = 0; term < DEPTH; term++)
#pragma unroll
            for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
                for (int j = 0; j < THREAD_COLUMNS; j++)
                    sum[i][j] += a_tile[term][my_row + i * ROW_THREADS] * b_tile[term][my_column + j * COLUMN_THREADS];
    }
    __syncthreads();  // with no terms at all, nothing has yet waited for `rows`

#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            const int row = my_row + i * ROW_THREADS, column = my_column + j * COLUMN_THREADS;
            if (first_row + row < count(plan.row) && column < columns)
                store(out + rows[row].other + column * plan.column.out, sum[i][j]);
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
