//! The objects of one hand-over as CUDA has them, and the batched map of those that are Registered.
//!
//! Only the GL thread can map. So on any other, CUDA works on a Registered object's *mirror*:
//! ordinary memory that the GL thread copies to and from.

use super::{Memory, Storage};
use crate::{
    cuda::{Context, CopyEnd, ResourceList, Stream, copy_box, copy_bytes},
    types::{AccessMode, Error, ObjectId, Result, Shape, Slab, Toward, Transport, log_failure},
};
use gl_cuda_sys as sys;
use std::sync::Arc;

pub(crate) struct Member {
    pub id: ObjectId,
    pub access: AccessMode,
    pub original: Arc<Storage>,
    carrier: Option<Transport>,
    mirror: Option<Arc<Storage>>,
    /// How the original is mapped now.
    mapped_as: Option<AccessMode>,
    mapped_address: u64,
}

impl Member {
    pub fn new(id: ObjectId, original: Arc<Storage>, access: AccessMode) -> Self {
        let carrier = original.carrier();
        Self { id, access, original, carrier, mirror: None, mapped_as: None, mapped_address: 0 }
    }

    /// What CUDA's work goes to.
    #[inline]
    pub fn storage(&self) -> &Arc<Storage> {
        self.mirror.as_ref().unwrap_or(&self.original)
    }

    /// Where a buffer starts, while it is with CUDA.
    #[inline]
    pub fn address(&self) -> u64 {
        self.storage().fixed_address().unwrap_or(self.mapped_address)
    }

    pub fn is(&self, transport: Transport) -> bool {
        self.carrier == Some(transport)
    }

    fn find_address(&mut self) -> Result<()> {
        let (&Memory::Mapped { offset, .. }, Shape::Buffer(_)) =
            (&self.original.memory, self.original.shape)
        else {
            return Ok(());
        };
        let (start, size) = self.original.with_resource(|resource| resource.pointer())?;
        let needed = offset + self.original.shape.bytes();
        if size < needed {
            let reason = format!("CUDA sees {size} bytes of a buffer that has {needed}");
            return Err(Error::System { call: "cuGraphicsMapResources", reason });
        }
        self.mapped_address = start + offset as u64;
        Ok(())
    }

    /// Copies between the faces of a mapped cube map and our own array.
    fn copy_faces(&self, toward: Toward, stream: Stream) -> Result<()> {
        let storage = &self.original;
        let is_due = self.mapped_as.is_some_and(|access| access.travels(toward));
        if !is_due || !matches!(storage.memory, Memory::Faces(_)) {
            return Ok(());
        }
        let image = storage.shape.image();
        for face in Slab::levels(image).flat_map(Slab::layers) {
            // What is registered always starts at level 0, though the object of a twin may not.
            let level = face.level - image.base_level;
            let array = storage.with_resource(|cube| cube.face(face.layer(), level))?;
            let mapped = CopyEnd::Array { array, origin: [0; 3] };
            let own = storage.texel(stream.context, face.level, face.origin)?;
            let (from, to) = toward.order(mapped, own);
            // SAFETY: the resource is mapped and holds every face, and a release waits for the GPU.
            unsafe { copy_box(from, to, face.size, image.format.texel_bytes(), stream) }?;
        }
        Ok(())
    }

