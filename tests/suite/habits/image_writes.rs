//! The ways in which GL writes an image.

use super::{
    image_object::{
        Contents, GLSL_TEXEL, ImageKind, ImageObject, glsl_suffix_and_coordinates, sides,
    },
    route::Coverage,
};
use gl_cuda::{Target, bytemuck::cast_slice, glow::*};
use gl_cuda_tests::gl_objects::Level;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ImageWrite {
    /// GL writes nothing, and CUDA overwrites the image under `WriteDiscard`.
    Nothing,
    TexSubImage,
    /// `glTexImage` again, with the same size and format.
    TexImage,
    UnpackFromBuffer,
    ClearTexImage,
    ClearFramebuffer,
    Draw,
    Blit,
    ImageStore,
    CopyImage,
    CopyTexSubImage,
    /// An upload of level 0, from which `glGenerateMipmap` makes the others.
    GenerateMipmap,
}

const COVERING_TRIANGLE: &str = "
    void main() {
        gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0.0, 1.0);
    }";

const COPY_LAYER: &str = "
    layout(binding = 0) uniform sampler2DArray layers;
    layout(location = 0) uniform int layer;
    out vec4 colour;
    void main() { colour = texelFetch(layers, ivec3(gl_FragCoord.xy, layer), 0); }";

/// New texels for some rows of a level, in each of its layers.
struct Patch {
    level: Level,
    y: i32,
    width: i32,
    height: i32,
    layers: i32,
    texels: Vec<u32>,
}

impl Patch {
    fn new(level: Level, rows: Range<i32>, texel: impl FnMut() -> u32) -> Self {
        let [width, _, layers] = sides(level);
        let height = rows.end - rows.start;
        let texels =
            std::iter::repeat_with(texel).take((width * height * layers) as usize).collect();
        Self { level, y: rows.start, width, height, layers, texels }
    }

    fn is_whole_level(&self) -> bool {
        self.texels.len() == self.level.size.texels()
    }

    fn layer_texels(&self) -> impl Iterator<Item = &[u32]> {
        self.texels.chunks((self.width * self.height) as usize)
    }

    fn apply_to(&self, contents: &mut Contents) {
        let level = &mut contents[self.level.level as usize];
        let layer_len = level.len() / self.layers as usize;
        let start = (self.y * self.width) as usize;
        for (layer, texels) in level.chunks_mut(layer_len).zip(self.layer_texels()) {
            layer[start..start + texels.len()].copy_from_slice(texels);
        }
    }

    /// `glTexSubImage`. The texels come from the host, or from the bound unpack buffer.
    fn upload(&self, gl: &Context, to: Level, from_host: Option<&[u32]>) {
        let Self { y, width, height, layers, .. } = *self;
        let texture = NativeTexture(to.name);
        let level = to.level as i32;
        let layer_len = (width * height) as usize;
        let from_layer = |z: i32| {
            let start = z as usize * layer_len;
            match from_host {
                Some(texels) => PixelUnpackData::Slice(Some(cast_slice(&texels[start..]))),
                None => PixelUnpackData::BufferOffset(start as u32 * 4),
            }
        };
        let (format, ty) = (RGBA, UNSIGNED_BYTE);
        match to.target {
            Some(Target::Tex2d) => unsafe {
                let data = from_layer(0);
                gl.texture_sub_image_2d(texture, level, 0, y, width, height, format, ty, data)
            },
            // Even without CUDA, NVIDIA's glTextureSubImage3D corrupts the heap on a mutable cube map.
            Some(Target::Cube) => unsafe {
                let bound = gl.get_parameter_texture(TEXTURE_BINDING_CUBE_MAP);
                gl.bind_texture(TEXTURE_CUBE_MAP, Some(texture));
                for z in 0..layers {
                    let face = TEXTURE_CUBE_MAP_POSITIVE_X + z as u32;
                    gl.tex_sub_image_2d(
                        face,
                        level,
                        0,
                        y,
                        width,
                        height,
                        format,
                        ty,
                        from_layer(z),
                    );
                }
                gl.bind_texture(TEXTURE_CUBE_MAP, bound);
            },
            _ => unsafe {
                let data = from_layer(0);
                gl.texture_sub_image_3d(
                    texture, level, 0, y, 0, width, height, layers, format, ty, data,
                )
            },
        }
    }
}

impl ImageWrite {
    pub const ALL: [Self; 12] = [
        Self::Nothing,
        Self::TexSubImage,
        Self::TexImage,
        Self::UnpackFromBuffer,
        Self::ClearTexImage,
        Self::ClearFramebuffer,
        Self::Draw,
        Self::Blit,
        Self::ImageStore,
        Self::CopyImage,
        Self::CopyTexSubImage,
        Self::GenerateMipmap,
    ];

