//! Arrays that come from other libraries, and those that go to them.

mod array;
mod dtype;
mod foreign;
mod gpu;
mod host;
mod memory;
mod operand;
mod stream;
mod tensor;

pub use array::Array;
pub use dtype::Dtype;
pub use gpu::Gpu;
pub use memory::Memory;
pub use operand::{Input, Output};
pub use stream::Stream;
pub use tensor::{Form, Tensor};

use pyo3::{prelude::*, sync::PyOnceLock};

/// The Python module that knows each array library's habits.
fn libraries(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("gl_cuda._libraries").map(Bound::unbind));
    Ok(module?.bind(py))
}
