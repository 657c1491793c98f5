//! The ways in which GL reads an image.

use super::{
    image_object::{
        Contents, GLSL_TEXEL, ImageKind, ImageObject, glsl_suffix_and_coordinates, sides,
    },
    tools::Tools,
};
use gl_cuda::{
    Format, ObjectId, Target,
    bytemuck::{cast_slice_mut, pod_collect_to_vec},
    glow::*,
};
use gl_cuda_tests::gl_objects::Level;

/// What a `glTextureView` shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ViewOf {
    /// Level 1 alone.
    Level,
    /// The last layer, as a 2D texture.
    Layer,
    /// Everything, as R32UI.
    OtherFormat,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ImageRead {
    Sample,
    ImageLoad,
    GetTexImage,
    ReadPixels,
    Blit,
    CopyImage,
    CopyTexSubImage,
    SampleView(ViewOf),
    GetTexImageOfView(ViewOf),
}

impl ImageRead {
    pub const ALL: [Self; 13] = [
        Self::Sample,
        Self::ImageLoad,
        Self::GetTexImage,
        Self::ReadPixels,
        Self::Blit,
        Self::CopyImage,
        Self::CopyTexSubImage,
        Self::SampleView(ViewOf::Level),
        Self::SampleView(ViewOf::Layer),
        Self::SampleView(ViewOf::OtherFormat),
        Self::GetTexImageOfView(ViewOf::Level),
        Self::GetTexImageOfView(ViewOf::Layer),
        Self::GetTexImageOfView(ViewOf::OtherFormat),
    ];

    pub fn view_of(self) -> Option<ViewOf> {
        match self {
            Self::SampleView(of) | Self::GetTexImageOfView(of) => Some(of),
            _ => None,
        }
    }

    pub fn applies_to(self, kind: ImageKind, target: Target) -> bool {
        // Only immutable storage has views, and a slice of a 3D texture cannot be one.
        let has_views = matches!(kind, ImageKind::Created | ImageKind::Immutable);
        let has_layers = matches!(target, Target::Tex2dArray | Target::Cube);
        match self {
            Self::ReadPixels | Self::Blit | Self::CopyTexSubImage => true,
            Self::CopyImage => kind != ImageKind::Unsized,
            Self::ImageLoad => kind.is_image(),
            // A sampler would decode sRGB, and the matrix compares bytes.
            Self::Sample => kind.is_texture() && kind != ImageKind::Srgb,
            Self::GetTexImage => kind.is_texture(),
            Self::SampleView(of) | Self::GetTexImageOfView(of) => {
                has_views && (of != ViewOf::Layer || has_layers)
            }
        }
    }

    /// The barriers that GL demands between an image store and this read.
    pub fn barrier(self) -> u32 {
        match self {
            Self::Sample | Self::SampleView(_) => TEXTURE_FETCH_BARRIER_BIT,
            Self::ImageLoad => SHADER_IMAGE_ACCESS_BARRIER_BIT,
            Self::GetTexImage | Self::GetTexImageOfView(_) => TEXTURE_UPDATE_BARRIER_BIT,
            Self::ReadPixels | Self::Blit | Self::CopyTexSubImage => FRAMEBUFFER_BARRIER_BIT,
            // The specification names no bit for it, and a driver may do it in either way.
            Self::CopyImage => TEXTURE_UPDATE_BARRIER_BIT | FRAMEBUFFER_BARRIER_BIT,
        }
    }

    /// What `read` must give for each level of an image with these contents.
    pub fn expected(self, object: &ImageObject, contents: &Contents) -> Contents {
        let layers = object.levels[0].size.depth as usize;
        let last_layer = |level: &Vec<u32>| level[level.len() - level.len() / layers..].to_vec();
        match self.view_of() {
            Some(ViewOf::Level) => vec![contents[1].clone()],
            Some(ViewOf::Layer) => contents.iter().map(last_layer).collect(),
            Some(ViewOf::OtherFormat) | None => contents.clone(),
        }
    }

    /// Reads one level, of the image or of the view that the habit calls for.
    pub fn read(self, object: &ImageObject, level: Level) -> Vec<u32> {
        let tools = object.tools;
        let gl = tools.gl;
        let [width, height, layers] = sides(level);
        let scratch = NativeTexture(tools.layers.name);
        let bind_layer = |layer| unsafe {
            gl.bind_framebuffer(READ_FRAMEBUFFER, Some(object.framebuffer(level, layer)));
        };
        let read_scratch =
            || read_pixels(gl, level, |layer| tools.layer_framebuffers[layer as usize]);
        match self {
            Self::Sample | Self::SampleView(_) => sample(tools, level),
            Self::ImageLoad => load(object, level),
            // This is a plain `glGetTexImage` of the texture itself.
            Self::GetTexImage | Self::GetTexImageOfView(_) => {
                pod_collect_to_vec(&tools.rig.read_image(level))
            }
            Self::ReadPixels => read_pixels(gl, level, |layer| object.framebuffer(level, layer)),
            Self::Blit => unsafe {
                for (layer, &to) in (0..layers).zip(&tools.layer_framebuffers) {
                    bind_layer(layer);
                    gl.bind_framebuffer(DRAW_FRAMEBUFFER, Some(to));
                    gl.blit_framebuffer(
                        0,
                        0,
                        width,
                        height,
                        0,
                        0,
                        width,
                        height,
                        COLOR_BUFFER_BIT,
                        NEAREST,
                    );
                }
                read_scratch()
            },
            Self::CopyImage => unsafe {
                let (from, target) = (object.texture(), object.gl_target());
                let level = level.level as i32;
                gl.copy_image_sub_data(
                    from,
                    target,
                    level,
                    0,
                    0,
                    0,
                    scratch,
                    TEXTURE_2D_ARRAY,
                    0,
                    0,
                    0,
                    0,
                    width,
                    height,
                    layers,
                );
                read_scratch()
            },
            Self::CopyTexSubImage => unsafe {
                gl.bind_texture(TEXTURE_2D_ARRAY, Some(scratch));
                for layer in 0..layers {
                    bind_layer(layer);
                    gl.copy_tex_sub_image_3d(TEXTURE_2D_ARRAY, 0, 0, 0, layer, 0, 0, width, height);
                }
                read_scratch()
            },
        }
    }
}

