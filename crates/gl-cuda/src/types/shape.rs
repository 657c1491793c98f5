//! Sizes and shapes of objects, with their overflow-free arithmetic.

use super::{Error, Format, ObjectId, Result, Target};
use std::{fmt, ops::Range};

/// The size of an image in texels. `[width, height]` and `[width, height, depth]` convert to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Texels in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
    /// Slices of a 3D texture, layers of an array, 6 for a cube map, and otherwise 1.
    pub depth: u32,
}

impl Extent {
    /// Width × height × depth, or `usize::MAX` if that overflows.
    pub fn texels(self) -> usize {
        [self.width, self.height, self.depth].iter().fold(1, |n, &side| n.saturating_mul(side as _))
    }

    pub(crate) fn fits_in(self, limit: Self) -> bool {
        self.width <= limit.width && self.height <= limit.height && self.depth <= limit.depth
    }
}

impl From<[u32; 2]> for Extent {
    fn from([width, height]: [u32; 2]) -> Self {
        Self { width, height, depth: 1 }
    }
}

impl From<[u32; 3]> for Extent {
    fn from([width, height, depth]: [u32; 3]) -> Self {
        Self { width, height, depth }
    }
}

impl From<Extent> for [u32; 3] {
    fn from(size: Extent) -> Self {
        [size.width, size.height, size.depth]
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)?;
        if self.depth == 1 { Ok(()) } else { write!(f, "x{}", self.depth) }
    }
}

/// How GL's internal format relates to the [`Format`] that CUDA sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoredAs {
    /// It is that format.
    Sized,
    /// It leaves the size to GL, as `GL_RGBA` does, and GL has chosen that format.
    Unsized,
    Legacy(Legacy),
}

/// The channels of a format from before GL 3. CUDA sees them as red, or as red and green.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Legacy {
    Alpha,
    /// Luminance or intensity, which GL packs and unpacks in the same way.
    Luminance,
    LuminanceAlpha,
}

/// A texture, a renderbuffer (with the target `Tex2d`), or the picture in a pixel buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ImageShape {
    pub target: Target,
    pub format: Format,
    /// The size of `base_level`.
    pub size: Extent,
    pub base_level: u32,
    pub level_count: u32,
    /// The object has later levels too, which CUDA is not to see.
    pub hides_levels: bool,
    pub stored_as: StoredAs,
}

impl ImageShape {
    pub fn flat(format: Format, size: Extent) -> Self {
        Self {
            target: Target::Tex2d,
            format,
            size,
            base_level: 0,
            level_count: 1,
            hides_levels: false,
            stored_as: StoredAs::Sized,
        }
    }

    /// A shape that the user asked for, checked against the rules of its target.
    pub fn new(target: Target, format: Format, mut size: Extent, levels: u32) -> Result<Self> {
        if target == Target::Cube && size.depth == 1 {
            size.depth = 6;
        }
        let shape = Self { target, level_count: levels, ..Self::flat(format, size) };
        let rule = match target {
            _ if size.texels() == 0 => "no side may be 0".into(),
            Target::Cube if size.width != size.height || size.depth != 6 => {
                "a cube map is six square faces".into()
            }
            Target::Tex2d | Target::Rectangle if size.depth != 1 => "it has no depth".into(),
            Target::Tex1d if size.height != 1 || size.depth != 1 => "it has one row".into(),
            _ if !(1..=shape.full_chain()).contains(&levels) => {
                format!("it can have 1 to {} levels, not {levels}", shape.full_chain())
            }
            _ => return Ok(shape),
        };
        Err(Error::InvalidSize { what: format!("a {target} of {size}"), rule })
    }

    /// The number of levels down to one texel.
    pub fn full_chain(&self) -> u32 {
        let Extent { width, height, depth } = self.size;
        let longest = match self.target {
            Target::Rectangle => 1,
            Target::Tex3d => width.max(height).max(depth),
            _ => width.max(height),
        };
        u32::BITS - longest.leading_zeros()
    }

    pub fn levels(&self) -> Range<u32> {
        self.base_level..self.base_level + self.level_count
    }

    /// The size of a level at or above the base, by GL's numbering.
    pub fn level_size(&self, level: u32) -> Extent {
        let shrink = |side: u32| side.checked_shr(level - self.base_level).unwrap_or(0).max(1);
        let Extent { width, height, depth } = self.size;
        let depth = if self.target == Target::Tex3d { shrink(depth) } else { depth };
        Extent { width: shrink(width), height: shrink(height), depth }
    }

    pub fn checked_level_size(&self, level: u32) -> Result<Extent> {
        match self.levels() {
            levels if levels.contains(&level) => Ok(self.level_size(level)),
            levels => Err(Error::NoSuchLevel { level, levels }),
        }
    }

    /// The same image, of which CUDA sees only these levels.
    pub fn with_levels(&self, levels: &Range<u32>) -> Result<Self> {
        let size = self.checked_level_size(levels.start)?;
        self.checked_level_size(levels.end.max(levels.start + 1) - 1)?;
        if levels.is_empty() {
            let what = format!("the range of levels {levels:?}");
            return Err(Error::OutOfBounds { what, bound: "it cannot be empty".into() });
        }
        Ok(Self {
            size,
            base_level: levels.start,
            level_count: levels.end - levels.start,
            hides_levels: levels.end < self.levels().end,
            ..*self
        })
    }

