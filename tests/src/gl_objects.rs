//! The GL side of a test, written without the library. The context is current throughout, and each
//! slice has the size that GL is told, which is the safety argument for each call.

use crate::Rig;
use gl_cuda::{
    Extent, Format, GlName, ObjectId, Target, bytemuck,
    glow::{self, *},
};
use glutin::display::GlDisplay;

/// Compiles a compute shader of 64 invocations.
pub fn compute_program(gl: &glow::Context, body: &str) -> Program {
    let version = if gl.version().is_embedded { "310 es" } else { "430" };
    // SAFETY: see the module.
    unsafe {
        let program = gl.create_program().unwrap();
        let shader = gl.create_shader(COMPUTE_SHADER).unwrap();
        gl.shader_source(
            shader,
            &format!("#version {version}\nlayout(local_size_x = 64) in;\n{body}"),
        );
        gl.compile_shader(shader);
        gl.attach_shader(program, shader);
        gl.link_program(program);
        assert!(gl.get_program_link_status(program), "{}", gl.get_shader_info_log(shader));
        gl.delete_shader(shader);
        program
    }
}

/// One level of a texture, or a renderbuffer if it has no target.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Level {
    pub name: GlName,
    pub target: Option<Target>,
    pub format: Format,
    pub level: u32,
    pub size: Extent,
}

impl Level {
    /// Level 0 of a 2D texture.
    pub fn flat(name: GlName, format: Format, size: impl Into<Extent>) -> Self {
        Self { name, target: Some(Target::Tex2d), format, level: 0, size: size.into() }
    }

    /// Another level of the texture whose level 0 this is.
    pub fn mip(self, level: u32) -> Self {
        let [width, height, depth] = <[u32; 3]>::from(self.size).map(|side| (side >> level).max(1));
        let depth = if self.target == Some(Target::Tex3d) { depth } else { self.size.depth };
        Self { level, size: Extent { width, height, depth }, ..self }
    }

    /// The targets that GL's calls take: one, or a cube's six.
    fn faces(self) -> Vec<u32> {
        match self.target.unwrap_or(Target::Tex2d) {
            Target::Cube => (0..6).map(|face| TEXTURE_CUBE_MAP_POSITIVE_X + face).collect(),
            target => vec![target.gl_target()],
        }
    }

    fn sides(self) -> [i32; 3] {
        <[u32; 3]>::from(self.size).map(|side| side as i32)
    }

    fn is_deep(self) -> bool {
        matches!(self.target, Some(Target::Tex3d | Target::Tex2dArray))
    }
}

