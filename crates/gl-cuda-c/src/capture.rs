//! GL's pictures to tensors: a capture, and the reader that it feeds.

use crate::{
    arguments::{Growing, choose, is_set, output, read_struct, timeout, write_optional},
    border::call,
    failure::{Failure, Result, in_time},
    geometry::{format_of, glcuda_extent, glcuda_gl_image, glcuda_region},
    handles::{self, Opaque},
    interop::glcuda_interop,
    mapping::{glcuda_stream, stream_of},
    ring::{count, glcuda_counts, glcuda_delivery},
    status::glcuda_status,
    tensor::{glcuda_conversion, glcuda_tensor, read_conversion},
};
use gl_cuda::{
    CaptureOptions, GlName, GrabSource,
    dynamic::{Capture, TensorReader},
};
use std::mem::MaybeUninit;

/// Sends GL's pictures to its reader.
pub struct glcuda_capture(Capture);

impl Opaque for glcuda_capture {
    const NAME: &str = "capture";
}

/// Converts its capture's frames into tensors, on any thread. It holds one frame at most.
pub struct glcuda_reader(TensorReader);

impl Opaque for glcuda_reader {
    const NAME: &str = "reader";
}

/// Options for `glcuda_create_capture`.
#[repr(C)]
pub struct glcuda_capture_options {
    struct_size: usize,
    /// The pictures in each frame. 0 counts as 1.
    cameras: u32,
    /// The colour's sized internal format. By default it is `GL_RGBA8`.
    color_format: u32,
    /// How many frames can be in flight, up to 64. 0 counts as 1.
    depth: u32,
    delivery: MaybeUninit<glcuda_delivery>,
    /// Frames have no colour.
    no_color: MaybeUninit<bool>,
    /// Frames have the depth buffer.
    depth_buffer: MaybeUninit<bool>,
}

/// Options for a grab.
#[repr(C)]
pub struct glcuda_grab_options {
    struct_size: usize,
    /// The part of the source, and of `depth_image`.
    region: glcuda_region,
    /// Unless it is zeroed, the depth comes from here, and only the colour from the source.
    depth_image: glcuda_gl_image,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_capture_options {}
// SAFETY: as above.
unsafe impl Growing for glcuda_grab_options {}

impl glcuda_capture_options {
    fn to_options(&self) -> Result<CaptureOptions> {
        let options = CaptureOptions::new()
            .cameras(self.cameras.max(1))
            .depth_buffer(is_set(self.depth_buffer))
            .depth(self.depth.max(1) as usize)
            .delivery(choose(self.delivery)?);
        match (is_set(self.no_color), self.color_format) {
            (false, 0) => Ok(options),
            (false, format) => Ok(options.color(Some(format_of(format)?))),
            (true, 0) => Ok(options.color(None)),
            (true, _) => Err(Failure::invalid("`no_color` leaves no use for a `color_format`")),
        }
    }
}

impl glcuda_grab_options {
    fn source(&self, image: glcuda_gl_image) -> Result<GrabSource> {
        let part = image.region(self.region)?;
        if self.depth_image.is_zeroed() {
            return Ok(part.into());
        }
        Ok(GrabSource::separate(part, self.depth_image.region(self.region)?))
    }
}

/// The textures of a capture's slot: `GL_TEXTURE_2D` for one camera, and `GL_TEXTURE_2D_ARRAY` for
/// more. One that the capture lacks is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_render_targets {
    color: u32,
    depth: u32,
}

/// What a reader has received.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_captured_frame {
    /// Its `depth` is the number of cameras.
    size: glcuda_extent,
    /// Counts published frames from 0. A gap means dropped frames.
    sequence: u64,
}

/// Makes a capture and its reader. `size` is that of one camera.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_capture(
    interop: *const glcuda_interop,
    size: glcuda_extent,
    options: *const glcuda_capture_options,
    capture: Option<&mut MaybeUninit<*mut glcuda_capture>>,
    reader: Option<&mut MaybeUninit<*mut glcuda_reader>>,
) -> glcuda_status {
    call(|| {
        let capture = output(capture, "capture")?;
        let reader = output(reader, "reader")?;
        // SAFETY: the rule for pointers.
        let options = unsafe { read_struct(options) }?.to_options()?;
        let (gl, cuda) = handles::get(interop)?.inner.create_capture(size.into(), options)?;
        capture.write(handles::insert(glcuda_capture(gl)));
        reader.write(handles::insert(glcuda_reader(cuda)));
        Ok(())
    })
}

/// Destroys the capture. The reader still gets what was published.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_destroy(capture: *mut glcuda_capture) -> glcuda_status {
    call(|| handles::destroy(capture))
}

