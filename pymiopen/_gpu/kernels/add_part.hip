// Adds one piece's partial weight gradient to the float32 `total`. If `out` is given, the rounded sum goes there instead.
#include "vectors.hip"

KERNEL add_part(const Element *part, float *total, Element *out, int64 count, int first) {
    FOR_EACH(vector, (count + 3) / 4) {
        int64 at = 4 * vector;
        unsigned lanes = lanes_within<4>(at, count);
        Vector<Element, 4> values = load<4>(part + at, lanes, lanes == 15), results = {};
        Vector<float, 4> before = load<4>(total + at, first ? 0 : lanes, !first && lanes == 15), sums = {};
        UNROLL for (int lane = 0; lane < 4; lane++) {
            sums.set(lane, before[lane] + widen(values[lane]));
            results.set(lane, rounded(sums[lane]));
        }
        if (out) store(out + at, results, lanes);
        else store(total + at, sums, lanes);
    }
}
