//! Each item against the plain routine on the host.

use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::Mat;
use manymat::lapack::{self, Op};
use manymat::ragged::{self, Batch, Shapes};
use manymat::{Any, DType, Diag, Queue, Side, Uplo, blas, c64, reference};
use manymat_testkit::rounded;

use super::{SIDES, gathered, scattered, settings};
use crate::common::host;
use crate::matrices::{Matrix, assert_near, dominant, drawn, uploaded};

/// The items whose matrices are made to fail, at their second pivot.
const FAILING: [usize; 2] = [3, 8];

struct Trial {
    queue: Queue,
    dtype: DType,
    rng: Rng,
    a: Vec<Matrix>,
    on_a: Batch<Any>,
}

impl Trial {
    /// With `spoil` applied to each matrix, with its item.
    fn all(spoil: impl Fn(usize, &mut Matrix)) -> impl Iterator<Item = Self> {
        settings().into_iter().map(move |(queue, dtype)| {
            let mut rng = Rng::with_seed(5);
            let mut a = Vec::from(SIDES.map(|n| dominant(&mut rng, dtype, n)));
            a.iter_mut().enumerate().for_each(|(item, matrix)| spoil(item, matrix));
            Self { on_a: scattered(&queue, &mut rng, dtype, &a), queue, dtype, rng, a }
        })
    }

    /// Right-hand sides of one column, of more than a panel, or of none.
    fn sides(&mut self, side: Side) -> (Vec<Matrix>, Batch<Any>) {
        let shape = |(item, n): (usize, usize)| {
            let count = [1, 1, 18, 0, 1, 1][item % 6];
            if side == Side::Left { [n, count] } else { [count, n] }
        };
        let b = Vec::from_iter(
            SIDES.into_iter().enumerate().map(|it| drawn(&mut self.rng, self.dtype, shape(it))),
        );
        (b.clone(), scattered(&self.queue, &mut self.rng, self.dtype, &b))
    }

    fn on_host(&self, matrix: &Matrix) -> manymat::Batch<Any> {
        uploaded(&host(), self.dtype, std::slice::from_ref(matrix), ColMajor)
    }

    /// `found` must be what `routine` makes of each of `before`, but where that says that it failed.
    #[track_caller]
    fn check(
        &self,
        found: &Batch<Any>,
        before: &[Matrix],
        routine: impl Fn(usize, &mut manymat::Batch<Any>) -> bool,
    ) {
        for (item, (found, before)) in gathered(&self.queue, found).iter().zip(before).enumerate() {
            let mut expected = self.on_host(before);
            if routine(item, &mut expected) {
                let expected = &reference::read(&host(), &expected).unwrap()[0];
                assert_near(found, expected, self.dtype, 30.0, &format!("item {item}"));
            }
        }
    }

    fn check_failures(&self, status: &lapack::Status) {
        let expected =
            Vec::from_iter((0..SIDES.len()).map(|item| 2 * i32::from(FAILING.contains(&item))));
        assert_eq!(status.infos().to_vec(&self.queue).unwrap(), expected);
    }
}

/// Pivots matter, and some matrices are singular.
fn reverse_rows(item: usize, matrix: &mut Matrix) {
    *matrix = matrix.reverse_rows().to_owned();
    if FAILING.contains(&item) {
        matrix.col_mut(1).fill(c64::ZERO);
    }
}

#[test]
fn triangles_solve() {
    for mut trial in Trial::all(|_, _| ()) {
        let (alpha, (b, mut on_b)) =
            (rounded(trial.dtype, c64::new(2.0, 1.0)), trial.sides(Side::Right));
        ragged::trsm(
            &trial.queue,
            Side::Right,
            Uplo::Lower,
            Diag::NonUnit,
            alpha,
            trial.on_a.view().conj(),
            &mut on_b,
        )
        .unwrap();
        trial.check(&on_b, &b, |item, b| {
            let a = trial.on_host(&trial.a[item]);
            blas::trsm(&host(), Side::Right, Uplo::Lower, Diag::NonUnit, alpha, a.view().conj(), b)
                .unwrap();
            true
        });
    }
}

#[test]
fn cholesky_factors_and_solves() {
    let spoil = |item, matrix: &mut Matrix| {
        if FAILING.contains(&item) {
            matrix[(1, 1)] = -c64::ONE;
        }
    };
    for (mut trial, uplo) in Trial::all(spoil).zip([Uplo::Upper, Uplo::Lower].into_iter().cycle()) {
        let status = ragged::potrf(&trial.queue, uplo, &mut trial.on_a).unwrap();
        trial.check_failures(&status);
        trial.check(&trial.on_a, &trial.a, |_, a| {
            lapack::potrf(&host(), uplo, a).unwrap().check(&host()).is_ok()
        });

        let (b, mut on_b) = trial.sides(Side::Left);
        ragged::potrs(&trial.queue, uplo, &trial.on_a, &mut on_b).unwrap();
        trial.check(&on_b, &b, |item, b| {
            lapack::posv(&host(), uplo, &mut trial.on_host(&trial.a[item]), b).is_ok()
        });
    }
}

#[test]
fn lu_factors_and_solves() {
    for (mut trial, op) in
        Trial::all(reverse_rows).zip([Op::Adjoint, Op::Plain].into_iter().cycle())
    {
        let columns = Shapes::packed(SIDES.map(|n| [n, 1]), ColMajor).unwrap();
        let mut pivots = Batch::<i32>::zeros(&trial.queue, &columns).unwrap();
        let status = ragged::getrf(&trial.queue, &mut trial.on_a, &mut pivots).unwrap();
        trial.check_failures(&status);
        let found = pivots.to_faer(&trial.queue).unwrap();
        let factored = |item: usize, a: &mut manymat::Batch<Any>| {
            let mut pivots = manymat::Batch::zeros(&host(), [1, SIDES[item], 1], ColMajor).unwrap();
            let _ = lapack::getrf(&host(), a, &mut pivots).unwrap();
            pivots
        };
        trial.check(&trial.on_a, &trial.a, |item, a| {
            let expected: Vec<Mat<i32>> = factored(item, a).view().to_faer(&host()).unwrap();
            assert!(found[item].col(0).iter().eq(expected[0].col(0).iter()), "item {item}");
            true
        });

        let (b, mut on_b) = trial.sides(Side::Left);
        ragged::getrs(&trial.queue, op, &trial.on_a, &pivots, &mut on_b).unwrap();
        trial.check(&on_b, &b, |item, b| {
            let mut a = trial.on_host(&trial.a[item]);
            let pivots = factored(item, &mut a);
            lapack::getrs(&host(), op, &a, &pivots, b).unwrap();
            true
        });
    }
}

#[test]
fn inverses_leave_nan_only_where_they_fail() {
    for mut trial in Trial::all(reverse_rows) {
        let status = ragged::invert(&trial.queue, &mut trial.on_a).unwrap();
        trial.check_failures(&status);
        trial.check(&trial.on_a, &trial.a, |_, a| {
            let _ = lapack::invert(&host(), a).unwrap();
            true
        });
    }
}
