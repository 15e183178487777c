// In place of the package's file of this name. NVIDIA's wide accesses must be aligned, and AMD's need not be. So an
// aligned address gets one instruction, and any other several. Those are volatile, or AMD's compiler would merge the two
// branches into one unaligned access.
template <int BYTES> struct __attribute__((packed)) Words { unsigned words[BYTES / 4]; };

template <int BYTES> DEVICE Words<BYTES> load_words(const void *from) {
    constexpr int WIDE = BYTES < 16 ? BYTES / 4 : 4;
    typedef unsigned Wide __attribute__((ext_vector_type(WIDE)));
    Words<BYTES> loaded;
    if (__builtin_expect((unsigned long long)from % sizeof(Wide) == 0, 1)) {
        UNROLL for (int i = 0; i < BYTES / 4; i += WIDE) {
            Wide wide = *(const Wide *)((const unsigned *)from + i);
            UNROLL for (int j = 0; j < WIDE; j++) loaded.words[i + j] = wide[j];
        }
    } else {
        const volatile unsigned char *bytes = (const unsigned char *)from;
        UNROLL for (int i = 0; i < BYTES; i += 4) loaded.words[i / 4] = bytes[i] | bytes[i + 1] << 8 | bytes[i + 2] << 16 | bytes[i + 3] << 24;
    }
    return loaded;
}

template <int N> DEVICE void store_words(void *to, const unsigned (&words)[N]) {
    constexpr int WIDE = N < 4 ? N : 4;
    typedef unsigned Wide __attribute__((ext_vector_type(WIDE)));
    if (__builtin_expect((unsigned long long)to % sizeof(Wide) == 0, 1)) {
        UNROLL for (int i = 0; i < N; i += WIDE) {
            Wide wide;
            UNROLL for (int j = 0; j < WIDE; j++) wide[j] = words[i + j];
            *(Wide *)((unsigned *)to + i) = wide;
        }
    } else if ((unsigned long long)to % 4 == 0) {
        UNROLL for (int i = 0; i < N; i++) ((volatile unsigned *)to)[i] = words[i];
    } else {
        UNROLL for (int i = 0; i < 4 * N; i++) ((volatile unsigned char *)to)[i] = words[i / 4] >> i % 4 * 8;
    }
}
