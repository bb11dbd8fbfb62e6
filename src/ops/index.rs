use super::Operator;
use super::kind::{Gather, ScatterAdd};
use crate::problem::ops::SortIndices;
use crate::{Any, Queue, Result, Tensor, TensorView};

/// `out[o, j, i] = source[o, indices[j], i]`: the axes of the i32 or i64 `indices` replace `axis`.
///
/// An index that is negative or too large gives zeros. It also sets the optional second output, a scalar i32 flag,
/// to one. The flag is never cleared, so one flag can collect the errors of many calls.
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
    Operator::new(|call| {
        let (source, axis) = call.along("source", source, axis);
        Gather { source, axis, indices: call.tensor("indices", indices), batch_axes: 0 }
    })
}

impl<R> Operator<'_, Gather, R> {
    /// Treats the first `count` axes of the source and of the indices as batch axes, so each item has its own
    /// indices.
    pub fn batch_axes(self, count: usize) -> Self {
        self.with(|kind, _| kind.batch_axes = count)
    }
}

/// `out[o, indices[j], i] += source[o, j, i]`, in the order of j: the inverse of [`gather`].
///
/// The output's `axis` has length `len`. An index that is out of range adds nothing, and sets the flag. Each sum is
/// rounded to the output's type once. The indices are sorted first, so [`scatter_add_sorted`] is faster if several
/// calls use the same ones.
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
    gather(source, axis, indices).becomes(|inverse, _| ScatterAdd {
        inverse,
        len,
        sorted_batch_axes: None,
    })
}

/// Indices that have been sorted on a device, for any number of calls of [`scatter_add_sorted`].
///
/// It is a copy, so later changes to the indices do not affect it. It takes 8 bytes for each index, or 16 if
/// `len` or the number of indices is 2³¹ or more.
#[derive(Debug)]
pub struct SortedIndices {
    pairs: Tensor<Any>,
    /// The shape of the indices.
    shape: Vec<usize>,
    batch_axes: usize,
    len: usize,
}

impl SortedIndices {
    /// Enqueues the sort of i32 or i64 `indices` that point into an axis of length `len`.
    pub fn new<'a, I>(
        queue: &Queue,
        indices: impl Into<TensorView<'a, I>>,
        len: usize,
    ) -> Result<Self> {
        Self::with_batch_axes(queue, indices, len, 0)
    }

    /// Like [`new`](Self::new), where the first `batch_axes` axes of the indices are those of the source too,
    /// as for [`gather`].
    pub fn with_batch_axes<'a, I>(
        queue: &Queue,
        indices: impl Into<TensorView<'a, I>>,
        len: usize,
        batch_axes: usize,
    ) -> Result<Self> {
        let indices = indices.into();
        let sort: Operator<'_, _, Tensor<Any>> = Operator::new(|call| SortIndices {
            indices: call.tensor("indices", indices),
            batch_axes,
            len,
        });
        Ok(Self { pairs: sort.run(queue)?, shape: indices.shape(), batch_axes, len })
    }
}

/// [`scatter_add`] with indices that are already sorted. It gives the same bits, and needs no workspace.
///
/// The length of the output's `axis` and the number of batch axes are those that `indices` was made with.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let indices = Tensor::<i32>::from_slice(&queue, [3], &[2, 0, 2])?;
/// let sorted = ops::SortedIndices::new(&queue, &indices, 3)?;
/// let source = Tensor::<f32>::from_slice(&queue, [3], &[1., 2., 4.])?;
/// let mut sums = Tensor::<f32>::zeros(&queue, [3])?;
/// for _ in 0..2 {
///     ops::scatter_add_sorted(&source, 0, &sorted).run_into(&queue, &mut sums)?;
/// }
/// assert_eq!(sums.to_vec(&queue)?, [4., 0., 10.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn scatter_add_sorted<'a, T>(
    source: impl Into<TensorView<'a, T>>,
    axis: isize,
    indices: &'a SortedIndices,
) -> Operator<'a, ScatterAdd, Tensor<T>> {
    let &SortedIndices { ref pairs, ref shape, batch_axes, len } = indices;
    // The keys stand in for the indices, so that shapes are checked as they are without sorting.
    let keys = pairs.view().select(2, 0).and_then(|keys| keys.reshape(shape));
    let scatter = scatter_add(source, axis, *keys.as_ref().unwrap_or(&pairs.view()), len);
    scatter.batch_axes(batch_axes).with(|kind, call| {
        call.or_fault(keys.map(drop), ());
        kind.sorted_batch_axes = Some(batch_axes);
    })
}

impl<R> Operator<'_, ScatterAdd, R> {
    /// Treats the first `count` axes of the source and of the indices as batch axes, as for [`gather`].
    pub fn batch_axes(self, count: usize) -> Self {
        self.with(|kind, _| kind.inverse.batch_axes = count)
    }
}
