//! The driver's pack and unpack: moves texels between an image and a buffer or the host.
//!
//! Whatever GL would refuse is refused here first, since a hand-over never reads GL's errors.

use super::{
    Gl, GlImage, GlObject, Plane,
    object::signed,
    plane::{face_target, is_layered},
};
use crate::{
    types::format::Class,
    types::{Error, Format, GlName, ImageShape, ObjectId, Result, Slab, Target, Transfer},
};
use glow::{HasContext, PixelPackData, PixelUnpackData, READ_FRAMEBUFFER};

/// Where the tightly packed texels of a slab are.
pub(crate) enum Pixels<'a> {
    Host(&'a mut [u8]),
    /// From this byte on.
    Buffer(GlName, u32),
}

impl Pixels<'_> {
    fn buffer(&self) -> Option<GlName> {
        if let Self::Buffer(name, _) = *self { Some(name) } else { None }
    }

    /// Panics if a slice has not the slab's size, so that GL cannot run past its end.
    fn assert_size(&self, slab: Slab, format: Format) {
        if let Self::Host(bytes) = self {
            assert_eq!(bytes.len(), slab.bytes(format));
        }
    }
}

impl Gl {
    /// Copies a slab to `pixels`, or from them. A write may overwrite the host's bytes, since on
    /// GLES their padding is dropped in place.
    pub fn copy_slab(
        &self,
        image: GlObject,
        shape: &ImageShape,
        slab: Slab,
        pixels: Pixels,
        transfer: Transfer,
    ) -> Result<()> {
        let plane = Plane::of(image, shape, slab.level);
        match transfer {
            Transfer::Read => self.pack(&plane, shape.format, slab, pixels),
            Transfer::Write => self.unpack(&plane, shape.format, slab, pixels),
        }
    }

    /// Whether texels of this format can go through a buffer. GLES cannot drop their padding.
    pub fn can_pack(&self, format: Format) -> bool {
        !(self.is_es() && format.is_padded())
    }

    /// Whether `copy_packed` can take this image.
    pub fn can_pack_whole(&self, shape: &ImageShape) -> bool {
        i32::try_from(shape.bytes()).is_ok() && self.can_pack(shape.format)
    }

    /// Copies all levels of an image to a buffer, one after another, or back.
    pub fn copy_packed(
        &self,
        image: GlObject,
        shape: &ImageShape,
        buffer: GlName,
        transfer: Transfer,
    ) -> Result<()> {
        let mut offset = 0;
        for slab in Slab::split(shape, usize::MAX) {
            let mut by_shader = false;
            if offset == 0 && shape.target == Target::Tex2d {
                // Ask GL for the plane: the shader must know whether its format is an unsized one.
                let level = GlImage::TextureLevel(image.name(), slab.level);
                let plane = self.plane(level, shape, transfer, |_| Some(image.gl_target()))?;
                let picture = ImageShape::flat(shape.format, slab.size);
                by_shader = self.compute_transfer(&plane, &picture, buffer, transfer);
            }
            if !by_shader {
                self.barrier();
                self.copy_slab(image, shape, slab, Pixels::Buffer(buffer, offset), transfer)?;
            }
            offset += slab.bytes(shape.format) as u32;
        }
        Ok(())
    }

    /// Copies a buffer that holds `picture` to a plane, or the plane to the buffer.
    pub fn copy_plane(
        &self,
        plane: &Plane,
        picture: &ImageShape,
        buffer: GlName,
        transfer: Transfer,
    ) -> Result<()> {
        self.check_transfer(plane, picture)?;
        if self.compute_transfer(plane, picture, buffer, transfer) {
            return Ok(());
        }
        self.barrier();
        let pixels = Pixels::Buffer(buffer, 0);
        match transfer {
            Transfer::Read => self.pack(plane, picture.format, plane.slab(), pixels),
            Transfer::Write => self.unpack(plane, picture.format, plane.slab(), pixels),
        }
    }

