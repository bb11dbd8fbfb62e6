//! Reductions along axes: `ops/reduce.cl` and `ops/argmax.cl`.

use super::builder::Builder;
use super::chain::{Step, map_tensors};
use super::rows::{RowTiling, Rows};
use super::space::{IterSpace, VECTORS, Width, real_for};
use crate::plan::source::Entry;
use crate::problem::ops::{Place, Reduce, Reduction, Stage, Workspace};
use crate::{DType, Result};

static REDUCE: Entry = Entry::new("reduce_rows", "ops/reduce.cl");
static ARGMAX: Entry = Entry::new("argmax", "ops/argmax.cl");

/// The groups that each multiprocessor needs to stay busy.
const SATURATING_GROUPS: usize = 4;
/// The typical number of interleaved teams in a group, in a reduction over an outer axis.
const INTERLEAVED_TEAMS: usize = 16;
/// The fewest elements that are worth a group of their own.
const MIN_PART: usize = 1 << 14;

/// Reduces `x`, or x·`factor`, over the axes `along`, and applies `chain` to give `out`.
///
/// `factor` has x's shape. `out` and the chain's tensors have length one along those axes.
#[derive(Clone, Copy)]
pub(super) struct RowReduce<'a> {
    pub(super) x: Place,
    pub(super) factor: Option<Place>,
    pub(super) along: &'a [usize],
    pub(super) reduction: Reduction,
    /// The type that the operator computes in, which does not always follow from x's type.
    pub(super) real: DType,
    pub(super) chain: &'a [Step],
    pub(super) out: Place,
}

/// The first launch of a reduction. If its rows were split, further launches reduce the partial results.
pub(super) struct ReducePlan<'a> {
    whole: RowReduce<'a>,
    pub(super) first: Rows,
    /// The axis that was split, the partial results, and how many elements of the axis the equal parts cover.
    parts: Option<(usize, Place, usize)>,
    /// The builder's workspace plus the partial results. It is valid only if this reduction is launched next.
    workspace: Workspace,
}

impl<'a> RowReduce<'a> {
    pub(super) fn sum(x: Place, along: &'a [usize], real: DType, out: Place) -> Self {
        Self { x, factor: None, along, reduction: Reduction::Sum, real, chain: &[], out }
    }

    fn rows(&self) -> Rows {
        let mut space = IterSpace::over(&self.x.shape(), self.real, []);
        space.read(self.x, VECTORS);
        space.read(self.factor, VECTORS);
        space.write(self.out, Width::Scalar);
        space.then(self.chain, Width::Scalar, &space.all_axes());
        Rows::new(&REDUCE, space, self.along).with("REDUCTION", self.reduction as usize).multi_row()
    }
}

impl Builder<'_> {
    pub(super) fn reduce_stage(&mut self, stage: &Stage, op: Reduce) -> Result<()> {
        let (x, out) = (stage[op.x], stage.outputs[0].unsqueezed(op.axis)?);
        let (along, real) = (&[op.axis], real_for(x.dtype));
        if let Some(reduction) = op.reduction {
            let chain = &map_tensors(&stage.chain(), |place| place.unsqueezed(op.axis))?;
            let sum = RowReduce::sum(x, along, real, out);
            return self.reduce_rows(RowReduce { reduction, chain, ..sum });
        }
        let mut space = IterSpace::over(&x.shape(), real, []);
        space.read(x, VECTORS);
        space.write(out, Width::Scalar);
        self.rows(&Rows::new(&ARGMAX, space, along))
    }

    pub(super) fn reduce_rows(&mut self, whole: RowReduce<'_>) -> Result<()> {
        let plan = self.reduce_plan(whole)?;
        let tiling = self.choose(self.row_tilings(&plan.first))?;
        self.launch_reduce(&plan, tiling)
    }

    /// If there are too few rows to fill the device, this splits each into equal parts and a remainder.
    pub(super) fn reduce_plan<'f>(&self, whole: RowReduce<'f>) -> Result<ReducePlan<'f>> {
        let (rows, shape, mut workspace) = (whole.rows(), whole.x.shape(), self.workspace);
        let rows_per_group =
            if rows.is_columns { INTERLEAVED_TEAMS * rows.rows_per_team() } else { 1 };
        let saturating = SATURATING_GROUPS * self.limits.compute_units
            / rows.count().div_ceil(rows_per_group).max(1);
        let parts = saturating.min(rows.len() / (MIN_PART / rows_per_group));
        let longest = whole.along.iter().copied().max_by_key(|&axis| shape[axis]);
        let Some(axis) = longest.filter(|&axis| (2..=shape[axis]).contains(&parts)) else {
            return Ok(ReducePlan { whole, first: rows, parts: None, workspace });
        };
        // A power-of-two length keeps every part aligned.
        let part_len = 1 << shape[axis].div_ceil(parts).ilog2();
        let split = [shape[axis] / part_len, part_len];
        let mut results = whole.out.shape();
        results[axis] = shape[axis].div_ceil(part_len);
        let results = workspace.take(whole.real, &results)?;
        let along: Vec<_> = whole.along.iter().map(|&own| own + usize::from(own >= axis)).collect();
        let first = RowReduce {
            x: whole.x.split(axis, split)?,
            factor: whole.factor.map(|factor| factor.split(axis, split)).transpose()?,
            along: &along,
            chain: &[],
            out: results.split(axis, [split[0], 1])?,
            ..whole
        };
        let parts = Some((axis, results, split[0] * part_len));
        Ok(ReducePlan { whole, first: first.rows(), parts, workspace })
    }

    pub(super) fn launch_reduce(&mut self, plan: &ReducePlan<'_>, tiling: RowTiling) -> Result<()> {
        let ReducePlan { whole, first, parts, workspace } = plan;
        self.workspace = *workspace;
        self.launch_rows(first, tiling);
        let Some((axis, results, covered)) = *parts else { return Ok(()) };
        let left = whole.x.axes()[axis].len - covered;
        if left > 0 {
            let rest = |place: Place| place.stepped(axis, covered, left, 1);
            let out = results.stepped(axis, results.axes()[axis].len - 1, 1, 1);
            let (x, factor) = (rest(whole.x), whole.factor.map(rest));
            self.reduce_rows(RowReduce { x, factor, chain: &[], out, ..*whole })?;
        }
        self.reduce_rows(RowReduce { x: results, factor: None, along: &[axis], ..*whole })
    }
}
