//! The decompositions that a user's kernel can call, compared with faer's.

use std::cmp::Ordering;

use fastrand::Rng;
use manymat::Order::{ColMajor, RowMajor};
use manymat::faer::Mat;
use manymat::faer::linalg::solvers::DenseSolveCore;
use manymat::group::{Arg, Routine, Routines};
use manymat::{Field, Float, Queue, Uplo, c32, c64, reference};

use super::kernel_queues;
use crate::matrices::{Matrix, assert_near, dominant, uploaded};

const N: usize = 5;
const WIDE: usize = 3;
const BLOCKS: usize = 11;
const COUNT: usize = 3;

/// Each result has its own N×N block of columns. QR, the SVD and least squares take the first three rows of A.
const SOURCE: &str = "
#define OUT(block) mm_submatrix(MM_MATRIX(team, out), 0, 5 * (block), 5, 5)
MM_KERNEL decompose(MM_VIEW(a), MM_VIEW(out), MM_LAUNCH) {
    MM_BEGIN(team);
    const mm_matrix a = MM_MATRIX(team, a);
    mm_number unit;
    const mm_number determinant = det(team, a);
    const mm_real logarithm = slogdet(team, a, &unit);
    int info = invert(team, a, OUT(1));
    qr(team, a, OUT(2), OUT(3));
    info += eigh(team, a, OUT(4), OUT(5));
    info += svd(team, a, OUT(6), OUT(7), OUT(8));
    info += lstsq(team, 1e-6f, a, a, OUT(9));
    if (mm_lane(team) == 0) {
        mm_set(OUT(0), 0, 0, determinant);
        mm_set(OUT(0), 1, 0, mm_multiply(unit, mm_from_real(exp(logarithm))));
        mm_set(OUT(10), 0, 0, mm_from_real(info));
    }
}";

fn check<T: Field + Float>(queue: &Queue, routines: Routines<T>) {
    let routines = routines
        .with("det", Routine::det(N))
        .with("slogdet", Routine::slogdet(N))
        .with("invert", Routine::invert(N))
        .with("qr", Routine::qr(WIDE, N))
        .with("eigh", Routine::eigh(Uplo::Upper, N))
        .with("svd", Routine::svd(WIDE, N))
        .with("lstsq", Routine::lstsq(WIDE, N, N));
    let kernel = routines.module(queue).unwrap().compile("decompose", SOURCE).unwrap();
    let mut rng = Rng::with_seed(3);
    let inputs = Vec::from_iter((0..COUNT).map(|_| dominant(&mut rng, T::DTYPE, N)));
    let a = uploaded(queue, T::DTYPE, &inputs, RowMajor);
    let mut out = uploaded(queue, T::DTYPE, &vec![Mat::zeros(N, N * BLOCKS); COUNT], ColMajor);
    // SAFETY: these are the kernel's parameters, and it stays within their sizes.
    unsafe { kernel.launch(queue, COUNT, &[Arg::view(&a), Arg::view_mut(&mut out)]) }.unwrap();

    for (a, out) in inputs.iter().zip(reference::read::<c64, _>(queue, &out).unwrap()) {
        let block = |nth: usize, rows, cols| out.submatrix(0, N * nth, rows, cols).to_owned();
        let diagonal = |nth, n| Mat::from_fn(n, n, |i, j| out[(i, N * nth)] * f64::from(i == j));
        let near = |found: Matrix, wanted: &Matrix, what| {
            assert_near(&found, wanted, T::DTYPE, 60.0, what)
        };
        let wide = a.subrows(0, WIDE).to_owned();
        near(block(0, 2, 1), &Mat::full(2, 1, a.determinant()), "det and slogdet");
        near(block(1, N, N), &a.partial_piv_lu().inverse(), "invert");
        near(block(2, WIDE, WIDE) * block(3, WIDE, N), &wide, "qr");
        let hermitian = Mat::from_fn(N, N, |i, j| match i.cmp(&j) {
            Ordering::Less => a[(i, j)],
            Ordering::Equal => a[(i, i)].re.into(),
            Ordering::Greater => a[(j, i)].conj(),
        });
        near(block(5, N, N) * diagonal(4, N) * block(5, N, N).adjoint(), &hermitian, "eigh");
        near(block(6, WIDE, WIDE) * diagonal(7, WIDE) * block(8, WIDE, N), &wide, "svd");
        for basis in [block(2, WIDE, WIDE), block(5, N, N), block(6, WIDE, WIDE), block(8, WIDE, N)]
        {
            near(&basis * basis.adjoint(), &Mat::identity(basis.nrows(), basis.nrows()), "a basis");
        }
        near(block(9, N, N), &(wide.thin_svd().unwrap().pseudoinverse() * &wide), "lstsq");
        assert_eq!(out[(0, N * 10)], c64::ZERO, "the statuses");
    }
}

#[test]
fn decompositions_match_faer() {
    for queue in kernel_queues() {
        check(&queue, Routines::<c32>::new().team_size(4));
    }
}
