//! Routines on matrices of any sizes. The host sorts the work into classes of size once, and leaves each class
//! on the device as a table of jobs.

mod passes;
mod product;
mod solve;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice};
use manymat_device::{Arg, Buffer, Kernel};

use super::schedule::launch;
use super::source::scalar_bytes;
use crate::{DType, Queue, Result, c64};

/// `Place` of `ragged/place.h`. Sides fit an `int`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Place {
    pub(crate) offset: i64,
    pub(crate) sides: [i64; 2],
    pub(crate) strides: [i64; 2],
}

impl Place {
    pub(crate) fn shape(self) -> [usize; 2] {
        self.sides.map(|side| side as usize)
    }

    pub(crate) fn t_if(mut self, is_wanted: bool) -> Self {
        if is_wanted {
            self.sides.reverse();
            self.strides.reverse();
        }
        self
    }

    /// Column by column from `end`, which then moves past it.
    fn appended(end: &mut usize, sides @ [rows, cols]: [i64; 2]) -> Self {
        let offset = std::mem::replace(end, end.saturating_add((rows * cols) as usize)) as i64;
        Self { offset, sides, strides: [1, rows] }
    }
}

/// An operand's matrices. If there is only one, all items share it.
#[derive(Clone, Copy)]
pub(crate) struct Matrices<'a> {
    pub(crate) places: &'a [Place],
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

impl Matrices<'_> {
    pub(crate) fn at(self, item: usize) -> Place {
        self.places[if self.places.len() == 1 { 0 } else { item }].t_if(self.is_transposed)
    }

    fn t_if(self, is_wanted: bool) -> Self {
        Self { is_transposed: self.is_transposed != is_wanted, ..self }
    }

    fn conj_if(self, is_wanted: bool) -> Self {
        Self { is_conjugated: self.is_conjugated != is_wanted, ..self }
    }
}

/// Where a kernel's matrices are: an operand by its place in the call, or the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Home {
    Operand(usize),
    Workspace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scalar {
    Alpha,
    ConjugateAlpha,
    Beta,
    Zero,
    One,
}

/// A kernel and its parameters, in their order.
struct Launch {
    kernel: Kernel,
    groups: usize,
    task: Vec<i64>,
    scalars: Vec<Scalar>,
    tables: Vec<Arc<Buffer>>,
    /// With whether each is written.
    homes: Vec<(Home, bool)>,
}

/// It has no launches on the host.
#[derive(Default)]
pub(crate) struct Program {
    launches: Vec<Launch>,
    workspace_bytes: usize,
}

fn table<T: Pod>(queue: &Queue, entries: &[T]) -> Result<Arc<Buffer>> {
    let buffer = Buffer::new(queue.raw.device(), size_of_val(entries))?;
    queue.raw.upload(cast_slice(entries), &buffer, 0)?;
    Ok(buffer.into())
}

impl Program {
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        dtype: DType,
        [alpha, beta]: [c64; 2],
        operands: &[&Buffer],
    ) -> Result<()> {
        let workspace = crate::runtime::workspace::from_pool(queue, self.workspace_bytes)?;
        let bytes = |scalar: &Scalar| {
            let value = match scalar {
                Scalar::Alpha => alpha,
                Scalar::ConjugateAlpha => alpha.conj(),
                Scalar::Beta => beta,
                Scalar::Zero => c64::ZERO,
                Scalar::One => c64::ONE,
            };
            scalar_bytes(dtype, value)
        };
        let memory = |(home, is_written): (Home, bool)| match (home, &workspace) {
            (Home::Operand(slot), _) if is_written => Arg::Write(operands[slot]),
            (Home::Operand(slot), _) => Arg::Read(operands[slot]),
            (Home::Workspace, Some(workspace)) => Arg::Write(workspace),
            // Nothing is read or written there.
            (Home::Workspace, None) => Arg::Read(operands[0]),
        };
        self.launches.iter().try_for_each(
            |Launch { kernel, groups, task, scalars, tables, homes }| {
                let scalars: Vec<_> = scalars.iter().map(bytes).collect();
                let mut args = vec![Arg::Value(cast_slice(task))];
                args.extend(scalars.iter().map(|scalar| Arg::Value(scalar)));
                args.extend(tables.iter().map(|table| Arg::Read(table)));
                homes.iter().for_each(|&home| args.push(memory(home)));
                launch(queue, kernel, *groups, &args)
            },
        )
    }
}
