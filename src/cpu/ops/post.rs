//! The epilogue: the post-ops of a tile, and the store of its results.

use manymat_cpu::ops::Input::{self, Constant, Own};
use manymat_cpu::ops::{Function, Grid, Tile, Values};

use super::Job;
use super::context::TaskResult;
use crate::Result;
use crate::problem::ops::{Place, PostKind};

struct Step {
    kind: PostKind,
    scalars: [f64; 2],
    tensor: Option<Grid>,
}

pub(super) struct Epilogue {
    steps: Vec<Step>,
    /// The first output.
    pub(super) out: Grid,
}

impl Epilogue {
    /// `grid` is how the operator views a tensor that has the shape of its first output.
    pub(super) fn new(job: &Job<'_>, grid: &dyn Fn(Place) -> Result<Grid>) -> Result<Self> {
        let mut steps = Vec::with_capacity(job.stage.post.len());
        for step in &job.stage.post {
            let tensor = step.tensor.map(|id| grid(job.stage[id])).transpose()?;
            steps.push(Step {
                kind: step.kind,
                scalars: step.scalars.map(|id| job.real(id)),
                tensor,
            });
        }
        Ok(Self { steps, out: grid(job.out())? })
    }

    pub(super) fn apply<'a>(&self, tile: &Tile<'a>, values: Values<'a>) -> TaskResult<Values<'a>> {
        self.steps.iter().try_fold(values, |values, step| step.apply(tile, values))
    }

    /// The gradient of `x`, given that of the result of the post-ops.
    pub(super) fn differentiate<'a>(
        &self,
        tile: &Tile<'a>,
        mut x: Values<'a>,
        mut gradient: Values<'a>,
    ) -> TaskResult<Values<'a>> {
        for (index, step) in self.steps.iter().enumerate() {
            gradient = gradient.times(step.slope(tile, Values::of(x.matrix()))?)?;
            if index + 1 < self.steps.len() {
                x = step.apply(tile, x)?;
            }
        }
        Ok(gradient)
    }

    /// Applies the post-ops, and writes the results to the first output.
    pub(super) fn finish<'a>(&self, tile: &Tile<'a>, values: Values<'a>) -> TaskResult {
        tile.write(&self.out, self.apply(tile, values)?.matrix())
    }
}

impl Step {
    /// A step that needs a scale uses its tensor if it has one, and its first scalar otherwise.
    fn scale<'a>(&self, tile: &Tile<'a>) -> TaskResult<Input<'a>> {
        let scalar = Ok(Constant(self.scalars[0]));
        self.tensor.as_ref().map_or(scalar, |tensor| tile.read(tensor).map(Input::from))
    }

    /// The derivative of `apply`.
    fn slope<'a>(&self, tile: &Tile<'a>, x: Values<'a>) -> TaskResult<Input<'a>> {
        let [a, _] = self.scalars;
        let slopes = match self.kind {
            PostKind::Exp => self.apply(tile, x),
            PostKind::Sqrt => self.apply(tile, x)?.map(Function::Div, &[Constant(0.5), Own]),
            PostKind::Tanh => x.times(2.0)?.map(Function::SigmoidSlope, &[Own])?.times(4.0),
            PostKind::Sigmoid => x.map(Function::SigmoidSlope, &[Own]),
            PostKind::Gelu => x.map(Function::GeluSlope, &[Own]),
            PostKind::GeluTanh => x.map(Function::GeluTanhSlope, &[Own]),
            PostKind::Relu => x
                .map(Function::Less, &[Constant(0.0), Own])?
                .map(Function::Select, &[Own, Constant(1.0), Constant(a)]),
            PostKind::Swish => x.times(a)?.map(Function::SwishSlope, &[Own]),
            PostKind::Add => return Ok(Constant(1.0)),
            PostKind::Linear | PostKind::Dequantize | PostKind::Mul => return self.scale(tile),
            PostKind::Quantize(_) | PostKind::Scale | PostKind::Finite => {
                unreachable!("{:?} was to be refused", self.kind)
            }
        };
        Ok(slopes?.matrix().into())
    }

    fn apply<'a>(&self, tile: &Tile<'a>, x: Values<'a>) -> TaskResult<Values<'a>> {
        let ([a, b], t) = (self.scalars, self.scale(tile)?);
        match self.kind {
            PostKind::Exp => x.map(Function::Exp, &[Own, Constant(0.0)]),
            PostKind::Sqrt => x.map(Function::Sqrt, &[Own]),
            PostKind::Tanh => x.map(Function::Tanh, &[Own]),
            PostKind::Sigmoid => {
                x.map(Function::TimesSigmoid, &[Constant(1.0), Constant(1.0), Own])
            }
            PostKind::Gelu => x.map(Function::Gelu, &[Own]),
            PostKind::GeluTanh => x.map(Function::GeluTanh, &[Own]),
            PostKind::Relu => x.map(Function::Relu, &[Own, Constant(a)]),
            PostKind::Linear => x.mul_add(a, b),
            PostKind::Swish => x.map(Function::TimesSigmoid, &[Own, Constant(a), Own]),
            PostKind::Quantize(dtype) => {
                let (min, max) = dtype.integer_range().unwrap_or(0..=0).into_inner();
                let levels = x.map(Function::Quantize, &[Own, t, Constant(b)])?;
                levels.map(Function::Clamp, &[Own, Constant(min as f64), Constant(max as f64)])
            }
            PostKind::Dequantize => x.sub_mul(b, t),
            PostKind::Add if a == 0.0 => Ok(x),
            PostKind::Add => x.add_product(a, t),
            PostKind::Mul => x.times(t),
            PostKind::Scale | PostKind::Finite => {
                unreachable!("only the planner of kernels adds this step")
            }
        }
    }
}
