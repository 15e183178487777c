// Fills each channel of negative variance with NaN, after MIOpen's inference batch norm has used the variance's absolute
// value. A channel has `length` values, in runs of `run` consecutive elements.
#include "indices.hip"

KERNEL spoil(const float *variance, Element *y, int64 channels, int64 length, int64 run, float epsilon) {
    for (int64 c = blockIdx.x; c < channels; c += gridDim.x)
        for (int64 i = threadIdx.x; variance[c] + epsilon < 0 && i < length; i += BLOCK) {
            int64 outer = i, within = take(outer, run);
            y[(outer * channels + c) * run + within] = rounded(not_a_number());
        }
}
