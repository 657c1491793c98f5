//! Where an array's elements lie.

use super::Dtype;
use crate::errors::{Error, Result};
use std::fmt;

#[derive(Clone, PartialEq)]
pub struct Form {
    pub shape: Vec<usize>,
    pub dtype: Dtype,
}

impl Form {
    /// Its size with no gaps.
    pub fn bytes(&self) -> Result<usize> {
        let grow = |bytes: usize, &size: &usize| bytes.checked_mul(size);
        let bytes = self.shape.iter().try_fold(self.dtype.bytes(), grow);
        let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
        bytes.ok_or_else(|| Error::argument(format!("no memory can hold {self}")))
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.shape, self.dtype)
    }
}

#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub address: u64,
    pub form: Form,
    /// In bytes.
    pub strides: Vec<isize>,
}

impl Tensor {
    /// With no gaps, and the last axis varying fastest.
    pub fn contiguous(address: u64, form: Form) -> Self {
        let mut strides = vec![0; form.shape.len()];
        let mut stride = form.dtype.bytes() as isize;
        for (axis, &size) in form.shape.iter().enumerate().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(size as isize);
        }
        Self { address, form, strides }
    }

    pub fn is_contiguous(&self) -> bool {
        let packed = Self::contiguous(self.address, self.form.clone());
        let mut axes = self.form.shape.iter().zip(self.strides.iter().zip(&packed.strides));
        self.form.shape.contains(&0)
            || axes.all(|(&size, (own, packed))| size == 1 || own == packed)
    }

    pub fn element_strides(&self) -> Result<Vec<isize>> {
        let bytes = self.form.dtype.bytes() as isize;
        if self.strides.iter().any(|stride| stride % bytes != 0) {
            return Err(Error::argument(format!(
                "the strides {:?} are no whole numbers of {}; copy the array first",
                self.strides, self.form.dtype
            )));
        }
        Ok(self.strides.iter().map(|stride| stride / bytes).collect())
    }
}
