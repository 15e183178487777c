// As the package's file of this name, for NVRTC. NVIDIA's wide accesses must be aligned.
template <int BYTES> struct alignas(BYTES < 16 ? BYTES : 16) Words { unsigned words[BYTES / 4]; };
template <int BYTES> DEVICE Words<BYTES> load_words(const void *from) { return *(const Words<BYTES> *)from; }
template <int N> DEVICE void store_words(void *to, const unsigned (&words)[N]) {  // a plain store would be split up
    if constexpr (N == 1) *(unsigned *)to = words[0];
    if constexpr (N == 2) asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(to), "r"(words[0]), "r"(words[1]));
    UNROLL for (int i = 0; i + 3 < N; i += 4)
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"((unsigned *)to + i), "r"(words[i]),
                     "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3]));
}
