//! `ops/norm.cl` and `ops/norm_backward.cl`.

use super::builder::Builder;
use super::chain::reviewed;
use super::frame::{Frame, RUNS, Taken, real_for};
use super::launch::Word;
use super::reduce::Fold;
use super::rows::{Constant, Rows};
use crate::Result;
use crate::operation::{Id, Norm, NormBackward, NormKind, PACKET_BYTES, Place, Reduction, Stage};
use crate::plan::library::Entry;

static NORM: Entry = Entry::new("norm_rows", "ops/norm.cl");
static NORM_BACKWARD: Entry = Entry::new("norm_backward", "ops/norm_backward.cl");

/// An operand of `ops/norm.cl`.
const CHANNEL: usize = 8;
/// A group whose channels lie side by side in fewer bytes shares its sectors with its neighbours.
const LEAST_PIECE_BYTES: usize = 64;
/// With fewer positions to a channel, pooling their statistics would cost too much.
const LEAST_POSITIONS: usize = 64;

/// A norm's operands, with the channels of a group norm split into groups.
struct Channels<'a> {
    stage: &'a Stage,
    op: Norm,
}

/// Each channel's statistics, and the channels of a group.
#[derive(Clone, Copy)]
struct Pooling {
    channels: usize,
    mean: Place,
    variance: Place,
    excess: Place,
}

impl Channels<'_> {
    fn grouped(&self, place: Place, axis: usize) -> Result<Place> {
        match self.op.kind {
            NormKind::Group(groups) => place.split(axis, [groups, place.axes()[axis].len / groups]),
            _ => Ok(place),
        }
    }

    /// A tensor of x's shape.
    fn whole(&self, place: Place) -> Result<Place> {
        self.grouped(place, self.op.axis)
    }

    fn add_vector(&self, frame: &mut Frame, id: Option<Id>) -> Result<()> {
        let place = id.map(|id| self.grouped(self.stage[id], 0)).transpose()?;
        frame.add(place, false, RUNS, &[self.op.axis, self.op.axis + 1]);
        Ok(())
    }

    /// With x, the residual and the weight.
    fn frame(&self) -> Result<Frame> {
        let (Self { stage, op }, x) = (self, self.stage[self.op.x]);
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
    fn rows(&self, pooling: Option<Pooling>, along: &[usize]) -> Result<Rows> {
        let (Self { stage, op }, mut frame) = (self, self.frame()?);
        self.add_vector(&mut frame, op.bias)?;
        let given = op.statistics.map(|ids| ids.map(|id| stage[id]));
        let statistics = pooling.map(|pooling| [pooling.mean, pooling.variance]).or(given);
        for statistic in 0..2 {
            frame.read(statistics.map(|both| both[statistic]), Taken::Singly);
        }
        let outputs =
            stage.outputs.iter().map(|&out| self.whole(out)).collect::<Result<Vec<_>>>()?;
        frame.write((outputs.len() > 1).then_some(outputs[0]), RUNS);
        frame.write(outputs.last().copied(), RUNS);
        frame.count(pooling.map(|_| (op.axis, 1)), Taken::Singly);
        frame.read(pooling.map(|pooling| pooling.excess), Taken::Singly);
        frame.push_scalar(Word::Fixed(pooling.map_or(0, |pooling| pooling.channels as i64)));
        frame.then(&reviewed(&stage.chain(), |place| self.whole(place))?, RUNS, &frame.all_axes());
        let rows = Rows::new(frame, along);
        Ok(if pooling.is_some() { rows.across_in(PACKET_BYTES) } else { rows.across() })
    }

    /// The same for the launch that only measures.
    fn measured_rows(&self, pooling: Pooling, along: &[usize]) -> Result<Rows> {
        let (Pooling { mean, variance, excess, .. }, mut frame) = (pooling, self.frame()?);
        for written in [None, Some(mean), Some(variance), None, None, None, Some(excess)] {
            frame.write(written, Taken::Singly);
        }
        frame.push_scalar(Word::Fixed(0));
        Ok(Rows::new(frame, along).across_in(PACKET_BYTES))
    }
}

fn centers(op: Norm) -> Constant {
    Some(("CENTERS", (op.kind != NormKind::Rms).into()))
}

impl Builder<'_> {
    pub(super) fn norm(&mut self, stage: &Stage, op: Norm) -> Result<()> {
        let (whole, x) = (Channels { stage, op }, stage[op.x]);
        let NormKind::Group(groups) = op.kind else {
            return self.rows(&NORM, &whole.rows(None, &[op.axis])?, centers(op));
        };
        let (axis, channels) = (x.axes()[op.axis], x.axes()[op.axis].len / groups);
        let others = |rank: usize| Vec::from_iter((1..rank).filter(|&axis| axis != op.axis));
        let is_in_pieces = axis.stride() == 1 && channels * x.dtype.size() < LEAST_PIECE_BYTES;
        if is_in_pieces && x.layout.len() / (x.axes()[0].len * axis.len) >= LEAST_POSITIONS {
            let each = Channels { stage, op: Norm { kind: NormKind::Layer, ..op } };
            let (along, mut shape, mut workspace) = (others(x.rank()), x.shape(), self.workspace);
            along.iter().for_each(|&axis| shape[axis] = 1);
            let mut take = || workspace.take(real_for(x.dtype), &shape);
            let pooling = Pooling { channels, mean: take()?, variance: take()?, excess: take()? };
            let applying = each.rows(Some(pooling), &along)?;
            if applying.are_columns_of(CHANNEL) {
                self.workspace = workspace;
                let teams = self.choose(self.row_teams(&applying))?;
                self.rows(&NORM, &each.measured_rows(pooling, &along)?, centers(op))?;
                self.launch_rows(&NORM, &applying, teams, centers(op));
                return Ok(());
            }
        }
        self.rows(&NORM, &whole.rows(None, &others(x.rank() + 1))?, centers(op))
    }

    pub(super) fn norm_backward(
        &mut self,
        stage: &Stage,
        NormBackward { forward: op, dy }: NormBackward,
    ) -> Result<()> {
        let (channels, x) = (Channels { stage, op }, stage[op.x]);
        let mut frame = channels.frame()?;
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
                chain: &[],
                out,
            })?;
        }
        Ok(())
    }
}
