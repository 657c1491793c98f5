//! The GL end of a capture, which fills each frame by copies or lends it out for rendering.

use super::{CaptureOptions, TensorReader};
use crate::{
    backend::opengl::{OpenGl, Recipe},
    gl::GlRegion,
    hand_over::Batch,
    registry::{Handle, Registry},
    ring_core::{BoundGlEnd, Flow, GlEndCore, Handles, create_ring},
    types::{AccessMode, Error, Extent, Format, GlName, Result, Shape, Target},
};
use std::{rc::Rc, time::Duration};

/// Where a [`Capture`](crate::Capture) finds its colours and its depths.
///
/// A [`GlImage`](crate::GlImage) or a [`GlRegion`] converts to it. If the capture has both colours
/// and depths, that must be a framebuffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct GrabSource([GlRegion; 2]);

impl GrabSource {
    /// Colours from one image, and depths from another.
    pub fn separate(color: impl Into<GlRegion>, depth: impl Into<GlRegion>) -> Self {
        Self([color.into(), depth.into()])
    }
}

impl<T: Into<GlRegion>> From<T> for GrabSource {
    fn from(source: T) -> Self {
        Self([source.into(); 2])
    }
}

/// The textures of the frame that is being rendered: each a `GL_TEXTURE_2D` for one camera, and a
/// `GL_TEXTURE_2D_ARRAY` with a layer for each of several.
///
/// They hold some older frame, and are yours to draw to until the frame is published.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RenderTargets {
    /// For the colours, if the capture has them.
    pub color: Option<GlName>,
    /// For the depths, if the capture has them. Its format is `GL_DEPTH_COMPONENT32F`.
    pub depth: Option<GlName>,
}

/// A frame's colours and its depths, where the capture has them.
struct Slot([Option<Handle<OpenGl>>; 2]);

impl Handles for Slot {
    fn collect(&self, registry: &Registry<OpenGl>, into: &mut Batch<OpenGl>) -> Result<()> {
        let mut pictures = self.0.iter().flatten();
        pictures.try_for_each(|picture| into.push(registry, picture, AccessMode::ReadOnly))
    }
}

/// How a frame is filled.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Into pixel buffers, which any image can be copied to.
    Grab,
    /// Into textures.
    Render,
}

/// What a capture's frames are like. The size has a layer for each camera.
#[derive(Clone, Copy)]
struct Pictures {
    formats: [Option<Format>; 2],
    size: Extent,
}

impl Pictures {
    fn new(formats: [Option<Format>; 2], size: Extent, cameras: u32) -> Result<Self> {
        if size.depth != 1 {
            let what = format!("a capture of {size}");
            let rule = "its size is one camera's, so give their number in the options".into();
            return Err(Error::InvalidSize { what, rule });
        }
        let pictures = Self { formats, size: Extent { depth: cameras, ..size } };
        for format in formats.into_iter().flatten() {
            pictures.shape(format, Method::Grab)?;
        }
        Ok(pictures)
    }

    fn shape(self, format: Format, method: Method) -> Result<Shape> {
        let target = if self.size.depth > 1 { Target::Tex2dArray } else { Target::Tex2d };
        match method {
            Method::Grab => Shape::pixel_buffer(format, self.size),
            Method::Render => Recipe::default().image(target, format, self.size),
        }
    }

    /// Gives a slot the objects that `method` needs, unless it has them.
    fn equip(self, slot: &mut Slot, method: Method, registry: &Rc<Registry<OpenGl>>) -> Result<()> {
        for (picture, format) in slot.0.iter_mut().zip(self.formats) {
            let Some(format) = format else { continue };
            let shape = self.shape(format, method)?;
            if picture.as_ref().is_none_or(|picture| picture.object().shape() != shape) {
                *picture = Some(registry.create(shape, Recipe::default())?);
            }
        }
        Ok(())
    }
}

/// All that stays on the GL thread.
struct GlSide {
    end: GlEndCore<Slot, ()>,
    pictures: Pictures,
    /// How the next frame is being filled, once that has begun.
    method: Option<Method>,
    /// Which of its cameras have been grabbed.
    is_grabbed: Vec<bool>,
    registry: Rc<Registry<OpenGl>>,
}

impl GlSide {
    fn wait_for_slot(&mut self, timeout: Option<Duration>) -> Result<bool> {
        Ok(self.end.filling().is_some() || self.end.acquire(timeout)?)
    }

    /// The slot of the next frame, ready for `method`.
    fn slot(&mut self, method: Method) -> Result<&Slot> {
        if self.method.is_some_and(|begun| begun != method) {
            let reason =
                "a frame is either grabbed or rendered, and this one was begun the other way";
            return Err(Error::InvalidRing { reason });
        }
        self.wait_for_slot(None)?;
        let slot = self.end.filling_mut().expect("a wait with no time-out gets a slot");
        self.pictures.equip(slot, method, &self.registry)?;
        Ok(slot)
    }

    fn grab(&mut self, source: GrabSource) -> Result<u64> {
        for (picture, place) in self.slot(Method::Grab)?.0.iter().zip(source.0) {
            picture.as_ref().map_or(Ok(()), |picture| picture.read_layers_or_tiles(place))?;
        }
        self.publish()
    }

