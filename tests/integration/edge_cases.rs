//! Edge cases that other libraries have got wrong, checked against known results.

use manymat::blas::{self, Gemm, Herk, Syrk, Trmm};
use manymat::{Batch, Buffer, Diag, Order, Side, Specialize, Uplo, View, ViewMut, c32, f16};
use manymat_testkit::{Case, Route, Routine, trial};

use crate::common::{announce, batch, full, is_gpu, paths, queues, rows};

const NAN: f32 = f32::NAN;

#[test]
fn c_is_not_read_at_beta_zero_on_edge_tiles() {
    for queue in queues() {
        for (path, n) in paths(&queue).into_iter().flat_map(|path| [5, 16, 33].map(|n| (path, n))) {
            let a = Batch::<f32>::identity(&queue, [3, n, n], Order::RowMajor).unwrap();
            let (b, mut c) = (full(&queue, [3, n, n], 2.0), full(&queue, [3, n, n], NAN));
            let plan = Gemm::new(&a, &b, &c).path(path).plan(&queue).unwrap();
            plan.run(&queue, 1.0, &a, &b, 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), vec![2.0; 3 * n * n], "{path}, n = {n}");
        }
    }
}

#[test]
fn k_of_zero_gives_beta_c_whatever_alpha_is() {
    for queue in queues().flat_map(|queue| [queue.specializing(Specialize::Always), queue]) {
        let (a, b) = (full(&queue, [2, 3, 0], NAN), full(&queue, [2, 0, 3], NAN));
        for (old, beta, expected) in [(4.0, 0.5, 2.0), (NAN, 0.0, 0.0), (4.0, 1.0, 4.0)] {
            let mut c = full(&queue, [2, 3, 3], old);
            blas::gemm(&queue, f32::INFINITY, &a, &b, beta, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), [expected; 18]);
        }
    }
}

#[test]
fn every_path_but_packed_and_tensor_accepts_k_of_zero() {
    let is_supported = |path: &_| !matches!(path, manymat::Path::Packed | manymat::Path::Tensor);
    for queue in queues() {
        let (a, b) = (full(&queue, [2, 3, 0], NAN), full(&queue, [2, 0, 3], NAN));
        for path in paths(&queue).into_iter().filter(is_supported) {
            let mut c = full(&queue, [2, 3, 3], 4.0f32);
            let plan = Gemm::new(&a, &b, &c).path(path).plan(&queue).unwrap();
            plan.run(&queue, 1.0, &a, &b, 0.5, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), [2.0; 18], "{path}");
        }
    }
}

#[test]
fn huge_batches_of_empty_matrices_cost_nothing() {
    for queue in queues() {
        for shape in [[1 << 62, 0, 0], [1, 1 << 62, 0], [1, 0, 1 << 62]] {
            let empty = || Batch::<f32>::zeros(&queue, shape, Order::ColMajor).unwrap();
            let mut total = full(&queue, [1, 1, 1], NAN);
            blas::norm(&queue, manymat::Over::Batch, &empty(), &mut total).unwrap();
            assert_eq!(rows(&queue, &total), [0.0]);
            blas::axpby(&queue, 1.0, &empty(), 1.0, &mut empty()).unwrap();
        }
        let many = Batch::<f32>::zeros(&queue, [1 << 62, 0, 0], Order::ColMajor).unwrap();
        assert!(matches!(many.view().to_faer(&queue), Err(manymat::Error::HostMemory { .. })));
    }
}

/// PoCL has miscompiled such loops.
#[test]
fn subgroup_iterations_may_cover_different_lengths_of_k() {
    for queue in queues().filter(|queue| paths(queue).contains(&manymat::Path::Subgroup)) {
        for sizes in [[2, 13, 13], [8, 3, 2], [4, 32, 8]] {
            let case = Case::new(Routine::Gemm, manymat::DType::F32, sizes, 100);
            assert!(trial(&queue, &case, Route::on(manymat::Path::Subgroup)).is_ok(), "{sizes:?}");
        }
    }
}

#[test]
fn f32_is_not_rounded_to_tf32() {
    for queue in queues() {
        let value = 1.0 + 2f32.powi(-12);
        let (a, b) = (
            full(&queue, [3, 16, 16], value),
            Batch::identity(&queue, [3, 16, 16], Order::RowMajor).unwrap(),
        );
        for path in paths(&queue) {
            let mut c = full(&queue, [3, 16, 16], NAN);
            let plan = Gemm::new(&a, &b, &c).path(path).plan(&queue).unwrap();
            plan.run(&queue, 1.0, &a, &b, 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), [value; 768], "{path}");
        }
    }
}

