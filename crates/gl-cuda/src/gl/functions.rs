//! The GL functions that glow lacks, or wraps with 32-bit sizes or an allocation.

use crate::types::RawOsHandle;
use std::ffi::{CStr, c_void};

pub(super) type Loader<'a> = &'a mut dyn FnMut(&CStr) -> *const c_void;

/// A table that loads only if all its functions do, each under its name plus `suffix`.
macro_rules! functions {
    ($($(#[$doc:meta])* $table:ident {
        $($function:ident($($type:ty),*) $(-> $result:ty)?;)*
    })*) => {$(
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub $function: unsafe extern "system" fn($($type),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `loader` returns null, or the function that it was asked for.
            pub unsafe fn load(loader: Loader, suffix: &str) -> Option<Self> {
                Some(Self {$($function: {
                    let name = format!("gl{}{suffix}\0", stringify!($function));
                    let address = loader(CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
                    type Function = Option<unsafe extern "system" fn($($type),*) $(-> $result)?>;
                    // SAFETY: the caller's promise; the signature is the specification's.
                    unsafe { std::mem::transmute::<*const c_void, Function>(address) }?
                },)*})
            }
        }
    )*};
}

functions! {
    /// In GL 3.3 and GLES 3.1.
    Core {
        BeginQuery(u32, u32);
        BufferData(u32, isize, *const u8, u32);
        BindBufferRange(u32, u32, u32, isize, isize);
        CopyBufferSubData(u32, u32, isize, isize, isize);
        GetBufferParameteri64v(u32, u32, *mut i64);
    }
    #[derive(Clone)]
    SamplerQueries {
        GetSamplerParameterfv(u32, u32, *mut f32);
        IsSampler(u32) -> u8;
    }
    Desktop {
        ClampColor(u32, u32);
        GetBufferSubData(u32, isize, isize, *mut u8);
        GetQueryiv(u32, u32, *mut i32);
        TexSubImage1D(u32, i32, i32, i32, u32, u32, *const u8);
    }
    Compatibility {
        LoadMatrixf(*const f32);
        MatrixMode(u32);
        PixelTransferf(u32, f32);
    }
    Conditional {
        BeginConditionalRender(u32, u32);
        EndConditionalRender();
    }
    Subroutines {
        GetProgramPipelineiv(u32, u32, *mut i32);
        GetProgramStageiv(u32, u32, u32, *mut i32);
        GetUniformSubroutineuiv(u32, i32, *mut u32);
        UniformSubroutinesuiv(u32, i32, *const u32);
    }
    /// Switches for one viewport alone.
    Viewports {
        Disablei(u32, u32);
        Enablei(u32, u32);
    }
    WindowRectangles {
        GetIntegeri_v(u32, u32, *mut i32);
        WindowRectanglesEXT(u32, i32, *const i32);
    }
    BufferStorage {
        BufferStorage(u32, isize, *const u8, u32);
    }
    Clear {
        ClearBufferData(u32, u32, u32, u32, *const u8);
        ClearTexImage(u32, i32, u32, u32, *const u8);
    }
    MultiBind {
        BindBuffersBase(u32, u32, i32, *const u32);
        BindTextures(u32, i32, *const u32);
    }
    CopyImage {
        CopyImageSubData(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32);
    }
    SubImage {
        GetTextureSubImage(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, i32, *mut u8);
    }
    Labels {
        GetObjectLabel(u32, u32, i32, *mut i32, *mut u8);
        ObjectLabel(u32, u32, i32, *const u8);
    }
    /// `EXT_memory_object` and `EXT_semaphore`.
    Sharing {
        GetUnsignedBytev(u32, *mut u8);
        CreateMemoryObjects(i32, *mut u32);
        DeleteMemoryObjects(i32, *const u32);
        MemoryObjectParameteriv(u32, u32, *const i32);
        BufferStorageMem(u32, isize, u32, u64);
        TexStorageMem2D(u32, i32, u32, i32, i32, u32, u64);
        TexStorageMem3D(u32, i32, u32, i32, i32, i32, u32, u64);
        GetUnsignedBytei_v(u32, u32, *mut u8);
        GenSemaphores(i32, *mut u32);
        DeleteSemaphores(i32, *const u32);
        SignalSemaphore(u32, u32, *const u32, u32, *const u32, *const u32);
        WaitSemaphore(u32, u32, *const u32, u32, *const u32, *const u32);
    }
    /// Their suffix names the kind of handle: `FdEXT` or `Win32HandleEXT`.
    Imports {
        ImportMemory(u32, u64, u32, RawOsHandle);
        ImportSemaphore(u32, u32, RawOsHandle);
    }
}
