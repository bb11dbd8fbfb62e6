//! `ops/norm.cl`, `ops/pool.cl` and `ops/norm_backward.cl`.

use super::builder::Builder;
use super::chain::reviewed;
use super::frame::{Frame, RUNS, Taken, real_for};
use super::launch::Word;
use super::reduce::Fold;
use super::rows::{Constant, Rows};
use crate::plan::search::power_of_two_in;
use crate::plan::source::Entry;
use crate::problem::ops::{
    Id, Norm, NormBackward, NormKind, PACKET_BYTES, Place, Reduction, Stage,
};
use crate::{DType, Result};

pub(super) static NORM: Entry = Entry::new("norm_rows", "ops/norm.cl");
static POOL: Entry = Entry::new("pool", "ops/pool.cl");
static NORM_BACKWARD: Entry = Entry::new("norm_backward", "ops/norm_backward.cl");

/// A group whose channels lie side by side in fewer bytes shares its sectors with its neighbours.
const MIN_PIECE_BYTES: usize = 64;
/// With fewer positions to a channel, or to a slice of one, their statistics would cost too much.
const MIN_POSITIONS: usize = 64;
const MIN_SLICE: usize = 256;
const MAX_SLICES: usize = 32;
/// The bytes of adjacent channels that keep a multiprocessor busy until the end.
const FILLING_BYTES: usize = 2048;

/// A mean, its excess, a variance and the scale that they were measured at: see `ops/rescale.h`.
type Statistics = [Option<Place>; 4];

/// A norm's operands.
struct Operands<'a> {
    stage: &'a Stage,
    op: Norm,
    /// An axis that is cut into so many parts: the channels into groups, or some positions into slices.
    cut: Option<(usize, usize)>,
}

impl Operands<'_> {
    /// A tensor of x's shape, with the cut.
    fn whole(&self, place: Place) -> Result<Place> {
        self.cut.map_or(Ok(place), |(axis, parts)| {
            place.split(axis, [parts, place.axes()[axis].len / parts])
        })
    }

    fn add_vector(&self, frame: &mut Frame, id: Option<Id>) -> Result<()> {
        let shape = self.stage[self.op.x].shape();
        let spread = |id: Id| {
            let along = (self.op.axis + 1..shape.len())
                .try_fold(self.stage[id], |place, _| place.unsqueezed(1))?;
            self.whole(along.broadcast(id.name, &shape)?)
        };
        frame.read(id.map(spread).transpose()?, RUNS);
        Ok(())
    }

    /// With x, the residual and the weight.
    fn frame(&self) -> Result<Frame> {
        let (Self { stage, op, .. }, x) = (self, self.stage[self.op.x]);
        let mut frame =
            Frame::over(&self.whole(x)?.shape(), real_for(x.dtype), [Word::Real(op.epsilon)]);
        frame.read(self.whole(x)?, RUNS);
        frame.read(
            op.residual.map(|id| self.whole(stage.spread(id, &x.shape())?)).transpose()?,
            RUNS,
        );
        self.add_vector(&mut frame, op.weight)?;
        Ok(frame)
    }

    /// With all operands of `ops/norm.cl`, for the launch that writes the outputs.
    fn rows(&self, given: Statistics, along: &[usize]) -> Result<Rows> {
        let (Self { stage, op, .. }, mut frame) = (self, self.frame()?);
        self.add_vector(&mut frame, op.bias)?;
        given.into_iter().for_each(|statistic| _ = frame.read(statistic, Taken::Singly));
        let outputs =
            stage.outputs.iter().map(|&out| self.whole(out)).collect::<Result<Vec<_>>>()?;
        frame.write((outputs.len() > 1).then_some(outputs[0]), RUNS);
        frame.write(outputs.last().copied(), RUNS);
        frame.then(&reviewed(&stage.chain(), |place| self.whole(place))?, RUNS, &frame.all_axes());
        Ok(Rows::new(frame, along))
    }

    /// The same for a launch that only measures.
    fn measured_rows(&self, into: Statistics, along: &[usize]) -> Result<Rows> {
        let mut frame = self.frame()?;
        for written in [None].into_iter().chain(into).chain([None; 2]) {
            frame.write(written, Taken::Singly);
        }
        Ok(Rows::new(frame, along))
    }
}

fn centers(op: Norm) -> Constant {
    Some(("CENTERS", (op.kind != NormKind::Rms).into()))
}

