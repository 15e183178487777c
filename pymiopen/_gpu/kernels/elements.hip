// The element types, and their arithmetic. The host defines TYPE as one of these types.
typedef long long int64;
typedef signed char int8;
typedef int int32;
typedef float float32;
struct float16 { unsigned short bits; };
struct bfloat16 { unsigned short bits; };
typedef TYPE Element;

constexpr unsigned BLOCK = 256;
constexpr float FLOAT_MAX = 3.40282347e38f;
template <typename T> constexpr float LARGEST = FLOAT_MAX;
template <> constexpr float LARGEST<float16> = 65504;
template <> constexpr float LARGEST<bfloat16> = 0x1.fep127f;
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define KERNEL_FOR(resident) extern "C" __global__ void __launch_bounds__(BLOCK, resident)  // resident blocks per compute unit
#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define FOR_EACH(i, count) for (int64 i = (int64)blockIdx.x * BLOCK + threadIdx.x; i < (count); i += (int64)gridDim.x * BLOCK)

DEVICE float infinity() { return __uint_as_float(0x7f800000); }
DEVICE float not_a_number() { return __uint_as_float(0x7fc00000); }
DEVICE bool is_finite(float value) { return fabsf(value) <= FLOAT_MAX; }

#include "words.hip"
#include "instructions.hip"

DEVICE float widen(bfloat16 value) { return __uint_as_float((unsigned)value.bits << 16); }
template <typename T> DEVICE float widen(T value) { return value; }
template <typename T> DEVICE void narrow(float value, T &to) { to = value; }
template <typename T = Element> DEVICE T rounded(float value) { T result; narrow(value, result); return result; }

// Half-precision results are rounded so coarsely that the approximate functions are accurate enough.
constexpr bool HALF = sizeof(Element) == 2;
DEVICE float exponential(float v) { return HALF ? quick_exp2(v * 1.44269504f) : expf(v); }
DEVICE float reciprocal(float v) { return HALF ? quick_reciprocal(v) : 1 / v; }
DEVICE float inverse_root(float v) { return HALF ? rsqrtf(v) : 1 / sqrtf(v); }

// log1p of a finite v, without the float64 instructions of AMD's log1pf. The second factor undoes the sum's rounding.
DEVICE float log_of_1_plus(float v) {
    float sum = 1 + v;
    return sum == 1 ? v : logf(sum) * (v * reciprocal(sum - 1));
}
