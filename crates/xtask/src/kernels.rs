//! Compiles each `.cu` file to the PTX that is committed beside it.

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
const ARCHITECTURE: &std::ffi::CStr = c"--gpu-architecture=compute_70";

fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    Ok(glob::glob(&format!("{folder}/{pattern}"))?.collect::<Result<_, _>>()?)
}

/// The first line of a PTX file, which ties it to its source.
fn stamp(source: &str) -> String {
    format!(
        "// Made by `cargo xtask kernels` from a source with the CRC {:08x}.\n",
        crc32fast::hash(source.as_bytes())
    )
}

/// Every kernel file, and whether its PTX is up to date.
pub fn survey() -> Result<Vec<(PathBuf, bool)>> {
    let files = [matches(root(), "examples/*/src/*.cu")?, matches(root(), "*/src/*.cu")?].concat();
    let check = |file: PathBuf| {
        let ptx = fs::read_to_string(file.with_extension("ptx")).unwrap_or_default();
        let is_fresh = ptx.starts_with(&stamp(&fs::read_to_string(&file)?));
        Ok((file, is_fresh))
    };
    files.into_iter().map(check).collect()
}

/// Compiles those that are not up to date.
pub fn compile_stale() -> Result<()> {
    for (file, _) in survey()?.into_iter().filter(|it| !it.1) {
        let source = fs::read_to_string(&file)?;
        let ptx = compile(&source).with_context(|| file.display().to_string())?;
        fs::write(file.with_extension("ptx"), stamp(&source) + &ptx)?;
        // The simulator's build looks for new kernel files when its script is newer than it.
        let script =
            fs::File::options().append(true).open(root().join("crates/gl-cuda-sim/build.rs"))?;
        script.set_modified(std::time::SystemTime::now())?;
        println!("compiled {}", file.display());
    }
    Ok(())
}

fn compile(source: &str) -> Result<String> {
    type Program = *mut c_void;
    type Texts = *const *const c_char;
    let folder = wheel(NVRTC, None)?.join("nvidia/cuda_nvrtc");
    let mut files =
        [matches(&folder, "*/*nvrtc-builtins*")?, matches(&folder, "*/*nvrtc[.6]*")?].concat();
    files.retain(|file| !file.to_string_lossy().ends_with(".h"));
    let source = CString::new(source)?;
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
            create(&mut program, source.as_ptr(), c"kernels.cu".as_ptr(), 0, null(), null()) == 0,
            "NVRTC does not start"
        );
        let status = nvrtc
            .get::<unsafe extern "C" fn(Program, i32, Texts) -> i32>("nvrtcCompileProgram")?(
            program,
            1,
            &ARCHITECTURE.as_ptr(),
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
        text("PTX")
    }
}
