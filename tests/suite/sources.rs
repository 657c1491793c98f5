//! What must agree with something else in the source tree.

use crate::matrix::{carries, exists, targets};
use anyhow::Context;
use gl_cuda::{Format, Target, Transport};
use gl_cuda_tests::{Result, Test, bare, programs, skip};
use std::{fmt::Write, fs, process::Command};
use xtask::root;

pub const TESTS: &[Test] = &[
    bare!(ptx_is_up_to_date),
    bare!(first_kernel_page_shows_the_files_that_are_tested),
    bare!(docs_list_the_formats_and_targets_that_the_matrix_proves),
    bare!(bindings_match_nvidias_headers),
    #[cfg(unix)]
    bare!(failed_download_fails_the_header_test),
    #[cfg(unix)]
    bare!(cudarc_builds_beside_an_nvcc_that_it_does_not_know),
    bare!(cargo_bench_runs_no_test_harness),
    bare!(benchmark_checks_its_results).long(),
];

fn ptx_is_up_to_date() -> Result<()> {
    programs::require_source()?;
    let kernels = xtask::kernels::survey()?;
    assert!(
        !kernels.is_empty() && kernels.iter().all(|kernel| kernel.1),
        "run `cargo xtask kernels`: {kernels:?}"
    );
    Ok(())
}

fn first_kernel_page_shows_the_files_that_are_tested() -> Result<()> {
    programs::require_source()?;
    let page = fs::read_to_string(root().join("docs/first-kernel.md"))?;
    for file in ["paint.cu", "src/main.rs"] {
        let text = fs::read_to_string(root().join("examples/first-kernel").join(file))?;
        assert!(
            page.contains(&format!("\n{text}```")),
            "docs/first-kernel.md should have:\n{text}"
        );
    }
    Ok(())
}

fn docs_list_the_formats_and_targets_that_the_matrix_proves() -> Result<()> {
    programs::require_source()?;
    let columns = |target, format: Format| {
        let cell = |works| if works { "yes" } else { "no" };
        let created = Transport::ALL
            .iter()
            .map(|&it| cell(exists(target, format) && carries(it, target, format)));
        created.chain([cell(exists(target, format))]).collect::<Vec<_>>().join(" | ")
    };
    let format_row = |&format: &Format| {
        format!(
            "| `{format:?}` | {format} | `{}` | {} |\n",
            format.texel_type(),
            columns(Some(Target::Tex2d), format)
        )
    };
    let target_row = |target: Option<Target>| {
        format!(
            "| `{}` | {} |\n",
            target.map_or("Renderbuffer".into(), |it| format!("{it:?}")),
            columns(target, Format::Rgba8)
        )
    };
    let page = fs::read_to_string(root().join("docs/formats.md"))?;
    for table in [
        Format::ALL.iter().map(format_row).collect::<String>(),
        targets().map(target_row).collect(),
    ] {
        assert!(
            page.contains(&format!("---|\n{table}\n")),
            "docs/formats.md should have:\n{table}"
        );
    }
    Ok(())
}

fn c_type(rust: &str) -> String {
    match rust.trim() {
        "c_uint" => "unsigned".into(),
        "c_int" => "int".into(),
        "usize" => "size_t".into(),
        "*const c_char" => "const char*".into(),
        other => other.strip_prefix("*mut ").map_or(other.into(), |pointee| c_type(pointee) + "*"),
    }
}

/// Turns the source of gl-cuda-sys into C++ assertions, and compiles them against the headers.
fn bindings_match_nvidias_headers() -> Result<()> {
    programs::require_source()?;
    if !cfg!(unix) {
        return skip("it needs a Unix compiler");
    }
    // Only the Windows wheel has cudaD3D9.h.
    let wheel = xtask::wheel("nvidia-cuda-runtime-cu12==12.9.79", Some("win_amd64"))
        .context("pip could not download NVIDIA's headers")?;
    let headers = wheel.join("nvidia/cuda_runtime/include");
    let source = |file: &str| fs::read_to_string(root().join("crates/gl-cuda-sys/src").join(file));
    let mut checks = String::from(
        "#include <cstdint>\n#include <cstdlib>\n#include <string_view>\n#include <type_traits>\n#define _WIN32\n#define __stdcall\n\
         typedef unsigned GLuint, GLenum; struct IDirect3DDevice9; struct IDirect3DResource9; struct IDirect3DVertexBuffer9;\n\
         #include <cuda.h>\n#include <cudaGL.h>\n#include <cudaD3D9.h>\n#define TEXT(x) #x\n#define SYMBOL(x) std::string_view(TEXT(x))\n",
    );
    let tables = source("tables.rs")?;
    for declaration in tables.split(';').filter(|it| it.contains(" = \"cu")) {
        let [before, symbol, parameters] = declaration.split('"').collect::<Vec<_>>()[..] else {
            panic!("{declaration}")
        };
        let name = before.split_whitespace().rev().nth(1).unwrap();
        let types: Vec<_> = parameters
            .split([',', ')'])
            .filter_map(|it| Some(c_type(it.split_once(':')?.1)))
            .collect();
        writeln!(
            checks,
            "static_assert(std::is_same_v<decltype(&{name}), CUresult (*)({})> && SYMBOL({name}) == \"{symbol}\");",
            types.join(", ")
        )?;
    }
    for (name, value) in source("result.rs")?
        .lines()
        .filter_map(|it| it.trim().strip_suffix(',')?.split_once(" = "))
        .filter(|it| it.1.parse::<u32>().is_ok())
    {
        writeln!(checks, "static_assert(CUDA_{name} == {value});")?;
    }
    for line in source("types.rs")?.lines().filter_map(|it| it.strip_prefix("pub const ")) {
        writeln!(
            checks,
            "static_assert({} == {});",
            line.split(':').next().unwrap(),
            line.split(['=', ';']).nth(1).unwrap()
        )?;
    }
    checks += "static_assert(sizeof(CUresult) == 4 && sizeof(CUdevice) == 4 && sizeof(CUdeviceptr) == 8 && sizeof(CUGLDeviceList) == 4);";
    assert_eq!(checks.matches("is_same_v").count(), 21);
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("GL"))?;
    for (file, text) in [("GL/gl.h", ""), ("d3d9.h", ""), ("checks.cpp", &checks)] {
        fs::write(folder.path().join(file), text)?;
    }
    programs::succeeds(
        Command::new("c++")
            .args(["-std=c++17", "-fsyntax-only", "-I.", "checks.cpp", "-I"])
            .arg(headers)
            .current_dir(&folder),
    )
    .map(drop)
}