    pub fn applies_to(self, kind: ImageKind) -> bool {
        match self {
            Self::Nothing | Self::ClearFramebuffer | Self::Draw | Self::Blit => true,
            Self::CopyImage => kind != ImageKind::Unsized,
            Self::ImageStore => kind.is_image(),
            Self::TexImage => kind == ImageKind::Mutable,
            _ => kind.is_texture(),
        }
    }

    pub fn can_write_part(self) -> bool {
        !matches!(self, Self::TexImage | Self::GenerateMipmap)
    }

    /// Writes random texels to the image, and the same to `contents`.
    pub fn write(
        self,
        object: &ImageObject,
        random: &mut fastrand::Rng,
        coverage: Coverage,
        contents: &mut Contents,
    ) {
        // GL does not specify the mipmap filter, but any filter keeps a single colour.
        let is_one_colour =
            matches!(self, Self::ClearTexImage | Self::ClearFramebuffer | Self::GenerateMipmap);
        let mut colour = random.u32(..);
        if self == Self::GenerateMipmap && object.kind == ImageKind::Srgb {
            // NVIDIA's does not keep the darkest in sRGB, which `twins::` tests on their own.
            colour |= 0x4040_4040;
        }
        let base = object.levels[0];
        let all_rows = |&level: &Level| (level, 0..sides(level)[1]);
        let part = (base, 1..2);
        let areas: Vec<_> = match coverage {
            Coverage::Whole => object.levels.iter().map(all_rows).collect(),
            Coverage::Part => vec![part],
            Coverage::AllParts => {
                let base_parts = [part, (base, 0..1), (base, 2..sides(base)[1])];
                base_parts.into_iter().chain(object.levels[1..].iter().map(all_rows)).collect()
            }
        };
        for (level, rows) in areas.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            let patch =
                Patch::new(level, rows, || if is_one_colour { colour } else { random.u32(..) });
            self.write_patch(object, &patch);
            patch.apply_to(contents);
        }
    }

    fn write_patch(self, object: &ImageObject, patch: &Patch) {
        let tools = object.tools;
        let gl = tools.gl;
        let Patch { level, y, width, height, layers, .. } = *patch;
        if matches!(self, Self::Draw | Self::Blit | Self::CopyImage | Self::CopyTexSubImage) {
            // These take their texels from the same place in the scratch layers.
            patch.upload(gl, tools.layers, Some(&patch.texels));
        }
        match self {
            Self::Nothing => unreachable!("it is not asked to write"),
            Self::TexSubImage => patch.upload(gl, level, Some(&patch.texels)),
            Self::TexImage => respecify(object, patch),
            Self::UnpackFromBuffer => {
                tools.set_source(&patch.texels);
                tools.with_bound(PIXEL_UNPACK_BUFFER, tools.source, || {
                    patch.upload(gl, level, None)
                });
            }
            Self::ClearTexImage => clear_texture(object, patch),
            Self::ClearFramebuffer => render(object, patch, |_| {
                let colour = patch.texels[0].to_le_bytes().map(|it| f32::from(it) / 255.0);
                unsafe { gl.clear_buffer_f32_slice(COLOR, 0, &colour) };
            }),
            Self::Draw => render(object, patch, |layer| unsafe {
                tools.use_program(&[
                    (VERTEX_SHADER, COVERING_TRIANGLE),
                    (FRAGMENT_SHADER, COPY_LAYER),
                ]);
                gl.uniform_1_i32(Some(&NativeUniformLocation(0)), layer);
                gl.bind_texture_unit(0, Some(NativeTexture(tools.layers.name)));
                gl.bind_vertex_array(Some(tools.empty_vertex_array));
                gl.viewport(0, y, width, height);
                gl.draw_arrays(TRIANGLES, 0, 3);
            }),
            Self::Blit => render(object, patch, |layer| unsafe {
                let top = y + height;
                gl.bind_framebuffer(
                    READ_FRAMEBUFFER,
                    Some(tools.layer_framebuffers[layer as usize]),
                );
                gl.blit_framebuffer(0, y, width, top, 0, y, width, top, COLOR_BUFFER_BIT, NEAREST);
            }),
            Self::ImageStore => store(object, patch),
            Self::CopyImage => unsafe {
                let from = NativeTexture(tools.layers.name);
                let (to, target) = (object.texture(), object.gl_target());
                let level = level.level as i32;
                gl.copy_image_sub_data(
                    from,
                    TEXTURE_2D_ARRAY,
                    0,
                    0,
                    y,
                    0,
                    to,
                    target,
                    level,
                    0,
                    y,
                    0,
                    width,
                    height,
                    layers,
                );
            },
            Self::CopyTexSubImage => copy_from_framebuffers(object, patch),
            Self::GenerateMipmap if level.level == 0 => {
                patch.upload(gl, level, Some(&patch.texels));
                unsafe { gl.generate_texture_mipmap(object.texture()) };
            }
            // The other levels were made along with level 0.
            Self::GenerateMipmap => {}
        }
    }
}

