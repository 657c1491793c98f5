//! A tensor's sizes and strides, and how its axes are matched with a picture's.

use super::UpToFour;
use crate::types::{Error, Extent, Result};
use std::{fmt, ops::Range};

/// A batch, rows, columns and channels.
const MOST_AXES: usize = 4;

/// The order of a tensor's axes. Each may have one more axis in front, for a picture's layers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TensorLayout {
    /// Rows and columns, of one channel.
    Hw,
    /// Rows, columns and channels.
    Hwc,
    /// Channels, rows and columns.
    Chw,
}

impl TensorLayout {
    const ALL: [Self; 3] = [Self::Hw, Self::Hwc, Self::Chw];

    /// Which of a tensor's axes count columns, rows, layers and channels, if it has enough of them.
    fn roles(self, rank: usize) -> Option<[Option<usize>; 4]> {
        let (own_axes, column, row, channel) = match self {
            Self::Hw => (2, 1, 0, None),
            Self::Hwc => (3, 1, 0, Some(2)),
            Self::Chw => (3, 2, 1, Some(0)),
        };
        let batch_axes = rank.checked_sub(own_axes).filter(|&count| count <= 1)?;
        let after_batch = |axis| batch_axes + axis;
        let layer = (batch_axes == 1).then_some(0);
        Some([Some(after_batch(column)), Some(after_batch(row)), layer, channel.map(after_batch)])
    }
}

impl fmt::Display for TensorLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hw => "HW",
            Self::Hwc => "HWC",
            Self::Chw => "CHW",
        })
    }
}

/// A tensor's sizes, and where its elements lie. An array or a slice of sizes converts to it.
///
/// By default the elements have no gaps, the last axis varies fastest, and the layout is the only
/// one that fits the picture.
///
/// ```
/// use gl_cuda::{TensorLayout, TensorShape};
///
/// // The left half of a CHW tensor of 1080 rows and 1920 columns.
/// let shape = TensorShape::new(&[3, 1080, 960])
///     .strides(&[1080 * 1920, 1920, 1])
///     .layout(TensorLayout::Chw);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct TensorShape {
    sizes: UpToFour<usize>,
    strides: Option<UpToFour<isize>>,
    offset: usize,
    layout: Option<TensorLayout>,
}

impl TensorShape {
    /// A tensor with these sizes, of which there are two to four.
    pub fn new(sizes: &[usize]) -> Self {
        Self { sizes: UpToFour::new(sizes), strides: None, offset: 0, layout: None }
    }

    /// The elements, not bytes, from one index to the next on each axis. They may be negative.
    pub fn strides(self, strides: &[isize]) -> Self {
        Self { strides: Some(UpToFour::new(strides)), ..self }
    }

    /// The element whose indices are all 0 lies this many elements into the memory.
    pub fn offset(self, elements: usize) -> Self {
        Self { offset: elements, ..self }
    }

