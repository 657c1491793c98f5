//! What the habits of one test share: programs, scratch objects, and the functions that glow lacks.
//!
//! Scratch objects are where a write takes its data from, and where a read puts its result. They
//! last as long as the rig's context.

use gl_cuda::{
    Format, Target, bytemuck,
    glow::{self, *},
};
use gl_cuda_tests::{Rig, gl_objects::Level};
use glutin::display::GlDisplay;
use std::{cell::RefCell, collections::HashMap, ffi::c_void};

/// The most words that a habit moves at once.
const SCRATCH_WORDS: usize = 64;

macro_rules! functions {
    ($($field:ident = $name:literal($($type:ty),*);)*) => {
        pub struct Functions {
            $(pub $field: unsafe extern "system" fn($($type),*),)*
        }

        impl Functions {
            fn load(rig: &Rig) -> Self {
                Self {$($field: {
                    type Function = Option<unsafe extern "system" fn($($type),*)>;
                    let address = rig.context.display().get_proc_address($name);
                    let function = unsafe { std::mem::transmute::<*const c_void, Function>(address) };
                    function.expect("GL 4.5 has the function")
                },)*}
            }
        }
    };
}

functions! {
    clear_buffer_data = c"glClearBufferData"(u32, u32, u32, u32, *const u32);
    clear_buffer_sub_data = c"glClearBufferSubData"(u32, u32, isize, isize, u32, u32, *const u32);
    clear_tex_image = c"glClearTexImage"(u32, i32, u32, u32, *const u32);
    clear_tex_sub_image =
        c"glClearTexSubImage"(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const u32);
    get_query_object = c"glGetQueryObjectuiv"(u32, u32, usize);
    texture_view = c"glTextureView"(u32, u32, u32, u32, u32, u32, u32, u32);
}

pub struct Tools<'r> {
    pub rig: &'r Rig,
    pub gl: &'r glow::Context,
    pub functions: Functions,
    /// Holds the data for a write.
    pub source: Buffer,
    /// Takes the result of a read.
    pub result: Buffer,
    /// Six RGBA8 layers of 4×4, which hold any level of any image in the matrix.
    pub layers: Level,
    /// One for each of those layers.
    pub layer_framebuffers: Vec<Framebuffer>,
    /// It has no attributes.
    pub empty_vertex_array: VertexArray,
    pub nearest_sampler: Sampler,
    pub query: Query,
    programs: RefCell<HashMap<String, Program>>,
    rows: RefCell<HashMap<Format, (Level, Framebuffer)>>,
}

impl<'r> Tools<'r> {
    /// Call it inside `Rig::gl`, and use it only there.
    pub fn new(rig: &'r Rig) -> Self {
        let gl = rig.unchecked_gl();
        let layers = rig.new_fixed_texture(Target::Tex2dArray, Format::Rgba8, [4, 4, 6], 1);
        unsafe {
            let nearest_sampler = gl.create_sampler().unwrap();
            gl.sampler_parameter_i32(
                nearest_sampler,
                TEXTURE_MIN_FILTER,
                NEAREST_MIPMAP_NEAREST as i32,
            );
            gl.sampler_parameter_i32(nearest_sampler, TEXTURE_MAG_FILTER, NEAREST as i32);
            Self {
                rig,
                gl,
                functions: Functions::load(rig),
                source: NativeBuffer(rig.new_buffer(&[0u32; SCRATCH_WORDS])),
                result: NativeBuffer(rig.new_buffer(&[0u32; SCRATCH_WORDS])),
                layers,
                layer_framebuffers: (0..6)
                    .map(|layer| new_framebuffer(gl, layers, layer))
                    .collect(),
                empty_vertex_array: gl.create_vertex_array().unwrap(),
                nearest_sampler,
                query: gl.create_query().unwrap(),
                programs: RefCell::default(),
                rows: RefCell::default(),
            }
        }
    }

    /// Makes a program current, and compiles it if this is its first use. A vertex shader with no
    /// fragment shader has its output `captured` recorded by transform feedback.
    pub fn use_program(&self, stages: &[(u32, &str)]) {
        let key = stages.iter().map(|stage| stage.1).collect();
        let mut programs = self.programs.borrow_mut();
        let program = *programs.entry(key).or_insert_with(|| self.link(stages));
        unsafe { self.gl.use_program(Some(program)) };
    }

    fn link(&self, stages: &[(u32, &str)]) -> Program {
        let gl = self.gl;
        unsafe {
            let program = gl.create_program().unwrap();
            for &(stage, source) in stages {
                let shader = gl.create_shader(stage).unwrap();
                gl.shader_source(shader, &format!("#version 450 core\n{source}"));
                gl.compile_shader(shader);
                assert!(gl.get_shader_compile_status(shader), "{}", gl.get_shader_info_log(shader));
                gl.attach_shader(program, shader);
                gl.delete_shader(shader);
            }
            if let [(VERTEX_SHADER, _)] = stages {
                gl.transform_feedback_varyings(program, &["captured"], INTERLEAVED_ATTRIBS);
            }
            gl.link_program(program);
            assert!(gl.get_program_link_status(program), "{}", gl.get_program_info_log(program));
            program
        }
    }

