use std::fmt;

use super::axes::{Axes, Axis, MAX_LEAVES, merge};
use super::nested::{Nested, Node};
use crate::{Error, Result};

/// A map from coordinates to offsets, given by a nested shape and nested strides, as in CuTe.
///
/// A *mode* is one entry of a tuple, and a *leaf* is one integer. The leftmost leaf varies fastest. A layout has at
/// most 12 leaves, and holds no heap memory.
///
/// ```
/// use manymat::Layout;
///
/// let layout = Layout::with_strides((4, (2, 4)), (2, (1, 8)))?;
/// assert_eq!(layout.offset((1, (1, 1)))?, 11);
/// assert_eq!(layout.offset((1, 3))?, 11); // 3 is split over (2, 4)
/// assert_eq!(layout.offset(13)?, 11); // 13 is split over all leaves
/// # Ok::<(), manymat::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    leaves: [Axis; MAX_LEAVES],
    /// How many brackets open before each leaf and close after it, not counting the outermost pair.
    brackets: [(u8, u8); MAX_LEAVES],
    leaf_count: u8,
}

impl Layout {
    const EMPTY: Self = Self {
        leaves: [Axis::new(0, 0); MAX_LEAVES],
        brackets: [(0, 0); MAX_LEAVES],
        leaf_count: 0,
    };

    /// The compact layout of `shape`: each stride is the product of the lengths to its left.
    pub fn new(shape: impl Into<Nested>) -> Result<Self> {
        let shape = shape.into();
        let layout = Self::with_strides(shape.clone(), zeros_like(&shape))?;
        Ok(layout.compacted(0..layout.leaves().len()))
    }

    /// Creates a layout from a shape and strides, which must have the same nesting.
    pub fn with_strides(shape: impl Into<Nested>, strides: impl Into<Nested>) -> Result<Self> {
        let (shape, strides) = (shape.into(), strides.into());
        let mut layout = Self::EMPTY;
        layout.push_nested(&shape, &strides, true)?;
        layout.checked()
    }

    /// The length of each top-level mode.
    pub fn shape(&self) -> Vec<usize> {
        self.modes().map(|mode| mode.len()).collect()
    }

    /// The stride of each leaf.
    pub fn strides(&self) -> Vec<isize> {
        self.leaves().iter().map(|leaf| leaf.stride()).collect()
    }

