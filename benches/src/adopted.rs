//! `adopted/*`: one strict round trip of objects as existing programs have them.
//!
//! Each frame does little work, so that what is timed is the hand-over. CUDA checks a corner of the
//! last texture and paints it anew, and GL then checks that corner. Whole pictures are checked
//! afterwards.

use crate::{
    Case,
    gpu::Gpu,
    map::{WORDS, round_trips},
    measure::{self, Timing, timed},
    raw::{self, Object, READ_ONLY, Registered},
};
use anyhow::Result;
use gl_cuda::{
    AdoptOptions, Format, GlName, ReadOnly, Target, Texture, bytemuck,
    cudarc::driver::DevicePtr,
    glow::{self, HasContext, PixelPackData, PixelUnpackData},
};

const PLAIN: &[&str] = &["raw", "default", "locked"];
const WITH_READ_ONLY: &[&str] = &["raw", "default", "locked", "raw-read-only", "read-only"];
const CORNER: [u32; 2] = [64, 16];

#[derive(Clone, Copy)]
struct Scene {
    size: [u32; 2],
    format: Format,
    internal: u32,
    has_mipmaps: bool,
    count: usize,
}

pub fn cases() -> Vec<Case> {
    let of = |format: Format| Scene {
        size: [1920, 1080],
        format,
        internal: format.gl_internal_format(),
        has_mipmaps: false,
        count: 1,
    };
    let plain = of(Format::Rgba8);
    let srgb = of(Format::Srgb8Alpha8);
    let scenes = [
        ("1080p", PLAIN, plain),
        ("4k", PLAIN, Scene { size: [3840, 2160], ..plain }),
        ("1080p-mips", PLAIN, Scene { has_mipmaps: true, ..plain }),
        ("1080p-unsized", &PLAIN[..2], Scene { internal: glow::RGBA, ..plain }),
        ("1080p-srgb", WITH_READ_ONLY, srgb),
        ("4k-srgb-mips", PLAIN, Scene { size: [3840, 2160], has_mipmaps: true, ..srgb }),
        ("64-tiles", &PLAIN[..2], Scene { size: [256, 256], count: 64, ..plain }),
    ];
    let case = |(name, variants, scene)| {
        Case::new(format!("adopted/{name}"), variants, move |gpu, it| textures(gpu, it, scene))
    };
    let buffer = Case::new("adopted/persistent", &["raw", "default", "read-only"], persistent);
    scenes.into_iter().map(case).chain([buffer]).collect()
}

/// The textures, as a variant hands them over.
enum Held<'a> {
    Raw(Registered<'a>),
    Adopted(Vec<Texture<Target, Format>>),
    ReadOnly(ReadOnly<Vec<Texture<Target, Format>>>),
}

impl Held<'_> {
    /// Hands all of them to CUDA, and gives `work` each one's index and surface.
    fn with_surfaces(
        &mut self,
        gpu: &Gpu,
        count: usize,
        mut work: impl FnMut(usize, u64) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Raw(all) => {
                all.map()?;
                (0..count).try_for_each(|index| work(index, all.surface(index)?))?;
                all.unmap()
            }
            Self::Adopted(all) => {
                let mut mapping = gpu.interop.map(&gpu.stream, all)?;
                for (index, view) in mapping.get().enumerate() {
                    work(index, view.surface(0)?.raw())?;
                }
                Ok(mapping.unmap()?)
            }
            Self::ReadOnly(all) => {
                let mut mapping = gpu.interop.map(&gpu.stream, all)?;
                for (index, view) in mapping.get().enumerate() {
                    work(index, view.surface_for_reading(0)?.raw())?;
                }
                Ok(mapping.unmap()?)
            }
        }
    }
}

/// What the kernels paint and expect: texel `i` is `seed + i`.
fn picture([width, height]: [u32; 2], seed: u32) -> Vec<u32> {
    (seed..seed + width * height).collect()
}

fn upload(gpu: &Gpu, texture: GlName, size: [u32; 2], seed: u32) {
    let texels = picture(size, seed);
    let data = PixelUnpackData::Slice(Some(bytemuck::cast_slice(&texels)));
    raw::unpack(gpu, texture, size, None, raw::RGBA8, data);
}

/// Counts wrong texels of the corner, and frames. It rounds, so that it can read sRGB too.
const CHECK_CORNER: &str = "
    layout(local_size_x = 64, local_size_y = 16) in;
    layout(binding = 0) uniform sampler2D image;
    layout(binding = 0, std430) buffer Tally { uint wrong, frames; };
    layout(location = 0) uniform uvec2 job;
    void main() {
        vec4 texel = texelFetch(image, ivec2(gl_LocalInvocationID), 0);
        vec3 curve = 1.055 * pow(texel.rgb, vec3(1.0 / 2.4)) - 0.055;
        vec3 encoded = mix(curve, 12.92 * texel.rgb, lessThan(texel.rgb, vec3(0.0031308)));
        if (job.y == 1) texel.rgb = encoded;
        if (packUnorm4x8(texel) != job.x + gl_LocalInvocationIndex) atomicAdd(wrong, 1);
        if (gl_LocalInvocationIndex == 0) atomicAdd(frames, 1);
    }";

