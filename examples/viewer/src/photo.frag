// The picture, fitted to the frame. At its own size each texel comes through exactly.
in vec2 uv;
out vec4 colour;
uniform sampler2D photo;
uniform vec2 size;

void main() {
    vec2 own = vec2(textureSize(photo, 0));
    vec2 at = (uv - 0.5) * size / (own * min(size.x / own.x, size.y / own.y)) + 0.5;
    vec4 scaled = texture(photo, at);
    bool is_outside = any(greaterThan(abs(at - 0.5), vec2(0.5)));
    colour = own == size ? texelFetch(photo, ivec2(gl_FragCoord.xy), 0) : is_outside ? vec4(0, 0, 0, 1) : scaled;
}
