//! Copies between an array in host memory, with any strides, and contiguous device memory.

use super::{Gpu, Stream, Tensor};
use crate::{calls::call, errors::Result};
use gl_cuda::bytemuck::try_zeroed_vec;
use pyo3::Python;
use std::ptr::{dangling_mut, slice_from_raw_parts_mut, with_exposed_provenance_mut};

/// Copies `host` to `address`. It can be changed as soon as this returns.
///
/// # Safety
/// `host` describes host memory, and `address` leads to as many bytes of device memory.
pub unsafe fn upload(
    py: Python<'_>,
    gpu: &Gpu,
    host: &Tensor,
    address: u64,
    stream: &Stream,
) -> Result<()> {
    // The copy would wait for this too, but Ctrl-C could not end that.
    gpu.wait_for_stream(py, stream)?;
    // SAFETY: the caller's promise.
    call(py, || unsafe {
        let bytes = host.form.bytes()?;
        if host.is_contiguous() {
            return Ok(gpu.device.upload(
                &*bytes_at(host.address, bytes),
                address,
                &stream.raw(),
            )?);
        }
        let mut packed = zeroes(bytes)?;
        for_each_run(host, &mut packed, |run, packed| packed.copy_from_slice(&*run));
        Ok(gpu.device.upload(&packed, address, &stream.raw())?)
    })
}

/// Fills `host` from `address`.
///
/// # Safety
/// As for [`upload`], and `host` can be written.
pub unsafe fn download(
    py: Python<'_>,
    gpu: &Gpu,
    address: u64,
    host: &Tensor,
    stream: &Stream,
) -> Result<()> {
    gpu.wait_for_stream(py, stream)?;
    // SAFETY: the caller's promise.
    call(py, || unsafe {
        let bytes = host.form.bytes()?;
        if host.is_contiguous() {
            return Ok(gpu.device.download(
                address,
                &mut *bytes_at(host.address, bytes),
                &stream.raw(),
            )?);
        }
        let mut packed = zeroes(bytes)?;
        gpu.device.download(address, &mut packed, &stream.raw())?;
        for_each_run(host, &mut packed, |run, packed| (*run).copy_from_slice(packed));
        Ok(())
    })
}

fn zeroes(bytes: usize) -> Result<Vec<u8>> {
    let call = "packing a strided array on the host";
    Ok(try_zeroed_vec(bytes).map_err(|()| gl_cuda::Error::OutOfMemory { call })?)
}

/// An empty array may have any address, and a slice may not.
fn bytes_at(address: u64, count: usize) -> *mut [u8] {
    let start =
        if count == 0 { dangling_mut() } else { with_exposed_provenance_mut(address as usize) };
    slice_from_raw_parts_mut(start, count)
}

/// Pairs each run of neighbouring bytes in `host` with its place in `packed`.
/// `host` is not empty, and `packed` has its size.
fn for_each_run(host: &Tensor, packed: &mut [u8], mut copy: impl FnMut(*mut [u8], &mut [u8])) {
    let mut axes: Vec<_> = host.form.shape.iter().copied().zip(host.strides.clone()).collect();
    let mut run_bytes = host.form.dtype.bytes();
    while let Some((size, _)) = axes.pop_if(|(_, stride)| *stride == run_bytes as isize) {
        run_bytes *= size;
    }
    let mut indices = vec![0; axes.len()];
    let mut address = host.address;
    for place in packed.chunks_exact_mut(run_bytes) {
        copy(bytes_at(address, run_bytes), place);
        for (index, &(size, stride)) in indices.iter_mut().zip(&axes).rev() {
            *index += 1;
            address = address.wrapping_add_signed(stride as i64);
            if *index < size {
                break;
            }
            *index = 0;
            address = address.wrapping_add_signed(-(stride as i64).wrapping_mul(size as i64));
        }
    }
}
