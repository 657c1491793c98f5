//! Decides which host build stands for a kernel of a module, or tells the user why none does.
//!
//! The project's kernels are built in, and serve only the very PTX that is committed beside them: a
//! name alone could be a user's too. Any other PTX needs a library from `cargo xtask run --kernels`.

use super::{Kernel, ptx, say_once};
use crate::state::Outcome;
use gl_cuda_sys::CUresult;
use libloading::{Library, library_filename};
use std::{path::PathBuf, sync::LazyLock};

unsafe extern "C" {
    /// The table of the project's kernels, from `build.rs`.
    fn sim_kernels() -> *const Kernel;
}

/// # Safety
/// `first` starts a table that ends with a null name, and is never unloaded.
unsafe fn read_table(first: *const Kernel) -> impl Iterator<Item = &'static Kernel> {
    // SAFETY: the caller's promise, and nothing is read past the null name.
    (0..).map(move |index| unsafe { &*first.add(index) }).take_while(|it| !it.name.is_null())
}

static USERS_KERNELS: LazyLock<Vec<&Kernel>> = LazyLock::new(|| {
    load_users_kernels().unwrap_or_else(|error| {
        say_once(format!("the kernels from `--kernels` do not load: {error:?}"));
        Vec::new()
    })
});

/// xtask puts the libraries `kernels0`, `kernels1` and so on beside this run's copy of the simulator.
fn load_users_kernels() -> Result<Vec<&'static Kernel>, libloading::Error> {
    let mut kernels = Vec::new();
    let Some(simulator) = std::env::var_os("GL_CUDA_SIMULATOR").map(PathBuf::from) else {
        return Ok(kernels);
    };
    let files = (0..).map(|it| simulator.with_file_name(library_filename(format!("kernels{it}"))));
    for file in files.take_while(|file| file.exists()) {
        // SAFETY: xtask built the library with this function and `host/cuda_on_host.h`. Forgetting
        // the library keeps it loaded.
        unsafe {
            let library = Library::new(&file)?;
            let table = library.get::<unsafe extern "C" fn() -> *const Kernel>("sim_kernels")?();
            kernels.extend(read_table(table));
            std::mem::forget(library);
        }
    }
    Ok(kernels)
}

/// Whether it comes from `--kernels`.
pub fn is_users(kernel: &Kernel) -> bool {
    USERS_KERNELS.iter().any(|&it| std::ptr::eq(it, kernel))
}

/// The host build of the kernel `name` of a module.
pub fn find(module: &str, name: &str) -> Outcome<&'static Kernel> {
    let refuse = |reason: &str| {
        say_once(format!("cannot run the kernel `{name}`: {reason}"));
        CUresult::ERROR_NOT_SUPPORTED
    };
    if !module.contains(".version") {
        return Err(refuse("its module is not PTX. Compile it with `nvcc --ptx`."));
    }
    let Some(entry) = ptx::entries(module).find(|entry| entry.name == name) else {
        let mangled = format!("{}{name}", name.len());
        if ptx::entries(module).any(|it| it.name.starts_with("_Z") && it.name.contains(&mangled)) {
            say_once(format!(
                "the PTX has `{name}` only under a C++ name. Declare it `extern \"C\"`."
            ));
        }
        return Err(CUresult::ERROR_NOT_FOUND);
    };

    let users = USERS_KERNELS.iter().copied().find(|kernel| kernel.name() == name);
    if let Some(built_in) = find_built_in(&entry) {
        if users.is_some() {
            say_once(format!(
                "the program loaded gl-cuda's own PTX for `{name}`, so gl-cuda's kernel runs, and \
                 not the one from `--kernels`."
            ));
        }
        return Ok(built_in);
    }
    if name.starts_with("_Z") {
        return Err(refuse("`--kernels` takes only kernels that are declared `extern \"C\"`."));
    }
    let kernel = users.ok_or_else(|| {
        refuse(
            "the simulator runs source, not PTX, and was given no source for it. \
             Name its file: `cargo xtask run --kernels FILE.cu PROGRAM`.",
        )
    })?;
    if ptx::source_crc(module).is_some_and(|crc| crc != kernel.origin()) {
        return Err(refuse(
            "its PTX was made from another source than the file given to `--kernels`. \
             Run `cargo xtask kernels FILE.cu` again.",
        ));
    }
    if entry.parameter_sizes().is_some_and(|sizes| sizes != kernel.parameter_sizes()) {
        return Err(refuse(
            "it has other parameters in the PTX than in the file given to `--kernels`. \
             Compile the PTX again.",
        ));
    }
    Ok(kernel)
}

fn find_built_in(entry: &ptx::Entry) -> Option<&'static Kernel> {
    let crc = entry.crc();
    // SAFETY: `build.rs` ends the table with a null name, and it is part of this library.
    unsafe { read_table(sim_kernels()) }.find(|it| it.name() == entry.name && it.origin() == crc)
}
