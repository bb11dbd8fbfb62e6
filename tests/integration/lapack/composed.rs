//! LU without pivoting, the inverse from factors, and solves with one A for the whole batch.

use manymat::{Error, Specialize, View, c32, lapack};

use crate::common::{batch, counting, full, queues, rows};

#[test]
fn unpivoted_lu_recovers_known_factors() {
    const COUNT: usize = 5;
    for queue in queues() {
        for n in [0, 1, 2, 7, 32, 33, 70] {
            // Small integers and a diagonal of ±1 and ±i make every step exact. Partial pivoting would swap rows.
            let unit = |power: usize| c32::I.powu(power as u32 % 4);
            let packed = |item: usize, i: usize, j: usize| match i.abs_diff(j) {
                0 => unit(i + item),
                1 | 5 => unit(i + 2 * j + item) * (1 + usize::from(i == j + 1 && j == 0)) as f32,
                _ if (i + 3 * j + item).is_multiple_of(97) => c32::ONE,
                _ => c32::ZERO,
            };
            let product = |item, i: usize, j: usize| {
                let l = |k| if k == i { c32::ONE } else { packed(item, i, k) };
                (0..=i.min(j)).map(|k| l(k) * packed(item, k, j)).sum()
            };
            let all = |element: &dyn Fn(usize, usize, usize) -> c32| {
                Vec::from_iter((0..COUNT * n * n).map(|at| element(at / n / n, at / n % n, at % n)))
            };
            let mut a = batch(&queue, [COUNT, n, n], &all(&product));
            lapack::getrf_unpivoted(&queue, &mut a).unwrap().check(&queue).unwrap();
            assert_eq!(rows(&queue, &a), all(&packed), "n = {n}");
        }
    }
}

#[test]
fn unpivoted_lu_reports_the_first_bad_pivot_in_any_block() {
    for queue in queues() {
        for n in [3, 40, 131] {
            let identity = Vec::from_iter((0..n * n).map(|at| f32::from(at % (n + 1) == 0)));
            let mut values = identity.repeat(4);
            (values[n + 1], values[3 * n * n - 1], values[3 * n * n]) = (0.0, 0.0, f32::NAN);
            let mut a = batch(&queue, [4, n, n], &values);
            let status = lapack::getrf_unpivoted(&queue, &mut a).unwrap();
            assert_eq!(status.infos().to_vec(&queue).unwrap(), [2, 0, n as i32, 1]);
            assert_eq!(rows(&queue, a.view().items(1..2).unwrap()), identity);
        }
        let outcome = lapack::getrf_unpivoted(&queue, &mut full(&queue, [1, 2, 3], 1.0f32));
        assert!(matches!(outcome, Err(Error::Shape { operand: "a", .. })));
    }
}

#[test]
fn the_inverse_from_factors_fails_at_a_bad_diagonal_or_pivot() {
    for queue in queues() {
        let (good, singular) = ([2.0f32, 4.0, 0.5, -1.0], [2.0, 4.0, 0.5, 0.0]);
        let factors = batch(&queue, [3, 2, 2], &[good, singular, good].concat());
        let pivots = batch(&queue, [3, 2, 1], &[2, 2, 2, 2, 3, 2]);
        let mut inverse = full(&queue, [3, 2, 2], 7.0f32);
        let status = lapack::getri(&queue, &factors, &pivots, &mut inverse).unwrap();
        assert_eq!(status.infos().to_vec(&queue).unwrap(), [0, 2, 1]);
        let found = rows(&queue, &inverse);
        assert!(found[..4] == [2.0, -0.5, -1.0, 0.5] && found[4..].iter().all(|x| x.is_nan()));

        let shared = View::from(&pivots).items(..1).unwrap();
        let status = lapack::getri(&queue, &factors, shared, &mut inverse).unwrap();
        assert_eq!(status.infos().to_vec(&queue).unwrap(), [0, 2, 0]);

        let mut narrow = full(&queue, [3, 2, 1], 7.0f32);
        let outcome = lapack::getri(&queue, &factors, &pivots, &mut narrow);
        assert!(matches!(outcome, Err(Error::Shape { operand: "inverse", .. })));
        assert_eq!(rows(&queue, &narrow), [7.0; 6]);
    }
}

#[test]
fn a_shared_matrix_solves_every_item_or_flags_every_item() {
    const COUNT: usize = 70;
    for (queue, n) in itertools::iproduct!(Vec::from_iter(queues()), [3, 19]) {
        let queue = queue.specializing(Specialize::Always);
        // A cyclic shift of the rows, times two, needs a row interchange at every step.
        let shift = |at: usize| 2.0 * f32::from((at / n + 1) % n == at % n);
        let mut values = Vec::from_iter((0..n * n).map(shift));
        let (b, mut x) = (counting(&queue, [COUNT, n, 1]), full(&queue, [COUNT, n, 1], f32::NAN));
        let a = batch(&queue, [1, n, n], &values);
        lapack::solve_into(&queue, &a, &b, &mut x).unwrap().check(&queue).unwrap();
        let wanted = (0..COUNT * n).map(|at| (at / n * n + (at + n - 1) % n) as f32 / 2.0);
        assert_eq!(rows(&queue, &x), Vec::from_iter(wanted), "n = {n}");

        values[1] = 0.0;
        let singular = batch(&queue, [1, n, n], &values);
        let status = lapack::solve_into(&queue, &singular, &b, &mut x).unwrap();
        assert_eq!(status.infos().to_vec(&queue).unwrap(), [2; COUNT], "n = {n}");
    }
}
