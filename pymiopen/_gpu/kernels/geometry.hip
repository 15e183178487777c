// A convolution's sizes, and which elements meet in its products. Axes that a tensor lacks have length 1.
#include "indices.hip"

struct Axis { int64 x, y, taps, stride, padding, dilation; };

// Returns the position in y that reads position `x` through a tap; -1 if there is none.
__device__ int64 reaching(Axis a, int64 x, int64 tap) {
    int64 y = x + a.padding - tap * a.dilation;
    return y < 0 || take(y, a.stride) || y >= a.y ? -1 : y;
}

// Returns the position in x that position `y` reads through a tap; negative in the padding.
__device__ int64 reached(Axis a, int64 y, int64 tap) {
    int64 x = y * a.stride - a.padding + tap * a.dilation;
    return x < a.x ? x : -1;
}

// A packed tensor in either layout. For w, an image is a filter and a position is a tap.
struct Packed {
    int64 images, channels, positions, last;
    __device__ int64 size() const { return images * channels * positions; }
    __device__ int64 at(int64 image, int64 channel, int64 position) const {
        return last ? (image * positions + position) * channels + channel : (image * channels + channel) * positions + position;
    }
    // Splits a flat index into channel and position, and leaves the image in `index`.
    __device__ void locate(int64 &index, int64 &channel, int64 &position) const {
        if (last) channel = take(index, channels), position = take(index, positions);
        else position = take(index, positions), channel = take(index, channels);
    }
};

// `channels` and `filters` are those of one group.
struct Sizes {
    int64 groups, channels, filters, images, last;
    Axis d, h, w;
    __device__ Packed of_x() const { return {images, groups * channels, d.x * h.x * w.x, last}; }
    __device__ Packed of_y() const { return {images, groups * filters, d.y * h.y * w.y, last}; }
    __device__ Packed of_w() const { return {groups * filters, channels, d.taps * h.taps * w.taps, last}; }
};
