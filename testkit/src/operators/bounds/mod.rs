//! The error bound of each operator, before its post-ops.
//!
//! A bound is roundings·ε·magnitude. The magnitude is the operator's formula applied to absolute values,
//! and ε is the machine epsilon of the type that it computes in. An operator that only moves or compares
//! elements, or that works on integers, must be exact.

mod attention;

use manymat::ops::Reduction;
use manymat::{DType, Path, Result};
use ndarray::Axis;

use super::Operator::*;
use super::Role::{self, *};
use super::number::{Reals, finite};
use super::oracle::evaluate;
use super::{Array, Case, Data, Number, array};
use crate::verify::Format;

/// The error of a sum of `terms`, in units of ε. Rounding errors are nearly independent, so they grow as
/// the square root of their number. The worst-case bound would not notice a long row losing whole terms.
fn of_sum(terms: usize) -> f64 {
    2.0 * (terms as f64).sqrt() + 2.0
}

fn largest(reals: &Reals) -> f64 {
    reals.fold(0.0, |largest, value| value.max(largest))
}

fn summed(reals: &Reals, axis: usize) -> Reals {
    reals.sum_axis(Axis(axis)).insert_axis(Axis(axis))
}

fn constant(value: f64) -> Reals {
    array(&[], [value])
}

/// The bounds of the first outputs, each of which broadcasts to its result. Later outputs are exact.
pub(super) fn of(
    case: &Case,
    data: &Data,
    results: &[Array],
    path: Option<Path>,
) -> Result<Vec<Reals>> {
    let (call, y) = (Call { case, data }, results[0].mapv(Number::size));
    let scale = case.options.scale.unwrap_or(1.0).abs();
    let in_epsilons = match case.operator {
        Eltwise | Gather | KvAppend => return Ok(call.conversions(results)),
        Compare | Select | Argmax => vec![],
        Add | Sub | Mul | Div | Iota | ScatterAdd if case.dtype().is_integer() => vec![],
        Add | Sub => vec![(&call.sizes(X) + &(call.sizes(Other) * scale)) * 2.0],
        Mul | Div | Dropout | DropoutWithMask => vec![y * 4.0],
        Iota => vec![(y + 2.0 * case.options.start as f64) * 2.0],
        Reduce => match case.options.reduction {
            Reduction::Sum => vec![call.on_sizes(&[X])?.remove(0) * of_sum(call.row().1)],
            Reduction::Prod => vec![y * of_sum(call.row().1)],
            _ => return Ok(call.conversions(results)),
        },
        Softmax | LogSoftmax => {
            // An absolute error in an exponent becomes a relative error in the exponential.
            let exponent = scale * largest(&call.sizes(X)) + call.largest_addition();
            let roundings = 8.0 + 4.0 * exponent + of_sum(call.row().1);
            // Only the result for the largest element can be near zero, and it must stay relatively accurate there.
            let of_log = |y: f64| 4.0 * y + roundings * (2.0 * y).min(1.0);
            vec![if case.operator == Softmax { y * roundings } else { y.mapv_into(of_log) }]
        }
        SoftmaxBackward | LogSoftmaxBackward => {
            let ((axis, len), x, dy) = (call.row(), call.sizes(X), call.sizes(Gradient));
            let magnitude = match case.operator {
                SoftmaxBackward => (&dy + summed(&(&x * &dy), axis)) * x,
                _ => &dy + call.reals(X).mapv(f64::exp) * (x + 1.0) * summed(&dy, axis),
            };
            vec![magnitude * scale * (8.0 + of_sum(len))]
        }
        LayerNorm | RmsNorm | GroupNorm | LayerNormBackward | RmsNormBackward => call.norm(),
        ScatterAdd => {
            let terms = data.inputs[&Indices].len();
            vec![
                (call.on_sizes(&[X])?.remove(0) + data.outputs[0].mapv(Number::size) * 2.0)
                    * of_sum(terms),
            ]
        }
        Rope | RopeWithTables => {
            // The reference computes the angle in f64, so it has a rounding error of its own.
            let position = (case.options.start + y.len()) as f64
                + largest(&call.sizes(Starts))
                + largest(&call.sizes(Positions));
            let angle = position * f64::EPSILON / Format::of(case.arithmetic()).epsilon;
            vec![constant(16.0 * largest(&call.sizes(X)) * (1.0 + angle))]
        }
        TransposeMatmul | Linear | DynamicQuantMatmul | SparseMatmul => vec![call.product(y)?],
        EltwiseBackward => vec![call.sizes(Gradient) * call.of_slopes(&call.sizes(X))],
        LinearBackward => call.product_gradients()?,
        MhaDense | TransposeMha => call.attention(results, path == Some(Path::Tensor))?,
        MhaDenseBackward => call.attention_gradients(path == Some(Path::Tensor))?,
        DynamicQuant | LayernormalizedSpmm | AttentionBlock => {
            unreachable!("the oracle splits them into simpler operators")
        }
    };
    let epsilon = Format::of(case.arithmetic()).epsilon;
    Ok(in_epsilons.into_iter().map(|bound| bound * epsilon).collect())
}

