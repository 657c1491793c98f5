// Points that follow the Aizawa attractor. w is a point's speed, for its colour.

__device__ inline float scatter(unsigned n) {
    n = (n ^ n >> 16) * 0x45d9f3bu, n = (n ^ n >> 16) * 0x45d9f3bu;
    return (n ^ n >> 16) / 4294967296.0f - 0.5f;
}

// Advances `state`, and copies it to the vertex buffer.
extern "C" __global__ void particles_step(float4* state, float4* vertices, unsigned count, float dt) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float4 p = state[i];
    // A new point starts at random, and flies for a while to find the attractor.
    int steps = p.w == 0 ? 40 + i % 200 : 1;
    if (p.w == 0) p = make_float4(scatter(3 * i), scatter(3 * i + 1), scatter(3 * i + 2), 0), dt = 0.02f;
    for (int step = 0; step < steps; step++) {
        float u = (p.z - 0.7f) * p.x - 3.5f * p.y, v = 3.5f * p.x + (p.z - 0.7f) * p.y;
        float w = 0.6f + 0.95f * p.z - p.z * p.z * p.z / 3 - (p.x * p.x + p.y * p.y) * (1 + 0.25f * p.z) + 0.1f * p.z * p.x * p.x * p.x;
        p = make_float4(p.x + dt * u, p.y + dt * v, p.z + dt * w, 1e-6f + sqrtf(u * u + v * v + w * w));
    }
    state[i] = vertices[i] = p;
}
