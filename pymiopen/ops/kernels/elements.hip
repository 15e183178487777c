// Comes before every kernel here. One of IS_FLOAT32, IS_FLOAT16, IS_BFLOAT16, IS_INT8 and IS_INT32 is defined above.
typedef long long int64;

#if defined(IS_BFLOAT16)
typedef unsigned short Element;
constexpr float LARGEST = 0x1.fep127f;
__device__ float load(Element bits) { return __builtin_bit_cast(float, (unsigned)bits << 16); }
__device__ Element rounded(float value) {
    unsigned bits = __builtin_bit_cast(unsigned, value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
#else
#if defined(IS_FLOAT16)
typedef _Float16 Element;
constexpr float LARGEST = 65504;
#elif defined(IS_INT8)
typedef signed char Element;
#elif defined(IS_INT32)
typedef int Element;
#else
typedef float Element;
constexpr float LARGEST = __FLT_MAX__;
#endif
__device__ float load(Element value) { return value; }
__device__ Element rounded(float value) { return value; }
#endif

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define FOR_EACH(i, count) for (int64 i = blockIdx.x * 256LL + threadIdx.x; i < (count); i += gridDim.x * 256LL)

__device__ bool is_finite(float value) { return fabsf(value) <= __FLT_MAX__; }

// A GPU divides 64-bit integers in software, many times more slowly.
__device__ int64 quotient(int64 a, int64 b) { return (a | b) >> 32 ? a / b : (unsigned)a / (unsigned)b; }

// Takes the innermost index, of an axis with this length, off a flat index.
__device__ int64 take(int64 &flat, int64 length) {
    int64 rest = quotient(flat, length), index = flat - rest * length;
    flat = rest;
    return index;
}

// Combines one value from each thread of the block, and gives all of them the result.
template <typename Combine> __device__ double over_block(double value, Combine combine) {
    __shared__ double values[256 + 16];
    values[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < 16) {
        for (int other = threadIdx.x + 16; other < 256; other += 16) value = combine(value, values[other]);
        values[256 + threadIdx.x] = value;
    }
    __syncthreads();
    value = values[256];
    for (int other = 1; other < 16; other++) value = combine(value, values[256 + other]);
    return value;
}

__device__ double block_sum(double value) { return over_block(value, [](double a, double b) { return a + b; }); }
