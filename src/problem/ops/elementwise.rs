use super::rules::{FLOAT, MASK, Output, REAL, Rules};
use super::{Id, Scalar, ScalarId, Stage};
use crate::{DType, Error, Result};

/// The kind of [`eltwise`](crate::ops::eltwise).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Eltwise {
    pub(crate) x: Id,
}

impl Rules for Eltwise {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, REAL)?, stage[self.x].shape());
        let of_type = if stage.post.is_empty() { Output::exact } else { Output::float };
        Ok(vec![stage.after_post(of_type("out", &shape, dtype).or(REAL), scalars)?])
    }
}

/// The kind of [the gradient](crate::ops::Operator::backward) of `eltwise`'s post-ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EltwiseBackward {
    pub(crate) x: Id,
    pub(crate) dy: Id,
}

impl Rules for EltwiseBackward {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT)?, stage[self.x].shape());
        stage.check_gradient(self.dy, &shape)?;
        Ok(vec![stage.after_post(Output::float("dx", &shape, dtype), scalars)?])
    }
}

/// An elementwise comparison. If either side is NaN, only `NotEqual` is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// =
    Equal,
    /// ≠
    NotEqual,
    /// <
    Less,
    /// ≤
    LessOrEqual,
    /// \>
    Greater,
    /// ≥
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Add,
    Sub,
    Mul,
    Div,
    Compare(Comparison),
}

/// The kind of [`add`](crate::ops::add) and its siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binary {
    pub(crate) combine: Combine,
    pub(crate) input: Id,
    pub(crate) other: Id,
    pub(crate) alpha: ScalarId,
}

impl Rules for Binary {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let dtype = stage.typed(self.input, REAL)?;
        stage.check_same_type(self.other, self.input)?;
        scalars[self.alpha.0].check_integral("alpha", dtype)?;
        let shape = stage.common_shape(&[self.input, self.other])?;
        if matches!(self.combine, Combine::Compare(_)) {
            stage.check_no_post("a comparison takes no post-ops")?;
            return Ok(vec![Output::exact("out", &shape, DType::U8)]);
        }
        same_type(stage, &shape, dtype, scalars)
    }
}

fn same_type(
    stage: &Stage,
    shape: &[usize],
    dtype: DType,
    scalars: &[Scalar],
) -> Result<Vec<Output>> {
    if dtype.is_integer() {
        stage.check_no_post("post-ops are not supported on integer arithmetic")?;
    }
    Ok(vec![stage.after_post(Output::exact("out", shape, dtype), scalars)?])
}

/// The kind of [`select`](crate::ops::select).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Select {
    pub(crate) condition: Id,
    pub(crate) input: Id,
    pub(crate) other: Id,
}

impl Rules for Select {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        stage.typed(self.condition, MASK)?;
        stage.check_same_type(self.other, self.input)?;
        let shape = stage.common_shape(&[self.condition, self.input, self.other])?;
        same_type(stage, &shape, stage.typed(self.input, REAL)?, scalars)
    }
}

/// The kind of [`iota`](crate::ops::iota).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Iota {
    pub(crate) dtype: DType,
    pub(crate) len: usize,
    pub(crate) start: ScalarId,
    pub(crate) step: ScalarId,
}

impl Rules for Iota {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        REAL.check("out", self.dtype)?;
        scalars[self.start.0].check_integral("start", self.dtype)?;
        scalars[self.step.0].check_integral("step", self.dtype)?;
        same_type(stage, &[self.len], self.dtype, scalars)
    }
}

/// The kind of [`dropout`](crate::ops::dropout) and [`dropout_with_mask`](crate::ops::dropout_with_mask).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dropout {
    pub(crate) x: Id,
    /// Without a mask, the random generator decides which elements are dropped.
    pub(crate) mask: Option<Id>,
    pub(crate) scale: ScalarId,
    /// An element is dropped if its random word is less than this, which is at most 2³².
    pub(crate) threshold: ScalarId,
    pub(crate) seed: ScalarId,
    pub(crate) stream: ScalarId,
}

impl Rules for Dropout {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT)?, stage[self.x].shape());
        stage.check_broadcasts(self.mask, REAL, &shape)?;
        if self.mask.is_some() && scalars[self.stream.0].integer() != 0 {
            let reason = "dropout with an explicit mask has no random stream";
            return Err(Error::argument("stream", reason));
        }
        Ok(vec![stage.after_post(Output::float("out", &shape, dtype), scalars)?])
    }
}
