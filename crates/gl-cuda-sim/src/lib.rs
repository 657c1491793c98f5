//! A stand-in for the CUDA driver, and for Vulkan and GL's sharing extensions, on top of a real GL.
//!
//! It answers as the real driver does. Where that leaves a mistake undefined, this makes it show:
//! memory moves at each map and is gone after unmap, and a stream's work is held back until
//! something orders it. `docs/testing.md` has the rest.

#![allow(non_snake_case)]

/// Exports driver functions. Each body runs under the simulator's lock, with the state as `$sim`.
///
/// `needs` is what the call requires of the thread's context. The bodies trust their caller's
/// pointers as the real driver does, which is the safety argument for all of them.
macro_rules! driver {
    ($sim:ident; $($needs:ident fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($argument: $type),*) -> gl_cuda_sys::CUresult {
            if crate::exit::CUDA.has_ended() && !stringify!($name).starts_with("cuGetError") {
                return crate::state::DEINITIALIZED;
            }
            crate::state::call(crate::state::Needs::$needs, |$sim| {
                let _ = &$sim;
                // SAFETY: see the macro.
                #[allow(unused_unsafe)]
                unsafe { $body }
            })
        }
    )*};
}

mod array;
mod capture;
mod context;
mod control;
mod exit;
mod gl;
mod graphics;
mod kernel;
mod memory;
mod reset;
mod shared;
mod state;
mod stream;
#[cfg(windows)]
mod windows;
