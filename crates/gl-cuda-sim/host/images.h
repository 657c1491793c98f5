// Surface and texture objects on the host.
#pragma once

namespace gl_cuda_sim {

// These two mirror `Level` and `Image` in src/array.rs.
struct Level {
    unsigned char* texels;
    int width, height, depth;
};

struct Image {
    Level levels[20];
    int level_count, channels, channel_bytes;
    unsigned format, address[3], linear, flags;
    float border[4];
};

// As on a GPU, x counts bytes, and an access outside the surface is a fault.
inline unsigned char* surface_at(const Image* image, int x, int y, int z, int bytes) {
    const Level& level = image->levels[0];
    int row = level.width * image->channels * image->channel_bytes;
    if (x >= 0 && x + bytes <= row && y >= 0 && y < level.height && z >= 0 && z < level.depth)
        return level.texels + ((size_t)z * level.height + y) * row + x;
    static unsigned char nowhere[16];
    __trap();
    return nowhere;
}

// -1 is the border. The modes are wrap, clamp, mirror and border.
inline int address(int at, int size, unsigned mode) {
    int folded = (at % (2 * size) + 2 * size) % (2 * size);
    if (mode == 0) return folded % size;
    if (mode == 2) return folded < size ? folded : 2 * size - 1 - folded;
    if (mode == 3 && (at < 0 || at >= size)) return -1;
    return min(max(at, 0), size - 1);
}

// Only 8-bit unsigned and 32-bit float channels are read.
inline float fetch(const Image* image, const Level& level, int x, int y, int channel) {
    x = address(x, level.width, image->address[0]), y = address(y, level.height, image->address[1]);
    if (x < 0 || y < 0) return image->border[channel];
    if (channel >= image->channels) return 0;
    size_t index = ((size_t)y * level.width + x) * image->channels + channel;
    if (image->format == 0x20) return ((const float*)level.texels)[index];
    if (image->format != 0x01 || image->flags & 1) running->sampled_unknown_format = true;
    float value = level.texels[index] / 255.0f;
    bool srgb = image->flags & 0x10 && channel < 3;
    return !srgb ? value : value <= 0.04045f ? value / 12.92f : powf((value + 0.055f) / 1.055f, 2.4f);
}

}  // namespace gl_cuda_sim

typedef const gl_cuda_sim::Image* cudaSurfaceObject_t;
typedef const gl_cuda_sim::Image* cudaTextureObject_t;

#define SURFACE(name)                                                             \
    template <class T> void name##write(T value, cudaSurfaceObject_t image, int x, int y, int z = 0) { \
        memcpy(gl_cuda_sim::surface_at(image, x, y, z, sizeof(T)), &value, sizeof(T));         \
    }                                                                             \
    template <class T> T name##read(cudaSurfaceObject_t image, int x, int y, int z = 0) { \
        T value;                                                                  \
        memcpy(&value, gl_cuda_sim::surface_at(image, x, y, z, sizeof(T)), sizeof(T));         \
        return value;                                                             \
    }
SURFACE(surf2D)
SURFACE(surf3D)
SURFACE(surf2DLayered)
SURFACE(surfCubemap)
#undef SURFACE

template <class T> T tex2DLod(cudaTextureObject_t image, float x, float y, float lod) {
    const auto& level = image->levels[min((int)(lod + 0.5f), image->level_count - 1)];
    if (image->flags & 2) x *= level.width, y *= level.height;
    if (image->linear) x -= 0.5f, y -= 0.5f;
    int left = (int)floorf(x), top = (int)floorf(y);
    float a = image->linear ? x - left : 0, b = image->linear ? y - top : 0, channels[4];
    for (int c = 0; c < 4; c++) {
        auto row = [&](int at) { return gl_cuda_sim::fetch(image, level, left, at, c) * (1 - a) + gl_cuda_sim::fetch(image, level, left + 1, at, c) * a; };
        channels[c] = row(top) * (1 - b) + row(top + 1) * b;
    }
    T value;
    memcpy(&value, channels, sizeof value);
    return value;
}

template <class T> T tex2D(cudaTextureObject_t image, float x, float y) { return tex2DLod<T>(image, x, y, 0); }

template <class T> T tex2Dgather(cudaTextureObject_t image, float x, float y, int channel) {
    int left = (int)floorf(x - 0.5f), top = (int)floorf(y - 0.5f);
    auto at = [&](int dx, int dy) { return gl_cuda_sim::fetch(image, image->levels[0], left + dx, top + dy, channel); };
    return {at(0, 1), at(1, 1), at(1, 0), at(0, 0)};
}
