//! Video frames in two planes, as NVIDIA's decoder gives them.

use super::Texture;
use crate::{
    backend::opengl::{ImageOptions, OpenGl},
    hand_over::Batch,
    registry::Registry,
    typed::mapping::Cursor,
    typed::{Access, ImageView, Interop, ReadWrite, Resources, Writable},
    types::format::VideoFormat,
    types::target::Tex2d,
    types::{AccessMode, Extent, Layout, Region, Result, Sealed, check_element_type},
};
use bytemuck::Pod;
use cudarc::driver::{DevicePtr, DevicePtrMut};

/// Two textures that are handed over as one, in a mapping or as a ring's slot.
///
/// ```no_run
/// use gl_cuda::{Layout, WriteDiscard, format::Nv12};
/// # fn example(interop: &gl_cuda::Interop, decoded: u64, pitch: usize) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut frame = interop.create_video_frame(Nv12, [1920, 1080])?;
///
/// let mut mapping = interop.map(&stream, WriteDiscard(&mut frame))?;
/// // SAFETY: the decoder keeps this frame, of 1088 coded rows, until the stream has passed the copy.
/// unsafe { mapping.get().copy_from_raw(decoded, Layout::pitch(pitch).rows_per_layer(1088)) }?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct VideoFrame<V: VideoFormat> {
    luma: Texture<Tex2d, V::Luma>,
    chroma: Texture<Tex2d, V::Chroma>,
}

fn chroma_size(size: Extent) -> Extent {
    [size.width.div_ceil(2), size.height.div_ceil(2)].into()
}

impl<V: VideoFormat> VideoFrame<V> {
    /// The picture's size.
    pub fn size(&self) -> Extent {
        self.luma.size()
    }

    /// Y, in the red channel. Row 0 is the top of the picture, as the decoder has it.
    pub fn luma(&self) -> &Texture<Tex2d, V::Luma> {
        &self.luma
    }

    /// Cb in the red channel and Cr in the green, at half the size, rounded up.
    pub fn chroma(&self) -> &Texture<Tex2d, V::Chroma> {
        &self.chroma
    }

    /// Replaces both textures with zeroed ones, under new names.
    ///
    /// # Errors
    /// As for creating a frame. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        let size = size.into();
        let luma = self.luma.handle.resized_picture(size)?;
        let chroma = self.chroma.handle.resized_picture(chroma_size(size))?;
        self.luma.handle = luma;
        self.chroma.handle = chroma;
        Ok(())
    }
}

impl<V: VideoFormat> Sealed for VideoFrame<V> {}

impl<V: VideoFormat> Resources for VideoFrame<V> {
    type Api = OpenGl;
    type Views<'m, A: Access> = VideoView<'m, V, A>;

    fn collect(
        &self,
        access: AccessMode,
        registry: &Registry<OpenGl>,
        into: &mut Batch<OpenGl>,
    ) -> Result<()> {
        self.luma.collect(access, registry, into)?;
        self.chroma.collect(access, registry, into)
    }

    fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> VideoView<'m, V, A> {
        VideoView { luma: ImageView::next(cursor), chroma: ImageView::next(cursor) }
    }
}

/// A video frame that CUDA holds.
///
/// Its copies take one piece of memory, with the chroma plane after the luma plane. The [`Layout`]
/// gives the pitch of both, and with `rows_per_layer` the coded height, if that is not the picture's.
/// Where the planes have a pointer each, as in FFmpeg, copy each by itself.
#[derive(Debug)]
#[non_exhaustive]
pub struct VideoView<'m, V: VideoFormat, A = ReadWrite> {
    /// The luma plane.
    pub luma: ImageView<'m, V::Luma, A>,
    /// The chroma plane.
    pub chroma: ImageView<'m, V::Chroma, A>,
}

impl<V: VideoFormat, A: Access> VideoView<'_, V, A> {
    /// The picture's size.
    pub fn size(&self) -> Extent {
        self.luma.size()
    }

    fn check_element_type<T: Pod>(&self) -> Result<()> {
        check_element_type::<T>(self.luma.format())?;
        check_element_type::<T>(self.chroma.format())
    }

    /// Checks both planes before either is copied, so that a bad layout changes nothing.
    fn layouts(&self, layout: Layout, capacity: usize) -> Result<[Layout; 2]> {
        let (luma, chroma) = (&self.luma, &self.chroma);
        let strides =
            layout.resolve("luma plane", luma.size(), luma.format().texel_bytes(), capacity)?;
        let chroma_layout = layout.next_plane(strides);
        chroma_layout.resolve(
            "chroma plane",
            chroma.size(),
            chroma.format().texel_bytes(),
            capacity,
        )?;
        Ok([layout, chroma_layout])
    }

    /// Queues a copy of both planes to device memory.
    ///
    /// # Errors
    /// If the layout does not fit the picture or the memory, or CUDA fails.
    pub fn copy_to<T: Pod>(&self, out: &mut impl DevicePtrMut<T>, layout: Layout) -> Result<()> {
        self.check_element_type::<T>()?;
        let [luma, chroma] = self.layouts(layout, out.num_bytes())?;
        self.luma.copy_to(Region::ALL, out, luma)?;
        self.chroma.copy_to(Region::ALL, out, chroma)
    }

    /// Queues a copy of both planes to an encoder's device pointer.
    ///
    /// # Safety
    /// The memory holds a frame in this layout, and is ours until the stream has passed the copy.
    ///
    /// # Errors
    /// If the layout does not fit the picture, or CUDA fails.
    pub unsafe fn copy_to_raw(&self, address: u64, layout: Layout) -> Result<()> {
        let [luma, chroma] = self.layouts(layout, usize::MAX)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.luma.copy_to_raw(Region::ALL, address, luma)?;
            self.chroma.copy_to_raw(Region::ALL, address, chroma)
        }
    }
}

impl<V: VideoFormat, A: Writable> VideoView<'_, V, A> {
    /// Queues a copy of both planes from device memory.
    ///
    /// # Errors
    /// If the layout does not fit the picture or the memory, or CUDA fails.
    pub fn copy_from<T: Pod>(&mut self, frame: &impl DevicePtr<T>, layout: Layout) -> Result<()> {
        self.check_element_type::<T>()?;
        let [luma, chroma] = self.layouts(layout, frame.num_bytes())?;
        self.luma.copy_from(Region::ALL, frame, luma)?;
        self.chroma.copy_from(Region::ALL, frame, chroma)
    }

    /// Queues a copy of both planes from a decoder's device pointer.
    ///
    /// # Safety
    /// The memory holds a frame in this layout, and stays so until the stream has passed the copy.
    ///
    /// # Errors
    /// If the layout does not fit the picture, or CUDA fails.
    pub unsafe fn copy_from_raw(&mut self, address: u64, layout: Layout) -> Result<()> {
        let [luma, chroma] = self.layouts(layout, usize::MAX)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.luma.copy_from_raw(Region::ALL, address, luma)?;
            self.chroma.copy_from_raw(Region::ALL, address, chroma)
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
            chroma: self.create_texture_with(
                Tex2d,
                V::Chroma::default(),
                chroma_size(size),
                options,
            )?,
        })
    }
}
