//! The table of live handles.
//!
//! A handle is a number that is cast to a pointer, and no number is used twice. So one that was
//! destroyed, or is of another type, is an error and not a dangling pointer.

use crate::{
    failure::{Failure, Result},
    status::glcuda_status::{self, *},
};
use parking_lot::{ArcRwLockReadGuard, ArcRwLockWriteGuard, Mutex, RawRwLock, RwLock};
use std::{any::Any, collections::BTreeMap, marker::PhantomData, sync::Arc};

/// A type that C knows only by handles.
pub(crate) trait Opaque: Send + Sync + 'static {
    /// What messages call it.
    const NAME: &str;
    /// The status for a handle that is not in the table.
    const MISSING: glcuda_status = GLCUDA_ERROR_INVALID_HANDLE;
    /// How a handle comes to be missing.
    const WHY_MISSING: &str = "it has been destroyed, or was never made";
}

struct Entry {
    /// A `RwLock<T>`. A call never waits for that lock, so misuse cannot deadlock.
    value: Arc<dyn Any + Send + Sync>,
    /// Another handle owns it, so C cannot destroy it.
    is_lent: bool,
}

struct Table {
    entries: BTreeMap<usize, Entry>,
    last_number: usize,
}

/// Handles look aligned, for wrappers that keep tags in a pointer's low bits.
const STEP: usize = 16;

/// No value is dropped under this lock, since a drop can take long or come back here.
static TABLE: Mutex<Table> = Mutex::new(Table { entries: BTreeMap::new(), last_number: 0 });

fn add<T: Opaque>(value: T, is_lent: bool) -> *mut T {
    let entry = Entry { value: Arc::new(RwLock::new(value)), is_lent };
    let mut table = TABLE.lock();
    table.last_number += STEP;
    let number = table.last_number;
    table.entries.insert(number, entry);
    std::ptr::without_provenance_mut(number)
}

impl Table {
    fn find<T: Opaque>(&self, handle: *const T) -> Result<&Entry> {
        if handle.is_null() {
            return Err(Failure::null(T::NAME));
        }
        let Some(entry) = self.entries.get(&handle.addr()) else {
            let message = format!("the {} is not valid: {}", T::NAME, T::WHY_MISSING);
            return Err(Failure::new(T::MISSING, message));
        };
        if !entry.value.is::<RwLock<T>>() {
            let message = format!("the handle that was passed as `{}` has another type", T::NAME);
            return Err(Failure::new(GLCUDA_ERROR_INVALID_HANDLE, message));
        }
        Ok(entry)
    }
}

fn typed<T: Opaque>(value: Arc<dyn Any + Send + Sync>) -> Arc<RwLock<T>> {
    value.downcast().expect("`find` has checked the type")
}

fn busy<T: Opaque>() -> Failure {
    let message = format!("another thread is in a call on this {}; let it return first", T::NAME);
    Failure::new(GLCUDA_ERROR_BUSY, message)
}

/// Gives `value` to C, which must destroy it.
pub(crate) fn insert<T: Opaque>(value: T) -> *mut T {
    add(value, false)
}

/// The value, for a call that other threads may make at the same time.
pub(crate) fn get<T: Opaque>(handle: *const T) -> Result<ArcRwLockReadGuard<RawRwLock, T>> {
    let value = TABLE.lock().find(handle)?.value.clone();
    typed(value).try_read_arc().ok_or_else(busy::<T>)
}

/// The value, for a call that needs it to itself.
pub(crate) fn get_mut<T: Opaque>(handle: *mut T) -> Result<ArcRwLockWriteGuard<RawRwLock, T>> {
    let value = TABLE.lock().find(handle)?.value.clone();
    typed(value).try_write_arc().ok_or_else(busy::<T>)
}

/// Takes the value back from C. After an error the handle is as it was.
pub(crate) fn take<T: Opaque>(handle: *mut T) -> Result<T> {
    let mut table = TABLE.lock();
    let entry = table.find(handle)?;
    if entry.is_lent {
        let message = format!("this {} is only lent to you, so it cannot be destroyed", T::NAME);
        return Err(Failure::new(GLCUDA_ERROR_INVALID_HANDLE, message));
    }
    if Arc::strong_count(&entry.value) > 1 {
        return Err(busy::<T>());
    }
    let entry = table.entries.remove(&handle.addr()).expect("it has just been found");
    Ok(Arc::into_inner(typed(entry.value)).expect("no call has it").into_inner())
}

/// As with `free`, null is no error.
pub(crate) fn destroy<T: Opaque>(handle: *mut T) -> Result {
    if handle.is_null() { Ok(()) } else { take(handle).map(drop) }
}

/// The handles that a mapping or a ring's end has lent out, one for each index that was asked for.
pub(crate) struct Lent<T> {
    /// The number of each index's handle, if it has one.
    handles: Mutex<Vec<Option<usize>>>,
    of_type: PhantomData<T>,
}

impl<T> Default for Lent<T> {
    fn default() -> Self {
        Self { handles: Mutex::default(), of_type: PhantomData }
    }
}

impl<T: Opaque> Lent<T> {
    /// The handle that this index has had since the last `recall`, or else a new one for `value`.
    pub fn lend(&self, index: usize, value: T) -> *mut T {
        let mut handles = self.handles.lock();
        if handles.len() <= index {
            handles.resize(index + 1, None);
        }
        let number = handles[index].get_or_insert_with(|| add(value, true).addr());
        std::ptr::without_provenance_mut(*number)
    }
}

impl<T> Lent<T> {
    /// Ends all of the handles.
    pub fn recall(&mut self) {
        for number in self.handles.get_mut().drain(..).flatten() {
            let entry = TABLE.lock().entries.remove(&number);
            drop(entry);
        }
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        self.recall();
    }
}