    /// Makes a compute shader current. It has groups of one invocation, and may use the arrays
    /// `source` and `result`, which are the scratch buffers.
    pub fn use_compute_shader(&self, body: &str) {
        let shader = format!(
            "layout(local_size_x = 1) in;
            layout(std430, binding = 1) readonly buffer Source {{ uint source[]; }};
            layout(std430, binding = 2) writeonly buffer Result {{ uint result[]; }};
            {body}"
        );
        self.use_program(&[(COMPUTE_SHADER, &shader)]);
        unsafe {
            self.gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 1, Some(self.source));
            self.gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 2, Some(self.result));
        }
    }

    /// Puts words at the start of `source`.
    pub fn set_source(&self, words: &[u32]) {
        unsafe {
            self.gl.named_buffer_sub_data_u8_slice(self.source, 0, bytemuck::cast_slice(words))
        };
    }

    /// The first words of a buffer, by `glGetBufferSubData`.
    pub fn get_words(&self, buffer: Buffer, count: usize) -> Vec<u32> {
        let mut words = vec![0; count];
        self.with_bound(COPY_READ_BUFFER, buffer, || unsafe {
            self.gl.get_buffer_sub_data(COPY_READ_BUFFER, 0, bytemuck::cast_slice_mut(&mut words));
        });
        words
    }

    /// The first words of `result`, after a compute shader has written them.
    pub fn get_shader_result(&self, count: usize) -> Vec<u32> {
        unsafe { self.gl.memory_barrier(BUFFER_UPDATE_BARRIER_BIT) };
        self.get_words(self.result, count)
    }

    pub fn with_bound<T>(&self, target: u32, buffer: Buffer, work: impl FnOnce() -> T) -> T {
        unsafe { self.gl.bind_buffer(target, Some(buffer)) };
        let result = work();
        unsafe { self.gl.bind_buffer(target, None) };
        result
    }

    /// Runs draw calls for their vertices alone.
    pub fn without_rasterizer(&self, vertices: VertexArray, draw: impl FnOnce()) {
        let gl = self.gl;
        unsafe {
            // Even these need a complete framebuffer, and a headless context may have none.
            gl.bind_framebuffer(DRAW_FRAMEBUFFER, Some(self.layer_framebuffers[0]));
            gl.bind_vertex_array(Some(vertices));
            gl.enable(RASTERIZER_DISCARD);
            draw();
            gl.disable(RASTERIZER_DISCARD);
            gl.bind_vertex_array(None);
        }
    }

    /// Draws points, and records their `captured` in `buffer` from byte `offset` on.
    pub fn capture(
        &self,
        vertices: VertexArray,
        buffer: Buffer,
        offset: i32,
        bytes: i32,
        draw: impl FnOnce(),
    ) {
        let gl = self.gl;
        self.without_rasterizer(vertices, || unsafe {
            gl.bind_buffer_range(TRANSFORM_FEEDBACK_BUFFER, 0, Some(buffer), offset, bytes);
            gl.begin_transform_feedback(POINTS);
            draw();
            gl.end_transform_feedback();
            gl.bind_buffer_base(TRANSFORM_FEEDBACK_BUFFER, 0, None);
        });
    }

    /// A scratch texture of one row, and its framebuffer. Each format always has the same width.
    pub fn row(&self, format: Format, width: usize) -> (Level, Framebuffer) {
        *self.rows.borrow_mut().entry(format).or_insert_with(|| {
            let row = self.rig.new_fixed_texture(Target::Tex2d, format, [width as u32, 1], 1);
            (row, NativeFramebuffer(self.rig.new_framebuffer(row)))
        })
    }

    /// Waits for GL's commands so far, as one must before touching a persistent mapping.
    pub fn wait_for_fence(&self) {
        let gl = self.gl;
        unsafe {
            let fence = gl.fence_sync(SYNC_GPU_COMMANDS_COMPLETE, 0).unwrap();
            while gl.client_wait_sync(fence, SYNC_FLUSH_COMMANDS_BIT, i32::MAX) == TIMEOUT_EXPIRED {
            }
            gl.delete_sync(fence);
        }
    }
}

/// A framebuffer whose colour is one layer, face or slice of a level.
pub fn new_framebuffer(gl: &glow::Context, image: Level, layer: i32) -> Framebuffer {
    let texture = Some(NativeTexture(image.name));
    let level = image.level as i32;
    unsafe {
        let framebuffer = gl.create_named_framebuffer().unwrap();
        let name = Some(framebuffer);
        match image.target {
            None => {
                let renderbuffer = Some(NativeRenderbuffer(image.name));
                gl.named_framebuffer_renderbuffer(
                    name,
                    COLOR_ATTACHMENT0,
                    RENDERBUFFER,
                    renderbuffer,
                );
            }
            Some(Target::Tex2d) => {
                gl.named_framebuffer_texture(name, COLOR_ATTACHMENT0, texture, level)
            }
            Some(_) => {
                gl.named_framebuffer_texture_layer(name, COLOR_ATTACHMENT0, texture, level, layer)
            }
        }
        framebuffer
    }
}
