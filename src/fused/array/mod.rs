//! Arrays of up to four axes, which follow NumPy's rules.

mod complex;
mod conditioning;
mod decompositions;
mod einsum;
mod elementwise;
mod indexing;
mod known;
mod matrix_functions;
mod products;
mod reductions;
mod solves;
mod updates;
mod views;

use std::fmt;

pub use decompositions::{Eigh, Polar, Qr, Svd};
pub(super) use einsum::einsum;
pub use elementwise::IntoArray;
pub use indexing::{Index, IntoIndex};
pub(super) use indexing::{concatenate, stack};
pub(super) use known::Decompositions;
pub(super) use products::contract;
pub use solves::{Cholesky, Lu};

use super::Value;
use super::trace::{Trace, wrong_shape};
use crate::problem::fused::{AXES, Kind, Shape, Tag, Term, is_unknown};
use crate::view::axis_index;
use crate::{Error, Result};

/// An array of zero to four axes for each item, in a program that is being built.
///
/// It follows NumPy's rules: the arithmetic operators are elementwise and broadcast, negative axes and indices count
/// from the end, and [`reshape`](Self::reshape) is row-major. The matrix product is [`matmul`](Self::matmul). For
/// matrix notation, convert it to a [`Value`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Array<'b> {
    pub(super) trace: &'b Trace,
    pub(super) term: Term,
    /// The number of the node's last axes that it has.
    pub(super) rank: usize,
    pub(super) kind: Kind,
}

impl<'b> Array<'b> {
    /// The length of each axis. They are unspecified once the builder has recorded an error.
    pub fn shape(self) -> Vec<usize> {
        self.dims()[AXES - self.rank..].to_vec()
    }

    /// The number of axes.
    pub fn ndim(self) -> usize {
        self.rank
    }

    /// Whether its elements are truth values, real or complex.
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// The same elements, as numbers of the program's own type.
    pub fn promoted(self) -> Self {
        self.of_kind(self.trace.kind())
    }

    /// The same array as a matrix. A vector becomes a column, and an array without axes is 1×1.
    #[track_caller]
    pub fn matrix(self) -> Value<'b> {
        Value::new(self.trace.record(&[self], || match self.rank {
            0 | 2 => Ok(self),
            1 => Ok(self.swapped()),
            _ => Err(self.wrong_shape("array", "must have at most two axes")),
        }))
    }

    /// The same array, whose derivative is taken to be zero.
    #[track_caller]
    pub fn stop_gradient(self) -> Self {
        self.tagged(Tag::Constant)
    }

    #[track_caller]
    pub(super) fn tagged(self, tag: Tag) -> Self {
        self.trace.record(&[self], || {
            Ok(Self { term: self.trace.draft.borrow_mut().tagged(self.term, tag), ..self })
        })
    }

    /// The shape of its node, with all four axes.
    pub(super) fn dims(self) -> Shape {
        self.trace.draft.borrow().graph.shape(self.term)
    }

    /// The axes that this removes must have length one.
    pub(super) fn with_rank(self, rank: usize) -> Self {
        Self { rank: rank.min(AXES), ..self }
    }

    pub(super) fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The same node, with the rank and the kind of `other`.
    pub(super) fn like(self, other: Self) -> Self {
        Self { term: self.term, ..other }
    }

    /// The kind of its sums and products.
    fn arithmetic_kind(self) -> Kind {
        self.kind.max(Kind::Real)
    }

    pub(super) fn constant(self, value: impl Into<crate::c64>) -> Self {
        self.trace.constant(value)
    }

    pub(super) fn wrong_shape(self, name: &'static str, requirement: impl Into<String>) -> Error {
        wrong_shape(name, &self.shape(), requirement.into())
    }

    /// The position of one of its axes among the four of its node.
    fn axis(self, axis: isize) -> Result<usize> {
        Ok(AXES - self.rank + axis_index(axis, self.rank)?)
    }

    /// The length of an axis of its node, for an operation that needs to know it.
    fn known_len(self, axis: usize) -> Result<usize> {
        let reason = "this operation cannot use an axis whose length is known only at run time";
        let len = self.dims()[axis];
        if is_unknown(len) { Err(Error::argument("array", reason)) } else { Ok(len) }
    }

    /// The number of its elements, for an operation that needs to know it.
    pub(super) fn known_elements(self) -> Result<usize> {
        (0..AXES).map(|axis| self.known_len(axis)).product()
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Array");
        fields.field("shape", &self.shape()).field("kind", &self.kind).finish_non_exhaustive()
    }
}
