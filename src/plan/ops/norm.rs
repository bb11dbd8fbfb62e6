//! `ops/norm.cl` and `ops/norm_backward.cl`.

use super::builder::Builder;
use super::frame::{Frame, RUNS, Taken, real_for, reviewed};
use super::launch::Word;
use super::reduce::Fold;
use super::rows::Constant;
use crate::Result;
use crate::operation::{Id, Norm, NormBackward, NormKind, Place, Reduction, Stage};
use crate::plan::library::Entry;

static NORM: Entry = Entry::new("norm", "ops/norm.cl");
static NORM_BACKWARD: Entry = Entry::new("norm_backward", "ops/norm_backward.cl");

/// A norm's operands, with the channels of a group norm split into groups.
struct Channels<'a> {
    stage: &'a Stage,
    op: Norm,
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

    fn centers(&self) -> Constant {
        Some(("CENTERS", (self.op.kind != NormKind::Rms).into()))
    }
}

impl Builder<'_> {
    pub(super) fn norm(&mut self, stage: &Stage, op: Norm) -> Result<()> {
        let channels = Channels { stage, op };
        let mut frame = channels.frame()?;
        channels.add_vector(&mut frame, op.bias)?;
        for statistic in 0..2 {
            frame.read(op.statistics.map(|ids| stage[ids[statistic]]), Taken::Singly);
        }
        let outputs =
            stage.outputs.iter().map(|&out| channels.whole(out)).collect::<Result<Vec<_>>>()?;
        frame.write((outputs.len() > 1).then_some(outputs[0]), RUNS);
        frame.write(outputs.last().copied(), RUNS);
        frame.then(
            &reviewed(&stage.chain(), |place| channels.whole(place))?,
            RUNS,
            &frame.all_axes(),
        );
        let along = match op.kind {
            NormKind::Group(_) => (1..frame.axes.len()).filter(|&axis| axis != op.axis).collect(),
            _ => vec![op.axis],
        };
        self.rows(&NORM, frame, &along, channels.centers())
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
        self.rows(&NORM_BACKWARD, frame, &[op.axis], channels.centers())?;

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
