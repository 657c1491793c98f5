//! Copies a GL object to or from the memory that stands for it.

use super::{Gl, Info, Object, ask, describe::ImageInfo};

const RED_SCALE: u32 = 0x0D14;

impl Gl {
    /// Copies a whole object to `memory`, or from it.
    ///
    /// # Safety
    /// `info` describes the object now, and `memory` has its size.
    pub unsafe fn transfer(&self, object: Object, info: &Info, memory: *mut u8, from_gl: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            (self.MemoryBarrier)(glow::ALL_BARRIER_BITS);
            match (object, info) {
                (Object::Buffer(name), _) if from_gl => {
                    (self.GetNamedBufferSubData)(name, 0, info.bytes() as isize, memory)
                }
                (Object::Buffer(name), _) => {
                    let between = ask(|out| (self.CreateBuffers)(1, out));
                    (self.NamedBufferData)(
                        between,
                        info.bytes() as isize,
                        memory,
                        glow::STREAM_COPY,
                    );
                    (self.CopyNamedBufferSubData)(between, name, 0, 0, info.bytes() as isize);
                    (self.DeleteBuffers)(1, &between);
                }
                (Object::Texture(name), Info::Image(image)) => {
                    self.transfer_texture(name, image, memory, from_gl)
                }
                (Object::Renderbuffer(name), Info::Image(image)) => {
                    _ = self.with_twin(name, |twin, copy| {
                        copy(true);
                        self.transfer_texture(twin, image, memory, from_gl);
                        copy(false);
                    })
                }
                (_, Info::Buffer(_)) => {}
            }
        }
    }

    /// # Safety
    /// As for `transfer`.
    unsafe fn transfer_texture(
        &self,
        name: u32,
        image: &ImageInfo,
        memory: *mut u8,
        from_gl: bool,
    ) {
        use glow::*;
        let (buffer, binding, store) = match from_gl {
            true => (
                PIXEL_PACK_BUFFER,
                PIXEL_PACK_BUFFER_BINDING,
                [
                    PACK_ALIGNMENT,
                    PACK_ROW_LENGTH,
                    PACK_IMAGE_HEIGHT,
                    PACK_SKIP_PIXELS,
                    PACK_SKIP_ROWS,
                    PACK_SKIP_IMAGES,
                    PACK_SWAP_BYTES,
                ],
            ),
            false => (
                PIXEL_UNPACK_BUFFER,
                PIXEL_UNPACK_BUFFER_BINDING,
                [
                    UNPACK_ALIGNMENT,
                    UNPACK_ROW_LENGTH,
                    UNPACK_IMAGE_HEIGHT,
                    UNPACK_SKIP_PIXELS,
                    UNPACK_SKIP_ROWS,
                    UNPACK_SKIP_IMAGES,
                    UNPACK_SWAP_BYTES,
                ],
            ),
        };
        let users = (self.integer(binding), store.map(|name| self.integer(name)));
        // SAFETY: the caller's promise.
        unsafe {
            let set = |(bound, values): (i32, [i32; 7])| {
                (self.BindBuffer)(buffer, bound as u32);
                store.iter().zip(values).for_each(|(&name, value)| (self.PixelStorei)(name, value));
            };
            set((0, [1, 0, 0, 0, 0, 0, 0]));
            // Of the compatibility profile's pixel transfer, the suite changes only the red scale.
            let scale = (self.integer(CONTEXT_PROFILE_MASK) as u32 & CONTEXT_CORE_PROFILE_BIT == 0)
                .then(|| self.integer(RED_SCALE) as f32);
            scale.iter().for_each(|_| (self.PixelTransferf)(RED_SCALE, 1.0));
            for index in 0..image.layout.levels {
                let level = (image.base_level + index) as i32;
                let texels = memory.add(image.layout.offset(index));
                let [width, height, depth] = image.layout.size(index).map(|it| it as i32);
                let (format, ty) = image.pack;
                match image.target {
                    _ if from_gl => {
                        (self.GetTextureImage)(name, level, format, ty, i32::MAX, texels)
                    }
                    TEXTURE_2D | TEXTURE_RECTANGLE => (self.TextureSubImage2D)(
                        name, level, 0, 0, width, height, format, ty, texels,
                    ),
                    _ => (self.TextureSubImage3D)(
                        name, level, 0, 0, 0, width, height, depth, format, ty, texels,
                    ),
                }
            }
            set(users);
            scale.iter().for_each(|&scale| (self.PixelTransferf)(RED_SCALE, scale));
        }
    }
}