#[test]
fn halves_accumulate_in_f32() {
    for queue in queues() {
        // A sum in f16 would stop at 2048.
        let (ones, mut c) =
            (full(&queue, [1, 1, 4096], f16::ONE), full(&queue, [1, 1, 1], f16::NAN));
        blas::gemm(&queue, 1.0, &ones, ones.t(), 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [f16::from_f32(4096.0)]);
    }
}

#[test]
fn the_other_triangle_is_not_written() {
    for queue in queues() {
        for path in paths(&queue) {
            let (a, mut c) = (full(&queue, [2, 6, 500], 1.0f32), full(&queue, [2, 6, 6], -1.0f32));
            let plan = Syrk::new(Uplo::Lower, &a, &c).path(path).plan(&queue).unwrap();
            plan.run(&queue, 1.0, &a, 0.0, &mut c).unwrap();
            let expected: Vec<_> =
                (0..72).map(|at| if at / 6 % 6 >= at % 6 { 500.0 } else { -1.0 }).collect();
            assert_eq!(rows(&queue, &c), expected, "{path}");
        }
    }
}

#[test]
fn a_unit_diagonal_is_not_read() {
    for queue in queues() {
        for path in paths(&queue) {
            let (a, mut b) = (
                batch(&queue, [1, 2, 2], &[NAN, NAN, 2.0, NAN]),
                batch(&queue, [1, 2, 1], &[1.0, 5.0]),
            );
            let plan = Trmm::new(Side::Left, Uplo::Lower, Diag::Unit, &a, &b)
                .path(path)
                .plan(&queue)
                .unwrap();
            plan.run(&queue, 1.0, &a, &mut b).unwrap();
            assert_eq!(rows(&queue, &b), [1.0, 7.0], "{path}");
        }
    }
}

#[test]
fn a_hermitian_diagonal_becomes_real_unless_nothing_is_added() {
    for queue in queues() {
        let (a, mut c) = (
            full(&queue, [1, 1, 1], c32::new(3.0, 4.0)),
            full(&queue, [1, 1, 1], c32::new(1.0, 9.0)),
        );
        let plan = Herk::new(Uplo::Upper, &a, &c).plan(&queue).unwrap();
        plan.run(&queue, 0.0, &a, 1.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [c32::new(1.0, 9.0)]);
        plan.run(&queue, 1.0, &a, 1.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [c32::new(26.0, 0.0)]);
    }
}

#[test]
fn a_real_beta_does_not_turn_an_infinite_part_into_nan() {
    for queue in queues() {
        let (a, mut c) = (
            full(&queue, [1, 1, 1], c32::I),
            full(&queue, [1, 1, 1], c32::new(f32::INFINITY, 2.0)),
        );
        blas::gemm(&queue, c32::ONE, &a, &a, c32::ONE, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [c32::new(f32::INFINITY, 2.0)]);
    }
}

#[test]
fn a_nan_stays_in_its_matrix() {
    for queue in queues() {
        for path in paths(&queue) {
            let values: Vec<_> = (0..75).map(|at| if at / 25 == 1 { NAN } else { 1.0 }).collect();
            let (a, mut c) = (batch(&queue, [3, 5, 5], &values), full(&queue, [3, 5, 5], 0.0f32));
            let plan = Gemm::new(&a, &a, &c).path(path).plan(&queue).unwrap();
            plan.run(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            let c = rows(&queue, &c);
            assert!(c[25..50].iter().all(|value| value.is_nan()), "{path}");
            assert_eq!([&c[..25], &c[50..]], [[5.0; 25]; 2], "{path}");
        }
    }
}

#[test]
fn an_operand_may_be_wider_than_the_grid_limit() {
    const COLS: usize = 524_281;
    for queue in queues() {
        let a = batch(&queue, [1, 2, 2], &[1.0f32, 0.0, 1.0, 1.0]);
        let mut b =
            Batch::from_slice(&queue, [1, 2, COLS], Order::ColMajor, &[2.0, 4.0].repeat(COLS))
                .unwrap();
        blas::trmm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut b).unwrap();
        assert!(b.to_vec(&queue, Order::ColMajor).unwrap() == [2.0, 6.0].repeat(COLS));
    }
}