    /// Says what the axes mean. That is needed only if several layouts fit, as with `[3, 3, 3]`.
    pub fn layout(self, layout: TensorLayout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Matches the axes with those of a picture of `size`.
    pub(crate) fn fit(&self, size: Extent) -> Result<Axes> {
        let mut fitting = self.readings()?.filter(|(_, axes)| axes.fits(size));
        let Some((layout, axes)) = fitting.next() else {
            return Err(self.refusal(does_not_fit(self.layouts(), size)));
        };
        if let Some((other, _)) = fitting.find(|(_, others)| *others != axes) {
            let reason =
                format!("a picture of {size} fits it as {layout} and as {other}; give its layout");
            return Err(self.refusal(reason));
        }
        Ok(axes)
    }

    /// The size of the picture of one layer that it holds.
    pub(crate) fn flat_size(&self) -> Result<Extent> {
        let mut sizes = self.readings()?.filter_map(|(layout, axes)| {
            let [width, height] = [0, 1].map(|axis| u32::try_from(axes.sizes[axis]).ok());
            let size = Extent::from([width?, height?]);
            (axes.fits(size) && size.texels() > 0).then_some((layout, size))
        });
        let Some((layout, size)) = sizes.next() else {
            let reason = "one picture is [H, W], [H, W, C] or [C, H, W], where C is 1 to 4, and no \
                          side is 0";
            return Err(self.refusal(reason.into()));
        };
        if let Some((other, others)) = sizes.find(|(_, others)| *others != size) {
            let reason =
                format!("it is {size} as {layout}, and {others} as {other}; give its layout");
            return Err(self.refusal(reason));
        }
        Ok(size)
    }

    fn layouts(&self) -> &[TensorLayout] {
        self.layout.as_ref().map_or(&TensorLayout::ALL, std::slice::from_ref)
    }

    /// Each layout that it may have, with its axes in that layout.
    fn readings(&self) -> Result<impl Iterator<Item = (TensorLayout, Axes)>> {
        let strides = self.checked_strides()?;
        let layouts = self.layouts().iter();
        Ok(layouts.filter_map(move |&layout| Some((layout, self.axes(layout, strides)?))))
    }

    pub(crate) fn refusal(&self, reason: String) -> Error {
        Error::InvalidTensor { shape: self.to_string(), reason }
    }

    /// The strides, as they were given or else with no gaps.
    fn checked_strides(&self) -> Result<[isize; MOST_AXES]> {
        let rank = self.sizes.count;
        if !(2..=MOST_AXES).contains(&rank) {
            return Err(self.refusal(format!("it has {rank} axes, and a picture takes 2 to 4")));
        }
        match self.strides {
            Some(given) if given.count == rank => Ok(given.values),
            Some(given) => Err(self.refusal(format!("it has {} strides", given.count))),
            None => {
                let mut strides = [1isize; MOST_AXES];
                for axis in (1..rank).rev() {
                    // Sizes that overflow here fit no picture.
                    strides[axis - 1] =
                        strides[axis].saturating_mul(self.sizes.values[axis] as isize);
                }
                Ok(strides)
            }
        }
    }

    fn axes(&self, layout: TensorLayout, strides: [isize; MOST_AXES]) -> Option<Axes> {
        let roles = layout.roles(self.sizes.count)?;
        let sizes = roles.map(|axis| axis.map_or(1, |axis| self.sizes.values[axis]));
        // Libraries give any stride to an axis of one index. With 0, equal tensors compare equal.
        let stride = |axis: usize| if self.sizes.values[axis] == 1 { 0 } else { strides[axis] };
        Some(Axes { sizes, strides: roles.map(|axis| axis.map_or(0, stride)), offset: self.offset })
    }
}

fn does_not_fit(layouts: &[TensorLayout], size: Extent) -> String {
    let Extent { width, height, depth } = size;
    let batch = if depth == 1 { String::new() } else { format!("{depth}, ") };
    let shapes = layouts.iter().map(|layout| match layout {
        TensorLayout::Hw => format!("[{batch}{height}, {width}]"),
        TensorLayout::Hwc => format!("[{batch}{height}, {width}, C]"),
        TensorLayout::Chw => format!("[{batch}C, {height}, {width}]"),
    });
    let shapes = shapes.collect::<Vec<_>>().join(" or ");
    format!("a picture of {size} takes {shapes}, where C is 1 to 4")
}

impl<const N: usize> From<[usize; N]> for TensorShape {
    fn from(sizes: [usize; N]) -> Self {
        Self::new(&sizes)
    }
}

impl From<&[usize]> for TensorShape {
    fn from(sizes: &[usize]) -> Self {
        Self::new(sizes)
    }
}

impl fmt::Display for TensorShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.sizes.list())?;
        if self.sizes.count > MOST_AXES {
            f.write_str(" and so on")?;
        }
        self.strides.map_or(Ok(()), |strides| write!(f, " with the strides {:?}", strides.list()))
    }
}

/// A tensor's columns, rows, layers and channels, in that order. All is counted in elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Axes {
    pub sizes: [usize; 4],
    pub strides: [isize; 4],
    pub offset: usize,
}

impl Axes {
    pub fn channels(&self) -> usize {
        self.sizes[3]
    }

    fn fits(&self, size: Extent) -> bool {
        let sides = <[u32; 3]>::from(size).map(|side| side as usize);
        self.sizes[..3] == sides && (1..=4).contains(&self.channels())
    }

    /// From the lowest element to past the highest. It cannot overflow, as a picture's sides have
    /// 32 bits.
    pub fn span(&self) -> Range<i128> {
        let mut span = self.offset as i128..self.offset as i128 + 1;
        for (&size, &stride) in self.sizes.iter().zip(&self.strides) {
            let reach = (size as i128 - 1) * stride as i128;
            span.start += reach.min(0);
            span.end += reach.max(0);
        }
        span
    }

    /// False if each axis steps over all that the shorter-striding ones span, as in any slice or
    /// permutation of a tensor with no gaps.
    pub fn may_overlap(&self) -> bool {
        let mut axes: [_; 4] =
            std::array::from_fn(|axis| (self.strides[axis].unsigned_abs(), self.sizes[axis]));
        axes.sort_unstable();
        let mut spanned = 0;
        axes.into_iter().filter(|&(_, size)| size > 1).any(|(stride, size)| {
            let overlaps = stride as u128 <= spanned;
            spanned += stride as u128 * (size as u128 - 1);
            overlaps
        })
    }
}
