//! Checks what C passes: pointers, enums, flags, and structs that carry their size.
//!
//! C can put any number in an enum and any byte in a `bool`, which Rust's own types must never
//! hold. So those arrive as `MaybeUninit`, which the header shows as the plain type.

use crate::failure::{Failure, Result};
use std::{any::type_name, mem::MaybeUninit, time::Duration};

/// A time-out that never ends. All others are in nanoseconds, and 0 does not wait.
pub const GLCUDA_WAIT_FOREVER: u64 = u64::MAX;

pub(crate) fn timeout(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds != GLCUDA_WAIT_FOREVER).then(|| Duration::from_nanos(nanoseconds))
}

/// Checks a result's pointer, and zeroes the result, so that a failed call leaves no stale value.
pub(crate) fn output<'a, T: Copy>(
    pointer: Option<&'a mut MaybeUninit<T>>,
    name: &str,
) -> Result<&'a mut MaybeUninit<T>> {
    let result = pointer.ok_or_else(|| Failure::null(name))?;
    *result = MaybeUninit::zeroed();
    Ok(result)
}

/// Writes a result that the caller may have no use for.
pub(crate) fn write_optional<T>(pointer: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(result) = pointer {
        result.write(value);
    }
}

/// Checks an array's pointer and length. An empty one may be null.
pub(crate) fn array<T>(pointer: *const T, len: usize, name: &str) -> Result<*mut [T]> {
    if std::alloc::Layout::array::<T>(len).is_err() {
        return Err(Failure::invalid(format!("`{name}` cannot have a length of {len}")));
    }
    if len > 0 && pointer.is_null() {
        return Err(Failure::null(name));
    }
    let start = if len == 0 { std::ptr::dangling() } else { pointer };
    Ok(std::ptr::slice_from_raw_parts_mut(start.cast_mut(), len))
}

pub(crate) fn is_set(flag: MaybeUninit<bool>) -> bool {
    // SAFETY: C has written the byte, and every byte is a `u8`.
    unsafe { flag.as_ptr().cast::<u8>().read() != 0 }
}

pub(crate) fn number_of<E>(value: MaybeUninit<E>) -> u32 {
    const { assert!(size_of::<E>() == size_of::<u32>(), "it is no C enum") };
    // SAFETY: C has written the four bytes, and any four are a `u32`.
    unsafe { std::mem::transmute_copy(&value) }
}

fn c_name<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}

/// An enum of the header.
pub(crate) trait Choice: Copy + 'static {
    /// What a value means to the library.
    type Meaning: Copy + PartialEq;
    const VALUES: &[(Self, Self::Meaning)];

    /// The value with this meaning.
    fn of(meaning: Self::Meaning) -> Self {
        let found = Self::VALUES.iter().find(|(_, known)| *known == meaning);
        found.expect("the header has a value for all that the library gives").0
    }
}

pub(crate) fn choose<E: Choice>(value: MaybeUninit<E>) -> Result<E::Meaning> {
    let number = number_of(value);
    let found = E::VALUES.iter().find(|(known, _)| number_of(MaybeUninit::new(*known)) == number);
    let unknown = || Failure::invalid(format!("{number} is not a {}", c_name::<E>()));
    found.map(|(_, meaning)| *meaning).ok_or_else(unknown)
}

/// A struct that can gain fields in a later release.
///
/// # Safety
/// It is `repr(C)`, begins with its size as a `usize`, and is valid with any bytes in it.
pub(crate) unsafe trait Growing: Sized {
    /// Its size in the release that brought it. New fields go after all of those bytes, since an
    /// older program may have left rubbish in the padding.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// No struct will grow to this, so a larger size was never set.
const LARGEST_STRUCT: usize = 4096;

/// # Safety
/// `pointer` is valid to read a `usize`.
unsafe fn stated_size<T: Growing>(pointer: *const T) -> Result<usize> {
    // SAFETY: the caller's promise, and the size comes first.
    let size = unsafe { pointer.cast::<usize>().read() };
    if (T::FIRST_SIZE..=LARGEST_STRUCT).contains(&size) {
        return Ok(size);
    }
    let name = c_name::<T>();
    Err(Failure::invalid(format!("{name}.struct_size is {size}; set it to sizeof({name})")))
}

/// Copies a struct from C. Null gives the defaults, and so do fields that an older program lacks.
///
/// # Safety
/// `pointer` is null, or valid for as many bytes as the struct says.
pub(crate) unsafe fn read_struct<T: Growing>(pointer: *const T) -> Result<T> {
    let mut copy = MaybeUninit::<T>::zeroed();
    if !pointer.is_null() {
        // SAFETY: the caller's promise.
        let size = unsafe { stated_size(pointer) }?;
        let known = size.min(size_of::<T>());
        let bytes = pointer.cast::<u8>();
        // SAFETY: the struct has `size` bytes, and the copy has `known` or more.
        let newer_fields = unsafe {
            bytes.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), known);
            std::slice::from_raw_parts(bytes.add(known), size - known)
        };
        if newer_fields.iter().any(|&byte| byte != 0) {
            let version = env!("CARGO_PKG_VERSION");
            let message = format!("{} sets fields that gl-cuda {version} lacks", c_name::<T>());
            return Err(Failure::invalid(message));
        }
    }
    // SAFETY: `Growing` promises that any bytes are valid.
    Ok(unsafe { copy.assume_init() })
}

/// Fills a struct of C's, but for its size. Fields that this release lacks become zero.
///
/// # Safety
/// `pointer` is null, or valid for as many bytes as the struct says.
pub(crate) unsafe fn write_struct<T: Growing>(pointer: *mut T, value: &T, name: &str) -> Result {
    if pointer.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: the caller's promise. No more is copied than both structs have.
    unsafe {
        let size = stated_size(pointer)?;
        let bytes = pointer.cast::<u8>();
        bytes.write_bytes(0, size);
        bytes.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()));
        pointer.cast::<usize>().write(size);
    }
    Ok(())
}

/// Calls one of a builder's methods if its flag is set.
pub(crate) fn apply_if<T>(flag: MaybeUninit<bool>, builder: T, method: impl FnOnce(T) -> T) -> T {
    if is_set(flag) { method(builder) } else { builder }
}
