//! Makes sure that a GL object has one handle at most, among all the `Interop`s of the process.
//!
//! A name means an object only within a share group, and GL has no way to compare those. So each
//! `Interop` has a [`Witness`], and another context is in its group if it can see that.

use super::{Gl, GlObject, label::Tag, witness::Witness};
use crate::types::{Error, ObjectId, Result};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
};

/// An object's name, and a serial number that tells the claims on that name apart.
type Key = (ObjectId, u64);

static CLAIMS: Mutex<BTreeMap<Key, (Witness, Option<Tag>)>> = Mutex::new(BTreeMap::new());

/// A handle's exclusive right to a GL object. Dropping it gives the right up.
pub(crate) struct NameClaim {
    key: Key,
    tag: Option<Tag>,
}

impl NameClaim {
    /// Whether the object can be told from a later one of the same name.
    pub fn is_tagged(&self) -> bool {
        self.tag.is_some()
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        let mut claims = CLAIMS.lock();
        claims.remove(&self.key);
        if claims.is_empty() {
            // This frees the last node, which a plug-in would leak at each unload.
            claims.clear();
        }
    }
}

impl Gl {
    fn sees(&self, witness: Witness) -> bool {
        witness.is_seen(&self.identity.queries)
    }

    /// Claims an object that only we will delete, so that it needs no tag.
    pub fn claim_own(&self, object: GlObject) -> NameClaim {
        let mut claims = CLAIMS.lock();
        // GL has just given out this name, so any claim on it in this share group is outdated.
        let of_name = (object.id(), 0)..=(object.id(), u64::MAX);
        let outdated = claims.range(of_name).filter(|(_, (witness, _))| self.sees(*witness));
        for key in outdated.map(|(&key, _)| key).collect::<Vec<_>>() {
            claims.remove(&key);
        }
        self.add_claim(&mut claims, object, None)
    }

    /// Claims an object that the user can delete, and tags it. `replacing` is a claim that the
    /// caller is about to give up.
    pub fn claim_users(
        &self,
        object: GlObject,
        replacing: Option<&NameClaim>,
    ) -> Result<NameClaim> {
        let mut claims = CLAIMS.lock();
        let of_name = (object.id(), 0)..=(object.id(), u64::MAX);
        let is_taken = claims.range(of_name).any(|(&key, (witness, tag))| {
            replacing.is_none_or(|own| own.key != key)
                && self.sees(*witness)
                && tag.as_ref().is_none_or(|tag| self.has_tag(object, tag))
        });
        if is_taken {
            return Err(Error::AlreadyAdopted { object: object.id() });
        }
        Ok(self.add_claim(&mut claims, object, self.tag(object)))
    }

    fn add_claim(
        &self,
        claims: &mut BTreeMap<Key, (Witness, Option<Tag>)>,
        object: GlObject,
        tag: Option<Tag>,
    ) -> NameClaim {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let key = (object.id(), SERIAL.fetch_add(1, Ordering::Relaxed));
        claims.insert(key, (self.identity.witness, tag.clone()));
        NameClaim { key, tag }
    }

    /// Whether the name still means the object that was claimed, as far as can be told.
    pub fn still_holds(&self, claim: &NameClaim, object: GlObject) -> bool {
        self.exists(object.id()) && claim.tag.as_ref().is_none_or(|tag| self.has_tag(object, tag))
    }

    /// Takes the claim's tag off the object's label, if GL may be called.
    pub fn remove_tag(&self, claim: &NameClaim, object: GlObject) {
        if let Some(tag) = &claim.tag
            && self.identity.is_usable()
        {
            self.untag(object, tag);
        }
    }
}
