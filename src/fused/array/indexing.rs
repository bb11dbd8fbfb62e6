//! Reading and replacing parts of an array, and joining arrays.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};

use super::{Array, IntoArray};
use crate::fused::trace::{Trace, shape_text};
use crate::problem::fused::{AXES, BAD_INDEX, Coordinate, Function, Kind, Operation, Shape, View};
use crate::{Error, Result};

/// What to take along one axis, as in NumPy. Negative positions count from the end.
#[derive(Clone, Copy, Debug)]
pub enum Index<'b> {
    /// One position. The result does not have this axis.
    At(isize),
    /// Python's `start:end:step`. A bound beyond the axis is moved to its end.
    #[allow(missing_docs)]
    Slice { start: Option<isize>, end: Option<isize>, step: isize },
    /// A new axis of length one.
    NewAxis,
    /// One position that the program computes, such as a loop's counter. An item fails if that is not a whole number
    /// within the axis. Each access takes time in proportion to the length of the axis.
    Computed(Array<'b>),
}

/// One [`Index`], or a tuple with one for each of the first axes. Integers, ranges and arrays all convert to that.
pub trait IntoIndex<'b> {
    /// The index of each axis.
    fn into_index(self) -> Vec<Index<'b>>;
}

impl<'b> IntoIndex<'b> for Index<'b> {
    fn into_index(self) -> Vec<Self> {
        vec![self]
    }
}

impl<'b> IntoIndex<'b> for Vec<Index<'b>> {
    fn into_index(self) -> Self {
        self
    }
}

impl<'b> IntoIndex<'b> for Array<'b> {
    fn into_index(self) -> Vec<Index<'b>> {
        vec![Index::Computed(self)]
    }
}

impl<'b> IntoIndex<'b> for RangeFull {
    fn into_index(self) -> Vec<Index<'b>> {
        vec![slice(None, None)]
    }
}

fn slice<'b>(start: Option<isize>, end: Option<isize>) -> Index<'b> {
    Index::Slice { start, end, step: 1 }
}

/// Only a `usize` can be too large, and it is then beyond any axis.
fn position(index: impl TryInto<isize>) -> isize {
    index.try_into().unwrap_or(isize::MAX)
}

macro_rules! indices {
    ($($Type:ty: |$given:ident| $index:expr;)*) => {$(
        impl<'b> IntoIndex<'b> for $Type {
            fn into_index(self) -> Vec<Index<'b>> {
                let $given = self;
                vec![$index]
            }
        }
    )*};
    (of $($Integer:ty),*) => {$(indices! {
        $Integer: |it| Index::At(position(it));
        Range<$Integer>: |it| slice(Some(position(it.start)), Some(position(it.end)));
        RangeFrom<$Integer>: |it| slice(Some(position(it.start)), None);
        RangeInclusive<$Integer>: |it| slice(Some(position(*it.start())), position(*it.end()).checked_add(1).filter(|&end| end != 0));
        RangeTo<$Integer>: |it| slice(None, Some(position(it.end)));
    })*};
}

indices!(of i32, isize, usize);

