// Element-wise stages and then an activation, in one pass and with one rounding.
enum { NO_STAGE, BIAS, ADD, NORMALISE, NORMALISE_BY_SAVED };  // as in epilogue.py

// `run` is how many elements of one channel lie side by side. `from` may be `to`. Given `dy`, the result is the gradient
// at the activation's input. `spread` is the variance, or for NORMALISE_BY_SAVED the inverse deviation.
KERNEL epilogue(const Element *from, Element *to, const Element *dy, const Element *bias, const Element *z,
                const float *scale, const float *shift, const float *mean, const float *spread, int64 count,
                int64 channels, int64 run, int first, int second, int third, float z_scale, float epsilon,
                Activation activation) {
    FOR_EACH(i, count) {
        int64 rest = first ? quotient(i, run) : 0, channel = first ? take(rest, channels) : 0;
        float v = load(from[i]);
        for (int step = 0; step < 3; step++) {
            int stage = step == 0 ? first : step == 1 ? second : third;
            if (stage == BIAS) v += load(bias[channel]);
            if (stage == ADD) v += z_scale * load(z[i]);
            if (stage == NORMALISE || stage == NORMALISE_BY_SAVED) {
                float inverse = stage == NORMALISE ? 1 / sqrtf(spread[channel] + epsilon) : spread[channel];
                v = (v - mean[channel]) * inverse * scale[channel] + shift[channel];
            }
        }
        to[i] = rounded(dy ? through(activation, v, load(dy[i])) : activate(activation, v));
    }
}
