// Ridges under a low sun, drifting past at different speeds, above a lake.
in vec2 uv;
out vec4 colour;
uniform float time;
uniform vec2 size;

float ridge(float x, float layer) {
    float height = 0.0, scale = 1.0;
    for (int octave = 0; octave < 5; octave++) {
        height += (0.6 - abs(sin(x * scale + layer * 7.3 + scale))) / scale;
        scale *= 2.13;
    }
    return height;
}

vec3 land(vec2 p) {
    vec3 haze = vec3(1.0, 0.62, 0.38);
    vec3 light = mix(haze, vec3(0.13, 0.10, 0.34), smoothstep(0.0, 0.72, p.y));
    float sun = distance(p, vec2(0.22, 0.36 + 0.03 * sin(time * 0.2)));
    light += vec3(1.0, 0.5, 0.25) * 0.5 * exp(-5.0 * sun);
    light = mix(vec3(1.0, 0.96, 0.8), light, smoothstep(0.085, 0.085 + 2.0 / size.y, sun));
    for (float layer = 0.0; layer < 5.0; layer++) {
        float top = 0.25 - 0.052 * layer + (0.075 - 0.008 * layer) * ridge(p.x * 2.2 + time * 0.04 * (layer + 1.0), layer);
        vec3 rock = mix(vec3(0.72, 0.33, 0.42), vec3(0.05, 0.05, 0.16), layer / 4.0);
        rock = mix(rock, haze, 0.3 * smoothstep(0.0, 0.25, top - p.y));
        light = mix(rock, light, smoothstep(0.0, 1.5 / size.y, p.y - top));
    }
    return light;
}

void main() {
    vec2 p = vec2((uv.x - 0.5) * size.x / size.y, uv.y - 0.32);
    float depth = max(-p.y, 0.0);
    vec2 ripple = vec2(0.05, 0.03) * depth * sin(9.0 / (depth + 0.08) + time * 2.0 + 2.0 * sin(p.x * 6.0 + time));
    vec3 light = land(vec2(p.x, abs(p.y) * (p.y < 0.0 ? 1.4 : 1.0)) + ripple);
    colour = vec4(p.y < 0.0 ? light * vec3(0.62, 0.68, 0.85) : light, 1.0);
}
