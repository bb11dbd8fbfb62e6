use manymat::group::{Arg, Routine, Routines};
use manymat::ops::Reduction;
use manymat::{DeviceError, Error, Uplo, c32};

use super::kernel_queues;
use crate::common::{full, host, rows};

#[test]
fn the_host_runs_no_kernels() {
    assert!(matches!(Routines::<f32>::new().module(&host()), Err(Error::NoImplementation { .. })));
}

#[test]
fn bad_descriptions_are_refused() {
    for queue in kernel_queues() {
        let (new, gemm) = (Routines::<c32>::new, Routine::gemm(2, 2, 2));
        let refusal = |routines: Routines<c32>| routines.module(&queue).unwrap_err();
        let name_in_error = |routines| match refusal(routines) {
            Error::Argument { name, .. } => name,
            other => panic!("{other}"),
        };
        for name in ["", "2x", "f(){}", "mm_get", "manymat_get", "é"] {
            assert_eq!(name_in_error(new().with(name, gemm)), "name");
        }
        assert_eq!(name_in_error(new().with("f", gemm).with("f", gemm)), "name");
        assert_eq!(name_in_error(new().team_size(3)), "team_size");
        assert_eq!(name_in_error(new().teams_per_item(0)), "teams_per_item");
        assert_eq!(
            name_in_error(new().with("f", Routine::potrf(Uplo::Lower, 2).shared())),
            "routine"
        );
        for side in [0, usize::MAX] {
            assert!(matches!(
                refusal(new().with("f", Routine::gemm(2, side, 2))),
                Error::Shape { .. }
            ));
        }
        let greatest = Routine::reduce_rows(Reduction::Max, 2, 2);
        assert!(matches!(refusal(new().with("f", greatest)), Error::TypeNotTaken { .. }));
    }
}

#[test]
fn too_small_a_workspace_is_refused_with_the_required_size() {
    for queue in kernel_queues() {
        let routines = Routines::<f32>::new()
            .with("own", Routine::local(8, 8))
            .with("f", Routine::gemm(8, 8, 8));
        let within = |bytes| routines.clone().workspace_limit(bytes).module(&queue);
        let Err(Error::Length { operand: "workspace", found: 100, expected, .. }) = within(100)
        else {
            panic!("{:?}", within(100));
        };
        assert!((256..512).contains(&expected));
        assert_eq!(within(expected).unwrap().workspace_bytes(), expected);
    }
}

#[test]
fn a_compile_error_points_at_the_users_line() {
    for queue in kernel_queues() {
        let module = Routines::<f32>::new().module(&queue).unwrap();
        let outcome = module.compile(
            "mine",
            "MM_KERNEL mine(MM_LAUNCH) {\n    MM_BEGIN(team);\n    int x = nothing;\n}",
        );
        let Err(Error::Device(DeviceError::Compile { log, .. })) = outcome else {
            panic!("{outcome:?}")
        };
        assert!(["mine:3", "mine(3)"].iter().any(|place| log.contains(place)), "{log}");
    }
}

#[test]
fn bad_arguments_launch_nothing() {
    const SOURCE: &str = "MM_KERNEL clear(MM_VIEW(y), MM_LAUNCH) { MM_BEGIN(team); f(team, 0, MM_MATRIX(team, y)); }";
    for queue in kernel_queues() {
        let module = Routines::<f32>::new().with("f", Routine::fill(1, 1)).module(&queue).unwrap();
        let kernel = module.compile("clear", SOURCE).unwrap();
        // SAFETY: each call is refused or is for no item, so the kernel never runs.
        let launch = |count, args: &[Arg<'_>]| unsafe { kernel.launch(&queue, count, args) };
        let (mut y, mut other) = (full(&queue, [1, 1, 1], 1f32), full(&queue, [1, 1, 1], c32::ONE));

        assert!(matches!(launch(2, &[Arg::view_mut(&mut y)]), Err(Error::Shape { .. })));
        assert!(matches!(launch(1, &[Arg::view_mut(&mut other)]), Err(Error::Type { .. })));
        let mut elsewhere = full(&host(), [1, 1, 1], 1f32);
        assert!(matches!(launch(1, &[Arg::view_mut(&mut elsewhere)]), Err(Error::Device(_))));
        assert!(matches!(
            launch(1, &[(); 10].map(|()| Arg::view(&y))),
            Err(Error::Argument { .. })
        ));
        assert!(matches!(launch(usize::MAX, &[Arg::view(&y)]), Err(Error::Argument { .. })));
        launch(0, &[Arg::view_mut(y.view_mut().items(..0).unwrap())]).unwrap();
        assert_eq!(rows(&queue, &y), [1.]);
    }
}
