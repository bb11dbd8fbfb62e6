//! Makes the call that a case describes.

use manymat::ops::kind::{Attention, Kind, Matmul, Norm, Rope, SparseMatmul, TakesPost};
use manymat::ops::{self, Description, InPlace, Input, Plan, Projection};
use manymat::{Any, Buffer, Queue, Result, Tensor, TensorMut, TensorView};

use super::Operator::*;
use super::Role::{self, *};
use super::{Backing, Case, Inputs, Memory, Options};

type Of<'a, K> = ops::Operator<'a, K, Tensor<Any>>;
type Planned<'a> = Option<(&'a Plan, &'a mut Buffer<u8>)>;

/// An operator of any kind, for any number of outputs.
trait Call {
    fn describe(&self, outputs: &mut [TensorMut<'_, Any>]) -> Description;
    fn run(
        &self,
        queue: &Queue,
        planned: Planned<'_>,
        outputs: &mut [TensorMut<'_, Any>],
    ) -> Result<()>;
}

/// Evaluates `$body` with the slice `$outputs` as one tensor or a tuple.
macro_rules! as_tuple {
    ($outputs:ident => $body:expr) => {
        match $outputs {
            [$outputs] => $body,
            [a, b] => {
                let $outputs = (a, b);
                $body
            }
            [a, b, c] => {
                let $outputs = (a, b, c);
                $body
            }
            [a, b, c, d] => {
                let $outputs = (a, b, c, d);
                $body
            }
            _ => unreachable!("an operator has one to four outputs"),
        }
    };
}

impl<K: Kind, R> Call for ops::Operator<'_, K, R> {
    fn describe(&self, outputs: &mut [TensorMut<'_, Any>]) -> Description {
        as_tuple!(outputs => self.describe(outputs))
    }

    fn run(
        &self,
        queue: &Queue,
        planned: Planned<'_>,
        outputs: &mut [TensorMut<'_, Any>],
    ) -> Result<()> {
        as_tuple!(outputs => match planned {
            Some((plan, workspace)) => plan.run_with(queue, self, outputs, workspace),
            None => self.run_into(queue, outputs),
        })
    }
}

impl Case {
    /// The description of the call on `memory`.
    pub fn describe(&self, memory: &mut Memory) -> Result<Description> {
        let mut outputs = self.views_mut(&mut memory.outputs)?;
        Ok(Arguments { case: self, inputs: &memory.inputs }.call().describe(&mut outputs))
    }

    /// Enqueues the call, through a plan and its workspace if they are given, or else as a one-line call.
    pub fn call(&self, queue: &Queue, memory: &mut Memory, planned: Planned<'_>) -> Result<()> {
        let mut outputs = self.views_mut(&mut memory.outputs)?;
        Arguments { case: self, inputs: &memory.inputs }.call().run(queue, planned, &mut outputs)
    }

    fn views_mut<'a>(&self, buffers: &'a mut [Buffer<Any>]) -> Result<Vec<TensorMut<'a, Any>>> {
        self.outputs
            .iter()
            .zip(buffers)
            .map(|(output, buffer)| output.placement.tensor_mut(buffer))
            .collect()
    }
}

/// Calls each builder method on `$operator`, if its value is `Some`.
macro_rules! given {
    ($operator:expr $(, $method:ident: $value:expr)*) => {{
        let operator = $operator;
        $(let operator = match $value {
            Some(value) => operator.$method(value),
            None => operator,
        };)*
        operator
    }};
}

/// A case with its inputs.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    case: &'a Case,
    inputs: &'a Inputs,
}

impl<'a> Arguments<'a> {
    pub(super) fn optional(self, role: Role) -> Option<TensorView<'a, Any>> {
        self.case.has(role).then(|| self.view(role))
    }

