//! The operators in double precision, which the [reference device](super::device) runs.
//!
//! Each copies its operands into row-major arrays, computes, and copies the results back. All reads
//! come before the first write, so an operand may be the output, and a failure leaves that untouched.

mod attention;
mod elementwise;
mod index;
mod matmul;
mod memory;
mod norm;
mod philox;
mod position;
mod post;
mod rows;

use manymat_device::process::with_thread_pool;
use rayon::iter::Either;
use rayon::prelude::*;

use crate::problem::call::Chunk;
use crate::problem::ops::{Id, Op, Place, Problem, Scalar, ScalarId, Stage};
use crate::view::{Axes, Axis, zeroed_vec};
use crate::{DType, Element, Result};
use memory::Word;

/// Runs checked stages on the host device's memory.
pub(crate) fn run(problem: &Problem, chunk: &Chunk<'_>) -> Result<()> {
    problem.stages.iter().filter(|stage| !stage.is_empty()).try_for_each(|stage| {
        with_thread_pool(|| {
            Job { stage, scalars: &chunk.call.scalars[stage.first_scalar..], chunk }.run()
        })
    })
}

/// A stage with its scalars and memory.
struct Job<'a> {
    stage: &'a Stage,
    scalars: &'a [Scalar],
    chunk: &'a Chunk<'a>,
}

impl Job<'_> {
    fn run(&self) -> Result<()> {
        match self.stage.op {
            Op::Eltwise(kind) => elementwise::eltwise(self, kind),
            Op::EltwiseBackward(kind) => post::backward(self, kind),
            Op::Binary(kind) => elementwise::binary(self, kind),
            Op::Select(kind) => elementwise::select(self, kind),
            Op::Iota(kind) => elementwise::iota(self, kind),
            Op::Dropout(kind) => elementwise::dropout(self, kind),
            Op::Reduce(kind) => rows::reduce(self, kind),
            Op::Softmax(kind) => rows::softmax(self, kind),
            Op::SoftmaxBackward(kind) => rows::softmax_backward(self, kind),
            Op::DynamicQuant(kind) => rows::dynamic_quant(self, kind),
            Op::Norm(kind) => norm::forward(self, kind),
            Op::NormBackward(kind) => norm::backward(self, kind),
            Op::Gather(kind) => index::gather(self, kind),
            Op::ScatterAdd(kind) => index::scatter_add(self, kind),
            Op::SortIndices(kind) => index::sort_indices(self, kind),
            Op::Matmul(kind) => matmul::dense(self, kind),
            Op::MatmulBackward(_) => {
                unreachable!("a problem has the stages that it is composed of")
            }
            Op::SparseMatmul(kind) => matmul::sparse(self, kind),
            Op::Attention(kind) => attention::forward(self, kind),
            Op::AttentionBackward(kind) => attention::backward(self, kind),
            Op::Rope(kind) => position::rope(self, kind),
            Op::KvAppend(kind) => position::kv_append(self, kind),
        }
    }

    /// The first output.
    fn out(&self) -> Place {
        self.stage.outputs[0]
    }

    /// An operand, broadcast to the first output.
    fn broadcast(&self, id: Id) -> Result<Place> {
        self.stage.broadcast(id, &self.out().shape())
    }

    fn real(&self, id: ScalarId) -> f64 {
        self.scalars[id.0].real()
    }

    fn integer(&self, id: ScalarId) -> i128 {
        self.scalars[id.0].integer()
    }

    /// Whether elements of `source` reach the first output bit for bit.
    fn copies(&self, source: Id) -> bool {
        self.stage.post.is_empty() && self.stage[source].dtype == self.out().dtype
    }

    /// Sets the flag, which is output `index`, if the caller gave one.
    fn raise_flag(&self, index: usize) {
        if let Some(&flag) = self.stage.outputs.get(index) {
            self.write::<Word>(flag, &[1]);
        }
    }
}

/// `place` with axis `from` moved to position `to`. The other axes keep their order.
fn moved(place: Place, from: usize, to: usize) -> Place {
    let swap_with_next = |place: Place, axis| place.swapped(axis, axis + 1);
    let onwards = (from..to).fold(place, swap_with_next);
    (to..from).rev().fold(onwards, swap_with_next)
}

/// The last `rank` axes of `place`, at the row-major `index` of the others.
fn item(place: Place, rank: usize, index: usize) -> Result<Place> {
    let (outer, inner) = place.axes().split_at(place.rank() - rank);
    let [distance] = Axis::offsets(&outer.iter().rev().copied().collect::<Axes>(), index);
    let offset = place.offset.wrapping_add_signed(distance);
    Place { offset, ..place }.with_axes(inner.iter().copied())
}

/// The number of elements that `place` has without its last `rank` axes.
fn item_count(place: Place, rank: usize) -> usize {
    Axis::count(&place.axes()[..place.rank() - rank])
}

/// The array whose element i is `element(i)`.
fn tabulate<V: Element>(len: usize, element: impl Fn(usize) -> V) -> Result<Vec<V>> {
    let mut values = zeroed_vec(len)?;
    values.iter_mut().enumerate().for_each(|(index, value)| *value = element(index));
    Ok(values)
}

/// Row `index` of rows of `len` elements.
fn row<T>(values: &[T], len: usize, index: usize) -> &[T] {
    &values[index * len..][..len]
}

/// `values` as `count` equal parts. Unlike chunks, they may be empty.
fn parts<T: Send>(values: &mut [T], count: usize) -> impl IndexedParallelIterator<Item = &mut [T]> {
    match values.len().checked_div(count) {
        Some(len @ 1..) => Either::Left(values.par_chunks_mut(len)),
        _ => Either::Right((0..count).into_par_iter().map(|_| Default::default())),
    }
}

/// Neumaier's compensated sum. In a plain sum of many equal terms, the rounding errors would all have one sign, and
/// would exceed those of the `f64` results that it checks.
fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, lost) = terms.into_iter().fold((0f64, 0.0), |(sum, lost), term| {
        let (larger, smaller) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
        (sum + term, lost + ((larger - (sum + term)) + smaller))
    });
    if sum.is_finite() { sum + lost } else { sum }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum(a.iter().zip(b).map(|(a, b)| a * b))
}

/// y += α·x
fn add_scaled(y: &mut [f64], alpha: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += alpha * x);
}

/// Rounds `value` to the precision of a kernel for `dtype`. This is for the few steps in which the last bit decides an
/// integer result.
fn as_computed(value: f64, dtype: DType) -> f64 {
    if dtype == DType::F64 { value } else { (value as f32).into() }
}