macro_rules! tuples {
    ($(($($Type:ident $field:tt),*))*) => {$(
        impl<'b, $($Type: IntoIndex<'b>),*> IntoIndex<'b> for ($($Type),*) {
            fn into_index(self) -> Vec<Index<'b>> {
                [$(self.$field.into_index()),*].concat()
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// The first position and the number of positions of a slice of an axis of length `len`.
fn span(len: usize, start: Option<isize>, end: Option<isize>, step: isize) -> Result<[usize; 2]> {
    let len = len as isize;
    let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let bound = |at: isize| (if at < 0 { at.saturating_add(len) } else { at }).clamp(low, high);
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (first, end) = (start.map_or(from, bound), end.map_or(to, bound));
    match (end - first) * step.signum() {
        _ if step == 0 => Err(Error::argument("index", "the step of a slice must not be zero")),
        ..=0 => Err(Error::argument(
            "index",
            format!("it selects nothing from an axis of length {len}"),
        )),
        distance => Ok([first as usize, (distance as usize).div_ceil(step.unsigned_abs())]),
    }
}

/// The elements that an index selects, in which each computed index still has its whole axis.
struct Selection<'b> {
    view: View,
    lens: Vec<usize>,
    /// The axis of `lens` that each computed index belongs to.
    computed: Vec<(usize, Array<'b>)>,
}

impl<'b> Selection<'b> {
    fn new(array: Array<'b>, mut index: Vec<Index<'b>>) -> Result<Self> {
        let used = index.iter().filter(|it| !matches!(it, Index::NewAxis)).count();
        if used > array.rank {
            return Err(
                array.wrong_shape("array", format!("must have an axis for each of {used} indices"))
            );
        }
        index.extend(vec![slice(None, None); array.rank - used]);
        let (mut view, mut lens, mut computed) = (View(Default::default()), Vec::new(), Vec::new());
        let mut source = AXES - array.rank;
        for index in index {
            let along = Coordinate::along(lens.len());
            view.0[source.min(AXES - 1)] = match index {
                Index::NewAxis => {
                    lens.push(1);
                    continue;
                }
                Index::At(at) => {
                    let len = array.known_len(source)?;
                    let reason = || format!("{at} is out of range for an axis of length {len}");
                    let start = crate::view::axis_index(at, len);
                    Coordinate::at(start.map_err(|_| Error::argument("index", reason()))?)
                }
                Index::Slice { start: None, end: None, step: 1 } => {
                    lens.push(array.dims()[source]);
                    along
                }
                Index::Slice { start, end, step } => {
                    let [start, len] = span(array.known_len(source)?, start, end, step)?;
                    lens.push(len);
                    Coordinate { start, step: if len > 1 { step } else { 0 }, ..along }
                }
                Index::Computed(position) => {
                    computed.push((lens.len(), position));
                    lens.push(array.known_len(source)?);
                    along
                }
            };
            source += 1;
        }
        array.trace.shape("result", &lens)?;
        view.0.iter_mut().filter(|it| it.step != 0).for_each(|it| it.axis += AXES - lens.len());
        Ok(Self { view, lens, computed })
    }

    fn of(&self, array: Array<'b>) -> Array<'b> {
        array.viewed(self.view, Shape::of(&self.lens)).with_rank(self.lens.len())
    }

    /// True at the positions that the computed indices select, and the status of those indices.
    fn mask(&self) -> Option<[Array<'b>; 2]> {
        let one_hot = |&(axis, position): &(usize, Array<'b>)| {
            position.trace.record(&[position], || {
                if position.dims() != Shape::SCALAR {
                    return Err(position
                        .wrong_shape("index", "must have one element, unless it is `Indices`"));
                }
                let (position, len) = (position.with_rank(0).re(), self.lens[axis]);
                let from_start = position.less(0.0).select(position + len as f64, position);
                let mut lens = vec![1; self.lens.len()];
                lens[axis] = len;
                Ok(position.trace.arange(len).equal(from_start).reshape(lens))
            })
        };
        let mask = self.computed.iter().map(one_hot).reduce(|all, other| all & other)?;
        Some([mask, mask.max().status_unless_true(BAD_INDEX)])
    }

    fn computed_axes(&self) -> Vec<isize> {
        self.computed.iter().map(|&(axis, _)| axis as isize).collect()
    }
}

impl<'b> Array<'b> {
    /// The part that NumPy's `array[index]` gives, such as `y.at(0)` or `a.at((1.., -1))`.
    #[track_caller]
    pub fn at(self, index: impl IntoIndex<'b>) -> Self {
        self.trace.record(&[self], || {
            let selection = Selection::new(self, index.into_index())?;
            let part = selection.of(self);
            let Some([mask, status]) = selection.mask() else { return Ok(part) };
            let picked = mask.select(part, 0.0).sum_along(selection.computed_axes());
            Ok(picked.unless(status).of_kind(self.kind))
        })
    }

    /// A copy in which that part is `value`, which is broadcast. This is JAX's `array.at[index].set(value)`.
    #[track_caller]
    pub fn with(self, index: impl IntoIndex<'b>, value: impl IntoArray<'b>) -> Self {
        let value = value.into_array(self);
        self.trace.record(&[self, value], || {
            let selection = Selection::new(self, index.into_index())?;
            let (axes, lens) = (selection.computed_axes(), selection.lens.iter().enumerate());
            let given =
                lens.filter(|&(axis, _)| !axes.contains(&(axis as isize))).map(|(_, &len)| len);
            let part = axes
                .iter()
                .fold(value.broadcast_to(Vec::from_iter(given)), |it, &axis| it.expand_dims(axis));
            Ok(match selection.mask() {
                None => self.placed(selection.view, part),
                Some([mask, status]) => self
                    .placed(selection.view, mask.select(part, selection.of(self)))
                    .unless(status),
            })
        })
    }

    /// A copy in which the elements of `view` are those of `part`, which has the view's shape.
    pub(in crate::fused) fn placed(self, view: View, part: Self) -> Self {
        let (view, into) = (view.normalized(part.dims()), self.term);
        let placed = self.trace.add(Operation::Place { view, part: part.term, into }, self.dims());
        placed.like(self).of_kind(self.kind.max(part.kind))
    }

    /// The status that is `code` for the items in which this truth value is false.
    fn status_unless_true(self, code: i32) -> Self {
        let status = self.select(0.0, f64::from(code));
        self.trace.add(Operation::map(Function::Flag, &[status.term]), Shape::SCALAR)
    }

    /// It with NaN for the items whose `condition` is false, which then fail with this `code`.
    pub(in crate::fused) fn failing_unless(self, condition: Self, code: i32) -> Self {
        self.unless(condition.status_unless_true(code))
    }

    /// It with NaN for the items whose `status` is not zero, which then fail.
    pub(in crate::fused) fn unless(self, status: Self) -> Self {
        let nan = self.trace.draft.borrow_mut().constant(crate::c64::new(f64::NAN, f64::NAN));
        self.trace
            .add(Operation::map(Function::Select, &[status.term, nan, self.term]), self.dims())
            .like(self)
    }
}

#[track_caller]
pub(in crate::fused) fn concatenate<'b>(
    trace: &'b Trace,
    arrays: &[Array<'b>],
    axis: isize,
) -> Array<'b> {
    trace.record(arrays, || {
        let &first = arrays.first().ok_or_else(|| Error::argument("arrays", "there are none"))?;
        let (along, mut total) = (first.axis(axis)?, 0usize);
        for array in arrays {
            if array.rank != first.rank
                || array.dims().with(along, 1) != first.dims().with(along, 1)
            {
                let first = shape_text(&first.shape());
                return Err(
                    array.wrong_shape("arrays", format!("must match {first} on all other axes"))
                );
            }
            total = total.saturating_add(array.known_len(along)?);
        }
        let zeros = trace.zeros(first.dims().with(along, total)).with_rank(first.rank);
        let (mut joined, mut view) =
            (zeros.of_kind(Kind::Boolean), View(std::array::from_fn(Coordinate::along)));
        for &array in arrays {
            joined = joined.placed(view, array);
            view.0[along].start += array.dims()[along];
        }
        Ok(joined)
    })
}

#[track_caller]
pub(in crate::fused) fn stack<'b>(
    trace: &'b Trace,
    arrays: &[Array<'b>],
    axis: isize,
) -> Array<'b> {
    trace.record(arrays, || {
        if let Some(other) = arrays.iter().find(|array| array.shape() != arrays[0].shape()) {
            let first = shape_text(&arrays[0].shape());
            return Err(other.wrong_shape("arrays", format!("must be {first}, like the first")));
        }
        Ok(concatenate(trace, &Vec::from_iter(arrays.iter().map(|it| it.expand_dims(axis))), axis))
    })
}
