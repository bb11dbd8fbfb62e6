//! A ragged operand, made by concatenating a separate buffer for each matrix.

use std::ops::Range;

use fastrand::Rng;
use manymat::ragged::{self, Shapes, View, ViewMut};
use manymat::{Any, Buffer, DType, Queue, Result};

use crate::table::any_storage;
use crate::trial::{NAN, check_unchanged};
use crate::{Failure, Placement, Storage, Values};

/// Each matrix's buffer starts at a multiple of this many elements, so that dense ones are aligned.
const ALIGNMENT: usize = 4;

/// How the operands of a case are stored. Each array has an entry for each slot.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The seed of each matrix's own order, gaps, offset and directions.
    pub seed: u64,
    /// Whether the operand is passed as the transpose of a view.
    pub transposed: [bool; 4],
    /// Whether it is passed as the conjugate of a view. This is ignored for outputs.
    pub conjugated: [bool; 4],
}

impl Layout {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        let [transposed, conjugated] = [(); 2].map(|()| [(); 4].map(|()| rng.bool()));
        Self { seed: rng.u64(..), transposed, conjugated }
    }

    /// The storage of one matrix of an operand.
    pub(super) fn storage(self, slot: usize, matrix: usize) -> Storage {
        let rng = &mut Rng::with_seed(self.seed ^ (4 * matrix + slot) as u64).fork();
        Storage { shared: 0, conjugate: self.conjugated[slot], ..any_storage(rng) }
    }
}

/// An operand on a device.
pub(super) struct Operand<T = Any> {
    buffer: Buffer<T>,
    shapes: Shapes,
    is_transposed: bool,
    is_conjugated: bool,
    /// The contents of the buffer before the call.
    before: Values,
    /// The part of the buffer that belongs to each matrix, with its gaps.
    parts: Vec<Range<usize>>,
}

impl Operand {
    /// Each matrix comes as a batch of one item, with its own buffer.
    pub(super) fn upload<'a>(
        queue: &Queue,
        dtype: DType,
        is_transposed: bool,
        matrices: impl IntoIterator<Item = (&'a Placement, &'a Values)>,
    ) -> Result<Self> {
        let (mut all, mut placements, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_conjugated = false;
        for (placement, values) in matrices {
            let (mut shape, mut strides) =
                (placement.matrix(), [placement.strides[1], placement.strides[2]]);
            if is_transposed {
                shape.reverse();
                strides.reverse();
            }
            let start = all.len();
            placements.push(ragged::Placement { offset: start + placement.offset, shape, strides });
            parts.push(start..start + values.0.len());
            all.extend(&values.0);
            all.resize(all.len().next_multiple_of(ALIGNMENT), NAN);
            is_conjugated = placement.conjugate;
        }
        let (before, shapes) = (Values(all).rounded(dtype), Shapes::from_parts(placements)?);
        let buffer = before.upload(queue, dtype)?;
        Ok(Self { buffer, shapes, is_transposed, is_conjugated, before, parts })
    }

    /// Restores the type of an operand that holds pivots.
    pub(super) fn into_pivots(self) -> Result<Operand<i32>> {
        let Self { buffer, shapes, is_transposed, is_conjugated, before, parts } = self;
        Ok(Operand { buffer: buffer.typed()?, shapes, is_transposed, is_conjugated, before, parts })
    }

    /// Each matrix's buffer after the call. It fails if the padding between them has changed.
    pub(super) fn download(&self, queue: &Queue) -> Result<Vec<Values>, Failure> {
        let after = Values::download(queue, &self.buffer)?;
        let parts = self.parts.iter().map(|part| Values(after.0[part.clone()].to_vec())).collect();
        check_unchanged(&self.before, after, self.parts.iter().cloned().flatten())?;
        Ok(parts)
    }
}

impl<T> Operand<T> {
    pub(super) fn view(&self) -> Result<View<'_, T>> {
        let view = View::from_parts(&self.buffer, &self.shapes)?;
        let view = if self.is_transposed { view.t() } else { view };
        Ok(if self.is_conjugated { view.conj() } else { view })
    }

    pub(super) fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        let view = ViewMut::from_parts(&mut self.buffer, &self.shapes)?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    pub(super) fn erase(self) -> Operand {
        let Self { buffer, shapes, is_transposed, is_conjugated, before, parts } = self;
        Operand { buffer: buffer.erase(), shapes, is_transposed, is_conjugated, before, parts }
    }
}
