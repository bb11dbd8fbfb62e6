//! The gradients of a product with a shared weight. They are a formula over other operators, so no back end has code
//! for them.

use super::rules::{FLOAT, Output, Rules};
use super::{
    Eltwise, EltwiseBackward, Id, Matmul, Op, Place, Problem, Reduce, Reduction, Scalar, Stage,
};
use crate::view::Axis;
use crate::{DType, Error, Result};

/// The kind of [the gradients](crate::ops::Operator::backward) of `linear` and `transpose_matmul`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatmulBackward {
    pub(crate) forward: Matmul,
    pub(crate) dy: Id,
    /// The result of the forward pass before its post-ops.
    pub(crate) saved: Option<Id>,
}

impl Rules for MatmulBackward {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let Matmul { a, b, scales, bias, is_linear, .. } = self.forward;
        let dtype = stage.typed(a, FLOAT)?;
        if scales.is_some() || stage[b].rank() != 2 {
            let reason = "it is supported only for a product with one B and without scales";
            return Err(Error::argument("backward", reason));
        }
        let forward = Stage { output_count: 1, ..stage.clone() };
        let shape = self.forward.check(&forward, scalars)?.remove(0).shape;
        self.saved
            .into_iter()
            .chain([self.dy])
            .try_for_each(|id| stage.check_gradient(id, &shape))?;
        let channels = [stage[b].back(1).len];
        if let Some(bias) = bias.filter(|_| stage.output_count > 2) {
            stage.check_shape(bias, &channels)?;
        }
        let weight = if is_linear { stage[b].t() } else { stage[b] };
        Ok(vec![
            Output::float("dx", &stage[a].shape(), dtype),
            Output::float("dweight", &weight.shape(), dtype).optional(),
            Output::float("dbias", &channels, dtype).optional(),
        ])
    }
}

impl Problem {
    /// Adds the stages that compute the outputs of `whole`. With z the product before its post-ops, they are
    /// dx = α·dz·Bᵀ, dB = α·xᵀ·dz, and the sum of the rows of dz. The batch axes are folded into those rows.
    pub(super) fn push_matmul_backward(&mut self, whole: &Stage, op: MatmulBackward) -> Result<()> {
        let Matmul { a, b, is_linear, .. } = op.forward;
        let (x, weight, dz) = (whole[a], whole[b], self.before_post(whole, op)?);
        let product = |factors: [Place; 2], out| {
            let kind = Matmul { a: FIRST, b: SECOND, bias: None, addend: None, ..op.forward };
            whole.part(kind, &factors, out)
        };
        self.push(product([dz, weight.t()], whole.outputs[0]))?;
        let Some(&d_weight) = whole.outputs.get(1) else { return Ok(()) };
        let (x, dz) = (self.folded(whole, x)?, self.folded(whole, dz)?);
        self.push(product(if is_linear { [dz.t(), x] } else { [x.t(), dz] }, d_weight))?;
        let sum = Reduce { x: FIRST, axis: 0, reduction: Some(Reduction::Sum) };
        whole.outputs.get(2).map_or(Ok(()), |&d_bias| self.push(whole.part(sum, &[dz], d_bias)))
    }

    /// The gradient of the product before its post-ops, in the type of the factors.
    fn before_post(&mut self, whole: &Stage, op: MatmulBackward) -> Result<Place> {
        let (dy, dtype) = (whole[op.dy], whole[op.forward.a].dtype);
        if whole.post.is_empty() {
            return if dy.dtype == dtype { Ok(dy) } else { self.copied(whole, dy, dtype) };
        }
        let z = match op.saved {
            Some(saved) => whole[saved],
            None => {
                let z = self.workspace.take(dtype.scalar(), &dy.shape())?;
                self.push(whole.part(op.forward, &whole.operands, z)).map(|()| z)?
            }
        };
        let (dz, operands) =
            (self.workspace.take(dtype, &dy.shape())?, [&whole.operands[..], &[z]]);
        let kind = EltwiseBackward { x: Id { index: whole.operands.len(), name: "z" }, dy: op.dy };
        let stage = Stage { post: whole.post.clone(), ..whole.part(kind, &operands.concat(), dz) };
        self.push(stage).map(|()| dz)
    }

    /// `place` as a matrix with a row for each of its last axis's vectors. It is copied if its strides require that.
    fn folded(&mut self, whole: &Stage, place: Place) -> Result<Place> {
        let shape = [Axis::count(&place.axes()[..place.rank() - 1]), place.back(1).len];
        place.reshaped(&shape).or_else(|_| self.copied(whole, place, place.dtype)?.reshaped(&shape))
    }

    fn copied(&mut self, whole: &Stage, place: Place, dtype: DType) -> Result<Place> {
        let copy = self.workspace.take(dtype, &place.shape())?;
        self.push(whole.part(Eltwise { x: FIRST }, &[place], copy)).map(|()| copy)
    }
}

const FIRST: Id = Id { index: 0, name: "x" };
const SECOND: Id = Id { index: 1, name: "other" };

impl Stage {
    /// A stage that has the scalars of this one, and no post-ops.
    fn part(&self, op: impl Into<Op>, operands: &[Place], out: Place) -> Self {
        let (op, operands, outputs) = (op.into(), operands.to_vec(), vec![out]);
        Self { op, operands, post: Vec::new(), outputs, output_count: 1, ..*self }
    }
}
