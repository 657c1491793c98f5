// Moves texels between an image and a tightly packed buffer as raw bits. An image unit knows no
// filter, swizzle or sRGB, so the bytes are those of the driver's pack and unpack.
//
// Defined before this text: LAYOUT (an unsigned format of the texel's size), WORD (the buffer's
// element), CHANNELS (its swizzle), PER_WORD (texels in a word), ROWS, and UNPACK (0 or 1).

layout(local_size_x = 32, local_size_y = 8) in;

const int BITS = 32 / PER_WORD;

#if UNPACK
layout(binding = 0, LAYOUT) uniform writeonly highp uimage2D image;
layout(binding = 0, std430) readonly buffer Pixels { WORD words[]; };

WORD load(ivec2 at, int index) { return words[index]; }

void store(ivec2 at, int index, WORD word) {
    for (int i = 0; i < PER_WORD; i++) {
        uvec4 texel = uvec4(0u);
        texel.CHANNELS = (word >> (i * BITS)) & (0xffffffffu >> (32 - BITS));
        imageStore(image, ivec2(at.x * PER_WORD + i, at.y), texel);
    }
}
#else
layout(binding = 0, LAYOUT) uniform readonly highp uimage2D image;
layout(binding = 0, std430) writeonly buffer Pixels { WORD words[]; };

WORD load(ivec2 at, int index) {
    WORD word = WORD(0u);
    for (int i = 0; i < PER_WORD; i++) {
        word |= imageLoad(image, ivec2(at.x * PER_WORD + i, at.y)).CHANNELS << (i * BITS);
    }
    return word;
}

void store(ivec2 at, int index, WORD word) { words[index] = word; }
#endif

void main() {
    ivec2 size = imageSize(image) / ivec2(PER_WORD, 1);
    int x = int(gl_GlobalInvocationID.x);
    int top = int(gl_WorkGroupID.y) * 8 * ROWS + int(gl_LocalInvocationID.y);
    if (x >= size.x) return;

    // All loads go out before the first store, which hides their latency.
    WORD held[ROWS];
    for (int i = 0; i < ROWS; i++) {
        int y = min(top + 8 * i, size.y - 1);
        held[i] = load(ivec2(x, y), y * size.x + x);
    }
    for (int i = 0; i < ROWS; i++) {
        int y = top + 8 * i;
        if (y < size.y) store(ivec2(x, y), y * size.x + x, held[i]);
    }
}
