//! From arguments to operands.

use manymat::{DType, ops};
use pyo3::exceptions::PyBufferError;

use super::Call;
use crate::argument::{Argument, Source};
use crate::array::Array;
use crate::dlpack::{Lent, Place};
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape, count};
use crate::operand::{MAX_AXES, Memory, Operand};
use crate::transfer::{adopt, upload};

/// Whether it can be used as it is. Gaps are not worth moving from the CPU, and not ours to write back.
fn is_usable(lent: &Lent) -> bool {
    let (_, span) = lent.geometry.span();
    lent.is_aligned() && (lent.place != Place::Cpu || span <= count(&lent.geometry.shape))
}

fn busy(name: &str) -> Error {
    PyBufferError::new_err(format!("another thread is using `{name}` in a call that writes it"))
        .into()
}

impl<'a> Call<'a, '_> {
    /// `argument` in `dtype`, to be read.
    pub fn input(&self, argument: &'a Argument<'a>, dtype: DType) -> Result<Operand<'a>> {
        self.input_beside(argument, dtype, None)
    }

    /// The same, but a copy if it may overlap the argument that is `written`.
    pub fn input_beside(
        &self,
        argument: &'a Argument<'a>,
        dtype: DType,
        written: Option<&Argument<'_>>,
    ) -> Result<Operand<'a>> {
        let needs_copy = argument.dtype() != dtype
            || written.is_some_and(|written| argument.may_overlap(written));
        match &argument.source {
            Source::Foreign(_, lent) if is_usable(lent) && !needs_copy => self.over(lent),
            Source::Foreign(library, lent) => {
                self.holding(library.copy(lent.array.bind(self.py), dtype, false)?)
            }
            Source::Resident(array) => {
                let operand = reading(argument.name, array.get())?;
                if needs_copy { self.resident_copy(operand, dtype) } else { Ok(operand) }
            }
        }
    }

    /// `argument`, to be read and written. [`write_back`](Self::write_back) completes that.
    pub fn in_place(&self, argument: &'a Argument<'a>) -> Result<Operand<'a>> {
        let name = argument.name;
        argument.check_beside(self.py, self.lead)?;
        let refuse =
            |state| Err(Error::of_value(format!("`{name}` is {state}, and cannot be written")));
        match &argument.source {
            Source::Resident(array) if array.get().is_conjugated => refuse("a conjugate view"),
            Source::Resident(array) => {
                let buffer = array.get().memory.try_borrow_mut().map_err(|_| busy(name))?;
                Ok(Operand::new(Memory::Writing(buffer), array.get().geometry.clone()))
            }
            Source::Foreign(_, lent) if lent.is_conjugated => refuse("a conjugate view"),
            Source::Foreign(_, lent) if lent.is_read_only => refuse("read-only"),
            Source::Foreign(library, lent) => {
                library.check_writable(argument.object(self.py))?;
                self.must_finish.set(self.waits);
                // No view could tell whether so many axes overlap each other.
                if is_usable(lent) && lent.geometry.rank() <= MAX_AXES {
                    return self.over(lent);
                }
                self.holding(library.copy(lent.array.bind(self.py), lent.dtype, true)?)
            }
        }
    }

    /// The matrices of `operand` as one for all items of `batch`, or evenly spaced with one for each.
    pub fn evenly_spaced(&self, operand: Operand<'a>, batch: &[usize]) -> Result<Operand<'a>> {
        match operand.geometry.stacked() {
            Some(([own, ..], _)) if own == 1 || own == count(batch) => Ok(operand),
            _ => self.copy_of(&operand, batch),
        }
    }

    /// New matrices along `batch`, to which those of `operand` broadcast.
    pub fn copy_of(&self, operand: &Operand<'_>, batch: &[usize]) -> Result<Operand<'static>> {
        let item = &operand.shape()[operand.geometry.rank() - 2..];
        let mut copy = self.matrices(operand.memory.buffer().dtype(), batch, item)?;
        self.run(|queue| copy.copy_from(queue, operand))?;
        Ok(copy)
    }

    /// The caller keeps `lent` for as long as the operand.
    fn over(&self, lent: &Lent) -> Result<Operand<'static>> {
        let (buffer, offset) = if lent.place == Place::Cpu {
            self.transfer(|queue| upload(queue, lent))?
        } else {
            if self.waits {
                self.arrays.borrow_mut().extend(lent.owners(self.py));
            }
            // SAFETY: that, and the library frees memory in the order of our stream. Or else the call waits,
            // and keeps the array if that wait is interrupted.
            unsafe { adopt(&self.queue, lent) }?
        };
        let operand = Operand::new(Memory::Own(buffer), lent.geometry.clone());
        Ok(Operand { offset, is_conjugated: lent.is_conjugated, ..operand })
    }

    /// An operand that keeps an array which was made for this call.
    pub(super) fn holding(&self, made: Lent) -> Result<Operand<'static>> {
        let operand = self.over(&made)?;
        Ok(Operand { made: Some(made), ..operand })
    }

    /// A row-major copy, made on the device.
    fn resident_copy(&self, mut source: Operand<'_>, dtype: DType) -> Result<Operand<'static>> {
        let shape = Shape::from_slice(source.shape());
        if source.memory.buffer().dtype().is_integer() {
            // Only operators take integers, and only BLAS takes complex numbers.
            let mut real = self.tensor(dtype.real(), &shape)?;
            self.run(|queue| {
                Ok(ops::eltwise(source.tensor()?).run_into(queue, real.tensor_mut()?)?)
            })?;
            return if dtype.is_complex() { self.resident_copy(real, dtype) } else { Ok(real) };
        }
        let (batch, item) = shape.split_at(shape.len().saturating_sub(2));
        let mut copy = self.matrices(dtype, batch, item)?;
        (item.len()..2).for_each(|_| source.geometry.unsqueeze());
        self.run(|queue| copy.copy_from(queue, &source))?;
        Ok(Operand { geometry: Geometry::row_major(shape), added_axes: 0, ..copy })
    }
}

fn reading<'a>(name: &str, array: &'a Array) -> Result<Operand<'a>> {
    let buffer = array.memory.try_borrow().map_err(|_| busy(name))?;
    let operand = Operand::new(Memory::Reading(buffer), array.geometry.clone());
    Ok(Operand { is_conjugated: array.is_conjugated, ..operand })
}