#[cfg(unix)]
fn failed_download_fails_the_header_test() -> Result<()> {
    programs::require_source()?;
    let without_headers = tempfile::tempdir()?;
    let mut suite = Command::new(std::env::current_exe()?);
    suite.arg("bindings_match_nvidias_headers");
    // It must run as the whole suite does, and not as one of its workers.
    suite.env_remove("GL_CUDA_TEST_WORKER");
    suite.env("CARGO_TARGET_DIR", without_headers.path());
    suite.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", without_headers.path());
    let output = suite.output()?;
    let report = String::from_utf8(output.stdout)?;
    assert!(!output.status.success() && report.contains("could not download"), "{report}");
    Ok(())
}

#[cfg(unix)]
fn cudarc_builds_beside_an_nvcc_that_it_does_not_know() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    const VERSION: &str = "CUDARC_CUDA_VERSION";
    const NVCC: &str = "#!/bin/sh
        echo 'nvcc: NVIDIA (R) Cuda compiler driver'
        echo 'Copyright'
        echo 'Built on'
        echo 'Cuda compilation tools, release 99.5, V99.5.0'";

    programs::require_source()?;
    let folder = tempfile::tempdir()?;
    let nvcc = folder.path().join("nvcc");
    fs::write(&nvcc, NVCC)?;
    fs::set_permissions(&nvcc, fs::Permissions::from_mode(0o755))?;
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH")?);
    let check_cudarc = || {
        let mut cargo = xtask::cargo();
        cargo.args(["check", "--offline", "--package", "cudarc"]);
        cargo.env("PATH", &path).env_remove(VERSION);
        // In the usual folder, cudarc's build script would not run again.
        cargo.env("CARGO_TARGET_DIR", folder.path().join("target"));
        cargo
    };

    // Cargo reads no .cargo/config.toml of ours when it starts elsewhere, so cudarc asks our nvcc.
    let mut outside = check_cudarc();
    outside.current_dir(&folder).arg("--manifest-path").arg(root().join("Cargo.toml"));
    let complaint = String::from_utf8(outside.output()?.stderr)?;
    assert!(complaint.contains("Unsupported cuda toolkit version: `99.5`"), "{complaint}");

    programs::succeeds(&mut check_cudarc()).map(drop)
}

/// A test harness would refuse the benchmark's flags, such as `--check`.
fn cargo_bench_runs_no_test_harness() -> Result<()> {
    programs::require_source()?;
    let metadata =
        xtask::output(xtask::cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let is_benched_by_default = |target: &&serde_json::Value| {
        matches!(target["kind"][0].as_str(), Some("lib" | "cdylib" | "bin"))
    };
    for package in metadata["packages"].as_array().unwrap() {
        let targets = package["targets"].as_array().unwrap();
        let manifest = package["manifest_path"].as_str().unwrap();
        // Cargo's metadata leaves this setting out.
        let opted_out = fs::read_to_string(manifest)?.matches("\nbench = false").count();
        assert_eq!(
            opted_out,
            targets.iter().filter(is_benched_by_default).count(),
            "each library and program in {manifest} needs `bench = false`"
        );
    }
    Ok(())
}

fn benchmark_checks_its_results() -> Result<()> {
    programs::require_source()?;
    let built = xtask::artifacts(xtask::cargo().args([
        "build",
        "--release",
        "--workspace",
        "--bench",
        "hand_over",
    ]))?;
    let benchmark = xtask::find(&built, "hand_over")?;
    for cases in ["1080p", "call/pixels", "sweep/small/Tex2d/"] {
        let json = tempfile::NamedTempFile::new()?;
        let mut smoke = Command::new(&benchmark);
        programs::succeeds(smoke.args(["--smoke", cases, "--json"]).arg(json.path()))?;
        let report: serde_json::Value = serde_json::from_reader(json.reopen()?)?;
        let rows = report["results"].as_array().expect("the report has a list of results");
        assert!(rows.len() > 10 && rows.iter().all(|row| row["verified"] == true), "{cases}");
    }
    Ok(())
}
