// Red grows to the right, green grows downwards, and a blue disc lies in the middle.
extern "C" __global__ void paint(cudaSurfaceObject_t image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    int dx = x - width / 2, dy = y - height / 2, radius = height / 3;
    bool in_disc = dx * dx + dy * dy < radius * radius;
    uchar4 colour = make_uchar4(255 * x / width, 255 * y / height, in_disc ? 255 : 0, 255);
    surf2Dwrite(colour, image, x * 4, y);  // A surface counts x in bytes.
}
