//! Ties the scene, the pipeline and the checks together, with or without a window.

use crate::{
    Options,
    filter::Filter,
    picture,
    pipeline::{Due, Pipeline},
    reference::Verifier,
    scene::{Canvas, Scene},
};
use anstream::println;
use anyhow::Result;
use gl_cuda::{Interop, Transport, glow};
use gl_cuda_example_support::window::{App, Window};
use image::RgbaImage;
use std::{rc::Rc, time::Instant};

pub struct Viewer {
    options: Options,
    pipeline: Pipeline,
    scene: Scene,
    /// What GL draws into, and what it shows.
    drawn: Canvas,
    shown: Canvas,
    verifier: Option<Verifier>,
    frames: u64,
    transport: Option<Transport>,
    started: Instant,
    /// When the title was last set, and at which frame.
    titled: (Instant, u64),
    interop: Interop,
    gl: Rc<glow::Context>,
}

impl Viewer {
    pub fn new(
        options: Options,
        photo: Option<RgbaImage>,
        gl: Rc<glow::Context>,
        interop: Interop,
        size: [u32; 2],
    ) -> Result<Self> {
        Ok(Self {
            scene: Scene::new(&gl, photo.as_ref())?,
            drawn: Canvas::new(&gl, size)?,
            shown: Canvas::new(&gl, size)?,
            pipeline: Pipeline::new(&interop, size, options.depth.into())?,
            verifier: options.verify.then(Verifier::default),
            frames: 0,
            transport: interop.registry().first().map(|object| object.transport),
            started: Instant::now(),
            titled: (Instant::now(), 0),
            options,
            interop,
            gl,
        })
    }

    /// Runs one frame, and returns whether there are more to come.
    pub fn frame(&mut self) -> Result<bool> {
        let is_last = self.options.frames == Some(self.frames + 1);
        let seconds = if self.options.headless {
            self.frames as f32 / 60.0
        } else {
            self.started.elapsed().as_secs_f32()
        };
        self.scene.draw(&self.drawn, seconds);
        if let Some(verifier) = &mut self.verifier {
            // The last frame stays clean, for `--out`. It still differs from the one before.
            if !is_last {
                self.drawn.stamp(self.frames);
            }
            verifier.expect(&self.drawn.read(), self.options.filter);
        }
        self.pipeline.submit(self.drawn.image(), self.options.filter)?;
        self.frames += 1;
        self.show(if is_last { Due::Now } else { Due::WhenFull })?;
        Ok(!is_last)
    }

    fn show(&mut self, due: Due) -> Result<()> {
        while let Some(frame) = self.pipeline.next(due)? {
            // After a resize the old picture stays up until the first new one is back.
            let size = [frame.1.size().width, frame.1.size().height];
            if size != self.shown.size {
                self.shown = Canvas::new(&self.gl, size)?;
            }
            frame.1.write_to(self.shown.image())?;
            if let Some(verifier) = &mut self.verifier {
                verifier.check(frame.sequence(), &self.shown.read())?;
            }
        }
        Ok(())
    }

    fn resize(&mut self, size: [u32; 2]) -> Result<()> {
        self.show(Due::Now)?;
        self.pipeline.resize(&self.interop, size, self.options.depth.into())?;
        self.drawn = Canvas::new(&self.gl, size)?;
        Ok(())
    }

    fn status(&self, since: (Instant, u64)) -> Result<String> {
        let gpu = self.interop.cuda().name()?;
        let [width, height] = self.drawn.size;
        let transport = self.transport.map(|transport| transport.to_string()).unwrap_or_default();
        let milliseconds =
            since.0.elapsed().as_secs_f64() * 1e3 / (self.frames - since.1).max(1) as f64;
        Ok(format!(
            "{gpu} | {transport} | {width}x{height} | {} | depth {} | {milliseconds:.2} ms",
            self.options.filter.name(),
            self.pipeline.depth()
        ))
    }
}

impl App for Viewer {
    fn draw(&mut self, window: &Window, size: [u32; 2]) -> Result<bool> {
        if (size, self.options.depth.into()) != (self.drawn.size, self.pipeline.depth()) {
            self.resize(size)?;
        }
        let goes_on = self.frame()?;
        self.shown.present(size);
        if self.titled.0.elapsed().as_millis() >= 500 {
            window.native.set_title(&format!("gl-cuda viewer | {}", self.status(self.titled)?));
            self.titled = (Instant::now(), self.frames);
        }
        Ok(goes_on)
    }

    fn key(&mut self, text: &str) {
        match (text, text.parse()) {
            ("f" | " ", _) => {
                self.options.filter =
                    Filter::ALL[(self.options.filter as usize + 1) % Filter::ALL.len()]
            }
            (_, Ok(depth @ 1..=crate::DEEPEST)) => self.options.depth = depth,
            _ => {}
        }
    }

    fn close(&mut self) -> Result<()> {
        self.show(Due::Now)?;
        let last = self.shown.read();
        println!("{} frames: {}", self.frames, self.status((self.started, 0))?);
        if let Some(verifier) = &self.verifier {
            println!("verified {} frames against the CPU", verifier.checked);
        }
        self.options.out.as_deref().map_or(Ok(()), |file| picture::save(file, &last))
    }
}
