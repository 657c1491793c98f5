//! Keeps an image's surface and texture objects from one hand-over to the next.

use super::{Memory, Storage, StreamSet};
use crate::{
    cuda::{Context, Event, ObjectKind, Pyramid, Sampler, TextureSource},
    types::{Result, Transport},
};
use std::sync::Arc;

/// More texture objects than this are kept only while a hand-over uses them.
const KEPT: usize = 64;
/// Outdated objects are destroyed this many at a time, one such batch late, so nothing waits.
const BATCH: usize = 16;

/// A way for a kernel to reach an image.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reader {
    Surface { level: u32 },
    Texture(Sampler),
}

struct Entry {
    context: Arc<Context>,
    reader: Reader,
    object: u64,
    /// The last hand-over that asked for it.
    used: u64,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let kind = match self.reader {
            Reader::Surface { .. } => ObjectKind::Surface,
            Reader::Texture(_) => ObjectKind::Texture,
        };
        // SAFETY: we own it, and an entry drops after `Cache::passed` or its storage's last use.
        unsafe { kind.destroy(&self.context, self.object) }
    }
}

#[derive(Default)]
pub(super) struct Cache {
    live: Vec<Entry>,
    /// The hand-over and the arrays that `live` was last checked against.
    checked: Option<(u64, Pyramid)>,
    outdated: Vec<Entry>,
    /// Out of use once `passed` has finished.
    doomed: Vec<Entry>,
    passed: Option<Event>,
}

impl Cache {
    /// The hand-over's stream comes after every earlier use of the image.
    fn destroy_outdated(&mut self, streams: &StreamSet) -> Result<()> {
        if self.outdated.len() < BATCH || streams.main().is_capturing()? {
            return Ok(());
        }
        let passed = match &self.passed {
            Some(event) => event,
            None => self.passed.insert(Event::new(streams.context())?),
        };
        passed.synchronize()?;
        passed.record(streams.main())?;
        self.doomed.clear();
        std::mem::swap(&mut self.doomed, &mut self.outdated);
        Ok(())
    }
}

impl Storage {
    /// An object that is valid until the end of the hand-over that `streams` belongs to.
    pub fn kernel_object(&self, reader: Reader, streams: &StreamSet) -> Result<u64> {
        let cache = &mut *self.cache.lock();
        let context = streams.context();
        let now = streams.serial();
        // Arrays of our own never move, so a quick frame need not ask about them.
        let is_settled = self.transport != Transport::Registered && cache.outdated.is_empty();
        if !is_settled && cache.checked.is_none_or(|(serial, _)| serial != now) {
            self.check_reachable()?;
            let _current = context.enter()?;
            let pyramid = self.pyramid()?;
            let may_move = matches!(self.memory, Memory::Mapped { is_fixed: false, .. });
            if may_move || cache.checked.is_some_and(|(_, before)| before != pyramid) {
                cache.outdated.append(&mut cache.live);
            }
            cache.destroy_outdated(streams)?;
            cache.checked = Some((now, pyramid));
        }
        if let Some(entry) = cache.live.iter_mut().find(|entry| entry.reader == reader) {
            entry.used = now;
            return Ok(entry.object);
        }
        if cache.live.len() >= KEPT {
            let is_idle =
                |it: &mut Entry| it.used != now && matches!(it.reader, Reader::Texture(_));
            cache.outdated.extend(cache.live.extract_if(.., is_idle));
        }
        self.check_reachable()?;
        let _current = context.enter()?;
        let image = self.shape.image();
        let (level, sampling) = match reader {
            Reader::Surface { level } => (Some(level), None),
            Reader::Texture(sampler) => {
                (sampler.single_level(image), Some(sampler.describe(image)))
            }
        };
        let source = match level {
            Some(level) => TextureSource::Level(self.level(context, level)?),
            None => TextureSource::AllLevels(self.pyramid()?),
        };
        // SAFETY: the arrays are this image's, and the cache drops before they do.
        let object = unsafe { source.create(context, sampling.as_ref()) }?;
        cache.live.push(Entry { context: context.clone(), reader, object, used: now });
        Ok(object)
    }
}
