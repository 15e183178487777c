// Vectors of consecutive elements, which one instruction loads or stores. Each element is a lane.
#include "elements.hip"

// Lanes stay packed in words until they are used, so that the wait for a load comes as late as possible.
template <typename T, int N> struct Vector {
    static constexpr int BYTES = N * sizeof(T), PER_WORD = 4 / sizeof(T);
    static constexpr unsigned ALL = (1u << N) - 1;
    unsigned words[(BYTES + 3) / 4];

    DEVICE T operator[](int lane) const {
        unsigned bits = words[lane / PER_WORD] >> lane % PER_WORD * 8 * sizeof(T);
        T value;
        memcpy(&value, &bits, sizeof(T));
        return value;
    }
    // Sets a lane, which must still be 0.
    DEVICE void set(int lane, T value) {
        unsigned bits = 0;
        memcpy(&bits, &value, sizeof(T));
        words[lane / PER_WORD] |= bits << lane % PER_WORD * 8 * sizeof(T);
    }
};

template <int N, typename T> DEVICE bool is_aligned(const T *address) {
    return (unsigned long long)address % (N == 1 ? 1 : alignof(Words<N * sizeof(T) < 4 ? 4 : N * sizeof(T)>)) == 0;
}

template <int N, typename T> DEVICE Vector<T, N> load_whole(const T *from) {
    Vector<T, N> vector = {};
    if constexpr (N == 1) {
        vector.set(0, *from);
    } else {
        auto whole = load_words<N * sizeof(T)>(from);
        UNROLL for (int word = 0; word < N * sizeof(T) / 4; word++) vector.words[word] = whole.words[word];
    }
    return vector;
}

// `lanes` has a bit for each element that is wanted. If the others are `readable` too, one load takes them all.
template <int N, typename T> DEVICE Vector<T, N> load(const T *from, unsigned lanes, bool readable, int64 step = 1) {
    if (readable && is_aligned<N>(from)) return load_whole<N>(from);
    Vector<T, N> vector = {};
    if (lanes == Vector<T, N>::ALL) {
        UNROLL for (int lane = 0; lane < N; lane++) vector.set(lane, from[lane * step]);
    } else if (lanes) {
        UNROLL for (int lane = 0; lane < N; lane++)
            if (lanes >> lane & 1) vector.set(lane, from[lane * step]);
    }
    return vector;
}

template <typename T = Element, int N> DEVICE Vector<T, N> rounded_lanes(const float (&values)[N]) {
    Vector<T, N> vector = {};
    if constexpr (sizeof(T) == 2 && N > 1) {
        UNROLL for (int lane = 0; lane < N; lane += 2) vector.words[lane / 2] = narrow_pair(values[lane], values[lane + 1], T{});
    } else {
        UNROLL for (int lane = 0; lane < N; lane++) vector.set(lane, rounded<T>(values[lane]));
    }
    return vector;
}

template <int N, typename T> DEVICE void store_whole(T *to, Vector<T, N> vector) {
    if (N == 1) *to = vector[0];
    else store_words(to, vector.words);
}

template <int N, typename T> DEVICE void store(T *to, Vector<T, N> vector, unsigned lanes, int64 step = 1) {
    using V = Vector<T, N>;
    if (lanes == V::ALL && step == 1 && is_aligned<N>(to)) {
        store_whole(to, vector);
    } else {
        UNROLL for (int lane = 0; lane < N; lane++)
            if (lanes >> lane & 1) to[lane * step] = vector[lane];
    }
}

// Returns the mask of the first `count` lanes. `count` is clamped to between 0 and N.
template <int N, typename T> DEVICE unsigned lanes_before(T count) {
    return (1u << (count > N ? N : count < 0 ? 0 : (int)count)) - 1;
}

// Masks for a vector that starts at `position` > -N: the lanes at 0 or beyond, and the lanes from 0 up to `length`.
template <int N, typename T> DEVICE unsigned lanes_from(T position) { return ~0u << (position < 0 ? -(int)position : 0); }
template <int N, typename T> DEVICE unsigned lanes_within(T position, T length) {
    return lanes_before<N>(length - position) & lanes_from<N>(position);
}

// How many elements past the start of an aligned vector an address is.
template <int N, typename T> DEVICE unsigned misalignment(const T *address) { return (unsigned long long)address / sizeof(T) % N; }
