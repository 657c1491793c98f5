//! Conditional rendering. While the user has it active, GL may discard our dispatches and blits
//! too, with no error. It does not discard the driver's own copies, packs and unpacks.

use super::{Gl, Pixels};
use crate::types::{Error, Format, ObjectId, Result, Slab};
use glow::HasContext;
use std::mem::DropGuard;

impl Gl {
    /// False only if conditional rendering is certainly not active.
    ///
    /// GL has no query for that, but it refuses to begin conditional rendering twice. Really
    /// beginning it costs the GPU 6 µs. A begin with no query costs nothing, and most drivers refuse
    /// it with another error while they are active. The first call learns whether this one does.
    pub(super) fn may_be_conditional(&self) -> bool {
        let Some(functions) = &self.conditional else { return false };
        // SAFETY: the context is current.
        let begin =
            |query| unsafe { (functions.BeginConditionalRender)(query, glow::QUERY_NO_WAIT) };
        let refusal = || self.error_of(|| begin(0));
        if let Some(when_inactive) = self.scratch.refusal_when_unconditional.get() {
            return refusal() != Some(when_inactive);
        }
        let Some(query) = self.finished_query() else { return true };
        // SAFETY: the context is current.
        let query = DropGuard::new(query, |query| unsafe { self.glow.delete_query(query) });
        if self.accepts(|| begin(query.0.get())) != Some(true) {
            return true;
        }
        let when_active = refusal();
        // SAFETY: the context is current, and only what we have begun is ended.
        unsafe { (functions.EndConditionalRender)() };
        let when_inactive = refusal();
        if when_inactive != when_active {
            self.scratch.refusal_when_unconditional.set(when_inactive);
        }
        false
    }

    /// A new occlusion query. None can be made while one of the user's is running.
    fn finished_query(&self) -> Option<glow::Query> {
        let gl = &self.glow;
        // SAFETY: the context is current, and only what we have begun is ended.
        unsafe {
            let query = gl.create_query().ok()?;
            if self.accepts(|| gl.begin_query(glow::ANY_SAMPLES_PASSED, query)) != Some(true) {
                gl.delete_query(query);
                return None;
            }
            gl.end_query(glow::ANY_SAMPLES_PASSED);
            Some(query)
        }
    }

    /// Fails if GL would discard a blit to or from `object` now.
    pub(super) fn require_blits(&self, object: ObjectId) -> Result<()> {
        if !self.may_be_conditional() || self.blit_arrives()? {
            return Ok(());
        }
        let reason = "it can only be blitted, and conditional rendering is discarding blits; call \
                      glEndConditionalRender first";
        Err(Error::Unsupported { object, reason: reason.into() })
    }

    /// Blits the first row of a tiny image to its second, and looks. This waits for the GPU.
    fn blit_arrives(&self) -> Result<bool> {
        const FORMAT: Format = Format::Rgba8;
        let both_rows = Slab::of_size([1, 2].into());
        let image = self.temporary_texture(FORMAT, both_rows.size)?;
        let mut rows = [[255; 4], [0; 4]];
        self.unpack(&image, FORMAT, both_rows, Pixels::Host(rows.as_flattened_mut()))?;
        // Until the user's query has its result, GL may let a blit through that it later would not.
        self.finish();
        let first = Slab::of_size([1, 1].into());
        let second = Slab { origin: [0, 1, 0], ..first };
        self.blit_unchecked((&image, first), (&image, second), FORMAT)?;
        self.pack(&image, FORMAT, both_rows, Pixels::Host(rows.as_flattened_mut()))?;
        Ok(rows[1] == [255; 4])
    }
}
