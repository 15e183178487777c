// Copies between two tensors of one shape and any strides. ELEMENT is an integer as wide as their elements.
struct Axes { long long length[5], from[5], to[5]; };

extern "C" __global__ void __launch_bounds__(256) copy(const ELEMENT *from, ELEMENT *to, long long count, Axes axes) {
    for (long long i = blockIdx.x * 256LL + threadIdx.x; i < count; i += gridDim.x * 256LL) {
        long long rest = i, source = 0, target = 0;
        for (int axis = 4; axis >= 0 && rest; axis--) {
            long long index = rest % axes.length[axis];
            rest /= axes.length[axis];
            source += index * axes.from[axis];
            target += index * axes.to[axis];
        }
        to[target] = from[source];
    }
}