    /// GL converts only within a family: integers, depths, stencils, and all other colours.
    fn check_transfer(&self, plane: &Plane, picture: &ImageShape) -> Result<()> {
        let object = plane.object;
        if plane.size != picture.size {
            return Err(Error::WrongSize { object, expected: picture.size, actual: plane.size });
        }
        let is_integer = |format: Format| matches!(format.row().class, Class::Uint | Class::Sint);
        let fits = match picture.format.row().class {
            Class::Depth => plane.has_depth,
            Class::Stencil => plane.has_stencil,
            _ if plane.has_depth || plane.has_stencil => false,
            _ => is_integer(picture.format) == plane.format.is_some_and(is_integer),
        };
        if fits { Ok(()) } else { Err(does_not_convert(plane, picture.format)) }
    }

    /// Reads a slab of `plane` as texels of `format`.
    pub(super) fn pack(&self, plane: &Plane, format: Format, slab: Slab, to: Pixels) -> Result<()> {
        to.assert_size(slab, format);
        let (layout, ty) =
            plane.layout_as(format).ok_or_else(|| does_not_convert(plane, format))?;
        if plane.multisampled {
            let resolved = self.scratch_renderbuffer(&self.scratch.resolve, plane)?;
            self.blit((plane, slab.layer), &resolved, format, slab.size, 0)?;
            return self.pack(&resolved, format, resolved.slab(), to);
        }
        let _pixels = self.plain_pixels(glow::PIXEL_PACK_BUFFER, to.buffer());
        if let (Some(functions), ObjectId::Texture(name)) = (&self.sub_image, plane.object) {
            let [width, height, depth] = signed(slab.size);
            let [level, y, z] = [slab.level, slab.row, slab.layer].map(|value| value as i32);
            let bytes = slab.bytes(format).try_into().unwrap_or(i32::MAX);
            let address = match to {
                Pixels::Host(bytes) => bytes.as_mut_ptr(),
                Pixels::Buffer(_, offset) => std::ptr::without_provenance_mut(offset as usize),
            };
            let read = functions.GetTextureSubImage;
            // SAFETY: the context is current, and GL writes at most `bytes` bytes.
            unsafe {
                read(name.get(), level, 0, y, z, width, height, depth, layout, ty, bytes, address)
            };
            return Ok(());
        }
        self.pack_through_framebuffer(plane, format, (layout, ty), slab, to)
    }

    /// Reads layer by layer with `glReadPixels`. `pack` has checked the size of `to`, and has set
    /// GL's packing state.
    fn pack_through_framebuffer(
        &self,
        plane: &Plane,
        format: Format,
        (layout, ty): (u32, u32),
        slab: Slab,
        mut to: Pixels,
    ) -> Result<()> {
        let [width, height, depth] = signed(slab.size);
        let row = slab.row as i32;
        let _plain = self.plain_framebuffer();
        let layer_bytes = slab.bytes(format) / depth as usize;
        for index in 0..slab.size.depth {
            let _source = self.attach(READ_FRAMEBUFFER, plane, slab.layer + index, format)?;
            if self.is_es() && !self.es_can_read(plane, format) {
                return Err(self.lacks(format!(
                    "read {} as {format}; GLES always reads RGBA8, RGBA32F, RGBA32UI and RGBA32I",
                    plane.object
                )));
            }
            let data = match &mut to {
                Pixels::Host(bytes) => {
                    PixelPackData::Slice(bytes.chunks_mut(layer_bytes).nth(index as usize))
                }
                Pixels::Buffer(_, offset) => {
                    PixelPackData::BufferOffset(*offset + index * layer_bytes as u32)
                }
            };
            // SAFETY: the context is current, and the packed layer fills the slice exactly.
            unsafe { self.glow.read_pixels(0, row, width, height, layout, ty, data) }
        }
        Ok(())
    }

