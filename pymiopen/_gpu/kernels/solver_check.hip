// The check of a convolution solver: its inputs, the right sums at sampled outputs, and the comparison.
#include "geometry.hip"
#include "random.hip"

enum { FORWARD, BACKWARD_DATA, BACKWARD_WEIGHTS };

// Defines an input's values. With seed 0 every element is `size`. Otherwise one element in `period` is 1 or -1 at random,
// and the rest are 0. With `ends`, no element of the first or the last pixel is 0.
struct Pattern { int64 seed, period, ends; double size; };

__device__ float value_at(Pattern p, int64 index, bool at_end) {
    if (!p.seed) return p.size;
    unsigned bits = random_bits(p.seed, index);
    bool counts = ((int64)(bits >> 1) * p.period >> 31) == 0 || (p.ends && at_end);
    return !counts ? 0 : bits & 1 ? 1 : -1;
}

__device__ bool is_at_end(Packed tensor, int64 image, int64 position) {
    return (image == 0 && position == 0) || (image == tensor.images - 1 && position == tensor.positions - 1);
}

__device__ float value(Pattern p, Packed tensor, int64 image, int64 channel, int64 position) {
    return value_at(p, tensor.at(image, channel, position), is_at_end(tensor, image, position));
}

// `margin` elements on either side get all bits set, which is NaN, so that a read outside the input shows.
KERNEL fill(Element *to, Packed tensor, Pattern pattern, int64 margin) {
    FOR_EACH(i, tensor.size() + 2 * margin) {
        int64 index = i - margin, image = index, channel, position = -1;
        if (index < 0 || index >= tensor.size()) {
            __builtin_memset(to + index, 0xFF, sizeof(Element));
            continue;
        }
        if (pattern.ends && pattern.period > 1) tensor.locate(image, channel, position);
        to[index] = rounded(value_at(pattern, index, is_at_end(tensor, image, position)));
    }
}

// Each sum is shared among outer * inner threads, as it is two nested loops.
struct Samples { int64 direction, size, outer, inner; };
struct SampledOutput { int64 image, channel, d, h, w; };

// A quarter of the samples are at each end of an axis.
__device__ int64 sampled(int64 sample, int axis, int64 length) {
    unsigned bits = random_bits(axis, sample);
    return bits % 4 == 0 ? 0 : bits % 4 == 1 ? length - 1 : (int64)(bits / 4) * length >> 30;
}

// Returns the output that a sample checks. With enough samples, every output is checked. Otherwise the first and the last
// in memory are, and then random outputs of each channel in turn (of each filter, for the weights' gradient).
__device__ SampledOutput sampled_output(int64 sample, Samples samples, const Sizes &s, int64 &index) {
    Packed result = samples.direction == FORWARD ? s.of_y() : samples.direction == BACKWARD_DATA ? s.of_x() : s.of_w();
    auto length = [&](Axis a) { return samples.direction == FORWARD ? a.y : samples.direction == BACKWARD_DATA ? a.x : a.taps; };
    SampledOutput at;
    if (samples.size == result.size() || sample < 2) {
        at.image = index = samples.size == result.size() ? sample : sample * (result.size() - 1);
        result.locate(at.image, at.channel, at.d);
        at.w = take(at.d, length(s.w)), at.h = take(at.d, length(s.h));
        return at;
    }
    at = {sampled(sample, 1, result.images), sampled(sample, 2, result.channels), sampled(sample, 3, length(s.d)),
          sampled(sample, 4, length(s.h)), sampled(sample, 5, length(s.w))};
    if (samples.direction == BACKWARD_WEIGHTS) at.image = sample % result.images;
    else at.channel = sample % result.channels;
    index = result.at(at.image, at.channel, (at.d * length(s.h) + at.h) * length(s.w) + at.w);
    return at;
}

