//! Conditional rendering. While the user has it active, GL may discard our dispatches and blits
//! too, with no error. It does not discard the driver's own copies, packs and unpacks.

use super::{Gl, Pixels, Plane, object::no_name};
use crate::types::{Error, Format, ObjectId, Result};
use glow::HasContext;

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

    /// An occlusion query of our own. None can be made while one of the user's is running.
    fn finished_query(&self) -> Option<glow::Query> {
        if self.scratch.query.get().is_none() && self.reports_errors {
            let gl = &self.glow;
            // SAFETY: the context is current, and only what we have begun is ended.
            unsafe {
                let query = gl.create_query().map_err(no_name).ok()?;
                if self.accepts(|| gl.begin_query(glow::ANY_SAMPLES_PASSED, query)) == Some(true) {
                    gl.end_query(glow::ANY_SAMPLES_PASSED);
                    self.scratch.query.set(Some(query));
                } else {
                    gl.delete_query(query);
                }
            }
        }
        self.scratch.query.get()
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
        let like =
            Plane::known(ObjectId::Framebuffer(None), glow::TEXTURE_2D, FORMAT, [1, 2].into());
        let image = self.scratch_texture(&self.scratch.blit_test, &like)?;
        let mut rows = [[255; 4], [0; 4]];
        self.unpack(&image, FORMAT, image.slab(), Pixels::Host(rows.as_flattened_mut()))?;
        // Until the user's query has its result, GL may let a blit through that it later would not.
        self.finish();
        self.blit_unchecked((&image, 0), &image, FORMAT, [1, 1].into(), 1)?;
        self.pack(&image, FORMAT, image.slab(), Pixels::Host(rows.as_flattened_mut()))?;
        Ok(rows[1] == [255; 4])
    }
}
