//! The keyword options of a conversion, and the array that a read makes if it is given none.

use crate::{
    arguments::{choose, count},
    arrays::{Dtype, Form, Output, Stream, Tensor},
    errors::{Error, Result},
};
use gl_cuda::{Conversion, Extent, Format, RawTensor, TensorLayout, TensorShape, glow};
use pyo3::{
    prelude::*,
    pybacked::PyBackedStr,
    types::{PyDict, PyList, PyTuple},
};

#[derive(Debug, Clone, Copy)]
enum Srgb {
    Encode,
    Decode,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Options {
    pub conversion: Conversion,
    layout: Option<TensorLayout>,
    dtype: Option<Dtype>,
    channels: Option<usize>,
    /// The length of `mean` or `std`, if it is more than 1.
    normalized_channels: Option<usize>,
    /// Integers could not hold the numbers that the options ask for.
    needs_floats: bool,
}

/// The options that only make sense in pairs, or that exclude each other.
#[derive(Default)]
struct Scales {
    mean: Option<Vec<f32>>,
    std: Option<Vec<f32>>,
    range: Option<[f32; 2]>,
    srgb: Option<Srgb>,
    planes: Option<[f32; 2]>,
}

/// What a read takes its array from.
#[derive(Clone, Copy)]
pub struct Picture {
    pub size: Extent,
    pub format: Format,
    /// The array has an axis for the layers, even if there is only one.
    pub is_batch: bool,
}

impl Options {
    pub fn for_writing(keywords: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let options = Self::for_reading(keywords)?;
        if options.dtype.is_some() || options.channels.is_some() {
            return Err(Error::wrong_type("dtype and channels are options of a read only"));
        }
        Ok(options)
    }

    pub fn for_reading(keywords: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let mut options = Self::default();
        let mut scales = Scales::default();
        for (key, value) in keywords.into_iter().flatten() {
            let key: PyBackedStr = key.extract()?;
            options.set(&key, &value, &mut scales)?;
        }
        options.scale(scales)?;
        Ok(options)
    }

    fn set(&mut self, key: &str, value: &Bound<'_, PyAny>, scales: &mut Scales) -> Result<()> {
        let layouts = [TensorLayout::Hw, TensorLayout::Hwc, TensorLayout::Chw];
        let text = || option::<PyBackedStr>(key, value, "a string");
        match key {
            "layout" | "dtype" | "channels" | "mean" | "std" | "range" | "srgb" | "planes"
                if value.is_none() => {}
            "layout" => self.layout = Some(choose(key, &text()?, &layouts)?),
            "dtype" => self.dtype = Some(Dtype::from_python(value)?),
            "channels" => self.channels = Some(count(key, option(key, value, "an int")?)?),
            "flip" => self.conversion = self.conversion.flip(value.is_truthy()?),
            "bgr" if value.is_truthy()? => self.conversion = self.conversion.bgr(),
            "bgr" => {}
            "mean" => scales.mean = Some(numbers(key, value)?),
            "std" => scales.std = Some(numbers(key, value)?),
            "range" => scales.range = Some(option(key, value, "(low, high)")?),
            "srgb" => scales.srgb = Some(choose(key, &text()?, &[Srgb::Encode, Srgb::Decode])?),
            "planes" => scales.planes = Some(option(key, value, "(near, far)")?),
            _ => return Err(Error::wrong_type(format!("unexpected keyword argument '{key}'"))),
        }
        Ok(())
    }

    fn scale(&mut self, Scales { mean, std, range, srgb, planes }: Scales) -> Result<()> {
        let is_normalized = mean.is_some() || std.is_some();
        if is_normalized && range.is_some() {
            return Err(Error::argument("give range, or mean and std, but not both"));
        }
        if is_normalized {
            let mean = mean.as_deref().unwrap_or(&[0.0]);
            let std = std.as_deref().unwrap_or(&[1.0]);
            self.conversion = self.conversion.normalize(mean, std);
            self.normalized_channels = Some(mean.len().max(std.len())).filter(|&count| count > 1);
        }
        if let Some([low, high]) = range {
            self.conversion = self.conversion.range(low, high);
        }
        self.conversion = match (srgb, planes) {
            (None, None) => self.conversion,
            (Some(Srgb::Encode), None) => self.conversion.encode_srgb(),
            (Some(Srgb::Decode), None) => self.conversion.decode_srgb(),
            (None, Some([near, far])) => self.conversion.metres(near, far),
            _ => return Err(Error::argument("give srgb or planes, but not both")),
        };
        self.needs_floats = is_normalized || range.is_some() || planes.is_some();
        Ok(())
    }

