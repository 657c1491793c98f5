//! Moves bytes between a buffer and the host, whatever the buffer's storage flags.

use super::{
    Gl, GlObject, Owned, Pixels, Plane, depth24,
    object::{PERSISTENT_MAP, no_name},
    state::BUFFER,
};
use crate::{
    types::format::Row,
    types::{Error, Format, GlName, ImageShape, Result, Shape, Slab, Transfer},
};
use glow::{COPY_READ_BUFFER, COPY_WRITE_BUFFER, HasContext};
use std::{mem::DropGuard, ptr::null, rc::Rc};

/// The most bytes of zeroes that are uploaded at once, where GL cannot clear.
const MAX_ZEROES: usize = 4 << 20;

impl Gl {
    /// Binds a buffer that lives as long as the guard.
    ///
    /// # Safety
    /// `data` is null, or leads to `bytes` bytes.
    unsafe fn bind_temporary_buffer(
        &self,
        target: u32,
        bytes: usize,
        data: *const u8,
    ) -> Result<impl Sized> {
        // SAFETY: the context is current; the caller's promise.
        unsafe {
            let buffer = self.glow.create_buffer().map_err(no_name)?;
            let bound = self.bind(target, Some(buffer.0));
            let usage = if data.is_null() { glow::STREAM_READ } else { glow::STREAM_DRAW };
            (self.core.BufferData)(target, bytes as isize, data, usage);
            Ok((bound, DropGuard::new(buffer, |buffer| self.glow.delete_buffer(buffer))))
        }
    }

    pub fn read_bytes(&self, buffer: GlName, offset: usize, out: &mut [u8]) -> Result<()> {
        let _source = self.bind(COPY_READ_BUFFER, Some(buffer));
        let (offset, bytes) = (offset as isize, out.len() as isize);
        // SAFETY: the context is current, and `out` has `bytes` bytes, as has a successful map.
        unsafe {
            if let Some(desktop) = &self.desktop {
                (desktop.GetBufferSubData)(COPY_READ_BUFFER, offset, bytes, out.as_mut_ptr());
                return Ok(());
            }
            // GLES can only read by mapping, which the buffer's flags may forbid. So map a copy.
            let _temporary = self.bind_temporary_buffer(COPY_WRITE_BUFFER, out.len(), null())?;
            (self.core.CopyBufferSubData)(COPY_READ_BUFFER, COPY_WRITE_BUFFER, offset, 0, bytes);
            let length = i32::try_from(bytes).unwrap_or(-1);
            let mapped =
                self.glow.map_buffer_range(COPY_WRITE_BUFFER, 0, length, glow::MAP_READ_BIT);
            if mapped.is_null() {
                return Err(Error::OutOfMemory { call: "glMapBufferRange" });
            }
            mapped.copy_to_nonoverlapping(out.as_mut_ptr(), out.len());
            self.glow.unmap_buffer(COPY_WRITE_BUFFER);
        }
        Ok(())
    }

    /// Writes through a temporary buffer and a copy on the GPU, because NVIDIA's `glBufferSubData`
    /// can overtake shaders that still read the buffer.
    pub fn write_bytes(&self, buffer: GlName, offset: usize, data: &[u8]) -> Result<()> {
        let _destination = self.bind(BUFFER, Some(buffer));
        // SAFETY: the context is current, and the length is the slice's.
        unsafe {
            let _temporary =
                self.bind_temporary_buffer(COPY_READ_BUFFER, data.len(), data.as_ptr())?;
            (self.core.CopyBufferSubData)(
                COPY_READ_BUFFER,
                BUFFER,
                0,
                offset as isize,
                data.len() as isize,
            );
        }
        Ok(())
    }

    /// A buffer in host memory, and the address at which it stays mapped.
    pub fn mapped_buffer(self: &Rc<Self>, bytes: usize) -> Result<(Owned<GlObject>, *mut u8)> {
        let storage =
            self.buffer_storage.as_ref().ok_or_else(|| self.lacks("keep a buffer mapped"))?;
        let buffer = self.own(self.generate_buffer()?);
        let _bound = self.bind_object(buffer.raw);
        let flags = PERSISTENT_MAP | glow::CLIENT_STORAGE_BIT;
        // SAFETY: the context is current, and the data has the buffer's size.
        let address = unsafe {
            (storage.BufferStorage)(BUFFER, bytes as isize, vec![0; bytes].as_ptr(), flags);
            self.glow.map_buffer_range(BUFFER, 0, bytes.try_into().unwrap_or(-1), PERSISTENT_MAP)
        };
        if address.is_null() {
            return Err(Error::OutOfMemory { call: "glMapBufferRange" });
        }
        Ok((buffer, address))
    }

