//! Copies by compute shader, which is about twenty times faster than the driver's own copies.

use super::{
    Gl, Plane,
    copier::Counterpart,
    image_units::{IMAGE_UNITS, ImageBinding, ImageUnits},
    program::STORAGE,
    shaders::{BYTES_GROUP, COPY_GROUP, CopyShader, RawView, Sampling, Shader},
};
use crate::types::{Format, GlName, Slab, StoredAs, Target, Transfer, format::Class};
use glow::{HasContext, NativeUniformLocation};

/// Images of up to this many texels share a dispatch, which would cost more than their copy.
const SMALL_IMAGE: usize = 512 * 512;

/// The most work groups that every GL takes on one axis.
const MOST_GROUPS: usize = 65_535;

/// A dispatch whose program, uniforms and first slots are set, and that has not been issued.
struct Pending {
    shader: CopyShader,
    used_slots: usize,
    groups: [u32; 3],
}

/// Runs copy shaders. Its owner has checked that they can run, restores the user's program, and
/// calls `flush` before it does anything else with GL's program or image units.
pub(super) struct Dispatcher<'g> {
    gl: &'g Gl,
    pub units: ImageUnits<'g>,
    pending: Option<Pending>,
    /// A shader has written something that no barrier has followed yet.
    has_written: bool,
}

impl<'g> Dispatcher<'g> {
    pub fn new(gl: &'g Gl) -> Self {
        Self { gl, units: ImageUnits::new(gl), pending: None, has_written: false }
    }

    /// Issues what is pending.
    pub fn flush(&mut self) {
        if let Some(Pending { groups: [x, y, z], .. }) = self.pending.take() {
            // SAFETY: the context is current, and the shader stays within what it was given.
            unsafe { self.gl.glow.dispatch_compute(x, y, z) };
            self.has_written = true;
        }
    }

    /// Makes all that follows see the copies so far.
    pub fn finish(&mut self) {
        self.flush();
        if std::mem::take(&mut self.has_written) {
            self.gl.barrier();
        }
    }

    /// Copies slabs of a texture, whose levels never descend, as texels of `format`. Gives `None`,
    /// with nothing done, if no shader can.
    pub fn copy(
        &mut self,
        plane: &Plane,
        slabs: impl Iterator<Item = Slab> + Clone,
        format: Format,
        other: Counterpart,
        transfer: Transfer,
    ) -> Option<()> {
        let gl = self.gl;
        let first = slabs.clone().next()?;
        // A buffer's last slab lies furthest from its start.
        let (last, furthest) = other.for_each_of(slabs.clone(), format).last()?;
        let shader = self.choose(plane, last, format, furthest, transfer)?;
        let program = gl.program(Shader::Copy(shader))?;
        let _bound = gl.bind(plane.target, plane.name());
        let access = gl.level_access(plane, first.level..=last.level)?;
        let is_sampled = shader.sampling.is_some();
        if gl.is_es() && !is_sampled && !access.is_immutable {
            return None;
        }
        let filters = if is_sampled { [None; 2] } else { gl.missing_filters(plane, access) };
        let _filters = gl.set_filters(plane, filters)?;
        let _sampling = if is_sampled { Some(gl.plain_sampling(plane, access)?) } else { None };
        let _storage = other.buffer().map(|buffer| {
            let saved = gl.keep_bindings::<1>(STORAGE, 1);
            gl.bind_whole_buffers(STORAGE.0, &[buffer.get()]);
            saved
        });
        for (slab, other) in other.for_each_of(slabs, format) {
            let can_join = |pending: &Pending| {
                pending.shader == shader
                    && pending.used_slots < shader.slots
                    && slab.size.texels() <= SMALL_IMAGE
            };
            if !self.pending.as_ref().is_some_and(can_join) {
                self.flush();
                self.begin(shader, program, slab, other, slab.level - access.base);
            }
            self.add(shader, plane, slab, other);
            if shader.slots == 1 || slab.size.texels() > SMALL_IMAGE {
                self.flush();
            }
        }
        // The dispatch must see the filters before they are put back.
        if filters != [None; 2] {
            self.flush();
        }
        Some(())
    }

    /// The shader that gives the same texels as the driver's pack or unpack, if there is one.
    fn choose(
        &self,
        plane: &Plane,
        slab: Slab,
        format: Format,
        other: Counterpart,
        transfer: Transfer,
    ) -> Option<CopyShader> {
        let gl = self.gl;
        let target = Target::from_gl(plane.target)?;
        let own = plane.format.filter(|own| own.copies_as(format))?;
        let sampling = if gl.can_bind_as_image(plane) {
            None
        } else if transfer == Transfer::Read && !own.is_packed() {
            let class = own.row().class;
            let channel = format.row().channel;
            Some(Sampling { class, channel, legacy: plane.legacy() })
        } else {
            return None;
        };
        let twin = match other {
            Counterpart::Twin { target, .. } if gl.is_image_format(format.of_twin()) => {
                Some(target)
            }
            Counterpart::Buffer { offset, .. } if self.fits_storage(slab, format, offset) => None,
            _ => return None,
        };
        // GLES cannot choose among images at run time.
        let can_share = twin.is_some() && sampling.is_none() && !target.has_layers() && !gl.is_es();
        let slots = if can_share { IMAGE_UNITS / 2 } else { 1 };
        let texel_bytes = format.texel_bytes();
        Some(CopyShader { target, texel_bytes, transfer, sampling, twin, slots })
    }

