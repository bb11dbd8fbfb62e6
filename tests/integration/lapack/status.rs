//! Statuses, and their errors.

use manymat::fused::{Builder, Operands};
use manymat::interop::bindings::reporting_to;
use manymat::lapack::Status;
use manymat::{Batch, Buffer, Error, Order, Specialize, Uplo, View, lapack};

use crate::common::{batch, full, queues, rows};

#[test]
fn a_bindings_buffer_receives_the_status_and_must_have_the_right_length() {
    for plain in queues() {
        let infos = Buffer::from_slice(&plain, &[-1; 3]).unwrap().erase();
        let all = View::from_parts(&infos, 0, [3, 1], [1, 0]).unwrap().typed::<i32>().unwrap();
        // SAFETY: no operand is in `infos`.
        let queue =
            unsafe { reporting_to(&plain.specializing(Specialize::Never), &infos) }.unwrap();
        let (a, mut c) =
            (batch(&queue, [3, 1, 1], &[4.0f32, -1.0, 0.0]), full(&queue, [3, 1, 1], 7.0));

        let two = lapack::potrf(&queue, Uplo::Lower, c.view_mut().items(..2).unwrap());
        assert!(matches!(two, Err(Error::Length { .. })) && rows(&queue, &c) == [7.0; 3]);
        let _ = lapack::invert_into(&queue, &a, &mut c).unwrap();
        assert_eq!(rows(&plain, all), [0, 0, 1]);

        // Run as separate routines, each solver has its own status. The last succeeds, and must not hide the failure.
        let builder = Builder::<f32>::new();
        let (x, one) = (builder.input("a", [1, 1]), builder.identity(1));
        builder.output("c", (x * x + one).cholesky().solve(x.cholesky().solve(one)));
        let mut operands = Operands::new().input("a", &a).output("c", &mut c);
        let _ = builder.build().unwrap().run(&queue, &mut operands).unwrap();
        assert_eq!(rows(&plain, all), [0, 1, 1]);
    }
}

#[test]
fn the_error_names_the_batch_index_and_the_cause() {
    for queue in queues() {
        let values = [4.0f32, 4.0, 4.0, 4.0, 0.0, 4.0];
        let a = || Batch::from_slice(&queue, [2, 3, 1, 1], Order::RowMajor, &values).unwrap();
        let message = |status: Status| status.check(&queue).unwrap_err().to_string();
        assert_eq!(
            message(lapack::invert(&queue, &mut a()).unwrap()),
            "matrix [1, 1] is singular: pivot 1 is zero or not finite (1 of 6 matrices failed)"
        );
        let cholesky = message(lapack::potrf(&queue, Uplo::Lower, &mut a()).unwrap());
        assert!(cholesky.starts_with("matrix [1, 1] is not positive definite"), "{cholesky}");

        let builder = Builder::<f32>::new();
        builder.output("l", builder.input("a", [1, 1]).cholesky().l());
        let (input, mut l) = (a(), a());
        let mut operands = Operands::new().input("a", &input).output("l", &mut l);
        let fused = message(builder.build().unwrap().run(&queue, &mut operands).unwrap());
        assert!(fused.starts_with("matrix [1, 1] failed in a factorisation"), "{fused}");
    }
}
