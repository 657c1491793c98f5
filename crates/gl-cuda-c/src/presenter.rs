//! Tensors to a texture: a presenter, and the pusher that feeds it.

use crate::{
    arguments::{Growing, choose, output, read_struct, timeout, write_optional},
    border::call,
    failure::{Failure, Result},
    geometry::{format_of, glcuda_extent},
    handles::{self, Opaque},
    interop::glcuda_interop,
    mapping::{glcuda_stream, stream_of},
    object::glcuda_callback,
    ring::{count, glcuda_counts, glcuda_delivery, waker},
    status::glcuda_status,
    tensor::{glcuda_conversion, glcuda_tensor, read_conversion},
};
use gl_cuda::{
    PresentedFrame, PresenterOptions,
    dynamic::{Presenter, TensorPusher},
};
use std::{ffi::c_void, mem::MaybeUninit};

/// Gives GL the tensors of its pusher as textures.
pub struct glcuda_presenter(Presenter);

impl Opaque for glcuda_presenter {
    const NAME: &str = "presenter";
}

/// Sends tensors to its presenter, from any thread.
pub struct glcuda_pusher(TensorPusher);

impl Opaque for glcuda_pusher {
    const NAME: &str = "pusher";
}

/// Options for `glcuda_create_presenter`.
#[repr(C)]
pub struct glcuda_presenter_options {
    struct_size: usize,
    /// The textures' sized internal format. By default it is `GL_RGBA8`.
    format: u32,
    /// How many frames can be in flight, up to 64. 0 counts as 1.
    depth: u32,
    delivery: MaybeUninit<glcuda_delivery>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_presenter_options {}

impl glcuda_presenter_options {
    fn to_options(&self) -> Result<PresenterOptions> {
        let options = PresenterOptions::new()
            .depth(self.depth.max(1) as usize)
            .delivery(choose(self.delivery)?);
        Ok(if self.format == 0 { options } else { options.format(format_of(self.format)?) })
    }
}

/// A frame to draw.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_presented_frame {
    /// A `GL_TEXTURE_2D`, which holds the frame until the presenter gives another, or 0.
    texture: u32,
    size: glcuda_extent,
    /// Counts pushed frames from 0. A gap means dropped frames.
    sequence: u64,
}

impl From<PresentedFrame> for glcuda_presented_frame {
    fn from(frame: PresentedFrame) -> Self {
        Self { texture: frame.name.get(), size: frame.size.into(), sequence: frame.sequence }
    }
}

/// Makes a presenter and its pusher. `size` is the first, and it then follows the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_presenter(
    interop: *const glcuda_interop,
    size: glcuda_extent,
    options: *const glcuda_presenter_options,
    presenter: Option<&mut MaybeUninit<*mut glcuda_presenter>>,
    pusher: Option<&mut MaybeUninit<*mut glcuda_pusher>>,
) -> glcuda_status {
    call(|| {
        let presenter = output(presenter, "presenter")?;
        let pusher = output(pusher, "pusher")?;
        // SAFETY: the rule for pointers.
        let options = unsafe { read_struct(options) }?.to_options()?;
        let (gl, cuda) = handles::get(interop)?.inner.create_presenter(size.into(), options)?;
        presenter.write(handles::insert(glcuda_presenter(gl)));
        pusher.write(handles::insert(glcuda_pusher(cuda)));
        Ok(())
    })
}

/// Destroys the presenter and its textures.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_presenter_destroy(presenter: *mut glcuda_presenter) -> glcuda_status {
    call(|| handles::destroy(presenter))
}

/// Gives a new frame if one is ready, or else the last one again. It never waits. Before the first
/// frame, the texture is 0.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_presenter_texture(
    presenter: *mut glcuda_presenter,
    frame: Option<&mut MaybeUninit<glcuda_presented_frame>>,
) -> glcuda_status {
    call(|| {
        let frame = output(frame, "frame")?;
        if let Some(shown) = handles::get_mut(presenter)?.0.texture()? {
            frame.write(shown.into());
        }
        Ok(())
    })
}

/// Waits for a new frame.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_presenter_next_texture(
    presenter: *mut glcuda_presenter,
    timeout_ns: u64,
    frame: Option<&mut MaybeUninit<glcuda_presented_frame>>,
) -> glcuda_status {
    call(|| {
        let frame = output(frame, "frame")?;
        let next = handles::get_mut(presenter)?.0.next_texture(timeout(timeout_ns))?;
        frame.write(next.ok_or_else(Failure::timeout)?.into());
        Ok(())
    })
}

/// The frames in flight, and the dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_presenter_counts(
    presenter: *const glcuda_presenter,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(presenter, counts, |presenter| (presenter.0.in_flight(), presenter.0.dropped()))
}

/// Destroys the pusher. The presenter still gets what was pushed.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_pusher_destroy(pusher: *mut glcuda_pusher) -> glcuda_status {
    call(|| handles::destroy(pusher))
}

/// Waits for a slot, and queues the tensor's conversion into it on `stream`. `sequence` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_pusher_push(
    pusher: *mut glcuda_pusher,
    stream: glcuda_stream,
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
    timeout_ns: u64,
    sequence: Option<&mut MaybeUninit<u64>>,
) -> glcuda_status {
    call(|| {
        let mut pusher = handles::get_mut(pusher)?;
        // SAFETY: the rules for pointers and streams, under which both last long enough.
        let pushed = unsafe {
            let (tensor, conversion) = read_conversion(tensor, conversion)?;
            pusher.0.push(&stream_of(stream), tensor, conversion, timeout(timeout_ns))?
        };
        write_optional(sequence, pushed.ok_or_else(Failure::timeout)?);
        Ok(())
    })
}

/// As `glcuda_cuda_end_set_waker`: to wake the GL thread's event loop when there is a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_pusher_set_waker(
    pusher: *mut glcuda_pusher,
    wake: glcuda_callback,
    user_data: *mut c_void,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers, under which a callback lasts as long as it may be called.
        handles::get_mut(pusher)?.0.set_waker(unsafe { waker(wake, user_data) });
        Ok(())
    })
}

/// The frames in flight, and the dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_pusher_counts(
    pusher: *const glcuda_pusher,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(pusher, counts, |pusher| (pusher.0.in_flight(), pusher.0.dropped()))
}
