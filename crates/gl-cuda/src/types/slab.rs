//! Boxes of texels, by which images are copied.

use super::{Extent, Format, ImageShape};

/// A box of texels in one level of an image.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slab {
    pub level: u32,
    pub origin: [u32; 3],
    pub size: Extent,
}

impl Slab {
    /// This size at the origin of level 0.
    pub fn of_size(size: Extent) -> Self {
        Self { level: 0, origin: [0; 3], size }
    }

    /// Each level of an image, whole.
    pub fn levels(image: &ImageShape) -> impl Iterator<Item = Self> + Clone {
        image.levels().map(|level| Self { level, ..Self::of_size(image.level_size(level)) })
    }

    /// Covers an image with slabs of at most `limit` bytes, or one row if that is longer.
    pub fn split(image: &ImageShape, limit: usize) -> impl Iterator<Item = Self> + Clone {
        Self::levels(image).flat_map(move |level| level.pieces(image.format, limit))
    }

    /// Cuts it into whole layers, or else whole rows, of at most `limit` bytes together.
    pub fn pieces(self, format: Format, limit: usize) -> impl Iterator<Item = Self> + Clone {
        let rows = limit / (self.size.width as usize * format.texel_bytes());
        let rows = u32::try_from(rows).unwrap_or(u32::MAX).max(1);
        self.cut(rows, (rows / self.size.height).max(1))
    }

    /// Each of its layers alone.
    pub fn layers(self) -> impl Iterator<Item = Self> + Clone {
        self.cut(self.size.height, 1)
    }

    /// Covers its first layer with tiles of this size, from left to right and then upwards.
    pub fn tiles(self, Extent { width, height, .. }: Extent) -> impl Iterator<Item = Self> + Clone {
        let [x, y, z] = self.origin;
        let columns = self.size.width / width;
        (0..columns * (self.size.height / height)).map(move |tile| Self {
            origin: [x + tile % columns * width, y + tile / columns * height, z],
            size: [width, height].into(),
            ..self
        })
    }

    fn cut(self, rows: u32, layers: u32) -> impl Iterator<Item = Self> + Clone {
        let Self { level, origin: [x, y, z], size: Extent { width, height, depth } } = self;
        (0..depth).step_by(layers as usize).flat_map(move |layer| {
            (0..height).step_by(rows as usize).map(move |row| {
                let size = [width, rows.min(height - row), layers.min(depth - layer)];
                Self { level, origin: [x, y + row, z + layer], size: size.into() }
            })
        })
    }

    /// The first of its layers, slices or faces.
    pub fn layer(&self) -> u32 {
        self.origin[2]
    }

    /// The size of the smallest 2D image that holds it.
    pub fn far_corner(&self) -> Extent {
        [self.origin[0] + self.size.width, self.origin[1] + self.size.height].into()
    }

    pub fn bytes(&self, format: Format) -> usize {
        self.size.texels() * format.texel_bytes()
    }
}
