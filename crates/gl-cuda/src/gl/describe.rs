//! Asks GL what an object really is. Nothing here allocates unless it fails.

use super::{
    Gl, GlObject, Plane,
    state::{BUFFER, TEXTURE_TARGETS},
};
use crate::types::{Error, GlName, ImageShape, ObjectId, Result, Target};
use glow::{HasContext, NativeBuffer, NativeFramebuffer, NativeRenderbuffer, NativeTexture};

/// Only the compatibility profile has it.
const TEXTURE_BORDER: u32 = 0x1005;

/// What stands behind an object's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GlStorage {
    /// It stays for as long as the object.
    Immutable,
    /// A buffer's, which stays too, and which GL can keep mapped.
    Persistent,
    /// A texture's, which the user can replace.
    Mutable,
    /// The same, which the user has agreed to leave alone while it is registered.
    Locked,
    /// A renderbuffer's, which the user can replace even while it is registered.
    Replaceable,
    /// A buffer's, which the user can replace. It came from `glBufferData` with this usage hint.
    Hinted(u32),
    /// Some of a texture's levels or layers, as in a view.
    Part,
}

impl Gl {
    pub fn exists(&self, object: ObjectId) -> bool {
        // SAFETY: the context is current.
        unsafe {
            match object {
                ObjectId::Buffer(name) => self.glow.is_buffer(NativeBuffer(name)),
                ObjectId::Texture(name) => self.glow.is_texture(NativeTexture(name)),
                ObjectId::Renderbuffer(name) => self.glow.is_renderbuffer(NativeRenderbuffer(name)),
                ObjectId::Framebuffer(Some(name)) => {
                    self.glow.is_framebuffer(NativeFramebuffer(name))
                }
                _ => true,
            }
        }
    }

    pub fn require(&self, object: ObjectId) -> Result<()> {
        if self.exists(object) { Ok(()) } else { Err(Error::NoSuchObject { object }) }
    }

    /// The target of a texture that exists, be it one that CUDA takes or not.
    pub(super) fn raw_target(&self, name: GlName) -> Result<u32> {
        // GL binds a texture only to its own target.
        let has_target =
            |target| self.accepts(|| drop(self.bind(target, Some(name)))) == Some(true);
        // Most textures are 2D, and this guess takes half as many calls as the search.
        if has_target(glow::TEXTURE_2D) {
            return Ok(glow::TEXTURE_2D);
        }
        if let Some(functions) = &self.multi_bind {
            // This call binds a texture to its own target, whichever that is.
            let before = TEXTURE_TARGETS.map(|(target, _)| (target, self.bound(target)));
            let unit = self.active_unit();
            // SAFETY: the context is current, and the list has one name.
            unsafe { (functions.BindTextures)(unit, 1, &name.get()) };
            let found = before.into_iter().find(|&(target, _)| self.bound(target) == Some(name));
            let Some((target, users_texture)) = found else { return Ok(glow::NONE) };
            self.rebind(target, self.restorable(target, users_texture));
            return Ok(target);
        }
        // The first target is the 2D one, which has been tried.
        for &(target, _) in &TEXTURE_TARGETS[1..] {
            if has_target(target) {
                return Ok(target);
            }
        }
        if self.reports_errors {
            return Ok(glow::NONE);
        }
        // A no-error context must not be given a wrong guess. Every GL has the first five targets.
        let mut common = TEXTURE_TARGETS[..5].iter().map(|&(target, _)| target);
        common.find(|&target| self.bound(target) == Some(name)).ok_or_else(|| {
            self.lacks(format!(
                "tell the target of texture {name}, since it reports no errors; bind the texture \
                 to the active unit before this call"
            ))
        })
    }

    pub fn texture(&self, name: GlName) -> Result<GlObject> {
        let object = ObjectId::Texture(name);
        self.require(object)?;
        let raw = self.raw_target(name)?;
        let reason = match (Target::from_gl(raw), raw) {
            (Some(target), _) => return Ok(GlObject::Texture(name, target)),
            (_, glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY) => MULTISAMPLED,
            (_, glow::TEXTURE_1D_ARRAY) => {
                "CUDA takes no 1D arrays; use a 2D texture with one row for each layer"
            }
            (_, glow::TEXTURE_CUBE_MAP_ARRAY) => {
                "CUDA takes no cube map arrays; use a 2D array with six layers for each cube"
            }
            (_, glow::TEXTURE_BUFFER) => "it is a buffer texture; adopt the buffer behind it",
            _ => "its target is none that CUDA takes; copy it to a 2D texture",
        };
        Err(Error::Unsupported { object, reason: reason.into() })
    }

    pub(super) fn buffer_parameter(&self, name: u32) -> i64 {
        let mut value = 0;
        // SAFETY: the context is current, and the answer is one integer.
        unsafe { (self.core.GetBufferParameteri64v)(BUFFER, name, &mut value) };
        value
    }

    /// The size of a buffer that CUDA can be given now, and what kind of storage it has.
    pub fn describe_buffer(&self, name: GlName) -> Result<(usize, GlStorage)> {
        let object = ObjectId::Buffer(name);
        let _bound = self.bind(BUFFER, Some(name));
        if self.buffer_parameter(glow::BUFFER_MAPPED) != 0
            && self.buffer_parameter(glow::BUFFER_ACCESS_FLAGS) as u32 & glow::MAP_PERSISTENT_BIT
                == 0
        {
            let reason = "GL has it mapped; call glUnmapBuffer, or map it persistently".into();
            return Err(Error::Unsupported { object, reason });
        }
        let bytes = self.buffer_parameter(glow::BUFFER_SIZE);
        let is_immutable = self.buffer_storage.is_some()
            && self.buffer_parameter(glow::BUFFER_IMMUTABLE_STORAGE) != 0;
        let flags = || self.buffer_parameter(glow::BUFFER_STORAGE_FLAGS) as u32;
        let storage = if !is_immutable {
            GlStorage::Hinted(self.buffer_parameter(glow::BUFFER_USAGE) as u32)
        } else if flags() & glow::MAP_PERSISTENT_BIT != 0 {
            GlStorage::Persistent
        } else {
            GlStorage::Immutable
        };
        Ok((bytes as usize, storage))
    }

