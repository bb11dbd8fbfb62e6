//! Converts an array of pointers to a view. On CUDA only the kernels read the array, so the host never waits.

use std::ffi::c_int;

use manymat::interop::{self, bindings};
use manymat::{Any, Backend, DType, Layout, Order, View, ViewMut};

use crate::argument::{Named, Pointer, PointerArray};
use crate::call::{Call, leading};
use crate::handle::Context;
use crate::memory;
use crate::status::{Failure, Result, Status};

/// The matrices of an array of pointers.
pub struct Matrices {
    matrices: bindings::PointerArray,
    /// On the host, `matrices` refers to these real addresses in place of the caller's array.
    _addresses: Vec<u64>,
}

impl Matrices {
    pub fn view(&self) -> View<'_, Any> {
        self.matrices.view()
    }

    pub fn view_mut(&mut self) -> manymat::Result<ViewMut<'_, Any>> {
        self.matrices.view_mut()
    }
}

/// The strides of the rows and columns of a column-major matrix.
pub fn column_major([rows, _]: [usize; 2], ld: Named<c_int>) -> Result<[isize; 2]> {
    Ok([1, leading(ld, rows)? as isize])
}

impl Context {
    /// Starts a routine on arrays of `count` pointers.
    pub fn pointer_array_call(&self, count: usize) -> Result<Call> {
        if self.device.info().backend == Backend::OpenCl {
            let device = &self.device;
            let message =
                format!("arrays of pointers need CUDA or the host, and the handle is on {device}");
            return Err(Failure::new(Status::NotSupported, message));
        }
        self.call(count)
    }
}

impl Call {
    /// Column-major matrices with the leading dimension `ld`.
    pub fn pointer_array(
        &self,
        array: PointerArray,
        shape: [usize; 2],
        ld: Named<c_int>,
    ) -> Result<Matrices> {
        self.pointer_array_with(array, shape, column_major(shape, ld)?)
    }

    /// Matrices whose rows and columns have these `strides`.
    pub fn pointer_array_with(
        &self,
        PointerArray(given): PointerArray,
        shape @ [rows, cols]: [usize; 2],
        strides @ [down, across]: [isize; 2],
    ) -> Result<Matrices> {
        // Two arrays that overlap have a matrix in common, so an output's array counts as written.
        let array = Pointer { dtype: DType::U64, ..given };
        let array = self.columns(array, usize::from(!shape.contains(&0)))?;
        let mut addresses = Vec::new();
        let pointers = match interop::cuda_pointer(&array.buffer) {
            Some(_) => given.address as *const _,
            None => {
                addresses = array.view()?.typed()?.to_vec(&self.queue, Order::ColMajor)?;
                let span = Layout::with_strides((rows, cols), (down, across))?.space();
                self.resolve(given, &mut addresses, span.saturating_mul(given.dtype.size()))?;
                addresses.as_ptr().cast()
            }
        };
        let shape = [self.count, rows, cols];
        // SAFETY: the caller guarantees that its pointers are valid and that its outputs overlap nothing. The real
        // addresses live as long as the views, and work on the host is done when its call returns.
        let matrices = unsafe {
            bindings::PointerArray::new(&self.queue, pointers, given.dtype, shape, strides)
        };
        let invalid = |error| Failure::invalid(given.name, format!("is invalid: {error}"));
        Ok(Matrices { matrices: matrices.map_err(invalid)?, _addresses: addresses })
    }

    /// Replaces each of the host's pointers, which is to a matrix that spans so many `bytes`, with its real address.
    fn resolve(&self, given: Pointer, addresses: &mut [u64], bytes: usize) -> Result {
        let size = given.dtype.size();
        // The last allocation that was found, as a range of the caller's addresses, and its real address.
        let (mut known, mut real) = (0..0, 0);
        for (index, entry) in addresses.iter_mut().enumerate() {
            let address = *entry as usize;
            if !known.contains(&address)
                || bytes > known.end - address
                || !address.is_multiple_of(size)
            {
                let invalid = || {
                    let rule = "must be aligned to its elements, and its matrix must lie within the host's live memory";
                    Failure::invalid(
                        given.name,
                        format!("has an invalid pointer at index {index}: it {rule}"),
                    )
                };
                let pointer = Pointer { address, ..given };
                let reach = address as i128..address as i128 + bytes as i128;
                let (buffer, offset) =
                    memory::find(self.queue.device(), pointer, reach).map_err(|_| invalid())?;
                let start = address - offset * size;
                known = start..start + buffer.len() * size;
                real = bindings::host_pointer(&buffer).ok_or_else(invalid)?.expose_provenance();
            }
            *entry = (real + (address - known.start)) as u64;
        }
        Ok(())
    }
}