fn respecify(object: &ImageObject, patch: &Patch) {
    let gl = object.tools.gl;
    let Patch { width, height, layers, .. } = *patch;
    let level = patch.level.level as i32;
    let target = object.gl_target();
    let internal = RGBA8 as i32;
    let data = |texels| PixelUnpackData::Slice(Some(cast_slice::<u32, u8>(texels)));
    unsafe {
        gl.bind_texture(target, Some(object.texture()));
        if matches!(object.target, Target::Tex2dArray | Target::Tex3d) {
            let data = data(&patch.texels);
            gl.tex_image_3d(
                target,
                level,
                internal,
                width,
                height,
                layers,
                0,
                RGBA,
                UNSIGNED_BYTE,
                data,
            );
            return;
        }
        let first_face =
            if object.target == Target::Cube { TEXTURE_CUBE_MAP_POSITIVE_X } else { target };
        for (face, texels) in (first_face..).zip(patch.layer_texels()) {
            gl.tex_image_2d(
                face,
                level,
                internal,
                width,
                height,
                0,
                RGBA,
                UNSIGNED_BYTE,
                data(texels),
            );
        }
    }
}

fn clear_texture(object: &ImageObject, patch: &Patch) {
    let functions = &object.tools.functions;
    let Patch { y, width, height, layers, .. } = *patch;
    let name = patch.level.name.get();
    let level = patch.level.level as i32;
    let colour = &patch.texels[0];
    unsafe {
        if patch.is_whole_level() {
            (functions.clear_tex_image)(name, level, RGBA, UNSIGNED_BYTE, colour);
        } else {
            let clear = functions.clear_tex_sub_image;
            clear(name, level, 0, y, 0, width, height, layers, RGBA, UNSIGNED_BYTE, colour);
        }
    }
}

/// Calls `paint` for each layer, with that layer as the draw framebuffer and the patch as scissor.
fn render(object: &ImageObject, patch: &Patch, paint: impl Fn(i32)) {
    let gl = object.tools.gl;
    unsafe {
        // GL starts with dithering on, which may change a colour's last bit.
        gl.disable(DITHER);
        if !patch.is_whole_level() {
            gl.enable(SCISSOR_TEST);
            gl.scissor(0, patch.y, patch.width, patch.height);
        }
        for layer in 0..patch.layers {
            gl.bind_framebuffer(DRAW_FRAMEBUFFER, Some(object.framebuffer(patch.level, layer)));
            paint(layer);
        }
        gl.disable(SCISSOR_TEST);
        gl.enable(DITHER);
    }
}

fn store(object: &ImageObject, patch: &Patch) {
    let tools = object.tools;
    let gl = tools.gl;
    let (suffix, coordinates) = glsl_suffix_and_coordinates(object.target);
    tools.set_source(&patch.texels);
    tools.use_compute_shader(&format!(
        "layout(rgba8, binding = 0) writeonly uniform image{suffix} picture;
        layout(location = 0) uniform int first_row;
        void main() {{
            {GLSL_TEXEL}
            at.y += first_row;
            imageStore(picture, {coordinates}, unpackUnorm4x8(source[index]));
        }}"
    ));
    let level = patch.level.level as i32;
    unsafe {
        gl.uniform_1_i32(Some(&NativeUniformLocation(0)), patch.y);
        gl.bind_image_texture(0, Some(object.texture()), level, true, 0, WRITE_ONLY, RGBA8);
        gl.dispatch_compute(patch.width as u32, patch.height as u32, patch.layers as u32);
    }
}

fn copy_from_framebuffers(object: &ImageObject, patch: &Patch) {
    let gl = object.tools.gl;
    let Patch { y, width, height, .. } = *patch;
    let level = patch.level.level as i32;
    let target = object.gl_target();
    unsafe {
        gl.bind_texture(target, Some(object.texture()));
        for (layer, &framebuffer) in (0..patch.layers).zip(&object.tools.layer_framebuffers) {
            gl.bind_framebuffer(READ_FRAMEBUFFER, Some(framebuffer));
            match object.target {
                Target::Tex2d => gl.copy_tex_sub_image_2d(target, level, 0, y, 0, y, width, height),
                Target::Cube => {
                    let face = TEXTURE_CUBE_MAP_POSITIVE_X + layer as u32;
                    gl.copy_tex_sub_image_2d(face, level, 0, y, 0, y, width, height);
                }
                _ => gl.copy_tex_sub_image_3d(target, level, 0, y, layer, 0, y, width, height),
            }
        }
    }
}