#[allow(missing_docs)]
impl Rig {
    /// A GL function that glow lacks.
    ///
    /// # Safety
    /// `F` is its type.
    pub unsafe fn function<F>(&self, name: &std::ffi::CStr) -> F {
        let address = self.context.display().get_proc_address(name);
        assert!(!address.is_null(), "GL lacks {name:?}");
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&address) }
    }

    pub fn new_buffer<T: bytemuck::Pod>(&self, data: &[T]) -> GlName {
        // SAFETY: see the module.
        let name = self.gl(|gl| unsafe { gl.create_buffer() }).unwrap().0;
        self.respecify_buffer(name, data);
        name
    }

    pub fn with_buffer<T>(&self, name: GlName, work: impl FnOnce(&glow::Context) -> T) -> T {
        self.gl(|gl| {
            // SAFETY: see the module.
            unsafe { gl.bind_buffer(ARRAY_BUFFER, Some(NativeBuffer(name))) };
            work(gl)
        })
    }

    pub fn respecify_buffer<T: bytemuck::Pod>(&self, name: GlName, data: &[T]) {
        // SAFETY: see the module.
        self.with_buffer(name, |gl| unsafe {
            gl.buffer_data_u8_slice(ARRAY_BUFFER, bytemuck::cast_slice(data), DYNAMIC_DRAW)
        })
    }

    pub fn write_buffer<T: bytemuck::Pod>(&self, name: GlName, data: &[T]) {
        // SAFETY: see the module.
        self.with_buffer(name, |gl| unsafe {
            gl.buffer_sub_data_u8_slice(ARRAY_BUFFER, 0, bytemuck::cast_slice(data))
        })
    }

    /// Through a copy, which works for any storage, and on GLES.
    pub fn read_buffer<T: bytemuck::Pod>(&self, name: GlName) -> Vec<T> {
        // SAFETY: see the module.
        self.with_buffer(name, |gl| unsafe {
            let size = gl.get_buffer_parameter_i32(ARRAY_BUFFER, BUFFER_SIZE);
            let copy = gl.create_buffer().unwrap();
            gl.bind_buffer(COPY_WRITE_BUFFER, Some(copy));
            gl.buffer_data_size(COPY_WRITE_BUFFER, size, STREAM_READ);
            gl.copy_buffer_sub_data(ARRAY_BUFFER, COPY_WRITE_BUFFER, 0, 0, size);
            let mapped = gl.map_buffer_range(COPY_WRITE_BUFFER, 0, size, MAP_READ_BIT);
            let data =
                bytemuck::pod_collect_to_vec(std::slice::from_raw_parts(mapped, size as usize));
            gl.delete_buffer(copy);
            data
        })
    }

    /// Straight from the buffer, as users read one.
    pub fn get_buffer_words(&self, name: GlName, count: usize) -> Vec<u32> {
        let mut words = vec![0; count];
        // SAFETY: see the module.
        self.with_buffer(name, |gl| unsafe {
            gl.get_buffer_sub_data(ARRAY_BUFFER, 0, bytemuck::cast_slice_mut(&mut words))
        });
        words
    }

    /// A texture with no storage yet.
    pub fn new_texture(&self, target: u32) -> GlName {
        // SAFETY: see the module.
        self.gl(|gl| unsafe {
            let texture = gl.create_texture().unwrap();
            gl.bind_texture(target, Some(texture));
            texture.0
        })
    }

    pub fn with_texture<T>(
        &self,
        target: u32,
        name: GlName,
        work: impl FnOnce(&glow::Context) -> T,
    ) -> T {
        self.gl(|gl| {
            // SAFETY: see the module.
            unsafe { gl.bind_texture(target, Some(NativeTexture(name))) };
            work(gl)
        })
    }

    pub fn set_parameter(&self, of: Level, name: u32, value: u32) {
        let target = of.target.unwrap().gl_target();
        // SAFETY: see the module.
        self.with_texture(target, of.name, |gl| unsafe {
            gl.tex_parameter_i32(target, name, value as i32)
        })
    }

    /// A texture with mutable storage, as `glTexImage` makes it, or a renderbuffer.
    pub fn new_image(
        &self,
        target: Option<Target>,
        format: Format,
        size: impl Into<Extent>,
        levels: u32,
    ) -> Level {
        let name = match target {
            Some(target) => self.new_texture(target.gl_target()),
            // SAFETY: see the module.
            None => self.gl(|gl| unsafe { gl.create_renderbuffer() }).unwrap().0,
        };
        let image = Level { name, target, format, level: 0, size: size.into() };
        (0..levels).for_each(|level| self.respecify(image.mip(level), format.gl_internal_format()));
        if target.is_some_and(|target| target != Target::Rectangle) {
            self.set_parameter(image, TEXTURE_MAX_LEVEL, levels - 1);
        }
        image
    }

    /// A texture with immutable storage.
    pub fn new_fixed_texture(
        &self,
        target: Target,
        format: Format,
        size: impl Into<Extent>,
        levels: u32,
    ) -> Level {
        let image = Level {
            target: Some(target),
            ..Level::flat(self.new_texture(target.gl_target()), format, size)
        };
        let [width, height, depth] = image.sides();
        let target = target.gl_target();
        let format = format.gl_internal_format();
        // SAFETY: see the module.
        self.with_texture(target, image.name, |gl| unsafe {
            match image.is_deep() {
                _ if target == TEXTURE_1D => {
                    gl.tex_storage_1d(target, levels as i32, format, width)
                }
                true => gl.tex_storage_3d(target, levels as i32, format, width, height, depth),
                false => gl.tex_storage_2d(target, levels as i32, format, width, height),
            }
        });
        image
    }

    pub fn respecify(&self, image: Level, internal: u32) {
        self.respecify_as(image, internal, image.format.gl_format_and_type())
    }

    /// With this `format` and `type` in the call, which a driver may choose its layout by.
    pub fn respecify_as(&self, image: Level, internal: u32, (format, ty): (u32, u32)) {
        let [width, height, depth] = image.sides();
        let (level, none) = (image.level as i32, || PixelUnpackData::Slice(None));
        // SAFETY: see the module.
        self.gl(|gl| unsafe {
            let Some(target) = image.target else {
                gl.bind_renderbuffer(RENDERBUFFER, Some(NativeRenderbuffer(image.name)));
                return gl.renderbuffer_storage(RENDERBUFFER, internal, width, height);
            };
            gl.bind_texture(target.gl_target(), Some(NativeTexture(image.name)));
            image.faces().into_iter().for_each(|face| match image.is_deep() {
                _ if face == TEXTURE_1D => {
                    gl.tex_image_1d(face, level, internal as i32, width, 0, format, ty, none())
                }
                true => gl.tex_image_3d(
                    face,
                    level,
                    internal as i32,
                    width,
                    height,
                    depth,
                    0,
                    format,
                    ty,
                    none(),
                ),
                false => gl.tex_image_2d(
                    face,
                    level,
                    internal as i32,
                    width,
                    height,
                    0,
                    format,
                    ty,
                    none(),
                ),
            });
        })
    }

    /// A framebuffer with one image attached where its format belongs.
    pub fn new_framebuffer(&self, image: Level) -> GlName {
        let point = match image.format {
            Format::Depth24Stencil8 | Format::Depth32FStencil8 => DEPTH_STENCIL_ATTACHMENT,
            format if crate::pattern::is_depth(format) => DEPTH_ATTACHMENT,
            Format::Stencil8 => STENCIL_ATTACHMENT,
            _ => COLOR_ATTACHMENT0,
        };
        // SAFETY: see the module.
        self.gl(|gl| unsafe {
            let framebuffer = gl.create_framebuffer().unwrap();
            gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
            match image.target {
                None => gl.framebuffer_renderbuffer(
                    FRAMEBUFFER,
                    point,
                    RENDERBUFFER,
                    Some(NativeRenderbuffer(image.name)),
                ),
                Some(_) => gl.framebuffer_texture_2d(
                    FRAMEBUFFER,
                    point,
                    image.faces()[0],
                    Some(NativeTexture(image.name)),
                    image.level as i32,
                ),
            }
            framebuffer.0
        })
    }

    pub fn write_image(&self, image: Level, texels: &[u8]) {
        assert_eq!(texels.len(), image.size.texels() * image.format.texel_bytes());
        self.write_image_as(image, image.format.gl_format_and_type(), texels)
    }

    /// `texels` has this `format` and `type`.
    pub fn write_image_as(&self, image: Level, (format, ty): (u32, u32), texels: &[u8]) {
        let [width, height, depth] = image.sides();
        let Some(target) = image.target else {
            let twin = self.new_image(Some(Target::Tex2d), image.format, image.size, 1);
            self.write_image_as(twin, (format, ty), texels);
            let (from, to) = (self.new_framebuffer(twin), self.new_framebuffer(image));
            // SAFETY: see the module.
            self.gl(|gl| unsafe {
                gl.bind_framebuffer(READ_FRAMEBUFFER, Some(NativeFramebuffer(from)));
                gl.bind_framebuffer(DRAW_FRAMEBUFFER, Some(NativeFramebuffer(to)));
                let all = COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT;
                gl.blit_framebuffer(0, 0, width, height, 0, 0, width, height, all, NEAREST);
            });
            return self.delete(&[
                ObjectId::Framebuffer(Some(from)),
                ObjectId::Framebuffer(Some(to)),
                ObjectId::Texture(twin.name),
            ]);
        };
        self.with_texture(target.gl_target(), image.name, |gl| {
            for (face, texels) in
                image.faces().into_iter().zip(texels.chunks(texels.len() / image.faces().len()))
            {
                let (level, data) = (image.level as i32, PixelUnpackData::Slice(Some(texels)));
                // SAFETY: see the module.
                unsafe {
                    match image.is_deep() {
                        _ if face == TEXTURE_1D => {
                            type Upload =
                                unsafe extern "system" fn(u32, i32, i32, i32, u32, u32, *const u8);
                            let upload: Upload = self.function(c"glTexSubImage1D");
                            upload(face, level, 0, width, format, ty, texels.as_ptr())
                        }
                        true => gl.tex_sub_image_3d(
                            face, level, 0, 0, 0, width, height, depth, format, ty, data,
                        ),
                        false => {
                            gl.tex_sub_image_2d(face, level, 0, 0, width, height, format, ty, data)
                        }
                    }
                }
            }
        })
    }

    pub fn read_image(&self, image: Level) -> Vec<u8> {
        self.read_image_as(image, image.format.gl_format_and_type(), image.format.texel_bytes())
    }

    /// In this `format` and `type`, which has texels of `bytes` bytes.
    pub fn read_image_as(&self, image: Level, (format, ty): (u32, u32), bytes: usize) -> Vec<u8> {
        let [width, height, _] = image.sides();
        let mut texels = vec![0; image.size.texels() * bytes];
        let face_bytes = texels.len() / image.faces().len();
        // SAFETY: see the module.
        self.gl(|gl| unsafe {
            let Some(target) = image.target.filter(|_| !gl.version().is_embedded) else {
                let framebuffer = self.new_framebuffer(image);
                gl.read_pixels(
                    0,
                    0,
                    width,
                    height,
                    format,
                    ty,
                    PixelPackData::Slice(Some(&mut texels)),
                );
                return self.delete(&[ObjectId::Framebuffer(Some(framebuffer))]);
            };
            gl.bind_texture(target.gl_target(), Some(NativeTexture(image.name)));
            for (face, out) in image.faces().into_iter().zip(texels.chunks_mut(face_bytes)) {
                gl.get_tex_image(
                    face,
                    image.level as i32,
                    format,
                    ty,
                    PixelPackData::Slice(Some(out)),
                );
            }
        });
        texels
    }

    pub fn delete(&self, objects: &[ObjectId]) {
        self.gl(|gl| {
            // SAFETY: see the module.
            objects.iter().for_each(|&object| unsafe {
                match object {
                    ObjectId::Buffer(name) => gl.delete_buffer(NativeBuffer(name)),
                    ObjectId::Texture(name) => gl.delete_texture(NativeTexture(name)),
                    ObjectId::Renderbuffer(name) => {
                        gl.delete_renderbuffer(NativeRenderbuffer(name))
                    }
                    ObjectId::Framebuffer(Some(name)) => {
                        gl.delete_framebuffer(NativeFramebuffer(name))
                    }
                    _ => unreachable!(),
                }
            })
        })
    }

    pub fn is_buffer(&self, name: GlName) -> bool {
        // SAFETY: see the module.
        self.gl(|gl| unsafe { gl.is_buffer(NativeBuffer(name)) })
    }

    pub fn label(&self, kind: u32, name: GlName) -> String {
        // SAFETY: see the module.
        self.gl(|gl| unsafe { gl.get_object_label(kind, name.get()) })
    }

    pub fn set_label(&self, kind: u32, name: GlName, label: &str) {
        // SAFETY: see the module.
        self.gl(|gl| unsafe { gl.object_label(kind, name.get(), Some(label)) })
    }
}
