// Copies texels between an image and its counterpart, which is a twin or a tightly packed buffer.
//
// The counterpart holds the bits that CUDA sees. An image unit gives those as they are, since it
// knows no filter, swizzle or sRGB. A sampler gives values, which are encoded again.
//
// `shaders.rs` defines the words in capitals before this text.

layout(local_size_x = 32, local_size_y = 8) in;

// The first texel in the image, and the level for a sampler.
layout(location = 0) uniform ivec4 origin;

const int TEXEL_BITS = 32 / TEXELS_PER_WORD;
const uint TEXEL_MASK = 0xffffffffu >> (32 - TEXEL_BITS);

// One dispatch takes either the layers of one image, or several flat images.
#if SLOTS > 1
#define SLOT gl_WorkGroupID.z
#define LAYER 0
#else
#define SLOT 0
#define LAYER int(gl_WorkGroupID.z)
#endif

uvec4 widen(WORD word) {
    uvec4 texel = uvec4(0u);
    texel.WORD_PARTS = word;
    return texel;
}

#if SAMPLES
layout(location = 2) uniform highp SAMPLER image;

// A cube map has no texelFetch, so it is sampled towards the middle of the texel.
vec3 direction(ivec3 at, int side) {
    vec2 p = (vec2(at.xy) + 0.5) / float(side) * 2.0 - 1.0;
    switch (at.z) {
        case 0: return vec3(1.0, -p.y, -p.x);
        case 1: return vec3(-1.0, -p.y, p.x);
        case 2: return vec3(p.x, 1.0, p.y);
        case 3: return vec3(p.x, -1.0, -p.y);
        case 4: return vec3(p.x, -p.y, 1.0);
        default: return vec3(-p.x, -p.y, -1.0);
    }
}

// texelFetch always decodes sRGB. With 8 bits, encoding that again gives the stored byte.
vec4 to_srgb(vec4 linear) {
    vec3 curve = 1.055 * pow(linear.rgb, vec3(1.0 / 2.4)) - 0.055;
    return vec4(mix(curve, 12.92 * linear.rgb, lessThan(linear.rgb, vec3(0.0031308))), linear.a);
}

uvec4 to_halves(vec4 value) {
    uvec2 pairs = uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw));
    return uvec4(pairs.x, pairs.x >> 16, pairs.y, pairs.y >> 16);
}

WORD load_texel(ivec3 at) {
    uvec4 c = ENCODE(FETCH(at, origin.w).SWIZZLE) & (0xffffffffu >> (32 - CHANNEL_BITS));
#if CHANNEL_BITS == 8
    c.x |= c.y << 8 | c.z << 16 | c.w << 24;
#elif CHANNEL_BITS == 16
    c.xy = c.xz | c.yw << 16;
#endif
    return c.WORD_PARTS & TEXEL_MASK;
}
#elif READS
layout(binding = 0, LAYOUT) uniform readonly highp IMAGE images[SLOTS];

WORD load_texel(ivec3 at) { return imageLoad(images[SLOT], at.IMAGE_AXES).WORD_PARTS; }
#else
layout(binding = 0, LAYOUT) uniform writeonly highp IMAGE images[SLOTS];

void store_texel(ivec3 at, WORD texel) { imageStore(images[SLOT], at.IMAGE_AXES, widen(texel)); }
#endif

#if HAS_TWIN
layout(binding = SLOTS, LAYOUT) uniform COUNTERPART_ACCESS highp TWIN twins[SLOTS];

#define PER_STEP 1
#define SIZE ivec2(imageSize(twins[SLOT]))
#define LOAD(at) imageLoad(twins[SLOT], at.TWIN_AXES).WORD_PARTS
#define STORE(at, word) imageStore(twins[SLOT], at.TWIN_AXES, widen(word))
#else
layout(binding = 0, std430) COUNTERPART_ACCESS buffer Pixels { WORD words[]; };
// The words in a row, the rows in a layer, and the first word.
layout(location = 1) uniform ivec3 rows;

#define PER_STEP TEXELS_PER_WORD
#define SIZE rows.xy
#define LOAD(at) words[rows.z + (at.z * rows.y + at.y) * rows.x + at.x]
#define STORE(at, word) LOAD(at) = word
#endif

// A step is a texel of a twin, or a word of a buffer.
ivec3 texel_at(ivec3 step, int index) {
    return origin.xyz + ivec3(step.x * PER_STEP + index, step.yz);
}

#if READS
WORD load(ivec3 at) {
    WORD word = WORD(0u);
    for (int i = 0; i < PER_STEP; i++) word |= load_texel(texel_at(at, i)) << (i * TEXEL_BITS);
    return word;
}

void store(ivec3 at, WORD word) { STORE(at, word); }
#else
WORD load(ivec3 at) { return LOAD(at); }

void store(ivec3 at, WORD word) {
    for (int i = 0; i < PER_STEP; i++) {
        store_texel(texel_at(at, i), word >> (i * TEXEL_BITS) & TEXEL_MASK);
    }
}
#endif

void main() {
    ivec2 size = SIZE;
    int x = int(gl_GlobalInvocationID.x);
    int top = int(gl_WorkGroupID.y) * 8 * ROWS + int(gl_LocalInvocationID.y);
    if (x >= size.x || top >= size.y) return;

    // All loads go out before the first store, which hides their latency.
    WORD held[ROWS];
    for (int i = 0; i < ROWS; i++) held[i] = load(ivec3(x, min(top + 8 * i, size.y - 1), LAYER));
    for (int i = 0; i < ROWS; i++) {
        int y = top + 8 * i;
        if (y < size.y) store(ivec3(x, y, LAYER), held[i]);
    }
}
