//! What every family gets from the shared lifecycle: plans, `explain`, the caller's workspace and tuning.

use std::collections::BTreeSet;

use manymat::fused::{Builder, Operands, Program};
use manymat::lapack::{CopyTriangle, GetrfUnpivoted, Getri, Status};
use manymat::tuning::Search;
use manymat::{
    Batch, Buffer, Diag, Error, Order, Over, Path, Queue, Result, Side, Specialize, Tensor, Uplo,
    blas, lapack, ops, ragged,
};

use crate::common::{batch, counting, full, is_host, queues, rows};

/// Makes its operands on the first queue, makes one call on the second, and returns the output.
type Routine = fn(&Queue, &Queue) -> Result<Vec<f32>>;

/// x = a·a + (a·a)ᵀ for 2×2 matrices.
fn symmetrised_square() -> Program<f32> {
    let builder = Builder::<f32>::new();
    let a = builder.input("a", [2, 2]);
    builder.output("x", a * a + (a * a).t());
    builder.build().unwrap()
}

thread_local! {
    /// A ragged plan is for particular shapes, and not for any that are equal.
    static SHAPES: ragged::Shapes = ragged::Shapes::packed([[1, 1], [2, 2]], Order::RowMajor).unwrap();
}

/// A routine of each family, with its name in `explain`, and its output before and after the call.
const FAMILIES: [(&str, Routine, &[f32], &[f32]); 7] = [
    (
        "2×2×2 f32",
        |plain, queue| {
            let (a, mut c) = (counting(plain, [1, 2, 2]), full(plain, [1, 2, 2], 7.0f32));
            blas::gemm(queue, 1.0, &a, &a, 0.0, &mut c).map(|()| rows(plain, &c))
        },
        &[7.; 4],
        &[2., 3., 6., 11.],
    ),
    (
        "Potrf",
        |plain, queue| {
            let mut a = batch::<f32>(plain, [1, 2, 2], &[4., 2., 2., 17.]);
            lapack::potrf(queue, Uplo::Lower, &mut a)?.check(plain).map(|()| rows(plain, &a))
        },
        &[4., 2., 2., 17.],
        &[2., 2., 1., 4.],
    ),
    (
        "softmax",
        |plain, queue| {
            ops::softmax(&Tensor::<f32>::zeros(plain, [1, 4])?, -1).run(queue)?.to_vec(plain)
        },
        &[0.; 4],
        &[0.25; 4],
    ),
    (
        "a program of",
        |plain, queue| {
            let (a, mut x) = (counting(plain, [1, 2, 2]), full(plain, [1, 2, 2], 7.0f32));
            symmetrised_square()
                .run(queue, &mut Operands::new().input("a", &a).output("x", &mut x))?
                .check(plain)?;
            Ok(rows(plain, &x))
        },
        &[7.; 4],
        &[4., 9., 9., 22.],
    ),
    (
        "ragged Trmm",
        |plain, queue| {
            let of = |values| {
                SHAPES.with(|it| {
                    ragged::Batch::from_buffer(Buffer::<f32>::from_slice(plain, values)?, it)
                })
            };
            let (a, mut b) = (of(&[2., 1., 9., 1., 1.])?, of(&[1., 1., 2., 3., 4.])?);
            ragged::trmm(queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut b)?;
            b.buffer().to_vec(plain)
        },
        &[1., 1., 2., 3., 4.],
        &[2., 1., 2., 4., 6.],
    ),
    (
        "Axpby",
        |plain, queue| {
            let (x, mut y) = (counting(plain, [1, 2, 2]), full(plain, [1, 2, 2], 7.0f32));
            blas::axpby(queue, 2.0, &x, 1.0, &mut y).map(|()| rows(plain, &y))
        },
        &[7.; 4],
        &[7., 9., 11., 13.],
    ),
    (
        "Dot",
        |plain, queue| {
            let (x, mut dot) = (full(plain, [1, 300, 300], 1.0f32), full(plain, [1, 1, 1], 7.0f32));
            blas::dot(queue, Over::EachItem, &x, &x, &mut dot).map(|()| rows(plain, &dot))
        },
        &[7.],
        &[90_000.],
    ),
];

#[test]
fn every_family_is_described_without_running_and_then_runs_through_its_plan() -> Result<()> {
    for plain in queues() {
        for (index, (name, routine, before, after)) in FAMILIES.into_iter().enumerate() {
            let mut untouched = Vec::new();
            let descriptions =
                plain.describe(|queue| routine(&plain, queue).map(|output| untouched = output))?;
            assert_eq!((descriptions.len(), &untouched[..]), (1, before), "{name}");

            let plan = descriptions[0].plan(&plain)?;
            assert_eq!(plan.implementation(), &descriptions[0].implementations(&plain)?[0]);
            let text = plan.explain();
            assert!(
                text.contains(name) && text.contains(&plan.implementation().to_string()),
                "{text}"
            );
            assert!(
                text.contains(&format!("{} bytes of workspace", plan.workspace_bytes())),
                "{text}"
            );

            let planned = plain.with_plans([plan]);
            assert_eq!(routine(&plain, &planned)?, after, "{name}");
            let other = FAMILIES[(index + 1) % FAMILIES.len()].1(&plain, &planned);
            assert!(matches!(other, Err(Error::PlanMismatch { .. })), "{other:?}");
        }
    }
    Ok(())
}

