//! New operands, and from operands to results.

use manymat::interop::bindings::reporting_to;
use manymat::lapack::Status;
use manymat::{Buffer, DType, Queue};
use pyo3::prelude::*;

use super::Call;
use crate::argument::{Argument, Source};
use crate::array::Array;
use crate::dlpack::Place;
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape, count, joined};
use crate::library::Library;
use crate::operand::{Memory, Operand};
use crate::transfer::download;

/// How a solver's matrices fared.
#[allow(clippy::large_enum_variant, reason = "one lives on the stack for a call")]
pub enum Report {
    Unchecked(Status),
    Info(Operand<'static>),
}

impl<'py> Call<'_, 'py> {
    /// A row-major array of unspecified contents. On CUDA it comes from the allocator of the arguments' library.
    pub fn tensor(&self, dtype: DType, shape: &[usize]) -> Result<Operand<'static>> {
        self.include_in_size(shape);
        match &self.lead.source {
            Source::Foreign(library, like) if like.place != Place::Cpu => {
                self.holding(library.empty(like.array.bind(self.py), shape, dtype)?)
            }
            source => {
                if matches!(source, Source::Foreign(..)) {
                    // The pool may wait for the device to make room, and this call will wait in any case.
                    self.wait_if_long()?;
                }
                let buffer =
                    self.detached(|queue| Ok(Buffer::zeros_of(queue, dtype, count(shape))?))?;
                Ok(Operand::new(Memory::Own(buffer), Geometry::row_major(Shape::from_slice(shape))))
            }
        }
    }

    /// The same with an `item` at each index of `batch`. Views take a vector or a number as a column.
    pub fn matrices(
        &self,
        dtype: DType,
        batch: &[usize],
        item: &[usize],
    ) -> Result<Operand<'static>> {
        let tensor = self.tensor(dtype, &joined(batch, item))?;
        Ok((item.len()..2).fold(tensor, |operand, _| operand.into_columns()))
    }

    /// A new operand as the caller's kind of array.
    pub fn result(&self, operand: Operand<'_>) -> Result<Bound<'py, PyAny>> {
        match (&self.lead.source, &operand.made) {
            (_, Some(made)) => Ok(made.array.bind(self.py).clone()),
            (Source::Foreign(library, _), None) => self.downloaded(library, &operand),
            (Source::Resident(_), None) => {
                Ok(Bound::new(self.py, self.resident(operand)?)?.into_any())
            }
        }
    }

    pub fn results<'o>(
        &self,
        operands: impl IntoIterator<Item = Operand<'o>>,
    ) -> Result<Vec<Bound<'py, PyAny>>> {
        operands.into_iter().map(|operand| self.result(operand)).collect()
    }

    /// Runs a solver on the items of `batch`. Unless the call is to `check`, its status goes straight to a new array.
    pub fn solve(
        &self,
        batch: &[usize],
        check: bool,
        solver: impl FnOnce(&Queue) -> Result<Status> + Send,
    ) -> Result<Report> {
        if check {
            return self.run(solver).map(Report::Unchecked);
        }
        let info = self.tensor(DType::I32, batch)?;
        // SAFETY: the array is new.
        self.run(|queue| solver(&unsafe { reporting_to(queue, info.memory.buffer()) }?).map(drop))?;
        Ok(Report::Info(info))
    }

    /// A solver's results. It waits and raises a failure, or else the last result is the status.
    pub fn conclude<'o>(
        &self,
        operands: impl IntoIterator<Item = Operand<'o>>,
        report: Report,
    ) -> Result<Vec<Bound<'py, PyAny>>> {
        let info = match report {
            Report::Unchecked(status) => {
                self.transfer(|queue| Ok(status.check(queue)?)).map(|()| None)?
            }
            Report::Info(info) => Some(info),
        };
        let mut results = self.results(operands)?;
        results.extend(self.results(info)?);
        Ok(results)
    }

    /// A row-major operand as a new array of `library` on the CPU.
    pub fn downloaded(
        &self,
        library: &Library,
        operand: &Operand<'_>,
    ) -> Result<Bound<'py, PyAny>> {
        let buffer = operand.memory.buffer();
        let array = library.empty(self.lead.object(self.py), operand.shape(), buffer.dtype())?;
        self.transfer(|queue| download(queue, buffer, &array))?;
        Ok(array.array.into_bound(self.py))
    }

    /// A row-major operand in memory of ours as an [`Array`].
    pub fn resident(&self, operand: Operand<'_>) -> Result<Array> {
        let geometry = Geometry::row_major(Shape::from_slice(operand.shape()));
        match operand.memory {
            Memory::Own(buffer) => {
                Ok(Array::new(self.opened, self.queue.clone(), buffer, geometry))
            }
            _ => Err(Error::of_value("an argument cannot become a result")),
        }
    }

    /// Sees what was written to the `operand` from [`in_place`](Self::in_place) into its `argument`.
    pub fn write_back(
        &self,
        argument: &Argument<'_>,
        operand: &Operand<'_>,
    ) -> Result<Bound<'py, PyAny>> {
        let object = argument.object(self.py);
        if let Source::Foreign(library, given) = &argument.source {
            let written = operand.made.as_ref().unwrap_or(given);
            if written.place == Place::Cpu {
                self.transfer(|queue| download(queue, operand.memory.buffer(), written))?;
            }
            if let Some(copy) = &operand.made {
                object.set_item(self.py.Ellipsis(), &copy.array)?;
            }
            library.note_written(object)?;
        }
        Ok(object.clone())
    }
}
