use faer::{Mat, MatMut, MatRef};

use super::{Wide, scaled};
use crate::problem::blas::{Level3, Symmetry};
use crate::{Diag, Result, Side, Uplo, c64};

/// C = α·A·B + β·C. With one column, it is gemv.
pub fn gemm<T: Wide>(alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T, c: MatMut<T>) -> Result<()> {
    apply(Level3::Gemm, alpha.to_c64(), a, b, beta.to_c64(), c)
}

/// C = α·A·B + β·C, or α·B·A + β·C, for a symmetric A.
pub fn symm<T: Wide>(
    side: Side,
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
    c: MatMut<T>,
) -> Result<()> {
    apply(Level3::Symm(Symmetry::Symmetric, side, uplo), alpha.to_c64(), a, b, beta.to_c64(), c)
}

/// C = α·A·B + β·C, or α·B·A + β·C, for a Hermitian A.
pub fn hemm<T: Wide>(
    side: Side,
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
    c: MatMut<T>,
) -> Result<()> {
    apply(Level3::Symm(Symmetry::Hermitian, side, uplo), alpha.to_c64(), a, b, beta.to_c64(), c)
}

/// B = α·A·B, or α·B·A, for a triangular A.
pub fn trmm<T: Wide>(
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T,
    a: MatRef<T>,
    b: MatMut<T>,
) -> Result<()> {
    let original = b.cloned();
    apply(Level3::TrmmInPlace(side, uplo, diag), alpha.to_c64(), a, original.as_ref(), c64::ZERO, b)
}

/// One triangle of C = α·A·Aᵀ + β·C.
pub fn syrk<T: Wide>(uplo: Uplo, alpha: T, a: MatRef<T>, beta: T, c: MatMut<T>) -> Result<()> {
    apply(Level3::RankK(Symmetry::Symmetric, uplo), alpha.to_c64(), a, a, beta.to_c64(), c)
}

/// One triangle of C = α·A·Aᴴ + β·C.
pub fn herk<T: Wide>(uplo: Uplo, alpha: f64, a: MatRef<T>, beta: f64, c: MatMut<T>) -> Result<()> {
    apply(Level3::RankK(Symmetry::Hermitian, uplo), alpha.into(), a, a, beta.into(), c)
}

/// One triangle of C = α·A·Bᵀ + α·B·Aᵀ + β·C.
pub fn syr2k<T: Wide>(
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
    c: MatMut<T>,
) -> Result<()> {
    apply(Level3::Rank2k(Symmetry::Symmetric, uplo), alpha.to_c64(), a, b, beta.to_c64(), c)
}

/// One triangle of C = α·A·Bᴴ + ᾱ·B·Aᴴ + β·C.
pub fn her2k<T: Wide>(
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: f64,
    c: MatMut<T>,
) -> Result<()> {
    apply(Level3::Rank2k(Symmetry::Hermitian, uplo), alpha.to_c64(), a, b, beta.into(), c)
}

pub(crate) fn apply<T: Wide>(
    routine: Level3,
    alpha: c64,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: c64,
    mut c: MatMut<T>,
) -> Result<()> {
    let depth = routine.depth([a.shape(), b.shape(), c.shape()].map(Into::into))?;
    let alpha = if depth == 0 { c64::ZERO } else { alpha };
    if alpha == c64::ZERO && beta == c64::ONE {
        return Ok(());
    }
    let product = match routine {
        Level3::Gemm | Level3::Gemv => a * b,
        Level3::Symm(symmetry, side, uplo) => on_side(side, mirrored(symmetry, uplo, a), b),
        Level3::Trmm(side, uplo, diag) | Level3::TrmmInPlace(side, uplo, diag) => {
            on_side(side, triangle(a, uplo, diag), b)
        }
        Level3::RankK(symmetry, _) | Level3::Rank2k(symmetry, _) => {
            let reflected = |row, col| reflect(symmetry, b[(col, row)].to_c64());
            a * from_fn::<T>(b.transpose().shape(), reflected)
        }
    };
    let term = |row, col| scaled(alpha, product[(row, col)].to_c64());
    let is_hermitian = matches!(
        routine,
        Level3::RankK(Symmetry::Hermitian, _) | Level3::Rank2k(Symmetry::Hermitian, _)
    );
    for col in 0..c.ncols() {
        for row in 0..c.nrows() {
            if routine.written_triangle().is_some_and(|uplo| !uplo.holds(row, col)) {
                continue;
            }
            let mut value = term(row, col);
            if let Level3::Rank2k(symmetry, _) = routine {
                value += reflect(symmetry, term(col, row));
            }
            value += scaled(beta, c[(row, col)].to_c64());
            c[(row, col)] =
                T::from_c64(if is_hermitian && row == col { value.re.into() } else { value });
        }
    }
    Ok(())
}

fn from_fn<T: Wide>((rows, cols): (usize, usize), element: impl Fn(usize, usize) -> c64) -> Mat<T> {
    Mat::from_fn(rows, cols, |row, col| T::from_c64(element(row, col)))
}

fn on_side<T: Wide>(side: Side, a: Mat<T>, b: MatRef<T>) -> Mat<T> {
    match side {
        Side::Left => a * b,
        Side::Right => b * a,
    }
}

fn reflect(symmetry: Symmetry, value: c64) -> c64 {
    match symmetry {
        Symmetry::Symmetric => value,
        Symmetry::Hermitian => value.conj(),
    }
}

fn mirrored<T: Wide>(symmetry: Symmetry, uplo: Uplo, a: MatRef<T>) -> Mat<T> {
    from_fn(a.shape(), |row, col| match a[(row, col)].to_c64() {
        stored if row == col && symmetry == Symmetry::Hermitian => stored.re.into(),
        stored if uplo.holds(row, col) => stored,
        _ => reflect(symmetry, a[(col, row)].to_c64()),
    })
}

/// One triangle of `a`, with zeros in the other.
pub(super) fn triangle<T: Wide>(a: MatRef<T>, uplo: Uplo, diag: Diag) -> Mat<T> {
    from_fn(a.shape(), |row, col| match a[(row, col)].to_c64() {
        _ if row == col && diag == Diag::Unit => c64::ONE,
        stored if uplo.holds(row, col) => stored,
        _ => c64::ZERO,
    })
}
