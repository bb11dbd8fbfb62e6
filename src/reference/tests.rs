//! Tests of the reference routines on small cases with known results.

use faer::{Mat, mat};

use super::*;
use crate::{Diag, Side, Uplo};

const NAN: f64 = f64::NAN;

fn z(re: f64, im: f64) -> c64 {
    c64::new(re, im)
}

/// Returns `c` after `routine` has updated it.
fn after<T>(mut c: Mat<T>, routine: impl FnOnce(faer::MatMut<'_, T>) -> Result<()>) -> Mat<T> {
    routine(c.as_mut()).unwrap();
    c
}

#[test]
fn gemm_and_its_zero_scalars() {
    let (a, b, nan) = (mat![[1., 2.], [3., 4.]], mat![[5.], [6.]], Mat::full(2, 2, NAN));
    let c = after(mat![[1.], [-1.]], |c| gemm(2., a.as_ref(), b.as_ref(), 3., c));
    assert_eq!(c, mat![[37.], [75.]]);
    let c = after(mat![[NAN], [NAN]], |c| gemm(1., a.as_ref(), b.as_ref(), 0., c));
    assert_eq!(c, mat![[17.], [39.]]);
    assert_eq!(after(b.clone(), |c| gemm(0., nan.as_ref(), b.as_ref(), 2., c)), mat![[10.], [12.]]);
    let misshapen = gemm(1., b.as_ref(), b.as_ref(), 0., b.clone().as_mut());
    assert!(matches!(misshapen, Err(Error::Shape { .. })));
}

#[test]
fn symm_and_hemm_read_one_triangle() {
    let (a, b) = (mat![[1., 2.], [NAN, 3.]], mat![[1., 10.]]);
    let right = after(Mat::zeros(1, 2), |c| {
        symm(Side::Right, Uplo::Upper, 1., a.as_ref(), b.as_ref(), 0., c)
    });
    assert_eq!(right, mat![[21., 32.]]);
    let (a, b) =
        (mat![[z(1., NAN), z(NAN, NAN)], [z(2., 1.), z(3., 9.)]], mat![[z(0., 1.)], [z(1., 0.)]]);
    let left = after(Mat::zeros(2, 1), |c| {
        hemm(Side::Left, Uplo::Lower, c64::ONE, a.as_ref(), b.as_ref(), c64::ZERO, c)
    });
    assert_eq!(left, mat![[z(2., 0.)], [z(2., 2.)]]);
}

#[test]
fn trmm_by_side_triangle_and_diagonal() {
    let a = mat![[1., 2.], [3., 4.]];
    let by = |side, uplo, diag| {
        after(mat![[1., 10.], [100., 1000.]], |b| trmm(side, uplo, diag, 1., a.as_ref(), b))
    };
    assert_eq!(by(Side::Left, Uplo::Lower, Diag::NonUnit), mat![[1., 10.], [403., 4030.]]);
    assert_eq!(by(Side::Left, Uplo::Upper, Diag::Unit), mat![[201., 2010.], [100., 1000.]]);
    assert_eq!(by(Side::Right, Uplo::Lower, Diag::Unit), mat![[31., 10.], [3100., 1000.]]);
    assert_eq!(by(Side::Right, Uplo::Upper, Diag::NonUnit), mat![[1., 42.], [100., 4200.]]);
}

#[test]
fn rank_updates_write_one_triangle() {
    let (a, b, old) = (mat![[z(1., 1.)], [z(0., 2.)]], mat![[z(1., 0.)], [z(0., 1.)]], z(1., 1.));
    let (a, b, full) = (a.as_ref(), b.as_ref(), || Mat::full(2, 2, old));
    let c = after(full(), |c| syrk(Uplo::Lower, c64::ONE, a, c64::ZERO, c));
    assert_eq!(c, mat![[z(0., 2.), old], [z(-2., 2.), z(-4., 0.)]]);
    let c = after(full(), |c| herk(Uplo::Upper, 1., a, 1., c));
    assert_eq!(c, mat![[z(3., 0.), z(3., -1.)], [old, z(5., 0.)]]);
    let c = after(full(), |c| syr2k(Uplo::Lower, c64::I, a, b, c64::ZERO, c));
    assert_eq!(c, mat![[z(-2., 2.), old], [z(-3., -1.), z(0., -4.)]]);
    let c = after(full(), |c| her2k(Uplo::Lower, c64::I, a, b, 0., c));
    assert_eq!(c, mat![[z(-2., 0.), old], [z(-1., -1.), z(0., 0.)]]);
}

#[test]
fn axpby_dot_and_norm() {
    let x = mat![[3., -4.]];
    assert_eq!(after(mat![[NAN, 1.]], |y| axpby(2., x.as_ref(), 0., y)), mat![[6., -8.]]);
    assert_eq!(dot(mat![[c64::I]].as_ref(), mat![[c64::I]].as_ref()), Ok(-c64::ONE));
    assert_eq!(norm((2f64.powi(1000) * &x).as_ref()), 5. * 2f64.powi(1000));
    assert!(norm(mat![[NAN, f64::INFINITY]].as_ref()).is_nan());
}
