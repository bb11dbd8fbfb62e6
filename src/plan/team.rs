//! What the kernels on `team/` share: a group's teams, each with its own part of local memory.

use std::fmt;

use itertools::iproduct;
use manymat_device::Source;

use super::hardware::{BANK_ROW_BYTES, LOCKSTEP, largest_group, shuffle_width};
use super::source::{Entry, define_teams};
use crate::plan::Hardware;
use crate::problem::ops::PACKET_BYTES;
use crate::{DType, DeviceKind, Limits};

/// The memories of `team/member.h`.
pub(super) const IN_GLOBAL: usize = 1;
pub(super) const IN_LOCAL: usize = 2;
pub(super) const IN_PRIVATE: usize = 4;

/// Of a patch: its longer side, and the words of its sums on a GPU.
const LONGEST_PATCH: usize = 12;
const MAX_SUM_WORDS: usize = 64;
/// A CPU's compiler is slow to unroll more.
const LONGEST_PATCH_ON_CPU: usize = 4;
/// A load from each factor is as dear as so many multiply-adds. The right one's terms come several at once.
const PER_LOAD: [usize; 2] = [6, 2];
/// The sides and depth of a tensor core's product of doubles, and what it and each of a lane's loads cost.
const ATOM: [usize; 3] = [16, 8, 8];
const PER_ATOM: usize = 16;
const PER_PART: usize = 4;

/// Teams of one size, a power of two, that share a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seats {
    pub(crate) team_size: usize,
    pub(crate) teams: usize,
}

/// What a kernel asks of its seats.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub(super) dtype: DType,
    /// The numbers of local memory for each team.
    pub(super) team_len: usize,
    /// Whether it reduces over the whole group, and not only over a team.
    pub(super) spans_group: bool,
}

impl Seats {
    /// Teams of `team_size`, as many as the device allows of those that fill `group_size`. A CPU gains nothing
    /// from teams, and PoCL miscompiles some loops around their barriers, so there each has one work-item.
    pub(super) fn filling(group_size: usize, team_size: usize, device: &Hardware) -> Self {
        let most = largest_group(&device.limits);
        match device.kind {
            DeviceKind::Cpu => Self { team_size: 1, teams: 1 },
            _ => {
                let team_size = team_size.min(most);
                Self { team_size, teams: (group_size.min(most) / team_size).max(1) }
            }
        }
    }

    pub(crate) fn group_size(self) -> usize {
        self.team_size * self.teams
    }

    /// The same with ever fewer teams.
    pub(super) fn and_fewer(self) -> impl Iterator<Item = Self> + Clone {
        (0..=self.teams.ilog2()).map(move |halvings| Self { teams: self.teams >> halvings, ..self })
    }

    /// From one team's numbers to the next's: an odd number of what a team reads at once, so that the teams
    /// of a subgroup are in different banks.
    fn team_pitch(self, needs: Needs) -> usize {
        let size = needs.dtype.size();
        let unit = (self.team_size * size).clamp(PACKET_BYTES, BANK_ROW_BYTES) / size;
        let shares_subgroup = self.teams > 1 && self.team_size < LOCKSTEP && needs.team_len > 0;
        match shares_subgroup {
            true => (needs.team_len.div_ceil(unit) | 1) * unit,
            false => needs.team_len.next_multiple_of(PACKET_BYTES / size),
        }
    }

    fn span(self, needs: Needs) -> usize {
        if needs.spans_group { self.group_size() } else { self.team_size }
    }

    fn rooms_bytes(self, needs: Needs) -> usize {
        self.teams * self.team_pitch(needs) * needs.dtype.size()
    }

    /// A group's local memory: the teams' parts, and then what reductions need.
    pub(super) fn local_bytes(self, needs: Needs, limits: &Limits) -> usize {
        let has_sums = self.span(needs) > shuffle_width(limits, self.group_size());
        let sums = if has_sums { self.group_size() * needs.dtype.real().size() } else { 0 };
        (self.rooms_bytes(needs) + sums).max(PACKET_BYTES)
    }

