// Moving waves of colour, in a white frame.
extern "C" __global__ void plasma_paint(cudaSurfaceObject_t image, int width, int height, float time) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float u = 8.0f * x / height, v = 8.0f * y / height;
    float wave = sinf(u + time) + sinf(v - time * 0.7f) + sinf(sqrtf(u * u + v * v) + time * 1.3f);
    uchar4 colour = make_uchar4(128 + 120 * sinf(wave * 1.5f), 100 + 90 * sinf(wave * 1.5f + 2), 160 + 90 * sinf(wave + 4), 255);
    bool is_frame = min(min(x, width - 1 - x), min(y, height - 1 - y)) < 4;
    surf2Dwrite(is_frame ? make_uchar4(255, 255, 255, 255) : colour, image, x * 4, y);
}
