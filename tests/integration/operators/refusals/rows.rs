use manymat::DType::{C32, F32, I8, I32, U8};
use manymat::ops::{self, Pairing, Post, Reduction, SortedIndices};
use manymat::{Any, Tensor};

use super::Fault::{self, Argument, Axis, NotTaken, Range, Shape, Type};
use super::on_each_device;

#[test]
fn operators_along_an_axis() {
    on_each_device(&[2, 6], |t, x| {
        let (integers, unfit, empty) = (&t.of(I32, [2, 6]), &t.of(F32, [2]), &t.of(F32, [2, 6, 0]));
        for axis in [2, -3, isize::MIN] {
            t.refuses(ops::reduce(x, axis, Reduction::Sum), Axis(axis));
            t.refuses(ops::softmax(x, axis), Axis(axis));
            t.refuses(ops::softmax_backward(x, x, axis), Axis(axis));
            t.refuses(ops::layer_norm(x, axis).backward(x), Axis(axis));
            t.refuses(ops::gather(x, axis, integers), Axis(axis));
        }
        t.refuses(ops::reduce(integers, 0, Reduction::Sum), NotTaken("x"));
        t.refuses(ops::reduce(empty, 2, Reduction::Max), Shape("x"));
        t.refuses(ops::argmax(empty, 2), Shape("x"));
        t.refuses(ops::argmax(x, 0).then(Post::exp()), Argument("post"));
        let one = t.of(F32, []);
        let long = one.view().broadcast_to([(1 << 31) + 1]).unwrap();
        let too_narrow = ops::argmax(long, 0).run_as::<Tensor<i32>>(t.queue).map(drop);
        assert_eq!(too_narrow.map_err(Fault::from), Err(Type("out")));
        t.refuses(ops::softmax(integers, 0), NotTaken("x"));
        t.refuses(ops::softmax(x, 0).mask(integers), NotTaken("mask"));
        t.refuses(ops::softmax(x, 0).mask(unfit), Shape("mask"));
        t.refuses(ops::softmax_backward(integers, x, 0), NotTaken("y"));
        t.refuses(ops::softmax_backward(x, integers, 0), NotTaken("dy"));
        t.refuses(ops::softmax_backward(x, unfit, 0), Shape("dy"));
        t.refuses(ops::dynamic_quant(integers), NotTaken("x"));
        t.refuses(ops::dynamic_quant(&t.of(F32, [])), Shape("x"));
    });
}

#[test]
fn norms() {
    on_each_device(&[2, 6], |t, x| {
        let (norm, unfit, one) = (|| ops::layer_norm(x, 1), &t.of(F32, [2]), &t.of(F32, []));
        for groups in [0, 4, 12] {
            t.refuses(ops::group_norm(x, 1, groups), Argument("groups"));
        }
        for epsilon in [-1.0, f64::NAN, f64::INFINITY] {
            t.refuses(norm().epsilon(epsilon), Argument("epsilon"));
        }
        t.refuses(ops::group_norm(x, 0, 1), Argument("channel_axis"));
        t.refuses(ops::rms_norm(&t.of(I8, [2, 6]), 1), NotTaken("x"));
        t.refuses(norm().weight(unfit), Shape("weight"));
        t.refuses(norm().bias(&t.of(I32, [6])), NotTaken("bias"));
        t.refuses(norm().residual(unfit), Shape("residual"));
        t.refuses(norm().statistics(one, x), Shape("variance"));
        t.refuses(ops::rms_norm(x, 1).statistics(one, one), Argument("statistics"));
        t.refuses(norm().backward(unfit), Shape("dy"));
        t.with(2).refuses(norm().backward(x), Shape("dweight"));
        t.refuses(norm().then(Post::exp()).backward(x), Argument("post"));
        t.refuses(norm().statistics(one, one).backward(x), Argument("backward"));
        t.refuses(ops::group_norm(x, 1, 2).backward(x), Argument("backward"));
    });
}

#[test]
fn gather_and_scatter_add() {
    on_each_device(&[2, 3], |t, x| {
        let three = &t.of(I32, [3]);
        t.refuses(ops::gather(x, 1, &t.of(U8, [3])), NotTaken("indices"));
        t.refuses(ops::gather(&t.of(C32, [2, 3]), 1, three), NotTaken("source"));
        t.refuses(ops::gather(x, 1, three).batch_axes(2), Argument("batch_axes"));
        t.refuses(ops::gather(x, 1, three).batch_axes(1), Shape("indices"));
        t.refuses(ops::gather(x, 1, &t.of(I32, [1; 8])), Shape("indices"));
        t.refuses(ops::scatter_add(x, 0, three, 2), Shape("source"));
        t.refuses(ops::scatter_add(x, 1, three, usize::MAX), Shape("out"));
        t.refuses(ops::scatter_add(&t.of(I32, [2, 3]), 1, three, 3), Type("out"));

        let sort = |indices: &Tensor<Any>, len, batch_axes| {
            SortedIndices::with_batch_axes(t.queue, indices, len, batch_axes).map_err(Fault::from)
        };
        assert_eq!(sort(&t.of(U8, [3]), 3, 0).err(), Some(NotTaken("indices")));
        assert_eq!(sort(three, 3, 2).err(), Some(Argument("batch_axes")));
        assert_eq!(sort(three, usize::MAX, 0).err(), Some(Argument("len")));
        let sorted = &sort(three, 3, 0).unwrap();
        t.refuses(ops::scatter_add_sorted(x, 0, sorted), Shape("source"));
        t.refuses(ops::scatter_add_sorted(x, 1, sorted).batch_axes(1), Argument("batch_axes"));
    });
}

#[test]
fn rope_and_kv_append() {
    on_each_device(&[1, 3, 2], |t, x| {
        let rope = |theta| ops::rope(x, Pairing::Halves, theta);
        let (table, two) = (&t.of(F32, [3, 1]), &t.of(I32, [2]));
        for theta in [0.5, f64::NAN, f64::INFINITY] {
            t.refuses(rope(theta), Argument("theta"));
        }
        t.refuses(ops::rope(table, Pairing::Halves, 1e4), Shape("x"));
        t.refuses(ops::rope(&t.of(F32, [2]), Pairing::Halves, 1e4), Shape("x"));
        t.refuses(ops::rope(&t.of(I8, [3, 2]), Pairing::Halves, 1e4), NotTaken("x"));
        t.refuses(rope(1e4).start(usize::MAX), Range);
        t.refuses(rope(1e4).starts(two), Shape("starts"));
        t.refuses(rope(1e4).positions(two), Shape("positions"));
        t.refuses(rope(1e4).positions(&t.of(F32, [3])), NotTaken("positions"));
        t.refuses(ops::rope_with_tables(x, Pairing::Halves, table, table).start(1), Range);
        t.refuses(ops::rope_with_tables(x, Pairing::Halves, table, x), Shape("sin"));

        let (t2, token) = (t.with(2), &t.of(F32, [1, 1, 2]));
        for start in [3, usize::MAX] {
            t2.refuses(ops::kv_append(token, token).start(start), Range);
        }
        t2.refuses(ops::kv_append(table, table), Shape("keys"));
        t2.refuses(ops::kv_append(token, x), Shape("values"));
        t2.refuses(ops::kv_append(token, &t.of(F32, [1, 1, 4])), Shape("value_cache"));
        t2.refuses(ops::kv_append(token, &t.of(I8, [1, 1, 2])), Type("value_cache"));
        t2.refuses(ops::kv_append(token, token).starts(two), Shape("starts"));
    });
}
