use crate::plan::lapack::any_failure;
use crate::problem::lapack::Reporter;
use crate::{Buffer, DType, Error, Queue, Result};

/// Reading more values takes longer than to have the device look for a failure first.
const MAX_READ_AT_ONCE: usize = 1 << 15;

/// How each matrix of a batch fared, on the device: zero for success, and otherwise LAPACK's `info`.
///
/// | From | A value j above zero means that |
/// |---|---|
/// | Cholesky | the leading j×j block is not positive definite, or not finite |
/// | LU, the inverse | pivot j is the first that is zero or not finite |
/// | QR | column j of R is the first that is not finite |
/// | `gels` | R's j-th diagonal element is the first that is not finite, or is negligible beside its column |
/// | `gelsd` | the matrix is not finite |
/// | eigenvalues, singular values | j values were not found. That is all of them if the input is not finite, or if one overflows |
/// | a [fused program](crate::fused) | the first solver that failed did so at diagonal element j |
///
/// A value of min(m, n) + 1 means that the factor's diagonal is usable, but that a result is not finite: it overflowed,
/// or a right-hand side was not finite.
///
/// Items are in order, with the last batch axis fastest.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`, or look at the results for NaN"]
pub struct Status {
    infos: Buffer<i32>,
    /// What last wrote it, unless that was a fused program.
    reporter: Option<Reporter>,
}

impl Status {
    /// Success for `count` items, for a [`Plan`](super::Plan) to write to.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Ok(Self { infos: Buffer::zeros(queue, count)?, reporter: None })
    }

    /// For `reporter` to fill.
    pub(crate) fn allocate(
        queue: &Queue,
        reporter: Option<Reporter>,
        count: usize,
    ) -> Result<Self> {
        let Some(given) = &queue.status else {
            return Ok(Self { infos: Buffer::allocate(queue, DType::I32, count)?, reporter });
        };
        let mut status =
            Self { infos: Buffer::over(given.memory().alias(), DType::I32).typed()?, reporter };
        status.lend(queue, reporter, count)?;
        Ok(status)
    }

    /// Its memory, if `reporter` can write it for `count` items on `queue`.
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

    /// The values, to use on the device or to read with [`Buffer::to_vec`].
    pub fn infos(&self) -> &Buffer<i32> {
        &self.infos
    }

    /// Waits for the work, and gives [`Error::Matrix`] for the first matrix that failed, if any did.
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
        queue.device().raw.check_owns("status", &self.infos.memory().device().info().id)?;
        let is_long = self.infos.len() > MAX_READ_AT_ONCE && !queue.is_on_host();
        if is_long && !any_failure(queue, &self.infos)? {
            return Ok(());
        }
        let infos = self.infos.to_vec(queue)?;
        let mut failed = infos.into_iter().enumerate().filter(|&(_, info)| info != 0);
        let Some((item, info)) = failed.next() else { return Ok(()) };
        let of_program =
            || format!("a factorisation or solve failed: see its diagonal element {info}");
        Err(Error::Matrix {
            item,
            info,
            failures: 1 + failed.count(),
            reason: self.reporter.map_or_else(of_program, |reporter| reporter.failure(info)),
        })
    }
}
