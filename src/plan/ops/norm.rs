//! Layer, RMS and group normalisation: `ops/norm.cl`, `ops/merge_statistics.cl` and `ops/norm_backward.cl`.

use super::builder::Builder;
use super::chain::map_tensors;
use super::reduce::RowReduce;
use super::rows::Rows;
use super::space::{IterSpace, VECTORS, Width, real_for};
use crate::plan::schedule::Word;
use crate::plan::search::power_of_two_in;
use crate::plan::source::Entry;
use crate::problem::ops::{Id, Norm, NormBackward, NormKind, PACKET_BYTES, Place, Stage};
use crate::{DType, Result};

static NORM: Entry = Entry::new("norm_rows", "ops/norm.cl");
static MERGE: Entry = Entry::new("merge_statistics", "ops/merge_statistics.cl");
static NORM_BACKWARD: Entry = Entry::new("norm_backward", "ops/norm_backward.cl");

/// In a channels-last layout, a group that is narrower than this shares memory sectors with its neighbours.
const MIN_GROUP_BYTES: usize = 64;
/// Partial statistics cost too much for channels, or for slices of them, with fewer spatial positions than these.
const MIN_POSITIONS: usize = 64;
const MIN_SLICE: usize = 256;
const MAX_SLICES: usize = 32;
/// The bytes of adjacent channels that each multiprocessor needs to stay busy. With fewer, channels are sliced.
const SATURATING_BYTES: usize = 2048;

/// The work-items of a backward pass that a multiprocessor has registers for, and the bytes of each partial sum that one
/// of them can then hold.
const RESIDENT_ITEMS: usize = 512;
const MAX_HELD_SUM_BYTES: usize = 96;

/// The shift, delta, variance and scale of `Statistics` in `ops/rescale.h`.
type Statistics = [Option<Place>; 4];

/// A norm's operands.
struct Operands<'a> {
    stage: &'a Stage,
    op: Norm,
    /// An axis, and the number of parts that it is split into: channels into groups, or a spatial axis into slices.
    split: Option<(usize, usize)>,
}

impl Operands<'_> {
    /// Applies the split to a tensor of x's shape.
    fn view(&self, place: Place) -> Result<Place> {
        self.split.map_or(Ok(place), |(axis, parts)| {
            place.split(axis, [parts, place.axes()[axis].len / parts])
        })
    }

    fn add_vector(&self, space: &mut IterSpace, id: Option<Id>) -> Result<()> {
        let shape = self.stage[self.op.x].shape();
        let to_shape = |id: Id| {
            let along = (self.op.axis + 1..shape.len())
                .try_fold(self.stage[id], |place, _| place.unsqueezed(1))?;
            self.view(along.broadcast(id.name, &shape)?)
        };
        space.read(id.map(to_shape).transpose()?, VECTORS);
        Ok(())
    }

    /// An iteration space with x, the residual and the weight.
    fn space(&self) -> Result<IterSpace> {
        let (Self { stage, op, .. }, x) = (self, self.stage[self.op.x]);
        let mut space =
            IterSpace::over(&self.view(x)?.shape(), real_for(x.dtype), [Word::Scalar(op.epsilon)]);
        space.read(self.view(x)?, VECTORS);
        let residual = op.residual.map(|id| self.view(stage.broadcast(id, &x.shape())?));
        space.read(residual.transpose()?, VECTORS);
        self.add_vector(&mut space, op.weight)?;
        Ok(space)
    }

    /// The rows for a launch of `ops/norm.cl` that writes the outputs.
    fn rows(&self, given: Statistics, along: &[usize]) -> Result<Rows> {
        let (Self { stage, op, .. }, mut space) = (self, self.space()?);
        self.add_vector(&mut space, op.bias)?;
        given.into_iter().for_each(|statistic| _ = space.read(statistic, Width::Scalar));
        let outputs =
            stage.outputs.iter().map(|&out| self.view(out)).collect::<Result<Vec<_>>>()?;
        space.write((outputs.len() > 1).then_some(outputs[0]), VECTORS);
        space.write(outputs.last().copied(), VECTORS);
        let chain = map_tensors(&stage.chain(), |place| self.view(place))?;
        space.then(&chain, VECTORS, &space.all_axes());
        Ok(self.forward(space, along))
    }

    fn forward(&self, space: IterSpace, along: &[usize]) -> Rows {
        let subtracts_mean = self.op.kind != NormKind::Rms;
        let rows = Rows::new(&NORM, space, along).with("SUBTRACTS_MEAN", subtracts_mean.into());
        rows.capping_registers(subtracts_mean)
    }

    /// The rows for a launch that only writes statistics.
    fn statistics_rows(&self, into: Statistics, along: &[usize]) -> Result<Rows> {
        let mut space = self.space()?;
        for written in [None].into_iter().chain(into).chain([None; 2]) {
            space.write(written, Width::Scalar);
        }
        Ok(self.forward(space, along))
    }
}

