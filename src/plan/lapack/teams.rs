//! How a solver's kernel maps its matrices onto work-items, and the macros that tell the kernel so.

use std::fmt;

use itertools::izip;
use manymat_device::Source;

use super::banded::{STEPS_PER_LOAD, SWEEPS};
use super::cost::{self, Weights};
use super::divide_and_conquer::MERGED_TILE;
use super::local_layout::{self, LocalLayout};
use super::logged::BURST_BYTES;
use super::routine::Routine;
use super::size_class::Class;
use super::sliding;
use super::task::Task;
use crate::plan::hardware::shuffle_width;
use crate::plan::source::{Entry, define_teams};
use crate::plan::team::{IN_GLOBAL, IN_LOCAL};
use crate::plan::{Hardware, Path};
use crate::{DeviceKind, Limits};

/// Where a matrix is kept while a team works on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    Registers,
    /// In local or global memory, with sizes and strides as compile-time constants.
    Memory,
    /// In global memory, with sizes and strides as arguments.
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Teams {
    /// The rows and columns of a team's grid of work-items.
    pub(super) grid: [usize; 2],
    pub(super) per_group: usize,
    pub(super) placement: Placement,
    /// Whether matrices are staged through local memory. If not, a team is either one work-item or the whole group.
    pub(super) is_staged: bool,
    /// The most columns of B that one team takes, if B is split into panels among several teams.
    pub(super) panel: Option<usize>,
    /// The largest sizes that the kernel takes, if it serves a size class.
    pub(super) class: Option<Class>,
}

/// The reduction of a matrix with at most this many elements is fully unrolled.
const MAX_TINY_ELEMENTS: usize = 16;
/// This many resident groups saturate memory in a tiny LU of 8-byte elements. Without the bound, NVIDIA's compiler
/// slows the kernel down to fit more.
const TINY_LU_GROUPS: usize = 12;
const PREFIXES: [&str; 5] = ["A_", "B_", "C_", "LIST_", "SCRATCH_"];

impl Teams {
    /// Teams that work on the whole of a task in global memory, with its sizes as arguments.
    pub(super) fn generic(grid: [usize; 2], per_group: usize) -> Self {
        Self {
            grid,
            per_group,
            placement: Placement::Generic,
            is_staged: false,
            panel: None,
            class: None,
        }
    }

    /// One team in each group, which stages its matrices.
    pub(super) fn staged(grid: [usize; 2], placement: Placement) -> Self {
        Self { placement, is_staged: true, ..Self::generic(grid, 1) }
    }

    pub(super) fn size(&self) -> usize {
        self.grid[0] * self.grid[1]
    }

    pub(super) fn group_size(&self) -> usize {
        self.size() * self.per_group
    }

    pub(super) fn path(&self) -> Path {
        match self.placement {
            Placement::Generic => Path::Generic,
            _ if self.size() == 1 => Path::Item,
            Placement::Registers => Path::RegisterTiled,
            Placement::Memory => Path::Packed,
        }
    }

    /// The part of `task` that one team does.
    pub(super) fn per_team(&self, task: &Task) -> Task {
        self.panel.map_or(*task, |panel| task.with_rhs_cols(0..panel.min(task.nrhs())))
    }

    /// The rows and columns of a work-item's register tile.
    pub(super) fn tile(&self, task: &Task) -> [usize; 2] {
        let [rows, cols] = self.per_team(task).register_shape();
        let appended = if task.routine == Routine::Lu { task.nrhs() } else { 0 };
        [rows.div_ceil(self.grid[0]), cols.div_ceil(self.grid[1]) + appended.div_ceil(self.grid[1])]
    }

    /// Whether `task` is an elimination in which each warp has whole columns, so that only one searches for each pivot.
    pub(super) fn pivots_in_one_warp(&self, task: &Task, device: &Hardware) -> bool {
        let ([down, across], limits) = (self.grid, &device.limits);
        task.searches_for_pivots()
            && limits.ptx_arch.is_some()
            && down == shuffle_width(limits, self.group_size())
            && across > 1
    }

    /// The number of work-items that the kernel's widest reduction spans.
    pub(super) fn span(&self, task: &Task, limits: &Limits) -> usize {
        let is_within_warp =
            limits.ptx_arch.is_some() && self.size() <= shuffle_width(limits, self.group_size());
        // Teams that share barriers all iterate until the last has converged, which takes a reduction over the group.
        let iterates = matches!(
            task.routine,
            Routine::Eigen
                | Routine::Svd
                | Routine::TruncatedSvd(_)
                | Routine::LeastSquares
                | Routine::Rotate { .. }
        );
        if iterates && self.size() > 1 && !is_within_warp { self.group_size() } else { self.size() }
    }

    /// The kernel's source. `task` is the part that one team does.
    pub(super) fn source(&self, task: &Task, device: &Hardware) -> Source {
        let task = &self.class.map_or(*task, |class| class.largest(task));
        let spaces = match task.routine {
            _ if self.is_staged => IN_LOCAL,
            Routine::Reduce(_) => IN_GLOBAL + IN_LOCAL,
            _ => IN_GLOBAL,
        };
        let entry = task.routine.entry(task.vectors().is_some());
        let mut source = self.source_of(entry, spaces, task, device);
        source.local_bytes =
            source.local_bytes.max(local_layout::occupancy_padding(task, self, device));
        source
    }

