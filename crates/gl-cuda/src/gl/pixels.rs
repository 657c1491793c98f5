//! The driver's pack and unpack: moves texels between an image and a buffer or the host.
//!
//! Whatever GL would refuse is refused here first, since a hand-over never reads GL's errors.

use super::{
    Gl, GlObject, Plane,
    blit::Part,
    depth24,
    object::signed,
    plane::{face_target, is_layered},
};
use crate::types::{
    Error, Format, GlName, ImageShape, Legacy, ObjectId, Result, Slab, Transfer, format::Class,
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

    /// The texels of one of the slab's layers, each of which has `bytes` bytes.
    fn layer(&mut self, index: usize, bytes: usize) -> Pixels<'_> {
        match self {
            Self::Host(all) => Pixels::Host(&mut all[index * bytes..][..bytes]),
            Self::Buffer(name, offset) => Pixels::Buffer(*name, *offset + (index * bytes) as u32),
        }
    }

    /// What GL's calls take for them, while the buffer is bound.
    fn address(&mut self) -> *mut u8 {
        match self {
            Self::Host(bytes) => bytes.as_mut_ptr(),
            Self::Buffer(_, offset) => std::ptr::without_provenance_mut(*offset as usize),
        }
    }

    /// Panics if a slice has not the slab's size, so that GL cannot run past its end.
    fn assert_size(&self, slab: Slab, format: Format) {
        if let Self::Host(bytes) = self {
            assert_eq!(bytes.len(), slab.bytes(format));
        }
    }
}

impl Gl {
    /// Copies a slab to `pixels`, or from them. A write may overwrite the host's bytes, since they
    /// are converted in place where GL cannot do that well.
    pub fn copy_slab(
        &self,
        image: GlObject,
        shape: &ImageShape,
        slab: Slab,
        pixels: Pixels,
        transfer: Transfer,
    ) -> Result<()> {
        self.copy_part((&Plane::of(image, shape), slab), shape.format, pixels, transfer)
    }

    /// As `copy_slab`, as texels of `format`.
    pub(super) fn copy_part(
        &self,
        (plane, slab): Part,
        format: Format,
        pixels: Pixels,
        transfer: Transfer,
    ) -> Result<()> {
        match transfer {
            Transfer::Read => self.pack(plane, format, slab, pixels),
            Transfer::Write => self.unpack(plane, format, slab, pixels),
        }
    }

    /// Whether texels of this format can go through a buffer. GLES cannot drop their padding.
    pub fn can_pack(&self, format: Format) -> bool {
        !(self.is_es() && format.is_padded())
    }

    /// Refuses the images that this GL could not write after CUDA has.
    pub fn check_writable(
        &self,
        mut images: impl Iterator<Item = (ObjectId, Format)>,
    ) -> Result<()> {
        let find = || images.find(|&(_, format)| is_converted_depth(format));
        let Some((object, format)) = self.is_es().then(find).flatten() else { return Ok(()) };
        Err(self.lacks(format!("write {format}; hand {object} over read-only")))
    }

    /// Refuses a copy between a plane and texels of `format` that GL cannot make. It converts only
    /// within a family: integers, depths, stencils, and all other colours.
    pub fn check_transfer(&self, plane: &Plane, format: Format, transfer: Transfer) -> Result<()> {
        let fits = match format.row().class {
            Class::Depth => plane.has_depth,
            Class::Stencil => plane.has_stencil,
            _ if plane.has_depth || plane.has_stencil => false,
            _ => format.is_integer() == plane.format.is_some_and(Format::is_integer),
        };
        if !fits {
            return Err(does_not_convert(plane, format));
        }
        let reason = if transfer == Transfer::Read {
            return Ok(());
        } else if plane.multisampled || plane.compressed {
            "it is multisampled or compressed; write a plain texture, and draw that"
        } else if format.row().class == Class::Stencil && plane.format != Some(Format::Stencil8) {
            "stencil values are written only to Stencil8"
        } else if plane.has_depth && plane.format.is_none() {
            "depths are written only to a depth format from gl_cuda::format"
        } else {
            return Ok(());
        };
        Err(Error::Unsupported { object: plane.object, reason: reason.into() })
    }

