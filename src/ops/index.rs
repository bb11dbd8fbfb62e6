use super::Operator;
use super::call::Call;
use super::kind::{Gather, ScatterAdd};
use crate::{Tensor, TensorView};

fn picking<'a, T, I>(
    call: &mut Call<'a>,
    source: TensorView<'a, T>,
    axis: isize,
    indices: TensorView<'a, I>,
) -> Gather {
    let (source, axis) = call.along("source", source, axis);
    Gather { source, axis, indices: call.tensor("indices", indices), batch_axes: 0 }
}

/// `out[o, j, i] = source[o, indices[j], i]`: the axes of the i32 or i64 `indices` replace `axis`.
///
/// An index that is negative or too large reads nothing, and zero stands in. It also sets the optional
/// second output, an i32 of no axes, to one. Nothing sets that flag back, so one serves many calls.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let table = Tensor::<f32>::from_slice(&queue, [2, 2], &[1., 2., 3., 4.])?;
/// let tokens = Tensor::<i64>::from_slice(&queue, [2], &[1, 9])?;
/// let (rows, flag): (Tensor<f32>, Tensor<i32>) = ops::gather(&table, 0, &tokens).run_as(&queue)?;
/// assert_eq!((rows.to_vec(&queue)?, flag.to_vec(&queue)?), (vec![3., 4., 0., 0.], vec![1]));
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn gather<'a, T, I>(
    source: impl Into<TensorView<'a, T>>,
    axis: isize,
    indices: impl Into<TensorView<'a, I>>,
) -> Operator<'a, Gather, Tensor<T>> {
    Operator::new(|call| picking(call, source.into(), axis, indices.into()))
}

impl<R> Operator<'_, Gather, R> {
    /// Gives each of the source's first `count` axes its own indices, which start with the same axes.
    pub fn batch_axes(self, count: usize) -> Self {
        self.with(|kind, _| kind.batch_axes = count)
    }
}

/// `out[o, indices[j], i] += source[o, j, i]`, in the order of j: the inverse of [`gather`].
///
/// The output's `axis` has length `len`. An index out of range adds nothing, and sets the flag.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let source = Tensor::<f32>::from_slice(&queue, [3], &[1., 2., 4.])?;
/// let indices = Tensor::<i32>::from_slice(&queue, [3], &[2, 0, 2])?;
/// assert_eq!(ops::scatter_add(&source, 0, &indices, 3).run(&queue)?.to_vec(&queue)?, [2., 0., 5.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn scatter_add<'a, T, I>(
    source: impl Into<TensorView<'a, T>>,
    axis: isize,
    indices: impl Into<TensorView<'a, I>>,
    len: usize,
) -> Operator<'a, ScatterAdd, Tensor<T>> {
    Operator::new(|call| ScatterAdd {
        inverse: picking(call, source.into(), axis, indices.into()),
        len,
    })
}

impl<R> Operator<'_, ScatterAdd, R> {
    /// As for [`gather`].
    pub fn batch_axes(self, count: usize) -> Self {
        self.with(|kind, _| kind.inverse.batch_axes = count)
    }
}
