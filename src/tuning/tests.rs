//! Which calls take a winner. Timing cannot promise one that is not the default, so these are made up.

use super::Winner;
use super::name::Name;
use super::winners::locate;
use crate::blas::Gemm;
use crate::plan::blas::Product;
use crate::plan::made_up::{cpu, h100, real_queues};
use crate::plan::{Family, Hardware, Problem, Request};
use crate::problem::blas::Level3;
use crate::{
    Any, Batch, DType, Device, Implementation, Order, Path, Queue, Specialize, View, blas,
};

fn square_of(a: &Batch<f32>) -> Product {
    let view = a.view().erase();
    let batch = View::broadcast(["a"; 3], [&view; 3], 2).unwrap();
    Product::new(Level3::Gemm, [&view; 3], &batch)
}

fn named(problem: &dyn Family, hardware: &Hardware) -> Vec<(Implementation, Name)> {
    let candidates = problem.allowed(hardware, Request::default()).unwrap();
    candidates.map(|it| (it.implementation.clone(), Name::of(it).unwrap())).collect()
}

/// The path that a small one-line call takes.
fn chosen(queue: &Queue, product: Product) -> Path {
    Problem::from(product).prepare(queue, queue.request_for(0, 0)).unwrap().implementation.path()
}

#[test]
fn a_winner_is_taken_unless_something_is_forced_or_it_is_of_another_release() {
    for queue in real_queues() {
        let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], Order::RowMajor, &[0., 1., 2., 3.])
            .unwrap();
        let mut c = Batch::<f32>::zeros(&queue, [1, 2, 2], Order::RowMajor).unwrap();
        let product = square_of(&a);
        let listed = named(&product, queue.device().hardware());
        let (default, default_name) = &listed[0];
        let is_other = |path| path != default.path() && [Path::Item, Path::Packed].contains(&path);
        let (other, name) = listed.iter().find(|(listed, _)| is_other(listed.path())).unwrap();
        let save = |winner: &Name, default: &Name| {
            let (winner, default) = (winner.clone(), default.clone());
            let (seconds, default_seconds) = (Some(1.0), Some(1.5));
            let winner =
                Winner { winner, default, seconds, default_seconds, driver: None, release: None };
            queue.device().winners.save(&product.key(Request::default()), winner).unwrap();
        };
        let gemm = Gemm::new(&a, &a, &c);
        assert_eq!(gemm.plan(&queue).unwrap().implementation(), default);

        save(name, default_name);
        let plan = gemm.plan(&queue).unwrap();
        assert_eq!(plan.implementation(), other);
        assert!(plan.explain().contains("\n  tuned: 1.50 times as fast"), "{}", plan.explain());
        for forced in [gemm.clone().implementation(0), gemm.clone().path(default.path())] {
            assert_eq!(forced.plan(&queue).unwrap().implementation(), default);
        }
        assert_eq!(chosen(&queue, product), other.path());
        assert_eq!(chosen(&queue.specializing(Specialize::Never), product), Path::Generic);
        for queue in [queue.clone(), queue.specializing(Specialize::Never)] {
            blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            assert_eq!(c.to_vec(&queue, Order::RowMajor).unwrap(), [2., 3., 6., 11.]);
        }

        let recompiled = Name { constants: "0".repeat(16), ..name.clone() };
        let renamed = Name { implementation: "quantum: one tile".into(), ..name.clone() };
        let stale = [
            (&recompiled, default_name, "does not have it"),
            (&renamed, default_name, "does not have it"),
            (name, &renamed, "another default"),
        ];
        for (winner, its_default, reason) in stale {
            save(winner, its_default);
            let plan = gemm.plan(&queue).unwrap();
            assert_eq!(plan.implementation(), default);
            assert!(plan.explain().contains(reason), "{}", plan.explain());
        }
    }
}

#[test]
fn the_largest_batches_have_one_key_with_no_number_in_it() {
    let queue = Device::open("host").unwrap().queue().unwrap();
    let product = square_of(&Batch::zeros(&queue, [1, 2, 2], Order::ColMajor).unwrap());
    for count in [1 << 22, 1 << 40] {
        let key = product.usually(count).key(Request::default());
        assert!(key.starts_with("product 2x2x2, f32 to f32 in f32, count many; x: "), "{key}");
    }
}

/// The file was written by the planner of release 0.1.0, on the simulator as an H100. It must never be edited. Since
/// then, the texts of tilings have been reworded and some of their macros have been renamed.
#[test]
fn the_winners_of_release_0_1_0_still_apply() {
    let host = Device::open("host").unwrap().queue().unwrap();
    let gemms = |dtype, [m, n, k]: [usize; 3], count| {
        let batches = [[m, k], [k, n], [m, n]].map(|[rows, cols]| {
            Batch::<Any>::allocate(&host, dtype, &[count, rows, cols], Order::ColMajor).unwrap()
        });
        let views = batches.each_ref().map(Batch::view);
        let mut batch = View::broadcast(["a"; 3], views.each_ref(), 2).unwrap();
        batch[0].len = 0;
        Product::new(Level3::Gemm, views.each_ref(), &batch).usually(count)
    };
    let applies = |winner: &Name, product: &dyn Family, hardware: &Hardware| {
        let default = product.choose(hardware, Request::default()).unwrap();
        assert!(winner.is_of(default), "{winner:?} is not {:?}", named(product, hardware)[0].1);
    };

    let file: serde_json::Value =
        serde_json::from_str(include_str!("../../tests/data/tuning-version-1-h100.json")).unwrap();
    let problems = [
        gemms(DType::F16, [128; 3], 4),
        gemms(DType::F64, [48; 3], 16),
        gemms(DType::F32, [72; 3], 2),
        gemms(DType::F32, [8, 8, 4096], 1),
        gemms(DType::F32, [8; 3], 1000),
    ];
    assert_eq!(file["winners"].as_object().unwrap().len(), problems.len());
    // A better model of a card changes the launch bounds, but not the tilings.
    let (mut remodelled, mut changed_bounds) = (h100(), 0);
    remodelled.arch.max_groups = 2;
    for product in problems {
        let stored: Winner =
            serde_json::from_value(file["winners"][product.key(Request::default())].clone())
                .unwrap();
        applies(&stored.winner, &product, &h100());

        let (index, _) = locate(&stored, &product, &remodelled, Request::default()).unwrap();
        let (found, name) = named(&product, &remodelled).swap_remove(index);
        assert_eq!(found, named(&product, &h100())[0].0);
        changed_bounds += usize::from(name.constants != stored.winner.constants);

        // The default that it beat may now rank lower on its path, but not be on another.
        let listed = named(&product, &h100());
        let (same, others): (Vec<_>, Vec<_>) =
            listed.iter().partition(|(it, _)| it.path() == listed[0].0.path());
        let applies_over = |default: &Name| {
            let winner = Winner { default: default.clone(), ..stored.clone() };
            locate(&winner, &product, &h100(), Request::default()).is_ok()
        };
        assert!(applies_over(&same[1].1) && !applies_over(&others[0].1));
    }
    assert!(changed_bounds > 0, "no winner had another launch bound");

    // The same planner saved this winner for PoCL on a CPU with AVX-512.
    let (mut avx512, implementation) =
        (cpu(), "item: a work-item to each matrix, 32×5 tiles in vectors of 16".into());
    (avx512.limits.vector_bytes, avx512.limits.compute_units) = (64, 2);
    let winner = Name { implementation, constants: "4f762997e26bc120".into() };
    applies(&winner, &gemms(DType::F32, [20; 3], 4096), &avx512);
}
