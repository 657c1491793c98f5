//! Chooses one of the kernels of `convert.cu` for a job, and loads each at its first use.

use super::{Access, Curve, Encoding, Job, Side};
use crate::{
    cuda::{Context, Raw},
    types::{Result, Transfer},
};
use cudarc::driver::sys;
use std::ffi::CString;

const PTX: &str = include_str!("../convert.ptx");
/// Begins each kernel in the PTX.
const ENTRY: &str = ".visible .entry ";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    /// Takes any job, and asks about its sides as it runs.
    General,
    /// The same code, compiled for a picture of four bytes and one kind of tensor.
    Fixed { transfer: Transfer, element: &'static str, access: Access },
}

impl Kernel {
    pub fn choose(tensor: &Side, picture: &Side, job: &Job, transfer: Transfer) -> Self {
        let element = match (tensor.encoding, tensor.element_bytes) {
            (Encoding::Unsigned, 1) => "u8",
            (Encoding::Unsigned, 2) => "u16",
            (Encoding::Half, _) => "f16",
            (Encoding::BFloat, _) => "bf16",
            (Encoding::Float, _) => "f32",
            _ => return Self::General,
        };
        let has_four_bytes = (picture.encoding, picture.element_bytes, picture.channels)
            == (Encoding::Unsigned, 1, 4);
        let is_flat = !matches!(picture.access, Access::Surface3d | Access::SurfaceCube);
        let channels = if tensor.access == Access::Texels { 4 } else { 3 };
        if has_four_bytes && is_flat && tensor.channels == channels && job.curve == Curve::None {
            Self::Fixed { transfer, element, access: tensor.access }
        } else {
            Self::General
        }
    }

    fn name(self) -> String {
        match self {
            Self::General => "convert".into(),
            Self::Fixed { transfer, element, access } => {
                format!("{transfer:?}_{element}_{access:?}").to_lowercase()
            }
        }
    }
}

/// The PTX of a module with only this kernel, so that the driver compiles no other.
fn module_with(name: &str) -> CString {
    let mut parts = PTX.split(ENTRY);
    let header = parts.next().unwrap_or_default();
    let is_wanted = |part: &&str| part.split('(').next() == Some(name);
    let kernel = parts.find(is_wanted).expect("convert.cu has each kernel that can be chosen");
    CString::new([header, ENTRY, kernel].concat()).expect("PTX is text")
}

/// A kernel in a module of its own, which its context unloads.
pub(in crate::cuda) struct LoadedKernel {
    kernel: Kernel,
    module: Raw<sys::CUmod_st>,
    function: Raw<sys::CUfunc_st>,
}

impl LoadedKernel {
    fn load(kernel: Kernel, context: &Context) -> Result<Self> {
        let name = kernel.name();
        let ptx = module_with(&name);
        let name = CString::new(name).expect("a name is text");
        let mut module = Raw::NULL;
        let mut function = Raw::NULL;
        // SAFETY: the pointers are valid, and both texts end with a zero.
        let found = unsafe {
            cu_beside_captures!(context, cuModuleLoadData(&mut module.0, ptx.as_ptr().cast()))?;
            cu_beside_captures!(
                context,
                cuModuleGetFunction(&mut function.0, module.0, name.as_ptr())
            )
        };
        let loaded = Self { kernel, module, function };
        match found {
            Ok(()) => Ok(loaded),
            // SAFETY: it has never been launched.
            Err(error) => unsafe { loaded.unload(context) }.and(Err(error)),
        }
    }

    /// # Safety
    /// It is not launched again.
    pub unsafe fn unload(self, context: &Context) -> Result<()> {
        // SAFETY: the caller's promise, and the driver lets queued launches finish.
        unsafe { cu_beside_captures!(context, cuModuleUnload(self.module.0)) }
    }
}

impl Context {
    /// The driver compiles the PTX here, so a program that converts nothing never waits for that.
    pub(super) fn function(&self, kernel: Kernel) -> Result<sys::CUfunction> {
        let mut all = self.kernels.lock();
        if let Some(loaded) = all.iter().find(|loaded| loaded.kernel == kernel) {
            return Ok(loaded.function.0);
        }
        let loaded = LoadedKernel::load(kernel, self)?;
        let function = loaded.function.0;
        all.push(loaded);
        Ok(function)
    }
}
