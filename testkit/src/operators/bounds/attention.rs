//! The error bounds of attention and of its gradients, in units of ε.

use manymat::{DType, Result};
use ndarray::Axis;

use super::super::Operator::TransposeMha;
use super::super::Role::{self, *};
use super::super::number::Reals;
use super::super::oracle::evaluate;
use super::super::{Array, Number, Operand, array};
use super::{Call, constant, largest, of_sum, summed};
use crate::verify::Format;

impl Call<'_> {
    pub(super) fn attention(self, results: &[Array], is_tensor: bool) -> Result<Vec<Reals>> {
        let roundings = self.of_probabilities();
        let log_sum_exp = results.get(1).map(|values| values.mapv(Number::size) * 4.0 + roundings);
        let [relative, absolute] = if is_tensor { self.of_narrow_weights() } else { [0.0; 2] };
        let result = self.on_sizes(&[V])?.remove(0) * (roundings + relative) + absolute;
        Ok([result].into_iter().chain(log_sum_exp).collect())
    }

    /// What dropout multiplies the weights that it keeps by.
    fn kept_scale(self) -> f64 {
        if self.case.has(Seeds) { 1.0 / (1.0 - self.case.options.probability) } else { 1.0 }
    }

    /// The axes of a head's elements and of its positions.
    fn head_axes(self) -> [usize; 2] {
        let last = self.case.inputs[&Q].shape().len() - 1;
        if self.case.operator == TransposeMha { [last - 1, last] } else { [last, last - 1] }
    }

    /// The greatest Euclidean length of a head.
    fn longest(self, role: Role) -> f64 {
        let squares = self.reals(role).mapv_into(|value| value * value);
        largest(&squares.sum_axis(Axis(self.head_axes()[0]))).sqrt()
    }

    fn attention_scale(self) -> f64 {
        let size = self.case.inputs[&Q].shape()[self.head_axes()[0]];
        self.case.options.scale.map_or(1.0 / (size as f64).sqrt(), f64::abs)
    }

    /// The error of the softmax-weighted mean over the keys, in units of ε. Most of it comes from the scores.
    fn of_probabilities(self) -> f64 {
        let [size, keys] = self.head_axes().map(|axis| self.case.inputs[&K].shape()[axis]);
        let scales = if self.case.has(QScales) {
            largest(&self.sizes(QScales)) * largest(&self.sizes(KScales))
        } else {
            1.0
        };
        let score = self.attention_scale() * scales * self.longest(Q) * self.longest(K);
        let of_score = if self.case.dtype().is_integer() { 4.0 } else { 4.0 + of_sum(size) };
        let of_cap = if self.case.options.soft_cap.is_some() { 8.0 } else { 0.0 };
        16.0 + score * (of_score + of_cap) + 4.0 * self.largest_addition() + of_sum(keys)
    }

    /// The additional relative and absolute error on tensor cores. Each softmax weight is rounded to 16 bits.
    /// Each block of 16 keys is added to the accumulator with truncation, and those errors do not cancel.
    fn of_narrow_weights(self) -> [f64; 2] {
        /// In f16, the kernel scales the weights to sum to at least this, which reduces the error from subnormals.
        const MIN_SUM: f64 = 128.0;
        let is_f16 = self.case.dtype() == DType::F16;
        let format = Format::of(if is_f16 { DType::F16 } else { DType::BF16 });
        let keys = self.case.inputs[&K].shape()[self.head_axes()[1]] as f64;
        let lost = if is_f16 { keys * format.rounding(0.0) / MIN_SUM } else { 0.0 };
        let epsilon = Format::of(self.case.arithmetic()).epsilon;
        [
            format.rounding(1.0) / epsilon + keys / 16.0,
            lost * self.kept_scale() * largest(&self.sizes(V)) / epsilon,
        ]
    }

    pub(super) fn attention_gradients(self, is_tensor: bool) -> Result<Vec<Reals>> {
        let (gathered, [last, _]) = (self.gathered()?, self.head_axes());
        let value_size = self.case.inputs[&V].shape()[last];
        let (rows, keys) =
            (self.case.inputs[&Gradient].count() / value_size, gathered.shape()[last - 1]);
        let truncations = if is_tensor { rows.max(keys) as f64 / 16.0 } else { 0.0 };
        let roundings = self.of_probabilities() + of_sum(value_size) + of_sum(rows) + truncations;
        // On tensor cores, P and dS are rounded to 16 bits.
        let epsilon = Format::of(self.case.arithmetic()).epsilon;
        let narrow =
            if is_tensor { Format::of(self.case.dtype()).rounding(1.0) / epsilon } else { 0.0 };
        let [of_rows, of_keys] = if is_tensor {
            self.sums_of_d_scores()?.map(|it| it * narrow)
        } else {
            [0.0; 2].map(constant)
        };

        // The error of dS, relative to its weight. A repeated forward pass has rounded its weights too.
        let of_weight =
            2.0 * self.kept_scale() * self.longest(Gradient) * self.longest(V) * roundings;
        let of_weight = self.of_deltas(is_tensor)? / epsilon + of_weight;
        let of_weight = if self.case.has(Saved) { of_weight } else { of_weight + &of_rows };
        let [q, k] = [Q, K].map(|role| self.attention_scale() * largest(&self.sizes(role)));
        let of_dv = self.kept_scale() * largest(&self.sizes(Gradient)) * (roundings + narrow);
        let of_mask = self.case.outputs.get(3).map(|d_mask| {
            let sequences = (gathered.len() / keys) as f64;
            let weights =
                ((rows * keys / d_mask.count()) as f64).min(sequences * largest(&gathered));
            constant(weights * largest(&of_weight))
        });
        let of_dk = (&gathered * largest(&of_weight) + of_keys) * q;
        Ok([(of_weight + of_rows) * k, of_dk, gathered * of_dv]
            .into_iter()
            .chain(of_mask)
            .collect())
    }

    /// The total probability that each key receives. It is V's gradient, if that of the result is all ones.
    fn gathered(self) -> Result<Reals> {
        let (mut case, mut ones) = (self.case.clone(), self.data.clone());
        case.inputs.remove(&Seeds);
        ones.inputs.entry(Gradient).and_modify(|values| values.fill(Number::Real(1.0)));
        let (last, dv) = (self.head_axes()[0], evaluate(&case, &ones)?[2].mapv(Number::size));
        Ok(summed(&dv, last) / dv.shape()[last] as f64)
    }

    /// The error of each row's δ that comes from rounding the result of the forward pass, if that is rounded.
    fn of_deltas(self, is_tensor: bool) -> Result<Reals> {
        let (is_saved, last) = (self.case.has(Saved), self.head_axes()[0]);
        if !is_saved && !is_tensor {
            return Ok(constant(0.0));
        }
        let out = evaluate(&self.case.forward(), self.data)?.remove(0);
        if is_saved {
            let errors = self.reals(Saved) - out.mapv(Number::real);
            return Ok(summed(&(errors * self.reals(Gradient)), last).mapv(f64::abs));
        }
        let errors = out.mapv(|it| 2.0 * Format::of(self.case.dtype()).rounding(it.size()));
        Ok(summed(&(errors * self.sizes(Gradient)), last))
    }

    /// The sums of |dS| over each row's keys, and over each key's rows. dS is the gradient of a mask that is not
    /// broadcast.
    fn sums_of_d_scores(self) -> Result<[Reals; 2]> {
        let (mut case, mut data, [last, _]) =
            (self.case.clone(), self.data.clone(), self.head_axes());
        let [q, k] = [Q, K].map(|role| self.case.inputs[&role].shape());
        let shape = [&q[..last], &[k[last - 1]]].concat();
        let added = |element: Number| match self.case.inputs[&Mask].dtype {
            DType::U8 => Number::Real(if element.real() == 0.0 { f64::NEG_INFINITY } else { 0.0 }),
            _ => element,
        };
        let mask =
            data.inputs.get(&Mask).map_or(array(&[], [Number::Real(0.0)]), |it| it.mapv(added));
        data.inputs
            .insert(Mask, mask.broadcast(&shape[..]).expect("it fits the scores").to_owned());
        // A float mask does not hide a NaN.
        data.inputs.insert(K, self.reals(K).mapv(Number::Real));
        case.input(Mask, Operand::new(DType::F64, &shape));
        case.outputs.splice(3.., [Operand::new(DType::F64, &shape)]);
        data.outputs.splice(3.., [data.inputs[&Mask].clone()]);
        let sizes = evaluate(&case, &data)?[3].mapv(Number::size);
        let by_key_head =
            [&k[..last - 1], &[q[last - 2] / k[last - 2] * q[last - 1], k[last - 1]]].concat();
        let of_keys = array(&by_key_head, sizes.iter().copied()).sum_axis(Axis(last - 1));
        Ok([summed(&sizes, last), of_keys.insert_axis(Axis(last))])
    }
}