    /// With the constants of `team/`, for matrices in any of `spaces` whose sides fit an `int`.
    pub(super) fn source(
        self,
        entry: &Entry,
        needs: Needs,
        spaces: usize,
        is_straight: bool,
        device: &Hardware,
    ) -> Source {
        let (limits, unrolls) = (&device.limits, is_straight || device.kind != DeviceKind::Cpu);
        let mut source = entry.computing_in(needs.dtype, limits, self.group_size(), unrolls);
        define_teams(&mut source, limits, self.span(needs), needs.dtype.real());
        source.local_bytes = self.local_bytes(needs, limits);
        let down = self.team_size.min(8);
        for (name, value) in [
            ("TEAM_ROWS", down),
            ("TEAM_COLS", self.team_size / down),
            ("TEAM_PITCH", self.team_pitch(needs)),
            ("SUMS_AT", self.rooms_bytes(needs)),
            ("SPACES", spaces),
            ("IS_EXACT", 1),
            ("IS_STRAIGHT", is_straight.into()),
            ("IS_TINY", 0),
            ("IN_REGISTERS", 0),
            ("IN_LANES", 0),
        ] {
            source.define("", name, value as i64);
        }
        source
    }
}

impl fmt::Display for Seats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} teams of {} to a group", self.teams, self.team_size)
    }
}

/// A matrix's place in a team's part of local memory, counted in numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Room {
    pub(super) at: usize,
    /// From column to column.
    pub(super) pitch: usize,
    pub(super) len: usize,
}

impl Room {
    /// At zero. Columns are an odd number of packets or of elements apart, so that a row spreads over the banks.
    pub(super) fn new([rows, cols]: [usize; 2], dtype: DType, team_size: usize) -> Self {
        let packet = PACKET_BYTES / dtype.size();
        let unit = if rows.is_multiple_of(packet) { packet } else { 1 };
        let pitch = if team_size == 1 || cols == 1 { rows } else { ((rows / unit) | 1) * unit };
        Self { at: 0, pitch, len: pitch * cols }
    }

    /// From `at` or just after, so that its packets are aligned.
    pub(super) fn from(self, at: usize, dtype: DType) -> Self {
        let packet = PACKET_BYTES / dtype.size();
        Self { at: at.next_multiple_of(if self.len < packet { 1 } else { packet }), ..self }
    }

    pub(super) fn end(self) -> usize {
        self.at + self.len
    }
}

/// A work-item's sums in `team/product.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Patch {
    pub(super) shape: [usize; 2],
    /// The instructions that the busiest work-item issues for each term.
    pub(super) cost: usize,
    pub(super) is_on_cores: bool,
}

impl Patch {
    /// The best for so many `workers` to make a result of these sides, neither of which is zero.
    pub(super) fn of(
        [rows, cols]: [usize; 2],
        workers: usize,
        dtype: DType,
        kind: DeviceKind,
    ) -> Self {
        let words = dtype.size() / 4;
        let per_sum = if dtype.is_complex() { 2 * words } else { words };
        let longest = if kind == DeviceKind::Cpu { LONGEST_PATCH_ON_CPU } else { LONGEST_PATCH };
        let costed = |(down, across): (usize, usize)| {
            let turns = (rows.div_ceil(down) * cols.div_ceil(across)).div_ceil(workers);
            let loads = PER_LOAD[0] * down + PER_LOAD[1] * across;
            let cost = turns * (down * across * per_sum + loads);
            Self { shape: [down, across], cost, is_on_cores: false }
        };
        // The first of equals has the fewest rows, so the most neighbours are in one column.
        iproduct!(1..=longest.min(rows), 1..=longest.min(cols))
            .filter(|(down, across)| down * across * words <= MAX_SUM_WORDS)
            .map(costed)
            .min_by_key(|patch| patch.cost)
            .unwrap_or_else(|| costed((1, 1)))
    }

    /// The best for `team/tensor_cores.h`, where so many `warps` add `depth` terms to each result.
    pub(super) fn on_cores([rows, cols]: [usize; 2], depth: usize, warps: usize) -> Self {
        let [atom_rows, atom_cols, atom_depth] = ATOM;
        let costed = |(down, across): (usize, usize)| {
            let blocks = rows.div_ceil(down * atom_rows) * cols.div_ceil(across * atom_cols);
            let step = PER_ATOM * down * across + PER_PART * (4 * down + 2 * across);
            let cost = blocks.div_ceil(warps) * step * depth.div_ceil(atom_depth);
            Self { shape: [2 * down, 2 * across], cost: cost.div_ceil(depth), is_on_cores: true }
        };
        iproduct!(1..=LONGEST_PATCH / 2, 1..=LONGEST_PATCH / 2)
            .filter(|(down, across)| 8 * down * across <= MAX_SUM_WORDS)
            .map(costed)
            .min_by_key(|patch| patch.cost)
            .unwrap_or_else(|| costed((1, 1)))
    }
}
