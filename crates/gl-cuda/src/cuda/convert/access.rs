//! Chooses how threads reach their pixels. The aim is few and wide accesses, which leave no gaps
//! between neighbouring threads.

use super::{Access, Job, PIXELS, Side};

/// The most bytes in one access.
const WIDEST: u32 = 16;

impl Side {
    fn pixel_bytes(&self) -> u32 {
        self.element_bytes * self.element_count
    }

    /// Whether each row of linear memory that begins at `start` begins at a multiple of `bytes`.
    fn are_rows_aligned(&self, start: u64, bytes: u32) -> bool {
        let [_, row, layer, _] = self.strides;
        [start as i64, row, layer].iter().all(|offset| offset % i64::from(bytes) == 0)
    }

    /// The access that takes a tensor's four neighbouring pixels together, if its memory allows one.
    fn joint_access(&self, start: u64) -> Option<Access> {
        let [column, _, _, channel] = self.strides;
        let element = i64::from(self.element_bytes);
        let run = self.element_bytes * PIXELS;
        let has_planes = column == element && channel % i64::from(run) == 0;
        let has_triples = self.element_count == 3 && channel == element && column == 3 * element;
        match self.are_rows_aligned(start, run) {
            true if has_planes => Some(Access::Planes),
            true if has_triples => Some(Access::Triples),
            _ => None,
        }
    }

    /// The access that takes a tensor's pixels one by one.
    fn single_access(&self, start: u64) -> Access {
        let [column, _, _, channel] = self.strides;
        let pixel = self.pixel_bytes();
        let is_one_unit = pixel.is_power_of_two() && channel == i64::from(self.element_bytes);
        let is_aligned = self.are_rows_aligned(start, pixel) && column % i64::from(pixel) == 0;
        if is_one_unit && is_aligned { Access::Texels } else { Access::Elements }
    }

    /// Takes each four neighbouring pixels of one channel as one pixel of four channels.
    fn widen(&mut self) {
        let element = i64::from(self.element_bytes);
        self.strides[0] = element * i64::from(PIXELS);
        self.strides[3] = element;
        self.origin[0] /= PIXELS;
        self.element_count = PIXELS;
        self.channels = PIXELS;
        self.scale = [self.scale[0]; 4];
        self.bias = [self.bias[0]; 4];
    }
}

impl Job {
    /// Sets the tensor's access, and how the job and the picture go with it. Each side comes with
    /// its first address, which a surface does not have.
    pub fn choose_accesses(
        &mut self,
        (tensor_start, tensor): (u64, &mut Side),
        (picture_start, picture): (Option<u64>, &mut Side),
    ) {
        let run = picture.pixel_bytes() * PIXELS;
        let is_picture_aligned = match picture_start {
            Some(start) => picture.are_rows_aligned(start, run),
            None => picture.origin[0].is_multiple_of(PIXELS),
        };
        let can_join = run <= WIDEST && is_picture_aligned && self.size[0].is_multiple_of(PIXELS);
        match tensor.joint_access(tensor_start).filter(|_| can_join) {
            // Neighbouring threads then take neighbouring pixels, and the GPU merges their accesses.
            None => tensor.access = tensor.single_access(tensor_start),
            // Four elements would be too little work for a thread.
            Some(_) if tensor.channels == 1 && picture.channels == 1 => {
                tensor.widen();
                picture.widen();
                tensor.access = Access::Texels;
                self.size[0] /= PIXELS;
                self.curved_channels = PIXELS;
            }
            Some(access) => {
                tensor.access = access;
                self.takes_neighbours = true.into();
            }
        }
    }
}