#[test]
fn a_handle_that_outlives_describe_runs_its_calls() -> Result<()> {
    for plain in queues() {
        let mut kept = None;
        assert!(plain.describe(|queue| Ok(kept.replace(queue.clone())))?.is_empty());
        let (_, routine, _, after) = FAMILIES[0];
        assert_eq!(routine(&plain, &kept.unwrap())?, after);
    }
    Ok(())
}

#[test]
fn transfers_and_status_checks_are_neither_described_nor_planned() -> Result<()> {
    // Each of these runs a kernel: the transfers transpose, and a long status is searched on the device.
    let transfer_and_check = |queue: &Queue| {
        let mut a = Batch::<f32>::zeros(queue, [1, 2, 2], Order::RowMajor)?;
        a.view_mut().write(queue, Order::ColMajor, &[1., 2., 3., 4.])?;
        assert_eq!(a.to_vec(queue, Order::RowMajor)?, [1., 3., 2., 4.]);
        assert_eq!(a.to_vec(queue, Order::ColMajor)?, [1., 2., 3., 4.]);
        let x = Tensor::<i32>::from_slice(queue, [2, 2], &[1, 2, 3, 4])?;
        assert_eq!(x.view().transpose(0, 1)?.to_vec(queue)?, [1, 3, 2, 4]);
        Status::new(queue, 40_000)?.check(queue)
    };
    for queue in queues() {
        assert!(queue.describe(transfer_and_check)?.is_empty());
        transfer_and_check(&queue.with_plans([]))?;
    }
    Ok(())
}

