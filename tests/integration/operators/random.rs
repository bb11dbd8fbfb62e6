//! Seeded random calls, most of them valid or nearly so. Each must run or return an error, and none may panic.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use DType::{BF16, C32, F32, F64, I8, I32, I64, U8, U16};
use fastrand::Rng;
use manymat::interop::bindings::Interrupt;
use manymat::ops::kind::{Kind, TakesPost};
use manymat::ops::{self, Block, Causal, Operator, Pairing, Post, Reduction, SparseWeights};
use manymat::{Any, DType, Error, Queue, Result, Tensor, TensorView};

use super::support::Shorthand;
use crate::common::{host, queues, reference};

const TYPES: [DType; 9] = [BF16, F32, F64, C32, I8, U8, U16, I32, I64];
/// Views start near the middle of a pool, so they cannot reach either end.
const POOL_LEN: usize = 256;
/// Larger than the address space, so that allocating it fails even with overcommit. Only a view with a zero stride
/// can be this long.
const HUGE: usize = 1 << 48;

struct Fuzzer {
    rng: RefCell<Rng>,
    /// The reference runs each call first, since it refuses those that are too large to finish.
    queue: Queue,
    host: Queue,
    /// Queues on the devices under test. They only choose paths for the valid calls, which compiles nothing.
    planners: Vec<Queue>,
    /// A tensor of small numbers for each type. Every view points into one of them.
    pools: [Tensor<Any>; TYPES.len()],
}

impl Fuzzer {
    fn new() -> Self {
        let (queue, mut rng) = (reference(), Rng::with_seed(1));
        let numbers = queue.vector(&[(); POOL_LEN].map(|()| rng.i32(-1..5)));
        let pools = TYPES.map(|dtype| {
            let mut pool = Tensor::zeros_of(&queue, dtype, [POOL_LEN]).unwrap();
            if !dtype.is_complex() {
                ops::eltwise(&numbers).run_into(&queue, &mut pool).unwrap();
            }
            pool
        });
        Self { rng: rng.into(), queue, host: host(), planners: queues().collect(), pools }
    }

    fn below(&self, end: usize) -> usize {
        self.rng.borrow_mut().usize(..end)
    }

    fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn len(&self) -> usize {
        if self.below(25) == 0 { HUGE } else { self.pick(&[0, 1, 1, 2, 2, 2, 3, 4, 4]) }
    }

    fn shape(&self, ranks: RangeInclusive<usize>) -> Vec<usize> {
        let rank = self.rng.borrow_mut().usize(ranks);
        (0..rank).map(|_| self.len()).collect()
    }

    fn axis(&self) -> isize {
        self.pick(&[-4, -2, -1, -1, 0, 1, 1, 2])
    }

    fn real(&self) -> f64 {
        self.pick(&[0.0, 0.5, 1.0, 1.0, 2.0, -1.0, f64::NAN, f64::INFINITY])
    }

    /// A view with random strides, which occasionally has another type or shape than the requested one.
    fn view(&self, dtype: DType, shape: &[usize]) -> Result<TensorView<'_, Any>> {
        let dtype = if self.below(20) == 0 { self.pick(&TYPES) } else { dtype };
        let shape = if self.below(20) == 0 { self.shape(0..=8) } else { shape.to_vec() };
        let stride = |&len: &usize| if len == HUGE { 0 } else { self.below(7) as isize - 3 };
        let pool = self.pools.iter().find(|pool| pool.dtype() == dtype).unwrap();
        let strides: Vec<_> = shape.iter().map(stride).collect();
        TensorView::from_parts(pool.buffer(), POOL_LEN / 2 + self.below(4), shape, strides)
    }

    /// A view that broadcasts to `shape`.
    fn smaller(&self, dtype: DType, shape: &[usize]) -> Result<TensorView<'_, Any>> {
        let last_axes = &shape[self.below(shape.len() + 1)..];
        self.view(dtype, &last_axes.iter().map(|&len| self.pick(&[len, 1])).collect::<Vec<_>>())
    }

    fn maybe<T>(&self, value: T, option: impl FnOnce(T) -> Result<T>) -> Result<T> {
        if self.below(3) == 0 { option(value) } else { Ok(value) }
    }

    /// Runs `operator` with one to three outputs.
    fn run(&self, operator: Operator<'_, impl Kind, impl Sized>) -> Result<()> {
        type Out = Tensor<Any>;
        let outputs = self.pick(&[1, 1, 1, 2, 2, 3]);
        let run_on = |queue| {
            Ok(match outputs {
                1 => operator.describe(&mut operator.run_as::<Out>(queue)?),
                2 => {
                    let (mut a, mut b): (Out, Out) = operator.run_as(queue)?;
                    operator.describe((&mut a, &mut b))
                }
                _ => {
                    let (mut a, mut b, mut c): (Out, Out, Out) = operator.run_as(queue)?;
                    operator.describe((&mut a, &mut b, &mut c))
                }
            })
        };
        let _ = run_on(&self.queue).inspect_err(|_: &Error| {
            // The host would start a call that is only too large, so it is told to stop.
            let interrupt = Interrupt::default();
            interrupt.raise();
            drop(interrupt.run(|| run_on(&self.host)));
        })?;
        let description = run_on(&self.host).expect("the host runs what the reference runs");
        description.plan(&self.host).expect("what has run can be planned");
        // A device may lack a type or a path, but must say so.
        self.planners.iter().try_for_each(|queue| description.implementations(queue).map(drop))
    }

    fn run_with_post<'a>(
        &'a self,
        operator: Operator<'a, impl TakesPost, impl Sized>,
    ) -> Result<()> {
        let operator = self.maybe(operator, |op| Ok(op.then(Post::mul(self.view(F32, &[1])?))))?;
        let quantize = Post::quantize(self.pick(&[I8, U8]), self.real(), self.pick(&[0, 200]));
        self.run(self.maybe(operator, |op| Ok(op.then(quantize)))?)
    }
}

