// What follows a convolution solver, to make its result right.

// Adds one piece's part of a weight gradient to the float32 total, or with `out` rounds the sum into that.
KERNEL add_part(const Element *part, float *total, Element *out, int64 count, int first) {
    FOR_EACH(i, count) {
        float sum = (first ? 0 : total[i]) + load(part[i]);
        if (out) out[i] = rounded(sum);
        else total[i] = sum;
    }
}

struct Axis { int64 x, y, taps, stride, padding, dilation; };

// The row of y that reaches this row of x through a tap; -1 if there is none.
__device__ int64 reaching(Axis a, int64 x, int64 tap) {
    int64 y = x + a.padding - tap * a.dilation;
    return y < 0 || take(y, a.stride) || y >= a.y ? -1 : y;
}

// And the row of x that a row of y reaches; negative in the padding.
__device__ int64 reached(Axis a, int64 y, int64 tap) {
    int64 x = y * a.stride - a.padding + tap * a.dilation;
    return x < a.x ? x : -1;
}

// These two compute anew each element of a channels-first gradient that is not below the largest finite number: solvers
// clamp to that, overflow in partial sums, and make NaN of an infinity that they leave out. One that is truly NaN shows
// so early, as a rule. `channels` and `filters` are those of one group.
struct Sizes { int64 groups, channels, filters, images; Axis d, h, w; };

KERNEL redo_backward_data(const Element *dy, const Element *w, Element *dx, int64 count, Sizes s) {
    FOR_EACH(i, count) {
        if (fabsf(load(dx[i])) < LARGEST) continue;
        int64 image = i, x_w = take(image, s.w.x), x_h = take(image, s.h.x), x_d = take(image, s.d.x);
        int64 channel = take(image, s.channels), group = take(image, s.groups);
        int64 taps = s.d.taps * s.h.taps * s.w.taps, plane = s.d.y * s.h.y * s.w.y;
        double sum = 0;
        for (int64 tap = 0; tap < taps; tap++) {
            int64 rest = tap, y_w = reaching(s.w, x_w, take(rest, s.w.taps));
            int64 y_h = reaching(s.h, x_h, take(rest, s.h.taps)), y_d = reaching(s.d, x_d, rest);
            if (y_d < 0 || y_h < 0 || y_w < 0) continue;
            const Element *above = dy + image * s.groups * s.filters * plane + (y_d * s.h.y + y_h) * s.w.y + y_w;
            for (int64 k = group * s.filters; k < (group + 1) * s.filters && sum == sum; k++)
                sum += (double)load(above[k * plane]) * load(w[(k * s.channels + channel) * taps + tap]);
        }
        dx[i] = rounded(sum);
    }
}

KERNEL redo_backward_weights(const Element *dy, const Element *x, Element *dw, int64 count, Sizes s) {
    FOR_EACH(i, count) {
        if (fabsf(load(dw[i])) < LARGEST) continue;
        int64 k = i, tap_w = take(k, s.w.taps), tap_h = take(k, s.h.taps), tap_d = take(k, s.d.taps);
        int64 channel = take(k, s.channels);
        channel += k / s.filters * s.channels;
        double sum = 0;
        for (int64 row = 0; row < s.images * s.d.y * s.h.y && sum == sum; row++) {
            int64 image = row, y_h = take(image, s.h.y), y_d = take(image, s.d.y);
            int64 x_h = reached(s.h, y_h, tap_h), x_d = reached(s.d, y_d, tap_d);
            if (x_d < 0 || x_h < 0) continue;
            const Element *below = x + (((image * s.groups * s.channels + channel) * s.d.x + x_d) * s.h.x + x_h) * s.w.x;
            const Element *above = dy + (((image * s.groups * s.filters + k) * s.d.y + y_d) * s.h.y + y_h) * s.w.y;
            for (int64 y_w = 0; y_w < s.w.y; y_w++)
                if (int64 x_w = reached(s.w, y_w, tap_w); x_w >= 0) sum += (double)load(above[y_w]) * load(below[x_w]);
        }
        dw[i] = rounded(sum);
    }
}