impl Builder<'_> {
    pub(super) fn norm(&mut self, stage: &Stage, op: Norm) -> Result<()> {
        let x = stage[op.x];
        let NormKind::Group(groups) = op.kind else {
            let [mean, variance] =
                [0, 1].map(|statistic| op.statistics.map(|ids| stage[ids[statistic]]));
            let rows =
                Operands { stage, op, cut: None }.rows([mean, None, variance, None], &[op.axis])?;
            return self.rows(&NORM, &rows.across(), centers(op));
        };
        let channels = x.axes()[op.axis];
        let positions = x.layout.len() / (x.axes()[0].len * channels.len);
        let is_in_pieces =
            channels.stride() == 1 && channels.len / groups * x.dtype.size() < MIN_PIECE_BYTES;
        if is_in_pieces && positions >= MIN_POSITIONS {
            return self.pooled_norm(stage, op, groups, positions);
        }
        let along = Vec::from_iter((1..=x.rank()).filter(|&axis| axis != op.axis));
        let rows = Operands { stage, op, cut: Some((op.axis, groups)) }.rows([None; 4], &along)?;
        self.rows(&NORM, &rows.across(), centers(op))
    }

    /// A group of few channels that lie side by side would make a row of short pieces. So this measures
    /// slices of each channel, pools those of each group, and then applies the result.
    fn pooled_norm(
        &mut self,
        stage: &Stage,
        op: Norm,
        groups: usize,
        positions: usize,
    ) -> Result<()> {
        let (x, real) = (stage[op.x], real_for(stage[op.x].dtype));
        let sliced = if op.axis == 1 { 2 } else { 1 };
        let wanted = (FILLING_BYTES * self.limits.compute_units / x.dtype.size())
            .div_ceil(x.layout.len() / positions);
        let wanted = wanted.min(positions / MIN_SLICE).clamp(1, MAX_SLICES).next_power_of_two();
        let slices = power_of_two_in(x.axes()[sliced].len, wanted);
        let operands = Operands { stage, op, cut: Some((sliced, slices)) };

        let kept = [0, sliced, op.axis + usize::from(sliced < op.axis)];
        let (mut shape, along) = (
            operands.whole(x)?.shape(),
            Vec::from_iter((0..=x.rank()).filter(|axis| !kept.contains(axis))),
        );
        along.iter().for_each(|&axis| shape[axis] = 1);
        let parts = self.statistics(real, &shape)?;
        shape[sliced] = 1;
        let pooled = self.statistics(real, &shape)?;

        // Its axes are a group's channels, the slices, the samples, the groups, and the copies.
        let by_group = [groups, shape[kept[2]] / groups];
        let lens = [by_group[1], slices, shape[0], groups, by_group[1]];
        let mut frame = Frame::over(&lens, real, [Word::Real(op.epsilon)]);
        for (statistics, is_written, channel) in [(parts, false, 0), (pooled, true, 4)] {
            for place in statistics.into_iter().flatten() {
                let place =
                    place.with_axes(kept.map(|axis| place.axes()[axis]))?.split(2, by_group)?;
                frame.add(Some(place), is_written, Taken::Singly, &[2, 1, 3, channel]);
            }
        }
        frame.axes = [frame.axes[..2].to_vec(), frame.merged([4, 3, 2])].concat();

        let applying = operands.rows(pooled, &along)?.across_in(PACKET_BYTES);
        let teams = self.choose(self.row_teams(&applying))?;
        self.rows(
            &NORM,
            &operands.measured_rows(parts, &along)?.across_in(PACKET_BYTES),
            centers(op),
        )?;
        let (group_size, copies) = (self.group_size(32), x.layout.len() / positions);
        self.launch(
            self.source(&POOL, &frame, group_size, true),
            &frame,
            copies.div_ceil(group_size),
            copies,
        );
        self.launch_rows(&NORM, &applying, teams, centers(op));
        Ok(())
    }

    fn statistics(&mut self, real: DType, shape: &[usize]) -> Result<Statistics> {
        let mut take = || self.workspace.take(real, shape).map(Some);
        Ok([take()?, take()?, take()?, take()?])
    }

    pub(super) fn norm_backward(
        &mut self,
        stage: &Stage,
        NormBackward { forward: op, dy }: NormBackward,
    ) -> Result<()> {
        let (operands, x) = (Operands { stage, op, cut: None }, stage[op.x]);
        let mut frame = operands.frame()?;
        let terms = (stage.outputs.len() > 1)
            .then(|| self.workspace.take(frame.real(), &x.shape()))
            .transpose()?;
        frame.read(stage[dy], RUNS);
        frame.write(stage.outputs[0], RUNS);
        frame.write(terms, RUNS);
        self.rows(&NORM_BACKWARD, &Rows::new(frame, &[op.axis]), centers(op))?;

        let along: Vec<_> = (0..x.rank()).filter(|&axis| axis != op.axis).collect();
        for (summed, &out) in terms.into_iter().chain([stage[dy]]).zip(&stage.outputs[1..]) {
            let out = along.iter().try_fold(out, |out, &axis| out.unsqueezed(axis))?;
            self.fold(Fold {
                x: summed,
                factor: None,
                along: &along,
                reduction: Reduction::Sum,
                real: real_for(x.dtype),
                chain: &[],
                out,
            })?;
        }
        Ok(())
    }
}
