//! Computes a case's expected results: its operator by the reference, and then each post-op.

use std::sync::LazyLock;

use manymat::{DType, Path, Queue, Result};
use ndarray::{Axis, Dimension};

use super::chain::{Evaluation, ties_within};
use super::number::{Reals, finite};
use super::{Array, Case, Data, Memory, Number, Operand, Operator, Role, array, bounds, download};
use crate::Failure;
use crate::verify::Format;

static REFERENCE: LazyLock<Queue> = LazyLock::new(|| {
    manymat::reference::device().and_then(|device| device.queue()).expect("there is always a host")
});

/// A result before it is stored, and the error bound of each element.
#[derive(Clone)]
struct Estimate {
    values: Array,
    errors: Reals,
}

/// The expected results of a case on some data.
pub struct Expected {
    estimates: Vec<Estimate>,
    dtypes: Vec<DType>,
    arithmetic: DType,
}

impl Expected {
    /// Computes them by the reference. `path` is the path under test, if that is known.
    pub fn new(case: &Case, data: &Data, path: Option<Path>) -> Result<Self> {
        let dtypes = case.outputs.iter().map(|output| output.dtype).collect();
        Ok(Self { estimates: estimates(case, data, path)?, dtypes, arithmetic: case.arithmetic() })
    }

    /// Returns the largest ratio of an error to its bound, or describes the first element that exceeds its bound.
    pub fn error_ratio(&self, results: &[Array]) -> Result<f64, Failure> {
        let (mut worst, mut first, mut wrong) = (0.0, None, 0);
        for (output, (estimate, results)) in self.estimates.iter().zip(results).enumerate() {
            let dtype = self.dtypes[output];
            let flushed = min_normal(dtype).max(min_normal(self.arithmetic));
            let elements = results.iter().zip(&estimate.values).zip(&estimate.errors).enumerate();
            for (position, ((&found, &expected), &error)) in elements {
                if found == expected.rounded(dtype) {
                    continue;
                }
                let bound = match finite(error) {
                    error if error == 0.0 || dtype.is_integer() => error,
                    // The value that is rounded for storing already has the error, and a device may flush subnormals.
                    error => error + Format::of(dtype).rounding(expected.size() + error) + flushed,
                };
                let ratio = (found.real() - expected.real()).abs() / bound;
                let ratio = if ratio.is_nan() { f64::INFINITY } else { ratio };
                worst = ratio.max(worst);
                if ratio > 1.0 {
                    wrong += 1;
                    first.get_or_insert_with(|| {
                        let index = ndarray::indices(results.shape())
                            .into_iter()
                            .nth(position)
                            .unwrap_or_default();
                        format!(
                            "output {output} at {:?} is {found}, not {expected} ± {bound:.1e}",
                            index.slice()
                        )
                    });
                }
            }
        }
        let all: usize = results.iter().map(Array::len).sum();
        first.map_or(Ok(worst), |first| {
            Err(Failure::Wrong(worst, format!("{first}; {wrong} of {all} are wrong")))
        })
    }
}