    /// Whether 24-bit depths that go to the host or from it as `format` are ours to convert.
    fn converts_on_host(&self, plane: &Plane, format: Format) -> bool {
        !self.is_es() && plane.format.is_some_and(|own| own.is_24_bit() && own.copies_as(format))
    }

    /// Where a blit can put a copy of one layer in a scratch image. GLES resolves only in place.
    pub(super) fn resolved_place(&self, (plane, slab): Part) -> Slab {
        let [x, y, _] = if self.is_es() && plane.multisampled { slab.origin } else { [0; 3] };
        Slab { level: 0, origin: [x, y, 0], size: slab.size }
    }

    /// Reads a slab of `plane` as texels of `format`.
    pub(super) fn pack(
        &self,
        plane: &Plane,
        format: Format,
        slab: Slab,
        mut to: Pixels,
    ) -> Result<()> {
        to.assert_size(slab, format);
        let (layout, ty) =
            plane.layout_as(format).ok_or_else(|| does_not_convert(plane, format))?;
        if plane.multisampled {
            let place = self.resolved_place((plane, slab));
            let resolved = self.scratch_renderbuffer(plane, place.far_corner())?;
            self.blit((plane, slab), (&resolved, place), format)?;
            return self.pack(&resolved, format, place, to);
        }
        if let Pixels::Host(bytes) = &mut to
            && self.converts_on_host(plane, format)
        {
            // `glReadPixels` would need the stencil attached too.
            let is_direct = plane.is_texture() && self.sub_image.is_some();
            let integers =
                if plane.has_stencil && is_direct { depth24::PACKED } else { depth24::WIDENED };
            self.pack_as(plane, format, integers, slab, Pixels::Host(bytes))?;
            depth24::to_floats(bytes, integers);
            return Ok(());
        }
        self.pack_as(plane, format, (layout, ty), slab, to)
    }

    /// `pack` has checked the size of `to`, and has chosen the layout and the type.
    fn pack_as(
        &self,
        plane: &Plane,
        format: Format,
        (layout, ty): (u32, u32),
        slab: Slab,
        mut to: Pixels,
    ) -> Result<()> {
        let _pixels = self.plain_pixels(glow::PIXEL_PACK_BUFFER, to.buffer());
        if let (Some(functions), ObjectId::Texture(name)) = (&self.sub_image, plane.object) {
            let [x, y, z] = slab.origin.map(|at| at as i32);
            let [width, height, depth] = signed(slab.size);
            let bytes = slab.bytes(format).try_into().unwrap_or(i32::MAX);
            let (name, level, address) = (name.get(), slab.level as i32, to.address());
            let read = functions.GetTextureSubImage;
            // SAFETY: the context is current, and GL writes at most `bytes` bytes.
            unsafe { read(name, level, x, y, z, width, height, depth, layout, ty, bytes, address) };
            return Ok(());
        }
        self.pack_through_framebuffer(plane, format, (layout, ty), slab, to)
    }

