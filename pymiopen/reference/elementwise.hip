// One formula over whole tensors. The tensors t0, t1, ... take the place of the word PARAMETERS. Defined above: OUT;
// TENSORS, their number; STEPS and CONSTANTS, the lengths of two arrays;
// and BODY, statements that set v from at(0), at(1), ..., the constants c[] and the element's `index`.
struct Layout {
    int64 length[5];  // in the order of the result's memory
    int64 index_step[5], step[STEPS][5];
    double c[CONSTANTS];
};

// SplitMix64's output function: a number in [0, 1) that depends only on the seed and the element's index.
__device__ inline unsigned long long mixed(unsigned long long z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}
__device__ inline double uniform(double seed, int64 index) {
    return (mixed(mixed((int64)seed + 1) + (index + 1) * 0x9e3779b97f4a7c15ULL) >> 11) * power_of_two(-53);
}

#define at(n) widen(t##n[offset[n]])

// Declares `index` and `offset` for the element that is i-th in memory.
#define LOCATE(i)                                                                \
    int64 index = 0, offset[STEPS] = {}, rest = i;                         \
    _Pragma("unroll") for (int axis = 4; axis >= 0; axis--) {                    \
        if (layout.length[axis] == 1) continue;                                  \
        int64 along = rest % layout.length[axis];                                \
        rest /= layout.length[axis];                                             \
        index += along * layout.index_step[axis];                                \
        for (int n = 0; n < TENSORS; n++) offset[n] += along * layout.step[n][axis]; \
    }

#ifdef BODY
extern "C" __global__ void __launch_bounds__(256) evaluate(PARAMETERS OUT *out, int64 size, Layout layout) {
    const double *c = layout.c;
    for (int64 i = blockIdx.x * 256LL + threadIdx.x; i < size; i += gridDim.x * 256LL) {
        LOCATE(i)
        double v = 0;
        BODY
        store(out + i, v);
    }
}
#else
// Compares t0 with t1, allowing c[0] * |t1| + c[1]. An element is wrong if its excess is above 0.
#define COMPARE                                                                                     \
    const double infinity = power_of_two(1024), got = at(0), wanted = at(1);                        \
    const bool finite = fabs(wanted) < infinity;                                                    \
    const double error = got == wanted ? 0 : finite && got == got ? fabs(got - wanted) : infinity;  \
    const double excess = error - layout.c[1] - (finite ? layout.c[0] * fabs(wanted) : 0);

#ifdef BINS
// Each axis has BINS flags, one per bin of equal width. A wrong element sets one flag on each axis.
extern "C" __global__ void __launch_bounds__(256) evaluate(PARAMETERS int *out, int64 size, Layout layout) {
    for (int64 i = blockIdx.x * 256LL + threadIdx.x; i < size; i += gridDim.x * 256LL) {
        LOCATE(i)
        COMPARE
        if (!(excess > 0)) continue;
        rest = i;
        for (int axis = 4; axis >= 0; axis--) {
            const int64 length = layout.length[axis], width = (length + BINS - 1) / BINS;
            out[axis * BINS + rest % length / width] = 1;
            rest /= length;
        }
    }
}
#else
// Each block writes one summary.
struct Summary { double excess, got, wanted, largest_error, squares; int64 index, failures, finite, count; };

__device__ inline void merge(Summary &into, const Summary &other) {
    if (other.excess > into.excess || (other.excess == into.excess && other.index < into.index))
        into.excess = other.excess, into.got = other.got, into.wanted = other.wanted, into.index = other.index;
    into.largest_error = fmax(into.largest_error, other.largest_error);
    into.squares += other.squares;
    into.failures += other.failures;
    into.finite += other.finite;
    into.count += other.count;
}

extern "C" __global__ void __launch_bounds__(256) evaluate(PARAMETERS Summary *out, int64 size, Layout layout) {
    __shared__ Summary summaries[256];
    Summary mine = {-power_of_two(1024), 0, 0, 0, 0, size, 0, 0, 0};
    for (int64 i = blockIdx.x * 256LL + threadIdx.x; i < size; i += gridDim.x * 256LL) {
        LOCATE(i)
        COMPARE
        merge(mine, {excess, got, wanted, error, finite ? wanted * wanted : 0, index, excess > 0, finite, 1});
    }
    summaries[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int thread = 1; thread < 256; thread++) merge(mine, summaries[thread]);
        out[blockIdx.x] = mine;
    }
}
#endif
#endif
