use manymat::DType::{F16, F32, I8, I32, U8};
use manymat::Result;
use manymat::ops::{self, Block, Post, SparseWeights};

use super::Fault::{self, Argument, Length, NotTaken, Shape, Type};
use super::on_each_device;
use crate::common::host;

#[test]
fn products() {
    on_each_device(&[4, 4], |t, x| {
        let (bytes, unfit, integers) = (&t.of(I8, [4, 4]), &t.of(F32, [3]), &t.of(I32, [4]));
        t.refuses(ops::transpose_matmul(&t.of(F32, []), x), Shape("a"));
        t.refuses(ops::transpose_matmul(x, unfit), Shape("b"));
        t.refuses(ops::transpose_matmul(unfit, x), Shape("b"));
        t.refuses(ops::transpose_matmul(&t.of(F32, [2, 4, 4]), &t.of(F32, [3, 4, 4])), Shape("b"));
        t.refuses(ops::transpose_matmul(&t.of(F32, [1, 1, 1, 1, 1, 4, 4]), x), Shape("a"));
        t.refuses(ops::transpose_matmul(integers, x), NotTaken("a"));
        t.refuses(ops::transpose_matmul(x, bytes), Type("b"));
        t.refuses(ops::transpose_matmul(bytes, x), NotTaken("b"));
        t.refuses(ops::linear(x, unfit), Shape("weight"));
        t.refuses(ops::linear(x, x).zero_points(0, 1), Argument("zero_point"));
        t.refuses(ops::linear(bytes, bytes).zero_points(128, 0), Argument("zero_point"));
        let deep = &t.of(I8, [4, 1 << 17]);
        t.refuses(ops::linear(deep, deep), Shape("x"));
        t.refuses(ops::linear(x, x).bias(integers), NotTaken("bias"));
        t.refuses(ops::linear(x, x).plus(1.0, unfit), Shape("c"));
        t.refuses(ops::dynamic_quant_matmul(bytes, x, bytes, unfit), Shape("b_scales"));

        let weights =
            &SparseWeights::from_dense(t.queue, [4, 4], Block::B4x1, &[1f32; 16]).unwrap();
        t.refuses(ops::sparse_matmul(unfit, weights), Shape("x"));
        t.refuses(ops::sparse_matmul(&t.of(F16, [4, 4]), weights), Type("weights"));
        t.refuses(ops::sparse_matmul(x, weights).zero_point(1), Argument("zero_point"));
        t.refuses(ops::sparse_matmul(x, weights).scales(unfit), Shape("scales"));
        t.refuses(ops::sparse_matmul(x, weights).bias(unfit), Shape("bias"));
        t.refuses(ops::sparse_matmul(x, weights).bias(integers), NotTaken("bias"));
        t.refuses(
            ops::layernormalized_spmm(ops::sparse_matmul(x, weights), unfit),
            Shape("residual"),
        );
    });
}

#[test]
fn malformed_sparse_weights() {
    let queue = host();
    let fault = |outcome: Result<SparseWeights<f32>>| Fault::from(outcome.unwrap_err());
    let of = |starts: &[usize], columns: &[usize], len| {
        fault(SparseWeights::from_blocks(
            &queue,
            [8, 3],
            Block::B4x1,
            starts,
            columns,
            &vec![1.; len],
        ))
    };
    assert_eq!(of(&[0, 2], &[0, 1], 8), Length("starts"));
    assert_eq!(of(&[0, 1, 2], &[0, 1], 7), Length("values"));
    for starts in [[1, 1, 2], [0, 3, 2], [0, 1, 1], [0, 1, usize::MAX]] {
        assert_eq!(of(&starts, &[0, 1], 8), Argument("starts"), "{starts:?}");
    }
    for columns in [[1, 0], [1, 1], [0, 3], [0, 1 << 32]] {
        assert_eq!(of(&[0, 2, 2], &columns, 8), Argument("columns"), "{columns:?}");
    }
    let dense =
        |shape, len| fault(SparseWeights::from_dense(&queue, shape, Block::B4x1, &vec![1.; len]));
    assert_eq!(dense([6, 1], 6), Shape("weights"));
    assert_eq!(dense([1 << 40, 0], 0), Shape("weights"));
    assert_eq!(dense([4, 2], 7), Length("values"));
}

