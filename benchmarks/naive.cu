// The baseline: one thread per output element, float64 sums, packed channels-first fp16 tensors.
#include <cuda_fp16.h>

struct Shape { long long n, c, size, k, taps, out, stride, pad; };
#define INDEX long long i = blockIdx.x * 256LL + threadIdx.x
#define X(a, b, h, v) (double)(float)x[((a * s.c + b) * s.size + h) * s.size + v]
#define W(a, b, r, q) (double)(float)w[((a * s.c + b) * s.taps + r) * s.taps + q]
#define Y(a, b, h, v) (double)(float)y[((a * s.k + b) * s.out + h) * s.out + v]

extern "C" __global__ void forward(const __half *x, const __half *w, __half *y, Shape s) {
    INDEX;
    if (i >= s.n * s.k * s.out * s.out) return;
    long long ow = i % s.out, oh = i / s.out % s.out, filter = i / s.out / s.out % s.k, image = i / s.out / s.out / s.k;
    double sum = 0;
    for (long long channel = 0; channel < s.c; channel++)
        for (long long r = 0; r < s.taps; r++)
            for (long long q = 0; q < s.taps; q++) {
                long long h = oh * s.stride + r - s.pad, v = ow * s.stride + q - s.pad;
                if (h >= 0 && h < s.size && v >= 0 && v < s.size) sum += X(image, channel, h, v) * W(filter, channel, r, q);
            }
    y[i] = __double2half(sum);
}

extern "C" __global__ void backward_data(const __half *y, const __half *w, __half *x, Shape s) {
    INDEX;
    if (i >= s.n * s.c * s.size * s.size) return;
    long long v = i % s.size, h = i / s.size % s.size, channel = i / s.size / s.size % s.c, image = i / s.size / s.size / s.c;
    double sum = 0;
    for (long long r = 0; r < s.taps; r++)
        for (long long q = 0; q < s.taps; q++) {
            long long oh = h + s.pad - r, ow = v + s.pad - q;
            if (oh < 0 || ow < 0 || oh % s.stride || ow % s.stride) continue;
            oh /= s.stride, ow /= s.stride;
            if (oh >= s.out || ow >= s.out) continue;
            for (long long filter = 0; filter < s.k; filter++) sum += Y(image, filter, oh, ow) * W(filter, channel, r, q);
        }
    x[i] = __double2half(sum);
}

extern "C" __global__ void backward_weights(const __half *y, const __half *x, __half *w, Shape s) {
    INDEX;
    if (i >= s.k * s.c * s.taps * s.taps) return;
    long long q = i % s.taps, r = i / s.taps % s.taps, channel = i / s.taps / s.taps % s.c, filter = i / s.taps / s.taps / s.c;
    double sum = 0;
    for (long long image = 0; image < s.n; image++)
        for (long long oh = 0; oh < s.out; oh++)
            for (long long ow = 0; ow < s.out; ow++) {
                long long h = oh * s.stride + r - s.pad, v = ow * s.stride + q - s.pad;
                if (h >= 0 && h < s.size && v >= 0 && v < s.size) sum += Y(image, filter, oh, ow) * X(image, channel, h, v);
            }
    w[i] = __double2half(sum);
}
