//! How a kernel's work-items share its matrices, and the source that says so.

use std::fmt;

use manymat_device::Source;

use super::banded::{STRETCH, SWEEPS};
use super::cost;
use super::rooms::{self, Padding, Rooms};
use super::task::{Routine, Task};
use crate::plan::Hardware;
use crate::plan::Path;
use crate::plan::hardware::shuffle_width;
use crate::plan::source::{Entry, define_teams};
use crate::plan::team::{IN_GLOBAL, IN_LOCAL};
use crate::{DeviceKind, Limits};

/// Where the arithmetic finds a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holding {
    Registers,
    /// A solve's right-hand sides, in the lanes of a CPU's vectors.
    Lanes,
    Memory,
    /// In memory, with sizes and strides as arguments.
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Teams {
    /// A team's work-items, down and across.
    pub(super) grid: [usize; 2],
    pub(super) to_a_group: usize,
    pub(super) holding: Holding,
    /// Whether matrices pass through local memory. If not, a team is one work-item or the whole group.
    pub(super) is_staged: bool,
    /// The most columns of B that a team takes, if they are shared out.
    pub(super) panel: Option<usize>,
}

/// Up to so many elements, a matrix is reduced in straight code.
const TINY: usize = 16;
/// More vectors than this would not stay in a CPU's registers.
const MAX_UNROLLED_ROWS: usize = 16;
/// These keep memory busy. Left to itself, NVIDIA's compiler slows a tiny LU of 8-byte elements down to fit more of them.
const TINY_LU_GROUPS: usize = 12;
const PREFIXES: [&str; 5] = ["A_", "B_", "C_", "LIST_", "SCRATCH_"];

impl Teams {
    pub(super) fn size(&self) -> usize {
        self.grid[0] * self.grid[1]
    }

    pub(super) fn group_size(&self) -> usize {
        self.size() * self.to_a_group
    }

    pub(super) fn path(&self) -> Path {
        match self.holding {
            Holding::Generic => Path::Generic,
            _ if self.size() == 1 => Path::Item,
            Holding::Registers | Holding::Lanes => Path::RegisterTiled,
            Holding::Memory => Path::Packed,
        }
    }

    /// What one team does of `task`.
    pub(super) fn share(&self, task: &Task) -> Task {
        self.panel.map_or(*task, |panel| task.of_sides(0..panel.min(task.sides())))
    }

    /// A work-item's elements, down and across, if it holds them in registers.
    pub(super) fn tile(&self, task: &Task) -> [usize; 2] {
        let [rows, cols] = self.share(task).held();
        let beside = if task.routine == Routine::Lu { task.sides() } else { 0 };
        [rows.div_ceil(self.grid[0]), cols.div_ceil(self.grid[1]) + beside.div_ceil(self.grid[1])]
    }

    /// The work-items over which the kernel reduces.
    pub(super) fn span(&self, task: &Task, limits: &Limits) -> usize {
        let is_within_warp =
            limits.ptx_arch.is_some() && self.size() <= shuffle_width(limits, self.group_size());
        // All teams that share barriers iterate until the last has converged.
        match task.routine {
            Routine::Eigen | Routine::Svd | Routine::TruncatedSvd(_)
                if self.size() > 1 && !is_within_warp =>
            {
                self.group_size()
            }
            _ => self.size(),
        }
    }

    /// For a `task` that is one team's share.
    pub(super) fn source(&self, task: &Task, device: &Hardware) -> Source {
        let spaces = match task.routine {
            _ if self.is_staged => IN_LOCAL,
            Routine::Reduce(_) => IN_GLOBAL + IN_LOCAL,
            _ => IN_GLOBAL,
        };
        let mut source = self.source_of(task.entry(), spaces, task, device);
        source.local_bytes = source.local_bytes.max(rooms::ballast(task, self, &device.limits));
        source
    }

