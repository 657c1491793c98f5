//! Pins the simulator and the real driver to the same answers, through gl-cuda-sys alone.

use cudarc::driver::sys as cu;
use gl_cuda::{Format, ObjectId, Target, glow, headless::Headless, sys::*};
use gl_cuda_tests::{Result, Rig, Test, gl_objects::Level, on};
use std::ptr::null_mut;

pub const TESTS: &[Test] = &[
    on!([Registered], registration_takes_exactly_the_known_formats),
    on!([Registered], wrong_states_give_the_known_codes).alone(),
    on!([Registered], driver_accepts_the_mistakes_that_the_registry_catches),
    on!([Registered], without_a_gl_context_the_driver_gives_219).alone(),
    on!([Registered], base_level_hides_level_0),
];

struct Raw(Driver, CUgraphicsResource);

impl Raw {
    fn register(
        register: impl FnOnce(&Gl, &mut CUgraphicsResource) -> CUresult,
    ) -> Result<Self, u32> {
        let mut raw = Self(Driver::load().unwrap(), null_mut());
        register(&raw.0.gl, &mut raw.1).result().map(|()| raw).map_err(|code| code.0)
    }

    fn buffer(name: u32, flags: u32) -> Result<Self, u32> {
        Self::register(|gl, out| unsafe { (gl.cuGraphicsGLRegisterBuffer)(out, name, flags) })
    }

    fn image(name: u32, target: u32) -> Result<Self, u32> {
        Self::register(|gl, out| unsafe { (gl.cuGraphicsGLRegisterImage)(out, name, target, 0) })
    }

    fn map(&mut self) -> u32 {
        unsafe { (self.0.graphics.cuGraphicsMapResources)(1, &mut self.1, null_mut()) }.0
    }

    fn unmap(&mut self) -> u32 {
        unsafe { (self.0.graphics.cuGraphicsUnmapResources)(1, &mut self.1, null_mut()) }.0
    }

    fn unregister(&self) -> u32 {
        unsafe { (self.0.graphics.cuGraphicsUnregisterResource)(self.1) }.0
    }

    fn size(&self) -> Result<usize, u32> {
        let mut address = 0;
        let mut size = 0;
        let code = unsafe {
            (self.0.graphics.cuGraphicsResourceGetMappedPointer)(&mut address, &mut size, self.1)
        };
        code.result().map(|()| size).map_err(|code| code.0)
    }

    /// The width and the channels of a level.
    fn level(&self, level: u32) -> Result<(usize, usize), u32> {
        let mut array = null_mut();
        let mut descriptor = std::mem::MaybeUninit::uninit();
        unsafe {
            (self.0.graphics.cuGraphicsSubResourceGetMappedArray)(&mut array, self.1, 0, level)
                .result()
                .map_err(|code| code.0)?;
            cu::cuArray3DGetDescriptor_v2(descriptor.as_mut_ptr(), array.cast()).result().unwrap();
            Ok((descriptor.assume_init().Width, descriptor.assume_init().NumChannels as usize))
        }
    }
}

/// Whether the driver registers an image of this format.
pub fn registers(format: Format) -> bool {
    use Format::*;
    let is_refused = matches!(format, Rgb10A2 | Rgb10A2Ui | R11G11B10F | Rgb16F)
        || gl_cuda_tests::pattern::is_depth(format)
        || format.to_string().ends_with("SNORM");
    !is_refused
}

fn registration_takes_exactly_the_known_formats(rig: &Rig) -> Result<()> {
    for &format in Format::ALL {
        let texture = rig.new_image(Some(Target::Tex2d), format, [64, 32], 1);
        match Raw::image(texture.name.get(), glow::TEXTURE_2D) {
            Ok(mut raw) => {
                assert!(registers(format), "{format}");
                let answers = (raw.map(), raw.level(0), raw.unmap(), raw.unregister());
                assert_eq!(answers, (0, Ok((64, format.channels())), 0, 0), "{format}");
            }
            Err(code) => assert_eq!((code, registers(format)), (1, false), "{format}"),
        }
    }
    Ok(())
}

