// The gradients of layer norm's scale and shift, for rows that are long or ragged: sums down each column, given each row's statistics.
#include "norms.hip"

struct Op : Defaults {
    const Element *dy, *x;
    const Statistics *statistics;
    Parameter *grad_scale, *grad_shift;

    static constexpr int INPUTS = 2;
    static constexpr bool LOCAL_VARIES = true;
    DEVICE const Element *input(int i) const { return i == 0 ? x : dy; }
    DEVICE Element *output() const { return nullptr; }
    using Local = const Statistics *;
    DEVICE Local local(Location place) const { return statistics + place.pixel; }

    using State = GradientSums;
    DEVICE void add(GradientSums &sums, Local row, const Point &point) const { sums.add(point.value[1], row->normalised(point.value[0])); }
    DEVICE Nothing finish(const GradientSums &sums, unsigned column) const {
        grad_scale[column] = rounded<Parameter>(sums.product.value()), grad_shift[column] = rounded<Parameter>(sums.plain.value());
        return {};
    }
    DEVICE float apply(Nothing, Local, const Point &) const { return 0; }
};

#include "reduction.hip"
