use manymat::{
    Any, Batch, Buffer, DType, Error, Order, Result, Tensor, TensorMut, TensorView, blas, c32, ops,
};

use super::support::Shorthand;
use crate::common::{host, queues};

#[test]
fn views_pick_and_reorder_elements() -> Result<()> {
    for queue in queues() {
        let tensor = queue.counting([2, 3, 2]);
        let x = tensor.view();
        let cases: [(_, &[usize], &[f32]); 7] = [
            (x.narrow(1, 1..2)?, &[2, 1, 2], &[2., 3., 8., 9.]),
            (x.slice(-2, 2, 2, -2)?, &[2, 2, 2], &[4., 5., 0., 1., 10., 11., 6., 7.]),
            (x.slice(0, 9, 0, 1)?, &[0, 3, 2], &[]),
            (x.select(-1, 1)?, &[2, 3], &[1., 3., 5., 7., 9., 11.]),
            (x.permute([2, 0, 1])?.select(2, 1)?, &[2, 2], &[2., 8., 3., 9.]),
            (x.select(2, 0)?.reshape([3, 2])?.select(1, 1)?, &[3], &[2., 6., 10.]),
            (
                x.select(1, 0)?.narrow(1, 1..)?.broadcast_to([1, 2, 2])?,
                &[1, 2, 2],
                &[1., 1., 7., 7.],
            ),
        ];
        for (view, shape, values) in cases {
            assert_eq!((view.shape(), view.to_vec(&queue)?), (shape.to_vec(), values.to_vec()));
        }
    }
    Ok(())
}

#[test]
fn unflatten_splits_one_axis_of_any_strides() -> Result<()> {
    let queue = host();
    let mut x = queue.counting([6, 2]);
    let split = x.view().transpose(0, 1)?.unflatten(-1, [2, 3])?;
    assert_eq!(split.shape(), [2, 2, 3]);
    assert_eq!(split.select(1, 1)?.to_vec(&queue)?, [6., 8., 10., 7., 9., 11.]);

    x.view_mut().unflatten(0, [3, 2])?.select(1, 0)?.write(&queue, &[-1.; 6])?;
    assert_eq!(queue.read(&x), [-1., -1., 2., 3., -1., -1., 6., 7., -1., -1., 10., 11.]);

    assert!(matches!(x.view().unflatten(2, [1, 2]), Err(Error::Axis { axis: 2, .. })));
    assert!(x.view().unflatten(0, [2, 2]).is_err(), "the lengths have the wrong product");
    assert!(x.view().unflatten(0, [6, 1, 1, 1, 1, 1, 1, 1]).is_err(), "that makes nine axes");
    Ok(())
}

#[test]
fn a_write_through_a_view_leaves_the_rest() -> Result<()> {
    for queue in queues() {
        let mut x = queue.zeros([2, 4]);
        x.view_mut().slice(1, 3, 2, -3)?.permute([1, 0])?.write(&queue, &[1., 2., 3., 4.])?;
        assert_eq!(queue.read(&x), [3., 0., 0., 1., 4., 0., 0., 2.]);
    }
    Ok(())
}

#[test]
fn complex_tensors_of_any_rank_are_read_and_written_through_strides() -> Result<()> {
    let queue = host();
    let values = [1., 2., 3., 4.].map(|x| c32::new(x, -x));
    for shape in [&[2, 2][..], &[2, 1, 1, 1, 1, 1, 1, 2]] {
        let mut x = queue.full(shape, c32::ZERO);
        x.view_mut().transpose(0, -1)?.write(&queue, &values)?;
        assert_eq!(queue.read(&x), [0, 2, 1, 3].map(|index| values[index]));
        assert_eq!(x.view().transpose(0, -1)?.to_vec(&queue)?, values);
    }
    Ok(())
}

