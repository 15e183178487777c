// Pooling in three spatial axes; those that a tensor lacks have length 1. `run` is the channels of a channels-last
// tensor, and otherwise 1. `divisor` is a fixed one, or 0 to count each window.
struct Axis { int64 x, y, size, stride, padding, dilation; };
struct Pooling { Axis d, h, w; int64 run, count_padding, divisor; };
struct Place { int64 plane, d, h, w, lane; };
struct Range { int64 first, end; };

__device__ int64 smaller(int64 a, int64 b) { return a < b ? a : b; }

__device__ Place located(int64 i, int64 run, int64 depth, int64 height, int64 width) {
    int64 lane = take(i, run), w = take(i, width), h = take(i, height), d = take(i, depth);
    return {i, d, h, w, lane};
}
__device__ Place in_x(const Pooling &p, int64 i) { return located(i, p.run, p.d.x, p.h.x, p.w.x); }
__device__ Place in_y(const Pooling &p, int64 i) { return located(i, p.run, p.d.y, p.h.y, p.w.y); }
__device__ int64 x_index(const Pooling &p, Place at) {
    return (((at.plane * p.d.x + at.d) * p.h.x + at.h) * p.w.x + at.w) * p.run + at.lane;
}
__device__ int64 y_index(const Pooling &p, Place at) {
    return (((at.plane * p.d.y + at.d) * p.h.y + at.h) * p.w.y + at.w) * p.run + at.lane;
}

// The positions in x that a window covers, `dilation` apart.
__device__ Range window(Axis a, int64 y) {
    int64 first = y * a.stride - a.padding, end = smaller(first + (a.size - 1) * a.dilation + 1, a.x);
    if (first < 0) first += quotient(a.dilation - 1 - first, a.dilation) * a.dilation;
    return {first, end};
}

// The windows whose extent includes a position in x.
__device__ Range windows_over(Axis a, int64 x) {
    int64 before = x + a.padding - (a.size - 1) * a.dilation;
    return {before <= 0 ? 0 : quotient(before + a.stride - 1, a.stride), smaller(quotient(x + a.padding, a.stride) + 1, a.y)};
}

__device__ int64 counted(Axis a, int64 y, bool padding) {
    int64 first = y * a.stride - a.padding;
    Range inside = window(a, y);
    return padding ? smaller(first + a.size, a.x + a.padding) - first : inside.end - inside.first;
}

__device__ double divisor(const Pooling &p, Place at) {
    if (p.divisor) return p.divisor;
    return counted(p.d, at.d, p.count_padding) * counted(p.h, at.h, p.count_padding) * counted(p.w, at.w, p.count_padding);
}

template <typename Visit> __device__ void for_each_in_window(const Pooling &p, Place at, Visit visit) {
    Range d = window(p.d, at.d), h = window(p.h, at.h), w = window(p.w, at.w);
    for (at.d = d.first; at.d < d.end; at.d += p.d.dilation)
        for (at.h = h.first; at.h < h.end; at.h += p.h.dilation)
            for (at.w = w.first; at.w < w.end; at.w += p.w.dilation) visit(x_index(p, at));
}

template <typename Visit> __device__ void for_each_window_over(const Pooling &p, Place at, Visit visit) {
    Range d = windows_over(p.d, at.d), h = windows_over(p.h, at.h), w = windows_over(p.w, at.w);
    for (at.d = d.first; at.d < d.end; at.d++)
        for (at.h = h.first; at.h < h.end; at.h++)
            for (at.w = w.first; at.w < w.end; at.w++) visit(at);
}

// Writes the maxima to `y`, or their indices in x to `winners`. As in PyTorch, the first of equals wins, and the last NaN.
KERNEL maximum(const Element *x, Element *y, int64 *winners, int64 count, Pooling p) {
    FOR_EACH(i, count) {
        float best = -__builtin_inff();
        int64 winner = -1;
        for_each_in_window(p, in_y(p, i), [&](int64 index) {
            float v = load(x[index]);
            if (winner < 0 || v > best || v != v) best = v, winner = index;
        });
        if (winners) winners[i] = winner;
        else y[i] = rounded(best);
    }
}

KERNEL maximum_backward(const Element *dy, const int64 *winners, Element *dx, int64 count, Pooling p) {
    FOR_EACH(i, count) {
        double sum = 0;
        for_each_window_over(p, in_x(p, i), [&](Place at) {
            if (winners[y_index(p, at)] == i) sum += load(dy[y_index(p, at)]);
        });
        dx[i] = rounded(sum);
    }
}

KERNEL average(const Element *x, Element *y, int64 count, Pooling p) {
    FOR_EACH(i, count) {
        double sum = 0;
        for_each_in_window(p, in_y(p, i), [&](int64 index) { sum += load(x[index]); });
        y[i] = rounded(sum / divisor(p, in_y(p, i)));
    }
}

KERNEL average_backward(const Element *dy, Element *dx, int64 count, Pooling p) {
    FOR_EACH(i, count) {
        double sum = 0;
        for_each_window_over(p, in_x(p, i), [&](Place at) { sum += load(dy[y_index(p, at)]) / divisor(p, at); });
        dx[i] = rounded(sum);
    }
}
