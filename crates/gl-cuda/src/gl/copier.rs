//! Copies between the user's objects and their counterparts, each by the fastest way that is right.
//!
//! | an image is read | an image is written |
//! |---|---|
//! | by a shader, if it is a texture | by a shader, if it can be bound as an image |
//! | else by a shader from a snapshot | else by a draw, a copy of its bits or a blit |
//! | else by the driver's pack | else by the driver's unpack |

use super::{Gl, GlObject, Pixels, Plane, blit::Part, dispatch::Dispatcher};
use crate::types::{
    Format, GlName, ImageShape, Result, Slab, StoredAs, Target, Transfer, format::Class,
};
use glow::HasContext;
use std::{iter::once, ops::Range};

/// The most bytes that pass through the scratch buffer at once.
const MOST_BYTES: usize = 32 << 20;

/// Where an image's texels lie as CUDA sees them.
#[derive(Clone, Copy)]
pub(super) enum Counterpart {
    /// In a texture whose level 0 stands for the image's `first_level`.
    Twin { name: GlName, target: Target, first_level: u32 },
    /// Tightly packed, from this byte on. Several slabs lie one after another.
    Buffer { name: GlName, offset: u32 },
}

impl Counterpart {
    pub fn buffer(self) -> Option<GlName> {
        if let Self::Buffer { name, .. } = self { Some(name) } else { None }
    }

    /// Pairs each slab with its own counterpart.
    pub fn for_each_of(
        self,
        slabs: impl Iterator<Item = Slab>,
        format: Format,
    ) -> impl Iterator<Item = (Slab, Self)> {
        slabs.scan(self, move |next, slab| {
            let own = *next;
            if let Self::Buffer { offset, .. } = next {
                *offset += slab.bytes(format) as u32;
            }
            Some((slab, own))
        })
    }

    /// The part of a twin that stands for `slab`.
    fn twin(self, slab: Slab, format: Format) -> Option<(Plane, Slab)> {
        let Self::Twin { name, target, first_level } = self else { return None };
        let plane = Plane::own(GlObject::Texture(name, target), format.of_twin(), slab.size);
        Some((plane, Slab { level: slab.level - first_level, ..slab }))
    }
}

/// Makes any number of copies that do not depend on each other, and saves GL's state only once.
pub(crate) struct Copier<'g> {
    gl: &'g Gl,
    /// `None` if no shader can run now.
    shaders: Option<Dispatcher<'g>>,
}

impl Gl {
    /// GL's later commands see all that `work` has copied.
    pub fn copy_with(&self, work: impl FnOnce(&mut Copier) -> Result<()>) -> Result<()> {
        let program = self.keep_program().filter(|_| !self.may_be_conditional());
        let shaders = program.as_ref().map(|_| Dispatcher::new(self));
        let mut copier = Copier { gl: self, shaders };
        let copied = work(&mut copier);
        copier.finish_shaders();
        copied
    }
}