#[test]
fn attention() {
    on_each_device(&[2, 4, 3, 2], |t, x| {
        let (mha, unfit, one) = (|| ops::mha_dense(x, x, x), &t.of(F32, [5]), &t.of(F32, []));
        for keys in [[2, 3, 3, 2], [2, 0, 3, 2], [2, 8, 3, 2], [2, 4, 3, 1], [3, 4, 3, 2]] {
            t.refuses(ops::mha_dense(x, &t.of(F32, keys), &t.of(F32, keys)), Shape("k"));
        }
        for values in [[2, 2, 3, 2], [2, 4, 5, 2]] {
            t.refuses(ops::mha_dense(x, x, &t.of(F32, values)), Shape("v"));
        }
        let (bytes, wide) = (&t.of(U8, [2, 4, 3, 2]), &t.of(I8, [1, 1, 1 << 17]));
        t.refuses(ops::transpose_mha(unfit, x, x), Shape("q"));
        t.refuses(ops::mha_dense(bytes, bytes, bytes), NotTaken("q"));
        t.refuses(ops::mha_dense(x, x, bytes), Type("v"));
        t.refuses(ops::mha_dense(wide, wide, wide), Shape("q"));
        t.refuses(mha().mask(unfit), Shape("mask"));
        t.refuses(mha().mask(&t.of(I32, [3])), NotTaken("mask"));
        t.refuses(mha().key_counts(&t.of(I32, [3])), Shape("key_counts"));
        t.refuses(mha().key_counts(one), NotTaken("key_counts"));
        t.refuses(mha().scales(one, x, one), Shape("k_scales"));
        t.with(2).refuses(mha(), Shape("log_sum_exp"));
        for cap in [0.0, -1.0, 1e300, f64::NAN] {
            t.refuses(mha().soft_cap(cap), Argument("soft_cap"));
        }
        let (seeds, offsets) = (&t.of(I32, [2, 4]), &t.of(I32, [2]));
        t.refuses(mha().dropout(1.5, seeds), Argument("probability"));
        t.refuses(mha().dropout(0.5, offsets), Shape("seeds"));
        t.refuses(mha().offsets(seeds, seeds), Shape("query_offsets"));
        t.refuses(mha().offsets(offsets, &t.of(I32, [3])), Shape("key_offsets"));
        t.refuses(mha().offsets(unfit, unfit), NotTaken("query_offsets"));
        t.refuses(mha().offsets(offsets, offsets).key_counts(offsets), Argument("key_counts"));

        let (t3, shared) = (t.with(3), &t.of(F32, [1, 4, 3, 2]));
        t3.refuses(mha().backward(unfit), Shape("d_out"));
        t3.refuses(mha().backward(x).saved(x, x), Shape("log_sum_exp"));
        t3.refuses(mha().backward(x).saved(x, &t.of(F16, [2, 4, 3])), Type("log_sum_exp"));
        t3.refuses(mha().then(Post::exp()).backward(x), Argument("post"));
        t3.refuses(mha().scales(one, one, one).backward(x), Argument("backward"));
        t3.refuses(ops::transpose_mha(x, x, x).backward(x), Argument("backward"));
        t3.refuses(ops::mha_dense(x, shared, x).backward(x), Shape("k"));

        let weight = t.of(F32, [2, 2]);
        let block = |heads, key_heads| {
            let [q, k, v] = [(); 3].map(|()| ops::linear(x, &weight));
            ops::attention_block(q, k, v, heads, key_heads)
        };
        t.refuses(block(3, 1), Argument("heads"));
        t.refuses(block(1, 0), Argument("heads"));
        t.refuses(block(1, 2), Shape("k"));
    });
}
