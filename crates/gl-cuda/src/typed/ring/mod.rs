//! Several frames in flight between GL and CUDA, on one thread or two.
//!
//! A strict hand-over and back makes the GPU switch contexts twice. A ring spreads that cost over
//! all its slots, and lets CUDA run on a thread with no GL context.
//!
//! A slot is any set of handles. The producer *acquires* an empty slot and *publishes* it as a
//! frame, with a value of yours. The consumer *receives* it.
//!
//! | direction | GL end | CUDA end |
//! |---|---|---|
//! | [`ToGl`] | `receive`, `current` | `acquire`, `publish` |
//! | [`ToCuda`] | `acquire`, `publish` | `receive`, `release` |
//! | [`RoundTrip`] | `acquire`, `publish`, and later `receive` | `receive`, `release` |
//!
//! Every type here has the same parameters: the direction, the slot's handles, and the value.
//!
//! A wait that could never end is the error [`WouldDeadlock`](crate::Error::WouldDeadlock), if the CUDA
//! end was last used on the GL thread. One that was never used may be on its way to a worker, and
//! is waited for.
//!
//! Contents travel only in the ring's direction: a producer must not rely on what a slot holds.
//!
//! ```no_run
//! use gl_cuda::ring::{Delivery, ToGl};
//! # fn example(interop: &gl_cuda::Interop) -> gl_cuda::Result<()> {
//! let slots = (0..3).map(|_| interop.create_buffer::<f32>(1024)).collect::<Result<Vec<_>, _>>()?;
//! let (mut gl_end, mut cuda_end) = interop.create_ring(ToGl, Delivery::Latest, slots)?;
//!
//! let worker = std::thread::spawn(move || -> gl_cuda::Result<()> {
//!     let stream = cuda_end.cuda().new_stream()?;
//!     for step in 0..1000 {
//!         let mut slot = cuda_end.acquire(&stream)?;
//!         slot.get().write(&[step as f32; 1024])?;
//!         slot.publish(step)?;
//!     }
//!     Ok(())
//! });
//!
//! // Each time the window is drawn:
//! match gl_end.try_receive() {
//!     // The worker has finished, or failed: `join` says which. Its last frame stays.
//!     Ok(_) | Err(gl_cuda::Error::Disconnected) => {}
//!     Err(error) => return Err(error),
//! }
//! if let Some(frame) = gl_end.current() {
//!     println!("buffer {} holds step {}", frame.name(), frame.value());
//! }
//! # Ok(()) }
//! ```

mod cuda_end;
mod frames;
mod gl_end;

pub use cuda_end::CudaEnd;
pub use frames::{CudaFrame, CudaSlot, GlFrame, GlSlot};
pub use gl_end::GlEnd;

pub use crate::ring_core::Delivery;

use super::{Interop, Resources};
use crate::{
    backend::opengl::OpenGl,
    hand_over::Batch,
    registry::Registry,
    ring_core::{Flow, Handles, create_ring},
    types::{AccessMode, Result, Sealed},
};

/// The way that frames travel.
pub trait Direction: Sealed + Copy + 'static {
    #[doc(hidden)]
    const FLOW: Flow;
}

/// A direction in which GL fills the slots.
pub trait GlProduces: Direction {}
/// A direction in which frames end with GL.
pub trait GlReceives: Direction {}

macro_rules! directions {
    ($($(#[$doc:meta])* $name:ident: $($role:ident)*;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        pub struct $name;

        impl Sealed for $name {}
        $(impl $role for $name {})*

        impl Direction for $name {
            const FLOW: Flow = Flow::$name;
        }
    )*};
}

directions! {
    /// CUDA produces and GL shows: a simulation, a decoder.
    ToGl: GlReceives;
    /// GL renders and CUDA consumes: an encoder, a robot's camera.
    ToCuda: GlProduces;
    /// GL renders, CUDA works on the frame, and GL gets it back: a filter. With all N slots in
    /// flight, a frame comes back N−1 frames later.
    RoundTrip: GlProduces GlReceives;
}

/// The two ends of a ring.
pub type Ends<D, S, V = ()> = (GlEnd<D, S, V>, CudaEnd<D, S, V>);

impl Interop {
    /// Makes a [ring](crate::ring) that owns `slots`. When one end drops, the other gets what was
    /// already published, and then [`Error::Disconnected`](crate::Error::Disconnected).
    ///
    /// # Errors
    /// If there are too few slots, or as for [`map`](Self::map).
    pub fn create_ring<D: Direction, S: Resources<Api = OpenGl>, V>(
        &self,
        _direction: D,
        delivery: Delivery,
        slots: impl IntoIterator<Item = S>,
    ) -> Result<Ends<D, S, V>> {
        let slots = slots.into_iter().map(TypedSlot).collect();
        let (gl_end, cuda_end) = create_ring(self.registry_core(), D::FLOW, delivery, slots)?;
        Ok((GlEnd::new(gl_end), CudaEnd::new(cuda_end)))
    }
}

/// A slot's typed handles, as the core takes them.
struct TypedSlot<S>(S);

impl<S: Resources<Api = OpenGl>> Handles for TypedSlot<S> {
    fn collect(&self, registry: &Registry<OpenGl>, into: &mut Batch<OpenGl>) -> Result<()> {
        self.0.collect(AccessMode::ReadWrite, registry, into)
    }
}

pub(super) fn no_timeout<T>(outcome: Option<T>) -> T {
    outcome.expect("a wait with no time-out does not time out")
}
