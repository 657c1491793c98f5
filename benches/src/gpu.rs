//! The one GL context and CUDA context that all cases run on.

use anyhow::{Result, anyhow, ensure};
use gl_cuda::{
    GlName, Interop, Transport,
    cudarc::{
        driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    glow::{self, HasContext},
    headless::Headless,
    sys,
};
use glutin::display::GlDisplay;
use std::{cell::OnceCell, ffi::CStr, sync::Arc};

/// They take plain addresses and handles, so that every variant launches them in the same way.
#[derive(Clone)]
pub struct Kernels {
    add: CudaFunction,
    paint: CudaFunction,
    inspect: CudaFunction,
    peek: CudaFunction,
    stamp: CudaFunction,
    fill_planes: CudaFunction,
    show_planes: CudaFunction,
    grab_planes: CudaFunction,
    grab_cameras: CudaFunction,
}

fn over([width, height]: [u32; 2]) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (width.div_ceil(64), height.div_ceil(16), 1),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    }
}

const ONE_THREAD: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// Launches a kernel that takes its addresses and surfaces first, and then its numbers.
fn launch(
    stream: &CudaStream,
    kernel: &CudaFunction,
    config: LaunchConfig,
    handles: &[u64],
    numbers: &[u32],
) -> Result<()> {
    let mut launch = stream.launch_builder(kernel);
    handles.iter().for_each(|handle| _ = launch.arg(handle));
    numbers.iter().for_each(|number| _ = launch.arg(number));
    unsafe { launch.launch(config) }?;
    Ok(())
}

/// The depth that a variant's name says, or else three.
pub fn depth_of(variant: &str) -> Result<usize> {
    Ok(variant.strip_prefix("depth").map_or(Ok(3), str::parse)?)
}

impl Kernels {
    pub fn stamp(&self, stream: &CudaStream, out: u64) -> Result<()> {
        unsafe { stream.launch_builder(&self.stamp).arg(&out).launch(ONE_THREAD) }?;
        Ok(())
    }

    pub fn peek(&self, stream: &CudaStream, surface: u64, at: [u32; 2], out: u64) -> Result<()> {
        let mut launch = stream.launch_builder(&self.peek);
        unsafe { launch.arg(&surface).arg(&at[0]).arg(&at[1]).arg(&out).launch(ONE_THREAD) }?;
        Ok(())
    }

    pub fn fill_planes(
        &self,
        stream: &CudaStream,
        planes: u64,
        size: [u32; 2],
        frame: u32,
    ) -> Result<()> {
        launch(stream, &self.fill_planes, over(size), &[planes], &[size[0], size[1], frame])
    }

    pub fn show_planes(
        &self,
        stream: &CudaStream,
        planes: u64,
        surface: u64,
        size: [u32; 2],
    ) -> Result<()> {
        launch(stream, &self.show_planes, over(size), &[planes, surface], &size)
    }

    pub fn grab_planes(
        &self,
        stream: &CudaStream,
        surface: u64,
        planes: u64,
        size: [u32; 2],
    ) -> Result<()> {
        launch(stream, &self.grab_planes, over(size), &[surface, planes], &size)
    }

    /// `pixels` and `tensors` are each the colours and the depths.
    pub fn grab_cameras(
        &self,
        stream: &CudaStream,
        pixels: [u64; 2],
        tensors: [u64; 2],
        [width, height, cameras]: [u32; 3],
    ) -> Result<()> {
        let mut config = over([width, height]);
        config.grid_dim.2 = cameras;
        launch(
            stream,
            &self.grab_cameras,
            config,
            [pixels, tensors].as_flattened(),
            &[width, height],
        )
    }