    /// Whether a buffer's rows are whole words, and within a shader's reach.
    fn fits_storage(&self, slab: Slab, format: Format, offset: u32) -> bool {
        let row_bytes = slab.size.width as usize * format.texel_bytes();
        row_bytes.is_multiple_of(4) && offset as usize + slab.bytes(format) <= self.storage_limit()
    }

    fn storage_limit(&self) -> usize {
        // SAFETY: the context is current, and the answer is one integer.
        unsafe { self.gl.glow.get_parameter_i64(glow::MAX_SHADER_STORAGE_BLOCK_SIZE) as usize }
    }

    /// Slabs that share a dispatch are whole levels, so the first one's uniforms suit them all.
    fn begin(
        &mut self,
        shader: CopyShader,
        program: glow::Program,
        slab: Slab,
        other: Counterpart,
        lod: u32,
    ) {
        let glow = &self.gl.glow;
        let [x, y, z] = slab.origin.map(|at| at as i32);
        // SAFETY: the context is current, and these are the shader's uniforms.
        unsafe {
            glow.use_program(Some(program));
            glow.uniform_4_i32(Some(&NativeUniformLocation(0)), x, y, z, lod as i32);
            if let Counterpart::Buffer { offset, .. } = other {
                let words = (slab.size.width / shader.texels_per_word()) as i32;
                let first_word = (offset as usize / shader.texel_bytes.max(4)) as i32;
                let rows = slab.size.height as i32;
                glow.uniform_3_i32(Some(&NativeUniformLocation(1)), words, rows, first_word);
            }
            if shader.sampling.is_some() {
                glow.uniform_1_i32(Some(&NativeUniformLocation(2)), self.gl.active_unit() as i32);
            }
        }
        self.pending = Some(Pending { shader, used_slots: 0, groups: [0; 3] });
    }

    /// Puts a slab in the next slot of the pending dispatch.
    fn add(&mut self, shader: CopyShader, plane: &Plane, slab: Slab, other: Counterpart) {
        let pending = self.pending.as_mut().expect("a dispatch has begun");
        let slot = pending.used_slots;
        let (access, twins_access) = shader.transfer.order(glow::READ_ONLY, glow::WRITE_ONLY);
        let format = RawView::of(shader.texel_bytes).gl;
        let layer = (!shader.target.has_layers()).then_some(0);
        let image =
            ImageBinding { texture: plane.name(), level: slab.level, layer, access, format };
        if shader.sampling.is_none() {
            self.units.bind(slot, image);
        }
        let mut steps = slab.size.width / shader.texels_per_word();
        if let Counterpart::Twin { name, first_level, .. } = other {
            let level = slab.level - first_level;
            let twin = ImageBinding { texture: Some(name), level, access: twins_access, ..image };
            self.units.bind(shader.slots + slot, twin);
            steps = slab.size.width;
        }
        let [x, y, z] = &mut pending.groups;
        *x = steps.div_ceil(COPY_GROUP[0]).max(*x);
        *y = slab.size.height.div_ceil(COPY_GROUP[1]).max(*y);
        *z += slab.size.depth;
        pending.used_slots += 1;
    }

    /// Copies `bytes` bytes between two buffers, each from its offset on, as far as a shader can.
    /// Returns how many it has copied.
    pub fn copy_bytes(&mut self, ends: [(GlName, usize); 2], bytes: usize) -> usize {
        const STEP: usize = 16;
        let gl = self.gl;
        let is_reachable = |&(_, offset): &(_, usize)| {
            offset.is_multiple_of(STEP) && offset + bytes <= self.storage_limit()
        };
        let steps = bytes / STEP;
        let can_run = steps > 0 && ends.iter().all(is_reachable);
        let Some(program) = can_run.then(|| gl.program(Shader::Bytes)).flatten() else { return 0 };
        self.flush();
        let _storage = gl.keep_bindings::<2>(STORAGE, 2);
        gl.bind_whole_buffers(STORAGE.0, &ends.map(|(name, _)| name.get()));
        let [from, to] = ends.map(|(_, offset)| (offset / STEP) as u32);
        // SAFETY: the context is current, and both buffers hold the range.
        unsafe {
            gl.glow.use_program(Some(program));
            gl.glow.uniform_3_u32(Some(&NativeUniformLocation(0)), from, to, steps as u32);
            gl.glow.dispatch_compute(steps.div_ceil(BYTES_GROUP).min(MOST_GROUPS) as u32, 1, 1);
        }
        self.has_written = true;
        steps * STEP
    }
}

impl Gl {
    pub(super) fn is_image_format(&self, format: Format) -> bool {
        use Format::*;
        let on_es = [Rgba8, Rgba8Snorm, Rgba8Ui, Rgba8I, R32F, R32Ui, R32I];
        let is_on_es = on_es.contains(&format) || format.texel_bytes() == 16;
        format.is_glsl_image() && (!self.is_es() || is_on_es)
    }

    fn can_bind_as_image(&self, plane: &Plane) -> bool {
        let Some(format) = plane.format.filter(|&format| self.is_image_format(format)) else {
            return false;
        };
        match plane.stored_as {
            StoredAs::Sized => true,
            StoredAs::Unsized => {
                format.row().class == Class::Unorm && self.scratch.binds_unsized.get() == Some(true)
            }
            StoredAs::Legacy(_) => false,
        }
    }
}