#[test]
fn every_family_takes_the_callers_workspace_and_refuses_a_short_one() -> Result<()> {
    for plain in queues().filter(|queue| !is_host(queue.device())) {
        let with = |queue: &Queue, bytes| {
            queue.with_workspace(Buffer::from_slice(&plain, &vec![0xff; bytes])?)
        };
        // As separate routines, a program has temporaries. So have the ragged trmm and the long dot product.
        let generic = plain.specializing(Specialize::Never);
        for (name, routine, _, after) in [FAMILIES[3], FAMILIES[4], FAMILIES[6]] {
            assert_eq!(routine(&plain, &with(&generic, 1 << 12)?)?, after, "{name}");
            let refused = routine(&plain, &with(&generic, 8)?);
            assert!(
                matches!(refused, Err(Error::Length { operand: "workspace", .. })),
                "{name}: {refused:?}"
            );
        }

        // These items go through the workspace in chunks.
        let (mut a, mut b) = (full(&plain, [100, 2, 1], 1.0f32), counting(&plain, [100, 2, 1]));
        let plan = lapack::Gels::new(&a, &b)
            .policy(manymat::Policy::Generic)
            .without_workspace()
            .plan(&plain)?;
        let mut status = Status::new(&plain, 100)?;
        let refused = plan.run(&plain, &mut a, &mut b, &mut status);
        assert!(matches!(refused, Err(Error::Length { operand: "workspace", .. })), "{refused:?}");
        plan.run(&with(&plain, plan.workspace_bytes() / 7)?, &mut a, &mut b, &mut status)?;
        status.check(&plain)?;
        for (item, solution) in rows(&plain, &b).chunks(2).enumerate() {
            assert!(
                (solution[0] - (2.0 * item as f32 + 0.5)).abs() < 1e-3,
                "item {item}: {solution:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn every_family_can_be_tuned_and_keeps_its_key() -> Result<()> {
    for plain in queues().filter(|queue| !is_host(queue.device())) {
        let folder = tempfile::tempdir().unwrap();
        let open = || plain.device().with_tuning(Some(folder.path())).queue();
        let mut tuned = 0;
        for (name, routine, _, after) in FAMILIES {
            let listed =
                plain.describe(|queue| routine(&plain, queue))?[0].implementations(&plain)?;
            let mut trials = 0;
            let search = Search::new().per_path(2).on_trial(|_| {
                trials += 1;
                if trials < 2 {
                    std::ops::ControlFlow::Continue(())
                } else {
                    std::ops::ControlFlow::Break(())
                }
            });
            let reports = open()?.tune(search, |queue| {
                routine(&plain, queue).map(|output| assert_eq!(output, after))
            })?;
            assert_eq!(reports.len(), usize::from(listed.len() > 1), "{name}");
            for report in reports {
                assert!(
                    report.trials.len() == 2
                        && report.trials.iter().all(|trial| trial.time.is_ok()),
                    "{report:?}"
                );
                let queue = open()?;
                let plan = queue.describe(|queue| routine(&plain, queue))?[0].plan(&queue)?;
                assert!(
                    *plan.implementation() == report.winner
                        && plan.explain().contains("\n  tuned: "),
                    "{name}"
                );
                assert_eq!(routine(&plain, &queue)?, after, "{name}");
                tuned += 1;
            }
        }
        // On a CPU, a ragged product has only one implementation.
        assert!(tuned >= FAMILIES.len() - 1, "only {tuned} were tuned");

        let file: serde_json::Value = serde_json::from_slice(
            &std::fs::read(open()?.device().tuning_file().unwrap()).unwrap(),
        )
        .unwrap();
        let keys =
            BTreeSet::from_iter(file["winners"].as_object().unwrap().keys().map(String::as_str));
        let stored = BTreeSet::from_iter(include_str!("../data/tuning-keys.txt").lines());
        assert!(keys.len() == tuned && keys.is_subset(&stored), "{keys:#?}");
    }
    Ok(())
}

#[test]
fn a_composed_plan_takes_any_spacing_of_its_items() -> Result<()> {
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        let (program, values) = (
            symmetrised_square(),
            Buffer::from_slice(&queue, &[9., 0., 1., 2., 3., 9.].repeat(5))?,
        );
        let (first, mut x) = (counting(&queue, [1, 2, 2]), full(&queue, [5, 2, 2], f32::NAN));
        let operands = Operands::new().input("a", &first).output("x", x.view_mut().items(..1)?);
        let plan = program.describe(&operands).path(Path::Composed).plan(&queue)?;
        assert!(plan.workspace_bytes() > 0);
        for a in [manymat::View::from_parts(&values, 1, [5, 2, 2], [6, 2, 1])?, first.view()] {
            blas::fill(&queue, f32::NAN, &mut x)?;
            plan.run(
                &queue,
                &mut Operands::new().input("a", a).output("x", &mut x),
                &mut Status::new(&queue, 5)?,
            )?;
            assert_eq!(rows(&queue, &x), [4., 9., 9., 22.].repeat(5));
        }
    }
    Ok(())
}

/// A solve of this order is blocked, so the triangle is also an operand of a product.
#[test]
fn a_composed_plan_solves_with_a_large_triangle_of_each_item() -> Result<()> {
    const N: usize = 300;
    let builder = Builder::<f32>::new();
    let (l, b) = (builder.input("l", [N, N]), builder.input("b", [N, 1]));
    builder.output("x", l.solve_triangular(Uplo::Lower, Diag::Unit, b));
    let program = builder.build()?;
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        // Item i has i + 1 in the first column of its last row, so the last element of its solution is −i.
        let mut values = vec![0f32; 3 * N * N];
        (0..3).for_each(|item| values[(item + 1) * N * N - N] = item as f32 + 1.0);
        let (l, b) = (batch(&queue, [3, N, N], &values), full(&queue, [3, N, 1], 1.0f32));
        let mut x = full(&queue, [3, N, 1], f32::NAN);
        let mut operands = Operands::new().input("l", &l).input("b", &b).output("x", &mut x);
        let plan = program.describe(&operands).path(Path::Composed).plan(&queue)?;
        plan.run(&queue, &mut operands, &mut Status::new(&queue, 3)?)?;
        let last = Vec::from_iter(rows(&queue, &x).chunks(N).map(|solution| solution[N - 1]));
        assert_eq!(last, [0., -1., -2.]);
    }
    Ok(())
}

#[test]
fn unpivoted_lu_getri_and_copy_triangle_have_plans() -> Result<()> {
    for queue in queues() {
        // The matrices are unevenly spaced: two of every three.
        let mut all = Buffer::<f32>::from_slice(&queue, &[1., 1., 2., 4.].repeat(6))?;
        let mut a = manymat::ViewMut::from_parts(&mut all, 0, [2, 2, 2, 2], [12, 4, 2, 1])?;
        let [mut inverse, mut upper] =
            [(); 2].map(|()| Batch::<f32>::zeros(&queue, [2, 2, 2, 2], Order::RowMajor).unwrap());
        let (pivots, mut status) =
            (batch::<i32>(&queue, [1, 2, 1], &[1, 2]), Status::new(&queue, 4)?);

        GetrfUnpivoted::new(a.view()).plan(&queue)?.run(&queue, &mut a, &mut status)?;
        status.check(&queue)?;
        Getri::new(a.view(), &pivots, &inverse).plan(&queue)?.run(
            &queue,
            a.view(),
            &pivots,
            &mut inverse,
            &mut status,
        )?;
        status.check(&queue)?;
        CopyTriangle::new(Uplo::Upper, a.view(), &upper).plan(&queue)?.run(
            &queue,
            a.view(),
            &mut upper,
        )?;
        assert_eq!(rows(&queue, &inverse), [2., -0.5, -1., 0.5].repeat(4));
        assert_eq!(rows(&queue, &upper), [1., 1., 0., 2.].repeat(4));
    }
    Ok(())
}
