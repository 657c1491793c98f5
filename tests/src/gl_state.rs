//! An awkward GL state, such as a host application could leave, and the check that it is still
//! there. The context is current throughout, which is the safety argument for each call.

use gl_cuda::{
    glow::{self, *},
    headless::Profile,
};
use glutin::display::{Display, GlDisplay};
use std::cell::{Cell, RefCell};

const STORE: [(u32, i32); 14] = [
    (PACK_ALIGNMENT, 8),
    (PACK_ROW_LENGTH, 999),
    (PACK_SKIP_PIXELS, 3),
    (PACK_SKIP_ROWS, 2),
    (UNPACK_ALIGNMENT, 8),
    (UNPACK_ROW_LENGTH, 777),
    (UNPACK_SKIP_PIXELS, 5),
    (UNPACK_SKIP_ROWS, 1),
    (UNPACK_IMAGE_HEIGHT, 333),
    (UNPACK_SKIP_IMAGES, 1),
    // GLES lacks the last four.
    (PACK_IMAGE_HEIGHT, 555),
    (PACK_SKIP_IMAGES, 2),
    (PACK_SWAP_BYTES, 1),
    (UNPACK_SWAP_BYTES, 1),
];
const BUFFERS: [(u32, u32); 7] = [
    (UNIFORM_BUFFER, UNIFORM_BUFFER_BINDING),
    (SHADER_STORAGE_BUFFER, SHADER_STORAGE_BUFFER_BINDING),
    (PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING),
    (PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING),
    (COPY_READ_BUFFER, COPY_READ_BUFFER_BINDING),
    (COPY_WRITE_BUFFER, COPY_WRITE_BUFFER_BINDING),
    (ARRAY_BUFFER, ARRAY_BUFFER_BINDING),
];
const TEXTURES: [(u32, u32); 5] = [
    (TEXTURE_2D, TEXTURE_BINDING_2D),
    (TEXTURE_3D, TEXTURE_BINDING_3D),
    (TEXTURE_2D_ARRAY, TEXTURE_BINDING_2D_ARRAY),
    (TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP),
    (TEXTURE_RECTANGLE, TEXTURE_BINDING_RECTANGLE),
];
/// GLES lacks the last three.
const SWITCHES: [u32; 7] = [
    SCISSOR_TEST,
    RASTERIZER_DISCARD,
    CULL_FACE,
    STENCIL_TEST,
    FRAMEBUFFER_SRGB,
    CLIP_DISTANCE2,
    DEPTH_CLAMP,
];
const RED_SCALE: u32 = 0x0D14;

pub(crate) struct Awkward {
    is_es: bool,
    /// Only the compatibility profile has it.
    pixel_transfer: Option<unsafe extern "system" fn(u32, f32)>,
    buffers: [Buffer; 2],
    textures: Vec<Texture>,
    framebuffers: [Framebuffer; 2],
    renderbuffer: Renderbuffer,
    program: Program,
    sampler: Sampler,
    expected: RefCell<Vec<(u32, i32)>>,
    is_lent: Cell<bool>,
}

impl Awkward {
    pub fn new(gl: &glow::Context, display: &Display, profile: Profile) -> Self {
        let is_es = profile == Profile::Es;
        // SAFETY: see the module; the signature is glPixelTransferf's.
        let awkward = unsafe {
            let transfer = (profile == Profile::Compatibility)
                .then(|| display.get_proc_address(c"glPixelTransferf"));
            let buffers = [(); 2].map(|()| gl.create_buffer().unwrap());
            for buffer in buffers {
                gl.bind_buffer(ARRAY_BUFFER, Some(buffer));
                gl.buffer_data_size(ARRAY_BUFFER, 1024, STATIC_DRAW);
            }
            let textures: Vec<_> =
                (0..5 - usize::from(is_es)).map(|_| gl.create_texture().unwrap()).collect();
            gl.bind_texture(TEXTURE_2D, Some(textures[0]));
            gl.tex_storage_2d(TEXTURE_2D, 2, RGBA8, 4, 4);
            gl.bind_texture(TEXTURE_2D, None);
            Self {
                is_es,
                pixel_transfer: transfer.map(|it| {
                    std::mem::transmute::<
                        *const std::ffi::c_void,
                        unsafe extern "system" fn(u32, f32),
                    >(it)
                }),
                buffers,
                textures,
                framebuffers: [(); 2].map(|()| gl.create_framebuffer().unwrap()),
                renderbuffer: gl.create_renderbuffer().unwrap(),
                program: crate::gl_objects::compute_program(gl, "void main() {}"),
                sampler: gl.create_sampler().unwrap(),
                expected: RefCell::default(),
                is_lent: false.into(),
            }
        };
        awkward.set(gl, true);
        awkward.expected.replace(awkward.snapshot(gl));
        awkward
    }

