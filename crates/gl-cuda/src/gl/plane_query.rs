//! Asks GL for the [`Plane`] behind a texture, a renderbuffer or a framebuffer.

use super::{Gl, GlImage, GlObject, GlRegion, Plane, describe::UNEQUAL_FACES, plane::face_target};
use crate::types::{
    Error, Extent, Format, GlName, ImageShape, ObjectId, Region, Result, Slab, Target, Transfer,
    format::Class,
};
use glow::HasContext;

/// No window is larger. It stands in for the size that GL cannot be asked for.
const LARGEST_WINDOW: u32 = 1 << 16;

/// The image that a framebuffer has attached.
enum Attachment {
    Image {
        object: ObjectId,
        level: u32,
        /// The layer, or a cube map's face.
        layer: u32,
    },
    /// One of the window's buffers, with its format if that is one of ours.
    Window(Option<Format>),
}

impl Gl {
    pub(super) fn level_parameter(&self, target: u32, face: u32, level: u32, name: u32) -> u32 {
        // SAFETY: the context is current, and callers ask for single values.
        unsafe {
            self.glow.get_tex_level_parameter_i32(face_target(target, face), level as i32, name)
                as u32
        }
    }

    /// Describes the texture or renderbuffer that is bound to `target`.
    pub(super) fn bound_plane(
        &self,
        object: ObjectId,
        target: u32,
        level: u32,
        layer: u32,
    ) -> Result<Plane> {
        if level != 0 && level > self.last_possible_level(target) {
            return Err(Error::NoStorage { object });
        }
        let is_texture = target != glow::RENDERBUFFER;
        // Takes a parameter's name for each kind of image, with 0 for a kind that is never asked.
        let get = |of_texture, of_renderbuffer| {
            if is_texture {
                return self.level_parameter(target, layer, level, of_texture);
            }
            // SAFETY: the context is current, and each answer is one integer.
            unsafe { self.glow.get_renderbuffer_parameter_i32(target, of_renderbuffer) as u32 }
        };
        let size = Extent {
            width: get(glow::TEXTURE_WIDTH, glow::RENDERBUFFER_WIDTH),
            height: get(glow::TEXTURE_HEIGHT, glow::RENDERBUFFER_HEIGHT),
            depth: match target {
                glow::TEXTURE_CUBE_MAP => 6,
                glow::RENDERBUFFER | glow::TEXTURE_1D | glow::TEXTURE_2D => 1,
                _ => get(glow::TEXTURE_DEPTH, 0),
            },
        };
        if size.texels() == 0 {
            return Err(Error::NoStorage { object });
        }
        let internal = get(glow::TEXTURE_INTERNAL_FORMAT, glow::RENDERBUFFER_INTERNAL_FORMAT);
        let format = Format::from_gl(internal);
        let multisampled = match target {
            glow::RENDERBUFFER => get(0, glow::RENDERBUFFER_SAMPLES) != 0,
            glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY => true,
            _ => false,
        };
        let known = Plane::known(object, target, format.unwrap_or(Format::Rgba8), size);
        let mut plane = Plane { level, layer, internal, format, multisampled, ..known };
        if format.is_none() {
            self.describe_unlisted(&mut plane, get);
        }
        Ok(plane)
    }

    /// Asking about a higher level is a GL error.
    fn last_possible_level(&self, target: u32) -> u32 {
        let limit = match target {
            glow::TEXTURE_1D | glow::TEXTURE_2D | glow::TEXTURE_2D_ARRAY => glow::MAX_TEXTURE_SIZE,
            glow::TEXTURE_CUBE_MAP | glow::TEXTURE_CUBE_MAP_ARRAY => {
                glow::MAX_CUBE_MAP_TEXTURE_SIZE
            }
            glow::TEXTURE_3D => glow::MAX_3D_TEXTURE_SIZE,
            _ => return 0,
        };
        self.integer(limit).max(1).ilog2()
    }

    /// Finds the texels that `place` names. `picture` is the pixel buffer's, which they will be read
    /// into or written from. `known_target` spares us asking GL for the target of a texture.
    pub fn find_texels(
        &self,
        place: GlRegion,
        picture: &ImageShape,
        transfer: Transfer,
        known_target: impl FnOnce(ObjectId) -> Option<u32>,
    ) -> Result<(Plane, Slab)> {
        let region = place.region;
        let texture = |name, level| (ObjectId::Texture(name), region.level.unwrap_or(level), None);
        let (object, level, attached_layer) = match place.image {
            GlImage::Texture(name) => texture(name, 0),
            GlImage::TextureLevel(name, level) => texture(name, level),
            GlImage::Renderbuffer(name) => (ObjectId::Renderbuffer(name), 0, None),
            GlImage::Framebuffer(name) => match self.attachment(name, picture.format, transfer)? {
                Attachment::Image { object, level, layer } => (object, level, Some(layer)),
                Attachment::Window(format) => return window_texels(format, region, picture),
            },
        };
        self.require(object)?;
        let target = match (object, known_target(object)) {
            (_, Some(target)) => target,
            (ObjectId::Texture(name), _) => self.raw_target(name)?,
            _ => glow::RENDERBUFFER,
        };
        let is_usable = match target {
            glow::RENDERBUFFER | glow::TEXTURE_2D_MULTISAMPLE => true,
            glow::TEXTURE_CUBE_MAP_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY => {
                attached_layer.is_some()
            }
            _ => Target::from_gl(target).is_some(),
        };
        if !is_usable {
            let reason = "its target is none that can be copied; attach one layer or face to a \
                          framebuffer";
            return Err(Error::Unsupported { object, reason: reason.into() });
        }
        let plane = self.level_plane(object, target, level, attached_layer)?;
        let size = Extent { depth: attached_layer.map_or(plane.size.depth, |_| 1), ..plane.size };
        let whole = ImageShape { base_level: level, ..ImageShape::flat(picture.format, size) };
        let mut slab = region.resolve(&whole)?;
        slab.origin[2] += plane.layer;
        if plane.compressed && (slab.size.width, slab.size.height) != (size.width, size.height) {
            let reason = "it is compressed, so it can only be read whole".into();
            return Err(Error::Unsupported { object, reason });
        }
        Ok((plane, slab))
    }

