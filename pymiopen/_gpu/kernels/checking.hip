// Generates and compares the data for checks of MIOpen's kernels. `run` is how many consecutive elements share a channel.
#include "indices.hip"
#include "random.hip"

// Writes values from 4/8 to 8/8 of `size`, never 0 and exact in every type. With `signs` 1 they have random signs. With 2,
// negative values are also halved in odd channels, so that neighbours differ in their mean. With `special` 0, 1 or 2, the
// channels cycle through NaN, infinity and minus infinity instead. With `tails`, each value is scaled by 2^-26 to 2^5.
KERNEL fill(Element *to, int64 count, int64 channels, int64 run, int64 seed, float size, int signs, int special, int tails) {
    FOR_EACH(i, count) {
        int64 rest = quotient(i, run), channel = take(rest, channels);
        unsigned bits = random_bits(seed, i);
        float v = (4 + (bits >> 1) % 5) / 8.0f;
        if (signs && bits & 1) v *= signs == 2 && channel & 1 ? -0.5f : -1;
        if (tails) v = ldexpf(v, (int)(bits >> 8 & 31) - 26);
        int64 turn = (channel + special) % 3;
        float other = turn == 0 ? not_a_number() : turn == 1 ? infinity() : -infinity();
        to[i] = rounded(special < 0 ? v * size : other);
    }
}

// Sets the flag of each channel in which `got` and `wanted` differ.
KERNEL flag_differences(const Element *got, const Element *wanted, int *flags, int *ran, int64 count, int64 channels,
                        int64 run, float relative, float absolute) {
    FOR_EACH(i, count) {
        if (i == 0) *ran = 1;
        float a = widen(got[i]), b = widen(wanted[i]);
        if (is_finite(b) ? fabsf(a - b) <= relative * fabsf(b) + absolute : a == b || (a != a && b != b)) continue;
        int64 rest = quotient(i, run);
        flags[take(rest, channels)] = 1;
    }
}