impl Copier<'_> {
    /// Makes the copies by shader see what the user's shaders have written.
    pub fn follow_users_shaders(&self) {
        let bits = glow::SHADER_IMAGE_ACCESS_BARRIER_BIT
            | glow::SHADER_STORAGE_BARRIER_BIT
            | glow::TEXTURE_FETCH_BARRIER_BIT;
        if self.shaders.is_some() {
            // SAFETY: the context is current.
            unsafe { self.gl.glow.memory_barrier(bits) }
        }
    }

    fn finish_shaders(&mut self) {
        if let Some(shaders) = &mut self.shaders {
            shaders.finish();
        }
    }

    /// Makes any kind of copy see what any shader has written, be it ours or the user's.
    fn follow_all_shaders(&mut self) {
        if let Some(shaders) = &mut self.shaders {
            shaders.flush();
        }
        self.gl.barrier();
    }

    /// Copies a range of `buffer` to the start of `other`, or back.
    pub fn copy_bytes(
        &mut self,
        buffer: GlName,
        range: Range<usize>,
        other: GlName,
        transfer: Transfer,
    ) {
        let (from, to) = transfer.order((buffer, range.start), (other, 0));
        let by_shader = |shaders: &mut Dispatcher| shaders.copy_bytes([from, to], range.len());
        let done = self.shaders.as_mut().map_or(0, by_shader);
        if done < range.len() {
            self.follow_all_shaders();
            let rest = [from, to].map(|(name, offset)| (name, offset + done));
            self.gl.copy_between(rest, range.len() - done);
        }
    }

    /// Copies all levels of an image to its twin, or back.
    pub fn copy_image(
        &mut self,
        image: GlObject,
        shape: &ImageShape,
        (name, target): (GlName, Target),
        transfer: Transfer,
    ) -> Result<()> {
        let twin = Counterpart::Twin { name, target, first_level: shape.base_level };
        self.copy(&Plane::of(image, shape), Slab::levels(shape), shape.format, twin, transfer)
    }

    /// Copies a slab to a buffer as texels of `format`, from the byte `offset` on, or back.
    pub fn copy_pixels(
        &mut self,
        (plane, slab): Part,
        format: Format,
        (name, offset): (GlName, u32),
        transfer: Transfer,
    ) -> Result<()> {
        self.copy(plane, once(slab), format, Counterpart::Buffer { name, offset }, transfer)
    }

    /// Copies the first tiles of a slab to a buffer, one to each layer of its `picture`.
    pub fn read_tiles(&mut self, image: Part, picture: &ImageShape, name: GlName) -> Result<()> {
        self.follow_all_shaders();
        // One snapshot serves all tiles.
        let (plane, slab) = self.snapshot(image, picture.format)?.unwrap_or((*image.0, image.1));
        let tiles = slab.tiles(picture.size).take(picture.size.depth as usize);
        let buffer = Counterpart::Buffer { name, offset: 0 };
        self.copy(&plane, tiles, picture.format, buffer, Transfer::Read)
    }

    fn copy(
        &mut self,
        plane: &Plane,
        slabs: impl Iterator<Item = Slab> + Clone,
        format: Format,
        other: Counterpart,
        transfer: Transfer,
    ) -> Result<()> {
        if plane.stored_as == StoredAs::Unsized {
            self.try_unsized_images()?;
        }
        if self.by_shader(plane, slabs.clone(), format, other, transfer) {
            return Ok(());
        }
        for (slab, other) in other.for_each_of(slabs, format) {
            self.follow_all_shaders();
            let is_done = match transfer {
                Transfer::Read => self.read_snapshot((plane, slab), format, other)?,
                Transfer::Write => self.write_from_texture((plane, slab), format, other)?,
            };
            if !is_done {
                self.by_driver((plane, slab), format, other, transfer)?;
            }
        }
        Ok(())
    }

    fn by_shader(
        &mut self,
        plane: &Plane,
        slabs: impl Iterator<Item = Slab> + Clone,
        format: Format,
        other: Counterpart,
        transfer: Transfer,
    ) -> bool {
        let copy = |shaders: &mut Dispatcher| shaders.copy(plane, slabs, format, other, transfer);
        self.shaders.as_mut().and_then(copy).is_some()
    }

    /// Reads an image that no shader can reach, by way of a copy in a scratch texture. That beats
    /// `glReadPixels`, and for depth it does so forty times.
    fn read_snapshot(&mut self, image: Part, format: Format, other: Counterpart) -> Result<bool> {
        let Some((snapshot, place)) = self.snapshot(image, format)? else { return Ok(false) };
        Ok(self.by_shader(&snapshot, once(place), format, other, Transfer::Read))
    }

    /// A copy of `image` that a shader can read as `format`. `None` if it needs none, or has none.
    fn snapshot(&mut self, image: Part, format: Format) -> Result<Option<(Plane, Slab)>> {
        let plane = image.0;
        let is_plain_texture = plane.is_texture() && !plane.multisampled;
        let own = plane.format.filter(|own| own.copies_as(format));
        let Some(own) = own.filter(|_| self.shaders.is_some() && !is_plain_texture) else {
            return Ok(None);
        };
        let gl = self.gl;
        let place = gl.resolved_place(image);
        let snapshot = gl.scratch_texture(own, place.far_corner())?;
        let copy = (&snapshot, place);
        let is_taken = !plane.multisampled && gl.copy_bits(image, copy) || {
            // The window's format can differ from ours in ways that GL does not tell.
            let mut blitted = Ok(());
            let is_accepted = gl.accepts(|| blitted = gl.blit_unchecked(image, copy, own));
            is_accepted == Some(true) && blitted.is_ok()
        };
        Ok(is_taken.then_some((snapshot, place)))
    }

    /// Writes an image that no shader can store to, from its twin or from a scratch texture.
    fn write_from_texture(
        &mut self,
        image: Part,
        format: Format,
        other: Counterpart,
    ) -> Result<bool> {
        let (plane, slab) = image;
        let is_depth = format.row().class == Class::Depth;
        let Some(own) = plane.format.filter(|own| is_depth || own.copies_as(format)) else {
            return Ok(false);
        };
        if plane.legacy().is_some() || own.row().class == Class::Stencil {
            return Ok(false);
        }
        let Counterpart::Buffer { name, offset } = other else {
            let (twin, twins_slab) = other.twin(slab, format).expect("it is no buffer");
            return self.write_from((&twin, twins_slab), image, own);
        };
        // Otherwise the driver unpacks on the GPU, and as fast as it copies.
        let unpacks_slowly = !plane.is_texture() || is_depth || own.is_padded() && own.is_integer();
        if !unpacks_slowly || self.shaders.is_none() {
            return Ok(false);
        }
        let staged = Slab::of_size([slab.size.width, slab.size.height].into());
        let scratch = self.gl.scratch_texture(format.of_twin(), staged.size)?;
        for (index, layer) in (0..).zip(slab.layers()) {
            let offset = offset + index * layer.bytes(format) as u32;
            let buffer = Counterpart::Buffer { name, offset };
            if !self.by_shader(&scratch, once(staged), format.of_twin(), buffer, Transfer::Write) {
                return Ok(false);
            }
            self.finish_shaders();
            if !self.write_from((&scratch, staged), (plane, layer), own)? {
                return Ok(false);
            }
            self.gl.barrier();
        }
        Ok(true)
    }

    /// `source` has the format of a twin, and `image` has `format`.
    fn write_from(&mut self, source: Part, image: Part, format: Format) -> Result<bool> {
        let gl = self.gl;
        if format.row().class == Class::Depth {
            let (Some(shaders), Some(depths)) = (&mut self.shaders, source.0.format) else {
                return Ok(false);
            };
            return gl.draw_depths(&mut shaders.units, source, image, depths);
        }
        if self.copy_bits_to(source, image) {
            return Ok(true);
        }
        // A blit converts, so the twin must hold the same values. GLES would also encode sRGB.
        let is_srgb = format.row().class == Class::Srgb;
        let keeps_values = format.of_twin().copies_as(format) && !(is_srgb && gl.is_es());
        Ok(keeps_values
            && self.shaders.is_some()
            && gl.blit_unchecked(source, image, format).is_ok())
    }

    /// GL refuses this where it stores fewer bits than a twin has. NVIDIA's driver does not for RGB
    /// or RGBA4, which spares a 3D texture a blit for each slice.
    fn copy_bits_to(&self, source: Part, (plane, slab): Part) -> bool {
        let gl = self.gl;
        if !plane.is_texture() {
            return gl.copy_bits(source, (plane, slab));
        }
        let _bound = gl.bind(plane.target, plane.name());
        let access = gl.level_access(plane, slab.level..=slab.level);
        let _filters =
            access.map(|access| gl.set_filters(plane, gl.missing_filters(plane, access)));
        gl.copy_bits(source, (plane, slab))
    }

    /// The driver packs and unpacks only buffers, so a twin's texels pass through one of ours.
    fn by_driver(
        &mut self,
        (plane, slab): Part,
        format: Format,
        other: Counterpart,
        transfer: Transfer,
    ) -> Result<()> {
        let gl = self.gl;
        if let Counterpart::Buffer { name, offset } = other {
            return gl.copy_part((plane, slab), format, Pixels::Buffer(name, offset), transfer);
        }
        for piece in slab.pieces(format, MOST_BYTES) {
            let (twin, twins_piece) = other.twin(piece, format).expect("it is no buffer");
            let name = gl.scratch_buffer(piece.bytes(format))?;
            let pixels = Pixels::Buffer(name, 0);
            let twin_part = (&twin, twins_piece);
            if transfer == Transfer::Read {
                gl.copy_part((plane, piece), format, pixels, transfer)?;
                self.copy_pixels(twin_part, format.of_twin(), (name, 0), Transfer::Write)?;
            } else {
                // A hand-back leaves this out for twins, as only the driver's pack could need it.
                gl.discard_level_copy(&twin, twins_piece.level)?;
                self.copy_pixels(twin_part, format.of_twin(), (name, 0), Transfer::Read)?;
                self.finish_shaders();
                gl.copy_part((plane, piece), format, pixels, transfer)?;
            }
            self.follow_all_shaders();
        }
        Ok(())
    }

    /// Finds out, once, whether an image unit takes a texture with an unsized format such as
    /// `GL_RGBA`, which is what most programs have. GL does not promise it, and where it does not
    /// work a store has no effect. This waits for the GPU.
    fn try_unsized_images(&mut self) -> Result<()> {
        const FORMAT: Format = Format::Rgba8;
        const TEXEL: [u8; 4] = [1, 2, 3, 4];
        let gl = self.gl;
        if gl.scratch.binds_unsized.get().is_some() || self.shaders.is_none() || gl.is_es() {
            return Ok(());
        }
        let slab = Slab::of_size([1, 1].into());
        let texture = gl.unsized_texel()?;
        let name = gl.scratch_buffer(TEXEL.len())?;
        gl.write_bytes(name, 0, &TEXEL)?;
        let buffer = Counterpart::Buffer { name, offset: 0 };
        self.by_shader(&texture, once(slab), FORMAT, buffer, Transfer::Write);
        self.finish_shaders();
        let mut stored = [0; 4];
        gl.pack(&texture, FORMAT, slab, Pixels::Host(&mut stored))?;
        gl.scratch.binds_unsized.set(Some(stored == TEXEL));
        Ok(())
    }
}