    fn level_plane(
        &self,
        object: ObjectId,
        target: u32,
        level: u32,
        attached_layer: Option<u32>,
    ) -> Result<Plane> {
        let _bound = self.bind(target, object.gl_name());
        let is_cube = target == glow::TEXTURE_CUBE_MAP;
        let has_other_images = is_cube || level != 0;
        let is_immutable = has_other_images
            && target != glow::RENDERBUFFER
            && self.texture_parameter(target, glow::TEXTURE_IMMUTABLE_FORMAT) != 0;
        // NVIDIA's driver describes levels of a view's parent that the view does not have.
        if is_immutable && level > self.top_level(target) {
            return Err(Error::NoStorage { object });
        }
        let mut plane = self.bound_plane(object, target, level, attached_layer.unwrap_or(0))?;
        if let (Some(name), Some(target)) = (object.gl_name(), Target::from_gl(target))
            && has_other_images
            && !is_immutable
        {
            let chain = self.describe_image(GlObject::Texture(name, target));
            plane.is_complete = chain.is_ok_and(|(shape, _)| shape.levels().contains(&level));
            // Each face is copied by the first one's size and format.
            let is_alike = |face| {
                let other = self.bound_plane(object, plane.target, level, face);
                other
                    .is_ok_and(|other| (other.internal, other.size) == (plane.internal, plane.size))
            };
            if is_cube && attached_layer.is_none() && !(1..6).all(is_alike) {
                return Err(Error::Unsupported { object, reason: UNEQUAL_FACES.into() });
            }
        }
        Ok(plane)
    }

    /// The image that a framebuffer uses for `format`.
    fn attachment(
        &self,
        framebuffer: Option<GlName>,
        format: Format,
        transfer: Transfer,
    ) -> Result<Attachment> {
        let object = ObjectId::Framebuffer(framebuffer);
        self.require(object)?;
        let (target, selected_buffer) = match transfer {
            Transfer::Read => (glow::READ_FRAMEBUFFER, glow::READ_BUFFER),
            Transfer::Write => (glow::DRAW_FRAMEBUFFER, glow::DRAW_BUFFER0),
        };
        let _bound = self.bind(target, framebuffer);
        let missing = || Error::Unsupported {
            object,
            reason: format!("it is incomplete, or has no buffer selected that can hold {format}"),
        };
        let colour = self.integer(selected_buffer) as u32;
        let point = match (format.row().class, framebuffer) {
            (Class::Depth, None) => glow::DEPTH,
            (Class::Depth, _) => glow::DEPTH_ATTACHMENT,
            (Class::Stencil, None) => glow::STENCIL,
            (Class::Stencil, _) => glow::STENCIL_ATTACHMENT,
            _ => colour,
        };
        if point == glow::NONE || !self.is_complete(target) {
            return Err(missing());
        }
        let window = || Ok(Attachment::Window(self.window_format(target, point)));
        if framebuffer.is_none() && point == colour {
            return window();
        }
        // SAFETY: the context is current, and each answer is one integer.
        let get = |name| unsafe {
            self.glow.get_framebuffer_attachment_parameter_i32(target, point, name) as u32
        };
        let name =
            || GlName::new(get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)).ok_or_else(missing);
        match get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
            glow::FRAMEBUFFER_DEFAULT => window(),
            glow::RENDERBUFFER => Ok(Attachment::Image {
                object: ObjectId::Renderbuffer(name()?),
                level: 0,
                layer: 0,
            }),
            glow::TEXTURE => {
                let face = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE)
                    .checked_sub(glow::TEXTURE_CUBE_MAP_POSITIVE_X);
                let layer = face.unwrap_or_else(|| get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER));
                let level = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
                Ok(Attachment::Image { object: ObjectId::Texture(name()?), level, layer })
            }
            _ => Err(missing()),
        }
    }

    pub(super) fn is_complete(&self, target: u32) -> bool {
        // SAFETY: the context is current.
        unsafe { self.glow.check_framebuffer_status(target) == glow::FRAMEBUFFER_COMPLETE }
    }
}

/// GL cannot be asked for the window's size, so a region with no size has the picture's.
fn window_texels(
    format: Option<Format>,
    region: Region,
    picture: &ImageShape,
) -> Result<(Plane, Slab)> {
    let size = region.size.unwrap_or(Extent { depth: 1, ..picture.size });
    let largest = ImageShape::flat(picture.format, [LARGEST_WINDOW; 2].into());
    let slab = region.size(size).resolve(&largest)?;
    // GL converts from a format that we do not know, so that is taken to be of the picture's kind.
    let like = format.unwrap_or(picture.format);
    let plane = Plane::known(ObjectId::Framebuffer(None), glow::FRAMEBUFFER, like, size);
    Ok((Plane { format, ..plane }, slab))
}