#[test]
fn a_batch_may_need_more_groups_than_one_launch_has() {
    const COUNT: usize = (1 << 21) + 7;
    for queue in queues() {
        let values: Vec<_> = (0..COUNT).map(|item| (item % 251) as f32).collect();
        let (a, two) = (batch(&queue, [COUNT, 1, 1], &values), full(&queue, [1, 1, 1], 2.0));
        let mut c = full(&queue, [COUNT, 1, 1], NAN);
        // The generic path uses one group per matrix.
        blas::gemm(&queue.specializing(Specialize::Never), 0.5, &a, &two, 0.0, &mut c).unwrap();
        assert!(rows(&queue, &c) == values);
    }
}

#[test]
fn offsets_do_not_wrap_at_32_bits() {
    const STRIDE: isize = 1 << 31;
    for queue in queues() {
        let (info, len) = (queue.device().info(), 2 * STRIDE as usize + 16);
        if !is_gpu(queue.device()) || info.max_allocation < 4 * len as u64 {
            announce(&format!(
                "not covered on {info}, for want of 16 GiB of GPU memory: offsets past 32 bits"
            ));
            continue;
        }
        let (mut far, expected) = (Buffer::<f32>::zeros(&queue, len).unwrap(), [2.0, 4.0, 6.0]);
        let two = full(&queue, [1, 1, 1], 2.0f32);
        // First three rows and then three matrices are `STRIDE` elements apart.
        for (shape, strides) in [([1, 3, 1], [0, STRIDE, 0]), ([3, 1, 1], [STRIDE, 0, 0])] {
            let mut a = ViewMut::from_parts(&mut far, 0, shape, strides).unwrap();
            a.write(&queue, Order::RowMajor, &[1.0, 2.0, 3.0]).unwrap();
            for path in paths(&queue) {
                let (mut near, mut back) = (full(&queue, shape, NAN), NAN);
                let a = View::from_parts(&far, 0, shape, strides).unwrap();
                Gemm::new(a, &two, &near)
                    .path(path)
                    .plan(&queue)
                    .unwrap()
                    .run(&queue, 1.0, a, &two, 0.0, &mut near)
                    .unwrap();
                assert_eq!(rows(&queue, &near), expected, "{path} reading {strides:?}");

                let mut c = ViewMut::from_parts(&mut far, 8, shape, strides).unwrap();
                blas::fill(&queue, NAN, &mut c).unwrap();
                let plan = Gemm::new(&near, &two, &c).path(path).plan(&queue).unwrap();
                plan.run(&queue, 0.5, &near, &two, 0.0, &mut c).unwrap();
                let last = View::from_parts(&far, 8 + 2 * STRIDE as usize, [1, 1], [0, 0]).unwrap();
                last.read(&queue, Order::RowMajor, std::slice::from_mut(&mut back)).unwrap();
                assert_eq!(back, expected[2], "{path} writing {strides:?}");
            }
        }
    }
}

#[test]
fn a_cached_plan_is_not_reused_for_a_less_aligned_problem() {
    for queue in queues().map(|queue| queue.specializing(Specialize::Always)) {
        let ones = Buffer::from_slice(&queue, &[1.0f32; 4097]).unwrap();
        for (offset, k, n) in [(0, 128, 8), (1, 128, 8), (0, 126, 7)] {
            let a = View::from_parts(&ones, offset, [2, 16, k], [16 * k as isize, 1, 16]).unwrap();
            let b = View::from_parts(&ones, offset, [2, k, n], [(k * n) as isize, 1, k as isize])
                .unwrap();
            let mut c = full(&queue, [2, 16, n], NAN);
            blas::gemm(&queue, 1.0, a, b, 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), vec![k as f32; 32 * n]);
        }
    }
}

#[test]
fn repeated_calls_give_the_same_bits() {
    for queue in queues() {
        let mut rng = fastrand::Rng::with_seed(7);
        let a = batch(
            &queue,
            [300, 33, 33],
            &(0..300 * 33 * 33).map(|_| rng.f32() - 0.5).collect::<Vec<_>>(),
        );
        let bits = || {
            let (mut c, mut norm) =
                (full(&queue, [300, 33, 33], NAN), full(&queue, [1, 1, 1], NAN));
            blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            blas::norm(&queue, manymat::Over::Batch, &c, &mut norm).unwrap();
            rows(&queue, &c)
                .into_iter()
                .chain(rows(&queue, &norm))
                .map(f32::to_bits)
                .collect::<Vec<_>>()
        };
        let first = bits();
        assert!((0..5).all(|_| bits() == first));
    }
}