    /// The same constants for any kernel and its `KIND`, with matrices in `spaces`.
    pub(super) fn source_of(
        &self,
        (entry, kind): (&Entry, usize),
        spaces: usize,
        task: &Task,
        device: &Hardware,
    ) -> Source {
        let limits = &device.limits;
        let unrolls = match self.holding {
            Holding::Registers => true,
            Holding::Lanes => task.a.rows() <= MAX_UNROLLED_ROWS,
            _ => device.kind != DeviceKind::Cpu,
        };
        let lanes =
            if self.holding == Holding::Lanes { task.sides().next_power_of_two() } else { 0 };
        let mut source = entry.computing_in(task.dtype(), limits, self.group_size(), unrolls);
        define_teams(&mut source, limits, self.span(task, limits), task.dtype().real());

        let padded = Rooms::new(task, self, limits, Padding::Best);
        let rooms = match padded.bytes <= limits.local_memory {
            true => padded,
            false => Rooms::new(task, self, limits, Padding::None),
        };
        source.local_bytes = rooms.bytes;
        let (is_exact, in_registers) =
            (self.holding != Holding::Generic, self.holding == Holding::Registers);
        let is_tiny = is_exact && self.size() == 1 && task.a.rows() * task.a.cols() <= TINY;
        let known = |value: usize| if is_exact { value } else { 0 };
        let tile = if in_registers { self.tile(task) } else { [0; 2] };
        for (name, value) in [
            ("TEAM_ROWS", self.grid[0]),
            ("TEAM_COLS", self.grid[1]),
            ("TILE_ROWS", tile[0]),
            ("TILE_COLS", tile[1]),
            ("IS_EXACT", is_exact.into()),
            ("IS_STRAIGHT", 0),
            ("IS_TINY", is_tiny.into()),
            ("SPACES", spaces),
            ("IS_STAGED", self.is_staged.into()),
            ("IN_REGISTERS", in_registers.into()),
            ("IN_LANES", (lanes > 0).into()),
            ("LANES", lanes),
            ("LANE_REALS", lanes),
            ("SUMS_AT", rooms.sums_at),
            ("LINES_AT", rooms.lines_at),
            ("LINE_LEN", rooms.line_len),
            ("LINES_PITCH", rooms.lines_pitch),
            ("ROW_PITCH", rooms.row_pitch),
            ("KIND", kind),
            ("IS_LOWER", known(task.is_lower.into())),
            ("IS_UNIT", known(task.is_unit.into())),
            ("RULE", known(task.rule as usize)),
        ] {
            source.define("", name, value as i64);
        }
        if matches!(task.routine, Routine::Sweeps(_)) {
            source.define("", "SWEEPS", SWEEPS as i64);
            source.define("", "STRETCH", STRETCH as i64);
        }
        if matches!(task.routine, Routine::Reduce(_)) {
            let (cols, room) = rooms.corner;
            for (name, value) in [("COLS", cols), ("AT", room.at), ("PITCH", room.pitch)] {
                source.define("CORNER_", name, value as i64);
            }
        }
        if in_registers && self.size() > 1 {
            let resident = cost::resident_groups(task, self, rooms.bytes, limits);
            source.define("", "RESIDENT_GROUPS", resident as i64);
        } else if in_registers
            && task.routine == Routine::Lu
            && task.dtype().size() == 8
            && cost::is_tiny_elimination(task, self)
        {
            let resident = cost::resident_groups(task, self, rooms.bytes, limits);
            source.define("", "RESIDENT_GROUPS", resident.min(TINY_LU_GROUPS) as i64);
        }
        for ((prefix, block), room) in PREFIXES.into_iter().zip(task.blocks()).zip(rooms.of_blocks)
        {
            let known = block.filter(|_| is_exact);
            let [rows, cols] = known.map_or([0, block.is_some().into()], |block| block.shape());
            let strides = known.map_or([0; 2], |block| block.form.axes.map(|axis| axis.stride()));
            let is_interleaved =
                self.is_staged && known.is_some_and(|block| block.is_interleaved());
            for (name, value) in [
                ("ROWS", rows as i64),
                ("COLS", cols as i64),
                ("ROW_STRIDE", strides[0] as i64),
                ("COL_STRIDE", strides[1] as i64),
                ("CONJUGATE", known.is_some_and(|block| block.form.conjugate).into()),
                ("IS_INTERLEAVED", is_interleaved.into()),
                ("AT", room.at as i64),
                ("PITCH", room.pitch as i64),
                ("ITEM_PITCH", room.item_pitch as i64),
            ] {
                source.define(prefix, name, value);
            }
        }
        source
    }
}

impl fmt::Display for Teams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grid: [down, across], to_a_group, .. } = self;
        let place = match (self.holding, self.is_staged) {
            (Holding::Registers, true) => "in registers, by way of local memory",
            (Holding::Registers, false) => "in registers",
            (Holding::Lanes, _) => "with the right-hand sides in vectors",
            (_, true) => "in local memory",
            (_, false) => "in place",
        };
        write!(f, "{to_a_group} teams of {down}×{across} to a group, {place}")?;
        self.panel.map_or(Ok(()), |panel| write!(f, ", {panel} columns to each"))
    }
}
