//! `call/*`: every other public call, beside its raw equivalent.

mod copies;
mod life;
mod mapped;

use crate::Case;
use gl_cuda::Target;

const ALL: &[&str] = &["raw", "registered", "shared"];
const ADOPTED: &[&str] = &["raw", "registered"];

/// A buffer of this many bytes, or an RGBA8 texture.
#[derive(Clone, Copy)]
enum Shape {
    Buffer(usize),
    Image(Target, [u32; 3]),
}

const SHAPES: [(&str, Shape); 9] = [
    ("64B", Shape::Buffer(64)),
    ("100003B", Shape::Buffer(100_003)),
    ("8MiB", Shape::Buffer(8 << 20)),
    ("1GiB", Shape::Buffer(1 << 30)),
    ("4x4", Shape::Image(Target::Tex2d, [4, 4, 1])),
    ("333x77", Shape::Image(Target::Tex2d, [333, 77, 1])),
    ("4k", Shape::Image(Target::Tex2d, [3840, 2160, 1])),
    ("3d-129", Shape::Image(Target::Tex3d, [129; 3])),
    ("array-512x9", Shape::Image(Target::Tex2dArray, [512, 512, 9])),
];

pub fn cases() -> Vec<Case> {
    [life::cases(), mapped::cases(), copies::cases()].into_iter().flatten().collect()
}
