// Pooling in three spatial axes; an axis that the tensor lacks has length 1. FLAT means that there is no depth axis.
//
// A thread has one pixel in LANES planes, which share the index arithmetic. They are loaded as vectors of WIDTH
// neighbouring channels, which is 1 unless the tensor is channels-last.
#include "indices.hip"
#include "states.hip"
#include "vectors.hip"

typedef TAP Tap;  // wide enough to count a window's elements
constexpr int VECTORS = LANES / WIDTH, TAPS_AT_ONCE = 3;

struct Values {
    Vector<Element, WIDTH> vectors[VECTORS];
    DEVICE float operator[](int lane) const { return widen(vectors[lane / WIDTH][lane % WIDTH]); }
};

// `reach` is the distance from a window's first tap to its last.
struct Axis { Divisor x, y, stride; Index size, padding, dilation, reach; };

// The strides, in x or y, between planes and between a thread's vectors. A channels-last image counts as one plane.
struct Steps { Index plane, vector; };

// `run` is the number of elements in a pixel. A thread's vectors lie in `planes_a_thread` planes, or else in one pixel.
struct Pooling { Axis d, h, w; Divisor threads_a_pixel; Steps x, y; Index threads, planes, planes_a_thread, run; };

// A thread's coordinates. If the planes do not divide evenly, the last threads overlap others, and write the same values.
struct Thread {
    Index group, plane, inner, d, h, w;

    // The threads cover the pixels of x if `in_x`, and otherwise those of y.
    DEVICE Thread(const Pooling &p, Index index, bool in_x) {
        inner = take(index, p.threads_a_pixel), w = take(index, in_x ? p.w.x : p.w.y), h = take(index, in_x ? p.h.x : p.h.y);
        d = FLAT ? 0 : take(index, in_x ? p.d.x : p.d.y);
        group = index, plane = smaller<Index>(index * p.planes_a_thread, p.planes - p.planes_a_thread);
    }

    DEVICE int64 start(Steps steps) const { return (int64)plane * steps.plane + inner * WIDTH; }

    DEVICE Values read(const Element *tensor, Steps steps, Index offset) const {
        Values values;
        UNROLL for (int i = 0; i < VECTORS; i++) {
            const Element *from = tensor + start(steps) + (offset + i * steps.vector);
            values.vectors[i] = is_aligned<WIDTH>(tensor) ? load_whole<WIDTH>(from) : load<WIDTH>(from, Vector<Element, WIDTH>::ALL, false);
        }
        return values;
    }

    template <typename Value> DEVICE void write(Element *tensor, Steps steps, Index offset, Value value) const {
        UNROLL for (int i = 0; i < VECTORS; i++) {
            float values[WIDTH];
            UNROLL for (int lane = 0; lane < WIDTH; lane++) values[lane] = value(i * WIDTH + lane);
            store(tensor + start(steps) + (offset + i * steps.vector), rounded_lanes(values), Vector<Element, WIDTH>::ALL);
        }
    }
};

DEVICE Index in_x(const Pooling &p, Index d, Index h, Index w) { return ((d * p.h.x + h) * p.w.x + w) * p.run; }
DEVICE Index in_y(const Pooling &p, Index d, Index h, Index w) { return ((d * p.h.y + h) * p.w.y + w) * p.run; }

DEVICE Index reached(const Axis &a, Index y, Index tap) { return y * a.stride - a.padding + tap * (DILATED ? a.dilation : 1); }
DEVICE bool inside(const Axis &a, Index x) { return is_below(x, a.x); }