    fn view(self, role: Role) -> TensorView<'a, Any> {
        let input = &self.case.inputs[&role];
        let owner = if let Backing::With(owner) = input.backing { owner } else { role };
        input.placement.tensor(&self.inputs.buffers[&owner]).expect("a buffer holds its operand")
    }

    pub(super) fn input(self, role: Role) -> Input<'a, Any> {
        if self.case.inputs[&role].backing == Backing::Output {
            InPlace.into()
        } else {
            self.view(role).into()
        }
    }

    fn projection(self, index: usize) -> Self {
        Self { case: &self.case.projections[index], inputs: &self.inputs.projections[index] }
    }

    fn chained<K: TakesPost, R>(
        self,
        operator: ops::Operator<'a, K, R>,
    ) -> ops::Operator<'a, K, R> {
        let steps = self.case.post.iter().enumerate();
        steps.fold(operator, |operator, (index, step)| operator.then(step.post(self, Post(index))))
    }

    fn finished<K: TakesPost + 'a, R: 'a>(
        self,
        operator: ops::Operator<'a, K, R>,
    ) -> Box<dyn Call + 'a> {
        Box::new(self.chained(operator))
    }

    fn call(self) -> Box<dyn Call + 'a> {
        let Options { axis, scale, start, batch_axes, pairing, .. } = self.case.options;
        let (options, out) = (&self.case.options, &self.case.outputs[0]);
        let (view, input, optional) =
            (|role| self.view(role), |role| self.input(role), |role| self.optional(role));
        match self.case.operator {
            Eltwise => self.finished(ops::eltwise(input(X))),
            EltwiseBackward => {
                Box::new(self.chained(ops::eltwise(input(X))).backward(input(Gradient)))
            }
            Add => self.finished(given!(ops::add(input(X), input(Other)), alpha: scale)),
            Sub => self.finished(given!(ops::sub(input(X), input(Other)), alpha: scale)),
            Mul => self.finished(given!(ops::mul(input(X), input(Other)), alpha: scale)),
            Div => self.finished(given!(ops::div(input(X), input(Other)), alpha: scale)),
            Compare => Box::new(ops::compare(input(X), options.comparison, input(Other))),
            Select => self.finished(ops::select(input(Mask), input(X), input(Other))),
            Iota => self.finished(ops::iota(out.dtype, out.count(), start, scale.unwrap_or(1.0))),
            Dropout => {
                let [seed, stream] = options.seed_and_stream;
                self.finished(ops::dropout(input(X), options.probability, seed).stream(stream))
            }
            DropoutWithMask => {
                self.finished(ops::dropout_with_mask(input(X), view(Mask), scale.unwrap_or(1.0)))
            }
            Reduce => self.finished(ops::reduce(view(X), axis, options.reduction)),
            Argmax => Box::new(ops::argmax(view(X), axis)),
            Softmax => self
                .finished(given!(ops::softmax(view(X), axis), scale: scale, mask: optional(Mask))),
            LogSoftmax => self.finished(
                given!(ops::log_softmax(view(X), axis), scale: scale, mask: optional(Mask)),
            ),
            SoftmaxBackward => {
                Box::new(given!(ops::softmax_backward(view(X), view(Gradient), axis), scale: scale))
            }
            LogSoftmaxBackward => Box::new(
                given!(ops::log_softmax_backward(view(X), view(Gradient), axis), scale: scale),
            ),
            DynamicQuant => Box::new(ops::dynamic_quant(view(X))),
            LayerNorm | RmsNorm | GroupNorm | LayernormalizedSpmm => self.finished(self.norm()),
            LayerNormBackward | RmsNormBackward => Box::new(self.norm().backward(view(Gradient))),
            Gather => {
                self.finished(ops::gather(view(X), axis, view(Indices)).batch_axes(batch_axes))
            }
            ScatterAdd => Box::new(match &self.inputs.sorted {
                Some(sorted) => ops::scatter_add_sorted(view(X), axis, sorted),
                None => ops::scatter_add(view(X), axis, view(Indices), self.case.scattered_len())
                    .batch_axes(batch_axes),
            }),
            super::Operator::Rope => self.positioned(ops::rope(input(X), pairing, options.theta)),
            RopeWithTables => {
                self.positioned(ops::rope_with_tables(input(X), pairing, view(Cos), view(Sin)))
            }
            KvAppend => Box::new(
                given!(ops::kv_append(view(K), view(V)).start(start), starts: optional(Starts)),
            ),
            TransposeMatmul | Linear => self.finished(self.product()),
            LinearBackward => Box::new(
                given!(self.chained(self.product()).backward(view(Gradient)), saved: optional(Saved)),
            ),
            DynamicQuantMatmul => {
                let product = ops::dynamic_quant_matmul(
                    view(X),
                    view(XScales),
                    view(Weight),
                    view(WeightScales),
                );
                self.finished(self.with_terms(product))
            }
            super::Operator::SparseMatmul => self.finished(self.sparse_product()),
            MhaDense | TransposeMha | AttentionBlock => self.finished(self.attention()),
            MhaDenseBackward => {
                let backward = self.attention().backward(view(Gradient));
                Box::new(if self.case.has(Saved) {
                    backward.saved(view(Saved), view(SavedLog))
                } else {
                    backward
                })
            }
        }
    }

    fn norm(self) -> Of<'a, Norm> {
        let Options { axis, groups, epsilon, .. } = self.case.options;
        let residual = self.optional(Residual);
        let norm = match self.case.operator {
            LayernormalizedSpmm => {
                let inner = self.projection(0);
                ops::layernormalized_spmm(
                    inner.chained(inner.sparse_product()),
                    self.view(Residual),
                )
            }
            RmsNorm | RmsNormBackward => {
                given!(ops::rms_norm(self.view(X), axis), residual: residual)
            }
            GroupNorm => given!(ops::group_norm(self.view(X), axis, groups), residual: residual),
            _ => given!(ops::layer_norm(self.view(X), axis), residual: residual),
        };
        let norm =
            given!(norm.epsilon(epsilon), weight: self.optional(Weight), bias: self.optional(Bias));
        if self.case.has(Mean) {
            norm.statistics(self.view(Mean), self.view(Variance))
        } else {
            norm
        }
    }

    fn positioned(self, rope: Of<'a, Rope>) -> Box<dyn Call + 'a> {
        let rope = rope.start(self.case.options.start);
        let rope = if self.case.options.is_inverse { rope.inverse() } else { rope };
        Box::new(given!(rope, starts: self.optional(Starts), positions: self.optional(Positions)))
    }

    fn product(self) -> Of<'a, Matmul> {
        let multiply = if matches!(self.case.operator, Linear | LinearBackward) {
            ops::linear
        } else {
            ops::transpose_matmul
        };
        let product = self.with_terms(multiply(self.view(X), self.view(Weight)));
        if self.case.has(XScales) {
            product.scales(self.view(XScales), self.view(WeightScales))
        } else {
            product
        }
    }

    fn with_terms<R>(self, product: ops::Operator<'a, Matmul, R>) -> ops::Operator<'a, Matmul, R> {
        let Options { scale, beta, zero_points: [a, b], .. } = self.case.options;
        let product = given!(product.zero_points(a, b), alpha: scale, bias: self.optional(Bias));
        if self.case.has(Addend) { product.plus(beta, self.input(Addend)) } else { product }
    }

    fn sparse_product(self) -> Of<'a, SparseMatmul> {
        let weights = self.inputs.sparse.as_ref().expect("a sparse case has sparse weights");
        let product =
            ops::sparse_matmul(self.view(X), weights).zero_point(self.case.options.zero_points[0]);
        given!(product, scales: self.optional(WeightScales), bias: self.optional(Bias))
    }

    fn projected(self) -> Projection<'a> {
        match self.case.sparsity {
            Some(_) => self.chained(self.sparse_product()).into(),
            None => self.chained(self.product()).into(),
        }
    }

    fn attention(self) -> Of<'a, Attention> {
        let Options {
            scale, causal, window, soft_cap, probability, heads: [heads, key_heads], ..
        } = self.case.options;
        let attention = match self.case.operator {
            AttentionBlock => {
                let [q, k, v] = [0, 1, 2].map(|index| self.projection(index).projected());
                ops::attention_block(q, k, v, heads, key_heads)
            }
            TransposeMha => ops::transpose_mha(self.view(Q), self.view(K), self.view(V)),
            _ => ops::mha_dense(self.view(Q), self.view(K), self.view(V)),
        };
        let attention = given!(attention, scale: scale, causal: causal, soft_cap: soft_cap);
        let mut attention =
            given!(attention, mask: self.optional(Mask), key_counts: self.optional(KeyCounts));
        if let Some([before, after]) = window {
            attention = attention.window(before, after);
        }
        if let Some(seeds) = self.optional(Seeds) {
            attention = attention.dropout(probability, seeds);
        }
        if self.case.has(QueryOffsets) {
            attention = attention.offsets(self.view(QueryOffsets), self.view(KeyOffsets));
        }
        if self.case.has(QScales) {
            attention.scales(self.view(QScales), self.view(KScales), self.view(VScales))
        } else {
            attention
        }
    }
}