    /// A parameter of the texture that is bound to `target`.
    pub(super) fn texture_parameter(&self, target: u32, name: u32) -> u32 {
        // SAFETY: the context is current, and callers ask for single values.
        unsafe { self.glow.get_tex_parameter_i32(target, name) as u32 }
    }

    /// The levels that CUDA will see, and what kind of storage they have.
    pub fn describe_image(&self, image: GlObject) -> Result<(ImageShape, GlStorage)> {
        let _bound = self.bind_object(image);
        let object = image.id();
        let gl_target = image.gl_target();
        let plane = |level, face| self.bound_plane(object, gl_target, level, face);
        let GlObject::Texture(_, target) = image else {
            return Ok((image_shape(&plane(0, 0)?, Target::Tex2d)?, GlStorage::Replaceable));
        };
        let parameter = |name| self.texture_parameter(gl_target, name);
        let mut first = parameter(glow::TEXTURE_BASE_LEVEL);
        let mut last = parameter(glow::TEXTURE_MAX_LEVEL);
        let is_immutable = parameter(glow::TEXTURE_IMMUTABLE_FORMAT) != 0;
        if is_immutable {
            let top = self.top_level(gl_target);
            first = first.min(top);
            last = last.min(top);
        }
        let base = plane(first, 0)?;
        let mut shape = image_shape(&base, target)?;
        shape.level_count = shape.full_chain().min(last.saturating_sub(first) + 1);
        if is_immutable {
            let is_view = self.is_view_of_a_part(gl_target);
            return Ok((shape, if is_view { GlStorage::Part } else { GlStorage::Immutable }));
        }
        let unsupported = |reason: &str| Err(Error::Unsupported { object, reason: reason.into() });
        if self.compatibility().is_some()
            && self.level_parameter(gl_target, 0, first, TEXTURE_BORDER) != 0
        {
            return unsupported("it has a border; make it with border 0");
        }
        let faces = if target == Target::Cube { 6 } else { 1 };
        let is_complete = |level| {
            (0..faces).filter(|&face| (level, face) != (first, 0)).all(|face| {
                plane(level, face).is_ok_and(|found| {
                    found.internal == base.internal && found.size == shape.level_size(level)
                })
            })
        };
        if !is_complete(first) {
            return unsupported(UNEQUAL_FACES);
        }
        // As for GL's samplers, a chain with a gap counts as its base level alone.
        if !shape.levels().skip(1).all(is_complete) {
            shape.level_count = 1;
        }
        Ok((shape, GlStorage::Mutable))
    }

    /// Whether the immutable texture that is bound to `target` is a view that starts past its
    /// parent's first layer, or lacks some of its levels. GL cannot tell other views from textures.
    fn is_view_of_a_part(&self, target: u32) -> bool {
        let parameter = |name| self.texture_parameter(target, name);
        self.has_views
            && (parameter(glow::TEXTURE_VIEW_MIN_LAYER) != 0
                || parameter(glow::TEXTURE_VIEW_MIN_LEVEL) != 0
                || self.top_level(target) + 1 < parameter(glow::TEXTURE_IMMUTABLE_LEVELS))
    }

    /// The last level of the immutable texture that is bound to `target`.
    pub(super) fn top_level(&self, target: u32) -> u32 {
        // A view's `TEXTURE_IMMUTABLE_LEVELS` is its parent's.
        if self.has_views
            && let count @ 1.. = self.texture_parameter(target, glow::TEXTURE_VIEW_NUM_LEVELS)
        {
            return count - 1;
        }
        if self.is_es() || self.sub_image.is_some() {
            return self.texture_parameter(target, glow::TEXTURE_IMMUTABLE_LEVELS).max(1) - 1;
        }
        // GL 3.3 lacks `TEXTURE_IMMUTABLE_LEVELS`, so count the levels that have a size.
        let side = |level, name| self.level_parameter(target, 0, level, name);
        let sides = [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT].map(|name| side(0, name));
        let depth = if target == glow::TEXTURE_3D { side(0, glow::TEXTURE_DEPTH) } else { 1 };
        let longest = sides[0].max(sides[1]).max(depth).max(1);
        let chain = if target == glow::TEXTURE_RECTANGLE { 0 } else { longest.ilog2() };
        (1..=chain).take_while(|&level| side(level, glow::TEXTURE_WIDTH) != 0).count() as u32
    }
}

pub(super) const UNEQUAL_FACES: &str =
    "its six faces differ in size or format, or some are missing";

const MULTISAMPLED: &str = "it is multisampled; resolve it into a PixelBuffer with \
    PixelBuffer::read_from, or blit it to a created texture";

fn image_shape(plane: &Plane, target: Target) -> Result<ImageShape> {
    let Plane { object, size, level: base_level, stored_as, .. } = *plane;
    if plane.multisampled {
        return Err(Error::Unsupported { object, reason: MULTISAMPLED.into() });
    }
    let Some(format) = plane.format else {
        return Err(Error::Unsupported { object, reason: plane.refusal() });
    };
    Ok(ImageShape { target, base_level, stored_as, ..ImageShape::flat(format, size) })
}
