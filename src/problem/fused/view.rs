//! Views, which slice, permute, broadcast and take diagonals without copying, and their strides in memory.

use std::array::from_fn;

use arrayvec::ArrayVec;

use super::{AXES, Graph, LABELS, Labels, Operation, Shape, Term};
use crate::view::{Axes, Axis, merge};

/// An index into one axis of a source, which is `start` plus `step` times the index along `axis` of the view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Coordinate {
    pub(crate) start: usize,
    pub(crate) step: isize,
    pub(crate) axis: usize,
}

impl Coordinate {
    pub(crate) fn along(axis: usize) -> Self {
        Self { start: 0, step: 1, axis }
    }

    pub(crate) fn at(start: usize) -> Self {
        Self { start, ..Self::default() }
    }
}

/// A coordinate for each axis of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View(pub(crate) [Coordinate; AXES]);

impl View {
    /// All of a source of this shape, with its axes of length one broadcast.
    pub(crate) fn whole(source: Shape) -> Self {
        Self(from_fn(Coordinate::along)).normalized(source)
    }

    /// Fixes the coordinates that follow an axis of length one in `shape`, so that equal views compare equal.
    pub(crate) fn normalized(self, shape: Shape) -> Self {
        let is_fixed = |it: Coordinate| it.step == 0 || shape[it.axis] == 1;
        Self(self.0.map(|it| if is_fixed(it) { Coordinate::at(it.start) } else { it }))
    }

    /// The view of this view's source that selects the elements `outer` of this view.
    pub(crate) fn then(self, outer: Self) -> Self {
        Self(self.0.map(|Coordinate { start, step, axis }| {
            let inner = outer.0[axis];
            let start = start.wrapping_add_signed(step * inner.start as isize);
            Coordinate { start, step: step * inner.step, axis: inner.axis }
        }))
    }

    /// The same elements, in a source whose last two axes are swapped if `condition` holds.
    pub(crate) fn t_if(mut self, condition: bool) -> Self {
        if condition {
            self.0.swap(2, 3);
        }
        self
    }

    /// Whether different indices along `axis` select different elements.
    pub(crate) fn moves_along(self, axis: usize) -> bool {
        self.0.iter().any(|it| it.step != 0 && it.axis == axis)
    }

    pub(crate) fn source_index(self, index: [usize; AXES]) -> [usize; AXES] {
        self.0.map(|it| it.start.wrapping_add_signed(it.step * index[it.axis] as isize))
    }

    /// The position of its elements, in a source with these strides.
    pub(crate) fn strided(self, source: [isize; AXES]) -> Strided {
        let mut strided = Strided::default();
        for (Coordinate { start, step, axis }, stride) in self.0.into_iter().zip(source) {
            strided.offset += start as isize * stride;
            match axis.checked_sub(AXES) {
                _ if step == 0 => {}
                Some(of) => strided.per_step.push((of, step * stride)),
                None => strided.strides[axis] += step * stride,
            }
        }
        strided
    }
}

/// Where the elements of a term are, in the storage of another node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Strided {
    pub(crate) offset: isize,
    /// An axis of length one has a stride of zero, so it is broadcast.
    pub(crate) strides: [isize; AXES],
    /// Each loop that moves the offset, and the stride from one of its positions to the next.
    pub(crate) per_step: ArrayVec<(usize, isize), AXES>,
}

/// A term in terms of the node that stores its elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Located {
    pub(crate) node: usize,
    /// A coordinate whose axis is [`AXES`] + i follows the position of loop i.
    pub(crate) view: View,
    pub(crate) is_conjugated: bool,
}

impl Located {
    /// Whether a loop moves it through its node.
    pub(crate) fn is_streamed(&self) -> bool {
        self.view.0.iter().any(|it| it.axis >= AXES && it.step != 0)
    }
}

impl Graph {
    pub(crate) fn locate(&self, mut term: Term) -> Located {
        let (mut view, mut is_conjugated) = (View::whole(self.shape(term)), false);
        loop {
            view = view.t_if(term.is_transposed);
            is_conjugated ^= term.is_conjugated;
            match self.nodes[term.node].operation {
                Operation::View(source, inner) => (term, view) = (source, inner.then(view)),
                Operation::Element { of, axis, sequence } => {
                    (term, view.0[axis]) = (sequence, Coordinate::along(AXES + of));
                }
                _ => return Located { node: term.node, view, is_conjugated },
            }
        }
    }

    /// The length of each index of a product.
    pub(crate) fn index_lengths(&self, factors: [Term; 2], labels: Labels) -> [usize; LABELS] {
        let mut lens = [1; LABELS];
        for (factor, labels) in factors.into_iter().zip(labels) {
            for (len, label) in self.shape(factor).0.into_iter().zip(labels) {
                lens[usize::from(label)] = lens[usize::from(label)].max(len);
            }
        }
        lens
    }

    /// The number of terms in each sum of a product.
    pub(crate) fn depth(&self, factors: [Term; 2], labels: Labels) -> usize {
        Shape::of(&self.index_lengths(factors, labels)[AXES..]).elements()
    }
}

/// A product as loops around one product of matrices. Each axis has the strides of X, Y, the result and the addend.
pub(crate) struct Contraction {
    pub(crate) rows: Axis<4>,
    pub(crate) cols: Axis<4>,
    pub(crate) depth: Axis<4>,
    /// The other axes of the result.
    pub(crate) outer: Axes<4>,
    /// The other axes that are summed over.
    pub(crate) summed: Axes<4>,
}

impl Contraction {
    /// Merges as many axes as the `strides` allow, and gives the longest ones to the product of matrices.
    pub(crate) fn new(lens: [usize; LABELS], labels: Labels, strides: [[isize; AXES]; 4]) -> Self {
        let axis = |label: usize| {
            let of_factor = |factor: usize| {
                let own = (0..AXES).filter(|&axis| usize::from(labels[factor][axis]) == label);
                own.map(|axis| strides[factor][axis]).sum()
            };
            let of_result = |operand: usize| strides[operand].get(label).copied().unwrap_or(0);
            let strides = [of_factor(0), of_factor(1), of_result(2), of_result(3)];
            Axis { len: lens[label], strides }
        };
        let merged = |labels: std::ops::Range<usize>, by: usize| {
            let mut axes = Vec::from_iter(labels.map(axis));
            axes.sort_by_key(|axis| axis.strides[by].unsigned_abs());
            merge(axes)
        };
        let (mut outer, mut summed) = (merged(0..AXES, 2), merged(AXES..LABELS, 0));
        // A matrix is constant along the axes that only the other factor has.
        let longest = |axes: &mut Axes<4>, constant: Option<usize>| {
            let fits = |axis: &Axis<4>| constant.is_none_or(|factor| axis.strides[factor] == 0);
            let candidates = (0..axes.len()).rev().filter(|&index| fits(&axes[index]));
            let found = candidates.max_by_key(|&index| axes[index].len);
            found.map_or(Axis { len: 1, strides: [0; 4] }, |index| axes.remove(index))
        };
        let (rows, cols) = (longest(&mut outer, Some(1)), longest(&mut outer, Some(0)));
        Self { rows, cols, depth: longest(&mut summed, None), outer, summed }
    }

    /// The rows and columns of X, Y, the result or the addend.
    pub(crate) fn matrix(&self, operand: usize) -> [Axis; 2] {
        let axes = match operand {
            0 => [self.rows, self.depth],
            1 => [self.depth, self.cols],
            _ => [self.rows, self.cols],
        };
        axes.map(|axis| Axis::new(axis.len, axis.strides[operand]))
    }
}
