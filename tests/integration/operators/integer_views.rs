//! Batches of integers can be uploaded and downloaded, but no BLAS routine accepts them.

use manymat::{
    Any, Batch, DType, Diag, Element, Error, Order, Over, Queue, Result, Side, Tensor, Uplo, blas,
    c64, reference,
};

use crate::common::{batch, is_host, queues, rows};

/// Calls every routine on 1×1 matrices A, B and C of `dtypes`. Returns each outcome and the operands that it used.
fn call_all(queue: &Queue, dtypes: [DType; 3]) -> Result<Vec<(Result<()>, &'static str)>> {
    let of = |dtype| Tensor::zeros_of(queue, dtype, [1, 1, 1])?.into_batch();
    let (a, b, c): (_, _, &mut Batch<Any>) =
        (&of(dtypes[0])?, &of(dtypes[1])?, &mut of(dtypes[2])?);
    let (one, left, lower, unit) = (c64::ONE, Side::Left, Uplo::Lower, Diag::Unit);
    Ok(vec![
        (blas::gemm(queue, one, a, b, one, &mut *c), "abc"),
        (blas::gemv(queue, one, a, b, one, &mut *c), "abc"),
        (blas::symm(queue, left, lower, one, a, b, one, &mut *c), "abc"),
        (blas::hemm(queue, left, lower, one, a, b, one, &mut *c), "abc"),
        (blas::trmm(queue, left, lower, unit, one, a, &mut *c), "ac"),
        (blas::trmm_into(queue, left, lower, unit, one, a, b, &mut *c), "abc"),
        (blas::syrk(queue, lower, one, a, one, &mut *c), "ac"),
        (blas::herk(queue, lower, 1.0, a, 1.0, &mut *c), "ac"),
        (blas::syr2k(queue, lower, one, a, b, one, &mut *c), "abc"),
        (blas::her2k(queue, lower, one, a, b, 1.0, &mut *c), "abc"),
        (blas::Gemm::new(a, b, &*c).plan(queue).map(drop), "abc"),
        (blas::fill(queue, one, &mut *c), "c"),
        (blas::set_identity(queue, &mut *c), "c"),
        (blas::add_to_diagonal(queue, one, &mut *c), "c"),
        (blas::copy(queue, a, &mut *c), "ac"),
        (blas::axpby(queue, one, a, one, &mut *c), "ac"),
        (blas::dot(queue, Over::Batch, a, b, &mut *c), "abc"),
        (blas::norm(queue, Over::EachItem, a, &mut *c), "ac"),
        (reference::read::<f64, _>(queue, a).map(drop), "a"),
    ])
}

#[test]
fn every_blas_routine_refuses_an_integer_in_any_place() -> Result<()> {
    for queue in queues() {
        for integer in [DType::I8, DType::U16, DType::I32, DType::U64] {
            // A routine whose operands are all floats would compile a kernel, so C is an integer except on the host.
            let mixed = ["a", "b", "ab"].into_iter().filter(|_| is_host(queue.device()));
            for integers in ["c", "ac", "abc"].into_iter().chain(mixed) {
                let dtypes = ['a', 'b', 'c']
                    .map(|x| if integers.contains(x) { integer } else { DType::F32 });
                for (index, (outcome, taken)) in call_all(&queue, dtypes)?.into_iter().enumerate() {
                    let is_refused =
                        matches!(outcome, Err(Error::Type { .. } | Error::TypeNotTaken { .. }));
                    let has_integer = taken.chars().any(|operand| integers.contains(operand));
                    assert_eq!(is_refused, has_integer, "call {index} on {dtypes:?}: {outcome:?}");
                }
            }
        }
    }
    Ok(())
}

fn round_trip<T: Element>(queue: &Queue, [a, b, c, d]: [T; 4]) -> Result<()> {
    let mut matrices = batch(queue, [1, 2, 2], &[a, b, c, d]);
    assert_eq!(rows(queue, matrices.t()), [a, c, b, d]);
    assert_eq!(rows(queue, matrices.view().adjoint()), [a, c, b, d]);
    matrices.view_mut().diagonal().write(queue, Order::ColMajor, &[d, a])?;
    assert_eq!(matrices.to_vec(queue, Order::ColMajor)?, [d, c, b, a]);
    Ok(())
}

#[test]
fn strided_integers_are_read_and_written_exactly() -> Result<()> {
    for queue in queues() {
        round_trip(&queue, [i8::MIN, -1, 2, i8::MAX])?;
        round_trip(&queue, [0, 1, 0x7C01, u16::MAX])?;
        round_trip(&queue, [i32::MIN, -1, (1 << 24) + 1, i32::MAX])?;
        round_trip(&queue, [0, 1, (1 << 53) + 1, u64::MAX])?;
    }
    Ok(())
}
