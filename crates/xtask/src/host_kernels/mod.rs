//! Compiles a user's `.cu` files for the host, as libraries that the simulator loads.

mod scan;

use crate::{kernels, root};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeMap,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Builds each of `files` into `folder`, under the names that the simulator looks for.
pub fn compile(files: &[PathBuf], folder: &Path) -> Result<()> {
    let headers = folder.join("include");
    fs::create_dir_all(&headers)?;
    for name in kernels::IMPLIED_HEADERS {
        fs::write(headers.join(name), "")?;
    }
    // The scan refuses this name, and says why.
    fs::write(headers.join("cooperative_groups.h"), "")?;

    let mut compiled = Vec::new();
    let mut file_of_kernel = BTreeMap::new();
    for file in files {
        let crc = kernels::crc(&kernels::read_source(file)?);
        let canonical = file.canonicalize()?;
        if compiled.contains(&canonical) {
            continue;
        }
        let source = preprocess(file, &headers)?;
        let found = scan::kernels(&source)?;
        ensure!(
            !found.is_empty(),
            "{} has no kernel that is declared `extern \"C\" __global__`",
            file.display()
        );
        for kernel in &found {
            if let Some(other) = file_of_kernel.insert(kernel.name.clone(), file) {
                bail!(
                    "{} and {} both have a kernel `{}`. The simulator finds yours by name, so rename one.",
                    other.display(),
                    file.display(),
                    kernel.name
                );
            }
        }
        let library = libloading::library_filename(format!("kernels{}", compiled.len()));
        let source = source.replace("__global__", "") + &table(&found, crc)?;
        link(&source, &folder.join(library)).with_context(|| does_not_compile(file))?;
        compiled.push(canonical);
    }
    Ok(())
}

fn does_not_compile(file: &Path) -> String {
    format!(
        "{} does not compile for the simulator, which has only a part of CUDA (see docs/first-kernel.md)",
        file.display()
    )
}

fn compiler() -> Command {
    let mut command = Command::new(std::env::var_os("CXX").unwrap_or("g++".into()));
    command.args(["-std=c++17", "-O2", "-w", "-fsigned-char"]);
    command.args(cfg!(unix).then_some("-fPIC"));
    command
}

/// Runs the compiler. Its complaints become the error.
fn run(compiler: &mut Command) -> Result<Vec<u8>> {
    let output = compiler.output().with_context(|| {
        format!("{:?} could not be run; set CXX to GCC or Clang", compiler.get_program())
    })?;
    ensure!(output.status.success(), "\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(output.stdout)
}

fn preprocess(file: &Path, headers: &Path) -> Result<String> {
    let mut command = compiler();
    // A file must take the branches that it takes on a GPU. `__global__` stays, for the scan.
    command.args(["-E", "-D__CUDACC__", "-D__CUDA_ARCH__=700", "-D__global__=__global__"]);
    command.arg("-I").arg(headers);
    command.arg("-include").arg(root().join("crates/gl-cuda-sim/host/cuda_on_host.h"));
    command.args(["-x", "c++"]).arg(std::path::absolute(file)?);
    let source = run(&mut command).with_context(|| does_not_compile(file))?;
    Ok(String::from_utf8_lossy(&source).into())
}

/// The function through which the simulator finds a library's kernels.
fn table(kernels: &[scan::Kernel], crc: u32) -> Result<String> {
    let mut rows = String::new();
    for scan::Kernel { name, path } in kernels {
        writeln!(rows, r#"gl_cuda_sim::describe<{path}>("{name}", "{crc:08x}"),"#)?;
    }
    let export = if cfg!(windows) { "dllexport" } else { r#"visibility("default")"# };
    Ok(format!(
        r#"
# 1 "the table of kernels"
extern "C" __attribute__(({export})) const gl_cuda_sim::Kernel* sim_kernels() {{
    static const gl_cuda_sim::Kernel table[] = {{ {rows} {{}} }};
    return table;
}}
"#
    ))
}

fn link(preprocessed: &str, library: &Path) -> Result<()> {
    let source = library.with_extension("ii");
    fs::write(&source, preprocessed)?;
    let mut command = compiler();
    // Hidden, so that a kernel never resolves to a function of that name elsewhere in the process.
    command.args(["-shared", "-fvisibility=hidden", "-fno-strict-aliasing"]);
    command.arg(if cfg!(windows) { "-static" } else { "-Wl,--no-undefined" });
    run(command.arg(source).arg("-o").arg(library)).map(drop)
}
