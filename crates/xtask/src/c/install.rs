//! Builds the C libraries, and installs them with their headers and package files.

use super::source;
use anstream::{eprint, println};
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use xtask::{cargo, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What all releases have in common that a program can run on without being rebuilt.
fn series() -> &'static str {
    match env!("CARGO_PKG_VERSION_MAJOR") {
        "0" => concat!("0.", env!("CARGO_PKG_VERSION_MINOR")),
        major => major,
    }
}

/// The libraries' paths under a prefix.
pub struct Files {
    pub shared: String,
    /// What a linker is given for the shared library: a link to it, or its import library.
    pub link: &'static str,
    pub archive: &'static str,
    is_windows: bool,
}

impl Files {
    fn of(target: Option<&str>) -> Self {
        let is_windows = target.map_or(cfg!(windows), |it| it.contains("windows"));
        let is_msvc = target.map_or(cfg!(target_env = "msvc"), |it| it.ends_with("msvc"));
        let dll = "bin/glcuda.dll".into();
        let (shared, link, archive) = if is_msvc {
            (dll, "lib/glcuda.dll.lib", "lib/glcuda.lib")
        } else if is_windows {
            (dll, "lib/libglcuda.dll.a", "lib/libglcuda.a")
        } else {
            (format!("lib/libglcuda.so.{}", series()), "lib/libglcuda.so", "lib/libglcuda.a")
        };
        Self { shared, link, archive, is_windows }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the folder of the libraries, and the system's libraries that the static one needs.
fn build(files: &Files, profile: &str, target: Option<&str>) -> Result<(PathBuf, String)> {
    let mut command = cargo();
    command
        .args(["rustc", "--package=gl-cuda-c", "--crate-type=cdylib,staticlib"])
        .args(["--message-format=json", "--profile", profile])
        .args(target.map(|target| format!("--target={target}")))
        .args(["--", "--print=native-static-libs"]);
    if !files.is_windows {
        command.arg(format!("-Clink-arg=-Wl,-soname,{}", file_name(&files.shared)));
    }
    let output = command.stderr(Stdio::inherit()).output()?;
    let mut folder = None;
    let mut system_libraries = None;
    for line in String::from_utf8(output.stdout)?.lines() {
        let event: serde_json::Value = serde_json::from_str(line)?;
        let message = &event["message"];
        let text = message["message"].as_str().unwrap_or_default();
        if let Some(list) = text.strip_prefix("native-static-libs: ") {
            system_libraries = Some(list.to_owned());
        } else if message["level"] == "error" || message["level"] == "warning" {
            eprint!("{}", message["rendered"].as_str().unwrap_or(text));
        } else if event["target"]["name"] == "glcuda"
            && let Some(file) = event["filenames"][0].as_str()
        {
            folder = Some(Path::new(file).with_file_name(""));
        }
    }
    ensure!(output.status.success(), "the C libraries could not be built");
    folder.zip(system_libraries).context("cargo did not say what it has built")
}

/// Gives a file's path with its folder made. A file that is there goes first, since writing into a
/// library would crash the programs that have it loaded.
fn make_room(path: PathBuf) -> Result<PathBuf> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder).with_context(|| format!("{} cannot be made", folder.display()))?;
    if path.symlink_metadata().is_ok() {
        fs::remove_file(&path).with_context(|| format!("{} cannot be replaced", path.display()))?;
    }
    Ok(path)
}

fn copy(from: &Path, to: PathBuf) -> Result<()> {
    let to = make_room(to)?;
    fs::copy(from, &to).with_context(|| format!("{} cannot be written", to.display()))?;
    Ok(())
}

/// Rust's static libraries export all of its runtime, which would clash with any other Rust library
/// in the program. This makes one object of the archive, in which only our functions are global.
fn copy_with_own_symbols_only(archive: &Path, to: PathBuf) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let object = folder.path().join("glcuda.o");
    let roots = super::header::functions()?.into_iter().map(|name| format!("--undefined={name}"));
    run(Command::new("ld")
        .args(["--relocatable", "--gc-sections", "--force-group-allocation"])
        .args(roots)
        .arg(archive)
        .arg("-o")
        .arg(&object))?;
    // The standard library's bitcode would make the tools take the object for one of LLVM's.
    run(Command::new("objcopy")
        .args(["--wildcard", "--keep-global-symbol=glcuda_*", "--remove-section=.llvm*"])
        .args(["--strip-debug", "--strip-unneeded"])
        .arg(&object))?;
    run(Command::new("ar").arg("crsD").arg(make_room(to)?).arg(object))
}

fn install_libraries(built: &Path, prefix: &Path, files: &Files) -> Result<()> {
    let from = |path| built.join(file_name(path));
    if files.is_windows {
        let all = [files.shared.as_str(), files.link, files.archive];
        return all.into_iter().try_for_each(|path| copy(&from(path), prefix.join(path)));
    }
    copy(&from(files.link), prefix.join(&files.shared))?;
    #[cfg(unix)]
    std::os::unix::fs::symlink(file_name(&files.shared), make_room(prefix.join(files.link))?)?;
    copy_with_own_symbols_only(&from(files.archive), prefix.join(files.archive))
}

fn install_package_files(prefix: &Path, files: &Files, system_libraries: &str) -> Result<()> {
    // MSVC's list ends with an option for the C runtime, which CMake would take for a path.
    let system_libraries = system_libraries.replace("/defaultlib:", "");
    let values = [
        ("@version@", VERSION),
        ("@series@", series()),
        ("@shared@", &files.shared),
        ("@link@", files.link),
        ("@static@", files.archive),
        ("@system_libraries@", &system_libraries),
    ];
    for (template, folder) in [
        ("gl-cuda.pc", "lib/pkgconfig"),
        ("cmake/gl-cuda-config.cmake", "lib/cmake/gl-cuda"),
        ("cmake/gl-cuda-config-version.cmake", "lib/cmake/gl-cuda"),
    ] {
        let text = fs::read_to_string(source(&format!("{template}.in")))?;
        let text = values.iter().fold(text, |text, (name, value)| text.replace(name, value));
        fs::write(make_room(prefix.join(folder).join(file_name(template)))?, text)?;
    }
    Ok(())
}

/// `profile` is cargo's, and `target` a triple for another system than this one.
pub fn install(prefix: &Path, profile: &str, target: Option<&str>) -> Result<Files> {
    let files = Files::of(target);
    let (built, system_libraries) = build(&files, profile, target)?;
    install_libraries(&built, prefix, &files)?;
    for header in ["include/gl_cuda.h", "include/gl_cuda.hpp"] {
        copy(&source(header), prefix.join(header))?;
    }
    install_package_files(prefix, &files, &system_libraries)?;
    println!("gl-cuda {VERSION} for C and C++ is installed in {}", prefix.display());
    Ok(files)
}
