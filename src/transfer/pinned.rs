use std::fmt;
use std::marker::PhantomData;

use manymat_device::PinnedBuffer;

use super::{download_with, upload_with};
use crate::{Device, Element, Order, Queue, Result, View, ViewMut};

/// Page-locked host memory, for asynchronous transfers to and from a device.
///
/// ```
/// # use manymat::{Batch, Device, Order, Pinned, blas};
/// let device = Device::best()?;
/// let (transfers, compute) = (device.queue()?, device.queue()?);
/// let mut host = Pinned::<f32>::zeros(&device, 4)?;
/// host.as_mut_slice()?.copy_from_slice(&[1., 2., 3., 4.]);
/// let mut a = Batch::<f32>::zeros(&transfers, [1, 2, 2], Order::ColMajor)?;
///
/// a.view_mut().upload(&transfers, Order::ColMajor, &host)?; // these three calls do not block
/// blas::add_to_diagonal(&compute, 10.0, &mut a)?;
/// a.view().download(&transfers, Order::ColMajor, &mut host)?;
/// assert_eq!(host.as_slice()?, [11., 2., 3., 14.]); // `as_slice` blocks
/// # Ok::<(), manymat::Error>(())
/// ```
pub struct Pinned<T> {
    memory: PinnedBuffer,
    element: PhantomData<T>,
}

impl<T: Element> Pinned<T> {
    /// Allocates `len` zeros, for transfers on `device`'s queues.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let memory = PinnedBuffer::new(&device.raw, len.saturating_mul(size_of::<T>()))?;
        Ok(Self { memory, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.memory.bytes() / size_of::<T>()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for every queue that has a pending download into this memory, and returns the elements.
    pub fn as_slice(&self) -> Result<&[T]> {
        Ok(bytemuck::cast_slice(self.memory.read()?))
    }

    /// Waits for every queue that has a pending transfer to or from this memory, and returns the elements.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        Ok(bytemuck::cast_slice_mut(self.memory.write()?))
    }
}

impl<T: Element> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("dtype", &T::DTYPE).field("len", &self.len()).finish()
    }
}

impl<T: Element> View<'_, T> {
    /// Enqueues a download of all elements to `values`, in `order`. It does not block.
    pub fn download(&self, queue: &Queue, order: Order, values: &mut Pinned<T>) -> Result<()> {
        download_with(queue, self.erase(), (order, values.len()), |memory, start| {
            queue.raw.download_pinned(memory, start, &mut values.memory)
        })
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Enqueues an upload of all elements from `values`, in `order`. It does not block.
    pub fn upload(&mut self, queue: &Queue, order: Order, values: &Pinned<T>) -> Result<()> {
        upload_with(queue, self.view_mut().erase(), (order, values.len()), |memory, start| {
            queue.raw.upload_pinned(&values.memory, memory, start)
        })
    }
}