/// Waits for a slot, with a time-out. Without this, the next frame's first call waits with none.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_wait_for_slot(
    capture: *mut glcuda_capture,
    timeout_ns: u64,
) -> glcuda_status {
    call(|| in_time(handles::get_mut(capture)?.0.wait_for_slot(timeout(timeout_ns))?))
}

/// Copies all cameras, and publishes the frame. They are an array's layers, or tiles from left to
/// right and then upwards. A framebuffer gives colour and depth. `sequence` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_capture_grab(
    capture: *mut glcuda_capture,
    source: glcuda_gl_image,
    options: *const glcuda_grab_options,
    sequence: Option<&mut MaybeUninit<u64>>,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let source = unsafe { read_struct(options) }?.source(source)?;
        write_optional(sequence, handles::get_mut(capture)?.0.grab(source)?);
        Ok(())
    })
}

/// Copies one camera. The frame is published once each has been grabbed, which `published` tells.
/// It may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_capture_grab_camera(
    capture: *mut glcuda_capture,
    camera: u32,
    source: glcuda_gl_image,
    options: *const glcuda_grab_options,
    published: Option<&mut MaybeUninit<bool>>,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let source = unsafe { read_struct(options) }?.source(source)?;
        let sequence = handles::get_mut(capture)?.0.grab_camera(camera, source)?;
        write_optional(published, sequence.is_some());
        Ok(())
    })
}

/// Gives the next frame's textures to render into, which saves a grab's copy.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_render_targets(
    capture: *mut glcuda_capture,
    targets: Option<&mut MaybeUninit<glcuda_render_targets>>,
) -> glcuda_status {
    call(|| {
        let targets = output(targets, "targets")?;
        let names = handles::get_mut(capture)?.0.render_targets()?;
        let [color, depth] = [names.color, names.depth].map(|name| name.map_or(0, GlName::get));
        targets.write(glcuda_render_targets { color, depth });
        Ok(())
    })
}

/// Publishes what was rendered into those textures. `sequence` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_publish(
    capture: *mut glcuda_capture,
    sequence: Option<&mut MaybeUninit<u64>>,
) -> glcuda_status {
    call(|| {
        write_optional(sequence, handles::get_mut(capture)?.0.publish()?);
        Ok(())
    })
}

/// Gives later frames this size for each camera.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_resize(
    capture: *mut glcuda_capture,
    size: glcuda_extent,
) -> glcuda_status {
    call(|| Ok(handles::get_mut(capture)?.0.resize(size.into())?))
}

/// The frames in flight, and the dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_capture_counts(
    capture: *const glcuda_capture,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(capture, counts, |capture| (capture.0.in_flight(), capture.0.dropped()))
}

/// Destroys the reader.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_reader_destroy(reader: *mut glcuda_reader) -> glcuda_status {
    call(|| handles::destroy(reader))
}

/// Gives up the frame before, and waits for the next, to be read on `stream`. `frame` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_reader_receive(
    reader: *mut glcuda_reader,
    stream: glcuda_stream,
    timeout_ns: u64,
    frame: Option<&mut MaybeUninit<glcuda_captured_frame>>,
) -> glcuda_status {
    call(|| {
        // SAFETY: the header's rule for streams.
        let stream = unsafe { stream_of(stream) };
        let received = handles::get_mut(reader)?.0.receive(&stream, timeout(timeout_ns))?;
        let info = received.ok_or_else(Failure::timeout)?;
        let size = info.size.into();
        write_optional(frame, glcuda_captured_frame { size, sequence: info.sequence });
        Ok(())
    })
}

/// Queues a conversion of the frame's colour into a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_reader_read_color(
    reader: *mut glcuda_reader,
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
) -> glcuda_status {
    // SAFETY: the rule for pointers, under which the tensor lasts until the conversion has run.
    call(|| unsafe {
        let (tensor, conversion) = read_conversion(tensor, conversion)?;
        Ok(handles::get_mut(reader)?.0.read_color(tensor, conversion)?)
    })
}

/// Queues a conversion of the frame's depth into a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_reader_read_depth(
    reader: *mut glcuda_reader,
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
) -> glcuda_status {
    // SAFETY: the rule for pointers, under which the tensor lasts until the conversion has run.
    call(|| unsafe {
        let (tensor, conversion) = read_conversion(tensor, conversion)?;
        Ok(handles::get_mut(reader)?.0.read_depth(tensor, conversion)?)
    })
}

/// Gives the frame's slot back to the capture, if the reader holds one.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_reader_release(reader: *mut glcuda_reader) -> glcuda_status {
    call(|| Ok(handles::get_mut(reader)?.0.release()?))
}

/// The frames in flight, and the dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_reader_counts(
    reader: *const glcuda_reader,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(reader, counts, |reader| (reader.0.in_flight(), reader.0.dropped()))
}
