//! Moves bytes between a buffer and the host, whatever the buffer's storage flags.

use super::{Gl, GlName, GlObject, Slab, object::no_name, state::BUFFER};
use crate::{Error, Result, shape::Shape};
use glow::{COPY_READ_BUFFER, COPY_WRITE_BUFFER, HasContext};
use scopeguard::guard;
use std::ptr::null;

/// The most zeroes that go up at once, where GL cannot clear.
const ZEROES: usize = 4 << 20;

impl Gl {
    /// Binds a buffer that lives as long as the guard.
    ///
    /// # Safety
    /// `data` is null, or leads to `bytes` bytes.
    unsafe fn go_between(&self, target: u32, bytes: usize, data: *const u8) -> Result<impl Sized> {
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
            let _between = self.go_between(COPY_WRITE_BUFFER, out.len(), null())?;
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

    pub fn write_bytes(&self, buffer: GlName, offset: usize, data: &[u8]) -> Result<()> {
        let _destination = self.bind(BUFFER, Some(buffer));
        let (offset, bytes) = (offset as isize, data.len() as isize);
        let takes_data = self.buffer_storage.is_none()
            || self.buffer_parameter(glow::BUFFER_STORAGE_FLAGS) as u32 & glow::DYNAMIC_STORAGE_BIT
                != 0;
        // SAFETY: the context is current, and `data` has `bytes` bytes.
        unsafe {
            if takes_data {
                (self.core.BufferSubData)(BUFFER, offset, bytes, data.as_ptr());
            } else {
                let _between = self.go_between(COPY_READ_BUFFER, data.len(), data.as_ptr())?;
                (self.core.CopyBufferSubData)(COPY_READ_BUFFER, BUFFER, 0, offset, bytes);
            }
        }
        Ok(())
    }

    /// Fills a new object with zeroes.
    pub fn zero(&self, object: GlObject, shape: &Shape) -> Result<()> {
        let name = object.name();
        match (&self.clear, object, shape) {
            (Some(clear), GlObject::Buffer(_), _) => {
                let _bound = self.bind_object(object);
                let (format, ty) = (glow::RED, glow::UNSIGNED_BYTE);
                // SAFETY: the context is current, and null means zeroes.
                unsafe { (clear.ClearBufferData)(BUFFER, glow::R8, format, ty, null()) }
            }
            (Some(clear), GlObject::Texture(..), Shape::Image(image)) => {
                let (format, ty) = image.format.row().pack;
                for level in image.levels() {
                    // SAFETY: the context is current, and null means zeroes.
                    unsafe { (clear.ClearTexImage)(name.get(), level as i32, format, ty, null()) }
                }
            }
            (_, _, Shape::Image(image)) => {
                let mut zeroes = vec![0; ZEROES.min(image.bytes())];
                for slab in Slab::split(image, ZEROES) {
                    let zeroes = &mut zeroes[..slab.bytes(image.format)];
                    self.write_slab(object, image, slab, zeroes)?;
                }
            }
            (_, _, Shape::Buffer(buffer)) => {
                let zeroes = vec![0; ZEROES.min(buffer.bytes)];
                for offset in (0..buffer.bytes).step_by(ZEROES) {
                    self.write_bytes(name, offset, &zeroes[..ZEROES.min(buffer.bytes - offset)])?;
                }
            }
        }
        Ok(())
    }
}
