use manymat::{Buffer, DType, Error, Order, View, ViewMut, blas, c32};

use crate::common::{batch, counting, host, queues, rows};

#[test]
fn views_pick_the_right_elements() {
    for queue in queues() {
        let a = counting(&queue, [2, 2, 3]);
        assert_eq!(rows(&queue, a.t().items(1..).unwrap()), [6., 9., 7., 10., 8., 11.]);
        assert_eq!(rows(&queue, a.view().submatrix(1..=1, ..2).unwrap()), [3., 4., 9., 10.]);
        assert_eq!(rows(&queue, a.view().diagonal()), [0., 4., 6., 10.]);
        assert!(rows(&queue, a.view().submatrix(2.., 3..).unwrap()).is_empty());
        let z = batch(&queue, [1, 1, 2], &[c32::I, c32::ONE]);
        assert_eq!(rows(&queue, z.adjoint()), [-c32::I, c32::ONE]);
        assert_eq!(rows(&queue, z.adjoint().conj()), [c32::I, c32::ONE]);
    }
}

#[test]
fn reshaping_keeps_the_order_or_is_refused() {
    let queue = host();
    let a = counting(&queue, [2, 4, 6]);
    let left = a.view().submatrix(.., ..4).unwrap();
    let blocks = left.reshape([4, 2, 2, 2], Order::RowMajor).unwrap();
    assert_eq!(rows(&queue, blocks), rows(&queue, left));
    assert_eq!(rows(&queue, a.t().reshape([48, 1], Order::ColMajor).unwrap()), rows(&queue, &a));
    for (view, shape) in [(left, [2, 2, 8]), (a.view(), [2, 4, 5]), (a.t(), [2, 4, 6])] {
        assert!(
            matches!(view.reshape(shape, Order::RowMajor), Err(Error::Layout { .. })),
            "{shape:?}"
        );
    }
}

#[test]
fn split_parts_serve_as_input_and_output_of_one_call() {
    for queue in queues() {
        let mut a = counting(&queue, [2, 2, 2]);
        let (first, second) = a.view_mut().split_at_item(1).unwrap();
        blas::gemm(&queue, 1.0, &first, &first, 0.0, second).unwrap();
        let (top, bottom) = a.view_mut().split_at_row(1).unwrap();
        blas::axpby(&queue, 10.0, bottom, 1.0, top).unwrap();
        let (left, right) = a.view_mut().split_at_col(1).unwrap();
        blas::axpby(&queue, -1.0, left, 1.0, right).unwrap();
        assert_eq!(rows(&queue, &a), [20., 11., 2., 1., 62., 51., 6., 5.]);
    }
}

#[test]
fn a_view_stays_within_its_buffer() {
    let buffer = Buffer::<f32>::zeros(&host(), 12).unwrap();
    let view = |offset, shape: [usize; 3], strides: [isize; 3]| {
        View::from_parts(&buffer, offset, shape, strides)
    };
    assert!(view(0, [2, 2, 3], [6, 1, 2]).is_ok() && view(11, [2, 2, 3], [-6, -1, -2]).is_ok());
    assert!(view(0, [1, 12, 1], [isize::MAX, 1, isize::MIN]).is_ok());
    assert!(view(usize::MAX, [0, 9, 9], [81, 1, 9]).is_ok());
    assert!(matches!(
        view(1, [2, 2, 3], [6, 1, 2]),
        Err(Error::OutOfBounds { first: 1, last: 12, len: 12, .. })
    ));
    assert!(matches!(view(5, [2, 1, 1], [-6, 1, 1]), Err(Error::OutOfBounds { first: -1, .. })));
    assert!(matches!(view(usize::MAX, [1, 2, 1], [0, 1, 0]), Err(Error::OutOfBounds { .. })));
    assert!(matches!(view(0, [1 << 40, 1 << 40, 1], [0; 3]), Err(Error::Layout { .. })));
    assert!(matches!(View::from_parts(&buffer, 0, [2], [1]), Err(Error::Layout { .. })));
    assert!(matches!(View::from_parts(&buffer, 0, [1; 7], [1; 7]), Err(Error::Layout { .. })));
    assert!(matches!(View::from_parts(&buffer, 0, [2, 2], [1]), Err(Error::Length { .. })));
}

#[test]
fn an_output_may_not_overlap_itself() {
    let mut buffer = Buffer::<f32>::zeros(&host(), 12).unwrap();
    for strides in [[0, 1, 2], [3, 1, 2], [4, 1, 1], [4, 0, 2]] {
        let view = ViewMut::from_parts(&mut buffer, 0, [2, 2, 2], strides);
        assert!(matches!(view, Err(Error::Overlap { .. })), "{strides:?}");
    }
    assert!(ViewMut::from_parts(&mut buffer, 0, [1, 2, 2], [0, 1, 2]).is_ok());
    assert!(ViewMut::from_parts(&mut buffer, 4, [2, 2, 2], [1, -4, 2]).is_ok());
}

#[test]
fn ranges_and_types_are_checked() {
    let a = counting(&host(), [2, 2, 3]);
    assert!(matches!(
        a.view().items(1..3),
        Err(Error::Range { axis: "items", end: 3, len: 2, .. })
    ));
    assert!(matches!(
        a.view().submatrix(.., ..=usize::MAX),
        Err(Error::Range { axis: "cols", .. })
    ));
    assert!(matches!(a.view().submatrix(3.., ..), Err(Error::Range { axis: "rows", .. })));
    assert!(a.view().erase().typed::<f32>().is_ok());
    assert!(matches!(a.view().erase().typed::<f64>(), Err(Error::Type { found: DType::F32, .. })));
}
