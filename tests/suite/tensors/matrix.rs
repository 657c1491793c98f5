//! Every format, element, layout, channel count and direction, against the reference.

use super::{
    numbers::is_depth,
    reference::{Case, Combination},
};
use cudarc::driver::DevicePtr;
use fastrand::Rng;
use gl_cuda::{
    ElementType, Format, Layout, RawTensor, Region, Target, TensorLayout, Transport,
    dynamic::{AccessMode, View},
};
use gl_cuda_tests::{Result, Rig, assert_error};

/// A texture of this target, or else a pixel buffer.
type Picture = (Option<Target>, [u32; 3]);

/// Some rows take four pixels at a time, some end in fewer, and one is wider than a block.
const PICTURES: &[Picture] = &[
    (Some(Target::Tex2d), [8, 3, 1]),
    (Some(Target::Tex2d), [133, 1, 1]),
    (Some(Target::Rectangle), [3, 10, 1]),
    (Some(Target::Tex1d), [22, 1, 1]),
    (Some(Target::Tex2dArray), [4, 2, 3]),
    (Some(Target::Tex3d), [6, 2, 2]),
    (Some(Target::Cube), [2, 2, 6]),
    (None, [8, 2, 2]),
    (None, [7, 4, 1]),
];

/// Most of these take four pixels at a time, and two fill whole blocks.
const USUAL_PICTURES: &[Picture] = &[
    (Some(Target::Tex2d), [136, 2, 1]),
    (Some(Target::Tex2d), [7, 3, 1]),
    (Some(Target::Tex2dArray), [8, 2, 3]),
    (None, [132, 1, 2]),
];

fn combinations(format: Format) -> impl Iterator<Item = Combination> {
    let with_channels =
        [TensorLayout::Hwc, TensorLayout::Chw].map(|it| [1, 2, 3, 4].map(|count| (it, count)));
    let layouts = with_channels.into_iter().flatten().chain([(TensorLayout::Hw, 1)]);
    layouts.flat_map(move |(layout, channels)| {
        ElementType::ALL.iter().flat_map(move |&element| {
            [true, false].map(|reads_picture| Combination {
                format,
                element,
                layout,
                channels,
                reads_picture,
            })
        })
    })
}

pub fn every_format(rig: &Rig, seed: u64) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let mut converted = 0;
    for &format in Format::ALL {
        let has_no_3d = is_depth(format) || format == Format::Stencil8;
        let kinds = PICTURES.iter().filter(|it| !(has_no_3d && it.0 == Some(Target::Tex3d)));
        // No stencil texture can be Shared.
        let is_only_a_buffer = format == Format::Stencil8 && rig.transport() == Transport::Shared;
        let kinds = kinds.filter(|it| !(is_only_a_buffer && it.0.is_some()));
        converted += convert_all(rig, format, kinds, combinations(format), &mut random)?;
    }
    assert!(converted > 3000, "only {converted} combinations were converted");
    Ok(())
}

/// Pictures of bytes have kernels of their own, which one try for each combination could miss.
pub fn usual_formats(rig: &Rig) -> Result<()> {
    let mut random = Rng::with_seed(1);
    for (format, tries) in [(Format::Rgba8, 40), (Format::R8, 8)] {
        let is_usual =
            |it: &Combination| it.is_allowed() && (it.channels >= 3) == (format == Format::Rgba8);
        let all = (0..tries).flat_map(|_| combinations(format).filter(is_usual));
        let converted = convert_all(rig, format, USUAL_PICTURES.iter(), all, &mut random)?;
        assert!(converted >= 30 * tries, "only {converted} combinations were converted");
    }
    Ok(())
}

/// Tries each combination on one of the pictures, and returns how many of them are allowed.
fn convert_all<'p>(
    rig: &Rig,
    format: Format,
    pictures: impl Iterator<Item = &'p Picture>,
    combinations: impl Iterator<Item = Combination>,
    random: &mut Rng,
) -> Result<usize> {
    let interop = rig.interop.dynamic();
    let create = |&(target, size): &Picture| match target {
        Some(target) => interop.create_texture(target, format, size.into(), Default::default()),
        None => interop.create_pixel_buffer(format, size.into(), Default::default()),
    };
    let objects = pictures.map(create).collect::<Result<Vec<_>, _>>()?;
    let batch: Vec<_> = objects.iter().map(|object| (object, AccessMode::ReadWrite)).collect();
    let mapping = interop.map(&(&rig.stream).into(), &batch)?;
    let mut converted = 0;
    for combination in combinations {
        let view = mapping.view(random.usize(..objects.len()))?;
        let case = Case::new(combination, view.size().unwrap(), random);
        convert(rig, &view, &case, random)?;
        converted += usize::from(combination.is_allowed());
    }
    mapping.unmap()?;
    Ok(converted)
}

fn convert(rig: &Rig, view: &View, case: &Case, random: &mut Rng) -> Result<()> {
    let Combination { element, reads_picture, .. } = case.combination;
    let mut picture = vec![0; view.bytes()];
    let mut tensor = vec![0; case.tensor_len * element.bytes()];
    random.fill(&mut picture);
    random.fill(&mut tensor);
    case.fill_source(if reads_picture { &mut picture } else { &mut tensor }, random);

    let is_image = view.target().is_some();
    if is_image {
        view.write_region(Region::ALL, &picture, Layout::PACKED)?;
    } else {
        view.write_bytes(0, &picture)?;
    }
    let memory = rig.stream.clone_htod(&tensor)?;
    let raw = RawTensor::new(memory.device_ptr(&rig.stream).0, element, case.shape);
    let converted = if reads_picture {
        unsafe { view.read_tensor_raw(raw, case.conversion) }
    } else {
        unsafe { view.write_tensor_raw(raw, case.conversion) }
    };
    if !case.combination.is_allowed() {
        assert_error!(converted, InvalidTensor, &case.combination.format.to_string());
        return Ok(());
    }
    converted?;

    let new_tensor = rig.stream.clone_dtoh(&memory)?;
    let mut new_picture = vec![0; picture.len()];
    if is_image {
        view.read_region(Region::ALL, &mut new_picture, Layout::PACKED)?;
    } else {
        view.read_bytes(0, &mut new_picture)?;
    }
    if reads_picture {
        assert_eq!(new_picture, picture);
        case.check(&picture, &tensor, &new_tensor);
    } else {
        assert_eq!(new_tensor, tensor);
        case.check(&tensor, &picture, &new_picture);
    }
    Ok(())
}
