//! The other examples, and a user's own kernels on the simulator.

use gl_cuda_tests::{
    Result, Test, bare,
    programs::{self, exit_code_with_closed_pipe, fails, headless, path, succeeds, windowed},
    simulator, skip,
};
use std::{fs, path::PathBuf, process::Command};
use xtask::{root, simulator::Staged};

pub const TESTS: &[Test] = &[
    bare!(doctor_reports_a_correct_round_trip),
    bare!(capture_finds_the_right_depths),
    bare!(particles_shows_steps_of_its_worker),
    bare!(volume_shows_the_pixels_that_the_cpu_expects),
    bare!(egui_shows_what_cuda_drew),
    bare!(plugin_loads_and_unloads_a_hundred_times),
    bare!(plugin_host_notices_each_kind_of_leak),
    bare!(wgl_filters_in_a_bare_window),
    bare!(d3d9_mesh_draws_what_cuda_wrote),
    bare!(examples_finish_with_a_closed_pipe),
    bare!(first_kernel_paints_its_picture_by_the_commands_of_its_page),
    bare!(kernel_without_source_is_refused_by_name_even_after_a_run_with_it),
    bare!(users_kernel_with_a_name_of_ours_never_runs_our_code),
    bare!(kernel_files_run_as_editors_save_them),
    bare!(kernel_files_that_cannot_run_are_refused_with_the_cause),
    bare!(ptx_that_does_not_match_its_source_is_refused),
];

fn says(mut command: Command, arguments: &[&str], words: &str) -> Result<()> {
    let output = succeeds(command.args(arguments))?;
    anyhow::ensure!(output.contains(words), "{output:?} lacks {words:?}");
    Ok(())
}

fn doctor_reports_a_correct_round_trip() -> Result<()> {
    says(headless("doctor")?, &[], "Staged: correct")
}

fn capture_finds_the_right_depths() -> Result<()> {
    says(headless("capture")?, &[], "all 90 frames had the right depth")
}

fn particles_shows_steps_of_its_worker() -> Result<()> {
    says(windowed(path("particles")?)?, &["--points", "5000", "--frames", "10"], "showed 10 steps")
}

fn volume_shows_the_pixels_that_the_cpu_expects() -> Result<()> {
    says(windowed(path("volume")?)?, &["--check", "--frames", "3"], "checked 3 frames")
}

fn egui_shows_what_cuda_drew() -> Result<()> {
    if cfg!(windows) {
        return skip("it is not built for Wine");
    }
    says(windowed(path("egui")?)?, &["--check"], "the window shows CUDA's picture")
}

fn plugin_loads_and_unloads_a_hundred_times() -> Result<()> {
    says(headless("plugin-host")?, &[], "100 rounds")
}

fn plugin_host_notices_each_kind_of_leak() -> Result<()> {
    fails(headless("plugin-host")?.arg("--leak"), "leaked threads, handles, memory")
}

fn on_windows(name: &str, words: &str) -> Result<()> {
    if cfg!(windows) {
        says(windowed(path(name)?)?, &["--check"], words)
    } else {
        skip("it needs Windows")
    }
}

fn wgl_filters_in_a_bare_window() -> Result<()> {
    on_windows("wgl", "the window shows CUDA's picture")
}

fn d3d9_mesh_draws_what_cuda_wrote() -> Result<()> {
    on_windows("d3d9-mesh", "the window shows CUDA's mesh")
}

fn examples_finish_with_a_closed_pipe() -> Result<()> {
    let finishes = |mut command: Command, arguments: &[&str]| -> Result<()> {
        let code = exit_code_with_closed_pipe(command.args(arguments))?;
        anyhow::ensure!(code == Some(0), "{command:?} ended with {code:?}");
        Ok(())
    };
    for name in ["doctor", "capture", "plugin-host"] {
        finishes(headless(name)?, &[])?;
    }
    finishes(windowed(path("particles")?)?, &["--points", "5000", "--frames", "2"])?;
    finishes(windowed(path("volume")?)?, &["--check", "--frames", "1"])?;
    let with_check: &[&str] = if cfg!(windows) { &["wgl", "d3d9-mesh"] } else { &["egui"] };
    for name in with_check {
        finishes(windowed(path(name)?)?, &["--check"])?;
    }
    Ok(())
}

/// A user's folder, in which the program of docs/first-kernel.md runs.
struct Project(tempfile::TempDir);

/// The parameters and the body of a kernel that gives every pixel the colour `COLOUR`.
const FILL: &str = "(cudaSurfaceObject_t image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(COLOUR, image, x * 4, y);
}";

fn fill_kernel(name: &str, red: u8) -> String {
    let rest = FILL.replace("COLOUR", &format!("make_uchar4({red}, 2, 3, 255)"));
    format!("extern \"C\" __global__ void {name}{rest}\n")
}

