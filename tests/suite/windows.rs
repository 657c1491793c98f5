//! Direct3D 9, and what else only Windows has.

use cudarc::driver::CudaContext;
use gl_cuda::{
    Layout, Region, Target,
    d3d9::{
        self, Frames, Interop, Usage,
        format::{self, A8R8G8B8, AnyFormat, R32F},
        windows::{
            Win32::{
                Foundation::HWND,
                Graphics::Direct3D9::*,
                UI::WindowsAndMessaging::{CreateWindowExW, WS_POPUP},
            },
            core::{Interface, w},
        },
    },
    headless::Headless,
    sys,
    target::{Cube, Tex2d},
};
use gl_cuda_tests::{
    Result, Test, assert_error, bare, kernels::Kernels, pattern, programs, simulator,
};
use std::ptr::{null, null_mut};

pub const TESTS: &[Test] = &[
    bare!(affinity_lists_gpus_or_says_that_it_is_absent),
    bare!(programs_export_the_optimus_switch),
    bare!(devices_are_found_both_ways),
    bare!(buffers_carry_data_and_references_balance),
    bare!(every_format_level_and_face_carries_a_pattern),
    bare!(what_the_driver_would_refuse_is_refused_by_name),
    bare!(plain_device_works_if_the_driver_takes_it),
    bare!(refused_plain_device_is_told_to_be_ex).alone(),
    bare!(other_failures_do_not_ask_for_ex).alone(),
    bare!(plain_device_resets_once_the_handles_are_dropped),
    bare!(interop_outlasts_a_reset_of_its_ex_device),
    bare!(twenty_five_threads_work_on_one_device),
];

fn affinity_lists_gpus_or_says_that_it_is_absent() -> Result<()> {
    unsafe extern "system" fn two_gpus(index: u32, gpu: *mut usize) -> i32 {
        unsafe { *gpu = index as usize + 1 };
        (index < 2).into()
    }
    simulator::require()?;
    assert_error!(gl_cuda::wgl::gpus(), NoGlContext);
    let _context = Headless::new()?;
    assert_eq!(gl_cuda::wgl::gpus()?, None);
    let gpus = unsafe { gl_cuda::wgl::gpus_from_loader(|_| two_gpus as *const _) }?.unwrap();
    assert_eq!(
        gpus.iter().map(|gpu| gpu.device.as_ref().map(|it| it.ordinal)).collect::<Vec<_>>(),
        [Some(0), None]
    );
    Ok(())
}

fn programs_export_the_optimus_switch() -> Result<()> {
    const DONT_RESOLVE_DLL_REFERENCES: u32 = 1;
    let program = unsafe {
        libloading::os::windows::Library::load_with_flags(
            programs::path("doctor")?,
            DONT_RESOLVE_DLL_REFERENCES,
        )
    }?;
    assert_eq!(unsafe { **program.get::<*const u32>("NvOptimusEnablement")? }, 1);
    Ok(())
}

fn presentation() -> D3DPRESENT_PARAMETERS {
    D3DPRESENT_PARAMETERS {
        BackBufferWidth: 8,
        BackBufferHeight: 8,
        BackBufferFormat: D3DFMT_X8R8G8B8,
        BackBufferCount: 1,
        Windowed: true.into(),
        SwapEffect: D3DSWAPEFFECT_DISCARD,
        ..Default::default()
    }
}

fn made<T>(make: impl FnOnce(&mut Option<T>) -> d3d9::windows::core::Result<()>) -> Result<T> {
    let mut object = None;
    make(&mut object)?;
    Ok(object.unwrap())
}

fn window() -> Result<HWND> {
    let class = w!("STATIC");
    let style = Default::default();
    Ok(unsafe {
        CreateWindowExW(style, class, None, WS_POPUP, 0, 0, 8, 8, None, None, None, None)
    }?)
}

const USUAL_FLAGS: i32 = D3DCREATE_HARDWARE_VERTEXPROCESSING | D3DCREATE_MULTITHREADED;

/// A Direct3D 9Ex device, the only kind that CUDA's guide names.
fn device_with(flags: i32) -> Result<IDirect3DDevice9> {
    let window = window()?;
    let direct3d = unsafe { Direct3DCreate9Ex(D3D_SDK_VERSION) }?;
    let device = made(|out| unsafe {
        direct3d.CreateDeviceEx(
            0,
            D3DDEVTYPE_HAL,
            window,
            flags as u32,
            &mut presentation(),
            null_mut(),
            out,
        )
    })?;
    Ok(device.into())
}

