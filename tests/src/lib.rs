//! The suite's runner and fixtures. `docs/testing.md` says how to use them.

pub mod gl_objects;
pub mod gl_state;
pub mod kernels;
#[cfg(doctest)]
mod manual;
pub mod observe;
pub mod part;
pub mod pattern;
pub mod programs;
pub mod rig;
pub mod runner;
pub mod simulator;

pub use anyhow::Result;
pub use rig::{Rig, Setup};
pub use runner::{Test, skip};

/// A test of `fn(&Rig)`, run on each transport or on those named.
#[macro_export]
macro_rules! on {
    (each, $test:ident) => {
        $crate::on!([Shared, Registered, Staged], $test)
    };
    ([$($transport:ident),*], $test:ident) => {
        $crate::Test::with_rig(module_path!(), stringify!($test), $test, &[$(Some(gl_cuda::Transport::$transport)),*])
    };
    (default, $test:ident) => {
        $crate::Test::with_rig(module_path!(), stringify!($test), $test, &[None])
    };
}

/// A test of `fn()`, which sets up what it needs.
#[macro_export]
macro_rules! bare {
    ($test:ident) => {
        $crate::Test::bare(module_path!(), stringify!($test), $test)
    };
}

/// Asserts that a result is this variant of `Error`, and that its message has these words.
#[macro_export]
macro_rules! assert_error {
    ($result:expr, $variant:ident $(, $words:expr)* $(,)?) => {
        match $result.map(drop) {
            Err(error @ gl_cuda::Error::$variant { .. }) => {
                let _message = error.to_string();
                $(assert!(_message.contains($words), "{_message:?} lacks {:?}", $words);)*
            }
            other => panic!("expected {}, got {other:?}", stringify!($variant)),
        }
    };
}
