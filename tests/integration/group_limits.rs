//! Calls whose kernels have a default group size instead of one that a cost model chooses.
//!
//! The simulated `mali` GPU limits each kernel to far smaller groups than the device allows, so each call must retry
//! with a smaller group.

use manymat::faer::Mat;
use manymat::fused::{Builder, Operands};
use manymat::group::{Arg, Routine, Routines};
use manymat::{Batch, DeviceError, Error, Order, Over, Specialize, blas, lapack, ragged};

use crate::common::{batch, full, is_host, queues, rows};

#[test]
fn the_failure_search_of_a_large_status_fits() {
    const COUNT: usize = 1 << 16;
    for queue in queues() {
        let mut values = vec![1.0f32; COUNT];
        values[COUNT - 1] = 0.0;
        let status = lapack::invert(&queue, &mut batch(&queue, [COUNT, 1, 1], &values)).unwrap();
        let outcome = status.check(&queue);
        assert!(
            matches!(outcome, Err(Error::Matrix { item, .. }) if item == COUNT - 1),
            "{outcome:?}"
        );
    }
}

#[test]
fn lu_without_pivots_fits() {
    for queue in queues() {
        let mut a = batch(&queue, [300, 2, 2], &[2.0f32, 1.0, 4.0, 5.0].repeat(300));
        lapack::getrf_unpivoted(&queue, &mut a).unwrap().check(&queue).unwrap();
        assert_eq!(rows(&queue, &a), [2.0, 1.0, 2.0, 3.0].repeat(300));
    }
}

#[test]
fn the_elementwise_steps_of_a_program_fit() {
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        // A queue that never specialises runs a fused program as separate routines.
        let queue = queue.specializing(Specialize::Never);
        let builder = Builder::<f32>::new();
        let x = builder.input("x", [3, 3]);
        builder.output("y", x.mul_elements(x));
        let (x, mut y) = (full(&queue, [300, 3, 3], 3.0f32), full(&queue, [300, 3, 3], 0.0f32));
        let mut operands = Operands::new().input("x", &x).output("y", &mut y);
        builder.build().unwrap().run(&queue, &mut operands).unwrap().check(&queue).unwrap();
        drop(operands);
        assert_eq!(rows(&queue, &y), [9.0; 2700]);
    }
}

#[test]
fn ragged_products_fit() {
    for queue in queues() {
        let filled = |value: fn(usize) -> f32| [2, 5, 13, 40].map(|n| Mat::full(n, n, value(n)));
        let a = ragged::Batch::from_faer(&queue, &filled(|_| 1.0)).unwrap();
        let mut c = ragged::Batch::from_faer(&queue, &filled(|_| f32::NAN)).unwrap();
        ragged::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert_eq!(c.to_faer(&queue).unwrap(), filled(|n| n as f32));
    }
}

#[test]
fn updates_and_reductions_fit() {
    for queue in queues() {
        let mut x = Batch::<f32>::zeros(&queue, [10_000, 3, 3], Order::ColMajor).unwrap();
        blas::fill(&queue, 2.0, &mut x).unwrap();
        let mut norm = full(&queue, [1, 1, 1], f32::NAN);
        blas::norm(&queue, Over::Batch, &x, &mut norm).unwrap();
        assert!((rows(&queue, &norm)[0] - 600.0).abs() < 1e-3);
    }
}

#[test]
fn a_users_kernel_fits_the_limit_that_the_error_reports() {
    const SOURCE: &str = "
    MM_KERNEL square(MM_VIEW(a), MM_VIEW(c), MM_LAUNCH) {
        MM_BEGIN(team);
        multiply(team, 1, MM_MATRIX(team, a), MM_MATRIX(team, a), 0, MM_MATRIX(team, c));
    }";
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        let module = |limit| {
            Routines::<f32>::new()
                .with("multiply", Routine::gemm(4, 4, 4))
                .max_group_size(limit)
                .module(&queue)
        };
        assert!(matches!(module(0), Err(Error::Argument { name: "max_group_size", .. })));
        let limit = match module(usize::MAX).unwrap().compile("square", SOURCE) {
            Err(Error::Device(DeviceError::GroupTooLarge { allowed, .. })) => allowed,
            outcome => outcome.map(|_| 16).unwrap(),
        };
        let module = module(limit).unwrap();
        assert!(module.group_size() <= limit);
        let (a, mut c) = (full(&queue, [100, 4, 4], 1.0f32), full(&queue, [100, 4, 4], f32::NAN));
        let kernel = module.compile("square", SOURCE).unwrap();
        // SAFETY: the kernel reads and writes 4×4 matrices.
        unsafe { kernel.launch(&queue, 100, &[Arg::view(&a), Arg::view_mut(&mut c)]) }.unwrap();
        assert_eq!(rows(&queue, &c), [4.0; 1600]);
    }
}
