//! GL's share of a frame, in compute shaders: drawing it, and checking every texel of it.

use crate::{gpu::Gpu, raw::Object};
use anyhow::Result;
use gl_cuda::{
    GlName,
    glow::{self, HasContext},
};

/// Runs `BODY` for each texel `at`, whose `index` counts along the rows.
const EACH_TEXEL: &str = "
    layout(local_size_x = 32, local_size_y = 8) in;
    layout(binding = 0, r32ui) uniform uimage2D image;
    layout(binding = 0, std430) buffer Words { uint words[]; };
    layout(location = 0) uniform uint frame;
    void main() {
        ivec2 size = imageSize(image);
        for (int row = 0; row < 4; row++) {
            ivec2 at = ivec2(gl_GlobalInvocationID.x, gl_WorkGroupID.y * 32 + row * 8 + gl_LocalInvocationID.y);
            uint index = at.x + at.y * size.x;
            if (all(lessThan(at, size))) { BODY }
        }
    }";

pub struct Frames<'a> {
    gpu: &'a Gpu,
    size: [u32; 2],
    programs: [glow::Program; 4],
    /// Wrong texels, and frames that were checked.
    tally: Object<'a>,
}

impl<'a> Frames<'a> {
    pub fn new(gpu: &'a Gpu, size: [u32; 2]) -> Result<Self> {
        let [draw, check, pack, unpack] = [
            "imageStore(image, at, uvec4(frame + index));",
            "if (imageLoad(image, at).x != frame + index) atomicAdd(words[0], 1); if (index == 0) atomicAdd(words[1], 1);",
            "words[index] = imageLoad(image, at).x;",
            "imageStore(image, at, uvec4(words[index]));",
        ]
        .map(|body| gpu.program(&EACH_TEXEL.replace("BODY", body)));
        Ok(Self {
            gpu,
            size,
            programs: [draw?, check?, pack?, unpack?],
            tally: Object::buffer(gpu, 8)?,
        })
    }

    fn run(&self, program: usize, texture: GlName, buffer: GlName, frame: Option<u32>) {
        let gl = &self.gpu.gl;
        unsafe {
            gl.use_program(Some(self.programs[program]));
            frame
                .into_iter()
                .for_each(|frame| gl.uniform_1_u32(Some(&glow::NativeUniformLocation(0)), frame));
            gl.bind_image_texture(
                0,
                Some(glow::NativeTexture(texture)),
                0,
                false,
                0,
                glow::READ_WRITE,
                glow::R32UI,
            );
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, Some(glow::NativeBuffer(buffer)));
            gl.dispatch_compute(self.size[0].div_ceil(32), self.size[1].div_ceil(32), 1);
            gl.memory_barrier(glow::ALL_BARRIER_BITS);
        }
    }

    pub fn draw(&self, texture: GlName, frame: u32) {
        self.run(0, texture, self.tally.name, Some(frame));
    }

    pub fn check(&self, texture: GlName, frame: u32) {
        self.run(1, texture, self.tally.name, Some(frame));
    }

    /// The hand-written copies of `raw-compute`.
    pub fn pack(&self, texture: GlName, buffer: GlName) {
        self.run(2, texture, buffer, None);
    }

    pub fn unpack(&self, buffer: GlName, texture: GlName) {
        self.run(3, texture, buffer, None);
    }

    /// Whether this many frames were checked, and all were right.
    pub fn all_right(&self, count: u32) -> bool {
        self.gpu.read(self.tally.name) == [0, count]
    }
}