#[test]
fn tensors_and_batches_share_their_memory() -> Result<()> {
    for queue in queues() {
        let batch =
            Batch::from_slice(&queue, [1, 2, 3], Order::ColMajor, &[0f32, 3., 1., 4., 2., 5.])?;
        assert_eq!(batch.t().tensor()?.to_vec(&queue)?, [0., 3., 1., 4., 2., 5.]);
        let mut tensor = Tensor::from(batch);
        assert_eq!(
            (tensor.shape(), queue.read(&tensor)),
            (vec![1, 2, 3], vec![0., 1., 2., 3., 4., 5.])
        );
        blas::fill(&queue, 9.0, tensor.view_mut().narrow(2, 1..2)?.matrices()?)?;
        assert_eq!(tensor.into_batch()?.to_vec(&queue, Order::ColMajor)?, [0., 3., 9., 9., 2., 5.]);
    }
    Ok(())
}

#[test]
fn an_erased_tensor_converts_back_only_to_its_own_type() -> Result<()> {
    let queue = host();
    let erased = queue.vector(&[3i16]).erase();
    assert_eq!(erased.dtype(), DType::I16);
    assert!(matches!(erased.view().typed::<u16>(), Err(Error::Type { .. })));
    assert_eq!(queue.read(&erased.typed::<i16>()?), [3]);
    Ok(())
}

#[test]
fn a_view_that_cannot_exist_is_a_typed_error() -> Result<()> {
    let queue = host();
    let (tensor, mut buffer) = (queue.counting([2, 3]), Buffer::<f32>::zeros(&queue, 6)?);
    let x = tensor.view();
    for outcome in [x.transpose(0, 2), x.narrow(-3, ..), x.select(isize::MIN, 0)] {
        assert!(matches!(outcome, Err(Error::Axis { rank: 2, .. })), "{outcome:?}");
    }
    for outcome in [x.narrow(1, 2..4), x.select(0, 2), x.select(0, usize::MAX)] {
        assert!(matches!(outcome, Err(Error::Range { .. })), "{outcome:?}");
    }
    let slices = [(0, 2, 0), (3, 1, 1), (1, 2, 2), (1, 3, -1), (0, usize::MAX, isize::MIN)];
    let slices = slices.map(|(begin, len, step)| x.slice(1, begin, len, step));
    for outcome in slices.into_iter().chain([x.permute([0, 0]), x.permute([0]), x.permute([1, -1])])
    {
        assert!(matches!(outcome, Err(Error::Argument { .. })), "{outcome:?}");
    }
    let nine_axes = [1, 1, 1, 1, 1, 1, 1, 2, 3];
    let shapes = [x.reshape([4]), x.reshape(nine_axes), x.broadcast_to(nine_axes)];
    for outcome in shapes.into_iter().chain([x.transpose(0, 1)?.reshape([6])]) {
        assert!(matches!(outcome, Err(Error::Layout { .. })), "{outcome:?}");
    }
    assert!(matches!(x.broadcast_to([3]), Err(Error::Shape { .. })));
    assert!(x.select(0, 0)?.matrices().is_err() && x.reshape(&nine_axes[2..])?.matrices().is_err());
    assert!(matches!(x.read(&queue, &mut [0.; 5]), Err(Error::Length { .. })));
    assert!(matches!(Tensor::from_slice(&queue, [2], &[0u8]), Err(Error::Length { .. })));
    let past_end = TensorView::from_parts(&buffer, 1, [2, 3], [3, 1]);
    assert!(matches!(past_end, Err(Error::OutOfBounds { last: 6, .. })));
    let overlapping = TensorMut::from_parts(&mut buffer, 0, [2, 3], [2, 1]);
    assert!(matches!(overlapping, Err(Error::Overlap { .. })));
    Ok(())
}

#[test]
fn the_results_trait_cannot_be_used_to_forge_a_type() -> Result<()> {
    fn take<R: ops::Results>(tensor: Tensor<Any>) -> Option<R> {
        R::take(&mut std::iter::once(tensor))
    }
    let bytes = || Tensor::<u8>::zeros(&host(), [3]).map(Tensor::erase);
    assert!(take::<Tensor<f64>>(bytes()?).is_none());
    assert!(take::<Tensor<u8>>(bytes()?).is_some());
    Ok(())
}
