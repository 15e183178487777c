// Sums over each channel: batch norm in training, its gradients, and the bias gradient. A block takes one channel at a time.
struct Channels { int64 count, length, run; };  // `length` values in each, of which `run` lie side by side

#define FOR_EACH_CHANNEL(c) for (int64 c = blockIdx.x; c < channels.count; c += gridDim.x)
#define FOR_EACH_VALUE(j) for (int64 j = threadIdx.x; j < channels.length; j += 256)

__device__ int64 place(Channels channels, int64 channel, int64 j) {
    int64 within = take(j, channels.run);
    return (j * channels.count + channel) * channels.run + within;
}

// MIOpen takes the variance as E[x²] - E[x]², whose error grows with the square of the mean over the deviation. And a
// variance that epsilon hides cannot be had back from the inverse deviation. A NaN fails each comparison.
__device__ bool trustworthy(float mean, float inverse, float epsilon) {
    return inverse > 0 && fabsf(mean) * inverse <= 2 && inverse * inverse * epsilon <= 0.5f;
}

// With `after_miopen`, redoes only the channels whose saved statistics show that they went wrong. Either way it then
// updates the running statistics, if there are any; the new ones may be the old.
KERNEL train(const Element *x, const float *scale, const float *shift, Element *y, float *saved_mean, float *saved_inverse,
             const float *old_mean, const float *old_variance, float *new_mean, float *new_variance, Channels channels,
             double epsilon, double momentum, int after_miopen, Activation activation) {
    FOR_EACH_CHANNEL(c) {
        double mean = saved_mean[c], inverse = saved_inverse[c], variance = 1 / (inverse * inverse) - epsilon;
        if (!after_miopen || !trustworthy(mean, inverse, epsilon) || !is_finite(scale[c] + shift[c])) {
            double sum = 0, squares = 0;
            FOR_EACH_VALUE(j) sum += load(x[place(channels, c, j)]);
            mean = block_sum(sum) / channels.length;
            FOR_EACH_VALUE(j) {
                double deviation = load(x[place(channels, c, j)]) - mean;
                squares += deviation * deviation;
            }
            variance = block_sum(squares) / channels.length;
            inverse = 1 / sqrt(variance + epsilon);
            FOR_EACH_VALUE(j) {
                int64 i = place(channels, c, j);
                y[i] = rounded(activate(activation, (float)((load(x[i]) - mean) * inverse) * scale[c] + shift[c]));
            }
            if (threadIdx.x == 0) saved_mean[c] = mean, saved_inverse[c] = inverse;
        }
        if (threadIdx.x == 0 && new_mean) {
            double unbiased = variance * channels.length / (channels.length - 1);
            new_mean[c] = (1 - momentum) * old_mean[c] + momentum * mean;
            new_variance[c] = (1 - momentum) * old_variance[c] + momentum * unbiased;
        }
    }
}

// With `after_miopen`, redoes only the channels with a gradient that is not finite: MIOpen multiplies by an activation's
// slope where PyTorch selects. With `frozen`, the statistics are constants, and `spread` is the variance.
KERNEL gradients(const Element *dy, const Element *x, const float *scale, const float *shift, const float *mean,
                 const float *spread, Element *dx, float *grad_scale, float *grad_shift, Channels channels, double epsilon,
                 int frozen, int after_miopen, Activation activation) {
    FOR_EACH_CHANNEL(c) {
        float offset = shift ? shift[c] : 0, inverse = frozen ? 1 / sqrt(spread[c] + epsilon) : spread[c];
        if (after_miopen && is_finite(grad_scale[c] + grad_shift[c] + scale[c] + offset)) continue;
        auto normal = [&](int64 i) { return (load(x[i]) - mean[c]) * inverse; };
        auto gradient = [&](int64 i) { return through(activation, normal(i) * scale[c] + offset, load(dy[i])); };
        double sum = 0, product = 0;
        FOR_EACH_VALUE(j) {
            int64 i = place(channels, c, j);
            double g = gradient(i);
            sum += g;
            product += g * normal(i);
        }
        sum = block_sum(sum), product = block_sum(product);
        double mean_sum = sum / channels.length, mean_product = product / channels.length;
        FOR_EACH_VALUE(j) {
            int64 i = place(channels, c, j);
            double centred = frozen ? gradient(i) : gradient(i) - mean_sum - normal(i) * mean_product;
            dx[i] = rounded(centred * inverse * scale[c]);
        }
        if (threadIdx.x == 0) grad_scale[c] = product, grad_shift[c] = sum;
    }
}

KERNEL sum_channels(const Element *dy, Element *sums, Channels channels) {
    FOR_EACH_CHANNEL(c) {
        double sum = 0;
        FOR_EACH_VALUE(j) sum += load(dy[place(channels, c, j)]);
        sum = block_sum(sum);
        if (threadIdx.x == 0) sums[c] = rounded(sum);
    }
}

// Follows MIOpen's batch norm for inference, which takes the root of a negative variance's size.
KERNEL spoil_negative(const float *variance, Element *y, Channels channels, float epsilon) {
    FOR_EACH_CHANNEL(c) {
        if (variance[c] + epsilon < 0) FOR_EACH_VALUE(j) y[place(channels, c, j)] = rounded(__builtin_nanf(""));
    }
}