fn textures(gpu: &Gpu, variant: &str, scene: Scene) -> Result<Timing> {
    let Scene { size, format, internal, has_mipmaps, count } = scene;
    let (gl, kernels, stream) = (&gpu.gl, &gpu.kernels, &gpu.stream);
    let levels = if has_mipmaps { size[0].ilog2() + 1 } else { 1 };
    let make = |_| Object::mutable(gpu, Target::Tex2d, (format, internal), size, levels);
    let own = (0..count).map(make).collect::<Result<Vec<_>>>()?;
    let last = count - 1;
    let only_reads = variant.ends_with("read-only");
    let options = AdoptOptions::new();
    let options = if variant == "locked" { options.locked() } else { options };
    let adopt = |it: &Object| gpu.interop.adopt_texture_with(it.name, options.clone());
    let adopt_all = || own.iter().map(adopt).collect::<Result<Vec<_>, _>>();
    let mut held = match variant {
        "raw" => Held::Raw(Registered::new(gpu, own.iter().map(|it| (it, 0)))?),
        "raw-read-only" => Held::Raw(Registered::new(gpu, own.iter().map(|it| (it, READ_ONLY)))?),
        "read-only" => Held::ReadOnly(ReadOnly(adopt_all()?)),
        _ => Held::Adopted(adopt_all()?),
    };

    let check = gpu.program(CHECK_CORNER)?;
    let gl_tally = Object::buffer(gpu, 8)?;
    let cuda_tally = stream.alloc_zeros::<u32>(2)?;
    let tally = cuda_tally.device_ptr(stream).0;
    upload(gpu, own[last].name, CORNER, 0);
    let (timing, frames) = measure::frames(gpu, |frame| {
        let [old, new] = if only_reads { [0; 2] } else { [frame, frame + 1] };
        held.with_surfaces(gpu, count, |index, surface| {
            if index == last {
                kernels.inspect(stream, surface, CORNER, old, tally)?;
            }
            if index == last && !only_reads {
                kernels.paint(stream, surface, CORNER, new)?;
            }
            Ok(())
        })?;
        unsafe {
            gl.use_program(Some(check));
            let is_srgb = format == Format::Srgb8Alpha8;
            gl.uniform_2_u32(Some(&glow::NativeUniformLocation(0)), new, is_srgb.into());
            gl.bind_texture(glow::TEXTURE_2D, Some(glow::NativeTexture(own[last].name)));
            let tally = Some(glow::NativeBuffer(gl_tally.name));
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, tally);
            gl.dispatch_compute(1, 1, 1);
        }
        Ok(())
    })?;

    (0..).zip(&own).for_each(|(seed, texture)| upload(gpu, texture.name, size, seed));
    held.with_surfaces(gpu, count, |index, surface| {
        kernels.inspect(stream, surface, size, index as u32, tally)?;
        if only_reads { Ok(()) } else { kernels.paint(stream, surface, size, index as u32 + 100) }
    })?;
    let has_come_back = |(seed, texture): (u32, &Object)| {
        let mut seen = picture(size, 0);
        let data = PixelPackData::Slice(Some(bytemuck::cast_slice_mut(&mut seen)));
        raw::pack(gpu, texture.name, None, raw::RGBA8, data);
        seen == picture(size, if only_reads { seed } else { seed + 100 })
    };
    let is_right = (0..).zip(&own).all(has_come_back)
        && gpu.read(gl_tally.name) == [0, frames]
        && stream.clone_dtoh(&cuda_tally)? == [0, frames + count as u32];
    Ok(timing.verified(is_right))
}

/// The driver would cut such a buffer off from its pointer, so `raw` copies it to a registered one.
fn persistent(gpu: &Gpu, variant: &str) -> Result<Timing> {
    const BYTES: usize = 16 << 20;
    let gl = &gpu.gl;
    let own = Object::persistent(gpu, BYTES)?;
    let launch = |address| gpu.kernels.add(&gpu.stream, address, address, WORDS);
    if variant == "raw" {
        let other = Object::buffer(gpu, BYTES)?;
        let mut registered = Registered::new(gpu, [(&other, 0)])?;
        let copy = |from: &Object, to: &Object| unsafe {
            let [read, write] = [glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER];
            gl.bind_buffer(read, Some(glow::NativeBuffer(from.name)));
            gl.bind_buffer(write, Some(glow::NativeBuffer(to.name)));
            gl.copy_buffer_sub_data(read, write, 0, 0, BYTES as i32);
        };
        let mut turn = || {
            unsafe { gl.memory_barrier(glow::BUFFER_UPDATE_BARRIER_BIT) };
            copy(&own, &other);
            registered.map()?;
            launch(registered.address(0)?)?;
            registered.unmap()?;
            copy(&other, &own);
            Ok(())
        };
        return round_trips(gpu, own.name, || Ok(timed(&mut turn)?.1));
    }
    let mut buffer = gpu.interop.adopt_buffer::<u32>(own.name)?;
    if variant == "default" {
        let mut turn = || launch(gpu.interop.map(&gpu.stream, &mut buffer)?.get().address());
        return round_trips(gpu, own.name, || Ok(timed(&mut turn)?.1));
    }
    // CUDA reads the zeroes, and leaves their successors elsewhere.
    let sums = gpu.stream.alloc_zeros::<u32>(WORDS as usize)?;
    let (timing, _) = measure::frames(gpu, |_| {
        let mut mapping = gpu.interop.map(&gpu.stream, ReadOnly(&mut buffer))?;
        let end = mapping.get().address() + BYTES as u64 - u64::from(WORDS) * 4;
        gpu.kernels.add(&gpu.stream, end, sums.device_ptr(&gpu.stream).0, WORDS)
    })?;
    Ok(timing.verified(gpu.stream.clone_dtoh(&sums)? == [1; WORDS as usize]))
}
