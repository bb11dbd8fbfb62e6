//! Operators that compute each element by itself.

use arrayvec::ArrayVec;
use manymat_cpu::ops::Input::{Constant, Own};
use manymat_cpu::ops::{Function, IntegerFunction, Tile, Values, random_words};

use super::Job;
use super::context::{Context, TaskResult};
use super::post::Epilogue;
use super::space::Space;
use crate::problem::ops::{
    Binary, Combine, Comparison, Dropout, Eltwise, EltwiseBackward, Iota, Place, Select,
};
use crate::{DType, Result};

/// An output, three inputs and the tensors of the post-ops.
type Places = ArrayVec<Place, 8>;

impl<'a> Job<'a> {
    /// The output, these `inputs`, and the tensors of the post-ops.
    fn places(&self, inputs: &[Place]) -> Places {
        let of_post =
            self.stage.post.iter().filter_map(|step| step.tensor).map(|id| self.stage[id]);
        [self.out()].iter().chain(inputs).copied().chain(of_post).collect()
    }

    /// The space of the output and its `inputs`, which computes on `dtype`.
    fn space(&self, dtype: DType, inputs: &[Place]) -> Space<'a> {
        Space::elementwise(self.context(dtype), &self.places(inputs))
    }

    /// Writes what `compute` gives for each tile of `space`, after the post-ops.
    fn map(
        &self,
        space: &Space<'_>,
        compute: &(dyn for<'t> Fn(&Tile<'t>) -> TaskResult<Values<'t>> + Sync),
    ) -> Result<()> {
        let epilogue = Epilogue::new(self, &|place| Ok(space.grid(place)))?;
        Ok(space.for_each(&|tile| epilogue.finish(tile, compute(tile)?))?)
    }
}

/// The type by way of which a float is cast, or an integer is cast to a float.
pub(in crate::cpu) fn cast_type(to: DType, from: DType) -> DType {
    if to.is_integer() { from } else { to }
}

/// Copies `from` to `to`, which has the same shape. Within one type, it keeps every bit. `context` must compute in the
/// [`cast_type`].
pub(in crate::cpu) fn cast(context: Context<'_>, to: Place, from: Place) -> TaskResult {
    /// Smaller matrices are not worth transposing in registers.
    const MIN_VECTOR_TILE: usize = 8;
    let space = Space::elementwise(context, &[to, from]);
    let (target, source) = (space.grid(to), space.grid(from));
    if to.dtype != from.dtype && to.dtype.is_integer() && from.dtype.is_integer() {
        return space.for_each(&|tile| tile.write_words(&target, &tile.words(&source)?));
    }
    let is_large = space.shape.iter().all(|&len| len >= MIN_VECTOR_TILE);
    let is_vectorised =
        matches!(to.dtype, DType::F32 | DType::F64) && is_large && space.is_transposing;
    match to.dtype == from.dtype && !is_vectorised {
        true => space.for_each(&|tile| tile.copy(&target, &source)),
        false => space.for_each(&|tile| tile.write(&target, tile.read(&source)?)),
    }
}

pub(super) fn eltwise(job: &Job<'_>, Eltwise { x }: Eltwise) -> Result<()> {
    let (x, out) = (job.stage[x], job.out());
    if job.stage.post.is_empty() {
        return Ok(cast(job.context(cast_type(out.dtype, x.dtype)), out, x)?);
    }
    let space = job.space(x.dtype, &[x]);
    let x = space.grid(x);
    job.map(&space, &|tile| tile.values(&x))
}

pub(super) fn eltwise_backward(job: &Job<'_>, kind: EltwiseBackward) -> Result<()> {
    let inputs = [job.stage[kind.x], job.stage[kind.dy]];
    let space = job.space(inputs[0].dtype, &inputs);
    let [x, dy] = inputs.map(|place| space.grid(place));
    let epilogue = Epilogue::new(job, &|place| Ok(space.grid(place)))?;
    Ok(space.for_each(&|tile| {
        let dx = epilogue.differentiate(tile, tile.values(&x)?, tile.values(&dy)?)?;
        tile.write(&epilogue.out, dx.matrix())
    })?)
}

