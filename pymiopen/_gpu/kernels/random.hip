// 32 random bits that depend on nothing but a seed and an index.
__device__ unsigned random_bits(int64 seed, int64 index) {
    unsigned long long z = (seed << 40) + index + 1;
    z = (z ^ z >> 32) * 0xd6e8feb86659fd93ULL;
    z = (z ^ z >> 32) * 0xd6e8feb86659fd93ULL;
    return z >> 32;
}
