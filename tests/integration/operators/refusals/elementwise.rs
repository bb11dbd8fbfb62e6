use manymat::DType::{C32, F16, F32, I8, I16, I32, U8};
use manymat::Tensor;
use manymat::ops::{self, Comparison, InPlace, Post};

use super::Fault::{self, Argument, NotTaken, Shape, Type};
use super::on_each_device;

#[test]
fn outputs_of_another_shape_type_or_number() {
    on_each_device(&[2, 3], |t, x| {
        t.refuses(ops::eltwise(&t.of(F32, [1, 3])), Shape("out"));
        t.refuses(ops::add(&t.of(F16, [2, 3]), &t.of(F16, [3])), Type("out"));
        t.refuses(ops::compare(x, Comparison::Less, x), Type("out"));
        t.refuses(ops::argmax(&t.of(F32, [2, 3, 4]), 2), NotTaken("out"));
        t.refuses(ops::dynamic_quant(x), Argument("outputs"));
        t.with(2).refuses(ops::eltwise(x), Argument("outputs"));
        t.with(2).refuses(ops::gather(x, 0, &t.of(I32, [2])), Type("flag"));
        let in_place = ops::eltwise(InPlace).run(t.queue).map(drop);
        assert_eq!(in_place.map_err(Fault::from), Err(Argument("x")));
        let unquantised = ops::softmax(x, 0).run_as::<Tensor<u8>>(t.queue).map(drop);
        assert_eq!(unquantised.map_err(Fault::from), Err(NotTaken("out")));
    });
}

#[test]
fn elementwise_operators() {
    on_each_device(&[2, 3], |t, x| {
        let (integers, mask, unfit) = (&t.of(I32, [2, 3]), &t.of(U8, [3]), &t.of(F32, [2]));
        t.refuses(ops::add(x, unfit), Shape("other"));
        t.refuses(ops::add(x, &t.of(F32, [0, 3])), Shape("other"));
        t.refuses(ops::mul(x, integers), Type("other"));
        t.refuses(ops::eltwise(&t.of(C32, [2, 3])), NotTaken("x"));
        for alpha in [0.5, f64::NAN, f64::INFINITY, 1e20] {
            t.refuses(ops::add(integers, integers).alpha(alpha), Argument("alpha"));
        }
        t.refuses(ops::add(integers, integers).then(Post::relu()), Argument("post"));
        t.refuses(ops::compare(x, Comparison::Less, x).then(Post::relu()), Argument("post"));
        t.refuses(ops::select(x, x, x), NotTaken("condition"));
        t.refuses(ops::select(mask, x, integers), Type("other"));
        t.refuses(ops::select(mask, unfit, x), Shape("input"));
        t.refuses(ops::iota(C32, 6, 0, 1), NotTaken("out"));
        t.refuses(ops::iota(I32, 6, 0.5, 1), Argument("start"));
        t.refuses(ops::iota(I32, 6, 0, 0.5), Argument("step"));
        for probability in [-0.1, 1.1, f64::NAN] {
            t.refuses(ops::dropout(x, probability, 0), Argument("probability"));
        }
        t.refuses(ops::dropout(integers, 0.5, 0), NotTaken("x"));
        t.refuses(ops::dropout_with_mask(x, unfit, 1.0), Shape("mask"));
        t.refuses(ops::dropout_with_mask(x, mask, 1.0).stream(1), Argument("stream"));
    });
}

#[test]
fn post_ops() {
    on_each_device(&[2, 3], |t, x| {
        let (larger, integers) = (t.of(F32, [2, 2, 3]), t.of(I32, [3]));
        let chain = |post: Post<'_>, steps, fault| {
            t.refuses((0..steps).fold(ops::eltwise(x), |chain, _| chain.then(post.clone())), fault);
        };
        chain(Post::exp(), 9, Argument("post"));
        chain(Post::add(x), 5, Argument("post"));
        chain(Post::add(&larger), 1, Shape("a post-op's tensor"));
        chain(Post::mul(&integers), 1, NotTaken("a post-op's tensor"));
        chain(Post::quantize(I16, 1.0, 0), 1, NotTaken("the type to quantize to"));
        chain(Post::quantize(U8, 1.0, -1), 1, Argument("zero_point"));
        for scale in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            chain(Post::quantize(I8, scale, 0), 1, Argument("scale"));
        }
    });
}
