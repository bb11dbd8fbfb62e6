//! Rows to single elements: `ops/reduce.cl` and `ops/argmax.cl`.

use super::builder::Builder;
use super::chain::{Step, reviewed};
use super::frame::{Frame, RUNS, Taken, real_for};
use super::rows::{Rows, Teams};
use crate::plan::Path;
use crate::plan::source::Entry;
use crate::problem::ops::{Place, Reduce, Reduction, Stage, Workspace};
use crate::{DType, Result};

static REDUCE: Entry = Entry::new("reduce_rows", "ops/reduce.cl");
static ARGMAX: Entry = Entry::new("argmax", "ops/argmax.cl");

/// The groups that keep a multiprocessor busy.
const FILLING_GROUPS: usize = 4;
/// About the teams of a group, when they interleave.
const INTERLEAVED_TEAMS: usize = 16;
/// The fewest elements that are worth a group of their own.
const MIN_PART: usize = 1 << 14;

/// `out` = `chain` of the `reduction` of `x`, or of x·factor, over the axes `along`.
///
/// `factor` has x's shape. `out` and the chain's tensors have length one along those axes.
#[derive(Clone, Copy)]
pub(super) struct Fold<'a> {
    pub(super) x: Place,
    pub(super) factor: Option<Place>,
    pub(super) along: &'a [usize],
    pub(super) reduction: Reduction,
    /// The operator's arithmetic, which x's type need not tell.
    pub(super) real: DType,
    pub(super) chain: &'a [Step],
    pub(super) out: Place,
}

/// A fold that is ready to launch, and what must follow if its rows were cut into parts.
pub(super) struct Folding<'a> {
    whole: Fold<'a>,
    first: Rows,
    /// The axis that was cut, the parts' results, and the elements of the axis that those cover.
    parts: Option<(usize, Place, usize)>,
    /// The builder's, with those results. It stands only if this fold is the next to be launched.
    workspace: Workspace,
}

impl Fold<'_> {
    fn rows(&self) -> Rows {
        let mut frame = Frame::over(&self.x.shape(), self.real, []);
        frame.read(self.x, RUNS);
        frame.read(self.factor, RUNS);
        frame.write(self.out, Taken::Singly);
        frame.then(self.chain, Taken::Singly, &frame.all_axes());
        Rows::new(frame, self.along).across()
    }
}

impl Builder<'_> {
    pub(super) fn reduce_stage(&mut self, stage: &Stage, op: Reduce) -> Result<()> {
        let (x, out) = (stage[op.x], stage.outputs[0].unsqueezed(op.axis)?);
        let (along, real) = (&[op.axis], real_for(x.dtype));
        if let Some(reduction) = op.reduction {
            let chain = &reviewed(&stage.chain(), |place| place.unsqueezed(op.axis))?;
            return self.fold(Fold { x, factor: None, along, reduction, real, chain, out });
        }
        let mut frame = Frame::over(&x.shape(), real, []);
        frame.read(x, RUNS);
        frame.write(out, Taken::Singly);
        self.rows(&ARGMAX, &Rows::new(frame, along), None)
    }

    pub(super) fn fold(&mut self, fold: Fold<'_>) -> Result<()> {
        let folding = self.folding(fold)?;
        let teams = self.choose(self.fold_teams(&folding))?;
        self.launch_fold(&folding, teams)
    }

    /// Rows too few to fill the device are cut into equal parts, and a remainder.
    pub(super) fn folding<'f>(&self, whole: Fold<'f>) -> Result<Folding<'f>> {
        let (rows, shape, mut workspace) = (whole.rows(), whole.x.shape(), self.workspace);
        let together = if rows.is_columns { INTERLEAVED_TEAMS * rows.side_by_side() } else { 1 };
        let filling =
            FILLING_GROUPS * self.limits.compute_units / rows.count().div_ceil(together).max(1);
        let parts = filling.min(rows.len() / (MIN_PART / together));
        let longest = whole.along.iter().copied().max_by_key(|&axis| shape[axis]);
        let Some(axis) = longest.filter(|&axis| (2..=shape[axis]).contains(&parts)) else {
            return Ok(Folding { whole, first: rows, parts: None, workspace });
        };
        // A length that is whole packets keeps each part aligned.
        let part_len = 1 << shape[axis].div_ceil(parts).ilog2();
        let cut = [shape[axis] / part_len, part_len];
        let mut results = whole.out.shape();
        results[axis] = shape[axis].div_ceil(part_len);
        let results = workspace.take(whole.real, &results)?;
        let along: Vec<_> = whole.along.iter().map(|&own| own + usize::from(own >= axis)).collect();
        let first = Fold {
            x: whole.x.split(axis, cut)?,
            factor: whole.factor.map(|factor| factor.split(axis, cut)).transpose()?,
            along: &along,
            chain: &[],
            out: results.split(axis, [cut[0], 1])?,
            ..whole
        };
        Ok(Folding {
            whole,
            first: first.rows(),
            parts: Some((axis, results, cut[0] * part_len)),
            workspace,
        })
    }

    pub(super) fn fold_teams(&self, folding: &Folding<'_>) -> Vec<(Path, Teams)> {
        self.row_teams(&folding.first)
    }

    pub(super) fn launch_fold(
        &mut self,
        Folding { whole, first, parts, workspace }: &Folding<'_>,
        teams: Teams,
    ) -> Result<()> {
        self.workspace = *workspace;
        self.launch_rows(&REDUCE, first, teams, Some(("REDUCTION", whole.reduction as usize)));
        let Some((axis, results, covered)) = *parts else { return Ok(()) };
        let left = whole.x.axes()[axis].len - covered;
        if left > 0 {
            let rest = |place: Place| place.stepped(axis, covered, left, 1);
            let out = results.stepped(axis, results.axes()[axis].len - 1, 1, 1);
            self.fold(Fold {
                x: rest(whole.x),
                factor: whole.factor.map(rest),
                chain: &[],
                out,
                ..*whole
            })?;
        }
        self.fold(Fold { x: results, factor: None, along: &[axis], ..*whole })
    }
}
