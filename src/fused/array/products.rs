//! Products of two arrays.

use std::array::from_fn;

use super::{Array, stack};
use crate::fused::Index;
use crate::fused::trace::shape_text;
use crate::problem::fused::{AXES, Coordinate, Labels, MATRIX_PRODUCT, Operation, Shape, View};
use crate::view::broadcast_shapes;

/// The product of two `factors` whose axes have these `labels`, summed over the labels that are not in `result`. Any
/// numbers serve as labels, and those on axes of length one are ignored. A factor must not have one twice.
pub(in crate::fused) fn contract<'b>(
    factors: [Array<'b>; 2],
    labels: Labels,
    result: [u8; AXES],
) -> Array<'b> {
    let (mut renamed, mut shape, mut summed) = (MATRIX_PRODUCT, Shape::SCALAR, Vec::new());
    for (factor, axis) in itertools::iproduct!(0..2, 0..AXES) {
        let (len, label) = (factors[factor].dims()[axis], labels[factor][axis]);
        if len == 1 {
            continue;
        }
        let position = |all: &[u8]| all.iter().position(|&other| other == label);
        renamed[factor][axis] = match position(&result) {
            Some(kept) => {
                shape[kept] = len;
                kept
            }
            None => {
                summed.extend(position(&summed).is_none().then_some(label));
                AXES + position(&summed).unwrap_or(0)
            }
        } as u8;
    }
    if summed.is_empty() {
        let [x, y] = from_fn(|factor| {
            let (own, follows) = (factors[factor].dims(), renamed[factor].map(usize::from));
            let along = |axis: usize| {
                if own[axis] > 1 { Coordinate::along(follows[axis]) } else { Coordinate::at(0) }
            };
            let view = View(from_fn(along));
            factors[factor].viewed(
                view,
                Shape(from_fn(|axis| if view.moves_along(axis) { shape[axis] } else { 1 })),
            )
        });
        return x * y;
    }
    let product =
        factors[0].trace.add(Operation::product(factors.map(|it| it.term), renamed), shape);
    product.of_kind(factors[0].arithmetic_kind().max(factors[1].kind))
}

impl Array<'_> {
    /// The matrix product, like NumPy's `@`. A vector acts as a row on the left and as a column on the right, and any
    /// axes before the last two broadcast.
    #[track_caller]
    pub fn matmul(self, right: Self) -> Self {
        self.trace.record(&[self, right], || {
            if let Some((name, array)) =
                [("left", self), ("right", right)].into_iter().find(|it| it.1.rank == 0)
            {
                return Err(array.wrong_shape(name, "must have an axis: use `*` to scale an array"));
            }
            let (own, other) = (self.dims(), right.dims());
            let depth = if right.rank == 1 { other.cols() } else { other.rows() };
            if depth != own.cols() || broadcast_shapes(&own[..2], &other[..2]).is_none() {
                let left = shape_text(&self.shape());
                let requirement =
                    format!("its rows and the columns of `left` of shape {left} do not match");
                return Err(right.wrong_shape("right", requirement));
            }
            // The labels 8 and 9 belong to no axis.
            let (labels, result) = match (self.rank, right.rank) {
                (_, 1) => ([[0, 1, 2, 4], [9, 9, 9, 4]], [8, 0, 1, 2]),
                (1, _) => (MATRIX_PRODUCT, [8, 0, 1, 3]),
                _ => (MATRIX_PRODUCT, [0, 1, 2, 3]),
            };
            let rank = self.rank.max(right.rank) - usize::from(self.rank.min(right.rank) == 1);
            Ok(contract([self, right], labels, result).with_rank(rank))
        })
    }

    /// The Gram matrix A·Aᴴ, which is exactly Hermitian.
    #[track_caller]
    pub fn gram(self) -> Self {
        self.trace.record(&[self], || {
            let [rows, _] = self.matrix_shape("a")?;
            let lower = self.trace.add(Operation::Gram(self.term), Shape::of(&[rows; 2]));
            Ok(lower.with_rank(2).of_kind(self.arithmetic_kind()).mirrored())
        })
    }

    /// The cross product of the vectors along the last axes, which must have length three.
    #[track_caller]
    pub fn cross(self, other: Self) -> Self {
        self.trace.record(&[self, other], || {
            if let Some((name, array)) =
                [("array", self), ("other", other)].into_iter().find(|it| it.1.dims().cols() != 3)
            {
                return Err(array.wrong_shape(name, "must have a last axis of length 3"));
            }
            let component = |array: Self, at: isize| {
                let mut index =
                    vec![Index::Slice { start: None, end: None, step: 1 }; array.rank - 1];
                index.push(Index::At(at % 3));
                array.at(index)
            };
            let term = |i, j| component(self, i) * component(other, j);
            Ok(stack(self.trace, &[1, 2, 3].map(|i| term(i, i + 1) - term(i + 1, i)), -1))
        })
    }
}
