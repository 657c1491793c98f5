//! The one table of element types.

use crate::errors::{Error, Result};
use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use gl_cuda::ElementType;
use pyo3::prelude::*;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Dtype {
    name: &'static str,
    /// Its name in the array interfaces, which have none for bfloat16.
    pub typestr: Option<&'static str>,
    pub dlpack: DLDataType,
    element: Option<ElementType>,
}

macro_rules! dtypes {
    ($($constant:ident: $name:literal, $typestr:expr, $code:ident, $bits:literal, $element:expr;)*) => {
        impl Dtype {
            $(pub const $constant: Self = Self {
                name: $name,
                typestr: $typestr,
                dlpack: DLDataType::scalar(Code::$code, $bits),
                element: $element,
            };)*
            const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

dtypes! {
    BOOL: "bool", Some("|b1"), BOOL, 8, None;
    U8: "uint8", Some("|u1"), UINT, 8, Some(ElementType::U8);
    U16: "uint16", Some("<u2"), UINT, 16, Some(ElementType::U16);
    U32: "uint32", Some("<u4"), UINT, 32, Some(ElementType::U32);
    U64: "uint64", Some("<u8"), UINT, 64, None;
    I8: "int8", Some("|i1"), INT, 8, None;
    I16: "int16", Some("<i2"), INT, 16, None;
    I32: "int32", Some("<i4"), INT, 32, Some(ElementType::I32);
    I64: "int64", Some("<i8"), INT, 64, None;
    F16: "float16", Some("<f2"), FLOAT, 16, Some(ElementType::F16);
    BF16: "bfloat16", None, BFLOAT, 16, Some(ElementType::Bf16);
    F32: "float32", Some("<f4"), FLOAT, 32, Some(ElementType::F32);
    F64: "float64", Some("<f8"), FLOAT, 64, None;
}

impl Dtype {
    fn find(given: impl fmt::Display, is_it: impl Fn(&Self) -> bool) -> Result<Self> {
        Self::ALL.iter().copied().find(is_it).ok_or_else(|| {
            let names = Self::list(Self::ALL.iter());
            Error::argument(format!("the dtype {given} is not supported; use one of {names}"))
        })
    }

    fn list<'a>(dtypes: impl Iterator<Item = &'a Self>) -> String {
        dtypes.map(|dtype| dtype.name).collect::<Vec<_>>().join(", ")
    }

    /// From a name, or from a dtype or a scalar type of any library.
    pub fn from_python(dtype: &Bound<'_, PyAny>) -> Result<Self> {
        let text = dtype.getattr_opt("__name__")?.as_ref().unwrap_or(dtype).str()?.to_string();
        let name = text.strip_prefix("torch.").unwrap_or(&text);
        Self::find(name, |known| known.name == name)
    }

    pub fn from_dlpack(dtype: DLDataType) -> Result<Self> {
        let DLDataType { code, bits, .. } = dtype;
        let given = format_args!("with DLPack's code {} and {bits} bits", code.0);
        Self::find(given, |known| known.dlpack == dtype)
    }

    /// From an array interface's type, or from our name.
    pub fn from_typestr(typestr: &str) -> Result<Self> {
        let one_byte = typestr.replace('<', "|");
        Self::find(typestr, |known| {
            known.name == typestr || known.typestr.is_some_and(|it| it == typestr || it == one_byte)
        })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn bytes(self) -> usize {
        self.dlpack.element_size()
    }

    pub fn is_float(self) -> bool {
        [Code::FLOAT, Code::BFLOAT].contains(&self.dlpack.code)
    }

    /// The nearest type that a conversion takes. As a float, `True` is white.
    pub fn for_pictures(self) -> Self {
        match self.element {
            Some(_) => self,
            None if self.is_float() || self == Self::BOOL => Self::F32,
            None => Self::I32,
        }
    }

    pub fn element(self) -> Result<ElementType> {
        self.element.ok_or_else(|| {
            let names = Self::list(Self::ALL.iter().filter(|it| it.element.is_some()));
            Error::argument(format!("a picture cannot be read as {self}; use one of {names}"))
        })
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
