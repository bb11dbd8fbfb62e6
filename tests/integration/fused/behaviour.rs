use manymat::Order::ColMajor;
use manymat::fused::{Builder, Operands};
use manymat::lapack::Status;
use manymat::{Batch, Buffer, Error, Path, View, ViewMut};

use super::plans;
use crate::common::{batch, counting, full, host, is_host, queues, rows};

const NAN: f32 = f32::NAN;

#[test]
fn a_failure_gives_its_item_nan_unless_select_discards_it() {
    let builder = Builder::<f32>::new();
    let (a, b, by_cholesky) =
        (builder.input("a", [2, 2]), builder.shared("b", [2, 1]), builder.input("how", [1, 1]));
    builder.output("x", by_cholesky.select(a.cholesky().solve(b), a.lu().solve(b)));
    let program = builder.build().unwrap();

    let (sound, indefinite, singular) = ([4., 0., 0., 1.], [0., 1., 2., 0.], [1., 1., 1., 1.]);
    for queue in queues() {
        let a = batch(
            &queue,
            [6, 2, 2],
            &[sound, indefinite, indefinite, singular, [NAN; 4], sound].concat(),
        );
        let (b, how) = (
            batch(&queue, [1, 2, 1], &[4., 2.]),
            batch(&queue, [6, 1, 1], &[1., 0., 1., 0., 1., 0.]),
        );
        let (mut x, mut status) = (full(&queue, [6, 2, 1], 0.), Status::new(&queue, 6).unwrap());
        let bind = || Operands::new().input("a", &a).input("b", &b).input("how", &how);
        for plan in plans(&queue, &program.describe(&bind().output("x", &mut x))) {
            plan.run(&queue, &mut bind().output("x", &mut x), &mut status).unwrap();
            let expected = [1., 2., 1., 4., NAN, NAN, NAN, NAN, NAN, NAN, 1., 2.];
            assert_eq!(format!("{:?}", rows(&queue, &x)), format!("{expected:?}"), "{plan:?}");
            assert_eq!(status.infos().to_vec(&queue).unwrap(), [0, 0, 1, 2, 1, 0], "{plan:?}");
            assert!(matches!(
                status.check(&queue),
                Err(Error::Matrix { item: 2, failures: 3, .. })
            ));
        }
    }
}

#[test]
fn states_swap_in_interleaved_views_and_leave_the_gaps() {
    let builder = Builder::<f32>::new();
    let (x, y) = (builder.state("x", [2, 1]), builder.state("y", [1, 2]));
    builder.update("x", y.t());
    builder.update("y", x.t());
    let program = builder.build().unwrap();

    fn bind<'a>(x: &'a mut Buffer<f32>, y: &'a mut Buffer<f32>, count: usize) -> Operands<'a, f32> {
        let x = ViewMut::from_parts(x, 1, [count, 2, 1], [1, 4, 0]).unwrap();
        Operands::new()
            .output("x", x)
            .output("y", ViewMut::from_parts(y, 2, [count, 1, 2], [-1, 0, 3]).unwrap())
    }
    for queue in queues() {
        let fresh = || [8, 6].map(|len| counting(&queue, [1, len, 1]).into_buffer());
        let [mut x, mut y] = fresh();
        for plan in plans(&queue, &program.describe(&bind(&mut x, &mut y, 2))) {
            let [mut x, mut y] = fresh();
            for count in [0, 3] {
                plan.run(
                    &queue,
                    &mut bind(&mut x, &mut y, count),
                    &mut Status::new(&queue, count).unwrap(),
                )
                .unwrap();
            }
            assert_eq!(x.to_vec(&queue).unwrap(), [0., 2., 1., 0., 4., 5., 4., 3.], "{plan:?}");
            assert_eq!(y.to_vec(&queue).unwrap(), [3., 2., 1., 7., 6., 5.], "{plan:?}");
        }
    }
}

#[test]
fn a_program_with_too_many_operands_runs_as_separate_routines_and_says_so() {
    let (builder, names) =
        (Builder::<f32>::new(), Vec::from_iter((0..20).map(|index| format!("x{index}"))));
    builder.output(
        "sum",
        names.iter().map(|name| builder.input(name, [1, 1])).reduce(|x, y| x + y).unwrap(),
    );
    let program = builder.build().unwrap();
    for queue in queues() {
        let (x, mut sum) =
            (counting(&queue, [1, 4, 1]), Batch::zeros(&queue, [2, 2, 1, 1], ColMajor).unwrap());
        let x = View::from_parts(x.buffer(), 0, [4, 1, 1], [1, 0, 0]).unwrap();
        let mut operands = names
            .iter()
            .fold(Operands::new().output("sum", &mut sum), |all, name| all.input(name, x));
        let plan = program.describe(&operands).plan(&queue).unwrap();
        if !is_host(queue.device()) {
            assert_eq!(plan.path(), Path::Composed);
            assert!(
                plan.explain().contains("separate routines, since one kernel takes only"),
                "{}",
                plan.explain()
            );
        }
        program.run(&queue, &mut operands).unwrap().check(&queue).unwrap();
        assert_eq!(rows(&queue, &sum), [0., 20., 40., 60.]);
    }
}

#[test]
fn a_program_of_a_thousand_products_runs_as_separate_routines() {
    let builder = Builder::<f32>::new();
    let a = builder.input("a", [2, 2]);
    builder.output("x", (0..1000).fold(a, |x, _| x * a + a));
    let program = builder.build().unwrap();
    for queue in queues() {
        // This matrix is idempotent, so each step adds it once more.
        let (a, mut x) =
            (batch(&queue, [1, 2, 2], &[1., 2., 0., 0.]), full(&queue, [1, 2, 2], NAN));
        let mut operands = Operands::new().input("a", &a).output("x", &mut x);
        let best = program.describe(&operands).implementations(&queue).unwrap().remove(0);
        assert_eq!(best.path(), if is_host(queue.device()) { Path::Host } else { Path::Composed });
        program.run(&queue, &mut operands).unwrap().check(&queue).unwrap();
        assert_eq!(rows(&queue, &x), [1001., 2002., 0., 0.]);
    }
}

#[test]
fn the_first_failure_among_thousands_of_solves_is_reported() {
    let builder = Builder::<f32>::new();
    let (a, is_taken) = (builder.input("a", [2, 2]), builder.input("is_taken", [1, 1]));
    let step = |x, shift: i32| {
        let solved = (a - builder.identity(2) * f64::from(shift)).lu().solve(x);
        if shift % 2 == 0 { solved } else { is_taken.select(solved, x) }
    };
    builder.output("x", (0..2000).fold(builder.identity(2), step));
    let (program, queue) = (builder.build().unwrap(), host());
    // Each pivot is zero at the step whose shift equals it.
    let a = batch(
        &queue,
        [3, 2, 2],
        &[[1500., 0., 0., 701.], [1500., 0., 0., 701.], [0.5, 0., 0., 0.5]].concat(),
    );
    let (is_taken, mut x) = (batch(&queue, [3, 1, 1], &[1., 0., 1.]), full(&queue, [3, 2, 2], 0.));
    let operands = Operands::new().input("a", &a).input("is_taken", &is_taken);
    let status = program.run(&queue, &mut operands.output("x", &mut x)).unwrap();
    assert_eq!(status.infos().to_vec(&queue).unwrap(), [2, 1, 0]);
}
