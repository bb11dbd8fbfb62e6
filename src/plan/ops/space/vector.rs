//! Vectorisation: choosing the vector length and each operand's access pattern for `common/vector.h`.

use super::{Content, IterSpace, VECTORS, Width};
use crate::plan::search::power_of_two_in;
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

/// How an operand is laid out along its vectorised axis. The discriminants are the kernels' `ACCESS_` codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Strided,
    Broadcast,
    Aligned,
    Unaligned,
}

/// How a kernel handles a row that is misaligned, or is not a multiple of the vector length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::plan::ops) enum Edges {
    /// It cannot, so the vector length is reduced until it divides the row.
    Exact,
    /// It peels a partial vector from the start of the row, and predicates the last one.
    Peeled,
}

impl Edges {
    /// The best that the kernels' `vec_at` supports for a row of this many axes.
    pub(in crate::plan::ops) fn of_row(axes: usize) -> Self {
        if axes == 1 { Self::Peeled } else { Self::Exact }
    }
}

impl IterSpace {
    /// The largest vector length, up to `max`, at which a vector of every operand fits in one packet.
    pub(in crate::plan::ops) fn max_vec_len(&self, max: usize) -> usize {
        let limit =
            |(operand, &(content, width)): (usize, &(Content, Width))| match (content, width) {
                (Content::Memory { dtype, .. }, Width::Vector(_)) => PACKET_BYTES / dtype.size(),
                (_, Width::PerVector) if self.axes[0].strides[operand] != 0 => 1,
                _ => max,
            };
        self.operands.iter().enumerate().map(limit).fold(max, usize::min)
    }

    /// Vectorises axis 0 with the largest length at which some operand is aligned, or else with length one.
    pub(in crate::plan::ops) fn vectorize(&mut self, edges: Edges) {
        let longest = self.max_vec_len(PACKET_BYTES);
        let longest = match edges {
            Edges::Exact => power_of_two_in(self.axes[0].len, longest),
            Edges::Peeled => longest,
        };
        let is_contiguous = self.operands[0].1 == VECTORS && self.axes[0].strides[0] == 1;
        for vec_len in (0..=longest.ilog2()).rev().map(|power| 1 << power) {
            (self.vec_len, self.peels) = (vec_len, false);
            self.peels = edges == Edges::Peeled && is_contiguous && !self.is_aligned(0);
            if (0..self.operands.len()).any(|operand| self.is_aligned(operand)) {
                break;
            }
        }
        self.set_vec_len(self.vec_len);
    }

    /// Vectorises `axis` instead, with up to `vec_len` elements, if the first operand is aligned there. Returns
    /// whether it did.
    pub(in crate::plan::ops) fn vectorize_along(&mut self, axis: usize, vec_len: usize) -> bool {
        let mut candidate = self.clone();
        candidate.vec_len = self.max_vec_len(power_of_two_in(self.axes[axis].len, vec_len));
        for (_, width) in candidate.operands.iter_mut().filter(|(_, width)| *width == VECTORS) {
            *width = Width::Vector(axis);
        }
        let gains = candidate.vec_len > 1 && candidate.is_aligned(0);
        if gains {
            *self = candidate;
        }
        gains
    }

    pub(in crate::plan::ops) fn set_vec_len(&mut self, vec_len: usize) {
        let is_partial = |(_, width): &(Content, Width)| match *width {
            Width::Vector(axis) => !self.axes[axis].len.is_multiple_of(vec_len),
            _ => false,
        };
        (self.vec_len, self.is_predicated) =
            (vec_len, self.peels || self.operands.iter().any(is_partial));
    }

    /// The maximum number of vectors in a row that spans the first `axes` axes.
    pub(in crate::plan::ops) fn vectors(&self, axes: usize) -> usize {
        let misalignment = if self.peels { self.vec_len - 1 } else { 0 };
        (Axis::count(&self.axes[..axes]) + misalignment).div_ceil(self.vec_len)
    }

    /// The size of an operand's elements.
    pub(in crate::plan::ops) fn element_bytes(&self, operand: usize) -> usize {
        match self.operands[operand].0 {
            Content::Memory { dtype, .. } => dtype.size(),
            _ => 0,
        }
    }

    /// Whether every full vector of the operand is an aligned packet, after any peeling for the first operand.
    pub(in crate::plan::ops) fn is_aligned(&self, operand: usize) -> bool {
        let offset = |operand: usize| match self.operands[operand].0 {
            Content::Memory { offset, .. } => Some(offset as isize),
            _ => None,
        };
        let (Some(own_offset), Width::Vector(along)) = (offset(operand), self.operands[operand].1)
        else {
            return false;
        };
        let agrees = |own: isize, lead: isize| {
            own.wrapping_sub(if self.peels { lead } else { 0 }) % self.vec_len as isize == 0
        };
        let mut axes = self.axes.iter().enumerate();
        agrees(own_offset, offset(0).unwrap_or(0))
            && axes.all(|(index, axis)| match index == along {
                true => axis.strides[operand] == 1,
                false => axis.len < 2 || agrees(axis.strides[operand], axis.strides[0]),
            })
    }

    /// Whether some input is misaligned, so that each of its vectors is assembled from two aligned packets.
    pub(in crate::plan::ops) fn has_unaligned_loads(&self) -> bool {
        (0..self.operands.len()).any(|operand| self.access(operand) == Access::Unaligned)
    }

    pub(super) fn access(&self, operand: usize) -> Access {
        let (Content::Memory { dtype, is_written, .. }, Width::Vector(axis)) =
            self.operands[operand]
        else {
            return Access::Strided;
        };
        match self.axes[axis].strides[operand] {
            0 => Access::Broadcast,
            _ if self.is_aligned(operand) => Access::Aligned,
            1 if !is_written && self.vec_len * dtype.size() == PACKET_BYTES => Access::Unaligned,
            _ => Access::Strided,
        }
    }
}
