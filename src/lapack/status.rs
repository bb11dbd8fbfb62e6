use crate::error::failure::{Failure, batch_index};
use crate::plan::lapack::any_failure;
use crate::problem::lapack::Reporter;
use crate::view::Shape;
use crate::{Buffer, DType, Error, Queue, Result};

/// For a larger batch, searching for a failure on the device is faster than downloading every status.
const MAX_READ_AT_ONCE: usize = 1 << 15;

/// LAPACK's `info` for each matrix of a batch, stored on the device. Zero means success.
///
/// | Routine | A positive value j means that |
/// |---|---|
/// | Cholesky | the leading j×j block is not positive definite, or not finite |
/// | LU, inverse | pivot j is the first that is zero or not finite |
/// | QR | column j of R is the first that is not finite |
/// | `gels` | diagonal element j of R is the first that is not finite, or negligible compared with its column |
/// | `gelsd` | the matrix is not finite |
/// | eigenvalues, singular values | j values were not found. None is found if the input is not finite or a value overflows |
/// | a [fused program](crate::fused) | the first solver that failed did so at diagonal element j |
///
/// As in LAPACK, j counts from one. The value min(m, n) + 1 means that the factorisation succeeded but the result is
/// not finite, because it overflowed or a right-hand side was not finite.
///
/// The values are stored in row-major order of the batch axes.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`, or look at the results for NaN"]
pub struct Status {
    infos: Buffer<i32>,
    /// The routine that last wrote it, unless that was a fused program.
    reporter: Option<Reporter>,
    /// The arguments of the last call to [`explain`](Self::explain).
    failure: Option<(Failure, Option<usize>)>,
    batch: Shape,
}

impl Status {
    /// Allocates a status for `count` matrices, for a [`Plan`](super::Plan) to write to. It starts as all zeros.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Ok(Self::over(Buffer::zeros(queue, count)?, None))
    }

    fn over(infos: Buffer<i32>, reporter: Option<Reporter>) -> Self {
        Self { infos, reporter, failure: None, batch: Shape::new() }
    }

    /// An uninitialised status for a one-line call. It uses a binding's buffer if the queue carries one.
    pub(crate) fn allocate(
        queue: &Queue,
        reporter: Option<Reporter>,
        count: usize,
    ) -> Result<Self> {
        let Some(given) = &queue.status else {
            return Ok(Self::over(Buffer::allocate(queue, DType::I32, count)?, reporter));
        };
        let mut status =
            Self::over(Buffer::over(given.memory().alias(), DType::I32).typed()?, reporter);
        status.lend(queue, reporter, count)?;
        Ok(status)
    }

    /// Checks that it holds `count` values on `queue`'s device, and returns its memory for a routine to write.
    pub(crate) fn lend(
        &mut self,
        queue: &Queue,
        reporter: Option<Reporter>,
        count: usize,
    ) -> Result<&manymat_device::Buffer> {
        Error::check_length("status", self.infos.len(), count)?;
        queue.device().raw.check_owns("status", &self.infos.memory().device().info().id)?;
        self.reporter = reporter;
        Ok(self.infos.memory())
    }

    /// Records what [`check`](Self::check) needs for its message: the routine's kind of failure, min(m, n) if all
    /// matrices have one size, and the lengths of the caller's batch axes, slowest first.
    #[cfg_attr(not(test), expect(dead_code))]
    pub(crate) fn explain(
        &mut self,
        failure: Failure,
        order: Option<usize>,
        batch: impl IntoIterator<Item = usize>,
    ) {
        (self.failure, self.batch) = (Some((failure, order)), batch.into_iter().collect());
    }

    /// The values, to use on the device or to read with [`Buffer::to_vec`].
    pub fn infos(&self) -> &Buffer<i32> {
        &self.infos
    }

    /// Waits for the routine to finish, and returns [`Error::Matrix`] for the first matrix that failed, if any did.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Error, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [3, 1, 1], RowMajor, &[4., -1., 9.])?;
    /// let status = lapack::potrf(&queue, Uplo::Lower, &mut a)?;
    /// assert!(matches!(status.check(&queue), Err(Error::Matrix { item: 1, info: 1, .. })));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn check(&self, queue: &Queue) -> Result<()> {
        self.check_with_batch(queue, &self.batch)
    }

    /// [`check`](Self::check) for a binding that reshaped its caller's batch axes, which were `batch`.
    #[doc(hidden)]
    pub fn check_with_batch(&self, queue: &Queue, batch: &[usize]) -> Result<()> {
        queue.device().raw.check_owns("status", &self.infos.memory().device().info().id)?;
        let count = self.infos.len();
        if count > MAX_READ_AT_ONCE && !queue.is_on_host() && !any_failure(queue, &self.infos)? {
            return Ok(());
        }
        let infos = self.infos.to_vec(queue)?;
        let mut failed = infos.into_iter().enumerate().filter(|&(_, info)| info != 0);
        let Some((item, info)) = failed.next() else { return Ok(()) };
        let reason = match (self.failure, self.reporter) {
            (Some((failure, order)), _) => failure.reason(info, order),
            (None, Some(reporter)) => format!("failed: {}", reporter.failure(info)),
            (None, None) => Failure::InFusedProgram.reason(info, None),
        };
        let has_shape = batch.iter().product::<usize>() == count;
        let index = if has_shape { batch_index(item, batch) } else { vec![item] };
        Err(Error::Matrix { item, index, info, failures: 1 + failed.count(), count, reason })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    #[test]
    fn a_failed_matrix_is_named_by_its_batch_index() {
        let queue = Device::open("host").unwrap().queue().unwrap();
        let message = |batch: &[usize], infos: &[i32]| {
            let mut status = Status::over(Buffer::from_slice(&queue, infos).unwrap(), None);
            status.explain(Failure::Singular, Some(2), batch.iter().copied());
            status.check(&queue).unwrap_err().to_string()
        };
        let singular = "is singular: pivot 2 is zero or not finite";
        assert_eq!(
            message(&[2, 3], &[0, 0, 0, 0, 2, 0]),
            format!("matrix [1, 1] {singular} (1 of 6 matrices failed)")
        );
        assert_eq!(
            message(&[3], &[0, 2, 1]),
            format!("matrix 1 {singular} (2 of 3 matrices failed)")
        );
        assert_eq!(message(&[], &[2]), format!("the matrix {singular}"));
        assert!(message(&[1], &[3]).starts_with("matrix 0 has a result that is not finite"));
    }
}
