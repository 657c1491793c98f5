//! The CUDA side of a capture, and the one frame that it holds.

use crate::{
    arrays::{Gpu, Output, Stream},
    calls::{call, wait},
    capture::Settings,
    conversion::{Options, Picture},
    errors::{Error, Result},
    resource::Resource,
    session::Session,
};
use gl_cuda::{CapturedInfo, Format, dynamic::TensorReader};
use pyo3::{prelude::*, types::PyDict};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Copy)]
pub enum Attachment {
    Color,
    Depth,
}

struct Held {
    info: CapturedInfo,
    /// Its conversions are queued here.
    stream: Stream,
    /// A `CapturedFrame` stands for it. Otherwise a read has failed, and it is still to be delivered.
    is_lent: bool,
}

struct State {
    end: TensorReader,
    /// After `end`, which needs the stream to give the frame up.
    held: Option<Held>,
}

impl State {
    fn receive(&mut self, stream: &Stream, timeout: Duration) -> Result<Option<&mut Held>> {
        if self.held.as_ref().is_none_or(|held| held.is_lent) {
            self.release()?;
            let info = self.end.receive(&stream.raw(), Some(timeout))?;
            self.held = info.map(|info| Held { info, stream: stream.clone(), is_lent: false });
        }
        Ok(self.held.as_mut())
    }

    fn holds(&self, frame: CapturedInfo) -> Option<&Held> {
        self.held.as_ref().filter(|held| held.info == frame)
    }

    fn release(&mut self) -> Result<()> {
        self.end.release()?;
        self.held = None;
        Ok(())
    }
}

pub struct Reader {
    state: Resource<State>,
    gpu: Arc<Gpu>,
    settings: Settings,
}

impl Reader {
    pub fn new(session: &Session, end: TensorReader, settings: Settings) -> Self {
        let state = session.child("Capture", State { end, held: None });
        Self { state, gpu: session.gpu.clone(), settings }
    }

    /// Receives a frame, and holds it for a `CapturedFrame`.
    pub fn lend_next(
        &self,
        py: Python<'_>,
        timeout: Option<Duration>,
    ) -> Result<Option<CapturedInfo>> {
        crate::process::check()?;
        let stream = Stream::current(py, self.gpu.device.ordinal())?;
        wait(py, timeout, |slice| {
            self.state.with(|state| {
                let Some(held) = state.receive(&stream, slice)? else { return Ok(None) };
                held.is_lent = true;
                Ok(Some(held.info))
            })
        })
    }

    /// Receives a frame, reads its colours, and releases it.
    pub fn read_next<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        timeout: Option<Duration>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let options = Options::for_reading(options)?;
        let output = Output::new(py, out, &self.gpu)?;
        let stream = &output.stream;
        let received = wait(py, timeout, |slice| {
            self.state.with(|state| Ok(state.receive(stream, slice)?.map(|held| held.info)))
        })?;
        let Some(frame) = received else { return Ok(None) };
        let array = self.convert(py, frame, Attachment::Color, output, options)?;
        self.release(py, frame).map(|()| Some(array))
    }

    pub fn read_held<'py>(
        &self,
        py: Python<'py>,
        frame: CapturedInfo,
        attachment: Attachment,
        out: Option<&Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let options = Options::for_reading(options)?;
        self.convert(py, frame, attachment, Output::new(py, out, &self.gpu)?, options)
    }

    fn convert<'py>(
        &self,
        py: Python<'py>,
        frame: CapturedInfo,
        attachment: Attachment,
        output: Output<'py>,
        options: Options,
    ) -> Result<Bound<'py, PyAny>> {
        let format = match attachment {
            Attachment::Color => self.settings.format.ok_or_else(|| {
                Error::argument("this Capture has no colours; use receive() and read_depth()")
            })?,
            Attachment::Depth => Format::Depth32F,
        };
        let picture = Picture { size: frame.size, format, is_batch: self.settings.is_batch };
        options.read(output, picture, |tensor, conversion, stream| {
            let convert = |state: &mut State| {
                let held = state.holds(frame).ok_or_else(|| Error::closed("CapturedFrame"))?;
                let own = held.stream.clone();
                self.gpu.order(stream, &own)?;
                // SAFETY: the output holds the tensor until its stream has passed this.
                unsafe {
                    match attachment {
                        Attachment::Color => state.end.read_color(tensor, conversion),
                        Attachment::Depth => state.end.read_depth(tensor, conversion),
                    }
                }?;
                self.gpu.order(&own, stream)
            };
            call(py, || self.state.with(convert))
        })
    }

    /// Releases `frame`, if that is still the one that is held.
    pub fn release(&self, py: Python<'_>, frame: CapturedInfo) -> Result<()> {
        let release = |state: &mut State| match state.holds(frame) {
            Some(_) => state.release(),
            None => Ok(()),
        };
        call(py, || self.state.with(release))
    }

    /// Call it without the GIL.
    pub fn ask<T>(&self, question: fn(&TensorReader) -> T) -> Result<T> {
        self.state.with(|state| Ok(question(&state.end)))
    }

    pub fn close(&self, py: Python<'_>) {
        self.state.close(py);
    }
}
