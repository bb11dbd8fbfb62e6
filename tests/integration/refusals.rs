//! Bad input gets a typed error that names the operand, and changes nothing.

use manymat::{
    Any, Batch, Buffer, DType, DeviceError, Diag, Error, Order, Over, Result, Side, Uplo, View,
    blas, c64,
};

use crate::common::{full, host, is_host, queues, rows};

fn operand_of(outcome: Result<()>) -> &'static str {
    match outcome {
        Err(Error::Shape { operand, .. } | Error::Type { operand, .. }) => operand,
        other => panic!("{other:?}"),
    }
}

#[test]
fn shapes_that_do_not_fit_name_the_operand() {
    for queue in &queues().collect::<Vec<_>>() {
        let of = |shape| full(queue, shape, 1.0f32);
        let (square, wide, three) = (of([2, 3, 3]), of([2, 3, 4]), of([3, 3, 3]));
        let (mut c, mut wide_c, mut one) = (of([2, 3, 3]), of([2, 3, 4]), of([1, 3, 3]));
        let (left, right, lower) = (Side::Left, Side::Right, Uplo::Lower);
        let outcomes = [
            (blas::gemm(queue, 1.0, &wide, &square, 0.0, &mut c), "b"),
            (blas::gemm(queue, 1.0, wide.t(), &square, 0.0, &mut c), "a"),
            (blas::gemm(queue, 1.0, &square, &three, 0.0, &mut c), "b"),
            (blas::gemm(queue, 1.0, &square, &square, 0.0, &mut one), "a"),
            (blas::gemv(queue, 1.0, &square, &square, 0.0, &mut c), "y"),
            (blas::symm(queue, right, lower, 1.0, &square, &wide, 0.0, &mut wide_c), "a"),
            (blas::hemm(queue, left, lower, 1.0, &square, &wide, 0.0, &mut c), "b"),
            (blas::trmm(queue, left, lower, Diag::Unit, 1.0, &wide, &mut c), "a"),
            (blas::syrk(queue, lower, 1.0, &square, 0.0, &mut wide_c), "c"),
            (blas::her2k(queue, lower, 1.0, &square, &wide, 0.0, &mut c), "b"),
            (blas::copy(queue, &wide, &mut c), "x"),
            (blas::axpby(queue, 1.0, &three, 1.0, &mut c), "x"),
            (blas::dot(queue, Over::EachItem, &square, &wide, &mut of([2, 1, 1])), "y"),
            (blas::dot(queue, Over::Batch, &square, &three, &mut of([1, 1, 1])), "x"),
            (blas::norm(queue, Over::EachItem, &square, &mut of([1, 1, 1])), "x"),
            (blas::norm(queue, Over::EachItem, &square, &mut c), "out"),
            (blas::norm(queue, Over::Batch, &square, &mut of([2, 1, 1])), "out"),
        ];
        for (index, (outcome, operand)) in outcomes.into_iter().enumerate() {
            assert_eq!(operand_of(outcome), operand, "call {index}");
        }
        assert!(
            [&c, &wide_c, &one]
                .iter()
                .all(|&output| rows(queue, output).iter().all(|&value| value == 1.0))
        );
    }
}

#[test]
fn a_shape_error_gives_the_numbers() {
    let queue = host();
    let (a, mut c) = (full(&queue, [2, 3, 4], 1.0f32), full(&queue, [2, 3, 5], 1.0f32));
    let error = blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`b` has shape [3, 4], but must be 4×5 for `c` of 3×5 and sums of 4 terms"
    );
    let planned = blas::Gemm::new(&a, &a, &c).plan(&queue).unwrap_err();
    assert_eq!(planned, error);
}

#[test]
fn run_time_types_must_be_compatible() {
    for queue in &queues().collect::<Vec<_>>() {
        let of = |dtype| {
            Batch::from_buffer(
                Buffer::<Any>::zeros_of(queue, dtype, 1).unwrap(),
                [1, 1],
                Order::ColMajor,
            )
            .unwrap()
        };
        let (real, half, complex, one) = (of(DType::F32), of(DType::F16), of(DType::C32), c64::ONE);
        assert_eq!(operand_of(blas::gemm(queue, one, &real, &half, one, &mut of(DType::F32))), "b");
        assert_eq!(operand_of(blas::gemm(queue, one, &real, &real, one, &mut of(DType::C32))), "c");
        assert_eq!(
            operand_of(blas::gemm(queue, c64::I, &real, &real, one, &mut of(DType::F32))),
            "alpha"
        );
        assert_eq!(operand_of(blas::axpby(queue, one, &real, c64::I, &mut of(DType::F32))), "beta");
        assert_eq!(operand_of(blas::fill(queue, c64::I, &mut of(DType::F16))), "value");
        assert_eq!(operand_of(blas::copy(queue, &complex, &mut of(DType::F32))), "y");
        assert_eq!(
            operand_of(blas::dot(queue, Over::Batch, &complex, &complex, &mut of(DType::F32))),
            "out"
        );
    }
}

#[test]
fn an_operand_plan_or_event_of_another_device_is_refused() {
    let host = host();
    let (elsewhere, event) = (full(&host, [1, 2, 2], 1.0f32), host.record().unwrap());
    let plan = blas::Gemm::new(&elsewhere, &elsewhere, &elsewhere).plan(&host).unwrap();
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        let (a, mut c) = (full(&queue, [1, 2, 2], 1.0f32), full(&queue, [1, 2, 2], 7.0f32));
        let outcomes = [
            (blas::gemm(&queue, 1.0, &a, &elsewhere, 0.0, &mut c), "b"),
            (blas::copy(&host, &elsewhere, &mut c), "y"),
            (elsewhere.to_vec(&queue, Order::RowMajor).map(drop), "the view"),
            (plan.run(&queue, 1.0, &a, &a, 0.0, &mut c), "the plan"),
            (queue.wait_for(&event), "the event"),
            (queue.record().unwrap().since(&event).map(drop), "the earlier event"),
        ];
        for (outcome, name) in outcomes {
            assert!(
                matches!(outcome, Err(Error::Device(DeviceError::WrongDevice { what, .. })) if what == name),
                "{name}"
            );
        }
        assert_eq!(rows(&queue, &c), [7.0; 4]);
    }
    assert_eq!(rows(&host, &elsewhere), [1.0; 4]);
}

#[test]
fn exhausted_memory_is_an_error_that_the_device_survives() {
    for queue in queues() {
        for len in [1 << 50, usize::MAX / 4, usize::MAX] {
            let outcome = Buffer::<f32>::zeros(&queue, len);
            assert!(
                matches!(outcome, Err(Error::Device(DeviceError::OutOfMemory { .. }))),
                "{outcome:?}"
            );
        }
        let one = full(&queue, [1, 1, 1], 1.0f32);
        let huge = View::from_parts(one.buffer(), 0, [1 << 50, 1, 1], [0; 3]).unwrap();
        assert!(matches!(huge.to_vec(&queue, Order::RowMajor), Err(Error::HostMemory { .. })));
        assert_eq!(rows(&queue, &one), [1.0]);
    }
}

#[test]
fn values_must_fill_the_shape() {
    let outcome = Batch::from_slice(&host(), [2, 2, 2], Order::ColMajor, &[0.0f32; 7]);
    assert!(matches!(outcome, Err(Error::Length { operand: "values", found: 7, expected: 8, .. })));
}
