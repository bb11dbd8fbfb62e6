//! The values of a case's tensors, on the host.

use std::collections::BTreeMap;

use fastrand::Rng;
use manymat::DType;
use manymat::ops::Causal;
use ndarray::Axis;

use super::oracle::evaluate;
use super::{Array, Backing, Case, Number, Operand, Operator, Role, array};

/// What a case's tensors hold before the call.
#[derive(Clone)]
pub struct Data {
    /// The values of each input.
    pub inputs: BTreeMap<Role, Array>,
    /// The data of each projection.
    pub projections: Vec<Data>,
    /// The initial values of each output.
    pub outputs: Vec<Array>,
}

fn random(operand: &Operand, rng: &mut Rng) -> Array {
    let axes = operand.shape().iter().zip(&operand.placement.strides);
    let distinct: Vec<_> = axes.map(|(&len, &stride)| if stride == 0 { 1 } else { len }).collect();
    let values = array(&distinct, (0..distinct.iter().product()).map(|_| operand.draw(rng)));
    values.broadcast(operand.shape()).expect("only axes of one differ").to_owned()
}

impl Data {
    /// Draws random values, and poisons each element that is documented not to affect the result.
    pub fn random(case: &Case, rng: &mut Rng) -> Self {
        let outputs: Vec<_> = case.outputs.iter().map(|output| random(output, rng)).collect();
        let inputs = case.inputs.iter().map(|(&role, input)| match input.backing {
            Backing::Output => (role, outputs[0].clone()),
            _ => (role, random(input, rng)),
        });
        let inputs = inputs.collect();
        let projections = case.projections.iter().map(|inner| Self::random(inner, rng)).collect();
        let mut data = Self { inputs, projections, outputs };
        data.sort_offsets();
        if case.options.has_mask_blocks {
            data.form_mask_blocks(case.inputs[&Role::Mask].dtype);
        }
        let mask = case.inputs.get(&Role::Mask).filter(|mask| mask.dtype == DType::U8);
        let mask = mask.map(|_| data.inputs[&Role::Mask].clone());
        match case.operator {
            Operator::Softmax | Operator::LogSoftmax => data.hide_masked(case, mask),
            Operator::MhaDense | Operator::TransposeMha | Operator::MhaDenseBackward => {
                data.hide_keys(case, mask)
            }
            _ => {}
        }
        if case.has(Role::Saved) {
            let results =
                evaluate(&case.forward(), &data).expect("the forward pass takes the same inputs");
            for (role, values) in [Role::Saved, Role::SavedLog].into_iter().zip(results) {
                data.inputs
                    .insert(role, values.mapv(|value| value.rounded(case.inputs[&role].dtype)));
            }
        }
        data
    }

    fn sort_offsets(&mut self) {
        for role in [Role::QueryOffsets, Role::KeyOffsets] {
            self.inputs.entry(role).and_modify(|offsets| {
                let mut sorted = Vec::from_iter(offsets.iter().copied());
                sorted.sort_by(|a, b| a.real().total_cmp(&b.real()));
                *offsets = array(offsets.shape(), sorted);
            });
        }
    }

    /// The blocks are larger than those that the kernels skip, and are not aligned with them.
    fn form_mask_blocks(&mut self, dtype: DType) {
        let [hiding, showing] = match dtype {
            DType::U8 => [0, 1].map(Number::Integer),
            _ => [f64::NEG_INFINITY, 0.0].map(Number::Real),
        };
        let mask = self.inputs.get_mut(&Role::Mask).expect("the case has a mask");
        let last = mask.ndim() - 1;
        for (index, element) in mask.indexed_iter_mut() {
            match (index[last - 1] / 70 + index[last] / 130) % 3 {
                0 => *element = showing,
                1 => *element = hiding,
                _ => {}
            }
        }
    }

    fn hide_masked(&mut self, case: &Case, mask: Option<Array>) {
        if let Some((x, mask)) = self.inputs.get_mut(&Role::X).zip(mask) {
            x.zip_mut_with(&mask, |x, keeps| {
                if keeps.real() == 0.0 {
                    *x = Number::poison(case.dtype());
                }
            });
        }
    }

    /// Poisons keys and values beyond the key counts or the last offset, and keys that no query sees. It needs exactly
    /// one batch axis.
    fn hide_keys(&mut self, case: &Case, mask: Option<Array>) {
        let along = if case.operator == Operator::TransposeMha { 3 } else { 2 };
        let [q, k] = [Role::Q, Role::K].map(|role| case.inputs[&role].shape());
        if q.len() != 4 || q[0] != k[0] {
            return;
        }
        let (counts, scores) =
            (self.inputs.get(&Role::KeyCounts).cloned(), [q[0], q[1], q[along], k[along]]);
        let end = self.inputs.get(&Role::KeyOffsets).and_then(|offsets| offsets.last().copied());
        let mask = mask.as_ref().and_then(|mask| mask.broadcast(scores));
        for (item, key) in (0..q[0]).flat_map(|item| (0..k[along]).map(move |key| (item, key))) {
            let is_beyond = end
                .or(counts.as_ref().map(|counts| counts[[item]]))
                .is_some_and(|end| key as f64 >= end.real());
            let is_future =
                case.options.causal == Some(Causal::TopLeft) && end.is_none() && key >= q[along];
            let is_masked = mask.is_some_and(|mask| {
                mask.slice(ndarray::s![item, .., .., key]).iter().all(|keeps| keeps.real() == 0.0)
            });
            let hidden: &[_] = match (is_beyond, is_future || is_masked) {
                (true, _) => {
                    &[(Role::K, along), (Role::V, along), (Role::KScales, 2), (Role::VScales, 2)]
                }
                (false, true) => &[(Role::K, along)],
                (false, false) => &[],
            };
            for (role, axis) in hidden {
                let has_own = |values: &&mut Array| {
                    values.ndim() == 4
                        && values.shape()[0] == q[0]
                        && values.shape()[*axis] == k[along]
                };
                if let Some(values) = self.inputs.get_mut(role).filter(has_own) {
                    let mut of_key = values.index_axis_mut(Axis(*axis), key);
                    of_key
                        .index_axis_mut(Axis(0), item)
                        .fill(Number::poison(case.inputs[role].dtype));
                }
            }
        }
    }
}