// Calls `visit(values, tap)` for each element of a thread's window that is not padding.
template <typename Visit> DEVICE void for_each_tap(const Pooling &p, const Thread &at, const Element *x, Visit visit) {
    for (Index tap_d = 0; tap_d < (FLAT ? 1 : p.d.size); tap_d++)
        for (Index tap_h = 0; tap_h < p.h.size; tap_h++) {
            Index d = FLAT ? 0 : reached(p.d, at.d, tap_d), h = reached(p.h, at.h, tap_h);
            if ((!FLAT && !inside(p.d, d)) || !inside(p.h, h)) continue;
            for (Index first = 0; first < p.w.size; first += TAPS_AT_ONCE) {
                Values values[TAPS_AT_ONCE];
                bool counts[TAPS_AT_ONCE];
                UNROLL for (int i = 0; i < TAPS_AT_ONCE; i++) {
                    Index w = reached(p.w, at.w, first + i);
                    counts[i] = first + i < p.w.size && inside(p.w, w);
                    if (counts[i]) values[i] = at.read(x, p.x, in_x(p, d, h, w));
                }
                UNROLL for (int i = 0; i < TAPS_AT_ONCE; i++)
                    if (counts[i]) visit(values[i], (tap_d * p.h.size + tap_h) * p.w.size + first + i);
            }
        }
}

// The windows whose extent includes a position in x.
struct Range { Index first, end; };

DEVICE Range windows_over(const Axis &a, Index x) {
    Index before = x + a.padding - a.reach + a.stride - 1;
    return {quotient(larger<Index>(before, 0), a.stride), smaller<Index>(quotient(x + a.padding, a.stride) + 1, a.y)};
}

// Calls `visit(fetch(offset), d, h, w)` for each window over a thread's pixel of x, with two fetches in flight.
template <typename Fetch, typename Visit> DEVICE void for_each_window(const Pooling &p, const Thread &at, Fetch fetch, Visit visit) {
    Range depths = FLAT ? Range{0, 1} : windows_over(p.d, at.d), rows = windows_over(p.h, at.h), columns = windows_over(p.w, at.w);
    for (Index d = depths.first; d < depths.end; d++)
        for (Index h = rows.first; h < rows.end; h++)
            for (Index w = columns.first; w < columns.end; w += 2) {
                decltype(fetch(0)) fetched[2];
                UNROLL for (int i = 0; i < 2; i++)
                    if (w + i < columns.end) fetched[i] = fetch(in_y(p, d, h, w + i));
                UNROLL for (int i = 0; i < 2; i++)
                    if (w + i < columns.end) visit(fetched[i], d, h, w + i);
            }
}

// An uncompensated sum, which is accurate enough for a few terms.
struct ShortSum {
    float total;
    DEVICE void add(float value) { total += value; }
    DEVICE float value() const { return total; }
};
struct LongSum : Sum {
    DEVICE void add(float value) { Sum::add(value, true); }
};
typedef SUM WindowSum;

KERNEL maxima(const Element *__restrict__ x, Element *__restrict__ y, Pooling p) {
    FOR_EACH(i, p.threads) {
        Thread at(p, i, false);
        float best[LANES];
        UNROLL for (int lane = 0; lane < LANES; lane++) best[lane] = -infinity();
        for_each_tap(p, at, x, [&](const Values &values, Index) {
            UNROLL for (int lane = 0; lane < LANES; lane++) best[lane] = maximum(best[lane], values[lane]);
        });
        at.write(y, p.y, in_y(p, at.d, at.h, at.w), [&](int lane) { return best[lane]; });
    }
}

// Writes the tap of each window's maximum, in thread order. `taps`, the window's size, marks a window that is all padding.
KERNEL find_winners(const Element *__restrict__ x, Tap *__restrict__ winners, Pooling p, int64 taps) {
    FOR_EACH(i, p.threads) {
        Thread at(p, i, false);
        float best[LANES];
        Index winner[LANES];
        bool first = true;
        UNROLL for (int lane = 0; lane < LANES; lane++) best[lane] = -infinity(), winner[lane] = taps;
        for_each_tap(p, at, x, [&](const Values &values, Index tap) {
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                float v = values[lane];
                if (first || v > best[lane] || v != v) best[lane] = v, winner[lane] = tap;  // as in PyTorch
            }
            first = false;
        });
        Vector<Tap, LANES> packed = {};
        UNROLL for (int lane = 0; lane < LANES; lane++) packed.set(lane, winner[lane]);
        store_whole(winners + i * LANES, packed);
    }
}

