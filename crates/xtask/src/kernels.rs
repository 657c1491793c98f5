//! Compiles a `.cu` file, the project's or a user's, to the PTX beside it.

use crate::{root, wheel};
use anstream::println;
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::{
    ffi::{CString, c_char, c_void},
    fs,
    path::{Path, PathBuf},
    ptr::{null, null_mut},
};

/// An old compiler and an old architecture, since drivers take older PTX but never newer.
const NVRTC: &str = "nvidia-cuda-nvrtc-cu12==12.1.105";
const ARCHITECTURE: &str = "--gpu-architecture=compute_70";

/// The library's own kernels must load wherever the library does. So they are built for the oldest
/// GPUs that the compiler knows, and declare the PTX version of CUDA 11.0, which has all they use.
const LIBRARY_FOLDER: &str = "crates/gl-cuda/src/cuda";
const LIBRARY_ARCHITECTURE: &str = "--gpu-architecture=compute_50";
const COMPILERS_VERSION: &str = "\n.version 8.1\n";
const LIBRARY_VERSION: &str = "\n.version 7.0\n";

/// Headers that `.cu` files include by habit. NVRTC and the simulator have what kernels need of them
/// built in, so both are given empty ones.
pub(crate) const IMPLIED_HEADERS: &[&str] = &[
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_launch_parameters.h",
    "surface_functions.h",
    "vector_functions.h",
    "vector_types.h",
];

/// NVRTC has no C library either, but has the functions of these built in.
const C_HEADERS: &[&str] = &["math.h", "cmath", "stdio.h", "cstdio", "stddef.h", "cstddef"];

const STDINT: &str = "#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
";

/// A `.cu` file's text, without what differs between editors: a byte order mark, and CRLF.
pub(crate) fn read_source(file: &Path) -> Result<String> {
    let bytes = fs::read(file).with_context(|| format!("{} cannot be read", file.display()))?;
    ensure!(!bytes.contains(&0), "{} is UTF-16, or not text. Save it as UTF-8.", file.display());
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What ties PTX to its source.
pub(crate) fn crc(source: &str) -> u32 {
    crc32fast::hash(source.as_bytes())
}

fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    Ok(glob::glob(&format!("{folder}/{pattern}"))?.collect::<Result<_, _>>()?)
}

/// The first line of a PTX file, which ties it to its source. The simulator reads it too.
fn stamp(source: &str) -> String {
    format!("// Made by `cargo xtask kernels` from a source with the CRC {:08x}.\n", crc(source))
}

/// Every kernel file, and whether its PTX is up to date.
pub fn survey() -> Result<Vec<(PathBuf, bool)>> {
    let files = [
        matches(root(), "examples/*/src/*.cu")?,
        matches(root(), "*/src/*.cu")?,
        matches(&root().join(LIBRARY_FOLDER), "*.cu")?,
    ]
    .concat();
    let check = |file: PathBuf| {
        let ptx = fs::read_to_string(file.with_extension("ptx")).unwrap_or_default();
        let is_fresh = ptx.starts_with(&stamp(&read_source(&file)?));
        Ok((file, is_fresh))
    };
    files.into_iter().map(check).collect()
}

/// Compiles those that are not up to date.
pub fn compile_stale() -> Result<()> {
    for (file, _) in survey()?.into_iter().filter(|it| !it.1) {
        compile_file(&file)?;
        // The simulator's build looks for new kernel files when its script is newer than it.
        let script =
            fs::File::options().append(true).open(root().join("crates/gl-cuda-sim/build.rs"))?;
        script.set_modified(std::time::SystemTime::now())?;
    }
    Ok(())
}

/// Compiles any `.cu` file to a `.ptx` file beside it.
pub fn compile_file(file: &Path) -> Result<()> {
    let output = file.with_extension("ptx");
    ensure!(output != file, "{} is PTX already. Name the .cu file.", file.display());
    let source = read_source(file)?;
    let ptx = compile(&source, file).with_context(|| format!("compiling {}", file.display()))?;
    fs::write(&output, stamp(&source) + &ptx)
        .with_context(|| format!("{} cannot be written", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}

/// A folder of stand-ins for the usual headers.
fn write_headers() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    for name in IMPLIED_HEADERS.iter().chain(C_HEADERS) {
        fs::write(folder.path().join(name), "")?;
    }
    for name in ["stdint.h", "cstdint"] {
        fs::write(folder.path().join(name), STDINT)?;
    }
    Ok(folder)
}

fn compile(source: &str, file: &Path) -> Result<String> {
    type Program = *mut c_void;
    type Texts = *const *const c_char;
    let folder = wheel(NVRTC, None)?.join("nvidia/cuda_nvrtc");
    let mut files =
        [matches(&folder, "*/*nvrtc-builtins*")?, matches(&folder, "*/*nvrtc[.6]*")?].concat();
    files.retain(|file| !file.to_string_lossy().ends_with(".h"));
    let source = CString::new(source)?;
    let name = CString::new(file.file_name().unwrap_or_default().as_encoded_bytes())?;
    let headers = write_headers()?;
    let include = |folder: &Path| CString::new(format!("--include-path={}", folder.display()));
    let is_librarys = std::path::absolute(file)?.with_file_name("").ends_with(LIBRARY_FOLDER);
    let options = [
        CString::new(if is_librarys { LIBRARY_ARCHITECTURE } else { ARCHITECTURE })?,
        include(&std::path::absolute(file)?.with_file_name(""))?,
        include(headers.path())?,
    ];
    let options = options.each_ref().map(|option| option.as_ptr());
    // SAFETY: these are NVRTC's files and the signatures of nvrtc.h, and each buffer has the size
    // that NVRTC has just given.
    unsafe {
        let libraries =
            files.iter().map(|file| Library::new(file)).collect::<Result<Vec<_>, _>>()?;
        let nvrtc = libraries.last().context("the wheel holds no NVRTC")?;
        let mut program = null_mut();
        let create = nvrtc.get::<unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            i32,
            Texts,
            Texts,
        ) -> i32>("nvrtcCreateProgram")?;
        ensure!(
            create(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()) == 0,
            "NVRTC does not start"
        );
        let status = nvrtc
            .get::<unsafe extern "C" fn(Program, i32, Texts) -> i32>("nvrtcCompileProgram")?(
            program,
            options.len() as i32,
            options.as_ptr(),
        );
        let text =
            |what: &str| -> Result<String> {
                let mut size = 0;
                nvrtc.get::<unsafe extern "C" fn(Program, *mut usize) -> i32>(format!(
                    "nvrtcGet{what}Size"
                ))?(program, &mut size);
                let mut bytes = vec![0; size];
                nvrtc.get::<unsafe extern "C" fn(Program, *mut u8) -> i32>(format!(
                    "nvrtcGet{what}"
                ))?(program, bytes.as_mut_ptr());
                Ok(String::from_utf8(bytes)?.trim_end_matches(['\0', '\n']).to_owned() + "\n")
            };
        ensure!(status == 0, "{}", text("ProgramLog")?);
        let ptx = text("PTX")?;
        Ok(if is_librarys { ptx.replacen(COMPILERS_VERSION, LIBRARY_VERSION, 1) } else { ptx })
    }
}