    /// GLES reads one fixed layout for each class of colour, and one of the driver's choice.
    fn es_can_read(&self, plane: &Plane, format: Format) -> bool {
        if plane.has_depth || plane.has_stencil {
            return self.has_extension(match format.row().class {
                Class::Depth => "GL_NV_read_depth",
                _ => "GL_NV_read_stencil",
            });
        }
        let always = match plane.format.map_or(Class::Unorm, |format| format.row().class) {
            Class::Uint => Format::Rgba32Ui,
            Class::Sint => Format::Rgba32I,
            Class::Float => Format::Rgba32F,
            Class::Snorm => Format::Rgba8Snorm,
            _ => Format::Rgba8,
        };
        let get = |name| self.integer(name) as u32;
        let chosen = (
            get(glow::IMPLEMENTATION_COLOR_READ_FORMAT),
            get(glow::IMPLEMENTATION_COLOR_READ_TYPE),
        );
        [always.row().pack, chosen].contains(&format.row().pack)
    }

    /// Writes texels of `format` to a slab of `plane`.
    pub(super) fn unpack(
        &self,
        plane: &Plane,
        format: Format,
        slab: Slab,
        from: Pixels,
    ) -> Result<()> {
        from.assert_size(slab, format);
        let object = plane.object;
        let refuse = |reason: &str| Err(Error::Unsupported { object, reason: reason.into() });
        if plane.multisampled || plane.compressed {
            return refuse(
                "it is multisampled or compressed; write a plain texture, and draw that",
            );
        }
        if (plane.has_depth || plane.has_stencil) && plane.format.is_none() {
            return refuse(
                "depth is written only to Depth16 or Depth32F, and stencil only to Stencil8",
            );
        }
        let (mut layout, ty) =
            plane.layout_as(format).ok_or_else(|| does_not_convert(plane, format))?;
        if !matches!(object, ObjectId::Texture(_)) {
            // GL uploads only to textures, so upload to one of ours and blit from that.
            let like =
                Plane::known(object, plane.target, plane.format.unwrap_or(format), slab.size);
            let scratch = self.scratch_texture(&self.scratch.upload, &like)?;
            self.unpack(&scratch, format, scratch.slab(), from)?;
            return self.blit((&scratch, 0), plane, format, slab.size, slab.row);
        }
        let _pixels = self.plain_pixels(glow::PIXEL_UNPACK_BUFFER, from.buffer());
        // GLES converts nothing, not even by dropping the fourth channel.
        let exact = plane.format.is_some_and(|own| own.row().pack == format.row().pack);
        let padded = plane.format.is_some_and(Format::is_padded);
        let data = match from {
            Pixels::Host(bytes) if self.is_es() && padded => {
                layout = if layout == glow::RGBA { glow::RGB } else { glow::RGB_INTEGER };
                PixelUnpackData::Slice(Some(drop_padding(bytes, format.texel_bytes())))
            }
            Pixels::Host(bytes) => PixelUnpackData::Slice(Some(bytes)),
            Pixels::Buffer(..) if self.is_es() && (padded || !exact) => {
                return Err(self.lacks(format!("convert {format} to {}", plane.format_name())));
            }
            Pixels::Buffer(_, offset) => PixelUnpackData::BufferOffset(offset),
        };
        let _bound = self.bind(plane.target, plane.name());
        let [width, height, depth] = signed(slab.size);
        let [level, y, z] = [slab.level, slab.row, slab.layer].map(|value| value as i32);
        let gl = &self.glow;
        // SAFETY: the context is current, and the packed slab fills the slice exactly.
        unsafe {
            match face_target(plane.target, slab.layer) {
                target if is_layered(target) => gl.tex_sub_image_3d(
                    target, level, 0, y, z, width, height, depth, layout, ty, data,
                ),
                target => gl.tex_sub_image_2d(target, level, 0, y, width, height, layout, ty, data),
            }
        }
        Ok(())
    }
}

fn does_not_convert(plane: &Plane, format: Format) -> Error {
    Error::WrongFormat {
        object: plane.object,
        expected: format!("one that converts to {format}"),
        actual: plane.format_name(),
    }
}

/// Squeezes four-channel texels to three channels, in place.
fn drop_padding(bytes: &mut [u8], texel: usize) -> &[u8] {
    let count = bytes.len() / texel;
    let kept = texel / 4 * 3;
    for index in 1..count {
        bytes.copy_within(index * texel..index * texel + kept, index * kept);
    }
    &bytes[..count * kept]
}