    /// The layout of top-level mode `index`, if there is one.
    pub fn mode(&self, index: usize) -> Option<Self> {
        self.modes().nth(index)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        Axis::count(self.leaves())
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of elements of memory that it spans, from its lowest offset to its highest.
    pub fn space(&self) -> usize {
        let (lowest, highest) = self.reach();
        if self.is_empty() { 0 } else { 1 + highest.abs_diff(lowest) }
    }

    /// The offset of `coordinate`. An integer may stand for a tuple, as a linear index over that tuple's leaves.
    pub fn offset(&self, coordinate: impl Into<Nested>) -> Result<isize> {
        let coordinate = coordinate.into();
        let outside = || Error::layout(format!("coordinate {coordinate} is outside {self}"));
        self.locate(&coordinate).ok_or_else(outside)
    }

    /// Flattens the nesting: `((2,2),2)` becomes `(2,2,2)`.
    #[must_use]
    pub fn unrolled(&self) -> Self {
        Self { brackets: Self::EMPTY.brackets, ..*self }
    }

    /// Coalesces the leaves within each top-level mode, where the strides allow: `((2,2),2)` becomes `(4,2)`.
    #[must_use]
    pub fn merged(&self) -> Self {
        self.modes().fold(Self::EMPTY, |merged, mode| merged.with_merged_mode(&mode))
    }

    /// Coalesces all leaves into one mode, as far as the strides allow: `((2,2),2)` becomes `(8)`.
    #[must_use]
    pub fn linear(&self) -> Self {
        Self::EMPTY.with_merged_mode(self)
    }

    /// A layout without nesting.
    pub(crate) fn from_leaves(leaves: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let mut layout = Self::EMPTY;
        leaves.into_iter().try_for_each(|leaf| layout.push(leaf))?;
        layout.checked()
    }

    /// Replaces the strides with contiguous ones, given the indices of the leaves from fastest to slowest.
    pub(super) fn compacted(mut self, fastest_first: impl Iterator<Item = usize>) -> Self {
        let mut stride = 1;
        for index in fastest_first {
            self.leaves[index].strides = [stride];
            stride *= self.leaves[index].len.max(1) as isize;
        }
        self
    }

    pub(crate) fn leaves(&self) -> &[Axis] {
        &self.leaves[..self.leaf_count.into()]
    }

    pub(super) fn leaves_mut(&mut self) -> &mut [Axis] {
        &mut self.leaves[..self.leaf_count.into()]
    }

    /// The lowest and the highest offset of any element.
    pub(crate) fn reach(&self) -> (isize, isize) {
        let ends =
            self.leaves().iter().map(|leaf| leaf.len.saturating_sub(1) as isize * leaf.stride());
        ends.fold((0, 0), |(lowest, highest), end| (lowest + end.min(0), highest + end.max(0)))
    }

    /// Checks that the layout, placed at `offset`, lies within a buffer of `len` elements.
    pub(crate) fn check_within(&self, offset: usize, len: usize) -> Result<()> {
        let (lowest, highest) = self.reach();
        let (first, last) = (offset as i128 + lowest as i128, offset as i128 + highest as i128);
        if !self.is_empty() && (first < 0 || last >= len as i128) {
            return Err(Error::OutOfBounds { view: "the view".into(), first, last, len });
        }
        Ok(())
    }

    /// Sets the strides of `new` so that its leaves, taken `fastest_first`, visit the same elements as `walk`.
    pub(super) fn reshaped(
        &self,
        walk: Axes,
        mut new: Self,
        fastest_first: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let reject = |new: &Self, why| {
            Error::layout(format!("{self} cannot be reshaped to {:?}: {why}", new.shape()))
        };
        if new.len() != self.len() {
            return Err(reject(&new, "the numbers of elements differ"));
        }
        // Each new leaf is split off the fast end of the current coalesced axis.
        let (mut remaining, mut axis) = (walk.into_iter(), Axis::new(1, 1));
        for index in fastest_first.take_while(|_| !self.is_empty()) {
            if axis.len == 1 {
                axis = remaining.next().unwrap_or(axis);
            }
            let len = new.leaves[index].len;
            if !axis.len.is_multiple_of(len) {
                return Err(reject(&new, "its strides do not allow that without a copy"));
            }
            new.leaves[index].strides = axis.strides;
            axis = Axis::new(axis.len / len, axis.stride().wrapping_mul(len as isize));
        }
        Ok(new)
    }

    /// Checks a sufficient condition for no overlap: each stride, in ascending order, exceeds the span of those
    /// before it.
    pub(super) fn check_one_to_one(&self) -> Result<()> {
        let mut leaves = merge(self.leaves().iter().copied());
        leaves.sort_unstable_by_key(|leaf| leaf.stride().unsigned_abs());
        let passes = |reached: usize, leaf: &Axis| {
            let stride = leaf.stride().unsigned_abs();
            (stride > reached).then(|| reached + (leaf.len - 1) * stride)
        };
        if self.is_empty() || leaves.iter().try_fold(0, passes).is_some() {
            return Ok(());
        }
        Err(Error::Overlap { layout: Box::new(*self) })
    }

    /// Rejects a layout whose element count or offsets overflow, so that no other code needs checked arithmetic.
    fn checked(self) -> Result<Self> {
        let add_leaf = |(count, span): (isize, isize), leaf: &Axis| {
            let len = isize::try_from(leaf.len.max(1)).ok()?;
            let reach = (len - 1).checked_mul(leaf.stride())?.checked_abs()?;
            Some((count.checked_mul(len)?, span.checked_add(reach)?))
        };
        match self.leaves().iter().try_fold((1, 1), add_leaf) {
            Some(_) => Ok(self),
            None => Err(Error::layout(format!("{self} is too large to address"))),
        }
    }

    fn push(&mut self, leaf: Axis) -> Result<()> {
        let too_many = || Error::layout(format!("the shape has more than {MAX_LEAVES} leaves"));
        *self.leaves.get_mut(usize::from(self.leaf_count)).ok_or_else(too_many)? = leaf;
        self.leaf_count += 1;
        Ok(())
    }

    /// Groups the leaves from `first` onwards into a tuple, unless there is only one.
    fn bracket_from(&mut self, first: usize) {
        let last = usize::from(self.leaf_count).saturating_sub(1);
        if first < last {
            self.brackets[first].0 += 1;
            self.brackets[last].1 += 1;
        }
    }

    fn push_nested(&mut self, shape: &Nested, strides: &Nested, is_top: bool) -> Result<()> {
        let invalid = |why| Error::layout(format!("shape {shape} and strides {strides} {why}"));
        match (&shape.0, &strides.0) {
            (&Node::Leaf(len), &Node::Leaf(stride)) => match (len.try_into(), stride.try_into()) {
                (Ok(len), Ok(stride)) => self.push(Axis::new(len, stride)),
                _ => Err(invalid("contain a negative length or too large a value")),
            },
            (Node::Modes(lens), Node::Modes(strides)) if lens.len() == strides.len() => {
                if lens.is_empty() && !is_top {
                    return Err(invalid("contain an empty tuple"));
                }
                let first = self.leaf_count.into();
                lens.iter()
                    .zip(strides)
                    .try_for_each(|(len, s)| self.push_nested(len, s, false))?;
                if !is_top && lens.len() > 1 {
                    self.bracket_from(first);
                }
                Ok(())
            }
            _ => Err(invalid("are nested differently")),
        }
    }

    fn with_merged_mode(mut self, mode: &Self) -> Self {
        let first = usize::from(self.leaf_count);
        let merged = merge(mode.leaves().iter().copied());
        let leaves = if merged.is_empty() { &[Axis::new(1, 1)] } else { &merged[..] };
        self.leaves[first..][..leaves.len()].copy_from_slice(leaves);
        self.leaf_count += leaves.len() as u8;
        self.bracket_from(first);
        self
    }

    fn modes(&self) -> impl Iterator<Item = Self> {
        let mut rest = self.leaves().iter().zip(self.brackets);
        std::iter::from_fn(move || {
            let (mut mode, mut depth) = (Self::EMPTY, 0);
            for (index, (&leaf, (opened, closed))) in rest.by_ref().enumerate() {
                (mode.leaves[index], mode.brackets[index]) = (leaf, (opened, closed));
                mode.leaf_count += 1;
                depth = depth + opened - closed;
                if depth == 0 {
                    // The mode's own brackets become the outermost pair.
                    mode.brackets[0].0 = mode.brackets[0].0.saturating_sub(1);
                    mode.brackets[index].1 = closed.saturating_sub(1);
                    return Some(mode);
                }
            }
            None
        })
    }

    fn locate(&self, coordinate: &Nested) -> Option<isize> {
        match &coordinate.0 {
            &Node::Leaf(index) => {
                let index = usize::try_from(index).ok().filter(|&index| index < self.len())?;
                Some(Axis::offsets(self.leaves(), index)[0])
            }
            Node::Modes(parts) if parts.len() == self.modes().count() => {
                self.modes().zip(parts).map(|(mode, part)| mode.locate(part)).sum()
            }
            Node::Modes(_) => None,
        }
    }

    fn print(&self, value: impl Fn(Axis) -> String) -> String {
        let leaves = self.leaves().iter().zip(self.brackets).map(|(&leaf, (opened, closed))| {
            "(".repeat(opened.into()) + &value(leaf) + &")".repeat(closed.into())
        });
        format!("({})", leaves.collect::<Vec<_>>().join(","))
    }
}

fn zeros_like(shape: &Nested) -> Nested {
    match &shape.0 {
        Node::Leaf(_) => 0.into(),
        Node::Modes(modes) => modes.iter().map(zeros_like).collect::<Vec<_>>().into(),
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.print(|leaf| leaf.len.to_string());
        write!(f, "{shape}:{}", self.print(|leaf| leaf.stride().to_string()))
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