fn device() -> Result<IDirect3DDevice9> {
    device_with(USUAL_FLAGS)
}

/// A device that is not Ex. Only the simulator is known to take one.
fn plain_device() -> Result<IDirect3DDevice9> {
    simulator::require()?;
    let window = window()?;
    let direct3d = unsafe { Direct3DCreate9(D3D_SDK_VERSION) }.unwrap();
    made(|out| unsafe {
        direct3d.CreateDevice(
            0,
            D3DDEVTYPE_HAL,
            window,
            USUAL_FLAGS as u32,
            &mut presentation(),
            out,
        )
    })
}

fn vertex_buffer(device: &IDirect3DDevice9, pool: D3DPOOL) -> Result<IDirect3DVertexBuffer9> {
    made(|out| unsafe { device.CreateVertexBuffer(64, 0, 0, pool, out, null_mut()) })
}

fn texture(device: &IDirect3DDevice9, format: D3DFORMAT) -> Result<IDirect3DTexture9> {
    made(|out| unsafe {
        device.CreateTexture(
            13,
            6,
            2,
            D3DUSAGE_DYNAMIC as u32,
            format,
            D3DPOOL_DEFAULT,
            out,
            null_mut(),
        )
    })
}

fn references(object: &impl Interface) -> u32 {
    let unknown = object.cast::<d3d9::windows::core::IUnknown>().unwrap();
    unsafe {
        ((unknown.vtable().AddRef)(unknown.as_raw()), (unknown.vtable().Release)(unknown.as_raw()))
            .1
    }
}

fn devices_are_found_both_ways() -> Result<()> {
    let device = device()?;
    let mut adapter = D3DADAPTER_IDENTIFIER9::default();
    unsafe { device.GetDirect3D()?.GetAdapterIdentifier(0, 0, &mut adapter) }?;
    let found =
        d3d9::adapter_device(unsafe { std::ffi::CStr::from_ptr(adapter.DeviceName.as_ptr()) })?;
    for frames in [Frames::All, Frames::Current, Frames::Next] {
        assert_eq!(d3d9::devices(&device, frames)?[0], found);
    }
    assert_error!(d3d9::adapter_device(c"no adapter"), UnsupportedDirect3d);
    assert_error!(
        Interop::new(&device_with(D3DCREATE_SOFTWARE_VERTEXPROCESSING)?),
        UnsupportedDirect3d,
        "HARDWARE_VERTEXPROCESSING"
    );
    assert_eq!(d3d9::direct3d_device(Interop::new(&device)?.cuda())?, None);

    let mut raw = null_mut();
    let mut ordinal = 0;
    unsafe {
        (sys::Driver::load()?.d3d9.unwrap().cuD3D9CtxCreate)(
            &mut raw,
            &mut ordinal,
            0,
            device.as_raw(),
        )
    }
    .result()?;
    let context = unsafe { CudaContext::from_raw_context(found.ordinal, ordinal, raw.cast()) }?;
    assert_eq!(
        d3d9::direct3d_device(Interop::with_context(&device, context)?.cuda())?,
        Some(device)
    );
    Ok(())
}

/// A kernel fills a new vertex buffer, and Direct3D must see that.
fn assert_fills(device: &IDirect3DDevice9, interop: &Interop, seed: u32) -> Result<()> {
    let buffer = vertex_buffer(device, D3DPOOL_DEFAULT)?;
    let stream = interop.cuda().new_stream()?;
    let mut start = null_mut();
    let before = references(&buffer);
    let mut handle = interop.adopt_vertex_buffer::<u32>(&buffer)?;
    assert!(references(&buffer) > before);
    Kernels::load(interop.cuda())?.fill(
        &stream,
        &mut interop.map(&stream, &mut handle)?.get(),
        seed,
    )?;
    unsafe {
        buffer.Lock(0, 0, &mut start, 0)?;
        assert_eq!(start.cast::<[u32; 16]>().read()[..], pattern::words(16, seed));
        buffer.Unlock()?;
    }
    std::mem::forget(interop.map(&stream, &mut handle)?);
    drop(handle);
    assert_eq!(references(&buffer), before);
    Ok(())
}

