//! What a GL object is, and what CUDA sees of it.

use super::{Gl, ask};
use crate::array::Layout;
use cudarc::driver::sys::{self, CUarray_format::*};

/// The targets that CUDA takes, each with the query for its binding.
pub const TARGETS: [(u32, u32); 5] = [
    (glow::TEXTURE_2D, glow::TEXTURE_BINDING_2D),
    (glow::TEXTURE_RECTANGLE, glow::TEXTURE_BINDING_RECTANGLE),
    (glow::TEXTURE_CUBE_MAP, glow::TEXTURE_BINDING_CUBE_MAP),
    (glow::TEXTURE_3D, glow::TEXTURE_BINDING_3D),
    (glow::TEXTURE_2D_ARRAY, glow::TEXTURE_BINDING_2D_ARRAY),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    Buffer(u32),
    Texture(u32),
    Renderbuffer(u32),
}

#[derive(Clone, Copy)]
pub struct ImageInfo {
    pub layout: Layout,
    pub base_level: usize,
    pub internal: u32,
    /// The real driver registers it.
    pub registers: bool,
    pub target: u32,
    pub pack: (u32, u32),
}

#[cfg(windows)]
impl ImageInfo {
    /// An image that is not GL's.
    pub fn of(layout: Layout) -> Self {
        Self { layout, base_level: 0, internal: 0, registers: true, target: 0, pack: (0, 0) }
    }
}

#[derive(Clone, Copy)]
pub enum Info {
    Buffer(usize),
    Image(ImageInfo),
}

impl Info {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Buffer(bytes) => *bytes,
            Self::Image(image) => image.layout.bytes(),
        }
    }
}

impl Gl {
    pub fn exists(&self, object: Object) -> bool {
        // SAFETY: see the parent module.
        0 != unsafe {
            match object {
                Object::Buffer(name) => (self.IsBuffer)(name),
                Object::Texture(name) => (self.IsTexture)(name),
                Object::Renderbuffer(name) => (self.IsRenderbuffer)(name),
            }
        }
    }

    /// A buffer's usage hint, or 0.
    pub fn usage(&self, object: Object) -> i64 {
        match object {
            // SAFETY: see the parent module.
            Object::Buffer(name) if self.exists(object) => ask(|out| unsafe {
                (self.GetNamedBufferParameteri64v)(name, glow::BUFFER_USAGE, out)
            }),
            _ => 0,
        }
    }

    /// Whether it is a texture view that starts past the first layer of its parent.
    pub fn skips_layers(&self, object: Object) -> bool {
        let Object::Texture(name) = object else { return false };
        // SAFETY: see the parent module.
        0 != ask(|out| unsafe {
            (self.GetTextureParameteriv)(name, glow::TEXTURE_VIEW_MIN_LAYER, out)
        })
    }

    /// `None` if it does not exist, has no storage, or is nothing that CUDA has a layout for.
    pub fn describe(&self, object: Object) -> Option<Info> {
        match object {
            _ if !self.exists(object) => None,
            Object::Buffer(name) => {
                // SAFETY: see the parent module.
                let size = ask(|out| unsafe {
                    (self.GetNamedBufferParameteri64v)(name, glow::BUFFER_SIZE, out)
                });
                (size > 0).then_some(Info::Buffer(size as usize))
            }
            Object::Texture(name) => self.describe_texture(name).map(Info::Image),
            Object::Renderbuffer(name) => {
                self.with_twin(name, |twin, _| self.describe_texture(twin))?.map(Info::Image)
            }
        }
    }

    /// Lends a texture like a renderbuffer, and a function that copies to it or back.
    pub(super) fn with_twin<T>(
        &self,
        renderbuffer: u32,
        work: impl FnOnce(u32, &dyn Fn(bool)) -> T,
    ) -> Option<T> {
        use glow::{
            RENDERBUFFER_HEIGHT, RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_SAMPLES,
            RENDERBUFFER_WIDTH,
        };
        // SAFETY: see the parent module.
        unsafe {
            let [width, height, format, samples] = [
                RENDERBUFFER_WIDTH,
                RENDERBUFFER_HEIGHT,
                RENDERBUFFER_INTERNAL_FORMAT,
                RENDERBUFFER_SAMPLES,
            ]
            .map(|name| ask(|out| (self.GetNamedRenderbufferParameteriv)(renderbuffer, name, out)));
            if width == 0 || samples != 0 {
                return None;
            }
            let twin = ask(|out| (self.CreateTextures)(glow::TEXTURE_2D, 1, out));
            (self.TextureStorage2D)(twin, 1, format as u32, width, height);
            for filter in [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER] {
                (self.TextureParameteri)(twin, filter, glow::NEAREST as i32);
            }
            let result = work(twin, &|to_twin| {
                let ends = [(renderbuffer, glow::RENDERBUFFER), (twin, glow::TEXTURE_2D)];
                let (from, to) = (ends[usize::from(!to_twin)], ends[usize::from(to_twin)]);
                (self.CopyImageSubData)(
                    from.0, from.1, 0, 0, 0, 0, to.0, to.1, 0, 0, 0, 0, width, height, 1,
                );
            });
            (self.DeleteTextures)(1, &twin);
            Some(result)
        }
    }

    /// Found by binding, since Mesa's compatibility profile does not answer `TEXTURE_TARGET`.
    fn target(&self, name: u32) -> Option<u32> {
        let before = TARGETS.map(|(target, binding)| (target, binding, self.integer(binding)));
        let unit = self.integer(glow::ACTIVE_TEXTURE) as u32 - glow::TEXTURE0;
        // SAFETY: see the parent module.
        unsafe {
            // This call binds a texture to its own target, whichever that is.
            (self.BindTextures)(unit, 1, &name);
            let is_own = |&(_, binding, _): &(_, u32, _)| self.integer(binding) as u32 == name;
            let (target, _, users) = before.into_iter().find(is_own)?;
            (self.BindTexture)(target, users as u32);
            Some(target)
        }
    }

