use std::borrow::Cow;

use crate::error::failure::{Failure, batch_index};
use crate::plan::Problem;
use crate::plan::housekeeping::AnyFailure;
use crate::problem::call::{Call, Operand};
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
/// | `sytrf`, `hetrf` | the block of D at row j is the first that is singular or not finite |
/// | `trsyl` | the equation has no unique solution if j is 1, and its solution is not finite if j is 2 |
/// | QR | column j of R is the first that is not finite |
/// | `gels` | diagonal element j of R is the first that is not finite, or negligible compared with its column |
/// | `gelsd` | the matrix is not finite |
/// | eigenvalues, singular values | j values were not found. None is found if the input is not finite or a value overflows |
/// | `sqrtm` | the matrix has no square root, or is not finite |
/// | [`expm`](super::expm), [`hegv`](super::hegv) and the other formulas | the same as for a fused program, which they are |
/// | a [fused program](crate::fused) | the first solver that failed did so at diagonal element j. It also has [negative values](crate::fused::Program::run) |
///
/// As in LAPACK, j counts from one. The value min(m, n) + 1 means that the factorisation succeeded but the result is
/// not finite, because it overflowed or a right-hand side was not finite.
///
/// The values are stored in row-major order of the batch axes.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`, or look at the results for NaN"]
pub struct Status {
    infos: Buffer<i32>,
    meaning: Meaning,
}

/// What [`Status::check`] needs to know of the routine that wrote a status.
#[derive(Debug)]
pub(crate) struct Meaning {
    pub(crate) failure: Failure,
    /// min(m, n), if all matrices have the same size.
    pub(crate) order: Option<usize>,
    /// The lengths of the caller's batch axes, slowest first.
    pub(crate) batch: Shape,
}

impl Meaning {
    /// For `count` matrices of any sizes along one batch axis.
    pub(crate) fn of_list(failure: Failure, count: usize) -> Self {
        Self { failure, order: None, batch: [count].into_iter().collect() }
    }

    fn count(&self) -> usize {
        self.batch.iter().product()
    }
}

impl Status {
    /// Allocates a status for `count` matrices, for a [`Plan`](super::Plan) to write to. It starts as all zeros.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Ok(Self {
            infos: Buffer::zeros(queue, count)?,
            meaning: Meaning::of_list(Failure::Singular, count),
        })
    }

    /// An uninitialised status for a one-line call. It uses a binding's buffer if the queue carries one.
    pub(crate) fn allocate(queue: &Queue, meaning: Meaning) -> Result<Self> {
        let infos = match &queue.status {
            Some(given) => Buffer::over(given.memory().alias(), DType::I32).typed()?,
            None => Buffer::allocate(queue, DType::I32, meaning.count())?,
        };
        Error::check_length("status", infos.len(), meaning.count())?;
        Ok(Self { infos, meaning })
    }

    /// Checks its length, and lets `run` overwrite it.
    pub(crate) fn overwrite(
        &mut self,
        meaning: Meaning,
        run: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        Error::check_length("status", self.infos.len(), meaning.count())?;
        run(self).map(|()| self.meaning = meaning)
    }

    /// The status as the output of a call.
    pub(crate) fn operand(&self) -> Operand<&manymat_device::Buffer> {
        Operand::new("status", self.infos.memory(), DType::I32).with_strides([1]).written_if(true)
    }

    /// Waits, and tells whether any value is not zero. Only that answer leaves the device.
    fn has_any_failure(&self, queue: &Queue) -> Result<bool> {
        let flag = Buffer::<i32>::zeros(queue, 1)?;
        let operands = [
            self.operand().written_if(false),
            Operand::new("flag", flag.memory(), DType::I32).written_if(true),
        ];
        let call = Call { operands: &operands, scalars: &[], batch: &[self.infos.len()] };
        let problem = Problem::from(AnyFailure);
        problem.call(&queue.unintercepted(), Default::default(), call)?;
        Ok(flag.to_vec(queue)? != [0])
    }

    /// The values where they are, if that is the host's memory.
    #[allow(unsafe_code)]
    fn on_host(&self) -> Option<&[i32]> {
        let address = self.infos.memory().host_address()?;
        // SAFETY: the host has finished writing the values, and writing them again needs `&mut self`.
        Some(unsafe { std::slice::from_raw_parts(address.cast(), self.infos.len()) })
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
        self.check_with_batch(queue, &self.meaning.batch)
    }

    /// [`check`](Self::check) for a binding that reshaped its caller's batch axes, which were `batch`.
    #[doc(hidden)]
    pub fn check_with_batch(&self, queue: &Queue, batch: &[usize]) -> Result<()> {
        queue.device().raw.check_owns("status", &self.infos.memory().device().info().id)?;
        let count = self.infos.len();
        let infos = match self.on_host() {
            Some(infos) => Cow::Borrowed(infos),
            None if count > MAX_READ_AT_ONCE && !self.has_any_failure(queue)? => return Ok(()),
            None => Cow::Owned(self.infos.to_vec(queue)?),
        };
        // Unlike the search below, this loop is vectorised.
        if infos.iter().fold(0, |any, info| any | info) == 0 {
            return Ok(());
        }
        let mut failed = infos.iter().copied().enumerate().filter(|&(_, info)| info != 0);
        let Some((item, info)) = failed.next() else { return Ok(()) };
        let reason = self.meaning.failure.reason(info, self.meaning.order);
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
            let meaning = Meaning {
                failure: Failure::Singular,
                order: Some(2),
                batch: batch.iter().copied().collect(),
            };
            let status = Status { infos: Buffer::from_slice(&queue, infos).unwrap(), meaning };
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
