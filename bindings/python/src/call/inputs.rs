//! Converts arguments to operands on the device.

use manymat::{DType, ops};
use pyo3::exceptions::PyBufferError;

use super::Call;
use crate::argument::{Argument, Source};
use crate::array::Array;
use crate::dlpack::Exported;
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape, count};
use crate::operand::{MAX_AXES, Memory, Operand};
use crate::transfer::{adopt, upload};

fn busy(name: &str) -> Error {
    PyBufferError::new_err(format!(
        "`{name}` is in use by a call on another thread, and one of the two calls writes to it"
    ))
    .into()
}

impl<'a> Call<'a, '_> {
    /// `argument` as an input of type `dtype`.
    pub fn input(&self, argument: &'a Argument<'a>, dtype: DType) -> Result<Operand<'a>> {
        self.input_unaliased(argument, dtype, None)
    }

    /// Like [`input`](Self::input), but makes a copy if `argument` may overlap the output `written`.
    pub fn input_unaliased(
        &self,
        argument: &'a Argument<'a>,
        dtype: DType,
        written: Option<&Argument<'_>>,
    ) -> Result<Operand<'a>> {
        let is_uploaded =
            matches!(&argument.source, Source::Foreign(_, it) if !self.can_address(it));
        let needs_copy = argument.dtype() != dtype
            || (!is_uploaded && written.is_some_and(|written| argument.may_overlap(written)));
        match &argument.source {
            Source::Foreign(_, exported) if self.is_usable(exported) && !needs_copy => {
                self.borrowing(exported)
            }
            Source::Foreign(library, exported) => {
                self.owning(library.copy(exported.array.bind(self.py), dtype, false)?)
            }
            Source::Resident(array) => {
                let operand = reading(argument.name, array.get())?;
                if needs_copy { self.resident_copy(operand, dtype) } else { Ok(operand) }
            }
        }
    }

    /// `argument` as an operand that is updated in place. Call [`write_back`](Self::write_back) afterwards.
    pub fn in_place(&self, argument: &'a Argument<'a>) -> Result<Operand<'a>> {
        let name = argument.name;
        argument.check_compatible(self.py, self.primary)?;
        let not_writable =
            |state| Err(Error::of_value(format!("`{name}` is {state}, and cannot be written")));
        match &argument.source {
            Source::Resident(array) if array.get().is_conjugated => {
                not_writable("a conjugate view")
            }
            Source::Resident(array) => {
                let buffer = array.get().memory.try_borrow_mut().map_err(|_| busy(name))?;
                let operand = Operand::new(Memory::Writing(buffer), array.get().geometry.clone());
                Ok(Operand { offset: array.get().offset, ..operand })
            }
            Source::Foreign(_, exported) if exported.is_conjugated => {
                not_writable("a conjugate view")
            }
            Source::Foreign(_, exported) if exported.is_read_only => not_writable("read-only"),
            Source::Foreign(library, exported) => {
                library.check_writable(argument.object(self.py))?;
                self.must_finish.set(self.waits);
                // A view has too few axes to check a larger array for overlap with itself, so such an array is
                // copied.
                if self.is_usable(exported) && exported.geometry.rank() <= MAX_AXES {
                    return self.borrowing(exported);
                }
                self.owning(library.copy(exported.array.bind(self.py), exported.dtype, true)?)
            }
        }
    }

    /// Returns `operand` as either one shared matrix, or evenly spaced matrices with one for each item of
    /// `batch`. It is copied only if necessary.
    pub fn evenly_spaced(&self, operand: Operand<'a>, batch: &[usize]) -> Result<Operand<'a>> {
        match operand.geometry.as_single_batch(operand.item_rank) {
            Some(own) if [1, count(batch)].contains(&own.shape[0]) => Ok(operand),
            _ => self.copy_of(&operand, batch),
        }
    }

    /// A contiguous copy of the matrices of `operand`, broadcast to the batch axes `batch`.
    pub fn copy_of(&self, operand: &Operand<'_>, batch: &[usize]) -> Result<Operand<'static>> {
        let item = &operand.geometry.shape[operand.geometry.rank() - operand.item_rank..];
        let mut copy = self.matrices(operand.memory.buffer().dtype(), batch, item)?;
        self.run(|queue| copy.copy_from(queue, operand))?;
        Ok(copy)
    }

    /// A copy of `argument` in the device's own memory, which outlives the call. It must be a row-major CPU array.
    pub fn uploaded(&self, argument: &Argument<'_>) -> Result<Operand<'static>> {
        let Source::Foreign(_, exported) = &argument.source else {
            return Err(Error::of_type("the array is on a device already"));
        };
        self.include_in_size(argument.shape());
        let (buffer, _) = self.transfer(|queue| upload(queue, exported))?;
        Ok(Operand::new(Memory::Own(buffer), exported.geometry.clone()))
    }

    /// Whether an array can be used as it is. One that has gaps is not uploaded, because uploading the gaps would be
    /// wasteful, and writing them back would be wrong.
    fn is_usable(&self, exported: &Exported) -> bool {
        let geometry = &exported.geometry;
        exported.is_aligned()
            && (self.can_address(exported) || geometry.span().1 <= count(&geometry.shape))
    }

    /// An operand for another library's array. The caller must keep `exported` alive for as long as the operand.
    fn borrowing(&self, exported: &Exported) -> Result<Operand<'static>> {
        let (buffer, offset) = if !self.can_address(exported) {
            self.transfer(|queue| upload(queue, exported))?
        } else {
            if self.waits {
                self.arrays.borrow_mut().extend(exported.owners(self.py));
            }
            // SAFETY: `exported` outlives the operand, and so the host's work. On CUDA, either the library frees memory
            // in the order of our stream, or the call waits for its work and keeps the array alive if that wait is
            // interrupted.
            unsafe { adopt(&self.queue, exported) }?
        };
        let operand = Operand::new(Memory::Own(buffer), exported.geometry.clone());
        Ok(Operand { offset, is_conjugated: exported.is_conjugated, ..operand })
    }

    /// An operand that owns an array which was created for this call.
    pub(super) fn owning(&self, temporary: Exported) -> Result<Operand<'static>> {
        let operand = self.borrowing(&temporary)?;
        Ok(Operand { temporary: Some(temporary.into()), ..operand })
    }

    /// A row-major copy, made on the device.
    pub fn resident_copy(&self, mut source: Operand<'_>, dtype: DType) -> Result<Operand<'static>> {
        let shape = Shape::from_slice(source.shape());
        if source.memory.buffer().dtype().is_integer() || dtype.is_integer() {
            // Convert in two steps, because only the operators accept integers and only BLAS accepts complex
            // numbers.
            let mut real =
                self.tensor(if dtype.is_complex() { dtype.real() } else { dtype }, &shape)?;
            self.run(|queue| {
                Ok(ops::eltwise(source.tensor()?).run_into(queue, real.tensor_mut()?)?)
            })?;
            return if dtype.is_complex() { self.resident_copy(real, dtype) } else { Ok(real) };
        }
        let (batch, item) = shape.split_at(shape.len().saturating_sub(2));
        let mut copy = self.matrices(dtype, batch, item)?;
        (item.len()..2).for_each(|_| source.geometry.unsqueeze());
        self.run(|queue| copy.copy_from(queue, &source))?;
        Ok(Operand { geometry: Geometry::row_major(shape), added_axes: 0, item_rank: 2, ..copy })
    }
}

fn reading<'a>(name: &str, array: &'a Array) -> Result<Operand<'a>> {
    let buffer = array.memory.try_borrow().map_err(|_| busy(name))?;
    let operand = Operand::new(Memory::Reading(buffer), array.geometry.clone());
    Ok(Operand { offset: array.offset, is_conjugated: array.is_conjugated, ..operand })
}