    fn grab_camera(&mut self, camera: u32, source: GrabSource) -> Result<Option<u64>> {
        let cameras = self.pictures.size.depth;
        if camera >= cameras {
            let bound = format!("the capture has {cameras}");
            return Err(Error::OutOfBounds { what: format!("camera {camera}"), bound });
        }
        for (picture, place) in self.slot(Method::Grab)?.0.iter().zip(source.0) {
            picture.as_ref().map_or(Ok(()), |picture| picture.read_layer(place, camera))?;
        }
        self.method = Some(Method::Grab);
        self.is_grabbed[camera as usize] = true;
        if self.is_grabbed.contains(&false) { Ok(None) } else { self.publish().map(Some) }
    }

    fn render_targets(&mut self) -> Result<RenderTargets> {
        let Slot(pictures) = self.slot(Method::Render)?;
        let [color, depth] = pictures.each_ref().map(|picture| picture.as_ref().map(Handle::name));
        self.method = Some(Method::Render);
        Ok(RenderTargets { color, depth })
    }

    fn publish(&mut self) -> Result<u64> {
        let sequence = self.end.publish(())?;
        self.begin_anew();
        Ok(sequence)
    }

    fn begin_anew(&mut self) {
        self.method = None;
        self.is_grabbed.fill(false);
    }
}

/// Takes frames of one camera or many from GL, for its [`TensorReader`].
///
/// Its calls work and fail as those of the [typed capture](crate::Capture) do, or with
/// [`WrongThread`](crate::Error::WrongThread).
pub struct Capture {
    gl_side: BoundGlEnd<GlSide, ()>,
}

impl Capture {
    pub(crate) fn new(
        registry: &Rc<Registry<OpenGl>>,
        size: Extent,
        options: CaptureOptions,
    ) -> Result<(Self, TensorReader)> {
        let pictures = Pictures::new(options.formats()?, size, options.cameras)?;
        let new_slot = |_| {
            let mut slot = Slot([None, None]);
            pictures.equip(&mut slot, Method::Grab, registry).map(|()| slot)
        };
        let slots = (0..options.pacing.slots(0)?).map(new_slot).collect::<Result<_>>()?;
        let (end, cuda_end) = create_ring(registry, Flow::ToCuda, options.pacing.delivery, slots)?;
        let ring = end.ring.clone();
        let is_grabbed = vec![false; options.cameras as usize];
        let gl_side =
            GlSide { end, pictures, method: None, is_grabbed, registry: registry.clone() };
        let reader = TensorReader::new(cuda_end, pictures.formats.map(|format| format.is_some()));
        Ok((Self { gl_side: BoundGlEnd::new(ring, gl_side) }, reader))
    }

    /// Waits until there is room for the next frame, and returns false after `timeout`, if there is
    /// one. The calls that fill the frame then do not wait.
    pub fn wait_for_slot(&mut self, timeout: Option<Duration>) -> Result<bool> {
        self.gl_side.get_mut()?.wait_for_slot(timeout)
    }

    /// As [the presenter's](super::Presenter::check_for_deadlock), after a step of
    /// [`wait_for_slot`](Self::wait_for_slot).
    pub fn check_for_deadlock(&self, waited: Duration) -> Result<()> {
        let ring = &self.gl_side.ring;
        // Under `Latest`, GL waits only for the GPU.
        if ring.monitor.rules.is_latest() { Ok(()) } else { ring.check_for_deadlock(waited) }
    }

    /// Copies all cameras, and sends the frame: see [`Capture::grab`](crate::Capture::grab).
    pub fn grab(&mut self, source: impl Into<GrabSource>) -> Result<u64> {
        self.gl_side.get_mut()?.grab(source.into())
    }

    /// Copies one camera: see [`Capture::grab_camera`](crate::Capture::grab_camera).
    pub fn grab_camera(
        &mut self,
        camera: u32,
        source: impl Into<GrabSource>,
    ) -> Result<Option<u64>> {
        self.gl_side.get_mut()?.grab_camera(camera, source.into())
    }

    /// The next frame's textures: see [`Capture::render_targets`](crate::Capture::render_targets).
    pub fn render_targets(&mut self) -> Result<RenderTargets> {
        self.gl_side.get_mut()?.render_targets()
    }

    /// Sends the frame that was rendered, and returns its sequence number.
    pub fn publish(&mut self) -> Result<u64> {
        let gl_side = self.gl_side.get_mut()?;
        if gl_side.method != Some(Method::Render) {
            let reason = "publish follows render_targets; a grabbed frame is sent once it is whole";
            return Err(Error::InvalidRing { reason });
        }
        gl_side.publish()
    }

    /// Gives each camera this size: see [`Capture::resize`](crate::Capture::resize).
    pub fn resize(&mut self, size: Extent) -> Result<()> {
        let gl_side = self.gl_side.get_mut()?;
        let old = gl_side.pictures;
        gl_side.pictures = Pictures::new(old.formats, size, old.size.depth)?;
        if gl_side.pictures.size != old.size {
            gl_side.begin_anew();
        }
        Ok(())
    }

    /// Frames that are sent, and have neither been received nor dropped.
    pub fn in_flight(&self) -> usize {
        self.gl_side.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.gl_side.ring.monitor.dropped()
    }
}

impl std::fmt::Debug for Capture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Capture({} in flight)", self.in_flight())
    }
}
