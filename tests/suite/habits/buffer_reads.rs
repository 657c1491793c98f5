//! The ways in which GL reads a buffer.

use super::buffer_object::{BYTES, BufferKind, BufferObject, WORDS};
use gl_cuda::{
    Format,
    bytemuck::{cast_slice, pod_collect_to_vec},
    glow::*,
};
use gl_cuda_tests::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BufferRead {
    GetSubData,
    Map,
    PersistentPointer,
    Copy,
    Vertices,
    Indices,
    IndirectDraw,
    IndirectDispatch,
    UniformBlock,
    StorageBlock,
    BufferTexture,
    /// An unpack that converts nothing. A driver may do the next three on the CPU.
    Unpack,
    UnpackToDepth,
    UnpackRed16ToRgba8,
    UnpackSwappingBytes,
}

const ATTRIBUTE: &str = "
    layout(location = 0) in uint word;
    out uint captured;
    void main() { captured = word; }";

const VERTEX_NUMBERS: &str = "
    out uint captured;
    void main() { captured = uint(gl_VertexID + 1000 * gl_InstanceID); }";

const GROUP_COUNTS: &str = "
    void main() {
        if (gl_WorkGroupID != uvec3(0)) return;
        for (int axis = 0; axis < 3; axis++) result[axis] = gl_NumWorkGroups[axis];
    }";

const UNIFORM_BLOCK: &str = "
    layout(std140, binding = 0) uniform Words { uvec4 words[4]; };
    void main() { uint i = gl_WorkGroupID.x; result[i] = words[i / 4][i % 4]; }";

const STORAGE_BLOCK: &str = "
    layout(std430, binding = 0) readonly buffer Words { uint words[]; };
    void main() { result[gl_WorkGroupID.x] = words[gl_WorkGroupID.x]; }";

const BUFFER_TEXTURE: &str = "
    layout(binding = 0) uniform usamplerBuffer words;
    void main() { result[gl_WorkGroupID.x] = texelFetch(words, int(gl_WorkGroupID.x)).r; }";

impl BufferRead {
    pub const ALL: [Self; 15] = [
        Self::GetSubData,
        Self::Map,
        Self::PersistentPointer,
        Self::Copy,
        Self::Vertices,
        Self::Indices,
        Self::IndirectDraw,
        Self::IndirectDispatch,
        Self::UniformBlock,
        Self::StorageBlock,
        Self::BufferTexture,
        Self::Unpack,
        Self::UnpackToDepth,
        Self::UnpackRed16ToRgba8,
        Self::UnpackSwappingBytes,
    ];

    pub fn applies_to(self, kind: BufferKind) -> bool {
        match self {
            Self::Map => kind.can_be_mapped(),
            Self::PersistentPointer => kind.is_persistent(),
            _ => true,
        }
    }

    /// Whether GL takes the words for indices or for amounts of work.
    pub fn needs_small_words(self) -> bool {
        matches!(self, Self::Indices | Self::IndirectDraw | Self::IndirectDispatch)
    }

    /// The barrier that GL demands between a shader's write and this read.
    pub fn barrier(self) -> u32 {
        match self {
            Self::GetSubData | Self::Map | Self::Copy => BUFFER_UPDATE_BARRIER_BIT,
            Self::PersistentPointer => CLIENT_MAPPED_BUFFER_BARRIER_BIT,
            Self::Vertices => VERTEX_ATTRIB_ARRAY_BARRIER_BIT,
            Self::Indices => ELEMENT_ARRAY_BARRIER_BIT,
            Self::IndirectDraw | Self::IndirectDispatch => COMMAND_BARRIER_BIT,
            Self::UniformBlock => UNIFORM_BARRIER_BIT,
            Self::StorageBlock => SHADER_STORAGE_BARRIER_BIT,
            Self::BufferTexture => TEXTURE_FETCH_BARRIER_BIT,
            Self::Unpack
            | Self::UnpackToDepth
            | Self::UnpackRed16ToRgba8
            | Self::UnpackSwappingBytes => PIXEL_BUFFER_BARRIER_BIT,
        }
    }

    /// What `read` must give for a buffer with these contents.
    pub fn expected(self, contents: &[u32]) -> Vec<u32> {
        let halves = cast_slice::<u32, u16>(contents).iter().map(|&half| u32::from(half));
        match self {
            Self::IndirectDraw => {
                let [count, instances, first] = [contents[0], contents[1], contents[2]];
                let vertices =
                    |instance| (first..first + count).map(move |it| it + 1000 * instance);
                (0..instances).flat_map(vertices).take(WORDS).collect()
            }
            Self::IndirectDispatch => contents[..3].to_vec(),
            Self::UnpackToDepth => halves.collect(),
            // Each half lies just above a multiple of 257, so every way of rounding agrees.
            Self::UnpackRed16ToRgba8 => {
                halves.map(|half| u32::from_le_bytes([(half / 257) as u8, 0, 0, 255])).collect()
            }
            Self::UnpackSwappingBytes => contents.iter().map(|word| word.swap_bytes()).collect(),
            _ => contents.to_vec(),
        }
    }