    /// What GLES has of a list whose last `missing` items it lacks.
    fn available<'a, T>(&self, all: &'a [T], missing: usize) -> &'a [T] {
        &all[..all.len() - if self.is_es { missing } else { 0 }]
    }

    /// Sets the awkward state, or a plain one.
    fn set(&self, gl: &glow::Context, on: bool) {
        // SAFETY: see the module.
        unsafe {
            for &(name, value) in self.available(&STORE, 4) {
                let plain = i32::from(name == PACK_ALIGNMENT || name == UNPACK_ALIGNMENT);
                gl.pixel_store_i32(name, if on { value } else { plain });
            }
            gl.bind_buffer_range(SHADER_STORAGE_BUFFER, 0, Some(self.buffers[1]), 256, 64);
            gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 1, Some(self.buffers[1]));
            gl.bind_buffer_range(UNIFORM_BUFFER, 0, Some(self.buffers[1]), 512, 64);
            BUFFERS
                .iter()
                .for_each(|buffer| gl.bind_buffer(buffer.0, on.then_some(self.buffers[0])));
            gl.active_texture(TEXTURE3);
            TEXTURES
                .iter()
                .zip(&self.textures)
                .for_each(|(target, &it)| gl.bind_texture(target.0, on.then_some(it)));
            for unit in 0..8 {
                let texture = (unit % 2 == 0).then_some(self.textures[0]);
                gl.bind_image_texture(unit, texture, 1, false, 0, READ_ONLY, RGBA8);
            }
            gl.bind_framebuffer(READ_FRAMEBUFFER, on.then_some(self.framebuffers[0]));
            gl.bind_framebuffer(DRAW_FRAMEBUFFER, on.then_some(self.framebuffers[1]));
            gl.bind_renderbuffer(RENDERBUFFER, on.then_some(self.renderbuffer));
            gl.use_program(on.then_some(self.program));
            gl.scissor(1, 1, 1, 1);
            gl.bind_sampler(3, on.then_some(self.sampler));
            // A draw that left any of these as they are would write nothing.
            gl.cull_face(if on { FRONT_AND_BACK } else { BACK });
            gl.stencil_func(if on { NEVER } else { ALWAYS }, 0, !0);
            gl.depth_func(if on { NEVER } else { LESS });
            gl.depth_mask(!on);
            gl.viewport(1, 1, 1, 1);
            if !self.is_es {
                gl.polygon_mode(FRONT_AND_BACK, if on { POINT } else { FILL });
            }
            self.available(&SWITCHES, 3)
                .iter()
                .for_each(|&it| if on { gl.enable(it) } else { gl.disable(it) });
            self.pixel_transfer.iter().for_each(|set| set(RED_SCALE, if on { 2.0 } else { 1.0 }));
        }
    }

    fn snapshot(&self, gl: &glow::Context) -> Vec<(u32, i32)> {
        let others = [
            ACTIVE_TEXTURE,
            READ_FRAMEBUFFER_BINDING,
            DRAW_FRAMEBUFFER_BINDING,
            RENDERBUFFER_BINDING,
            CURRENT_PROGRAM,
            SAMPLER_BINDING,
            VERTEX_ARRAY_BINDING,
            DEPTH_TEST,
            DEPTH_FUNC,
            DEPTH_WRITEMASK,
            CLAMP_READ_COLOR,
        ];
        let plain = (self.available(&STORE, 4).iter().map(|it| it.0))
            .chain(BUFFERS.iter().chain(self.available(&TEXTURES, 1)).map(|it| it.1))
            .chain(self.available(&SWITCHES, 3).iter().chain(self.available(&others, 1)).copied())
            .chain(self.pixel_transfer.map(|_| RED_SCALE));
        let indexed = [
            SHADER_STORAGE_BUFFER_BINDING,
            SHADER_STORAGE_BUFFER_START,
            SHADER_STORAGE_BUFFER_SIZE,
            UNIFORM_BUFFER_BINDING,
            UNIFORM_BUFFER_START,
            IMAGE_BINDING_NAME,
            IMAGE_BINDING_LEVEL,
            IMAGE_BINDING_ACCESS,
            IMAGE_BINDING_FORMAT,
        ];
        // SAFETY: see the module; each has one value.
        unsafe {
            let ask = |index| indexed.map(|name| (name, gl.get_parameter_indexed_i32(name, index)));
            let mut rectangles = [[0; 4]; 2];
            gl.get_parameter_i32_slice(VIEWPORT, &mut rectangles[0]);
            if !self.is_es {
                gl.get_parameter_i32_slice(POLYGON_MODE, &mut rectangles[1]);
            }
            let [viewport, mode] = rectangles;
            let several = viewport.map(|it| (VIEWPORT, it)).into_iter();
            let several = several.chain([(POLYGON_MODE, mode[0])]);
            // GLES forgets the format of an empty image unit.
            let indexed = (0..8).step_by(1 + usize::from(self.is_es)).flat_map(ask).chain(several);
            plain.map(|name| (name, gl.get_parameter_i32(name))).chain(indexed).collect()
        }
    }

    #[track_caller]
    pub fn assert_unchanged(&self, gl: &glow::Context) {
        // SAFETY: see the module.
        assert_eq!(unsafe { gl.get_error() }, NO_ERROR, "the library left a GL error");
        let expected = self.expected.borrow();
        let pairs = self.snapshot(gl).into_iter().zip(expected.iter().copied());
        let changed: Vec<_> = pairs.filter(|(now, before)| now != before).collect();
        assert!(changed.is_empty(), "the library changed GL's state (now, before): {changed:x?}");
    }

    #[track_caller]
    pub fn lend<T>(&self, gl: &glow::Context, work: impl FnOnce() -> T) -> T {
        if self.is_lent.replace(true) {
            return work();
        }
        self.assert_unchanged(gl);
        self.set(gl, false);
        let result = work();
        // SAFETY: see the module.
        assert_eq!(unsafe { gl.get_error() }, NO_ERROR, "the test's own GL calls failed");
        self.set(gl, true);
        // What the test has left besides, such as its vertex array, must stay too.
        self.expected.replace(self.snapshot(gl));
        self.is_lent.set(false);
        result
    }
}
