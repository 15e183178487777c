// The 32-bit words that one instruction loads or stores. AMD's GPUs do not need them aligned.
template <int BYTES> struct __attribute__((packed)) Words { unsigned words[BYTES / 4]; };
template <int BYTES> DEVICE Words<BYTES> load_words(const void *from) { return *(const Words<BYTES> *)from; }
template <int N> DEVICE void store_words(void *to, const unsigned (&words)[N]) { __builtin_memcpy(to, words, 4 * N); }
