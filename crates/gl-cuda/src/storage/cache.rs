//! Keeps an image's surface and texture objects from one hand-over to the next.

use super::{Memory, Storage, StreamSet};
use crate::{
    cuda::{Context, Event, ObjectKind, Pyramid, Sampler, TextureSource},
    types::{Result, Transport},
};
use std::sync::Arc;

/// More texture objects than this are kept only while a hand-over uses them.
const MAX_KEPT: usize = 64;
/// Outdated objects are destroyed in groups of at least this many. A group goes when the next one
/// is full. By then the GPU has usually finished with it, so the host does not wait.
const GROUP_SIZE: usize = 16;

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
    last_used: u64,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let kind = match self.reader {
            Reader::Surface { .. } => ObjectKind::Surface,
            Reader::Texture(_) => ObjectKind::Texture,
        };
        // SAFETY: we own it, and it drops after `Cache::retired_event` or its storage's last use.
        unsafe { kind.destroy(&self.context, self.object) }
    }
}

#[derive(Default)]
pub(super) struct Cache {
    live: Vec<Entry>,
    /// The hand-over and the arrays that `live` was last checked against.
    checked: Option<(u64, Pyramid)>,
    /// No longer given out, but queued kernels may still use them.
    outdated: Vec<Entry>,
    /// The previous group of outdated objects. No kernel uses them once `retired_event` has passed.
    retired: Vec<Entry>,
    retired_event: Option<Event>,
}

impl Cache {
    /// If `outdated` is a full group, destroys the previous group and retires this one. An event on
    /// the hand-over's stream covers it, as that stream comes after every earlier use of the image.
    fn destroy_outdated(&mut self, streams: &StreamSet) -> Result<()> {
        if self.outdated.len() < GROUP_SIZE || streams.main().is_capturing()? {
            return Ok(());
        }
        let event = match &self.retired_event {
            Some(event) => event,
            None => self.retired_event.insert(Event::new(streams.context())?),
        };
        event.synchronize()?;
        event.record(streams.main())?;
        self.retired.clear();
        std::mem::swap(&mut self.retired, &mut self.outdated);
        Ok(())
    }
}

impl Storage {
    /// An object that is valid until the end of the hand-over that `streams` belongs to.
    pub fn kernel_object(&self, reader: Reader, streams: &StreamSet) -> Result<u64> {
        let cache = &mut *self.cache.lock();
        let context = streams.context();
        let now = streams.serial();
        // Only a Registered image's arrays can move. Others need no check, unless objects wait to
        // be destroyed.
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
            entry.last_used = now;
            return Ok(entry.object);
        }
        if cache.live.len() >= MAX_KEPT {
            let is_idle = |entry: &mut Entry| {
                entry.last_used != now && matches!(entry.reader, Reader::Texture(_))
            };
            cache.outdated.extend(cache.live.extract_if(.., is_idle));
        }
        let object = self.create_kernel_object(reader, context)?;
        cache.live.push(Entry { context: context.clone(), reader, object, last_used: now });
        Ok(object)
    }

    /// The caller puts the object in the cache.
    fn create_kernel_object(&self, reader: Reader, context: &Context) -> Result<u64> {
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
        unsafe { source.create(context, sampling.as_ref()) }
    }
}
