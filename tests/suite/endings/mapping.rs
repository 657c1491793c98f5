//! The script of a program that maps.

use super::{
    case::{MappingPoint, Origin},
    scene::{Call, Objects, Scene, Things, WORDS, create_objects},
};
use gl_cuda::{
    Interop, Region,
    glow::{self, HasContext},
};
use gl_cuda_tests::Result;

pub fn run(
    scene: &Scene,
    interop: &Interop,
    origin: Origin,
    point: MappingPoint,
) -> Result<Things> {
    let mut objects = create_objects(interop)?;
    let mut never_mapped = create_objects(interop)?;
    if origin == Origin::Adopted {
        let vertices = prepare_to_draw(&scene.gl);
        objects.0 = interop.adopt_buffer(vertices.0)?;
    }
    let script = Script { scene, interop, origin };
    script.hand_over(&mut objects)?;
    scene.finish_script(script.run_to(point, &mut objects))?;
    if !scene.case.ending.ends_the_process() {
        let next = if point == MappingPoint::Before { &mut never_mapped } else { &mut objects };
        scene.case.check(Call::Gl, interop.map(&scene.gpu.stream, next));
    }
    Ok(vec![Box::new(objects), Box::new(never_mapped)])
}

struct Script<'a> {
    scene: &'a Scene,
    interop: &'a Interop,
    origin: Origin,
}

impl Script<'_> {
    fn hand_over(&self, objects: &mut Objects) -> gl_cuda::Result<()> {
        let mut mapping = self.interop.map(&self.scene.gpu.stream, objects)?;
        self.scene.gpu.work_on(mapping.get())?;
        mapping.unmap()?;
        if self.origin == Origin::Adopted {
            unsafe { self.scene.gl.draw_arrays(glow::POINTS, 0, WORDS as i32) };
        }
        Ok(())
    }

    fn run_to(&self, point: MappingPoint, objects: &mut Objects) -> gl_cuda::Result<()> {
        let scene = self.scene;
        scene.hold_up_the_gpu()?;
        for _ in 0..scene.case.frames {
            self.hand_over(objects)?;
        }
        if point != MappingPoint::Inside {
            _ = scene.end();
            return Ok(());
        }
        let mut mapping = self.interop.map(&scene.gpu.stream, objects)?;
        scene.gpu.work_on(mapping.get())?;
        // The views are taken first, so that only their own calls can notice the ending.
        let (mut words, image) = mapping.get();
        if scene.end().is_continue() {
            scene.case.check(Call::View, words.write(&[7; WORDS]));
            scene.case.check(Call::View, words.read());
            scene.case.check(Call::View, image.read(Region::ALL));
            scene.case.check(Call::Gl, mapping.unmap());
        }
        Ok(())
    }
}

/// Binds all that a draw call needs, and returns the buffer from which it takes its points.
fn prepare_to_draw(gl: &glow::Context) -> glow::Buffer {
    let vertex = "layout(location = 0) in float x; void main() { gl_Position = vec4(x, 0, 0, 1); }";
    let fragment = "out vec4 colour; void main() { colour = vec4(1); }";
    unsafe {
        let program = gl.create_program().unwrap();
        for (kind, body) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
            let shader = gl.create_shader(kind).unwrap();
            gl.shader_source(shader, &format!("#version 330 core\n{body}"));
            gl.compile_shader(shader);
            gl.attach_shader(program, shader);
        }
        gl.link_program(program);
        gl.use_program(Some(program));

        let target = gl.create_renderbuffer().ok();
        gl.bind_renderbuffer(glow::RENDERBUFFER, target);
        gl.renderbuffer_storage(glow::RENDERBUFFER, glow::RGBA8, 8, 8);
        gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
        let point = glow::COLOR_ATTACHMENT0;
        gl.framebuffer_renderbuffer(glow::FRAMEBUFFER, point, glow::RENDERBUFFER, target);
        gl.viewport(0, 0, 8, 8);

        let vertices = gl.create_buffer().unwrap();
        gl.bind_vertex_array(gl.create_vertex_array().ok());
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(vertices));
        gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &[0; WORDS * 4], glow::DYNAMIC_DRAW);
        gl.vertex_attrib_pointer_f32(0, 1, glow::FLOAT, false, 0, 0);
        gl.enable_vertex_attrib_array(0);
        gl.draw_arrays(glow::POINTS, 0, WORDS as i32);
        assert_eq!(gl.get_error(), glow::NO_ERROR);
        vertices
    }
}
