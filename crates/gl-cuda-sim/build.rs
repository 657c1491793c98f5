//! Compiles every kernel of the workspace for the host, from the `.cu` file that its PTX comes from.

#[allow(dead_code, reason = "the simulator uses the rest")]
#[path = "src/kernel/ptx.rs"]
mod ptx;

use std::{error::Error, fmt::Write, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(std::env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut source = String::from("#include \"cuda_on_host.h\"\n");
    let mut table = String::new();
    println!("cargo::rerun-if-changed=host");
    // A new kernel file comes with a new PTX, which `cargo xtask kernels` marks by touching this.
    println!("cargo::rerun-if-changed=build.rs");
    let patterns = [
        "examples/*/src/*.cu",
        "tests/src/*.cu",
        "benches/src/*.cu",
        "crates/gl-cuda/src/cuda/*.cu",
    ];
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let files =
        patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}"))).flatten();
    for (index, file) in files.enumerate() {
        let file = file?;
        println!("cargo::rerun-if-changed={}", file.display());
        let text = fs::read_to_string(&file)?;
        // A new kernel file has no PTX until `cargo xtask kernels` has run.
        let ptx_file = file.with_extension("ptx");
        println!("cargo::rerun-if-changed={}", ptx_file.display());
        let ptx = fs::read_to_string(ptx_file).unwrap_or_default();
        writeln!(source, "namespace file{index} {{\n{text}\n}}")?;
        for declaration in text.split("extern \"C\" __global__ void ").skip(1) {
            let name = declaration.split('(').next().unwrap_or_default();
            let entry = ptx::entries(&ptx).find(|entry| entry.name == name);
            let origin = entry.map(|entry| entry.crc()).unwrap_or_default();
            writeln!(table, r#"    describe<file{index}::{name}>("{name}", "{origin}"),"#)?;
        }
    }
    writeln!(source, "using namespace gl_cuda_sim;")?;
    writeln!(source, "static const Kernel table[] = {{\n{table}    {{}},\n}};")?;
    writeln!(source, "extern \"C\" const Kernel* sim_kernels() {{ return table; }}")?;
    let all = PathBuf::from(std::env::var("OUT_DIR")?).join("kernels.cpp");
    fs::write(&all, source)?;
    cc::Build::new()
        .cpp(true)
        .cpp_link_stdlib(None)
        .std("c++17")
        .opt_level(2)
        .flag_if_supported("-fno-exceptions")
        .flag_if_supported("-Wno-unknown-pragmas")
        .include("host")
        .file(all)
        .try_compile("kernels")?;
    Ok(())
}