impl Project {
    fn new() -> Result<Self> {
        programs::require_source()?;
        Ok(Self(tempfile::Builder::new().prefix("my kernels ").tempdir()?))
    }

    fn on_simulator() -> Result<Self> {
        simulator::require()?;
        Self::new()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.0.path().join(name);
        fs::write(&file, text)?;
        Ok(file)
    }

    /// `cargo xtask`, as from a shell: it must not take the suite's simulator for a GPU.
    fn xtask(&self) -> Result<Command> {
        let mut command = headless("xtask")?;
        if let Some(file) = std::env::var_os(xtask::simulator::STAGED_FILE).map(PathBuf::from) {
            let variable = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
            let paths = std::env::var_os(variable).unwrap_or_default();
            let others = std::env::split_paths(&paths).filter(|path| !file.starts_with(path));
            command.env(variable, std::env::join_paths(others)?);
        }
        command.current_dir(&self.0);
        Ok(command)
    }

    /// Writes `paint.cu`, and makes `paint.ptx` of it.
    fn compile(&self, source: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.write("paint.cu", source)?;
        succeeds(self.xtask()?.args(["kernels", "paint.cu"]))?;
        Ok(file)
    }

    /// The program on `paint.ptx`.
    fn program(&self, simulator: &Staged) -> Result<Command> {
        let mut command = headless("first-kernel")?;
        simulator.apply(command.arg("paint.ptx").current_dir(&self.0))?;
        Ok(command)
    }

    fn picture(&self) -> Result<image::RgbaImage> {
        Ok(image::open(self.0.path().join("picture.png"))?.into_rgba8())
    }
}

/// What `cargo xtask run --kernels` stages, from the suite's own build of the simulator.
fn simulator_with(kernels: &[PathBuf]) -> Result<Staged> {
    let library = path("xtask")?.with_file_name(libloading::library_filename("gl_cuda_sim"));
    Staged::new(&library)?.with_kernels(kernels)
}

fn first_kernel_paints_its_picture_by_the_commands_of_its_page() -> Result<()> {
    let project = Project::new()?;
    project.compile(fs::read(root().join("examples/first-kernel/paint.cu"))?)?;
    let mut run = project.xtask()?;
    run.args(["run", "--kernels", "paint.cu"]).arg(path("first-kernel")?).arg("paint.ptx");
    succeeds(&mut run)?;

    let picture = project.picture()?;
    assert_eq!(picture.dimensions(), (320, 200));
    for (x, y, pixel) in picture.enumerate_pixels() {
        let in_disc = x.abs_diff(160).pow(2) + y.abs_diff(100).pow(2) < 66 * 66;
        let expected = [255 * x / 320, 255 * y / 200, if in_disc { 255 } else { 0 }, 255];
        assert_eq!(pixel.0.map(u32::from), expected, "at {x}, {y}");
    }
    Ok(())
}

fn kernel_without_source_is_refused_by_name_even_after_a_run_with_it() -> Result<()> {
    let project = Project::on_simulator()?;
    let with_source = simulator_with(&[project.compile(fill_kernel("paint", 1))?])?;
    succeeds(&mut project.program(&with_source)?)?;

    let without = simulator_with(&[])?;
    fails(&mut project.program(&without)?, "cannot run the kernel `paint`")?;
    fails(&mut project.program(&without)?, "cargo xtask run --kernels FILE.cu")
}