    /// Copies between the original and its mirror, if the original is mapped.
    fn copy_mirror(&self, toward: Toward, stream: Stream) -> Result<()> {
        let (Some(mirror), Some(_)) = (&self.mirror, self.mapped_as) else { return Ok(()) };
        let Shape::Image(image) = mirror.shape else {
            let (from, to) = toward.order(self.mapped_address, self.address());
            let bytes = mirror.shape.bytes();
            // SAFETY: both have this size, and each waits for its last use before it is released.
            return unsafe {
                copy_bytes(CopyEnd::device(from), CopyEnd::device(to), bytes, stream)
            };
        };
        for level in image.levels() {
            let corner = |storage: &Storage| storage.texel(stream.context, level, [0; 3]);
            let (from, to) = toward.order(corner(&self.original)?, corner(mirror)?);
            // SAFETY: as above.
            unsafe {
                copy_box(from, to, image.level_size(level), image.format.texel_bytes(), stream)
            }?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Members {
    list: Vec<Member>,
    /// The length of each slice among the user's handles, in order.
    pub lengths: Vec<usize>,
    /// Which transports occur, so that the others cost nothing.
    transports: [bool; 3],
    has_twins: bool,
    /// Empty unless they are mapped.
    mapped: ResourceList,
}

impl Members {
    pub fn list(&self) -> &[Member] {
        &self.list
    }

    pub fn has(&self, transport: Transport) -> bool {
        self.transports[transport as usize]
    }

    pub fn has_twins(&self) -> bool {
        self.has_twins
    }

    /// Only such objects keep their memory for as long as they live, with no registration to undo.
    pub fn are_created_shared(&self) -> bool {
        !self.has_twins && !self.has(Transport::Registered) && !self.has(Transport::Staged)
    }

    pub fn push(&mut self, id: ObjectId, original: Arc<Storage>, access: AccessMode) {
        let member = Member::new(id, original, access);
        if let Some(transport) = member.carrier {
            self.transports[transport as usize] = true;
        }
        self.has_twins |= member.original.is_twin;
        self.list.push(member);
    }

    /// Empties the list, and gives each storage to `retire`.
    pub fn clear(&mut self, mut retire: impl FnMut(Arc<Storage>)) {
        self.transports = [false; 3];
        self.has_twins = false;
        self.mapped.clear();
        for member in self.list.drain(..) {
            retire(member.original);
            member.mirror.into_iter().for_each(&mut retire);
        }
    }

    pub fn is_mapped(&self) -> bool {
        !self.mapped.is_empty()
    }

    /// Whether this thread could map and unmap them now.
    pub fn are_reachable(&self) -> bool {
        let registered = self.list.iter().find(|member| member.is(Transport::Registered));
        registered.is_none_or(|member| member.original.check_reachable().is_ok())
    }

    /// Maps each Registered object for its own access. On an error nothing is mapped.
    pub fn map(&mut self, stream: Stream) -> Result<()> {
        self.map_as(Some, stream)
    }

    /// `choose` gives the access to map an object with, or `None` to leave it out.
    fn map_as(
        &mut self,
        choose: impl Fn(AccessMode) -> Option<AccessMode>,
        stream: Stream,
    ) -> Result<()> {
        if !self.has(Transport::Registered) {
            return Ok(());
        }
        let listed = self.list_for_map(choose);
        if listed.is_err() || !self.is_mapped() {
            self.forget_map();
            return listed;
        }
        self.mapped.map(stream).inspect_err(|_| self.forget_map())?;
        let arrived =
            self.list.iter_mut().filter(|member| member.mapped_as.is_some()).try_for_each(
                |member| {
                    member.find_address()?;
                    member.copy_faces(Toward::Cuda, stream)
                },
            );
        arrived.inspect_err(|_| self.undo_map(stream))
    }

    fn list_for_map(&mut self, choose: impl Fn(AccessMode) -> Option<AccessMode>) -> Result<()> {
        for member in self.list.iter_mut().filter(|member| member.is(Transport::Registered)) {
            let Some(access) = choose(member.access) else { continue };
            let flags = match access {
                AccessMode::ReadOnly => sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY,
                // The driver would also discard the part that CUDA does not see.
                AccessMode::WriteDiscard if member.original.shape.is_whole() => {
                    sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD
                }
                _ => sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE,
            };
            member.original.with_resource(|resource| {
                // SAFETY: we hold the storage, which keeps its resource while it counts as mapped.
                unsafe { self.mapped.push(resource) };
                resource.set_map_flags(flags)?;
                resource.is_mapped = true;
                Ok(())
            })?;
            member.mapped_as = Some(access);
        }
        Ok(())
    }

    /// It does nothing the second time, so a hand-back that failed later can be tried again.
    pub fn unmap(&mut self, stream: Stream) -> Result<()> {
        if self.is_mapped() {
            self.list.iter().try_for_each(|member| member.copy_faces(Toward::Graphics, stream))?;
            self.mapped.unmap(stream)?;
            self.forget_map();
        }
        Ok(())
    }

    /// Unmaps with nothing written, after a failure that no later call would clean up.
    fn undo_map(&mut self, stream: Stream) {
        if self.is_mapped() {
            log_failure("undoing a map", self.mapped.unmap(stream));
            self.forget_map();
        }
    }

    fn forget_map(&mut self) {
        self.mapped.clear();
        for member in &mut self.list {
            if member.mapped_as.take().is_some()
                && let Some(resource) = &mut *member.original.resource.lock()
            {
                resource.is_mapped = false;
            }
        }
    }

    pub fn has_mirrors(&self) -> bool {
        self.has(Transport::Registered) && self.list.iter().any(|member| member.mirror.is_some())
    }

    /// Gives each Registered object a mirror. Making a new one waits for `stream`.
    pub fn make_mirrors(&mut self, context: &Arc<Context>, stream: Stream) -> Result<()> {
        for member in &mut self.list {
            if member.is(Transport::Registered) && member.mirror.is_none() {
                let Storage { shape, gather, .. } = *member.original;
                member.mirror = Some(Arc::new(Storage::staged(context, shape, gather, stream)?));
            }
        }
        Ok(())
    }

    pub fn drop_mirrors(&mut self) {
        self.list.iter_mut().for_each(|member| member.mirror = None);
    }

    /// One batched map, and a device copy for each mirrored object whose contents make this trip.
    pub fn copy_mirrors(&mut self, toward: Toward, stream: Stream) -> Result<()> {
        let access_for_copy = match toward {
            Toward::Cuda => AccessMode::ReadOnly,
            Toward::Graphics => AccessMode::WriteDiscard,
        };
        self.map_as(|access| access.travels(toward).then_some(access_for_copy), stream)?;
        let copied = self.list.iter().try_for_each(|member| member.copy_mirror(toward, stream));
        copied.and_then(|()| self.unmap(stream)).inspect_err(|_| self.undo_map(stream))
    }
}
