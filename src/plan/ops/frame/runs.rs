//! How long a frame's runs are, and how each operand lies along them: `common/run.h`.

use super::{Content, Frame, RUNS, Taken};
use crate::plan::search::power_of_two_in;
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

/// How an operand lies along its runs. The values are the kernels' codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Strided,
    Broadcast,
    Packed,
    Shifted,
}

/// What a kernel can do where a row is not whole, aligned runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::plan::ops) enum Edges {
    /// Nothing, so that its runs get shorter.
    Whole,
    /// Cut the first run and the last.
    Skewed,
}

impl Edges {
    /// The most that `run_at` can do for a row of so many axes.
    pub(in crate::plan::ops) fn of_row(axes: usize) -> Self {
        if axes == 1 { Self::Skewed } else { Self::Whole }
    }
}

impl Frame {
    /// The longest runs, up to `most`, that are one packet of every operand.
    pub(in crate::plan::ops) fn longest_runs(&self, most: usize) -> usize {
        let limit =
            |(operand, &(content, taken)): (usize, &(Content, Taken))| match (content, taken) {
                (Content::Memory { dtype, .. }, Taken::Runs(_)) => PACKET_BYTES / dtype.size(),
                (_, Taken::PerRun) if self.axes[0].strides[operand] != 0 => 1,
                _ => most,
            };
        self.operands.iter().enumerate().map(limit).fold(most, usize::min)
    }

    /// Sets the length of runs along axis 0 to what the operands allow. They are single elements if no
    /// operand would gain packets.
    pub(in crate::plan::ops) fn fit_runs(&mut self, edges: Edges) {
        let longest = self.longest_runs(PACKET_BYTES);
        let longest = if edges == Edges::Whole {
            power_of_two_in(self.axes[0].len, longest)
        } else {
            longest
        };
        for run_len in (0..=longest.ilog2()).rev().map(|power| 1 << power) {
            (self.run_len, self.skews) = (run_len, false);
            self.skews =
                edges == Edges::Skewed && self.axes[0].strides[0] == 1 && !self.is_packed(0);
            if (0..self.operands.len()).any(|operand| self.is_packed(operand)) {
                break;
            }
        }
        self.set_runs(self.run_len);
    }

    /// Turns runs to lie along `axis`, if the first operand has whole packets of `run_len` there.
    pub(in crate::plan::ops) fn turn_runs(&mut self, axis: usize, run_len: usize) -> bool {
        let mut turned = self.clone();
        turned.run_len = self.longest_runs(power_of_two_in(self.axes[axis].len, run_len));
        for (_, taken) in turned.operands.iter_mut().filter(|(_, taken)| *taken == RUNS) {
            *taken = Taken::Runs(axis);
        }
        let gains = turned.run_len > 1 && turned.is_packed(0);
        if gains {
            *self = turned;
        }
        gains
    }

    pub(in crate::plan::ops) fn set_runs(&mut self, run_len: usize) {
        let is_cut = |(_, taken): &(Content, Taken)| match *taken {
            Taken::Runs(axis) => !self.axes[axis].len.is_multiple_of(run_len),
            _ => false,
        };
        (self.run_len, self.is_ragged) = (run_len, self.skews || self.operands.iter().any(is_cut));
    }

    /// The most runs in a row of the first `axes` axes.
    pub(in crate::plan::ops) fn runs(&self, axes: usize) -> usize {
        let skew = if self.skews { self.run_len - 1 } else { 0 };
        (Axis::count(&self.axes[..axes]) + skew).div_ceil(self.run_len)
    }

    /// The size of an operand's elements.
    pub(in crate::plan::ops) fn element_bytes(&self, operand: usize) -> usize {
        match self.operands[operand].0 {
            Content::Memory { dtype, .. } => dtype.size(),
            _ => 0,
        }
    }

    /// Whether each whole run is an aligned packet: everywhere, or with skews where the first operand's is.
    pub(in crate::plan::ops) fn is_packed(&self, operand: usize) -> bool {
        let offset = |operand: usize| match self.operands[operand].0 {
            Content::Memory { offset, .. } => Some(offset as isize),
            _ => None,
        };
        let (Some(own_offset), Taken::Runs(along)) = (offset(operand), self.operands[operand].1)
        else {
            return false;
        };
        let agrees = |own: isize, lead: isize| {
            own.wrapping_sub(if self.skews { lead } else { 0 }) % self.run_len as isize == 0
        };
        let mut axes = self.axes.iter().enumerate();
        agrees(own_offset, offset(0).unwrap_or(0))
            && axes.all(|(index, axis)| match index == along {
                true => axis.strides[operand] == 1,
                false => axis.len < 2 || agrees(axis.strides[operand], axis.strides[0]),
            })
    }

    /// Whether an input's runs are cut out of two packets each.
    pub(in crate::plan::ops) fn has_shifted_runs(&self) -> bool {
        (0..self.operands.len()).any(|operand| self.access(operand) == Access::Shifted)
    }

    pub(super) fn access(&self, operand: usize) -> Access {
        let (Content::Memory { dtype, is_written, .. }, Taken::Runs(axis)) = self.operands[operand]
        else {
            return Access::Strided;
        };
        match self.axes[axis].strides[operand] {
            0 => Access::Broadcast,
            _ if self.is_packed(operand) => Access::Packed,
            1 if !is_written && self.run_len * dtype.size() == PACKET_BYTES => Access::Shifted,
            _ => Access::Strided,
        }
    }
}
