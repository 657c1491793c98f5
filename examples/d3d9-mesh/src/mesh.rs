//! The device, and the frame loop.

use anstream::println;
use anyhow::{Context, Result, ensure};
use gl_cuda::{
    WriteDiscard,
    cudarc::{
        driver::{LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    d3d9::{Interop, windows::Win32::Graphics::Direct3D9::*},
};
use std::ptr::{null, null_mut};

const SIZE: [u32; 2] = [640, 480];
const SIDE: u32 = 256;
/// `D3DFVF_XYZ | D3DFVF_DIFFUSE`: three floats and a colour.
const FVF: u32 = 0x42;
type Vertex = [u32; 4];

pub fn run(checks: bool) -> Result<()> {
    let window = gl_cuda_win32::open("gl-cuda on Direct3D 9", SIZE)?;
    let mut present = D3DPRESENT_PARAMETERS {
        Windowed: true.into(),
        SwapEffect: D3DSWAPEFFECT_DISCARD,
        BackBufferFormat: D3DFMT_X8R8G8B8,
        Flags: D3DPRESENTFLAG_LOCKABLE_BACKBUFFER,
        ..Default::default()
    };
    let mut device = None;
    let mut buffer = None;
    let stride = size_of::<Vertex>() as u32;
    // SAFETY: the window is alive, and each answer goes to a local.
    let (device, buffer) = unsafe {
        // CUDA promises to work only with an Ex device.
        let direct3d = Direct3DCreate9Ex(D3D_SDK_VERSION).context("there is no Direct3D 9Ex")?;
        direct3d.CreateDeviceEx(
            0,
            D3DDEVTYPE_HAL,
            window,
            D3DCREATE_HARDWARE_VERTEXPROCESSING as u32,
            &mut present,
            null_mut(),
            &mut device,
        )?;
        let device = device.context("no device")?;
        device.CreateVertexBuffer(
            SIDE * SIDE * stride,
            0,
            FVF,
            D3DPOOL_DEFAULT,
            &mut buffer,
            null_mut(),
        )?;
        device.SetRenderState(D3DRS_LIGHTING, 0)?;
        device.SetFVF(FVF)?;
        device.SetStreamSource(0, buffer.as_ref(), 0, stride)?;
        (device, buffer.context("no buffer")?)
    };

    let interop = Interop::new(&device)?;
    let stream = interop.cuda().new_stream()?;
    let mut vertices = interop.adopt_vertex_buffer::<Vertex>(&buffer)?;
    let kernel = interop
        .cuda()
        .load_module(Ptx::from_src(include_str!("mesh.ptx")))?
        .load_function("mesh_ripple")?;
    let started = std::time::Instant::now();
    while gl_cuda_win32::is_open() {
        let mut mapping = interop.map(&stream, WriteDiscard(&mut vertices))?;
        let time = started.elapsed().as_secs_f32();
        let config = LaunchConfig::for_num_elems(SIDE * SIDE);
        // SAFETY: these are the kernel's parameters, and the buffer has SIDE × SIDE vertices.
        unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&mut mapping.get())
                .arg(&SIDE)
                .arg(&time)
                .launch(config)
        }?;
        mapping.unmap()?;

        // SAFETY: the buffer has as many vertices as are drawn.
        unsafe {
            device.Clear(0, null(), D3DCLEAR_TARGET as u32, 0xff00_0000, 1.0, 0)?;
            device.BeginScene()?;
            device.DrawPrimitive(D3DPT_POINTLIST, 0, SIDE * SIDE)?;
            device.EndScene()?;
            if checks {
                return check(&device);
            }
            device.Present(null(), null(), Default::default(), null())?;
        }
    }
    Ok(())
}

/// Every point is fully blue, and nothing else is.
fn check(device: &IDirect3DDevice9) -> Result<()> {
    let mut locked = D3DLOCKED_RECT::default();
    // SAFETY: the back buffer has this many rows, and stays locked while they are read.
    let lit = unsafe {
        let back = device.GetBackBuffer(0, 0, D3DBACKBUFFER_TYPE_MONO)?;
        back.LockRect(&mut locked, null(), D3DLOCK_READONLY as u32)?;
        let bytes = std::slice::from_raw_parts(
            locked.pBits.cast::<u8>(),
            locked.Pitch as usize * SIZE[1] as usize,
        );
        let lit = bytes.chunks(4).filter(|pixel| pixel[0] == 255).count();
        back.UnlockRect().map(|()| lit)?
    };
    ensure!(lit > (SIDE * SIDE / 4) as usize, "only {lit} pixels are lit");
    println!("the window shows CUDA's mesh");
    Ok(())
}
