//! KHR_debug labels, and the tag in one that tells an object from a later one of the same name.

use super::{Gl, GlObject};
use std::hash::{BuildHasher, RandomState};

/// The least `MAX_LABEL_LENGTH` that the specification allows, and the one that drivers have.
const CAPACITY: usize = 256;

/// A suffix on an object's label.
#[derive(Clone)]
pub(super) struct Tag(String);

impl Tag {
    const PREFIX: &str = " [gl-cuda ";
    /// The prefix, 12 hexadecimal digits and a bracket.
    const LENGTH: usize = Self::PREFIX.len() + 13;

    fn find(label: &[u8]) -> Option<std::ops::Range<usize>> {
        let is_tag = |text: &[u8]| text.starts_with(Self::PREFIX.as_bytes());
        label.windows(Self::LENGTH).position(is_tag).map(|start| start..start + Self::LENGTH)
    }
}

impl Gl {
    fn with_label<T>(&self, object: GlObject, read: impl FnOnce(&[u8]) -> T) -> T {
        let mut text = [0; CAPACITY];
        let mut length = 0;
        if let Some(labels) = &self.labels {
            let (kind, name) = (identifier(object), object.name().get());
            // SAFETY: the context is current, and `text` has the capacity that GL is told.
            unsafe {
                (labels.GetObjectLabel)(kind, name, CAPACITY as i32, &mut length, text.as_mut_ptr())
            }
        }
        read(&text[..(length as usize).min(CAPACITY)])
    }

    fn write_label(&self, object: GlObject, text: &[u8]) {
        if let Some(labels) = &self.labels {
            let address = if text.is_empty() { std::ptr::null() } else { text.as_ptr() };
            let (kind, name) = (identifier(object), object.name().get());
            // SAFETY: the context is current, and the length is the text's.
            unsafe { (labels.ObjectLabel)(kind, name, text.len() as i32, address) }
        }
    }

    fn untagged(&self, object: GlObject) -> Vec<u8> {
        let mut label = self.with_label(object, <[u8]>::to_vec);
        if let Some(tag) = Tag::find(&label) {
            label.drain(tag);
        }
        label
    }

    /// The user's label.
    pub fn label(&self, object: GlObject) -> String {
        String::from_utf8_lossy(&self.untagged(object)).into_owned()
    }

    /// Sets a new object's label, cut to leave room for a tag.
    pub fn set_label(&self, object: GlObject, label: &str) {
        let label = label.split('\0').next().unwrap_or_default();
        let fits = |&end: &usize| label.is_char_boundary(end);
        let end = (0..CAPACITY - Tag::LENGTH).rev().find(fits).unwrap_or(0);
        self.write_label(object, &label.as_bytes()[..end]);
    }

    /// Adds a new tag to the label. `None` without KHR_debug, or if the label leaves no room.
    pub(super) fn tag(&self, object: GlObject) -> Option<Tag> {
        let mut label = self.untagged(object);
        if self.labels.is_none() || label.len() + Tag::LENGTH >= CAPACITY {
            return None;
        }
        let tag = format!("{}{:012x}]", Tag::PREFIX, RandomState::new().hash_one(0) >> 16);
        label.extend_from_slice(tag.as_bytes());
        self.write_label(object, &label);
        Some(Tag(tag))
    }

    pub(super) fn has_tag(&self, object: GlObject, tag: &Tag) -> bool {
        self.with_label(object, |label| {
            Tag::find(label).is_some_and(|found| &label[found] == tag.0.as_bytes())
        })
    }

    pub(super) fn untag(&self, object: GlObject, tag: &Tag) {
        if self.exists(object.id()) && self.has_tag(object, tag) {
            self.write_label(object, &self.untagged(object));
        }
    }
}

fn identifier(object: GlObject) -> u32 {
    match object {
        GlObject::Buffer(_) => glow::BUFFER,
        GlObject::Texture(..) => glow::TEXTURE,
        GlObject::Renderbuffer(_) => glow::RENDERBUFFER,
    }
}
