//! Eigenvalues of general matrices, the Schur form, Sylvester's equation and the square root.

use super::checked::{Checked, slots};
use super::declare::routine;
use super::{Op, Plan, Sign};
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Field, Queue, Result, View, ViewMut};

routine! {
    /// The eigenvalues and right eigenvectors of a general square matrix. Both are complex, even if A is real.
    ///
    /// The values are in no particular order, except that a conjugate pair of a real matrix is adjacent, with the
    /// positive imaginary part first. Each vector has norm one, and its largest element is real and positive. A is
    /// balanced first. The results of an item that fails are NaN.
    Geev: geev() is Solver::Geev;
    (a: View<T>, values: ViewMut<T::Complex> as LIST, vectors: ViewMut<T::Complex> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 3., 0., 5.])?;
    /// let mut values = Batch::<manymat::c32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut vectors = Batch::<manymat::c32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::geev(&queue, &a, &mut values, &mut vectors)?.check(&queue)?;
    /// assert_eq!(values.to_vec(&queue, RowMajor)?, [1.0.into(), 5.0.into()]);
    /// assert!((vectors.to_vec(&queue, RowMajor)?[3].re - 0.8).abs() < 1e-5);
}

routine! {
    /// [`geev`] without the vectors.
    GeevValues: geev_values() is Solver::GeevValues;
    (a: View<T>, values: ViewMut<T::Complex> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., -1., 1., 0.])?;
    /// let mut values = Batch::<manymat::c32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::geev_values(&queue, &a, &mut values)?.check(&queue)?;
    /// assert!((values.to_vec(&queue, RowMajor)?[0].im - 1.).abs() < 1e-5);
}

routine! {
    /// The Schur decomposition A = Z·T·Zᴴ, with a unitary Z. The complex `values` are in the order of T's diagonal.
    ///
    /// For a complex A, T is upper triangular. For a real A, both factors are real, and T also has a 2×2 block on its
    /// diagonal for each conjugate pair. Such a block has equal diagonal elements, and its other two have opposite
    /// signs. The results of an item that fails are NaN.
    Gees: gees() is Solver::Gees;
    (a: View<T>, values: ViewMut<T::Complex> as LIST, t: ViewMut<T> as C, z: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 0., 3., 5.])?;
    /// let mut values = Batch::<manymat::c32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut t = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// let mut z = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::gees(&queue, &a, &mut values, &mut t, &mut z)?.check(&queue)?;
    /// assert_eq!(t.to_vec(&queue, RowMajor)?, [5., 3., 0., 1.]);
}

routine! {
    /// Solves Sylvester's equation op(A)·X ± X·op(B) = C, where A and B are Schur forms from [`gees`]. X overwrites C.
    ///
    /// For Lyapunov's equation, pass the same form twice, with [`Op::Adjoint`] for one of them. An item fails, and its X
    /// is NaN, if an eigenvalue of op(A) is exactly ∓ one of op(B). Unlike LAPACK's routine, this one neither perturbs
    /// such an equation nor scales its solution, so an overflow is a failure too.
    Trsyl: trsyl(op_a: Op, op_b: Op, sign: Sign) is Solver::Trsyl(op_a, op_b, sign);
    (a: View<T>, b: View<T> as B, c: ViewMut<T> as C) -> status;
    example:
    /// use lapack::{Op, Sign};
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 2., 0., 3.])?;
    /// let b = Batch::<f32>::from_slice(&queue, [1, 1, 1], RowMajor, &[1.])?;
    /// let mut c = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[4., 4.])?;
    /// lapack::trsyl(&queue, Op::Plain, Op::Plain, Sign::Plus, &a, &b, &mut c)?.check(&queue)?;
    /// assert!(c.to_vec(&queue, RowMajor)?.iter().zip([1., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The principal square root X of a square matrix, for which X·X = A and no eigenvalue has a negative real part.
    ///
    /// An item fails, and its root is NaN, if it has none. A real matrix with a negative eigenvalue has only a complex
    /// one. An eigenvalue that is negative only by rounding errors counts as zero, so a semidefinite matrix has a root.
    Sqrtm: sqrtm() is Solver::Sqrtm;
    (a: View<T>, root: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[4., 5., 0., 9.])?;
    /// let mut root = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::sqrtm(&queue, &a, &mut root)?.check(&queue)?;
    /// assert!(root.to_vec(&queue, RowMajor)?.iter().zip([2., 1., 0., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}
