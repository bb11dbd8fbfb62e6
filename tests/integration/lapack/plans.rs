use manymat::lapack::{Gesv, Heev, Status};
use manymat::{Batch, Error, Order, Path, Policy, Uplo};

use super::{assert_near, zeros};
use crate::common::{batch, is_host, queues, rows};

#[test]
fn a_plan_runs_any_count_and_refuses_other_views() {
    for queue in queues() {
        let operands = |count| {
            let a = batch::<f32>(&queue, [count, 2, 2], &[1., 1., 2., 4.].repeat(count));
            (
                a,
                zeros::<i32>(&queue, [count, 2, 1]),
                batch::<f32>(&queue, [count, 2, 1], &[2., 6.].repeat(count)),
            )
        };
        let (a, pivots, b) = operands(1);
        let plan = Gesv::new(&a, &pivots, &b).plan(&queue).unwrap();
        assert!(plan.explain().contains(&plan.implementation().to_string()));
        for count in [0, 1, 70] {
            let ((mut a, mut pivots, mut b), mut status) =
                (operands(count), Status::new(&queue, count).unwrap());
            plan.run(&queue, &mut a, &mut pivots, &mut b, &mut status).unwrap();
            status.check(&queue).unwrap();
            assert_eq!(rows(&queue, &b), vec![1.; 2 * count]);
        }

        let ((mut a, mut pivots, mut b), mut status) =
            (operands(3), Status::new(&queue, 3).unwrap());
        let error =
            plan.run(&queue, a.view_mut().t(), &mut pivots, &mut b, &mut status).unwrap_err();
        assert!(matches!(error, Error::PlanMismatch { .. }), "{error}");
        let error = plan
            .run(&queue, &mut a, &mut pivots, &mut b, &mut Status::new(&queue, 2).unwrap())
            .unwrap_err();
        assert!(
            matches!(error, Error::Length { operand: "status", found: 2, expected: 3, .. }),
            "{error}"
        );
        assert_eq!(rows(&queue, &b), [2., 6.].repeat(3));
    }
}

#[test]
fn a_batch_larger_than_its_workspace_runs_in_chunks() {
    for queue in queues() {
        let values: Vec<f32> = (0..7).flat_map(|item| [item as f32, 1., 1., item as f32]).collect();
        let a = Batch::from_slice(&queue, [7, 2, 2], Order::ColMajor, &values).unwrap();
        let (mut found, mut z) = (zeros::<f32>(&queue, [7, 2, 1]), zeros::<f32>(&queue, [7, 2, 2]));
        let [few, few_found, few_z] = [&a, &found, &z].map(|all| all.view().items(..3).unwrap());
        let plan = Heev::new(Uplo::Lower, few, few_found, few_z)
            .policy(Policy::Generic)
            .plan(&queue)
            .unwrap();
        assert_eq!(plan.workspace_bytes() == 0, is_host(queue.device()));

        let mut status = Status::new(&queue, 7).unwrap();
        plan.run(&queue, &a, &mut found, &mut z, &mut status).unwrap();
        status.check(&queue).unwrap();
        let wanted: Vec<f32> =
            (0..7).flat_map(|item| [item as f32 - 1., item as f32 + 1.]).collect();
        assert_near(&rows(&queue, &found), &wanted);
    }
}

#[test]
fn a_path_that_solvers_lack_is_refused() {
    for queue in queues() {
        let (a, pivots) = (zeros::<f32>(&queue, [2, 3, 3]), zeros::<i32>(&queue, [2, 3, 1]));
        let gesv = Gesv::new(&a, &pivots, &a);
        for asked in [
            gesv.clone().path(Path::Sparse),
            gesv.clone().policy(Policy::Subgroup32),
            gesv.implementation(999),
        ] {
            assert!(matches!(asked.plan(&queue), Err(Error::NoImplementation { .. })));
        }
    }
}
