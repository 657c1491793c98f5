//! A pattern both ways through every target, format and transport, byte for byte.

use crate::driver::registers;
use gl_cuda::{
    AdoptOptions, Error, Extent, Format, ImageOptions, ImageView, Layout, ObjectId, OpenGl,
    ReadWrite, Region, Resources, Target, Transport,
};
use gl_cuda_tests::{Result, Rig, Test, gl_objects::Level, on, pattern};

pub const TESTS: &[Test] = &[
    on!(each, every_created_image_carries_a_pattern_both_ways),
    on!(each, every_adopted_image_carries_a_pattern_both_ways),
    on!([Registered], every_locked_texture_carries_a_pattern_both_ways),
    on!(each, images_of_many_sizes_carry_a_pattern_both_ways),
    on!(default, stencil_fails_its_test_pattern_and_is_registered),
    on!(default, depth_renderbuffer_gets_a_shared_twin),
];

/// `None` is a renderbuffer.
pub fn targets() -> impl Iterator<Item = Option<Target>> {
    Target::ALL.iter().copied().map(Some).chain([None])
}

fn is_colour(format: Format) -> bool {
    !pattern::is_depth(format) && format != Format::Stencil8
}

/// Whether GL has such an image, and must be able to copy it.
pub fn exists(target: Option<Target>, format: Format) -> bool {
    match target {
        Some(Target::Tex3d) => is_colour(format),
        // GL need not render to the others.
        None => {
            !(format.is_padded() && format != Format::Rgb8 || format.to_string().ends_with("SNORM"))
        }
        _ => true,
    }
}

/// What docs/formats.md promises.
pub fn carries(transport: Transport, target: Option<Target>, format: Format) -> bool {
    // CUDA registers the other renderbuffers, so they have no need of a Shared twin.
    let has_twin = target.map_or(!registers(format), |target| target == Target::Tex1d);
    transport != Transport::Shared || has_twin || target.is_some() && format != Format::Stencil8
}

fn odd_size(target: Option<Target>) -> (Extent, u32) {
    match target {
        Some(Target::Cube) => ([21, 21, 6].into(), 5),
        Some(Target::Tex3d | Target::Tex2dArray) => ([19, 11, 5].into(), 5),
        Some(Target::Tex2d) => ([45, 23].into(), 6),
        Some(Target::Tex1d) => ([45, 1].into(), 6),
        _ => ([45, 23].into(), 1),
    }
}

/// GL to CUDA and back: once through surfaces, and once through copies.
pub fn carry<H>(rig: &Rig, handle: &mut H, image: Level, levels: u32) -> Result<()>
where
    H: for<'m> Resources<Api = OpenGl, Views<'m, ReadWrite> = ImageView<'m, Format>>,
{
    let format = image.format;
    let texels = |level: u32, seed: u64| {
        pattern::texels(format, image.mip(level).size.texels(), seed * 32 + u64::from(level))
    };
    for by_surface in [true, false] {
        let what = format!("{image:?}, by surface: {by_surface}");
        let seed = u64::from(by_surface) * 2;
        rig.gl(|_| {
            (0..levels).for_each(|level| rig.write_image(image.mip(level), &texels(level, seed)))
        });
        let mut mapping = rig.interop.map(&rig.stream, &mut *handle)?;
        let mut view = mapping.get();
        assert_eq!(
            (view.levels(), view.size(), view.format()),
            (0..levels, image.size, format),
            "{what}"
        );
        for level in 0..levels {
            let (region, answer) = (Region::level(level), texels(level, seed + 1));
            let seen = match by_surface {
                true => rig.kernels.exchange(
                    &rig.stream,
                    &view,
                    image.target.unwrap_or(Target::Tex2d),
                    level,
                    &answer,
                ),
                false => view
                    .read(region)
                    .and_then(|seen| view.write(region, &answer, Layout::PACKED).map(|()| seen)),
            };
            pattern::assert_same(
                format,
                &anyhow::Context::context(seen, what.clone())?,
                &texels(level, seed),
                &format!("in CUDA, level {level} of {what}"),
            );
        }
        mapping.unmap()?;
        rig.gl(|_| {
            (0..levels).for_each(|level| {
                pattern::assert_same(
                    format,
                    &rig.read_image(image.mip(level)),
                    &texels(level, seed + 1),
                    &format!("in GL, level {level} of {what}"),
                );
            })
        });
    }
    Ok(())
}

pub fn create_and_carry(
    rig: &Rig,
    target: Option<Target>,
    format: Format,
    size: Extent,
    levels: u32,
) -> Result<()> {
    let image = |name| Level { name, target, format, level: 0, size };
    let assert_zeroed = |last: Level| {
        let seen = rig.read_image(last);
        pattern::assert_same(format, &seen, &vec![0; seen.len()], &format!("a new {last:?}"));
    };
    let Some(texture) = target else {
        let mut handle = rig.interop.create_renderbuffer(format, size)?;
        let image = image(handle.name());
        assert_zeroed(image);
        return carry(rig, &mut handle, image, 1);
    };
    let mut handle = rig.interop.create_texture_with(
        texture,
        format,
        size,
        ImageOptions::new().levels(levels),
    )?;
    let image = image(handle.name());
    assert_zeroed(image.mip(levels - 1));
    carry(rig, &mut handle, image, levels)
}

/// Runs every case, and reports all that fail.
fn each_case(mut case: impl FnMut(Option<Target>, Format) -> Result<()>) -> Result<()> {
    let cases =
        targets().flat_map(|target| Format::ALL.iter().map(move |&format| (target, format)));
    let failures =
        cases.filter(|&(target, format)| exists(target, format)).filter_map(|(target, format)| {
            let outcome =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(target, format)));
            let error = outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("see the panic"))).err()?;
            Some(format!("{target:?} {format}: {error:#}"))
        });
    let failures: Vec<_> = failures.collect();
    anyhow::ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

