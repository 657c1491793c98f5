//! `gl_cuda._native`, the compiled part of the Python package. It converts arguments, exchanges
//! arrays, and runs a window, all on [`gl_cuda::dynamic`].
//!
//! The doc comments of the classes and their methods are Python's docstrings.

mod arguments;
mod arrays;
mod buffer;
mod calls;
mod capture;
mod conversion;
mod errors;
mod headless;
mod interop;
mod logging;
mod mapping;
mod presenter;
mod process;
mod reader;
mod resource;
mod session;
mod texture;
mod window;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use super::*;

    #[pymodule_export]
    use super::{
        arrays::Array,
        buffer::Buffer,
        capture::{Capture, CapturedFrame},
        interop::Interop,
        mapping::Mapping,
        presenter::{PresentedFrame, Presenter},
        texture::Texture,
        window::Window,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        logging::install();
        let at_exit = wrap_pyfunction!(before_exit, module)?;
        module.py().import("atexit")?.call_method1("register", (at_exit,))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}

/// Closes the windows while the drivers are still whole.
#[pyfunction]
fn before_exit(py: Python<'_>) {
    if process::is_forked() {
        process::skip_exit_handlers();
    } else {
        py.detach(window::close_all);
        logging::flush(py);
    }
    process::note_exit();
}