// Extends the flat index `tap` by the tap through which window y reads x. Returns false if x is between dilated taps.
DEVICE bool tap_reaching(const Axis &a, Index y, Index x, Index &tap) {
    Index distance = x - reached(a, y, 0), along = DILATED ? distance / a.dilation : distance;
    tap = tap * a.size + along;
    return along * a.dilation == distance || !DILATED;
}

KERNEL maxima_backward(const Element *__restrict__ dy, const Tap *__restrict__ winners, Element *__restrict__ dx, Pooling p) {
    FOR_EACH(i, p.threads) {
        Thread at(p, i, true);
        struct Fetched { Values dy; Vector<Tap, LANES> winners; };
        const Tap *own = winners + (int64)at.group * p.y.plane * p.planes_a_thread + at.inner * LANES;
        WindowSum sums[LANES] = {};
        for_each_window(p, at, [&](Index offset) {
            return Fetched{at.read(dy, p.y, offset), load_whole<LANES>(own + offset * p.planes_a_thread)};
        }, [&](const Fetched &fetched, Index d, Index h, Index w) {
            Index tap = 0;
            if (!FLAT && !tap_reaching(p.d, d, at.d, tap)) return;
            if (!tap_reaching(p.h, h, at.h, tap) || !tap_reaching(p.w, w, at.w, tap)) return;
            UNROLL for (int lane = 0; lane < LANES; lane++)
                if (fetched.winners[lane] == (Tap)tap) sums[lane].add(fetched.dy[lane]);
        });
        at.write(dx, p.x, in_x(p, at.d, at.h, at.w), [&](int lane) { return sums[lane].value(); });
    }
}

// `fixed` is the divisor, or 0 to divide by each window's own count of elements. `unit` is as in sums.hip.
struct Averaging { float fixed, unit; int count_padding; };

DEVICE float counted(const Axis &a, Index y, bool padding) {
    Index first = reached(a, y, 0), margin = padding ? a.padding : 0;
    return smaller<Index>(first + a.size, a.x + margin) - larger<Index>(first, -margin);
}

DEVICE float divisor(const Pooling &p, Averaging a, Index d, Index h, Index w) {
    return a.fixed ? a.fixed : (FLAT ? 1 : counted(p.d, d, a.count_padding)) * counted(p.h, h, a.count_padding) * counted(p.w, w, a.count_padding);
}

KERNEL averages(const Element *__restrict__ x, Element *__restrict__ y, Pooling p, Averaging averaging) {
    FOR_EACH(i, p.threads) {
        Thread at(p, i, false);
        WindowSum sums[LANES] = {};
        for_each_tap(p, at, x, [&](const Values &values, Index) {
            UNROLL for (int lane = 0; lane < LANES; lane++) sums[lane].add(values[lane] * averaging.unit);
        });
        float below = divisor(p, averaging, at.d, at.h, at.w) * averaging.unit;
        auto mean = [&](int lane) { return HALF ? sums[lane].value() * reciprocal(below) : sums[lane].value() / below; };
        at.write(y, p.y, in_y(p, at.d, at.h, at.w), mean);
    }
}

KERNEL averages_backward(const Element *__restrict__ dy, Element *__restrict__ dx, Pooling p, Averaging averaging) {
    FOR_EACH(i, p.threads) {
        Thread at(p, i, true);
        WindowSum sums[LANES] = {};
        for_each_window(p, at, [&](Index offset) { return at.read(dy, p.y, offset); },
                        [&](const Values &values, Index d, Index h, Index w) {
            float share = reciprocal(divisor(p, averaging, d, h, w));
            UNROLL for (int lane = 0; lane < LANES; lane++) sums[lane].add(values[lane] * share);
        });
        at.write(dx, p.x, in_x(p, at.d, at.h, at.w), [&](int lane) { return sums[lane].value(); });
    }
}
