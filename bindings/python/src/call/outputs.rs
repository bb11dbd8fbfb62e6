//! Allocates output operands, and converts them to the call's results.

use manymat::interop::bindings::{advise_huge_pages, allocate, reporting_to};
use manymat::lapack::Status;
use manymat::{DType, Queue};
use pyo3::prelude::*;

use super::Call;
use crate::argument::{Argument, Source};
use crate::array::Array;
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape, count, joined};
use crate::library::Library;
use crate::operand::{Memory, Operand};
use crate::transfer::download;

/// A solver's status, in the form that the caller asked for.
#[allow(clippy::large_enum_variant, reason = "one lives on the stack for a call")]
pub enum Report {
    /// The call must wait for `status`, and raise if a matrix failed. `batch` is the caller's batch shape.
    ToCheck { status: Status, batch: Shape },
    /// The call returns this array of `info` values.
    Info(Operand<'static>),
}

impl<'py> Call<'_, 'py> {
    /// Allocates a row-major array with unspecified contents. The arguments' library allocates it if the device can
    /// work in that library's memory.
    pub fn tensor(&self, dtype: DType, shape: &[usize]) -> Result<Operand<'static>> {
        self.include_in_size(shape);
        match &self.primary.source {
            Source::Foreign(library, like) if self.can_address(like) => {
                let array = library.empty(like.array.bind(self.py), shape, dtype)?;
                // NumPy has done that already, unless its user has turned it off.
                if self.is_on_host() && !library.is(Library::numpy(self.py)?) {
                    advise_huge_pages(array.bytes());
                }
                self.owning(array)
            }
            source => {
                if matches!(source, Source::Foreign(..)) {
                    // The pool may block until the device frees memory. This call will wait for the device
                    // anyway, so do that now, while Ctrl-C can interrupt it.
                    self.wait_if_long()?;
                }
                let buffer = self.detached(|queue| Ok(allocate(queue, dtype, count(shape))?))?;
                Ok(Operand::new(Memory::Own(buffer), Geometry::row_major(Shape::from_slice(shape))))
            }
        }
    }

    /// Allocates an array that has the shape `item` at each index of `batch`. Views treat a vector or a scalar as
    /// a matrix of one column.
    pub fn matrices(
        &self,
        dtype: DType,
        batch: &[usize],
        item: &[usize],
    ) -> Result<Operand<'static>> {
        Ok(self.tensor(dtype, &joined(batch, item))?.with_items_of(item.len()))
    }

    /// Converts an output operand to the caller's array type.
    pub fn result(&self, operand: Operand<'_>) -> Result<Bound<'py, PyAny>> {
        match (&self.primary.source, &operand.temporary) {
            (_, Some(temporary)) => Ok(temporary.array.bind(self.py).clone()),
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

    /// Runs a solver on a batch of the shape `batch`. If `check` is false, the solver writes its status directly
    /// to a new array for the caller.
    pub fn solve(
        &self,
        batch: &[usize],
        check: bool,
        solver: impl FnOnce(&Queue) -> Result<Status> + Send,
    ) -> Result<Report> {
        if check {
            return Ok(Report::ToCheck { status: self.run(solver)?, batch: batch.into() });
        }
        let info = self.tensor(DType::I32, batch)?;
        // SAFETY: the array is new.
        self.run(|queue| solver(&unsafe { reporting_to(queue, info.memory.buffer()) }?).map(drop))?;
        Ok(Report::Info(info))
    }

    /// Returns a solver's results. Depending on `report`, it either waits and raises for a failure, or appends
    /// the array of `info` values.
    pub fn finish<'o>(
        &self,
        operands: impl IntoIterator<Item = Operand<'o>>,
        report: Report,
    ) -> Result<Vec<Bound<'py, PyAny>>> {
        let info = match report {
            Report::ToCheck { status, batch } => {
                self.transfer(|queue| Ok(status.check_with_batch(queue, &batch)?)).map(|()| None)?
            }
            Report::Info(info) => Some(info),
        };
        let mut results = self.results(operands)?;
        results.extend(self.results(info)?);
        Ok(results)
    }

    /// Copies a row-major operand to a new CPU array of `library`.
    pub fn downloaded(
        &self,
        library: &Library,
        operand: &Operand<'_>,
    ) -> Result<Bound<'py, PyAny>> {
        let dtype = operand.memory.buffer().dtype();
        let array = library.empty(self.primary.object(self.py), operand.shape(), dtype)?;
        self.transfer(|queue| download(queue, operand, &array))?;
        Ok(array.array.into_bound(self.py))
    }

    /// Wraps a row-major operand that owns its memory as an [`Array`].
    pub fn resident(&self, operand: Operand<'_>) -> Result<Array> {
        let geometry = Geometry::row_major(Shape::from_slice(operand.shape()));
        match operand.memory {
            Memory::Own(buffer) => {
                Ok(Array::new(self.context, self.queue.clone(), buffer, geometry))
            }
            _ => Err(Error::of_value("an argument cannot become a result")),
        }
    }

    /// Completes an update in place: makes sure that `argument` holds what was written to `operand`, which came
    /// from [`in_place`](Self::in_place).
    pub fn write_back(
        &self,
        argument: &Argument<'_>,
        operand: &Operand<'_>,
    ) -> Result<Bound<'py, PyAny>> {
        let object = argument.object(self.py);
        if let Source::Foreign(library, given) = &argument.source {
            let written = operand.temporary.as_deref().unwrap_or(given);
            if !self.can_address(written) {
                self.transfer(|queue| download(queue, operand, written))?;
            }
            if let Some(copy) = &operand.temporary {
                object.set_item(self.py.Ellipsis(), &copy.array)?;
            }
            library.mark_written(object)?;
        }
        Ok(object.clone())
    }
}
