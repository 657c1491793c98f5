// The viewer's filters. Each takes one pixel, and `reference.rs` has the same on the CPU.

struct Picture {
    const uchar4* pixels;
    int width, height;

    // The edges are clamped.
    __device__ uchar4 at(int x, int y) const {
        return pixels[(size_t)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
    }

    // Sums the 3x3 neighbourhood, each pixel weighted by weight(dx, dy).
    template <class Weight> __device__ int4 sum(int x, int y, Weight weight) const {
        int4 total = make_int4(0, 0, 0, 0);
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) {
                uchar4 pixel = at(x + dx, y + dy);
                int w = weight(dx, dy);
                total = make_int4(total.x + w * pixel.x, total.y + w * pixel.y, total.z + w * pixel.z, total.w + w * pixel.w);
            }
        return total;
    }
};

template <class Filter> __device__ void apply(const uchar4* in, uchar4* out, int width, int height, Filter filter) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[(size_t)y * width + x] = filter(Picture{in, width, height}, x, y);
}

__device__ inline int smooth(int d) { return 2 - d * d; }

// The gradient's length, rounded to the nearest, up to 255. No square root of an integer is near a half.
__device__ inline unsigned char length(int a, int b) { return min((int)(sqrtf((float)(a * a + b * b)) + 0.5f), 255); }

extern "C" __global__ void filter_none(const uchar4* in, uchar4* out, int width, int height) {
    apply(in, out, width, height, [](Picture picture, int x, int y) { return picture.at(x, y); });
}

extern "C" __global__ void filter_invert(const uchar4* in, uchar4* out, int width, int height) {
    apply(in, out, width, height, [](Picture picture, int x, int y) {
        uchar4 pixel = picture.at(x, y);
        return make_uchar4(255 - pixel.x, 255 - pixel.y, 255 - pixel.z, pixel.w);
    });
}

extern "C" __global__ void filter_blur(const uchar4* in, uchar4* out, int width, int height) {
    apply(in, out, width, height, [](Picture picture, int x, int y) {
        int4 sum = picture.sum(x, y, [](int dx, int dy) { return smooth(dx) * smooth(dy); });
        return make_uchar4((sum.x + 8) / 16, (sum.y + 8) / 16, (sum.z + 8) / 16, (sum.w + 8) / 16);
    });
}

extern "C" __global__ void filter_edges(const uchar4* in, uchar4* out, int width, int height) {
    apply(in, out, width, height, [](Picture picture, int x, int y) {
        int4 across = picture.sum(x, y, [](int dx, int dy) { return dx * smooth(dy); });
        int4 up = picture.sum(x, y, [](int dx, int dy) { return dy * smooth(dx); });
        return make_uchar4(length(across.x, up.x), length(across.y, up.y), length(across.z, up.z), picture.at(x, y).w);
    });
}
