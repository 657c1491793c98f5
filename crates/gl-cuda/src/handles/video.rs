//! Video frames in two planes, as NVIDIA's decoder gives them.

use super::{ImageOptions, Texture};
use crate::{
    Error, Extent, ImageView, Interop, Layout, OpenGl, Region, Resources, Result,
    access::{Access, ReadWrite, Writable},
    format::{FormatType, R8, R16, Rg8, Rg16},
    mapping::Cursor,
    registry::{Batch, Registry},
    sealed::Sealed,
    side::Mode,
    target::Tex2d,
};
use bytemuck::Pod;
use cudarc::driver::DevicePtr;

/// A 4:2:0 format with a plane of luma, and a plane of interleaved Cb and Cr at half the size.
pub trait VideoFormat: Sealed + Copy + 'static {
    /// The luma texture's format.
    type Luma: FormatType + Default;
    /// The chroma texture's format.
    type Chroma: FormatType + Default;
}

/// 8 bits a sample.
#[derive(Debug, Clone, Copy)]
pub struct Nv12;

/// 10 bits a sample, in the high bits of 16. P016 has the same layout.
#[derive(Debug, Clone, Copy)]
pub struct P010;

impl Sealed for Nv12 {}
impl Sealed for P010 {}

impl VideoFormat for Nv12 {
    type Luma = R8;
    type Chroma = Rg8;
}

impl VideoFormat for P010 {
    type Luma = R16;
    type Chroma = Rg16;
}

/// Two textures that are handed over as one, in a mapping or as a ring's slot.
///
/// ```no_run
/// # fn example(interop: &gl_cuda::Interop, decoded: u64, pitch: usize) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut frame = interop.create_video_frame(gl_cuda::Nv12, [1920, 1080])?;
///
/// let mut mapping = interop.map(&stream, gl_cuda::WriteDiscard(&mut frame))?;
/// // SAFETY: the decoder keeps this frame, of 1088 coded rows, until the stream has passed the copy.
/// unsafe { mapping.get().copy_from_raw(decoded, pitch, 1088) }?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct VideoFrame<V: VideoFormat> {
    /// Y, in the red channel. Row 0 is the top of the picture, as the decoder has it.
    pub luma: Texture<Tex2d, V::Luma>,
    /// Cb in the red channel and Cr in the green, at half the size, rounded up.
    pub chroma: Texture<Tex2d, V::Chroma>,
}

fn halved(size: Extent) -> Extent {
    [size.width.div_ceil(2), size.height.div_ceil(2)].into()
}

impl<V: VideoFormat> VideoFrame<V> {
    /// Replaces both textures with zeroed ones, under new names.
    ///
    /// # Errors
    /// As for creating a frame. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        let size = size.into();
        (self.luma.handle, self.chroma.handle) =
            (self.luma.resized(size)?, self.chroma.resized(halved(size))?);
        Ok(())
    }
}

impl<V: VideoFormat> Sealed for VideoFrame<V> {}

impl<V: VideoFormat> Resources for VideoFrame<V> {
    type Api = OpenGl;
    type Views<'m, A: Access> = VideoView<'m, V, A>;

    fn collect(
        &self,
        mode: Mode,
        registry: &Registry<OpenGl>,
        into: &mut Batch<OpenGl>,
    ) -> Result<()> {
        self.luma.collect(mode, registry, into)?;
        self.chroma.collect(mode, registry, into)
    }

    fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> VideoView<'m, V, A> {
        VideoView { luma: ImageView::next(cursor), chroma: ImageView::next(cursor) }
    }
}

/// A video frame that CUDA holds.
///
/// Its copies take a decoder's layout: rows `pitch` bytes apart, and the chroma plane after
/// `luma_rows` rows. Where the planes have a pointer each, as in FFmpeg, copy each by itself.
#[derive(Debug)]
#[non_exhaustive]
pub struct VideoView<'m, V: VideoFormat, A = ReadWrite> {
    /// The luma plane.
    pub luma: ImageView<'m, V::Luma, A>,
    /// The chroma plane.
    pub chroma: ImageView<'m, V::Chroma, A>,
}

impl<V: VideoFormat, A: Writable> VideoView<'_, V, A> {
    fn layouts(&self, pitch: usize, luma_rows: usize) -> Result<[Layout; 2]> {
        let height = self.luma.size().height as usize;
        match pitch.checked_mul(luma_rows).filter(|_| luma_rows >= height) {
            Some(offset) => Ok([Layout::pitch(pitch), Layout::pitch(pitch).offset(offset)]),
            None => Err(Error::OutOfBounds {
                what: format!("a luma plane of {luma_rows} rows of {pitch} bytes"),
                bound: format!("the picture has {height} rows"),
            }),
        }
    }

    /// Queues a copy of both planes from device memory.
    ///
    /// # Errors
    /// If the memory is too small for this layout, or CUDA fails.
    pub fn copy_from<T: Pod>(
        &mut self,
        frame: &impl DevicePtr<T>,
        pitch: usize,
        luma_rows: usize,
    ) -> Result<()> {
        let [luma, chroma] = self.layouts(pitch, luma_rows)?;
        // Chroma first: it lies further out, so a frame that is too small changes nothing.
        self.chroma.copy_from(Region::ALL, frame, chroma)?;
        self.luma.copy_from(Region::ALL, frame, luma)
    }

    /// Queues a copy of both planes from a decoder's device pointer.
    ///
    /// # Safety
    /// The memory holds a frame in this layout, and stays so until the stream has passed the copy.
    ///
    /// # Errors
    /// If the pitch or the rows are too small for the picture, or CUDA fails.
    pub unsafe fn copy_from_raw(
        &mut self,
        address: u64,
        pitch: usize,
        luma_rows: usize,
    ) -> Result<()> {
        let [luma, chroma] = self.layouts(pitch, luma_rows)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.chroma.copy_from_raw(Region::ALL, address, chroma)?;
            self.luma.copy_from_raw(Region::ALL, address, luma)
        }
    }
}

impl Interop {
    /// Creates the two zeroed textures of a video frame.
    ///
    /// # Errors
    /// As for [`create_texture`](Self::create_texture).
    pub fn create_video_frame<V: VideoFormat>(
        &self,
        format: V,
        size: impl Into<Extent>,
    ) -> Result<VideoFrame<V>> {
        self.create_video_frame_with(format, size, ImageOptions::new())
    }

    /// [`create_video_frame`](Self::create_video_frame), with options for both textures.
    ///
    /// # Errors
    /// As there.
    pub fn create_video_frame_with<V: VideoFormat>(
        &self,
        _format: V,
        size: impl Into<Extent>,
        options: ImageOptions,
    ) -> Result<VideoFrame<V>> {
        let size = size.into();
        Ok(VideoFrame {
            luma: self.create_texture_with(Tex2d, V::Luma::default(), size, options.clone())?,
            chroma: self.create_texture_with(Tex2d, V::Chroma::default(), halved(size), options)?,
        })
    }
}
