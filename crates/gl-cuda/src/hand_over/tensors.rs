//! Converts between a tensor and a picture that CUDA holds.

use super::{
    View,
    conversion::{Plan, Texels},
};
use crate::{
    cuda::{Stream, convert::convert},
    types::{Conversion, Error, RawTensor, Result, Shape, TensorElement, TensorShape, Transfer},
};
use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use std::ops::Range;

impl View<'_> {
    /// Queues a conversion of the picture into memory of cudarc's.
    pub fn read_tensor<E: TensorElement>(
        self,
        out: &mut impl DevicePtrMut<E>,
        shape: TensorShape,
        conversion: Conversion,
    ) -> Result<()> {
        self.check_owner(out.stream().context(), shape)?;
        let _current = self.enter_for_copy()?;
        let capacity = out.len();
        let (address, _order) = out.device_ptr_mut(self.stream());
        let tensor = RawTensor::new(address, E::TYPE, shape);
        // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
        unsafe { self.convert(tensor, Some(capacity), &conversion, Transfer::Read) }
    }

    /// Queues a conversion of memory of cudarc's into the picture.
    pub fn write_tensor<E: TensorElement>(
        self,
        data: &impl DevicePtr<E>,
        shape: TensorShape,
        conversion: Conversion,
    ) -> Result<()> {
        self.check_owner(data.stream().context(), shape)?;
        let _current = self.enter_for_copy()?;
        let (address, _order) = data.device_ptr(self.stream());
        let tensor = RawTensor::new(address, E::TYPE, shape);
        // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
        unsafe { self.convert(tensor, Some(data.len()), &conversion, Transfer::Write) }
    }

    /// Refuses memory of cudarc's that another context owns.
    fn check_owner(self, owner: &CudaContext, shape: TensorShape) -> Result<()> {
        let context = self.streams.context();
        if owner.cu_ctx() == context.cudarc().cu_ctx() {
            return Ok(());
        }
        Err(shape.refusal(format!(
            "it is in another context, on CUDA device {}, and the picture is on {}; allocate it \
             with a stream of interop.cuda()",
            owner.ordinal(),
            context.device
        )))
    }

    /// Queues a conversion. `transfer` is what happens to the picture. `capacity` is the number of
    /// elements in memory that has passed `check_owner`, and `None` for a bare address.
    ///
    /// # Safety
    /// The memory has that capacity, or else holds the tensor, until the stream has passed the
    /// conversion. It can be written if the picture is read.
    pub unsafe fn convert(
        self,
        tensor: RawTensor,
        capacity: Option<usize>,
        conversion: &Conversion,
        transfer: Transfer,
    ) -> Result<()> {
        let not_a_picture =
            Error::WrongKind { object: self.member.id, expected: "an image or a pixel buffer" };
        let image = self.shape().picture().ok_or(not_a_picture)?;
        let texels = match self.shape() {
            Shape::Image(_) => Texels::Surface,
            Shape::Buffer(_) => Texels::Linear(self.member.address()),
        };
        let plan = Plan::new((image, texels), (tensor, capacity), conversion, transfer)?;
        if self.holds_any_of(&plan.tensor_bytes) {
            let reason = format!("it lies in {}, which is the other side", self.member.id);
            return Err(tensor.shape.refusal(reason));
        }
        self.streams.run(self.storage(), |stream| {
            if capacity.is_none() {
                check_device(tensor.shape, plan.tensor_start, stream)?;
            }
            let picture_start = plan.picture_start.map_or_else(|| self.surface(plan.level), Ok)?;
            let tensor = (plan.tensor_start, plan.tensor);
            // SAFETY: the caller's promise, and the plan stays within the picture and the tensor.
            unsafe { convert(tensor, (picture_start, plan.picture), plan.job, transfer, stream) }
        })
    }

    fn holds_any_of(self, bytes: &Range<u64>) -> bool {
        let Shape::Buffer(buffer) = self.shape() else { return false };
        let start = self.member.address();
        start < bytes.end && bytes.start < start + buffer.bytes as u64
    }
}

/// Refuses an address that would make the kernel fault, and so cost the program its context.
fn check_device(shape: TensorShape, address: u64, stream: Stream) -> Result<()> {
    let own = &stream.context.device;
    let place = match stream.context.device_of(address)? {
        Some(ordinal) if ordinal == own.ordinal => return Ok(()),
        Some(ordinal) => format!("on CUDA device {ordinal}"),
        // Memory that a graph allocates does not exist before the graph runs.
        None if stream.is_capturing()? => return Ok(()),
        None => "not device memory".into(),
    };
    let reason = format!("its address {address:#x} is {place}, and the picture is on {own}");
    Err(shape.refusal(reason))
}
