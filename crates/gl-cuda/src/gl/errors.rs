//! GL's error flag, which we share with the user's program.

use super::Gl;
use crate::types::{Error, Result};
use glow::{HasContext, PixelPackData};
use std::mem::DropGuard;

/// GL can keep a flag for each kind of error, and a lost context reports one for ever.
const MOST_FLAGS: usize = 8;

impl Gl {
    /// Clears the error flags, and returns the first.
    fn take_error(&self) -> Option<u32> {
        // SAFETY: the context is current.
        let codes = (0..MOST_FLAGS).map(|_| unsafe { self.glow.get_error() });
        codes.take_while(|&code| code != glow::NO_ERROR).reduce(|first, _| first)
    }

    /// Runs `work`, and turns a GL error that it raised into ours. It clears an error of the
    /// user's, so a hand-over calls `keep_users_error` first.
    pub fn checked<T>(&self, call: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(code) = self.take_error() {
            warn_of_cleared(code);
        }
        let result = work();
        match self.take_error() {
            Some(glow::OUT_OF_MEMORY) => Err(Error::OutOfMemory { call }),
            Some(code) => result.and(Err(Error::Gl { call, code })),
            None => result,
        }
    }

    /// Makes a call in order to see which error GL gives, or `NO_ERROR`, for state that has no query.
    /// The user sees nothing of this: no debug message is sent, and an error of theirs is raised again.
    ///
    /// In a no-error context a refused call is undefined behaviour, so there it gives `None`
    /// without making the call.
    pub(super) fn error_of(&self, call: impl FnOnce()) -> Option<u32> {
        if !self.reports_errors {
            return None;
        }
        let _silence = self.silence_debug_output();
        let _users_error = self.keep_users_error();
        call();
        Some(self.take_error().unwrap_or(glow::NO_ERROR))
    }

    /// Whether GL takes the call. See `error_of`.
    pub(super) fn accepts(&self, call: impl FnOnce()) -> Option<bool> {
        self.error_of(call).map(|code| code == glow::NO_ERROR)
    }

    /// Clears the user's pending error, if there is one, and raises it again when the guard drops.
    pub fn keep_users_error(&self) -> impl Sized {
        let code = self.take_error().filter(|_| self.reports_errors)?;
        Some(DropGuard::new(code, |code| {
            let _silence = self.silence_debug_output();
            self.raise(code);
        }))
    }

    fn silence_debug_output(&self) -> impl Sized {
        self.has_debug_output.then(|| self.disable(glow::DEBUG_OUTPUT))
    }

    /// Sets the error flag, by a call that is wrong in that way and so has no other effect.
    fn raise(&self, code: u32) {
        let gl = &self.glow;
        // SAFETY: the context is current and reports errors, and no call writes to memory.
        unsafe {
            match code {
                glow::INVALID_ENUM => gl.disable(glow::NONE),
                glow::INVALID_VALUE => gl.pixel_store_i32(glow::PACK_ALIGNMENT, 0),
                glow::INVALID_OPERATION => (self.core.BeginQuery)(glow::ANY_SAMPLES_PASSED, 0),
                glow::INVALID_FRAMEBUFFER_OPERATION => {
                    let Ok(_empty) = self.bind_empty_framebuffer(glow::READ_FRAMEBUFFER) else {
                        return warn_of_cleared(code);
                    };
                    let nowhere = PixelPackData::Slice(None);
                    gl.read_pixels(0, 0, 0, 0, glow::RGBA, glow::UNSIGNED_BYTE, nowhere);
                }
                _ => warn_of_cleared(code),
            }
        }
    }
}

fn warn_of_cleared(code: u32) {
    log::warn!("GL error {code:#06x} was already pending, and has been cleared");
}