fn elementwise(d: &Fuzzer) -> Result<()> {
    let (dtype, shape) = (d.pick(&TYPES), d.shape(0..=4));
    let (x, other) = (d.view(dtype, &shape)?, d.smaller(dtype, &shape)?);
    match d.below(6) {
        0 => d.run_with_post(ops::eltwise(x)),
        1 => d.run_with_post(d.pick(&[ops::add, ops::mul, ops::div])(other, x).alpha(d.real())),
        2 => d.run_with_post(ops::select(d.smaller(U8, &shape)?, x, other)),
        3 => d.run_with_post(ops::iota(dtype, d.len(), d.real(), u64::MAX)),
        4 => d.run_with_post(ops::dropout(x, d.real(), 1)),
        _ => d.run_with_post(ops::dropout_with_mask(x, other, d.real())),
    }
}

fn rows(d: &Fuzzer) -> Result<()> {
    let (shape, axis) = (d.shape(0..=4), d.axis());
    let (x, mask) =
        (d.view(d.pick(&[BF16, F32, F64]), &shape)?, d.smaller(d.pick(&[U8, F32]), &shape)?);
    match d.below(5) {
        0 => d.run_with_post(ops::reduce(x, axis, d.pick(&[Reduction::Sum, Reduction::Min]))),
        1 => d.run(ops::argmax(x, axis)),
        2 => {
            d.run_with_post(d.maybe(ops::softmax(x, axis).scale(d.real()), |op| Ok(op.mask(mask)))?)
        }
        3 => d.run(ops::log_softmax_backward(x, d.view(F32, &shape)?, axis)),
        _ => d.run(ops::dynamic_quant(x)),
    }
}

fn norms(d: &Fuzzer) -> Result<()> {
    let shape = d.shape(1..=4);
    let (x, axis) = (d.view(F32, &shape)?, d.below(shape.len()));
    let norm = match d.below(3) {
        0 => ops::layer_norm(x, axis as isize),
        1 => ops::rms_norm(x, axis as isize),
        _ => ops::group_norm(x, axis as isize, d.len()),
    };
    let norm = d.maybe(norm, |op| Ok(op.weight(d.view(BF16, &[shape[axis]])?)))?;
    let norm = d.maybe(norm, |op| Ok(op.residual(d.smaller(F32, &shape)?)))?;
    let norm = d.maybe(norm, |op| Ok(op.statistics(d.view(F32, &[])?, d.view(F32, &[1])?)))?;
    if d.below(2) == 0 { d.run_with_post(norm) } else { d.run(norm.backward(x)) }
}

fn indexing(d: &Fuzzer) -> Result<()> {
    let [batch, outer, picks, inner] = [(); 4].map(|()| d.shape(0..=1));
    let indices = d.view(d.pick(&[I32, I64]), &[&batch[..], &picks].concat())?;
    let source = |middle| d.view(d.pick(&TYPES), &[&batch[..], &outer, middle, &inner].concat());
    let (axis, len) = ((batch.len() + outer.len()) as isize, [d.len()]);
    if d.below(2) == 0 {
        d.run_with_post(ops::gather(source(&len)?, axis, indices).batch_axes(batch.len()))
    } else {
        d.run(ops::scatter_add(source(&picks)?, axis, indices, len[0]).batch_axes(batch.len()))
    }
}

