// The kernels of a reduction, for the including file's `Op`. Pointer arguments must come first, so scratch precedes the Op.
static_assert(sizeof(Op::State) <= 32 && sizeof(Op::Result) <= 32, "tiling.py allows 32 bytes for each");

KERNEL_FOR(RESIDENT) whole_even(Op op, Tiling tiling) { reduce_and_write<true>(op, tiling); }
KERNEL_FOR(RESIDENT) whole_ragged(Op op, Tiling tiling) { reduce_and_write<false>(op, tiling); }

KERNEL in_parts_even(void *parts, Op op, Tiling tiling) { reduce_parts<true>(op, tiling, (Op::State *)parts); }
KERNEL in_parts_ragged(void *parts, Op op, Tiling tiling) { reduce_parts<false>(op, tiling, (Op::State *)parts); }

KERNEL merge(const void *parts, void *results, Op op, Merging merging) {
    auto unchanged = [](const Op::State &state, unsigned) { return state; };
    merge_parts((const Op::State *)parts, merging, blockIdx.x, unchanged, [&](const Op::State &state, unsigned set) {
        ((Op::Result *)results)[set] = op.finish(state, set);
    });
}

KERNEL elementwise_even(const void *results, Op op, Tiling tiling) { write_elements<true>(op, tiling, (const Op::Result *)results); }
KERNEL elementwise_ragged(const void *results, Op op, Tiling tiling) { write_elements<false>(op, tiling, (const Op::Result *)results); }