    pub fn read(self, object: &BufferObject) -> Result<Vec<u32>> {
        let tools = object.tools;
        let gl = tools.gl;
        let captured = |shader, vertices, draw: &dyn Fn()| {
            tools.use_program(&[(VERTEX_SHADER, shader)]);
            tools.capture(vertices, tools.result, 0, BYTES, draw);
            tools.get_words(tools.result, WORDS)
        };
        let computed = |shader| {
            tools.use_compute_shader(shader);
            unsafe { gl.dispatch_compute(WORDS as u32, 1, 1) };
            tools.get_shader_result(WORDS)
        };
        let from_block = |target, shader| unsafe {
            gl.bind_buffer_base(target, 0, Some(object.buffer));
            let words = computed(shader);
            gl.bind_buffer_base(target, 0, None);
            words
        };
        let words = unsafe {
            match self {
                Self::GetSubData => tools.get_words(object.buffer, WORDS),
                Self::Map => {
                    let pointer = object.map(0, BYTES, MAP_READ_BIT)?;
                    let words = std::slice::from_raw_parts(pointer, WORDS).to_vec();
                    object.unmap();
                    words
                }
                Self::PersistentPointer => {
                    tools.wait_for_fence();
                    std::slice::from_raw_parts(object.pointer, WORDS).to_vec()
                }
                Self::Copy => {
                    gl.bind_buffer(COPY_WRITE_BUFFER, Some(tools.result));
                    object.with_bound(COPY_READ_BUFFER, || {
                        gl.copy_buffer_sub_data(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, BYTES);
                    });
                    tools.get_words(tools.result, WORDS)
                }
                Self::Vertices => captured(ATTRIBUTE, object.vertex_array(), &|| {
                    gl.enable_vertex_attrib_array(0);
                    gl.draw_arrays(POINTS, 0, WORDS as i32);
                }),
                Self::Indices => captured(VERTEX_NUMBERS, object.vertex_array(), &|| {
                    gl.draw_elements(POINTS, WORDS as i32, UNSIGNED_INT, 0);
                }),
                Self::IndirectDraw => captured(VERTEX_NUMBERS, tools.empty_vertex_array, &|| {
                    object.with_bound(DRAW_INDIRECT_BUFFER, || {
                        gl.draw_arrays_indirect_offset(POINTS, 0)
                    });
                }),
                Self::IndirectDispatch => {
                    tools.use_compute_shader(GROUP_COUNTS);
                    object.with_bound(DISPATCH_INDIRECT_BUFFER, || gl.dispatch_compute_indirect(0));
                    tools.get_shader_result(3)
                }
                Self::UniformBlock => from_block(UNIFORM_BUFFER, UNIFORM_BLOCK),
                Self::StorageBlock => from_block(SHADER_STORAGE_BUFFER, STORAGE_BLOCK),
                Self::BufferTexture => {
                    gl.bind_texture_unit(0, Some(object.texture()));
                    computed(BUFFER_TEXTURE)
                }
                Self::Unpack => unpack(object, Format::R32Ui, RED_INTEGER, UNSIGNED_INT),
                Self::UnpackToDepth => {
                    let depths = unpack(object, Format::Depth32F, DEPTH_COMPONENT, UNSIGNED_SHORT);
                    depths.iter().map(|&it| (f32::from_bits(it) * 65535.0).round() as u32).collect()
                }
                Self::UnpackRed16ToRgba8 => unpack(object, Format::Rgba8, RED, UNSIGNED_SHORT),
                Self::UnpackSwappingBytes => {
                    gl.pixel_store_bool(UNPACK_SWAP_BYTES, true);
                    let words = unpack(object, Format::R32Ui, RED_INTEGER, UNSIGNED_INT);
                    gl.pixel_store_bool(UNPACK_SWAP_BYTES, false);
                    words
                }
            }
        };
        Ok(words)
    }
}

/// Unpacks the whole buffer into a texture of format `into`, and returns that texture's texels.
fn unpack(object: &BufferObject, into: Format, layout: u32, ty: u32) -> Vec<u32> {
    let tools = object.tools;
    let width = if ty == UNSIGNED_SHORT { 2 * WORDS } else { WORDS };
    let (row, _) = tools.row(into, width);
    object.with_bound(PIXEL_UNPACK_BUFFER, || unsafe {
        let texture = NativeTexture(row.name);
        let data = PixelUnpackData::BufferOffset(0);
        tools.gl.texture_sub_image_2d(texture, 0, 0, 0, width as i32, 1, layout, ty, data);
    });
    pod_collect_to_vec(&tools.rig.read_image(row))
}
