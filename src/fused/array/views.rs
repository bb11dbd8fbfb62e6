//! Operations that rearrange an array's axes. Nearly all of them copy nothing.

use itertools::Itertools;

use super::Array;
use crate::fused::trace::{shape_text, wrong_shape};
use crate::problem::fused::{AXES, Coordinate, Function, Operation, Shape, View};
use crate::view::{axis_index, broadcast_shapes};
use crate::{Error, Result};

impl Array<'_> {
    /// The elements that `view` selects, as an array of this `shape` with all four axes.
    pub(in crate::fused) fn viewed(self, view: View, shape: Shape) -> Self {
        let (trace, own) = (self.trace, self.dims());
        let (view, all) = (view.normalized(shape), self.with_rank(AXES));
        if (view, shape) == (View::whole(own), own) {
            return all;
        }
        if (view, shape) == (View::whole(own.t()).t_if(true), own.t()) {
            return all.swapped();
        }
        if let Operation::View(source, inner) = trace.node(self.term.node).operation {
            let of_source = inner.then(view.t_if(self.term.is_transposed));
            let viewed = Self { term: source, ..self }.viewed(of_source, shape);
            return if self.term.is_conjugated {
                viewed.of_kind(trace.kind()).conj().like(all)
            } else {
                viewed
            };
        }
        let viewed = trace.add(Operation::View(self.term, view), shape).like(all);
        let constant = trace.draft.borrow().as_constant(viewed.term);
        constant
            .filter(|_| shape == Shape::SCALAR)
            .map_or(viewed, |it| trace.constant(it).like(all))
    }

    /// It with its axes of length one broadcast to `shape`, and with all four axes.
    pub(in crate::fused) fn expanded(self, shape: Shape) -> Self {
        self.viewed(View::whole(self.dims()), shape)
    }

    /// It with the last two axes of its node swapped, whatever its rank is.
    pub(in crate::fused) fn swapped(self) -> Self {
        Self { term: self.term.t(), ..self }
    }

    /// An array whose axes are these axes of its node, or new ones of length one. Any others must have length one.
    pub(super) fn rearranged(self, axes: &[Option<usize>]) -> Self {
        self.trace.record(&[], || {
            let own = self.dims();
            let lens = Vec::from_iter(axes.iter().map(|axis| axis.map_or(1, |axis| own[axis])));
            let (shape, mut view) = (self.trace.shape("result", &lens)?, View(Default::default()));
            for (to, from) in (AXES - axes.len()..).zip(axes) {
                from.iter().for_each(|&from| view.0[from] = Coordinate::along(to));
            }
            Ok(self.viewed(view, shape).with_rank(axes.len()))
        })
    }

    /// The axes of its node that it has.
    pub(super) fn own_axes(self) -> Vec<Option<usize>> {
        (AXES - self.rank..AXES).map(Some).collect()
    }

    pub(super) fn check_has_matrices(self) -> Result<()> {
        if self.rank < 2 {
            Err(self.wrong_shape("array", "must have at least two axes"))
        } else {
            Ok(())
        }
    }

    /// The array with its last two axes swapped, like NumPy's `mT`.
    #[track_caller]
    pub fn t(self) -> Self {
        self.trace.record(&[self], || self.check_has_matrices().map(|()| self.swapped()))
    }

    /// The conjugate of [`t`](Self::t).
    #[track_caller]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The array whose axis i is axis `order[i]` of this one, like NumPy's `transpose`.
    #[track_caller]
    pub fn permute(self, order: impl AsRef<[isize]>) -> Self {
        self.trace.record(&[self], || {
            let order = order.as_ref();
            let axes: Vec<_> = order.iter().map(|&axis| self.axis(axis).map(Some)).try_collect()?;
            if axes.len() != self.rank || !axes.iter().all_unique() {
                let reason = format!("{order:?} is not a permutation of the {} axes", self.rank);
                return Err(Error::argument("order", reason));
            }
            Ok(self.rearranged(&axes))
        })
    }

    /// The array with a new axis of length one, which is `axis` of the result.
    #[track_caller]
    pub fn expand_dims(self, axis: isize) -> Self {
        self.trace.record(&[self], || {
            let mut axes = self.own_axes();
            axes.insert(axis_index(axis, self.rank + 1)?, None);
            Ok(self.rearranged(&axes))
        })
    }

    /// The array repeated along its axes of length one, and along new leading axes.
    #[track_caller]
    pub fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Self {
        self.trace.record(&[self], || {
            let (lens, shape) = (shape.as_ref(), self.trace.shape("shape", shape.as_ref())?);
            if broadcast_shapes(&self.shape(), lens).is_none_or(|both| both != *lens) {
                return Err(
                    self.wrong_shape("array", format!("must broadcast to {}", shape_text(lens)))
                );
            }
            Ok(self.expanded(shape).with_rank(lens.len()))
        })
    }

    /// The same elements with another shape, in row-major order as in NumPy. [`Value::reshape`](crate::fused::Value::reshape)
    /// is column-major instead.
    #[track_caller]
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Self {
        self.trace.record(&[self], || {
            let (lens, own) = (shape.as_ref(), self.dims());
            let shape = self.trace.shape("shape", lens)?;
            let mut long = (0..AXES).filter(|&axis| own[axis] > 1);
            if long.clone().map(|axis| own[axis]).eq(lens.iter().copied().filter(|&len| len > 1)) {
                let axes = lens.iter().map(|&len| if len > 1 { long.next() } else { None });
                return Ok(self.rearranged(&Vec::from_iter(axes)));
            }
            let elements = self.known_elements()?;
            if shape.elements() != elements {
                return Err(wrong_shape("shape", lens, format!("must have {elements} elements")));
            }
            Ok(self.swapped().reshaped_by_columns(shape.t()).swapped().with_rank(lens.len()))
        })
    }

    pub(in crate::fused) fn reshaped_by_columns(self, shape: Shape) -> Self {
        self.trace.add(Operation::map(Function::Reshape, &[self.term]), shape).like(self)
    }

    /// The elements (i, i + `offset`) of the matrices in its last two axes. They become the last axis.
    #[track_caller]
    pub fn diagonal(self, offset: isize) -> Self {
        self.trace.record(&[self], || {
            self.check_has_matrices()?;
            let (view, len) = diagonal_view([self.known_len(2)?, self.known_len(3)?], offset)?;
            let shape = Shape([1, self.dims()[0], self.dims()[1], len]);
            Ok(self.viewed(view, shape).with_rank(self.rank - 1))
        })
    }

    /// The square matrices that have its last axis on the diagonal with this `offset`, and zeros elsewhere.
    #[track_caller]
    pub fn diag(self, offset: isize) -> Self {
        self.trace.record(&[self], || {
            self.axis(-1)?;
            let order = self.known_len(3)?.saturating_add(offset.unsigned_abs());
            let lens = [&self.shape()[..self.rank - 1], &[order; 2]].concat();
            let zeros = self.trace.zeros(self.trace.shape("result", &lens)?).of_kind(self.kind);
            Ok(zeros.placed(diagonal_view([order; 2], offset)?.0, self).with_rank(lens.len()))
        })
    }

    /// The matrices with zeros above the diagonal with this `offset`.
    #[track_caller]
    pub fn tril(self, offset: isize) -> Self {
        self.trace.record(&[self], || {
            self.check_has_matrices()?;
            if offset == 0 {
                return Ok(self
                    .trace
                    .add(Operation::map(Function::Lower, &[self.term]), self.dims())
                    .like(self));
            }
            let [rows, cols] =
                [self.known_len(2)?, self.known_len(3)?].map(|len| self.trace.arange(len));
            Ok((rows.expand_dims(1) + offset as f64)
                .greater_equal(cols)
                .select(self, 0.0)
                .like(self))
        })
    }

    /// The matrices with zeros below the diagonal with this `offset`.
    #[track_caller]
    pub fn triu(self, offset: isize) -> Self {
        self.t().tril(offset.saturating_neg()).t()
    }

    /// The Hermitian matrices that have its lower triangles.
    pub(in crate::fused) fn mirrored(self) -> Self {
        self.trace.add(Operation::map(Function::Mirror, &[self.term]), self.dims()).like(self)
    }
}

/// The view of one diagonal of each matrix of a stack, and the length of that diagonal.
fn diagonal_view([rows, cols]: [usize; 2], offset: isize) -> Result<(View, usize)> {
    let [row, col] = if offset < 0 { [offset.unsigned_abs(), 0] } else { [0, offset as usize] };
    let len = rows.saturating_sub(row).min(cols.saturating_sub(col));
    if len == 0 {
        let reason = format!("a matrix of {rows}×{cols} has no diagonal {offset}");
        return Err(Error::argument("offset", reason));
    }
    let from = |start| Coordinate { start, ..Coordinate::along(3) };
    Ok((View([Coordinate::along(1), Coordinate::along(2), from(row), from(col)]), len))
}
