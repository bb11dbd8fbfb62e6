//! Moving values between the items and arrays that they all share: gathers, scatters and sums.

use std::fmt;

use super::trace::{Trace, shape_text};
use super::{Array, Builder, Kind};
use crate::problem::fused::{AXES, Function, MAX_ELEMENTS, Operation, Role, Shape};
use crate::view::reserved_vec;
use crate::{Buffer, Error, Queue, Result};

/// Each item's indices into the first axis of a shared array, on a device. They are checked once, when they are made.
///
/// They also record which items refer to each row, so that [`Builder::scatter_add`] needs no atomic operations.
pub struct Indices {
    /// Where the list of each row begins and the last one ends; those lists, which hold positions among the indices in
    /// ascending order; and the indices themselves.
    pub(super) buffer: Buffer<u32>,
    /// The number of items, followed by the shape of each item's indices.
    pub(super) shape: Vec<usize>,
    pub(super) len: usize,
}

impl Indices {
    /// `shape` has the number of items, and then up to three axes of each item's indices. `values` are in row-major
    /// order, and must be below `len`. There may be at most 2³⁰ of them, and `len` has the same limit.
    pub fn new(
        queue: &Queue,
        shape: impl AsRef<[usize]>,
        values: &[usize],
        len: usize,
    ) -> Result<Self> {
        let shape = shape.as_ref().to_vec();
        let total = shape.iter().fold(1, |total, &len| len.saturating_mul(total));
        if !(1..=AXES).contains(&shape.len()) || total.max(len) > MAX_ELEMENTS {
            let requirement = format!(
                "must have from 1 to {AXES} axes and at most {MAX_ELEMENTS} indices, into at most as many rows"
            );
            return Err(Error::shape("indices", &shape, requirement));
        }
        Error::check_length("values", values.len(), total)?;
        if let Some((position, index)) = values.iter().enumerate().find(|&(_, &index)| index >= len)
        {
            let item = position / (total / shape[0]);
            return Err(Error::argument(
                "values",
                format!("item {item} has the index {index}, but there are {len} rows"),
            ));
        }
        // This is a counting sort, in which the start of each list moves from its end to its beginning.
        let mut all = reserved_vec::<u32>(len + 1 + 2 * total)?;
        all.resize(len + 1 + total, 0);
        values.iter().for_each(|&index| all[index] += 1);
        all[..=len].iter_mut().fold(len as u32 + 1, |before, count| {
            *count += before;
            *count
        });
        for (position, &index) in values.iter().enumerate().rev() {
            all[index] -= 1;
            let at = all[index] as usize;
            all[at] = position as u32;
        }
        all.extend(values.iter().map(|&index| index as u32));
        Ok(Self { buffer: Buffer::from_slice(queue, &all)?, shape, len })
    }

    /// The position in the buffer of the first item's indices.
    pub(super) fn offset(&self) -> usize {
        self.len + 1 + self.shape.iter().product::<usize>()
    }
}

impl fmt::Debug for Indices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indices")
            .field("shape", &self.shape)
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}

/// [`Indices`] that a program has declared.
#[derive(Clone, Copy)]
#[must_use]
pub struct IndexArray<'b> {
    /// An array of the same program, with the shape of one item's indices.
    like: Array<'b>,
    slot: usize,
    len: usize,
}

impl fmt::Debug for IndexArray<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexArray").field("shape", &self.like.shape()).finish_non_exhaustive()
    }
}

impl IndexArray<'_> {
    /// The number of axes of one item's indices.
    pub fn ndim(self) -> usize {
        self.like.rank
    }

    /// The shape of the node that has so many columns for each index.
    fn shape_with(self, cols: usize) -> Shape {
        Shape::of(&[self.like.shape(), vec![cols]].concat())
    }
}