    fn describe_texture(&self, name: u32) -> Option<ImageInfo> {
        // SAFETY: see the parent module.
        let parameter =
            |which| ask(|out| unsafe { (self.GetTextureParameteriv)(name, which, out) }) as usize;
        let target = self.target(name)?;
        let base_level = parameter(glow::TEXTURE_BASE_LEVEL);
        let of_level = |level, which| {
            // SAFETY: see the parent module.
            ask(|out| unsafe {
                (self.GetTextureLevelParameteriv)(name, (base_level + level) as i32, which, out)
            }) as usize
        };
        let (Depth, Flags) = match target {
            glow::TEXTURE_2D | glow::TEXTURE_RECTANGLE => (0, 0),
            glow::TEXTURE_3D => (of_level(0, glow::TEXTURE_DEPTH), 0),
            glow::TEXTURE_2D_ARRAY => (of_level(0, glow::TEXTURE_DEPTH), sys::CUDA_ARRAY3D_LAYERED),
            glow::TEXTURE_CUBE_MAP => (6, sys::CUDA_ARRAY3D_CUBEMAP),
            _ => return None,
        };
        let [Width, Height] =
            [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT].map(|side| of_level(0, side));
        if Width == 0 || of_level(0, glow::TEXTURE_COMPRESSED) != 0 {
            return None;
        }
        let internal = of_level(0, glow::TEXTURE_INTERNAL_FORMAT) as u32;
        let (pack, Format, NumChannels, registers) =
            texel(internal, |which| of_level(0, which) as u32)?;
        let descriptor =
            sys::CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags };
        let longest = Width.max(Height).max(if Flags == 0 { Depth } else { 0 });
        let full = if target == glow::TEXTURE_RECTANGLE { 1 } else { longest.ilog2() as usize + 1 };
        let mut layout = Layout {
            descriptor,
            levels: full.min(parameter(glow::TEXTURE_MAX_LEVEL).saturating_sub(base_level) + 1),
        };
        let present = (0..layout.levels)
            .take_while(|&level| of_level(level, glow::TEXTURE_WIDTH) == layout.size(level)[0])
            .count();
        if present < layout.levels {
            layout.levels =
                if parameter(glow::TEXTURE_IMMUTABLE_FORMAT) != 0 { present } else { 1 };
        }
        Some(ImageInfo { layout, base_level, internal, registers, target, pack })
    }
}

/// How a format is packed, what CUDA sees, and whether the real driver registers it.
fn texel(
    internal: u32,
    get: impl Fn(u32) -> u32,
) -> Option<((u32, u32), sys::CUarray_format, u32, bool)> {
    use glow::*;
    let packed = |format, ty| Some(((format, ty), CU_AD_FORMAT_UNSIGNED_INT32, 1, false));
    match internal {
        RGB10_A2 => return packed(RGBA, UNSIGNED_INT_2_10_10_10_REV),
        RGB10_A2UI => return packed(RGBA_INTEGER, UNSIGNED_INT_2_10_10_10_REV),
        R11F_G11F_B10F => return packed(RGB, UNSIGNED_INT_10F_11F_11F_REV),
        DEPTH_COMPONENT16 => {
            return Some((
                (DEPTH_COMPONENT, UNSIGNED_SHORT),
                CU_AD_FORMAT_UNSIGNED_INT16,
                1,
                false,
            ));
        }
        DEPTH_COMPONENT32F => {
            return Some(((DEPTH_COMPONENT, FLOAT), CU_AD_FORMAT_FLOAT, 1, false));
        }
        STENCIL_INDEX8 => {
            return Some(((STENCIL_INDEX, UNSIGNED_BYTE), CU_AD_FORMAT_UNSIGNED_INT8, 1, true));
        }
        RGB16F | RGB565 | RGB5_A1 | RGB9_E5 => return None,
        _ => {}
    }
    let kind = get(TEXTURE_RED_TYPE);
    let (ty, format) = match (kind, get(TEXTURE_RED_SIZE)) {
        (UNSIGNED_NORMALIZED | UNSIGNED_INT, 4 | 8) => (UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8),
        (UNSIGNED_NORMALIZED | UNSIGNED_INT, 16) => (UNSIGNED_SHORT, CU_AD_FORMAT_UNSIGNED_INT16),
        (UNSIGNED_INT, 32) => (UNSIGNED_INT, CU_AD_FORMAT_UNSIGNED_INT32),
        (SIGNED_NORMALIZED | INT, 8) => (BYTE, CU_AD_FORMAT_SIGNED_INT8),
        (SIGNED_NORMALIZED | INT, 16) => (SHORT, CU_AD_FORMAT_SIGNED_INT16),
        (INT, 32) => (INT, CU_AD_FORMAT_SIGNED_INT32),
        (FLOAT, 16) => (HALF_FLOAT, CU_AD_FORMAT_HALF),
        (FLOAT, 32) => (FLOAT, CU_AD_FORMAT_FLOAT),
        _ => return None,
    };
    let more =
        [TEXTURE_GREEN_SIZE, TEXTURE_BLUE_SIZE].iter().filter(|&&size| get(size) != 0).count();
    let layouts = if matches!(kind, INT | UNSIGNED_INT) {
        [RED_INTEGER, RG_INTEGER, RGBA_INTEGER]
    } else {
        [RED, RG, RGBA]
    };
    Some(((layouts[more], ty), format, 1 << more, kind != SIGNED_NORMALIZED))
}