    pub fn can_keep_buffers_mapped(&self) -> bool {
        self.buffer_storage.is_some()
    }

    /// Copies `bytes` bytes from the first buffer to the second, each from its offset on.
    ///
    /// The caller has issued the `barrier` that shaders' writes need.
    pub fn copy_between(&self, [from, to]: [(GlName, usize); 2], bytes: usize) {
        let _source = self.bind(COPY_READ_BUFFER, Some(from.0));
        let _destination = self.bind(COPY_WRITE_BUFFER, Some(to.0));
        let [from_offset, to_offset, bytes] = [from.1, to.1, bytes].map(|count| count as isize);
        let copy = self.core.CopyBufferSubData;
        // SAFETY: the context is current.
        unsafe { copy(COPY_READ_BUFFER, COPY_WRITE_BUFFER, from_offset, to_offset, bytes) }
    }

    /// Fills a new object with zeroes.
    pub fn zero(&self, object: GlObject, shape: &Shape) -> Result<()> {
        let name = object.name();
        match (&self.clear, object, shape) {
            _ if shape.bytes() == 0 => {}
            (Some(clear), GlObject::Buffer(_), _) => {
                let _bound = self.bind_object(object);
                // The wider the element, the faster the clear.
                let element = [Format::Rgba32Ui, Format::R32Ui]
                    .into_iter()
                    .find(|format| shape.bytes().is_multiple_of(format.texel_bytes()));
                let Row { gl: internal, pack: (format, ty), .. } =
                    *element.unwrap_or(Format::R8Ui).row();
                // SAFETY: the context is current, and null means zeroes.
                unsafe { (clear.ClearBufferData)(BUFFER, internal, format, ty, null()) }
            }
            (Some(_), GlObject::Texture(..), Shape::Image(image)) => {
                for level in image.levels() {
                    self.clear_level(&Plane::of(object, image), level);
                }
            }
            (_, _, Shape::Image(image)) => {
                if !self.zero_renderbuffer(object, image)? {
                    self.upload_zeroes(object, image)?;
                }
            }
            (_, _, Shape::Buffer(buffer)) => {
                let zeroes = vec![0; MAX_ZEROES.min(buffer.bytes)];
                for offset in (0..buffer.bytes).step_by(MAX_ZEROES) {
                    self.write_bytes(
                        name,
                        offset,
                        &zeroes[..MAX_ZEROES.min(buffer.bytes - offset)],
                    )?;
                }
            }
        }
        Ok(())
    }

    fn clear_level(&self, texture: &Plane, level: u32) {
        let (Some(clear), Some(name), Some(format)) = (&self.clear, texture.name(), texture.format)
        else {
            return;
        };
        let (layout, ty) = if texture.has_depth && texture.has_stencil {
            depth24::PACKED
        } else {
            format.row().pack
        };
        // SAFETY: the context is current, and null means zeroes.
        unsafe { (clear.ClearTexImage)(name.get(), level as i32, layout, ty, null()) }
    }

    /// Copies a cleared texture to it, which also zeroes a stencil. Returns false if GL cannot.
    fn zero_renderbuffer(&self, object: GlObject, image: &ImageShape) -> Result<bool> {
        if self.clear.is_none() {
            return Ok(false);
        }
        let zeroes = self.temporary_texture(image.format, image.size)?;
        self.clear_level(&zeroes, 0);
        let all = Slab::of_size(image.size);
        Ok(self.copy_bits((&zeroes, all), (&Plane::of(object, image), all)))
    }

    fn upload_zeroes(&self, object: GlObject, image: &ImageShape) -> Result<()> {
        let mut zeroes = vec![0; MAX_ZEROES.min(image.bytes())];
        for slab in Slab::split(image, MAX_ZEROES) {
            let zeroes = &mut zeroes[..slab.bytes(image.format)];
            self.copy_slab(object, image, slab, Pixels::Host(zeroes), Transfer::Write)?;
        }
        Ok(())
    }
}