fn users_kernel_with_a_name_of_ours_never_runs_our_code() -> Result<()> {
    const CHILD: &str = "GL_CUDA_TEST_USERS_PTX";
    // The page's program loads only `paint`, so a second suite stands in for the user's program.
    if let Some(file) = std::env::var_os(CHILD) {
        return launch_test_trap(file.into());
    }
    let project = Project::on_simulator()?;
    // The suite's own `test_trap` faults.
    let file = project.compile(r#"extern "C" __global__ void test_trap() {}"#)?;
    let run = |simulator: Staged| -> Result<(bool, String)> {
        let name = "examples::users_kernel_with_a_name_of_ours_never_runs_our_code\n";
        let mut worker = Command::new(std::env::current_exe()?);
        worker.env(CHILD, file.with_extension("ptx"));
        worker.stdin(fs::File::open(project.write("test", name)?)?);
        simulator.apply(&mut worker)?;
        let output = worker.output()?;
        Ok((output.status.success(), String::from_utf8(output.stderr)?))
    };

    let (has_run, errors) = run(simulator_with(std::slice::from_ref(&file))?)?;
    assert!(has_run && !errors.contains("simulator"), "{errors}");
    let (has_run, errors) = run(simulator_with(&[])?)?;
    assert!(!has_run && errors.contains("NOT_SUPPORTED"), "{errors}");
    assert_eq!(errors.matches("cannot run the kernel `test_trap`").count(), 1, "{errors}");
    Ok(())
}

fn launch_test_trap(ptx: PathBuf) -> Result<()> {
    use cudarc::driver::{CudaContext, LaunchConfig};
    let context = CudaContext::new(0)?;
    let module = context.load_module(cudarc::nvrtc::Ptx::from_file(ptx))?;
    // A second try must not repeat the simulator's message.
    let kernel =
        module.load_function("test_trap").or_else(|_| module.load_function("test_trap"))?;
    let stream = context.default_stream();
    // SAFETY: the kernel has no parameters, and touches no memory.
    unsafe { stream.launch_builder(&kernel).launch(LaunchConfig::for_num_elems(1)) }?;
    Ok(stream.synchronize()?)
}

fn kernel_files_run_as_editors_save_them() -> Result<()> {
    let project = Project::on_simulator()?;
    project.write("my colour.cuh", "__constant__ unsigned char green = 2;")?;
    let source = r#"#include <cuda_runtime.h>
        #include <stdint.h>
        #include "my colour.cuh"
        // extern "C" __global__ void old(int), which had __syncthreads() and a {
        /* extern "C" __global__ void older(__shared__ float*) */
        #if 0
        extern "C" __global__ void oldest() { __syncthreads(); }
        #endif
        struct Image { float first; float4 second; };
        template <class T> __global__ void generic(T* out) { *out = '}'; }
        __host__ __device__ __forceinline__ uint8_t red() {
        #ifdef __CUDA_ARCH__
            return min((unsigned)sizeof(Image), 200);
        #else
            return 0;
        #endif
        }
        #define COLOUR make_uchar4(red(), green, 3, 255)
        namespace mine { extern "C" {
        __global__ void __launch_bounds__(256, 2) paint(cudaSurfaceObject_t, int, int);
        __global__ void __launch_bounds__(256, 2)
        paint FILL
        } }
        "#;
    let source = format!("\u{feff}{}", source.replace("FILL", FILL).replace('\n', "\r\n"));
    let file = project.compile(source)?;
    let other = project.write("other.cu", fill_kernel("other", 9))?;
    succeeds(&mut project.program(&simulator_with(&[other, file.clone(), file])?)?)?;
    assert!(project.picture()?.pixels().all(|pixel| pixel.0 == [32, 2, 3, 255]));
    Ok(())
}

fn kernel_files_that_cannot_run_are_refused_with_the_cause() -> Result<()> {
    let project = Project::on_simulator()?;
    let refuses = |files: &[PathBuf], words: &str| {
        let error = format!("{:#}", simulator_with(files).err().expect(words));
        assert!(error.contains(words), "{error:?} lacks {words:?}");
    };
    let kernel =
        |body: &str| format!("extern \"C\" __global__ void paint(int* out) {{\n{body}\n}}");
    for (source, words) in [
        (kernel("__syncthreads();"), "paint.cu:2: the simulator cannot run `__syncthreads`"),
        (kernel("__shared__ int tile[4];"), "`__shared__`"),
        (kernel("#ifdef __CUDA_ARCH__\n__syncwarp();\n#endif"), "`__syncwarp`"),
        (kernel("*out = __shfl_down_sync(~0u, *out, 1);"), "`__shfl_down_sync`"),
        (kernel("asm(\"bar.sync 0;\");"), "inline PTX"),
        (kernel("*out = misspelt;"), "misspelt"),
        (kernel("") + "int main() { paint<<<1, 1>>>(0); }", "only device code"),
        ("#include <cuda_fp16.h>\n".to_owned() + &kernel(""), "cuda_fp16.h"),
        ("__global__ void paint() {}".to_owned(), "extern \"C\""),
        (kernel("").chars().flat_map(|it| [it, '\0']).collect(), "UTF-16"),
    ] {
        refuses(&[project.write("paint.cu", source)?], words);
    }
    refuses(&[project.0.path().join("missing.cu")], "missing.cu cannot be read");
    let twins = [project.write("a.cu", kernel(""))?, project.write("b.cu", kernel(""))?];
    refuses(&twins, "both have a kernel `paint`");
    Ok(())
}

fn ptx_that_does_not_match_its_source_is_refused() -> Result<()> {
    let project = Project::on_simulator()?;
    project.compile(fill_kernel("paint", 1))?;
    let edited = simulator_with(&[project.write("paint.cu", fill_kernel("paint", 2))?])?;
    fails(&mut project.program(&edited)?, "made from another source")?;

    // PTX from nvcc does not say what it was made from, but its parameters can still differ.
    let file = project.compile(r#"extern "C" __global__ void paint(float3 colour) {}"#)?;
    let ptx = fs::read_to_string(file.with_extension("ptx"))?;
    project.write("paint.ptx", ptx.split_once('\n').unwrap().1)?;
    fails(&mut project.program(&edited)?, "other parameters")?;

    project.compile("__global__ void paint() {}")?;
    fails(&mut project.program(&edited)?, "Declare it `extern \"C\"`")
}