    pub fn level_bytes(&self, level: u32) -> usize {
        self.level_size(level).texels().saturating_mul(self.format.texel_bytes())
    }

    pub fn bytes(&self) -> usize {
        self.levels().fold(0, |sum, level| sum.saturating_add(self.level_bytes(level)))
    }

    /// Checks it against what a typed handle promises.
    pub fn expect(
        &self,
        object: ObjectId,
        target: Option<Target>,
        format: Option<Format>,
    ) -> Result<()> {
        if let Some(expected) = target.filter(|&target| target != self.target) {
            return Err(Error::WrongTarget { object, expected, actual: self.target });
        }
        if let Some(expected) = format.filter(|&format| format != self.format) {
            let (expected, actual) = (expected.to_string(), self.format.to_string());
            return Err(Error::WrongFormat { object, expected, actual });
        }
        Ok(())
    }
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} in {}", self.target, self.size, self.format)?;
        if self.levels() == (0..1) { Ok(()) } else { write!(f, ", levels {:?}", self.levels()) }
    }
}

/// The part of a buffer that CUDA sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BufferShape {
    /// The size of the whole graphics object.
    pub total: usize,
    pub offset: usize,
    pub bytes: usize,
    /// What a pixel buffer holds.
    pub picture: Option<ImageShape>,
}

impl BufferShape {
    pub fn whole(bytes: usize) -> Self {
        Self { total: bytes, offset: 0, bytes, picture: None }
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Buffer(BufferShape),
    Image(ImageShape),
}

impl Shape {
    /// A new buffer of `len` elements.
    pub fn buffer(element: Element, len: usize) -> Result<Self> {
        Ok(Self::Buffer(BufferShape::whole(element.bytes(len)?)))
    }

    pub fn pixel_buffer(format: Format, size: Extent) -> Result<Self> {
        let target = if size.depth > 1 { Target::Tex2dArray } else { Target::Tex2d };
        let picture = ImageShape::new(target, format, size, 1)?;
        if i32::try_from(picture.bytes()).is_err() {
            return Err(Error::InvalidSize {
                what: format!("a pixel buffer of {size} in {format}"),
                rule: "GL packs less than 2 GiB at once; use a texture".into(),
            });
        }
        Ok(Self::Buffer(BufferShape {
            picture: Some(picture),
            ..BufferShape::whole(picture.bytes())
        }))
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        match self {
            Self::Buffer(buffer) => buffer.bytes,
            Self::Image(image) => image.bytes(),
        }
    }

    /// The image, or a pixel buffer's picture.
    pub fn picture(&self) -> Option<&ImageShape> {
        match self {
            Self::Buffer(buffer) => buffer.picture.as_ref(),
            Self::Image(image) => Some(image),
        }
    }

    /// As `picture`, for handles and views whose type says that there is one. It panics otherwise.
    pub fn image(&self) -> &ImageShape {
        self.picture().expect("an image's handle is made only from an image's shape")
    }

    /// Whether CUDA sees all of the object, so that the driver may discard its contents.
    pub fn is_whole(&self) -> bool {
        match self {
            Self::Buffer(buffer) => buffer.bytes == buffer.total,
            Self::Image(image) => image.base_level == 0 && !image.hides_levels,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "buffer of {} bytes", buffer.total),
            Self::Image(image) => image.fmt(f),
        }
    }
}

/// A buffer's element type, reduced to what the checks need.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Element {
    name: &'static str,
    size: usize,
    align: usize,
}

impl Element {
    /// What CUDA and GL promise for the start of a buffer.
    pub const MAX_ALIGN: usize = 256;

    pub fn of<T>() -> Result<Self> {
        let name = std::any::type_name::<T>();
        let refuse = |reason| Err(Error::UnsupportedElement { element: name, reason });
        if size_of::<T>() == 0 {
            return refuse("it has no size");
        }
        if align_of::<T>() > Self::MAX_ALIGN {
            return refuse("it is aligned to more than 256 bytes");
        }
        Ok(Self { name, size: size_of::<T>(), align: align_of::<T>() })
    }

    /// The size of a new buffer of `len` elements.
    pub fn bytes(self, len: usize) -> Result<usize> {
        let bytes = len.checked_mul(self.size).filter(|&bytes| isize::try_from(bytes).is_ok());
        bytes.ok_or_else(|| Error::InvalidSize {
            what: format!("a buffer of {len} `{}`", self.name),
            rule: "its size in bytes overflows".into(),
        })
    }

    /// Checks that a range of bytes is a whole number of aligned elements.
    pub fn fits(self, offset: usize, bytes: usize) -> Result<()> {
        let Self { name: element, size, align } = self;
        if !offset.is_multiple_of(align) {
            Err(Error::Misaligned { element, align, offset })
        } else if !bytes.is_multiple_of(size) {
            Err(Error::WrongElementSize { element, size, bytes })
        } else {
            Ok(())
        }
    }
}
