//! Axes of length zero, and views too large to copy.

use manymat::ops::kind::Kind;
use manymat::ops::{self, Block, Comparison, Operator, Pairing, Reduction, SparseWeights};
use manymat::{Any, DType, Error, Queue, Result, Tensor};

use super::support::{INF, NAN, Shorthand, assert_on_each_path, hosts, queues};
use crate::common::reference;

#[track_caller]
fn shape_of(queue: &Queue, operator: Operator<'_, impl Kind, impl Sized>) -> Vec<usize> {
    operator.run_as::<Tensor<Any>>(queue).unwrap().shape()
}

#[test]
fn zero_against_one_broadcasts_to_zero() {
    for queue in &queues().collect::<Vec<_>>() {
        let (none, row, mask) = (queue.zeros([0, 1]), queue.zeros([1, 3]), queue.full([1], 1u8));
        assert_eq!(shape_of(queue, ops::add(&none, &row)), [0, 3]);
        assert_eq!(shape_of(queue, ops::compare(&row, Comparison::Less, &none)), [0, 3]);
        assert_eq!(shape_of(queue, ops::select(&mask, &row, &none)), [0, 3]);
        let (no_items, one_item) = (queue.zeros([0, 2, 2]), queue.zeros([1, 2, 2]));
        assert_eq!(shape_of(queue, ops::transpose_matmul(&one_item, &no_items)), [0, 2, 2]);
    }
}

#[test]
fn every_operator_takes_an_empty_tensor() -> Result<()> {
    for queue in &queues().collect::<Vec<_>>() {
        for shape in [[0, 2, 2, 2], [2, 0, 2, 2], [2, 2, 0, 2], [2, 2, 2, 0]] {
            let (x, square) = (queue.zeros(shape), queue.zeros([shape[3]; 2]));
            let indices = queue.full([shape[2]], 0i32);
            let shapes = [
                shape_of(queue, ops::eltwise(&x)),
                shape_of(queue, ops::div(&x, &x)),
                shape_of(queue, ops::dropout(&x, 0.5, 1)),
                shape_of(queue, ops::softmax(&x, -1)),
                shape_of(queue, ops::log_softmax_backward(&x, &x, 1)),
                shape_of(queue, ops::layer_norm(&x, 2)),
                shape_of(queue, ops::rms_norm(&x, -1).backward(&x)),
                shape_of(queue, ops::group_norm(&x, 1, 2)),
                shape_of(queue, ops::gather(&x, 2, &indices)),
                shape_of(queue, ops::scatter_add(&x, 2, &indices, shape[2])),
                shape_of(queue, ops::linear(&x, &square)),
                shape_of(queue, ops::mha_dense(&x, &x, &x)),
                shape_of(queue, ops::rope(&x, Pairing::Halves, 1e4)),
                ops::mha_dense(&x, &x, &x).backward(&x).run(queue)?.2.shape(),
                ops::kv_append(&x, &x).run(queue)?.1.shape(),
            ];
            assert!(shapes.iter().all(|found| *found == shape), "{shapes:?} for {shape:?}");
        }
        let no_rows = queue.zeros([0, 3]);
        let weights = SparseWeights::from_dense(queue, [4, 3], Block::B4x1, &[1f32; 12])?;
        assert_eq!(shape_of(queue, ops::sparse_matmul(&no_rows, &weights)), [0, 4]);
        assert_eq!(shape_of(queue, ops::argmax(&no_rows, 1)), [0]);
        assert_eq!(shape_of(queue, ops::iota(DType::I32, 0, 0, 1)), [0]);
        assert_eq!(ops::dynamic_quant(&no_rows).run(queue)?.1.shape(), [0, 1]);
    }
    Ok(())
}