fn every_created_image_carries_a_pattern_both_ways(rig: &Rig) -> Result<()> {
    each_case(|target, format| {
        let (size, levels) = odd_size(target);
        match (
            create_and_carry(rig, target, format, size, levels),
            carries(rig.transport(), target, format),
        ) {
            (carried, true) => carried,
            (Err(error), false)
                if matches!(error.downcast_ref(), Some(Error::TransportUnavailable { .. })) =>
            {
                Ok(())
            }
            (other, false) => anyhow::bail!("it should be refused, and gave {other:?}"),
        }
    })
}

fn every_adopted_image_carries_a_pattern_both_ways(rig: &Rig) -> Result<()> {
    use Adoption::*;
    [Mutable, OneLevel, Immutable].into_iter().try_for_each(|how| adopt_and_carry(rig, how))
}

fn every_locked_texture_carries_a_pattern_both_ways(rig: &Rig) -> Result<()> {
    adopt_and_carry(rig, Adoption::Locked)
}

#[derive(Clone, Copy, PartialEq)]
enum Adoption {
    Mutable,
    /// Mutable too. On Mesa, only such a mutable texture is copied by a shader.
    OneLevel,
    Immutable,
    Locked,
}

fn adopt_and_carry(rig: &Rig, how: Adoption) -> Result<()> {
    each_case(|target, format| {
        let (size, all_levels) = odd_size(target);
        let levels = if how == Adoption::OneLevel { 1 } else { all_levels };
        let options = AdoptOptions::new();
        let options = if how == Adoption::Locked { options.locked() } else { options };
        let image = match (target, how) {
            (Some(target), Adoption::Immutable) => {
                rig.new_fixed_texture(target, format, size, levels)
            }
            _ => rig.new_image(target, format, size, levels),
        };
        let carried = match target {
            Some(_) => rig
                .interop
                .adopt_texture_with::<Target, Format>(image.name, options)
                .map(|mut it| carry(rig, &mut it, image, levels)),
            None => rig
                .interop
                .adopt_renderbuffer::<Format>(image.name)
                .map(|mut it| carry(rig, &mut it, image, 1)),
        };
        rig.delete(&[
            target.map_or(ObjectId::Renderbuffer(image.name), |_| ObjectId::Texture(image.name))
        ]);
        carried?
    })
}

/// The driver picks a layout by size, which one test pattern cannot cover.
fn images_of_many_sizes_carry_a_pattern_both_ways(rig: &Rig) -> Result<()> {
    let sizes: [(Target, &[[u32; 3]]); 4] = [
        (
            Target::Tex2d,
            &[
                [1, 1, 1],
                [2, 1, 1],
                [7, 5, 1],
                [256, 256, 1],
                [3, 1000, 1],
                [4099, 2, 1],
                [641, 361, 1],
            ],
        ),
        (
            Target::Tex3d,
            &[[1, 1, 1], [5, 3, 1], [2, 2, 70], [33, 65, 17], [64, 64, 64], [300, 9, 33]],
        ),
        (
            Target::Tex2dArray,
            &[
                [1, 1, 1],
                [9, 5, 1],
                [3, 2, 70],
                [21, 21, 6],
                [100, 33, 2],
                [17, 300, 4],
                [130, 257, 3],
            ],
        ),
        (Target::Cube, &[[1, 1, 6], [8, 8, 6], [33, 33, 6], [97, 97, 6], [200, 200, 6]]),
    ];
    for (target, size) in
        sizes.iter().flat_map(|(target, sizes)| sizes.iter().map(move |size| (*target, *size)))
    {
        let longest = size[0].max(size[1]).max(if target == Target::Tex3d { size[2] } else { 1 });
        for (format, levels) in
            [Format::R8, Format::Rgba8, Format::Rgba32F].into_iter().flat_map(|it| {
                [1, longest.ilog2() / 2 + 1, longest.ilog2().max(1), longest.ilog2() + 1]
                    .map(|levels| (it, levels))
            })
        {
            if (target, rig.transport()) == (Target::Tex2dArray, Transport::Shared)
                && (2..=longest.ilog2()).contains(&levels)
            {
                let refused = rig.interop.create_texture_with(
                    target,
                    format,
                    size,
                    ImageOptions::new().levels(levels),
                );
                gl_cuda_tests::assert_error!(refused, TransportUnavailable, "one level, or all");
                continue;
            }
            anyhow::Context::context(
                create_and_carry(rig, Some(target), format, size.into(), levels),
                format!("{target} {format} {size:?}"),
            )?;
        }
    }
    Ok(())
}

fn stencil_fails_its_test_pattern_and_is_registered(rig: &Rig) -> Result<()> {
    let forced = ImageOptions::new().transport(Transport::Shared);
    let refused = rig.interop.create_texture_with(Target::Tex2d, Format::Stencil8, [9, 9], forced);
    gl_cuda_tests::assert_error!(refused, TransportUnavailable, "test pattern");
    let texture = rig.interop.create_texture(Target::Tex2d, Format::Stencil8, [9, 9])?;
    assert_eq!(texture.transport(), Transport::Registered);
    Ok(())
}

fn depth_renderbuffer_gets_a_shared_twin(rig: &Rig) -> Result<()> {
    create_and_carry(rig, None, Format::Depth16, [99, 45].into(), 1)?;
    let depth = rig.interop.create_renderbuffer(Format::Depth24Stencil8, [99, 45])?;
    assert_eq!(depth.transport(), Transport::Shared);
    Ok(())
}
