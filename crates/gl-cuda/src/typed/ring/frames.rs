//! What each end has in hand: a slot to fill, or a frame to use.

use super::{CudaEnd, Direction, GlEnd, GlProduces, GlReceives, ToGl};
use crate::{
    backend::opengl::OpenGl,
    ring_core::{Payload, SlotTicket},
    typed::mapping::Cursor,
    typed::{Resources, Views},
    types::{Result, log_failure},
};
use cudarc::driver::CudaStream;
use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::{Duration, Instant},
};

const HOLDS_A_SLOT: &str = "a guard is made only for an end that holds a slot";

/// A slot that GL is filling. It dereferences to the slot's handles. Dropping it publishes nothing.
#[must_use = "call publish to send the frame"]
pub struct GlSlot<'r, D: GlProduces, S: Resources<Api = OpenGl>, V = ()>(
    pub(super) &'r mut GlEnd<D, S, V>,
);

impl<D: GlProduces, S: Resources<Api = OpenGl>, V> GlSlot<'_, D, S, V> {
    /// Sends the frame to CUDA, after all that GL was told to do so far. Returns its sequence number.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected), or as for
    /// [`Interop::map`](crate::Interop::map).
    pub fn publish(self, value: V) -> Result<u64> {
        self.0.core.publish(value)
    }
}

impl<D: GlProduces, S: Resources<Api = OpenGl>, V> Deref for GlSlot<'_, D, S, V> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0.core.filling().expect(HOLDS_A_SLOT).0
    }
}

impl<D: GlProduces, S: Resources<Api = OpenGl>, V> DerefMut for GlSlot<'_, D, S, V> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.0.core.filling_mut().expect(HOLDS_A_SLOT).0
    }
}

impl<D: GlProduces, S: Resources<Api = OpenGl> + fmt::Debug, V> fmt::Debug for GlSlot<'_, D, S, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GlSlot").field(&**self).finish()
    }
}

/// A frame that GL has received. It dereferences to the slot's handles.
///
/// This is only a borrow: the frame stays with GL until the next one is received, or
/// [`GlEnd::release`] is called.
#[derive(Debug)]
pub struct GlFrame<'r, D: GlReceives, S, V = ()> {
    pub(super) resources: &'r mut S,
    pub(super) value: &'r mut V,
    pub(super) sequence: u64,
    pub(super) published: Instant,
    pub(super) _direction: PhantomData<D>,
}

impl<D: GlReceives, S, V> GlFrame<'_, D, S, V> {
    /// Counts published frames from 0. A gap means dropped frames.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The time since it was published.
    pub fn age(&self) -> Duration {
        self.published.elapsed()
    }

    /// The value that it was published with.
    pub fn value(&self) -> &V {
        self.value
    }

    /// The value, to change or to take from.
    pub fn value_mut(&mut self) -> &mut V {
        self.value
    }
}

impl<D: GlReceives, S, V> Deref for GlFrame<'_, D, S, V> {
    type Target = S;

    fn deref(&self) -> &S {
        self.resources
    }
}

impl<D: GlReceives, S, V> DerefMut for GlFrame<'_, D, S, V> {
    fn deref_mut(&mut self) -> &mut S {
        self.resources
    }
}

macro_rules! cuda_guard {
    ($(#[$doc:meta])* $name:ident: $bound:ident) => {
        $(#[$doc])*
        pub struct $name<'r, D: $bound, S: Resources, V = ()> {
            end: &'r mut CudaEnd<D, S, V>,
            /// A map must end on the thread that began it.
            _not_send: PhantomData<*const ()>,
        }

        impl<'r, D: $bound, S: Resources, V> $name<'r, D, S, V> {
            pub(super) fn new(end: &'r mut CudaEnd<D, S, V>) -> Self {
                Self { end, _not_send: PhantomData }
            }

            fn payload(&mut self) -> &mut Payload<V> {
                self.end.core.held_mut().expect(HOLDS_A_SLOT)
            }

            /// A view of each object, arranged as the slot's handles are.
            pub fn get(&mut self) -> Views<'_, S> {
                S::views(&mut Cursor::new(&self.payload().cuda))
            }

            /// See [`Mapping::also_on`](crate::Mapping::also_on).
            ///
            /// # Errors
            /// As there.
            pub fn also_on(&mut self, stream: &Arc<CudaStream>) -> Result<()> {
                self.payload().cuda.also_on(stream.into())
            }
        }

        impl<D: $bound, S: Resources, V> fmt::Debug for $name<'_, D, S, V> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }

        impl<D: $bound, S: Resources, V> Drop for $name<'_, D, S, V> {
            fn drop(&mut self) {
                log_failure("dropping a ring's slot", self.end.core.finish(None));
            }
        }
    };
}

cuda_guard! {
    /// A slot that CUDA is filling. Dropping it publishes nothing.
    #[must_use = "call publish to send the frame"]
    CudaSlot: Direction
}

cuda_guard! {
    /// A frame that CUDA has received. Dropping it releases it.
    #[must_use = "dropping a frame releases it"]
    CudaFrame: GlProduces
}

impl<S: Resources, V> CudaSlot<'_, ToGl, S, V> {
    /// Sends the frame to GL, after the work queued on its streams. Returns its sequence number.
    ///
    /// # Errors
    /// If the GL end is [gone](crate::Error::Disconnected), a stream is capturing, or a kernel has
    /// faulted.
    pub fn publish(self, value: V) -> Result<u64> {
        self.end.core.finish(Some(value))
    }
}

impl<D: GlProduces, S: Resources, V> CudaFrame<'_, D, S, V> {
    fn ticket(&self) -> &SlotTicket<V> {
        self.end.core.held().expect(HOLDS_A_SLOT)
    }

    /// Counts published frames from 0. A gap means dropped frames.
    pub fn sequence(&self) -> u64 {
        self.ticket().sequence
    }

    /// The time since it was published.
    pub fn age(&self) -> Duration {
        self.ticket().published.elapsed()
    }

    /// The value that it was published with.
    pub fn value(&self) -> &V {
        self.ticket().payload.value.as_ref().expect("a frame has a value")
    }

    /// The value, to change or to take from. On a round trip it goes back to GL with the frame.
    pub fn value_mut(&mut self) -> &mut V {
        self.payload().value.as_mut().expect("a frame has a value")
    }

    /// Gives the slot back to GL, after the work queued on its streams.
    ///
    /// # Errors
    /// If a stream is capturing, or a kernel has faulted.
    pub fn release(self) -> Result<()> {
        self.end.core.finish(None).map(drop)
    }
}
