//! Access to single elements of the host device's buffers.

use std::marker::PhantomData;

use manymat_device::Buffer;

use crate::Element;

/// The elements of a buffer of the host device. Every access is checked against their number.
pub(super) struct Elements<'a, T> {
    start: *mut T,
    len: usize,
    buffer: PhantomData<&'a Buffer>,
}

#[allow(unsafe_code)]
impl<'a, T: Element> Elements<'a, T> {
    pub(super) fn of(buffer: &'a Buffer) -> Self {
        let start =
            buffer.host_address().expect("a call checks that its operands are on its device");
        Self { start: start.cast(), len: buffer.bytes() / size_of::<T>(), buffer: PhantomData }
    }

    pub(super) fn get(&self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: the element is within the buffer, and belongs to an operand that the call has borrowed.
        unsafe { self.start.add(index).read() }
    }

    pub(super) fn set(&self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: the element is within the buffer, and belongs to an output that the call has borrowed uniquely.
        unsafe { self.start.add(index).write(value) };
    }
}