// Computes the samples' reference sums. It reads no tensor, as the inputs follow from their patterns.
KERNEL sum_samples(double *parts, Samples samples, Sizes s, Pattern x, Pattern w, Pattern y) {
    FOR_EACH(i, samples.size * samples.outer * samples.inner) {
        int64 sample = i, inner = take(sample, samples.inner), outer = take(sample, samples.outer), index;
        SampledOutput at = sampled_output(sample, samples, s, index);
        double sum = 0;
        if (samples.direction == BACKWARD_WEIGHTS) {
            int64 channel = at.image / s.filters * s.channels + at.channel;
            for (int64 row = outer; row < s.images * s.d.y * s.h.y; row += samples.outer) {
                int64 image = row, y_h = take(image, s.h.y), y_d = take(image, s.d.y);
                int64 x_h = reached(s.h, y_h, at.h), x_d = reached(s.d, y_d, at.d);
                for (int64 y_w = inner; y_w < s.w.y && x_h >= 0 && x_d >= 0; y_w += samples.inner)
                    if (int64 x_w = reached(s.w, y_w, at.w); x_w >= 0)
                        sum += value(y, s.of_y(), image, at.image, (y_d * s.h.y + y_h) * s.w.y + y_w) *
                               value(x, s.of_x(), image, channel, (x_d * s.h.x + x_h) * s.w.x + x_w);
            }
        }
        for (int64 tap = outer; samples.direction != BACKWARD_WEIGHTS && tap < s.of_w().positions; tap += samples.outer) {
            int64 tap_d = tap, tap_w = take(tap_d, s.w.taps), tap_h = take(tap_d, s.h.taps), group = at.channel;
            if (samples.direction == FORWARD) {
                int64 x_d = reached(s.d, at.d, tap_d), x_h = reached(s.h, at.h, tap_h), x_w = reached(s.w, at.w, tap_w);
                take(group, s.filters);
                for (int64 c = inner; c < s.channels && (x_d | x_h | x_w) >= 0; c += samples.inner)
                    sum += value(x, s.of_x(), at.image, group * s.channels + c, (x_d * s.h.x + x_h) * s.w.x + x_w) *
                           value(w, s.of_w(), at.channel, c, tap);
            } else {
                int64 y_d = reaching(s.d, at.d, tap_d), y_h = reaching(s.h, at.h, tap_h), y_w = reaching(s.w, at.w, tap_w);
                int64 c = take(group, s.channels);
                for (int64 k = group * s.filters + inner; k < (group + 1) * s.filters && (y_d | y_h | y_w) >= 0; k += samples.inner)
                    sum += value(y, s.of_y(), at.image, k, (y_d * s.h.y + y_h) * s.w.y + y_w) * value(w, s.of_w(), k, c, tap);
            }
        }
        parts[i] = sum;
    }
}

// Mirrored in solvers/check.py. It must start as zeros. `index`, `got` and `wanted` describe one of the wrong samples.
struct Report { unsigned long long compared, wrong, scanned, unwritten, outside; int64 index; double got, wanted; };

KERNEL compare_samples(const Element *result, const double *parts, Report *report, Samples samples, Sizes s,
                       double absolute, double relative) {
    FOR_EACH(sample, samples.size) {
        int64 index, count = samples.outer * samples.inner;
        sampled_output(sample, samples, s, index);
        double wanted = 0, got = widen(result[index]);
        for (int64 part = 0; part < count; part++) wanted += parts[sample * count + part];
        bool right = fabs(got - wanted) <= absolute + relative * fabs(wanted);
        if (!right && atomicAdd(&report->wrong, 1ULL) == 0) report->index = index, report->got = got, report->wanted = wanted;
        if (sample == 0) report->compared = samples.size;
    }
}

// Counts unwritten outputs, and writes into the margins. Both were filled beforehand with values above `largest_sum`.
KERNEL scan(const Element *result, Report *report, int64 count, int64 margin, double largest_sum) {
    unsigned long long unwritten = 0, outside = 0;
    float largest = largest_sum;
    FOR_EACH(i, count + 2 * margin) {
        bool written = fabsf(widen(result[i - margin])) <= largest, inside = i >= margin && i < margin + count;
        unwritten += inside && !written, outside += written && !inside;
        if (i == 0) report->scanned = count;
    }
    if (unwritten) atomicAdd(&report->unwritten, unwritten);
    if (outside) atomicAdd(&report->outside, outside);
}
