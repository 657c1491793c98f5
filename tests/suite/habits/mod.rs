//! The matrix of habits: every way in which GL writes an object before a hand-over, crossed with
//! every way in which GL reads it afterwards.
//!
//! A *habit* is one such way, such as `glBufferSubData` or a blit. A *cell* is one write, one read,
//! one kind of object and one route to CUDA. It has fresh objects, and runs several frames with
//! different contents. Habits act straight on the object, with only the barriers and fences that
//! GL's own rules demand, because a copy or a wait could hide a stale frame.
//!
//! Each test states how many cells it must run, so that no rule can leave some out unnoticed.

mod buffer_cells;
mod buffer_object;
mod buffer_reads;
mod buffer_writes;
mod device;
mod image_cells;
mod image_object;
mod image_reads;
mod image_writes;
mod ordering;
mod pixel_formats;
mod report;
mod route;
mod tools;

use buffer_object::BufferKind;
use buffer_writes::BufferWrite;
use gl_cuda::Transport;
use gl_cuda_tests::{Result, Rig, Test, on};
use image_object::ImageKind;
use pixel_formats::{Family, Transfer};

// An `Interop` that is forced to Shared registers what needs no twin, so for such objects that run
// would only repeat the Registered one.
pub const TESTS: &[Test] = &[
    on!(each, created_buffers_suit_every_habit),
    on!(each, mappable_created_buffers_suit_every_habit),
    on!(each, persistent_created_buffers_suit_every_habit),
    on!([Registered, Staged], mutable_buffers_suit_every_habit),
    on!([Registered, Staged], immutable_buffers_suit_every_habit),
    on!(each, persistent_buffers_suit_every_habit),
    on!([Registered, Staged], mutable_buffers_follow_changing_usage_hints).alone(),
    on!(each, created_textures_suit_every_habit),
    on!(each, mutable_textures_suit_every_habit),
    on!(each, immutable_textures_suit_every_habit),
    on!([Shared, Registered], unsized_textures_suit_every_habit),
    on!([Shared, Registered], srgb_textures_suit_every_habit),
    on!([Registered], locked_textures_suit_every_habit),
    on!([Registered, Staged], renderbuffers_suit_every_habit),
    on!(each, writes_to_created_objects_follow_a_slow_kernel),
    on!(each, writes_to_other_buffers_follow_a_slow_kernel),
    on!(each, writes_to_other_images_follow_a_slow_kernel),
    on!([Registered, Staged], changes_of_usage_hint_follow_a_slow_kernel).alone(),
    on!(each, pixel_buffers_read_every_format_of_their_family),
    on!(each, pixel_buffers_write_every_colour_and_integer_format),
    on!(each, pixel_buffers_write_every_depth_and_stencil_format),
    on!(each, pixel_buffers_refuse_every_other_family),
];

fn created_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    buffer_cells::run(rig, BufferKind::Created, &BufferWrite::with_steady_hints())?
        .assert_passed(234)
}

fn mappable_created_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    let writes = BufferWrite::with_steady_hints();
    buffer_cells::run(rig, BufferKind::CreatedMappable, &writes)?.assert_passed(308)
}

fn persistent_created_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    let writes = BufferWrite::with_steady_hints();
    buffer_cells::run(rig, BufferKind::CreatedPersistent, &writes)?.assert_passed(280)
}

fn mutable_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    buffer_cells::run(rig, BufferKind::Mutable, &BufferWrite::with_steady_hints())?
        .assert_passed(560)
}

fn immutable_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    buffer_cells::run(rig, BufferKind::Immutable, &BufferWrite::with_steady_hints())?
        .assert_passed(308)
}

fn persistent_buffers_suit_every_habit(rig: &Rig) -> Result<()> {
    buffer_cells::run(rig, BufferKind::Persistent, &BufferWrite::with_steady_hints())?
        .assert_passed(280)
}

/// It runs alone, because NVIDIA's driver crashes if a registration outlives such a change.
fn mutable_buffers_follow_changing_usage_hints(rig: &Rig) -> Result<()> {
    buffer_cells::run(rig, BufferKind::Mutable, &BufferWrite::with_changing_hints())?
        .assert_passed(504)
}

fn created_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Created)?.assert_passed(1056)
}

fn mutable_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Mutable)?.assert_passed(672)
}

fn immutable_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Immutable)?.assert_passed(1056)
}

fn unsized_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Unsized)?.assert_passed(360)
}

fn srgb_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Srgb)?.assert_passed(400)
}

fn locked_textures_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::Locked)?.assert_passed(616)
}

fn renderbuffers_suit_every_habit(rig: &Rig) -> Result<()> {
    image_cells::run(rig, ImageKind::CreatedRenderbuffer)?.assert_passed(40)?;
    image_cells::run(rig, ImageKind::Renderbuffer)?.assert_passed(40)
}

fn writes_to_created_objects_follow_a_slow_kernel(rig: &Rig) -> Result<()> {
    ordering::buffers(rig, &[BufferKind::Created], &BufferWrite::with_steady_hints())?
        .assert_passed(30)?;
    ordering::images(rig, &[ImageKind::Created])?.assert_passed(152)
}

fn writes_to_other_buffers_follow_a_slow_kernel(rig: &Rig) -> Result<()> {
    use BufferKind::*;
    let kinds = [CreatedMappable, CreatedPersistent, Mutable, Immutable, Persistent];
    ordering::buffers(rig, &kinds, &BufferWrite::with_steady_hints())?.assert_passed(200)
}

fn writes_to_other_images_follow_a_slow_kernel(rig: &Rig) -> Result<()> {
    use ImageKind::*;
    ordering::images(rig, &[Mutable, Immutable, Renderbuffer])?.assert_passed(328)?;
    match rig.transport() {
        Transport::Shared => ordering::images(rig, &[Unsized, Srgb])?.assert_passed(256),
        _ => ordering::images(rig, &[CreatedRenderbuffer])?.assert_passed(16),
    }
}

fn changes_of_usage_hint_follow_a_slow_kernel(rig: &Rig) -> Result<()> {
    ordering::buffers(rig, &[BufferKind::Mutable], &BufferWrite::with_changing_hints())?
        .assert_passed(36)
}

fn pixel_buffers_read_every_format_of_their_family(rig: &Rig) -> Result<()> {
    let families = [Family::Colour, Family::Integer, Family::Depth, Family::Stencil];
    pixel_formats::run(rig, Transfer::ReadFrom, &families)?.assert_passed(1380)
}

fn pixel_buffers_write_every_colour_and_integer_format(rig: &Rig) -> Result<()> {
    pixel_formats::run(rig, Transfer::WriteTo, &[Family::Colour, Family::Integer])?
        .assert_passed(1354)
}

fn pixel_buffers_write_every_depth_and_stencil_format(rig: &Rig) -> Result<()> {
    pixel_formats::run(rig, Transfer::WriteTo, &[Family::Depth, Family::Stencil])?.assert_passed(26)
}

fn pixel_buffers_refuse_every_other_family(rig: &Rig) -> Result<()> {
    pixel_formats::run_refusals(rig)?.assert_passed(3964)
}