fn buffers_carry_data_and_references_balance() -> Result<()> {
    let device = device()?;
    let before = references(&device);
    let interop = Interop::new(&device)?;
    assert_fills(&device, &interop, 5)?;
    let indices = made(|out| unsafe {
        device.CreateIndexBuffer(6, 0, D3DFMT_INDEX16, D3DPOOL_DEFAULT, out, null_mut())
    })?;
    assert_error!(interop.adopt_index_buffer::<u32>(&indices), WrongFormat, "INDEX16", "INDEX32");
    let stream = interop.cuda().new_stream()?;
    let mut handle = interop.adopt_index_buffer::<u16>(&indices)?;
    interop.map(&stream, &mut handle)?.get().write(&[1, 2, 3])?;
    assert_eq!(
        (interop.map(&stream, &mut handle)?.get().read()?, interop.registry()[0].hand_overs),
        (vec![1, 2, 3], 2)
    );
    drop((handle, indices, interop));
    assert_eq!(references(&device), before);
    Ok(())
}

fn every_format_level_and_face_carries_a_pattern() -> Result<()> {
    let device = device()?;
    let dynamic = D3DUSAGE_DYNAMIC as u32;
    let interop = Interop::new(&device)?;
    let stream = interop.cuda().new_stream()?;
    let kernels = Kernels::load(interop.cuda())?;
    assert_eq!(format::ALL.len(), 17);
    for &(format, name, layout) in format::ALL {
        let cube = made(|out| unsafe {
            device.CreateCubeTexture(8, 2, dynamic, format, D3DPOOL_DEFAULT, out, null_mut())
        })?;
        let volume = made(|out| unsafe {
            device.CreateVolumeTexture(
                5,
                4,
                3,
                2,
                dynamic,
                format,
                D3DPOOL_DEFAULT,
                out,
                null_mut(),
            )
        })?;
        for (target, own) in [
            (Target::Tex2d, texture(&device, format)?.cast::<IDirect3DBaseTexture9>()?),
            (Target::Cube, cube.cast()?),
            (Target::Tex3d, volume.cast::<IDirect3DBaseTexture9>()?),
        ] {
            let mut handle = interop.adopt_texture::<Target, AnyFormat>(&own, Usage::SURFACE)?;
            for (seed, level) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
                let mut mapping = interop.map(&stream, &mut handle)?;
                let view = mapping.get();
                let texels = |seed| {
                    view.level_size(level).map(|size| pattern::texels(layout, size.texels(), seed))
                };
                let before = kernels.exchange(&stream, &view, target, level, &texels(seed)?)?;
                assert!(seed == 1 || before == texels(1)?, "{name} {target} level {level}");
            }
        }
    }
    let plain = made(|out| unsafe {
        device.CreateOffscreenPlainSurface(2, 1, D3DFMT_A8R8G8B8, D3DPOOL_DEFAULT, out, null_mut())
    })?;
    let mut handle = interop.adopt_surface::<A8R8G8B8>(&plain, Usage::SURFACE | Usage::GATHER)?;
    let mut locked = D3DLOCKED_RECT::default();
    interop.map(&stream, &mut handle)?.get().write(
        Region::ALL,
        &[[1, 2, 3, 4]; 2],
        Layout::PACKED,
    )?;
    unsafe { plain.LockRect(&mut locked, null(), 0) }?;
    assert_eq!(unsafe { locked.pBits.cast::<u32>().read() }, 0x0403_0201);
    Ok(unsafe { plain.UnlockRect() }?)
}

fn what_the_driver_would_refuse_is_refused_by_name() -> Result<()> {
    let other = device()?;
    let device = device()?;
    let interop = Interop::new(&device)?;
    let flat = texture(&device, D3DFMT_A8R8G8B8)?;
    let surface =
        |surface: IDirect3DSurface9| interop.adopt_surface::<AnyFormat>(&surface, Usage::NONE);
    let depth = made(|out| unsafe {
        device.CreateDepthStencilSurface(
            8,
            8,
            D3DFMT_D24S8,
            D3DMULTISAMPLE_NONE,
            0,
            false,
            out,
            null_mut(),
        )
    })?;
    assert_error!(
        surface(unsafe { device.GetRenderTarget(0) }?),
        Unsupported,
        "primary render target"
    );
    assert_error!(surface(unsafe { flat.GetSurfaceLevel(0) }?), Unsupported, "adopt the texture");
    assert_error!(surface(depth), Unsupported, "depth");
    let packed = texture(&device, D3DFMT_R5G6B5)?;
    assert_error!(
        interop.adopt_texture::<Tex2d, AnyFormat>(&packed, Usage::NONE),
        Unsupported,
        "D3DFORMAT 23"
    );
    assert_error!(
        interop.adopt_texture::<Tex2d, R32F>(&flat, Usage::NONE),
        WrongFormat,
        "A8R8G8B8",
        "R32F"
    );
    assert_error!(interop.adopt_texture::<Cube, A8R8G8B8>(&flat, Usage::NONE), WrongTarget);
    assert_error!(
        interop.adopt_vertex_buffer::<u8>(&vertex_buffer(&device, D3DPOOL_SYSTEMMEM)?),
        Unsupported,
        "D3DPOOL_DEFAULT"
    );
    assert_error!(
        interop.adopt_vertex_buffer::<u8>(&vertex_buffer(&other, D3DPOOL_DEFAULT)?),
        Unsupported,
        "another Direct3D device"
    );
    assert_error!(
        interop.adopt_vertex_buffer::<[u8; 5]>(&vertex_buffer(&device, D3DPOOL_DEFAULT)?),
        WrongElementSize
    );
    let _first = interop.adopt_texture::<Tex2d, A8R8G8B8>(&flat, Usage::NONE)?;
    assert_error!(
        Interop::new(&device)?.adopt_texture::<Tex2d, A8R8G8B8>(&flat, Usage::NONE),
        AlreadyAdopted
    );
    Ok(())
}

