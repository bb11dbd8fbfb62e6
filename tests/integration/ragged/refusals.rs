use manymat::Order::{ColMajor, RowMajor};
use manymat::ragged::{self, Batch, Indices, Placement, Shapes, View, ViewMut};
use manymat::{Buffer, Error, Queue};

use crate::common::{host, is_host, queues};

fn ones(queue: &Queue, shapes: &[[usize; 2]]) -> Batch<f32> {
    let shapes = Shapes::packed(shapes.iter().copied(), RowMajor).unwrap();
    let buffer = Buffer::from_slice(queue, &vec![1.0; shapes.space()]).unwrap();
    Batch::from_buffer(buffer, &shapes).unwrap()
}

#[test]
fn placements_are_checked_when_the_batch_is_made() {
    let at = |offset, strides| Placement { offset, shape: [2, 2], strides };
    assert!(matches!(Shapes::from_parts([at(0, [-1, 2])]), Err(Error::OutOfBounds { .. })));
    assert!(matches!(Shapes::from_parts([at(usize::MAX, [1, 2])]), Err(Error::OutOfBounds { .. })));
    assert!(matches!(Shapes::from_parts([at(0, [isize::MAX; 2])]), Err(Error::Layout { .. })));
    assert!(matches!(Shapes::packed([[usize::MAX; 2]], ColMajor), Err(Error::Shape { .. })));
    assert!(matches!(Shapes::packed([[1 << 30; 2]; 9], ColMajor), Err(Error::OutOfBounds { .. })));

    let mut buffer = Buffer::<f32>::zeros(&host(), 8).unwrap();
    let [blocks, overlapping, repeating, beyond] =
        [(2, [1, 4]), (1, [1, 4]), (2, [0, 4]), (3, [1, 4])].map(|(offset, strides)| {
            Shapes::from_parts([at(0, [1, 4]), at(offset, strides)]).unwrap()
        });
    ViewMut::from_parts(&mut buffer, &blocks).unwrap();
    for shapes in [overlapping, repeating] {
        View::from_parts(&buffer, &shapes).unwrap();
        assert!(matches!(ViewMut::from_parts(&mut buffer, &shapes), Err(Error::Layout { .. })));
    }
    let error = View::from_parts(&buffer, &beyond).unwrap_err();
    assert!(matches!(error, Error::OutOfBounds { last: 8, len: 8, .. }));
    assert_eq!(error.to_string(), "matrix 1 spans elements 3 to 8, but its buffer has 8 elements");
}

#[test]
fn an_index_out_of_range_is_refused_when_the_list_is_made() {
    let error = Indices::new([3, 2, 1], [[2, 1, 0], [0, 2, 0]]).unwrap_err();
    assert!(matches!(error, Error::Argument { name: "products", .. }));
    assert_eq!(error.to_string(), "invalid `products`: entry 1 picks matrix 2 of B, which has 2");
}

#[test]
fn a_list_too_long_for_the_host_is_refused() {
    assert!(matches!(Indices::summing(usize::MAX), Err(Error::HostMemory { .. })));
}

#[test]
fn one_mismatched_item_fails_the_whole_call() {
    for queue in queues() {
        let (a, mut c) = (ones(&queue, &[[2, 2], [3, 3]]), ones(&queue, &[[2, 2], [3, 2]]));
        let error = ragged::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap_err();
        assert!(
            matches!(error, Error::Shape { operand: "b", .. })
                && error.to_string().ends_with("(item 1)"),
            "{error}"
        );
        assert!(matches!(ragged::invert(&queue, &mut c), Err(Error::Shape { operand: "a", .. })));

        let three = ones(&queue, &[[2, 2]; 3]);
        assert!(matches!(
            ragged::gemm(&queue, 1.0, &three, &a, 0.0, &mut c),
            Err(Error::Length { operand: "a", .. })
        ));
        let mut indexed = |counts, products: [[usize; 3]; 2]| {
            ragged::gemm_indexed(
                &queue,
                &Indices::new(counts, products).unwrap(),
                1.0,
                &a,
                &a,
                0.0,
                &mut c,
            )
        };
        assert!(matches!(
            indexed([2, 2, 3], [[0; 3], [0, 0, 2]]),
            Err(Error::Length { operand: "c", .. })
        ));
        assert!(matches!(indexed([2; 3], [[0; 3], [0, 1, 0]]), Err(Error::Shape { .. })));
        if !is_host(queue.device()) {
            let elsewhere = ones(&host(), &[[2, 2], [3, 3]]);
            assert!(matches!(
                ragged::gemm(&queue, 1.0, &elsewhere, &a, 0.0, &mut c),
                Err(Error::Device(_))
            ));
        }
        assert_eq!(c.buffer().to_vec(&queue).unwrap(), [1.; 10]);
    }
}

#[test]
fn an_empty_batch_is_a_success() {
    for queue in queues() {
        let (a, mut c) = (ones(&queue, &[]), ones(&queue, &[]));
        ragged::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert!(ragged::invert(&queue, &mut c).unwrap().infos().is_empty());
    }
}