impl Builder<'_> {
    pub(super) fn norm(&mut self, stage: &Stage, op: Norm) -> Result<()> {
        let x = stage[op.x];
        let NormKind::Group(groups) = op.kind else {
            let [mean, variance] =
                [0, 1].map(|statistic| op.statistics.map(|ids| stage[ids[statistic]]));
            let rows = Operands { stage, op, split: None }
                .rows([mean, None, variance, None], &[op.axis])?;
            return self.rows(&rows.multi_row());
        };
        let channels = x.axes()[op.axis];
        let positions = x.layout.len() / (x.axes()[0].len * channels.len);
        let is_narrow =
            channels.stride() == 1 && channels.len / groups * x.dtype.size() < MIN_GROUP_BYTES;
        if is_narrow && positions >= MIN_POSITIONS {
            return self.channels_last_group_norm(stage, op, groups, positions);
        }
        let along = Vec::from_iter((1..=x.rank()).filter(|&axis| axis != op.axis));
        let rows =
            Operands { stage, op, split: Some((op.axis, groups)) }.rows([None; 4], &along)?;
        self.rows(&rows.multi_row())
    }

    /// group_norm for narrow groups in a channels-last layout, whose rows would be read in short, uncoalesced
    /// pieces. Three launches compute statistics for slices of each channel, merge them by group, and normalise.
    fn channels_last_group_norm(
        &mut self,
        stage: &Stage,
        op: Norm,
        groups: usize,
        positions: usize,
    ) -> Result<()> {
        let (x, real) = (stage[op.x], real_for(stage[op.x].dtype));
        let sliced = if op.axis == 1 { 2 } else { 1 };
        let wanted = (SATURATING_BYTES * self.limits.compute_units / x.dtype.size())
            .div_ceil(x.layout.len() / positions);
        let wanted = wanted.min(positions / MIN_SLICE).clamp(1, MAX_SLICES).next_power_of_two();
        let slices = power_of_two_in(x.axes()[sliced].len, wanted);
        let operands = Operands { stage, op, split: Some((sliced, slices)) };

        let kept = [0, sliced, op.axis + usize::from(sliced < op.axis)];
        let along = Vec::from_iter((0..=x.rank()).filter(|axis| !kept.contains(axis)));
        let mut shape = operands.view(x)?.shape();
        along.iter().for_each(|&axis| shape[axis] = 1);
        let parts = self.statistics(real, &shape)?;
        shape[sliced] = 1;
        let merged = self.statistics(real, &shape)?;

        // The merge's axes are a group's channels, the slices, the samples, the groups, and the per-channel copies.
        let by_group = [groups, shape[kept[2]] / groups];
        let lens = [by_group[1], slices, shape[0], groups, by_group[1]];
        let mut space = IterSpace::over(&lens, real, [Word::Scalar(op.epsilon)]);
        for (statistics, is_written, channel) in [(parts, false, 0), (merged, true, 4)] {
            for place in statistics.into_iter().flatten() {
                let place =
                    place.with_axes(kept.map(|axis| place.axes()[axis]))?.split(2, by_group)?;
                space.add(Some(place), is_written, Width::Scalar, &[2, 1, 3, channel]);
            }
        }
        space.axes = [space.axes[..2].to_vec(), space.merged([4, 3, 2])].concat();

        let normalizing = operands.rows(merged, &along)?.multi_row_of(PACKET_BYTES);
        let tiling = self.choose(self.row_tilings(&normalizing))?;
        let partial = operands.statistics_rows(parts, &along)?.multi_row_of(PACKET_BYTES);
        self.rows(&partial)?;
        let (group_size, copies) = (self.group_size(32), x.layout.len() / positions);
        let source = self.source(&MERGE, &space, group_size, true);
        self.launch(source, &space, copies.div_ceil(group_size), copies);
        self.launch_rows(&normalizing, tiling);
        Ok(())
    }

    fn statistics(&mut self, real: DType, shape: &[usize]) -> Result<Statistics> {
        let mut take = || self.workspace.take(real, shape).map(Some);
        Ok([take()?, take()?, take()?, take()?])
    }

    pub(super) fn norm_backward(&mut self, stage: &Stage, op: NormBackward) -> Result<()> {
        let NormBackward { forward: op, dy } = op;
        let mut space = Operands { stage, op, split: None }.space()?;
        let (real, sums) = (space.real(), stage.outputs.len() - 1);
        space.read(stage[dy], VECTORS);
        space.write(stage.outputs[0], VECTORS);
        let rows = Rows::new(&NORM_BACKWARD, space, &[op.axis]);
        let mut rows = if sums > 0 { rows.without_peeling() } else { rows };
        let tiling = self.choose(self.row_tilings(&rows))?;

        // The fewer teams there are, the fewer partial sums, so no more are launched than can be resident.
        let needed = rows.count().div_ceil(tiling.teams());
        let per_unit = if self.is_cpu() { 2 } else { (RESIDENT_ITEMS / tiling.group_size).max(1) };
        let turns =
            if sums > 0 { needed.div_ceil(per_unit * self.limits.compute_units).max(1) } else { 1 };
        let groups = needed.div_ceil(turns);
        let lines = rows.count().min(groups * tiling.teams());
        let partial = self.workspace.take(real, &[lines, sums, rows.len()])?;
        rows.space.add((sums > 0).then_some(partial), true, Width::Scalar, &[]);
        rows.space.scalars.extend([groups, turns].map(|count| Word::Fixed(count as i64)));
        let held_bytes = tiling.held_elements().map(|elements| elements * real.size());
        let in_registers = held_bytes.is_some_and(|bytes| bytes <= MAX_HELD_SUM_BYTES)
            && tiling.group_size <= RESIDENT_ITEMS;
        let sums_at = tiling.scratch_bytes(real).next_multiple_of(PACKET_BYTES);
        let local_bytes = held_bytes
            .map(|bytes| sums_at + sums * bytes * tiling.group_size)
            .filter(|bytes| !in_registers && bytes * per_unit <= self.limits.local_memory);
        let mut rows = rows
            .with("SUBTRACTS_MEAN", (op.kind != NormKind::Rms).into())
            .with("SUMS", sums)
            .with("HOLDS_SUMS", (in_registers || local_bytes.is_some()).into())
            .with("LOCAL_SUMS_AT", local_bytes.map_or(0, |_| sums_at));
        rows.local_bytes = local_bytes;
        self.launch_groups(&rows, tiling, groups);

        stage.outputs[1..].iter().enumerate().try_for_each(|(nth, out)| {
            let terms = partial.stepped(1, nth, 1, 1);
            self.reduce_rows(RowReduce::sum(terms, &[0], real, out.unsqueezed(0)?.unsqueezed(0)?))
        })
    }
}
