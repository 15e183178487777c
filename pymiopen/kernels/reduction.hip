// The kernels of a reduction, for the `Op` above. Its pointers come first, so the scratch memory comes before it.
static_assert(sizeof(Op::State) <= 32 && sizeof(Op::Result) <= 32, "tiling.py allows 32 bytes for each");

KERNEL whole(Op op, Tiling tiling) { reduce_and_write(op, tiling); }

KERNEL in_parts(void *parts, Op op, Tiling tiling) { reduce_parts(op, tiling, (Op::State *)parts); }

KERNEL merge(const void *parts, void *results, Op op, Merging merging) {
    auto unchanged = [](const Op::State &state, unsigned) { return state; };
    merge_parts((const Op::State *)parts, merging, blockIdx.x, unchanged, [&](const Op::State &state, unsigned set) {
        ((Op::Result *)results)[set] = op.finish(state, set);
    });
}

KERNEL elementwise(const void *results, Op op, Tiling tiling) { write_elements(op, tiling, (const Op::Result *)results); }
