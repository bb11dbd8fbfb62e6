//! What a call from XLA can run. `manymat.jax` has given each array the shape that its job takes.

use manymat::fused::Operands;
use manymat::interop::bindings::reporting_to;
use manymat::{Any, Buffer, Queue, TensorMut, TensorView, Uplo, View, ViewMut, blas, c64, lapack};
use pyo3::Py;

use super::Result;
use crate::fused::Program;
use crate::geometry::Geometry;

pub(super) enum Job {
    /// A program, and the names of its inputs. The last result of the call is the status.
    Program(Py<Program>, Vec<String>),
    /// A routine that a fused program cannot replace, and its options.
    Routine(String, Vec<f64>),
}

pub(super) struct Array {
    pub(super) buffer: Buffer<Any>,
    pub(super) geometry: Geometry,
}

impl Array {
    fn view(&self) -> manymat::Result<View<'_, Any>> {
        View::from_parts(&self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    fn view_mut(&mut self) -> manymat::Result<ViewMut<'_, Any>> {
        ViewMut::from_parts(&mut self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    pub(super) fn tensor(&self) -> manymat::Result<TensorView<'_, Any>> {
        TensorView::from_parts(&self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    pub(super) fn tensor_mut(&mut self) -> manymat::Result<TensorMut<'_, Any>> {
        TensorMut::from_parts(&mut self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }
}

pub(super) const MISMATCH: &str = "the call does not have the arrays that its job takes";

impl Job {
    pub(super) fn run(&self, queue: &Queue, inputs: &[Array], outputs: &mut [Array]) -> Result<()> {
        match self {
            Self::Program(program, names) => {
                run_program(queue, program.get(), names, inputs, outputs)
            }
            Self::Routine(name, options) => run_routine(queue, name, options, inputs, outputs),
        }
    }
}

fn run_program(
    queue: &Queue,
    program: &Program,
    names: &[String],
    inputs: &[Array],
    outputs: &mut [Array],
) -> Result<()> {
    let (info, outputs) = outputs.split_last_mut().ok_or(MISMATCH)?;
    let mut operands = Operands::<Any>::new();
    for (name, input) in names.iter().zip(inputs) {
        operands = operands.input(name, input.view()?);
    }
    for (declared, output) in program.outputs.iter().zip(outputs) {
        operands = operands.output(&declared.name, output.view_mut()?);
    }
    // SAFETY: no result overlaps another array.
    let _ = program.program.run(&unsafe { reporting_to(queue, &info.buffer) }?, &mut operands)?;
    Ok(())
}

/// The results of a matrix that fails are NaN, so statuses are ignored.
fn run_routine(
    queue: &Queue,
    name: &str,
    options: &[f64],
    inputs: &[Array],
    outputs: &mut [Array],
) -> Result<()> {
    match (name, options, inputs, &mut *outputs) {
        ("gemm", &[alpha], [a, b], [c]) => {
            blas::gemm(queue, c64::from(alpha), a.view()?, b.view()?, c64::ZERO, c.view_mut()?)
        }
        ("geev", [], [a], [values]) => {
            lapack::geev_values(queue, a.view()?, values.view_mut()?).map(drop)
        }
        ("geev", [], [a], [values, vectors]) => {
            lapack::geev(queue, a.view()?, values.view_mut()?, vectors.view_mut()?).map(drop)
        }
        ("complete_qr", [], [a], [q, r, reflectors, tau]) => {
            let _ = lapack::geqrf_into(queue, a.view()?, reflectors.view_mut()?, tau.view_mut()?)?;
            lapack::orgqr(queue, reflectors.view()?, tau.view()?, q.view_mut()?)?;
            lapack::copy_triangle(queue, Uplo::Upper, reflectors.view()?, r.view_mut()?)
        }
        _ => return super::operators::run(queue, name, options, inputs, outputs),
    }?;
    Ok(())
}
