//! The two ends of an image copy, and the checks that keep it within both.

use super::{Error, Extent, ImageShape, Result, Slab};
use bytemuck::Pod;

/// A box of texels in one level of an image. The default is the whole base level.
///
/// `z` counts slices, layers or faces. Row 0 is GL's row 0, the bottom of a rendered picture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Region {
    pub(crate) level: Option<u32>,
    pub(crate) origin: [u32; 3],
    pub(crate) size: Option<Extent>,
}

impl Region {
    /// The whole base level.
    pub const ALL: Self = Self { level: None, origin: [0; 3], size: None };

    /// A whole level, by GL's number.
    pub fn level(level: u32) -> Self {
        Self { level: Some(level), ..Self::ALL }
    }

    /// Starts at `[x, y]` or `[x, y, z]`. Without a size, it reaches to the far corner.
    #[must_use]
    pub fn at<const N: usize>(self, origin: [u32; N]) -> Self {
        const { assert!(N == 2 || N == 3, "an origin is [x, y] or [x, y, z]") };
        Self { origin: [0, 1, 2].map(|axis| origin.get(axis).map_or(0, |at| *at)), ..self }
    }

    /// Has this size.
    #[must_use]
    pub fn size(self, size: impl Into<Extent>) -> Self {
        Self { size: Some(size.into()), ..self }
    }

    /// The box that it means in `image`, if it lies within that.
    pub(crate) fn resolve(self, image: &ImageShape) -> Result<Slab> {
        let level = self.level.unwrap_or(image.base_level);
        let whole = image.checked_level_size(level)?;
        let sides = <[u32; 3]>::from(whole);
        let room =
            Extent::from([0, 1, 2].map(|axis| sides[axis].saturating_sub(self.origin[axis])));
        let size = self.size.unwrap_or(room);
        if size.texels() == 0 || !size.fits_in(room) {
            let what = format!("a region of {size} at {:?}", self.origin);
            let is_empty = self.size.is_some_and(|size| size.texels() == 0);
            let bound = if is_empty {
                "a region cannot be empty".into()
            } else {
                format!("level {level} is {whole}")
            };
            return Err(Error::OutOfBounds { what, bound });
        }
        Ok(Slab { level, origin: self.origin, size })
    }
}

/// How a region's texels lie in linear memory. The default is tightly packed, from the start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) offset: usize,
    pitch: Option<usize>,
    rows: Option<usize>,
}

impl Layout {
    /// Tightly packed, from the start.
    pub const PACKED: Self = Self { offset: 0, pitch: None, rows: None };

    /// With this many bytes from one row to the next.
    pub fn pitch(bytes: usize) -> Self {
        Self { pitch: Some(bytes), ..Self::PACKED }
    }

    /// Starts this many bytes in.
    #[must_use]
    pub fn offset(self, bytes: usize) -> Self {
        Self { offset: bytes, ..self }
    }

    /// With this many rows from one layer to the next, or from a video frame's luma to its chroma.
    #[must_use]
    pub fn rows_per_layer(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The pitch and the rows in a layer, if texels of `size` stay within `capacity` bytes. `what`
    /// names them in an error.
    pub(crate) fn resolve(
        self,
        what: &str,
        size: Extent,
        texel_bytes: usize,
        capacity: usize,
    ) -> Result<(usize, usize)> {
        let row_bytes = size.width as usize * texel_bytes;
        let height = size.height as usize;
        let pitch = self.pitch.unwrap_or(row_bytes);
        let rows = self.rows.unwrap_or(height);
        // The byte after the last texel, or `None` if that overflows.
        let end = (rows.checked_mul(size.depth as usize - 1))
            .and_then(|full| full.checked_add(height - 1)?.checked_mul(pitch))
            .and_then(|last_row| last_row.checked_add(row_bytes)?.checked_add(self.offset));
        let bound = match end {
            _ if pitch < row_bytes => format!("each of its rows has {row_bytes} bytes"),
            _ if rows < height => format!("it has {height} rows, and rows_per_layer is {rows}"),
            Some(end) if end <= capacity => return Ok((pitch, rows)),
            Some(end) => format!(
                "it runs from byte {} to byte {end}, and the memory has {capacity}",
                self.offset
            ),
            None => "its size overflows".into(),
        };
        Err(Error::OutOfBounds {
            what: format!("a {what} of {size} with a pitch of {pitch} bytes"),
            bound,
        })
    }

    /// The layout of a plane that follows one with this pitch and these rows.
    pub(crate) fn next_plane(self, (pitch, rows): (usize, usize)) -> Self {
        Self { offset: self.offset.saturating_add(pitch.saturating_mul(rows)), rows: None, ..self }
    }
}

pub(crate) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { call: "reading to the host" })
}
