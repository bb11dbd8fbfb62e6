//! Repeated calls give the same bits, and concurrent calls give the right results.

use std::collections::BTreeMap;
use std::thread;

use manymat::faer::Mat;
use manymat::fused::{Builder, Operands};
use manymat::group::{Arg, Routine, Routines};
use manymat::{Batch, Buffer, Queue, ragged};
use manymat_testkit::operators::Family;
use manymat_testkit::table::Depth;
use manymat_testkit::{Job, Name, Subject};
use rayon::prelude::*;

use crate::common::{full, is_gpu, is_host, queues};

fn is_repeatable<B: PartialEq>(mut bits: impl FnMut() -> B) -> bool {
    let first = bits();
    (1..100).all(|_| bits() == first)
}

/// Jobs for every kernel family on every path. A CPU compiles slowly, so it gets only the first of each.
fn of_every_family(queue: &Queue) -> Vec<Job> {
    let (depth, most) =
        if is_gpu(queue.device()) { (Depth::Everyday, 4) } else { (Depth::Brief, 1) };
    let (mut jobs, mut taken) = (
        Job::table(queue.device(), depth, &manymat_testkit::Family::ALL).unwrap(),
        BTreeMap::new(),
    );
    jobs.retain(|job| {
        let family = match job.subject() {
            Subject::Function(Name::Routine(routine)) if job.route.forced_path().is_none() => {
                routine.to_string()
            }
            Subject::Function(Name::Routine(_)) => "products".into(),
            Subject::Function(Name::Solver(solver)) => solver.to_string(),
            Subject::Function(Name::Operator(it)) => {
                format!("{:?}", Family::ALL.iter().find(|&&of| it.is_in(of)))
            }
            other => other.to_string(),
        };
        let path = job.route.forced_path().map(|path| path.to_string());
        let count: &mut usize = taken.entry((family, path)).or_default();
        *count += 1;
        *count <= most
    });
    jobs
}

#[test]
#[ignore = "stress"]
fn every_family_gives_the_same_bits_a_hundred_times() {
    for queue in queues() {
        of_every_family(&queue).into_par_iter().with_max_len(1).for_each(|Job { route, cases }| {
            let bits = || cases[0].bits(&queue, route).unwrap();
            assert!(is_repeatable(bits), "{route:?}\n{:?}", cases[0]);
        });
    }
}

#[test]
#[ignore = "stress"]
fn fused_programs_group_routines_and_ragged_batches_repeat_their_bits() {
    const SOURCE: &str = "MM_KERNEL square(MM_VIEW(a), MM_VIEW(c), MM_LAUNCH) {
        MM_BEGIN(team);
        multiply(team, 1, MM_MATRIX(team, a), MM_MATRIX(team, a), 0, MM_MATRIX(team, c));
    }";
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |n| Mat::from_fn(n, n, |_, _| rng.f32() - 0.5);
    let [even, uneven] = [|_| 12, |item| item % 20 + 1]
        .map(|order: fn(usize) -> usize| Vec::from_iter((0..1000).map(order).map(&mut random)));
    for queue in &Vec::from_iter(queues()) {
        let bits = |of: &Buffer<f32>| {
            Vec::from_iter(of.to_vec(queue).unwrap().into_iter().map(f32::to_bits))
        };
        let (a, mut c) =
            (Batch::from_faer(queue, &even).unwrap(), full(queue, [1000, 12, 12], 0.0f32));

        let builder = Builder::<f32>::new();
        let x = builder.input("a", [12, 12]);
        builder.output("c", (x.gram() + builder.identity(12)).cholesky().solve(x));
        let program = builder.build().unwrap();
        assert!(is_repeatable(|| {
            let mut operands = Operands::new().input("a", &a).output("c", &mut c);
            program.run(queue, &mut operands).unwrap().check(queue).unwrap();
            bits(c.buffer())
        }));

        if !is_host(queue.device()) {
            let module =
                Routines::<f32>::new().with("multiply", Routine::gemm(12, 12, 12)).module(queue);
            let kernel = module.unwrap().compile("square", SOURCE).unwrap();
            assert!(is_repeatable(|| {
                // SAFETY: the kernel takes two views of these sizes.
                unsafe { kernel.launch(queue, a.count(), &[Arg::view(&a), Arg::view_mut(&mut c)]) }
                    .unwrap();
                bits(c.buffer())
            }));
        }

        let a = ragged::Batch::from_faer(queue, &uneven).unwrap();
        let mut c = ragged::Batch::<f32>::zeros(queue, a.shapes()).unwrap();
        assert!(is_repeatable(|| {
            ragged::gemm(queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            let _ = ragged::invert(queue, &mut c).unwrap();
            bits(c.buffer())
        }));
    }
}

#[test]
#[ignore = "stress"]
fn sixteen_threads_run_every_family_on_shared_and_separate_queues() {
    for shared in queues() {
        let jobs = &of_every_family(&shared);
        thread::scope(|scope| {
            for thread in 0..16 {
                let queue =
                    if thread < 8 { shared.clone() } else { shared.device().queue().unwrap() };
                // Four threads start at each point in the list, so they race to create the same plans.
                let own = jobs.iter().cycle().skip(thread % 4 * jobs.len() / 4).take(jobs.len());
                scope.spawn(move || {
                    for Job { route, cases } in own {
                        assert_eq!(cases[0].trial(&queue, *route).complaint, None);
                    }
                });
            }
        });
    }
}