fn wrong_states_give_the_known_codes(rig: &Rig) -> Result<()> {
    gl_cuda_tests::simulator::expect_leftovers();
    let name = rig.new_buffer(&[0u8; 1000]).get();
    assert_eq!(Raw::buffer(0, 0).err(), Some(1));
    assert_eq!(Raw::buffer(9999, 0).err(), Some(400));
    assert_eq!(Raw::buffer(rig.new_buffer::<u8>(&[]).get(), 0).err(), Some(2));
    assert_eq!(Raw::buffer(name, CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST).err(), Some(1));
    assert_eq!(
        Raw::image(rig.new_texture(glow::TEXTURE_2D).get(), glow::TEXTURE_2D).err(),
        Some(1)
    );

    let mut raw = Raw::buffer(name, 0).unwrap();
    let graphics = raw.0.graphics;
    assert_eq!((raw.size(), raw.unmap()), (Err(211), 211));
    assert_eq!(unsafe { (graphics.cuGraphicsMapResources)(0, &mut raw.1, null_mut()) }.0, 1);
    assert_eq!((raw.map(), raw.map(), raw.size(), raw.level(0)), (0, 208, Ok(1000), Err(212)));
    assert_eq!(unsafe { (graphics.cuGraphicsResourceSetMapFlags)(raw.1, 1) }.0, 208);
    assert_eq!(raw.unmap(), 0);
    assert_eq!(
        unsafe { (graphics.cuGraphicsMapResources)(2, [raw.1; 2].as_mut_ptr(), null_mut()) }.0,
        208
    );
    // Even when it fails, unregistering frees the handle: a second try would crash.
    assert_eq!((raw.map(), raw.unregister()), (0, 208));
    Ok(())
}

fn driver_accepts_the_mistakes_that_the_registry_catches(rig: &Rig) -> Result<()> {
    let texture = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [64, 32], 1);
    assert_eq!(
        Raw::image(texture.name.get(), glow::TEXTURE_3D).unwrap().unregister(),
        0,
        "a wrong target"
    );
    let mut raw = Raw::image(texture.name.get(), glow::TEXTURE_2D).unwrap();
    rig.gl(|gl| {
        rig.respecify(Level { size: [512, 256].into(), ..texture }, glow::RGBA8);
        // The real driver locks a registered texture's storage. The simulator cannot make Mesa do so.
        assert_eq!(
            unsafe { glow::HasContext::get_error(gl) } == glow::INVALID_OPERATION,
            !gl_cuda_tests::simulator::is_loaded()
        );
    });
    assert_eq!(
        (raw.map(), raw.level(0), raw.unmap(), raw.unregister()),
        (0, Ok((64, 4)), 0, 0),
        "a resize"
    );

    let name = rig.new_buffer(&[0u8; 1000]);
    let mut raw = Raw::buffer(name.get(), 0).unwrap();
    assert_eq!(Raw::buffer(name.get(), 0).unwrap().unregister(), 0, "a second registration");
    rig.respecify_buffer(name, &[0u8; 4000]);
    assert_eq!((raw.map(), raw.size(), raw.unmap()), (0, Ok(1000), 0), "a resize");
    rig.delete(&[ObjectId::Buffer(name)]);
    assert_eq!((raw.map(), raw.size(), raw.unmap()), (0, Ok(1000), 0), "a deleted buffer");
    let _other = Headless::new()?;
    assert_eq!((raw.map(), raw.unmap()), (0, 0), "another context");
    rig.context.make_current()?;
    assert_eq!(raw.unregister(), 0);
    Ok(())
}

fn without_a_gl_context_the_driver_gives_219(rig: &Rig) -> Result<()> {
    gl_cuda_tests::simulator::expect_leftovers();
    let name = rig.new_buffer(&[0u8; 1000]).get();
    let mut raw = Raw::buffer(name, 0).unwrap();
    rig.context.make_not_current()?;
    let listed = unsafe { (raw.0.gl.cuGLGetDevices)(&mut 0, &mut 0, 1, CU_GL_DEVICE_LIST_ALL) };
    assert_eq!((listed.0, Raw::buffer(name, 0).err()), (219, Some(1)));
    assert_eq!((raw.map(), raw.unmap(), raw.unregister()), (219, 211, 219));
    Ok(rig.context.make_current()?)
}

fn base_level_hides_level_0(rig: &Rig) -> Result<()> {
    let texture = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [64, 32], 3);
    rig.set_parameter(texture, glow::TEXTURE_BASE_LEVEL, 1);
    let mut raw = Raw::image(texture.name.get(), glow::TEXTURE_2D).unwrap();
    assert_eq!(
        (raw.map(), raw.level(0), raw.level(1), raw.level(9)),
        (0, Err(1), Ok((32, 4)), Err(1))
    );
    assert_eq!((raw.unmap(), raw.unregister()), (0, 0));
    Ok(())
}
