use manymat::fused::{Builder, Operands, Value};
use manymat::lapack::Status;
use manymat::{Any, DType, Error, Specialize, c64};

use crate::common::{full, host, queues, rows};

/// The error from building a program that applies `step` to a 2×3 matrix.
fn build_error(step: impl for<'b> Fn(&'b Builder<f32>, Value<'b>) -> Value<'b>) -> Error {
    let builder = Builder::new();
    // Further steps after an error must not panic or replace it.
    builder.output("y", step(&builder, builder.input("a", [2, 3])).t().cholesky().l());
    builder.build().unwrap_err()
}

#[test]
fn shapes_that_do_not_fit_are_refused_with_their_line() {
    let (error, line) = (build_error(|_, a| a * a), line!());
    let expected = format!(
        "`right` has shape [2, 3], but must have 3 rows for `left` of 2×3, at {}:{line}:",
        file!()
    );
    assert!(error.to_string().starts_with(&expected), "{error}");

    let name_in =
        |error| if let Error::Shape { operand, .. } = error { operand } else { panic!("{error}") };
    assert_eq!(name_in(build_error(|_, a| a + a.t())), "right");
    assert_eq!(name_in(build_error(|_, a| a / a)), "right");
    assert_eq!(name_in(build_error(|_, a| a.mul_elements(a.t()))), "other");
    assert_eq!(name_in(build_error(|_, a| a.reshape([2, 2]))), "shape");
    assert_eq!(name_in(build_error(|_, a| a.reshape([usize::MAX; 2]))), "shape");
    assert_eq!(name_in(build_error(|_, a| a.select(a, a))), "condition");
    assert_eq!(name_in(build_error(|_, a| a.lu().solve(a))), "a");
    assert_eq!(name_in(build_error(|_, a| a.gram().lu().solve(a.t()))), "b");
    assert_eq!(name_in(build_error(|builder, _| builder.shared("b", [0, 1]))), "shared");
}

#[test]
fn misused_names_and_values_are_refused() {
    let name_in =
        |error| if let Error::Argument { name, .. } = error { name } else { panic!("{error}") };
    assert_eq!(name_in(build_error(|builder, _| builder.scalar("a"))), "name");
    let updates_input = build_error(|builder, a| {
        builder.update("a", a);
        a
    });
    assert_eq!(name_in(updates_input), "name");

    let [one, other, empty, stale] = [(); 4].map(|()| Builder::<f32>::new());
    one.output("y", one.identity(2) + other.identity(2));
    assert_eq!(name_in(one.build().unwrap_err()), "value");
    assert_eq!(name_in(empty.build().unwrap_err()), "program");
    stale.output("y", stale.state("x", [1, 1]));
    assert_eq!(name_in(stale.build().unwrap_err()), "program");
}

#[test]
fn an_erased_program_checks_its_types_when_it_runs() {
    assert!(matches!(Builder::of(DType::F16), Err(Error::TypeNotTaken { .. })));
    let builder = Builder::of(DType::F32).unwrap();
    let x = builder.input("x", [1, 2]);
    builder.output("y", builder.scalar("s") * x + builder.constant(c64::ONE));
    assert_eq!(builder.check(), Ok(()));
    let program = builder.build().unwrap();
    for queue in queues() {
        let (x, mut y) = (full(&queue, [1, 1, 2], 3f32), full(&queue, [1, 1, 2], 0f32));
        let integers = full(&queue, [1, 1, 2], 3i32);
        let mut run = |x, s| {
            let operands = Operands::<Any>::new().input("x", x).scalar("s", s);
            program.run(&queue, &mut operands.output("y", y.view_mut().erase())).map(drop)
        };
        assert_eq!(run(x.view().erase(), 2.0.into()), Ok(()));
        for (x, s) in [(integers.view().erase(), c64::ONE), (x.view().erase(), c64::I)] {
            assert!(matches!(run(x, s), Err(Error::Type { .. })));
        }
        assert_eq!(rows(&queue, &y), [7.; 2]);
    }

    let builder = Builder::of(DType::F64).unwrap();
    let _ = builder.constant(c64::I);
    assert!(matches!(builder.check(), Err(Error::Type { operand: "constant", .. })));
}

#[test]
fn operands_that_do_not_fit_change_nothing() {
    let builder = Builder::<f32>::new();
    builder.output(
        "y",
        builder.scalar("s") * builder.shared("a", [2, 2]) + builder.input("x", [2, 2]),
    );
    let program = builder.build().unwrap();
    for queue in queues() {
        let queue = if crate::common::is_host(queue.device()) {
            queue
        } else {
            queue.specializing(Specialize::Never)
        };
        let [one, two, three, mut y] = [1, 2, 3, 3].map(|count| full(&queue, [count, 2, 2], 1f32));
        let (wide, elsewhere) = (full(&queue, [3, 2, 3], 1f32), full(&host(), [3, 2, 2], 1f32));
        let with = |a, x| Operands::new().scalar("s", 2.0).input("a", a).input("x", x);
        let mut run = |operands: Operands<'_, f32>| {
            program.run(&queue, &mut operands.output("y", &mut y)).map(drop)
        };

        for (a, x) in [(&three, &three), (&one, &two), (&one, &wide)] {
            assert!(matches!(run(with(a, x)), Err(Error::Shape { .. })));
        }
        let missing = Operands::new().input("a", &one).input("x", &three);
        for operands in
            [missing, with(&one, &three).input("x", &three), with(&one, &three).scalar("t", 1.0)]
        {
            assert!(matches!(run(operands), Err(Error::Argument { name: "operands", .. })));
        }
        if !crate::common::is_host(queue.device()) {
            assert!(matches!(run(with(&one, &elsewhere)), Err(Error::Device(_))));
        }
        let read_only = program.run(&queue, &mut with(&one, &three).input("y", &three));
        assert!(matches!(read_only, Err(Error::Argument { name: "operands", .. })));

        let plan = program.describe(&with(&one, &three).output("y", &mut y)).plan(&queue).unwrap();
        let [mut status, mut short] = [3, 2].map(|count| Status::new(&queue, count).unwrap());
        let turned =
            plan.run(&queue, &mut with(&one, &three).output("y", y.view_mut().t()), &mut status);
        assert!(matches!(turned, Err(Error::PlanMismatch { .. })));
        let unfit = plan.run(&queue, &mut with(&one, &three).output("y", &mut y), &mut short);
        assert!(matches!(unfit, Err(Error::Length { operand: "status", .. })));
        assert_eq!(rows(&queue, &y), [1.; 12]);

        program
            .run(&queue, &mut with(&one, &one).output("y", &mut y))
            .unwrap()
            .check(&queue)
            .unwrap();
        assert_eq!(rows(&queue, &y), [3.; 12]);
    }
}