#[test]
fn empty_sums_are_written_as_zero() -> Result<()> {
    for queue in &queues().collect::<Vec<_>>() {
        let (x, bias) = (queue.zeros([2, 0]), queue.vector(&[1f32, 2.]));
        assert_on_each_path(queue, ops::reduce(&x, 1, Reduction::Sum), [2], [0.; 2]);
        assert_on_each_path(queue, ops::reduce(&x, 1, Reduction::Prod), [2], [1.; 2]);
        assert_on_each_path(queue, ops::linear(&x, &x).bias(&bias), [2, 2], [1., 2., 1., 2.]);

        let (row, no_blocks) = (queue.full([1, 3], NAN), [0f32; 12]);
        let weights = SparseWeights::from_dense(queue, [4, 3], Block::B4x1, &no_blocks)?;
        assert_on_each_path(queue, ops::sparse_matmul(&row, &weights), [1, 4], [0.; 4]);

        let (mut levels, mut scales) = (queue.full([2, 0], 0i8), queue.full([2, 1], NAN));
        ops::dynamic_quant(&x).run_into(queue, (&mut levels, &mut scales))?;
        assert_eq!(queue.read(&scales), [0.; 2]);

        let (no_rows, mut dx) = (queue.zeros([0, 2]), queue.zeros([0, 2]));
        let [mut dweight, mut dbias] = [(); 2].map(|()| queue.full([2], NAN));
        let backward = ops::layer_norm(&no_rows, 1).backward(&no_rows);
        backward.run_into(queue, (&mut dx, &mut dweight, &mut dbias))?;
        assert_eq!([queue.read(&dweight), queue.read(&dbias)], [[0.; 2]; 2]);
    }
    Ok(())
}

#[test]
fn attention_over_no_keys_or_for_no_queries_gives_zeros() -> Result<()> {
    for queue in &queues().collect::<Vec<_>>() {
        let (some, none) = (queue.full([1, 2, 1], 1f32), queue.zeros([1, 0, 1]));
        assert_on_each_path(queue, ops::mha_dense(&some, &none, &none), [1, 2, 1], [0.; 2]);
        let (_, log_sum_exp): (Tensor<f32>, Tensor<f32>) =
            ops::mha_dense(&some, &none, &none).run_as(queue)?;
        assert_eq!(queue.read(&log_sum_exp), [-INF; 2]);

        let mut dq = queue.zeros([1, 0, 1]);
        let [mut dk, mut dv] = [(); 2].map(|()| queue.full([1, 2, 1], NAN));
        let backward = ops::mha_dense(&none, &some, &some).backward(&none);
        backward.run_into(queue, (&mut dq, &mut dk, &mut dv))?;
        assert_eq!([queue.read(&dk), queue.read(&dv)], [[0.; 2]; 2]);
    }
    Ok(())
}

#[test]
fn every_index_is_out_of_range_of_an_empty_table() -> Result<()> {
    for queue in queues() {
        let (table, indices) = (queue.zeros([0]), queue.vector(&[0i64]));
        let (mut out, mut flag) = (queue.full([1], NAN), queue.full([], 0i32));
        ops::gather(&table, 0, &indices).run_into(&queue, (&mut out, &mut flag))?;
        assert_eq!((queue.read(&out), queue.read(&flag)), (vec![0.], vec![1]));
    }
    Ok(())
}

#[test]
fn a_view_too_large_for_the_reference_is_an_error_that_writes_nothing() -> Result<()> {
    let queue = reference();
    let (one, mut out) = (queue.full([1, 1, 1], 1f32), queue.full([1, 1, 1], 7f32));
    let vast = one.view().broadcast_to([1, 1 << 50, 1])?;
    let outcomes = [
        ops::reduce(vast, 1, Reduction::Sum).run_into(&queue, out.view_mut().select(0, 0)?),
        ops::transpose_matmul(vast.transpose(1, 2)?, vast).run_into(&queue, &mut out),
        ops::mha_dense(&one, vast, vast).run_into(&queue, &mut out),
    ];
    for outcome in outcomes {
        assert!(matches!(outcome, Err(Error::HostMemory { .. })), "{outcome:?}");
    }
    assert_eq!(queue.read(&out), [7.]);
    for queue in hosts() {
        let one = queue.full([1, 1, 1], 1f32);
        let vast = one.view().broadcast_to([1, 1 << 50, 1])?;
        assert_eq!(queue.eval(ops::gather(vast, 1, &queue.vector(&[1i64 << 49]))), [1.]);
    }
    Ok(())
}