pub(super) fn binary(job: &Job<'_>, kind: Binary) -> Result<()> {
    let inputs = [job.broadcast(kind.input)?, job.broadcast(kind.other)?];
    let (dtype, space) = (inputs[0].dtype, job.space(inputs[0].dtype, &inputs));
    let [input, other] = inputs.map(|place| space.grid(place));
    if dtype.is_integer() {
        let (alpha, out) = (job.integer(kind.alpha) as i64, space.grid(job.out()));
        let (function, factor) = match kind.combine {
            Combine::Add => (IntegerFunction::Add, alpha),
            Combine::Sub => (IntegerFunction::Add, alpha.wrapping_neg()),
            Combine::Mul => (IntegerFunction::Mul, alpha),
            Combine::Div => (IntegerFunction::Div, alpha),
            Combine::Compare(comparison) => (IntegerFunction::Compare(outcomes(comparison)), alpha),
        };
        return Ok(
            space.for_each(&|tile| tile.map_integers(&out, function, [&input, &other], factor))?
        );
    }
    let alpha = job.real(kind.alpha);
    job.map(&space, &|tile| {
        let (a, b) = (tile.read(&input)?, tile.values(&other)?);
        match kind.combine {
            Combine::Add => b.mul_add(alpha, a),
            Combine::Sub => b.mul_add(-alpha, a),
            Combine::Mul => b.times(alpha)?.times(a),
            Combine::Div => b.times(alpha)?.map(Function::Div, &[a.into(), Own]),
            Combine::Compare(comparison) => {
                let (b, a) = (b.times(alpha)?, a.into());
                match comparison {
                    Comparison::Equal => b.map(Function::Equal, &[a, Own]),
                    Comparison::NotEqual => b.map(Function::Equal, &[a, Own])?.mul_add(-1.0, 1.0),
                    Comparison::Less => b.map(Function::Less, &[a, Own]),
                    Comparison::LessOrEqual => b.map(Function::AtMost, &[a, Own]),
                    Comparison::Greater => b.map(Function::Less, &[Own, a]),
                    Comparison::GreaterOrEqual => b.map(Function::AtMost, &[Own, a]),
                }
            }
        }
    })
}

/// The result of a comparison whose first operand is less, equal or greater.
fn outcomes(comparison: Comparison) -> [u8; 3] {
    match comparison {
        Comparison::Equal => [0, 1, 0],
        Comparison::NotEqual => [1, 0, 1],
        Comparison::Less => [1, 0, 0],
        Comparison::LessOrEqual => [1, 1, 0],
        Comparison::Greater => [0, 0, 1],
        Comparison::GreaterOrEqual => [0, 1, 1],
    }
}

pub(super) fn select(job: &Job<'_>, kind: Select) -> Result<()> {
    let inputs =
        [job.broadcast(kind.condition)?, job.broadcast(kind.input)?, job.broadcast(kind.other)?];
    let space = job.space(inputs[1].dtype, &inputs);
    let [condition, input, other] = inputs.map(|place| space.grid(place));
    if job.stage.post.is_empty() {
        let out = space.grid(job.out());
        return Ok(space.for_each(&|tile| tile.select(&out, &condition, [&input, &other]))?);
    }
    job.map(&space, &|tile| {
        tile.values(&condition)?
            .map(Function::Select, &[Own, tile.read(&input)?.into(), tile.read(&other)?.into()])
    })
}

pub(super) fn iota(job: &Job<'_>, Iota { dtype, start, step, .. }: Iota) -> Result<()> {
    let space = job.space(dtype, &[]);
    if dtype.is_integer() {
        let [start, step] = [start, step].map(|id| job.integer(id) as i64);
        let element = |index: usize| step.wrapping_mul(index as i64).wrapping_add(start);
        let (out, words) = (space.grid(job.out()), |tile: &Tile<'_>| {
            Vec::from_iter(tile.along.clone().map(element))
        });
        return Ok(space.for_each(&|tile| tile.write_words(&out, &words(tile)))?);
    }
    let [start, step] = [start, step].map(|id| job.real(id));
    job.map(&space, &|tile| {
        let element = |row, _| (tile.along.start + row) as f64 * step + start;
        tile.block.tabulate(tile.shape(), element).map(Values::in_place)
    })
}

pub(super) fn dropout(job: &Job<'_>, kind: Dropout) -> Result<()> {
    let (x, scale) = (job.stage[kind.x], job.real(kind.scale));
    if let Some(mask) = kind.mask {
        let inputs = [x, job.broadcast(mask)?];
        let space = job.space(x.dtype, &inputs);
        let [x, mask] = inputs.map(|place| space.grid(place));
        return job.map(&space, &|tile| {
            let is_dropped =
                tile.values(&mask)?.map(Function::Less, &[Constant(0.0), Own])?.matrix();
            tile.values(&x)?
                .times(scale)?
                .map(Function::Select, &[is_dropped.into(), Constant(0.0), Own])
        });
    }
    let [threshold, seed, stream] =
        [kind.threshold, kind.seed, kind.stream].map(|id| job.integer(id) as u64);
    let space = Space::row_major(job.context(x.dtype), &job.places(&[x]));
    let (x, set) = (space.grid(x), job.set);
    job.map(&space, &|tile| {
        let ([rows, cols], first) =
            (tile.shape(), tile.lines.start * space.shape[0] + tile.along.start);
        let words = random_words(set, seed, stream, first..first + rows * cols);
        let is_kept =
            |row: usize, col: usize| f64::from(u64::from(words[col * rows + row]) >= threshold);
        tile.values(&x)?.times(scale)?.keep_where(tile.block.tabulate([rows, cols], is_kept)?, 0.0)
    })
}
