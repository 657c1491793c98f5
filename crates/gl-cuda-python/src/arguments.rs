//! Reads Python's arguments as gl-cuda's values.

use crate::errors::{Error, Result};
use gl_cuda::{
    Extent, Format, GlImage, GlName, Transport,
    dynamic::{AccessMode, Delivery},
};
use pyo3::{
    intern,
    prelude::*,
    types::{PyBool, PyInt},
};
use std::{fmt::Debug, time::Duration};

/// Python's name for a variant of one of gl-cuda's enums.
pub fn name_of(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// The choice whose name is `given`, whatever its case and underscores.
pub fn choose<T: Copy + Debug>(what: &str, given: &str, choices: &[T]) -> Result<T> {
    let plain = given.replace('_', "").to_lowercase();
    choices.iter().copied().find(|choice| name_of(choice) == plain).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(name_of).collect();
        Error::argument(format!("there is no {what} {given:?}; choose from {}", names.join(", ")))
    })
}

pub fn format(name: &str) -> Result<Format> {
    choose("format", name, Format::ALL)
}

pub fn transport(name: Option<&str>) -> Result<Option<Transport>> {
    name.map(|name| choose("transport", name, Transport::ALL)).transpose()
}

pub fn delivery(name: &str) -> Result<Delivery> {
    choose("delivery", name, &[Delivery::Fifo, Delivery::Latest])
}

pub fn access(name: &str) -> Result<AccessMode> {
    match name {
        "read_write" => Ok(AccessMode::ReadWrite),
        "read" => Ok(AccessMode::ReadOnly),
        "write" => Ok(AccessMode::WriteDiscard),
        _ => Err(Error::argument(format!(
            "there is no access {name:?}; choose from read_write, read, write"
        ))),
    }
}

/// A number that cannot be negative. Python's own conversion would not say which argument it is.
pub fn count<T: TryFrom<i64>>(what: &str, number: i64) -> Result<T> {
    T::try_from(number).map_err(|_| Error::argument(format!("{what} cannot be {number}")))
}

pub fn device(number: Option<i64>) -> Result<Option<usize>> {
    number.map(|number| count("device", number)).transpose()
}

pub fn size(sides: &[i64]) -> Result<Extent> {
    let &[width, height] = sides else {
        return Err(Error::argument(format!("a size is (width, height), and not {sides:?}")));
    };
    Ok([count("a width", width)?, count("a height", height)?].into())
}

pub fn timeout(seconds: Option<f64>) -> Result<Option<Duration>> {
    match seconds {
        Some(seconds) if seconds.is_nan() || seconds < 0.0 => {
            Err(Error::argument(format!("a timeout cannot be {seconds}")))
        }
        // Whatever is too long for a `Duration` is as good as none.
        _ => Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())),
    }
}

/// A kind of GL object. Each has names of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Framebuffer,
    Renderbuffer,
    Texture,
    Buffer,
}

impl Kind {
    /// `Buffer` is last, since its name is a part of two others.
    const ALL: [Self; 4] = [Self::Framebuffer, Self::Renderbuffer, Self::Texture, Self::Buffer];

    /// Each grab needs these, and `name_of` would cost it a microsecond.
    fn name(self) -> &'static str {
        match self {
            Self::Framebuffer => "framebuffer",
            Self::Renderbuffer => "renderbuffer",
            Self::Texture => "texture",
            Self::Buffer => "buffer",
        }
    }

    /// The kind of image that `kind=` names.
    fn of_image(given: &str) -> Result<Self> {
        let images = &Self::ALL[..3];
        let exact = images.iter().find(|kind| kind.name() == given);
        exact.map_or_else(|| choose("kind", given, images), |&kind| Ok(kind))
    }

    /// The kind that the class of an object, or one of its bases, is named for.
    fn of(object: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        if object.is_instance_of::<PyInt>() {
            return Ok(None);
        }
        for class in object.get_type().mro() {
            let name = class.getattr(intern!(object.py(), "__name__"))?.to_string().to_lowercase();
            if let Some(kind) = Self::ALL.into_iter().find(|kind| name.contains(kind.name())) {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }
}

/// An integer, or the one in an object of moderngl's (`glo`), of pyglet's (`id`) or of ours (`name`).
fn gl_number(object: &Bound<'_, PyAny>) -> Result<u32> {
    let mut found = object.is_instance_of::<PyInt>().then(|| object.clone());
    for attribute in ["glo", "id", "name"] {
        if found.is_none() {
            found = object.getattr_opt(attribute)?;
        }
    }
    let number = found.as_ref().unwrap_or(object);
    match number.extract() {
        Ok(name) if !number.is_instance_of::<PyBool>() => count("a GL name", name),
        _ => Err(Error::wrong_type(format!(
            "a GL object is an int, or has one in .glo or .id, and this is a {}",
            object.get_type().name()?
        ))),
    }
}

fn named(number: u32, kind: Kind) -> Result<GlName> {
    GlName::new(number).ok_or_else(|| Error::argument(format!("no {} is 0", kind.name())))
}

/// The name of an object that must be of this kind.
pub fn gl_name(object: &Bound<'_, PyAny>, kind: Kind) -> Result<GlName> {
    if let Some(actual) = Kind::of(object)?.filter(|&actual| actual != kind) {
        let message = format!("a {} was expected, and this is a {}", kind.name(), actual.name());
        return Err(Error::wrong_type(message));
    }
    named(gl_number(object)?, kind)
}

/// An image to copy from. `kind` says what a bare name means.
pub fn gl_image(object: &Bound<'_, PyAny>, kind: Option<&str>) -> Result<GlImage> {
    if let Ok(ours) = object.cast::<crate::texture::Texture>() {
        return ours.get().image();
    }
    let number = gl_number(object)?;
    let given = kind.map(Kind::of_image).transpose()?;
    match Kind::of(object)?.or(given) {
        Some(Kind::Framebuffer) => Ok(GlImage::Framebuffer(GlName::new(number))),
        Some(kind @ Kind::Renderbuffer) => named(number, kind).map(GlImage::Renderbuffer),
        Some(kind @ Kind::Texture) => named(number, kind).map(GlImage::Texture),
        Some(Kind::Buffer) => Err(Error::wrong_type("a buffer holds no picture to grab")),
        None => Err(Error::argument(format!(
            "GL object {number} could be a framebuffer, a renderbuffer or a texture; give its kind"
        ))),
    }
}
