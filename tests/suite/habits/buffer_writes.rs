//! The ways in which GL writes a buffer.

use super::{
    buffer_object::{BufferKind, BufferObject, WORDS},
    route::Coverage,
};
use gl_cuda::{Format, bytemuck::cast_slice, glow::*};
use gl_cuda_tests::{Result, pattern};
use std::ops::Range;

const HINTS: [(u32, &str); 9] = [
    (STREAM_DRAW, "STREAM_DRAW"),
    (STREAM_READ, "STREAM_READ"),
    (STREAM_COPY, "STREAM_COPY"),
    (STATIC_DRAW, "STATIC_DRAW"),
    (STATIC_READ, "STATIC_READ"),
    (STATIC_COPY, "STATIC_COPY"),
    (DYNAMIC_DRAW, "DYNAMIC_DRAW"),
    (DYNAMIC_READ, "DYNAMIC_READ"),
    (DYNAMIC_COPY, "DYNAMIC_COPY"),
];

/// A usage hint, by its place in `HINTS`.
#[derive(Clone, Copy, PartialEq)]
pub struct Hint(usize);

impl Hint {
    fn all() -> impl Iterator<Item = Self> {
        (0..HINTS.len()).map(Self)
    }

    fn usage(self) -> u32 {
        HINTS[self.0].0
    }

    /// Each step changes both halves of the hint, and nine steps visit every hint.
    fn after(self, steps: u32) -> Self {
        Self((self.0 + 4 * steps as usize) % HINTS.len())
    }
}

impl std::fmt::Debug for Hint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HINTS[self.0].1)
    }
}

/// A variant's hint is the one that the buffer has when it is adopted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BufferWrite {
    /// GL writes nothing, and CUDA overwrites the buffer under `WriteDiscard`.
    Nothing,
    /// `glBufferData`, always with the same hint.
    Data(Hint),
    /// `glBufferData`, with another hint in each frame.
    DataWithNewHint(Hint),
    /// `glBufferData` with another hint, and again with the first: no hand-over sees a change.
    DataTwice(Hint),
    SubData,
    Map,
    MapInvalidating,
    PersistentPointer,
    Clear,
    Copy,
    Shader,
    TransformFeedback,
    PackByReadPixels,
    PackByGetTexImage,
    QueryResult,
}

const SHADER: &str = "
    layout(std430, binding = 0) writeonly buffer Words { uint words[]; };
    layout(location = 0) uniform uint first;
    void main() { words[first + gl_WorkGroupID.x] = source[gl_WorkGroupID.x]; }";

/// Vertex `i` gives word `i` of `pattern::words`.
const COUNTING_VERTICES: &str = "
    layout(location = 0) uniform uint seed;
    out uint captured;
    void main() { captured = seed + uint(gl_VertexID); }";

impl BufferWrite {
    /// Every habit but those that change a buffer's hint.
    pub fn with_steady_hints() -> Vec<Self> {
        let mut writes = vec![
            Self::Nothing,
            Self::SubData,
            Self::Map,
            Self::MapInvalidating,
            Self::PersistentPointer,
            Self::Clear,
            Self::Copy,
            Self::Shader,
            Self::TransformFeedback,
            Self::PackByReadPixels,
            Self::PackByGetTexImage,
            Self::QueryResult,
        ];
        writes.extend(Hint::all().map(Self::Data));
        writes
    }

    pub fn with_changing_hints() -> Vec<Self> {
        Hint::all().map(Self::DataWithNewHint).chain(Hint::all().map(Self::DataTwice)).collect()
    }

    fn hint(self) -> Option<Hint> {
        match self {
            Self::Data(hint) | Self::DataWithNewHint(hint) | Self::DataTwice(hint) => Some(hint),
            _ => None,
        }
    }

    /// The usage with which a mutable buffer starts.
    pub fn first_usage(self) -> u32 {
        self.hint().map_or(DYNAMIC_DRAW, Hint::usage)
    }

    pub fn applies_to(self, kind: BufferKind) -> bool {
        match self {
            _ if self.hint().is_some() => kind == BufferKind::Mutable,
            Self::Map | Self::MapInvalidating => kind.can_be_mapped(),
            Self::PersistentPointer => kind.is_persistent(),
            _ => true,
        }
    }

    pub fn can_write_part(self) -> bool {
        self.hint().is_none() && self != Self::PackByGetTexImage
    }

    /// Writes a frame to the buffer, and the same to `contents`. The words are small numbers, so
    /// that they also make harmless indices and indirect commands.
    pub fn write(
        self,
        object: &BufferObject,
        frame: u32,
        coverage: Coverage,
        contents: &mut [u32],
    ) -> Result<()> {
        const WHOLE: Range<usize> = 0..WORDS;
        const PART: Range<usize> = 2..10;
        let ranges: &[Range<usize>] = match coverage {
            Coverage::Whole => &[WHOLE],
            Coverage::Part => &[PART],
            Coverage::AllParts => &[PART, 0..PART.start, PART.end..WORDS],
        };
        for range in ranges {
            let first = frame + 1 + range.start as u32;
            let words = match self {
                Self::Clear | Self::QueryResult => vec![first; range.len()],
                _ => pattern::words(range.len(), first),
            };
            self.write_words(object, frame, range.start, &words)?;
            contents[range.clone()].copy_from_slice(&words);
        }
        Ok(())
    }

