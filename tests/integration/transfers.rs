use manymat::faer::{Mat, mat};
use manymat::{Batch, Error, Order, Pinned};

use crate::common::{counting, full, queues, rows};

#[test]
fn writing_a_strided_view_leaves_the_rest() {
    for queue in queues() {
        let mut a = full(&queue, [2, 2, 3], -1.0f32);
        let mut middle = a.view_mut().submatrix(.., 1..2).unwrap();
        middle.write(&queue, Order::ColMajor, &[1., 2., 3., 4.]).unwrap();
        assert!(matches!(
            middle.write(&queue, Order::ColMajor, &[0.; 3]),
            Err(Error::Length { found: 3, expected: 4, .. })
        ));
        a.view_mut()
            .items(1..)
            .unwrap()
            .submatrix(1.., ..)
            .unwrap()
            .write(&queue, Order::RowMajor, &[7., 8., 9.])
            .unwrap();
        assert_eq!(rows(&queue, &a), [-1., 1., -1., -1., 2., -1., -1., 3., -1., 7., 8., 9.]);
        assert_eq!(a.to_vec(&queue, Order::ColMajor).unwrap()[6..], [-1., 7., 3., 8., -1., 9.]);
    }
}

#[test]
fn faer_matrices_round_trip() {
    for queue in queues() {
        let matrices =
            [mat![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]], mat![[7.0, 8.0, 9.0], [10.0, 11.0, 12.0]]];
        let mut a = Batch::from_faer(&queue, &matrices.each_ref().map(|matrix| matrix.transpose()))
            .unwrap();
        assert_eq!(a.t().to_faer(&queue).unwrap(), matrices);
        a.view_mut().t().items(1..).unwrap().write_faer(&queue, &matrices[..1]).unwrap();
        assert_eq!(rows(&queue, a.t()), [1., 2., 3., 4., 5., 6.].repeat(2));

        assert!(matches!(a.view_mut().write_faer(&queue, &matrices), Err(Error::Shape { .. })));
        assert!(matches!(
            a.view_mut().t().write_faer(&queue, &matrices[..1]),
            Err(Error::Length { .. })
        ));
        let ragged = Batch::<f32>::from_faer(&queue, &[Mat::zeros(2, 3), Mat::zeros(3, 2)]);
        assert!(matches!(ragged, Err(Error::Shape { .. })));
    }
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_arrays_round_trip() {
    for queue in queues() {
        let array = ndarray::Array::from_shape_fn((2, 3, 2, 4), |(a, b, c, d)| {
            (1000 * a + 100 * b + 10 * c + d) as f32
        });
        let strided = array.slice(ndarray::s![.., ..;-1, .., ..;2]);
        let mut a = Batch::from_ndarray(&queue, &strided).unwrap();
        assert_eq!(a.view().to_ndarray(&queue).unwrap(), strided.into_dyn());
        a.view_mut().t().write_ndarray(&queue, &strided).unwrap();
        assert_eq!(a.t().to_ndarray(&queue).unwrap(), strided.into_dyn());
        assert!(matches!(a.view_mut().write_ndarray(&queue, &array), Err(Error::Shape { .. })));
    }
}

#[test]
fn pinned_transfers_take_any_view_and_outlive_their_buffers() {
    for queue in queues() {
        let mut pinned = Pinned::<f32>::zeros(queue.device(), 6).unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [0.0; 6]);
        counting(&queue, [1, 2, 3]).t().download(&queue, Order::RowMajor, &mut pinned).unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [0., 3., 1., 4., 2., 5.]);

        let mut a = full(&queue, [2, 2, 3], 0.0f32);
        assert!(matches!(
            a.view_mut().upload(&queue, Order::RowMajor, &pinned),
            Err(Error::Length { .. })
        ));
        a.view_mut().items(..1).unwrap().upload(&queue, Order::ColMajor, &pinned).unwrap();
        pinned.as_mut_slice().unwrap().fill(9.0);
        a.view_mut().items(1..).unwrap().upload(&queue, Order::RowMajor, &pinned).unwrap();
        drop(pinned);
        assert_eq!(Pinned::<f32>::zeros(queue.device(), 6).unwrap().as_slice().unwrap(), [0.0; 6]);
        assert_eq!(rows(&queue, &a), [0., 1., 2., 3., 4., 5., 9., 9., 9., 9., 9., 9.]);
    }
}