fn plain_device_works_if_the_driver_takes_it() -> Result<()> {
    let device = plain_device()?;
    assert_fills(&device, &Interop::new(&device)?, 3)
}

fn refused_plain_device_is_told_to_be_ex() -> Result<()> {
    let plain = plain_device()?;
    // Made first, to stand for a driver that lists a plain device and refuses only its resources.
    let interop = Interop::new(&plain)?;
    let buffer = vertex_buffer(&plain, D3DPOOL_DEFAULT)?;
    simulator::control("refuse-plain-direct3d", 1);

    assert_error!(d3d9::devices(&plain, Frames::All), UnsupportedDirect3d, "Direct3DCreate9Ex");
    assert_error!(Interop::new(&plain), UnsupportedDirect3d, "Direct3DCreate9Ex", "CreateDeviceEx");
    assert_error!(
        interop.adopt_vertex_buffer::<u8>(&buffer),
        UnsupportedDirect3d,
        "Direct3DCreate9Ex",
        "CreateDeviceEx",
        "cuGraphicsD3D9RegisterResource"
    );

    let ex = device()?;
    assert_fills(&ex, &Interop::new(&ex)?, 4)
}

fn other_failures_do_not_ask_for_ex() -> Result<()> {
    let plain = plain_device()?;
    let interop = Interop::new(&plain)?;
    let buffer = vertex_buffer(&plain, D3DPOOL_DEFAULT)?;
    simulator::control("fail-with", sys::CUresult::ERROR_OUT_OF_MEMORY.0.into());
    simulator::control("fail-after", 0);
    assert_error!(interop.adopt_vertex_buffer::<u8>(&buffer), OutOfMemory, "D3D9RegisterResource");

    simulator::control("gl-device", -1);
    let message = Interop::new(&device()?).unwrap_err().to_string();
    assert!(message.contains("NVIDIA's adapter") && !message.contains("9Ex"), "{message}");
    Ok(())
}

fn interop_outlasts_a_reset_of_its_ex_device() -> Result<()> {
    let device: IDirect3DDevice9Ex = device()?.cast()?;
    let interop = Interop::new(&device)?;
    assert_fills(&device, &interop, 1)?;
    unsafe { device.ResetEx(&mut presentation(), null_mut()) }?;
    assert_fills(&device, &interop, 2)
}

fn plain_device_resets_once_the_handles_are_dropped() -> Result<()> {
    let device = plain_device()?;
    let interop = Interop::new(&device)?;
    let handle = interop.adopt_vertex_buffer::<u8>(&vertex_buffer(&device, D3DPOOL_DEFAULT)?)?;
    assert!(
        unsafe { device.Reset(&mut presentation()) }.is_err()
            && unsafe { device.TestCooperativeLevel() }.is_err()
    );
    drop(handle);
    unsafe { device.Reset(&mut presentation()) }?;
    assert_fills(&device, &interop, 1)
}

fn twenty_five_threads_work_on_one_device() -> Result<()> {
    let device = device()?;
    let all_there = std::sync::Barrier::new(25);
    let address = device.as_raw() as usize;
    let primary = CudaContext::new(0)?;
    let work = |seed| -> Result<()> {
        let raw = address as *mut _;
        let device = unsafe { IDirect3DDevice9::from_raw_borrowed(&raw) }.unwrap();
        let interop = Interop::new(device);
        all_there.wait();
        assert_eq!(interop.as_ref().map_err(Clone::clone)?.cuda().cu_ctx(), primary.cu_ctx());
        assert_fills(device, &interop?, seed)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..25).map(|seed| scope.spawn(move || work(seed))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