    fn write_words(
        self,
        object: &BufferObject,
        frame: u32,
        start: usize,
        words: &[u32],
    ) -> Result<()> {
        let tools = object.tools;
        let gl = tools.gl;
        let buffer = object.buffer;
        let bytes: &[u8] = cast_slice(words);
        let offset = start as i32 * 4;
        let size = bytes.len() as i32;
        let is_whole = words.len() == WORDS;
        unsafe {
            match self {
                Self::Nothing => unreachable!("it is not asked to write"),
                Self::Data(hint) => gl.named_buffer_data_u8_slice(buffer, bytes, hint.usage()),
                Self::DataWithNewHint(hint) => {
                    gl.named_buffer_data_u8_slice(buffer, bytes, hint.after(frame + 1).usage());
                }
                Self::DataTwice(hint) => {
                    let zeroes = vec![0; bytes.len()];
                    gl.named_buffer_data_u8_slice(buffer, &zeroes, hint.after(frame + 1).usage());
                    gl.named_buffer_data_u8_slice(buffer, bytes, hint.usage());
                }
                Self::SubData => gl.named_buffer_sub_data_u8_slice(buffer, offset, bytes),
                Self::Map | Self::MapInvalidating => {
                    let invalidate = match self {
                        Self::Map => 0,
                        _ if is_whole => MAP_INVALIDATE_BUFFER_BIT,
                        _ => MAP_INVALIDATE_RANGE_BIT,
                    };
                    let pointer = object.map(offset, size, MAP_WRITE_BIT | invalidate)?;
                    pointer.copy_from(words.as_ptr(), words.len());
                    object.unmap();
                }
                Self::PersistentPointer => {
                    tools.wait_for_fence();
                    object.pointer.add(start).copy_from(words.as_ptr(), words.len());
                }
                Self::Clear => clear(object, start, words),
                Self::Copy => {
                    tools.set_source(words);
                    gl.bind_buffer(COPY_READ_BUFFER, Some(tools.source));
                    object.with_bound(COPY_WRITE_BUFFER, || {
                        gl.copy_buffer_sub_data(
                            COPY_READ_BUFFER,
                            COPY_WRITE_BUFFER,
                            0,
                            offset,
                            size,
                        );
                    });
                }
                Self::Shader => {
                    tools.set_source(words);
                    tools.use_compute_shader(SHADER);
                    gl.uniform_1_u32(Some(&NativeUniformLocation(0)), start as u32);
                    gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 0, Some(buffer));
                    gl.dispatch_compute(words.len() as u32, 1, 1);
                    gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 0, None);
                }
                Self::TransformFeedback => {
                    tools.use_program(&[(VERTEX_SHADER, COUNTING_VERTICES)]);
                    gl.uniform_1_u32(Some(&NativeUniformLocation(0)), words[0]);
                    tools.capture(tools.empty_vertex_array, buffer, offset, size, || {
                        gl.draw_arrays(POINTS, 0, words.len() as i32);
                    });
                }
                Self::PackByReadPixels | Self::PackByGetTexImage => self.pack(object, start, words),
                Self::QueryResult => write_query_result(object, start, words),
            }
        }
        Ok(())
    }

    fn pack(self, object: &BufferObject, start: usize, words: &[u32]) {
        let gl = object.tools.gl;
        let (row, framebuffer) = object.tools.row(Format::R32Ui, WORDS);
        let width = words.len() as i32;
        let from_host = PixelUnpackData::Slice(Some(cast_slice(words)));
        let to_buffer = PixelPackData::BufferOffset(start as u32 * 4);
        unsafe {
            gl.bind_texture(TEXTURE_2D, Some(NativeTexture(row.name)));
            gl.tex_sub_image_2d(
                TEXTURE_2D,
                0,
                0,
                0,
                width,
                1,
                RED_INTEGER,
                UNSIGNED_INT,
                from_host,
            );
            object.with_bound(PIXEL_PACK_BUFFER, || {
                if self == Self::PackByGetTexImage {
                    gl.get_tex_image(TEXTURE_2D, 0, RED_INTEGER, UNSIGNED_INT, to_buffer);
                } else {
                    gl.bind_framebuffer(READ_FRAMEBUFFER, Some(framebuffer));
                    gl.read_pixels(0, 0, width, 1, RED_INTEGER, UNSIGNED_INT, to_buffer);
                }
            });
        }
    }
}

/// All of `words` are the same.
fn clear(object: &BufferObject, start: usize, words: &[u32]) {
    let functions = &object.tools.functions;
    let offset = start as isize * 4;
    let size = size_of_val(words) as isize;
    object.with_bound(ARRAY_BUFFER, || unsafe {
        if words.len() == WORDS {
            (functions.clear_buffer_data)(
                ARRAY_BUFFER,
                R32UI,
                RED_INTEGER,
                UNSIGNED_INT,
                &words[0],
            );
        } else {
            let clear = functions.clear_buffer_sub_data;
            clear(ARRAY_BUFFER, R32UI, offset, size, RED_INTEGER, UNSIGNED_INT, &words[0]);
        }
    });
}

/// All of `words` are the same. It draws that many points, and writes their count to each word.
fn write_query_result(object: &BufferObject, start: usize, words: &[u32]) {
    let tools = object.tools;
    let gl = tools.gl;
    tools.use_program(&[(VERTEX_SHADER, COUNTING_VERTICES)]);
    tools.without_rasterizer(tools.empty_vertex_array, || unsafe {
        gl.begin_query(PRIMITIVES_GENERATED, tools.query);
        gl.draw_arrays(POINTS, 0, words[0] as i32);
        gl.end_query(PRIMITIVES_GENERATED);
    });
    object.with_bound(QUERY_BUFFER, || {
        for word in start..start + words.len() {
            unsafe {
                (tools.functions.get_query_object)(tools.query.0.get(), QUERY_RESULT, word * 4)
            };
        }
    });
}
