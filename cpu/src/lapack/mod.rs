//! Factorisations, solves, eigenvalues and singular values, with LAPACK's conventions for packed factors.
//!
//! Each of the common factorisations recurses on halves until a kernel can take the rest, so most arithmetic is in
//! [`multiply`](crate::multiply). No lane's result depends on another lane: where matrices need different steps, each
//! step is masked. A routine never fails because of its data. The functions of [`status`] find that out afterwards.
//!
//! faer's own factorisations are not used, because they do not keep this contract. Its LU has no result for a singular
//! matrix, its QR is not packed as LAPACK's is, and its results can depend on the number of threads. In version 0.24,
//! its singular vectors of order 128 and more can be far from orthogonal.

mod balance;
mod banded;
mod cholesky;
mod determinant;
mod divide_and_conquer;
mod francis;
mod householder;
mod indefinite;
mod least_squares;
mod lu;
mod permute;
mod pivoted_qr;
mod qr;
mod qr_iteration;
mod reduction;
mod scaling;
mod schur;
mod secular;
mod spectral;
mod square_root;
pub mod status;
mod sylvester;
mod triangular;

pub use banded::Band;
pub use cholesky::{cholesky, solve_cholesky};
pub use determinant::determinant;
pub use indefinite::Indefinite;
pub use least_squares::{Rank, least_squares};
pub use lu::{invert_lu, lu, solve_lu};
pub use pivoted_qr::pivoted_qr;
pub use qr::{generate_q, multiply_by_q, qr};
pub use schur::{Vectors, schur};
pub use spectral::{eigen, svd};
pub use square_root::square_root;
pub use sylvester::sylvester;
pub use triangular::Triangular;

/// The largest order that the kernels of the recursive algorithms take.
const KERNEL_ORDER: usize = 8;

/// Repeats `$body` for each `$k` below `$order`, which is at most [`KERNEL_ORDER`]. In each copy `$k` is a constant, so
/// the arrays that it indexes stay in registers.
macro_rules! unrolled {
    ($k:ident in 0..$order:expr => $body:block) => {
        $crate::lapack::unrolled!(@each $k, $order, $body, 0 1 2 3 4 5 6 7)
    };
    (@each $k:ident, $order:expr, $body:block, $($value:literal)*) => {
        'steps: {
            $(
                let $k: usize = $value;
                if $k >= $order {
                    break 'steps;
                }
                $body
            )*
        }
    };
}
use unrolled;

/// Whether a kernel should return early, before a step that works on so many rows and columns. A short step does not look
/// for an interrupt.
#[inline(always)]
fn should_stop(len: usize) -> bool {
    const MAX_UNINTERRUPTED_LEN: usize = 256;
    len > MAX_UNINTERRUPTED_LEN && crate::interrupt::is_interrupted()
}

/// Where to divide `len` rows or columns, so that the first part consists of whole kernels and micro-tiles.
fn half_of(len: usize) -> usize {
    (len / 2).next_multiple_of(if len > 8 * KERNEL_ORDER { 2 * KERNEL_ORDER } else { KERNEL_ORDER })
}
