//! The source of each of our shaders. `program` compiles them at their first use.

use crate::types::{
    Format, Legacy, Target, Transfer,
    format::{Channel, Class},
};

/// The rows that one invocation of the copy shader moves.
const ROWS: u32 = 4;

/// The steps and the rows that one work group of the copy shader moves.
pub(super) const COPY_GROUP: [u32; 2] = [32, 8 * ROWS];

/// The invocations in a work group of [`Shader::Bytes`]. Each moves 16 bytes at a time.
pub(super) const BYTES_GROUP: usize = 256;

/// An unsigned image format, under which a shader moves any texel of that size as raw bits.
pub(super) struct RawView {
    pub gl: u32,
    layout: &'static str,
    word: &'static str,
    word_parts: &'static str,
}

impl RawView {
    pub fn of(texel_bytes: usize) -> Self {
        let (gl, layout, word, word_parts) = match texel_bytes {
            1 => (glow::R8UI, "r8ui", "uint", "x"),
            2 => (glow::R16UI, "r16ui", "uint", "x"),
            4 => (glow::R32UI, "r32ui", "uint", "x"),
            8 => (glow::RG32UI, "rg32ui", "uvec2", "xy"),
            _ => (glow::RGBA32UI, "rgba32ui", "uvec4", "xyzw"),
        };
        Self { gl, layout, word, word_parts }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shader {
    Copy(CopyShader),
    /// Copies a range of one storage buffer to another.
    Bytes,
    /// Draws the texels of an image in this format as depths.
    Depth(Format),
    /// Could write this many storage buffers, and never does.
    IdleBuffers(usize),
    /// Could write this many images, and never does.
    IdleImages(usize),
}

/// One form of `copy.comp`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CopyShader {
    pub target: Target,
    pub texel_bytes: usize,
    pub transfer: Transfer,
    /// `None` if the image is reached through an image unit.
    pub sampling: Option<Sampling>,
    /// The twin's target, or `None` for a buffer.
    pub twin: Option<Target>,
    /// How many pairs of images one dispatch can take.
    pub slots: usize,
}

/// How a sampler's values become the bits that CUDA sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sampling {
    pub class: Class,
    pub channel: Channel,
    pub legacy: Option<Legacy>,
}

impl Shader {
    /// Each stage, with its source after the `#version` line.
    pub fn stages(self) -> Vec<(u32, String)> {
        let compute = |source| vec![(glow::COMPUTE_SHADER, source)];
        match self {
            Self::Copy(shader) => compute(shader.source()),
            Self::Bytes => compute(bytes_source()),
            Self::IdleBuffers(count) => compute(idle_source(
                &format!("layout(binding = 0, std430) buffer B {{ uint word; }} all[{count}];"),
                (0..count).map(|index| format!("all[{index}].word = 0u;")),
            )),
            Self::IdleImages(count) => compute(idle_source(
                &format!("layout(binding = 0) uniform writeonly uimage2D all[{count}];"),
                (0..count).map(|index| format!("imageStore(all[{index}], ivec2(0), uvec4(0u));")),
            )),
            Self::Depth(format) => vec![
                (glow::VERTEX_SHADER, COVER_THE_VIEWPORT.into()),
                (glow::FRAGMENT_SHADER, depth_source(format)),
            ],
        }
    }
}

fn bytes_source() -> String {
    format!(
        "layout(local_size_x = {BYTES_GROUP}) in;
        layout(binding = 0, std430) readonly buffer Source {{ uvec4 source[]; }};
        layout(binding = 1, std430) writeonly buffer Destination {{ uvec4 destination[]; }};
        // The first element of each, and the count.
        layout(location = 0) uniform uvec3 range;
        void main() {{
            uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
            for (uint i = gl_GlobalInvocationID.x; i < range.z; i += stride) {{
                destination[range.y + i] = source[range.x + i];
            }}
        }}"
    )
}

fn idle_source(declaration: &str, writes: impl Iterator<Item = String>) -> String {
    let writes: String = writes.collect();
    format!(
        "layout(local_size_x = 1) in;
        {declaration}
        uniform bool never;
        void main() {{ if (never) {{ {writes} }} }}"
    )
}

const COVER_THE_VIEWPORT: &str = "void main() {
    gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.5, 1.0);
}";

