//! Operators that work along an axis.

use super::rules::{FLOAT, FLOAT_OR_BYTE, FLOAT_OR_MASK, INDEX, Output, Rules, replaced};
use super::{Id, Scalar, ScalarId, Stage};
use crate::{DType, Error, Result};

/// The operation that [`reduce`](crate::ops::reduce) applies. Every one propagates NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum, which is zero over an empty axis.
    Sum,
    /// The product, which is one over an empty axis.
    Prod,
    /// The minimum.
    Min,
    /// The maximum.
    Max,
}

/// The kind of [`reduce`](crate::ops::reduce) and [`argmax`](crate::ops::argmax).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    pub(crate) x: Id,
    pub(crate) axis: usize,
    /// `None` for argmax.
    pub(crate) reduction: Option<Reduction>,
}

impl Rules for Reduce {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT)?, stage[self.x].shape());
        let has_identity = matches!(self.reduction, Some(Reduction::Sum | Reduction::Prod));
        if shape[self.axis] == 0 && !has_identity {
            return stage.unfit(self.x, "an empty axis has no minimum or maximum");
        }
        let rest = replaced(&shape, self.axis, &[]);
        if self.reduction.is_none() {
            stage.check_no_post("argmax takes no post-ops")?;
            let (out, fits_i32) =
                (Output::exact("out", &rest, DType::I64), shape[self.axis] <= 1 << 31);
            return Ok(vec![if fits_i32 { out.or(INDEX) } else { out }]);
        }
        Ok(vec![stage.after_post(Output::float("out", &rest, dtype), scalars)?])
    }
}

/// The kind of [`softmax`](crate::ops::softmax) and [`log_softmax`](crate::ops::log_softmax).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Softmax {
    pub(crate) x: Id,
    pub(crate) axis: usize,
    pub(crate) is_log: bool,
    pub(crate) scale: ScalarId,
    pub(crate) mask: Option<Id>,
}

impl Rules for Softmax {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT_OR_BYTE)?, stage[self.x].shape());
        stage.check_broadcasts(self.mask, FLOAT_OR_MASK, &shape)?;
        Ok(vec![stage.after_post(Output::float("out", &shape, dtype), scalars)?])
    }
}

/// The kind of [`softmax_backward`](crate::ops::softmax_backward) and its logarithmic form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SoftmaxBackward {
    pub(crate) y: Id,
    pub(crate) dy: Id,
    pub(crate) axis: usize,
    pub(crate) is_log: bool,
    pub(crate) scale: ScalarId,
}

impl Rules for SoftmaxBackward {
    fn check(&self, stage: &Stage, _: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.y, FLOAT)?, stage[self.y].shape());
        stage.typed(self.dy, FLOAT)?;
        stage.check_shape(self.dy, &shape)?;
        Ok(vec![Output::float("dx", &shape, dtype)])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NormKind {
    Layer,
    Rms,
    /// Group normalisation with this many groups. Statistics cover a group's channels and all spatial axes.
    Group(usize),
}

/// The kind of [`layer_norm`](crate::ops::layer_norm), [`rms_norm`](crate::ops::rms_norm) and
/// [`group_norm`](crate::ops::group_norm).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Norm {
    pub(crate) kind: NormKind,
    pub(crate) x: Id,
    /// The channel axis, along which the weight and the bias vary.
    pub(crate) axis: usize,
    pub(crate) epsilon: ScalarId,
    pub(crate) residual: Option<Id>,
    pub(crate) weight: Option<Id>,
    pub(crate) bias: Option<Id>,
    /// The mean and the variance.
    pub(crate) statistics: Option<[Id; 2]>,
}

impl Rules for Norm {
    /// With two outputs, only the second takes the post-ops.
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT)?, stage[self.x].shape());
        let (channels, epsilon) = (shape[self.axis], scalars[self.epsilon.0].real());
        if !(epsilon >= 0.0 && epsilon.is_finite()) {
            return Err(Error::argument("epsilon", format!("{epsilon} is negative or not finite")));
        }
        if let NormKind::Group(groups) = self.kind {
            if self.axis == 0 {
                return Err(Error::argument("channel_axis", "axis 0 must be the batch axis"));
            }
            if groups == 0 || !channels.is_multiple_of(groups) {
                let reason = format!("{channels} channels do not split into {groups} equal groups");
                return Err(Error::argument("groups", reason));
            }
        }
        stage.check_broadcasts(self.residual, FLOAT, &shape)?;
        for id in [self.weight, self.bias].into_iter().flatten() {
            stage.typed(id, FLOAT)?;
            stage.check_shape(id, &[channels])?;
        }
        for id in self.statistics.into_iter().flatten() {
            if self.kind != NormKind::Layer {
                return Err(Error::argument("statistics", "only layer_norm takes them"));
            }
            stage.check_broadcasts(Some(id), FLOAT, &replaced(&shape, self.axis, &[1]))?;
        }
        let plain = Output::float("out", &shape, dtype);
        let last = stage.after_post(plain.clone(), scalars)?;
        Ok(match stage.output_count {
            1 => vec![last],
            _ => vec![plain, Output { name: "second", ..last }.optional()],
        })
    }
}

/// The kind of a [norm's gradients](crate::ops::Operator::backward).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NormBackward {
    pub(crate) forward: Norm,
    pub(crate) dy: Id,
}

impl Rules for NormBackward {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let Norm { kind, x, axis, statistics, .. } = self.forward;
        stage.check_no_post("the backward pass does not support post-ops")?;
        if matches!(kind, NormKind::Group(_)) || statistics.is_some() {
            let reason = "it is not supported for group_norm, or with given statistics";
            return Err(Error::argument("backward", reason));
        }
        self.forward.check(stage, scalars)?;
        let (dtype, shape) = (stage[x].dtype, stage[x].shape());
        stage.typed(self.dy, FLOAT)?;
        stage.check_shape(self.dy, &shape)?;
        let per_channel = |name| Output::float(name, &[shape[axis]], dtype).optional();
        Ok(vec![Output::float("dx", &shape, dtype), per_channel("dweight"), per_channel("dbias")])
    }
}

/// The kind of [`dynamic_quant`](crate::ops::dynamic_quant).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DynamicQuant {
    pub(crate) x: Id,
}

/// The outputs of a dynamic quantisation: i8 values of `shape`, and a scale for each row.
pub(super) fn quantized(shape: &[usize]) -> Vec<Output> {
    let scales = replaced(shape, shape.len() - 1, &[1]);
    vec![Output::exact("out", shape, DType::I8), Output::exact("scales", &scales, DType::F32)]
}

impl Rules for DynamicQuant {
    fn check(&self, stage: &Stage, _: &[Scalar]) -> Result<Vec<Output>> {
        stage.typed(self.x, FLOAT)?;
        Ok(quantized(&stage.shape_with(self.x, &["row"])?))
    }
}
