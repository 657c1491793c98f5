// A gyroid that flows through a ball, as a density of one byte.
extern "C" __global__ void volume_density(cudaSurfaceObject_t volume, int side, float time) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    float u = 2.0f * (x + 0.5f) / side - 1, v = 2.0f * (y + 0.5f) / side - 1, w = 2.0f * (z + 0.5f) / side - 1;
    float a = 6 * u + time, b = 6 * v, c = 6 * w;
    float sheet = fmaxf(1 - 3 * fabsf(sinf(a) * cosf(b) + sinf(b) * cosf(c) + sinf(c) * cosf(a)), 0);
    float ball = fminf(fmaxf((0.95f - sqrtf(u * u + v * v + w * w)) * 12, 0), 1);
    surf3Dwrite((unsigned char)(255 * sheet * ball), volume, x, y, z);
}