    /// The source of any kernel that is built on these teams, with its `KIND` and with matrices in `spaces`.
    pub(super) fn source_of(
        &self,
        (entry, kind): (&Entry, usize),
        spaces: usize,
        task: &Task,
        device: &Hardware,
    ) -> Source {
        let limits = &device.limits;
        let unrolls = self.placement == Placement::Registers || device.kind != DeviceKind::Cpu;
        let mut source = entry.computing_in(task.dtype(), limits, self.group_size(), unrolls);
        define_teams(&mut source, limits, self.span(task, limits), task.dtype().real());

        let mut layout = LocalLayout::new(task, self, device, true);
        if layout.bytes > limits.local_memory {
            layout = LocalLayout::new(task, self, device, false);
        }
        source.local_bytes = layout.bytes;
        let (is_exact, in_registers) =
            (self.placement != Placement::Generic, self.placement == Placement::Registers);
        let is_tiny =
            is_exact && self.size() == 1 && task.a.rows() * task.a.cols() <= MAX_TINY_ELEMENTS;
        let known = |value: usize| if is_exact { value } else { 0 };
        let tile = if in_registers { self.tile(task) } else { [0; 2] };
        source.define_all([
            ("TEAM_ROWS", self.grid[0]),
            ("TEAM_COLS", self.grid[1]),
            ("TILE_ROWS", tile[0]),
            ("TILE_COLS", tile[1]),
            ("IS_EXACT", is_exact.into()),
            ("IS_BOUNDED", self.class.is_some().into()),
            ("IS_FULLY_UNROLLED", 0),
            ("IS_TINY", is_tiny.into()),
            ("SPACES", spaces),
            ("IS_STAGED", self.is_staged.into()),
            ("IN_REGISTERS", in_registers.into()),
            ("REDUCTION_AT", layout.reduction_at),
            ("EXCHANGE_AT", layout.exchange_at),
            ("EXCHANGE_LEN", layout.exchange_len),
            ("EXCHANGE_PITCH", layout.exchange_pitch),
            ("ROW_PITCH", layout.row_pitch),
            ("KIND", kind),
            ("IS_LOWER", known(task.is_lower.into())),
            ("IS_UNIT", known(task.is_unit.into())),
            ("RULE", known(task.rule as usize)),
        ]);
        if task.b_is_identity {
            source.define("B_", "IS_IDENTITY", 1);
        }
        // Tuning files have digests of the constants, so a strided task must not get more of them.
        let are_indirect = task.blocks().map(|block| block.is_some_and(|it| it.form.is_indirect));
        if are_indirect.contains(&true) {
            for (prefix, is_indirect, at) in izip!(PREFIXES, are_indirect, layout.distances_at) {
                source.define(prefix, "IS_INDIRECT", is_indirect.into());
                source.define(prefix, "DISTANCES_AT", at as i64);
            }
        }
        if matches!(task.routine, Routine::Sweeps(_)) {
            source.define_all([("SWEEPS", SWEEPS), ("STEPS_PER_LOAD", STEPS_PER_LOAD)]);
        }
        if matches!(task.routine, Routine::Condense(_) | Routine::TinySpectrum(_)) {
            source.define_all([
                ("PARTIAL_SUMS_AT", layout.partial_sums.at),
                ("PARTIAL_SUMS_PITCH", layout.partial_sums.pitch),
            ]);
        }
        if matches!(task.routine, Routine::Merge { .. }) {
            source.define_all(
                ["MERGED_ROWS", "MERGED_COLS", "MERGED_DEPTH"].into_iter().zip(MERGED_TILE),
            );
        }
        if matches!(task.routine, Routine::Unblocked(kind) if kind.is_banded()) {
            source.define_all(sliding::macros(task, self));
        }
        if matches!(task.routine, Routine::Chase(_)) {
            source.define_all([("BURST_BYTES", BURST_BYTES)]);
        }
        if matches!(task.routine, Routine::Reduce(_)) {
            let (cols, staged) = layout.trailing;
            for (name, value) in [("COLS", cols), ("AT", staged.at), ("PITCH", staged.pitch)] {
                source.define("TRAILING_", name, value as i64);
            }
        }
        let is_tiny_lu = task.routine == Routine::Lu
            && task.dtype().size() == 8
            && cost::is_tiny_elimination(task, self);
        if in_registers && (self.size() > 1 || is_tiny_lu) {
            let resident =
                cost::resident_groups(task, self, layout.bytes, device, &Weights::FITTED);
            let resident = if is_tiny_lu { resident.min(TINY_LU_GROUPS) } else { resident };
            source.define("", "RESIDENT_GROUPS", resident as i64);
        }
        for (index, prefix, block, staged) in izip!(0.., PREFIXES, task.blocks(), layout.tiles) {
            let known = block.filter(|_| is_exact);
            // These kernels need not know which operands there are, so all their uses share one.
            let is_told = !matches!(
                task.routine,
                Routine::Rescale(_) | Routine::Conclude | Routine::Merge { .. }
            );
            let [rows, cols] =
                known.map_or([0, (is_told && block.is_some()).into()], |block| block.shape());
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
                ("IS_SHARED", (self.is_staged && task.shares(index)).into()),
                ("AT", staged.at as i64),
                ("PITCH", staged.pitch as i64),
                ("ITEM_PITCH", staged.item_pitch as i64),
            ] {
                source.define(prefix, name, value);
            }
        }
        source
    }
}

impl fmt::Display for Teams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grid: [down, across], per_group, .. } = self;
        let place = match (self.placement, self.is_staged) {
            (Placement::Registers, true) => "in registers, staged through local memory",
            (Placement::Registers, false) => "in registers",
            (_, true) => "in local memory",
            (_, false) => "in global memory",
        };
        write!(f, "{per_group} teams of {down}×{across} per group, {place}")?;
        self.panel.map_or(Ok(()), |panel| write!(f, ", {panel} columns per team"))?;
        self.class.map_or(Ok(()), |Class { rows, cols, .. }| write!(f, ", for up to {rows}×{cols}"))
    }
}
