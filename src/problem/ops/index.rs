use super::rules::{FLOAT, INDEX, Output, REAL, Rules, replaced};
use super::{Id, Scalar, Stage};
use crate::view::{Axis, MAX_RANK, Shape};
use crate::{DType, Error, Result};

/// The kind of [`gather`](crate::ops::gather).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    pub(crate) source: Id,
    pub(crate) axis: usize,
    pub(crate) indices: Id,
    /// The leading axes that the indices have in common with the source.
    pub(crate) batch_axes: usize,
}

impl Gather {
    /// The shape of the indices without their batch axes. It replaces `axis` in the result.
    pub(crate) fn index_shape(&self, stage: &Stage) -> Shape {
        stage[self.indices].shape()[self.batch_axes..].iter().copied().collect()
    }

    fn check_indices(&self, stage: &Stage) -> Result<()> {
        stage.typed(self.indices, INDEX)?;
        let (source, indices, batch) =
            (stage[self.source].shape(), stage[self.indices].shape(), self.batch_axes);
        if batch > self.axis {
            let reason = format!("{batch} batch axes would include the indexed axis {}", self.axis);
            return Err(Error::argument("batch_axes", reason));
        }
        if !indices.starts_with(&source[..batch]) {
            let requirement = format!("must start with the batch axes {:?}", &source[..batch]);
            return Err(Error::shape("indices", &indices, requirement));
        }
        Ok(())
    }
}

impl Rules for Gather {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let dtype = stage.typed(self.source, REAL)?;
        self.check_indices(stage)?;
        let (source, index_shape) = (stage[self.source].shape(), self.index_shape(stage));
        if source.len() - 1 + index_shape.len() > MAX_RANK {
            let requirement = format!("the result would have more than {MAX_RANK} axes");
            return stage.unfit(self.indices, requirement);
        }
        let of_type = if stage.post.is_empty() { Output::exact } else { Output::float };
        let out = of_type("out", &replaced(&source, self.axis, &index_shape), dtype).or(FLOAT);
        Ok(vec![stage.after_post(out, scalars)?, Output::flag()])
    }
}

/// The kind of [`scatter_add`](crate::ops::scatter_add).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScatterAdd {
    /// The gather that this is the adjoint of. Here `source` has the shape of that gather's result.
    pub(crate) inverse: Gather,
    pub(crate) len: usize,
    /// If the indices were already sorted by [`SortIndices`], the number of batch axes that the sort used.
    pub(crate) sorted_batch_axes: Option<usize>,
}

impl Rules for ScatterAdd {
    fn check(&self, stage: &Stage, _: &[Scalar]) -> Result<Vec<Output>> {
        let Gather { source, axis, .. } = self.inverse;
        let (dtype, shape) = (stage.typed(source, REAL)?, stage[source].shape());
        if let Some(sorted) = self.sorted_batch_axes.filter(|&it| it != self.inverse.batch_axes) {
            let reason = format!("the indices were sorted with {sorted} batch axes");
            return Err(Error::argument("batch_axes", reason));
        }
        self.inverse.check_indices(stage)?;
        let index_shape = self.inverse.index_shape(stage);
        if !shape[axis..].starts_with(&index_shape) {
            let requirement =
                format!("must have the indices' shape {index_shape:?} from axis {axis} on");
            return Err(Error::shape("source", &shape, requirement));
        }
        let out = [&shape[..axis], &[self.len], &shape[axis + index_shape.len()..]].concat();
        let of_type = if dtype.is_integer() { Output::exact } else { Output::float };
        Ok(vec![of_type("out", &out, dtype).updated(), Output::flag()])
    }
}

/// The sort behind [`SortedIndices`](crate::ops::SortedIndices). It writes the key-value pairs of `ops/pairs.h`,
/// stably sorted by key within each batch item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortIndices {
    pub(crate) indices: Id,
    pub(crate) batch_axes: usize,
    /// The length of the axis that the indices point into.
    pub(crate) len: usize,
}

impl SortIndices {
    /// The type of the pairs, and their shape, which is `[items, indices, 2]`.
    pub(crate) fn pairs(&self, stage: &Stage) -> (DType, [usize; 3]) {
        let (batch, index_shape) = stage[self.indices].axes().split_at(self.batch_axes);
        let [items, count] = [batch, index_shape].map(Axis::count);
        let fits_i32 = i32::try_from(count.max(self.len)).is_ok();
        (if fits_i32 { DType::I32 } else { DType::I64 }, [items, count, 2])
    }
}

impl Rules for SortIndices {
    fn check(&self, stage: &Stage, _: &[Scalar]) -> Result<Vec<Output>> {
        stage.typed(self.indices, INDEX)?;
        let rank = stage[self.indices].rank();
        if self.batch_axes > rank {
            let reason = format!("{} is more than the indices' {rank} axes", self.batch_axes);
            return Err(Error::argument("batch_axes", reason));
        }
        if isize::try_from(self.len).is_err() {
            return Err(Error::argument("len", format!("no axis can have {} elements", self.len)));
        }
        let (dtype, shape) = self.pairs(stage);
        Ok(vec![Output::exact("pairs", &shape, dtype)])
    }
}