impl<'b> Array<'b> {
    /// The rows of this shared vector or matrix at each item's `indices`, like NumPy's `array[indices]`.
    ///
    /// It must be a shared operand itself, and not a value that is computed from one. So a derivative is taken with
    /// respect to the result, and then [scattered](Builder::scatter_add).
    #[track_caller]
    pub fn gather(self, indices: IndexArray<'b>) -> Self {
        let (trace, shape): (&Trace, _) = (self.trace, self.shape());
        trace.record(&[self, indices.like], || {
            let is_declared = |slot: usize| {
                let operand = &trace.draft.borrow().graph.operands[slot];
                operand.role == Role::Shared && operand.lens() == shape && self.term.is_plain()
            };
            let stored = match trace.node(self.term.node).operation {
                Operation::Map(Function::Copy, [narrow, ..])
                    if trace.draft.borrow().tag(self.term.node).is_none() =>
                {
                    narrow
                }
                _ => self.term,
            };
            let array = match trace.node(stored.node).operation {
                Operation::Operand(slot) if is_declared(slot) => slot,
                _ => {
                    return Err(Error::argument(
                        "array",
                        "it must be a shared operand itself, so gather before you compute or differentiate",
                    ));
                }
            };
            if !(1..=2).contains(&self.rank) || shape[0] != indices.len {
                let rows = shape_text(&[indices.len]);
                return Err(self.wrong_shape(
                    "array",
                    format!("must be a vector or a matrix whose first axis is {rows}"),
                ));
            }
            let rows = trace.add(
                Operation::Gather { array, indices: indices.slot },
                indices.shape_with(*shape.get(1).unwrap_or(&1)),
            );
            Ok(rows.of_kind(self.kind).reshape([&indices.like.shape(), &shape[1..]].concat()))
        })
    }
}

impl<T> Builder<T> {
    /// Declares [`Indices`] with this `shape` for each item, into an axis of length `len`. That may be
    /// [any length](Self::any_length).
    #[track_caller]
    pub fn indices(&self, name: &str, shape: impl AsRef<[usize]>, len: usize) -> IndexArray<'_> {
        let (trace, shape) = (&self.trace, shape.as_ref());
        let like = trace.constant(0.0).broadcast_to(shape);
        let slot = trace.attempt(&[], || {
            trace.shape("len", &[len])?;
            if like.rank == AXES {
                return Err(like.wrong_shape("indices", "must have at most three axes"));
            }
            trace.draft.borrow_mut().operand(name, Role::Indices(len), Kind::Real, shape)
        });
        IndexArray { like, slot: slot.unwrap_or(0), len }
    }

    /// Declares an output with one vector or matrix for all items. Each row is set to the sum of the `values` whose
    /// index it is, in the order of the items. The values have the shape of the indices, and for a matrix one more axis.
    #[track_caller]
    pub fn scatter_add(&self, name: &str, indices: IndexArray<'_>, values: Array<'_>) {
        self.trace.attempt(&[values, indices.like], || {
            let (shape, own) = (values.shape(), indices.like.shape());
            let Some(cols) = shape.strip_prefix(&own[..]).filter(|cols| cols.len() <= 1) else {
                let requirement = format!(
                    "must be {} like its indices, with at most one more axis",
                    shape_text(&own)
                );
                return Err(values.wrong_shape("values", requirement));
            };
            let lens = [&[indices.len], cols].concat();
            self.trace.shape("output", &lens)?;
            self.trace.write_new(
                name,
                Role::Scatter(indices.slot),
                &lens,
                values.of_kind(values.kind.max(Kind::Real)),
            )
        });
    }

    /// Declares an output with one array for all items, which is set to the sum of their values in a fixed order.
    #[track_caller]
    pub fn batch_sum<'b>(&self, name: &str, value: impl Into<Array<'b>>) {
        let value = value.into();
        let summed = value.of_kind(value.kind.max(Kind::Real));
        self.trace
            .attempt(&[value], || self.trace.write_new(name, Role::Sum, &value.shape(), summed));
    }
}
