//! A texture that CUDA paints, inside an eframe window.
//!
//! eframe has another glow version than gl-cuda. They meet at plain GL names, with no adapter.
//! With `--check`, it looks at its own window after a few frames, and ends.

use anstream::println;
use eframe::{egui, glow};
use gl_cuda::{ImageOptions, Interop, Texture, format::Rgba8, target::Tex2d};
use gl_cuda_plasma::Plasma;

gl_cuda::prefer_nvidia_gpu!();

struct Demo {
    interop: Interop,
    plasma: Plasma,
    texture: Texture<Tex2d, Rgba8>,
    id: Option<egui::TextureId>,
    paused: bool,
    checks: bool,
}

impl Demo {
    fn new(
        creation: &eframe::CreationContext,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let loader = creation.get_proc_address.as_ref().ok_or("eframe does not run on glow")?;
        // SAFETY: eframe's context is current, and this is its loader.
        let interop = unsafe { Interop::from_loader(|name| loader(name)) }?;
        // egui deletes the textures that it is given.
        let texture = interop.create_texture_with(
            Tex2d,
            Rgba8,
            [480, 300],
            ImageOptions::new().user_owned(),
        )?;
        let checks = std::env::args().any(|argument| argument == "--check");
        Ok(Self {
            plasma: Plasma::new(&interop)?,
            interop,
            texture,
            id: None,
            paused: false,
            checks,
        })
    }
}

fn check(context: egui::Context, picture: egui::Rect) {
    let (window, scale) = (context.clone(), context.pixels_per_point());
    let look = egui::ScreenshotCallback::new(move |image| {
        let image = image.region(&picture, Some(scale));
        let is_right =
            image[(2, 2)].to_array() == gl_cuda_plasma::FRAME && image[(50, 50)] != image[(2, 2)];
        println!("the window {} CUDA's picture", if is_right { "shows" } else { "lacks" });
        window.send_viewport_cmd(egui::ViewportCommand::Close);
    });
    context.send_viewport_cmd(egui::ViewportCommand::Screenshot(look));
}

impl eframe::App for Demo {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        let id = *self.id.get_or_insert_with(|| {
            frame.register_native_glow_texture(glow::NativeTexture(self.texture.name()))
        });
        egui::CentralPanel::default().show(ui, |ui| {
            ui.checkbox(&mut self.paused, "Pause");
            if !self.paused {
                if let Err(error) = self.plasma.paint(&self.interop, &mut self.texture) {
                    ui.label(error.to_string());
                }
                ui.ctx().request_repaint();
            }
            let picture = ui.image((id, egui::vec2(480.0, 300.0))).rect;
            if self.checks && ui.ctx().cumulative_frame_nr() == 5 {
                check(ui.ctx().clone(), picture);
            }
        });
    }
}

fn main() -> eframe::Result {
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([500.0, 345.0]),
        ..Default::default()
    };
    eframe::run_native(
        "gl-cuda in egui",
        options,
        Box::new(|creation| Ok(Box::new(Demo::new(creation)?))),
    )
}
