use fastrand::Rng;
use manymat::Side::{Left, Right};
use manymat::Uplo::{Lower, Upper};
use manymat::faer::{Mat, MatMut, MatRef};
use manymat::ragged::{self, Batch, Indices};
use manymat::{Any, DType, Diag, Queue, Result, c64, reference};
use manymat_testkit::rounded;

use super::{SIDES, gathered, scattered, settings};
use crate::matrices::{Matrix, assert_near, drawn, elements};

type Run<'a> = &'a dyn Fn(&Queue, [c64; 2], [&Batch<Any>; 2], &mut Batch<Any>) -> Result<()>;
type Expected<'a> = &'a dyn Fn([c64; 2], [MatRef<'_, c64>; 2], MatMut<'_, c64>) -> Result<()>;

fn scalars(dtype: DType) -> [c64; 2] {
    [c64::new(0.75, -0.5), c64::new(-1.25, 0.25)].map(|scalar| rounded(dtype, scalar))
}

/// `shapes` gives those of A, B and C from three sides.
#[track_caller]
fn check(shapes: fn([usize; 3]) -> [[usize; 2]; 3], run: Run<'_>, expected: Expected<'_>) {
    let mut rng = Rng::with_seed(6);
    for (queue, dtype) in settings() {
        // Each side is the longest once, so that every class has work.
        let mut sides = |index: usize| {
            let mut sides =
                [index, rng.usize(..=index), rng.usize(..=index)].map(|index| SIDES[index]);
            rng.shuffle(&mut sides);
            shapes(sides)
        };
        let all = Vec::from_iter((0..SIDES.len()).map(&mut sides));
        let [a, b, c] = [0, 1, 2]
            .map(|slot| Vec::from_iter(all.iter().map(|it| drawn(&mut rng, dtype, it[slot]))));
        let [on_a, on_b, mut on_c] = [&a, &b, &c].map(|it| scattered(&queue, &mut rng, dtype, it));
        run(&queue, scalars(dtype), [&on_a, &on_b], &mut on_c).unwrap();
        for (item, (found, mut c)) in gathered(&queue, &on_c).iter().zip(c).enumerate() {
            expected(scalars(dtype), [a[item].as_ref(), b[item].as_ref()], c.as_mut()).unwrap();
            assert_near(found, &c, dtype, 20.0, &format!("{:?}", all[item]));
        }
    }
}

#[test]
fn gemm_matches_the_reference() {
    check(
        |[m, n, k]| [[m, k], [n, k], [m, n]],
        &|queue, [alpha, beta], [a, b], c| {
            ragged::gemm(queue, alpha, a, b.view().adjoint(), beta, c)
        },
        &|[alpha, beta], [a, b], c| {
            reference::gemm(alpha, a, b.adjoint().to_owned().as_ref(), beta, c)
        },
    );
}

#[test]
fn structured_factors_match_the_reference() {
    check(
        |[m, n, _]| [[m, m], [m, n], [m, n]],
        &|queue, [alpha, beta], [a, b], c| ragged::hemm(queue, Left, Upper, alpha, a, b, beta, c),
        &|[alpha, beta], [a, b], c| reference::hemm(Left, Upper, alpha, a, b, beta, c),
    );
    check(
        |[m, n, _]| [[n, n], [m, n], [n, m]],
        &|queue, [alpha, beta], [a, b], c| {
            ragged::symm(queue, Right, Lower, alpha, a, b, beta, c.view_mut().t())
        },
        &|[alpha, beta], [a, b], c| {
            reference::symm(Right, Lower, alpha, a, b, beta, c.transpose_mut())
        },
    );
    for (side, uplo, diag) in [(Left, Lower, Diag::Unit), (Right, Upper, Diag::NonUnit)] {
        check(
            if side == Left {
                |[m, n, _]| [[m, m], [0; 2], [m, n]]
            } else {
                |[m, n, _]| [[n, n], [0; 2], [m, n]]
            },
            &|queue, [alpha, _], [a, _], b| ragged::trmm(queue, side, uplo, diag, alpha, a, b),
            &|[alpha, _], [a, _], b| reference::trmm(side, uplo, diag, alpha, a, b),
        );
    }
}

#[test]
fn rank_updates_match_the_reference() {
    let shapes = |[n, k, _]: [usize; 3]| [[n, k], [n, k], [n, n]];
    check(
        shapes,
        &|queue, [alpha, beta], [a, _], c| ragged::syrk(queue, Upper, alpha, a, beta, c),
        &|[alpha, beta], [a, _], c| reference::syrk(Upper, alpha, a, beta, c),
    );
    check(
        shapes,
        &|queue, [alpha, beta], [a, _], c| ragged::herk(queue, Lower, alpha.re, a, beta.re, c),
        &|[alpha, beta], [a, _], c| reference::herk(Lower, alpha.re, a, beta.re, c),
    );
    check(
        shapes,
        &|queue, [alpha, beta], [a, b], c| ragged::syr2k(queue, Lower, alpha, a, b, beta, c),
        &|[alpha, beta], [a, b], c| reference::syr2k(Lower, alpha, a, b, beta, c),
    );
    check(
        shapes,
        &|queue, [alpha, beta], [a, b], c| ragged::her2k(queue, Upper, alpha, a, b, beta.re, c),
        &|[alpha, beta], [a, b], c| reference::her2k(Upper, alpha, a, b, beta.re, c),
    );
}

#[test]
fn what_is_multiplied_by_zero_does_not_matter() {
    let mut rng = Rng::with_seed(1);
    for (queue, dtype) in settings() {
        let [ones, nan] = [1.0, f64::NAN].map(|value| vec![Mat::full(2, 2, c64::from(value)); 2]);
        let [shared, poison, mut c] =
            [&ones[..1], &nan, &nan].map(|it| scattered(&queue, &mut rng, dtype, it));
        ragged::gemm(&queue, c64::ONE, &shared, &shared, c64::ZERO, &mut c).unwrap();
        ragged::gemm(&queue, c64::ZERO, &poison, &shared, 3.0.into(), &mut c).unwrap();
        assert_eq!(gathered(&queue, &c), vec![Mat::full(2, 2, c64::from(6.0)); 2]);
    }
}

#[test]
fn indexed_products_are_summed_alike_each_time() {
    // Between them, the results have no term, a few, and enough to be summed in parts.
    const RESULTS: [([usize; 2], usize); 4] =
        [([5, 13], 0), ([13, 5], 3), ([5, 5], 70), ([13, 13], 1)];
    let mut rng = Rng::with_seed(2);
    for (queue, dtype) in settings() {
        let shapes = [[5, 5], [5, 13], [13, 5], [13, 13]];
        let [a, b] = [(); 2].map(|()| shapes.map(|shape| drawn(&mut rng, dtype, shape)));
        let c = RESULTS.map(|(shape, _)| drawn(&mut rng, dtype, shape));
        let index = |shape| shapes.iter().position(|own| *own == shape).unwrap();
        let mut products = Vec::new();
        for (result, ([rows, cols], terms)) in RESULTS.into_iter().enumerate() {
            let depths = (0..terms).map(|_| [5, 13][rng.usize(..2)]);
            products
                .extend(depths.map(|depth| [index([rows, depth]), index([depth, cols]), result]));
        }
        rng.shuffle(&mut products);

        let (indices, [alpha, beta]) =
            (Indices::new([4; 3], products.clone()).unwrap(), scalars(dtype));
        let [on_a, on_b] = [&a, &b].map(|it| scattered(&queue, &mut rng, dtype, it));
        let [found, again] = [(); 2].map(|()| {
            let mut on_c = scattered(&queue, &mut rng, dtype, &c);
            ragged::gemm_indexed(&queue, &indices, alpha, &on_a, &on_b, beta, &mut on_c).unwrap();
            gathered(&queue, &on_c)
        });
        assert_eq!(found, again);
        let mut expected = c.map(|c| c * manymat::faer::Scale(beta));
        for [x, y, result] in products {
            reference::gemm(
                alpha,
                a[x].as_ref(),
                b[y].as_ref(),
                c64::ONE,
                expected[result].as_mut(),
            )
            .unwrap();
        }
        found
            .iter()
            .zip(&expected)
            .for_each(|(found, expected)| assert_near(found, expected, dtype, 20.0, "indexed"));
    }
}

#[test]
fn a_whole_batch_sums_into_one_matrix() {
    // It takes three levels of sums, all exact.
    const COUNT: usize = 2100;
    let mut rng = Rng::with_seed(3);
    for (queue, dtype) in settings().into_iter().filter(|(_, dtype)| *dtype == DType::F32) {
        let column = |item| Mat::from_fn(2, 1, |row, _| c64::from([1, item % 7][row] as f64));
        let columns: Vec<Matrix> = (0..COUNT).map(column).collect();
        let x = scattered(&queue, &mut rng, dtype, &columns);
        let mut sum = scattered(&queue, &mut rng, dtype, &[Mat::full(2, 2, c64::ONE)]);
        ragged::gemm_indexed(
            &queue,
            &Indices::summing(COUNT).unwrap(),
            c64::ONE,
            &x,
            x.view().t(),
            -c64::ONE,
            &mut sum,
        )
        .unwrap();
        let found = Vec::from_iter(elements(&gathered(&queue, &sum)[0]).map(|z| z.re));
        assert_eq!(found, [2099., 6299., 6299., 27299.]);
    }
}