    /// Reads layer by layer with `glReadPixels`. `pack_as` has set GL's packing state.
    fn pack_through_framebuffer(
        &self,
        plane: &Plane,
        format: Format,
        (layout, ty): (u32, u32),
        slab: Slab,
        mut to: Pixels,
    ) -> Result<()> {
        let [x, y, _] = slab.origin.map(|at| at as i32);
        let [width, height, _] = signed(slab.size);
        let _plain = self.plain_framebuffer();
        for (index, layer) in slab.layers().enumerate() {
            let _source = self.attach(READ_FRAMEBUFFER, plane, layer, format)?;
            // NVIDIA's driver reads on the CPU while the framebuffer for drawing is incomplete.
            let _complete = self.bind(glow::DRAW_FRAMEBUFFER, self.bound(READ_FRAMEBUFFER));
            if self.is_es() && !self.es_can_read(plane, format) {
                return Err(self.lacks(format!(
                    "read {} as {format}; GLES always reads RGBA8, RGBA32F, RGBA32UI and RGBA32I",
                    plane.object
                )));
            }
            let data = match to.layer(index, layer.bytes(format)) {
                Pixels::Host(bytes) => PixelPackData::Slice(Some(bytes)),
                Pixels::Buffer(_, offset) => PixelPackData::BufferOffset(offset),
            };
            // SAFETY: the context is current, and the packed layer fills the slice exactly.
            unsafe { self.glow.read_pixels(x, y, width, height, layout, ty, data) }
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

    /// Writes texels of `format` to a slab of `plane`, which `check_transfer` would let through.
    pub(super) fn unpack(
        &self,
        plane: &Plane,
        format: Format,
        slab: Slab,
        mut from: Pixels,
    ) -> Result<()> {
        from.assert_size(slab, format);
        // GL uploads only to textures, and an upload of depths leaves their stencil undefined.
        let needs_blit = !plane.is_texture() || plane.has_depth && plane.has_stencil;
        if !needs_blit && plane.target != glow::TEXTURE_CUBE_MAP {
            return self.upload(plane, format, slab, from);
        }
        for (index, layer) in slab.layers().enumerate() {
            let pixels = from.layer(index, layer.bytes(format));
            if !needs_blit {
                self.upload(plane, format, layer, pixels)?;
                continue;
            }
            plane.layout_as(format).ok_or_else(|| does_not_convert(plane, format))?;
            // A blit converts colours for the window, which an upload on GLES would not.
            let is_windows_colour = plane.name().is_none() && !plane.has_depth;
            let like = plane.format.filter(|_| !is_windows_colour).unwrap_or(format);
            let staged = Slab::of_size(layer.size);
            let scratch = self.scratch_texture(like, staged.size)?;
            self.upload(&scratch, format, staged, pixels)?;
            self.blit((&scratch, staged), (plane, layer), format)?;
        }
        Ok(())
    }

    /// One `glTexSubImage`, which takes one face of a cube map at a time.
    fn upload(&self, plane: &Plane, format: Format, slab: Slab, mut from: Pixels) -> Result<()> {
        let (mut layout, mut ty) =
            plane.layout_as(format).ok_or_else(|| does_not_convert(plane, format))?;
        if let Pixels::Host(bytes) = &mut from
            && self.converts_on_host(plane, format)
        {
            depth24::to_packed(bytes);
            (layout, ty) = depth24::PACKED;
        }
        let _pixels = self.plain_pixels(glow::PIXEL_UNPACK_BUFFER, from.buffer());
        let _bound = self.bind(plane.target, plane.name());
        let [x, y, z] = slab.origin.map(|at| at as i32);
        let [width, height, depth] = signed(slab.size);
        let level = slab.level as i32;
        if let (Some(desktop), glow::TEXTURE_1D) = (&self.desktop, plane.target) {
            let upload = desktop.TexSubImage1D;
            // SAFETY: the context is current, and the packed row fills a slice exactly.
            unsafe { upload(plane.target, level, x, width, layout, ty, from.address()) };
            return Ok(());
        }
        // GLES converts nothing, not even by dropping the fourth channel.
        let is_exact = |own: Format| own.row().pack == format.row().pack;
        let converts = plane.format.is_none_or(|own| !is_exact(own) || is_converted_depth(own));
        let is_padded = plane.format.is_some_and(Format::is_padded);
        if self.is_es() && (converts || is_padded && from.buffer().is_some()) {
            return Err(self.lacks(format!("convert {format} to {}", plane.format_name())));
        }
        if self.is_es() && plane.legacy() == Some(Legacy::Luminance) {
            layout = glow::LUMINANCE;
        }
        let data = match from {
            Pixels::Host(bytes) if self.is_es() && is_padded => {
                layout = if layout == glow::RGBA { glow::RGB } else { glow::RGB_INTEGER };
                PixelUnpackData::Slice(Some(drop_padding(bytes, format.texel_bytes())))
            }
            Pixels::Host(bytes) => PixelUnpackData::Slice(Some(bytes)),
            Pixels::Buffer(_, offset) => PixelUnpackData::BufferOffset(offset),
        };
        let gl = &self.glow;
        // SAFETY: the context is current, and the packed slab fills the slice exactly.
        unsafe {
            match face_target(plane.target, slab.layer()) {
                target if is_layered(target) => gl.tex_sub_image_3d(
                    target, level, x, y, z, width, height, depth, layout, ty, data,
                ),
                target => gl.tex_sub_image_2d(target, level, x, y, width, height, layout, ty, data),
            }
        }
        Ok(())
    }
}

fn is_converted_depth(format: Format) -> bool {
    format.is_converted() && format.row().class == Class::Depth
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
