// A rippling sheet of points, seen from above at an angle. A vertex is D3DFVF_XYZ | D3DFVF_DIFFUSE.
struct Vertex {
    float x, y, z;
    unsigned colour;
};

extern "C" __global__ void mesh_ripple(Vertex* vertices, unsigned side, float time) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= side * side) return;
    float u = 2.0f * (i % side) / side - 1, v = 2.0f * (i / side) / side - 1;
    float height = sinf(u * 5 + time) * cosf(v * 5 + time);
    unsigned warmth = 128 + 127 * height;
    vertices[i] = {0.65f * u + 0.25f * v, 0.45f * v - 0.15f * u + 0.15f * height, 0.5f, 0xff0000ffu | warmth << 16 | warmth / 2 << 8};
}
