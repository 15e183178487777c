// Scans a gradient at full memory speed for elements that redo.hip must recompute. Most gradients have none.
#include "passes.hip"

struct Largest {
    float size;

    static DEVICE Largest empty() { return {}; }
    DEVICE void merge(Largest other) { size = maximum(size, other.size); }
};

struct Op : Defaults {
    const Element *result;
    int *any_suspect;

    static constexpr int INPUTS = 1;
    DEVICE const Element *input(int) const { return result; }
    DEVICE Element *output() const { return nullptr; }

    using State = Largest;
    DEVICE void add(Largest &largest, Nothing, const Point &point) const { largest.merge({fabsf(point.value[0])}); }
    DEVICE Nothing finish(Largest largest, unsigned) const { return *any_suspect = !(largest.size < LARGEST<Element>), Nothing{}; }
    DEVICE float apply(Nothing, Nothing, const Point &) const { return 0; }
};

#include "reduction.hip"