#[derive(Clone, Copy)]
struct Call<'a> {
    case: &'a Case,
    data: &'a Data,
}

impl Call<'_> {
    /// The values of an input, or zero if the case does not have it.
    fn reals(self, role: Role) -> Reals {
        self.data
            .inputs
            .get(&role)
            .map_or(constant(0.0), |values| values.mapv(|value| finite(value.real())))
    }

    fn sizes(self, role: Role) -> Reals {
        self.reals(role).mapv_into(f64::abs)
    }

    /// The axis that the operator works along, and its length.
    fn row(self) -> (usize, usize) {
        let shape = self.case.inputs[&X].shape();
        let axis = self.case.axis(shape.len());
        (axis, shape[axis])
    }

    /// Evaluates the operator on the absolute values of these inputs, and of a product's α and β.
    fn on_sizes(self, roles: &[Role]) -> Result<Vec<Reals>> {
        let (mut case, mut data) = (self.case.clone(), self.data.clone());
        for (_, values) in data.inputs.iter_mut().filter(|(role, _)| roles.contains(role)) {
            values.mapv_inplace(|value| Number::Real(value.size()));
        }
        if roles.contains(&Weight) {
            case.options.scale = case.options.scale.map(f64::abs);
            case.options.beta = case.options.beta.abs();
        }
        Ok(evaluate(&case, &data)?.iter().map(|values| values.mapv(Number::size)).collect())
    }

    /// An element that f32 cannot hold may be rounded twice on its way to another float type.
    fn conversions(self, results: &[Array]) -> Vec<Reals> {
        let (from, has_post) = (self.case.dtype(), !self.case.post.is_empty());
        let bound = |(values, output): (&Array, &super::Operand)| {
            let is_exact = !has_post && (output.dtype == from || output.dtype.is_integer());
            let through = if has_post { self.case.arithmetic() } else { output.dtype.scalar() };
            if is_exact || from == DType::F32 || from.size() < 4 {
                return constant(0.0);
            }
            values.mapv(Number::size) * Format::of(through).epsilon
        };
        let copies = if self.case.operator == KvAppend { 2 } else { 1 };
        results.iter().zip(&self.case.outputs).take(copies).map(bound).collect()
    }

    /// The largest magnitude that an additive mask adds to an exponent.
    fn largest_addition(self) -> f64 {
        let is_added = self.case.inputs.get(&Mask).is_some_and(|mask| mask.dtype != DType::U8);
        if is_added { largest(&self.sizes(Mask)) } else { 0.0 }
    }

    fn product(self, y: Reals) -> Result<Reals> {
        if self.case.dtype().is_integer() {
            // The sums are exact, and so is a bias that is added to them.
            let is_added_later =
                self.case.inputs.get(&Bias).is_some_and(|bias| !bias.dtype.is_integer());
            let bias = if is_added_later { self.sizes(Bias) } else { constant(0.0) };
            return Ok((y
                + bias * 2.0
                + self.sizes(Addend) * (2.0 * self.case.options.beta.abs()))
                * 6.0);
        }
        let magnitude = self.on_sizes(&[X, Weight, XScales, WeightScales, Bias, Addend])?.remove(0);
        Ok(magnitude * (6.0 + of_sum(self.row().1)))
    }

    /// The error of the derivative of the post-ops at inputs of these sizes, in units of ε. The table has no chain whose
    /// first or second derivative exceeds four, nor one that scales its input by more.
    fn of_slopes(self, sizes: &Reals) -> Reals {
        (sizes + 2.0) * (16.0 * self.case.post.len() as f64)
    }

    /// The gradient before the post-ops is rounded to the type of the factors. It also has the errors of the product,
    /// where the derivative is taken.
    fn product_gradients(self) -> Result<Vec<Reals>> {
        let (case, forward) = (self.case, self.case.forward());
        let in_epsilons =
            |dtype| Format::of(dtype).rounding(1.0) / Format::of(case.arithmetic()).epsilon;
        let before_post =
            largest(&Call { case: &forward, ..self }.on_sizes(&[X, Weight, Bias])?[0]);
        let of_product =
            case.inputs.get(&Saved).map_or(6.0 + of_sum(self.row().1), |it| in_epsilons(it.dtype));
        let of_post = if case.post.is_empty() { 0.0 } else { before_post * of_product };
        let of_dz = of_post
            + largest(&self.of_slopes(&constant(before_post)))
            + 2.0 * in_epsilons(case.dtype());
        let (linear, terms) =
            (Case { post: Vec::new(), ..case.clone() }, case.inputs[&Gradient].count());
        let magnitudes = Call { case: &linear, ..self }.on_sizes(&[X, Weight, Gradient])?;
        Ok(magnitudes.into_iter().map(|it| it * (6.0 + of_sum(terms) + of_dz)).collect())
    }

    /// For each element, the mean over all elements that are normalised together with it.
    fn mean(self, reals: &Reals) -> Reals {
        let (axis, len) = self.row();
        if self.case.operator != GroupNorm {
            return summed(reals, axis) / len as f64;
        }
        let others = (1..reals.ndim()).filter(|&other| other != axis);
        let mut means = others
            .fold(reals.clone(), |sums, other| summed(&sums, other) / reals.shape()[other] as f64);
        for mut group in means.axis_chunks_iter_mut(Axis(axis), len / self.case.options.groups) {
            let mean = summed(&group.to_owned(), axis) / group.shape()[axis] as f64;
            group.assign(&mean);
        }
        means
    }

    /// The typical magnitude of each row of a norm. After dividing by it, squares neither overflow nor underflow.
    fn unit_of_rows(self, sizes: &Reals) -> Reals {
        // This keeps the sum of a row from overflowing.
        const HEADROOM: f64 = (1u64 << 24) as f64;
        if self.case.has(Mean) {
            return constant(1.0);
        }
        let floor = self.case.options.epsilon.sqrt().max(f64::MIN_POSITIVE);
        self.mean(&(sizes / HEADROOM)).mapv_into(|mean| (mean * HEADROOM).max(floor))
    }

    fn norm(self) -> Vec<Reals> {
        let (case, (axis, len)) = (self.case, self.row());
        let size = self.sizes(X) + self.sizes(Residual);
        let unit = self.unit_of_rows(&size);
        let (x, size) = ((self.reals(X) + self.reals(Residual)) / &unit, size / &unit);
        let (mean, mean_size) = match case.operator {
            RmsNorm | RmsNormBackward => (constant(0.0), constant(0.0)),
            _ if case.has(Mean) => (self.reals(Mean), self.sizes(Mean)),
            _ => (self.mean(&x), self.mean(&size)),
        };
        let centred = (x - mean).mapv_into(f64::abs);
        let variance = if case.has(Variance) {
            self.reals(Variance)
        } else {
            self.mean(&(&centred * &centred))
        };
        let deviation = (variance + case.options.epsilon / &unit / &unit).mapv_into(f64::sqrt);
        // Subtracting the mean cancels digits. The error may grow with mean / deviation, but not with its square.
        let normalized =
            (size + &mean_size + centred * (&mean_size / &deviation + 1.0)) / &deviation;
        let along = |role: Role, absent: f64| match case.has(role) {
            true => array(
                &Vec::from_iter(
                    (0..normalized.ndim()).map(|other| if other == axis { len } else { 1 }),
                ),
                self.sizes(role),
            ),
            false => constant(absent),
        };
        let per_sample = normalized.len() / normalized.shape()[0].max(1);
        let roundings = 8.0
            + of_sum(if case.operator == GroupNorm {
                per_sample / case.options.groups
            } else {
                len
            });
        if !case.has(Gradient) {
            return vec![&normalized * along(Weight, 1.0) * roundings + along(Bias, 0.0) * 2.0];
        }
        let dy = self.sizes(Gradient);
        let weighted = &dy * along(Weight, 1.0);
        let dx = (&normalized * self.mean(&(&weighted * &normalized)) * 2.0
            + self.mean(&weighted)
            + weighted)
            / deviation
            / unit;
        let over_rows = |terms: Reals| {
            let roundings = roundings + of_sum(terms.len() / len.max(1));
            array(&[len], terms.axis_iter(Axis(axis)).map(|channel| channel.sum() * roundings))
        };
        vec![dx * roundings, over_rows(&dy * normalized), over_rows(dy)]
    }
}
