use faer::{MatMut, MatRef};

use super::{Wide, scaled};
use crate::{Error, Result, c64};

pub(super) fn elements<T: Wide>(matrix: MatRef<'_, T>) -> impl Iterator<Item = c64> {
    matrix.col_iter().flat_map(|col| col.iter()).map(|element| element.to_c64())
}

/// Y = α·X + β·Y.
pub fn axpby<T: Wide>(alpha: T, x: MatRef<T>, beta: T, y: MatMut<T>) -> Result<()> {
    Error::check_matrices("x", x.shape().into(), "y", y.shape().into())?;
    for (y, x) in y.col_iter_mut().flat_map(|col| col.iter_mut()).zip(elements(x)) {
        *y = T::from_c64(scaled(alpha.to_c64(), x) + scaled(beta.to_c64(), y.to_c64()));
    }
    Ok(())
}

/// The unconjugated dot product: the sum of the products of corresponding elements.
pub fn dot<T: Wide>(x: MatRef<T>, y: MatRef<T>) -> Result<T> {
    Error::check_matrices("x", x.shape().into(), "y", y.shape().into())?;
    Ok(T::from_c64(elements(x).zip(elements(y)).map(|(x, y)| x * y).sum()))
}

/// The Frobenius norm. It is NaN if any element is, and overflows only if the result does.
pub fn norm<T: Wide>(x: MatRef<T>) -> f64 {
    let parts = || elements(x).flat_map(|z| [z.re, z.im]);
    let largest = parts().fold(0.0, |largest: f64, part| largest.max(part.abs()));
    let unit = if largest > 0.0 && largest.is_finite() { largest } else { 1.0 };
    unit * parts().map(|part| (part / unit).powi(2)).fold(0.0, |sum, square| sum + square).sqrt()
}