    pub fn add(&self, stream: &CudaStream, from: u64, to: u64, words: u32) -> Result<()> {
        let quads = words / 4;
        let config = LaunchConfig {
            grid_dim: (quads.div_ceil(256), 1, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        Ok(unsafe {
            stream.launch_builder(&self.add).arg(&from).arg(&to).arg(&quads).launch(config)
        }
        .map(drop)?)
    }

    pub fn paint(
        &self,
        stream: &CudaStream,
        surface: u64,
        size: [u32; 2],
        frame: u32,
    ) -> Result<()> {
        Ok(unsafe {
            stream
                .launch_builder(&self.paint)
                .arg(&surface)
                .arg(&size[0])
                .arg(&size[1])
                .arg(&frame)
                .launch(over(size))
        }
        .map(drop)?)
    }

    pub fn inspect(
        &self,
        stream: &CudaStream,
        surface: u64,
        size: [u32; 2],
        frame: u32,
        tally: u64,
    ) -> Result<()> {
        let mut launch = stream.launch_builder(&self.inspect);
        Ok(unsafe {
            launch
                .arg(&surface)
                .arg(&size[0])
                .arg(&size[1])
                .arg(&frame)
                .arg(&tally)
                .launch(over(size))
        }
        .map(drop)?)
    }
}

pub struct Gpu {
    pub smoke: bool,
    pub kernels: Kernels,
    trifle: OnceCell<(glow::Program, CudaSlice<u32>)>,
    pub stream: Arc<CudaStream>,
    pub cuda: Arc<CudaContext>,
    pub driver: sys::Driver,
    /// It keeps Vulkan started between cases.
    pub interop: Interop,
    pub gl: glow::Context,
    pub context: Headless,
}

impl Gpu {
    pub fn new(smoke: bool) -> Result<Self> {
        let context = Headless::new()?;
        let gl = context.glow()?;
        let interop = context.interop()?;
        let cuda = interop.cuda().clone();
        let module = cuda.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
        let load = |name| module.load_function(&format!("bench_{name}"));
        let kernels = Kernels {
            add: load("add")?,
            paint: load("paint")?,
            inspect: load("inspect")?,
            peek: load("peek")?,
            stamp: load("stamp")?,
            fill_planes: load("fill_planes")?,
            show_planes: load("show_planes")?,
            grab_planes: load("grab_planes")?,
            grab_cameras: load("grab_cameras")?,
        };
        unsafe {
            gl.pixel_store_i32(glow::PACK_ALIGNMENT, 1);
            gl.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
        }
        Ok(Self {
            smoke,
            kernels,
            trifle: OnceCell::new(),
            stream: cuda.new_stream()?,
            cuda,
            driver: sys::Driver::load()?,
            interop,
            gl,
            context,
        })
    }

    /// The GPU, and the drivers.
    pub fn names(&self) -> (String, String) {
        let report = self.interop.report();
        (
            report.device.name,
            format!(
                "GL {}, CUDA {}.{}",
                report.gl_version, report.cuda_version.0, report.cuda_version.1
            ),
        )
    }

    /// An `Interop` on the transport that a variant's name ends with, or else on Shared.
    pub fn interop_for(&self, variant: &str) -> Result<Interop> {
        let named =
            Transport::ALL.iter().find(|it| variant.ends_with(&it.to_string().to_lowercase()));
        let builder = Interop::builder()
            .cuda_context(self.cuda.clone())
            .transport(named.map_or(Transport::Shared, |it| *it));
        Ok(builder.build_from_glutin(self.context.display())?)
    }

    /// A GL function that glow lacks. `F` is its type.
    pub unsafe fn function<F>(&self, name: &CStr) -> F {
        unsafe { std::mem::transmute_copy(&self.context.display().get_proc_address(name)) }
    }

    pub fn finish(&self) -> Result<()> {
        unsafe { self.gl.finish() };
        Ok(self.stream.synchronize()?)
    }

    pub fn check_errors(&self) -> Result<()> {
        let code = unsafe { self.gl.get_error() };
        ensure!(code == glow::NO_ERROR, "GL error {code:#x}");
        Ok(())
    }

    pub fn program(&self, source: &str) -> Result<glow::Program> {
        let gl = &self.gl;
        unsafe {
            let program = gl.create_program().map_err(|it| anyhow!(it))?;
            let shader = gl.create_shader(glow::COMPUTE_SHADER).map_err(|it| anyhow!(it))?;
            gl.shader_source(shader, &format!("#version 450\n{source}"));
            gl.compile_shader(shader);
            gl.attach_shader(program, shader);
            gl.link_program(program);
            ensure!(gl.get_program_link_status(program), "{}", gl.get_shader_info_log(shader));
            Ok(program)
        }
    }

    /// A shader that does nothing, and four words for a kernel to count in.
    pub fn trifle(&self) -> Result<&(glow::Program, CudaSlice<u32>)> {
        if let Some(trifle) = self.trifle.get() {
            return Ok(trifle);
        }
        let program = self.program("layout(local_size_x = 1) in; void main() {}")?;
        let count = self.stream.alloc_zeros(4)?;
        Ok(self.trifle.get_or_init(|| (program, count)))
    }

    pub fn read<const N: usize>(&self, buffer: GlName) -> [u32; N] {
        let mut words = [0; N];
        unsafe {
            self.gl.memory_barrier(glow::ALL_BARRIER_BITS);
            self.gl.bind_buffer(glow::COPY_READ_BUFFER, Some(glow::NativeBuffer(buffer)));
            self.gl.get_buffer_sub_data(
                glow::COPY_READ_BUFFER,
                0,
                gl_cuda::bytemuck::cast_slice_mut(&mut words),
            );
            self.gl.bind_buffer(glow::COPY_READ_BUFFER, None);
        }
        words
    }

    pub fn timestamp(&self) -> Result<glow::Query> {
        let query = unsafe { self.gl.create_query() }.map_err(|it| anyhow!(it))?;
        unsafe { self.gl.query_counter(query, glow::TIMESTAMP) };
        Ok(query)
    }

    pub fn read_timestamp(&self, query: glow::Query) -> u64 {
        let mut time = 0u64;
        // With no query buffer bound, the offset is a pointer.
        unsafe {
            self.gl.get_query_parameter_u64_with_offset(
                query,
                glow::QUERY_RESULT,
                &raw mut time as usize,
            );
            self.gl.delete_query(query);
        }
        time
    }
}