/// A `glTextureView` of an image under test.
pub struct TextureView<'t> {
    tools: &'t Tools<'t>,
    pub levels: Vec<Level>,
}

impl<'t> TextureView<'t> {
    pub fn new(object: &ImageObject<'t>, of: ViewOf) -> Self {
        let tools = object.tools;
        let parent = object.levels[0];
        let name = unsafe { tools.gl.create_texture() }.unwrap().0;
        let mut base = Level { name, ..parent };
        let mut levels = 0..object.levels.len() as u32;
        // To a view, a 3D texture has one layer.
        let mut layers = 0..if object.target == Target::Tex3d { 1 } else { parent.size.depth };
        match of {
            ViewOf::Level => {
                levels = 1..2;
                base.size = object.levels[1].size;
            }
            ViewOf::Layer => {
                layers.start = layers.end - 1;
                base = Level::flat(name, parent.format, [parent.size.width, parent.size.height]);
            }
            ViewOf::OtherFormat => base.format = Format::R32Ui,
        }
        let level_count = levels.len() as u32;
        unsafe {
            (tools.functions.texture_view)(
                name.get(),
                base.target.unwrap().gl_target(),
                parent.name.get(),
                base.format.gl_internal_format(),
                levels.start,
                level_count,
                layers.start,
                layers.len() as u32,
            );
        }
        Self { tools, levels: (0..level_count).map(|level| base.mip(level)).collect() }
    }
}

impl Drop for TextureView<'_> {
    fn drop(&mut self) {
        self.tools.rig.delete(&[ObjectId::Texture(self.levels[0].name)]);
    }
}

/// Reads as many texels as `level` has, from the framebuffer of each layer.
fn read_pixels(gl: &Context, level: Level, framebuffer: impl Fn(i32) -> Framebuffer) -> Vec<u32> {
    let [width, height, _] = sides(level);
    let mut texels = vec![0u32; level.size.texels()];
    for (layer, out) in (0..).zip(texels.chunks_mut((width * height) as usize)) {
        let out = PixelPackData::Slice(Some(cast_slice_mut(out)));
        unsafe {
            gl.bind_framebuffer(READ_FRAMEBUFFER, Some(framebuffer(layer)));
            gl.read_pixels(0, 0, width, height, RGBA, UNSIGNED_BYTE, out);
        }
    }
    texels
}

/// A cube has no `texelFetch`. This points at a texel's centre, by the specification's table of faces.
const CUBE_DIRECTION: &str = "
    vec3 direction(ivec3 at, ivec3 size) {
        vec2 p = (vec2(at.xy) + 0.5) / vec2(size.xy) * 2.0 - 1.0;
        vec3 faces[6] = {
            vec3(1, -p.y, -p.x), vec3(-1, -p.y, p.x),
            vec3(p.x, 1, p.y), vec3(p.x, -1, -p.y),
            vec3(p.x, -p.y, 1), vec3(-p.x, -p.y, -1)
        };
        return faces[at.z];
    }";

fn sample(tools: &Tools, level: Level) -> Vec<u32> {
    let gl = tools.gl;
    let target = level.target.unwrap();
    let (suffix, coordinates) = glsl_suffix_and_coordinates(target);
    let texel = match target {
        Target::Cube => "textureLod(picture, direction(at, size), float(level))".to_owned(),
        _ => format!("texelFetch(picture, {coordinates}, level)"),
    };
    let (sampler, word) = match level.format {
        Format::R32Ui => ("usampler", format!("{texel}.r")),
        _ => ("sampler", format!("packUnorm4x8({texel})")),
    };
    tools.use_compute_shader(&format!(
        "layout(binding = 0) uniform {sampler}{suffix} picture;
        layout(location = 0) uniform int level;
        {CUBE_DIRECTION}
        void main() {{ {GLSL_TEXEL} result[index] = {word}; }}"
    ));
    unsafe {
        gl.uniform_1_i32(Some(&NativeUniformLocation(0)), level.level as i32);
        gl.bind_texture_unit(0, Some(NativeTexture(level.name)));
        gl.bind_sampler(0, Some(tools.nearest_sampler));
        gl.dispatch_compute(level.size.width, level.size.height, level.size.depth);
        gl.bind_sampler(0, None);
    }
    tools.get_shader_result(level.size.texels())
}

fn load(object: &ImageObject, level: Level) -> Vec<u32> {
    let tools = object.tools;
    let gl = tools.gl;
    let (suffix, coordinates) = glsl_suffix_and_coordinates(object.target);
    tools.use_compute_shader(&format!(
        "layout(rgba8, binding = 0) readonly uniform image{suffix} picture;
        void main() {{ {GLSL_TEXEL} result[index] = packUnorm4x8(imageLoad(picture, {coordinates})); }}"
    ));
    unsafe {
        gl.bind_image_texture(
            0,
            Some(object.texture()),
            level.level as i32,
            true,
            0,
            READ_ONLY,
            RGBA8,
        );
        gl.dispatch_compute(level.size.width, level.size.height, level.size.depth);
    }
    tools.get_shader_result(level.size.texels())
}
