//! Converts a routine's pointers, leading dimensions and strides to views.

use std::cell::RefCell;
use std::ffi::c_int;

use manymat::interop::bindings;
use manymat::lapack::Status;
use manymat::{Any, Buffer, DType, Queue, Tensor, TensorMut, TensorView, View, ViewMut, ops};

use crate::argument::{Named, Pointer};
use crate::memory;
use crate::overlap::Footprint;
use crate::status::{Failure, Result};

/// One call of a routine. It checks all its operands before it starts any work.
pub struct Call {
    pub queue: Queue,
    pub count: usize,
    /// The operands so far, against which each new one is checked for overlap.
    operands: RefCell<Vec<(Pointer, Footprint)>>,
}

/// Matrices that lie within their allocation, and that do not overlap any other operand unless both are inputs.
pub struct Operand<const AXES: usize = 3> {
    pub buffer: Buffer<Any>,
    pub offset: usize,
    shape: [usize; AXES],
    strides: [isize; AXES],
}

impl<const AXES: usize> Operand<AXES> {
    pub fn view(&self) -> manymat::Result<View<'_, Any>> {
        View::from_parts(&self.buffer, self.offset, self.shape, self.strides)
    }

    pub fn view_mut(&mut self) -> manymat::Result<ViewMut<'_, Any>> {
        ViewMut::from_parts(&mut self.buffer, self.offset, self.shape, self.strides)
    }

    pub fn tensor(&self) -> manymat::Result<TensorView<'_, Any>> {
        TensorView::from_parts(&self.buffer, self.offset, self.shape, self.strides)
    }

    pub fn tensor_mut(&mut self) -> manymat::Result<TensorMut<'_, Any>> {
        TensorMut::from_parts(&mut self.buffer, self.offset, self.shape, self.strides)
    }
}

/// Checks a leading dimension against the number of `rows`.
pub fn leading(Named { name, value }: Named<c_int>, rows: usize) -> Result<usize> {
    let min = rows.max(1);
    let error = || Failure::invalid(name, format!("is {value}, but must be at least {min}"));
    usize::try_from(value).ok().filter(|&value| value >= min).ok_or_else(error)
}

impl Call {
    pub fn new(queue: Queue, count: usize) -> Self {
        Self { queue, count, operands: RefCell::default() }
    }

    pub fn matrices(
        &self,
        pointer: Pointer,
        shape @ [rows, _]: [usize; 2],
        ld: Named<c_int>,
        stride: isize,
    ) -> Result<Operand> {
        self.operand(pointer, shape, [stride, 1, leading(ld, rows)? as isize])
    }

    /// As in BLAS, a vector with a negative `step` starts at its far end.
    pub fn vectors(
        &self,
        pointer: Pointer,
        len: usize,
        step: isize,
        stride: isize,
    ) -> Result<Operand> {
        let to_start = len.saturating_sub(1).saturating_mul(step.min(0).unsigned_abs());
        let address = match pointer.address {
            0 => 0,
            address => address.saturating_add(to_start.saturating_mul(pointer.dtype.size())),
        };
        self.operand(Pointer { address, ..pointer }, [len, 1], [stride, step, 0])
    }

    /// A column of `len` elements for each item, stored contiguously.
    pub fn columns(&self, pointer: Pointer, len: usize) -> Result<Operand> {
        self.operand(pointer, [len, 1], [len as isize, 1, 0])
    }

    /// Pivots as an input. A null pointer stands for 1, 2, …, n, which swap no rows.
    pub fn pivots(&self, pointer: Pointer, n: usize) -> Result<Operand> {
        if pointer.address != 0 {
            return self.columns(pointer, n);
        }
        let identity: Tensor<Any> = ops::iota(DType::I32, n, 1, 1).run(&self.queue)?;
        let shape = [self.count, n, 1];
        Ok(Operand { buffer: identity.into_buffer(), offset: 0, shape, strides: [0, 1, 0] })
    }

    /// Uninitialised matrices from the memory pool, one for each item.
    pub fn temporary(&self, dtype: DType, [rows, cols]: [usize; 2]) -> Result<Operand> {
        let buffer =
            bindings::allocate(&self.queue, dtype, self.count.saturating_mul(rows * cols))?;
        let strides = [rows * cols, 1, rows].map(|stride| stride as isize);
        Ok(Operand { buffer, offset: 0, shape: [self.count, rows, cols], strides })
    }

    /// Copies `status` to the caller's `info`.
    pub fn report(&self, status: &Status, info: ViewMut<'_, Any>) -> Result {
        let infos = View::from_parts(status.infos(), 0, [status.infos().len(), 1, 1], [1, 0, 0])?;
        Ok(ops::eltwise(infos.tensor()?).run_into(&self.queue, info.tensor()?)?)
    }

    fn operand(
        &self,
        pointer: Pointer,
        [rows, cols]: [usize; 2],
        strides: [isize; 3],
    ) -> Result<Operand> {
        self.array(pointer, [self.count, rows, cols], strides)
    }

    /// An operand of any shape, whose last two axes are those of a matrix.
    pub fn array<const AXES: usize>(
        &self,
        pointer: Pointer,
        shape: [usize; AXES],
        strides: [isize; AXES],
    ) -> Result<Operand<AXES>> {
        let Pointer { name, dtype, .. } = pointer;
        if shape.contains(&0) {
            let buffer = Buffer::zeros_of(&self.queue, dtype, 0)?;
            return Ok(Operand { buffer, offset: 0, shape, strides: [0; AXES] });
        }
        let footprint = Footprint::new(pointer.address, dtype.size(), shape, strides);
        let (buffer, offset) = memory::find(self.queue.device(), pointer, footprint.bytes())?;
        let mut operand = Operand { buffer, offset, shape, strides };
        let error =
            if pointer.is_written { operand.view_mut().err() } else { operand.view().err() };
        if let Some(error) = error {
            return Err(Failure::invalid(name, format!("is invalid: {error}")));
        }

        let mut operands = self.operands.borrow_mut();
        let conflicts = |(other, other_footprint): &&(Pointer, Footprint)| {
            (pointer.is_written || other.is_written) && footprint.may_overlap(other_footprint)
        };
        if let Some((other, _)) = operands.iter().find(conflicts) {
            return Err(Failure::invalid(name, format!("may overlap `{}`", other.name)));
        }
        operands.push((pointer, footprint));
        Ok(operand)
    }
}
