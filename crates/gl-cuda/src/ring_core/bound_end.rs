//! A GL end that any thread may hold and drop.

use super::{End, Ring};
use crate::types::{Result, ThreadBound};
use std::sync::Arc;

/// `T` owns the GL end of `ring`, and only the GL thread reaches it.
pub(crate) struct BoundGlEnd<T: 'static, V> {
    owner: ThreadBound<T>,
    pub ring: Arc<Ring<V>>,
}

impl<T, V> BoundGlEnd<T, V> {
    pub fn new(ring: Arc<Ring<V>>, owner: T) -> Self {
        Self { owner: ThreadBound::new(owner), ring }
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        self.owner.get_mut()
    }
}

impl<T, V> Drop for BoundGlEnd<T, V> {
    fn drop(&mut self) {
        // The other end must not wait until the GL thread gets to this.
        if self.owner.get().is_err() {
            self.ring.monitor.close(End::Gl);
        }
    }
}