    /// `tensor` as gl-cuda takes it.
    pub fn describe(&self, tensor: &Tensor) -> Result<RawTensor> {
        let Form { shape, dtype } = &tensor.form;
        if let Some(wanted) = self.dtype.filter(|wanted| wanted != dtype) {
            return Err(Error::argument(format!("dtype is {wanted}, but out holds {dtype}")));
        }
        let shape = TensorShape::new(shape).strides(&tensor.element_strides()?);
        let shape = self.layout.into_iter().fold(shape, TensorShape::layout);
        Ok(RawTensor::new(tensor.address, dtype.element()?, shape))
    }

    /// Runs `convert`, which queues the conversion of `picture`, and returns the array that it fills.
    pub fn read<'py>(
        mut self,
        output: Output<'py>,
        picture: Picture,
        convert: impl FnOnce(RawTensor, Conversion, &Stream) -> Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let form = match output.form() {
            Some(_) if self.channels.is_some() => {
                return Err(Error::argument("give channels or out, but not both"));
            }
            Some(form) => form,
            None => self.choose_form(picture)?,
        };
        output.fill(form, |tensor, stream| convert(self.describe(tensor)?, self.conversion, stream))
    }

    /// The form of a new array for `picture`. It also settles the layout, which a shape such as
    /// `[3, 3, 3]` would leave open.
    fn choose_form(&mut self, picture: Picture) -> Result<Form> {
        let Picture { size, format, is_batch } = picture;
        let (own_dtype, own_channels) = texel_of(format);
        let channels = self.channels.or(self.normalized_channels).unwrap_or(own_channels);
        if !(1..=4).contains(&channels) {
            return Err(Error::argument(format!("a picture has 1 to 4 channels, not {channels}")));
        }
        let usual = if channels == 1 { TensorLayout::Hw } else { TensorLayout::Hwc };
        let (height, width) = (size.height as usize, size.width as usize);
        let mut shape = match self.layout.get_or_insert(usual) {
            TensorLayout::Hwc => vec![height, width, channels],
            TensorLayout::Chw => vec![channels, height, width],
            _ => vec![height, width],
        };
        if is_batch {
            shape.insert(0, size.depth as usize);
        }
        let dtype = self.dtype.unwrap_or(if self.needs_floats { Dtype::F32 } else { own_dtype });
        Ok(Form { shape, dtype })
    }
}

/// The type that holds a format's values with no loss, and the channels that GL has.
fn texel_of(format: Format) -> (Dtype, usize) {
    let (pack_format, pack_type) = format.gl_format_and_type();
    let is_integer =
        [glow::RED_INTEGER, glow::RG_INTEGER, glow::RGBA_INTEGER].contains(&pack_format);
    let dtype = match pack_type {
        glow::UNSIGNED_BYTE => Dtype::U8,
        glow::UNSIGNED_SHORT => Dtype::U16,
        glow::UNSIGNED_INT => Dtype::U32,
        glow::HALF_FLOAT => Dtype::F16,
        _ if is_integer => Dtype::I32,
        _ => Dtype::F32,
    };
    let channels = match pack_format {
        _ if format.is_padded() => 3,
        glow::RGB => 3,
        glow::RGBA | glow::RGBA_INTEGER => 4,
        _ => format.channels(),
    };
    (dtype, channels)
}

fn option<'py, T: FromPyObjectOwned<'py>>(
    key: &str,
    value: &Bound<'py, PyAny>,
    expected: &str,
) -> Result<T> {
    value.extract().map_err(|_| Error::wrong_type(format!("{key} is {expected}, not {value:?}")))
}

/// One number, or a list or an array of them.
fn numbers(key: &str, value: &Bound<'_, PyAny>) -> Result<Vec<f32>> {
    const EXPECTED: &str = "a number for each channel";
    // Looking for a method that is not there costs a frame a microsecond.
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        return option(key, value, EXPECTED);
    }
    let listed = match value.getattr_opt("tolist")? {
        Some(to_list) => to_list.call0()?,
        None => value.clone(),
    };
    let many = listed.extract::<Vec<f32>>();
    many.or_else(|_| option(key, &listed, EXPECTED).map(|one| vec![one]))
}