fn products(d: &Fuzzer) -> Result<()> {
    let (dtype, [depth, cols]) = (d.pick(&[F32, BF16, I8]), [d.len(), d.len()]);
    let a = d.view(dtype, &[d.shape(0..=3), vec![depth]].concat())?;
    let b = d.view(dtype, &[d.shape(0..=1), vec![depth, cols]].concat())?;
    let product = ops::transpose_matmul(a, b).alpha(d.real()).zero_points(d.pick(&[0, 0, 3]), 0);
    let product = d.maybe(product, |op| Ok(op.bias(d.smaller(F32, &[cols])?)))?;
    d.run_with_post(d.maybe(product, |op| Ok(op.plus(d.real(), d.view(F32, &[])?)))?)
}

fn sparse_products(d: &Fuzzer) -> Result<()> {
    let shape = [4 * d.below(3), d.below(3)];
    let dense: Vec<_> = (0..shape[0] * shape[1]).map(|_| d.pick(&[0f32, 0., 0., 1.])).collect();
    let weights = SparseWeights::from_dense(&d.queue, shape, Block::B4x1, &dense)?;
    let x = d.view(F32, &[d.shape(0..=2), vec![shape[1]]].concat())?;
    let product = ops::sparse_matmul(x, &weights);
    let (bias, residual) = (d.view(F32, &shape[..1])?, d.smaller(F32, &shape[..1])?);
    let product = d.maybe(product, |op| Ok(op.bias(bias)))?;
    if d.below(2) == 0 {
        d.run(product)
    } else {
        d.run(ops::layernormalized_spmm(product, residual))
    }
}

fn attention(d: &Fuzzer) -> Result<()> {
    let (batch, dtype) = (d.shape(0..=2), d.pick(&[F32, F32, I8]));
    let [key_heads, queries, keys, size, value_size] = [(); 5].map(|()| d.len());
    let heads =
        key_heads * if key_heads == HUGE { 1 } else { d.below(3).min(4 / key_heads.max(1)) };
    let of = |last: [usize; 3]| [&batch[..], &last].concat();
    let q = d.view(dtype, &of([heads, queries, size]))?;
    let k = d.view(dtype, &of([key_heads, keys, size]))?;
    let v = d.view(dtype, &of([key_heads, keys, value_size]))?;
    let mha = match d.below(6) {
        0 => ops::transpose_mha(q, k, v),
        1 => {
            let [q, k, v] =
                [(); 3].map(|()| ops::transpose_matmul(q, k.transpose(-1, 0).unwrap_or(k)));
            return d.run_with_post(ops::attention_block(q, k, v, d.len(), d.len()));
        }
        _ => ops::mha_dense(q, k, v),
    };
    let mask = d.smaller(d.pick(&[U8, F32]), &of([heads, queries, keys]))?;
    let mha = d.maybe(mha, |op| Ok(op.mask(mask)))?;
    let mha = d.maybe(mha, |op| Ok(op.causal(d.pick(&[Causal::TopLeft, Causal::BottomRight]))))?;
    let mha = d.maybe(mha, |op| Ok(op.key_counts(d.smaller(I32, &batch)?)))?;
    let scale = d.view(F32, &[])?;
    let mha = d.maybe(mha, |op| Ok(op.scales(scale, d.smaller(F32, &[keys, 1])?, scale)))?;
    let d_out = d.view(F32, &of([heads, queries, value_size]))?;
    if d.below(2) == 0 { d.run_with_post(mha) } else { d.run(mha.backward(d_out)) }
}

fn positions(d: &Fuzzer) -> Result<()> {
    let (shape, start) = (d.shape(3..=4), d.pick(&[0, 0, 1, HUGE, usize::MAX]));
    let (x, rank) = (d.view(F32, &shape)?, shape.len());
    let (starts, given) =
        (d.smaller(I64, &shape[..rank - 3])?, d.smaller(I32, &shape[..rank - 1])?);
    let (table, pairing) = (d.view(F32, &[d.len(), shape[rank - 1] / 2])?, Pairing::Halves);
    let rope = match d.below(3) {
        0 => return d.run(d.maybe(ops::kv_append(x, x).start(start), |op| Ok(op.starts(starts)))?),
        1 => ops::rope(x, pairing, d.real()),
        _ => ops::rope_with_tables(x, pairing, table, table),
    };
    let rope = d.maybe(rope.start(start), |op| Ok(op.starts(starts)))?;
    d.run(d.maybe(rope, |op| Ok(op.positions(given)))?)
}

#[test]
fn random_calls_run_or_are_refused() {
    const CALLS: usize = 2000;
    let dice = Fuzzer::new();
    let families =
        [elementwise, rows, norms, indexing, products, sparse_products, attention, positions];
    for (index, family) in families.into_iter().enumerate() {
        let ran = (0..CALLS).filter(|_| family(&dice).is_ok()).count();
        assert!((CALLS / 25..CALLS).contains(&ran), "family {index} ran {ran} of {CALLS} calls");
    }
}