fn depth_source(format: Format) -> String {
    let layout = if format == Format::R16 { "r16" } else { "r32f" };
    format!(
        "layout(binding = 0, {layout}) uniform readonly image2D depths;
        layout(location = 0) uniform ivec2 origin;
        void main() {{ gl_FragDepth = imageLoad(depths, ivec2(gl_FragCoord.xy) - origin).x; }}"
    )
}

/// The end of GLSL's name for an image or a sampler of this target, and the coordinates it takes.
fn dimensions(target: Target) -> (&'static str, &'static str) {
    match target {
        Target::Tex1d => ("1D", "x"),
        Target::Tex2d => ("2D", "xy"),
        Target::Rectangle => ("2DRect", "xy"),
        Target::Cube => ("Cube", "xyz"),
        Target::Tex3d => ("3D", "xyz"),
        Target::Tex2dArray => ("2DArray", "xyz"),
    }
}

impl CopyShader {
    /// Texels of fewer than 4 bytes share a buffer's word.
    pub fn texels_per_word(self) -> u32 {
        4 / self.texel_bytes.min(4) as u32
    }

    fn source(self) -> String {
        let RawView { layout, word, word_parts, .. } = RawView::of(self.texel_bytes);
        let (image, image_axes) = dimensions(self.target);
        let (twin, twin_axes) = dimensions(self.twin.unwrap_or(Target::Tex2d));
        let reads = self.transfer == Transfer::Read;
        let flag = |is_set| u8::from(is_set).to_string();
        let mut definitions = vec![
            ("ROWS", ROWS.to_string()),
            ("SLOTS", self.slots.to_string()),
            ("READS", flag(reads)),
            ("SAMPLES", flag(self.sampling.is_some())),
            ("HAS_TWIN", flag(self.twin.is_some())),
            ("LAYOUT", layout.into()),
            ("WORD", word.into()),
            ("WORD_PARTS", word_parts.into()),
            ("TEXELS_PER_WORD", self.texels_per_word().to_string()),
            ("IMAGE", format!("uimage{image}")),
            ("IMAGE_AXES", image_axes.into()),
            ("TWIN", format!("uimage{twin}")),
            ("TWIN_AXES", twin_axes.into()),
            ("COUNTERPART_ACCESS", if reads { "writeonly" } else { "readonly" }.into()),
        ];
        if let Some(sampling) = self.sampling {
            definitions.extend(sampling.definitions(self.target));
        }
        let lines = definitions.iter().map(|(name, text)| format!("#define {name} {text}\n"));
        lines.chain([include_str!("copy.comp").into()]).collect()
    }
}

impl Sampling {
    fn definitions(self, target: Target) -> [(&'static str, String); 5] {
        let bits = 8 * self.channel.bytes();
        let unsigned_max = u32::MAX >> (32 - bits);
        let (prefix, encode) = match (self.class, self.channel) {
            (Class::Uint | Class::Stencil, _) => ("u", "value".into()),
            (Class::Sint, _) => ("i", "uvec4(value)".into()),
            (_, Channel::F32) => ("", "floatBitsToUint(value)".into()),
            (_, Channel::F16) => ("", "to_halves(value)".into()),
            (Class::Srgb, _) => ("", "uvec4(round(to_srgb(value) * 255.0))".into()),
            (Class::Snorm, _) => {
                ("", format!("uvec4(ivec4(round(value * {}.0)))", unsigned_max / 2))
            }
            _ => ("", format!("uvec4(round(value * {unsigned_max}.0))")),
        };
        let (sampler, axes) = dimensions(target);
        let fetch = match target {
            Target::Rectangle => "texelFetch(image, at.xy)".into(),
            Target::Cube => {
                "textureLod(image, direction(at, textureSize(image, lod).x), float(lod))".into()
            }
            _ => format!("texelFetch(image, at.{axes}, lod)"),
        };
        let swizzle = match self.legacy {
            None | Some(Legacy::Luminance) => "rgba",
            Some(Legacy::Alpha) => "aaaa",
            Some(Legacy::LuminanceAlpha) => "raaa",
        };
        [
            ("SAMPLER", format!("{prefix}sampler{sampler}")),
            ("FETCH(at, lod)", fetch),
            ("SWIZZLE", swizzle.into()),
            ("ENCODE(value)", encode),
            ("CHANNEL_BITS", bits.to_string()),
        ]
    }
}
