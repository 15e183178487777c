// The gradient of global average pooling: each plane gets one value.
#include "passes.hip"

struct Op : Defaults {
    const Element *dy;
    Element *dx;
    float divisor;

    static constexpr int INPUTS = 0;
    DEVICE const Element *input(int) const { return nullptr; }
    DEVICE Element *output() const { return dx; }
    using Local = float;
    DEVICE float local(Location place) const { return widen(dy[place.set]) / divisor; }
    DEVICE float apply(Nothing, float share, const Point &) const { return share; }
};

KERNEL elementwise_even(Op op, Tiling tiling) { write_elements<true>(op, tiling, (const Nothing *)nullptr); }
KERNEL elementwise_ragged(Op op, Tiling tiling) { write_elements<false>(op, tiling, (const Nothing *)nullptr); }
