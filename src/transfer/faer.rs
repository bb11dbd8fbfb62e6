use faer::mat::AsMatRef;
use faer::{Mat, MatRef};

use crate::view::{reserved_vec, zeroed_vec};
use crate::{Batch, Element, Error, Order, Queue, Result, View, ViewMut};

/// Concatenates the matrices in column-major order, checking that each has the given shape.
fn concatenated<T: Element>(
    matrices: &[impl AsMatRef<T = T, Rows = usize, Cols = usize>],
    [rows, cols]: [usize; 2],
) -> Result<Vec<T>> {
    let mut values = zeroed_vec(matrices.len().saturating_mul(rows).saturating_mul(cols))?;
    let mut slots = values.iter_mut();
    for matrix in matrices.iter().map(AsMatRef::as_mat_ref) {
        let shape = [matrix.nrows(), matrix.ncols()];
        if shape != [rows, cols] {
            return Err(Error::shape("matrices", &shape, format!("each must be {rows}×{cols}")));
        }
        let elements = matrix.col_iter().flat_map(|col| col.iter());
        elements.zip(&mut slots).for_each(|(element, slot)| *slot = *element);
    }
    Ok(values)
}

impl<T: Element> Batch<T> {
    /// Uploads faer matrices or views, which must all have the same size, to a new column-major batch.
    ///
    /// ```
    /// # use manymat::{Batch, Device, faer};
    /// # let queue = Device::best()?.queue()?;
    /// let batch = Batch::from_faer(&queue, &[faer::mat![[1.0f32, 2.0], [3.0, 4.0]]])?;
    /// assert_eq!(batch.t().to_faer(&queue)?, [faer::mat![[1.0f32, 3.0], [2.0, 4.0]]]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn from_faer(
        queue: &Queue,
        matrices: &[impl AsMatRef<T = T, Rows = usize, Cols = usize>],
    ) -> Result<Self> {
        let (rows, cols) = matrices.first().map_or((0, 0), |first| first.as_mat_ref().shape());
        let values = concatenated(matrices, [rows, cols])?;
        Self::from_slice(queue, [matrices.len(), rows, cols], Order::ColMajor, &values)
    }
}

impl<T: Element> View<'_, T> {
    /// Waits for the matrices, and downloads each as a faer matrix.
    pub fn to_faer(&self, queue: &Queue) -> Result<Vec<Mat<T>>> {
        let values = self.to_vec(queue, Order::ColMajor)?;
        let [rows, cols] = self.matrix_shape();
        let matrix = |item: usize| {
            let elements = &values[item * rows * cols..][..rows * cols];
            MatRef::from_column_major_slice(elements, rows, cols).cloned()
        };
        // Empty matrices take no device memory, so their count may be too large to allocate for.
        let mut matrices = reserved_vec(self.count())?;
        matrices.extend((0..self.count()).map(matrix));
        Ok(matrices)
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Overwrites each matrix with the corresponding faer matrix.
    pub fn write_faer(
        &mut self,
        queue: &Queue,
        matrices: &[impl AsMatRef<T = T, Rows = usize, Cols = usize>],
    ) -> Result<()> {
        Error::check_length("matrices", matrices.len(), self.view().count())?;
        self.write(queue, Order::ColMajor, &concatenated(matrices, self.view().matrix_shape())?)
    }
}
