//! The cell of an operator, and the least work that it takes.

use anyhow::{Result, bail, ensure};
use manymat::DType;
use manymat_testkit::operators::{Case, Family, Operand, Operator, Role};

use super::Sizing;
use super::cases::{GROUPS, Parameters, QUERY_HEADS_PER_KEY_HEAD};
use crate::bench::form::Form;
use crate::bench::row::{Dimensions, Tensor, Work};
use crate::bench::shapes::check_size;
use crate::bench::timing::Clock;

/// Which indices of an axis are in the sample that is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    /// Evenly spaced, from the last to near the first.
    Spread,
    /// The first few, for operators whose results depend on the index.
    First,
    /// The last few, for indices that must be adjacent: the channels of a group or head, and causal queries.
    Last,
}

pub struct Cell {
    pub case: Case,
    /// The same case, cut to a few indices along each axis whose indices are independent of each other.
    pub sample: Case,
    parameters: Parameters,
    size: Vec<usize>,
}

impl Cell {
    /// If `size` does not give the batch, it is chosen so that the operands fill `bytes`.
    pub fn new(
        operator: Operator,
        dtype: DType,
        size: Vec<usize>,
        form: Form,
        bytes: usize,
    ) -> Result<Self> {
        let sizing = Sizing::of(operator, form);
        let (count, lens) = match (sizing, &size[..]) {
            (Sizing::Rows, &[width]) => (None, [width, 1, 1]),
            (Sizing::Lookup, &[width]) => (None, [width, 0, 1]),
            (Sizing::Lookup, &[indices, rows, width]) => (Some(indices), [width, rows, 1]),
            (Sizing::Images, &[channels, height, width]) => (None, [channels, height, width]),
            (Sizing::Product, &[tokens, n, k]) => (Some(tokens), [n, k, 1]),
            (Sizing::Weights, &[n, k]) => (Some(1), [n, k, 1]),
            (Sizing::Heads, &[positions]) => (None, [8, positions, 64]),
            (Sizing::Heads, &[batch, heads, positions, size]) => {
                (Some(batch), [heads, positions, size])
            }
            _ => bail!("its size is {}", sizing.meaning()),
        };
        let unit = match form {
            Form::Nchw | Form::Nhwc => GROUPS,
            Form::DecodeGrouped => QUERY_HEADS_PER_KEY_HEAD,
            _ => 1,
        };
        ensure!(lens[0].is_multiple_of(unit), "{form} needs a multiple of {unit}, not {}", lens[0]);
        ensure!(!dtype.is_complex(), "operators take real types");
        match (sizing, &size[..]) {
            (Sizing::Lookup, &[indices, rows, width]) => {
                check_size(&[indices, width]).and(check_size(&[rows, width]))?;
            }
            _ => check_size(&size)?,
        }
        let mut parameters = Parameters { operator, dtype, form, count: 1, lens, is_sample: false };
        parameters.count = count.unwrap_or_else(|| {
            let [one, two] =
                [1, 2].map(|count| moved_bytes(&Parameters { count, ..parameters }.case()));
            (bytes / (two - one)).max(1)
        });
        Ok(Self::of(parameters, size))
    }

    fn of(parameters: Parameters, size: Vec<usize>) -> Self {
        Self {
            case: parameters.case(),
            sample: Parameters { is_sample: true, ..parameters }.case(),
            parameters,
            size,
        }
    }

    pub fn sampling(&self) -> Sampling {
        match self.case.operator {
            Operator::Iota | Operator::Dropout => Sampling::First,
            Operator::GroupNorm | Operator::AttentionBlock => Sampling::Last,
            _ if self.parameters.form == Form::Causal => Sampling::Last,
            _ => Sampling::Spread,
        }
    }

    /// For a sparse product, the dense one of its size.
    pub fn dense(&self) -> Option<Self> {
        let parameters =
            Parameters { operator: Operator::Linear, form: Form::Plain, ..self.parameters };
        (self.case.operator == Operator::SparseMatmul)
            .then(|| Self::of(parameters, self.size.clone()))
    }

    pub fn work(&self) -> Work {
        let (case, Parameters { dtype, form, count, .. }) = (&self.case, self.parameters);
        let tensor = |operand: &Operand| Tensor {
            dtype: operand.dtype.to_string(),
            shape: operand.shape().to_vec(),
            strides: operand.placement.strides.clone(),
        };
        let inputs = case
            .inputs
            .iter()
            .map(|(role, input)| (format!("{role:?}").to_lowercase(), tensor(input)));
        let flops = self.attention_flops()
            + [case].into_iter().chain(&case.projections).map(product_flops).sum::<f64>();
        Work {
            routine: case.operator.to_string(),
            dtype: dtype.to_string(),
            output: case.outputs[0].dtype.to_string(),
            size: Vec::from_iter(self.size.iter().map(usize::to_string)).join("x"),
            dimensions: Dimensions::Tensors {
                inputs: inputs.collect(),
                outputs: case.outputs.iter().map(tensor).collect(),
            },
            form: form.to_string(),
            count,
            clock: Clock::Device,
            bytes: moved_bytes(case) as f64,
            flops,
            peak: (flops > 0.0 && !case.dtype().is_integer()).then_some(dtype),
        }
    }

    fn attention_flops(&self) -> f64 {
        let Parameters { operator, form, count, lens: [heads, keys, size], .. } = self.parameters;
        let products = match operator {
            Operator::MhaDenseBackward => 5.0,
            _ if operator.is_in(Family::Attention) => 2.0,
            _ => 0.0,
        };
        let queries = match form {
            Form::Decode | Form::DecodeGrouped => 1.0,
            Form::Causal => (keys + 1) as f64 / 2.0,
            _ => keys as f64,
        };
        2.0 * products * queries * (count * heads * keys * size) as f64
    }
}

/// The bytes that move if each input is read once and each result is written once.
fn moved_bytes(case: &Case) -> usize {
    let updated = case.outputs.iter().filter(|_| case.operator == Operator::ScatterAdd);
    let own = case.inputs.values().chain(&case.outputs).chain(updated);
    let projected = case.projections.iter().flat_map(|projection| projection.inputs.values());
    own.chain(projected).map(|operand| operand.count() * operand.dtype.size()).sum()
}

/// Each stored weight is multiplied once for each token.
fn product_flops(case: &Case) -> f64 {
    if !case.operator.is_in(Family::Products) && case.sparsity.is_none() {
        return 0.0;
    }
    let x = case.inputs[&Role::X].shape();
    let products = if case.operator == Operator::LinearBackward { 2.0 } else { 1.0 };
    2.0 * products
        * x[..x.len() - 1].iter().product::<usize>() as f64
        * case.inputs[&Role::Weight].count() as f64
}
