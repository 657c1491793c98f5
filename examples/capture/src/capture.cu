// What a robot would ask of its camera: how much of the view is the red obstacle, and how near is it?
// answer[0] counts its pixels, and answer[1] is the least depth, in millionths.
extern "C" __global__ void capture_obstacle(cudaSurfaceObject_t colour, cudaSurfaceObject_t depth, int width, int height, unsigned* answer) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height || surf2Dread<uchar4>(colour, x * 4, y).x < 128) return;
    atomicAdd(answer, 1u);
    atomicMin(answer + 1, (unsigned)(surf2Dread<float>(depth, x * 4, y) * 1e6f + 0.5f));
}
