//! Moves bytes between a buffer and the host, whatever the buffer's storage flags.

use super::{
    Gl, GlObject, Owned, Pixels,
    object::{PERSISTENT_MAP, no_name},
    state::BUFFER,
};
use crate::{
    types::format::Row,
    types::{Error, Format, GlName, Result, Shape, Slab, Transfer},
};
use glow::{COPY_READ_BUFFER, COPY_WRITE_BUFFER, HasContext};
use scopeguard::guard;
use std::ops::Range;
use std::{ptr::null, rc::Rc};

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
            Ok((bound, guard(buffer, |buffer| self.glow.delete_buffer(buffer))))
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

    pub fn is_persistent(&self, buffer: GlName) -> bool {
        let _bound = self.bind(BUFFER, Some(buffer));
        self.buffer_storage.is_some()
            && self.buffer_parameter(glow::BUFFER_STORAGE_FLAGS) as u32 & glow::MAP_PERSISTENT_BIT
                != 0
    }

    /// Copies a range of `buffer` to the start of `other`, or back.
    ///
    /// The caller has issued the `barrier` that shaders' writes need.
    pub fn copy_range(
        &self,
        buffer: GlName,
        range: Range<usize>,
        other: GlName,
        transfer: Transfer,
    ) {
        let ((from, from_offset), (to, to_offset)) =
            transfer.order((buffer, range.start as isize), (other, 0));
        let _source = self.bind(COPY_READ_BUFFER, Some(from));
        let _destination = self.bind(COPY_WRITE_BUFFER, Some(to));
        let copy = self.core.CopyBufferSubData;
        let bytes = range.len() as isize;
        // SAFETY: the context is current.
        unsafe { copy(COPY_READ_BUFFER, COPY_WRITE_BUFFER, from_offset, to_offset, bytes) }
    }

    /// Fills a new object with zeroes.
    pub fn zero(&self, object: GlObject, shape: &Shape) -> Result<()> {
        let name = object.name();
        match (&self.clear, object, shape) {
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
            (Some(clear), GlObject::Texture(..), Shape::Image(image)) => {
                let (format, ty) = image.format.row().pack;
                for level in image.levels() {
                    // SAFETY: the context is current, and null means zeroes.
                    unsafe { (clear.ClearTexImage)(name.get(), level as i32, format, ty, null()) }
                }
            }
            (_, _, Shape::Image(image)) => {
                let mut zeroes = vec![0; MAX_ZEROES.min(image.bytes())];
                for slab in Slab::split(image, MAX_ZEROES) {
                    let zeroes = &mut zeroes[..slab.bytes(image.format)];
                    self.copy_slab(object, image, slab, Pixels::Host(zeroes), Transfer::Write)?;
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
}