/// The smallest normal number of the type in which `dtype` is computed.
fn min_normal(dtype: DType) -> f64 {
    if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

fn estimates(case: &Case, data: &Data, path: Option<Path>) -> Result<Vec<Estimate>> {
    let mut results = match case.operator {
        Operator::DynamicQuant => {
            let values = data.inputs[&Role::X].clone();
            vec![Estimate { errors: Reals::zeros(values.shape()), values }]
        }
        Operator::LayernormalizedSpmm => normalized_product(case, data)?,
        Operator::AttentionBlock => attention_block(case, data, path)?,
        _ => before_post(case, data, path)?,
    };
    let plain = case.keeps_plain_result().then(|| results[0].clone());
    // A gradient has its post-ops within it.
    for index in (0..case.post.len()).filter(|_| !case.has(Role::Gradient)) {
        results[0] = after_step(case, data, index, &results[0])?;
    }
    if case.quantizes_rows() {
        return quantized_rows(&results[0]);
    }
    Ok(plain.into_iter().chain(results).collect())
}

/// The results of `case` with every float as f64. Only a gradient keeps its post-ops.
pub(super) fn evaluate(case: &Case, data: &Data) -> Result<Vec<Array>> {
    let widened = |operand: &Operand| {
        Operand::new(
            if operand.dtype.is_integer() { operand.dtype } else { DType::F64 },
            operand.shape(),
        )
    };
    let mut wide = case.clone();
    wide.options.is_presorted = false;
    wide.inputs.retain(|role, _| !matches!(role, Role::Saved | Role::SavedLog));
    if !case.has(Role::Gradient) {
        wide.post.clear();
        wide.inputs.retain(|role, _| !matches!(role, Role::Post(_)));
    }
    wide.inputs
        .values_mut()
        .chain(&mut wide.outputs)
        .for_each(|operand| *operand = widened(operand));
    if case.quantizes_rows() || case.keeps_plain_result() {
        wide.outputs.truncate(1);
    }
    if case.quantizes_rows() || !case.post.is_empty() {
        wide.outputs[0].dtype = DType::F64;
    }
    by_reference(&wide, data)
}

/// The outputs of `case` must be dense and row-major.
fn by_reference(case: &Case, data: &Data) -> Result<Vec<Array>> {
    let mut memory = Memory::upload(&REFERENCE, case, data)?;
    case.call(&REFERENCE, &mut memory, None)?;
    let results = case.outputs.iter().zip(&memory.outputs);
    results
        .map(|(output, buffer)| {
            Ok(array(
                output.shape(),
                download(&REFERENCE, buffer)?.into_iter().take(output.count()),
            ))
        })
        .collect()
}

fn before_post(case: &Case, data: &Data, path: Option<Path>) -> Result<Vec<Estimate>> {
    let results = evaluate(case, data)?;
    let mut errors = bounds::of(case, data, &results, path)?.into_iter();
    let estimate = |values: Array| {
        let errors = errors.next().unwrap_or_else(|| Reals::zeros(values.shape()));
        Estimate { errors: spread(&errors, values.shape()), values }
    };
    Ok(results.into_iter().map(estimate).collect())
}

fn spread(reals: &Reals, shape: &[usize]) -> Reals {
    reals.broadcast(shape).expect("it broadcasts to the result").to_owned()
}

/// Runs the reference of `case` on these tensors. The inputs are passed as f64.
fn applied(mut case: Case, inputs: &[(Role, &Array)], outputs: &[Operand]) -> Result<Vec<Array>> {
    case.outputs = outputs.to_vec();
    inputs
        .iter()
        .for_each(|(role, values)| case.input(*role, Operand::new(DType::F64, values.shape())));
    let inputs = inputs.iter().map(|&(role, values)| (role, values.clone())).collect();
    let outputs =
        outputs.iter().map(|output| Array::from_elem(output.shape(), Number::Integer(0))).collect();
    by_reference(&case, &Data { inputs, projections: Vec::new(), outputs })
}

fn after_step(case: &Case, data: &Data, index: usize, before: &Estimate) -> Result<Estimate> {
    let (step, shape) = (case.post[index], before.values.shape());
    let tensor = data.inputs.get(&Role::Post(index));
    let inputs =
        [(Role::X, &before.values)].into_iter().chain(tensor.map(|values| (Role::Post(0), values)));
    let alone = Case { post: vec![step], ..Case::new(Operator::Eltwise) };
    let values =
        applied(alone, &Vec::from_iter(inputs), &[Operand::new(DType::F64, shape)])?.remove(0);
    let tensor = tensor.map(|values| spread(&values.mapv(Number::real), shape));
    let (mut tensor, epsilon) =
        (tensor.iter().flatten().copied(), Format::of(case.arithmetic()).epsilon);
    let errors = before.values.iter().zip(&before.errors).zip(&values).map(|((x, &error), y)| {
        let [x, error, y] = [x.real(), error, y.real()].map(finite);
        // A result that underflows may become zero, and a later square root would magnify that error.
        let underflow = if y.abs() < min_normal(case.arithmetic()) { y.abs() } else { 0.0 };
        step.error(Evaluation { x, error, tensor: tensor.next(), y }, epsilon) + underflow
    });
    Ok(Estimate { errors: array(shape, errors), values })
}

fn quantized_rows(rows: &Estimate) -> Result<Vec<Estimate>> {
    let (last, epsilon) = (Axis(rows.values.ndim() - 1), f64::from(f32::EPSILON));
    let worst =
        rows.errors.fold_axis(last, 0.0, |worst, error| error.max(*worst)).insert_axis(last);
    let outputs =
        [Operand::new(DType::I8, rows.values.shape()), Operand::new(DType::F32, worst.shape())];
    let results = applied(Case::new(Operator::DynamicQuant), &[(Role::X, &rows.values)], &outputs)?;
    let scales = results[1].mapv(Number::size);
    let scale_errors = worst / 127.0 + &scales * (4.0 * epsilon);
    let mut ties = rows.values.mapv(Number::real) / &scales;
    let errors = (&rows.errors + ties.mapv(f64::abs) * 2.0 * &scale_errors) / &scales;
    ties.zip_mut_with(&errors, |value, &error| *value = ties_within(*value, error));
    let estimates = results.into_iter().zip([ties, scale_errors]);
    Ok(estimates.map(|(values, errors)| Estimate { values, errors }).collect())
}

/// Rewrites `case` as a call of `operator`, whose inputs `roles` are the results of the projections.
///
/// The table chooses data that makes these products exact, so that every device rounds them to the same intermediate.
fn unfused(
    case: &Case,
    data: &Data,
    operator: Operator,
    roles: &[Role],
    arrange: impl Fn(Role, Array) -> Array,
) -> Result<(Case, Data)> {
    let (mut outer, mut given) = (Case { operator, ..case.clone() }, data.clone());
    let projections =
        outer.projections.split_off(0).into_iter().zip(given.projections.split_off(0));
    for (&role, (case, data)) in roles.iter().zip(projections) {
        let dtype = case.outputs[0].dtype;
        let values = arrange(
            role,
            estimates(&case, &data, None)?[0].values.mapv(|value| value.rounded(dtype)),
        );
        outer.input(role, Operand::new(dtype, values.shape()));
        given.inputs.insert(role, values);
    }
    Ok((outer, given))
}

fn normalized_product(case: &Case, data: &Data) -> Result<Vec<Estimate>> {
    let (norm, data) = unfused(case, data, Operator::LayerNorm, &[Role::X], |_, values| values)?;
    before_post(&norm, &data, None)
}

/// The case must have exactly one batch axis.
fn attention_block(case: &Case, data: &Data, path: Option<Path>) -> Result<Vec<Estimate>> {
    fn swapped<T: Copy>(values: &ndarray::ArrayD<T>) -> impl Iterator<Item = T> {
        values.view().permuted_axes(vec![0, 2, 1, 3]).into_iter().copied()
    }
    let split_heads = |role: Role, merged: Array| {
        let (heads, [batch, positions, channels]) = (
            case.options.heads[usize::from(role != Role::Q)],
            [0, 1, 2].map(|axis| merged.shape()[axis]),
        );
        let split = array(&[batch, positions, heads, channels / heads], merged.iter().copied());
        array(&[batch, heads, positions, channels / heads], swapped(&split))
    };
    let (mut attention, mut data) =
        unfused(case, data, Operator::MhaDense, &[Role::Q, Role::K, Role::V], split_heads)?;
    data.outputs[0] = split_heads(Role::Q, data.outputs[0].clone());
    attention.outputs[0] = Operand::new(case.outputs[0].dtype, data.outputs[0].shape());
    let (mut results, shape) = (before_post(&attention, &data, path)?, case.outputs[0].shape());
    let Estimate { values, errors } = &results[0];
    results[0] =
        Estimate { values: array(shape, swapped(values)), errors: array(shape, swapped(errors)) };
    Ok(results)
}
