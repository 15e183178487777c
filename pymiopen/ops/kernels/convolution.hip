// What follows a convolution solver, to make its result right.
#include "geometry.hip"

// Adds one piece's part of a weight gradient to the float32 total, or with `out` rounds the sum into that.
KERNEL add_part(const Element *part, float *total, Element *out, int64 count, int first) {
    FOR_EACH(i, count) {
        float sum = (first ? 0 : total[i]) + load(part[i]);
        if (out) out[i] = rounded(sum);
        else total[i] = sum;
    }
}

// These two compute anew each element of a gradient that is not below the largest finite number: solvers clamp to that,
// overflow in partial sums, and make NaN of an infinity that they leave out. One that is truly NaN shows so early, as a rule.

KERNEL redo_backward_data(const Element *dy, const Element *w, Element *dx, int64 count, Sizes s) {
    FOR_EACH(i, count) {
        if (fabsf(load(dx[i])) < LARGEST) continue;
        int64 image = i, group, x_d;
        s.of_x().locate(image, group, x_d);
        int64 channel = take(group, s.channels), x_w = take(x_d, s.w.x), x_h = take(x_d, s.h.x);
        double sum = 0;
        for (int64 tap = 0; tap < s.of_w().positions; tap++) {
            int64 rest = tap, y_w = reaching(s.w, x_w, take(rest, s.w.taps));
            int64 y_h = reaching(s.h, x_h, take(rest, s.h.taps)), y_d = reaching(s.d, x_d, rest);
            if (y_d < 0 || y_h < 0 || y_w < 0) continue;
            int64 above = (y_d * s.h.y + y_h) * s.w.y + y_w;
            for (int64 k = group * s.filters; k < (group + 1) * s.filters && sum == sum; k++)
                sum += (double)load(dy[s.of_y().at(image, k, above)]) * load(w[s.of_w().at(k, channel, tap)]);
        }
        dx[i] = rounded(sum);
    }
}

KERNEL redo_backward_weights(const Element *dy, const Element *x, Element *dw, int64 count, Sizes s) {
    FOR_EACH(i, count) {
        if (fabsf(load(dw[i])) < LARGEST) continue;
        int64 k = i, channel, tap_d;
        s.of_w().locate(k, channel, tap_d);
        int64 tap_w = take(tap_d, s.w.taps), tap_h = take(tap_d, s.h.taps);
        channel += k / s.filters * s.channels;
        double sum = 0;
        for (int64 row = 0; row < s.images * s.d.y * s.h.y && sum == sum; row++) {
            int64 image = row, y_h = take(image, s.h.y), y_d = take(image, s.d.y);
            int64 x_h = reached(s.h, y_h, tap_h), x_d = reached(s.d, y_d, tap_d);
            if (x_d < 0 || x_h < 0) continue;
            int64 below = (x_d * s.h.x + x_h) * s.w.x, above = (y_d * s.h.y + y_h) * s.w.y;
            for (int64 y_w = 0; y_w < s.w.y; y_w++)
                if (int64 x_w = reached(s.w, y_w, tap_w); x_w >= 0)
                    sum += (double)load(dy[s.of_y().at(image, k, above + y_w)]) * load(x[s.of_x().at(image, channel, below + x_w)]);
        }
        dw[i] = rounded(sum);
    }
}
